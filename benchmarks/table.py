"""The paper's Hamiltonian as a QUBO, beside the usual ways to anneal a polynomial of bits.

Peers are handed the polynomial of the same capped Hamiltonian for free, and their tuning is free.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import mul

import dimod
import numpy as np
import openjij
import pyqubo

import ctxmix_qubo as cq
from benchmarks import inputs
from benchmarks.harness import Settings, once, ratio, seconds, table, timed
from ctxmix_qubo.qubo.reductions.tabulation import points_at
from ctxmix_qubo.samplers.base import Seeds
from ctxmix_qubo.samplers.local import anneal
from ctxmix_qubo.study.statistics import success_interval, time_to_solution

Polynomial = dict[tuple[int, ...], float]


def polynomial(qubo: cq.Qubo) -> tuple[Polynomial, np.ndarray]:
    """The Möbius transform of the capped table, and the ground state's bits."""
    count = qubo.num_variables - qubo.num_auxiliary
    bits = points_at([np.arange(2.0)] * count, np.arange(2**count)).astype(np.int8)
    decoded = qubo.decode_all(np.pad(bits, ((0, 0), (0, qubo.num_auxiliary))))
    losses = qubo.problem.objective.losses(decoded.weights)
    energies = -decoded.lam + qubo.details["alpha"] * np.expm1(decoded.lam + losses) ** 2
    cube = np.minimum(energies, qubo.details["cap"]).reshape([2] * count)
    for axis in range(count):
        cube = np.diff(cube, axis=axis, prepend=0)
    terms = {
        tuple(np.flatnonzero(row).tolist()): c
        for row, c in zip(bits[1:], cube.ravel()[1:], strict=True)
    }
    return terms, bits[energies.argmin()]


def solution_time(hits: np.ndarray, elapsed: float) -> tuple[float, bool]:
    """The time to the ground state at 99%, and whether it is only a lower bound."""
    chance = hits.mean() or success_interval(0, len(hits))[1]
    return time_to_solution(chance, elapsed / len(hits)), not hits.any()


def best_of(
    trials: list[Callable[[int], tuple[np.ndarray, float]]], reads: int
) -> tuple[float, bool]:
    """Try each setting briefly, then measure the best afresh."""
    screened = [solution_time(*trial(reads)) for trial in trials]
    best = min(range(len(trials)), key=lambda i: screened[i][::-1])
    return solution_time(*trials[best](4 * reads))


def neal_trial(
    bqm: dimod.BQM, labels: list, ground: np.ndarray, options: dict, reads: int
) -> tuple[np.ndarray, float]:
    elapsed, samples = once(lambda: anneal(bqm, reads, Seeds(reads), **options))
    columns = [samples.variables.index(label) for label in labels]
    return (samples.record.sample[:, columns] == ground).all(axis=1), elapsed


def tuned_neal(
    at_strength: Callable[[float], dimod.BQM],
    labels: list,
    ground: np.ndarray,
    scale: float,
    gap: float,
) -> tuple[float, bool]:
    trials = [
        partial(
            neal_trial, at_strength(scale * strength), labels, ground, {"num_sweeps": 200} | betas
        )
        for strength in (0.01, 0.1, 1, 10, 100)
        for betas in ({}, {"beta_range": (1 / (scale * strength), 8 / gap)})
    ]
    return best_of(trials, 32)


def make_quadratic(terms: Polynomial, ground: np.ndarray, gap: float) -> tuple:
    build, unit = once(lambda: dimod.make_quadratic(terms, 1.0, "BINARY"))
    # Within one process the reduction is the same each time, and linear in the strength.
    bare = dimod.make_quadratic(terms, 0.0, "BINARY")
    scale, labels = max(map(abs, terms.values())), list(range(len(ground)))
    found = tuned_neal(lambda strength: bare + (unit - bare) * strength, labels, ground, scale, gap)
    return unit.num_variables, build, *found


