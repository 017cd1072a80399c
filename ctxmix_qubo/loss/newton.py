"""The continuous optimum, by Newton's method, with a lower bound that certifies it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ctxmix_qubo.loss import quasi_newton, working_sets
from ctxmix_qubo.loss.descent import MOST_STEPS, Descent
from ctxmix_qubo.loss.objective import Expansion, Objective
from ctxmix_qubo.loss.region import Region
from ctxmix_qubo.support.arrays import Floats
from ctxmix_qubo.support.progress import track

_CHEAP_HESSIAN = 1 << 24  # multiplications, below which every step gets an exact Hessian
_MODELS_PER_PASS = 100  # a Hessian costs about one more pass for each so many models
_SINGLE_PRECISION_HESSIANS = 6  # needing more means that the models are too alike for float32
_MANY_MODELS = 150  # from here on, solving for all of them at once is the last resort
_TALL = 16  # terms for each model, from which one Hessian serves the whole descent
_PROMISED_GAP = 1e-6


@dataclass(frozen=True)
class Optimum:
    objective: Objective
    tangent: Expansion  # with a Hessian only if the descent had one
    lower_bound: float

    @property
    def weights(self) -> Floats:
        return self.tangent.centre

    @property
    def value(self) -> float:
        return self.tangent.value

    @cached_property
    def expansion(self) -> Expansion:
        """The objective to second order. Its Hessian may be a quasi-Newton estimate."""
        if self.tangent.hessian.ndim:
            return self.tangent
        precision = np.float64 if hessian_is_cheap(self.objective) else np.float32
        return self.objective.expand(self.weights, precision)

    @property
    def doubts(self) -> tuple[str, ...]:
        """A note for the user, if the descent ended before the bound met it."""
        gap = self.value - self.lower_bound
        if not gap > _PROMISED_GAP * max(1, abs(self.value)):
            return ()
        return (
            f"The continuous optimum is certain only to within {gap:.2g} nats. Rounding errors "
            "do that where some predictions are many orders of magnitude larger than others; "
            "rescale or clip those.",
        )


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
    few = objective.n_models < _MANY_MODELS
    # Exact Newton steps double the digits, so with them the last ones come almost free.
    exact = hessian_is_cheap(objective) and (few or region.sums_to_one)
    descent = Descent(objective, region, tolerance or (1e-10 if exact else 5e-7))
    if few or objective.sample is not None:
        _by_newton(descent, start)
    else:
        _among_many(descent, start)
    here = descent.here
    bound = min(descent.bound, here.value) - here.noise if here.value < np.inf else np.inf
    return Optimum(objective, here, bound)


def _among_many(descent: Descent, start: Floats | None) -> None:
    region = descent.region
    if region.sums_to_one or 2 * np.count_nonzero(region.low) < len(region.low):
        working_sets.descend(descent, start, _by_newton)
        if descent.done or region.sums_to_one:
            return
        start = descent.here.centre
    if descent.objective.terms < _TALL * len(region.low):
        quasi_newton.descend(descent, start)
        if descent.done:
            return
        start = descent.here.centre
    _by_newton(descent, start)


def _by_newton(descent: Descent, start: Floats | None) -> None:
    objective, region = descent.objective, descent.region
    cheap = hessian_is_cheap(objective)
    if start is None and objective.sample is not None:
        # A sample's optimum and its Hessian make the first step, so that the one costly Hessian
        # is taken near the optimum, where it serves to the end.
        rough, hessians = minimise(objective.sample, region, tolerance=1e-2), 0
        descent.begin(rough.weights, None)
        descent.here = replace(descent.here, hessian=rough.expansion.hessian)
    else:
        descent.begin(start, np.float64 if cheap else np.float32)
        hessians = 1
    age, refresh = 0, cheap or not hessians
    for _ in track(iter(range(MOST_STEPS)), "Newton steps"):
        if descent.done or descent.stuck:
            return
        here, slack = descent.here, descent.slack
        exact = cheap or hessians > _SINGLE_PRECISION_HESSIANS
        target = region.minimise(here, ridge=1e-12 if exact else 1e-6)
        precision = np.float64 if cheap or hessians >= _SINGLE_PRECISION_HESSIANS else np.float32
        descent.move(_step(objective, here, target, precision if refresh else None), exact)
        hessians += refresh
        # A pass without a Hessian is much cheaper, so keep the old one while it does well.
        age = 0 if refresh else age + 1
        worn = exact or age > objective.n_models // _MODELS_PER_PASS
        refresh = cheap or (worn and descent.slack > slack / 4)


def _step(
    objective: Objective, current: Expansion, target: Floats, precision: type | None
) -> Expansion:
    """Take the whole step if it helps, or else the best fraction of it."""
    following = objective.expand(target, precision)
    if not current.accepts(following):
        step = target - current.centre
        for first in range(1, 97, 8):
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
