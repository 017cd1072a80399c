"""`predict_table`: apply saved weights to a new file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ctxmix_qubo.io.array_files import ArrayFiles, holds_arrays
from ctxmix_qubo.io.gaps import on_scale, without_gaps
from ctxmix_qubo.io.labels import match
from ctxmix_qubo.io.panel import Panel
from ctxmix_qubo.io.reading import as_sources
from ctxmix_qubo.io.sources import byte_counts
from ctxmix_qubo.problem.inputs import distinct
from ctxmix_qubo.problem.layout import (
    ABOUT_TABLES,
    ABOUT_TEXT,
    REMEMBERED,
    Layout,
    PredictOptions,
    refuse,
)
from ctxmix_qubo.problem.mixing import mix
from ctxmix_qubo.solution import Solution
from ctxmix_qubo.support import files
from ctxmix_qubo.support.arrays import Bools, Floats
from ctxmix_qubo.support.errors import InputError, require_instance, spelled
from ctxmix_qubo.support.files import Json, PathLike
from ctxmix_qubo.support.options import lists_options
from ctxmix_qubo.support.text import csv_text, listing


@dataclass(frozen=True)
class Forecast:
    """A mixture's forecast for each event of a file.

    Attributes:
        keys: The columns that identify each event.
        symbols: Their names; None where an event has one probability.
        probabilities: (events, symbols), or (events,).
        notes: What was left out or filled.
        filled: Whether each event lacked a weighted model's forecast; None if none did.
        log_probabilities: With `log=True`, the natural logarithms, which are then what is written.
        columns: With `like_input=True`, the table that is written as CSV.
    """

    keys: dict[str, Sequence[Any]]
    symbols: Sequence[str] | None
    probabilities: Floats
    notes: tuple[str, ...] = ()
    filled: Bools | None = None
    log_probabilities: Floats | None = None
    columns: dict[str, list[Any]] | None = None

    @property
    def _written(self) -> Floats:
        return self.probabilities if self.log_probabilities is None else self.log_probabilities

    def rows(self) -> Iterator[Iterable[Any]]:
        """A header, and then the rows."""
        if self.columns is not None:
            yield list(self.columns)
            yield from zip(*self.columns.values(), strict=True)
            return
        single = "probability" if self.log_probabilities is None else "log_probability"
        yield [*self.keys, *(self.symbols or [single])]
        columns = self._written.reshape(len(self._written), -1).T.tolist()
        yield from zip(*self.keys.values(), *columns, strict=True)

    def to_csv(self) -> str:
        """The rows as the text of a CSV file."""
        return csv_text(self.rows())

    def to_dict(self) -> Json:
        """The attributes, without the optional ones that are None."""
        stated = {k: v for k, v in vars(self).items() if v is not None or k == "symbols"}
        return stated | {"keys": {name: list(column) for name, column in self.keys.items()}}

    def save(self, path: PathLike) -> None:
        """Write CSV to `path`; or JSON or the bare array, if it ends in .json or .npy."""
        suffix = Path(path).suffix.lower()
        if suffix == ".npy":
            with files.replacing(path) as file:
                np.save(file, self._written)
        elif suffix == ".json":
            files.write_document(path, "forecast", self.to_dict())
        else:
            files.write_text(path, self.to_csv())


@lists_options(PredictOptions)
def predict_table(solution: Solution, path: Any, **options: Any) -> Forecast:
    """The mixture's forecast for every event of a new file, with or without an outcome.

    >>> import ctxmix_qubo as cq
    >>> past = {"tree": [0.6, 0.4], "net": [0.9, 0.1], "rain": [1, 0]}
    >>> solution = cq.relax(cq.read_table(past, outcome="rain", pool="linear"))
    >>> print(predict_table(solution, {"day": ["Monday"], "net": [0.5]}).to_csv(), end="")
    day,probability
    Monday,0.5

    Args:
        solution: Fitted weights. Models are matched by name; one with weight 0 may be absent.
        path: Whatever `read_table` takes. It is read as the fitted input was.
        **options: As listed below. They override the layout that the weights remember.

    Returns:
        The forecast, with each event's keys.
    """
    require_instance("solution", solution, Solution)
    sources = as_sources(path)
    given = {name: value for name, value in options.items() if value is not None}
    own = {field.name for field in fields(PredictOptions)} - set(REMEMBERED)
    output = PredictOptions(**{name: given.pop(name) for name in own & given.keys()})
    if "model_name" in options and not output.like_input:
        refuse(["model_name"], f"without {spelled('like_input', True)}")
    if solution.layout.keys() & {"contexts", "byte_counts"}:
        refuse([*given, *["like_input"] * output.like_input], "with weights fitted on bytes")
        return _with_logs(_from_bytes(solution, sources), output.log)
    layout = _layout(solution, given)
    weighted = (
        solution.weights != 0 if solution.weights.any() else np.ones(len(solution.names), bool)
    )
    # The mean is of all the fitted models, as it was in the fit.
    read = weighted | (layout.missing == "mean")
    names, may_lack = (
        np.array(solution.names)[read].tolist(),
        layout.missing in ("mean", "uniform", "zero"),
    )
    if holds_arrays(sources[0]):
        refuse(
            [*given.keys() & {*ABOUT_TABLES, *ABOUT_TEXT}, *["like_input"] * output.like_input],
            "with arrays",
        )
        layout = Layout.of(vars(layout) | dict.fromkeys(ABOUT_TABLES))
        arrays = ArrayFiles(sources, layout, priors=solution.form.kind == "distributions")
        panel = arrays.panel_to_mix(solution.names, names, may_lack)
        forecast, panel = _mixed(solution, panel, weighted[read], layout, output.log)
        keys = {key: labels.tolist() for key, labels in panel.keys.items()}
        return replace(forecast, keys=keys | {"event": np.asarray(panel.events).tolist()})
    from ctxmix_qubo.io.like_input import identifiers, laid_out
    from ctxmix_qubo.io.tables import Tables

    if solution.form.kind == "symbols" and solution.symbols and not layout.symbol_column:
        layout = replace(layout, symbols=solution.symbols)
    tables = Tables(sources, replace(layout, models=solution.names), predicting=True)
    panel = tables.panel(names, may_lack)
    panel = replace(panel, keys=identifiers(tables, solution.symbols or ()))
    forecast, panel = _mixed(
        solution, panel, weighted[read], layout, output.log or output.like_input
    )
    forecast = replace(forecast, keys={key: labels.tolist() for key, labels in panel.keys.items()})
    if not output.like_input:
        return forecast
    logs, values = forecast._written, forecast.probabilities
    if output.log:
        values = logs
    elif layout.scale not in (None, "probability"):
        values = on_scale(logs, layout.form("symbols").units, solution.form.kind == "binary")
    columns, differing = laid_out(
        tables, np.asarray(panel.events), forecast.symbols, values, output.model_name
    )
    notes = [f"Left out {listing(differing)}, on which the models differ."] if differing else []
    return replace(
        forecast,
        columns=columns,
        notes=(*forecast.notes, *notes),
        log_probabilities=logs if output.log else None,
    )


def _layout(solution: Solution, given: Json) -> Layout:
    """Of what the weights remember, only that which can name no other file is taken."""
    remembered, form = solution.layout.get("table", {}), solution.form
    saved = {name: remembered[name] for name in remembered.keys() & REMEMBERED}
    fitted = {"pool": form.pool, "likelihoods": form.kind == "likelihoods"}
    layout = Layout.of({"scale": form.scale} | saved | fitted | given)
    refuse(sorted(given.keys() - REMEMBERED), "in a forecast")
    if form.kind == "distributions" and layout.symbol_column:
        return replace(layout, keys=(layout.symbol_column,), symbol_column=None)
    return layout


def _with_logs(forecast: Forecast, log: bool) -> Forecast:
    with np.errstate(divide="ignore"):
        return replace(forecast, log_probabilities=np.log(forecast.probabilities) if log else None)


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


def _mixed(
    solution: Solution, panel: Panel, weighted: Bools, layout: Layout, log: bool
) -> tuple[Forecast, Panel]:
    """The forecast without its keys, and the panel of the events that it is for."""
    if layout.pseudocount:
        panel = replace(panel, values=panel.values + layout.pseudocount)
    if solution.form.kind == "distributions":
        panel = panel.dense()
        chances = solution.predict(dict(zip(panel.names, panel.values.T, strict=True)))
        return _with_logs(Forecast({}, None, chances, panel.notes), log), panel
    panel = without_gaps(panel, layout, weighted)
    values, symbols = panel.values, panel.symbols if panel.values.ndim == 3 else None
    order: Any = slice(None)
    if symbols and solution.symbols:
        order = match(solution.symbols, symbols, numerically=True)
        if len(symbols) != len(order) or order.min() < 0:
            raise InputError(
                f"the file's symbols are {listing(symbols)}, but the weights were fitted on "
                f"{listing(solution.symbols)}"
            )
    form = replace(solution.form, scale=layout.scale or solution.form.scale)
    weights = np.array([solution.named_weights[name] for name in panel.names])
    with panel.naming_cells():
        chances = mix(form, panel.names, values, weights)[..., order]
        logs = mix(form, panel.names, values, weights, log=True)[..., order] if log else None
    if chances.ndim == 2:
        symbols = list(solution.symbols or symbols or map(str, range(chances.shape[1])))
    return Forecast({}, symbols, chances, panel.notes, panel.facts.get("filled"), logs), panel
