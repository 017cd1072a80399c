"""NumPy's files. A .npy is mapped and never loaded whole; nothing is unpickled."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ctxmix_qubo.io.costs import costs_from
from ctxmix_qubo.io.gaps import fill_gaps
from ctxmix_qubo.io.panel import Panel
from ctxmix_qubo.io.parts import model_names_of, picked
from ctxmix_qubo.io.sheet import is_path
from ctxmix_qubo.problem import Problem, inputs
from ctxmix_qubo.problem.layout import ABOUT_EVENTS, Layout
from ctxmix_qubo.support.arrays import Stored
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.files import PathLike
from ctxmix_qubo.support.text import listing

_VALUES = ("predictions", "likelihoods", "priors")
_ROLES = (*_VALUES, "outcomes", "target", "names", "symbols", "sample_weight", "groups", "costs")
_PER_EVENT = ("outcomes", "sample_weight", "groups")
_CHUNK_BYTES = 1 << 27

ABOUT_TABLES = (
    *("columns", "model_column", "symbol_column", "value_column", "keys", "where"),
    *("skip_rows", "separator", "decimal", "charset"),
)


def is_array_file(source: Any) -> bool:
    return is_path(source) and Path(source).suffix.lower() in (".npy", ".npz")


def holds_arrays(source: Any) -> bool:
    """A mapping counts if it is more than columns; it is then read as a .npz is."""
    if isinstance(source, Mapping):
        return any(
            np.ndim(value[:1] if isinstance(value, list) else value) > 1
            for value in source.values()
        )
    return isinstance(source, np.ndarray) or is_array_file(source)


def _loaded(source: Any) -> Any:
    if isinstance(source, Mapping):
        return {str(name): np.asarray(array) for name, array in source.items()}
    return load_arrays(source) if is_path(source) else source


def load_arrays(path: PathLike) -> Any:
    """An array from a .npy, or a dict of them from a .npz."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return np.asarray(loaded)
        with loaded:
            return dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        reason = (
            "it holds Python objects, and pickles are never loaded"
            if "bject" in str(error)
            else error
        )
        reason = "it is not in NumPy's format" if "pickled" in str(error) else reason
        raise InputError(f"{path} cannot be read: {reason}") from None


def _read_chunk(path: str, start: int, stop: int) -> Stored:
    return load_arrays(path)[start:stop]


