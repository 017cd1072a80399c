"""Predictions gathered into one array, with gaps as NaN, and the way back to their cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ctxmix_qubo.io.labels import Labels, combined, match
from ctxmix_qubo.io.parts import Part, picked
from ctxmix_qubo.problem.inputs import model_names
from ctxmix_qubo.problem.layout import Layout
from ctxmix_qubo.support.arrays import Floats, Ints
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.text import listing

MOST_CELLS = 1 << 30  # 8 GiB


@dataclass
class Events:
    """The event of every row of every part: by the keys, or else by the row's position."""

    count: int
    of_rows: list[Ints]  # for each part; −1 for an event that has no predictions
    keys: dict[str, Labels]  # for each event
    strangers: dict[str, Labels]  # the keys of events that have no predictions

    @classmethod
    def of(cls, predictions: Sequence[Part], others: Sequence[Part], layout: Layout) -> "Events":
        parts, sizes = [*predictions, *others], [len(p.cells) for p in (*predictions, *others)]
        if not layout.keys:
            if len(set(sizes)) > 1:
                counts = ", ".join(f"{p.sheet.name} has {len(p.cells):,}" for p in parts)
                raise InputError(f"without --keys rows are matched by position, but {counts}")
            return cls(sizes[0], [np.arange(sizes[0])] * len(parts), {}, {})
        columns = [
            Labels.join([part.cells.labels(part.keys[i]) for part in parts])
            for i in range(len(layout.keys))
        ]
        codes, firsts = combined(columns)
        count = int(codes[: sum(sizes[: len(predictions)])].max()) + 1
        named = list(zip(layout.keys, columns, strict=True))
        return cls(
            count,
            np.split(np.where(codes < count, codes, -1), np.cumsum(sizes)[:-1]),
            {key: column[firsts[:count]] for key, column in named},
            {key: column[firsts[count:]] for key, column in named},
        )

    def describe(self, event: int) -> str:
        return describe_keys(self.keys, event) or f"event {event + 1}"


def describe_keys(keys: dict[str, Labels], row: int) -> str:
    return ", ".join(f"{key} = {labels.text(row)!r}" for key, labels in keys.items())


@dataclass
class Panel:
    values: Floats  # (T, n, X), or (T, n) where there are no symbols
    names: list[str]
    symbols: list[str] | None
    place: Callable[[int, int | None, int | None], str]  # of an event, model and symbol
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Column:
    """A column of values, with the place in the panel of each of its cells."""

    part: Part
    field: int
    events: Ints
    models: Ints  # one for each row, or one for all; −1 is a model that was not asked for
    symbols: Ints

    def index(self) -> tuple[Ints, ...]:
        return tuple(np.broadcast_arrays(self.events, self.models, self.symbols))


def gather(parts: Sequence[Part], events: Events, layout: Layout, allow_absent: bool) -> Panel:
    """If `allow_absent`, a model that the tables do not mention is all gaps."""
    models = _axis(parts, "model", layout.models, fold=True, allow_absent=allow_absent)
    try:
        return _gather(parts, events, layout, *models, fold_symbols=True)
    except _Duplicate:
        # Symbols such as "a" and "A" may really differ. If they do not, this fails in turn.
        return _gather(parts, events, layout, *models, fold_symbols=False)


class _Duplicate(InputError):
    pass


