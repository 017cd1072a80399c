"""The full comparison of encodings. It draws the figures of docs/encodings.md."""

import itertools
import statistics
from pathlib import Path

import numpy as np

import ctxmix_qubo as cq
from benchmarks import inputs
from benchmarks.harness import Settings, seconds, table
from ctxmix_qubo.qubo.reductions.tabulation import Spectrum, points_at
from ctxmix_qubo.study.statistics import time_to_solution
from ctxmix_qubo.support.plotting import COLOURS, drawing

FIGURES = Path(__file__).parents[1] / "docs" / "figures"
ALPHAS = (0.1, 1, 10)


def pooled(rows: list) -> tuple:
    reads = sum(row.reads for row in rows)
    chance, valid = (
        sum(row.successes for row in rows) / reads,
        np.mean([row.valid_share for row in rows]),
    )
    each = statistics.median(row.seconds_per_read for row in rows)
    return (
        f"{valid:.0%}",
        f"{chance:.3f}",
        seconds(time_to_solution(chance, each)) if chance else "not found",
    )


def grouped(comparison: cq.Comparison, *names: str) -> dict[tuple, list]:
    groups: dict[tuple, list] = {}
    for row in comparison:
        if row.reads:
            groups.setdefault(tuple(getattr(row, name) for name in names), []).append(row)
    return groups


def encodings(settings: Settings, figures: Path) -> None:
    shared = {"instances": 2 if settings.quick else 10, "seed": settings.seed}
    sizes = [([2, 3, 4, 5], [4, 8]), ([3], [16])]
    rows = [
        row
        for models, levels in sizes
        for row in cq.compare(models=models, levels=levels, **shared)
    ]
    study = cq.Comparison(tuple(rows))
    study.plot(figures / "encodings.png")
    largest = cq.Comparison(tuple(row for row in study if (row.models, row.levels) == (5, 8)))
    lines = [
        (*key, own[0].variables or "", own[0].zephyr_qubits or "", *pooled(own))
        for key, own in grouped(largest, "reduction", "encoding").items()
    ]
    outcome = ("valid", "P(ground)", "time to solution")
    table(
        "5 models × 8 levels, by neal",
        ("reduction", "encoding", "variables", "Zephyr qubits", *outcome),
        lines,
    )

    shared |= {"reductions": ["window"], "models": [12], "levels": [4], "num_reads": 200}
    scales = cq.compare(
        encodings=["domain-wall", "one-hot"], penalty_scales=[0.03, 0.25, 1, 4, 16], **shared
    )
    lines = [
        (*key, *pooled(own))
        for key, own in sorted(grouped(scales, "encoding", "penalty_scale").items())
        if key[1]
    ]
    table(
        "Penalties: a window of 12 models × 4 levels",
        ("encoding", "penalty scale", *outcome),
        lines,
    )
    samplers = cq.compare(samplers=["neal", "tabu", "path-integral", "qpu-sim", "levels"], **shared)
    lines = [(*key, *pooled(own)) for key, own in grouped(samplers, "sampler", "encoding").items()]
    table("Samplers on the same windows", ("sampler", "encoding", *outcome), lines)


def text_problems(settings: Settings) -> list[cq.Problem]:
    """Byte counts of a stretch of one file, with stretches of three others as the priors."""
    rng = np.random.default_rng(settings.seed)
    texts = [
        np.fromfile(settings.data / "calgary" / name, np.uint8)
        for name in inputs.SAMPLES
        if name != "geo"
    ]
    problems = []
    for _ in range(settings.size(100)):
        pieces = [
            texts[i][rng.integers(len(texts[i]) - 5000) :][:5000]
            for i in rng.permutation(len(texts))[:4]
        ]
        target, *priors = (np.bincount(piece, minlength=256) + 0.5 for piece in pieces)
        problems.append(cq.Problem.from_distributions(priors, target))
    return problems


def has_best_weights(problem: cq.Problem, options: cq.Table) -> bool:
    qubo = cq.formulate(problem, inputs.FIVE_PRIOR_GRID, reduction=cq.Table())
    spectrum = Spectrum.of(qubo.task, options)
    ground = points_at(spectrum.axes, spectrum.lowest(1))[0, 1:]
    return problem.loss(ground) <= spectrum.least_loss + 1e-9


def printed_against_centred(settings: Settings, figures: Path) -> None:
    problems, counts = text_problems(settings), (2, 4, 16, 64, 256, None)
    shares = {
        (centred, alpha): [
            np.mean([has_best_weights(p, cq.Table(alpha, centred, lam)) for p in problems])
            for lam in counts
        ]
        for centred, alpha in itertools.product((False, True), ALPHAS)
    }
    lines = [
        ("centred" if c else "as printed", a, *(f"{share:.0%}" for share in own))
        for (c, a), own in shares.items()
    ]
    table(
        "Ground states with the best weights, by levels of λ",
        ("form", "α", *map(str, counts[:-1]), "derived"),
        lines,
    )
    with drawing(figures / "centring.png", 7, 3.2) as figure:
        for centred, axes in enumerate(figure.subplots(1, 2, sharey=True)):
            for alpha, colour in zip(ALPHAS, COLOURS, strict=False):
                axes.plot(
                    counts[:-1],
                    shares[bool(centred), alpha][:-1],
                    "o-",
                    color=colour,
                    label=f"α = {alpha}",
                )
            axes.set(
                xscale="log",
                xlabel="evenly spread levels of λ",
                title=("as printed", "centred")[centred],
            )
            axes.set_xticks(counts[:-1], map(str, counts[:-1]))
            axes.minorticks_off()
        figure.axes[0].set_ylabel("ground state has the best weights")
        figure.axes[0].legend()


def run(settings: Settings) -> None:
    figures = settings.scratch if settings.quick else FIGURES
    figures.mkdir(exist_ok=True)
    encodings(settings, figures)
    printed_against_centred(settings, figures)
