"""The best grid point so far, by the true objective."""

from dataclasses import replace

import numpy as np

from ctxmix_qubo.loss.newton import Optimum, hessian_is_cheap
from ctxmix_qubo.loss.objective import Expansion, Objective
from ctxmix_qubo.qubo.model import Reads
from ctxmix_qubo.solution import TIE
from ctxmix_qubo.space.neighbours import best_neighbours
from ctxmix_qubo.space.space import Space
from ctxmix_qubo.support.arrays import Floats

# Points of infinite loss rank above all others, and among themselves by how many events they
# rule out, so that a search can walk from them to a finite one.
_IMPOSSIBLE = 1e200
_MOST_DRAWS = 16  # batches to score in search of finite losses
_FINE = 1e-4  # an excess over the continuous optimum that a costly new model would not reduce


class Incumbent:
    def __init__(self, objective: Objective, space: Space, start: Floats | None = None) -> None:
        self.objective, self.space = objective, space
        # Scoring a few points costs little more than reading the events does.
        self._affordable = max((1 << 21) // objective.terms, 8)
        self.weights: Floats = np.zeros(len(space.names))
        self.rank = np.inf
        self._ranks: dict[bytes, float] = {}
        self._expansion: Expansion | None = None
        if start is not None:
            self.offer(start[None])

    @property
    def value(self) -> float:
        return self.rank if self.rank < _IMPOSSIBLE else np.inf

    def know(self, point: Floats, value: float) -> None:
        """Offer a point that has been scored already."""
        if np.isfinite(value):
            self._ranks[(point + 0.0).tobytes()] = value
        self.offer(point[None])

    def offer(self, points: Floats) -> Floats:
        """Score feasible points, keep the best, and return their values."""
        keys = [point.tobytes() for point in points + 0.0]
        fresh = list({key: i for i, key in enumerate(keys) if key not in self._ranks}.values())
        if fresh:
            ranks = self.objective.values(points[fresh])
            if (infinite := np.isinf(ranks)).any():
                ranks[infinite] = 2 * _IMPOSSIBLE
                if np.isinf(self.value):
                    shares = self.objective.impossible_shares(points[fresh][infinite])
                    ranks[infinite] = _IMPOSSIBLE * (1 + shares)
            self._ranks.update(zip((keys[i] for i in fresh), ranks.tolist(), strict=True))
        ranks = np.array([self._ranks[key] for key in keys])
        if len(ranks) and ranks.min() < self.rank - 1e-14:
            self.weights, self.rank = points[ranks.argmin()], float(ranks.min())
        return np.where(ranks < _IMPOSSIBLE, ranks, np.inf)

    def score(self, reads: Reads) -> Floats:
        """Offer the valid reads; where scoring is costly, those of least energy."""
        values = np.full(len(reads.valid), np.inf)
        points, energies = reads.weights[reads.valid], reads.energy[reads.valid]
        values[reads.valid] = self._offer_lowest(points, energies, self._affordable)
        return values

    def offer_neighbours(self, quadratic: Expansion) -> None:
        """Score the model's best points within two weights of the incumbent."""
        quota = min(self._affordable, 32)
        count = quota * (_MOST_DRAWS if self.space.sums_to_one else 1)
        points = best_neighbours(quadratic, self.space, self.weights, count)
        self._offer_lowest(points, quadratic.values(points), quota)

    def _offer_lowest(self, points: Floats, energies: Floats, quota: int) -> Floats:
        """A model cannot see a linear pool's zeros, so this draws on until `quota` are finite."""
        keys = [point.tobytes() for point in points + 0.0]
        order = np.argsort(energies, kind="stable")
        distinct = list({keys[i]: i for i in order}.values())
        values: dict[bytes, float] = {}
        for first in range(0, len(distinct), quota):
            batch = distinct[first : first + quota]
            values.update(zip((keys[i] for i in batch), self.offer(points[batch]), strict=True))
            if np.isfinite(list(values.values())).sum() >= quota:
                break
        return np.array([values.get(key, np.inf) for key in keys])

    def descend(self, quadratic: Expansion) -> None:
        """Move to better neighbours until there is none."""
        while True:
            before = self.rank
            self.offer_neighbours(quadratic)
            if self.rank == before:
                return

    def at_bound(self, optimum: Optimum) -> bool:
        return self.value - optimum.lower_bound < TIE / 2

    def settled(self, optimum: Optimum) -> bool:
        """Whether a new model here would only be the last one again, as on a fine grid."""
        fine = not self.space.limits and self.value - optimum.value < _FINE
        return self.at_bound(optimum) or (fine and self._still_accurate(optimum))

    def expansion(self, optimum: Optimum) -> Expansion:
        """The objective to second order here. A costly Hessian is kept while it is accurate."""
        last, centre = self._expansion or optimum.expansion, self.weights
        if np.array_equal(last.centre, centre) or self.settled(optimum):
            return last
        if self._still_accurate(optimum):
            self._expansion = replace(self.objective.expand(centre, None), hessian=last.hessian)
            return self._expansion
        if np.isinf(self.value):
            centre = 0.9 * centre + 0.1 * optimum.weights
        precision = np.float64 if hessian_is_cheap(self.objective) else np.float32
        self._expansion = self.objective.expand(centre, precision)
        return self._expansion

    def _still_accurate(self, optimum: Optimum) -> bool:
        """Whether a model that was costly to make still gets the incumbent's value right."""
        if hessian_is_cheap(self.objective) or np.isinf(self.value):
            return False
        last = self._expansion or optimum.expansion
        error = abs(float(last.values(self.weights)) - self.value)
        return error < (self.value - optimum.value) / (100 if self.space.limits else 10)
