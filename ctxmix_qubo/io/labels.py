"""Columns of text as integer codes, and the matching of names between tables."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ctxmix_qubo.io.casts import TRUTHS
from ctxmix_qubo.support.arrays import Ints


def folded(name: str) -> str:
    """A name without the differences of case, spacing and Unicode form that editing leaves."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def as_number(name: str) -> float | None:
    try:
        return float(TRUTHS.get(folded(name), name.replace(",", ".")))
    except ValueError:
        return None


def match(wanted: Sequence[str], known: Sequence[str], numerically: bool = False) -> Ints:
    """Each wanted name's position among the known, or −1. An exact match comes first."""
    found = np.full(len(wanted), -1)
    forms: list[Callable[[str], object]] = [str, folded, as_number]
    for form in forms[: 3 if numerically else 2]:
        index: dict[object, int] = {}
        for position, name in enumerate(known):
            index[form(name)] = -1 if form(name) in index else position
        index.pop(None, None)
        for i in np.flatnonzero(found < 0).tolist():
            found[i] = index.get(form(wanted[i]), -1)
    return found


def first_appearance(codes: Ints) -> tuple[Ints, Ints]:
    """Renumber codes from 0 in the order in which they appear. Also gives each one's first row."""
    count = int(codes.max(initial=-1)) + 1
    if count > 4 * len(codes):
        distinct, codes = np.unique(codes, return_inverse=True)
        count = len(distinct)
    firsts = np.full(count, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    order = np.argsort(firsts)[: (firsts < len(codes)).sum()]
    numbers = np.empty(count, dtype=np.intp)
    numbers[order] = np.arange(len(order))
    return numbers[codes], firsts[order]


@dataclass(frozen=True)
class Labels:
    codes: Ints  # −1 where the cell is blank
    names: list[str]

    @classmethod
    def constant(cls, name: str, rows: int) -> "Labels":
        return cls(np.zeros(rows, dtype=np.intp), [name])

    @classmethod
    def trimmed(cls, codes: Ints, spellings: Sequence[str]) -> "Labels":
        """Without outer spaces; a cell of nothing else is blank."""
        numbering = {"": -1}
        same = [numbering.setdefault(name.strip(), len(numbering) - 1) for name in spellings]
        return cls(np.array([*same, -1])[codes], list(numbering)[1:])

    @classmethod
    def join(cls, parts: Sequence["Labels"], fold: bool = True) -> "Labels":
        """One numbering for rows that are not blank, by first appearance and first spelling."""
        spellings = [name for part in parts for name in part.names]
        offsets = np.cumsum([0, *(len(part.names) for part in parts)])
        shifted = zip(parts, offsets, strict=False)
        raw = np.concatenate([part.codes + offset for part, offset in shifted])
        in_order, firsts = first_appearance(raw)
        used = [spellings[code] for code in raw[firsts].tolist()]
        numbering: dict[str, tuple[int, str]] = {}
        same = [
            numbering.setdefault(folded(s) if fold else s, (len(numbering), s))[0] for s in used
        ]
        return cls(np.array(same)[in_order], [name for _, name in numbering.values()])

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray | slice) -> "Labels":
        return Labels(self.codes[rows], self.names)

    def text(self, row: int) -> str:
        return self.names[self.codes[row]] if self.codes[row] >= 0 else ""

    def mapped(self, per_name: np.ndarray, blank: float) -> np.ndarray:
        """Each row's entry of `per_name`."""
        return np.append(per_name, blank)[self.codes]


def combined(columns: Sequence[Labels]) -> tuple[Ints, Ints]:
    """A number for each distinct combination of labels, and each combination's first row."""
    codes: Ints = np.zeros(len(columns[0]), dtype=np.int64)
    count = 1
    for column in columns:
        if count * (len(column.names) + 1) >= 1 << 62:
            codes, count = first_appearance(codes)[0], len(codes)
        codes = codes * (len(column.names) + 1) + column.codes + 1
        count *= len(column.names) + 1
    return first_appearance(codes)
