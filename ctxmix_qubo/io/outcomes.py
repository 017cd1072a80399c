"""What the tables say of each event: its outcome, its sample weight and its group."""

from collections.abc import Sequence

import numpy as np

from ctxmix_qubo.io.casts import BLANKS
from ctxmix_qubo.io.labels import Labels, as_number, folded, match
from ctxmix_qubo.io.panel import Events, describe_keys
from ctxmix_qubo.io.parts import Part
from ctxmix_qubo.support.arrays import Floats, Ints
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.text import listing

Source = tuple[Part, Ints]  # a part, and each of its rows' event


class Agreed:
    """One value for each slot, on which every row that speaks of it must agree."""

    def __init__(self, slots: int, what: str, hint: str = "") -> None:
        self.values, self._what, self._hint = np.full(slots, np.nan), what, hint
        self._stated: list[tuple[Part, int, Ints, Floats]] = []

    def state(self, part: Part, field: int, slots: Ints, values: Floats) -> None:
        self._stated.append((part, field, slots, values))
        rows = np.flatnonzero((slots >= 0) & ~np.isnan(values))
        fresh = rows[np.isnan(self.values[slots[rows]])][::-1]  # so that the first row wins
        self.values[slots[fresh]] = values[fresh]
        if len(differing := rows[self.values[slots[rows]] != values[rows]]):
            row = int(differing[0])
            raise InputError(
                f"conflicting {self._what}: {self._first_place(slots[row])} and "
                f"{part.cells.place(row, field)}{self._hint}"
            )

    def _first_place(self, slot: int) -> str:
        return next(
            part.cells.place(int(hits.argmax()), field)
            for part, field, slots, values in self._stated
            if (hits := (slots == slot) & (values == self.values[slot])).any()
        )


def read_outcomes(
    sources: Sequence[Source], events: Events, symbols: Sequence[str] | None
) -> Floats:
    """Each event's symbol number, or NaN."""
    hint = "; does --keys name every column that tells events apart?"
    outcome = Agreed(events.count, "outcomes for one event", hint)
    marks = Agreed(events.count * len(symbols or ()), "outcomes for one event", hint)
    for part, rows in sources:
        for field, flags, numbers in _marks(part, rows, symbols):
            marks.state(
                part, field, np.where(rows < 0, -1, rows * len(symbols or ()) + numbers), flags
            )
            outcome.state(part, field, rows, np.where(flags == 1, numbers, np.nan))
            if field == part.roles.get("outcome"):
                break
        else:
            if "outcome" in part.roles:
                outcome.state(part, part.roles["outcome"], rows, _named(part, rows, symbols))
    if np.isnan(outcome.values).any():
        _require_like_keys(events, np.flatnonzero(np.isnan(outcome.values)))
    return outcome.values


def _named(part: Part, rows: Ints, symbols: Sequence[str] | None) -> Floats:
    """Outcomes that are given by name, or as 0 and 1."""
    field = part.roles["outcome"]
    if symbols is None:
        return _flags(part, field, rows, part.cells.numbers(field))
    return _symbol_numbers(part, field, rows, part.cells.columns[field], symbols)


def _symbol_numbers(
    part: Part, field: int, rows: Ints, labels: Labels, symbols: Sequence[str]
) -> Floats:
    found = match(labels.names, symbols, numerically=True).astype(float)
    found[(found < 0) & np.isin([folded(name) for name in labels.names], BLANKS)] = np.nan
    numbers = labels.mapped(found, np.nan)
    if (unknown := (numbers < 0) & (rows >= 0)).any():
        row = int(unknown.argmax())
        raise InputError(
            f"{part.cells.place(row, field)}: {labels.text(row)!r} is not one of the symbols "
            f"{listing(symbols)}"
        )
    return numbers


