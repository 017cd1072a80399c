"""`qpu-sim`, a classical simulation, on an ideal Zephyr Z12, with random samples as the control."""

import numpy as np

import ctxmix_qubo as cq
from benchmarks import inputs
from benchmarks.harness import Settings, table

GRID = cq.Grid(-8, 8, 1 / 8)
RANDOM = cq.Random(num_reads=cq.QpuSim().num_reads, max_calls=2)  # as many reads as the chip has
RUNS = {
    "`qpu-sim`": (cq.QpuSim(), True),
    "`qpu-sim`, not narrowed": (cq.QpuSim(), False),
    "random samples": (RANDOM, True),
    "random samples, not narrowed": (RANDOM, False),
    "neal, with no chip": (cq.Neal(), False),
}


def run(settings: Settings) -> None:
    rows = []
    for count in (16, 32, 64):
        problems = [problem for _, problem in inputs.samples(settings, count)]
        for label, (sampler, narrow) in RUNS.items():
            found = [
                cq.fit(p, GRID, sampler=sampler, reduction=cq.Window(narrow=narrow))
                for p in problems
            ]
            losses = np.array(
                [(s.search.sampler_loss, s.loss, s.baselines.continuous) for s in found]
            )
            gains = np.array([[s.baselines.rounding] for s in found]) - losses
            raw, polished = (
                f"{g.sum() / gains[:, 2].sum():.0%} ({(g > 1e-12).sum()}, {(g < -1e-12).sum()})"
                for g in gains.T[:2]
            )
            breaks = np.mean([s.search.details.get("chain_break_share", np.nan) for s in found])
            variables = np.mean([s.search.variables for s in found])
            rows.append(
                (
                    count,
                    label,
                    f"{variables:.0f}",
                    "" if np.isnan(breaks) else f"{breaks:.1%}",
                    raw,
                    polished,
                )
            )
    header = (
        "models",
        "samples from",
        "variables",
        "broken chains",
        "raw (better, worse)",
        "polished (better, worse)",
    )
    table("The share of rounding's excess won back on a simulated chip", header, rows)
