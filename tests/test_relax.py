"""Newton's method and the lower bound, against SciPy."""

import numpy as np
import pytest
from oracles import POOLS, make_case
from scipy.optimize import minimize

import ctxmix_qubo as cq
from ctxmix_qubo.loss.objective import Expansion
from ctxmix_qubo.loss.region import Region


def scipy_optimum(case, low, high):
    n = case.predictions.shape[1]
    plane = [{"type": "eq", "fun": lambda w: w.sum() - 1}] * (case.pool == "linear")
    return minimize(
        lambda w: min(case.losses(w)[0], 1e3),
        np.full(n, 1 / n),
        method="SLSQP",
        bounds=[(low, high)] * n,
        constraints=plane,
        options={"ftol": 1e-13, "maxiter": 500},
    ).fun


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("flavour", ["plain", "correlated", "duplicate", "separable", "zeros"])
@pytest.mark.parametrize(("events", "symbols"), [(1, 12), (80, 2), (40, 5)])
def test_optimum_and_bound(pool, flavour, events, symbols):
    for seed, (low, high) in enumerate([(0, 1), (0, 0.5)] + [(-8, 8)] * (pool != "linear")):
        case = make_case(seed, 5, pool, events, symbols, flavour)
        solution = cq.relax(case.problem(), cq.Grid(low, high, 0.25))
        assert solution.lower_bound <= solution.loss <= scipy_optimum(case, low, high) + 1e-9
        assert solution.loss - solution.lower_bound < 1e-6
        assert solution.loss == pytest.approx(case.losses(solution.weights)[0], abs=1e-12)


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("likeness", [1, 1e-3, 1e-6, 0])
def test_many_events_take_the_quick_path_to_the_same_bound(pool, likeness):
    rng = np.random.default_rng(0)
    truth = 2 * rng.normal(size=(80_000, 1))
    logits = truth + rng.normal(size=(80_000, 16))
    logits[:, 1] = logits[:, 0] + likeness * rng.normal(size=80_000)
    outcomes = rng.logistic(size=80_000) < truth[:, 0]
    problem = cq.Problem.from_predictions(logits, outcomes, scale="logit", pool=pool, shrinkage=0)
    solution = cq.relax(problem)
    assert problem.objective.sample is not None
    assert 0 <= solution.loss - solution.lower_bound < 1e-6


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("seed", range(10))
def test_probabilities_of_1e_300(pool, seed):
    case = make_case(seed, 4, pool, 30, 3)
    case.predictions[case.predictions < 0.05] = 1e-300
    case.predictions /= case.predictions.sum(axis=2, keepdims=True)
    solution = cq.relax(case.problem())
    assert solution.loss == pytest.approx(case.losses(solution.weights)[0])
    assert solution.loss - solution.lower_bound < 1e-6


def test_separable_data_gives_finite_weights_at_the_grids_end():
    problem = cq.Problem.from_predictions([[0.6, 0.5], [0.4, 0.5]], [1, 0], shrinkage=0)
    for solution in (cq.relax(problem), cq.fit(problem)):
        assert solution.weights[0] == 8
        assert solution.at_grid_end == ("model0",)
        assert solution.loss == pytest.approx(np.log1p(1.5**-8))


def test_quadratics_are_minimised_from_corners_and_when_singular():
    for seed in range(1500):
        rng = np.random.default_rng(seed)
        n = rng.integers(1, 9)
        rows = rng.normal(size=(rng.integers(1, 12), n)) + 3 * rng.normal()
        high = np.append(1, rng.choice([0, 0.5, 1], n - 1))
        region = Region(np.zeros(n), high, sums_to_one=bool(seed % 2))
        quadratic = Expansion(
            region.project(3 * rng.normal(size=n)), 0, rng.normal(size=n), rows.T @ rows
        )
        lowest = region.minimise(quadratic)
        assert lowest == pytest.approx(region.project(lowest), abs=1e-9)
        assert region.slack(lowest, quadratic.slope(lowest)) < 1e-6


def test_the_bound_is_tight_where_large_logarithms_round_the_loss():
    for seed in range(40):
        case = make_case(seed, 5, symbols=3)
        logits = 1000 * np.log(case.predictions[0])
        solution = cq.relax(cq.Problem.from_distributions(logits, case.target[0], scale="logit"))
        assert solution.loss - solution.lower_bound < 1e-6


def test_separable_data_with_many_models_stops_at_the_bound_of_zero():
    rng = np.random.default_rng(0)
    logits, outcomes = rng.normal(size=(1100, 600)), rng.integers(2, size=1100)
    logits += outcomes[:, None] - 0.5
    solution = cq.relax(cq.Problem.from_predictions(logits, outcomes, scale="logit", shrinkage=0))
    assert -1e-12 < solution.lower_bound <= solution.loss < 1e-6
