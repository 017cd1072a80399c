"""SQL that turns a cell's text into a number, a date or a label.

Every column is read as text and cast here. DuckDB's own guesses come from the first rows, and
would turn a later 0.4 into 0, or the key 01 into 1.
"""

from dataclasses import dataclass
from typing import Literal

# A cell that fails becomes one of these numbers, so that one pass both reads and checks.
UNREADABLE = -1.7e308
AMBIGUOUS = -1.6e308

TRUTHS = {"true": 1, "yes": 1, "y": 1, "t": 1, "false": 0, "no": 0, "n": 0, "f": 0}
BLANKS = ("", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "-")

# "small" numbers never reach 1,000, so a comma in one can only be a decimal mark.
Kind = Literal["small", "large", "flag", "date", "text"]


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def trimmed(cell: str) -> str:
    return f"nullif(trim({cell}, ' \t\u00a0\r\n'), '')"


@dataclass(frozen=True)
class Notation:
    decimal: str | None
    continental: bool  # separated by semicolons, where 1.234 may well be over a thousand
    percent_sign: float  # what "25%" is multiplied by

    def cast(self, cell: str, kind: Kind, brief: bool = False) -> str:
        """A `brief` cast reads only plain numbers and blanks, and is far quicker to plan."""
        if kind == "text":
            return cell
        text = f"lower({trimmed(cell)})"
        blank = f"WHEN {text} IS NULL OR {text} IN {BLANKS} THEN 'nan'::DOUBLE"
        if kind == "date":
            iso = f"regexp_matches({text}, '^\\d{{4}}[-/]')"
            parsed = f"CASE WHEN {iso} THEN epoch(TRY_CAST({trimmed(cell)} AS TIMESTAMP)) END"
            return f"CASE {blank} ELSE coalesce({parsed}, {UNREADABLE}) END"
        # The plain cast takes nearly every cell; the rest of the SQL runs only where it fails.
        quick = f"TRY_CAST({cell} AS DOUBLE)"
        if self.decimal == "," or (kind == "large" and self.continental and not self.decimal):
            quick = f"CASE WHEN NOT contains({cell}, '.') THEN {quick} END"
        if brief:
            gap = f"CASE WHEN {cell} IS NULL OR {cell} = 'NA' THEN 'nan'::DOUBLE END"
            return f"coalesce({quick}, {gap}, {UNREADABLE})"
        cases = [blank]
        if kind == "flag":
            cases += [f"WHEN {text} = '{word}' THEN {value}" for word, value in TRUTHS.items()]
        slow = f"CASE {' '.join(cases)} ELSE {self._spelled(text, kind)} END"
        return f"coalesce({quick}, {slow}, {UNREADABLE})"

    def _spelled(self, text: str, kind: Kind) -> str:
        """A number with a decimal comma, thousands marks, a percent sign or a long minus."""
        bare = f"replace(rtrim({text}, '% \u00a0'), '\u2212', '-')"

        def grouped(mark: str, decimal: str) -> str:
            pattern = f"[-+]?[1-9]\\d{{0,2}}([{mark}]\\d{{3}})+([{decimal}]\\d*)?"
            return f"regexp_full_match({bare}, '{pattern}')"

        def number(digits: str) -> str:
            factor = f"CASE WHEN suffix({text}, '%') THEN {self.percent_sign}::DOUBLE ELSE 1 END"
            return f"TRY_CAST({digits} AS DOUBLE) * {factor}"

        comma = number(f"replace({bare}, ',', '.')")
        if self.decimal == ".":
            plain = number(f"replace({bare}, ',', '')")
            return f"CASE WHEN {grouped(',', '.')} THEN {plain} ELSE {number(bare)} END"
        if self.decimal == ",":
            plain = number(f"replace(replace({bare}, '.', ''), ',', '.')")
            dotless = f"WHEN {bare} NOT LIKE '%.%' THEN {comma}"
            return f"CASE WHEN {grouped('.', ',')} THEN {plain} {dotless} END"
        if kind != "large":
            return comma
        doubtful = grouped(",", ".") + (f" OR {grouped('.', ',')}" if self.continental else "")
        return f"CASE WHEN {doubtful} THEN {AMBIGUOUS} ELSE {comma} END"
