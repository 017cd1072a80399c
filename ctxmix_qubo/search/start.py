"""Where every search begins: the continuous optimum, and its rounding."""

from dataclasses import dataclass

import numpy as np

from ctxmix_qubo.loss.newton import Optimum, minimise
from ctxmix_qubo.problem import Problem
from ctxmix_qubo.qubo.decoder import Reference
from ctxmix_qubo.qubo.reductions.tabulation import NO_FINITE_LOSS
from ctxmix_qubo.qubo.reductions.window import LevelModel
from ctxmix_qubo.search.incumbent import Incumbent
from ctxmix_qubo.space.space import Space
from ctxmix_qubo.support.errors import Unsatisfiable


def continuous_optimum(problem: Problem, space: Space) -> Optimum:
    optimum = minimise(problem.objective, space.region)
    if np.isinf(optimum.value):
        raise Unsatisfiable(NO_FINITE_LOSS)
    return optimum


@dataclass(frozen=True)
class Start:
    problem: Problem
    space: Space
    optimum: Optimum
    reference: Reference
    incumbent: Incumbent  # the better of rounding and the best single model
    first_model: LevelModel

    @classmethod
    def of(cls, problem: Problem, space: Space, optimum: Optimum | None = None) -> "Start":
        optimum = optimum or continuous_optimum(problem, space)
        rounded = space.round(optimum.weights)
        incumbent = Incumbent(problem.objective, space, rounded)
        reference = Reference(optimum.lower_bound, optimum.value, incumbent.loss)
        singles = np.where(space.alone(), problem.single_losses, np.inf)
        if singles.min() < incumbent.loss:
            incumbent.offer((np.arange(len(singles)) == singles.argmin())[None].astype(np.float64))
        first_model = LevelModel(optimum.expansion, space, rounded)
        return cls(problem, space, optimum, reference, incumbent, first_model)

    @classmethod
    def after(cls, tighter: "Start | None", problem: Problem, space: Space) -> "Start":
        """Go on from a finished search under tighter limits, if it had the same grid."""
        if tighter is None or not all(map(np.array_equal, tighter.space.levels, space.levels)):
            return cls.of(problem, space)
        start = cls.of(problem, space, tighter.optimum)
        start.incumbent.offer(tighter.incumbent.weights[None])
        return start
