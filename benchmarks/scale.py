"""Time against the number of events, and a file that is never loaded."""

import json

import numpy as np
from scipy.special import expit

import ctxmix_qubo as cq
from benchmarks import inputs
from benchmarks.harness import (
    COMMAND,
    Settings,
    output,
    process_megabytes,
    ratio,
    seconds,
    table,
    timed,
)


def run(settings: Settings) -> None:
    logits, bits = inputs.binary_logits(settings.size(10_000_000), 32, settings.seed)
    values, rows = expit(logits, out=logits), []
    jobs = {
        "`relax`": ("log-linear", cq.relax),
        "`fit`": ("log-linear", cq.fit),
        "`fit`, linear": ("linear", cq.fit),
        "`fit`, 6 models": (
            "log-linear",
            lambda problem: cq.fit(problem, constraints=cq.Constraints(6)),
        ),
    }
    sizes = [len(bits) // 1000, len(bits) // 100, len(bits) // 10, len(bits)]
    for label, (pool, work) in jobs.items():
        times = np.array(
            [
                timed(
                    lambda n=n, p=pool, w=work: w(
                        cq.Problem.from_predictions(values[:n], bits[:n], pool=p, shrinkage=0)
                    ),
                    3,
                ).seconds
                for n in sizes
            ]
        )
        rows.append((label, *map(seconds, times), ratio((times[1:] / times[:-1]).max())))
    table(
        "32 models, by the number of events",
        ("job", *(f"{n:,}" for n in sizes), "worst tenfold"),
        rows,
    )

    path, outcomes, piece = (
        settings.scratch / "p.npy",
        settings.scratch / "y.npy",
        settings.size(1_000_000),
    )
    mapped, bits = (
        np.lib.format.open_memmap(path, "w+", np.float64, (8 * piece, 64)),
        np.empty(8 * piece, np.int8),
    )
    for start in range(0, len(bits), piece):
        logits, bits[start : start + piece] = inputs.binary_logits(piece, 64, settings.seed + start)
        mapped[start : start + piece] = expit(logits)
    mapped.flush()
    np.save(outcomes, bits)
    rows = []
    for options in ([], ["--pool=linear"], ["--max-models=8", "--step=1/16"]):
        words = [COMMAND, "fit", path, "--outcome-file", outcomes, "--json", *options]
        elapsed, result = timed(lambda w=words: json.loads(output(*w)), 1)
        rows.append(
            (
                f"`{' '.join(['fit', *options])}`",
                f"{result['loss']:.6f}",
                seconds(elapsed),
                f"{process_megabytes(*words):.0f}",
            )
        )
    table(
        f"A memory-mapped file of {mapped.nbytes / 1e9:.1f} GB",
        ("command", "loss", "time", "other MB"),
        rows,
    )
