"""`fit`, `relax` and `formulate`."""

from typing import Any

from ctxmix_qubo.problem import Problem
from ctxmix_qubo.qubo.model import Qubo
from ctxmix_qubo.qubo.options import Table
from ctxmix_qubo.qubo.reductions.table import table_qubo
from ctxmix_qubo.qubo.reductions.window import window_qubo
from ctxmix_qubo.samplers.levels import Levels
from ctxmix_qubo.search.plan import Plan, Reduction
from ctxmix_qubo.search.proposers import LevelProposer, QuboProposer
from ctxmix_qubo.search.start import Start, continuous_optimum
from ctxmix_qubo.search.table_search import search_table
from ctxmix_qubo.search.window_search import search_windows
from ctxmix_qubo.solution import Solution
from ctxmix_qubo.space.constraints import Constraints
from ctxmix_qubo.space.space import GridLike, Space
from ctxmix_qubo.support.errors import require_count
from ctxmix_qubo.support.parallel import serial_blas


@serial_blas()
def fit(
    problem: Problem,
    grid: GridLike | None = None,
    *,
    constraints: Constraints | None = None,
    encoding: str | None = None,
    reduction: Reduction = "auto",
    sampler: Any = "auto",
    seed: int = 0,
) -> Solution:
    """The best weights on the grid that meet the constraints.

    `reduction` is "auto", "table", "window", a `Table` or a `Window`. `sampler` is "auto", a
    sampler's name, its options (such as `Neal(num_reads=200)`), or any dimod sampler.
    """
    require_count("seed", seed, least=0)
    plan = Plan.of(problem, grid, constraints, encoding, reduction, sampler)
    return carry_out(plan, Start.of(problem, plan.space), seed, stand_in=reduction == "auto")


def carry_out(plan: Plan, start: Start, seed: int, stand_in: bool) -> Solution:
    sampler, reduction = plan.sampler, plan.reduction
    if isinstance(reduction, Table):
        assert not isinstance(sampler, Levels)
        qubo = first_qubo(plan, start)
        with sampler.start(seed) as run:
            return search_table(qubo, run, sampler.label, stand_in)
    if isinstance(sampler, Levels):
        return search_windows(start, LevelProposer(sampler, reduction, seed))
    with sampler.start(seed) as run:
        return search_windows(start, QuboProposer(start, sampler, run, reduction, plan.encoding))


@serial_blas()
def relax(problem: Problem, grid: GridLike | None = None) -> Solution:
    """The best continuous weights within the grid's range, by Newton's method."""
    space = Space.of(problem, grid, None)
    optimum = continuous_optimum(problem, space)
    return Solution.of(
        problem,
        optimum.weights,
        loss=optimum.value,
        lower_bound=optimum.lower_bound,
        continuous=optimum.value,
        at_grid_end=space.at_grid_end(optimum.weights),
    )


@serial_blas()
def formulate(
    problem: Problem,
    grid: GridLike | None = None,
    *,
    constraints: Constraints | None = None,
    encoding: str | None = None,
    reduction: Reduction = "auto",
) -> Qubo:
    """The QUBO, to sample as you like. For a window it is the first step of `fit`'s loop."""
    plan = Plan.of(problem, grid, constraints, encoding, reduction, "neal")
    return first_qubo(plan, Start.of(problem, plan.space))


def first_qubo(plan: Plan, start: Start) -> Qubo:
    problem, space, options = start.problem, start.space, plan.reduction
    if isinstance(options, Table):
        return table_qubo(problem, space, options, plan.encoding, start.reference)
    window = start.first_model.windowed(options)
    return window_qubo(problem, space, window, options, plan.encoding, start.reference)
