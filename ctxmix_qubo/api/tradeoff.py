"""The frontier: the best loss for each number of models, or for each budget."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ctxmix_qubo.api.plan import Plan, ReductionLike
from ctxmix_qubo.problem import Problem
from ctxmix_qubo.problem.inputs import numbers
from ctxmix_qubo.search.proof import ProofLike, Prover
from ctxmix_qubo.solution import Solution
from ctxmix_qubo.space.constraints import Constraints, as_constraints
from ctxmix_qubo.space.space import GridLike
from ctxmix_qubo.support.errors import InputError, Unsatisfiable
from ctxmix_qubo.support.files import Json, PathLike
from ctxmix_qubo.support.parallel import serial_blas
from ctxmix_qubo.support.plotting import COLOURS, drawing
from ctxmix_qubo.support.progress import track
from ctxmix_qubo.support.text import aligned, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_POINTS = 16


@dataclass(frozen=True)
class Frontier:
    """A solution for each limit, in rising order; None where no mixture with finite loss fits."""

    axis: str  # "max_models" or "budget"
    limits: tuple[float, ...]
    solutions: tuple[Solution | None, ...]

    @property
    def losses(self) -> list[float]:
        return [np.inf if s is None or s.loss is None else s.loss for s in self.solutions]

    @property
    def last(self) -> Solution:
        """The solution at the loosest limit."""
        return next(solution for solution in reversed(self.solutions) if solution)

    def __str__(self) -> str:
        rows = [(self.axis, "loss", "rounding", "weights")]
        for limit, solution in zip(self.limits, self.solutions, strict=True):
            if solution is None or solution.baselines is None:
                rows.append((f"{limit:g}", "-", "-", "no mixture with finite loss was found"))
                continue
            used = ", ".join(f"{n} {w:g}" for n, w in solution.named_weights.items() if w)
            losses = (f"{loss:.6f}" for loss in (solution.loss, solution.baselines.rounding))
            rows.append((f"{limit:g}", next(losses), next(losses), used))
        return aligned(rows)

    def to_rows(self) -> list[Json]:
        return [
            {self.axis: limit, "loss": s and s.loss, "weights": s and s.named_weights}
            for limit, s in zip(self.limits, self.solutions, strict=True)
        ]

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The loss against the limit, above a map of the weights."""
        last, positions = self.last, np.arange(len(self.limits))
        weights = np.array([s.weights if s else 0 * last.weights for s in self.solutions])
        ever_used = np.flatnonzero(weights.any(axis=0))
        ever_used = ever_used[
            np.argsort((weights[:, ever_used] != 0).argmax(axis=0), kind="stable")
        ]
        height = 0.5 + 0.18 * len(ever_used)
        with drawing(path, 7, 3.2 + height) as figure:
            top, bottom = figure.subplots(2, sharex=True, height_ratios=(2.6, height))
            rounding = [s.baselines.rounding if s and s.baselines else None for s in self.solutions]
            top.plot(positions, self.losses, "o-", color=COLOURS[0], label="best found")
            top.plot(positions, rounding, "s:", color=COLOURS[1], label="largest weights, rounded")
            top.axhline(last.lower_bound, color="grey", linestyle="--", label="lower bound")
            top.set_ylabel("loss (nats per event)")
            top.legend()
            shown = np.ma.masked_equal(weights[:, ever_used].T, 0)
            image = bottom.imshow(shown, aspect="auto", cmap="viridis")
            names = [printable(last.names[model])[:40] for model in ever_used]
            bottom.set_yticks(range(len(names)), names, parse_math=False)
            bottom.set_xticks(positions, [f"{limit:.4g}" for limit in self.limits])
            bottom.set_xlabel("budget" if self.axis == "budget" else "at most this many models")
            bottom.grid(False)
            figure.colorbar(image, ax=bottom, label="weight")
        return figure


@serial_blas()
def frontier(
    problem: Problem,
    grid: GridLike | None = None,
    *,
    sizes: Iterable[int] | None = None,
    budgets: Iterable[float] | None = None,
    constraints: Constraints | None = None,
    encoding: str | None = None,
    reduction: ReductionLike = "window",
    sampler: Any = "auto",
    seed: int = 0,
    proof: ProofLike = "auto",
) -> Frontier:
    """Fit at each number of models, or at each budget.

    The fits share one continuous optimum, and each starts from the one before. With neither
    `sizes` nor `budgets`, the limits run up to the constraints' budget, or else their
    `max_models`, or else 16. The other arguments are `fit`'s.

    Args:
        sizes: the values of `max_models`.
        budgets: the frontier's budgets.
        constraints: what holds throughout.
        proof: applies to each fit. Ctrl-C ends the proofs of all that remain.

    Returns:
        A `Frontier`, which prints as a table, and has `solutions`, `losses` and `plot`.

    >>> import ctxmix_qubo as cq
    >>> priors = {"a": [16, 1, 1, 4], "b": [1, 4, 1, 4], "c": [1, 1, 9, 2]}
    >>> problem = cq.Problem.from_distributions(priors, target=[4, 2, 1, 4])
    >>> [round(loss, 3) for loss in cq.frontier(problem, cq.Grid(0, 1, 1 / 4)).losses]
    [1.311, 1.264, 1.264]
    """
    constraints = as_constraints(constraints).completed_by(problem)
    axis, limits = _limits(problem, constraints, sizes, budgets)
    solutions: list[Solution | None] = []
    earlier, hint, prover = None, None, Prover(proof)
    for limit in track(limits, "frontier"):
        changes: Any = {axis: limit}
        try:
            plan = Plan.of(
                problem, grid, replace(constraints, **changes), encoding, reduction, sampler, prover
            )
            if plan.sampler.paid:
                raise InputError(
                    "a frontier would submit jobs for every limit; fit each one instead"
                )
            if earlier and not plan.task.follows(earlier):
                hint = None
            solution = plan.carry_out(seed, hint)
        except Unsatisfiable:
            if limit == limits[-1]:
                raise
            solutions.append(None)
        else:
            solutions.append(solution)
            earlier, hint = plan.task, solution.weights
    return Frontier(axis, tuple(limits), tuple(solutions))


def _limits(
    problem: Problem,
    constraints: Constraints,
    sizes: Iterable[int] | None,
    budgets: Iterable[float] | None,
) -> tuple[str, list[Any]]:
    if sizes is not None and budgets is not None:
        raise InputError("a frontier runs over sizes or over budgets, not both")
    if sizes is None and budgets is None and constraints.budget is not None:
        least = min(constraints.cost_vector(problem.names).min(), constraints.budget)
        budgets = np.linspace(least, constraints.budget, _MOST_POINTS // 2)
    if sizes is None and budgets is None:
        sizes = range(1, min(constraints.max_models or _MOST_POINTS, problem.n_models) + 1)
    given = sizes if budgets is None else budgets
    if not isinstance(given, Iterable):
        raise InputError(f"a frontier's sizes or budgets must be a list, not {given!r}")
    limits = np.unique(numbers(list(given), "a frontier's sizes or budgets"))
    if not len(limits):
        raise InputError("a frontier needs at least one size or budget")
    return "max_models" if budgets is None else "budget", limits.tolist()
