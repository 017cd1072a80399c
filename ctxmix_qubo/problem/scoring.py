"""What a problem works out about its events, each thing once and only when it is asked for."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from ctxmix_qubo.loss.events import Events, events_of
from ctxmix_qubo.loss.form import PredictionForm
from ctxmix_qubo.loss.objective import Objective
from ctxmix_qubo.loss.rows import Rows
from ctxmix_qubo.problem.survey import Survey
from ctxmix_qubo.problem.tuning import Strength, Tuning, tune
from ctxmix_qubo.support.arrays import Floats
from ctxmix_qubo.support.parallel import serial_blas


@dataclass(frozen=True, eq=False)
class Scoring:
    """Copies of a problem that differ only in their notes or their limits share one of these."""

    plain_form: PredictionForm
    rows: Rows
    survey: Survey
    strength: Strength
    free_floor: bool
    _objectives: dict[Tuning, Objective] = field(default_factory=dict, init=False)

    @cached_property
    def tuning(self) -> Tuning:
        events = self.survey.effective_events
        with serial_blas():
            return tune(self.plain_form, self.rows, events, self.strength, self.free_floor)

    def within(self, size: int | None) -> Tuning:
        """The tuning for a mixture of about `size` models, or of all."""
        if size is None or not self.strength or not self.plain_form.pooling.exponential:
            return self.tuning
        # The strength for each model is what carries over from all of them to a few.
        share = size / self.rows.values.shape[1] if self.strength == "auto" else 1
        strength = self.tuning.strength * share
        return replace(self.tuning, strength=strength, few=True)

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
        if "tuning" in vars(self) and self.tuning.form == self.plain_form:
            return self.baselines
        return Objective(self._read_as(self.plain_form)).baseline_losses()

    @cached_property
    def _events(self) -> Events:
        return self._read_as(self.tuning.form)

    def _read_as(self, form: PredictionForm) -> Events:
        return events_of(form if self.survey.zeros else form.without_zeros(), self.rows)
