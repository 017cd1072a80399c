"""`Problem`: models' predictions, what happened, and the pool that mixes them."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ctxmix_qubo.loss.events import events_of
from ctxmix_qubo.loss.form import Kind, PredictionForm
from ctxmix_qubo.loss.objective import Objective
from ctxmix_qubo.loss.rows import Rows
from ctxmix_qubo.problem import inputs
from ctxmix_qubo.problem.checks import BadValue, RowChecker
from ctxmix_qubo.problem.contexts import choose_contexts, context_name, predict_bits
from ctxmix_qubo.problem.distributions import gather_distributions
from ctxmix_qubo.problem.frames import RowOrder, as_frame
from ctxmix_qubo.problem.gathering import gather_events
from ctxmix_qubo.problem.groups import Groups
from ctxmix_qubo.problem.outcomes import read_outcomes, refuse_copies
from ctxmix_qubo.problem.scoring import Scoring
from ctxmix_qubo.problem.survey import Survey, possible_events
from ctxmix_qubo.problem.tuning import Strength, require_shrinkage
from ctxmix_qubo.support.arrays import Bools, Floats, Ints, Stored
from ctxmix_qubo.support.errors import InputError, is_between, require_choice, spelled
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
    """What n models predicted for T events, each of which ended in one of X symbols.

    Build one with a `from_*` constructor or with `read_table`. Arrays, memory maps and Dask arrays
    are read in place, so do not change one while its problem is in use.

    Attributes:
        names: the models' names.
        symbols: the symbols' names, or None if they go by position.
        n_events: how many events have any weight.
        floored: how many probabilities are exactly 0, and so are raised to the floor.
        origin: notes on the input, each event's group, and each model's cost.
    """

    def __init__(
        self,
        form: PredictionForm,
        rows: Rows,
        names: Sequence[str] | None = None,
        symbols: tuple[str, ...] | None = None,
        *,
        shrinkage: Strength = 0,
        impossible: Literal["drop"] | None = None,
        free_floor: bool | None = None,
        row_labels: Any = None,
    ) -> None:
        if 0 in rows.values.shape:
            raise InputError(f"the predictions are empty: their shape is {rows.values.shape}")
        require_shrinkage(shrinkage)
        self.names = inputs.model_names(names, rows.values.shape[1])
        self.symbols = symbols
        self._row_labels = row_labels  # pandas' index, of the events as they were given
        self._kept: Bools | None = None  # which of those are left, if any were dropped
        notes = []
        if impossible is not None:
            require_choice(f"choice for {spelled('impossible')}", impossible, ["drop"])
            if not (kept := possible_events(form, rows, self.names)).any():
                raise InputError("in every event, every model gives the outcome probability 0")
            if not kept.all():
                rows, self._kept = rows.subset(kept), kept
                lost = f"{len(kept) - kept.sum():,} of {len(kept):,} events"
                notes.append(f"Left out {lost}: every model gives the outcome probability 0.")
        self.rows = events_of(form, rows).rows
        survey = Survey.of(form, self.rows, self.names)
        if free_floor is None:
            free_floor = form.floor == form.pooling.default_floor and not form.clips
        self._scoring = Scoring(form, self.rows, survey, shrinkage, free_floor)
        self._size: int | None = None  # set by `under_limits`
        self.n_events = survey.events
        self.floored = 0 if form.floor is None else survey.zeros
        self.origin = Origin(notes=(*notes, *survey.doubts))

    @classmethod
    def from_distributions(
        cls,
        priors: Any,
        target: Any,
        *,
        names: Sequence[str] | None = None,
        pool: str = "log-linear",
        floor: float | None = None,
        symbols: Sequence[Any] | None = None,
        scale: str | None = None,
    ) -> "Problem":
        """The paper's case: mix fixed distributions so as to match a target.

        A distribution with labels (a Series, a `Counter`, the result of `value_counts`) is matched
        to the others by them, and a symbol that it lacks has the count 0.

        Args:
            priors: (n, X) probabilities or counts, a mapping from names to distributions, or a
                data frame with a column for each.
            target: (X,) probabilities or counts.
            names: the models' names. From a mapping or a frame, they pick and order.
            pool: "log-linear" or "linear".
            floor: what an exact zero becomes; by default 1e-9, or 0 in the linear pool.
            symbols: the symbols' names, in the order of any distribution that has no labels.
            scale: how the priors are written, as for `from_predictions`.

        Returns:
            A problem of one event, whose loss is the cross-entropy from the target.

        >>> from collections import Counter
        >>> priors = {"first": Counter("aaab"), "second": Counter("bbba")}
        >>> problem = Problem.from_distributions(priors, Counter("ba"))
        >>> problem.symbols, round(problem.loss([0.5, 0.5]), 4)
        (('a', 'b'), 0.6931)
        """
        given, counts = gather_distributions(priors, target, names, symbols, scale)
        values = given.values
        if (
            counts is None
            or values.ndim != 2
            or counts.shape != values.shape[1:]
            or not counts.size
        ):
            raise InputError(
                "priors need shape (models, symbols) and the target (symbols,), "
                f"not {values.shape} and {getattr(counts, 'shape', ())}"
            )
        target_form = PredictionForm("distributions", pool, inputs.probabilities_or_counts(counts))
        try:
            RowChecker(target_form, ["target"], Rows(counts[None, None]), 0).check()
        except BadValue as error:
            raise InputError(f"the target: {error.fault.partition(';')[0]}") from None
        form = PredictionForm(
            "distributions", pool, scale or inputs.probabilities_or_counts(values), floor
        )
        rows = Rows(values[None], (counts / counts.sum(dtype=np.float64))[None])
        return cls(form, rows, given.names, given.symbols.names)

    @classmethod
    def from_predictions(
        cls,
        predictions: Any,
        outcomes: Any,
        *,
        names: Sequence[str] | None = None,
        pool: str = "log-linear",
        floor: float | None = None,
        symbols: Sequence[Any] | None = None,
        sample_weight: Any = None,
        scale: str = "probability",
        shrinkage: Strength = "auto",
        impossible: Literal["drop"] | None = None,
    ) -> "Problem":
        """Mix models' predictions for events that they were not trained on.

        Frames and Series may be pandas', Polars' or Arrow's. Their columns are matched to the
        symbols by name, and pandas' rows to each other by their index.

        Args:
            predictions: (T, n, X) values, or (T, n) for the chance of the second of two symbols.
                Or a frame with a column for each model, or a mapping from each model's name to
                its (T, X) or (T,) array or frame.
            outcomes: (T,) labels or positions of symbols; or (T, X) one-hot rows, shares or counts
                of votes. Beside (T, n) predictions they may be the second symbol's shares.
            names: the models' names. From a mapping or a frame, they pick and order.
            pool: "log-linear" or "linear".
            floor: what an exact zero becomes. If it is given, shrinkage chooses none.
            symbols: the symbols' names, in the order of any predictions that have no labels.
            sample_weight: (T,) weights of the events. Only their ratios matter.
            scale: "probability", "percent", "counts", "odds", "logit", "log", "log2", "log10", or
                "nats" or "bits" for surprisals.
            shrinkage: how strongly weights are held together, so that they hold on new events.
                "auto" chooses that and the floor from the data in the log-linear pool, and is 0 in
                the linear one. "cv" chooses it in either pool by five folds, which keep the
                problem's groups together. 0 gives the plain loss.
            impossible: "drop" leaves out events whose outcome every model gives probability 0.

        Returns:
            A problem whose loss is the mean of −ln p(outcome).

        >>> rain = {"radar": [0.9, 0.2, 0.6], "almanac": [0.5, 0.5, 0.4]}
        >>> seen = ["wet", "dry", "wet"]
        >>> problem = Problem.from_predictions(rain, seen, symbols=["dry", "wet"], pool="linear")
        >>> problem.single_losses.round(3)
        array([0.28 , 0.768])
        """
        given = gather_events(predictions, "predictions", names, symbols)
        values = given.values
        if values.ndim not in (2, 3):
            raise InputError(
                "predictions need shape (events, models, symbols) or (events, models), "
                f"not {values.shape}"
            )
        kind: Kind = "binary" if values.ndim == 2 else "symbols"
        happened, known = read_outcomes(outcomes, given)
        # A whole frame is easily passed beside one of its own columns.
        if names is None and given.names and as_frame(predictions, "predictions") is not None:
            refuse_copies(values, happened, given.names, "drop it, or pick the models with names=")
        return cls(
            PredictionForm(kind, pool, scale, floor),
            Rows(values, happened, _sample_weight(sample_weight, len(values), given.order)),
            given.names,
            known.names,
            shrinkage=shrinkage,
            impossible=impossible,
            free_floor=floor is None,
            row_labels=given.order.index,
        )

    @classmethod
    def from_likelihoods(
        cls,
        likelihoods: Any,
        *,
        names: Sequence[str] | None = None,
        pool: str = "linear",
        floor: float | None = None,
        sample_weight: Any = None,
        scale: str = "probability",
        shrinkage: Strength = "auto",
        impossible: Literal["drop"] | None = None,
    ) -> "Problem":
        """Mix models of which only the probability, or the density, of what happened is known.

        Args:
            likelihoods: (T, n) values, a frame with a column for each model, or a mapping from
                each model's name to its (T,) values. The other arguments are `from_predictions`'.

        Returns:
            A problem in the linear pool. The log-linear one would need whole distributions.

        >>> problem = Problem.from_likelihoods({"a": [1, 3], "b": [2, 2]}, scale="bits")
        >>> round(problem.loss({"a": 0.5, "b": 0.5}), 4)
        1.3274
        """
        given = gather_events(likelihoods, "likelihoods", names, None)
        values = given.values
        if values.ndim != 2:
            raise InputError(f"likelihoods need shape (events, models), not {values.shape}")
        return cls(
            PredictionForm("likelihoods", pool, scale, floor),
            Rows(values, None, _sample_weight(sample_weight, len(values), given.order)),
            given.names,
            shrinkage=shrinkage,
            impossible=impossible,
            row_labels=given.order.index,
        )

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

        Args:
            data: the bytes to compress.
            contexts: a count up to 256, or names ("order2", "sparse-1-3"), or lists of lags.
            names: the models' names; by default the contexts'.
            pool: "log-linear" or "linear".
            sample_weight: a weight for each bit.

        Returns:
            A problem with an event for each bit, the highest of a byte first.

        >>> Problem.from_bytes(b"abracadabra", ["order0", "order1"])
        Problem(2 models, 88 events, log-linear pool)
        """
        try:
            data = memoryview(data).tobytes()
        except TypeError:
            raise InputError(f"data must be bytes, not {type(data).__name__}") from None
        chosen = choose_contexts(contexts)
        own_names = [context_name(lags) for lags in chosen]
        logits, bits = predict_bits(data, chosen)
        rows = Rows(logits, bits, _sample_weight(sample_weight, len(bits), RowOrder()))
        problem = cls(
            PredictionForm("binary", pool, "logit"), rows, own_names if names is None else names
        )
        return problem.with_origin(layout={"contexts": own_names})

    @property
    def plain_form(self) -> PredictionForm:
        """How the predictions were declared, before any floor was chosen."""
        return self._scoring.plain_form

    @property
    def form(self) -> PredictionForm:
        """How the predictions are read, with the floor that is in force."""
        return self._scoring.tuning.form

    @property
    def shrinkage(self) -> float:
        """The strength γ of the penalty that is in force; 0 if there is none."""
        return self._scoring.within(self._size).strength

    @property
    def objective(self) -> Objective:
        """What a fit minimises: the loss plus the shrinkage."""
        return self._scoring.objective(self._size)

    @property
    def single_losses(self) -> Floats:
        """Each model's loss alone, on its predictions as they were given."""
        return self._scoring.plain_baselines[0]

    @property
    def floored_losses(self) -> Floats:
        """Each model's loss alone under the floor in force: the paper's E_μ[η_i]."""
        return self._scoring.baselines[0]

    @property
    def equal_loss(self) -> float:
        """The loss with every weight at 1/n, on the predictions as they were given."""
        return self._scoring.plain_baselines[1]

    @property
    def pool(self) -> str:
        return self.plain_form.pool

    @property
    def n_models(self) -> int:
        return len(self.names)

    @property
    def groups(self) -> tuple[str, ...] | None:
        """The names of the events' groups, in order; None if there are no groups."""
        labels = self.origin.groups
        return None if labels is None else Groups.of(labels, in_time=False).names

    def __repr__(self) -> str:
        return f"Problem({self.n_models} models, {self.n_events:,} events, {self.pool} pool)"

    def with_origin(self, **changes: Any) -> "Problem":
        """The same problem with some fields of its `Origin` replaced."""
        if changes.get("groups") is not None:
            changes["groups"] = self._per_event(changes["groups"], "groups")
        problem = copy(self)
        if "groups" in changes:
            problem._scoring = self._scoring.grouped(changes["groups"])
        problem.origin = replace(self.origin, **changes)
        return problem

    def _per_event(self, value: Any, what: str) -> Stored:
        """Values for the events that are left, from those or from all that were given."""
        kept, labels, events = self._kept, self._row_labels, len(self.rows.values)
        if kept is not None and np.shape(value)[:1] != (events,):
            return np.asarray(inputs.per_event(value, what, len(kept), RowOrder(labels)))[kept]
        return np.asarray(inputs.per_event(value, what, events, RowOrder(self._labels_left())))

    def _labels_left(self) -> Any:
        labels = self._row_labels
        return labels if labels is None or self._kept is None else labels[self._kept]

    def loss(self, weights: ArrayLike | Mapping[str, float]) -> float:
        """The mean cross-entropy in nats, under the floor in force and without the shrinkage.

        Args:
            weights: one for each model, or a mapping or a Series by name, which may leave out 0s.
        """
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
        shares = pooled and self.plain_form.pooling.sums_to_one
        if shares and (vector.min() < 0 or abs(vector.sum() - 1) > 1e-6):
            raise InputError("a linear pool's weights must not be negative, and must sum to 1")
        return vector

    def under_limits(self, size: int) -> "Problem":
        """The problem as a mixture of about `size` of its models should be fitted."""
        problem = copy(self)
        problem._size = max(size, 1) if size < self.n_models else None
        return problem

    def floored_as(self, fitted: PredictionForm, shrinkage: float = 0) -> "Problem":
        """These events as weights that were fitted under another form must see them.

        Nothing is chosen from them. A floor chosen with the weights is part of the mixture.
        """
        problem, form = copy(self), self.plain_form
        if fitted.floor is not None and (fitted.clips or form.floor == form.pooling.default_floor):
            form = replace(form, floor=fitted.floor, clips=fitted.clips)
        problem._scoring = replace(
            self._scoring,
            plain_form=form,
            strength=shrinkage,
            free_floor=False,
            rivals_form=self._scoring.rivals_form or self.plain_form,
        )
        return problem

    def select(self, names: Sequence[str]) -> "Problem":
        """The problem with only some models. Their predictions are copied.

        Args:
            names: the models to keep, in their new order.

        >>> Problem.from_bytes(b"abracadabra", 4).select(["order2", "order0"]).names
        ('order2', 'order0')
        """
        names = inputs.as_names(names)
        models, layout = inputs.positions(names, self.names, "the problem"), self.origin.layout
        if "contexts" in layout:
            layout = {**layout, "contexts": [layout["contexts"][i] for i in models]}
        rows = self.rows.of_models(models)
        origin = replace(self.origin, layout=layout, source=None)
        part = self._part(rows, names, self._row_labels, origin)
        part._kept = self._kept
        return part

    def subset(self, events: slice | Ints | Bools) -> "Problem":
        """The problem with only some events. Their predictions are not copied.

        Shrinkage and the floor are chosen anew, from those events alone.

        Args:
            events: a slice, positions, or a mask.

        >>> Problem.from_bytes(b"abracadabra", 4).subset(slice(16))
        Problem(4 models, 16 events, log-linear pool)
        """
        labels, groups = self._labels_left(), self.origin.groups
        index = events if isinstance(events, slice) else _positions(events, len(self.rows.values))
        origin = replace(self.origin, groups=None if groups is None else groups[index])
        return self._part(
            self.rows.subset(index), self.names, None if labels is None else labels[index], origin
        )

    def split(self, holdout: float = 0.2, groups: Any = None) -> tuple["Problem", "Problem"]:
        """Hold out the last events, or the last groups of them.

        Groups that are numbers or dates go by value, and others as they first appear.

        Args:
            holdout: the share of the events, or of the groups, to hold out.
            groups: a label for each event; by default those that were read with the problem.

        Returns:
            The problem to fit, and the one held out.

        >>> problem = Problem.from_likelihoods([[0.2, 0.4], [0.9, 0.1], [0.5, 0.6]])
        >>> fitted, held = problem.split(1 / 3, groups=["2025-01-18", "2025-01-25", "2025-01-11"])
        >>> held.groups
        ('2025-01-25',)
        """
        if not is_between(0, holdout, 1):
            raise InputError(f"holdout must be a share between 0 and 1, not {holdout!r}")
        problem = self if groups is None else self.with_origin(groups=groups)
        if problem.origin.groups is None:
            cut = _cut(len(self.rows.values), holdout, "events")
            return self.subset(slice(cut)), self.subset(slice(cut, None))
        ordered = Groups.of(problem.origin.groups)
        held = ordered.of_events >= _cut(len(ordered.names), holdout, "groups")
        return problem.subset(~held), problem.subset(held)

    def _part(self, rows: Rows, names: Sequence[str], row_labels: Any, origin: Origin) -> "Problem":
        part = Problem(
            self.plain_form,
            rows,
            names,
            self.symbols,
            shrinkage=self._scoring.strength,
            free_floor=self._scoring.free_floor,
            row_labels=row_labels,
        )
        part.origin, part._scoring = origin, part._scoring.grouped(origin.groups)
        return part


def _positions(events: Ints | Bools, count: int) -> Ints:
    try:
        return np.arange(count)[events].ravel()
    except IndexError as error:
        raise InputError(f"these are not events of the problem: {error}") from None


def _cut(count: int, holdout: float, what: str) -> int:
    if count < 2:
        raise InputError(f"holding out needs at least two {what}, and there is one")
    return count - min(max(round(count * holdout), 1), count - 1)


def _sample_weight(value: Any, events: int, order: RowOrder) -> Stored | None:
    if value is None:
        return None
    return inputs.numbers(
        inputs.per_event(value, "sample weights", events, order), "sample weights"
    )
