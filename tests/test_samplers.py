"""Every local sampler finds a known optimum, and a seed fixes the result."""

import os
import subprocess
import sys
from pathlib import Path

import dimod
import numpy as np
import pytest
from dwave.samplers import SteepestDescentSolver
from oracles import grid_points, make_case

import ctxmix_qubo as cq

SAMPLERS = [
    "neal",
    "tabu",
    "path-integral",
    "exact",
    "qpu-sim",
    dimod.ExactSolver(),
    SteepestDescentSolver(),
]


@pytest.mark.parametrize(
    "sampler", SAMPLERS, ids=lambda s: s if isinstance(s, str) else type(s).__name__
)
@pytest.mark.parametrize("reduction", [cq.Table(keep=4), "window"], ids=["table", "window"])
def test_the_raw_reads_hold_the_optimum(sampler, reduction):
    case, grid = make_case(0, 3, symbols=20), cq.Grid(0, 0.75, 0.25)
    solution = cq.fit(case.problem(), grid, reduction=reduction, sampler=sampler)
    assert solution.search.sampler_loss == pytest.approx(
        case.losses(grid_points([grid.levels] * 3)).min()
    )


def test_auto_names_what_it_used():
    problem = make_case(0, 3).problem()
    choices = [cq.fit(problem), cq.fit(problem, [0, 1]), cq.fit(problem, encoding="one-hot")]
    named = [(s.search.reduction, s.search.sampler, s.search.encoding) for s in choices]
    assert named == [
        ("window", "levels", None),
        ("table", "neal", "binary"),
        ("window", "neal", "one-hot"),
    ]


def test_levels_matches_an_exact_solver_on_the_same_model():
    problem, grid = (
        make_case(3, 18, events=300, symbols=2, flavour="correlated").problem(),
        cq.Grid(-2, 2, 0.25),
    )
    raw = [
        cq.fit(problem, grid, reduction=cq.Window(2), sampler=sampler).search.sampler_loss
        for sampler in (cq.Levels(max_calls=1), cq.Exact(max_calls=1))
    ]
    assert raw[0] <= raw[1] + 1e-12


SCRIPT = """
import hashlib, os, sys
if sys.argv[1] == "one" and hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
import ctxmix_qubo as cq
from oracles import make_case
small, large = make_case(0, 4).problem(), make_case(0, 24, events=40000, symbols=2).problem()
for problem, options in [(small, {}), (small, {"reduction": cq.Table(keep=None)}), (large, {})]:
    qubo = cq.formulate(problem, cq.Grid(0, 0.75, 0.25), **options)
    print(hashlib.sha256(qubo.bqm.to_file().read()).hexdigest())
hasty = cq.Neal(num_sweeps=3), cq.Levels(num_sweeps=3)
for sampler in (*hasty, "tabu", "path-integral", cq.QpuSim(size=4)):
    print(cq.fit(large, cq.Grid(-1, 1, 0.125), sampler=sampler, seed=7).to_dict())
"""


def test_processes_agree_whatever_their_hash_seed_and_cores():
    def run(cores, hash_seed):
        environment = os.environ | {
            "PYTHONHASHSEED": hash_seed,
            "PYTHONPATH": str(Path(__file__).parent),
        }
        return subprocess.check_output([sys.executable, "-c", SCRIPT, cores], env=environment)

    assert run("one", "1") == run("all", "2")


def test_a_beta_range_may_be_an_array():
    assert cq.Neal(beta_range=np.array([1, 9])) == cq.Neal(beta_range=(1, 9))
