"""Files of every released format version must load, whole."""

import json
import math
import shutil
from pathlib import Path

import pytest
from oracles import all_bits

import ctxmix_qubo as cq
from ctxmix_qubo.study.rows import load_rows

SAVED = Path(__file__).parent / "saved"
GRID = cq.Grid(0, 1, 0.5)
STUDY = {"reductions": ["window"], "encodings": ["binary"], "num_reads": 16, "sweeps": 4}
BEST = {"a": 0.5, "b": 0.5, "c": 0}


def problem():
    """The target is the normalised geometric mean of the first two priors."""
    return cq.Problem.from_distributions(
        {"a": [16, 1, 1, 4], "b": [1, 4, 1, 4], "c": [1, 1, 9, 2]}, [4, 2, 1, 4]
    )


def holds(new, old):
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    return new == old


def test_a_solution():
    solution, saved = (
        cq.load(SAVED / "solution-1.json"),
        json.loads((SAVED / "solution-1.json").read_text()),
    )
    assert solution.named_weights == BEST
    assert solution.score(problem()) == pytest.approx(solution.loss)
    solution.save("again.json")
    assert holds(json.loads(Path("again.json").read_text()), saved | {"version": 2})


def test_an_exported_qubo():
    decoder, _ = cq.load_decoder(SAVED / "qubo-1.json")
    assert decoder.decode(all_bits(9), None).named_weights == BEST


def test_a_job_record(leap):
    solution = cq.fetch(shutil.copy(SAVED / "jobs-1.json", "."), problem())
    assert solution.named_weights == BEST
    assert solution.search.reads == 20


@pytest.mark.parametrize("name", ["comparison-1.csv", "comparison-1.json"])
def test_a_comparison(name):
    earlier = load_rows(SAVED / name)
    assert [(row.reads, row.successes, row.p_ground) for row in earlier] == [
        (16, 16, 1),
        (160, 4, 0.025),
    ]
    assert earlier[1].tts == pytest.approx(
        earlier[1].seconds_per_read * math.log(0.01) / math.log(1 - 0.025)
    )
    cq.compare(problem(), GRID, output=shutil.copy(SAVED / name, "."), **STUDY)
    assert load_rows(name)[:2] == earlier
