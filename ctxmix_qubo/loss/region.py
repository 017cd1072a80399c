"""The continuous weights that a grid spans, and convex quadratics over them."""

from dataclasses import dataclass

import numpy as np

from ctxmix_qubo.loss.objective import Expansion
from ctxmix_qubo.support.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Region:
    """A box, cut by the plane Σw = 1 if `sums_to_one`."""

    low: Floats
    high: Floats
    sums_to_one: bool = False

    def select(self, models: Ints) -> "Region":
        return Region(self.low[models], self.high[models], self.sums_to_one)

    def middle(self) -> Floats:
        """Equal weights where allowed. On the plane, no weight is 0 unless it must be."""
        if not self.sums_to_one:
            return self.project(np.full(len(self.low), 1 / len(self.low)))
        room = self.high - self.low
        return self.low + room * ((1 - self.low.sum()) / room.sum() if room.any() else 0)

    def project(self, point: Floats) -> Floats:
        """The nearest point of the region."""
        if self.sums_to_one:
            # The sum of the clipped point is linear in the shift between these kinks.
            kinks = np.concatenate([self.low - point, self.high - point])
            order = np.argsort(kinks, kind="stable")
            moving = np.cumsum(np.where(order < len(point), 1, -1))[:-1]
            sums = self.low.sum() + np.cumsum(np.append(0, moving * np.diff(kinks[order])))
            point = point + np.interp(1, sums, kinks[order])
        return np.clip(point, self.low, self.high)

    def slack(self, point: Floats, gradient: Floats) -> float:
        """How far a convex function with this gradient at `point` can fall in the region."""
        if self.sums_to_one:
            order = np.argsort(gradient)
            room = (self.high - self.low)[order]
            corner = self.low.copy()
            corner[order] += np.clip(1 - self.low.sum() - (np.cumsum(room) - room), 0, room)
        else:
            corner = np.where(gradient > 0, self.low, self.high)
        return max(0.0, float(gradient @ (point - corner)))

    def minimise(self, quadratic: Expansion, ridge: float = 1e-12) -> Floats:
        """The quadratic's lowest point, by an active-set method that changes many bounds at once.

        `ridge` stiffens the diagonal by that share, so that duplicate models can be solved for.
        """
        diagonal = np.diag(quadratic.hessian)
        stiffening = ridge * diagonal + 1e-16 * diagonal.max() + 1e-30
        hessian = quadratic.hessian + np.diag(stiffening)
        quadratic = Expansion(quadratic.centre, 0.0, quadratic.gradient, hessian)
        point = quadratic.centre
        if not self._contains(point):
            point = self.project(point)
        free = (self.low < point) & (point < self.high)
        # Every round goes downhill, so where rounds are costly the caller can do with fewer.
        for _ in range(max(60, min(100 + 10 * len(point), 10**9 // len(point) ** 3))):
            target = point.copy()
            target[free] += self._newton_step(hessian, quadratic.slope(point), free)
            outside = (target < self.low) | (target > self.high)
            if outside.any():
                point, stopped = self._advance(quadratic, point, target, free, outside)
                free &= ~stopped
                continue
            point = target
            released = self._pulled_inward(point, quadratic.slope(point), free)
            if not released.any():
                break
            free |= released
        return point

    def _contains(self, point: Floats) -> bool:
        in_box = ((self.low <= point) & (point <= self.high)).all()
        return bool(in_box and (not self.sums_to_one or abs(point.sum() - 1) < 1e-12))

    def _newton_step(self, hessian: Floats, slope: Floats, free: Bools) -> Floats:
        matrix, slope = hessian[np.ix_(free, free)], slope[free]
        if not self.sums_to_one:
            return -np.linalg.solve(matrix, slope)
        if len(slope) < 2:
            return np.zeros(len(slope))
        # The softest weight takes up what the others give, which keeps the sum exact.
        pivot = int(np.argmin(np.diag(matrix)))
        rest = np.arange(len(slope)) != pivot
        cross = matrix[pivot, rest]
        reduced = matrix[np.ix_(rest, rest)] - cross - cross[:, None] + matrix[pivot, pivot]
        step = -np.linalg.solve(reduced, slope[rest] - slope[pivot])
        return np.insert(step, pivot, -step.sum())

    def _advance(
        self, quadratic: Expansion, point: Floats, target: Floats, free: Bools, outside: Bools
    ) -> tuple[Floats, Bools]:
        """Go to the first bound on the way to `target`, or to its projection if that is lower."""
        bound = np.clip(target, self.low, self.high)
        shares = np.full(len(point), np.inf)
        shares[outside] = (bound - point)[outside] / (target - point)[outside]
        first = shares <= shares.min()
        walked = np.where(first, bound, point + shares.min() * (target - point))
        walked = np.clip(walked, self.low, self.high)
        low, high = np.where(free, self.low, point), np.where(free, self.high, point)
        face = Region(low, high, self.sums_to_one)
        projected = face.project(target)
        if face._contains(projected) and quadratic.values(projected) < quadratic.values(walked):
            return projected, (projected <= self.low) | (projected >= self.high)
        return walked, first

    def _pulled_inward(self, point: Floats, slope: Floats, free: Bools) -> Bools:
        """The weights on a bound that the quadratic would rather move off it."""
        rises, falls = ~free & (point < self.high), ~free & (point > self.low)
        if self.sums_to_one:
            slope = slope - (slope[free].mean() if free.any() else self.multiplier(point, slope))
        pulled = (rises & (slope < -1e-13)) | (falls & (slope > 1e-13))
        # At a corner of the plane, the weight that sets the multiplier has to give way too.
        at_corner = self.sums_to_one and pulled.any() and not free.any()
        return pulled | (falls & (slope >= 0)) if at_corner else pulled

    def multiplier(self, point: Floats, slope: Floats) -> float:
        """The Lagrange multiplier of Σw = 1: the slope that weights off their bounds share."""
        rises, falls = point < self.high, point > self.low
        if (rises & falls).any():
            return float(slope[rises & falls].mean())
        return float(slope[falls].max()) if falls.any() else float(slope.min())