def _gather(
    parts: Sequence[Part],
    events: Events,
    layout: Layout,
    names: list[str],
    models: list[Ints],
    fold_symbols: bool,
) -> Panel:
    has_symbols = "symbol" in parts[0].roles or parts[0].values[0][1].symbol is not None
    symbols, places = _axis(parts, "symbol", layout.symbols if has_symbols else (), fold_symbols)
    model_names(names, len(names))
    shape = (events.count, len(names), len(symbols))
    if np.prod(shape, dtype=float) > MOST_CELLS:
        raise InputError(
            f"{shape[0]:,} events × {shape[1]:,} models × {shape[2]:,} symbols is past the "
            f"limit of {MOST_CELLS:,} values for a table; check --keys, or use .npy"
        )
    sources = [
        (p, f, rows) for p, rows in zip(parts, events.of_rows, strict=False) for f, _ in p.values
    ]
    columns = [_Column(*s, m, x) for s, m, x in zip(sources, models, places, strict=True)]

    def place(event: int, model: int | None, symbol: int | None) -> str:
        for column in columns:
            here = np.ones(len(column.events), dtype=bool)
            for wanted, own in zip((event, model, symbol), column.index(), strict=True):
                here &= wanted is None or own == wanted
            if here.any():
                exact = model is not None and (symbol is not None or not has_symbols)
                return column.part.cells.place(int(here.argmax()), column.field if exact else None)
        return events.describe(event)

    values = _filled(columns, shape, events, by_position=not layout.keys)
    notes = [note for part in parts for note in part.notes]
    return Panel(
        values if has_symbols else values[..., 0],
        names,
        symbols if has_symbols else None,
        place,
        notes,
    )


def _axis(
    parts: Sequence[Part], role: str, wanted: Sequence[str], fold: bool, allow_absent: bool = False
) -> tuple[list[str], list[Ints]]:
    """The names of the models or of the symbols, and their codes in each column of values."""
    sources, source_of_column = [], []
    for part in parts:
        by_row = part.labels(role)
        sources += [] if by_row is None else [by_row]
        for _, slot in part.values:
            if by_row is None:
                default = part.model if role == "model" else ""
                sources.append(Labels.constant(getattr(slot, role) or default, 1))
            source_of_column.append(len(sources) - 1)
    joined = Labels.join(sources, fold)
    names, codes = joined.names, joined.codes
    if wanted:
        order = match(wanted, names)
        if not (allow_absent and order.max() >= 0):
            picked(wanted, names, role, listing({part.sheet.name for part in parts}, 3))
        renumbered = np.full(len(names), -1)
        renumbered[order[order >= 0]] = np.flatnonzero(order >= 0)
        names, codes = list(wanted), renumbered[codes]
    split = np.split(codes, np.cumsum([len(source) for source in sources])[:-1])
    return names, [split[source] for source in source_of_column]


def _filled(
    columns: Sequence[_Column], shape: tuple[int, int, int], events: Events, by_position: bool
) -> Floats:
    # Events vary fastest, so that a wide table's columns are copied whole.
    values = np.full(shape[1:] + shape[:1], np.nan).transpose(2, 0, 1)
    writers = np.full(shape[1:] if by_position else shape, -1, dtype=np.int64)
    stride = max(len(column.events) for column in columns)
    for number, column in enumerate(columns):
        cells, rows = column.part.cells, np.arange(len(column.events))
        target: tuple[Ints | slice, ...]
        if by_position:
            if min(column.models[0], column.symbols[0]) < 0:
                continue
            index, rows = (column.models[:1], column.symbols[:1]), rows[:1]
            target = (slice(None), column.models[0], column.symbols[0])
        else:
            if not (asked := np.minimum(*column.index()[1:]) >= 0).all():
                cells, rows = cells.take(asked), rows[asked]
            target = index = tuple(axis[rows] for axis in column.index())  # type: ignore[assignment]
        stamps, earlier = number * stride + rows, writers[index]
        writers[index] = stamps
        if (clash := (earlier >= 0) | (writers[index] != stamps)).any():
            at = int(clash.argmax())
            other = earlier[at] if earlier[at] >= 0 else writers[index][at]
            raise _duplicate(columns, sorted((stamps[at], other)), stride, events)
        values[target] = cells.numbers(column.field)
    return values


def _duplicate(
    columns: Sequence[_Column], stamps: list[int], stride: int, events: Events
) -> _Duplicate:
    pairs = [(columns[stamp // stride], stamp % stride) for stamp in stamps]
    first, second = (column.part.cells.place(row, column.field) for column, row in pairs)
    event = events.describe(pairs[0][0].events[pairs[0][1]])
    return _Duplicate(
        f"duplicate predictions for {event}: {first} and {second}; "
        "remove one, add a column to --keys, or filter with --where"
    )
