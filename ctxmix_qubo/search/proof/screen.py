"""Rule out most of what a bowl leaves, on a small share of the events.

The objective is the bowl plus each event's rise above its parabola, and no rise is negative. So
the rises of some events already give a bound, and those of the most sensitive events a good one.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ctxmix_qubo.loss.events import events_of
from ctxmix_qubo.loss.objective import Expansion, Objective
from ctxmix_qubo.search.proof.bowl import Bowl
from ctxmix_qubo.search.proof.curvature import least_curvature
from ctxmix_qubo.search.proof.effort import CALL, Effort, pass_work, point_work
from ctxmix_qubo.search.proof.tangent import margin
from ctxmix_qubo.support.arrays import Bools, Floats

GAIN = 10  # about how many times cheaper the screen makes a candidate
_PROBES = 6
_PARTS = 7  # each doubles the events seen, up to half of them
_REPAYMENT = 2  # times its own cost that scoring all candidates must take, for a screen to be built
_LEAST_TERMS = 500  # in a part; fewer would not repay the calls


@dataclass(frozen=True)
class _Part:
    objective: Objective
    share: float  # of the events' mass
    parabolas: Expansion  # their mean


class Screen:
    def __init__(
        self, objective: Objective, bowl: Bowl, candidates: Floats, effort: Effort
    ) -> None:
        """It is empty, and lets everything pass, where it would cost more than it saves."""
        self._bowl, self._effort = bowl, effort
        self._parts: list[_Part] = []
        work = 3 * _PROBES * point_work(objective) + 3 * pass_work(objective)
        repays = len(candidates) * point_work(objective) > _REPAYMENT * work
        if repays and bowl.sound_on is not None and objective.events.count > 1:
            effort.spend(work)
            probes = candidates[:: max(len(candidates) // _PROBES, 1)][:_PROBES]
            self._parts = _parts(objective, bowl.centre, bowl.sound_on, probes)

    def passing(self, points: Floats, heights: Floats, cutoff: float) -> Floats:
        """Those of the points, at these heights of the bowl, that may be below `cutoff`."""
        for part in self._parts:
            if len(points):
                self._effort.spend(3 * CALL + len(points) * point_work(part.objective))
                rises = part.objective.values(points) - part.parabolas.values(points)
                heights = heights + part.share * rises - margin(abs(part.parabolas.value))
                points, heights = points[heights < cutoff], heights[heights < cutoff]
        return points

    def bound(self, subset: Bools, lowest: Floats, height: float, cutoff: float) -> float:
        """For any weights of these models, among which the ellipsoid is at `height` at `lowest`.

        Each part's tangent there takes the place of its parabolas.
        """
        within = np.ix_(subset, subset)
        curvature, slope, bound = self._bowl.ellipsoid[within], 0 * lowest[subset], height
        if self._bowl.tangent.region.sums_to_one:
            return bound  # `lowest` may have negative weights, at which there is no loss
        for part in self._parts:
            if bound >= cutoff:
                break
            self._effort.spend(4 * CALL + 4 * point_work(part.objective))
            true, parabolas = part.objective.expand(lowest, None), part.parabolas.moved(lowest)
            height += part.share * (true.value - parabolas.value) - margin(abs(true.value))
            slope = slope + part.share * (true.gradient - parabolas.gradient)[subset]
            curvature = curvature - part.share * parabolas.hessian[within]
            bound = max(bound, height - 0.501 * float(slope @ np.linalg.solve(curvature, slope)))
        return bound


def _parts(objective: Objective, centre: Floats, axes: Floats, probes: Floats) -> list[_Part]:
    """Groups of events, the first of which bend most on the way from the centre to the probes."""
    events, bends = objective.events, np.zeros(())
    for probe in probes:
        losses, mass = objective.event_losses(np.linspace(centre, probe, 3))
        with np.errstate(invalid="ignore"):
            bends = bends + mass * (losses[0] - 2 * losses[1] + losses[2])
    ranked, weight = np.argsort(-bends, kind="stable"), events.rows.sample_weight
    counted = np.arange(len(mass)) if weight is None else np.flatnonzero(np.asarray(weight))
    ends = [len(mass) >> halvings for halvings in range(_PARTS, 0, -1)]
    parts = []
    for first, last in pairwise([0, *(e for e in ends if e * events.width >= _LEAST_TERMS)]):
        chosen = np.sort(ranked[first:last])
        own = Objective(events_of(events.form, events.rows.subset(counted[chosen]), events.models))
        touch = own.expand(centre, None)
        parabolas = Expansion(
            centre, touch.value, touch.gradient, least_curvature(own, centre, axes)
        )
        parts.append(_Part(own, mass[chosen].sum() / mass.sum(), parabolas))
    return parts
