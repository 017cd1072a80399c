"""Arrays as a `Panel`. A .npy is mapped, and never loaded whole."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ctxmix_qubo.io.costs import costs_from
from ctxmix_qubo.io.labels import Labels, match, picked
from ctxmix_qubo.io.panel import Panel
from ctxmix_qubo.io.paths import is_array_file, is_path, load_arrays, names_of
from ctxmix_qubo.problem import inputs
from ctxmix_qubo.problem.distributions import gather_distributions
from ctxmix_qubo.problem.gathering import Gathered, gather_events
from ctxmix_qubo.problem.layout import ABOUT_TABLES, ABOUT_TEXT, Layout
from ctxmix_qubo.problem.outcomes import read_outcomes
from ctxmix_qubo.support.arrays import Stored
from ctxmix_qubo.support.errors import InputError, spelled
from ctxmix_qubo.support.files import PathLike
from ctxmix_qubo.support.text import listing

_VALUES = ("predictions", "likelihoods", "priors")
_ROLES = (*_VALUES, "outcomes", "target", "names", "symbols", "sample_weight", "groups", "costs")
_CHUNK_BYTES = 1 << 27


def holds_arrays(source: Any) -> bool:
    """A mapping counts if it is more than columns; it is then read as a .npz is."""
    if isinstance(source, Mapping):
        firsts = (value[:1] if isinstance(value, list) else value for value in source.values())
        return any(np.ndim(first) > 1 for first in firsts)
    return isinstance(source, np.ndarray) or is_array_file(source)


class ArrayFiles:
    """One .npz or mapping, one .npy, or a .npy for each model; or one of the first two by group."""

    def __init__(self, sources: Sequence[Any], layout: Layout, priors: bool = False) -> None:
        layout.refuse(ABOUT_TABLES, "with arrays")
        self._layout = layout
        self._files: Labels | None = None  # each event's, where files are groups
        main = "likelihoods" if layout.likelihoods else "predictions"
        if strangers := [s for s in sources if is_path(s) and not is_array_file(s)]:
            raise InputError(f"{strangers[0]} is a table, which cannot be joined to arrays")
        loaded = [load_arrays(source) if is_path(source) else source for source in sources]
        files = [dict(own) if isinstance(own, Mapping) else {main: own} for own in loaded]
        if layout.group_by_file:
            arrays = self._stacked(files, names_of(sources, "group"))
        elif len(files) == 1:
            arrays = files[0]
        elif any(isinstance(own, Mapping) for own in loaded):
            raise InputError(
                "give one .npz file, or a .npy file for each model; for files of different "
                f"events, pass {spelled('group_by_file', True)}"
            )
        else:
            arrays = dict(
                zip(inputs.distinct(names_of(sources), "model names"), loaded, strict=True)
            )
        self._arrays = {str(name): array for name, array in arrays.items()}
        if layout.scheduler:
            if len(sources) > 1 or isinstance(loaded[0], Mapping) or not is_path(sources[0]):
                raise InputError(f"{spelled('scheduler')} reads one .npy file of predictions")
            _connect(layout.scheduler)
            self._arrays[main] = _on_cluster(sources[0], loaded[0])
        self._in_tables = self._find_facts()
        self._stored = next((role for role in _VALUES if role in self._arrays), None)
        one_target = priors or "target" in self._arrays
        self.role = "priors" if one_target else self._stored or main

    def _stacked(self, files: list[dict[str, Any]], names: list[str]) -> dict[str, Any]:
        """One file's events after another's."""
        shared = [key for key in ("names", "symbols", "costs") if key in files[0]]
        for name, own in zip(inputs.distinct(names, "the files' names"), files, strict=True):
            alike = own.keys() == files[0].keys() and all(
                np.array_equal(own[key], first)
                if key in shared
                else np.ndim(first) and np.shape(own[key])[1:] == np.shape(first)[1:]
                for key, first in files[0].items()
            )
            if not alike:
                raise InputError(f"{name} and {names[0]} must hold the same models and symbols")
        by_event = [key for key in files[0] if key not in shared]
        sizes = [{len(own[key]) for key in by_event} for own in files]
        if any(len(own) != 1 for own in sizes):
            raise InputError("each file's arrays need one length, its number of events")
        self._files = Labels(np.repeat(range(len(files)), [min(own) for own in sizes]), names)
        return files[0] | {key: np.concatenate([own[key] for own in files]) for key in by_event}

    def _find_facts(self) -> dict[str, Any]:
        """Put what the options name under `_ROLES`; return the options that need a table."""
        layout, arrays, in_tables = self._layout, self._arrays, {}
        roles = {"outcome" if layout.outcome_file is None else "outcome_file": "outcomes"}
        roles |= {"target": "target", "sample_weight": "sample_weight", "group_column": "groups"}
        for option, role in roles.items():
            if (source := getattr(layout, option)) is None:
                continue
            if is_array_file(source):
                arrays[role] = load_arrays(source)
                if isinstance(arrays[role], dict):
                    raise InputError(f"{source} may hold several arrays; give the {role} as a .npy")
            elif not is_path(source) and not (role == "outcomes" and layout.outcome):
                arrays[role] = source
            elif isinstance(source, str) and source in arrays:
                arrays[role] = arrays.pop(source)
            elif option != "outcome" and role != "target":
                in_tables[option] = source
            else:
                raise InputError(f"{source!r} is not a .npy file, nor one of {listing(arrays)}")
        return in_tables

    def _gathered(self, wanted: Sequence[str], default: Sequence[str] | None) -> Gathered:
        """The wanted models, or all. An array whose models have no names takes `default`."""
        arrays, layout, priors = self._arrays, self._layout, self.role == "priors"
        symbols = np.ravel(arrays["symbols"]).tolist() if "symbols" in arrays else None
        if symbols and layout.symbols and list(layout.symbols) != list(map(str, symbols)):
            raise InputError(
                f"{spelled('symbols')} differs from the arrays' own symbols, {listing(symbols)}"
            )
        if self._stored:
            values = arrays[self._stored]
            names = np.ravel(arrays["names"]).astype(str).tolist() if "names" in arrays else default
        else:
            own = [name for name in arrays if name not in (*_ROLES, *layout.ignore)]
            if default:
                wanted = [
                    name for name, i in zip(wanted, match(wanted, own), strict=True) if i >= 0
                ] or wanted
            own = [own[i] for i in picked(wanted, own, "model", "the input")] if wanted else own
            values, names = dict(zip(wanted or own, (arrays[n] for n in own), strict=True)), None
        symbols = symbols or (None if self.role == "likelihoods" else layout.symbols) or None
        if priors:
            found, target = gather_distributions(
                values, arrays.get("target"), names, symbols, layout.scale
            )
            arrays["target"], found = target, replace(found, values=found.values.T)
        else:
            found = gather_events(values, self.role, names, symbols)
        if found.values.ndim < 2:
            raise InputError(
                f"{self.role} need two axes or more, not the shape {found.values.shape}"
            )
        return replace(found, names=inputs.model_names(found.names, found.values.shape[1]))

    def _panel(self, found: Gathered, wanted: Sequence[str]) -> Panel:
        values, names, symbols = found.values, list(found.names or ()), found.symbols.names
        if wanted and list(wanted) != names:
            values, names = values[:, picked(wanted, names, "model", "the input")], list(wanted)
        if self._layout.missing:
            values = np.array(values, dtype=np.float64)  # which may then be filled
        keys = {"file": self._files} if self._files else {}
        if priors := self.role == "priors":
            keys = {"symbol": Labels(np.arange(len(values)), list(symbols))} if symbols else {}

        def place(event: int, model: int | None, symbol: int | None) -> str:
            return f"{'symbol' if priors else 'event'} {event}" + (
                "" if symbol is None else f", symbol {symbol}"
            )

        labels = list(symbols) if symbols and not priors else None
        return Panel(
            values,
            range(len(values)),
            names,
            labels,
            place,
            keys=keys,
            borrowed=not self._layout.missing,
        )

    def panel_to_mix(
        self, fitted: Sequence[str], wanted: Sequence[str], allow_absent: bool
    ) -> Panel:
        found = self._gathered(wanted, fitted)
        there = match(wanted, list(found.names or ())) >= 0
        if not allow_absent or there.all():
            return self._panel(found, wanted)
        panel = self._panel(found, np.array(wanted)[there].tolist() or wanted)
        values = np.full((len(panel.values), len(wanted), *panel.values.shape[2:]), np.nan)
        values[:, there] = panel.values
        return replace(panel, values=values, names=list(wanted))

    def panel_to_fit(self) -> Panel:
        arrays, layout = self._arrays, self._layout
        if unknown := [name for name in layout.ignore if name not in arrays]:
            raise InputError(
                f"there is no array {listing(unknown)} ({spelled('ignore')}); "
                f"{spelled('models')} picks models"
            )
        needed = {"predictions": "outcomes", "priors": "target"}.get(self.role)
        if needed and needed not in arrays and "outcome_file" not in self._in_tables:
            raise InputError(
                f"there is no array {needed!r}; name it with {spelled('outcome')}, give "
                f"{spelled('outcome_file')}, or pass {spelled('likelihoods', True)}"
            )
        found = self._gathered(layout.models, None)
        self._names, events, facts = list(found.names or ()), len(found.values), {}
        if self.role == "priors":
            facts["outcomes"] = inputs.numbers(arrays["target"], "target values")
        elif needed in arrays:
            facts["outcomes"], symbols = read_outcomes(arrays["outcomes"], found)
            found = replace(found, symbols=symbols)
        for role in {"sample_weight", "groups"} & arrays.keys():
            column = inputs.per_event(arrays[role], role, events, found.order)
            facts[role] = column if role == "groups" else inputs.numbers(column, "sample weights")
        if self._files:
            facts["groups"] = np.array(self._files.names)[self._files.codes]
        panel = replace(self._panel(found, layout.models), facts=facts)
        if self._in_tables:
            panel = self._with_tables(panel)
        elif not is_path(layout.costs):
            layout.refuse(ABOUT_TEXT, "with arrays")
        if self.role == "predictions" and not (self._stored or layout.models):
            panel.refuse_copies()
        return panel

    def _with_tables(self, panel: Panel) -> Panel:
        """Outcomes, weights or groups from a table that has a row for each event, in order."""
        from ctxmix_qubo.io.joins import Join
        from ctxmix_qubo.io.outcomes import Facts

        options: Any = dict.fromkeys(("outcome", "outcome_file", "sample_weight", "group_column"))
        if observed := "outcome_file" in self._in_tables:
            options["outcome"] = self._layout.outcome
        layout = replace(self._layout, **options | self._in_tables)
        positions = [str(i) for size in panel.values.shape[2:] for i in range(size)]
        facts = Facts(Join([], [], len(panel.events)), layout, panel.symbols or positions)
        panel = replace(panel, facts=panel.facts | facts.found).noting(*facts.notes)
        return panel.with_outcomes() if observed else panel

    def costs(self) -> dict[str, float] | None:
        if self._layout.costs is not None or "costs" not in self._arrays:
            return costs_from(self._layout.costs, self._layout)
        costs = inputs.numbers(self._arrays["costs"], "costs").ravel()
        if len(costs) != len(self._names):
            raise InputError(f"there are {len(costs)} costs for {len(self._names)} models")
        return dict(zip(self._names, costs.tolist(), strict=True))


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
        raise InputError(f"{spelled('scheduler')} needs Dask: install the extra [dask]") from None
    try:
        # It becomes Dask's default, and must outlive the reading: the fit runs on it.
        _CLIENTS[address] = _CLIENTS.get(address) or Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler at {address}: {error}") from None


_CLIENTS: dict[str, Any] = {}
