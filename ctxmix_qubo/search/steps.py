"""Steps between neighbouring grid points, judged by the true objective."""

from dataclasses import replace

import numpy as np

from ctxmix_qubo.loss.objective import Expansion
from ctxmix_qubo.search.incumbent import Incumbent
from ctxmix_qubo.search.proof.bowl import Bowl
from ctxmix_qubo.search.proof.effort import Effort
from ctxmix_qubo.search.proof.lattice import lowest_points
from ctxmix_qubo.search.proof.tangent import Tangent
from ctxmix_qubo.solution import TIE
from ctxmix_qubo.space.babai import stiffened
from ctxmix_qubo.space.neighbours import best_neighbours
from ctxmix_qubo.support.arrays import Floats

DISTRUST = 2  # a prediction may be off by this many times the worst error seen so far
_MOST_BATCHES = 8
_PATIENCE = 8  # points to walk on from without a gain
_FRUITLESS_WORK = 1 << 22  # or terms to score


def _batch(incumbent: Incumbent) -> int:
    return int(np.clip(incumbent.affordable // 8, 4, 32))


def _offer_promising(incumbent: Incumbent, points: Floats, predicted: Floats) -> None:
    """Score points in rising order of `predicted`. The worse that proves, the more are scored."""
    batch, error = _batch(incumbent), 0.0
    for first in range(0, min(len(points), batch * _MOST_BATCHES), batch):
        if first and predicted[first] - DISTRUST * error > incumbent.rank:
            return
        values = incumbent.offer(points[first : first + batch])
        error = max(error, np.abs(values - predicted[first : first + batch]).max())


def descend(incumbent: Incumbent, quadratic: Expansion) -> None:
    """Move to better points within two weights, until there is none."""
    count, before = _batch(incumbent) * _MOST_BATCHES, np.inf
    while incumbent.rank < before:
        before, here = incumbent.rank, incumbent.weights
        points = best_neighbours(quadratic, incumbent.space, here, count)
        changes = quadratic.values(points) - quadratic.values(here)
        _offer_promising(incumbent, points, before + changes)


def decode(incumbent: Incumbent, lowest: Expansion, to_beat: float, width: int) -> None:
    """Score the points that a beam search finds lowest on a quadratic, centred on its minimum."""
    gap = np.clip(to_beat - lowest.value, TIE, 1)
    bowl = Bowl.on(Tangent.at(lowest, incumbent.space.region), stiffened(lowest.hessian), gap)
    found = lowest_points(bowl, incumbent.space, lowest.value + DISTRUST * gap, width, Effort())
    _offer_promising(incumbent, found.points, found.heights)


def wander(incumbent: Incumbent, visited: set[bytes]) -> None:
    """Score the neighbours of the best points not yet `visited`, until one is a gain.

    This is for where the model is wrong: it goes uphill too, and it ranks on the loss itself.
    """
    objective, space, before = incumbent.objective, incumbent.space, incumbent.rank
    count, work = int(np.clip(incumbent.affordable, 32, 256)), 0
    for _ in range(_PATIENCE):
        point = next((own for own in incumbent.ranked() if own.tobytes() not in visited), None)
        if point is None or incumbent.rank < before or work > _FRUITLESS_WORK:
            return
        visited.add(point.tobytes())
        if space.sums_to_one:
            # Next to a zero the curvature hides the greatest gains, which the tangent never does.
            flat = np.broadcast_to(0.0, (len(point), len(point)))
            guide = replace(objective.expand(point, None), hessian=flat)
        else:
            guide = objective.expand(point)
        points = best_neighbours(guide, space, point, count, far=False)
        incumbent.offer(points)
        work += len(points) * objective.terms
