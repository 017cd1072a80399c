"""Settle every "auto": the grid, the reduction, the encoding and the sampler."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from ctxmix_qubo.problem import Problem
from ctxmix_qubo.qubo.encodings import ENCODINGS, register_for
from ctxmix_qubo.qubo.hamiltonian import lam_count
from ctxmix_qubo.qubo.options import Table, Window
from ctxmix_qubo.qubo.reductions.tabulation import require_state_count, table_work
from ctxmix_qubo.samplers.base import Sampler
from ctxmix_qubo.samplers.levels import Levels
from ctxmix_qubo.samplers.local import Neal
from ctxmix_qubo.samplers.registry import as_sampler
from ctxmix_qubo.search.start import continuous_optimum
from ctxmix_qubo.space.constraints import Constraints
from ctxmix_qubo.space.grid import Grid
from ctxmix_qubo.space.space import GridLike, Space
from ctxmix_qubo.support.errors import InputError, require_choice

Reduction = str | Table | Window

_QUICK_STATES = 1 << 20
_QUICK_WORK = 1 << 23
_QUICK_BITS = 128


@dataclass(frozen=True)
class Plan:
    space: Space
    reduction: Table | Window
    encoding: str
    sampler: Sampler | Levels

    @classmethod
    def of(
        cls,
        problem: Problem,
        grid: GridLike | None,
        constraints: Constraints | None,
        encoding: str | None,
        reduction: Reduction,
        sampler: Any,
    ) -> "Plan":
        if encoding is not None:
            require_choice("encoding", encoding, ENCODINGS)
        if not isinstance(reduction, Table | Window):
            require_choice("reduction", reduction, ("auto", "table", "window"))
        chosen = None if isinstance(sampler, str) and sampler == "auto" else as_sampler(sampler)
        space = Space.of(problem, grid, constraints)
        if reduction == "auto":
            quick = grid is not None and _table_is_quick(problem, space, encoding or "binary")
            reduction = "table" if quick and not isinstance(chosen, Levels) else "window"
        if isinstance(reduction, str):
            reduction = Table() if reduction == "table" else Window()
        needs_bits = isinstance(reduction, Table) or encoding is not None
        if isinstance(chosen, Levels) and needs_bits:
            raise InputError(
                "the levels sampler anneals a window's levels and uses no bits, so it takes "
                "neither an encoding nor reduction='table'; use a sampler such as neal"
            )
        chosen = chosen or (Neal() if needs_bits else Levels())
        if isinstance(reduction, Window):
            if reduction.narrow is None:
                reduction = replace(reduction, narrow=isinstance(chosen, Sampler) and chosen.analog)
            return cls(space, reduction, encoding or "domain-wall", chosen)
        if grid is None:
            width = width_for(15, problem.n_models)
            require_state_count(width**problem.n_models * lam_count(reduction))
            space = coarse_space(problem, constraints, width)
        require_state_count(space.states * lam_count(reduction))
        return cls(space, reduction, encoding or "binary", chosen)


def _table_is_quick(problem: Problem, space: Space, encoding: str) -> bool:
    return (
        space.states <= _QUICK_STATES
        and table_work(problem, space) <= _QUICK_WORK
        and sum(register_for(encoding, own).size for own in space.levels) <= _QUICK_BITS
    )


def coarse_space(problem: Problem, constraints: Constraints | None, width: int) -> Space:
    """`width` levels of each weight around the continuous optimum, at a step to suit."""
    space = Space.of(problem, Grid.default(problem.pool, Fraction(1, max(width, 4))), constraints)
    centre = continuous_optimum(problem, space).weights
    return space.window(space.round(centre), centre, width)


def width_for(bits: int, models: int) -> int:
    """The levels per weight, from 2 to 16, that come to about this many bits in all."""
    return 1 << min(max(bits // models, 1), 4)
