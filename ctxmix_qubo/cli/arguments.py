"""The command's grammar. Options are named as in Python."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any

from ctxmix_qubo import __version__

Parser = argparse.ArgumentParser


def number(text: str) -> float:
    """A decimal or a fraction."""
    numerator, slash, denominator = text.partition("/")
    try:
        return float(numerator) / float(denominator) if slash else float(numerator)
    except ZeroDivisionError:
        raise ValueError(text) from None


def listed(item: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    def comma_separated(text: str) -> list[Any]:
        return [item(part.strip()) for part in text.split(",") if part.strip()]

    return comma_separated


def _option(
    metavar: str, help: str, type: Callable[[str], Any] = str, **more: Any
) -> dict[str, Any]:
    return {"metavar": metavar, "help": help, "type": type, **more}


def _flag(help: str) -> dict[str, Any]:
    return {"action": "store_true", "default": None, "help": help}


def _switch(help: str) -> dict[str, Any]:
    return {"action": argparse.BooleanOptionalAction, "help": help}


Options = dict[str, dict[str, Any]]

BYTES: Options = {
    "priors": _option("FILE", "files whose byte counts are the priors, with --target", nargs="+"),
    "bytes": _option("FILE", "mix next-bit context models over this file"),
    "contexts": _option("N", "how many context models, or their names (default 16)"),
}
MEANING: Options = {
    "target": _option("FILE|COLUMN", "the target distribution: a file's byte counts, or a column"),
    "pseudocount": _option("X", "added to every count (default 0.5 for byte counts)", number),
    "pool": _option("POOL", "log-linear (default) or linear"),
    "floor": _option("P", "what an exact zero becomes (default 1e-9 if log-linear)", number),
    "outcome": _option("SPEC", "a column, a pattern with {symbol}, or an expression"),
    "outcome_file": _option("FILE", "where the outcomes are, joined on --keys"),
    "likelihoods": _flag("each value is the probability of what happened"),
    "models": _option("NAMES", "use only these models", listed(str)),
    "sample_weight": _option("COLUMN|FILE", "each event's weight"),
    "group_column": _option("COLUMN", "events that are held out together"),
    "costs": _option("COLUMN|FILE|A=1,B=2", "each model's cost, for --budget"),
    "scheduler": _option("ADDRESS", "sum over a .npy file on this Dask cluster"),
}
LAYOUT: Options = {
    "columns": _option("PATTERN", "the columns of predictions, such as '{model}_{symbol}'"),
    "model_column": _option("COLUMN", "the column that names the model"),
    "symbol_column": _option("COLUMN", "the column that names the symbol"),
    "value_column": _option("COLUMN", "the column of predictions in a long table"),
    "keys": _option("COLUMNS", "the columns that identify an event", listed(str)),
    "symbols": _option(
        "NAMES",
        "all the symbols; with one column for each model, the second is predicted",
        listed(str),
    ),
    "ignore": _option("COLUMNS", "columns that are not predictions", listed(str)),
    "where": _option("EXPRESSION", "use only the rows that meet this"),
    "scale": _option(
        "SCALE", "probability (default), percent, counts, odds, logit, log, log2, log10"
    ),
    "missing": _option("CHOICE", "for missing forecasts: uniform, drop-events or drop-models"),
    "skip_rows": _option("N", "lines above the header", int),
    "separator": _option("CHAR", "between fields (default: from the header)"),
    "decimal": _option("MARK", "the decimal mark, . or ,"),
    "charset": _option("NAME", "the text's encoding, such as cp1252"),
}
GRID: Options = {
    "grid": _option(
        "[MODEL=]LOW:HIGH:STEP",
        "the levels, or a list A,B,C; repeat for single models",
        action="append",
    ),
    "step": _option("STEP", "the default range at this step, such as 1/8"),
}
CONSTRAINTS: Options = {
    "max_models": _option("K", "use at most this many models", int),
    "budget": _option("X", "the most that the models in use may cost", number),
    "include": _option("NAMES", "models that must be used", listed(str)),
    "exclude": _option("NAMES", "models that must not be used", listed(str)),
}
HAMILTONIAN: Options = {
    "alpha": _option("X", "the weight of the normalisation term (default 0.1)", number),
    "lam": _option("LOW:HIGH:STEP|N", "the levels of lambda, or how many (default: derived)"),
    "centred": _switch("--no-centred gives equation (18) as printed"),
}
REDUCTION: Options = {
    "encoding": _option("NAME", "binary, domain-wall or one-hot"),
    "reduction": _option("NAME", "auto (default), table or window"),
    **HAMILTONIAN,
    "keep": _option("K|none", "table: how many low states are exact (default 16; none: all)"),
    "width": _option("N", "window: levels for each weight", int),
    "narrow": _switch("window: narrow the couplings' range, as is done for a QPU"),
    "penalty_scale": _option("X", "multiply the derived penalties", number),
}
SAMPLER: Options = {
    "num_reads": _option("N", "reads for each call of the sampler", int),
    "num_sweeps": _option("N", "sweeps for each read", int),
    "num_restarts": _option("N", "tabu: restarts for each read", int),
    "beta_range": _option(
        "HOT,COLD", "neal: inverse temperatures (default: derived)", listed(number)
    ),
    "max_calls": _option("N", "the most calls of a local sampler", int),
}
LEAP: Options = {
    "solver": _option("NAME", "a Leap solver"),
    "topology": _option("NAME", "pegasus or zephyr"),
    "profile": _option("NAME", "a profile in Ocean's config file"),
    "region": _option("NAME", "a Leap region"),
    "max_jobs": _option("N", "the most jobs to submit (default 4; 2 for hybrid)", int),
    "chain_strength": _option("X", "on the Ising form (default: derived)", number),
    "annealing_time": _option("MICROSECONDS", "for each read", number),
    "num_spin_reversal_transforms": _option("N", "gauges, one job each (default 2)", int),
    "time_limit": _option("SECONDS", "hybrid: for each job (default: the minimum)", number),
    "timeout": _option("SECONDS", "the longest wait for a step's jobs (default 600)", number),
    "record": _option("FILE", "where to record the jobs (default: in leap-jobs/)"),
    "size": _option("M", "qpu-sim: the graph's size", int),
    "noise": _option("X", "qpu-sim: a multiple of the documented control errors", number),
}
COMPARE: Options = {
    "encodings": _option("NAMES", "default: all three", listed(str)),
    "reductions": _option(
        "NAMES", "of table, printed and window (default table,window)", listed(str)
    ),
    "samplers": _option("NAMES", "default neal", listed(str)),
    "levels": _option("COUNTS", "levels for each weight (default 4,8)", listed(int)),
    "alphas": _option("VALUES", "values of alpha", listed(number)),
    "penalty_scales": _option("VALUES", "multiples of the derived penalties", listed(number)),
    "instances": _option("N", "problems of each size in the built-in suite", int),
    "num_reads": _option("N", "reads for each row (default 400)", int),
}
EVOLVE: Options = {
    "time": _option("T", "the length of the schedule (default 100)", number),
    "dt": _option("DT", "how often nu is renewed (default: derived from the time)", number),
    "method": _option("NAME", "auto (default), density, trajectories or ideal"),
    "trajectories": _option("N", "how many (default 16)", int),
    "refresh": _switch("--no-refresh keeps one nu throughout"),
    "warmup": _option("N", "observed symbols from which tau is estimated (default 1000)", int),
    "points": _option("N", "times at which to report (default 21)", int),
    "gap": _switch("compute the spectral gap (default: up to 14 qubits)"),
}
_SEED: Options = {"seed": _option("N", "default 0", int, default=0)}
_JSON: Options = {"json": _flag("print one JSON object")}
_PLOT: Options = {"plot": _option("FILE", "draw to this .png, .svg or .pdf")}
_INPUT = {"input": BYTES | MEANING, "table layout": LAYOUT, "grid": GRID}
_WEIGHTS_OUT = "save the weights as .json, or as a model_id,weight .csv"


def _command(
    commands: Any,
    name: str,
    help: str,
    output: str,
    groups: dict[str, Options],
    *positionals: tuple[str, Any, str],
) -> None:
    parser = commands.add_parser(
        name,
        help=help,
        description=help,
        allow_abbrev=False,
        usage="%(prog)s "
        + " ".join(
            {"*": "[{} ...]", "+": "{} ...", None: "{}"}[count].format(dest.upper())
            for dest, count, _ in positionals
        )
        + " [options]",
    )
    for dest, count, text in positionals:
        parser.add_argument(dest, nargs=count, metavar=dest.upper(), help=text)
    parser.add_argument("-o", "--output", metavar="FILE", help=output, required=name == "export")
    for title, options in groups.items():
        group = parser.add_argument_group(title)
        for option, settings in options.items():
            group.add_argument("--" + option.replace("_", "-"), **settings)


def _parser() -> Parser:
    parser = Parser(
        prog="ctxmix-qubo",
        description="Find the best mix of probability models by ground-state search.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(
        dest="command", required=True, metavar="COMMAND", prog=parser.prog
    )
    tables = ("files", "*", "predictions: CSV, TSV, Parquet, .npy or .npz")
    model = _INPUT | {"constraints": CONSTRAINTS, "QUBO": REDUCTION}
    names = "auto (default), neal, levels, tabu, path-integral, exact, random, qpu, hybrid, qpu-sim"
    reports: Options = {
        "holdout": _option(
            "SHARE",
            "report on the last share of the events, left out of the fit (0.2 if bare)",
            number,
            nargs="?",
            const=0.2,
        ),
        "frontier": _flag("fit every size up to --max-models, or budgets up to --budget"),
        "budgets": _option("VALUES", "the frontier's budgets", listed(number)),
        "continuous": _flag("give the continuous optimum, with no sampler"),
        "information": _flag("add the paper's tau, delta tau and D"),
        "dry_run": _flag("say what would be sent and spent, and submit nothing"),
    }
    sampling = {
        "sampler": {"sampler": _option("NAME", names)} | SAMPLER | _SEED,
        "D-Wave Leap": LEAP,
    }
    _command(
        commands,
        "fit",
        "find the weights",
        _WEIGHTS_OUT,
        model | sampling | {"report": reports | _PLOT | _JSON},
        tables,
    )
    _command(
        commands,
        "predict",
        "apply saved weights to new predictions",
        "write .csv, .json or .npy",
        {"table layout": LAYOUT, "report": _JSON},
        ("weights", None, "the JSON that fit saved"),
        ("files", "+", "new files, laid out as the fitted ones"),
    )
    _command(
        commands,
        "export",
        "write the QUBO for another solver",
        "the stem of the .bqm, .coo and .json files",
        model | {"report": _JSON},
        tables,
    )
    _command(
        commands,
        "decode",
        "turn another solver's samples into weights",
        _WEIGHTS_OUT,
        {"report": _JSON},
        ("qubo", None, "the .json that export wrote"),
        ("samples", None, "text, .npy, or a dimod SampleSet as .json"),
    )
    _command(
        commands,
        "fetch",
        "finish an interrupted Leap fit, without submitting again",
        _WEIGHTS_OUT,
        {"options": {"timeout": LEAP["timeout"]} | _JSON},
        ("record", None, "the fit's record, by default in leap-jobs/"),
    )
    sizes = {
        "models": _option(
            "COUNTS", "numbers of models (default 2,3,4, or all of the input's)", listed(int)
        )
    }
    _command(
        commands,
        "compare",
        "compare encodings, on your problem or a built-in suite",
        "keep the rows in this .csv or .json, and resume from it",
        {"comparison": COMPARE | sizes | _SEED, "report": _PLOT | _JSON, "constraints": CONSTRAINTS}
        | _INPUT
        | {"input": {k: v for k, v in _INPUT["input"].items() if k != "models"}},
        tables,
    )
    extras: Options = {
        "driver": _option("X|FILE", "the transverse field's strength, or a matrix in a .npy"),
        "observed": _option("FILE", "a stream of symbols: a file's bytes, or a .npy"),
    }
    _command(
        commands,
        "evolve",
        "simulate the paper's quantum protocol, on your problem or a built-in one",
        _WEIGHTS_OUT,
        {"protocol": EVOLVE | extras | HAMILTONIAN | _SEED, "report": _PLOT | _JSON} | _INPUT,
        tables,
    )
    return parser


def parse(argv: Sequence[str]) -> argparse.Namespace:
    words: list[str] = []
    for word in argv:
        # argparse would take the grid -1:1:0.5 for an option.
        if words and words[-1] in ("--grid", "--lam") and re.match(r"-[\d.]", word):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return _parser().parse_args(words)
