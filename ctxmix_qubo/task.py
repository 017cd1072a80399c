"""What every fit is asked: to minimise one objective over one space of weights."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from ctxmix_qubo.loss.newton import Optimum, minimise
from ctxmix_qubo.loss.objective import Objective
from ctxmix_qubo.problem import Problem
from ctxmix_qubo.solution import Search, Solution
from ctxmix_qubo.space.babai import drop_in_turn, round_in_turn
from ctxmix_qubo.space.constraints import Constraints
from ctxmix_qubo.space.grid import Grid
from ctxmix_qubo.space.space import GridLike, Space
from ctxmix_qubo.support.arrays import Floats
from ctxmix_qubo.support.errors import Unsatisfiable, spelled


def no_finite_loss() -> Unsatisfiable:
    return Unsatisfiable(
        "found no weights with finite loss: each allowed mixture gives probability 0 to some "
        f"outcome; allow more models or a finer step, or set {spelled('floor')}"
    )


@dataclass(frozen=True, eq=False)
class Task:
    """Nothing is computed until it is asked for, so a cold start pays for no Newton solve."""

    problem: Problem
    space: Space

    @classmethod
    def of(cls, problem: Problem, grid: GridLike | None, constraints: Constraints | None) -> "Task":
        return cls.on(problem, Space.of(problem, grid, constraints))

    @classmethod
    def on(cls, problem: Problem, space: Space) -> "Task":
        """Under limits or exclusions the problem takes the shrinkage that suits so few models."""
        usable = np.count_nonzero((space.levels.low != 0) | (space.levels.high != 0))
        return cls(problem.under_limits(min(space.room, int(usable))), space)

    @classmethod
    def coarse(cls, problem: Problem, constraints: Constraints | None, width: int) -> "Task":
        """`width` levels of each weight around the continuous optimum, at a step to suit."""
        wide = cls.of(problem, Grid.default(problem.pool, Fraction(1, max(width, 4))), constraints)
        return cls(wide.problem, wide.space.window(wide.rounded, wide.optimum.weights, width))

    def follows(self, earlier: "Task") -> bool:
        """Whether an earlier task had the same grid. Its continuous optimum is then reused."""
        same_grid = all(map(np.array_equal, earlier.space.levels, self.space.levels))
        if same_grid and earlier.objective is self.objective:
            vars(self)["optimum"] = earlier.optimum
        return same_grid

    @property
    def objective(self) -> Objective:
        return self.problem.objective

    @cached_property
    def optimum(self) -> Optimum:
        """The best continuous weights in the grid's range, whatever the limits."""
        optimum = minimise(self.objective, self.space.region)
        if np.isinf(optimum.value):
            raise no_finite_loss()
        return optimum

    @cached_property
    def rounded(self) -> Floats:
        return self.space.round(self.optimum.weights)

    @cached_property
    def rounding(self) -> float:
        return float(self.objective.values(self.rounded[None])[0])

    @cached_property
    def babai(self) -> Floats:
        """The optimum, rounded in turn. Under limits, models are first chosen and refitted."""
        space, lowest = self.space, self.optimum.expansion
        if not space.limits:
            weights = round_in_turn(lowest, space)
            return weights if space.feasible(weights) else self.rounded
        models = np.flatnonzero(drop_in_turn(lowest, space))
        few, weights = space.select(models), np.zeros(len(space.names))
        if few.sums_to_one and few.levels.high.sum() < 1:
            return self.rounded
        refitted = minimise(self.objective.select(models), few.region, tolerance=1e-4)
        weights[models] = round_in_turn(refitted.expansion, few)
        return weights if space.feasible(weights) else self.rounded

    @cached_property
    def babai_value(self) -> float:
        return float(self.objective.values(self.babai[None])[0])

    def solution(
        self,
        weights: Floats,
        search: Search,
        objective: float | None = None,
        lower_bound: float = -np.inf,
    ) -> Solution:
        return Solution.of(
            self.problem,
            weights,
            objective=objective,
            lower_bound=max(lower_bound, self.optimum.lower_bound),
            rivals={
                "continuous": self.optimum.value,
                "rounding": self.rounding,
                "babai": self.babai_value,
            },
            search=search,
            at_grid_end=self.space.at_grid_end(weights),
        ).with_notes(*self.optimum.doubts)


def width_for(bits: int, models: int) -> int:
    """The levels per weight, from 2 to 16, that come to about this many bits in all."""
    return 1 << min(max(bits // models, 1), 4)
