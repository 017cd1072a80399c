"""The life of a fit's jobs: recorded, submitted, awaited, and collected later if need be."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ctxmix_qubo.errors import SamplerError, require_positive
from ctxmix_qubo.files import Json, PathLike
from ctxmix_qubo.qubo.decoder import Decoder
from ctxmix_qubo.qubo.model import Qubo
from ctxmix_qubo.samplers.base import Sampler
from ctxmix_qubo.samplers.leap.chip import Placement
from ctxmix_qubo.samplers.leap.record import Record, new_record_path
from ctxmix_qubo.samplers.leap.service import Service, connected, failure

if TYPE_CHECKING:
    import dimod


@dataclass(frozen=True)
class LeapSampler(Sampler):
    """The options that Leap's solvers share."""

    metered = True

    solver: str | None = None  # a name; if None, Ocean's configuration or its default decides
    profile: str | None = field(default=None, kw_only=True)  # in Ocean's config file
    region: str | None = field(default=None, kw_only=True)
    timeout: float = field(default=600, kw_only=True)  # seconds to wait for each step's jobs
    record: PathLike | None = field(default=None, kw_only=True)  # in leap-jobs/ if None
    # More arguments for Ocean's `Client.from_config`. They may hold a token, so are never shown.
    config: Mapping[str, Any] = field(default_factory=dict, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        require_positive("timeout", self.timeout)

    @property
    def account(self) -> Json:
        return {key: getattr(self, key) or self.config.get(key) for key in ("profile", "region")}


class Ledger:
    """One fit's jobs. Its record is created with the first of them."""

    def __init__(self, options: LeapSampler, service: Service, solver: Any) -> None:
        self._options, self._service, self._solver = options, service, solver
        self._record: Record | None = None

    def begin_step(self, qubo: Qubo) -> None:
        if self._record is None:
            options = self._options
            path = new_record_path(options.record, qubo, options.name)
            source = qubo.problem.origin.source
            self._record = Record(
                path, options.name, str(self._solver.identity), options.account, source
            )
        self._record.decoders.append(qubo.decoder)

    def run(self, requests: Sequence[tuple[Json, Placement | None]]) -> "dimod.SampleSet":
        """Submit the step's jobs, and wait for them all."""
        record, jobs = self._record, []
        assert record is not None
        try:
            for request, placement in requests:
                jobs.append(record.add_job(placement))
                self._service.submit(
                    record, jobs[-1], request | {"solver": self._solver.identity.dict()}
                )
            deadline = time.monotonic() + self._options.timeout
            for job in jobs:
                self._service.wait(record, job, deadline)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f"Submitted jobs go on: {record.recovery}")
            raise
        for job in jobs:
            if job.state == "failed":
                raise failure(record, job)
        return record.reads(jobs[0].step)

    def details(self) -> Json:
        return self._record.details() if self._record else {"jobs": 0}


def collect(
    record: Record, timeout: float, config: Mapping[str, Any]
) -> list[tuple[Decoder, "dimod.SampleSet"]]:
    """Each step's decoder and reads. Leap is contacted only if some job is still open."""
    require_positive("timeout", timeout)
    if waiting := [job for job in record.jobs if job.open]:
        from dwave.cloud import Client

        deadline = time.monotonic() + timeout
        with connected(Client.from_config, record.account | dict(config)) as (_, service):
            for job in waiting:
                found = job.id or service.find(record, job)
                if found is None:
                    raise SamplerError(f"could not ask Leap for the job labelled {job.label!r}")
                if found:
                    service.wait(record, job, deadline)
    notes = [
        job.error or f"Leap has no job labelled {job.label!r}"
        for job in record.jobs
        if not job.answer
    ]
    steps = [(decoder, record.reads(step)) for step, decoder in enumerate(record.decoders)]
    if all(reads is None for _, reads in steps):
        raise SamplerError(f"{record.path} has no answer: {notes[0]}. Delete it to start afresh")
    record.notes += notes
    return [(decoder, reads) for decoder, reads in steps if reads is not None]
