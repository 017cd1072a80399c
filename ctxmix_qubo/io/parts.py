"""Read one file of a layout: its keys, its columns of values, and what it says of outcomes."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ctxmix_qubo.io.casts import UNREADABLE, Kind
from ctxmix_qubo.io.expressions import Expression
from ctxmix_qubo.io.labels import Labels, folded, match
from ctxmix_qubo.io.patterns import Slot, slots_matching
from ctxmix_qubo.io.sheet import Cells, Field, Sheet, is_path
from ctxmix_qubo.problem.layout import Layout
from ctxmix_qubo.support.arrays import Floats
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.text import listing


def model_names_of(paths: Sequence[Any]) -> list[str]:
    """A file's name without its extensions; or its folder's, where each model has a folder."""
    if not all(map(is_path, paths)):
        return [f"model{i}" for i in range(len(paths))]
    stems = [Path(re.sub(r"\.gz$", "", os.fspath(path), flags=re.I)).stem for path in paths]
    folders = [Path(path).absolute().parent.name for path in paths]
    in_own_folders = all(folder in stem for folder, stem in zip(folders, stems, strict=True))
    by_folder = len(set(folders)) > 1 and (len(set(stems)) < len(stems) or in_own_folders)
    return folders if by_folder else stems


@dataclass
class Part:
    """A sheet, and the fields that are wanted from it. Each role is a position in `fields`."""

    sheet: Sheet
    fields: list[Field] = field(default_factory=list)
    roles: dict[str, int] = field(default_factory=dict)
    keys: list[int] = field(default_factory=list)
    values: list[tuple[int, Slot]] = field(default_factory=list)
    one_hot: list[tuple[int, Slot]] = field(default_factory=list)
    model: str = ""  # of the whole file, where neither rows nor columns name one
    notes: list[str] = field(default_factory=list)
    cells: Cells = field(init=False)

    def _want(self, source: int | Expression, kind: Kind) -> int:
        self.fields.append((source, kind))
        return len(self.fields) - 1

    def want(self, role: str, name: str | None, kind: Kind, option: str) -> None:
        if name is not None:
            self.roles[role] = self._want(self.sheet.column(name, option), kind)

    def want_keys(self, layout: Layout) -> None:
        self.keys = [self._want(self.sheet.column(key, "--keys"), "text") for key in layout.keys]

    def want_outcome(self, outcome: str, kind: Kind) -> None:
        if "{symbol}" in outcome:
            slots = slots_matching(self.sheet, outcome)
            self.one_hot = [(self._want(slot.column, "flag"), slot) for slot in slots]
        elif self.sheet.has(outcome) or not re.search(
            r"[<>=(]|\b(is|in|like|not)\b", outcome, re.I
        ):
            self.want("outcome", outcome, kind, "--outcome")
        else:
            self.roles["outcome"] = self._want(self.sheet.parse(outcome), kind)

    def _columns_in(self, *sources: int | Expression) -> set[int]:
        named = {name for s in sources if isinstance(s, Expression) for name in s.columns}
        own = {source for source in sources if isinstance(source, int)}
        return own | {self.sheet.column(name, "in an expression") for name in named}

    def read(self, where: Expression | None = None) -> None:
        self.cells = self.sheet.read(self.fields, where)
        if self.cells.filtered:
            self.notes.append(
                f"--where left out {self.cells.filtered:,} rows of {self.sheet.name}."
            )

    def read_predictions(self, layout: Layout, one_model: bool, lenient_where: bool) -> None:
        """Find the columns of values, and read everything that is wanted."""
        where = self.sheet.parse(layout.where) if layout.where else None
        if where and lenient_where and not all(map(self.sheet.has, where.columns)):
            self.notes.append(f"{self.sheet.name} lacks the columns of --where, so all rows count.")
            where = None
        large = layout.scale in ("counts", "odds") or layout.target or layout.likelihoods
        ignored = {
            i
            for i, name in enumerate(self.sheet.header)
            if folded(name) in map(folded, layout.ignore)
        }
        taken = self._columns_in(*(source for source, _ in self.fields))
        taken |= ignored | set(self.sheet.index)
        listed = layout.symbols if one_model else layout.models
        named = layout.columns or layout.value_column or listed
        if where and not named and (filters := self._columns_in(where) - taken):
            names = listing(self.sheet.header[column] for column in sorted(filters))
            self.notes.append(f"Took {names}, named in --where, not to be predictions.")
            taken |= filters
        slots = self._slots(layout, one_model, taken)
        self.values = [
            (self._want(slot.column, "large" if large else "small"), slot) for slot in slots
        ]
        self.read(where)
        by_model = slots[0].model is not None
        if not named:
            self._drop_other_columns()
        if len(self.values) == 1 and not (by_model or layout.columns):
            self.values = [(self.values[0][0], Slot(self.values[0][1].column))]

    def _slots(self, layout: Layout, one_model: bool, taken: set[int]) -> list[Slot]:
        if layout.value_column:
            return [Slot(self.sheet.column(layout.value_column, "--value-column"))]
        pattern = layout.columns or ("{symbol}" if one_model else "{model}")
        return slots_matching(self.sheet, pattern, taken, layout.symbols, layout.models)

    def _drop_other_columns(self) -> None:
        """With no pattern to go by, columns of text and row numbers are not predictions."""
        others = [pair for pair in self.values if _is_text_or_index(self.cells.columns[pair[0]])]
        if others:
            names = listing(self.sheet.header[slot.column] for _, slot in others)
            if len(others) == len(self.values):
                raise InputError(f"{self.sheet.name} has no column of predictions, only {names}")
            self.notes.append(f"Left out {names} of {self.sheet.name}: text or row numbers.")
            self.values = [pair for pair in self.values if pair not in others]

    def other_columns(self) -> list[str]:
        """The names of the columns that hold no predictions."""
        own = {slot.column for _, slot in self.values}
        return [name for column, name in enumerate(self.sheet.header) if name and column not in own]

    def labels(self, role: str) -> Labels | None:
        return self.cells.labels(self.roles[role]) if role in self.roles else None

    def numbers(self, role: str) -> Floats:
        return self.cells.numbers(self.roles[role])


def _is_text_or_index(values: Floats) -> bool:
    if len(values) > 3 and values[1] - values[0] == 1 and (np.diff(values) == 1).all():
        return bool(values[0] in (0, 1))
    if not (values[:1] == UNREADABLE).any() and not np.isnan(values[0]):
        return False
    return bool((values == UNREADABLE).any() and ((values == UNREADABLE) | np.isnan(values)).all())


def picked(wanted: Sequence[str], known: Sequence[str], what: str, where: str) -> list[int]:
    """The positions of the wanted names among the known."""
    positions = match(wanted, known).tolist()
    if absent := [name for name, position in zip(wanted, positions, strict=True) if position < 0]:
        raise InputError(f"{where} has no {what} {listing(absent)}; it has {listing(known)}")
    return positions
