"""Saving, predicting and holding out."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracles import POOLS, make_case

import ctxmix_qubo as cq


@pytest.mark.parametrize("pool", POOLS)
def test_a_saved_solution_loads_whole(pool):
    case = make_case(0, 3, pool, 20, 3, "zeros")
    solution = cq.fit(case.problem(), cq.Grid(0, 1, 0.25))
    solution.save("weights.json")
    saved = json.loads(Path("weights.json").read_text(), parse_constant=pytest.fail)
    # As a JSON tool might leave it.
    saved["weights"] = dict(reversed(saved["weights"].items()))
    Path("weights.json").write_text(json.dumps(saved), encoding="utf-16")
    loaded = cq.load("weights.json")
    assert loaded.to_dict() == solution.to_dict()
    assert (loaded.predict(case.predictions) == solution.predict(case.predictions)).all()


def test_infinite_baselines_survive_saving():
    cq.fit(cq.Problem.from_likelihoods(np.eye(2))).save("weights.json")
    assert cq.load("weights.json").baselines.best_single == np.inf


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not JSON"),
        ("[]", "not a solution file"),
        ('{"format": "ctxmix_qubo.solution", "version": 99}', "version 99"),
        ('{"format": "ctxmix_qubo.solution", "version": 1}', "damaged"),
    ],
)
def test_other_files_are_refused(text, message):
    Path("weights.json").write_text(text)
    with pytest.raises(cq.InputError, match=message):
        cq.load("weights.json")


def test_a_failed_write_leaves_the_old_file_whole(monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    Path("weights.json").write_text("old")
    before = set(os.listdir())
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        cq.relax(make_case(0, 2).problem()).save("weights.json")
    assert Path("weights.json").read_text() == "old"
    assert set(os.listdir()) == before


def test_new_data_is_matched_by_name():
    case = make_case(0, 3, events=30, symbols=2)
    frame, outcomes = pd.DataFrame(case.predictions[..., 1], columns=list("abc")), case.target[:, 1]
    solution = cq.relax(cq.Problem.from_predictions(frame, outcomes))
    shuffled = frame[["c", "a", "b"]].assign(other=0.5)
    assert solution.predict(shuffled) == pytest.approx(solution.predict(frame.to_numpy()))
    assert solution.score(cq.Problem.from_predictions(shuffled, outcomes)) == pytest.approx(
        solution.loss
    )
    with pytest.raises(cq.InputError, match="no model 'b'"):
        solution.predict(frame[["a", "c"]])


@pytest.mark.parametrize("pool", POOLS)
def test_held_out_losses_and_their_errors(pool):
    case = make_case(0, 3, pool, 100, 3)
    fitted, held = case.problem().split(0.3)
    solution = cq.fit(fitted)
    report = solution.held_out(held)
    losses = -np.log(solution.predict(case.predictions[70:])[case.target[70:] > 0])
    single = -np.log(case.predictions[70:, fitted.single_losses.argmin()][case.target[70:] > 0])
    assert (fitted.n_events, report.events) == (70, 30)
    assert report.mixture.mean == pytest.approx(losses.mean())
    assert report.mixture.standard_error == pytest.approx(losses.std(ddof=1) / np.sqrt(30))
    assert report.gain_over_best_single.standard_error == pytest.approx(
        (single - losses).std(ddof=1) / np.sqrt(30)
    )


def test_groups_stay_together_and_are_the_units_of_error():
    case, groups = make_case(0, 3, events=60, symbols=3), np.tile(list("zyxwvu"), 10)
    fitted, held = case.problem().split(0.5, groups)
    solution = cq.relax(fitted)
    losses = -np.log(solution.predict(case.predictions)[case.target > 0])
    means = np.array([losses[groups == group].mean() for group in "zyxwvu"])
    assert solution.loss == pytest.approx(means[:3].mean())
    assert solution.held_out(held).mixture.standard_error == pytest.approx(
        means[3:].std(ddof=1) / np.sqrt(3)
    )


def test_a_series_is_matched_by_name_unless_it_has_no_labels():
    problem, weights = make_case(0, 3).problem(), [0.1, 0.2, 0.7]
    assert problem.loss(pd.Series(weights, problem.names).iloc[::-1]) == problem.loss(weights)
    assert problem.loss(pd.Series(weights)) == problem.loss(weights)


def test_columns_labelled_by_numbers_can_be_named_by_them():
    frame = pd.DataFrame([[0.9, 0.2, 0.6], [0.3, 0.5, 0.1]])
    problem = cq.Problem.from_predictions(frame, [1, 0], names=[2, 0])
    solution = cq.fit(problem, {0: [0, 1], 2: [0, 0.5]}, constraints=cq.Constraints(exclude=0))
    assert solution.named_weights == {"2": 0.5, "0": 0}
    assert problem.select(2).loss({2: 0.5}) == pytest.approx(solution.loss)
