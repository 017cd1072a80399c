"""What a cell's text means: a number, a date, a yes or no, or a gap.

No column's type is guessed from its first rows, which would turn a later 0.4 into 0, or the key
01 into 1. Text stays text until something asks for numbers.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from ctxmix_qubo.support.errors import spelled

TRUTHS = {"true": 1, "yes": 1, "y": 1, "t": 1, "false": 0, "no": 0, "n": 0, "f": 0}
GAPS = ("", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "-")

_SPACES = " \u00a0\u202f"
# These patterns must suit both Python and Arrow.
NUMBER = (
    rf"(?i)^\s*[-+−]?(inf(inity)?|((\d+|\d{{1,3}}([.,{_SPACES}]\d{{3}})+)([.,]\d*)?|[.,]\d+)"
    rf"(e[-+−]?\d+)?)[{_SPACES}]*%?\s*$"
)
EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"

_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_NUMBER = re.compile(NUMBER)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., ])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
_YEAR_FIRST = re.compile(r"^(\d{4})[-/](\d\d?)[-/](\d\d?)(?!\d)")
_OTHER_DATES = ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y")
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y")


def narrowed(text: str) -> str:
    """With ASCII for the full-width forms that East Asian keyboards type."""
    return text if text.isascii() else text.translate(_FULL_WIDTH)


def is_gap(text: str) -> bool:
    return text.strip().lower() in GAPS


def is_number(text: str) -> bool:
    return bool(_NUMBER.match(narrowed(text)))


@dataclass(frozen=True)
class Notation:
    """How one column writes its numbers."""

    decimal: str | None = None
    semicolons: bool = False  # between the fields; 1.234 may then well be over a thousand
    percent_sign: float = 0.01  # what "25%" is multiplied by
    large: bool = True  # if not, no number reaches 1,000, so any mark is a decimal mark
    truths: bool = False  # whether words such as "yes" count as 0 and 1

    @property
    def point_is_decimal(self) -> bool:
        return self.decimal == "." or not (self.decimal or (self.large and self.semicolons))

    def number(self, cell: str) -> float:
        """NaN for a gap. The `ValueError` says what else the cell is."""
        text = narrowed(cell).strip().lower()
        if text in GAPS:
            return math.nan
        if self.truths and text in TRUTHS:
            return TRUTHS[text]
        if not is_number(text):
            labels = f", true or false; for labels, name them in order with {spelled('symbols')}"
            raise ValueError(f"is not a number{labels if self.truths else ''}")
        digits = re.sub(f"[{_SPACES}]", " ", text).rstrip("% ").replace("−", "-")
        if (grouped := _GROUPED.fullmatch(digits)) and self._marks_thousands(grouped):
            digits = digits.replace(grouped[1], "")
        marks = re.findall("[., ]", digits)
        if marks not in ([], *([mark] for mark in self.decimal or ".,")):
            raise ValueError(f"is not a number; check {spelled('decimal')}")
        return float(digits.replace(",", ".")) * (self.percent_sign if "%" in text else 1)

    def _marks_thousands(self, grouped: re.Match[str]) -> bool:
        mark = grouped[1]
        if self.decimal or mark == " " or grouped[2] or grouped[3]:
            return mark != self.decimal
        if self.large and (mark == "," or self.semicolons):
            raise ValueError(
                "may have a decimal mark or a thousands mark; "
                f"pass {spelled('decimal', ',')} or {spelled('decimal', '.')}"
            )
        return False


def moment(cell: str) -> datetime | None:
    """A date that begins with its year, or None for a gap. A time with an offset goes to UTC."""
    if is_gap(cell):
        return None
    padded, found = _YEAR_FIRST.subn(lambda d: f"{d[1]}-{d[2]:0>2}-{d[3]:0>2}", cell.strip())
    with suppress(ValueError, OverflowError):
        when = datetime.fromisoformat(re.sub(" ?UTC$", "Z", padded) if found else "")
        return when.astimezone(UTC).replace(tzinfo=None) if when.tzinfo else when
    raise ValueError("is not a date as YYYY-MM-DD")


def dates_of(cells: Sequence[str]) -> list[datetime | None] | None:
    """The cells as dates, in any one style; None if they are none, or could be read two ways."""
    with suppress(ValueError):
        return list(map(moment, cells))
    readings = []
    for style in (*_OTHER_DATES, *_NAMED_MONTHS):
        with suppress(ValueError):
            readings.append([None if is_gap(c) else datetime.strptime(c, style) for c in cells])
    return readings[0] if len(set(map(tuple, readings))) == 1 else None
