"""Choose the shrinkage by holding out parts of the fitted events.

Unlike the evidence, this suits either pool, and events that share their errors.
"""

import math

import numpy as np

from ctxmix_qubo.loss.events import events_of
from ctxmix_qubo.loss.form import PredictionForm
from ctxmix_qubo.loss.newton import minimise
from ctxmix_qubo.loss.objective import Objective
from ctxmix_qubo.loss.region import Region
from ctxmix_qubo.loss.rows import Rows
from ctxmix_qubo.loss.shrinkage import Shrinkage
from ctxmix_qubo.problem.groups import Groups
from ctxmix_qubo.support.arrays import Bools, Floats, Stored
from ctxmix_qubo.support.progress import track

_FOLDS = 5


def validated_strength(
    form: PredictionForm, rows: Rows, events: float, groups: Stored | None
) -> float:
    """The γ with the least held-out loss, for `rows` that count as so many `events`."""
    count, models = rows.values.shape[:2]
    mass = np.ones(count) if rows.sample_weight is None else np.asarray(rows.sample_weight, float)
    # From where the weights are all but equal, to where they are all but free.
    powers = np.arange(math.ceil(2 * math.log10(10 * max(models, events))), -3, -1) / 2
    strengths, losses = 10**powers, np.zeros(len(powers))
    for held in track(_folds(mass > 0, groups), "inner folds"):
        share = mass[held].sum() / mass.sum()
        path = _path(form, rows.subset(~held), events * mass[~held].sum() / mass.sum(), strengths)
        losses += share * Objective(events_of(form, rows.subset(held))).losses(path)
    return float(f"{strengths[losses.argmin()]:.3g}")


def _folds(counted: Bools, groups: Stored | None) -> list[Bools]:
    """Groups are dealt out in turn; or events, unless there are two groups."""
    units = None if groups is None else Groups.of(groups[counted], in_time=False).of_events
    if units is None or not units.any():
        units = np.arange(np.count_nonzero(counted))
    turns = np.full(len(counted), -1)
    turns[counted] = units % _FOLDS
    return [turns == turn for turn in range(turns.max() + 1)] if units.any() else []


def _path(form: PredictionForm, rows: Rows, events: float, strengths: Floats) -> Floats:
    """The continuous optimum at each strength, each found from the one before."""
    fitted, pool = events_of(form, rows), form.pooling
    low, high = (np.full(fitted.n_models, float(end)) for end in pool.reach)
    region = Region(low, high, pool.sums_to_one)
    path = [region.middle()]
    for strength in strengths:
        objective = Objective(fitted, Shrinkage.towards_mean(strength, fitted.n_models, events))
        path.append(minimise(objective, region, path[-1], tolerance=1e-4).weights)
    return np.array(path[1:])
