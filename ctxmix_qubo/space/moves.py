"""Feasible moves from a point, and which of them can be made together."""

from itertools import chain, combinations

import numpy as np

from ctxmix_qubo.loss.objective import Expansion
from ctxmix_qubo.space.babai import restricted, round_in_turn
from ctxmix_qubo.space.levels import evenly_spaced
from ctxmix_qubo.space.neighbours import best_neighbours, distinct_rows
from ctxmix_qubo.space.space import Space
from ctxmix_qubo.support.arrays import Bools, Floats, Ints

_FEW = 12  # models in use, up to which every pair of them is tried as the ones to leave
_FIRSTS = 2


def promising_moves(quadratic: Expansion, space: Space, point: Floats, count: int) -> Floats:
    """Where about `count` moves lead: of one or two weights, or from one model to another."""
    near = best_neighbours(quadratic, space, point, count)
    if space.limits and not space.sums_to_one:
        near = np.vstack([near, *_exchanges(quadratic, space, point, count // 2)])
    return distinct_rows(near[(near != point).any(axis=1)])


def _exchanges(quadratic: Expansion, space: Space, point: Floats, count: int) -> list[Floats]:
    """A model joins, and up to two leave to make room, while the rest make up for it."""
    at_zero, used = quadratic.moved(np.zeros(len(point))), np.flatnonzero(point)
    optional = used[~space.forced[used]]
    leaving = chain.from_iterable(combinations(optional, k) for k in range(2 + (len(used) <= _FEW)))
    bases = [np.setdiff1d(used, gone) for gone in leaving]
    values = [_values_when_joined(at_zero, space, base) for base in bases]
    # Where there is room for two, the first is the best of the models that are not in use now.
    for base, own in list(zip(bases, values, strict=True)):
        for model in np.argsort(np.where(point == 0, own, np.inf))[:_FIRSTS]:
            if own[model] < np.inf:
                bases.append(np.union1d(base, model))
                values.append(_values_when_joined(at_zero, space, bases[-1]))
    order = np.argsort(values, axis=None, kind="stable")[: np.isfinite(values).sum()]
    ranked = zip(*np.unravel_index(order[: 8 * count], np.shape(values)), strict=True)
    supports = dict.fromkeys(tuple(np.union1d(bases[base], model)) for base, model in ranked)
    points: list[Floats] = []
    for models in map(np.array, list(supports)[:count]):
        few, alone = space.select(models), restricted(at_zero, models)
        points.append(np.zeros(len(point)))
        points[-1][models] = round_in_turn(alone.moved(few.region.minimise(alone, ridge=1e-6)), few)
    return points


def _values_when_joined(at_zero: Expansion, space: Space, base: Ints) -> Floats:
    """For each model, the quadratic's least value on `base` and it; infinite if it cannot join."""
    slope, hessian = at_zero.gradient, at_zero.hessian
    inner = hessian[np.ix_(base, base)]
    inner = inner + np.diag(1e-6 * np.diag(inner) + 1e-30)
    solved = np.linalg.solve(inner, np.column_stack([slope[base], hessian[base]]))
    pull = slope - solved[:, 0] @ hessian[base]
    curvature = np.maximum(np.diag(hessian) - (hessian[base] * solved[:, 1:]).sum(axis=0), 1e-30)
    weight = np.clip(-pull / curvature, space.levels.low, space.levels.high)
    values = weight * (pull + 0.5 * weight * curvature) - 0.5 * slope[base] @ solved[:, 0]
    return np.where(space.can_join(np.isin(np.arange(len(slope)), base)), values, np.inf)


def clashes(space: Space, anchor: Floats, points: Floats) -> Bools:
    """Which pairs of moves must not both be made. Any set without such a pair is feasible."""
    steps, levels = points - anchor, space.levels
    touched = steps != 0
    # Steps of one weight add up only on an even grid, and only while they stay on it.
    uneven = {id(own) for own in levels.distinct if not evenly_spaced(own)}
    rivals = [(touched & np.array([id(own) in uneven for own in levels]), touched)]
    for sign, room in ((1, levels.high - anchor), (-1, anchor - levels.low)):
        onward = np.maximum(sign * steps, 0)
        crowded = (onward > 0) & (onward.sum(axis=0) > room * (1 + 1e-12))
        rivals.append((crowded, crowded))
    joins = (points != 0).astype(int) - (anchor != 0)
    for limit in space.limits:
        spends = np.maximum(joins @ limit.costs, 0)
        crowded = (spends > 0) & (spends.sum() > limit.allowance - (anchor != 0) @ limit.costs)
        rivals += [(joins != 0, touched), (crowded[:, None], crowded[:, None])]
    clash = np.any([first.astype(float) @ second.T for first, second in rivals], axis=0)
    return (clash | clash.T) & ~np.eye(len(points), dtype=bool)
