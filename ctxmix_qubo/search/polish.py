"""The polish stage: classical steps from the best point, until none gains."""

import numpy as np

from ctxmix_qubo.loss.newton import Optimum, hessian_is_cheap
from ctxmix_qubo.search.incumbent import Incumbent
from ctxmix_qubo.search.steps import decode, descend, wander
from ctxmix_qubo.search.swaps import Swaps
from ctxmix_qubo.solution import NEGLIGIBLE

_FEW = 40
_BEAM = 256


def polish(incumbent: Incumbent, optimum: Optimum) -> None:
    if incumbent.at_bound(optimum):
        return
    swaps = Swaps(incumbent)
    visited: set[bytes] = set()
    if incumbent.space.limits and len(optimum.weights) <= _FEW:
        # Under loose limits, the best choice of models is the one that suits the grid.
        decode(incumbent, optimum.expansion, incumbent.value, _BEAM)
    swaps.select_forward(optimum.expansion)
    while not incumbent.at_bound(optimum):
        before, quadratic = incumbent.rank, incumbent.expansion(optimum)
        if incumbent.space.limits:
            swaps.improve(quadratic)
        if incumbent.rank == before:
            descend(incumbent, quadratic)
        if before - incumbent.rank < NEGLIGIBLE and _misled(incumbent, optimum):
            wander(incumbent, visited)
            if before - incumbent.rank < NEGLIGIBLE:
                swaps.hand_over(quadratic)
        if before - incumbent.rank < NEGLIGIBLE or incumbent.settled(optimum):
            return


def _misled(incumbent: Incumbent, optimum: Optimum) -> bool:
    """Whether the model at the optimum is wrong about the incumbent, and a walk is worth its cost.

    Only where weights are shares can one step change the loss without bound.
    """
    if not (incumbent.space.sums_to_one or hessian_is_cheap(incumbent.objective)):
        return False
    error = abs(float(optimum.expansion.values(incumbent.weights)) - incumbent.value)
    return np.isinf(error) or error > (incumbent.value - optimum.value) / 10