def with_pyqubo(terms: Polynomial, ground: np.ndarray, gap: float) -> tuple:
    labels = [f"x{i}" for i in range(len(ground))]

    def build() -> tuple:
        bits = [pyqubo.Binary(label) for label in labels]
        parts = [reduce(mul, (bits[i] for i in key), value) for key, value in terms.items()]
        while len(parts) > 1:  # a balanced sum, since a long chain overflows PyQUBO's stack
            parts = [sum(parts[i + 1 : i + 2], parts[i]) for i in range(0, len(parts), 2)]
        model = parts[0].compile(strength=pyqubo.Placeholder("strength"))
        return model, model.to_bqm(feed_dict={"strength": 1.0})

    elapsed, (model, bqm) = once(build)
    scale = max(map(abs, terms.values()))
    found = tuned_neal(
        lambda s: model.to_bqm(feed_dict={"strength": s}), labels, ground, scale, gap
    )
    return bqm.num_variables, elapsed, *found


def with_openjij(terms: Polynomial, ground: np.ndarray, gap: float) -> tuple:
    def sample(reads: int, **options: float) -> dimod.SampleSet:
        return openjij.SASampler().sample_hubo(
            terms, "BINARY", num_reads=reads, num_threads=2, **options
        )

    build = timed(lambda: sample(1, num_sweeps=1, beta_min=1, beta_max=2), 3).seconds

    def trial(options: dict, reads: int) -> tuple[np.ndarray, float]:
        elapsed, samples = once(lambda: sample(reads, **options))
        columns = [samples.variables.index(i) for i in range(len(ground))]
        return (samples.record.sample[:, columns] == ground).all(axis=1), max(elapsed - build, 1e-3)

    settings = itertools.product((5, 20, 80), (0.003, 0.03))
    trials = [
        partial(trial, {"num_sweeps": n, "beta_min": hot / gap, "beta_max": 2 / gap})
        for n, hot in settings
    ]
    return len(ground), build, *best_of(trials, 64)


def ours(problem: cq.Problem, grid: cq.Grid, keep: int | None, encoding: str = "binary") -> tuple:
    """With the default settings of neal, and every auxiliary bit right too."""
    build, qubo = timed(
        lambda: cq.formulate(problem, grid, reduction=cq.Table(keep=keep), encoding=encoding)
    )
    elapsed, samples = timed(
        lambda: cq.Neal(num_reads=1000 if keep else 128).sample(qubo, Seeds(0)), 1
    )
    return (
        qubo.num_variables,
        build,
        *solution_time(qubo.at_ground(qubo.decode_all(samples)), elapsed),
    )


def speed_rows(settings: Settings) -> Iterator[tuple]:
    problem = inputs.five_priors(settings, "pic" if settings.seed else "paper1")
    problem = problem.select(problem.names[2:]) if settings.quick else problem
    grid = inputs.FIVE_PRIOR_GRID
    exact = cq.formulate(problem, grid, reduction=cq.Table(keep=None))
    shared = (*polynomial(exact), exact.details["gap"])
    kept, whole = ours(problem, grid, 16), ours(problem, grid, None)
    methods = {
        "`keep=16` → neal (uses the low spectrum)": lambda: kept,
        "`keep=None` → neal": lambda: whole,
        "`make_quadratic` → neal": partial(make_quadratic, *shared),
        "PyQUBO → neal": partial(with_pyqubo, *shared),
        "OpenJij, higher order": partial(with_openjij, *shared),
    }
    for name, measure in methods.items():
        variables, build, solve, bound = measure()
        over = "> " * bound
        total = over + ratio((build + solve) / (kept[1] + kept[2]))
        yield name, variables, seconds(build), ratio(build / whole[1]), over + seconds(solve), total


def run(settings: Settings) -> None:
    problem, rows = inputs.five_priors(settings), []
    for reduction, encoding in itertools.product(
        ("table", "window"), ("binary", "domain-wall", "one-hot")
    ):
        elapsed, found = timed(
            partial(cq.fit, problem, inputs.FIVE_PRIOR_GRID, reduction=reduction, encoding=encoding)
        )
        weights = ", ".join(f"{weight:g}" for weight in found.weights)
        rows.append(
            (
                reduction,
                encoding,
                found.search.variables,
                weights,
                f"{found.loss:.6f}",
                seconds(elapsed),
            )
        )
    table("Five priors", ("reduction", "encoding", "variables", "weights", "loss", "time"), rows)
    header = (
        "method",
        "variables",
        "build",
        "over `keep=None`",
        "to the ground state",
        "both, over `keep=16`",
    )
    table(f"The table at {10 if settings.quick else 16} bits", header, speed_rows(settings))
