"""The best k models, beside abess and greedy forward selection."""

from collections.abc import Iterator, Sequence
from functools import partial

import abess
import numpy as np

import ctxmix_qubo as cq
from benchmarks import inputs
from benchmarks.harness import Settings, bits_per_byte, ratio, seconds, table, timed

GRID = cq.Grid(-8, 8, 1 / 16)


def refitted(problem: cq.Problem, support: Sequence[int]) -> cq.Solution:
    return cq.relax(problem.select([problem.names[model] for model in support]))


def on_grid(problem: cq.Problem, support: Sequence[int]) -> float:
    """A peer's choice of models gets the same search of the grid as ours."""
    return cq.fit(problem.select([problem.names[model] for model in support]), GRID).loss


def greedy(problem: cq.Problem, count: int) -> list[int]:
    """Each round refits with every remaining model, and keeps the best."""
    support: list[int] = []
    for _ in range(count):
        rest = (model for model in range(problem.n_models) if model not in support)
        support.append(min(rest, key=lambda model: refitted(problem, [*support, model]).loss))
    return support


def with_abess(logits: np.ndarray, bits: np.ndarray, sizes: Sequence[int]) -> tuple[float, list]:
    """The time of its fastest setting, and the supports that all of its settings found."""
    runs = []
    for options in ({}, {"approximate_Newton": True}, {"exchange_num": 1}):
        model = abess.LogisticRegression(
            support_size=list(sizes), fit_intercept=False, thread=2, **options
        )
        runs.append(timed(partial(model.fit, logits, bits), 1, budget=5))
    return min(run.seconds for run in runs), [np.flatnonzero(run.result.coef_) for run in runs]


def rows(settings: Settings) -> Iterator[tuple]:
    for name, problem in inputs.samples(settings, 64):
        logits, bits = np.asfortranarray(problem.rows.values, float), problem.rows.outcomes

        def fit(logits: np.ndarray = logits, bits: np.ndarray = bits) -> cq.Solution:
            own = cq.Problem.from_predictions(logits, bits, scale="logit", shrinkage=0)
            return cq.fit(own, GRID, constraints=cq.Constraints(6))

        (elapsed, found), (peer_time, supports) = (
            timed(fit, 3),
            with_abess(logits, bits, [6]),
        )
        losses = [
            found.loss,
            found.baselines.babai,
            min(on_grid(problem, support) for support in supports),
        ]
        losses += [on_grid(problem, greedy(problem, 6)), found.baselines.rounding]
        yield (
            name,
            *map(bits_per_byte, losses),
            seconds(elapsed),
            seconds(peer_time),
            ratio(peer_time / elapsed),
        )


def run(settings: Settings) -> None:
    header = (
        "sample",
        "default",
        "our start",
        "abess",
        "greedy",
        "six largest",
        "our time",
        "abess's",
        "ratio",
    )
    table("6 of 64 context models, in bits per byte", header, rows(settings))

    _, problem = next(inputs.samples(settings, 64))
    logits, sizes = np.asfortranarray(problem.rows.values, float), range(1, 9)
    shared = timed(lambda: cq.frontier(problem, GRID, sizes=sizes), 1).seconds
    apart = timed(
        lambda: [cq.fit(problem, GRID, constraints=cq.Constraints(k)) for k in sizes], 1
    ).seconds
    path = with_abess(logits, problem.rows.outcomes, sizes)[0]
    row = (seconds(shared), seconds(apart), seconds(path), ratio(path / shared))
    table(
        "The frontier of 1 to 8 of 64", ("`frontier`", "eight fits", "abess's path", "ratio"), [row]
    )

    against_relax(settings)


def against_relax(settings: Settings) -> None:
    large = cq.Problem.from_bytes(
        inputs.calgary(settings, "book2", 2000 if settings.quick else 125_000), 256
    )
    rng = np.random.default_rng(settings.seed)
    bits = rng.integers(2, size=2000)
    logits = rng.normal(size=(2000, 1000)) + np.outer(2 * bits - 1, rng.uniform(0, 0.3, 1000))
    separable = cq.Problem.from_predictions(logits, bits, scale="logit", shrinkage=0)
    lines = []
    for name, problem, count in (("contexts", large, 16), ("separable", separable, 20)):
        relaxed = timed(partial(cq.relax, problem), 3).seconds
        elapsed, found = timed(partial(cq.fit, problem, GRID, constraints=cq.Constraints(count)), 1)
        losses = (found.loss, found.baselines.babai, found.baselines.rounding)
        lines.append(
            (
                f"{count} of {problem.n_models:,}, {name}, {problem.n_events:,} events",
                seconds(relaxed),
                seconds(elapsed),
                ratio(elapsed / relaxed),
                *(f"{loss:.6f}" for loss in losses),
            )
        )
    header = ("job", "`relax`", "`fit`", "over `relax`", "loss", "our start", "largest weights")
    table("Choosing among many models", header, lines)
