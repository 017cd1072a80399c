"""Columns of text as integer codes, and the matching of names between tables."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ctxmix_qubo.arrays import Ints
from ctxmix_qubo.tables.casts import TRUTHS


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
    _, firsts, inverse = np.unique(codes, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return np.argsort(order)[inverse], firsts[order]


@dataclass(frozen=True)
class Labels:
    codes: Ints  # −1 where the cell is blank
    names: list[str]

    @classmethod
    def constant(cls, name: str, rows: int) -> "Labels":
        return cls(np.zeros(rows, dtype=np.intp), [name])

    @classmethod
    def join(cls, parts: Sequence["Labels"], fold: bool = True) -> "Labels":
        """One numbering for all the parts' rows, in order of appearance and of first spelling."""
        spellings = [name for part in parts for name in part.names]
        offsets = np.cumsum([0, *(len(part.names) for part in parts)])
        raw = np.concatenate(
            [part.codes + offset for part, offset in zip(parts, offsets, strict=False)]
        )
        filled = np.concatenate([part.codes >= 0 for part in parts])
        numbering: dict[str, int] = {}
        same = [numbering.setdefault(folded(s) if fold else s, len(numbering)) for s in spellings]
        codes = np.full(len(raw), -1)
        codes[filled], firsts = first_appearance(np.array(same, dtype=np.intp)[raw[filled]])
        return cls(codes, [spellings[code] for code in raw[filled][firsts]])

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
