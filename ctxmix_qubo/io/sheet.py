"""One table (text, Parquet or a data frame), read through DuckDB into NumPy columns."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ctxmix_qubo.io.casts import AMBIGUOUS, BLANKS, UNREADABLE, Kind, Notation, quoted, trimmed
from ctxmix_qubo.io.expressions import Expression
from ctxmix_qubo.io.labels import Labels, folded, match
from ctxmix_qubo.io.text_files import TITLE_HINT, TextFile
from ctxmix_qubo.problem.inputs import distinct
from ctxmix_qubo.problem.layout import Layout
from ctxmix_qubo.support.arrays import Floats, Ints
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.text import listing

# What to read: a column's position, or an expression; and as what.
Field = tuple[int | Expression, Kind]

_USUALLY_PLAIN = ("small", "large")


@dataclass(frozen=True)
class Reader:
    connection: Any
    scratch: Path
    layout: Layout


@contextmanager
def reading(layout: Layout) -> Iterator[Reader]:
    import duckdb

    with TemporaryDirectory(prefix="ctxmix-") as scratch:
        config: Any = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": scratch,
        }
        with duckdb.connect(config=config) as connection:
            connection.execute("SET enable_progress_bar = false")
            # It would hoist each cast's rare branches, and run them on every cell.
            connection.execute("SET disabled_optimizers = 'common_subexpressions'")
            yield Reader(connection, Path(scratch), layout)


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


class Sheet:
    def __init__(self, source: Any, reader: Reader) -> None:
        self._connection, layout = reader.connection, reader.layout
        self.name = os.fspath(source) if is_path(source) else "the table"
        self._text: TextFile | None = None
        self.index: range = range(0)  # the columns that were a data frame's index
        suffix = Path(self.name).suffix.lower()
        if suffix in (".xlsx", ".xls", ".ods", ".pkl", ".pickle", ".json", ".zip"):
            raise InputError(f"{self.name}: save it as CSV, TSV, Parquet, .npy or .npz")
        if suffix in (".npy", ".npz"):
            raise InputError(f"{self.name} holds arrays, which cannot be joined to a table")
        with self._translated_errors():
            if is_path(source) and suffix not in (".parquet", ".pq"):
                self._text = TextFile(Path(source), layout, reader.connection, reader.scratch)
                self.header, (self._scan, self._parameters) = self._text.header, self._text.scan()
                self._numeric = [False] * len(self.header)
            else:
                self._open_typed(source)
        continental = self._text is not None and self._text.separator == ";"
        percent_sign = 1.0 if layout.scale == "percent" else 0.01
        self._notation = Notation(layout.decimal, continental, percent_sign)
        if len(self.header) > 1 and sum(map(bool, self.header)) < 2 and self.header[0]:
            raise InputError(f"{self.name}: the first row names only one column; {TITLE_HINT}")

    def _open_typed(self, source: Any) -> None:
        if is_path(source):
            path = glob.escape(str(Path(source).resolve(strict=True)))
            table, self._parameters = "read_parquet(?, hive_partitioning = false)", [path]
        else:
            table, self._parameters = f"frame{id(self)}", []
            self._connection.register(table, self._columns_of(source))
        described = self._connection.execute(f"DESCRIBE FROM {table}", self._parameters).fetchall()
        self.header = [row[0].strip() for row in described]
        self._numeric = [row[1] in ("DOUBLE", "FLOAT") for row in described]
        names = ", ".join(f'"#{i}"' for i in range(len(described)))
        self._scan = f"{table} AS source({names})"

    def _columns_of(self, source: Any) -> Any:
        if isinstance(source, Mapping):
            columns = {str(name): np.asarray(column) for name, column in source.items()}
            if len(shapes := {column.shape for column in columns.values()}) != 1:
                raise InputError(f"the columns need one length, not {listing(sorted(shapes))}")
            return columns
        if isinstance(source, list | tuple | np.ndarray):
            raise InputError("a table needs named columns: give a file, a data frame or a mapping")
        if hasattr(source, "reset_index"):
            distinct(list(map(str, source.columns)), "the data frame's columns")
            # DuckDB does not see a pandas index, which often holds the keys.
            levels = [n for n in source.index.names if n is not None and n not in source]
            self.index = range(len(levels))
            return source.reset_index(levels) if levels else source
        return source

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        import duckdb

        try:
            yield
        except duckdb.Error as error:
            if self._text and "CSV" in str(error):
                raise self._text.explain(error) from None
            raise InputError(f"{self.name} cannot be read: {str(error).splitlines()[0]}") from None

    def has(self, name: str) -> bool:
        return folded(name) in map(folded, self.header)

    def require(self, name: str, option: str) -> None:
        if not self.has(name):
            raise InputError(
                f"{self.name} has no column {name!r} ({option}); its first row has "
                f"{listing(self.header, 12)}; {TITLE_HINT}"
            )

    def column(self, name: str, option: str) -> int:
        """A column's position. Case and spacing do not matter."""
        self.require(name, option)
        if (position := int(match([name], self.header)[0])) < 0:
            raise InputError(f"{self.name} has more than one column {name!r}")
        return position

    def parse(self, text: str) -> Expression:
        return Expression.parse(self._connection, text)

    def place(self, row: int, column: int | None = None) -> str:
        """Where a cell is, as a spreadsheet would number it."""
        number = self._text.line_of(row) if self._text else row + 1
        return f"{self.name}, row {number}" + (
            "" if column is None else f", column {self.header[column]!r}"
        )

    def _cast(self, column: int, kind: Kind, brief: bool = False) -> str:
        if self._numeric[column] and kind not in ("text", "date"):
            return f"coalesce(\"#{column}\"::DOUBLE, 'nan'::DOUBLE)"
        return self._notation.cast(f'"#{column}"::VARCHAR', kind, brief)

    def _typed(self, column: int, use: str, gaps: Sequence[str]) -> str:
        """A column as an expression sees it, with NULL where it is blank or one of the `gaps`."""
        text = trimmed(f'"#{column}"::VARCHAR')
        text = f"(CASE WHEN NOT list_contains({list(gaps)}, lower({text})) THEN {text} END)"
        if use == "text":
            return f"{text} COLLATE NOCASE"
        if use == "label":
            return f"coalesce(TRY_CAST({text} AS DOUBLE)::VARCHAR, lower({text}))"
        number = f"nullif({self._cast(column, 'large' if use == 'blank' else use)}, 'nan'::DOUBLE)"  # type: ignore[arg-type]
        return f"TRY(make_timestamp(({number} * 1e6)::BIGINT))" if use == "date" else number

    def _with_value(self, table: str, name: str, expression: Expression, filters: bool) -> str:
        """`table` and one more column. Each expression has its own view of the columns' types."""
        # To a filter NA may be a place. In an outcome it is a gap, unless the outcome names it.
        gaps = [] if filters else [b for b in BLANKS if f"'{b}'" not in expression.sql.lower()]
        typed = [
            f"{self._typed(self.column(column, 'in an expression'), use, gaps)} AS {quoted(column)}"
            for column, use in expression.columns.items()
        ]
        own = f"EXCLUDE ({', '.join(map(quoted, expression.columns))})" if typed else ""
        inner = f"SELECT {', '.join(['*', *typed])} FROM {table}"
        return f"(SELECT * {own}, {expression.sql} AS {name} FROM ({inner}))"

    def read(self, fields: Sequence[Field], where: Expression | None = None) -> "Cells":
        """The fields of the rows that meet `where` and are not empty."""
        wanted: list[Field] = [*fields, (where, "flag")] if where else [*fields]
        # Operands are read too, so that a cell that is no number is reported by its place.
        operands: list[tuple[Field, bool]] = [
            ((self.column(name, "in an expression"), use), source is where)
            for source, _ in wanted
            if isinstance(source, Expression)
            for name, use in source.columns.items()
            if use in ("large", "flag", "date")
        ]
        every = [*wanted, *(operand for operand, _ in operands)]
        try:
            columns = self._fetch(every, where)
        except InputError:
            # Most files can be read in place, so the tidy copy is made only for those that fail.
            if not (self._text and self._text.tidy()):
                raise
            self._scan, self._parameters = self._text.scan()
            columns = self._fetch(every, where)
        rows = Cells(self, every, columns, np.arange(len(columns[0])))
        kept = ~rows.blank(len(fields))
        read = int(kept.sum())
        if where:
            kept &= columns[len(fields)] == 1
        for field, (_, filters) in enumerate(operands, len(wanted)):
            (rows if filters else rows.take(kept)).numbers(field)
        if not kept.any():
            raise InputError(f"{self.name} has no rows" + (" that meet --where" if read else ""))
        rows = rows if kept.all() else rows.take(kept)
        rows.filtered = read - int(kept.sum())
        return rows

    def _fetch(self, fields: Sequence[Field], where: Expression | None) -> list[Any]:
        """Columns of plain numbers take the brief cast. Any that fail it are read again."""
        columns = self._select(fields, where, brief=True)
        plain = [i for i, (_, kind) in enumerate(fields) if kind in _USUALLY_PLAIN]
        if again := [i for i in plain if (columns[i] == UNREADABLE).any()]:
            reread = self._select([fields[i] for i in again], where, brief=False)
            for i, column in zip(again, reread, strict=True):
                columns[i] = column
        return columns

    def _select(self, fields: Sequence[Field], where: Expression | None, brief: bool) -> list[Any]:
        table, outputs = self._scan, []
        for i, (source, kind) in enumerate(fields):
            if isinstance(source, int):
                value = self._cast(source, kind, brief and kind in _USUALLY_PLAIN)
            else:
                table = self._with_value(table, f'"#e{i}"', source, filters=source is where)
                value = self._notation.cast(f'"#e{i}"::VARCHAR', kind)
            outputs.append(f"{value} AS out{i}")
        with self._translated_errors():
            query = f"SELECT {', '.join(outputs)} FROM {table}"
            return self._query(query, [kind for _, kind in fields])

    def _query(self, query: str, kinds: list[Kind]) -> list[Any]:
        execute = self._connection.execute
        if "text" not in kinds:
            return list(execute(query, self._parameters).fetchnumpy().values())
        # Text comes out as codes, since millions of Python strings would be slow.
        execute(f"CREATE OR REPLACE TEMP TABLE cells AS {query}", self._parameters)
        outputs, names = [], {}
        for i, kind in enumerate(kinds):
            if kind == "text":
                values = (
                    f"SELECT DISTINCT out{i}::VARCHAR COLLATE C FROM cells WHERE out{i} NOTNULL"
                )
                execute(f"CREATE OR REPLACE TYPE label{i} AS ENUM ({values})")
                names[i] = execute(f"SELECT enum_range(NULL::label{i})").fetchone()[0]
            code = f"coalesce(enum_code(out{i}::label{i})::INTEGER, -1)"
            outputs.append(f"{code} AS code{i}" if i in names else f"out{i}")
        columns = execute(f"SELECT {', '.join(outputs)} FROM cells").fetchnumpy().values()
        return [Labels.trimmed(c, names[i]) if i in names else c for i, c in enumerate(columns)]

    def cell(self, row: int, column: int) -> str:
        query = f'SELECT "#{column}"::VARCHAR FROM {self._scan} LIMIT 1 OFFSET {row}'
        return self._connection.execute(query, self._parameters).fetchone()[0] or ""


