"""Whether a table's first row names its columns, or is already data."""

from collections.abc import Collection, Sequence

from ctxmix_qubo.io.cells import is_gap, is_number
from ctxmix_qubo.io.labels import folded
from ctxmix_qubo.support.errors import InputError, spelled
from ctxmix_qubo.support.text import listing

SAMPLE_ROWS = 20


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
    # pandas names columns 0, 1, 2, and so do classifiers their classes.
    counting = len(numbers) > 1 and numbers == list(map(str, range(len(numbers))))
    if counting and len(first) > 2:
        return True
    whole = all(map(str.isdecimal, numbers)) and len(set(numbers)) == len(numbers)
    like_the_rest = all(c.strip().isdecimal() for row in below for c in row if is_number(c))
    if words or counting or (whole and not like_the_rest):
        raise InputError(
            f"{name} begins with {listing(first, 6)}, which may be names or data; "
            f"pass {spelled('header', True)} or {spelled('header', False)}"
        )
    return False


def numbered(width: int) -> list[str]:
    return [str(position + 1) for position in range(width)]
