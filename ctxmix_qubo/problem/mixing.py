"""Apply weights to predictions whose outcomes are not known."""

from collections.abc import Sequence

import numpy as np

from ctxmix_qubo.loss.events import Sums, events_of
from ctxmix_qubo.loss.form import Form, Rows
from ctxmix_qubo.problem.checks import RowChecker
from ctxmix_qubo.support.arrays import Floats, Stored
from ctxmix_qubo.support.errors import InputError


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
