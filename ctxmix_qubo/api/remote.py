"""Before and after paid work: `dry_run` and `fetch`."""

from collections.abc import Mapping, Sequence
from typing import Any

from ctxmix_qubo.api.plan import Plan, ReductionLike
from ctxmix_qubo.problem import Problem
from ctxmix_qubo.qubo.decoding import best_solution, task_for
from ctxmix_qubo.qubo.model import Model, Reads
from ctxmix_qubo.qubo.qubo import Qubo
from ctxmix_qubo.qubo.reductions.base import Backend, Best, Reduction, Rounds
from ctxmix_qubo.samplers.base import Run
from ctxmix_qubo.samplers.leap.jobs import collect
from ctxmix_qubo.samplers.leap.record import Record
from ctxmix_qubo.search.loop import Method, search
from ctxmix_qubo.search.proof import ProofLike, Prover
from ctxmix_qubo.solution import Solution
from ctxmix_qubo.space.constraints import Constraints
from ctxmix_qubo.space.space import GridLike
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.files import Json, PathLike
from ctxmix_qubo.support.parallel import serial_blas
from ctxmix_qubo.task import Task


@serial_blas()
def dry_run(
    problem: Problem,
    grid: GridLike | None = None,
    *,
    constraints: Constraints | None = None,
    encoding: str | None = None,
    reduction: ReductionLike = "auto",
    sampler: Any = "qpu",
    seed: int = 0,
) -> Json:
    """What `fit` with the same arguments would send and cost. Nothing is submitted."""
    plan = Plan.of(problem, grid, constraints, encoding, reduction, sampler)
    if not plan.sampler.uses_bits:
        raise InputError("a dry run describes a QUBO; name a sampler, such as qpu or qpu-sim")
    qubo = plan.first_qubo()
    with plan.sampler.start(seed) as run:
        estimate = run.estimate(qubo) if qubo.num_variables else {}
    return {"sampler": plan.sampler.label, **qubo.summary(), **estimate}


@serial_blas()
def fetch(
    record: PathLike,
    problem: Problem | None = None,
    *,
    timeout: float = 600,
    config: Mapping[str, Any] | None = None,
    proof: ProofLike = "auto",
) -> Solution:
    """Finish a Leap fit from its record. This waits for jobs, and never submits one.

    Args:
        record: the file that the fit wrote.
        problem: its data. With them the reads are scored and polished; without, the loss is None.
        timeout: the longest wait, in seconds.
        config: more arguments for Ocean's `Client.from_config`.
        proof: as for `fit`.
    """
    journal, prover = Record.load(record), Prover(proof)
    last = journal.decoders[-1]
    task = task_for(last, problem)
    if task and last.outline and abs(task.optimum.value - last.outline.continuous) > 1e-6:
        raise InputError(f"this problem's data are not those from which {record} was made")
    reads = [qubo.decode_all(samples) for qubo, samples in collect(journal, timeout, config or {})]
    if task is None:
        usable = [each for each in reads if each.valid.any()] or reads
        return best_solution(usable[-1], None, journal.sampler, journal.details())
    replay = _Replay(last, reads, journal.details())
    return search(task, Method(replay, Backend(), journal.sampler, not last.polish, prover), replay)


class _Replay(Reduction, Run):
    """Recorded rounds, played back to the search as both the reduction and the sampler."""

    def __init__(self, last: Qubo, reads: Sequence[Reads], details: Json) -> None:
        vars(self).update(name=last.reduction, cold=last.code.lam_levels is not None)
        self.polish, self._last, self._pending = last.polish, last, list(reads)
        self._details = details

    def rounds(self, task: Task, best: Best, backend: Backend) -> Rounds:
        while True:
            yield self._last

    def read(self, model: Model) -> Reads:
        return self._pending.pop(0)

    @property
    def exhausted(self) -> bool:
        return not self._pending

    def details(self) -> Json:
        return self._details
