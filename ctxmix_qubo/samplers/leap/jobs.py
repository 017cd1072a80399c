"""The life of a fit's jobs: recorded, submitted, awaited, and collected later if need be."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from ctxmix_qubo.qubo.qubo import Qubo
from ctxmix_qubo.samplers.base import Sampler
from ctxmix_qubo.samplers.leap.account import Connection, connected
from ctxmix_qubo.samplers.leap.chip import Placement
from ctxmix_qubo.samplers.leap.record import Job, Record, new_record_path
from ctxmix_qubo.samplers.leap.service import Service, Status
from ctxmix_qubo.support.errors import CtxmixError, SamplerError, require_positive
from ctxmix_qubo.support.files import Json, PathLike
from ctxmix_qubo.support.options import option

if TYPE_CHECKING:
    import dimod


@dataclass(frozen=True)
class LeapSampler(Sampler):
    """The options that Leap's solvers share."""

    metered = paid = True

    solver: str | None = option(None, "a Leap solver (default: Ocean's choice)", "NAME")
    profile: str | None = option(None, "a profile in Ocean's config file", "NAME", kw_only=True)
    region: str | None = option(None, "a Leap region", "NAME", kw_only=True)
    timeout: float = option(600, "the longest wait for a round's jobs", "SECONDS", kw_only=True)
    record: PathLike | None = option(
        None, "where to record the jobs (default: in leap-jobs/)", "FILE", kw_only=True
    )
    # More arguments for Ocean's `Client.from_config`. They may hold a token, so are never shown.
    config: Mapping[str, Any] = field(default_factory=dict, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        require_positive("timeout", self.timeout)

    @property
    def account(self) -> Json:
        return {key: getattr(self, key) or self.config.get(key) for key in ("profile", "region")}


class Ledger:
    """One fit's jobs. Its record is created with the first of them."""

    def __init__(self, options: LeapSampler, connection: Connection, solver: Any) -> None:
        self._options, self._solver = options, solver
        self._service, self._account = connection.service, connection.account
        self._record: Record | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Whatever ends a fit early, say how to get at the work that has been paid for."""
        record = self._record
        if error is None or record is None or record.recovery in str(error):
            return
        if any((job.id and job.state != "failed") or job.open for job in record.jobs):
            advice = f"From the jobs already sent, {record.recovery}"
            if isinstance(error, CtxmixError):
                error.args = (f"{error}. {advice}",)
            else:
                error.add_note(advice)

    def begin_step(self, qubo: Qubo) -> None:
        if self._record is None:
            options = self._options
            path = new_record_path(options.record, qubo, options.name)
            source = qubo.problem.origin.source
            self._record = Record(
                path, options.name, str(self._solver.identity), self._account, source
            )
        self._record.decoders.append(qubo)

    def run(self, requests: Sequence[tuple[Json, Placement | None]]) -> "dimod.SampleSet":
        """Submit the step's jobs, and wait for them all."""
        record, jobs = self._record, []
        assert record is not None
        for request, placement in requests:
            job = record.add_job(placement, request["params"].get("time_limit"))
            request = request | {"solver": self._solver.identity.dict()}
            status = self._service.submit(request, job.label)
            if status.id and status.remark:
                record.notes.append(status.remark)
            record.update(job, status)
            if status.id is None:
                advice = f". If it did, {record.recovery}" if job.open else ""
                raise SamplerError(f"{status.remark}{advice}")
            jobs.append(job)
        deadline = time.monotonic() + self._options.timeout
        for job in jobs:
            if reason := _await(self._service, record, job, deadline):
                raise SamplerError(f"{reason}. Later, {record.recovery}")
        for job in jobs:
            if job.state == "failed":
                raise SamplerError(job.error)
        return record.reads(jobs[0].step)

    def details(self) -> Json:
        return self._record.details() if self._record else {"jobs": 0}


def collect(
    record: Record, timeout: float, config: Mapping[str, Any]
) -> list[tuple[Qubo, "dimod.SampleSet"]]:
    """Each step's decoder and reads. A job that cannot be had does not hold back the others."""
    require_positive("timeout", timeout)
    notes = _await_open_jobs(record, timeout, config)
    notes += [job.error for job in record.jobs if job.error]
    steps = [(decoder, record.reads(step)) for step, decoder in enumerate(record.decoders)]
    if all(reads is None for _, reads in steps):
        raise SamplerError(f"{record.path} has no answer: {notes[0]}")
    record.notes += notes
    return [(decoder, reads) for decoder, reads in steps if reads is not None]


def _await_open_jobs(record: Record, timeout: float, config: Mapping[str, Any]) -> list[str]:
    """Why some are still open. Leap is contacted only if there is one to wait for."""
    waiting = [job for job in record.jobs if job.open]
    if not waiting:
        return []
    from dwave.cloud import Client

    with connected(Client.from_config, config, record.account) as connection:
        deadline = time.monotonic() + timeout
        reasons = [_await(connection.service, record, job, deadline) for job in waiting]
    return [reason for reason in reasons if reason]


def _await(service: Service, record: Record, job: Job, deadline: float) -> str | None:
    """Record how the job ends, or say why it is still open. Its own time limit comes on top."""
    if not job.open:
        return None
    if job.id is None:
        found = service.find(job.label)
        if found is None:
            return f"could not ask Leap for the job labelled {job.label!r}"
        if not found:
            return (
                f"Leap has no job labelled {job.label!r} for this token; if that is the token of "
                "the fit, and none turns up, delete the record to start afresh"
            )
        record.update(job, Status("submitted", found[0]))
    assert job.id is not None
    status = service.wait(job.id, deadline + max((job.due or 0) - time.time(), 0))
    record.update(job, status)
    return status.remark if job.open else None
