"""What the annealer's raw reads gain, beside random reads and the best single step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import dimod
import numpy as np

import ctxmix_qubo as cq
from benchmarks import inputs
from benchmarks.harness import Settings, table
from ctxmix_qubo.samplers.base import BitSampler, Seeds

PRIOR_GRID = cq.Grid(-0.5, 1, 1 / 8)
ROUNDS, JOBS = 20, 8
Case = tuple[cq.Problem, cq.Grid, cq.Constraints | None]


@dataclass(frozen=True)
class SingleStep(BitSampler):
    """The control that tries every change of one weight, or every one move, and anneals nothing."""

    name = "single step"

    max_calls: int

    def sample(self, qubo: cq.Qubo, seeds: Seeds) -> dimod.SampleSet:
        if qubo.code.lam_levels is None:
            bits = np.eye(qubo.num_variables + 1, qubo.num_variables, dtype=np.int8)
        else:
            bits = np.array(
                [
                    qubo.code.write(weights, lam, qubo.space.names)
                    for model, register in enumerate(qubo.code.weights)
                    for level in register.levels
                    for weights in [
                        np.where(np.arange(len(qubo.anchor)) == model, level, qubo.anchor)
                    ]
                    for lam in qubo.code.lam_levels
                ]
            )
        return dimod.SampleSet.from_samples_bqm((bits, range(qubo.num_variables)), qubo.bqm)


def byte_priors(settings: Settings, count: int, case: int) -> cq.Problem:
    """Byte counts of 4,000 bytes from anywhere in the six files, as target and as priors."""
    rng = np.random.default_rng([settings.seed, count, case])
    texts = [np.fromfile(settings.data / "calgary" / name, np.uint8) for name in inputs.SAMPLES]
    pieces = (
        texts[i][rng.integers(len(texts[i]) - 4000) :] for i in rng.integers(6, size=count + 1)
    )
    target, *priors = (np.bincount(piece[:4000], minlength=256) + 0.5 for piece in pieces)
    return cq.Problem.from_distributions(priors, target)


def fits(cases: Sequence[Case], **options: Any) -> list[cq.Solution]:
    return [cq.fit(problem, grid, constraints=limits, **options) for problem, grid, limits in cases]


def share(before: Sequence[float], after: Sequence[float], goal: Sequence[float]) -> str:
    way = np.sum(before) - np.sum(goal)
    return f"{(np.sum(before) - np.sum(after)) / way:.0%}" if way > 1e-9 else "-"


def won_back(solutions: Sequence[cq.Solution], values: Sequence[float] | None = None) -> str:
    """The share of plain rounding's excess over the continuous optimum that is removed."""
    rounding, continuous = zip(
        *((own.baselines.rounding, own.baselines.continuous) for own in solutions), strict=True
    )
    return share(rounding, values or [own.objective for own in solutions], continuous)


def stepwise_rows(settings: Settings) -> Iterator[list[str]]:
    for count in (10,) if settings.quick else (6, 10, 16, 32, 64):
        number = 3 if settings.quick else 50 if count <= 10 else 20
        cases = [(byte_priors(settings, count, i), PRIOR_GRID, None) for i in range(number)]
        best, raw = fits(cases), {"reduction": "stepwise", "proof": False}
        annealed = fits(cases, sampler=cq.Neal(max_calls=ROUNDS), **raw)
        controls = (SingleStep(ROUNDS), cq.Random(max_calls=ROUNDS))
        row = [count, number, f"{np.mean([own.search.steps for own in annealed]):.0f}"]
        row += [won_back(annealed), *(won_back(fits(cases, sampler=s, **raw)) for s in controls)]
        # A clique of more than about 180 bits fits no chip, and four of these are enough to tell.
        chip = cq.QpuSim(max_jobs=ROUNDS)
        few = cases[: 1 if settings.quick else 4]
        row += [
            f"{won_back(fits(few, sampler=chip, **raw))} (neal: {won_back(annealed[: len(few)])})"
            if count <= 32
            else "-"
        ]
        row += [won_back(best, [own.baselines.babai for own in best]), won_back(best)]
        pairs = [(own, known) for own, known in zip(annealed, best, strict=True) if known.proven]
        hits = sum(own.objective <= known.objective + 1e-9 for own, known in pairs)
        yield [*row, f"{hits} of {len(pairs)}"]


