"""From a CSV file to weights, as whole processes."""

import json
import sys

import duckdb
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

PEER = """
import sys
import numpy as np, pandas as pd
from sklearn.linear_model import LogisticRegression
frame = pd.read_csv(sys.argv[1], engine=sys.argv[2])
outcomes, p = frame.pop("y"), frame.to_numpy()
logits = np.log(p / (1 - p)).astype(np.float32)
model = LogisticRegression(C=np.inf, fit_intercept=False, solver="newton-cholesky", tol=1e-4)
print(model.fit(logits, outcomes).coef_[0].tolist())
"""


def run(settings: Settings) -> None:
    path, rows = settings.scratch / "predictions.csv", []
    logits, bits = inputs.binary_logits(settings.size(1_000_000), 32, settings.seed)
    for digits in (6, None):
        values = (
            expit(logits) if digits is None else expit(logits).round(digits).clip(1e-6, 1 - 1e-6)
        )
        connection = duckdb.connect()
        connection.register(
            "rows",
            {f"model{i}": np.ascontiguousarray(p) for i, p in enumerate(values.T)} | {"y": bits},
        )
        connection.table("rows").write_csv(str(path))
        problem, size = (
            cq.Problem.from_predictions(values, bits),
            f"{path.stat().st_size / 1e6:.0f} MB",
        )
        commands = {"ctxmix-qubo": [COMMAND, "fit", path, "--outcome", "y", "--json"]}
        commands["ctxmix-qubo `--continuous`"] = [*commands["ctxmix-qubo"], "--continuous"]
        for engine in ("c", "pyarrow"):
            commands[f"pandas ({engine}) and scikit-learn"] = [
                sys.executable,
                "-c",
                PEER,
                path,
                engine,
            ]
        runs = {
            name: timed(lambda w=words: json.loads(output(*w)), 3, budget=20)
            for name, words in commands.items()
        }
        for name, (elapsed, printed) in runs.items():
            loss = problem.loss(printed["weights"] if isinstance(printed, dict) else printed)
            memory, over = process_megabytes(*commands[name]), elapsed / runs["ctxmix-qubo"].seconds
            rows.append((size, name, f"{loss:.6f}", seconds(elapsed), f"{memory:.0f}", ratio(over)))
    table(
        f"A CSV of {len(bits):,} rows × 32 models",
        ("file", "program", "loss", "time", "MB", "over ours"),
        rows,
    )

    rows = []
    for name, (source, options) in inputs.real_tables(settings).items():
        words = [COMMAND, "fit", source, *inputs.as_flags(options), "--json"] + ["--step=1/8"] * (
            name == "FluSight"
        )
        elapsed, result = timed(lambda w=words: json.loads(output(*w)), 3)
        losses = (
            result["loss"],
            *(result["baselines"][key] for key in ("continuous", "best_single", "equal")),
        )
        heaviest = max(result["weights"].items(), key=lambda pair: pair[1])
        rows.append(
            (
                name,
                *(f"{loss:.6f}" for loss in losses),
                "{} {:g}".format(*heaviest),
                seconds(elapsed),
            )
        )
    table(
        "Real tables",
        ("table", "loss", "continuous", "best single", "equal", "largest weight", "command"),
        rows,
    )
