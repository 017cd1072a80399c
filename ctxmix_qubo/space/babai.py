"""Babai's rounding: one weight at a time, while the rest make up for it."""

import numpy as np

from ctxmix_qubo.loss.objective import Expansion
from ctxmix_qubo.space.space import Space
from ctxmix_qubo.support.arrays import Bools, Floats

_RIDGE = 1e-6  # of the diagonal: enough for duplicate models, and for a Hessian in float32


class _Pinning:
    """A quadratic's lowest point, as its free weights are pinned one by one.

    This is a Cholesky factorisation of the inverse Hessian, with the caller choosing the pivots.
    """

    def __init__(self, lowest: Expansion, free: Bools, sums_to_one: bool) -> None:
        self.models = np.flatnonzero(free)
        self.weights = lowest.centre[free]
        self.loose = np.ones(len(self.models), dtype=bool)
        hessian = lowest.hessian[np.ix_(free, free)]
        diagonal = np.diag(hessian)
        ridge = _RIDGE * diagonal + 1e-14 * diagonal.max(initial=0) + 1e-30
        self._inverse = np.linalg.inv(hessian + np.diag(ridge))
        if sums_to_one and free.any():
            sums = self._inverse.sum(axis=0)
            self._inverse -= np.outer(sums, sums / sums.sum())
        self._least = 1e-12 / (diagonal + ridge)
        # Moving a weight by d, with the loose ones following, costs d² / (2 · its play).
        self.play = np.maximum(np.diag(self._inverse), self._least)
        self._factor, self._pinned = np.empty_like(hessian), 0

    def pin(self, index: int, level: float) -> None:
        done, root = self._factor[: self._pinned], np.sqrt(self.play[index])
        self.loose[index] = False
        row = np.where(self.loose, self._inverse[index] - done[:, index] @ done, 0) / root
        self.weights += row * ((level - self.weights[index]) / root)
        self.weights[index] = level
        self.play = np.maximum(self.play - row**2, self._least)
        self._factor[self._pinned] = row
        self._pinned += 1


def round_in_turn(lowest: Expansion, space: Space) -> Floats:
    """Levels near the centre of `lowest`, which is its minimum in the space's region.

    The weight with the least play goes first, so the last are those that others pin down best.
    Limits are ignored, and on an uneven grid the levels may miss a sum of 1.
    """
    levels, point = space.levels, lowest.centre.copy()
    free = (levels.low < point) & (point < levels.high)
    pinning, steps = _Pinning(lowest, free, space.sums_to_one), levels.spacing(point)[free]
    for _ in pinning.models:
        index = int(np.where(pinning.loose, pinning.play / steps**2, np.inf).argmin())
        own, aim = levels[pinning.models[index]], pinning.weights[index]
        if space.sums_to_one:
            aim = min(aim, pinning.weights[pinning.loose].sum())
        above = min(own.searchsorted(aim), len(own) - 1)
        pinning.pin(index, own[above - (above > 0 and 2 * aim < own[above] + own[above - 1])])
    point[free] = pinning.weights
    return point


def drop_in_turn(lowest: Expansion, space: Space) -> Bools:
    """A choice of models within the limits: those that go are the least missed for their cost."""
    kept = (lowest.centre != 0) & space.affordable(np.diag(~space.forced) | space.forced)
    kept |= space.forced
    pinning = _Pinning(lowest, kept, space.sums_to_one)
    optional = ~space.forced[kept]
    while broken := [own for own in space.limits if kept @ own.costs > own.allowance]:
        saving = sum(own.costs[pinning.models] / own.costs.sum() for own in broken)
        weights = np.maximum(pinning.weights, 0) if space.sums_to_one else pinning.weights
        able = np.flatnonzero(pinning.loose & optional & (saving > 0))
        index = able[(weights[able] ** 2 / (pinning.play * saving)[able]).argmin()]
        pinning.pin(index, 0.0)
        kept[pinning.models[index]] = False
    return space.first_affordable(np.where(kept, np.inf, np.abs(lowest.centre)))
