"""The compiled kernel of the `levels` sampler."""

import numpy as np

from ctxmix_qubo.space.simplex import SUM_TOLERANCE
from ctxmix_qubo.support.arrays import Floats, Ints
from ctxmix_qubo.support.compiling import compiled, inlined


@inlined
def _scramble(counter: np.uint64) -> np.uint64:
    """SplitMix64: 64 random bits from a counter."""
    bits = counter * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def _field(bits: np.uint64, shift: int, count: int) -> int:
    """A number below `count`, from the 16 bits at `shift`."""
    return (int((bits >> np.uint64(shift)) & np.uint64(0xFFFF)) * count) >> 16


@inlined
def _nearest(flat: Floats, start: int, size: int, density: float, value: float) -> int:
    """The nearest level's index: one guess on an even grid, and a short walk on another."""
    index = int(min(max((value - flat[start]) * density + 0.5, 0.0), size - 1.0))
    while index + 1 < size and 2 * value > flat[start + index] + flat[start + index + 1]:
        index += 1
    while index > 0 and 2 * value < flat[start + index] + flat[start + index - 1]:
        index -= 1
    return index


@inlined
def _list_used(weights: Floats, used: Ints) -> int:
    count = 0
    for model in range(len(weights)):
        used[count] = model
        count += weights[model] != 0
    return count


@compiled
def anneal_levels(
    levels: tuple[Floats, Ints, Ints, Ints],
    hessian: Floats,
    costs: Floats,
    sums_to_one: bool,
    indices: Ints,
    slope: Floats,
    room: Floats,
    temperatures: Floats,
    seed: int,
) -> Ints:
    """One read, from the feasible point `indices`. Returns the best indices that it visited.

    A move sends weight i one level away, to zero, or to its best level, and then sets weight j
    to its best level. In the linear pool j takes what i gives up.
    """
    flat, starts, sizes, zeros = levels
    n, limited = len(indices), len(room) > 0
    sparse = limited or sums_to_one
    weights, softness, density = np.empty(n), np.empty(n), np.empty(n)
    for i in range(n):
        weights[i] = flat[starts[i] + indices[i]]
        softness[i] = 1 / max(hessian[i, i], 1e-100)
        density[i] = (sizes[i] - 1) / max(flat[starts[i] + sizes[i] - 1] - flat[starts[i]], 1e-100)
    used = np.empty(n, np.int64)
    n_used = _list_used(weights, used)
    best, energy, least = indices.copy(), 0.0, 0.0
    counter = _scramble(np.uint64(seed + 1))

    for temperature in temperatures:
        for _ in range(n):
            counter += np.uint64(1)
            bits = _scramble(counter)
            kind, style = _field(bits, 32, 16), _field(bits, 48, 16)
            i, j = _field(bits, 0, n), _field(bits, 16, n)
            if sparse and n_used:
                # Most weights are 0, and most useful moves involve those that are not.
                if sums_to_one or style < 14:
                    i = used[_field(bits, 0, n_used)]
                if style & 1:
                    j = used[_field(bits, 16, n_used)]

            if kind < 3 and sparse and weights[i] != 0 and zeros[i] >= 0:
                new_i = zeros[i]
            elif kind == 3 or (limited and weights[i] == 0):
                if sums_to_one:
                    curvature = hessian[i, i] + hessian[j, j] - 2 * hessian[i, j]
                    ideal = min((slope[j] - slope[i]) / max(curvature, 1e-100), weights[j])
                else:
                    lean = hessian[i, j] * softness[j] if i != j and weights[j] != 0 else 0.0
                    curvature = hessian[i, i] - lean * hessian[i, j]
                    ideal = (lean * slope[j] - slope[i]) / max(curvature, 1e-100)
                new_i = _nearest(flat, starts[i], sizes[i], density[i], weights[i] + ideal)
            else:
                new_i = indices[i] + (1 if kind & 1 and not sums_to_one else -1)
            if new_i < 0 or new_i >= sizes[i] or new_i == indices[i]:
                continue
            weight_i = flat[starts[i] + new_i]
            step_i, joins_i = weight_i - weights[i], int(weight_i != 0) - int(weights[i] != 0)

            pull = slope[j] + step_i * hessian[i, j]
            ideal = weights[j] - (step_i if sums_to_one else pull * softness[j])
            new_j = _nearest(flat, starts[j], sizes[j], density[j], ideal)
            weight_j = flat[starts[j] + new_j]
            if sums_to_one and (i == j or abs(weight_j - ideal) > SUM_TOLERANCE):
                continue
            step_j, joins_j = weight_j - weights[j], int(weight_j != 0) - int(weights[j] != 0)
            pair_fits, single_fits = i != j, not sums_to_one
            for limit in range(len(room)):
                left = room[limit] - joins_i * costs[limit, i]
                single_fits &= left >= 0
                pair_fits &= left >= joins_j * costs[limit, j]
            if not pair_fits:
                if not single_fits:
                    continue
                step_j, joins_j = 0.0, 0

            change = step_i * (slope[i] + 0.5 * step_i * hessian[i, i])
            change += step_j * (pull + 0.5 * step_j * hessian[j, j])
            if change > 0:
                if change > 11 * temperature:
                    continue
                counter += np.uint64(1)
                if _field(_scramble(counter), 0, 1 << 16) >= 65536 * np.exp(-change / temperature):
                    continue

            indices[i], weights[i] = new_i, weight_i
            if pair_fits:
                indices[j], weights[j] = new_j, weight_j
            for other in range(n):
                slope[other] += step_i * hessian[i, other] + step_j * hessian[j, other]
            if sparse and (joins_i or joins_j):
                for limit in range(len(room)):
                    room[limit] -= joins_i * costs[limit, i] + joins_j * costs[limit, j]
                n_used = _list_used(weights, used)
            energy += change
            if energy < least:
                least = energy
                for other in range(n):
                    best[other] = indices[other]
    return best
