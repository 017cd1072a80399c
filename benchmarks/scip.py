"""The `levels` sampler against SCIP, on the same quadratic model at step 1/8."""

import itertools
import time
from collections.abc import Iterator

import numpy as np
import pyscipopt

import ctxmix_qubo as cq
from benchmarks import inputs
from benchmarks.harness import Settings, ratio, seconds, table
from ctxmix_qubo.qubo.level_model import LevelModel
from ctxmix_qubo.samplers.base import Seeds
from ctxmix_qubo.task import Task

STEP = 1 / 8


def with_scip(model: LevelModel, limit: float) -> tuple[float, float, str]:
    """Its best value, when it first had it, and its status.

    It starts from rounding, and needs to search only three levels either side of that. The
    quadratic is given as a sum of squares, on which SCIP does far better than on the matrix.
    """
    quadratic = model.quadratic.moved(model.anchor)
    scale = 1 / model.step_cost  # its tolerances are absolute
    hessian, slope = scale * STEP**2 * quadratic.hessian, scale * STEP * quadratic.gradient
    solver = pyscipopt.Model()
    solver.hideOutput()
    moves = [solver.addVar(vtype="I", lb=-3, ub=3) for _ in slope]
    cost = solver.addVar(lb=0)

    def dot(row: np.ndarray) -> pyscipopt.Expr:
        return pyscipopt.quicksum(a * move for a, move in zip(row, moves, strict=True) if a)

    roots = [solver.addVar(lb=None) for _ in slope]
    for root, row in zip(roots, np.linalg.cholesky(hessian).T, strict=True):
        solver.addCons(root == dot(row))
    solver.addCons(pyscipopt.quicksum(root * root for root in roots) <= 2 * cost)
    solver.setObjective(cost + dot(slope))
    solver.addSol(solver.createSol())
    solver.setParam("limits/time", limit)
    solver.optimize()
    found = [
        (
            float(quadratic.values(model.anchor + STEP * np.round([solution[m] for m in moves]))),
            solver.getSolTime(solution),
        )
        for solution in solver.getSols()
    ]
    best = min(found)[0]
    return best, min(when for value, when in found if value <= best + 1e-12), solver.getStatus()


def time_to_reach(model: LevelModel, value: float, seed: int) -> float:
    """Anneal for twice as long each time, until the value is reached."""
    seeds, began = Seeds(seed), time.perf_counter()
    for attempt in itertools.count():
        reads = cq.Levels(num_reads=4, num_sweeps=50 << min(attempt, 6)).sample(model, seeds)
        if model.quadratic.values(reads).min() <= value + 1e-12:
            return time.perf_counter() - began
        if time.perf_counter() - began > 20:
            break
    return np.inf


def rows(settings: Settings) -> Iterator[tuple]:
    for name, count in itertools.product(("paper1", "geo")[: 2 - settings.quick], (32, 64)):
        problem = cq.Problem.from_bytes(inputs.calgary(settings, name, 16_000), count)
        task = Task.of(problem, cq.Grid(-8, 8, STEP), None)
        model = LevelModel(task.optimum.expansion, task.space, task.rounded)
        value, when, status = with_scip(model, settings.size(60))
        ours = float(model.quadratic.values(cq.Levels().sample(model, Seeds(0))).min())
        elapsed = float(np.median([time_to_reach(model, value, seed) for seed in range(9)]))
        excesses = (f"{v - model.lowest.value:.3e}" for v in (value, ours))
        yield name, count, status, *excesses, seconds(when), seconds(elapsed), ratio(when / elapsed)


def run(settings: Settings) -> None:
    header = (
        "sample",
        "weights",
        "SCIP's status",
        "its excess",
        "`levels`' excess",
        "SCIP has its value at",
        "`levels` at",
        "ratio",
    )
    table("The quadratic model against SCIP", header, rows(settings))
