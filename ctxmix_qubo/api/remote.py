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
from ctxmix_qubo.search.loop import Method, first_model, search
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
    """What `fit` with the same arguments would send and cost. Nothing is submitted.

    The arguments are `fit`'s. For `qpu` this asks Leap about its solvers, and rehearses the first
    job on a simulation of the chip.

    Returns:
        The first round's size and precision, its jobs, and their estimated seconds.

    >>> import ctxmix_qubo as cq
    >>> problem = cq.Problem.from_distributions({"a": [4, 1], "b": [1, 9]}, target=[2, 1])
    >>> facts = cq.dry_run(problem, reduction="window", sampler=cq.QpuSim(size=4, num_reads=20))
    >>> facts["variables"], facts["copies"], facts["jobs_per_step"]
    (2, 4, 1)
    """
    plan = Plan.of(problem, grid, constraints, encoding, reduction, sampler)
    if not (plan.sampler.uses_bits or plan.sampler.paid):
        raise InputError("a dry run describes a QUBO; name a sampler, such as qpu or qpu-sim")
    model = first_model(plan.task, plan.method.reduction, plan.method.backend)
    with plan.sampler.start(seed) as run:
        return {"sampler": plan.sampler.label, **run.estimate(model)}


@serial_blas()
def fetch(
    record: PathLike,
    problem: Problem | None = None,
    *,
    timeout: float = 600,
    profile: str | None = None,
    config: Mapping[str, Any] | None = None,
    proof: ProofLike = "auto",
) -> Solution:
    """Finish a Leap fit from its record. This waits for jobs, and never submits one.

    Args:
        record: the file that the fit wrote.
        problem: its data. With them the reads are scored and polished; without, the loss is None.
        timeout: the longest wait in seconds, past a hybrid job's time limit.
        profile: in Ocean's config file, if not the fit's own.
        config: more arguments for Ocean's `Client.from_config`.
        proof: as for `fit`.

    Returns:
        The solution from all the reads that could be had. Its details name any that could not.
    """
    journal, prover = Record.load(record), Prover(proof)
    last = journal.decoders[-1]
    task = task_for(last, problem)
    if task and last.outline and abs(task.optimum.value - last.outline.continuous) > 1e-6:
        raise InputError(f"this problem's data are not those from which {record} was made")
    steps = collect(journal, timeout, {"profile": profile, **(config or {})})
    if task is None:
        usable = [(qubo, reads) for qubo, reads in steps if reads.valid.any()] or steps
        return best_solution(*usable[-1], None, journal.saved.sampler, journal.details())
    replay = _Replay(last, [reads for _, reads in steps], journal.details())
    method = Method(replay, Backend(), journal.saved.sampler, not last.polish, prover)
    return search(task, method, replay)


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
