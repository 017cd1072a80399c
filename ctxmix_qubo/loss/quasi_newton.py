"""Descent without Hessians, for a box of so many models that one costs dozens of passes.

This is limited-memory BFGS. Models that predict one thing are alike, which gives the loss a few
very stiff directions. Finding those first, from a sample, saves most of the steps.
"""

from collections import deque
from collections.abc import Iterator

import numpy as np

from ctxmix_qubo.loss.descent import Descent
from ctxmix_qubo.loss.objective import Expansion, Objective
from ctxmix_qubo.loss.region import Region
from ctxmix_qubo.support.arrays import Bools, Floats
from ctxmix_qubo.support.progress import track

_MEMORY = 12
_STIFF_DIRECTIONS = 24
_SAMPLE_TERMS = 512

_Pairs = deque[tuple[Floats, Floats]]  # recent steps, and how each changed the gradient


class _RoughHessian:
    """A diagonal plus a few outer products, up to a factor."""

    def __init__(self, objective: Objective, point: Floats) -> None:
        rows = objective.hessian_factor(point, _SAMPLE_TERMS)
        diagonal = np.einsum("tn,tn->n", rows, rows) + objective.shrinkage.ridge
        unseen = ~(diagonal > 0)
        diagonal[unseen] = 1 if unseen.all() else np.median(diagonal[~unseen])
        self._scales = diagonal.astype(np.float64) ** -0.5
        rows *= self._scales.astype(rows.dtype)
        # One step of subspace iteration, from mixtures of the rows.
        mixtures = np.random.default_rng(0).standard_normal(
            (min(_STIFF_DIRECTIONS, len(rows) // 4), len(rows)), rows.dtype
        )
        stiff = np.linalg.qr(rows @ (mixtures @ rows).T)[0].T @ rows
        bulk = max(1 - float(np.vdot(stiff, stiff)) / len(point), 1e-5)
        stiff = stiff.astype(np.float64)
        strengths, axes = np.linalg.eigh(stiff @ stiff.T / bulk)
        # A sample of unrelated models has eigenvalues up to this (Marchenko and Pastur).
        real = strengths > 1.5 * (1 + np.sqrt(len(point) / max(len(rows), 1))) ** 2
        self._stiff = axes[:, real].T @ stiff / np.sqrt(bulk)
        self.restrict(np.ones(len(point), dtype=bool))

    def restrict(self, free: Bools) -> None:
        self.free, self._free_stiff = free, self._stiff * free
        inner = np.eye(len(self._stiff)) + self._free_stiff @ self._free_stiff.T
        self._correction = np.linalg.solve(inner, self._free_stiff)

    def solve(self, vector: Floats) -> Floats:
        """For the free weights, by Woodbury's identity."""
        scaled = vector * self._scales * self.free
        return (scaled - (self._free_stiff @ scaled) @ self._correction) * self._scales


def descend(descent: Descent, start: Floats | None) -> None:
    """First in single precision, which halves the cost of a pass but proves no bound."""
    objective, region = descent.objective, descent.region
    rough = _RoughHessian(objective, region.project(np.zeros(objective.n_models)))
    pairs: _Pairs = deque(maxlen=_MEMORY)
    if (events := objective.events.rounded()) is not None:
        draft = Descent(Objective(events, objective.shrinkage), region, descent.tolerance)
        hopeful = _go_on(draft, start, pairs, rough, least_gain=1e-8)
        start = draft.here.centre
        if not hopeful:
            descent.begin(start, None)
            return
    _go_on(descent, start, pairs, rough, least_gain=0)


def _go_on(
    descent: Descent, start: Floats | None, pairs: _Pairs, rough: _RoughHessian, least_gain: float
) -> bool:
    """Until it is done, or a step gains less than this share of the value.

    False if it gave up, since a digit had come to cost more than a Newton step.
    """
    descent.begin(start, None)
    if descent.done:
        return True
    objective, models = descent.objective, descent.objective.n_models
    # In passes: a little grace, a Hessian, and solving with it.
    patience = 20 + models // 40 + min(models**2 // (20 * objective.terms), 1000)
    mark, waited = descent.slack, 0
    steps = _steps(objective, descent.region, descent.here, pairs, rough)
    for there in track(steps, "quasi-Newton steps"):
        gain = descent.here.value - there.value if there is not descent.here else np.inf
        descent.move(there)
        if descent.done or abs(gain) < least_gain * there.value:
            break
        mark, waited = (descent.slack, 0) if descent.slack < mark / 10 else (mark, waited + 1)
        if waited > patience:
            return False
    return True


def _steps(
    objective: Objective, region: Region, here: Expansion, pairs: _Pairs, rough: _RoughHessian
) -> Iterator[Expansion]:
    """Where the descent stands after each pass over the events, until it can find no step."""
    length = 1.0
    while True:
        point, gradient = here.centre, here.gradient
        free = np.where(gradient > 0, point > region.low, point < region.high)
        if (free != rough.free).any():
            rough.restrict(free)
        direction = _direction(gradient * free, pairs, rough)
        while True:
            there = objective.expand(region.project(point + length * direction), None)
            step = there.centre - point
            slope, rise = float(gradient @ step), there.value - here.value
            if slope < 0 and here.accepts(there):
                break
            if length < 1e-6:
                return
            yield here
            length *= min(max(-slope / (2 * (rise - slope)), 0.05), 0.5) if rise > slope else 0.25
        # On separable data the loss decays exponentially, and whole steps only halve it.
        length = 2.0 if there.value < 0.6 * here.value else 1.0
        pairs.append((step, there.gradient - gradient))
        yield (here := there)


def _direction(gradient: Floats, pairs: _Pairs, rough: _RoughHessian) -> Floats:
    """Nocedal's two loops, on the free weights."""
    direction, used, pinned = -gradient, [], not rough.free.all()
    for step, change in reversed(pairs):
        if pinned:
            step, change = step * rough.free, change * rough.free
        if (curvature := step @ change) > 1e-300:
            share = step @ direction / curvature
            direction -= share * change
            used.append((step, change, curvature, share))
    direction = rough.solve(direction)
    if used:
        _, change, curvature, _ = used[0]
        direction *= curvature / max(float(change @ rough.solve(change)), 1e-300)
    for step, change, curvature, share in reversed(used):
        direction += (share - change @ direction / curvature) * step
    return direction
