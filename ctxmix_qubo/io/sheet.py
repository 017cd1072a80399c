"""`Sheet`: one table's cells under its header, whatever file they came from."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ctxmix_qubo.io.cells import EITHER_MARK, NUMBER, Notation, is_gap, is_number
from ctxmix_qubo.io.labels import Labels, folded, match
from ctxmix_qubo.support.arrays import Bools, Floats, Ints
from ctxmix_qubo.support.errors import InputError, spelled
from ctxmix_qubo.support.text import listing

Body = tuple[list[pa.ChunkedArray], Ints]  # the columns, and each row's number in its file

# Such as (1.5) or tensor(0.6): a column of these is to be refused, not passed over as text.
_WRAPPED = re.compile(r"([\w.]+\(|\W{0,2})-?\d*[.,]\d+\D{0,8}")
_FRACTION = r"^\s*-?\d*([.,]\d*[1-9]\d*([eE]-\d+)?|[eE]-\d+)\s*$"
_SAVED_INDEX = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")


def title_hint() -> str:
    return f"if a title stands above the header, pass {spelled('skip_rows')}"


class _Rows(NamedTuple):
    columns: list[pa.ChunkedArray]
    lines: Ints
    numbers: Ints

    def kept(self, rows: Bools) -> "_Rows":
        return _Rows([c.filter(rows) for c in self.columns], self.lines[rows], self.numbers[rows])


@dataclass(eq=False)
class Sheet:
    """The body is loaded on first use, so that a header alone can be refused quickly."""

    name: str
    header: list[str]
    load: Callable[[], Body]
    notation: Notation = field(default_factory=Notation)
    numbered: bool = False  # whether the file has no header, and its columns are "1", "2", ...
    may_have_title: bool = False  # whether the header is only the first of its rows
    index: set[int] = field(default_factory=set)  # the columns that were a data frame's index
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if len(self.header) > 1 and self.header[0] and not any(self.header[1:]):
            raise InputError(f"{self.name}: the first row names only one column; {title_hint()}")
        self.index |= {i for i, name in enumerate(self.header) if _SAVED_INDEX.fullmatch(name)}
        if self.header[:1] == [""] and "index" not in map(folded, self.header):
            self.header[0] = "index"
            self.index.add(0)
        self._folded = set(map(folded, self.header))
        self._labels: dict[int, Labels] = {}

    @cached_property
    def _body(self) -> _Rows:
        columns, lines = self.load()
        empty = np.ones(len(lines), dtype=bool)
        for column in columns:
            if empty.any():
                empty &= _empty(column)
        if empty.all():
            raise InputError(f"{self.name} has no rows")
        rows = _Rows(columns, lines, np.arange(1, len(lines) + 1))
        return rows.kept(~empty) if empty.any() else rows

    @property
    def lines(self) -> Ints:
        return self._body.lines

    @property
    def rows(self) -> Ints:
        """Each row's number among the file's rows, from 1, whichever were empty or not kept."""
        return self._body.numbers

    def __len__(self) -> int:
        return len(self.lines)

    def keep(self, rows: Bools) -> None:
        self._body, self._labels = self._body.kept(rows), {}

    def add(self, cells: pa.ChunkedArray) -> int:
        """Append a computed column, which has no name, and return its position."""
        self._body.columns.append(cells)
        self.header.append("")
        return len(self.header) - 1

    def has(self, name: Any) -> bool:
        return isinstance(name, str) and folded(name) in self._folded

    def column(self, name: str, option: str) -> int:
        """The position of the column that an option names. Case and spacing do not matter."""
        if not self.has(name):
            raise InputError(f"{self.name} has no column {name!r} ({spelled(option)}); {self}")
        if (position := int(match([name], self.header)[0])) < 0:
            raise InputError(f"{self.name} has more than one column {name!r}")
        return position

    def __str__(self) -> str:
        if self.numbered:
            return f"it has no header, so its columns go by number, from 1 to {len(self.header)}"
        if not self.may_have_title:
            return f"its columns are {listing(self.header, 12)}"
        return f"its first row has {listing(self.header, 12)}; {title_hint()}"

    def expanded(self, names: Iterable[str]) -> tuple[str, ...]:
        """With ranges such as 2-5 and 3- written out, where the columns' names are numbers."""
        numbers = [name for name in self.header if name.isdecimal()]
        written: list[str] = []
        for name in names:
            ends = re.fullmatch(r"(\d+)-(\d*)", name)
            if ends and not self.has(name) and {ends[1], ends[2] or ends[1]} <= set(numbers):
                low, high = int(ends[1]), float(ends[2] or "inf")
                written += [number for number in numbers if low <= int(number) <= high] or [name]
            else:
                written.append(name)
        return tuple(written)

    def place(self, row: int, column: int | None = None) -> str:
        """Where a cell is, as a spreadsheet would number it."""
        name = "" if column is None else self.header[column]
        return f"{self.name}, row {self.lines[row]}" + (f", column {name!r}" if name else "")

    def labels(self, column: int) -> Labels:
        """A column as text, without outer spaces."""
        if column not in self._labels:
            self._labels[column] = _encoded(_text(self._body.columns[column]))
        return self._labels[column]

    def names(self, column: int) -> Labels:
        """`labels`, where no cell may be empty."""
        labels = self.labels(column)
        if "" in labels.names:
            row = labels.first_row(labels.names.index(""))
            raise InputError(f"{self.place(row, column)} is empty")
        return labels

    def begins_with_fractions(self, column: int) -> bool:
        """A quick sign that a column measures something, and does not identify its rows."""
        cells = _text(self._body.columns[column][:256])
        words = sum(not (is_number(c) or is_gap(c)) for c in filter(None, cells.to_pylist()))
        return bool(_matching(cells, _FRACTION).sum() > words)

    def holds_text(self, column: int) -> bool:
        """Whether a column has something in it, and no number."""
        cells = self._body.columns[column]
        if _is_numeric(cells):
            return False
        firsts = filter(None, _text(cells[:16]).to_pylist())
        if any(is_number(cell) or _WRAPPED.fullmatch(cell) for cell in firsts):
            return False
        return not _matching(_text(cells), NUMBER).any() and not all(
            map(is_gap, self.labels(column).names)
        )

    def numbers(self, column: int, rows: Ints | slice | None = None, **notation: Any) -> Floats:
        """A column's numbers, with NaN for gaps.

        A slice of `rows` must begin at the top. `notation` sets fields of `Notation`.
        """
        cells, own = self._body.columns[column], replace(self.notation, **notation)
        if rows is not None:
            cells = cells[rows] if isinstance(rows, slice) else cells.take(rows)
        if _is_numeric(cells):
            return _floats(cells)
        cells = _text(cells)
        if own.point_is_decimal:
            with suppress(pa.ArrowInvalid):
                return _floats(cells)
        cells = pc.ascii_trim_whitespace(cells)
        mark = f"[{own.decimal or '.,'}]"
        plain = _matching(cells, rf"^[-+]?(\d+({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?$")
        if own.large and not own.decimal:
            # 1,234 is settled only where other cells show that the mark is the decimal one.
            doubtful = _matching(cells, EITHER_MARK)
            marked = [_bools(pc.match_substring(cells, mark)) for mark in ".,"]
            settled = [having for having in marked if (having & plain & ~doubtful).any()]
            plain &= ~doubtful | (settled[0] if len(settled) == 1 else False)
        values, others = np.empty(len(cells)), np.flatnonzero(~plain)
        values[plain] = _floats(pc.replace_substring(cells.filter(plain), ",", "."))
        words = _encoded(cells.take(others))
        places = rows[others] if isinstance(rows, np.ndarray) else others
        meanings = self.read(column, own.number, words, places)
        values[others] = np.array(meanings, dtype=float)[words.codes]
        return values

    def read(
        self, column: int, meaning: Callable[[str], Any], labels: Labels, rows: Ints | None = None
    ) -> list[Any]:
        """What each distinct label means. A `ValueError` is reported at the label's first cell."""
        meanings = []
        for code, name in enumerate(labels.names):
            try:
                meanings.append(meaning(name))
            except ValueError as error:
                row = labels.first_row(code)
                place = self.place(row if rows is None else rows[row], column)
                raise InputError(f"{place}: {name[:60]!r} {error}") from None
        return meanings


