"""Events as they are stored, and subsets of them that copy no predictions."""

import math
from typing import Any, NamedTuple

import numpy as np

from ctxmix_qubo.support.arrays import Bools, Floats, Ints, Stored


def is_dask(array: Stored) -> bool:
    return hasattr(array, "__dask_graph__")


class Rows(NamedTuple):
    """Some events: T of them, with n models and X symbols."""

    values: Stored  # (T, n, X), or (T, n) for the kinds "binary" and "likelihoods"
    outcomes: Stored = None  # (T,) symbol numbers, or (T, X) shares of which each row sums to 1
    sample_weight: Stored | None = None

    @property
    def soft(self) -> bool:
        """Whether each outcome is a row of shares."""
        return self.outcomes is not None and self.outcomes.ndim == 2

    def take(self, index: slice | Stored) -> "Rows":
        """These events as plain arrays. For many events, `subset` saves the copy."""
        return Rows(*(None if array is None else array[index] for array in self))

    def subset(self, index: slice | Ints | Bools) -> "Rows":
        """These events, in this order. Their predictions stay where they are."""
        if not isinstance(index, slice):
            index = _as_slice(np.arange(len(self.values))[index])
        columns = (None if column is None else column[index] for column in self[1:])
        return Rows(_view(self.values, index), *columns)

    def of_models(self, models: Ints) -> "Rows":
        """The same events, with a copy of these models' predictions."""
        if isinstance(self.values, CodedArray):
            return self._replace(values=CodedArray(self.values.codes[:, models], self.values.table))
        return self._replace(values=self.values[:, models])


class CodedArray:
    """Numbers of which there are few, kept as positions in a table. Indexing looks them up."""

    def __init__(self, codes: Stored, table: Floats) -> None:
        self.codes, self.table, self.dtype = codes, table, np.dtype(np.float64)
        self.shape, self.ndim = codes.shape, codes.ndim
        self.size, self.nbytes = codes.size, codes.nbytes

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, key: Any) -> Floats:
        from ctxmix_qubo.loss.kernels import look_up

        codes = np.asarray(self.codes[key])
        values = np.empty(codes.shape, self.dtype, order="F")
        look_up(self.table, np.atleast_2d(codes.T), np.atleast_2d(values.T))
        return values

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Stored:
        return np.asarray(self[:], dtype=dtype)


class RowView:
    """Some rows of an array or a memory map. Indexing it reads only what is asked for."""

    def __init__(self, array: Stored, index: Ints) -> None:
        self.array, self.index = array, index
        self.shape = (len(index), *array.shape[1:])
        self.ndim, self.dtype = array.ndim, array.dtype
        self.size = math.prod(self.shape)
        self.nbytes = self.size * array.dtype.itemsize

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, key: Any) -> Stored:
        events, *rest = key if isinstance(key, tuple) else (key,)
        index = self.index[events]
        if not np.ndim(index):
            return self.array[index][tuple(rest)]
        if isinstance(events, slice) and rest and np.ndim(rest[0]) == 1:
            return self.array[(index[:, None], *rest)]
        return self.array[(_as_slice(index) if isinstance(events, slice) else index, *rest)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Stored:
        return np.asarray(self.array[self.index], dtype=dtype)


def _view(values: Stored, index: slice | Ints) -> Stored:
    if isinstance(values, CodedArray):
        return CodedArray(_view(values.codes, index), values.table)
    if isinstance(values, RowView):
        values, index = values.array, _as_slice(values.index[index])
    return values[index] if isinstance(index, slice) or is_dask(values) else RowView(values, index)


def _as_slice(index: Ints) -> slice | Ints:
    """A run of neighbours needs no gathering."""
    if len(index) and (np.diff(index) == 1).all():
        return slice(int(index[0]), int(index[-1]) + 1)
    return index
