"""The work on one box: bound it, settle it under a bowl if that is cheap, or else split it."""

from dataclasses import dataclass, replace

import numpy as np

from ctxmix_qubo.loss.objective import Objective
from ctxmix_qubo.loss.region import Region
from ctxmix_qubo.search.incumbent import Incumbent
from ctxmix_qubo.search.proof.bowl import Bowl, bowl_under
from ctxmix_qubo.search.proof.box import Box
from ctxmix_qubo.search.proof.effort import CALL, Effort, pass_work, point_work
from ctxmix_qubo.search.proof.lattice import Found, lowest_points, width_for
from ctxmix_qubo.search.proof.screen import GAIN, Screen
from ctxmix_qubo.search.proof.subsets import SUBSET_WORK, lowest_subsets, section, subset_count
from ctxmix_qubo.search.proof.tangent import Tangent, relax
from ctxmix_qubo.support.arrays import Floats, Ints

Children = list[tuple[float, Box]]

TOLERANCE = 5e-10  # a box is dropped unless it could gain more than this
_MOST_SWEPT = 3e8  # subsets in one compiled call, which Ctrl-C cannot break into
_MOST_SUBSETS = 50_000


@dataclass
class Memory:
    """The last work on a whole space. It still holds if only the limits have changed."""

    objective: Objective | None = None
    box: bytes = b""
    tangent: Tangent | None = None
    bowl: Bowl | None = None
    cutoff: float = -np.inf  # up to which the bowl is sound

    def keep_for(self, objective: Objective, models: Ints, region: Region) -> None:
        box = np.concatenate([models, region.low, region.high]).tobytes()
        if objective is not self.objective or box != self.box:
            self.objective, self.box, self.tangent, self.bowl = objective, box, None, None

    def bowl_for(self, cutoff: float) -> Bowl | None:
        """One that was made for a far wider gap would be needlessly flat."""
        if self.bowl and 0 <= self.cutoff - cutoff < (cutoff - self.bowl.floor) / 3:
            return self.bowl
        return None


