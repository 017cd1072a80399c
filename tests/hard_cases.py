"""Seeded problems on which a quadratic model misleads, small enough to enumerate."""

from dataclasses import dataclass

import numpy as np
from oracles import POOLS, Case, grid_points, make_case, satisfies

import ctxmix_qubo as cq
from ctxmix_qubo.task import Task

FLAVOURS = ("plain", "correlated", "duplicate", "separable", "zeros", "tiny", "rare", "soft")


@dataclass
class Hard:
    problem: cq.Problem
    grid: dict
    constraints: cq.Constraints
    case: Case
    points: np.ndarray  # all that are feasible
    values: np.ndarray

    @property
    def least(self):
        return self.values.min(initial=np.inf)


def hard_case(seed, flavours=FLAVOURS, shapes=((1, 12), (40, 2), (24, 4), (120, 2))):
    rng = np.random.default_rng([seed, 12])
    pool, flavour = POOLS[seed % 2], flavours[seed // 2 % len(flavours)]
    models = int(rng.integers(3, 6 if pool == "log-linear" else 8))
    events, symbols = shapes[rng.integers(len(shapes))]
    case = make_case(seed, models, pool, events, symbols, flavour.replace("zeros", "plain"))
    _add_trouble(case, flavour, rng)
    problem = _problem(case, flavour, shrinkage=rng.choice([0, 0, 0, 2]))
    grid = {name: _levels(rng, pool, models) for name in problem.names}
    if rng.random() < 0.7:
        grid = dict.fromkeys(grid, grid[problem.names[0]])
    constraints = _constraints(rng, problem.names)
    levels = _usable(grid, constraints)
    points = grid_points(levels) if pool == "log-linear" else _on_simplex(levels)
    points = points[satisfies(points, problem.names, pool, constraints)]
    values = case.losses(points) + _penalty(problem, grid, constraints, points)
    return Hard(problem, grid, constraints, case, points, values)


def _penalty(problem, grid, constraints, points):
    """The shrinkage depends on the limits, so it is taken from the task."""
    if not len(points) or not problem.objective.shrinkage:
        return 0
    return Task.of(problem, grid, constraints).objective.shrinkage.values(points)


def _add_trouble(case, flavour, rng):
    predictions, target = case.predictions, case.target
    events, models, symbols = predictions.shape
    if flavour in ("zeros", "tiny"):
        # As from nearest neighbours: most models rule out much that does happen.
        hit = rng.random(predictions.shape) < 0.35
        hit[..., -1] &= symbols > 2
        hit[:, rng.integers(models)] = False
        hit &= predictions < predictions.max(axis=2, keepdims=True)
        predictions[hit] = 0 if flavour == "zeros" else 1e-30
    if flavour == "rare":
        # Each of a few outcomes is foreseen by one model alone.
        places = np.argwhere(target > 0)
        for model, (event, symbol) in enumerate(rng.permutation(places)[: rng.integers(1, 4)]):
            predictions[event, :, symbol] = rng.choice([0, 1e-30, 1e-8])
            predictions[event, model, symbol] = 0.5
            predictions[event, :, symbol - 1] += 0.1
    predictions /= predictions.sum(axis=2, keepdims=True)
    if flavour == "soft" and events > 1:
        target += rng.dirichlet(np.ones(symbols), events) * rng.integers(0, 2, target.shape)
    if events > 1 and rng.random() < 0.4:
        target *= rng.choice([0, 0.3, 1, 5], (events, 1))


def _problem(case, flavour, shrinkage):
    if len(case.target) == 1:
        return case.problem()
    mass = case.target.sum(axis=1)
    shares = np.where(mass[:, None] > 0, case.target, 1)
    outcomes = shares / shares.sum(axis=1, keepdims=True)
    return cq.Problem.from_predictions(
        case.predictions,
        outcomes if flavour == "soft" else outcomes.argmax(axis=1),
        sample_weight=mass,
        pool=case.pool,
        shrinkage=shrinkage,
        floor=None if case.pool == "linear" else 1e-9,
    )


def _levels(rng, pool, models):
    if pool == "linear":
        parts = rng.choice([4, 6, 8] if models > 5 else [6, 8, 12])
        levels = np.arange(parts + 1) / parts
        return (
            levels
            if rng.random() < 0.7
            else levels[np.r_[True, True, rng.random(parts - 2) < 0.6, True]]
        )
    even = [np.arange(5) / 4, np.arange(-1, 4) / 2, np.arange(-2, 3) / 8, np.arange(-1, 4) / 4]
    uneven = [np.array([-1, 0, 0.1, 0.35, 2]), np.array([0.05, 0.2, 0.3, 0.9])]
    return (even + uneven)[rng.integers(6)]


def _constraints(rng, names):
    costs = rng.uniform(0.2, 3, len(names)).tolist()
    budget = max(min(costs), rng.uniform(0.3, 0.8) * sum(costs))
    size = int(rng.integers(1, len(names)))
    return [
        cq.Constraints(),
        cq.Constraints(),
        cq.Constraints(max_models=size),
        cq.Constraints(costs=costs, budget=budget),
        cq.Constraints(max_models=size, costs=costs, budget=budget),
        cq.Constraints(max_models=size, include=names[:1], exclude=names[1:2]),
        cq.Constraints(include=names[-1:]),
    ][rng.integers(7)]


def _usable(grid, constraints):
    """A limit lets any model be left out."""
    limited = constraints.max_models is not None or constraints.budget is not None
    return [np.union1d(own, 0) if limited else own for own in grid.values()]


def _on_simplex(levels):
    points = np.zeros((1, 0))
    for own in levels:
        points = np.column_stack([points.repeat(len(own), axis=0), np.tile(own, len(points))])
        points = points[points.sum(axis=1) < 1 + 1e-12]
    return points
