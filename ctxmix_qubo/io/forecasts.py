"""`predict_table`: apply saved weights to a new file, and write tables for spreadsheets."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ctxmix_qubo.io.array_files import ABOUT_TABLES, holds_arrays, model_axis, named_arrays
from ctxmix_qubo.io.assembly import assemble
from ctxmix_qubo.io.gaps import fill_gaps
from ctxmix_qubo.io.labels import match
from ctxmix_qubo.io.panel import Panel
from ctxmix_qubo.io.reading import as_sources, naming_cells
from ctxmix_qubo.io.sheet import reading
from ctxmix_qubo.io.sources import byte_counts
from ctxmix_qubo.problem.inputs import distinct
from ctxmix_qubo.problem.layout import REMEMBERED, Layout, refuse
from ctxmix_qubo.problem.mixing import mix
from ctxmix_qubo.solution import Solution
from ctxmix_qubo.support import files
from ctxmix_qubo.support.arrays import Floats
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.files import Json, PathLike
from ctxmix_qubo.support.text import csv_text, listing


@dataclass(frozen=True)
class Forecast:
    keys: dict[str, Sequence[Any]]  # the columns that identify each row
    symbols: Sequence[str] | None  # None where a row has one probability
    probabilities: Floats  # (rows, symbols) or (rows,)
    notes: tuple[str, ...] = ()

    def rows(self) -> Iterator[Iterable[Any]]:
        """A header, and then the rows."""
        yield [*self.keys, *(self.symbols or ["probability"])]
        columns = self.probabilities.reshape(len(self.probabilities), -1).T.tolist()
        yield from zip(*self.keys.values(), *columns, strict=True)

    def to_csv(self) -> str:
        return csv_text(self.rows())

    def to_dict(self) -> Json:
        return vars(self) | {"keys": {name: list(column) for name, column in self.keys.items()}}

    def save(self, path: PathLike) -> None:
        """As CSV; or as JSON or the bare array, if the path ends in .json or .npy."""
        suffix = Path(path).suffix.lower()
        if suffix == ".npy":
            with files.replacing(path) as file:
                np.save(file, self.probabilities)
        elif suffix == ".json":
            files.write_document(path, "forecast", self.to_dict())
        else:
            files.write_text(path, self.to_csv())


def predict_table(solution: Solution, path: Any, **options: Any) -> Forecast:
    """The mixture's forecast for every event of a new file, with or without an outcome.

    The file is read as the fitted one was, unless `options` say otherwise. Models are matched by
    name, and those with weight 0 need not be there.
    """
    sources = as_sources(path)
    given = {name: value for name, value in options.items() if value is not None}
    if solution.layout.keys() & {"contexts", "byte_counts"}:
        refuse(given, "with weights that were fitted on bytes")
        return _from_bytes(solution, sources)
    used = (
        np.flatnonzero(solution.weights)
        if solution.weights.any()
        else np.arange(len(solution.names))
    )
    names = [solution.names[model] for model in used]
    remembered = solution.layout.get("table", {})
    saved = {"scale": solution.form.scale} | {
        k: remembered[k] for k in remembered.keys() & REMEMBERED
    }
    layout = Layout.of(saved | {"pool": solution.pool, "floor": solution.form.floor} | given)
    if holds_arrays(sources[0]):
        refuse([name for name in given if name in ABOUT_TABLES], "with arrays")
        return _from_arrays(solution, sources, layout, names)
    if solution.form.kind == "distributions" and layout.symbol_column:
        layout = replace(layout, keys=(layout.symbol_column,), symbol_column=None)
    if solution.form.kind == "symbols" and solution.symbols and not layout.symbol_column:
        layout = replace(layout, symbols=solution.symbols)
    with reading(replace(layout, models=names)) as reader:
        table = assemble(sources, reader, predicting=True)
        keys = {
            key: list(map(labels.text, range(len(labels)))) for key, labels in table.keys.items()
        }
        return _mixed(solution, table.panel, keys or {"row": table.row_numbers}, layout)


def _from_bytes(solution: Solution, paths: Sequence[PathLike]) -> Forecast:
    if "contexts" in solution.layout:
        if len(paths) > 1:
            raise InputError("context models predict one file at a time")
        bits = solution.predict(Path(paths[0]).read_bytes())
        return Forecast({"bit": range(len(bits))}, None, bits)
    # Priors are named by their paths where their file names are not enough.
    names = [str(path) if str(path) in solution.names else Path(path).name for path in paths]
    counts = {
        name: byte_counts(path, solution.layout["byte_counts"])
        for name, path in zip(distinct(names, "the files' names"), paths, strict=True)
    }
    return Forecast({"byte": range(256)}, None, solution.predict(counts, scale="counts"))


def _from_arrays(
    solution: Solution, paths: Sequence[Any], layout: Layout, used: list[str]
) -> Forecast:
    arrays = named_arrays(
        paths, replace(layout, models=used), solution.form.kind == "distributions"
    )
    role, values, names = model_axis(arrays, used if "names" in arrays else (), solution.names)
    values = values.T if role == "priors" else values
    symbols = [str(symbol) for symbol in arrays["symbols"]] if "symbols" in arrays else None
    panel = Panel(
        values, names, symbols if values.ndim == 3 else None, lambda event, *_: f"event {event}"
    )
    return _mixed(solution, panel, {"event": range(len(values))}, layout)


def _mixed(solution: Solution, panel: Panel, keys: dict[str, Any], layout: Layout) -> Forecast:
    filled = fill_gaps(panel, np.ones(len(panel.values), dtype=bool), layout, models_may_go=False)
    values = filled.values + layout.pseudocount if layout.pseudocount else filled.values
    symbols = panel.symbols
    if symbols and solution.symbols:
        order = match(solution.symbols, symbols, numerically=True)
        if len(symbols) != len(order) or order.min() < 0:
            raise InputError(
                f"the file's symbols are {listing(symbols)}, but the weights were fitted on "
                f"{listing(solution.symbols)}"
            )
        values, symbols = values[..., order], list(solution.symbols)
    weights = np.array([solution.named_weights[name] for name in panel.names])
    if solution.form.kind == "distributions":
        probabilities = solution.predict(dict(zip(panel.names, values.T, strict=True)))
    else:
        with naming_cells(panel, filled):
            probabilities = mix(layout.form(solution.form.kind), panel.names, values, weights)
    if probabilities.ndim == 2 and not symbols:
        symbols = list(solution.symbols or map(str, range(probabilities.shape[1])))
    kept: dict[str, Any] = {
        key: np.asarray(column)[filled.events].tolist() for key, column in keys.items()
    }
    return Forecast(kept, symbols, probabilities, (*panel.notes, *filled.notes))
