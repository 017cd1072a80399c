"""The window reduction and the fits built on it, against enumeration."""

import pickle

import dimod
import numpy as np
import pytest
from oracles import (
    ENCODINGS,
    POOLS,
    all_bits,
    dense,
    grid_points,
    make_case,
    satisfies,
    selection_case,
)

import ctxmix_qubo as cq
from ctxmix_qubo.loss.objective import Objective
from ctxmix_qubo.space.neighbours import best_neighbours
from ctxmix_qubo.space.space import Space

CONSTRAINTS = [
    None,
    cq.Constraints(max_models=1),
    cq.Constraints(max_models=2, include=["model2"]),
    cq.Constraints(costs=[0.1, 0.2, 0.3], budget=0.3),
    cq.Constraints(max_models=2, costs=[1, 2, 9], budget=2),
]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("constraints", CONSTRAINTS)
@pytest.mark.parametrize("seed", range(3))
def test_the_ground_state_is_the_models_best_feasible_point(encoding, pool, constraints, seed):
    case = make_case(seed, 3, pool, 30, 3, ["plain", "correlated", "duplicate"][seed])
    grid = cq.Grid(0 if pool == "linear" or seed else -1, 1, 0.25)
    options = {"encoding": encoding, "constraints": constraints, "reduction": cq.Window(3)}
    qubo = cq.formulate(case.problem(), grid, **options)
    bits = all_bits(qubo.num_variables)
    energies = qubo.bqm.offset + ((bits @ dense(qubo.bqm)) * bits).sum(axis=1)
    points = grid_points([register.levels for register in qubo.code.weights])
    points = points[satisfies(points, qubo.problem.names, pool, constraints)]
    values = [qubo.energy(None, point) for point in points]
    assert [qubo.bqm.energy(qubo.encode(point)) for point in points] == pytest.approx(
        values, abs=1e-9
    )
    assert energies.min() == pytest.approx(min(values), abs=1e-9)
    assert qubo.decode_all(bits[energies < energies.min() + 1e-9]).valid.all()


def test_the_true_optimum_is_found_without_the_proof():
    for seed in range(112):
        case, grid, constraints, best = selection_case(seed)
        problem = case.problem()
        solution = cq.fit(problem, grid, constraints=constraints, reduction="window", proof=False)
        assert satisfies(solution.weights, problem.names, case.pool, constraints)[0]
        assert np.isin(solution.weights, grid.levels).all()
        assert solution.lower_bound <= best
        assert solution.loss == pytest.approx(case.losses(solution.weights)[0], abs=1e-12)
        assert solution.loss == pytest.approx(best, abs=1e-9)


def test_it_does_not_enumerate(monkeypatch):
    case, grid, scored = make_case(0, 6, events=40, symbols=2), cq.Grid(-0.5, 1, 0.25), []
    best, losses = case.losses(grid_points([grid.levels] * 6)).min(), Objective.losses
    monkeypatch.setattr(
        Objective, "losses", lambda self, w: scored.append(len(w)) or losses(self, w)
    )
    assert cq.fit(case.problem(), grid, reduction="window", proof=False).loss == pytest.approx(best)
    assert sum(scored) < 7**6 / 500


@pytest.mark.parametrize("sampler", ["auto", "neal"])
@pytest.mark.parametrize("seed", range(10))
def test_a_finite_point_is_found_among_infinite_ones(sampler, seed):
    rng = np.random.default_rng(seed)
    likelihoods = rng.uniform(0.5, 1, (200, 12))
    likelihoods[:, 9:] *= 0.01
    for event, model in enumerate([9, 10, 11]):
        likelihoods[event, np.arange(12) != model] = 0
    problem, options = (
        cq.Problem.from_likelihoods(likelihoods),
        {"reduction": "window", "sampler": sampler},
    )
    solution = cq.fit(problem, cq.Grid(0, 1, 0.25), constraints=cq.Constraints(4), **options)
    assert solution.baselines.rounding == np.inf
    assert solution.weights[9:].tolist() == [0.25] * 3


def test_decoding_prefers_a_finite_sample_to_a_lower_energy():
    problem = cq.Problem.from_likelihoods([[0.9, 0.1]] * 99 + [[0, 0.1]])
    qubo = cq.formulate(problem, [0, 0.5, 1], reduction=cq.Window(3))
    samples = [qubo.encode([1, 0]), qubo.encode([0.5, 0.5])]
    assert qubo.bqm.energy(samples[0]) < qubo.bqm.energy(samples[1])
    assert qubo.decode(samples).weights.tolist() == [0.5, 0.5]


@pytest.mark.parametrize("sampler", ["auto", "neal"])
@pytest.mark.parametrize("levels", [[0, 0.25, 0.5, 1], [0, 0.3, 0.35, 0.7], [0.1, 0.2, 0.6]])
def test_uneven_linear_grids_sum_to_one(sampler, levels):
    case = make_case(2, 4, "linear", 50, 3)
    solution = cq.fit(case.problem(), levels, reduction="window", sampler=sampler)
    points = grid_points([levels] * 4)
    assert solution.weights.sum() == pytest.approx(1, abs=1e-15)
    assert solution.loss == pytest.approx(
        case.losses(points[satisfies(points, (), "linear")]).min()
    )