class Visit:
    """`bound` only rises, and holds for the box even if the visit is cut short."""

    def __init__(
        self,
        incumbent: Incumbent,
        effort: Effort,
        box: Box,
        bound: float,
        memory: Memory | None = None,
    ) -> None:
        self.incumbent, self.effort, self.box, self.bound = incumbent, effort, box, bound
        self.objective, self.space = incumbent.objective, incumbent.space
        self._memory = memory or Memory()

    @property
    def cutoff(self) -> float:
        return self.incumbent.value - max(self.effort.gap, TOLERANCE)

    def children(self) -> Children:
        """Boxes, with their bounds, that hold every point of this one below the cutoff."""
        tangent = self._relaxed()
        if tangent is None:
            return []
        estimate = Bowl.on(tangent, tangent.touch.hessian, min(self.cutoff - tangent.floor, 1))
        # Where Newton's method has stalled far from the optimum, only splitting helps.
        if tangent.touch.value - tangent.floor < 1:
            within_limits = self.space.affordable(estimate.centre != 0)
            if not within_limits and (parts := self._swept(estimate)) is not None:
                return parts
            self._decode(estimate)
        if self.bound >= self.cutoff:
            return []
        region = tangent.narrowed(self.cutoff).region
        return [
            (self.bound, part.clipped(region.low, region.high)) for part in self._split(estimate)
        ]

    def _relaxed(self) -> Tangent | None:
        """Apply the constraints, and bound what is left. None if nothing in it can win."""
        self.effort.spend(CALL * (5 + len(self.box.models) / 3))
        if not (settled := self.box.settled(self.space)):
            return None
        self.box, self.space = settled
        if len(self.box.models) < self.objective.n_models:
            self.objective = self.objective.select(self.box.models)
            self.effort.spend(2 * point_work(self.objective))
        if self.space.states == 1:
            self._score(self.space.levels.low[None])
            return None
        region, memory = self.space.region, self._memory
        memory.keep_for(self.incumbent.objective, self.box.models, region)
        memory.tangent = tangent = memory.tangent or relax(
            self.objective, region, self.box.start, self.cutoff, self.effort
        )
        if tangent is None or tangent.floor >= self.cutoff:
            return None
        self.bound = max(self.bound, tangent.floor)
        self.box = replace(self.box, start=tangent.touch.centre)
        return tangent.narrowed(self.cutoff)

    def _try(self, points: Floats) -> None:
        """Score the first few, for about the cost of a pass."""
        self._score(points[: int(2 + pass_work(self.objective) / point_work(self.objective))])

    def _score(self, points: Floats) -> None:
        if not len(points):
            return
        self.effort.spend(2 * CALL + len(points) * point_work(self.objective))
        values = self.objective.values(points)
        if values.min() < self.incumbent.value:
            weights = np.zeros((1, len(self.incumbent.weights)))
            weights[0, self.box.models] = points[values.argmin()]
            self.incumbent.offer(weights)

    def _allowance(self, bowl: Bowl) -> float:
        """About what it would cost to settle the box by splitting it."""
        region = self.space.region
        inside = np.count_nonzero((region.low < bowl.centre) & (bowl.centre < region.high))
        visit = 100 * CALL + 8 * pass_work(self.objective)
        return min(visit * 2 ** min(inside / 6, 20), self.effort.left / 2)

    def _sure(self, estimate: Bowl) -> Bowl:
        memory = self._memory
        if not (bowl := memory.bowl_for(self.cutoff)):
            bowl = bowl_under(self.objective, estimate, self.cutoff, self.effort)
            memory.bowl, memory.cutoff = bowl, self.cutoff
        return bowl

    def _decode(self, estimate: Bowl) -> None:
        """Try the Hessian's best points. If it leaves few, score all that a sure bowl leaves."""
        allowance, n = self._allowance(estimate), self.objective.n_models
        each = point_work(self.objective)
        width = width_for(allowance / 8, n)
        trial = lowest_points(estimate, self.space, self.cutoff, width, self.effort)
        self._try(trial.points)
        if self.bound >= self.cutoff or trial.reached < self.cutoff or np.isinf(self.cutoff):
            return
        if np.count_nonzero(trial.heights < self.cutoff) * each > allowance / 8:
            return
        bowl = self._sure(estimate)
        found = lowest_points(bowl, self.space, self.cutoff, width_for(allowance, n), self.effort)
        affordable = int(GAIN * allowance / each) if bowl.sound_on is not None else 0
        if found.reached < self.cutoff or len(found.points) > max(affordable, allowance / each):
            # The box will be split, but its lowest points are cheap to rule out.
            found = found.lowest(int(GAIN * pass_work(self.objective) / each))
        self._score_all(bowl, found)

    def _score_all(self, bowl: Bowl, found: Found) -> None:
        self.bound = max(self.bound, found.heights.min(initial=found.reached))
        screen = Screen(self.objective, bowl, found.points, self.effort)
        first = 0
        while first < len(found.points) and self.bound < self.cutoff:
            batch = slice(first, first := min(4 * first + 32, first + 4096))
            points = screen.passing(found.points[batch], found.heights[batch], self.cutoff)
            self._score(points)
            self.bound = max(self.bound, found.heights[first:].min(initial=found.reached))

    def _swept(self, estimate: Bowl) -> Children | None:
        """A box for each choice of models that a sure bowl leaves, if it rules out most."""
        total = subset_count(self.space)
        if total > min(_MOST_SWEPT, self.effort.left / SUBSET_WORK / 2) or np.isinf(self.cutoff):
            return None
        bowl = self._sure(estimate)
        visit = 50 * CALL + 100 * self.objective.terms  # to a box of a few models
        most = min(total // 20 + int(self._allowance(estimate) / visit), _MOST_SUBSETS)
        subsets = lowest_subsets(bowl, self.space, self.cutoff, most, self.effort)
        if subsets is None:
            return None
        self.effort.spend(3 * CALL * len(subsets))
        sections = [(*section(bowl, subset, self.cutoff), subset) for subset in subsets]
        sections.sort(key=lambda each: each[0])
        screen = Screen(self.objective, bowl, np.array([s[1] for s in sections]), self.effort)
        parts, least = [], self.cutoff
        for height, lowest, radii, subset in sections:
            self.bound = max(self.bound, min(least, height))
            bound = max(self.bound, screen.bound(subset, lowest, height, self.cutoff))
            least = min(least, bound)
            if bound < self.cutoff:
                part = replace(self.box, start=lowest).clipped(lowest - radii, lowest + radii)
                parts.append((bound, part.only(subset)))
        return parts

    def _split(self, estimate: Bowl) -> list[Box]:
        """On the use of a model while a limit is broken; then on the costliest weight to round."""
        point, levels = estimate.centre, self.space.levels
        stiffness = 1 / np.diag(np.linalg.inv(estimate.ellipsoid))
        if not self.space.affordable(point != 0):
            costs = np.where(self.space.forced, -1, stiffness * point**2)
            return self.box.split_on_use(int(costs.argmax()))
        below = np.minimum(levels.below(point), levels.sizes - 2)
        costs = stiffness * (point - levels.at(below)) * (levels.at(below + 1) - point)
        model = int(np.where(levels.sizes > 1, costs, -1).argmax())
        return self.box.split_at(model, below[model])
