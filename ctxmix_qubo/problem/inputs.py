"""Turn what callers pass (arrays, lists, mappings, data frames) into arrays and names."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ctxmix_qubo.loss.events import is_dask
from ctxmix_qubo.support.arrays import Floats, Ints, Stored
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.text import listing

MOST_MODELS = 4096


def _array(value: Any, what: str) -> Stored:
    if np.ma.is_masked(value):
        raise InputError(f"{what} have masked entries; fill them or leave their events out")
    try:
        return value if is_dask(value) else np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be in rows of equal length: {error}") from None


def numbers(value: Any, what: str) -> Stored:
    """A numeric array. One that is already so, in memory, mapped or on Dask, is not copied."""
    array = _array(value, what)
    if array.dtype.kind == "O" or array.dtype == np.longdouble != np.float64:
        try:
            array = array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"{what} must be numbers in rows of equal length: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must be real numbers, not {array.dtype}")
    if is_dask(array) and np.isnan(array.shape).any():
        raise InputError(f"{what} have chunks of unknown size; call compute_chunk_sizes() first")
    return array


def labels_of(value: Any) -> list[Any] | None:
    """The keys of a mapping, or the columns of a data frame."""
    if isinstance(value, Mapping):
        return list(value)
    return list(value.columns) if hasattr(value, "columns") else None


def as_names(value: Any) -> tuple[str, ...]:
    """One name or several. A name is text, also where a frame's column is labelled by a number."""
    if value is None:
        return ()
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(map(str, value if several else [value]))


def by_name(value: Any, names: Sequence[str]) -> dict[str, Any] | None:
    """What a mapping or a pandas Series holds for each model; None for values given in order."""
    if not hasattr(value, "keys"):
        return None
    keys = distinct(as_names(value.keys()), "model names")
    # A Series that was given no labels counts from 0.
    counts = keys == as_names(range(len(keys))) and not set(keys) <= set(names)
    if counts and not isinstance(value, Mapping):
        return None
    return dict(zip(keys, (item for _, item in value.items()), strict=True))


def stack_models(
    value: Any, what: str, axis: int, names: Sequence[str] | None = None
) -> tuple[Stored, Sequence[str] | None]:
    """An array with the models along `axis`. From named columns, `names` picks and orders."""
    labels = labels_of(value)
    if labels is None:
        return numbers(value, what), names
    if not labels:
        raise InputError(f"{what} hold no models")
    own = distinct(as_names(labels), "model names")
    names = own if names is None else as_names(names)
    columns = [numbers(value[labels[i]], what) for i in positions(names, own, what)]
    shapes = {column.shape for column in columns}
    if len(shapes) > 1 or () in shapes:
        raise InputError(f"{what} need one shape for every model, not {listing(sorted(shapes))}")
    return np.stack(columns, axis=axis), names


def positions(wanted: Sequence[str], known: Sequence[str], where: str) -> Ints:
    index = {name: position for position, name in enumerate(known)}
    if absent := [name for name in wanted if name not in index]:
        raise InputError(f"no model {listing(absent)} in {where}: there are {listing(known)}")
    return np.array([index[name] for name in wanted], dtype=np.intp)


def distinct(labels: Sequence[str], what: str) -> tuple[str, ...]:
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(f"{what} must differ, but {listing(repeated)} is repeated")
    return tuple(labels)


def model_names(names: Sequence[str] | None, count: int) -> tuple[str, ...]:
    if count > MOST_MODELS:
        raise InputError(
            f"{count:,} models is past the limit of {MOST_MODELS:,}; are the axes swapped?"
        )
    if names is None:
        return tuple(f"model{i}" for i in range(count))
    names = as_names(names)
    if len(names) != count:
        raise InputError(f"there are {len(names)} names for {count} models")
    return distinct(names, "model names")


def symbol_names(symbols: Sequence[Any] | None, count: int) -> tuple[str, ...] | None:
    if symbols is None:
        return None
    if len(symbols) != count:
        raise InputError(f"there are {len(symbols)} names in symbols= for {count} symbols")
    return distinct([str(symbol) for symbol in symbols], "symbols")


def per_event(value: Any, what: str, events: int) -> Stored:
    array = numbers(value, what)
    if array.shape != (events,):
        raise InputError(f"{what} have shape {array.shape}, but there are {events:,} events")
    return array


def symbol_numbers(outcomes: Any, symbols: Sequence[Any] | None, shape: tuple[int, int]) -> Stored:
    """Outcomes as positions among the symbols, from positions, labels or one-hot rows."""
    array = _array(outcomes, "outcomes")
    if array.shape == shape:
        one_hot = np.asarray(numbers(array, "outcomes"))
        wrong = ((one_hot == 1).sum(axis=1) != 1) | ((one_hot != 0).sum(axis=1) != 1)
        if wrong.any():
            raise InputError(f"event {wrong.argmax()}: a one-hot outcome needs one 1 among 0s")
        return one_hot.argmax(axis=1)
    if symbols is not None:
        array = _look_up(np.asarray(array), symbols)
    elif array.dtype.kind in "US" or (array.dtype.kind == "O" and str in map(type, array.flat)):
        raise InputError("outcomes are labels, so pass symbols= in the order of the predictions")
    return per_event(array, "outcomes", shape[0])


def _look_up(labels: Any, symbols: Sequence[Any]) -> Ints:
    index = {key: i for i, symbol in enumerate(symbols) for key in (str(symbol), symbol)}
    seen, inverse = np.unique(
        labels.astype(str) if labels.dtype.kind in "OS" else labels, return_inverse=True
    )
    found = [index.get(label, index.get(str(label), -1)) for label in seen.tolist()]
    if -1 in found:
        unknown = seen[found.index(-1)].item()
        raise InputError(f"the outcome {unknown!r} is not among the symbols {listing(symbols)}")
    return np.array(found, dtype=np.intp)[inverse]


def probabilities_or_counts(values: Floats) -> str:
    """Fractions none of which exceeds 1 are meant as probabilities, and must sum to 1."""
    fractions = (values <= 1).all() and (values != np.round(values)).any()
    return "probability" if fractions else "counts"