@pytest.mark.parametrize("pool", POOLS)
def test_neighbours_are_feasible_near_and_ranked(pool):
    problem, constraints = make_case(0, 5, pool, 30, 3).problem(), cq.Constraints(3)
    space, point = (
        Space.of(problem, cq.Grid(0, 1, 0.25), constraints),
        np.array([0.5, 0.25, 0.25, 0, 0]),
    )
    quadratic = problem.objective.expand(point)
    near = best_neighbours(quadratic, space, point, 20)
    every = grid_points([np.arange(5) / 4] * 5)
    every = every[
        satisfies(every, (), pool, constraints) & np.isin((every != point).sum(axis=1), (1, 2))
    ]
    assert {*map(tuple, near)} <= {*map(tuple, every)}
    assert (np.diff(quadratic.values(near)) > -1e-12).all()
    assert quadratic.values(near[0]) == pytest.approx(quadratic.values(every).min())


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("sampler", ["auto", "neal"])
def test_frontier(pool, sampler, tmp_path):
    case, grid, costs = make_case(1, 5, pool, 80, 3), cq.Grid(0, 1, 0.25), [2, 3, 2, 4, 5]
    problem, points = case.problem(), grid_points([grid.levels] * 5)

    def best(**limit):
        return case.losses(
            points[satisfies(points, (), pool, cq.Constraints(costs=costs, **limit))]
        ).min()

    by_size = cq.frontier(problem, grid, sampler=sampler)
    assert by_size.losses == pytest.approx([best(max_models=k) for k in range(1, 6)])
    by_budget = cq.frontier(
        problem, grid, budgets=[1, 4, 9], constraints=cq.Constraints(costs=costs), sampler=sampler
    )
    assert by_budget.losses == pytest.approx([np.inf, best(budget=4), best(budget=9)])
    assert len(str(by_budget).splitlines()) == 4
    by_budget.plot(tmp_path / "frontier.png")
    assert (tmp_path / "frontier.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("seed", range(5))
def test_real_costs_that_spend_the_whole_budget_keep_a_valid_ground_state(seed):
    costs = np.random.default_rng(seed).random(3) + np.array([0, 0, 1])
    constraints = cq.Constraints(costs=costs, budget=costs[:2].sum())
    problem = make_case(seed, 3, "linear", 40, 3).problem()
    qubo = cq.formulate(problem, [0, 0.5], constraints=constraints, reduction="window")
    bits = all_bits(qubo.num_variables)
    ground = bits[((bits @ dense(qubo.bqm)) * bits).sum(axis=1).argmin()]
    assert qubo.decode(ground[None]).weights.tolist() == [0.5, 0.5, 0]


def test_swaps_survive_curvatures_of_every_size():
    case = make_case(81, 30, "linear", 300, 2, "zeros")
    with np.errstate(divide="ignore"):
        logits = 1000 * np.log(case.predictions)
    outcomes = case.target.argmax(axis=1)
    problem = cq.Problem.from_predictions(logits, outcomes, scale="logit", pool="linear")
    constraints = cq.Constraints(costs=np.random.default_rng([81, 3]).random(32)[2:], budget=1)
    with np.errstate(over="raise"):
        solution = cq.fit(problem, cq.Grid(0, 1, 1 / 8), constraints=constraints)
    assert solution.lower_bound <= solution.loss <= solution.baselines.rounding


def test_a_level_that_misses_zero_by_rounding_is_zero():
    assert cq.Grid.of(np.arange(-0.3, 0.25, 0.1)) == cq.Grid(-0.3, 0.2, 0.1)
    assert cq.Grid.of([1e-15, 1]).levels[0] == 1e-15


@pytest.mark.parametrize("reduction", ["table", "window"])
def test_a_qubo_can_be_sent_to_another_process(reduction):
    problem, constraints = make_case(0, 3).problem(), cq.Constraints(2)
    qubo = cq.formulate(problem, [0, 0.5, 1], constraints=constraints, reduction=reduction)
    copy, weights = pickle.loads(pickle.dumps(qubo)), qubo.space.round(np.ones(3))
    assert copy.encode(weights) == qubo.encode(weights)
    assert copy.energy(None, weights) == qubo.energy(None, weights)


def test_weights_that_owe_nothing_to_the_sampler_say_so():
    problem, blind = make_case(0, 12, symbols=40).problem(), cq.Dimod(dimod.RandomSampler(), {}, 1)
    solution = cq.fit(problem, encoding="one-hot", reduction=cq.Window(6), sampler=blind)
    assert solution.search.sampler_loss is None
    assert "classical steps alone" in solution.notes[0]