def _is_numeric(cells: pa.ChunkedArray) -> bool:
    return pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)


def _text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_timestamp(cells.type):
        # As a CSV file would have them: in UTC, and without the time where that is midnight.
        stamps = cells.cast(pa.timestamp(cells.type.unit)).cast(pa.string())
        return pc.replace_substring_regex(stamps, r"( 00:00:00)?(\.0+)?$", "")
    if pa.types.is_floating(cells.type):
        with suppress(pa.ArrowInvalid):  # an id is 10000000001, and not 1.0000000001e+10
            cells = cells.cast(pa.int64())
    try:
        return cells if cells.type == pa.large_string() else cells.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, bytes and the like
        return pa.chunked_array([list(map(str, cells.to_pylist()))], pa.string())


def _array(cells: pa.ChunkedArray, dtype: Any) -> Any:
    """Arrow's own `to_numpy` imports pandas, which takes longer than most files do to read."""
    chunks = [np.from_dlpack(chunk) for chunk in cells.chunks if len(chunk)]
    return np.concatenate(chunks or [np.empty(0, dtype)])


def _floats(cells: pa.ChunkedArray) -> Floats:
    floats = cells.cast(pa.float64(), safe=False)
    return _array(floats.fill_null(np.nan) if floats.null_count else floats, float)


def _bools(marks: pa.ChunkedArray) -> Bools:
    """A null is false."""
    return _array(pc.and_kleene(marks, marks.is_valid()).cast(pa.uint8()), np.uint8).view(bool)


def _matching(cells: pa.ChunkedArray, pattern: str) -> Bools:
    return _bools(pc.match_substring_regex(cells, pattern))


def _empty(cells: pa.ChunkedArray) -> Bools:
    empty = _bools(cells.is_null(nan_is_null=True))
    return empty | _bools(pc.ascii_is_space(cells)) if cells.type == pa.string() else empty


def _encoded(cells: pa.ChunkedArray) -> Labels:
    chunks = cells.dictionary_encode(null_encoding="encode").chunks
    names = [(name or "").strip() for name in chunks[-1].dictionary.to_pylist()] if chunks else []
    codes = _array(pa.chunked_array([chunk.indices for chunk in chunks], pa.int32()), np.int32)
    return Labels(codes, names).merged(names)
