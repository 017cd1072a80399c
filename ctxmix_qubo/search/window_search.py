"""The `window` loop: sample the model, score on the true loss, and expand again at the best."""

from dataclasses import replace
from itertools import count

import numpy as np

from ctxmix_qubo.loss.newton import hessian_is_cheap
from ctxmix_qubo.loss.objective import Expansion
from ctxmix_qubo.qubo.decoder import solution_on
from ctxmix_qubo.qubo.reductions.tabulation import NO_FINITE_LOSS, TIE
from ctxmix_qubo.qubo.reductions.window import LevelModel
from ctxmix_qubo.search.proposers import Proposer
from ctxmix_qubo.search.start import Start
from ctxmix_qubo.search.swaps import Swaps
from ctxmix_qubo.solution import Solution
from ctxmix_qubo.support.errors import Unsatisfiable
from ctxmix_qubo.support.progress import track

_NEGLIGIBLE = 1e-12
_FINE = 1e-4


def search_windows(start: Start, proposer: Proposer) -> Solution:
    """Stop when a step around the incumbent improves nothing.

    Once the sampler has had its calls, the classical steps go on alone.
    """
    incumbent, space, model = start.incumbent, start.space, start.first_model
    swaps, sampler_loss = Swaps(incumbent), np.inf
    for step in track(count(), "window steps"):
        before, quadratic, best_reads = incumbent.rank, model.quadratic, []
        if not proposer.exhausted:
            valid, mended = proposer.propose(model)
            sampler_loss = min(sampler_loss, incumbent.offer_best(valid, quadratic))
            incumbent.offer_best(mended, quadratic)
            best_reads = [valid[quadratic.values(valid).argmin()]] if len(valid) else []
        incumbent.offer_neighbours(quadratic, *best_reads)
        if space.limits and step:
            swaps.improve(quadratic)
        stuck = before - incumbent.rank < _NEGLIGIBLE
        trusted = _still_accurate(start, quadratic)
        # On a fine grid, another step would only give the same model again.
        settled = trusted and not space.limits and incumbent.loss - start.optimum.value < _FINE
        at_bound = incumbent.loss - start.optimum.lower_bound < TIE / 2
        if (stuck and step) or settled or at_bound:
            break
        model = LevelModel(
            _expand_at_incumbent(start, quadratic, trusted), space, incumbent.weights
        )
    if np.isinf(incumbent.loss):
        raise Unsatisfiable(NO_FINITE_LOSS)
    search = proposer.search(sampler_loss)
    weights, loss = incumbent.weights, incumbent.loss
    solution = solution_on(start.problem, space, weights, start.reference, search, loss)
    if search.valid_share == 0:
        return solution.with_notes(
            "No read was valid: these weights come from classical steps alone."
        )
    return solution


def _still_accurate(start: Start, quadratic: Expansion) -> bool:
    """Whether a model that was costly to make still gets the incumbent's loss right."""
    incumbent = start.incumbent
    if hessian_is_cheap(incumbent.objective) or np.isinf(incumbent.loss):
        return False
    error = abs(float(quadratic.values(incumbent.weights)) - incumbent.loss)
    return error < (incumbent.loss - start.optimum.value) / (100 if start.space.limits else 10)


def _expand_at_incumbent(start: Start, previous: Expansion, keep_hessian: bool) -> Expansion:
    objective, centre = start.incumbent.objective, start.incumbent.weights
    if keep_hessian:
        return replace(objective.expand(centre, None), hessian=previous.hessian)
    if np.isinf(start.incumbent.loss):
        centre = 0.9 * centre + 0.1 * start.optimum.weights
    return objective.expand(centre, np.float64 if hessian_is_cheap(objective) else np.float32)
