"""The comparison of encodings."""

import math
from pathlib import Path

import dimod
import numpy as np
import pytest
from oracles import make_case
from scipy.stats import binomtest

import ctxmix_qubo as cq
from ctxmix_qubo.study.rows import Row
from ctxmix_qubo.study.statistics import success_figures, success_interval, time_to_solution
from ctxmix_qubo.study.trials import Instance

BLIND = cq.Dimod(dimod.RandomSampler(), {"num_reads": 4})
SMALL = {"models": [2], "levels": [4], "num_reads": 32}


@pytest.mark.parametrize(("successes", "reads"), [(0, 100), (1, 100), (37, 50), (20, 20)])
def test_the_interval(successes, reads):
    assert success_interval(successes, reads) == pytest.approx(
        binomtest(successes, reads).proportion_ci()
    )


def test_time_to_solution():
    assert time_to_solution(0.9, 3) == pytest.approx(6)
    assert time_to_solution(0.5, 1) == pytest.approx(math.log2(100))
    assert time_to_solution(1, 3) == 3
    assert time_to_solution(0, 3) == math.inf


def test_rows_count_raw_reads():
    samplers, reductions = ["exact", BLIND, "levels"], ["table", "window"]
    rows = cq.compare(samplers=samplers, reductions=reductions, encodings="binary", **SMALL).rows
    by_kind = {(row.reduction, row.sampler): row for row in rows}
    assert {row.reduction for row in rows} == {"table keep=16", "table keep=None", "window", "none"}
    assert all(row.p_ground == 1 for row in rows if row.sampler == "exact")
    blind = by_kind["table keep=None", "RandomSampler"]
    assert blind.p_ground == 0
    assert blind.tts_low == pytest.approx(
        time_to_solution(blind.p_best_high, blind.seconds_per_read)
    )
    guessing = by_kind["none", "random guessing"]
    assert guessing.p_best_low < 1 / 16 < guessing.p_best_high
    assert by_kind["window", "levels"].p_best_weights == 1
    assert by_kind["window", "exact"].zephyr_qubits == 4


def test_a_ground_state_without_the_best_weights_is_no_success():
    # The quadratic cannot see that the first model alone rules an event out.
    problem = cq.Problem.from_likelihoods([[0.9, 0.1]] * 99 + [[0, 0.1]])
    comparison = cq.compare(problem, [0, 0.5, 1], reductions="window", samplers="exact")
    row = comparison.rows[0]
    assert (row.p_ground, row.p_best_weights, row.tts, row.optimum) == (1, 0, None, "proven")
    assert "not found" in str(comparison).splitlines()[2]


def test_beyond_enumeration_the_proof_judges():
    problem, grid = make_case(0, 12, events=50, symbols=2).problem(), cq.Grid(-1, 1, 0.5)
    comparison = cq.compare(problem, grid, encodings="unary", sweeps=64, num_reads=100)
    rows = {row.reduction: row for row in comparison}
    assert "table keep=16 skipped: the table would have" in str(comparison)
    assert (rows["window"].p_ground, rows["window"].optimum) == (None, "proven")
    assert (rows["window"].tries, rows["stepwise"].tries, rows["moves"].tries) == (100, 2, 2)
    assert rows["stepwise"].reads > 2 * 5 * 16
    assert rows["moves"].encoding == "none"


def test_a_qubo_too_large_to_sample_often_is_skipped():
    options = {"reductions": cq.Table(keep=None), "encodings": "unary", "sweeps": 2}
    assert "couplers would take" in cq.compare(models=2, levels=11, **options).rows[0].skipped


def test_a_summary_takes_medians_at_the_quickest_sweeps():
    def row(problem, sweeps, successes):
        names = dict.fromkeys(("key", "reduction", "encoding", "sampler"), "x")
        figures = success_figures(successes, 100, seconds_per_try=sweeps) | {"tries": 100}
        return Row(problem=str(problem), models=2, levels=2, sweeps=sweeps, **names, **figures)

    successes = {1: [0, 0, 0, 100, 100], 10: [10, 20, 50, 60, 100], 1000: [100] * 5}
    rows = [row(i, sweeps, n) for sweeps, own in successes.items() for i, n in enumerate(own)]
    [summary] = cq.Comparison(tuple(rows)).summary()
    assert (summary.row.sweeps, summary.problems) == (10, 5)
    assert summary.p_best_weights == (0.5, 0.1, 1)
    assert summary.tts == pytest.approx((time_to_solution(0.5, 10), 1, time_to_solution(0.1, 10)))
    [few] = cq.Comparison((row(0, 1, 100), row(1, 1, 100))).summary()
    assert few.p_best_weights == pytest.approx((1, *binomtest(100, 100).proportion_ci()))


