"""`qpu-sim`, a classical simulation, with random samples as the control; and what copies save."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import ctxmix_qubo as cq
from benchmarks import inputs
from benchmarks.harness import Settings, ratio, table

GRID = cq.Grid(-8, 8, 1 / 8)
CHIP = cq.QpuSim()
RANDOM = cq.Random(num_reads=CHIP.num_reads, max_calls=CHIP.max_jobs)
# One copy in each job, and a job for each of two gauges.
ALONE: dict[str, Any] = {"max_copies": 1, "num_spin_reversal_transforms": 2}
RUNS = {
    "`qpu-sim`": (CHIP, True),
    "`qpu-sim`, one copy": (cq.QpuSim(**ALONE, max_jobs=2 * CHIP.max_jobs), True),
    "`qpu-sim`, not narrowed": (CHIP, False),
    "random samples": (RANDOM, True),
    "random samples, not narrowed": (RANDOM, False),
    "neal, with no chip": (cq.Neal(), False),
}


def raw_reads(settings: Settings) -> Iterator[tuple]:
    for count in (16, 32, 64)[: 1 if settings.quick else 3]:
        problems = [problem for _, problem in inputs.samples(settings, count)]
        for label, (sampler, narrow) in RUNS.items():
            options = {"sampler": sampler, "reduction": cq.Window(narrow=narrow), "proof": False}
            found = [cq.fit(problem, GRID, **options) for problem in problems]
            start, raw, polished, rounding, continuous = np.array(
                [
                    (
                        s.search.stages["start"],
                        s.search.sampler_loss,
                        s.loss,
                        known.rounding,
                        known.continuous,
                    )
                    for s in found
                    for known in [s.baselines]
                ]
            ).T
            shares = [
                (rounding - x).sum() / (rounding - continuous).sum() for x in (start, raw, polished)
            ]
            breaks = np.mean([s.search.details.get("chain_break_share", np.nan) for s in found])
            yield (
                count,
                label,
                f"{np.mean([s.search.variables for s in found]):.0f}",
                "" if np.isnan(breaks) else f"{breaks:.1%}",
                *(f"{share:.0%}" for share in shares),
                f"{(raw < start - 1e-12).sum()}, {(raw > start + 1e-12).sum()}",
            )


def saving(before: float, after: float) -> str:
    return f"{1e3 * before:.1f} → {1e3 * after:.1f} ({ratio(before / after)})"


def estimates(settings: Settings) -> Iterator[tuple]:
    """Dry runs against the tests' stand-in, whose chips have gaps and Ocean's timing table."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from stand_in import TOKEN, Leap
    from stand_in_solvers import make_solvers

    with Leap() as leap:
        leap.solvers = make_solvers(zephyr=12, pegasus=16)
        addresses = ("endpoint", "leap_api_endpoint", "metadata_api_endpoint")
        config = dict.fromkeys(addresses, leap.url) | {"token": TOKEN, "config_file": False}
        for count in (16, 64)[: 1 if settings.quick else 2]:
            _, problem = next(inputs.samples(settings, count))
            for solver in ("Zephyr", "Pegasus")[: 1 if settings.quick else 2]:
                shared = {"config": config, "rehearse": False}
                alone, together = (
                    cq.dry_run(problem, GRID, sampler=cq.Qpu(solver, **shared, **options))
                    for options in (ALONE, {})
                )
                yield (
                    count,
                    solver,
                    *(together[key] for key in ("reduction", "variables", "copies")),
                    *(
                        f"{alone[key]} → {together[key]}"
                        for key in ("reads_per_step", "jobs_per_step")
                    ),
                    *(
                        saving(alone[key], together[key])
                        for key in ("qpu_sampling_seconds_per_step", "qpu_seconds_per_step")
                    ),
                )


def run(settings: Settings) -> None:
    header = ("models", "samples from", "variables", "broken chains", "start", "raw", "polished")
    title = "The share of rounding's excess won back on a simulated chip"
    table(title, (*header, "raw against the start: better, worse"), raw_reads(settings))
    header = ("models", "chip", "reduction", "variables", "copies", "samples", "jobs")
    title = "A dry run's estimate for one round: one copy in each job → the default"
    table(title, (*header, "sampling, ms", "with programming, ms"), estimates(settings))
