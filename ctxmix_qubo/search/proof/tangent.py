"""A box's continuous optimum, and the tangent there, which lies under the convex objective."""

from dataclasses import dataclass, replace

import numpy as np

from ctxmix_qubo.loss.objective import Expansion, Objective
from ctxmix_qubo.loss.region import Region
from ctxmix_qubo.search.proof.effort import CALL, Effort, pass_work, point_work
from ctxmix_qubo.support.arrays import Floats

_MOST_STEPS = 12
_FRACTIONS = np.array([0.9, 0.5, 0.2, 0.05, 1e-2, 1e-3, 1e-4, 1e-6])[:, None]  # of a step
_STEEP = -4  # a linear pool's slopes are −1 at its optimum


def margin(size: float) -> float:
    """What a bound gives up to rounding, where the terms that were summed add up to `size`."""
    return 1e-11 + 1e-14 * size


@dataclass(frozen=True)
class Tangent:
    """The plane floor + Σ slopes·(w − corner). In the region, no term of that sum is negative."""

    touch: Expansion
    region: Region
    slopes: Floats  # the reduced costs
    corner: Floats
    floor: float

    @classmethod
    def at(cls, touch: Expansion, region: Region) -> "Tangent":
        point, gradient = touch.centre, touch.gradient
        price = 0.0
        if region.sums_to_one:
            # Fill the cheapest weights first. The one that completes the sum sets the price.
            order = np.argsort(gradient)
            filled = region.low.sum() + np.cumsum((region.high - region.low)[order])
            price = gradient[order[min(int(filled.searchsorted(1)), len(order) - 1)]]
        slopes = gradient - price
        corner = np.where(slopes > 0, region.low, region.high)
        floor = touch.value + slopes @ (corner - point) + price * (1 - point.sum())
        size = abs(touch.value) + np.abs(gradient) @ (np.abs(corner) + np.abs(point)) + abs(price)
        # A gentler slope still lies under the objective, and cannot overflow later.
        return cls(touch, region, slopes.clip(-1e12, 1e12), corner, float(floor - margin(size)))

    def narrowed(self, cutoff: float) -> "Tangent":
        """On the part of the region where the plane is below `cutoff`."""
        with np.errstate(divide="ignore", over="ignore"):
            room = (cutoff - self.floor) / np.abs(self.slopes) + 1e-9
        room = np.maximum(room, np.abs(self.touch.centre - self.corner)) * (1 + 1e-9)
        low = np.maximum(self.region.low, self.corner - room)
        high = np.minimum(self.region.high, self.corner + room)
        return replace(self, region=replace(self.region, low=low, high=high))


def relax(
    objective: Objective, region: Region, start: Floats, cutoff: float, effort: Effort
) -> Tangent | None:
    """Newton steps until the tangent reaches `cutoff`, or is nearly as high as it can be.

    None means that the objective is infinite throughout the region.
    """

    def expand(point: Floats) -> Expansion:
        effort.spend(pass_work(objective) + 2 * CALL)
        return objective.expand(point)

    def along(here: Expansion, target: Floats) -> Expansion:
        effort.spend(2 * CALL + len(_FRACTIONS) * point_work(objective))
        points = here.centre + _FRACTIONS * (target - here.centre)
        values = objective.values(points)
        return expand(points[values.argmin()]) if values.min() < here.value else here

    here = expand(region.project(start))
    if np.isinf(here.value):
        here = expand(0.99 * here.centre + 0.01 * region.middle())
    if np.isinf(here.value):
        return None
    best = Tangent.at(here, region)
    for _ in range(_MOST_STEPS):
        if best.floor >= cutoff or here.value - best.floor < min(cutoff - here.value, 0.1) / 100:
            break
        slopes = np.where(here.centre < region.high, here.gradient, 0)
        if region.sums_to_one and slopes.min() < _STEEP:
            # Next to a zero of the linear pool, a Newton step would only double the weight.
            here = along(here, region.project(here.centre + (slopes == slopes.min())))
        effort.spend(8 * CALL + objective.n_models**3)
        target = np.clip(region.minimise(here), region.low, region.high)
        following = expand(target)
        if not following.value < here.value + margin(abs(here.value)) / 1e3:
            following = along(here, target)
        best = max(Tangent.at(following, region), best, key=lambda tangent: tangent.floor)
        if following is here:
            break
        here = following
    return best
