"""Memory maps and Dask give the weights that memory gives."""

import json
import os
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from oracles import POOLS, make_case

import ctxmix_qubo as cq

GRID = cq.Grid(0, 1, 1 / 16)


def test_a_memory_map_is_not_copied(command):
    rng, events = np.random.default_rng(0), 1_000_000
    values = np.lib.format.open_memmap("p.npy", "w+", np.float64, (events, 16))
    truth = rng.normal(size=(events, 1))
    values[:] = truth + rng.normal(size=values.shape)
    np.save("y.npy", rng.logistic(size=events) < truth[:, 0])
    command.json("fit", "p.npy", "--outcome-file", "y.npy", "--scale", "logit")  # imports
    tracemalloc.start()
    try:
        result = command.json("fit", "p.npy", "--outcome-file", "y.npy", "--scale", "logit")
        assert tracemalloc.get_traced_memory()[1] < values.nbytes / 4 + 8e6 * os.cpu_count()
    finally:
        tracemalloc.stop()
    assert result["loss"] - result["lower_bound"] < 1e-4


@pytest.mark.parametrize("pool", POOLS)
def test_dask_arrays(pool):
    case, weight = make_case(0, 5, pool, 300, 3), np.random.default_rng(0).integers(3, size=300)
    options = {"outcomes": case.target.argmax(axis=1), "pool": pool, "sample_weight": weight}
    problems = [
        cq.Problem.from_predictions(values, **options)
        for values in (case.predictions, da.from_array(case.predictions, (70, 2, 2)))
    ]
    local, spread = (
        cq.fit(p.split()[0], GRID, constraints=cq.Constraints(3), reduction="window")
        for p in problems
    )
    assert spread.named_weights == local.named_weights
    assert spread.held_out(problems[1].split()[1]).mixture.mean == pytest.approx(
        local.score(problems[0].split()[1])
    )
    assert spread.predict(problems[1]) == pytest.approx(local.predict(case.predictions))


def test_a_fault_in_a_later_chunk_names_its_event():
    values = np.full((100, 2), 0.5)
    values[77, 1] = np.nan
    with pytest.raises(cq.InputError, match="event 77, model 'model1'"):
        cq.Problem.from_predictions(da.from_array(values, 30), np.zeros(100))


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_a_cluster_of_two_processes_even_if_one_is_killed(tmp_path):
    case = make_case(0, 6, events=4000, symbols=2)
    values, outcomes = case.predictions[..., 1], case.target[:, 1]
    expected = cq.fit(case.problem(), GRID)
    armed, fired = tmp_path / "armed", tmp_path / "fired"

    def kill_once(chunk):
        try:
            armed.rename(fired)
        except FileNotFoundError:
            return chunk
        return os.kill(os.getpid(), signal.SIGKILL)

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        spread = da.from_array(values, (1000, -1)).map_blocks(kill_once, meta=values[:0])
        problem = cq.Problem.from_predictions(spread, outcomes)
        assert cq.fit(problem, GRID).named_weights == expected.named_weights
        armed.touch()
        assert cq.fit(problem, GRID).named_weights == expected.named_weights
        assert fired.exists()
        np.save("p.npy", values)
        np.save("y.npy", outcomes)
        words = (
            "--outcome-file",
            Path("y.npy"),
            "--grid",
            GRID,
            "--scheduler",
            cluster.scheduler_address,
        )
        # In a process of its own, because its client stays open as Dask's default.
        fit = [sys.executable, "-m", "ctxmix_qubo", "fit", "p.npy", "--json", *map(str, words)]
        assert json.loads(subprocess.check_output(fit))["weights"] == expected.named_weights
