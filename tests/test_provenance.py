"""Saved layouts and sources admit what saving writes, and nothing else."""

import json

import msgspec
import pytest

import ctxmix_qubo as cq
from ctxmix_qubo.io.sources import Source, read_again
from ctxmix_qubo.problem.provenance import SavedLayout, SavedSource


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("title\nid;a;b;y\nx;20;40;0\nz;70;60;1\n")
    return path


OPTIONS = {"outcome": "y", "keys": ["id"], "skip_rows": 1, "scale": "percent", "where": "id > 'a'"}


def test_what_is_saved_comes_back(table):
    problem, _ = Source("table", [str(table)], OPTIONS).read(recorded=True, holdout=0.5)
    contexts = cq.Problem.from_bytes(b"abracadabra", 3).origin.layout
    for layout in (problem.origin.layout, contexts, {"byte_counts": 0.0}, {"table": {}}, {}):
        assert json.loads(json.dumps(SavedLayout.of(layout).plain())) == layout
    assert SavedSource.of(problem.origin.source).plain() == problem.origin.source


@pytest.mark.parametrize(
    "table",
    [
        *({name: "other.csv"} for name in ("outcome_file", "sample_weight", "costs", "outcome")),
        {"scheduler": "somewhere"},
        {"keys": 3},
        {"skip_rows": -1},
        {"missing": "guess"},
    ],
)
def test_a_layout_names_no_other_file(table):
    with pytest.raises(msgspec.ValidationError):
        SavedLayout.of({"table": table})


def test_a_source_reads_only_the_files_that_it_hashed(table):
    record = Source("table", [str(table)], OPTIONS).read(recorded=True)[0].origin.source
    assert read_again(record)[0].n_events == 2
    other = table.with_name("weights.csv")
    other.write_text("title\nid;w\nx;1\nz;2\n")
    record["options"]["sample_weight"] = str(other)
    assert read_again(record)[0] is None
    record["options"]["scheduler"] = "somewhere"
    with pytest.raises(msgspec.ValidationError):
        SavedSource.of(record)