def limited_cases(settings: Settings) -> Iterator[tuple[str, list[Case]]]:
    def slices(contexts: int) -> Iterator[cq.Problem]:
        for name in inputs.SAMPLES[:: 6 if settings.quick else 1]:
            data = inputs.calgary(settings, name, 16_000)
            for start in (0,) if settings.quick else range(0, 16_000, 4000):
                yield cq.Problem.from_bytes(data[start : start + 4000], contexts)

    grid = cq.Grid(-8, 8, 1 / 16)
    costs = np.random.default_rng(settings.seed).uniform(1, 5, 32).round(1).tolist()
    yield "6 of 32", [(own, grid, cq.Constraints(6)) for own in slices(32)]
    yield "6 of 64", [(own, grid, cq.Constraints(6)) for own in slices(64)]
    budget = cq.Constraints(costs=costs, budget=15)
    yield "a budget on 32", [(own, grid, budget) for own in slices(32)]
    path, options = inputs.real_tables(settings)["FluSight"]
    flu = cq.read_table(path, **options)
    yield "FluSight at step 1/8", [(flu, cq.Grid(0, 1, 1 / 8), None)]
    steps = (4, 6) if settings.quick else (4, 5, 6, 7, 9, 10, 12, 16)
    yield "FluSight at other steps", [(flu, cq.Grid(0, 1, 1 / n), None) for n in steps]


def moves_fits(cases: Sequence[Case]) -> list[list[cq.Solution]]:
    samplers = (cq.QpuSim(max_jobs=JOBS), cq.Neal(max_calls=JOBS))
    samplers += (SingleStep(JOBS), cq.Random(max_calls=JOBS))
    moves = cq.Moves(polish=False)
    return [fits(cases, reduction=moves, sampler=sampler, proof=False) for sampler in samplers]


def kept(solutions: Sequence[cq.Solution]) -> list[float]:
    """The best raw read, or the start where no read beat it."""
    return [min(own.objective, own.search.stages["start"]) for own in solutions]


def limited_rows(settings: Settings) -> Iterator[list[str]]:
    for label, cases in limited_cases(settings):
        runs = moves_fits(cases)
        starts = np.array([own.search.stages["start"] for own in runs[0]])
        best = np.min([kept(own) for own in (*runs, fits(cases))], axis=0)
        finite = np.isfinite(starts)
        ways = [share(starts[finite], np.array(kept(own))[finite], best[finite]) for own in runs]
        valid = np.mean([own.search.valid_share for own in runs[0]])
        jobs = max(own.search.steps for own in runs[0])
        yield [
            label,
            f"{(starts > best + 1e-9).sum()} of {len(cases)}",
            f"{valid:.0%}",
            jobs,
            *ways,
        ]


def unlimited_rows(settings: Settings) -> Iterator[list[str]]:
    for count in (64,) if settings.quick else (64, 128, 256):
        cases = [(own, cq.Grid(-8, 8, 1 / 8), None) for _, own in inputs.samples(settings, count)]
        runs, default = moves_fits(cases), fits(cases)
        start = won_back(default, [own.search.stages["start"] for own in default])
        yield [count, start, *(won_back(own, kept(own)) for own in runs), won_back(default)]


def run(settings: Settings) -> None:
    header = ("priors", "cases", "rounds", "neal", "single step", "random", "`qpu-sim`, on four")
    header += ("Babai", "default fit", "neal at the proven optimum")
    table("`stepwise`: rounding's excess won back", header, stepwise_rows(settings))
    samplers = ("`qpu-sim`", "neal", "single move", "random")
    header = ("case", "starts that are not the best", "valid on `qpu-sim`", "most jobs", *samplers)
    table(
        "`moves`: the share of the way from the start to the best known",
        header,
        limited_rows(settings),
    )
    header = ("models", "start", *samplers, "default fit")
    table("`moves` without limits: rounding's excess won back", header, unlimited_rows(settings))