def _flags(part: Part, field: int, rows: Ints, values: Floats) -> Floats:
    if (wrong := (values != 0) & (values != 1) & ~np.isnan(values) & (rows >= 0)).any():
        row = int(wrong.argmax())
        raise InputError(
            f"{part.cells.place(row, field)}: the outcome {values[row]:g} is not 0 or 1; "
            "name the two labels in order with --symbols, or give --outcome as a comparison"
        )
    return values


def _marks(part: Part, rows: Ints, symbols: Sequence[str] | None) -> list[tuple[int, Floats, Ints]]:
    """One-hot outcomes, wide or long: each field, its 0s and 1s, and the symbols they speak of."""
    if part.one_hot:
        names = [str(slot.symbol) for _, slot in part.one_hot]
        numbers = match(names, symbols or (), numerically=True)
        if sorted(numbers) != list(range(len(symbols or ()))):
            raise InputError(
                f"{part.sheet.name} has outcome columns for {listing(names)}, but the "
                f"predictions' symbols are {listing(symbols or ()) or 'not named'}"
            )
        return [
            (
                field,
                _flags(part, field, rows, part.cells.numbers(field)),
                np.full(len(rows), number),
            )
            for (field, _), number in zip(part.one_hot, numbers, strict=True)
        ]
    if symbols is None or not {"outcome", "symbol"} <= set(part.roles):
        return []
    field, labels = part.roles["outcome"], part.cells.columns[part.roles["outcome"]]
    values = [np.nan if folded(name) in BLANKS else as_number(name) for name in labels.names]
    flags = labels.mapped(
        np.array([-1 if value is None else value for value in values], float), np.nan
    )
    stated = (rows >= 0) & ~np.isnan(flags)
    if not np.isin(flags[stated], (0, 1)).all():
        return []
    # Where the symbols are themselves 0 and 1, only marks differ between the rows of one event.
    varies = len(np.intersect1d(rows[stated & (flags == 0)], rows[stated & (flags == 1)]))
    if part.values and not varies and (match(["0", "1"], symbols, numerically=True) >= 0).all():
        return []
    own = part.roles["symbol"]
    happened = np.where(flags == 1, rows, -1)
    positions = _symbol_numbers(part, own, happened, part.cells.columns[own], symbols)
    known = positions >= 0
    return [(field, np.where(known, flags, np.nan), np.where(known, positions, 0).astype(np.intp))]


def _require_like_keys(events: Events, lacking: Ints) -> None:
    """A spreadsheet drops leading zeros and rewrites dates; that must not pass for "no outcome"."""
    strangers = range(len(next(iter(events.strangers.values()), ())))
    if not strangers:
        return

    def loose(keys: dict[str, Labels], row: int) -> tuple[object, ...]:
        return tuple(_digits(labels.text(row)) for labels in keys.values())

    spelled = {loose(events.strangers, row): row for row in strangers}
    for event in lacking.tolist():
        if (row := spelled.get(loose(events.keys, event))) is not None or len(
            lacking
        ) == events.count:
            raise InputError(
                f"the keys are written differently in the two files: the predictions have "
                f"{events.describe(event)}, and the outcomes "
                f"{describe_keys(events.strangers, row or 0)}"
            )


def _digits(text: str) -> object:
    number = as_number(text)
    return folded(text) if number is None else number


def read_per_event(sources: Sequence[Source], role: str, count: int, what: str) -> Floats | None:
    """A number, or for labels a code, that each event's rows share; None if no part has it."""
    sources = [(part, rows) for part, rows in sources if role in part.roles]
    if not sources:
        return None
    agreed = Agreed(count, what)
    columns = [part.cells.columns[part.roles[role]] for part, _ in sources]
    if isinstance(columns[0], Labels):
        codes = Labels.join([part.cells.labels(part.roles[role]) for part, _ in sources]).codes
        columns = np.split(codes.astype(float), np.cumsum([len(rows) for _, rows in sources])[:-1])
    else:
        columns = [part.numbers(role) for part, _ in sources]
    for (part, rows), values in zip(sources, columns, strict=True):
        agreed.state(part, part.roles[role], rows, values)
    return agreed.values
