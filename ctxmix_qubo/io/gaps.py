"""Missing forecasts: what each choice would cost, and carrying out the one that was made."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ctxmix_qubo.io.panel import Panel
from ctxmix_qubo.loss.scales import Scale
from ctxmix_qubo.problem.layout import Layout
from ctxmix_qubo.support.arrays import Bools, Floats, Ints
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.text import listing


@dataclass(frozen=True)
class Filled:
    """A panel without gaps, and which of the original events and models it has."""

    values: Floats
    events: Ints
    models: Ints
    notes: list[str]


def fill_gaps(panel: Panel, wanted: Bools, layout: Layout, models_may_go: bool = True) -> Filled:
    """Keep the `wanted` events, skip empty models, and treat the other gaps as the layout says."""
    scale = layout.form("symbols").units
    notes: list[str] = []
    events, models = np.flatnonzero(wanted), np.arange(len(panel.names))
    values = panel.values if wanted.all() else panel.values[events]
    if not np.isnan(values.min()):
        return Filled(values, events, models, notes)
    values = values.copy()
    if values.ndim == 3 and (zeros := _fill_omitted_zeros(values, scale)):
        if panel.symbols and not layout.symbols and models_may_go:
            _require_one_spelling(panel, panel.symbols)
        notes.append(f"Took {zeros:,} absent probabilities as 0, since the others sum to 1.")
    absent: Any = np.isnan(values).reshape(*values.shape[:2], -1)
    gaps, empty = absent.any(axis=2), absent.all(axis=(0, 2))
    if empty.all():
        raise InputError("every prediction is missing")
    if silent := listing(np.array(panel.names)[empty].tolist()):
        notes.append(
            f"Skipped {silent}: no predictions."
            if models_may_go
            else f"No predictions of {silent}."
        )
    if silent and models_may_go:
        values, gaps, models = values[:, ~empty], gaps[:, ~empty], models[~empty]
    if not gaps.any():
        return Filled(values, events, models, notes)
    whole_events, whole_models = ~gaps.any(axis=1), ~gaps.any(axis=0)
    costs = {
        "uniform": f"fills {gaps.sum():,} of {gaps.size:,} forecasts ({gaps.mean():.1%})",
        "drop-events": _loss_of(whole_events, "events"),
        "drop-models": _loss_of(whole_models, "models"),
    }
    usable = {"uniform": True, "drop-events": whole_events.any()}
    usable["drop-models"] = whole_models.any() and models_may_go
    if layout.missing is None or not usable[layout.missing]:
        event, model = np.argwhere(gaps)[0]
        place = panel.place(events[event], models[model], None)
        choices = "; ".join(f"{name} {cost}" for name, cost in costs.items() if usable[name])
        raise InputError(
            f"forecasts are missing or incomplete, the first of {panel.names[models[model]]!r} at "
            f"{place}. Choose with --missing: {choices}"
        )
    notes.append(f"--missing {layout.missing} {costs[layout.missing]}.")
    if layout.missing == "drop-events":
        return Filled(values[whole_events], events[whole_events], models, notes)
    if layout.missing == "drop-models":
        return Filled(values[:, whole_models], events, models[whole_models], notes)
    values[gaps] = _uniform(scale, values.shape[2] if values.ndim == 3 else _symbol_count(layout))
    return Filled(values, events, models, notes)


def _require_one_spelling(panel: Panel, symbols: list[str]) -> None:
    """A misspelt symbol looks like a new one, to which every other forecast gives 0."""
    stated = ~np.isnan(panel.values)
    if stated.all(axis=2).any():
        return
    rarest = int(stated.sum(axis=(0, 1)).argmin())
    event, model = np.unravel_index(stated[..., rarest].argmax(), stated.shape[:2])
    raise InputError(
        f"no forecast has all of the symbols {listing(symbols)}; the rarest is "
        f"{symbols[rarest]!r}, at {panel.place(int(event), int(model), rarest)}. Correct its "
        "spelling, or list them all in --symbols to take absent ones as 0"
    )


def _loss_of(kept: Bools, what: str) -> str:
    return f"leaves out {(~kept).sum():,} of {len(kept):,} {what} ({1 - kept.mean():.0%})"


def _symbol_count(layout: Layout) -> int:
    if layout.likelihoods and not layout.symbols:
        raise InputError(
            "a uniform likelihood depends on how many symbols there are; give --symbols"
        )
    return len(layout.symbols) if layout.likelihoods else 2


def _uniform(scale: Scale, symbols: int) -> float:
    if not scale.sums_to_one:
        return {"counts": 1, "odds": symbols, "logit": 0}[scale.name]
    return (-np.log(symbols) if scale.logarithmic else 1 / symbols) / scale.factor


def _fill_omitted_zeros(values: Floats, scale: Scale) -> int:
    """Long tables often have no row for a probability of 0."""
    if not scale.sums_to_one:
        return 0
    with np.errstate(over="ignore"):
        complete = np.abs(np.nansum(scale.masses(values), axis=2, keepdims=True) - 1) < 1e-6
    omitted = np.isnan(values) & complete
    values[omitted] = scale.lowest
    return int(omitted.sum())