def test_two_settings_of_one_method_are_not_taken_for_two_problems():
    samplers = [cq.Neal(32, 20, beta_range=(0.01, 0.01)), cq.Neal(32, 20)]
    reductions = [cq.Window(), cq.Window(narrow=True)]
    study = cq.compare(samplers=samplers, reductions=reductions, encodings="binary", **SMALL)
    lines = {(own.row.reduction, own.row.sampler): own for own in study.summary()}
    assert [own.problems for own in lines.values()] == [1] * 6
    assert lines["window #1", "neal #1"].p_ground < lines["window #1", "neal #2"].p_ground


@pytest.mark.parametrize("name", ["rows.csv", "rows.json"])
def test_an_interrupted_run_resumes(name, monkeypatch):
    measure, calls = Instance.reads, []
    study = SMALL | {"reductions": "window", "sweeps": [4, 8], "output": name}

    def counted(self, *arguments):
        calls.extend([arguments] * bool(self.label))
        if len(calls) == 4:
            calls.append("interrupted")
            raise KeyboardInterrupt
        return measure(self, *arguments)

    monkeypatch.setattr(Instance, "reads", counted)
    with pytest.raises(KeyboardInterrupt):
        cq.compare(**study)
    finished = cq.compare(**study)
    assert (len(finished), len(calls)) == (10, 5 + 5)
    assert cq.compare(**study) == finished
    cq.compare(seed=1, **study)
    assert cq.compare(**study) == finished
    assert len(calls) == 10 + 8


@pytest.mark.parametrize("pool", ["log-linear", "linear"])
def test_each_pool_with_every_local_sampler(pool):
    samplers = ["neal", "levels", "tabu", "path-integral", "exact", "random", cq.QpuSim(size=3)]
    problem = make_case(0, 2, pool, events=50, symbols=2).problem()
    options = {
        "samplers": samplers,
        "encodings": "domain-wall",
        "reductions": "window",
        "sweeps": 16,
    }
    comparison = cq.compare(problem, [0, 0.5, 1], num_reads=8, **options)
    assert not any(row.skipped for row in comparison)
    assert [(r.p_ground, r.excess_loss) for r in comparison if r.sampler == "exact"] == [(1, 0)]
    handles = comparison.plot().legends[0].legend_handles
    assert len({(line.get_color(), line.get_marker()) for line in handles}) == len(handles)
    assert "nothing to sample" in str(cq.compare(problem, [0.5], num_reads=8, **options))


def test_constraints_and_reads_that_are_all_invalid():
    problem, limit = make_case(0, 3, events=50, symbols=2).problem(), cq.Constraints(1)
    options = {"samplers": ["exact", BLIND], "encodings": "one-hot", "reductions": "window"}
    exact, blind, *_ = cq.compare(problem, levels=6, constraints=limit, num_reads=4, **options)
    assert (exact.valid_share, exact.p_ground) == (1, 1)
    assert (blind.valid_share, blind.p_ground, blind.excess_loss, blind.tts) == (0, 0, None, None)


def test_settings_may_be_arrays_or_single_values():
    options = {"encodings": "binary", "num_reads": 4, "sweeps": 4, "output": "rows.csv"}
    plain = cq.compare(models=2, levels=[2, 3], alphas=[0.1, 1.0], penalty_scales=2.0, **options)
    arrays = {"levels": np.array([2, 3]), "alphas": np.array([0.1, 1]), "penalty_scales": [2.0]}
    assert cq.compare(models=[2], **arrays, **options) == plain
    with pytest.raises(cq.InputError, match="only a window"):
        cq.compare(samplers="levels", reductions="table")


def test_another_file_is_not_overwritten():
    Path("rows.csv").write_text("my,data\n1,2\n")
    with pytest.raises(cq.InputError, match="not a comparison"):
        cq.compare(output="rows.csv", **SMALL)
    assert Path("rows.csv").read_text() == "my,data\n1,2\n"


def test_the_command(command):
    words = (
        "compare",
        "--models",
        2,
        "--levels",
        4,
        "--num-reads",
        16,
        "--reductions",
        "printed",
        "--alphas",
        "1/10,1",
    )
    assert len(command.json(*words, "--plot", "study.svg")["rows"]) == 50
    assert "domain-wall" in Path("study.svg").read_text()
    assert "printed keep=None α=0.1" in command.text(*words)
    assert "submit jobs" in command.error("compare", "--samplers", "qpu")
    assert "without --plot" in command.error("compare", "--against", "models")
    assert "--alphas cannot" in command.error("compare", "--reductions", "window", "--alphas", 1)
    assert "--sweeps must" in command.error("compare", "--sweeps", 0)
