"""Whether a table's first row names its columns, or is already data."""

import re
from collections.abc import Collection, Sequence

from ctxmix_qubo.io.cells import is_gap, is_number
from ctxmix_qubo.io.labels import folded
from ctxmix_qubo.support.errors import InputError, spelled
from ctxmix_qubo.support.text import listing

SAMPLE_ROWS = 20
_WHOLE = re.compile(r"([-+]?[0-9]{1,18})(\.0)?")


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
    from_zero = numbers == list(map(str, range(len(numbers))))
    if from_zero and (not first[0] or (len(numbers) > 1 and len(first) > 2)):
        return True
    values = {int(found[1]) for found in map(_WHOLE.fullmatch, numbers) if found}
    fractions = any(is_number(c) and not _WHOLE.fullmatch(c.strip()) for r in below for c in r)
    like_labels = fractions and len(values) == len(numbers)
    if like_labels and 2 < len(values) == max(values) - min(values) + 1:
        return True
    if words or like_labels or (from_zero and len(numbers) > 1):
        raise InputError(
            f"{name} begins with {listing(first, 6)}, which may be names or data; "
            f"pass {spelled('header', True)} or {spelled('header', False)}"
        )
    return False


def numbered(width: int) -> list[str]:
    return [str(position + 1) for position in range(width)]
