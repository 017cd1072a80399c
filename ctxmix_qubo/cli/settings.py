"""From parsed arguments to the objects that the Python functions take."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ctxmix_qubo.cli import arguments as grammar
from ctxmix_qubo.io.sources import Source
from ctxmix_qubo.problem import Problem
from ctxmix_qubo.problem.layout import refuse
from ctxmix_qubo.qubo.options import Table, Window
from ctxmix_qubo.samplers.registry import sampler_named
from ctxmix_qubo.space.constraints import Constraints
from ctxmix_qubo.space.grid import Grid
from ctxmix_qubo.space.space import GridLike
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.files import Json
from ctxmix_qubo.support.plotting import image_format

_NEVER_WRITTEN = (".parquet", ".pq", ".xlsx", ".xls", ".tsv", ".npz", ".gz", ".zip", ".pkl")


def given(arguments: Namespace, names: Iterable[str]) -> Json:
    values = {name: getattr(arguments, name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def source(arguments: Namespace, ignoring: Iterable[str] = ()) -> Source | None:
    names = (grammar.BYTES | grammar.MEANING | grammar.LAYOUT).keys() - set(ignoring)
    options = given(arguments, sorted(names))
    if sum(map(bool, (arguments.files, arguments.bytes, arguments.priors))) > 1:
        raise InputError("give one input: a table, or --bytes, or --target with --priors")
    if arguments.files:
        refuse(options.keys() & grammar.BYTES, "with a table")
        return Source("table", arguments.files, options)
    if path := options.pop("bytes", None):
        refuse(options.keys() - {"contexts", "pool", "costs"}, "with --bytes")
        if options.get("contexts", "").lstrip("-").isdecimal():
            options["contexts"] = int(options["contexts"])
        return Source("bytes", [path], options)
    if options.keys() & {"priors", "target"}:
        if not (arguments.priors and arguments.target):
            raise InputError("byte counts need both --target FILE and --priors FILE ...")
        paths = [options.pop("target"), *options.pop("priors")]
        refuse(options.keys() - {"pseudocount", "pool", "floor", "costs"}, "with --priors")
        return Source("counts", paths, options)
    refuse(options, "without an input")
    return None


def required_source(arguments: Namespace) -> Source:
    if (found := source(arguments)) is None:
        raise InputError(
            "give an input: a table, or --bytes FILE, or --target FILE --priors FILE ..."
        )
    return found


def check_outputs(
    arguments: Namespace, inputs: Iterable[str], outputs: Iterable[Any] | None = None
) -> None:
    """Before any work is done: an output needs its folder, and must not be an input."""
    if getattr(arguments, "plot", None):
        image_format(arguments.plot)
    sources = [path for path in inputs if Path(path).exists()]
    for output in map(Path, outputs or given(arguments, ("output", "plot")).values()):
        if output.is_dir() or not output.absolute().parent.is_dir():
            cause = "it is a folder" if output.is_dir() else "its folder does not exist"
            raise InputError(f"cannot write {output}: {cause}")
        if output.is_file() and any(map(output.samefile, sources)):
            raise InputError(f"{output} is an input, and would be overwritten")
    written = given(arguments, ("output", "plot", "record")).values()
    if len({Path(path).resolve() for path in written}) < len(written):
        raise InputError("-o, --plot and --record must each name a file of their own")
    suffix = Path(arguments.output or "").suffix.lower()
    if suffix in _NEVER_WRITTEN or (suffix == ".npy" and arguments.command != "predict"):
        raise InputError(f"cannot write {arguments.output} in that format; use .csv or .json")


def grid(arguments: Namespace, problem: Problem | None) -> GridLike | None:
    pool = problem.pool if problem else "log-linear"
    specs = [spec.rpartition("=") for spec in arguments.grid or ()]
    shared = [Grid.parse(levels) for name, _, levels in specs if not name]
    shared += [Grid.default(pool, arguments.step)] if arguments.step else []
    if len(shared) > 1:
        raise InputError("give one grid for all models: --grid or --step")
    own = {name: Grid.parse(levels) for name, _, levels in specs if name}
    if not own:
        return shared[0] if shared else None
    others = shared[0] if shared else Grid.default(pool)
    return dict.fromkeys(problem.names if problem else (), others) | own


def constraints(arguments: Namespace) -> Constraints:
    return Constraints(**given(arguments, grammar.CONSTRAINTS))


def hamiltonian(arguments: Namespace) -> Json:
    options = given(arguments, grammar.HAMILTONIAN)
    if lam := options.get("lam"):
        options["lam"] = int(lam) if lam.isdecimal() else Grid.parse(lam)
    return options


def reduction(arguments: Namespace) -> Any:
    """A reduction's options imply that reduction."""
    table, window = hamiltonian(arguments), given(arguments, ("width", "narrow"))
    shared, name = given(arguments, ("penalty_scale",)), arguments.reduction or "auto"
    if (keep := arguments.keep) is not None:
        if not keep.isdecimal() and keep.lower() not in ("none", "all"):
            raise InputError(f"--keep takes a number or 'none', not {keep!r}")
        table["keep"] = int(keep) if keep.isdecimal() else None
    if name == "table" or (name == "auto" and table):
        refuse(window, "with the table reduction")
        return Table(**table, **shared)
    if name == "window" or (name == "auto" and (window or shared)):
        refuse(table, "with the window reduction")
        return Window(**window, **shared)
    return name


def formulation(arguments: Namespace) -> Json:
    """The keywords that `formulate`, `fit` and their kin share."""
    chosen = {"constraints": constraints(arguments), "reduction": reduction(arguments)}
    return chosen | {"encoding": arguments.encoding}


def sampler(arguments: Namespace) -> Any:
    options, name = given(arguments, grammar.SAMPLER | grammar.LEAP), arguments.sampler or "auto"
    if name == "auto" and options:
        refuse(options.keys() & grammar.LEAP, "without --sampler qpu, hybrid or qpu-sim")
        name = "neal"
    return name if name == "auto" else sampler_named(name, options)
