"""From tables to a panel of predictions, with what is known of each event."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ctxmix_qubo.io.costs import costs_from
from ctxmix_qubo.io.labels import Labels
from ctxmix_qubo.io.outcomes import read_outcomes, read_per_event
from ctxmix_qubo.io.panel import Events, Panel, gather
from ctxmix_qubo.io.parts import Part, model_names_of
from ctxmix_qubo.io.sheet import Reader, Sheet
from ctxmix_qubo.support.arrays import Floats, Ints
from ctxmix_qubo.support.errors import InputError


@dataclass(frozen=True)
class Assembled:
    """Arrays over events are NaN where the tables say nothing."""

    panel: Panel
    keys: dict[str, Labels]
    row_numbers: Ints  # in the first file, counting from 1 under the header
    ignore: list[str]  # columns that a new file may have, which must not be taken for symbols
    outcomes: Floats | None = None  # or the target distribution, whose symbols are the "events"
    sample_weight: Floats | None = None
    groups: Floats | None = None
    costs: dict[str, float] | None = None


def assemble(sources: Sequence[Any], reader: Reader, predicting: bool = False) -> Assembled:
    layout = reader.layout
    if layout.target and layout.symbol_column:
        layout = replace(layout, keys=(layout.symbol_column,), symbol_column=None)
    if (layout.model_column or layout.symbol_column) and not layout.keys:
        raise InputError("an event spans several rows here, so name its columns with --keys")
    parts = [
        Part(Sheet(source, reader), model=name)
        for source, name in zip(sources, model_names_of(sources), strict=True)
    ]
    others = [] if layout.outcome_file is None else [Part(Sheet(layout.outcome_file, reader))]
    for name in () if predicting else layout.ignore:
        next((p for p in parts if p.sheet.has(name)), parts[0]).sheet.require(name, "--ignore")
    # Of several models' files, one may be all that the weights need.
    alone = parts[0].model in layout.models and not parts[0].sheet.has(parts[0].model)
    by_file = (len(parts) > 1 or alone) and "{model}" not in (layout.columns or "")
    one_model = bool(layout.model_column) or by_file
    labelled = bool(layout.symbol_column or layout.symbols) or "{symbol}" in (layout.columns or "")
    # A file for each model has symbols only if it turns out to have several columns of values.
    undecided = one_model and not (layout.columns or layout.value_column)
    for part in parts:
        part.want("model", layout.model_column, "text", "--model-column")
        part.want("symbol", layout.symbol_column, "text", "--symbol-column")
        part.want("target", layout.target, "large", "--target")
    if others and layout.symbol_column and others[0].sheet.has(layout.symbol_column):
        others[0].want("symbol", layout.symbol_column, "text", "--symbol-column")
    if layout.outcome:
        for part in others or parts:
            part.want_outcome(layout.outcome, "text" if labelled or undecided else "flag")
    others += _want_extras(parts, others, reader)
    for part in (*parts, *others):
        part.want_keys(layout)
    for part in parts:
        part.read_predictions(layout, one_model, lenient_where=predicting)
    for part in others:
        part.read()
    events = Events.of(parts, others, layout)
    panel = gather(parts, events, layout, predicting and layout.missing == "uniform")
    rows = list(zip((*parts, *others), events.of_rows, strict=True))
    outcomes = read_per_event(rows, "target", events.count, "targets for one symbol")
    if layout.outcome:
        symbols = panel.symbols or layout.symbols or (("0", "1") if undecided else None)
        outcomes = read_outcomes(rows, events, symbols)
    return Assembled(
        panel,
        events.keys,
        parts[0].cells.positions + 1,
        parts[0].other_columns() if undecided else [],
        outcomes,
        read_per_event(rows, "weight", events.count, "sample weights for one event"),
        read_per_event(rows, "group", events.count, "groups for one event"),
        _costs(parts, reader),
    )


def _want_extras(parts: list[Part], others: list[Part], reader: Reader) -> list[Part]:
    """Ask for sample weights, groups and costs. Returns a part if the weights have their own."""
    layout = reader.layout

    def holders(column: Any) -> list[Part]:
        named = [p for p in (*parts, *others) if isinstance(column, str) and p.sheet.has(column)]
        return [] if column is None else named

    for part in holders(layout.group_column) or parts:
        part.want("group", layout.group_column, "text", "--group-column")
    for part in parts if holders(layout.costs)[:1] == parts[:1] else ():
        part.want("cost", layout.costs, "large", "--costs")
    weight = layout.sample_weight
    if (
        weight is None
        or holders(weight)
        or (isinstance(weight, str) and not Path(weight).is_file())
    ):
        for part in holders(weight) or parts:
            part.want("weight", weight, "large", "--sample-weight, as a column or a file")
        return []
    own = Part(Sheet({"weight": weight} if np.ndim(weight) == 1 else weight, reader))
    keys = [own.sheet.column(key, "--keys") for key in layout.keys]
    rest = [name for column, name in enumerate(own.sheet.header) if name and column not in keys]
    if len(rest) != 1:
        raise InputError(f"{own.sheet.name} must have one column of sample weights beside the keys")
    own.want("weight", rest[0], "large", "--sample-weight")
    return [own]


def _costs(parts: list[Part], reader: Reader) -> dict[str, float] | None:
    if "cost" not in parts[0].roles:
        return costs_from(reader.layout.costs, reader)
    if parts[0].values[0][1].model is not None:
        raise InputError(
            "a column of costs needs a row for each model; give --costs a file instead"
        )
    models = Labels.join(
        [p.labels("model") or Labels.constant(p.model, len(p.cells)) for p in parts]
    )
    rows = np.split(models.codes, np.cumsum([len(part.cells) for part in parts])[:-1])
    sources = list(zip(parts, rows, strict=True))
    costs = read_per_event(sources, "cost", len(models.names), "costs for one model")
    assert costs is not None
    return dict(zip(models.names, costs.tolist(), strict=True))