def _on_cluster(path: PathLike, array: Stored) -> Stored:
    """A Dask array whose chunks the workers map from the file, which they must all see."""
    import dask
    import dask.array as da

    rows = max(1, min(_CHUNK_BYTES // max(array[:1].nbytes, 1), -(-len(array) // 4)))
    read, where = dask.delayed(_read_chunk), str(Path(path).resolve())
    chunks = [
        da.from_delayed(read(where, i, i + rows), array[i : i + rows].shape, array.dtype)
        for i in range(0, len(array), rows)
    ]
    return da.concatenate(chunks)


def _connect(address: str) -> None:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install this package with [dask]") from None
    try:
        # It becomes Dask's default, and must outlive the reading: the fit runs on it.
        _CLIENTS[address] = _CLIENTS.get(address) or Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler at {address}: {error}") from None


_CLIENTS: dict[str, Any] = {}


def named_arrays(paths: Sequence[Any], layout: Layout, priors: bool = False) -> dict[str, Any]:
    """Everything that the files hold, under the names of `_ROLES`."""
    main = "likelihoods" if layout.likelihoods else "predictions"
    loaded = [_loaded(path) for path in paths]
    if len(paths) > 1 and any(isinstance(arrays, dict) for arrays in loaded):
        raise InputError("give one .npz file, or a .npy file for each model")
    arrays = loaded[0] if len(paths) == 1 else dict(zip(model_names_of(paths), loaded, strict=True))
    arrays = arrays if isinstance(arrays, dict) else {main: arrays}
    if layout.scheduler:
        if len(paths) > 1 or isinstance(loaded[0], dict) or not is_path(paths[0]):
            raise InputError("--scheduler reads one .npy file of predictions")
        _connect(layout.scheduler)
        arrays[main] = _on_cluster(paths[0], arrays[main])
    outcomes = layout.outcome if layout.outcome_file is None else layout.outcome_file
    sources = {"outcomes": outcomes, "target": layout.target}
    sources |= {"sample_weight": layout.sample_weight, "groups": layout.group_column}
    for role, source in sources.items():
        if source is None:
            continue
        if is_array_file(source):
            arrays[role] = load_arrays(source)
            if isinstance(arrays[role], dict):
                raise InputError(f"{source} may hold several arrays; give the {role} as a .npy")
        elif not is_path(source):
            arrays[role] = source
        elif source in arrays:
            arrays[role] = arrays.pop(source)
        else:
            raise InputError(
                f"{source!r} is not a .npy file, nor one of the arrays {listing(arrays)}"
            )
    if not set(_VALUES) & set(arrays):
        # An array for each model.
        own = [name for name in arrays if name not in (*_ROLES, *layout.ignore)]
        if layout.models:
            own = [own[i] for i in picked(layout.models, own, "model", "the input")]
        main, axis = ("priors", 0) if priors or "target" in arrays else (main, 1)
        models = {name: arrays.pop(name) for name in own}
        arrays[main], arrays["names"] = inputs.stack_models(models, "the arrays", axis)
    elif "predictions" in arrays and (priors or layout.target):
        arrays["priors"] = arrays.pop("predictions")
    return arrays


def model_axis(
    arrays: dict[str, Any], wanted: Sequence[str], default: Sequence[str] | None = None
) -> tuple[str, Stored, list[str]]:
    """Which kind of values there are, and those of the wanted models, with their names."""
    role = next(role for role in _VALUES if role in arrays)
    values = inputs.numbers(arrays[role], role)
    if values.ndim < 2:
        raise InputError(f"{role} need two axes or more, not the shape {values.shape}")
    own = np.asarray(arrays["names"]).astype(str).ravel().tolist() if "names" in arrays else default
    names = list(inputs.model_names(own, values.shape[0 if role == "priors" else 1]))
    if not wanted:
        return role, values, names
    order = picked(wanted, names, "model", "the input")
    return role, values[order] if role == "priors" else values[:, order], list(wanted)


def _symbols(arrays: dict[str, Any], layout: Layout) -> Sequence[Any] | None:
    if "symbols" not in arrays:
        return layout.symbols or None
    own = np.ravel(arrays["symbols"]).tolist()
    if layout.symbols and list(layout.symbols) != list(map(str, own)):
        raise InputError(f"--symbols differs from the arrays' own symbols, {listing(own)}")
    return own


def _costs(arrays: dict[str, Any], layout: Layout) -> dict[str, float] | None:
    if layout.costs is not None or "costs" not in arrays:
        return costs_from(layout.costs)
    names, costs = model_axis(arrays, ())[2], inputs.numbers(arrays["costs"], "costs").ravel()
    if len(costs) != len(names):
        raise InputError(f"there are {len(costs)} costs for {len(names)} models")
    return dict(zip(names, costs.tolist(), strict=True))


def problem_from_arrays(paths: Sequence[Any], layout: Layout) -> Problem:
    layout.refuse(ABOUT_TABLES, "with arrays")
    arrays = named_arrays(paths, layout)
    if unknown := [name for name in layout.ignore if name not in arrays]:
        raise InputError(f"there is no array {listing(unknown)} (--ignore); --models picks models")
    role, values, names = model_axis(arrays, layout.models)
    needed = {"predictions": "outcomes", "priors": "target"}.get(role)
    if needed and needed not in arrays:
        raise InputError(
            f"there is no array {needed!r}; name it with --outcome, give --outcome-file, "
            "or pass --likelihoods"
        )
    symbols = _symbols(arrays, layout)
    notes: list[str] = []
    if role == "priors":
        layout.refuse(ABOUT_EVENTS, "with a target distribution")
    elif layout.missing:
        panel = Panel(np.asarray(values, float), names, None, lambda event, *_: f"event {event}")
        filled = fill_gaps(panel, np.ones(len(values), dtype=bool), layout)
        for key in arrays.keys() & _PER_EVENT:
            if (array := np.asarray(arrays[key])).shape[:1] != values.shape[:1]:
                raise InputError(
                    f"{key} have shape {array.shape}, but there are {len(values):,} events"
                )
            arrays[key] = array[filled.events]
        values, names, notes = filled.values, [names[i] for i in filled.models], filled.notes
    shared: dict[str, Any] = {"names": names, "floor": layout.floor}
    if role == "priors":
        counts = [
            array + layout.pseudocount
            for array in (values, inputs.numbers(arrays["target"], "targets"))
        ]
        scale = layout.scale or ("counts" if layout.pseudocount else None)
        problem = Problem.from_distributions(
            *counts, pool=str(layout.pool), symbols=symbols, scale=scale, **shared
        )
    else:
        values = layout.smoothed(values)
        shared |= {
            "scale": layout.scale or "probability",
            "sample_weight": arrays.get("sample_weight"),
        }
        if role == "likelihoods":
            problem = Problem.from_likelihoods(values, **shared)
        else:
            problem = Problem.from_predictions(
                values, arrays["outcomes"], pool=str(layout.pool), symbols=symbols, **shared
            )
    costs = _costs(arrays, layout)
    return problem.with_origin(notes=tuple(notes), groups=arrays.get("groups"), costs=costs)
