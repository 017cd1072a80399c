"""The small fit that the tests of Leap share."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from oracles import make_case

import ctxmix_qubo as cq

GRID = cq.Grid(-1, 1, 0.125)
CASE = make_case(2, 8, events=300, symbols=2, flavour="correlated")
FIT = ("fit", "data.npz", "--shrinkage", "0", "--grid", "-1:1:1/8", "--sampler")
KINDS = pytest.mark.parametrize("kind", ["qpu", "hybrid"])
HYBRIDS = pytest.mark.parametrize("kind", ["hybrid"])


@pytest.fixture(autouse=True)
def data():
    np.savez("data.npz", predictions=CASE.predictions[..., 1], outcomes=CASE.target[:, 1])


def record():
    [path] = Path("leap-jobs").iterdir()
    return path


@cache
def best_loss():
    return cq.fit(CASE.problem(), GRID, sampler="exact").loss


def quicken(leap):
    """A fit waits out a hybrid job's time limit, so let that be short."""
    leap.solvers["Hybrid"]["properties"]["minimum_time_limit"] = [[1, 0.1]]
    leap.solvers["Constrained"]["properties"]["minimum_time_limit_s"] = 0.1
