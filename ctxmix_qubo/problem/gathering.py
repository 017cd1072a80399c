"""Gather each model's predictions into one array. Models, events and symbols go by label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ctxmix_qubo.problem import inputs
from ctxmix_qubo.problem.frames import Labelled, RowOrder, has_labels, labelled
from ctxmix_qubo.problem.symbols import Symbols
from ctxmix_qubo.support.arrays import Stored
from ctxmix_qubo.support.errors import InputError


@dataclass(frozen=True)
class Gathered:
    values: Stored
    names: Sequence[str] | None
    symbols: Symbols
    order: RowOrder


def gather_events(
    value: Any, what: str, names: Sequence[str] | None, symbols: Sequence[Any] | None
) -> Gathered:
    """(T, n, X) values, or (T, n) where each model gives one number for each event."""
    order, models = RowOrder(), inputs.by_model(value, what, names)
    if models is None:
        if isinstance(value, list | tuple) and value and has_labels(value[0], what):
            raise InputError(
                f"{what} with labels must be one frame, or map each model's name to its own"
            )
        values = inputs.numbers(value, what)
        values = values[..., 0] if values.ndim == 3 and values.shape[2] == 1 else values
        return Gathered(values, names, Symbols.of(symbols, _count(values.shape[2:])), order)
    parts = {f"model {name!r}": labelled(own, what) for name, own in models.items()}
    count = _count(next(iter(parts.values())).values.shape[1:])
    headings = [part.columns for part in parts.values() if len(part.columns or ()) > 1]
    known = Symbols.heading(headings, count) if symbols is None else Symbols.of(symbols, count)
    arrays = []
    for owner, part in parts.items():
        array = inputs.numbers(order.align(part, owner, spare_rows=False), f"{what} of {owner}")
        if array.shape[1:] == (1,):
            _require_second_symbol(part, known, owner)
            array = array[:, 0]
        arrays.append(known.arrange(array, part.columns, owner) if array.ndim == 2 else array)
    return Gathered(inputs.stack(arrays, what, 1), tuple(models), known, order)


def _count(shape_of_one: tuple[int, ...]) -> int:
    return 2 if shape_of_one in ((), (1,)) else shape_of_one[-1]


def _require_second_symbol(part: Labelled, symbols: Symbols, owner: str) -> None:
    if symbols.names and part.columns == symbols.names[:1]:
        raise InputError(
            f"{owner} has only the column {symbols.names[0]!r}, but a single column is the chance "
            f"of the second symbol, {symbols.names[1]!r}"
        )
