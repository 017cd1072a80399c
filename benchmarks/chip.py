"""What copies of a QUBO save on a chip, by the dry run's estimate. Nothing is annealed."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ctxmix_qubo as cq
from benchmarks import inputs
from benchmarks.harness import Settings, ratio, table

GRID = cq.Grid(-8, 8, 1 / 8)
# One copy in each job, and a job for each of two gauges.
ALONE: dict[str, Any] = {"max_copies": 1, "num_spin_reversal_transforms": 2}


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
    header = ("models", "chip", "reduction", "variables", "copies", "samples", "jobs")
    title = "A dry run's estimate for one round: one copy in each job → the default"
    table(title, (*header, "sampling, ms", "with programming, ms"), estimates(settings))
