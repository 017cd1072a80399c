"""The best grid point so far, by the true loss."""

import numpy as np

from ctxmix_qubo.loss.objective import Expansion, Objective
from ctxmix_qubo.space.neighbours import best_neighbours, distinct_rows
from ctxmix_qubo.space.space import Space
from ctxmix_qubo.support.arrays import Floats

# Points of infinite loss rank above all others, and among themselves by how many events they
# rule out, so that a search can walk from them to a finite one.
_IMPOSSIBLE = 1e200
_MOST_DRAWS = 16  # batches to score in search of finite losses


class Incumbent:
    def __init__(self, objective: Objective, space: Space, start: Floats) -> None:
        self.objective, self.space = objective, space
        # Scoring a few points costs little more than reading the events does.
        self.quota = int(np.clip((1 << 21) // objective.terms, 8, 32))
        self.weights, self.rank = start, np.inf
        self._ranks: dict[bytes, float] = {}
        self.offer(start[None])

    @property
    def loss(self) -> float:
        return self.rank if self.rank < _IMPOSSIBLE else np.inf

    def offer(self, points: Floats) -> Floats:
        """Score feasible points, keep the best, and return their losses."""
        keys = [point.tobytes() for point in points + 0.0]
        fresh = [i for i, key in enumerate(keys) if key not in self._ranks]
        if fresh:
            ranks = self.objective.losses(points[fresh])
            if (infinite := np.isinf(ranks)).any():
                ranks[infinite] = 2 * _IMPOSSIBLE
                if np.isinf(self.loss):
                    shares = self.objective.impossible_shares(points[fresh][infinite])
                    ranks[infinite] = _IMPOSSIBLE * (1 + shares)
            self._ranks.update(zip((keys[i] for i in fresh), ranks.tolist(), strict=True))
        ranks = np.array([self._ranks[key] for key in keys])
        if len(ranks) and ranks.min() < self.rank - 1e-14:
            self.weights, self.rank = points[ranks.argmin()], float(ranks.min())
        return np.where(ranks < _IMPOSSIBLE, ranks, np.inf)

    def offer_best(self, points: Floats, quadratic: Expansion) -> float:
        """Score the points that the model ranks best, and return the least loss among them.

        The model cannot see a linear pool's zeros, so this draws on until enough are finite.
        """
        points = distinct_rows(points)
        points = points[np.argsort(quadratic.values(points), kind="stable")]
        least, finite = np.inf, 0
        for start in range(0, len(points), self.quota):
            losses = self.offer(points[start : start + self.quota])
            least, finite = min(least, float(losses.min())), finite + np.isfinite(losses).sum()
            if finite >= self.quota:
                break
        return least

    def offer_neighbours(self, quadratic: Expansion, *others: Floats) -> None:
        """Score the model's best points within two weights of the incumbent or of `others`."""
        count = self.quota * (_MOST_DRAWS if self.space.sums_to_one else 1)
        centres = distinct_rows(np.array([self.weights, *others]))
        near = [best_neighbours(quadratic, self.space, centre, count) for centre in centres]
        self.offer_best(np.concatenate(near), quadratic)

    def descend(self, quadratic: Expansion) -> None:
        """Move to better neighbours until there is none."""
        while True:
            before = self.rank
            self.offer_neighbours(quadratic)
            if self.rank == before:
                return