@dataclass
class Cells:
    """Fields that were read from a sheet. Blank numbers are NaN."""

    sheet: Sheet
    fields: Sequence[Field]
    columns: list[Any]
    positions: Ints  # in the sheet
    filtered: int = 0

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, chosen: np.ndarray) -> "Cells":
        columns = [column[chosen] for column in self.columns]
        return Cells(self.sheet, self.fields, columns, self.positions[chosen])

    def blank(self, fields: int) -> np.ndarray:
        blank = np.ones(len(self), dtype=bool)
        for column in self.columns[:fields]:
            if blank.any():
                blank &= column.codes < 0 if isinstance(column, Labels) else np.isnan(column)
        return blank

    def place(self, row: int, field: int | None = None) -> str:
        source = None if field is None else self.fields[field][0]
        return self.sheet.place(
            int(self.positions[row]), source if isinstance(source, int) else None
        )

    def numbers(self, field: int) -> Floats:
        """A numeric field, or an error for the first cell that is no number."""
        values, (source, kind) = self.columns[field], self.fields[field]
        failed = (values <= AMBIGUOUS) & (values > -np.inf)
        if not failed.any():
            return values
        row = int(failed.argmax())
        place = self.place(row, field)
        text = self.sheet.cell(self.positions[row], source) if isinstance(source, int) else "it"
        if values[row] == AMBIGUOUS:
            raise InputError(
                f"{place}: {text!r} may have a decimal mark or a thousands mark; "
                "pass --decimal , or --decimal ."
            )
        wanted = {"date": "a date as YYYY-MM-DD", "flag": "a number, true or false"}
        hint = "; for labels, name them in order with --symbols" if kind == "flag" else ""
        if kind in ("small", "large") and not text.strip("0123456789.,+- "):
            hint = "; check --decimal"
        raise InputError(f"{place}: {text!r} is not {wanted.get(kind, 'a number')}{hint}")

    def labels(self, field: int) -> Labels:
        """A text field in which no cell may be blank."""
        labels = self.columns[field]
        if (blank := labels.codes < 0).any():
            raise InputError(f"{self.place(int(blank.argmax()), field)} is empty")
        return labels
