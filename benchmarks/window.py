"""How much of rounding's excess loss the window wins back, and the real tables' values."""

from functools import partial

import numpy as np

import ctxmix_qubo as cq
from benchmarks import inputs
from benchmarks.harness import Settings, seconds, table, timed


def greedy_ensemble(problem: cq.Problem, parts: int) -> float:
    """Caruana's selection with replacement."""
    counts = np.zeros(problem.n_models)
    for size in range(1, parts + 1):
        losses = problem.objective.losses((counts + np.eye(len(counts))) / size)
        counts[losses.argmin()] += 1
    return problem.loss(counts / parts)


def run(settings: Settings) -> None:
    problems, rows = [problem for _, problem in inputs.samples(settings, 64)], []
    for parts in (4, 8):
        for sampler in ("levels", "neal"):
            grid = cq.Grid(-8, 8, 1 / parts)
            runs = [
                timed(partial(cq.fit, problem, grid, sampler=sampler), 1) for problem in problems
            ]
            losses = np.array(
                [
                    (s.baselines.rounding, s.search.sampler_loss, s.loss, s.baselines.continuous)
                    for _, s in runs
                ]
            )
            gains = (losses[:, :1] - losses).sum(axis=0)
            worse = int((losses[:, 2] > losses[:, 0] + 1e-12).sum())
            mean = seconds(np.mean([run.seconds for run in runs]))
            rows.append(
                (
                    f"1/{parts}",
                    sampler,
                    f"{gains[1] / gains[3]:.0%}",
                    f"{gains[2] / gains[3]:.0%}",
                    worse,
                    mean,
                )
            )
    header = (
        "step",
        "sampler",
        "won back by raw reads",
        "after polishing",
        "samples worse than rounding",
        "time",
    )
    table("64 context models against rounding", header, rows)

    path, options = inputs.real_tables(settings)["FluSight"]
    flu, rows = cq.read_table(path, **options), []
    for parts in (4, 6, 8, 16, 32):
        runs = [
            timed(partial(cq.fit, flu, cq.Grid(0, 1, 1 / parts), sampler=s, seed=settings.seed), 3)
            for s in ("auto", "neal")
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
        "FluSight, linear pool", ("step", "default", "neal", "greedy selection", "rounding"), rows
    )
