"""The quadratic penalty that keeps weights from fitting a sample's noise."""

from dataclasses import dataclass, replace

import numpy as np

from ctxmix_qubo.support.arrays import Floats, Ints


def _sum_stiffness(strength: float) -> float:
    """The curvature of 2·min(γ, 1)·(Σw − 1)². A weak γ frees the sum, as timid models need."""
    return 4 * min(strength, 1)


@dataclass(frozen=True)
class Shrinkage:
    """½·ridge·‖w‖² − ½·centring·(Σw)² + ½·anchor·(Σw − 1)², on the scale of the mean loss.

    It is convex and never negative. With the default coefficients it is zero, and false.
    """

    n_models: int
    ridge: float = 0.0
    centring: float = 0.0
    anchor: float = 0.0

    @classmethod
    def towards_mean(cls, strength: float, n_models: int, mass: float) -> "Shrinkage":
        """½γ‖w − mean(w)‖² + 2·min(γ, 1)·(Σw − 1)², added to a loss summed over `mass` events."""
        ridge = strength / mass
        return cls(n_models, ridge, ridge / n_models, _sum_stiffness(strength) / mass)

    @classmethod
    def towards_zero(cls, strength: float, n_models: int, mass: float) -> "Shrinkage":
        """The same with ½γ‖w‖² as its first term. Leaving a model out is no deviation here."""
        return cls(n_models, strength / mass, 0.0, _sum_stiffness(strength) / mass)

    def __bool__(self) -> bool:
        return bool(self.ridge or self.anchor)

    def select(self, models: Ints) -> "Shrinkage":
        """The same penalty with the other models' weights held at zero."""
        return replace(self, n_models=len(models))

    def values(self, points: Floats) -> Floats:
        """The penalty of each weight vector along the last axis."""
        total = points.sum(axis=-1)
        spread = self.ridge * (points * points).sum(axis=-1) - self.centring * total**2
        return (np.maximum(spread, 0) + self.anchor * (total - 1) ** 2) / 2

    def gradient(self, point: Floats) -> Floats:
        return self.hessian_times(point) - self.anchor

    def hessian_times(self, vector: Floats) -> Floats:
        return self.ridge * vector + self.coupling * vector.sum()

    @property
    def coupling(self) -> float:
        """Every entry of the Hessian off its diagonal."""
        return self.anchor - self.centring

    @property
    def hessian(self) -> Floats:
        """H, where the penalty is ½wᵀHw + linear·w + constant."""
        return self.ridge * np.eye(self.n_models) + self.coupling

    @property
    def linear(self) -> Floats:
        return np.full(self.n_models, -self.anchor)

    @property
    def constant(self) -> float:
        return self.anchor / 2
