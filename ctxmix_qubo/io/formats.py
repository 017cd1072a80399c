"""Open any table as a `Sheet`: text, a workbook, Parquet, a data frame or a mapping."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ctxmix_qubo.io.cells import is_number
from ctxmix_qubo.io.headers import SAMPLE_ROWS, has_header, numbered
from ctxmix_qubo.io.labels import folded, picked
from ctxmix_qubo.io.paths import is_path, is_workbook, load_arrays
from ctxmix_qubo.io.sheet import Body, Sheet
from ctxmix_qubo.io.text_files import open_text
from ctxmix_qubo.problem.frames import as_frame
from ctxmix_qubo.problem.layout import Layout
from ctxmix_qubo.support.errors import InputError, spelled
from ctxmix_qubo.support.text import listing

_NOT_READ = (".pkl", ".pickle", ".json", ".zip", ".bz2", ".xz", ".zst")

Rows = list[tuple[int, list[Any]]]  # each with its number


def open_sheet(source: Any, layout: Layout, wanted: Collection[str] = ()) -> Sheet:
    """`wanted` names columns that the table should have, which settle where its header is."""
    path = os.fspath(source) if is_path(source) else ""
    suffix = Path(path).suffix.lower()
    if suffix in _NOT_READ:
        raise InputError(f"{path}: save it as CSV, TSV, .xlsx, Parquet, .npy or .npz")
    if layout.sheet and not is_workbook(source):
        raise InputError(f"{spelled('sheet')} is for workbooks, and {path or 'the table'} is none")
    if not is_path(source):
        sheet = _in_memory(source, "the table")
    elif suffix in (".npy", ".npz"):
        if (column := as_column(load_arrays(path))) is None:
            raise InputError(f"{path} holds arrays, which cannot be joined to a table")
        sheet = _in_memory({Path(path).stem: column}, path)
    elif suffix in (".parquet", ".pq"):
        sheet = _parquet(path)
    else:
        sheet = (_workbook if is_workbook(path) else open_text)(path, layout, wanted)
        sheet.may_have_title = True
        if sheet.numbered and layout.header is None:
            sheet.notes.append(
                f"Read the first row of {path} as data; if it names the columns, pass "
                f"{spelled('header', True)}."
            )
    percent_sign = 1.0 if layout.scale == "percent" else 0.01
    sheet.notation = replace(sheet.notation, decimal=layout.decimal, percent_sign=percent_sign)
    return sheet


def as_column(source: Any) -> Any:
    """A list or an array of one value for each row; None for anything else."""
    if is_path(source) or any(hasattr(source, mark) for mark in ("keys", "schema")):
        return None
    shape = np.shape(source)
    return source if len(shape) == 1 else np.ravel(source) if shape[1:] == (1,) else None


def _body(columns: Sequence[Any], lines: Any = None) -> Body:
    chunked = [pa.chunked_array(column) for column in columns]
    # Polars' string views have few operations of their own.
    plain = [c.cast(pa.string()) if c.type == pa.string_view() else c for c in chunked]
    rows = len(plain[0]) if plain else 0
    return plain, np.arange(1, rows + 1) if lines is None else np.array(lines, dtype=np.intp)


def _parquet(path: str) -> Sheet:
    import pyarrow.parquet

    def read(part: Any) -> Any:
        with open(path, "rb"):  # for the usual errors; and Arrow must not take it for an address
            pass
        try:
            with pa.OSFile(path) as file:
                return part(pyarrow.parquet.ParquetFile(file, page_checksum_verification=True))
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{path} cannot be read: {str(error).splitlines()[0]}") from None

    schema, count = read(lambda file: (file.schema_arrow, file.metadata.num_rows))
    levels = (schema.pandas_metadata or {}).get("index_columns", ())
    # Of an index that counts, pandas saves only the range.
    ranges = {}
    for level in (level for level in levels if isinstance(level, dict)):
        title, ends = str(level["name"] or "index"), (level["start"], level["stop"], level["step"])
        if title not in schema.names and len(range(*ends)) == count:
            ranges[title] = [pa.array(np.arange(*ends))]
    names = [*schema.names, *ranges]
    return Sheet(
        path,
        [name.strip() for name in names],
        lambda: _body([*read(lambda file: file.read()).columns, *ranges.values()]),
        index={i for i, name in enumerate(names) if name in levels or name in ranges},
    )


def _in_memory(source: Any, name: str) -> Sheet:
    if (data := as_frame(source, "the table's columns")) is not None:
        frame = data if hasattr(data, "columns") else data.to_frame()
        source = {column.name: column.to_native() for column in frame.iter_columns()}
    elif isinstance(source, pa.RecordBatch | pa.RecordBatchReader):
        return _in_memory(pa.table(source), name)
    if not isinstance(source, Mapping) or not source:
        raise InputError("a table needs named columns: give a file, a data frame or a mapping")
    # pandas' index often holds the keys.
    indexes = [column.index for column in source.values() if hasattr(column, "reset_index")]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise InputError("the columns have different indexes; join them in one data frame")
    titles = enumerate(indexes[0].names if indexes else ())
    levels = {
        title: indexes[0].get_level_values(i)
        for i, level in titles
        if (title := f"index{i or ''}" if level is None else level) not in source
    }
    columns = levels | dict(source)
    shapes = {
        (len(c),) if isinstance(c, pa.ChunkedArray) else np.shape(c) for c in columns.values()
    }
    if len(shapes) != 1 or len(min(shapes)) != 1:
        raise InputError(f"the columns need one length, not {listing(sorted(shapes))}")
    return Sheet(
        name,
        [str(title).strip() for title in columns],
        lambda: _body([_column(cells) for cells in columns.values()]),
        index=set(range(len(levels))),
    )


def _column(cells: Any) -> Any:
    if hasattr(cells, "__arrow_c_stream__") and not hasattr(cells, "reset_index"):
        return cells
    with suppress(pa.ArrowException, TypeError, OverflowError):  # numbers among words
        array = pa.array(cells, from_pandas=True)
        # Arrow would show a pandas period as a count of months.
        if not isinstance(array.type, pa.ExtensionType | pa.DurationType):
            return array if isinstance(array, pa.ChunkedArray) else [array]
    return [pa.array(list(map(str, cells)))]


def _workbook(path: str, layout: Layout, wanted: Collection[str]) -> Sheet:
    pages = _pages(path, layout)
    if not pages:
        raise InputError(f"{path} is empty")
    names = set(map(folded, wanted))
    scores = {
        title: (
            len(names & {folded(str(cell)) for cell in rows[0][1]}),
            any(is_number(_written(cell)) for _, cells in rows[:SAMPLE_ROWS] for cell in cells),
        )
        for title, rows in pages.items()
    }
    title, *rivals = (title for title in pages if scores[title] == max(scores.values()))
    if rivals:
        raise InputError(f"{path} has the sheets {listing(pages)}; choose with {spelled('sheet')}")
    rows = pages[title]
    sample = [list(map(_written, cells)) for _, cells in rows[:SAMPLE_ROWS]]
    named = has_header(path, sample, layout.header, wanted)
    header = [name.strip() for name in sample[0]] if named else numbered(len(sample[0]))

    def column(cells: Sequence[Any]) -> Any:
        if all(cell is None or type(cell) in (int, float) for cell in cells):
            return [pa.array([None if c is None else float(c) for c in cells], pa.float64())]
        return [pa.array([_written(cell, layout.decimal) or None for cell in cells], pa.string())]

    def load() -> Body:
        columns = zip(*(cells for _, cells in rows[named:]), strict=True)
        return _body(list(map(column, columns)), [number for number, _ in rows[named:]])

    notes = [f"Read the sheet {title!r} of {path}."] if len(pages) > 1 else []
    return Sheet(path, header, load, numbered=not named, notes=notes)


def _pages(path: str, layout: Layout) -> dict[str, Rows]:
    """The rows that are not empty, of the chosen sheet or of every visible one."""
    import python_calamine as calamine

    pages = {}
    try:
        with open(path, "rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
            shown = calamine.SheetVisibleEnum.Visible
            titles = [page.name for page in book.sheets_metadata if page.visible == shown]
            if layout.sheet:
                [chosen] = picked([layout.sheet], book.sheet_names, "sheet", path)
                titles = [book.sheet_names[chosen]]
            for title in titles:
                page = book.get_sheet_by_name(title, load_merged_cells=False)
                top = page.start[0] + 1 if page.start else 1
                rows = enumerate(page.to_python(preserve_errors=True, empty_as_none=True), top)
                pages[title] = [
                    (number, cells)
                    for number, cells in rows
                    if number > layout.skip_rows and any(_written(c).strip() for c in cells)
                ]
    except calamine.CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from None
    return {title: rows for title, rows in pages.items() if rows}


def _written(cell: Any, decimal: str | None = None) -> str:
    """A workbook's cell, as it would stand in a CSV file."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal or ".")
    if isinstance(cell, datetime):
        return str(cell).removesuffix(" 00:00:00")
    return "" if cell is None else str(getattr(cell, "value", cell))
