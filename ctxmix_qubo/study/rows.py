"""One row of a comparison, and the file in which rows are kept as they finish."""

import csv
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ctxmix_qubo.study.statistics import success_figures
from ctxmix_qubo.support import files
from ctxmix_qubo.support.documents import Count, Document, Schema
from ctxmix_qubo.support.errors import InputError, require_choice
from ctxmix_qubo.support.files import Json
from ctxmix_qubo.support.text import csv_text


class Row(Schema, kw_only=True):
    """Raw reads of one problem by one method. What does not apply, or is not known, is None.

    A try is one read where one QUBO holds the whole grid, and else a whole fit without polishing.
    """

    key: str  # a hash of the problem and the settings, by which a run resumes
    problem: str
    models: Count
    levels: Count
    reduction: str
    encoding: str
    sampler: str
    sweeps: Count | None = None
    alpha: float | None = None
    penalty_scale: float | None = None
    variables: Count | None = None
    auxiliary: Count | None = None
    couplers: Count | None = None
    least_coefficient: float | None = None
    greatest_coefficient: float | None = None
    build_seconds: float | None = None
    pegasus_qubits: Count | None = None
    pegasus_chain: Count | None = None
    zephyr_qubits: Count | None = None
    zephyr_chain: Count | None = None
    reads: Count | None = None
    seconds_per_read: float | None = None
    valid_share: float | None = None
    ground: str | None = None  # how the QUBO's ground energy is known
    p_ground: float | None = None
    p_ground_low: float | None = None
    p_ground_high: float | None = None
    optimum: str | None = None  # how the best weights are known: "proven" or "best known"
    tries: Count | None = None
    successes: Count | None = None  # tries that ended at the best weights
    p_best_weights: float | None = None
    p_best_low: float | None = None
    p_best_high: float | None = None
    tts: float | None = None  # seconds to the best weights at 99%; None without a success
    tts_low: float | None = None
    tts_high: float | None = None
    excess_loss: float | None = None  # of the best try, over the grid's best
    mean_excess_loss: float | None = None  # of the valid tries with finite loss
    skipped: str | None = None  # why there are no figures


def _from_version_1(row: Json) -> Json:
    """Its successes and times were to the ground state, and still follow from `p_ground`."""
    if not row["reads"]:
        return row
    reads, seconds = int(row["reads"]), float(row["seconds_per_read"])
    figures = success_figures(round(float(row["p_best_weights"]) * reads), reads, seconds)
    optimum = "proven" if row["ground"] == "enumerated" else "best known"
    return row | figures | {"tries": reads, "optimum": optimum}


class SavedComparison(Document, kw_only=True):
    KIND, VERSION = "comparison", 2

    rows: Sequence[Row]

    @classmethod
    def migrated(cls, body: Json, version: int) -> Json:
        return body | {"rows": list(map(_from_version_1, body["rows"]))} if version == 1 else body


def _is_csv(path: files.PathLike) -> bool:
    suffix = Path(path).suffix.lower().lstrip(".")
    require_choice("format for a comparison", suffix, ("csv", "json"))
    return suffix == "csv"


def rows_as_csv(rows: Sequence[Row]) -> str:
    cells = ((SavedComparison.VERSION, *msgspec.structs.astuple(row)) for row in rows)
    return csv_text([("format_version", *Row.__struct_fields__), *cells])


def save_rows(path: files.PathLike, rows: Sequence[Row]) -> None:
    if _is_csv(path):
        files.write_text(path, rows_as_csv(rows))
    else:
        SavedComparison(rows=rows).save(path)


def load_rows(path: files.PathLike) -> list[Row]:
    """The rows of an earlier run. Any other file is refused, so that it is not overwritten."""
    is_csv = _is_csv(path)
    if not Path(path).exists() or not Path(path).stat().st_size:
        return []
    if not is_csv:
        return list(SavedComparison.load(path).rows)
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file)
            if "format_version" not in (reader.fieldnames or ()):
                raise ValueError("it has no column format_version")
            return [_parsed({name: cell or None for name, cell in own.items()}) for own in reader]
    except (ArithmeticError, LookupError, TypeError, ValueError, csv.Error) as error:
        raise InputError(
            f"{path} is not a comparison to resume ({error}); choose another file"
        ) from None


def _parsed(cells: Json) -> Row:
    version = int(cells.pop("format_version"))
    if not 1 <= version <= SavedComparison.VERSION:
        raise ValueError(f"this release does not read its format version, {version}")
    [row] = SavedComparison.migrated({"rows": [cells]}, version)["rows"]
    return msgspec.convert(row, Row, strict=False)
