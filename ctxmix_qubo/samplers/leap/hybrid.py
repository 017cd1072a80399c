"""`hybrid`: Leap's hybrid solver for binary quadratic models."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ctxmix_qubo.qubo.qubo import Qubo
from ctxmix_qubo.samplers.base import QuboRun, require_counts
from ctxmix_qubo.samplers.leap.account import connected
from ctxmix_qubo.samplers.leap.jobs import LeapSampler, Ledger
from ctxmix_qubo.samplers.leap.service import Service
from ctxmix_qubo.support.errors import InputError, require_positive
from ctxmix_qubo.support.files import Json
from ctxmix_qubo.support.options import option

if TYPE_CHECKING:
    import dimod


@dataclass(frozen=True, kw_only=True)
class Hybrid(LeapSampler):
    name = "hybrid"

    time_limit: float | None = option(None, "for each job (default: the minimum)", "SECONDS")
    max_jobs: int = option(2, "the most jobs to submit", "N")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_counts(self)
        if self.time_limit is not None:
            require_positive("time_limit", self.time_limit)

    @contextmanager
    def start(self, seed: int) -> Iterator["_HybridRun"]:
        from dwave.system import LeapHybridSampler

        config = {**self.config, **self.account} | ({"solver": self.solver} if self.solver else {})
        with (
            connected(LeapHybridSampler, config) as connection,
            Ledger(self, connection, connection.opened.solver) as ledger,
        ):
            yield _HybridRun(self, connection.opened, connection.service, ledger)


class _HybridRun(QuboRun):
    def __init__(self, options: Hybrid, sampler: Any, service: Service, ledger: Ledger) -> None:
        self._options, self._sampler, self._service = options, sampler, service
        self._ledger, self._jobs = ledger, 0

    @property
    def exhausted(self) -> bool:
        return self._jobs >= self._options.max_jobs

    def _time_limit(self, qubo: Qubo) -> float:
        least = float(self._sampler.min_time_limit(qubo.bqm))
        if (self._options.time_limit or least) < least:
            raise InputError(
                f"{self._sampler.solver.name} needs a time_limit of at least {least:g} s for "
                f"{qubo.num_variables} variables"
            )
        most = 3600 * self._sampler.properties.get("maximum_time_limit_hrs", 24)
        if (self._options.time_limit or least) > most:
            raise InputError(
                f"{self._sampler.solver.name} takes a time_limit of at most {most:g} s"
            )
        return float(self._options.time_limit or least)

    def sample(self, qubo: Qubo) -> "dimod.SampleSet":
        parameters = {"time_limit": self._time_limit(qubo)}
        self._ledger.begin_step(qubo)
        with qubo.bqm.to_file() as model:
            upload = self._service.upload(model.read(), self._options.timeout)
        self._jobs += 1
        request = {"type": "bqm", "data": {"format": "ref", "data": upload}, "params": parameters}
        return self._ledger.run([(request, None)])

    def estimate(self, qubo: Qubo) -> Json:
        seconds, jobs = self._time_limit(qubo), self._options.max_jobs
        return {
            "solver": self._sampler.solver.name,
            "jobs_per_step": 1,
            "max_jobs": jobs,
            "charged_seconds_per_step": seconds,
            "charged_seconds_at_most": seconds * jobs,
        }

    def details(self) -> Json:
        return self._ledger.details()
