"""Apply weights to predictions whose outcomes are not known."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ctxmix_qubo.loss.events import Sums, events_of
from ctxmix_qubo.loss.form import Form, Rows
from ctxmix_qubo.problem import inputs
from ctxmix_qubo.problem.checks import RowChecker
from ctxmix_qubo.problem.contexts import choose_contexts, predict_bits
from ctxmix_qubo.problem.core import Problem
from ctxmix_qubo.support.arrays import Floats, Stored
from ctxmix_qubo.support.errors import InputError, require_instance, spelled
from ctxmix_qubo.support.files import Json


def predict(
    predictions: Any,
    weights: Floats,
    *,
    names: Sequence[str],
    form: Form,
    symbols: Sequence[str] | None,
    layout: Json,
    scale: str | None,
) -> Floats:
    """The mixture's probabilities for whatever `Solution.predict` takes.

    `names`, `form`, `symbols` and `layout` describe the problem that the weights were fitted on.
    """
    if isinstance(predictions, Problem):
        vector = weights_for(predictions, weights, names=names, form=form)
        mixture = mix(predictions.form, predictions.names, predictions.rows.values, vector)
        return mixture[0] if predictions.form.kind == "distributions" else mixture
    used = np.flatnonzero(weights) if weights.any() else np.arange(len(names))
    if isinstance(predictions, bytes | bytearray) and "contexts" in layout:
        contexts = choose_contexts([layout["contexts"][i] for i in used])
        logits, _ = predict_bits(bytes(predictions), contexts)
        return mix(form, [names[i] for i in used], logits, weights[used])
    form = replace(form, scale=scale or form.scale)
    if inputs.labels_of(predictions) is None:
        used = np.arange(len(names))
    names = [names[i] for i in used]
    one = form.kind == "distributions"
    values, _ = inputs.stack_models(predictions, "the predictions", 0 if one else 1, names)
    if one and scale is None and form.scale in ("probability", "counts"):
        form = replace(form, scale=inputs.probabilities_or_counts(values))
    if one and values.ndim == 2:
        return mix(form, names, values[None], weights[used])[0]
    return mix(form, names, values, weights[used])


def weights_for(problem: Problem, weights: Floats, *, names: Sequence[str], form: Form) -> Floats:
    """Fitted weights in the order of another problem's models."""
    require_instance("problem", problem, Problem)
    if problem.pool != form.pool:
        raise InputError(
            f"the weights are for the {form.pool} pool, but the problem has the "
            f"{problem.pool} pool; build it with {spelled('pool', form.pool)}"
        )
    return problem.weight_vector(dict(zip(names, weights.tolist(), strict=True)))


def mix(form: Form, names: Sequence[str], values: Stored, weights: Floats) -> Floats:
    """The mixture's probabilities: (T, X) from (T, n, X), and (T,) from (T, n)."""
    flat = form.kind in ("binary", "likelihoods")
    if values.ndim != (2 if flat else 3) or values.shape[1] != len(names):
        wanted = f"(events, {len(names)}{'' if flat else ', symbols'})"
        raise InputError(f"these weights need predictions of shape {wanted}, not {values.shape}")
    if 0 in values.shape:
        return np.empty((len(values), *values.shape[2:]))

    def mixed(rows: Rows, first_event: int) -> Sums:
        RowChecker(form, names, rows, first_event).check()
        return ([form.mix(rows.values, weights)],)

    return np.concatenate(events_of(form, Rows(values)).sum_rows(mixed)[0])
