"""`ctxmix-qubo export`

ctxmix-qubo export --target README.md --priors docs/*.md --step 1/8 -o model
ctxmix-qubo export --bytes README.md --step 1/8 --max-models 4 --encoding binary -o model
"""

import ctxmix_qubo as cq
from ctxmix_qubo.cli import inputs, methods, outputs, reports
from ctxmix_qubo.cli.flags import Command, Given
from ctxmix_qubo.qubo.export import export_paths, export_qubo
from ctxmix_qubo.support.errors import InputError


def run(given: Given) -> None:
    if "output" not in given:
        raise InputError("name the files to write, with -o")
    source, options = inputs.required_source(given), methods.formulation(given)
    outputs.check(given, source.files(), export_paths(given["output"]))
    problem, _ = source.read(recorded=True)
    qubo = cq.formulate(problem, inputs.grid(given, problem), **options)
    facts = qubo.summary() | {"files": list(map(str, export_qubo(qubo, given["output"])))}
    outputs.show(given, facts, reports.facts_report("Exported", facts))


COMMAND = Command(
    run,
    inputs.FILES,
    "the stem of the .bqm, .coo and .json files",
    inputs.GROUPS
    | {"constraints": methods.CONSTRAINTS, "QUBO": methods.REDUCTION, "report": outputs.JSON},
)
