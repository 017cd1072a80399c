"""Gather each model's predictions into one array. Models, events and symbols go by label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctxmix_qubo.loss.scales import scale_named
from ctxmix_qubo.problem import inputs
from ctxmix_qubo.problem.frames import BY_POSITION, Labelled, RowOrder, has_labels, labelled
from ctxmix_qubo.problem.symbols import Symbols
from ctxmix_qubo.support.arrays import Floats, Stored
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.text import listing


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


def gather_distributions(
    priors: Any,
    target: Any,
    names: Sequence[str] | None,
    symbols: Sequence[Any] | None,
    scale: str | None,
) -> tuple[Gathered, Floats | None]:
    """(n, X) priors and the (X,) target, if there is one."""
    models = inputs.by_model(priors, "priors", names)
    if models is not None:
        names, priors = tuple(models), list(models.values())
    listed = isinstance(priors, list | tuple) and any(has_labels(p, "priors") for p in priors)
    rows = [_Distribution.of(prior, "priors") for prior in priors] if listed else []
    last = [] if target is None else [_Distribution.of(target, "target values")]
    known = _symbols_of(rows, last, symbols, None if listed else _plain(priors, models).shape)
    absent = scale_named(scale or "counts").impossible
    if listed:
        values = inputs.stack([row.over(known, absent) for row in rows], "priors", 0)
    else:
        values = _plain(priors, models)
    return Gathered(values, names, known, RowOrder()), last[0].over(known, 0) if last else None


def _plain(priors: Any, models: Mapping[str, Any] | None) -> Floats:
    if models is None:
        return np.asarray(inputs.numbers(priors, "priors"))
    return np.asarray(inputs.stack([inputs.numbers(p, "priors") for p in priors], "priors", 0))


@dataclass(frozen=True)
class _Distribution:
    values: Floats
    labels: list[Any] | None

    @classmethod
    def of(cls, value: Any, what: str) -> "_Distribution":
        values: Any
        labels: Any
        if isinstance(value, Mapping):
            values, labels = list(value.values()), list(value)
        elif (data := labelled(value, what)).columns and data.columns[1:] in _TALLIES:
            values, labels = data.values[:, 1], data.values[:, 0].tolist()
        else:
            values, labels = data.values, None if data.index is None else data.index.tolist()
        if labels is not None:
            inputs.distinct(inputs.as_names(labels), f"the symbols of the {what}")
        values = np.asarray(inputs.numbers(values, what))
        return cls(values[:, 0] if values.shape[1:] == (1,) else values, labels)

    @property
    def numbered(self) -> bool:
        return self.labels == list(range(len(self.values)))

    def over(self, symbols: Symbols, absent: float) -> Floats:
        """A value for every symbol. A tally leaves out those that it never met."""
        if self.labels is None:
            symbols.require_order("a distribution without labels")
            return self.values
        found = symbols.find(self.labels)
        if self.numbered and (found < 0).any() and len(found) == symbols.count:
            return self.values
        if (found < 0).any():
            raise InputError(
                f"a distribution has the label {self.labels[int(found.argmin())]!r}, but the "
                f"symbols are {listing(symbols.labels)}; give it those, or {BY_POSITION}"
            )
        values = np.full(symbols.count, absent, dtype=np.float64)
        values[found] = self.values
        return values


# The second column of what `value_counts` returns in Polars.
_TALLIES = (("count",), ("proportion",))


def _symbols_of(
    priors: list[_Distribution],
    targets: list[_Distribution],
    given: Sequence[Any] | None,
    bare_shape: tuple[int, ...] | None,
) -> Symbols:
    """Those given, or else every label in the order in which it first appears."""
    every = [*priors, *targets]
    if given is not None:
        bare = [len(each.values) for each in every if each.labels is None and each.values.ndim]
        return Symbols.of(given, [*(bare_shape or ())[-1:], *bare, len(given)][0])
    named = [each.labels for each in every if each.labels is not None and not each.numbered]
    labels = list(dict.fromkeys(label for own in named for label in own))
    if all(isinstance(label, int) for label in labels):
        labels += [label for each in every if each.numbered for label in each.labels or ()]
        if set(labels) == set(range(len(set(labels)))):
            sizes = [*(bare_shape or ())[-1:], *(each.values.size for each in every)]
            return Symbols(max(len(set(labels)), *sizes))
    for own in named[1:]:
        if set(own).isdisjoint(label for other in named if other is not own for label in other):
            raise InputError(f"no other distribution has any of the labels {listing(own, 3)}")
    if bare_shape is not None or any(each.labels is None for each in every):
        raise InputError(
            "some distributions have labels and others have none; give the order of the latter "
            f"with symbols=, or {BY_POSITION}"
        )
    names = tuple(dict.fromkeys(inputs.as_names(labels)))
    return Symbols(len(names), names)
