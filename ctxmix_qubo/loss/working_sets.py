"""Descent among many models whose weights rest at 0, as in the linear pool.

Few of them leave 0. So solve for those few, let others join where the gradient calls for them, and
repeat. Only the gradient is ever taken of all the models.
"""

from collections.abc import Callable

import numpy as np

from ctxmix_qubo.loss.descent import MOST_STEPS, Descent
from ctxmix_qubo.support.arrays import Bools, Floats, Ints
from ctxmix_qubo.support.progress import track

_NEWCOMERS = 48  # models that join at once
_MOST_IN_A_BOX = 300  # there, a larger set is better served by quasi-Newton steps


def descend(
    descent: Descent, start: Floats | None, solve: Callable[[Descent, Floats], None]
) -> None:
    """`solve` descends on a working set, from the weights that it is given."""
    objective, region = descent.objective, descent.region
    descent.begin(start if start is not None or region.sums_to_one else 0 * region.low, None)
    needed = (region.low > 0) | (region.high < 0)
    used = needed if start is None else needed | (descent.here.centre != 0)
    for _ in track(iter(range(MOST_STEPS)), "working sets"):
        if descent.done or descent.stuck:
            return
        used = used.copy()
        used[_newcomers(descent, ~used)] = True
        models = np.flatnonzero(used)
        if not region.sums_to_one and len(models) > _MOST_IN_A_BOX:
            return
        if region.sums_to_one and region.high[models].sum() < 1:
            continue
        tolerance = max(descent.tolerance / 2, min(descent.here.value - descent.bound, 1) / 30)
        part = Descent(objective.select(models), region.select(models), tolerance)
        solve(part, descent.here.centre[models])
        if part.here.value < np.inf:  # or else these models leave some event with probability 0
            weights = np.zeros(objective.n_models)
            weights[models] = part.here.centre
            descent.move(objective.expand(weights, None))
            used = needed | (weights != 0)


def _newcomers(descent: Descent, idle: Bools) -> Ints:
    """The steepest idle models are often alike, so take a spread of those that would gain."""
    region, slope = descent.region, descent.here.gradient
    if region.sums_to_one:
        slope = slope - region.multiplier(descent.here.centre, slope)
    models = np.flatnonzero(idle)
    gains = np.maximum(-slope * region.high, -slope * region.low)[models]
    count = max(_NEWCOMERS, (len(idle) - len(models)) // 2)
    ranked = models[(-gains).argsort()][: max(int(np.count_nonzero(gains > 0)), count)]
    if len(ranked) <= count:
        return ranked
    ranks = np.arange(count)
    return ranked[ranks + (len(ranked) - count) * ranks**3 // count**3]
