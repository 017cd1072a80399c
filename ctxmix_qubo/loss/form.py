"""What stored predictions mean: how rows of them become a block, or a mixture's forecast."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from ctxmix_qubo.loss.pools import POOLS, Block, LinearBlock, ManySymbolBlock, TwoSymbolBlock
from ctxmix_qubo.loss.scales import SCALES, Scale, log_sum_exp, scale_named, sigmoid, softplus
from ctxmix_qubo.support.arrays import Floats, Stored
from ctxmix_qubo.support.errors import InputError, is_between, require_choice

DEFAULT_FLOOR = 1e-9
_LONG_ROW = 64

Kind = Literal["distributions", "symbols", "binary", "likelihoods"]


class Rows(NamedTuple):
    """Some events, as they are stored."""

    values: Stored  # (T, n, X), or (T, n) for the kinds "binary" and "likelihoods"
    outcomes: Stored = None  # (T,) symbol numbers, or (1, X) for the kind "distributions"
    sample_weight: Stored | None = None

    def take(self, index: slice | Stored) -> "Rows":
        return Rows(*(None if array is None else array[index] for array in self))


@dataclass(frozen=True)
class Form:
    kind: Kind
    pool: str
    scale: str
    floor: float | None = None  # what an exact zero becomes; None leaves it

    seeks_zeros: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_choice("pool", self.pool, POOLS)
        scale = scale_named(self.scale)
        if self.floor is None and self.pool == "log-linear":
            object.__setattr__(self, "floor", DEFAULT_FLOOR)
        if self.floor is not None and not is_between(0, self.floor, 0.5):
            raise InputError(f"floor must lie between 0 and 0.5, not {self.floor!r}")
        if self.kind == "likelihoods" and self.pool != "linear":
            raise InputError(
                "the log-linear pool needs each model's whole distribution, not only the "
                "likelihood of the outcome; use pool='linear', or from_predictions"
            )
        alone = self.kind == "likelihoods" or (self.kind == "binary" and scale.name != "logit")
        if alone and not scale.sums_to_one:
            raise InputError(f"scale {self.scale!r} needs a value for every symbol, not just one")

    @property
    def units(self) -> Scale:
        return SCALES[self.scale]

    def without_zeros(self) -> "Form":
        """For rows that are known to have none. A change of units might still round to zero."""
        return _FormWithoutZeros(**vars(self)) if self.units.factor == 1 else self

    def block(self, rows: Rows) -> Block:
        mass = np.ones(len(rows.values))
        if rows.sample_weight is not None:
            # An event without weight must not count, even where its loss is infinite.
            counted = rows.sample_weight > 0
            rows = rows if counted.all() else rows.take(counted)
            mass = np.asarray(rows.sample_weight, dtype=np.float64)
        if self.pool == "linear":
            return self._linear_block(rows.values, rows.outcomes, mass)
        return self._log_linear_block(rows.values, rows.outcomes, mass)

    def mix(self, values: Floats, weights: Floats) -> Floats:
        """The mixture's probabilities: the shape of `values` without its axis of models."""
        if self.pool == "linear":
            probabilities = self.probabilities(values)
            return probabilities @ weights if values.ndim == 2 else weights @ probabilities
        if self.kind == "binary":
            return sigmoid(self.logits(values) @ weights)
        scores = weights @ self.log_masses(values)
        return np.exp(scores - log_sum_exp(scores, 1))

    def log_masses(self, values: Floats) -> Floats:
        """Floored logarithms. They are normalised only if there is a zero to floor."""
        logs = self.units.log_masses(values)
        if self.floor and self.seeks_zeros and logs.min(initial=0) == -np.inf:
            if self.kind != "likelihoods":
                logs = logs - log_sum_exp(logs, -1)
            logs = np.where(np.isinf(logs), math.log(self.floor), logs)
        return logs

    def logits(self, values: Floats) -> Floats:
        logits = self.units.log_odds(values)
        if self.floor and self.seeks_zeros and not np.isfinite(logits).all():
            certain = -math.log(self.floor)
            logits = np.nan_to_num(logits, posinf=certain, neginf=-certain)
        return logits

    def probabilities(self, values: Floats) -> Floats:
        if self.kind == "binary":
            return sigmoid(self.logits(values))
        if self.kind == "likelihoods" and self.units.logarithmic:
            return np.exp(self.log_masses(values))
        masses = self.units.masses(values)
        if self.kind != "likelihoods":
            masses = masses / np.einsum("tnx->tn", masses)[..., None]
        if self.floor is None:
            return masses
        masses = np.where(masses == 0, self.floor, masses)
        return masses if self.kind == "likelihoods" else masses / masses.sum(-1, keepdims=True)

    def _log_linear_block(self, values: Floats, outcomes: Stored, mass: Floats) -> Block:
        if self.kind == "binary":
            return TwoSymbolBlock(self.logits(values), 1.0 - 2.0 * outcomes, mass)
        events, _, symbols = values.shape
        logs = self.log_masses(values)
        if self.kind == "distributions":
            observed = logs @ outcomes[0]
        elif symbols == 2:
            return TwoSymbolBlock(logs[..., 1] - logs[..., 0], 1.0 - 2.0 * outcomes, mass)
        else:
            observed = _at_outcomes(logs, outcomes)
        if symbols >= min(events, _LONG_ROW):
            return ManySymbolBlock(logs.swapaxes(0, 1), 2, observed.T, mass)
        return ManySymbolBlock(np.ascontiguousarray(logs.transpose(1, 2, 0)), 1, observed.T, mass)

    def _linear_block(self, values: Floats, outcomes: Stored, mass: Floats) -> Block:
        if self.kind == "binary":
            signs = (1.0 - 2.0 * outcomes)[:, None]
            if self.units.logarithmic or self.floor:
                return LinearBlock.from_logs(-softplus(self.logits(values) * signs), mass)
            known = self.units.masses(values) * -signs
            known += signs > 0
        elif self.units.logarithmic:
            known = self.log_masses(values)
            if self.kind != "likelihoods":
                known = known - log_sum_exp(known, -1)
        else:
            known = self.probabilities(values)
        if self.kind == "distributions":
            # Each symbol that can happen is an event, weighted by its probability.
            possible = outcomes[0] > 0
            known, mass = known[0].T[possible], outcomes[0][possible]
        elif self.kind == "symbols":
            known = _at_outcomes(known, outcomes)
        if self.units.logarithmic:
            return LinearBlock.from_logs(known, mass)
        if known[:, 0].min(initial=1) < 1e-100 or known[:, 0].max(initial=1) > 1e100:
            # A whole row may be extreme, and then its mixture would underflow.
            return LinearBlock.from_logs(SCALES["probability"].log_masses(known), mass)
        return LinearBlock(known, mass)


class _FormWithoutZeros(Form):
    seeks_zeros = False


def _at_outcomes(values: Floats, outcomes: Stored) -> Floats:
    return values[np.arange(len(values)), :, outcomes.astype(np.intp)]
