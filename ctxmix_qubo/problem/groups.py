"""Events that belong together, and the order in time of such groups."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from ctxmix_qubo.support.arrays import Ints, Stored
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.text import listing

_DIGITS = re.compile(r"[0-9]+")
_YEAR_LAST = re.compile(r"([0-9]{1,2})[-./]([0-9]{1,2})[-./]([0-9]{4}|[0-9]{2})( [0-9:]+)?")
_SPELLED_DATES = ("%b %Y", "%b %y", "%d %b %Y", "%d %b %y", "%b %d %Y", "%Y %b %d", "%m %Y")


@dataclass(frozen=True)
class Groups:
    names: tuple[str, ...]  # in order
    of_events: Ints  # each event's position in `names`

    @classmethod
    def of(cls, labels: Stored, in_time: bool = True) -> "Groups":
        """Numbers and dates go by value, also as text; other labels as they first appear.

        Without `in_time` the order does not matter, so dates that read two ways are let through.
        """
        labels = np.asarray(labels)
        if labels.dtype.kind == "O":
            _require_labelled(np.array([str(label) in _ABSENT for label in labels]))
            labels = labels.astype(str)
        _require_labelled(labels != labels)
        distinct, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
        order = np.arange(len(distinct))
        if labels.dtype.kind in "US":
            values = _values(distinct.astype(str).tolist(), in_time) or firsts.tolist()
            order = np.array(sorted(order, key=values.__getitem__))
        return cls(_names(distinct[order]), np.argsort(order)[inverse])


_ABSENT = {"None", "nan", "NaT", "<NA>"}


def _require_labelled(absent: Any) -> None:
    if absent.any():
        raise InputError(f"event {absent.argmax()} has no group")


def _names(labels: Any) -> tuple[str, ...]:
    if labels.dtype.kind == "M":
        return tuple(np.datetime_as_string(labels, unit="auto").tolist())
    return tuple(
        name.removesuffix(".0") if labels.dtype.kind == "f" else name
        for name in labels.astype(str).tolist()
    )


def _values(texts: list[str], in_time: bool) -> list[Any] | None:
    """Something to sort each text by, if they all stand for numbers or for dates."""
    with suppress(ValueError):
        return [float(text) for text in texts]
    with suppress(ValueError):
        moments = map(datetime.fromisoformat, texts)
        return [moment.replace(tzinfo=moment.tzinfo or UTC) for moment in moments]
    words = [" ".join(re.findall("[0-9]+|(?<![A-Za-z])[A-Za-z]{3}", text)) for text in texts]
    for pattern in _SPELLED_DATES:
        with suppress(ValueError):
            return [datetime.strptime(text, pattern) for text in words]
    numbers = [tuple(map(int, _DIGITS.findall(text))) for text in texts]
    if all(map(_YEAR_LAST.fullmatch, texts)):
        return _dates(numbers, texts, in_time)
    # One pattern with one number, as "week 9", or with the year first, as "2025-Q1".
    alike = len({_DIGITS.sub("0", text) for text in texts}) == 1
    return numbers if alike and all(len(n) < 2 or n[0] > 999 for n in numbers) else None


def _dates(numbers: list[tuple[int, ...]], texts: list[str], in_time: bool) -> list[Any] | None:
    readings = [[(n[2], n[month], n[1 - month], n[3:]) for n in numbers] for month in (0, 1)]
    possible = [dates for dates in readings if all(month <= 12 for _, month, *_ in dates)]
    orders = {tuple(sorted(range(len(texts)), key=dates.__getitem__)) for dates in possible}
    if in_time and len(orders) > 1:
        raise InputError(
            f"the groups {listing(texts, 3)} could have the day or the month first, and their "
            "order depends on that; write them as 2025-01-31"
        )
    return possible[0] if possible else None
