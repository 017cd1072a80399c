"""The continuous optimum, by Newton's method, with a lower bound that certifies it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ctxmix_qubo.loss import quasi_newton
from ctxmix_qubo.loss.objective import Expansion, Objective
from ctxmix_qubo.loss.region import Region
from ctxmix_qubo.support.arrays import Bools, Floats, Ints
from ctxmix_qubo.support.progress import track

_MOST_STEPS = 300
_CHEAP_HESSIAN = 1 << 24  # multiplications, below which every step gets an exact Hessian
_MODELS_PER_PASS = 100  # a Hessian costs about one more pass for each so many models
_SINGLE_PRECISION_HESSIANS = 6  # needing more means that the models are too alike for float32
_MANY_MODELS = 150  # from here on, solving for all of them at once is the last resort
_NEWCOMERS = 48  # models that join a working set at once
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
    descent = _Descent(objective, region, tolerance)
    if objective.n_models < _MANY_MODELS or objective.sample is not None:
        descent.by_newton(start)
    elif region.sums_to_one or 2 * np.count_nonzero(region.low) < objective.n_models:
        descent.by_working_sets(start)
    else:
        descent.by_quasi_newton(start)
    here = descent.here
    bound = min(descent.bound, here.value) - here.noise if here.value < np.inf else np.inf
    return Optimum(objective, here, bound)


class _Descent:
    """The point that has been reached, and the best bound from the tangents on the way."""

    here: Expansion

    def __init__(self, objective: Objective, region: Region, tolerance: float | None) -> None:
        self.objective, self.region = objective, region
        self.cheap = hessian_is_cheap(objective)
        self.tolerance = tolerance or (1e-10 if self.cheap else 5e-7)
        # Only the linear pool takes densities. Any other loss is positive, and on separable data
        # that is a far better bound than the tangent.
        self.bound = -np.inf if region.sums_to_one else 0.0
        self.slack = np.inf

    def _move(self, there: Expansion) -> None:
        self.here = there
        if there.value < np.inf:
            self.slack = self.region.slack(there.centre, there.gradient)
            self.bound = max(self.bound, there.value - self.slack)

    @property
    def _done(self) -> bool:
        return self.here.value == np.inf or self.here.value - self.bound <= self.tolerance

    def _begin(self, start: Floats | None, precision: type | None) -> None:
        objective, region = self.objective, self.region
        if start is None:
            start = region.middle()
        elif not region.contains(start):
            start = region.project(start)
        here = objective.expand(start, precision)
        if region.sums_to_one:
            if here.value == np.inf or here.gradient.min() < -1e3:
                # Next to a zero of the mixture, each Newton step only doubles the distance.
                here = objective.expand(0.99 * start + 0.01 * region.middle(), precision)
        elif here.value > math.log(max(objective.events.width, 2)):
            # Worse than guessing. Logits may be so large that they leave no curvature, but at 0.
            zero = objective.expand(region.project(np.zeros(len(start))), precision)
            here = zero if zero.value < here.value else here
        self._move(here)

    def by_newton(self, start: Floats | None) -> None:
        objective, cheap, hessians = self.objective, self.cheap, 0
        if start is None and objective.sample is not None:
            # A sample's optimum and its Hessian make the first step, so that the one costly
            # Hessian is taken near the optimum, where it serves to the end.
            rough = minimise(objective.sample, self.region, tolerance=1e-2)
            self._begin(rough.weights, None)
            self.here = replace(self.here, hessian=rough.expansion.hessian)
        else:
            self._begin(start, np.float64 if cheap else np.float32)
            hessians = 1
        stalls, age, refresh = 0, 0, cheap or not hessians
        for _ in track(iter(range(_MOST_STEPS)), "Newton steps"):
            if self._done or stalls >= 3:
                break
            before, slack = self.here, self.slack
            exact = cheap or hessians > _SINGLE_PRECISION_HESSIANS
            target = self.region.minimise(before, ridge=1e-12 if exact else 1e-6)
            precise = cheap or hessians >= _SINGLE_PRECISION_HESSIANS
            precision = np.float64 if precise else np.float32
            self._move(_step(objective, before, target, precision if refresh else None))
            hessians += refresh
            stalled = self.here.value >= before.value - before.noise and self.slack > slack / 2
            stalls = stalls + 1 if stalled and exact else 0
            # A pass without a Hessian is much cheaper, so keep the old one while it does well.
            age = 0 if refresh else age + 1
            worn = exact or age > objective.n_models // _MODELS_PER_PASS
            refresh = cheap or (worn and self.slack > slack / 4)

    def by_quasi_newton(self, start: Floats | None) -> None:
        """Do without Hessians while that gains a digit for the price of one Newton step."""
        self._begin(start, None)
        if self._done:
            return
        models, terms = self.objective.n_models, self.objective.terms
        patience = 20 + models // 40 + min(models**2 // (20 * terms), 1000)
        mark, waited = self.slack, 0
        descent = quasi_newton.steps(self.objective, self.region, self.here)
        for there in track(descent, "quasi-Newton steps"):
            self._move(there)
            mark, waited = (self.slack, 0) if self.slack < mark / 10 else (mark, waited + 1)
            if self._done or waited > patience:
                break
        if not self._done:
            self.by_newton(self.here.centre)

    def by_working_sets(self, start: Floats | None) -> None:
        """Where weights rest at 0, few leave it. Solve for those, and let others join as needed."""
        objective, region = self.objective, self.region
        self._begin(start if start is not None or region.sums_to_one else 0 * region.low, None)
        needed = (region.low > 0) | (region.high < 0)
        used, stalls = needed if start is None else needed | (self.here.centre != 0), 0
        for _ in track(iter(range(_MOST_STEPS)), "working sets"):
            if self._done or stalls >= 3:
                break
            before, slack = self.here, self.slack
            chosen = used.copy()
            chosen[self._newcomers(~used)] = True
            models = np.flatnonzero(chosen)
            if len(models) > 2 * _MANY_MODELS and not region.sums_to_one:
                self.by_quasi_newton(before.centre)
                break
            inner = _Descent(
                objective.select(models),
                region.select(models),
                max(self.tolerance / 2, min(before.value - self.bound, 1) / 30),
            )
            weights = np.zeros(objective.n_models)
            if not region.sums_to_one or inner.region.high.sum() >= 1:
                inner.by_newton(before.centre[models])
                weights[models] = inner.here.centre
            there = objective.expand(weights, None)
            if there.value == np.inf:  # these models leave some event with probability 0
                used = chosen
                continue
            self._move(there)
            stalled = there.value >= before.value - before.noise and self.slack > slack / 2
            used, stalls = needed | (weights != 0), stalls + 1 if stalled else 0

    def _newcomers(self, idle: Bools) -> Ints:
        """The steepest idle models are often alike, so take a spread of those that would gain."""
        here, region = self.here, self.region
        slope = here.gradient
        if region.sums_to_one:
            slope = slope - region.multiplier(here.centre, slope)
        models = np.flatnonzero(idle)
        gains = np.maximum(-slope * region.high, -slope * region.low)[models]
        count = max(_NEWCOMERS, (len(idle) - len(models)) // 2)
        ranked = models[(-gains).argsort()][: max(np.count_nonzero(gains > 0), count)]
        if len(ranked) <= count:
            return ranked
        ranks = np.arange(count)
        return ranked[ranks + (len(ranked) - count) * ranks**3 // count**3]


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
