"""The `window` reduction: a quadratic over levels, and its encoding for dimod samplers."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ctxmix_qubo.loss.objective import Expansion
from ctxmix_qubo.problem import Problem
from ctxmix_qubo.qubo.decoder import Decoder, Reference
from ctxmix_qubo.qubo.encodings import Affine, Binary, register_for
from ctxmix_qubo.qubo.model import Qubo
from ctxmix_qubo.qubo.options import Window
from ctxmix_qubo.qubo.terms import Terms, step_costs
from ctxmix_qubo.space.constraints import Limit
from ctxmix_qubo.space.grid import as_fraction
from ctxmix_qubo.space.levels import LevelSets
from ctxmix_qubo.space.simplex import parts_of_one
from ctxmix_qubo.space.space import Space
from ctxmix_qubo.support.arrays import Floats, Ints

_FINEST_BUDGET = 4095  # parts of the budget that its slack bits can tell apart
_DECIDED = 0.25  # a weight within this share of a step from its level
_ALWAYS_FREE = 12  # a QPU resolves this many weights without help
# Correlated models can trade a level between them for a small share of a lone step's cost.
COLD_SHARE = 1 / 200


@dataclass(frozen=True)
class LevelModel:
    """The loss to second order, over the levels and constraints of `space`."""

    quadratic: Expansion
    space: Space
    anchor: Floats  # a feasible point, to start from and to measure penalties against

    @cached_property
    def lowest(self) -> Expansion:
        """The quadratic around its continuous minimum, limits aside.

        In the linear pool its slope and curvature across the plane Σw = 1 are taken out. That
        changes no feasible value, and leaves the penalty on the sum nothing to fight.
        """
        region = self.space.region
        lowest = self.quadratic.moved(region.minimise(self.quadratic, ridge=1e-6))
        if not self.space.sums_to_one:
            return lowest
        means = lowest.hessian.mean(axis=0)
        hessian = lowest.hessian - means - means[:, None] + means.mean()
        gradient = lowest.gradient - region.multiplier(lowest.centre, lowest.gradient)
        return replace(lowest, gradient=gradient, hessian=hessian)

    @cached_property
    def step_cost(self) -> float:
        """The typical energy of moving one weight by one level."""
        costs = step_costs(self.lowest, self.space.levels.spacing(self.anchor))
        return float(np.median(costs[costs > 0])) if (costs > 0).any() else 1.0

    @property
    def excess(self) -> float:
        """The most that any point can gain over the anchor."""
        return max(float(self.quadratic.values(self.anchor)) - self.lowest.value, 0)

    def windowed(self, options: Window) -> "LevelModel":
        """The same model on a few levels of each weight."""
        if self.space.limits:
            target = np.where(self.anchor == 0, self._entry_weights(), self.anchor)
            width = max(options.width or 3, 3)
            return replace(self, space=self.space.window(self.anchor, target, width))
        window = self.space.window(self.anchor, self.lowest.centre, options.width or 2)
        return self._narrowed(window) if options.narrow else replace(self, space=window)

    def _narrowed(self, window: Space) -> "LevelModel":
        """A model that analog hardware can hold.

        Correlated models give the Hessian one direction that takes most of the couplings' range,
        so that is shrunk to the next one's size. Weights that lie near a level are fixed there.
        """
        spacing = np.maximum(self.space.levels.spacing(self.anchor), 1e-300)
        doubt = np.abs(self.lowest.centre - self.anchor) / spacing
        free = doubt >= _DECIDED
        free[np.argsort(-doubt, kind="stable")[:_ALWAYS_FREE]] = True
        levels = [window.levels[i] if free[i] else self.anchor[[i]] for i in range(len(free))]
        hessian = self.lowest.hessian
        if len(free) > _ALWAYS_FREE:
            root = np.sqrt(np.maximum(np.diag(hessian), 1e-100))
            curvatures, directions = np.linalg.eigh(hessian / np.outer(root, root))
            top = root * directions[:, -1]
            hessian = hessian - (curvatures[-1] - curvatures[-2]) * np.outer(top, top)
        quadratic = replace(self.lowest, hessian=hessian)
        return LevelModel(quadratic, replace(window, levels=LevelSets(levels)), self.anchor)

    def _entry_weights(self) -> Floats:
        """For each model, its best weight when it takes the place of the most fitting other."""
        used = np.flatnonzero(self.anchor)
        if not len(used):
            return self.lowest.centre
        hessian, slope = self.quadratic.hessian, self.quadratic.slope(self.anchor)
        leaving, diagonal = self.anchor[used, None], np.diag(hessian)
        pull = slope - leaving * hessian[used]
        entry = leaving if self.space.sums_to_one else -pull / np.maximum(diagonal, 1e-300)
        entry = np.clip(entry, self.space.levels.low, self.space.levels.high)
        change = leaving * (0.5 * leaving * diagonal[used, None] - slope[used, None])
        change = change + entry * (pull + 0.5 * entry * diagonal)
        return entry[change.argmin(axis=0), np.arange(len(slope))]


@dataclass(frozen=True)
class _Slack:
    """A limit in whole units, with the register that holds how many of them are unspent."""

    name: str
    costs: Floats
    cap: int

    @classmethod
    def of(cls, limit: Limit, anchor: Floats) -> "_Slack":
        affordable = limit.costs[limit.costs <= limit.allowance]
        fractions = [as_fraction(cost) for cost in np.unique(affordable)]
        common = math.lcm(*(fraction.denominator for fraction in fractions))
        unit = math.gcd(*(int(fraction * common) for fraction in fractions)) / common
        # Costs with no coarse common unit are rounded up, so no sample can overspend.
        unit = max(unit, limit.cap / _FINEST_BUDGET) or 1.0
        cap = int(limit.cap / unit + 1e-9)
        costs = np.where(limit.costs > limit.allowance, cap + 1, np.ceil(limit.costs / unit - 1e-9))
        # Penalties are measured against the anchor, so rounding must not shut it out. The units
        # that it lacks are lent to its models alone.
        lent = max(round(costs @ (anchor != 0)) - cap, 0)
        return cls(limit.name, costs + lent * ((anchor == 0) & (costs > 0)), cap + lent)

    @property
    def register(self) -> Binary:
        return Binary(np.arange(self.cap + 1.0))


def window_qubo(
    problem: Problem,
    space: Space,
    model: LevelModel,
    options: Window,
    encoding: str,
    reference: Reference,
    firmness: float = 1.0,
) -> Qubo:
    """Encode a windowed model of the whole `space`.

    At a `firmness` of 1 no invalid or infeasible state can be a ground state: each costs more
    than the anchor. Less makes the limits easier for an annealer to cross.
    """
    window = model.space
    registers = [
        register_for(encoding, levels, droppable=bool(window.limits) and 0 in levels)
        for levels in window.levels
    ]
    slacks = [_Slack.of(limit, model.anchor) for limit in window.limits]
    terms = Terms(registers, sum(slack.register.size for slack in slacks))
    floor = terms.add_quadratic(model.lowest, list(window.levels))
    gap = max(float(model.lowest.values(model.anchor)) - floor, 0)
    safe = options.penalty_scale * (1.25 * gap + model.step_cost / 16)
    strengths: dict[str, float] = {}

    def total(forms: list[Affine], factors: Floats, goal: float) -> Affine:
        pairs = list(zip(forms, factors, strict=True))
        offset = sum(form.offset * factor for form, factor in pairs) - goal
        return Affine(offset, np.concatenate([form.coefficients * x for form, x in pairs]))

    if window.sums_to_one:
        parts = parts_of_one(window.levels)
        steps = [r.affine(r.levels - x) for r, x in zip(registers, model.anchor, strict=True)]
        strengths["sum"] = firmness * safe
        terms.add_square(total(steps, np.full(len(steps), parts), 0), strengths["sum"])
    meanings: list[str] = []
    for slack in slacks:
        spent = total([register.in_use() for register in registers], slack.costs, slack.cap)
        unspent = slack.register.affine(slack.register.levels).coefficients
        coefficients = np.concatenate([spent.coefficients, np.zeros(len(meanings)), unspent])
        # Short of full firmness, overspending is measured against a typical cost, not one unit.
        typical = max(float(np.median(slack.costs)), 1) if firmness < 1 else 1
        strengths[slack.name] = firmness * safe / typical**2
        terms.add_square(Affine(spent.offset, coefficients), strengths[slack.name])
        meanings += [f"stands for {units:g} unspent units of {slack.name}" for units in unspent]
    costs = step_costs(model.lowest, space.levels.spacing(model.anchor))
    penalties = np.maximum(safe, options.penalty_scale * costs) + strengths.get("sum", 0)
    terms.add_validity(penalties)

    decoder = Decoder(
        bqm=terms.to_bqm(),
        space=space,
        form=problem.form,
        symbols=problem.symbols,
        layout=problem.origin.layout,
        registers=registers,
        lam_register=None,
        reference=reference,
        details={"penalties": penalties.tolist(), "strengths": strengths},
    )
    hot = model.step_cost + (firmness * safe if strengths else 0)
    betas = (1 / hot, 1 / (COLD_SHARE * min(model.step_cost, safe)))
    energy = partial(_energy, model.quadratic)
    settle = partial(_settle, slacks, terms.first_auxiliary)
    return Qubo(problem, decoder, meanings, betas, energy, settle)


def _energy(quadratic: Expansion, _lam: float, point: Floats) -> float:
    return float(quadratic.values(point))


def _settle(slacks: list[_Slack], first: int, sample: Ints, point: Floats) -> None:
    left = [max(slack.cap - round((point != 0) @ slack.costs), 0) for slack in slacks]
    codes = [slack.register.code(units) for slack, units in zip(slacks, left, strict=True)]
    sample[first:] = np.concatenate([np.zeros(0), *codes])
