"""Each model's cost, from a file of two columns or from text such as "a=1,b=2.5"."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ctxmix_qubo.io.labels import folded, match
from ctxmix_qubo.io.sheet import Reader, Sheet, reading
from ctxmix_qubo.io.text_files import TITLE_HINT
from ctxmix_qubo.problem.inputs import distinct
from ctxmix_qubo.problem.layout import Layout
from ctxmix_qubo.space.grid import as_fraction
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.text import listing


def costs_from(source: Any, reader: Reader | None = None) -> dict[str, float] | None:
    if source is None or isinstance(source, Mapping):
        return None if source is None else dict(source)
    if isinstance(source, str) and "=" in source and not os.path.isfile(source):
        pairs = [item.rpartition("=") for item in source.split(",")]
        names = distinct([name.strip() for name, _, _ in pairs], "the models in --costs")
        return {name: float(as_fraction(pair[2])) for name, pair in zip(names, pairs, strict=True)}
    if reader is None:
        with reading(Layout()) as own:
            return costs_from(source, own)
    sheet = Sheet(source, reader)
    named = [column for column, name in enumerate(sheet.header) if name]
    if len(named) != 2:
        raise InputError(
            f"{sheet.name} must have a header and two columns, a model and its cost; its first "
            f"row has {listing(sheet.header)}; {TITLE_HINT}"
        )
    model, cost = sorted(named, key=lambda column: folded(sheet.header[column]) == "cost")
    cells = sheet.read([(model, "text"), (cost, "large")])
    if (blank := np.isnan(cells.numbers(1))).any():
        raise InputError(f"{cells.place(int(blank.argmax()), 1)} has no cost")
    names = distinct(
        list(map(cells.labels(0).text, range(len(cells)))), f"the models in {sheet.name}"
    )
    return dict(zip(names, cells.numbers(1).tolist(), strict=True))


def renamed(costs: Mapping[str, float] | None, names: Sequence[str]) -> dict[str, float] | None:
    """The costs under the problem's own spelling of each name."""
    if costs is None:
        return None
    positions, values = match(names, list(costs)), list(costs.values())
    return {name: values[i] for name, i in zip(names, positions, strict=True) if i >= 0}
