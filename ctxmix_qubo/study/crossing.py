"""`compare`: cross encodings, reductions, samplers and sizes."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ctxmix_qubo.api.plan import Named, as_sampler
from ctxmix_qubo.problem import Problem
from ctxmix_qubo.problem.synthetic import synthetic_problem
from ctxmix_qubo.qubo.encodings import ENCODINGS
from ctxmix_qubo.qubo.reductions.table import Table
from ctxmix_qubo.qubo.reductions.window import Window
from ctxmix_qubo.samplers.base import Sampler
from ctxmix_qubo.samplers.local import Dimod
from ctxmix_qubo.space.constraints import Constraints
from ctxmix_qubo.space.space import GridLike
from ctxmix_qubo.study.comparison import Comparison
from ctxmix_qubo.study.rows import Row, load_rows, save_rows
from ctxmix_qubo.study.trials import Instance
from ctxmix_qubo.support.errors import InputError, require_choice, require_count
from ctxmix_qubo.support.files import Json, PathLike
from ctxmix_qubo.support.parallel import serial_blas
from ctxmix_qubo.support.progress import track
from ctxmix_qubo.task import Task

_NAMED: dict[str, Table | Window] = {
    "table": Table(),
    "printed": Table(centred=False),
    "window": Window(),
}
_GUESSES_PER_READ = 10


@dataclass(frozen=True)
class _Trial:
    heading: Row
    measure: Callable[[], Json]


@serial_blas()
def compare(
    problem: Problem | None = None,
    grid: GridLike | None = None,
    *,
    encodings: Sequence[str] = tuple(ENCODINGS),
    reductions: Sequence[str | Table | Window] = ("table", "window"),
    samplers: Sequence[Any] = ("neal",),
    levels: Sequence[int] | None = None,
    models: Sequence[int] | None = None,
    alphas: Sequence[float] | None = None,
    penalty_scales: Sequence[float] | None = None,
    constraints: Constraints | None = None,
    instances: int = 1,
    num_reads: int = 400,
    seed: int = 0,
    output: PathLike | None = None,
) -> Comparison:
    """Raw reads of every combination, on `problem` or else on a seeded suite.

    Args:
        encodings: how levels are held in bits.
        reductions: names or options; printed is the table of (18) as printed.
        samplers: as for fit, but none that is paid for.
        levels: without a grid, how many around the continuous optimum (default 4,8).
        models: use the first so many (default 2,3,4, or all of the problem's).
        alphas: values of α.
        penalty_scales: multiples of the derived penalties.
        instances: problems of each size in the built-in suite.
        num_reads: reads for each row.
        seed: fixes the suite and the reads.
        output: a .csv or .json that gets each row as it finishes. Rows there are not run again.
    """
    require_count("num_reads", num_reads)
    require_count("instances", instances)
    require_count("seed", seed, least=0)
    for encoding in (encodings := _listed(encodings)):
        require_choice("encoding", encoding, ENCODINGS)
    levels, models, alphas, scales = map(_listed, (levels, models, alphas, penalty_scales))
    variants = list(_variants(_listed(reductions), alphas, scales))
    runners = [_runner(sampler, num_reads) for sampler in _listed(samplers)]
    if any(not runner.uses_bits for runner in runners) and not any(
        isinstance(variant, Window) for variant in variants
    ):
        raise InputError("the levels sampler anneals only a window; add that reduction")
    trials = [
        trial
        for instance in _instances(problem, grid, levels, models, constraints, instances, seed)
        for trial in _trials(instance, variants, encodings, runners, num_reads, seed)
    ]
    rows = {row.key: row for row in (load_rows(output) if output else ())}
    pending = [trial for trial in trials if trial.heading.key not in rows]
    if pending:
        _warm_up(runners)
    for trial in track(pending, "comparison"):
        try:
            figures = trial.measure()
        except InputError as error:
            figures = {"skipped": str(error)}
        rows[trial.heading.key] = replace(trial.heading, **figures)
        if output:
            save_rows(output, list(rows.values()))
    return Comparison(tuple(rows[trial.heading.key] for trial in trials))


def _listed(value: Any) -> list[Any]:
    """Plain Python values, so that a row's key is the same however they were given."""
    if value is None:
        return []
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return [v.item() if isinstance(v, np.generic) else v for v in (value if several else [value])]


def _variants(
    reductions: Sequence[str | Table | Window], alphas: Sequence[float], scales: Sequence[float]
) -> Iterator[Table | Window]:
    """`keep` uses the table's low spectrum, so the form that does not is always run beside it."""
    variants: list[Table | Window] = []
    for reduction in reductions:
        if isinstance(reduction, str):
            require_choice("reduction", reduction, _NAMED)
            reduction = _NAMED[reduction]
        for scale in scales or [reduction.penalty_scale]:
            if isinstance(reduction, Window):
                variants.append(replace(reduction, penalty_scale=scale))
                continue
            own: Sequence[float | None] = alphas or (reduction.alpha,)
            for alpha, keep in product(own, (reduction.keep, None)):
                variants.append(replace(reduction, alpha=alpha, keep=keep, penalty_scale=scale))
    return iter(dict.fromkeys(variants))


def _runner(sampler: Any, reads: int) -> Sampler:
    if isinstance(sampler, str) and sampler not in ("exact", "hybrid"):
        runner = as_sampler(Named(sampler, {"num_reads": reads}))
    else:
        runner = as_sampler(sampler)
    if runner.paid:
        raise InputError(
            "a comparison would submit jobs for every row; rehearse with qpu-sim, or pass a "
            "dimod sampler of your own if you mean to pay for them"
        )
    return runner


def _warm_up(runners: Sequence[Sampler]) -> None:
    """Imports and compilation must not be charged to the first row."""
    problem = synthetic_problem(2, symbols=4)
    instance = Instance("", Task.coarse(problem, None, 2))
    for runner in runners:
        if not runner.uses_bits:
            instance.sample(Window(), None, runner, 1, 0)
        elif not runner.metered or runner.analog:
            instance.sample(Table(), "binary", runner, 1, 0)


def _instances(
    problem: Problem | None,
    grid: GridLike | None,
    levels: Sequence[int],
    models: Sequence[int],
    constraints: Constraints | None,
    count: int,
    seed: int,
) -> Iterator[Instance]:
    if grid is not None and levels:
        raise InputError("give a grid or numbers of levels, not both")
    for size in models or ((problem.n_models,) if problem else (2, 3, 4)):
        require_count("each of models", size)
        if problem is None:
            named = [
                (f"suite-{s}", synthetic_problem(size, seed=s)) for s in range(seed, seed + count)
            ]
        elif size > problem.n_models:
            raise InputError(f"the problem has {problem.n_models} models, not {size}")
        else:
            named = [
                (
                    "input",
                    problem if size == problem.n_models else problem.select(problem.names[:size]),
                )
            ]
        for width, (label, own) in product([0] if grid is not None else levels or (4, 8), named):
            if grid is not None:
                yield Instance(label, Task.of(own, grid, constraints))
            else:
                require_count("each of levels", width, least=2)
                yield Instance(label, Task.coarse(own, constraints, width))


def _trials(
    instance: Instance,
    variants: Sequence[Table | Window],
    encodings: Sequence[str],
    runners: Sequence[Sampler],
    reads: int,
    seed: int,
) -> Iterator[_Trial]:
    def heading(reduction: str, encoding: str, sampler: str, *settings: Any, **more: Any) -> Row:
        known = (instance.fingerprint, encoding, sampler, reads, seed, *settings)
        # The letter keeps a spreadsheet from taking the hash for a number.
        key = "k" + hashlib.sha256(repr(known).encode()).hexdigest()[:16]
        size = (instance.task.problem.n_models, int(instance.task.space.levels.sizes.max()))
        return Row(key, instance.label, *size, reduction, encoding, sampler, **more)

    for options, runner in product(variants, runners):
        settings = (options, runner.options if isinstance(runner, Dimod) else runner)
        name, scale = _reduction_label(options), options.penalty_scale
        if not runner.uses_bits:
            if isinstance(options, Window):
                measure = partial(instance.sample, options, None, runner, reads, seed)
                yield _Trial(
                    heading(name, "none", runner.name, *settings, penalty_scale=scale), measure
                )
            continue
        for encoding in encodings:
            measure = partial(instance.sample, options, encoding, runner, reads, seed)
            row = heading(name, encoding, runner.label, *settings, penalty_scale=scale)
            yield _Trial(replace(row, alpha=getattr(options, "alpha", None)), measure)
    guesses = partial(instance.guess, _GUESSES_PER_READ * reads, seed)
    yield _Trial(heading("none", "none", "random guessing"), guesses)


def _reduction_label(options: Table | Window) -> str:
    if isinstance(options, Window):
        return "window" + (f" width={options.width}" if options.width else "")
    lam = "" if options.lam is None else f" lam={options.lam}"
    return f"{'table' if options.centred else 'printed'} keep={options.keep}{lam}"
