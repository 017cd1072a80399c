"""What every method of descent keeps: the point reached, and the best bound on the way there."""

import math

import numpy as np

from ctxmix_qubo.loss.objective import Expansion, Objective
from ctxmix_qubo.loss.region import Region
from ctxmix_qubo.support.arrays import Floats

MOST_STEPS = 300
_MOST_STALLS = 3


class Descent:
    here: Expansion

    def __init__(self, objective: Objective, region: Region, tolerance: float) -> None:
        self.objective, self.region, self.tolerance = objective, region, tolerance
        # Only the linear pool takes densities. Any other loss is positive, and on separable data
        # that is a far better bound than the tangent.
        self.bound = -np.inf if region.sums_to_one else 0.0
        self.slack = np.inf  # how far the tangent here falls in the region
        self._stalls = 0

    @property
    def done(self) -> bool:
        return self.here.value == np.inf or self.here.value - self.bound <= self.tolerance

    @property
    def stuck(self) -> bool:
        """Whether the last few moves gained nothing, in the value or in the bound."""
        return self._stalls >= _MOST_STALLS

    def begin(self, start: Floats | None, precision: type | None) -> None:
        """At `start` or at equal weights, unless Newton's method would crawl from there."""
        objective, region = self.objective, self.region
        if start is None:
            start = region.middle()
        elif not region.contains(start):
            start = region.project(start)
        here = objective.expand(start, precision)
        if region.sums_to_one:
            if here.value == np.inf or here.gradient.min() < -1e3:
                # Next to a zero of the mixture, each step only doubles the distance from it.
                here = objective.expand(0.99 * start + 0.01 * region.middle(), precision)
        elif here.value > math.log(max(objective.events.width, 2)):
            # Worse than guessing. Logits may be so large that they have curvature only near 0.
            zero = objective.expand(region.project(np.zeros(len(start))), precision)
            here = zero if zero.value < here.value else here
        self.here = here
        self.move(here, may_stall=False)

    def move(self, there: Expansion, may_stall: bool = True) -> None:
        before, slack, self.here = self.here, self.slack, there
        if there.value < np.inf:
            self.slack = self.region.slack(there.centre, there.gradient)
            self.bound = max(self.bound, there.value - self.slack)
        stalled = may_stall and there.value >= before.value - before.noise
        self._stalls = self._stalls + 1 if stalled and self.slack > slack / 2 else 0
