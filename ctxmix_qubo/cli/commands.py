"""One function for each command. What only some of them need is imported where it is used."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

import ctxmix_qubo as cq
from ctxmix_qubo.cli import arguments as grammar
from ctxmix_qubo.cli import reports, settings
from ctxmix_qubo.io.sources import read_again
from ctxmix_qubo.problem.layout import refuse
from ctxmix_qubo.solution import Solution
from ctxmix_qubo.space.grid import as_fraction
from ctxmix_qubo.support import files
from ctxmix_qubo.support.files import Json
from ctxmix_qubo.support.text import printable


def _print(arguments: Namespace, body: Json, *sections: str) -> None:
    text = files.to_json(body) if arguments.json else "\n\n".join(sections)
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def _suffix(arguments: Namespace) -> str:
    return Path(arguments.output).suffix.lower()


def _deliver(
    arguments: Namespace,
    solution: Solution,
    extras: Json | None = None,
    sections: Sequence[str] = (),
) -> None:
    body = files.document("solution", solution.to_dict() | (extras or {}))
    try:
        if arguments.output:
            as_csv = _suffix(arguments) == ".csv"
            files.write_text(
                arguments.output, solution.to_csv() if as_csv else files.to_json(body) + "\n"
            )
    finally:
        # If the file cannot be written, the result is still not lost.
        _print(arguments, body, reports.solution_report(solution), *sections)


def fit(arguments: Namespace) -> None:
    source, sampler = settings.required_source(arguments), settings.sampler(arguments)
    options = settings.formulation(arguments) | {"sampler": sampler, "seed": arguments.seed}
    as_frontier = arguments.frontier or arguments.budgets
    if not as_frontier:
        refuse(settings.given(arguments, ["plot"]), "without --frontier")
    if arguments.dry_run:
        results = ["output", "frontier", "budgets", "information"]
        refuse(settings.given(arguments, results), "with --dry-run")
    if arguments.continuous:
        discrete = [
            *grammar.CONSTRAINTS,
            *grammar.REDUCTION,
            *grammar.SAMPLER,
            "sampler",
            "frontier",
            "budgets",
            "dry_run",
        ]
        refuse(settings.given(arguments, discrete), "with --continuous")
    settings.check_outputs(arguments, source.files())
    problem, held = source.read(arguments.sampler in ("qpu", "hybrid"), arguments.holdout)
    grid = settings.grid(arguments, problem)
    if arguments.dry_run:
        facts = cq.dry_run(problem, grid, **options)
        _print(arguments, facts, reports.facts_report("Dry run: nothing was submitted", facts))
        return
    extras: Json = {}
    sections = []
    if arguments.continuous:
        solution = cq.relax(problem, grid)
    elif as_frontier:
        options["reduction"] = "window" if options["reduction"] == "auto" else options["reduction"]
        frontier = cq.frontier(problem, grid, budgets=arguments.budgets, **options)
        solution, extras["frontier"] = frontier.last, frontier.to_rows()
        sections.append(f"Frontier\n{frontier}")
    else:
        solution = cq.fit(problem, grid, **options)
    if held:
        scores = solution.held_out(held)
        extras["held_out"] = asdict(scores)
        sections.append(reports.held_out_report(scores))
    if arguments.information:
        information = solution.information(problem)
        extras["information"] = asdict(information)
        sections.append(reports.information_report(solution.names, information))
    _deliver(arguments, solution, extras, sections)
    if arguments.plot:
        frontier.plot(arguments.plot)


def predict(arguments: Namespace) -> None:
    settings.check_outputs(arguments, [arguments.weights, *arguments.files])
    layout = settings.given(arguments, grammar.LAYOUT)
    forecast = cq.predict_table(cq.load(arguments.weights), arguments.files, **layout)
    for note in forecast.notes:
        print(printable(note), file=sys.stderr)
    if arguments.output:
        forecast.save(arguments.output)
    if arguments.json:
        _print(arguments, forecast.to_dict())
    elif not arguments.output:
        _print(arguments, {}, forecast.to_csv().rstrip("\n"))


def export(arguments: Namespace) -> None:
    from ctxmix_qubo.qubo.export import export_paths, export_qubo

    source, options = settings.required_source(arguments), settings.formulation(arguments)
    settings.check_outputs(arguments, source.files(), export_paths(arguments.output))
    problem, _ = source.read(recorded=True)
    qubo = cq.formulate(problem, settings.grid(arguments, problem), **options)
    facts = qubo.summary() | {"files": list(map(str, export_qubo(qubo, arguments.output)))}
    _print(arguments, facts, reports.facts_report("Exported", facts))


def decode(arguments: Namespace) -> None:
    from ctxmix_qubo.io.sample_files import read_samples
    from ctxmix_qubo.qubo.export import load_decoder

    decoder, source = load_decoder(arguments.qubo)
    settings.check_outputs(arguments, [arguments.qubo, arguments.samples, *_recorded_files(source)])
    samples = read_samples(arguments.samples)
    problem, notes = read_again(source)
    _deliver(arguments, decoder.decode(samples, problem).with_notes(*notes))


def fetch(arguments: Namespace) -> None:
    from ctxmix_qubo.samplers.leap.record import Record

    source = Record.load(arguments.record).source
    settings.check_outputs(arguments, [arguments.record, *_recorded_files(source)])
    problem, notes = read_again(source)
    solution = cq.fetch(arguments.record, problem, **settings.given(arguments, ["timeout"]))
    _deliver(arguments, solution.with_notes(*notes))


def _recorded_files(source: Json | None) -> list[str]:
    return list((source or {}).get("sha256", ()))


def compare(arguments: Namespace) -> None:
    source = settings.source(arguments, ignoring=["models"])
    settings.check_outputs(arguments, source.files() if source else ())
    problem = source.read()[0] if source else None
    options = settings.given(arguments, [*grammar.COMPARE, "models", "seed", "output"])
    grid, constraints = settings.grid(arguments, problem), settings.constraints(arguments)
    comparison = cq.compare(problem, grid, constraints=constraints, **options)
    _print(arguments, files.document("comparison", comparison.to_dict()), str(comparison))
    if arguments.plot:
        comparison.plot(arguments.plot)


def evolve(arguments: Namespace) -> None:
    from ctxmix_qubo.io.array_files import is_array_file, load_arrays
    from ctxmix_qubo.problem.synthetic import TINY_GRID, tiny_problem

    source = settings.source(arguments)
    others = settings.given(arguments, ("driver", "observed"))
    settings.check_outputs(arguments, [*(source.files() if source else ()), *others.values()])
    problem = source.read()[0] if source else tiny_problem()
    options = settings.given(arguments, [*grammar.EVOLVE, "seed"]) | settings.hamiltonian(arguments)
    for name, value in others.items():
        if is_array_file(value):
            options[name] = np.asarray(load_arrays(value))
        else:
            options[name] = (
                Path(value).read_bytes() if name == "observed" else float(as_fraction(value))
            )
    grid = settings.grid(arguments, problem) or (None if source else TINY_GRID)
    run = cq.evolve(problem, grid, **options)
    _deliver(arguments, run.solution, {"evolution": run.to_dict()}, [reports.evolution_report(run)])
    if arguments.plot:
        run.plot(arguments.plot)
