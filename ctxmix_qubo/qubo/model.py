"""What passes between a reduction and a sampler: a model one way, and reads the other."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ctxmix_qubo.loss.objective import Objective
from ctxmix_qubo.support.arrays import Bools, Floats, Ints
from ctxmix_qubo.support.errors import InputError, spelled

if TYPE_CHECKING:
    import dimod

    from ctxmix_qubo.qubo.level_model import LevelModel
    from ctxmix_qubo.qubo.qubo import Qubo


class Model(ABC):
    """The objective as a sampler sees it. Each sampler asks for the form that it works on."""

    @property
    @abstractmethod
    def qubo(self) -> "Qubo":
        """The model over bits."""

    @property
    def over_levels(self) -> "LevelModel":
        """The model over the weights' levels, with no bits and no penalties."""
        raise InputError(
            f"this sampler anneals levels and uses no bits, so it needs "
            f"{spelled('reduction', 'window')}; or use a sampler such as neal"
        )


@dataclass(frozen=True)
class Reads:
    """What a sampler found, with one row for each sample in the order given."""

    weights: Floats  # where a code is malformed, a near level stands in
    valid: Bools  # every code is well formed, and the weights meet the constraints
    energy: Floats  # of the model, computed afresh
    counts: Ints
    lam: Floats | None = None  # as sampled, where λ has bits
    qubo: "Qubo | None" = None  # what was sampled, and the raw result, where there were bits
    samples: "dimod.SampleSet | None" = None

    def values(self, objective: Objective) -> Floats:
        """The objective of each read, and infinity for one that is invalid."""
        values = np.full(len(self.valid), np.inf)
        if self.valid.any():
            points, inverse = np.unique(self.weights[self.valid], axis=0, return_inverse=True)
            values[self.valid] = objective.values(points)[inverse.ravel()]
        return values

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    @property
    def valid_share(self) -> float:
        return float(self.counts[self.valid].sum() / self.total)
