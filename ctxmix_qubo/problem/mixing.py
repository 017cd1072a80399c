"""Apply weights to predictions whose outcomes are not known."""

from collections.abc import Sequence

import numpy as np

from ctxmix_qubo.arrays import Floats, Stored
from ctxmix_qubo.errors import InputError
from ctxmix_qubo.problem.checks import RowChecker
from ctxmix_qubo.problem.events import Sums, events_of
from ctxmix_qubo.problem.form import Form, Rows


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
