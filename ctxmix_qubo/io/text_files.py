"""Delimited text: its header, the SQL that scans it, and what to say when that fails."""

import csv
import glob
import gzip
import io
import json
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from ctxmix_qubo.problem.layout import Layout
from ctxmix_qubo.support.errors import InputError

TITLE_HINT = "if a title stands above the header, pass --skip-rows"
_CHARSET_HINT = "pass --charset, such as cp1252 or utf-16"


class TextFile:
    def __init__(self, path: Path, layout: Layout, connection: Any, scratch: Path) -> None:
        self._path, self._skip, self._scratch = path, layout.skip_rows, scratch
        self._source, self._charset, self._tidied = path, layout.charset or "utf-8", False
        with self._translated_errors():
            if not path.is_file():
                # A pipe can be read only once.
                self._source = self._scratch_path(path.suffix)
                with path.open("rb") as pipe, self._source.open("wb") as copy:
                    shutil.copyfileobj(pipe, copy)
            with self._open() as file:
                self._charset = layout.charset or json.detect_encoding(file.read(4))
            if self._charset not in ("utf-8", "utf-8-sig"):
                self.tidy()
            self.separator, self.header = self._read_header(layout.separator, connection)

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise InputError(f"{self._path} is not {self._charset} text; {_CHARSET_HINT}") from None
        except LookupError:
            raise InputError(f"unknown charset {self._charset!r}; {_CHARSET_HINT}") from None
        except (EOFError, gzip.BadGzipFile, zlib.error, csv.Error) as error:
            raise InputError(f"{self._path} is damaged or is not a table: {error}") from None

    def _open(self) -> Any:
        return gzip.open(self._source) if self._compressed else self._source.open("rb")

    @property
    def _compressed(self) -> bool:
        return self._source.suffix.lower() == ".gz"

    def _scratch_path(self, suffix: str = ".csv") -> Path:
        return self._scratch / (os.urandom(8).hex() + suffix)

    def tidy(self) -> bool:
        """Switch to a copy in UTF-8, with one kind of newline and no lines of spaces.

        DuckDB needs all three. Returns whether that had still to be done.
        """
        if self._tidied:
            return False
        path = self._scratch_path()
        with (
            self._translated_errors(),
            io.TextIOWrapper(self._open(), self._charset) as lines,
            path.open("w", encoding="utf-8", newline="\n") as copy,
        ):
            copy.writelines("\n" if line.isspace() else line for line in lines)
        self._source, self._tidied = path, True
        return True

    def _lines(self) -> Iterator[str]:
        with io.TextIOWrapper(self._open(), "utf-8-sig") as file:
            yield from islice(file, self._skip, None)

    def _read_header(self, separator: str | None, connection: Any) -> tuple[str, list[str]]:
        for line in self._lines():
            if line.strip(" \t\r\n,;"):
                break
            self._skip += 1
        else:
            raise InputError(f"{self._path} is empty")
        if separator is None:
            # The header alone decides, so that a damaged row further down cannot change the guess.
            sample = self._scratch_path()
            sample.write_text(line, encoding="utf-8")
            options = "quote = '\"', escape = '\"', strict_mode = false"
            sniff = f"SELECT Delimiter FROM sniff_csv(?, {options})"
            separator = connection.execute(sniff, [str(sample)]).fetchone()[0]
        header = next(csv.reader(self._lines(), delimiter=separator, skipinitialspace=True))
        return str(separator), [name.strip() for name in header]

    def scan(self) -> tuple[str, list[Any]]:
        """A table expression whose columns are all text, named #0, #1, ..., and its parameters."""
        columns = ", ".join(f"'#{i}': 'VARCHAR'" for i in range(len(self.header)))
        compression = "gzip" if self._compressed else "none"
        sql = (
            f"read_csv(?, auto_detect = false, header = true, skip = {self._skip}, delim = ?, "
            f"quote = '\"', escape = '\"', compression = '{compression}', strict_mode = true, "
            f"hive_partitioning = false, max_line_size = {max(1 << 21, 64 * len(self.header))}, "
            f"columns = {{{columns}}})"
        )
        return sql, [glob.escape(str(self._source.resolve())), self.separator]

    def line_of(self, record: int) -> int:
        """The line on which a record ends. Only errors need this, so it reads the file again."""
        reader = csv.reader(self._lines(), delimiter=self.separator)
        records = (row for row in reader if row or len(self.header) == 1)
        next(islice(records, record + 1, None), None)
        return self._skip + reader.line_num

    def explain(self, error: Exception) -> InputError:
        message = str(error)
        line = re.search(r"Line: (\d+)", message)
        place = f"{self._path}, row {line[1]}" if line else str(self._path)
        if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
            size = "more" if int(counts[2]) > int(counts[1]) else "fewer"
            hint = f"; {TITLE_HINT}, or name the --separator" if len(self.header) < 3 else ""
            return InputError(f"{place} has {size} fields than the header's {counts[1]}{hint}")
        if "quote" in message.partition("Possible")[0].lower():
            return InputError(f"{place} has a quotation mark that is not closed")
        return InputError(f"{place} cannot be read: {message.splitlines()[0]}")
