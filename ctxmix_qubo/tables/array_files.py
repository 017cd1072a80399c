"""NumPy's files. A .npy is mapped and never loaded whole; nothing is unpickled."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ctxmix_qubo.arrays import Stored
from ctxmix_qubo.errors import InputError
from ctxmix_qubo.files import PathLike
from ctxmix_qubo.problem import Problem, inputs
from ctxmix_qubo.tables.costs import costs_from
from ctxmix_qubo.tables.gaps import fill_gaps
from ctxmix_qubo.tables.layout import Layout
from ctxmix_qubo.tables.panel import Panel
from ctxmix_qubo.tables.parts import model_names_of, picked
from ctxmix_qubo.tables.sheet import is_path
from ctxmix_qubo.text import listing

_VALUES = ("predictions", "likelihoods", "priors")
_ROLES = (*_VALUES, "outcomes", "target", "names", "symbols", "sample_weight", "groups", "costs")
_CHUNK_BYTES = 1 << 27


def is_array_file(source: Any) -> bool:
    return is_path(source) and Path(source).suffix.lower() in (".npy", ".npz")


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


def named_arrays(paths: Sequence[PathLike], layout: Layout) -> dict[str, Any]:
    """Everything that the files hold, under the names of `_ROLES`."""
    main = "likelihoods" if layout.likelihoods else "predictions"
    loaded = [load_arrays(path) for path in paths]
    arrays = loaded[0] if len(paths) == 1 else dict(zip(model_names_of(paths), loaded, strict=True))
    arrays = arrays if isinstance(arrays, dict) else {main: arrays}
    if layout.scheduler:
        if len(paths) > 1 or isinstance(loaded[0], dict):
            raise InputError("--scheduler reads one .npy file of predictions")
        _connect(layout.scheduler)
        arrays[main] = _on_cluster(paths[0], arrays[main])
    sources = {"outcomes": layout.outcome_file or layout.outcome, "target": layout.target}
    sources |= {"sample_weight": layout.sample_weight, "groups": layout.group_column}
    for role, source in sources.items():
        if source is None:
            continue
        if is_array_file(source):
            arrays[role] = load_arrays(source)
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
        models = {name: arrays.pop(name) for name in list(arrays) if name not in _ROLES}
        main, axis = ("priors", 0) if "target" in arrays else (main, 1)
        arrays[main], arrays["names"] = inputs.stack_models(models, f"{paths[0]}'s arrays", axis)
    return arrays


def model_axis(
    arrays: dict[str, Any], wanted: Sequence[str]
) -> tuple[str, Stored, list[str] | None]:
    """Which kind of values there are, and those of the wanted models, with their names."""
    role = next(role for role in _VALUES if role in arrays)
    values = inputs.numbers(arrays[role], role)
    names = np.asarray(arrays["names"]).astype(str).ravel().tolist() if "names" in arrays else None
    if wanted and names:
        order = picked(wanted, names, "model", "the file")
        return role, values[order] if role == "priors" else values[:, order], list(wanted)
    return role, values, names or list(wanted) or None


def problem_from_arrays(paths: Sequence[PathLike], layout: Layout) -> Problem:
    arrays = named_arrays(paths, layout)
    role, values, names = model_axis(arrays, layout.models)
    needed = {"predictions": "outcomes", "priors": "target"}.get(role)
    if needed and needed not in arrays:
        raise InputError(
            f"{paths[0]} has no array {needed!r}; name it with --outcome, give --outcome-file, "
            "or pass --likelihoods"
        )
    symbols = layout.symbols or (arrays["symbols"].tolist() if "symbols" in arrays else None)
    notes: list[str] = []
    if layout.missing and role != "priors":
        every = list(inputs.model_names(names, values.shape[1]))
        panel = Panel(np.asarray(values, float), every, None, lambda event, *_: f"event {event}")
        filled = fill_gaps(panel, np.ones(len(values), dtype=bool), layout)
        per_event = {"outcomes", "sample_weight", "groups"} & set(arrays)
        arrays |= {key: np.asarray(arrays[key])[filled.events] for key in per_event}
        values, names, notes = filled.values, [every[i] for i in filled.models], filled.notes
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
    costs = costs_from(layout.costs)
    if costs is None and "costs" in arrays:
        owners = arrays.get("names", problem.names)
        costs = dict(zip(map(str, owners), np.ravel(arrays["costs"]).tolist(), strict=False))
    return problem.with_origin(notes=tuple(notes), groups=arrays.get("groups"), costs=costs)
