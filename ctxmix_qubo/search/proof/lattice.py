"""The grid points at which a bowl is below a cutoff, by sphere decoding.

The weights are fixed one at a time, with the rest free to make up for each. That makes the bowl a
sum of terms that are never negative, so a partial sum bounds every point that completes it.
"""

from typing import NamedTuple

import numpy as np

from ctxmix_qubo.search.proof.bowl import Bowl
from ctxmix_qubo.search.proof.effort import CALL, Effort
from ctxmix_qubo.space.simplex import SUM_TOLERANCE
from ctxmix_qubo.space.space import Space
from ctxmix_qubo.support.arrays import Floats, Ints


class Found(NamedTuple):
    points: Floats  # feasible, in rising order of the bowl
    heights: Floats  # the bowl at each
    reached: float  # at no other feasible point is the bowl lower than this

    def lowest(self, count: int) -> "Found":
        reached = self.heights[count:].min(initial=self.reached)
        return Found(self.points[:count], self.heights[:count], reached)


def width_for(work: float, n_models: int) -> int:
    """How many partial points can be kept at each step, for this much work in all."""
    return int(np.clip(work / n_models / _row_work(n_models), 16, (1 << 24) // n_models))


def _row_work(n_models: int) -> float:
    return 100 + 3 * n_models


def lowest_points(bowl: Bowl, space: Space, cutoff: float, width: int, effort: Effort) -> Found:
    """All points below `cutoff`; or, where over `width` partial points are, the likeliest."""
    order, root = _factored(bowl, space)
    low, high = space.levels.low[order], space.levels.high[order]
    centre, slopes, corner = bowl.centre[order], bowl.tangent.slopes, bowl.tangent.corner
    points, heights, reached = np.empty((1, 0)), np.array([bowl.floor]), cutoff
    for k, model in enumerate(order):
        effort.spend(2 * CALL + len(points) * _row_work(len(order)))
        levels, slope, stiffness = space.levels[model], slopes[model], root[k, k] ** 2
        pull = root[k, :k] / root[k, k]
        best = centre[k] + centre[:k] @ pull - points @ pull  # for the curvature alone
        # With the slope, this weight's term is a parabola with its lowest point at `aim`.
        aim = best - slope / stiffness
        spare = cutoff - heights - slope * ((aim + best) / 2 - corner[model])
        radius = np.sqrt(2 * np.maximum(spare, 0) / stiffness) + 1e-9 * np.abs(aim)
        least, most = aim - radius, aim + radius
        if space.sums_to_one:
            rest = 1 - points.sum(axis=1)
            least = np.maximum(least, rest - high[k + 1 :].sum() - SUM_TOLERANCE)
            most = np.minimum(most, rest - low[k + 1 :].sum() + SUM_TOLERANCE)
        first = levels.searchsorted(least)
        counts = np.maximum(levels.searchsorted(most, "right") - first, 0)
        if counts.sum() > 4 * width:
            each = max(4 * width // len(points), 3)
            reached = min(reached, heights[counts > each].min(initial=np.inf))
            near = levels.searchsorted(aim) - each // 2
            first = np.clip(near, first, first + np.maximum(counts - each, 0))
            counts = np.minimum(counts, each)
        parents = np.repeat(np.arange(len(points)), counts)
        chosen = levels[np.arange(len(parents)) + (first + counts - counts.cumsum())[parents]]
        heights = heights[parents] + stiffness / 2 * (chosen - best[parents]) ** 2
        heights += slope * (chosen - corner[model])
        for limit in space.limits:
            costs = limit.costs[order]
            paid = (points != 0) @ costs[:k] + costs[k + 1 :] @ space.forced[order[k + 1 :]]
            heights[paid[parents] + costs[k] * (chosen != 0) > limit.allowance] = np.inf
        kept = np.flatnonzero(heights < cutoff)
        if len(kept) > width:
            kept = kept[np.argpartition(heights[kept], width)]
            kept, reached = kept[:width], min(reached, heights[kept[width]])
        points, heights = np.column_stack([points[parents[kept]], chosen[kept]]), heights[kept]
        if not len(points):
            return Found(np.empty((0, len(order))), heights, float(reached))
    points = points[:, np.argsort(order)]
    rising = np.argsort(heights, kind="stable")
    rising = rising[space.feasible(points)[rising]]
    return Found(points[rising], heights[rising], float(reached))


def _factored(bowl: Bowl, space: Space) -> tuple[Ints, Floats]:
    """An order of the models, and the lower triangular R with RᵀR = curvature in that order.

    The weight that is freest, for the size of its steps, comes last, when the others pin it down.
    """
    steps, rest = space.levels.spacing(bowl.centre), bowl.curvature.copy()
    n, slopes = len(steps), np.abs(bowl.tangent.slopes)
    linear = np.where(steps > 0, slopes * steps, 1e300)
    order, root, squares = np.empty(n, dtype=np.intp), np.empty((n, n)), steps**2 / 2
    for k in reversed(range(n)):
        model = order[k] = np.argmin(linear + rest.diagonal() * squares)
        root[k] = rest[model] / np.sqrt(rest[model, model])
        rest -= root[k, :, None] * root[k]
        linear[model] = np.inf
    return order, root[:, order]
