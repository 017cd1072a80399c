"""`ctxmix-qubo predict`

ctxmix-qubo predict weights.json examples/classifiers.csv
ctxmix-qubo predict weights.json examples/classifiers.csv -o forecast.npy
"""

import sys

import ctxmix_qubo as cq
from ctxmix_qubo.cli import inputs, outputs
from ctxmix_qubo.cli.flags import Command, Given, among
from ctxmix_qubo.support.text import printable


def run(given: Given) -> None:
    outputs.check(given, [given["weights"], *given["files"]], also_writes=".npy")
    layout = among(given, inputs.LAYOUT)
    forecast = cq.predict_table(cq.load(given["weights"]), given["files"], **layout)
    for note in forecast.notes:
        print(printable(note), file=sys.stderr)
    if "output" in given:
        forecast.save(given["output"])
    if "json" in given:
        outputs.show(given, forecast.to_dict())
    elif "output" not in given:
        outputs.show(given, {}, forecast.to_csv().rstrip("\n"))


COMMAND = Command(
    run,
    {
        "weights": {"help": "the JSON that fit saved"},
        "files": {"nargs": "+", "help": "new files, laid out as the fitted ones"},
    },
    "write .csv, .json or .npy",
    {"table layout": inputs.LAYOUT, "report": outputs.JSON},
)
