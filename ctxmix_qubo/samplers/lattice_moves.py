"""Annealing along a reduced basis of the grid.

Correlated models make one weight's step costly, though some steps of many weights at once are
cheap. Lattice reduction finds a set of those from which every grid point can be reached.
"""

from dataclasses import dataclass, replace

import numpy as np

from ctxmix_qubo.qubo.level_model import LevelModel
from ctxmix_qubo.space.babai import stiffened
from ctxmix_qubo.support.arrays import Bools, Floats, Ints
from ctxmix_qubo.support.compiling import compiled

_NOISE = 1 << 14  # exponential variates that a read draws, and uses again at random offsets


@dataclass(frozen=True)
class Lattice:
    """A model's moves, with energies in units of the steps that are hardest to get right."""

    model: LevelModel
    moves: tuple[Ints, Ints, Ints]  # as sparse rows: where each begins, its weights, their steps
    gram: Floats
    fields: Floats  # the slope along each move, at the anchor

    @classmethod
    def of(cls, model: LevelModel, free: Bools) -> "Lattice":
        """The moves of the `free` weights, whose levels are evenly spaced."""
        lowest, steps = model.lowest, model.space.levels.spacing(model.anchor)
        stiff = replace(lowest, hessian=stiffened(lowest.hessian))
        hessian, slope = stiff.hessian * np.outer(steps, steps), stiff.slope(model.anchor) * steps
        moves = np.eye(len(free))[free]
        if model.space.sums_to_one:
            moves = moves[1:] - moves[0]
        gram = moves @ hessian @ moves.T
        order = np.argsort(-np.diag(np.linalg.inv(gram)))  # the softest first: fewer swaps
        root, moves = np.linalg.cholesky(gram[np.ix_(order, order)]), moves[order]
        _reduce(root, moves)
        stiffness = np.diag(root) ** 2
        unit = stiffness @ stiffness / stiffness.sum()
        gram, fields = root @ root.T / unit, moves @ slope / unit
        rows, weights = np.nonzero(moves)
        firsts = rows.searchsorted(np.arange(len(moves) + 1))
        sparse = (firsts, weights.copy(), moves[rows, weights].astype(np.intp))
        return cls(model, sparse, gram.astype(np.float32), fields)

    def read(self, heat: float, sweeps: int, generator: np.random.Generator) -> Ints:
        """The best levels that one anneal visits. `heat` is from 0 to 1."""
        # Mild reads do best on most models, but some need a few hot ones.
        levels, hot = self.model.space.levels, 0.04 * 10 ** (heat**1.5)
        temperatures = np.r_[np.linspace(hot, 0.01, sweeps), np.geomspace(0.01, 1e-4, sweeps // 8)]
        return _anneal(
            self.moves,
            self.gram,
            self.fields.astype(np.float32),
            levels.nearest(self.model.anchor),
            levels.sizes,
            temperatures,
            generator.standard_exponential(_NOISE + len(self.gram)),
            generator.integers(_NOISE, size=len(temperatures)),
        )


@compiled
def _reduce(root: Floats, moves: Floats) -> None:
    """PotLLL (Fontein, Schneider and Wagner), in place. Row i of `root` is move i, triangular."""
    size, k = len(root), 1
    while k < size:
        for j in range(k - 1, -1, -1):
            times = np.rint(root[k, j] / root[j, j])
            if times:
                for column in range(j + 1):
                    root[k, column] -= times * root[j, column]
                for column in range(moves.shape[1]):
                    moves[k, column] -= times * moves[j, column]
        # Move k goes to the earlier place, if any, where it lowers the basis's potential most.
        length, potential, least, place = root[k, k] ** 2, 1.0, 0.99, k
        for j in range(k - 1, -1, -1):
            length += root[k, j] ** 2
            potential *= length / root[j, j] ** 2
            if potential < least:
                least, place = potential, j
        for i in range(k, place, -1):
            for rows in (root, moves):
                for column in range(rows.shape[1]):
                    rows[i, column], rows[i - 1, column] = rows[i - 1, column], rows[i, column]
            norm = np.hypot(root[i - 1, i - 1], root[i - 1, i])
            cos, sin = root[i - 1, i - 1] / norm, root[i - 1, i] / norm
            for row in range(i - 1, size):
                left, right = root[row, i - 1], root[row, i]
                root[row, i - 1], root[row, i] = cos * left + sin * right, cos * right - sin * left
        k = place + 1


@compiled
def _anneal(
    moves: tuple[Ints, Ints, Ints],
    gram: Floats,
    fields: Floats,
    indices: Ints,
    sizes: Ints,
    temperatures: Floats,
    noise: Floats,
    offsets: Ints,
) -> Ints:
    """Each sweep offers every move once, in its cheaper direction."""
    firsts, weights, steps = moves
    best, energy, least, halves = indices.copy(), 0.0, 0.0, np.diag(gram) / 2
    for sweep, temperature in enumerate(temperatures):
        thresholds = noise[offsets[sweep] :]
        for move in range(len(fields)):
            change = halves[move] - abs(fields[move])
            if change >= temperature * thresholds[move]:
                continue
            sign, outside = -1 if fields[move] > 0 else 1, False
            for k in range(firsts[move], firsts[move + 1]):
                index = indices[weights[k]] + sign * steps[k]
                outside |= (index < 0) | (index >= sizes[weights[k]])
            if outside:
                continue
            for k in range(firsts[move], firsts[move + 1]):
                indices[weights[k]] += sign * steps[k]
            direction = np.float32(sign)
            for other in range(len(fields)):
                fields[other] += direction * gram[move, other]
            energy += change
            if energy < least:
                least, best = energy, indices.copy()
    return best
