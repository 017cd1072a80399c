"""`Problem`: models' predictions, what happened, and the pool that mixes them."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ctxmix_qubo.loss.events import Sums, events_of
from ctxmix_qubo.loss.form import Form, Kind, Rows
from ctxmix_qubo.loss.objective import Objective
from ctxmix_qubo.problem import inputs
from ctxmix_qubo.problem.checks import BadValue, RowChecker
from ctxmix_qubo.problem.contexts import choose_contexts, context_name, predict_bits
from ctxmix_qubo.support.arrays import Bools, Floats, Stored
from ctxmix_qubo.support.errors import InputError, is_between
from ctxmix_qubo.support.files import Json


@dataclass(frozen=True)
class Origin:
    """What a reader knows about a problem beside its numbers."""

    layout: Json = field(default_factory=dict)  # saved with the weights, to read new files alike
    notes: tuple[str, ...] = ()  # what was read, left out and filled
    groups: Stored | None = None  # a label for each event; `split` keeps a group together
    costs: Mapping[str, float] | None = None  # used where `Constraints` gives none
    source: Json | None = None  # paths, options and hashes, to read the same input again


class Problem:
    """Build one with a `from_*` constructor. Large arrays are read in place, never copied."""

    def __init__(
        self,
        form: Form,
        rows: Rows,
        names: Sequence[str] | None = None,
        symbols: tuple[str, ...] | None = None,
    ) -> None:
        if 0 in rows.values.shape:
            raise InputError(f"the predictions are empty: their shape is {rows.values.shape}")
        self.form = form
        self.names = inputs.model_names(names, rows.values.shape[1])
        self.symbols = symbols
        self.origin = Origin()
        stored = events_of(form, rows)
        singles, equal, mass, events, zeros = stored.sum_rows(_Survey(form, self.names))
        self.objective = Objective(
            stored if zeros else events_of(form.without_zeros(), stored.rows)
        )
        if not 0 < mass < np.inf:
            raise InputError("the sample weights must have a positive, finite sum")
        self.single_losses: Floats = singles / mass  # each model alone: the paper's E_μ[η_i]
        self.equal_loss = float(equal / mass)
        self.n_events = int(events)
        self.floored = 0 if form.floor is None else int(zeros)

    @classmethod
    def from_distributions(
        cls,
        priors: Any,
        target: ArrayLike,
        *,
        names: Sequence[str] | None = None,
        pool: str = "log-linear",
        floor: float | None = None,
        symbols: Sequence[Any] | None = None,
        scale: str | None = None,
    ) -> "Problem":
        """The paper's case: (n, X) priors and an (X,) target, as probabilities or counts.

        `priors` may map names to distributions. `scale` applies to the priors alone.
        """
        values, names = inputs.stack_models(priors, "priors", 0, names)
        values, counts = np.asarray(values), np.asarray(inputs.numbers(target, "target values"))
        if values.ndim != 2 or counts.shape != values.shape[1:] or not counts.size:
            raise InputError(
                "priors need shape (models, symbols) and the target (symbols,), "
                f"not {values.shape} and {counts.shape}"
            )
        target_form = Form("distributions", pool, inputs.probabilities_or_counts(counts))
        try:
            RowChecker(target_form, ["target"], Rows(counts[None, None]), 0).check()
        except BadValue as error:
            raise InputError(f"the target: {error.fault.partition(';')[0]}") from None
        form = Form("distributions", pool, scale or inputs.probabilities_or_counts(values), floor)
        rows = Rows(values[None], (counts / counts.sum(dtype=np.float64))[None])
        return cls(form, rows, names, inputs.symbol_names(symbols, len(counts)))

    @classmethod
    def from_predictions(
        cls,
        predictions: Any,
        outcomes: ArrayLike,
        *,
        names: Sequence[str] | None = None,
        pool: str = "log-linear",
        floor: float | None = None,
        symbols: Sequence[Any] | None = None,
        sample_weight: ArrayLike | None = None,
        scale: str = "probability",
    ) -> "Problem":
        """(T, n, X) predictions, or (T, n) for the chance that the outcome is 1.

        `predictions` may be a data frame, or map names to arrays. Outcomes are positions along
        the last axis, one-hot rows, or labels from `symbols`.
        """
        values, names = inputs.stack_models(predictions, "predictions", 1, names)
        if values.ndim not in (2, 3):
            raise InputError(
                "predictions need shape (events, models, symbols) or (events, models), "
                f"not {values.shape}"
            )
        kind: Kind = "binary" if values.ndim == 2 else "symbols"
        count = 2 if kind == "binary" else values.shape[2]
        labels = inputs.symbol_names(symbols, count)
        happened = inputs.symbol_numbers(outcomes, symbols, (len(values), count))
        rows = Rows(values, happened, _sample_weight(sample_weight, len(values)))
        return cls(Form(kind, pool, scale, floor), rows, names, labels)

    @classmethod
    def from_likelihoods(
        cls,
        likelihoods: Any,
        *,
        names: Sequence[str] | None = None,
        pool: str = "linear",
        floor: float | None = None,
        sample_weight: ArrayLike | None = None,
        scale: str = "probability",
    ) -> "Problem":
        """(T, n) probabilities or densities of what happened, for the linear pool."""
        values, names = inputs.stack_models(likelihoods, "likelihoods", 1, names)
        if values.ndim != 2:
            raise InputError(f"likelihoods need shape (events, models), not {values.shape}")
        rows = Rows(values, None, _sample_weight(sample_weight, len(values)))
        return cls(Form("likelihoods", pool, scale, floor), rows, names)

    @classmethod
    def from_bytes(
        cls,
        data: bytes,
        contexts: int | Iterable[str | Sequence[int]] = 16,
        *,
        names: Sequence[str] | None = None,
        pool: str = "log-linear",
        sample_weight: ArrayLike | None = None,
    ) -> "Problem":
        """Adaptive context models that predict each bit of `data` from the bits before it.

        `contexts` is a count up to 256, or names ("order2", "sparse-1-3"), or lists of lags.
        """
        try:
            data = memoryview(data).tobytes()
        except TypeError:
            raise InputError(f"data must be bytes, not {type(data).__name__}") from None
        chosen = choose_contexts(contexts)
        own_names = [context_name(lags) for lags in chosen]
        logits, bits = predict_bits(data, chosen)
        rows = Rows(logits, bits, _sample_weight(sample_weight, len(bits)))
        problem = cls(Form("binary", pool, "logit"), rows, own_names if names is None else names)
        return problem.with_origin(layout={"contexts": own_names})

    @property
    def pool(self) -> str:
        return self.form.pool

    @property
    def n_models(self) -> int:
        return len(self.names)

    @property
    def rows(self) -> Rows:
        return self.objective.events.rows

    def __repr__(self) -> str:
        return f"Problem({self.n_models} models, {self.n_events:,} events, {self.pool} pool)"

    def with_origin(self, **changes: Any) -> "Problem":
        """The same problem with some fields of its `Origin` replaced."""
        problem = copy(self)
        problem.origin = replace(self.origin, **changes)
        return problem

    def loss(self, weights: ArrayLike | Mapping[str, float]) -> float:
        """The mean cross-entropy in nats. A mapping may leave out models whose weight is 0."""
        return float(self.objective.losses(self.weight_vector(weights)[None])[0])

    def weight_vector(
        self, weights: ArrayLike | Mapping[str, float], pooled: bool = True
    ) -> Floats:
        """Weights in the order of `names`. If `pooled`, they must suit the pool."""
        if (named := inputs.by_name(weights, self.names)) is not None:
            vector = np.zeros(self.n_models)
            used = {name: weight for name, weight in named.items() if weight}
            values = inputs.numbers(list(used.values()), "weights")
            vector[inputs.positions(list(used), self.names, "the problem")] = values
        else:
            vector = inputs.numbers(weights, "weights").astype(np.float64)
        if vector.shape != (self.n_models,) or not np.isfinite(vector).all():
            raise InputError(f"weights must be {self.n_models} finite numbers, one for each model")
        if pooled and self.pool == "linear" and (vector.min() < 0 or abs(vector.sum() - 1) > 1e-6):
            raise InputError("a linear pool's weights must not be negative, and must sum to 1")
        return vector

    def under_limits(self, size: int) -> "Problem":
        """The problem as a mixture of about `size` of its models should be fitted."""
        return self

    def select(self, names: Sequence[str]) -> "Problem":
        """The problem with only these models. Their predictions are copied."""
        names = inputs.as_names(names)
        values = self.rows.values[:, inputs.positions(names, self.names, "the problem")]
        part = Problem(self.form, self.rows._replace(values=values), names, self.symbols)
        return part.with_origin(groups=self.origin.groups, costs=self.origin.costs)

    def split(
        self, holdout: float = 0.2, groups: ArrayLike | None = None
    ) -> tuple["Problem", "Problem"]:
        """Events to fit and events held out: the last share of the events, or of the groups.

        Groups are taken in the order in which they first appear.
        """
        if not is_between(0, holdout, 1):
            raise InputError(f"holdout must be a share between 0 and 1, not {holdout!r}")
        labels = self.origin.groups if groups is None else np.asarray(groups)
        events = len(self.rows.values)
        if labels is None:
            cut = _cut(events, holdout, "events")
            return self._part(self.rows.take(slice(cut))), self._part(
                self.rows.take(slice(cut, None))
            )
        if labels.shape != (events,):
            raise InputError(f"groups have shape {labels.shape}, but there are {events:,} events")
        labels = labels.astype(str) if labels.dtype.kind == "O" else labels
        _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
        held = firsts[inverse] >= np.sort(firsts)[_cut(len(firsts), holdout, "groups")]
        return self._only(~held, labels), self._only(held, labels)

    def _only(self, chosen: Bools, groups: Stored) -> "Problem":
        # Zero weights leave the other events out without copying the predictions.
        weight = self.rows.sample_weight
        weight = chosen if weight is None else weight * chosen
        return self._part(self.rows._replace(sample_weight=weight), groups)

    def _part(self, rows: Rows, groups: Stored | None = None) -> "Problem":
        part = Problem(self.form, rows, self.names, self.symbols)
        part.origin = replace(self.origin, groups=groups)
        return part


def _cut(count: int, holdout: float, what: str) -> int:
    if count < 2:
        raise InputError(f"holding out needs at least two {what}, and there is one")
    return count - min(max(round(count * holdout), 1), count - 1)


def _sample_weight(value: ArrayLike | None, events: int) -> Stored | None:
    return None if value is None else inputs.per_event(value, "sample weights", events)


@dataclass(frozen=True)
class _Survey:
    """The first pass over a problem's rows: check them, and score the simple baselines."""

    form: Form
    names: tuple[str, ...]

    def __call__(self, rows: Rows, first_event: int) -> Sums:
        checker = RowChecker(self.form, self.names, rows, first_event)
        zeros = checker.check()
        block = self.form.block(rows)
        weight, n = rows.sample_weight, len(self.names)
        counted = np.ones(len(rows.values), bool) if weight is None else weight > 0
        equal = block.event_losses(np.full((1, n), 1 / n))[0]
        if (hopeless := np.isinf(equal)).any():
            counted[counted] = True if self.form.kind == "distributions" else hopeless
            checker.fail(
                counted,
                "every model gives probability 0 to an outcome, so every linear mixture has "
                "infinite loss; set a floor (floor= or --floor)",
            )
        return block.single_losses(), equal @ block.mass, block.mass.sum(), counted.sum(), zeros
