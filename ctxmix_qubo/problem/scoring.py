"""What a problem works out about its events, each thing once and only when it is asked for."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from ctxmix_qubo.loss.events import Events, events_of
from ctxmix_qubo.loss.form import PredictionForm
from ctxmix_qubo.loss.objective import Objective
from ctxmix_qubo.loss.rows import Rows
from ctxmix_qubo.problem.cross_validation import validated_strength
from ctxmix_qubo.problem.survey import Survey
from ctxmix_qubo.problem.tuning import CHOSEN, Strength, Tuning, tune
from ctxmix_qubo.support.arrays import Floats, Stored
from ctxmix_qubo.support.parallel import serial_blas


@dataclass(frozen=True, eq=False)
class Scoring:
    """Copies of a problem that differ only in their notes or their limits share one of these."""

    plain_form: PredictionForm
    rows: Rows
    survey: Survey
    strength: Strength
    free_floor: bool
    groups: Stored | None = None
    rivals_form: PredictionForm | None = None  # as given, if `plain_form` has a fit's floor
    _objectives: dict[Tuning, Objective] = field(default_factory=dict, init=False)

    def grouped(self, groups: Stored | None) -> "Scoring":
        """Only validation heeds groups, so any other choice stands."""
        return replace(self, groups=groups) if self.strength == "cv" else self

    @cached_property
    def tuning(self) -> Tuning:
        events = self.survey.effective_events
        with serial_blas():
            if self.strength != "cv":
                return tune(self.plain_form, self.rows, events, self.strength, self.free_floor)
            form = tune(self.plain_form, self.rows, events, "auto", self.free_floor).form
            return Tuning(form, validated_strength(form, self.rows, events, self.groups))

    def within(self, size: int | None) -> Tuning:
        """The tuning for a mixture of about `size` models, or of all."""
        if size is None or not self.strength or not self.plain_form.pooling.exponential:
            return self.tuning
        return self.tuning.for_few(size, self.rows.values.shape[1], self.strength in CHOSEN)

    def objective(self, size: int | None) -> Objective:
        tuning = self.within(size)
        if tuning not in self._objectives:
            penalty = tuning.shrinkage(self._events.n_models, self.survey.effective_events)
            self._objectives[tuning] = Objective(self._events, penalty)
        return self._objectives[tuning]

    @cached_property
    def baselines(self) -> tuple[Floats, float]:
        """Each model's loss alone, and that of equal weights, under the floor in force."""
        return self.objective(None).baseline_losses()

    @cached_property
    def plain_baselines(self) -> tuple[Floats, float]:
        """The same as given. A floor that suits the mixture would handicap its rivals."""
        form = self.rivals_form or self.plain_form
        if "tuning" in vars(self) and self.tuning.form == form:
            return self.baselines
        return Objective(self._read_as(form)).baseline_losses()

    @cached_property
    def _events(self) -> Events:
        return self._read_as(self.tuning.form)

    def _read_as(self, form: PredictionForm) -> Events:
        return events_of(form if self.survey.zeros else form.without_zeros(), self.rows)
