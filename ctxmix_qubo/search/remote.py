"""Before and after paid work: `dry_run` and `fetch`."""

from collections.abc import Mapping
from typing import Any

from ctxmix_qubo.problem import Problem
from ctxmix_qubo.samplers.leap.jobs import collect
from ctxmix_qubo.samplers.leap.record import Record
from ctxmix_qubo.samplers.levels import Levels
from ctxmix_qubo.search.api import first_qubo
from ctxmix_qubo.search.plan import Plan, Reduction
from ctxmix_qubo.search.proposers import Replay
from ctxmix_qubo.search.start import Start
from ctxmix_qubo.search.table_search import table_solution
from ctxmix_qubo.search.window_search import search_windows
from ctxmix_qubo.solution import Solution
from ctxmix_qubo.space.constraints import Constraints
from ctxmix_qubo.space.space import GridLike
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.files import Json, PathLike
from ctxmix_qubo.support.parallel import serial_blas


@serial_blas()
def dry_run(
    problem: Problem,
    grid: GridLike | None = None,
    *,
    constraints: Constraints | None = None,
    encoding: str | None = None,
    reduction: Reduction = "auto",
    sampler: Any = "qpu",
    seed: int = 0,
) -> Json:
    """What `fit` with the same arguments would send and cost. Nothing is submitted."""
    plan = Plan.of(problem, grid, constraints, encoding, reduction, sampler)
    if isinstance(plan.sampler, Levels):
        raise InputError("a dry run describes a QUBO; name a sampler, such as qpu or qpu-sim")
    qubo = first_qubo(plan, Start.of(problem, plan.space))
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
) -> Solution:
    """Finish a Leap fit from its record. This waits for jobs, and never submits one.

    With the problem, the reads are scored and polished. Without it the loss is None.
    """
    journal = Record.load(record)
    decoder = journal.decoders[-1]
    start = problem and Start.of(_matching(problem, decoder.space.names), decoder.space)
    if start and abs(start.reference.continuous - decoder.reference.continuous) > 1e-6:
        raise InputError(f"this problem's data are not those from which {record} was made")
    steps = collect(journal, timeout, config or {})
    sampler, details = journal.sampler, journal.details()
    if decoder.lam_register:
        batches = [reads for _, reads in steps]
        return table_solution(decoder, problem, batches, sampler, details, stand_in=False)
    if start:
        return search_windows(start, Replay(steps, sampler, details))
    usable = [step for step in steps if step[0].decode_all(step[1]).valid.any()]
    decoder, reads = (usable or steps)[-1]
    return decoder.decode(reads, None, sampler, details)


def _matching(problem: Problem, names: tuple[str, ...]) -> Problem:
    if problem.names != names:
        raise InputError("this problem's models are not those of the record")
    return problem
