"""What each stage wins back of rounding's excess loss, and the real tables' values."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import ctxmix_qubo as cq
from benchmarks import inputs
from benchmarks.harness import Settings, once, seconds, table, timed


def greedy_ensemble(problem: cq.Problem, parts: int) -> float:
    """Caruana's selection with replacement."""
    counts = np.zeros(problem.n_models)
    for size in range(1, parts + 1):
        losses = problem.objective.losses((counts + np.eye(len(counts))) / size)
        counts[losses.argmin()] += 1
    return problem.loss(counts / parts)


def credit(problems: list[cq.Problem], parts: int, sampler: str) -> tuple:
    """Each stage's share beyond the stage before. Only the second is the sampler's."""
    grid = cq.Grid(-8, 8, 1 / parts)
    runs = [once(partial(cq.fit, problem, grid, sampler=sampler)) for problem in problems]
    marks = np.sum(
        [
            (s.baselines.rounding, *s.search.stages.values(), s.baselines.continuous)
            for _, s in runs
        ],
        axis=0,
    )
    shares = -np.diff(marks[:-1]) / (marks[0] - marks[-1])
    cells = (f"{share + 0.0:.1%}" for share in (*shares, shares.sum()))
    return f"1/{parts}", sampler, *cells, seconds(np.mean([run.seconds for run in runs]))


def many_models(settings: Settings) -> Iterator[tuple]:
    """On text and an image that the six samples do not hold. No proof is reached at this size."""
    grid, sources = cq.Grid(-8, 8, 1 / 8), ("pic", "book1", "book2")[: 1 if settings.quick else 3]
    for name in sources:
        data = inputs.calgary(settings, name, 416_000)[-4000 if settings.quick else -16_000 :]
        for models in (128,) if settings.quick else (128, 256):
            problem = cq.Problem.from_bytes(data, models)
            fit = partial(cq.fit, problem, grid, proof=False)
            longer = cq.Levels(num_sweeps=30_720), cq.Levels(num_reads=160)
            ours, peer = once(fit), once(partial(fit, sampler="neal"))
            known = ours.result.baselines
            least = min(fit(sampler=sampler, seed=1).loss for sampler in longer) - known.continuous
            losses = (known.babai, ours.result.loss, peer.result.loss)
            cells = (f"{(loss - known.continuous) / least - 1:+.1%}" for loss in losses)
            yield name, models, *cells, seconds(ours.seconds), seconds(peer.seconds)


def run(settings: Settings) -> None:
    problems = [problem for _, problem in inputs.samples(settings, 64)]
    samplers = ("levels", "neal", "random")
    for sampler in samplers:  # to load and compile
        credit(problems[:1], 8, sampler)
    table(
        "64 context models: the share of plain rounding's excess that each stage wins back",
        ("step", "sampler", "Babai", "raw reads", "polish", "proof", "in all", "time"),
        (credit(problems, parts, sampler) for parts in (4, 8) for sampler in samplers),
    )
    table(
        "The excess at step 1/8, above the least from ten times the sweeps or the reads",
        ("file", "models", "Babai", "levels", "neal", "levels' time", "neal's"),
        many_models(settings),
    )

    path, options = inputs.real_tables(settings)["FluSight"]
    flu, rows = cq.read_table(path, **options), []
    fit = partial(cq.fit, flu, proof=False, seed=settings.seed)
    for parts in (4, 6, 8, 16, 32):
        runs = [
            timed(partial(fit, cq.Grid(0, 1, 1 / parts), sampler=sampler), 3)
            for sampler in ("levels", "neal")
        ]
        cells = [f"{solution.loss:.8f} ({seconds(elapsed)})" for elapsed, solution in runs]
        greedy = timed(partial(greedy_ensemble, flu, parts), 3)
        rows.append(
            (
                f"1/{parts}",
                *cells,
                f"{greedy.result:.6f} ({seconds(greedy.seconds)})",
                f"{runs[0].result.baselines.rounding:.6f}",
            )
        )
    table(
        "FluSight, linear pool, without the proof",
        ("step", "levels", "neal", "greedy selection", "rounding"),
        rows,
    )
