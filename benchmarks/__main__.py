"""Run the benchmarks, each in a process of its own, and print Markdown tables."""

import argparse
import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Settings

NAMES = (
    *("startup", "relax", "table", "annealer", "window", "selection", "proof", "reading"),
    *("chip", "exchange", "quantum", "scale", "features", "generalisation"),
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(NAMES)}; also: study")
    parser.add_argument(
        "--data",
        type=Path,
        required=True,
        help="the folder with calgary/, flusight/ and fivethirtyeight/",
    )
    parser.add_argument("--quick", action="store_true", help="smaller inputs and shorter limits")
    parser.add_argument(
        "--seed", type=int, default=0, help="other inputs: synthetic data, and where files are cut"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*NAMES, "study"}:
        parser.error(f"no benchmark named {', '.join(unknown)}")
    if len(arguments.names) == 1:
        with tempfile.TemporaryDirectory() as scratch:
            settings = Settings(
                arguments.data.resolve(), Path(scratch), arguments.quick, arguments.seed
            )
            importlib.import_module(f"benchmarks.{arguments.names[0]}").run(settings)
        return
    shared = ["--data", str(arguments.data), "--seed", str(arguments.seed)] + [
        "--quick"
    ] * arguments.quick
    for name in arguments.names or NAMES:
        subprocess.run([sys.executable, "-m", "benchmarks", name, *shared], check=True)


if __name__ == "__main__":
    main()
