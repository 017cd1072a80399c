"""Delimited text. It is read once, in blocks, so a pipe will do and Ctrl-C acts at once."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.csv
import webencodings

from ctxmix_qubo.io.cells import Notation, is_number
from ctxmix_qubo.io.headers import SAMPLE_ROWS, has_header, numbered
from ctxmix_qubo.io.sheet import Body, Sheet, title_hint
from ctxmix_qubo.problem.layout import Layout
from ctxmix_qubo.support.arrays import Ints
from ctxmix_qubo.support.errors import InputError, spelled
from ctxmix_qubo.support.parallel import core_count

_BLOCK_BYTES = 1 << 22
_SEPARATORS = "\t;,|"
_NOTHING = " \t\n,;"  # all that an empty row has


def open_text(path: str, layout: Layout, wanted: Collection[str]) -> Sheet:
    blocks = _blocks(_text(path, layout.charset or "utf-8"))
    text, line, separator = _from_first_row(path, blocks, layout)
    sample = list(islice((row for row in _lines(text) if row.strip(_NOTHING)), SAMPLE_ROWS))
    if "\0" in sample[0]:
        raise InputError(f"{path} is not text; if it is UTF-16, {_charset_hint('utf-16-le')}")
    separator = separator or _separator(path, sample, layout.decimal, wanted)
    aligned = separator == " " and (not layout.separator or "  " in f" {sample[0]}")
    dialect = _Dialect(path, separator, aligned)
    text = dialect.tidy(text.removeprefix("# ") if separator == " " else text)  # as NumPy saves
    records = list(islice(dialect.records(text, line), SAMPLE_ROWS))
    rows = [cells for _, cells in records]
    named = has_header(path, rows, layout.header, wanted)
    header = _header(rows, text.startswith('"')) if named else numbered(len(rows[0]))
    if named:
        text, line = "".join(text.split("\n", records[0][0] - line)[-1:]), records[0][0]

    def load() -> Body:
        return dialect.body(chain([text], map(dialect.tidy, blocks)), len(header), line)

    return Sheet(path, header, load, Notation(semicolons=separator == ";"), numbered=not named)


def _charset_hint(example: str) -> str:
    return f"name its encoding, such as {spelled('charset', example)}"


def _text(path: str, charset: str) -> Iterator[str]:
    """The text in pieces, with one kind of newline. A byte-order mark overrules `charset`."""
    encoding = webencodings.Encoding(charset, codecs.lookup(charset))
    decoder = io.IncrementalNewlineDecoder(
        webencodings.IncrementalDecoder(encoding, "strict"), True
    )
    try:
        with gzip.open(path) if path.lower().endswith(".gz") else open(path, "rb") as file:
            while data := file.read1(_BLOCK_BYTES):
                yield decoder.decode(data)
        yield decoder.decode(b"", final=True)
    except UnicodeError:
        raise InputError(f"{path} is not {charset} text; {_charset_hint('cp1252')}") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged, or is not a gzip file: {error}") from None


def _blocks(pieces: Iterable[str]) -> Iterator[str]:
    """The same text, cut only between rows."""
    held: list[str] = []
    size = quotes = 0
    for piece in pieces:
        size, quotes = size + len(piece), quotes + (piece.count('"') if '"' in piece else 0)
        end = piece.rfind("\n") + 1
        # After an odd number of quotation marks, a line ends inside a cell.
        if end and 2 * size >= _BLOCK_BYTES and not (quotes - piece.count('"', end)) % 2:
            yield "".join([*held, piece[:end]])
            held, size, piece = [], 0, piece[end:]
        held.append(piece)
    if rest := "".join(held):
        yield rest.removesuffix("\n") + "\n"


def _lines(text: str) -> Iterator[str]:
    return (found[0] for found in re.finditer(r".*\n", text))


def _from_first_row(
    path: str, blocks: Iterator[str], layout: Layout
) -> tuple[str, int, str | None]:
    """Text that begins with the table, the number of lines above it, and any stated separator."""
    line, separator = 0, layout.separator
    for text in blocks:
        text += next(blocks, "")  # so that a small file is read to its end, and its checksum
        start = 0
        for row in _lines(text):
            if stated := re.fullmatch(r'"?sep=(.)"?\n', row, re.IGNORECASE):  # Excel's
                separator = separator or stated[1]
            elif line >= layout.skip_rows and row.strip(_NOTHING):
                return text[start:], line, separator
            line, start = line + 1, start + len(row)
    raise InputError(f"{path} is empty")


def _separator(path: str, sample: list[str], decimal: str | None, wanted: Collection[str]) -> str:
    """The first two rows decide, so that a damaged row further down cannot change the choice."""
    if all(re.fullmatch(r"[-+]?\d+,\d+\n", row) for row in sample) and decimal != ".":
        if not decimal:
            raise InputError(
                f"{path} may have two columns, or one with decimal commas; "
                f"pass {spelled('separator', ',')} or {spelled('decimal', ',')}"
            )
        return ";"
    rows = [row.strip(" ") for row in re.sub(r'"[^"]*"', "_", "".join(sample)).split("\n")[:-1][:2]]
    first, second = rows[0], rows[-1]
    if present := [mark for mark in _SEPARATORS if mark in first]:
        even = [mark for mark in present if first.count(mark) == second.count(mark)]
        return even[0] if even else max(present, key=first.count)
    words, spaced = second.split(), " " in first and first not in wanted
    return " " if spaced and len(words) > 1 and any(map(is_number, words)) else ","


def _header(rows: list[list[str]], quoted: bool) -> list[str]:
    header, below = [name.strip() for name in rows[0]], rows[1:]
    if not below or any(len(row) != len(header) + 1 for row in below):
        return header
    if not any(row[-1].strip() for row in below):
        return [*header, ""]  # every row ends in a separator
    return ["", *header] if quoted else header  # R gives its row names no heading


@dataclass(frozen=True)
class _Dialect:
    path: str
    separator: str
    aligned: bool  # whether any run of spaces separates two cells

    def tidy(self, text: str) -> str:
        """Without the spaces that only pad."""
        if self.aligned:
            rows = text.encode().split(b"\n")
            return b"\n".join(b" ".join(row.split()) for row in rows).decode()
        mark = self.separator
        if mark != " " and '"' in text and (f'{mark} "' in text or f'" {mark}' in text):
            return re.sub(rf'(?m)(^|{re.escape(mark)}) *("[^"]*(?:""[^"]*)*") *', r"\1\2", text)
        return text

    def records(self, text: str, above: int) -> Iterator[tuple[int, list[str]]]:
        """The rows that are not blank, each with the line on which it ends."""
        csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # a cell may be a document
        reader = csv.reader(_lines(text), delimiter=self.separator, strict=True)
        line = above
        try:
            for cells in reader:
                line = above + reader.line_num
                if cells:
                    yield line, cells
        except csv.Error:
            raise InputError(
                f"{self.path}, row {line + 1} has a quotation mark that does not enclose a cell"
            ) from None

    def body(self, blocks: Iterable[str], width: int, line: int) -> Body:
        waiting: deque[Future[tuple[pa.Table, Ints]]] = deque()
        parsed = []
        with ThreadPoolExecutor(core_count()) as pool:
            for text in blocks:
                data = (text or "\n").encode()
                count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
                waiting.append(pool.submit(self._parse, data, width, line, count))
                line += count if text else 0
                if len(waiting) > core_count():
                    parsed.append(waiting.popleft().result())
            parsed += [future.result() for future in waiting]
        tables, lines = zip(*parsed, strict=True)
        return pa.concat_tables(tables).columns, np.concatenate(lines)

    def _parse(self, data: bytes, width: int, above: int, count: int) -> tuple[pa.Table, Ints]:
        names, stream = numbered(width), pa.BufferOutputStream()
        stream.write(data)  # Arrow's threads must own no Python object when the program ends
        table = pyarrow.csv.read_csv(
            stream.getvalue(),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                invalid_row_handler=lambda _: "skip",
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        if len(table) == count and not data[data.rfind(b"\n", 0, -1) + 1 :].count(b'"') % 2:
            return table, np.arange(above + 1, above + 1 + count)
        return table, np.fromiter(self._lines_of_rows(data.decode(), width, above), dtype=np.intp)

    def _lines_of_rows(self, text: str, width: int, above: int) -> Iterator[int]:
        """Where lines and rows differ in number: blank lines pass, and faults are named."""
        for line, cells in self.records(text, above):
            if self.separator == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
                raise InputError(
                    f"{self.path}: a quotation mark joins row {line} to the rows above it; "
                    'write a cell that is that mark as """"'
                )
            if len(cells) == width:
                yield line
            elif "".join(cells).strip(_NOTHING):
                hint = f"; {title_hint()}, or name the {spelled('separator')}" if width < 3 else ""
                raise InputError(
                    f"{self.path}, row {line} has {'more' if len(cells) > width else 'fewer'} "
                    f"fields than the first row's {width}{hint}"
                )
