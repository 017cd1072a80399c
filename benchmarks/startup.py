"""Whole processes on small inputs, where imports are most of the time."""

import statistics
import sys

from benchmarks import inputs
from benchmarks.harness import COMMAND, Settings, once, output, seconds, table


def run(settings: Settings) -> None:
    calgary, text = settings.data / "calgary", settings.scratch / "text"
    text.write_bytes(inputs.calgary(settings, "paper1", 2000))
    games, options = inputs.real_tables(settings)["NBA"]
    priors = ["--target", calgary / "paper1", "--priors", *(calgary / p for p in inputs.PRIORS)]
    numpy, sklearn = "import numpy", "from sklearn.linear_model import LogisticRegression"
    jobs = {
        "`--help`": (["--help"], numpy),
        "`fit`: five priors, table, neal": (
            ["fit", *priors, "--grid", inputs.FIVE_PRIOR_GRID],
            sklearn,
        ),
        "`fit`: five priors, default grid": (["fit", *priors], sklearn),
        "`fit`: 16 contexts on 2 kB": (["fit", "--bytes", text], sklearn),
        "`fit`: the NBA table": (["fit", games, *inputs.as_flags(options)], sklearn),
    }
    rows = []
    for label, (words, script) in list(jobs.items())[: 2 if settings.quick else None]:
        pair = [COMMAND, *words], [sys.executable, "-c", script]
        rounds = [
            [once(lambda w=w: output(*w)).seconds for w in pair]
            for _ in range(2 if settings.quick else 8)
        ]
        ours, theirs = (statistics.median(times) for times in zip(*rounds[1:], strict=True))
        rows.append((label, seconds(ours), f"`{script}`", seconds(theirs), f"{ours / theirs:.2f}"))
    table("Start-up", ("command", "time", "yardstick", "time", "share"), rows)
