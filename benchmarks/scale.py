"""Time against the number of events, a file that is never loaded, and many contexts on bytes."""

import json
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.special import expit

import ctxmix_qubo as cq
from benchmarks import inputs
from benchmarks.harness import (
    COMMAND,
    Settings,
    once,
    output,
    process_megabytes,
    ratio,
    seconds,
    table,
    timed,
    traced_megabytes,
)

JOBS = {
    "`relax`": ("log-linear", cq.relax),
    "`fit`": ("log-linear", cq.fit),
    "`fit`, linear": ("linear", cq.fit),
    "`fit`, 6 models": ("log-linear", partial(cq.fit, constraints=cq.Constraints(6))),
}


def by_events(sizes: list[int], seed: int) -> Iterator[tuple]:
    logits, bits = inputs.binary_logits(sizes[-1], 32, seed)
    values = expit(logits, out=logits)

    def solve(pool: str, verb: Callable, events: int) -> None:
        verb(cq.Problem.from_predictions(values[:events], bits[:events], pool=pool))

    for label, job in JOBS.items():
        times = np.array([timed(partial(solve, *job, size), 3, 2).seconds for size in sizes])
        yield label, *map(seconds, times), ratio((times[1:] / times[:-1]).max())


def from_a_file(settings: Settings, events: int) -> Iterator[tuple]:
    path, outcomes, piece = settings.scratch / "p.npy", settings.scratch / "y.npy", events // 8
    mapped = np.lib.format.open_memmap(path, "w+", np.float64, (events, 64))
    bits = np.empty(events, np.int8)
    for start in range(0, events, piece):
        logits, bits[start : start + piece] = inputs.binary_logits(piece, 64, settings.seed + start)
        mapped[start : start + piece] = expit(logits)
    mapped.flush()
    np.save(outcomes, bits)
    for options in ([], ["--pool=linear"], ["--max-models=8", "--step=1/16"]):
        words = [COMMAND, "fit", path, "--outcome-file", outcomes, "--json", *options]
        megabytes = process_megabytes(*words)  # which also warms the caches
        elapsed, report = once(partial(output, *words))
        loss = json.loads(report)["loss"]
        yield (
            f"`{' '.join(['fit', *options])}`",
            f"{loss:.6f}",
            seconds(elapsed),
            f"{megabytes:.0f}",
        )


def on_bytes(data: bytes) -> Iterator[tuple]:
    for label in ("`relax`", "`fit`, 6 models"):

        def solve(verb: Callable = JOBS[label][1]) -> None:
            verb(cq.Problem.from_bytes(data, 64))

        yield label, seconds(timed(solve, 1).seconds), f"{traced_megabytes(solve):.0f}"


def run(settings: Settings) -> None:
    most = 80_000 if settings.quick else 4_000_000
    sizes = [most // 1000, most // 100, most // 10, most]
    header = ("job", *(f"{size:,}" for size in sizes), "worst tenfold")
    table("32 models, by the number of events", header, by_events(sizes, settings.seed))
    table(
        f"A memory-mapped file of {most * 64 * 8 / 1e9:.1f} GB",
        ("command", "loss", "time", "other MB"),
        from_a_file(settings, most),
    )
    data = inputs.calgary(settings, "book2", 10_000 if settings.quick else 500_000)
    table(f"64 contexts on {len(data) // 1000} kB", ("job", "time", "MB allocated"), on_bytes(data))
