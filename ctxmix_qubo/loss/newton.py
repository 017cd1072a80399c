"""The continuous optimum, by Newton's method, with a lower bound that certifies it."""

from dataclasses import dataclass, replace

import numpy as np

from ctxmix_qubo.loss.objective import Expansion, Objective
from ctxmix_qubo.loss.region import Region
from ctxmix_qubo.support.arrays import Floats
from ctxmix_qubo.support.progress import track

_MOST_STEPS = 300
_CHEAP_HESSIAN = 1 << 24  # multiplications, below which every step gets an exact Hessian
_MODELS_PER_PASS = 100  # a Hessian costs about one more pass for each so many models
_SINGLE_PRECISION_HESSIANS = 6  # needing more means that the models are too alike for float32


@dataclass(frozen=True)
class Optimum:
    expansion: Expansion  # its Hessian may be a quasi-Newton estimate
    lower_bound: float

    @property
    def weights(self) -> Floats:
        return self.expansion.centre

    @property
    def value(self) -> float:
        return self.expansion.value


def hessian_is_cheap(objective: Objective) -> bool:
    return objective.terms * objective.n_models**2 <= _CHEAP_HESSIAN or objective.terms < 1024


def minimise(
    objective: Objective,
    region: Region,
    start: Floats | None = None,
    tolerance: float | None = None,
) -> Optimum:
    """Descend until the lower bound is within `tolerance`, or rounding stops the progress.

    The loss is infinite only if it is so throughout the region.
    """
    cheap = hessian_is_cheap(objective)
    tolerance = tolerance or (1e-10 if cheap else 5e-7)
    current, hessians = _first_expansion(objective, region, start, cheap)
    if np.isinf(current.value):
        return Optimum(current, np.inf)
    slack = region.slack(current.centre, current.gradient)
    bound, stalls, age, refresh = current.value - slack, 0, 0, cheap or not hessians
    if not region.sums_to_one:
        # Only the linear pool takes densities. Any other loss is positive, and on separable data
        # that is a far better bound than the tangent.
        bound = max(bound, 0.0)
    for _ in track(iter(range(_MOST_STEPS)), "Newton steps"):
        if current.value - bound <= tolerance or stalls >= 3:
            break
        exact = cheap or hessians > _SINGLE_PRECISION_HESSIANS
        target = region.minimise(current, ridge=1e-12 if exact else 1e-6)
        precision = np.float64 if cheap or hessians >= _SINGLE_PRECISION_HESSIANS else np.float32
        following = _descend(objective, current, target, precision if refresh else None)
        hessians += refresh
        previous_slack, slack = slack, region.slack(following.centre, following.gradient)
        stalled = following.value >= current.value - _noise(current) and slack > previous_slack / 2
        stalls = stalls + 1 if stalled and exact else 0
        # A pass without a Hessian is much cheaper, so keep the old one while it does well.
        age = 0 if refresh else age + 1
        worn = exact or age > objective.n_models // _MODELS_PER_PASS
        refresh = cheap or (worn and slack > previous_slack / 4)
        current, bound = following, max(bound, following.value - slack)
    return Optimum(current, min(bound, current.value) - _noise(current))


def _noise(expansion: Expansion) -> float:
    return 1e-14 * (1 + abs(expansion.value))


def _first_expansion(
    objective: Objective, region: Region, start: Floats | None, cheap: bool
) -> tuple[Expansion, int]:
    """Where to begin, and how many Hessians of all the events that took.

    A sample's optimum and its Hessian make the first step, so that the one costly Hessian is
    taken near the optimum, where it serves to the end.
    """
    if start is None and objective.sample is not None:
        rough = minimise(objective.sample, region, tolerance=1e-2).expansion
        first = objective.expand(_off_the_edge(rough.centre, region), None)
        return replace(first, hessian=rough.hessian), 0
    start = region.middle() if start is None else _off_the_edge(region.project(start), region)
    return objective.expand(start, np.float64 if cheap else np.float32), 1


def _off_the_edge(point: Floats, region: Region) -> Floats:
    """A linear pool's loss can be infinite where a weight is 0, so start just inside."""
    return 0.99 * point + 0.01 * region.middle() if region.sums_to_one else point


def _descend(
    objective: Objective, current: Expansion, target: Floats, precision: type | None
) -> Expansion:
    """Take the whole step if it helps, or else the best fraction of it."""
    step = target - current.centre
    following = objective.expand(target, precision)
    slope, rise = current.gradient @ step, following.value - current.value
    # Large logarithms round the loss by more than the last steps gain. The slope still shows them.
    flattened = rise < 1e4 * _noise(current) and abs(following.gradient @ step) < -slope / 2
    if not (rise <= 1e-4 * slope + _noise(current) or flattened):
        for first in range(1, 49, 8):
            points = current.centre + 0.5 ** np.arange(first, first + 8)[:, None] * step
            losses = objective.values(points)
            if losses.min() < current.value and losses.argmin() < 7:
                break
        if not losses.min() < current.value:
            return objective.expand(current.centre, precision) if precision else current
        following = objective.expand(points[losses.argmin()], precision)
    return following if precision else replace(following, hessian=_bfgs(current, following))


def _bfgs(before: Expansion, after: Expansion) -> Floats:
    """The old Hessian, corrected to match the change in gradient along the last step."""
    step, change = after.centre - before.centre, after.gradient - before.gradient
    expected = before.hessian @ step
    curvature, expected_curvature = step @ change, step @ expected
    if not 0 < 1e-3 * expected_curvature < curvature < 1e3 * expected_curvature:
        return before.hessian
    added, removed = change / np.sqrt(curvature), expected / np.sqrt(expected_curvature)
    return before.hessian + np.outer(added, added) - np.outer(removed, removed)
