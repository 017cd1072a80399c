"""Measure one sampler on one QUBO, from its raw reads."""

import hashlib
import time
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from ctxmix_qubo.api.plan import Plan
from ctxmix_qubo.qubo.level_model import LevelModel
from ctxmix_qubo.qubo.model import Reads
from ctxmix_qubo.qubo.reductions.base import Backend, Reduction
from ctxmix_qubo.qubo.reductions.tabulation import all_points, loss_table, table_work
from ctxmix_qubo.qubo.reductions.window import Window
from ctxmix_qubo.qubo.saved import SavedSpace
from ctxmix_qubo.samplers.base import Sampler, Seeds
from ctxmix_qubo.samplers.leap.chip import IDEAL_SIZES, ideal_chip
from ctxmix_qubo.samplers.levels import Levels
from ctxmix_qubo.search.loop import Method, first_model
from ctxmix_qubo.solution import TIE
from ctxmix_qubo.study.statistics import success_interval, time_to_solution
from ctxmix_qubo.support.arrays import Bools, Floats, Ints
from ctxmix_qubo.support.documents import plain
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.files import Json, to_json
from ctxmix_qubo.task import Task

_MOST_ENUMERATED = 1 << 20
_MOST_WORK = 1 << 28
_LARGEST_CLIQUE = 200  # no ideal chip of today's size holds more
_THOROUGH = Levels(num_reads=64, num_sweeps=2000)


@cache
def _footprint(topology: str, variables: int) -> Json:
    """As the QPU sampler would embed it: as a clique."""
    fits = 0 < variables <= _LARGEST_CLIQUE
    lengths = list(map(len, ideal_chip(topology).find_clique(variables, 0) if fits else ()))
    return (
        {f"{topology}_qubits": sum(lengths), f"{topology}_chain": max(lengths)} if lengths else {}
    )


@dataclass(frozen=True)
class Instance:
    """One problem on one grid."""

    label: str
    task: Task

    @cached_property
    def fingerprint(self) -> str:
        problem = self.task.problem
        losses = [f"{loss:.10g}" for loss in problem.single_losses]
        known = [problem.pool, problem.n_events, losses, plain(SavedSpace.of(self.task.space))]
        return hashlib.sha256(to_json(known).encode()).hexdigest()

    @property
    def enumerable(self) -> bool:
        return self.task.space.states <= _MOST_ENUMERATED and table_work(self.task) <= _MOST_WORK

    @cached_property
    def least_loss(self) -> float:
        if self.enumerable:
            return float(loss_table(self.task).min())
        plan = Plan(self.task, Method(Window(), Backend(), "", own_weights=False), _THOROUGH)
        return plan.carry_out(seed=0).objective or 0.0

    def sample(
        self, reduction: Reduction, encoding: str | None, sampler: Sampler, reads: int, seed: int
    ) -> Json:
        """By default a window spans the whole grid, since on two levels all codes are alike."""
        if sampler.uses_bits and getattr(reduction, "width", 0) is None:
            width: Json = {"width": max(int(self.task.space.levels.sizes.max()), 2)}
            reduction = replace(reduction, **width)  # type: ignore[type-var]
        assert self.task.optimum is not None
        began = time.perf_counter()
        model = first_model(self.task, reduction, Backend(encoding))
        qubo = model.qubo if sampler.uses_bits else None
        build_seconds = time.perf_counter() - began
        if qubo and not qubo.num_variables:
            raise InputError("every weight has one level, so there is nothing to sample")
        with sampler.start(seed) as run:
            batches: list[Reads] = []
            began = time.perf_counter()
            while sum(batch.total for batch in batches) < reads and not run.exhausted:
                batches.append(run.read(model))
            seconds = time.perf_counter() - began
        weights, valid, energy, counts = (
            np.concatenate([getattr(batch, name) for batch in batches])
            for name in ("weights", "valid", "energy", "counts")
        )
        if qubo and qubo.ground:
            hits, ground = np.concatenate(list(map(qubo.at_ground, batches))), "enumerated"
        else:
            hits, ground = _at_least(model.over_levels, energy, valid)
        figures = _successes(hits, counts, seconds, ground) | self._quality(weights, valid, counts)
        if qubo is None:
            return figures
        least, greatest = qubo.coefficient_range
        for name in IDEAL_SIZES:
            figures |= _footprint(name, qubo.num_variables)
        return figures | {
            "alpha": qubo.details.get("alpha"),
            "variables": qubo.num_variables,
            "auxiliary": qubo.num_auxiliary,
            "couplers": qubo.num_couplers,
            "least_coefficient": least,
            "greatest_coefficient": greatest,
            "build_seconds": build_seconds,
        }

    def guess(self, reads: int, seed: int) -> Json:
        """Random levels, scored on the true loss. Success is the best weights."""
        least, began = self.least_loss, time.perf_counter()
        sizes = self.task.space.levels.sizes
        weights = self.task.space.levels.at(
            np.random.default_rng(seed).integers(sizes, size=(reads, len(sizes)))
        )
        valid, counts = self.task.space.feasible(weights), np.ones(reads, dtype=int)
        hits = self._losses(weights, valid) <= least + TIE
        seconds, ground = (
            time.perf_counter() - began,
            "enumerated" if self.enumerable else "best known",
        )
        return _successes(hits, counts, seconds, ground) | self._quality(weights, valid, counts)

    def _losses(self, weights: Floats, valid: Bools) -> Floats:
        losses = np.full(len(weights), np.inf)
        if valid.any():
            points, inverse = np.unique(weights[valid], axis=0, return_inverse=True)
            losses[valid] = self.task.objective.values(points)[inverse.ravel()]
        return losses

    def _quality(self, weights: Floats, valid: Bools, counts: Ints) -> Json:
        losses = self._losses(weights, valid)
        excess, finite = losses - min(self.least_loss, losses.min()), np.isfinite(losses)
        excess[excess <= TIE] = 0
        figures = {
            "valid_share": float(np.average(valid, weights=counts)),
            "p_best_weights": float(np.average(excess == 0, weights=counts)),
        }
        if finite.any():
            figures["excess_loss"] = float(excess.min())
            figures["mean_excess_loss"] = float(np.average(excess[finite], weights=counts[finite]))
        return figures


def _at_least(model: LevelModel, energy: Floats, valid: Bools) -> tuple[Bools, str]:
    """Which reads have the least value of a window's model."""
    enumerable = model.space.states <= _MOST_ENUMERATED
    points = (
        all_points(list(model.space.levels)) if enumerable else _THOROUGH.sample(model, Seeds(0))
    )
    least = model.quadratic.values(points[model.space.feasible(points)]).min()
    least = min(least, energy.min(where=valid, initial=np.inf))
    return valid & (energy <= least + TIE), "enumerated" if enumerable else "best known"


def _successes(hits: Bools, counts: Ints, seconds: float, ground: str) -> Json:
    reads, successes = int(counts.sum()), int(counts[hits].sum())
    low, high = success_interval(successes, reads)
    each = seconds / reads
    return {
        "reads": reads,
        "seconds_per_read": each,
        "ground": ground,
        "successes": successes,
        "p_ground": successes / reads,
        "p_ground_low": low,
        "p_ground_high": high,
        "tts": time_to_solution(successes / reads, each) if successes else None,
        "tts_low": time_to_solution(high, each),
        "tts_high": time_to_solution(low, each) if successes else None,
    }
