"""Delimited text: its header, the SQL that scans it, and what to say when that fails."""

import csv
import glob
import gzip
import io
import json
import re
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import mkstemp
from typing import IO, Any

from ctxmix_qubo.errors import InputError
from ctxmix_qubo.tables.layout import Layout

TITLE_HINT = "if a title stands above the header, pass --skip-rows"
_CHARSET_HINT = "pass --charset, such as cp1252 or utf-16"
# DuckDB reads large UTF-8 files in place. Others go through Python's codecs and newlines first.
_READ_IN_PLACE = 1 << 24


class TextFile:
    def __init__(self, path: Path, layout: Layout, connection: Any, scratch: Path) -> None:
        self._path, self._skip, self._scratch = path, layout.skip_rows, scratch
        try:
            with self._open(path) as file:
                charset = layout.charset or json.detect_encoding(file.read(4))
            in_place = charset in ("utf-8", "utf-8-sig") and path.stat().st_size > _READ_IN_PLACE
            self._source = path if in_place else self._as_utf8(charset)
            self.separator, self.header = self._read_header(layout.separator, connection)
        except UnicodeError as error:
            raise InputError(f"{path} is not {charset} text ({error}); {_CHARSET_HINT}") from None
        except LookupError:
            raise InputError(f"unknown charset {charset!r}; {_CHARSET_HINT}") from None
        except (EOFError, gzip.BadGzipFile, csv.Error) as error:
            raise InputError(f"{path} is damaged or is not a table: {error}") from None

    @staticmethod
    def _open(path: Path) -> Any:
        return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")

    def _scratch_file(self) -> tuple[IO[str], Path]:
        descriptor, name = mkstemp(dir=self._scratch, suffix=".csv")
        return open(descriptor, "w", encoding="utf-8", newline="\n"), Path(name)

    def _as_utf8(self, charset: str) -> Path:
        copy, name = self._scratch_file()
        with copy, self._open(self._path) as file:
            shutil.copyfileobj(io.TextIOWrapper(file, charset), copy, 1 << 20)
        return name

    def _lines(self) -> Iterator[str]:
        with io.TextIOWrapper(self._open(self._source), "utf-8-sig") as file:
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
            sample, name = self._scratch_file()
            with sample:
                sample.write(line)
            options = "quote = '\"', escape = '\"', strict_mode = false"
            sniff = f"SELECT Delimiter FROM sniff_csv(?, {options})"
            separator = connection.execute(sniff, [str(name)]).fetchone()[0]
        header = next(csv.reader(self._lines(), delimiter=separator, skipinitialspace=True))
        return str(separator), [name.strip() for name in header]

    def scan(self) -> tuple[str, list[Any]]:
        """A table expression whose columns are all text, named #0, #1, ..., and its parameters."""
        columns = ", ".join(f"'#{i}': 'VARCHAR'" for i in range(len(self.header)))
        compression = "gzip" if self._source.suffix.lower() == ".gz" else "none"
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
        if "unicode" in message.lower():
            return InputError(f"{place} is not UTF-8 text; {_CHARSET_HINT}")
        if "quote" in message.partition("Possible")[0].lower():
            return InputError(f"{place} has a quotation mark that is not closed")
        return InputError(f"{place} cannot be read: {message.splitlines()[0]}")
