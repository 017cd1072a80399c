"""The start and the polish, against enumeration and plain references."""

import numpy as np
import pytest
from oracles import POOLS, make_case, satisfies, selection_case

import ctxmix_qubo as cq
from ctxmix_qubo.task import Task


def test_babai_is_feasible_on_every_kind_of_space():
    for seed in range(140):
        case, grid, constraints, _ = selection_case(seed)
        levels = grid.levels if seed % 3 else np.delete(grid.levels, 2)
        task = Task.of(case.problem(), levels, constraints)
        assert np.isin(task.babai, [0, *levels]).all()
        assert satisfies(task.babai, task.space.names, case.pool, constraints)[0]


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("constraints", [None, cq.Constraints(4)], ids=["free", "limited"])
def test_babai_wins_back_much_of_what_rounding_loses(pool, constraints):
    excess = np.zeros(2)
    for seed in range(8):
        problem = make_case(seed, 24, pool, 1, 200, "correlated").problem()
        task = Task.of(problem, cq.Grid.default(pool, "1/8"), constraints)
        excess += np.array([task.babai_value, task.rounding]) - task.optimum.value
    assert excess[0] < 0.7 * excess[1]
