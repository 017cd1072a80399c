"""Tables for a fit: their panel with its outcomes, checked for what would mislead it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ctxmix_qubo.io.costs import costs_from
from ctxmix_qubo.io.joins import Statement, agreed
from ctxmix_qubo.io.outcomes import Facts
from ctxmix_qubo.io.panel import Panel
from ctxmix_qubo.io.tables import Tables
from ctxmix_qubo.problem.layout import Layout
from ctxmix_qubo.support.errors import InputError, spelled


def panel_to_fit(
    sources: Sequence[Any], layout: Layout
) -> tuple[Panel, dict[str, float] | None, Layout]:
    """The events that have an outcome, the models' costs, and the layout for weights to keep."""
    layout.refuse(["scheduler"], "with a table: it reads one .npy file of predictions")
    if layout.target or layout.likelihoods:
        layout.refuse(["outcome_file"], "with a target, or with likelihoods")
    observed = layout.outcome or layout.outcome_file is not None
    if sum(map(bool, (observed, layout.target, layout.likelihoods))) != 1:
        raise InputError(
            f"say what happened, in one way: {spelled('outcome')} (a column, a pattern or an "
            f"expression) or {spelled('outcome_file')}; {spelled('target')} (the column of a "
            f"distribution); or {spelled('likelihoods', True)}"
        )
    tables = Tables(sources, layout)
    layout = tables.layout
    panel = tables.panel(layout.models)
    facts = Facts(tables.join, layout, panel.symbols)
    for name in layout.ignore:
        if not any(sheet.has(name) for sheet in facts.sheets):
            facts.sheets[0].column(name, "ignore")
    if layout.group_by_file:
        files = next(iter(tables.join.keys.values()))
        facts.found["groups"] = np.array(files.names)[files.codes]
    panel = replace(panel, facts=facts.found).noting(*facts.notes)
    if observed:
        panel = panel.with_outcomes()
    elif layout.target and (unusable := ~(panel.facts["outcomes"] >= 0)).any():
        raise InputError(f"{panel.place(int(unusable.argmax()))}: the target is empty or negative")
    if observed and tables.guessed and not (layout.models or layout.model_column):
        panel.refuse_copies()
    if not observed and not panel.pairs and panel.values.ndim == 2:
        _refuse_total(panel)
    if tables.guessed and not tables.slots[0][0].model:
        # A new file may have these columns too, and they must not be taken for symbols.
        layout = replace(layout, ignore=sorted({*layout.ignore, *tables.reserved}))
    return panel, _costs(tables), layout


def _refuse_total(panel: Panel) -> None:
    target = panel.facts.get("outcomes")
    rows = panel.values if target is None else np.column_stack([panel.values, target])
    with np.errstate(invalid="ignore"):
        totals = rows[:-1].sum(axis=0)
    enough = len(rows) > (3 if target is None else 2) and np.isfinite(totals).all() and totals.any()
    if enough and np.allclose(rows[-1], totals, rtol=1e-3, atol=0):
        raise InputError(
            f"{panel.place(len(rows) - 1)} is the total of the rows above it; remove it, or use "
            f"{spelled('where')}"
        )


def _costs(tables: Tables) -> dict[str, float] | None:
    layout = tables.layout
    if not tables.sheets[0].has(layout.costs):
        return costs_from(layout.costs, layout)
    if tables.slots[0][0].model is not None:
        raise InputError(
            f"a column of costs needs a row for each model; give {spelled('costs')} a file"
        )
    names, models = tables.axis("model", ())
    firsts = np.cumsum([0, *map(len, tables.slots)])
    statements = [
        Statement(sheet, column, np.broadcast_to(models[first], len(sheet)), sheet.numbers(column))
        for sheet, first in zip(tables.sheets, firsts, strict=False)
        for column in [sheet.column(layout.costs, "costs")]
    ]
    costs = agreed(statements, len(names), "costs for one model")
    return dict(zip(names, costs.tolist(), strict=True))
