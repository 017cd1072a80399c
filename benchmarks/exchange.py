"""Round trips by file through SCIP and OpenJij, judged by the proven weights."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import dimod
import numpy as np
import openjij
import pyscipopt

import ctxmix_qubo as cq
from benchmarks import inputs
from benchmarks.harness import Settings, table
from ctxmix_qubo.io.sample_files import read_samples

MAX_MODELS = 3
_ROUNDS = 4
# As on a chip. Among the default 96, an annealer can miss one good move that clashes with the rest.
_MOVES = cq.Moves()
_NODES = 20_000  # and not seconds, so that the result is the same on any machine


def with_scip(model: Path, _decoder: Path) -> Path:
    solver, solution = pyscipopt.Model(), model.with_name("best.sol")
    solver.hideOutput()
    solver.readProblem(str(model))
    solver.setParam("limits/nodes", _NODES)
    solver.setParam("numerics/feastol", 1e-9)  # it holds a quadratic objective only to this
    solver.optimize()
    solver.writeBestSol(str(solution))
    return solution


def with_openjij(model: Path, decoder: Path) -> Path:
    hot, cold = json.loads(decoder.read_text())["beta_range"]
    bqm, sampler = dimod.BQM.from_file(model.read_bytes()), openjij.SASampler()
    # With a seed, all the reads of one call are the same.
    reads = [sampler.sample(bqm, beta_min=hot, beta_max=cold, seed=seed) for seed in range(1, 65)]
    joined = dimod.concatenate(reads)
    response = openjij.Response(joined.record, joined.variables, {}, joined.vartype)
    samples = model.with_name("response.json")
    samples.write_text(json.dumps(response.to_serializable()))
    return samples


def with_one_move(model: Path, _decoder: Path) -> Path:
    """The control, which solves nothing: each move alone, and no move."""
    size, samples = (
        len(dimod.BQM.from_file(model.read_bytes()).variables),
        model.with_suffix(".npy"),
    )
    np.save(samples, np.eye(size + 1, size, dtype=np.int8))
    return samples


class Trip(NamedTuple):
    reduction: str | cq.Moves
    file: str
    solve: Callable[[Path, Path], Path]
    constrained: bool = False


TRIPS = {
    "SCIP, constrained `.lp`": Trip("window", "program.lp", with_scip, constrained=True),
    "OpenJij, `window`": Trip("window", "window.bqm", with_openjij),
    "OpenJij, 20 `moves`": Trip(_MOVES, "moves.bqm", with_openjij),
    "the best single move": Trip(_MOVES, "moves.bqm", with_one_move),
}


def cases(settings: Settings) -> Iterator[tuple[str, cq.Problem, cq.Grid]]:
    for contexts, parts in ((8, 8), (12, 8), (8, 256))[: 1 if settings.quick else 3]:
        # In most files the start is already the best, which leaves a solver nothing to do.
        for name in ("book2",) if settings.quick else inputs.SAMPLES:
            problem = cq.Problem.from_bytes(inputs.calgary(settings, name, 16_000), contexts)
            yield f"{name}, {contexts} contexts, step 1/{parts}", problem, cq.Grid(-1, 1, 1 / parts)
    examples = Path(__file__).parents[1] / "examples"
    for pool in ("linear", "log-linear"):
        problem = cq.read_table(examples / "classifiers.csv", outcome="malignant", pool=pool)
        yield f"classifiers, {pool}", problem, cq.Grid(0, 1, 1 / 8)


def round_trips(settings: Settings, trip: Trip, **case: Any) -> Iterator[cq.Solution]:
    """Each round starts from the last one's weights, for as long as they improve."""
    (reduction, file, solve, constrained), last = trip, None
    for _ in range(_ROUNDS):
        qubo = cq.formulate(**case, reduction=reduction, start=last and last.named_weights)
        model, saved = cq.export_qubo(qubo, settings.scratch / file, constrained=constrained)
        decoder, _ = cq.load_decoder(saved)
        found = decoder.decode(read_samples(solve(model, saved), decoder), case["problem"])
        if last and found.objective >= last.objective:
            return
        yield (last := found)


def rows(settings: Settings) -> Iterator[list[str]]:
    easy = 0
    for name, problem, grid in cases(settings):
        case = {"problem": problem, "grid": grid, "constraints": cq.Constraints(MAX_MODELS)}
        best, qubo = cq.fit(**case, proof=True), cq.formulate(**case, reduction="window")
        assert best.proven
        if np.array_equal(qubo.anchor, best.weights):
            easy += 1
            continue
        columns = [[qubo.decode(qubo.encode(qubo.anchor))]]
        columns += [list(round_trips(settings, trip, **case)) for trip in TRIPS.values()]
        yield [name, *(" → ".join(judged(each, best) for each in own) for own in columns)]
    yield [f"{easy} more, which would test no solver", "proven weights", *[""] * len(TRIPS)]


def judged(found: cq.Solution, best: cq.Solution) -> str:
    same = np.array_equal(found.weights, best.weights)
    return "proven weights" if same else f"+{found.objective - best.objective:.1e}"


def run(settings: Settings) -> None:
    title = f"Rounds by file, with at most {MAX_MODELS} models: nats above the proven optimum"
    table(title, ("case", "the start", *TRIPS), rows(settings))
