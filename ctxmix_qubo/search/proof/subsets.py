"""Under limits: the choices of models with which a bowl can get below a cutoff."""

import math

import numpy as np

from ctxmix_qubo.search.proof.bowl import Bowl
from ctxmix_qubo.search.proof.effort import CALL, Effort
from ctxmix_qubo.space.space import Space
from ctxmix_qubo.support.arrays import Bools, Floats

SUBSET_WORK = 8


def subset_count(space: Space) -> int:
    """About how many choices of models fill the limits. It is exact for `max_models`."""
    optional = ~space.forced
    n = size = int(optional.sum())
    for limit in space.limits:
        room = limit.allowance - limit.costs @ space.forced
        size = min(size, int(room / limit.costs[optional].mean()))
    return math.comb(n, min(max(size, 1), n // 2))


def lowest_subsets(
    bowl: Bowl, space: Space, cutoff: float, most: int, effort: Effort
) -> Bools | None:
    """(C, n) choices that between them hold every point below `cutoff`; None if over `most`."""
    from ctxmix_qubo.search.proof.sweep import sweep

    optional, forced, matrix = ~space.forced, space.forced, bowl.ellipsoid
    costs, room = np.zeros((2, optional.sum())), np.zeros(2)
    for row, limit in enumerate(space.limits):
        costs[row] = limit.costs[optional]
        room[row] = limit.allowance - limit.costs @ forced
    # The chosen models make up for whatever the others do, which leaves the Schur complement.
    order = np.argsort(optional, kind="stable")
    root = np.linalg.cholesky(matrix[np.ix_(order, order)])[forced.sum() :, forced.sum() :]
    matrix, centre = root @ root.T, bowl.centre[optional]
    needed = float(centre @ matrix @ centre) - 2 * (cutoff - bowl.floor)
    written = np.empty((most + 1, len(centre)), dtype=bool)
    most_steps = min(16.0 * subset_count(space) + 1e4, effort.left / SUBSET_WORK)
    count, steps = sweep(matrix, matrix @ centre, costs, room, needed, most_steps, written)
    effort.spend(4 * CALL + steps * SUBSET_WORK)
    if count < 0:
        return None
    subsets = np.tile(forced, (count, 1))
    subsets[:, optional] = written[:count]
    return subsets


def section(bowl: Bowl, subset: Bools, cutoff: float) -> tuple[float, Floats, Floats]:
    """With only these models: the ellipsoid's least height, the weights at which it has that,
    and how far each of them can move before it reaches `cutoff`."""
    matrix, lowest, radii = bowl.ellipsoid, np.zeros(len(subset)), np.zeros(len(subset))
    inner = matrix[np.ix_(subset, subset)]
    lowest[subset] = np.linalg.solve(inner, matrix[subset] @ bowl.centre)
    step = lowest - bowl.centre
    height = float(bowl.floor + step @ matrix @ step / 2)
    radii[subset] = np.sqrt(2 * max(cutoff - height, 0) * np.diag(np.linalg.inv(inner)))
    return height, lowest, 1.001 * radii + 1e-9
