"""Whether a table's first row names its columns, or is already data."""

import re
from collections.abc import Collection, Sequence

from ctxmix_qubo.io.cells import is_gap, is_number
from ctxmix_qubo.io.labels import as_number, folded
from ctxmix_qubo.support.errors import InputError, spelled
from ctxmix_qubo.support.text import listing

SAMPLE_ROWS = 20
_WHOLE = re.compile(r"[-+]?\d+(\.0)?")


def has_header(
    name: str, rows: Sequence[Sequence[str]], told: bool | None, wanted: Collection[str]
) -> bool:
    """Judged from the first rows, and from the names of the columns that the options want."""
    first, below = [cell.strip() for cell in rows[0]], rows[1:]
    positions = {str(position + 1) for position in range(len(first))}
    if (set(map(folded, wanted)) - positions) & set(map(folded, first)):
        return True
    if told is not None:
        return told
    numbers = [cell for cell in first if is_number(cell)]
    words = [i for i, cell in enumerate(first) if not is_number(cell) and not is_gap(cell)]
    heads_numbers = any(is_number(row[i]) for row in below for i in words if i < len(row))
    # A word among fractions may be a damaged cell.
    if not numbers or (heads_numbers and all(map(str.isdecimal, numbers))):
        return True
    # pandas names columns 0, 1, 2, and classifiers their classes by any whole numbers.
    values = set(map(as_number, numbers))
    rest = [x for row in below for x in map(as_number, row) if x is not None]
    from_zero = numbers == list(map(str, range(len(numbers))))
    whole = len(values) == len(numbers) and all(map(_WHOLE.fullmatch, numbers))
    fractions, chances = any(x % 1 for x in rest), all(0 <= x <= 1 for x in rest)
    if from_zero and (not first[0] or (len(first) > 2 and len(numbers) > 1 and fractions)):
        return True
    if whole and chances and rest and len(numbers) > 2:  # three whole numbers are not all chances
        return True
    if words or (whole and fractions) or (from_zero and len(numbers) > 1):
        raise InputError(
            f"{name} begins with {listing(first, 6)}, which may be names or data; "
            f"pass {spelled('header', True)} or {spelled('header', False)}"
        )
    return False


def numbered(width: int) -> list[str]:
    return [str(position + 1) for position in range(width)]
