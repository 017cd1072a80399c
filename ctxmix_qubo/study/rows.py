"""One row of a comparison, and the file in which rows are kept as they finish."""

import csv
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, fields
from pathlib import Path
from typing import Any, get_args

from ctxmix_qubo.support import files
from ctxmix_qubo.support.errors import InputError, require_choice
from ctxmix_qubo.support.text import csv_text


@dataclass(frozen=True)
class Row:
    """Raw reads of one QUBO by one sampler. What does not apply, or does not exist, is None."""

    key: str  # a hash of the problem and the settings, by which a run resumes
    problem: str
    models: int
    levels: int
    reduction: str
    encoding: str
    sampler: str
    alpha: float | None = None
    penalty_scale: float | None = None
    variables: int | None = None
    auxiliary: int | None = None
    couplers: int | None = None
    least_coefficient: float | None = None
    greatest_coefficient: float | None = None
    build_seconds: float | None = None
    pegasus_qubits: int | None = None
    pegasus_chain: int | None = None
    zephyr_qubits: int | None = None
    zephyr_chain: int | None = None
    reads: int | None = None
    seconds_per_read: float | None = None
    valid_share: float | None = None
    ground: str | None = None  # "enumerated" or "best known"
    successes: int | None = None
    p_ground: float | None = None
    p_ground_low: float | None = None
    p_ground_high: float | None = None
    tts: float | None = None  # seconds to the ground state at 99%; None without a success
    tts_low: float | None = None
    tts_high: float | None = None
    p_best_weights: float | None = None
    excess_loss: float | None = None  # of the best valid read, over the grid's best
    mean_excess_loss: float | None = None  # of the valid reads with finite loss
    skipped: str | None = None  # why there are no figures

    @classmethod
    def parse(cls, cells: dict[str, Any]) -> "Row":
        def typed(kind: Any, cell: Any) -> Any:
            return None if cell in (None, "") else (get_args(kind) or (kind,))[0](cell)

        return cls(**{field.name: typed(field.type, cells[field.name]) for field in fields(cls)})


_HEADER = ["format_version", *(field.name for field in fields(Row))]


def _format(path: files.PathLike) -> str:
    suffix = Path(path).suffix.lower().lstrip(".")
    require_choice("format for a comparison", suffix, ("csv", "json"))
    return suffix


def rows_as_csv(rows: Sequence[Row]) -> str:
    return csv_text([_HEADER, *((files.FORMAT_VERSION, *astuple(row)) for row in rows)])


def save_rows(path: files.PathLike, rows: Sequence[Row]) -> None:
    if _format(path) == "csv":
        files.write_text(path, rows_as_csv(rows))
    else:
        files.write_document(path, "comparison", {"rows": [asdict(row) for row in rows]})


def load_rows(path: files.PathLike) -> list[Row]:
    """The rows of an earlier run. Any other file is refused, so that it is not overwritten."""
    kind = _format(path)
    if not Path(path).exists() or not Path(path).stat().st_size:
        return []
    if kind == "json":
        with files.reading_document(path, "comparison") as saved:
            return [Row.parse(row) for row in saved["rows"]]
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file)
            if reader.fieldnames != _HEADER:
                raise ValueError("its columns differ")
            records = list(reader)
        if any(record["format_version"] != str(files.FORMAT_VERSION) for record in records):
            raise ValueError("its format version differs")
        return [Row.parse(record) for record in records]
    except (ValueError, csv.Error) as error:
        raise InputError(
            f"{path} is not a comparison to resume ({error}); choose another file"
        ) from None
