"""The one result type."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from ctxmix_qubo.loss.form import Form
from ctxmix_qubo.problem import Problem, inputs
from ctxmix_qubo.problem.contexts import choose_contexts, predict_bits
from ctxmix_qubo.problem.measures import Estimate, Information, estimates, information
from ctxmix_qubo.problem.mixing import mix
from ctxmix_qubo.support import files
from ctxmix_qubo.support.arrays import Floats
from ctxmix_qubo.support.errors import InputError, require_instance
from ctxmix_qubo.support.files import Json, PathLike
from ctxmix_qubo.support.text import csv_text


@dataclass(frozen=True)
class Baselines:
    """Losses of the simple alternatives. The first two ignore the grid and the constraints."""

    best_single_name: str
    best_single: float
    equal: float
    rounding: float | None = None  # the continuous optimum, rounded to a feasible grid point
    continuous: float | None = None


@dataclass(frozen=True)
class Search:
    """How the weights were found."""

    reduction: str
    sampler: str
    encoding: str | None = None
    variables: int | None = None
    auxiliary: int | None = None
    steps: int = 0  # calls of the sampler
    reads: int = 0
    valid_share: float | None = None  # of the reads: well-formed codes that meet the constraints
    sampler_loss: float | None = None  # the best raw read, before any classical step
    reached_ground_state: bool | None = None  # known only for a table
    details: Json = field(default_factory=dict)  # what the reduction and the sampler add


@dataclass(frozen=True)
class HeldOut:
    """Losses on events that were not fitted. A gain is a rival's loss less the mixture's."""

    events: int
    mixture: Estimate
    best_single: Estimate
    equal: Estimate
    gain_over_best_single: Estimate
    gain_over_equal: Estimate


@dataclass(frozen=True, eq=False)
class Solution:
    """Weights and what is known about them. Losses are in nats per event.

    `loss`, `lam` and `baselines` are None only for samples that were decoded without their data.
    """

    names: tuple[str, ...]
    weights: Floats
    form: Form
    loss: float | None = None
    lower_bound: float | None = None
    lam: float | None = None  # the mean of −ln Z
    baselines: Baselines | None = None
    search: Search | None = None
    at_grid_end: tuple[str, ...] = ()  # models whose weight a wider grid might change
    symbols: tuple[str, ...] | None = None
    events: int | None = None
    floored: int = 0
    layout: Json = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        problem: Problem,
        weights: Floats,
        *,
        loss: float | None = None,
        rounding: float | None = None,
        continuous: float | None = None,
        **fields: Any,
    ) -> "Solution":
        """`weights` beside the baselines. Their loss is computed unless it is given."""
        singles, equal_loss = problem.single_losses, problem.equal_loss
        loss = problem.loss(weights) if loss is None else loss
        best = int(singles.argmin())
        return cls(
            names=problem.names,
            weights=weights + 0.0,  # a copy, without negative zeros
            form=problem.form,
            loss=loss,
            lam=0.0 if problem.pool == "linear" else float(weights @ singles) - loss,
            baselines=Baselines(
                problem.names[best], float(singles[best]), equal_loss, rounding, continuous
            ),
            symbols=problem.symbols,
            events=problem.n_events,
            floored=problem.floored,
            layout=problem.origin.layout,
            notes=problem.origin.notes,
            **fields,
        )

    @property
    def pool(self) -> str:
        return self.form.pool

    @property
    def omega(self) -> Floats:
        """The paper's ω. In the log-linear pool it multiplies −ln p, so it is −weights."""
        return self.weights if self.pool == "linear" else 0.0 - self.weights

    @property
    def named_weights(self) -> dict[str, float]:
        return dict(zip(self.names, self.weights.tolist(), strict=True))

    def __repr__(self) -> str:
        return f"Solution(weights={self.named_weights}, loss={self.loss})"

    def with_notes(self, *notes: str) -> "Solution":
        return replace(self, notes=(*self.notes, *notes))

    def predict(self, predictions: Any, *, scale: str | None = None) -> Floats:
        """The mixture's probabilities for new predictions, shaped and scaled as when fitted.

        A problem, a mapping or a data frame is matched by name. Weights that were fitted on bytes
        take bytes.
        """
        if isinstance(predictions, Problem):
            form, weights = predictions.form, self._weights_for(predictions)
            mixture = mix(form, predictions.names, predictions.rows.values, weights)
            return mixture[0] if form.kind == "distributions" else mixture
        form = replace(self.form, scale=scale or self.form.scale)
        used = np.flatnonzero(self.weights) if self.weights.any() else np.arange(len(self.names))
        if isinstance(predictions, bytes | bytearray) and "contexts" in self.layout:
            contexts = choose_contexts([self.layout["contexts"][i] for i in used])
            logits, _ = predict_bits(bytes(predictions), contexts)
            return mix(self.form, [self.names[i] for i in used], logits, self.weights[used])
        if inputs.labels_of(predictions) is None:
            used = np.arange(len(self.names))
        names = [self.names[i] for i in used]
        one = form.kind == "distributions"
        values, _ = inputs.stack_models(predictions, "the predictions", 0 if one else 1, names)
        if one and scale is None and form.scale in ("probability", "counts"):
            form = replace(form, scale=inputs.probabilities_or_counts(values))
        if one and values.ndim == 2:
            return mix(form, names, values[None], self.weights[used])[0]
        return mix(form, names, values, self.weights[used])

    def score(self, problem: Problem) -> float:
        """The loss on another problem, whose models are matched by name."""
        weights = self._weights_for(problem)
        return problem.loss(weights)

    def held_out(self, problem: Problem) -> HeldOut:
        """Score events that were not fitted, beside equal weights and the best fitted model."""
        if self.baselines is None:
            raise InputError("these weights were decoded without data, so they have no baselines")
        rivals = [{self.baselines.best_single_name: 1.0}, dict.fromkeys(self.names, 1.0)]
        vectors = [self._weights_for(problem)] + [
            problem.weight_vector({name: 1 / len(rival) for name in rival}) for rival in rivals
        ]
        return HeldOut(problem.n_events, *estimates(problem, np.array(vectors)))

    def information(self, problem: Problem) -> Information:
        """The paper's τ and Δτ, equations (5) to (7), and D, equation (8)."""
        return information(problem, self._weights_for(problem))

    def _weights_for(self, problem: Problem) -> Floats:
        require_instance("problem", problem, Problem)
        if problem.pool != self.pool:
            raise InputError(
                f"the weights are for the {self.pool} pool, but the problem has the "
                f"{problem.pool} pool; build it with pool={self.pool!r}"
            )
        return problem.weight_vector(self.named_weights)

    def to_dict(self) -> Json:
        return {
            "weights": self.named_weights,
            "loss": self.loss,
            "lower_bound": self.lower_bound,
            "omega": dict(zip(self.names, self.omega.tolist(), strict=True)),
            "lam": self.lam,
            **asdict(self.form),
            "baselines": self.baselines and asdict(self.baselines),
            "search": self.search and asdict(self.search),
            "at_grid_end": self.at_grid_end,
            "symbols": self.symbols,
            "events": self.events,
            "floored": self.floored,
            "layout": self.layout,
            "notes": self.notes,
            # JSON tools may sort keys, and unnamed predictions are matched by position.
            "names": self.names,
        }

    @classmethod
    def from_dict(cls, saved: Json) -> "Solution":
        names = tuple(saved["names"])
        weights = np.array([float(saved["weights"][name]) for name in names])
        if not np.isfinite(weights).all():
            raise ValueError("a weight is not a finite number")
        baselines, search = saved["baselines"], saved["search"]
        losses = ("best_single", "equal", "rounding", "continuous")
        return cls(
            names=names,
            weights=weights,
            form=Form(saved["kind"], saved["pool"], saved["scale"], saved["floor"]),
            **_numbers(saved, ("loss", "lower_bound", "lam")),
            baselines=baselines and Baselines(**baselines | _numbers(baselines, losses)),
            search=search and Search(**search | _numbers(search, ("sampler_loss",))),
            at_grid_end=tuple(saved["at_grid_end"]),
            symbols=saved["symbols"] and tuple(saved["symbols"]),
            events=saved["events"],
            floored=saved["floored"],
            layout=saved["layout"],
            notes=tuple(saved["notes"]),
        )

    def to_csv(self) -> str:
        """The weights as `model_id,weight`."""
        return csv_text([("model_id", "weight"), *self.named_weights.items()])

    def save(self, path: PathLike) -> None:
        """Write versioned JSON. If that fails, a file that was already there stays whole."""
        files.write_document(path, "solution", self.to_dict())


def _numbers(saved: Json, keys: Sequence[str]) -> Json:
    """Read fields in which infinity is saved as a string."""
    return {key: None if saved[key] is None else float(saved[key]) for key in keys}


def load(path: PathLike) -> Solution:
    """Read what `Solution.save` or `ctxmix-qubo fit -o` wrote."""
    with files.reading_document(path, "solution") as saved:
        return Solution.from_dict(saved)
