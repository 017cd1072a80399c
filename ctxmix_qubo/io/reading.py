"""`read_table`: a problem from people's files as they are."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ctxmix_qubo.io.array_files import holds_arrays, problem_from_arrays
from ctxmix_qubo.io.assembly import Assembled, assemble
from ctxmix_qubo.io.costs import renamed
from ctxmix_qubo.io.gaps import Filled, fill_gaps
from ctxmix_qubo.io.likeness import near_duplicates
from ctxmix_qubo.io.panel import Panel
from ctxmix_qubo.io.sheet import reading
from ctxmix_qubo.problem import BadValue, Problem
from ctxmix_qubo.problem.layout import ABOUT_EVENTS, Layout
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.options import lists_options


def as_sources(path: Any) -> Sequence[Any]:
    sources = path if isinstance(path, list | tuple) else [path]
    if not sources:
        raise InputError("there are no files to read")
    return sources


@lists_options(Layout)
def read_table(path: Any, **options: Any) -> Problem:
    """Read a file, a list of files, a data frame, or a mapping of columns or of arrays.

    `problem.origin.notes` says what was left out or filled.
    """
    layout, sources = Layout.of(options), as_sources(path)
    if layout.target:
        layout.refuse(ABOUT_EVENTS, "with a target distribution")
    if holds_arrays(sources[0]):
        problem = problem_from_arrays(sources, layout)
        if options.get("pool") not in (None, problem.pool):
            raise InputError("likelihoods can be mixed only in the linear pool")
    else:
        if layout.scheduler:
            raise InputError("--scheduler reads one .npy file of predictions")
        if sum(map(bool, (layout.outcome, layout.target, layout.likelihoods))) != 1:
            raise InputError(
                "say what happened, in one way: --outcome (a column, a pattern or an expression), "
                "--target (the column of a distribution), or --likelihoods"
            )
        if not layout.outcome:
            layout.refuse(["outcome_file"], "without --outcome")
        with reading(layout) as reader:
            table = assemble(sources, reader)
            problem = _distribution(table, layout) if layout.target else _events(table, layout)
        layout = replace(layout, ignore=table.ignore or layout.ignore)
    return problem.with_origin(
        layout={"table": layout.remembered()},
        notes=(*problem.origin.notes, *near_duplicates(problem)),
        costs=renamed(problem.origin.costs, problem.names),
    )


@contextmanager
def naming_cells(panel: Panel, filled: Filled) -> Iterator[None]:
    """Report a bad value by its file, row and column, and not by its place in the array."""
    try:
        yield
    except BadValue as error:
        event, *rest = error.index
        model = int(filled.models[rest[0]]) if rest else None
        place = panel.place(int(filled.events[event]), model, rest[1] if len(rest) > 1 else None)
        owner = "" if model is None else f", model {panel.names[model]!r}"
        raise InputError(f"{place}{owner}: {error.fault}") from None


def _events(table: Assembled, layout: Layout) -> Problem:
    panel, count = table.panel, len(table.panel.values)
    known = np.ones(count, dtype=bool) if table.outcomes is None else ~np.isnan(table.outcomes)
    if not known.any():
        raise InputError(f"none of the {count:,} events has an outcome")
    notes = [*panel.notes]
    if not known.all():
        notes.append(f"Left out {count - known.sum():,} of {count:,} events: they have no outcome.")
    filled = fill_gaps(panel, known, layout)
    weight, groups = (
        None if column is None else column[filled.events]
        for column in (table.sample_weight, table.groups)
    )
    if weight is not None and (lacking := np.isnan(weight)).any():
        place = panel.place(int(filled.events[lacking.argmax()]), None, None)
        raise InputError(f"--sample-weight gives no weight for the event at {place}")
    shared: dict[str, Any] = {
        "names": [panel.names[model] for model in filled.models],
        "pool": layout.pool,
        "floor": layout.floor,
        "sample_weight": weight,
        "scale": layout.scale or "probability",
    }
    values = layout.smoothed(filled.values)
    with naming_cells(panel, filled):
        if table.outcomes is None:
            problem = Problem.from_likelihoods(values, **shared)
        else:
            problem = Problem.from_predictions(values, table.outcomes[filled.events], **shared)
            problem.symbols = tuple(panel.symbols or layout.symbols) or None
    return problem.with_origin(notes=(*notes, *filled.notes), groups=groups, costs=table.costs)


def _distribution(table: Assembled, layout: Layout) -> Problem:
    """Each row is a symbol, each model a prior, and one column the target."""
    panel, target = table.panel, table.outcomes
    assert target is not None
    if panel.values.ndim != 2:
        raise InputError("with --target each row is a symbol, so the columns cannot name symbols")
    if (unusable := ~(target >= 0)).any():
        place = panel.place(int(unusable.argmax()), None, None)
        raise InputError(f"{place}: the target is empty or negative")
    whole = np.column_stack([panel.values, target])
    if len(whole) > 2 and np.allclose(whole[-1], whole[:-1].sum(axis=0), rtol=1e-3):
        place = panel.place(len(whole) - 1, None, None)
        raise InputError(f"{place} is the total of the rows above it; remove it, or use --where")
    models = np.flatnonzero(~np.isnan(panel.values).all(axis=0))
    notes = [
        f"Skipped {n!r}: no predictions." for i, n in enumerate(panel.names) if i not in models
    ]
    keys = next(iter(table.keys.values()), None)
    try:
        problem = Problem.from_distributions(
            panel.values.T[models] + layout.pseudocount,
            target + layout.pseudocount,
            names=[panel.names[model] for model in models],
            pool=str(layout.pool),
            floor=layout.floor,
            symbols=[keys.text(row) for row in range(len(keys))]
            if keys and len(table.keys) == 1
            else None,
            scale=layout.scale or ("counts" if layout.pseudocount else None),
        )
    except BadValue as error:
        if len(error.index) < 3:
            raise
        place = panel.place(error.index[2], models[error.index[1]], None)
        raise InputError(f"{place}: {error.fault}") from None
    return problem.with_origin(notes=(*panel.notes, *notes), costs=table.costs)
