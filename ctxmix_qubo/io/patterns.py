"""Which columns hold predictions, and of which model and symbol."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ctxmix_qubo.io.labels import folded
from ctxmix_qubo.io.sheet import Sheet
from ctxmix_qubo.io.text_files import TITLE_HINT
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.text import listing


class Slot(NamedTuple):
    """A column of values. What its name does not tell comes from the row or the file."""

    column: int
    model: str | None = None
    symbol: str | None = None


def slots_matching(
    sheet: Sheet,
    pattern: str,
    taken: Collection[int] = (),
    symbols: Sequence[str] = (),
    models: Sequence[str] = (),
) -> list[Slot]:
    parts = re.split(r"\{(model|symbol)\}", pattern.strip())
    if len(parts) not in (3, 5) or len(set(parts[1::2])) < len(parts[1::2]):
        raise InputError(
            f"the pattern {pattern!r} needs {{model}} or {{symbol}}, each at most once"
        )
    outer = re.compile(
        f"{re.escape(parts[0])}(.+){re.escape(parts[-1])}", re.IGNORECASE | re.DOTALL
    )
    readings = []
    for column, name in enumerate(sheet.header):
        if column not in taken and (found := outer.fullmatch(name)):
            splits = [(found[1],)] if len(parts) == 3 else _splits(found[1], parts[2])
            readings += [Slot(column, **dict(zip(parts[1::2], s, strict=True))) for s in splits]
    for part, names in (("symbol", symbols), ("model", models)):
        if (known := set(map(folded, names))) and part in parts[1::2]:
            readings = [slot for slot in readings if folded(getattr(slot, part)) in known]
    if not readings:
        among = f" for {listing([*models, *symbols])}" if models or symbols else ""
        raise InputError(
            f"no column of {sheet.name} matches {pattern!r}{among}; its first row has "
            f"{listing(sheet.header, 12)}; {TITLE_HINT}"
        )
    return readings if len(parts) == 3 else _rectangle(readings, sheet)


def _splits(name: str, between: str) -> list[tuple[str, ...]]:
    cuts = [
        i for i in range(1, len(name) - len(between)) if name.lower().startswith(between.lower(), i)
    ]
    return [(name[:i], name[i + len(between) :]) for i in cuts]


def _rectangle(readings: list[Slot], sheet: Sheet) -> list[Slot]:
    """Names such as random_forest_large_rise split in several ways.

    The right one gives every model the same symbols, and so covers the most columns.
    """
    symbols_of: dict[str, set[str]] = {}
    for slot in readings:
        symbols_of.setdefault(folded(str(slot.model)), set()).add(folded(str(slot.symbol)))
    sharing = Counter(frozenset(symbols) for symbols in symbols_of.values() if len(symbols) > 1)
    if not sharing:
        raise InputError(f"{sheet.name}: no model has columns for two symbols or more")
    best = max(sharing, key=lambda symbols: (len(symbols) * sharing[symbols], sharing[symbols]))
    chosen = [slot for slot in readings if symbols_of[folded(str(slot.model))] == best]
    used = {slot.column for slot in chosen}
    for slot in readings:
        if slot.column not in used and folded(str(slot.symbol)) in best:
            raise InputError(
                f"{sheet.name}: the model {slot.model!r} has columns for "
                f"{listing(sorted(symbols_of[folded(str(slot.model))]))}, but the others for "
                f"{listing(sorted(best))}; --symbols or --models picks the ones to use"
            )
    return chosen
