"""The paper's energy E(λ, ω), equation (18), which is called H here.

With E the loss and τ each model's own loss, (18) is H = −λ′ + α(exp(λ′ + E) − 1)², where
λ′ = λ − w·τ. Centring η on τ removes that shift, which leaves λ′ = λ.
"""

import math
from dataclasses import dataclass

import numpy as np

from ctxmix_qubo.problem import Problem
from ctxmix_qubo.qubo.options import Table
from ctxmix_qubo.space.grid import Grid
from ctxmix_qubo.support.arrays import Floats
from ctxmix_qubo.support.errors import InputError

# A small α leaves λ's rounding error the least say in which weights win.
DEFAULT_ALPHA = 0.1


@dataclass(frozen=True)
class Hamiltonian:
    alpha: float
    tau: Floats  # zeros when centred

    @classmethod
    def of(cls, problem: Problem, options: Table) -> "Hamiltonian":
        printable = problem.form.kind == "distributions" and problem.pool == "log-linear"
        if not options.centred and not printable:
            raise InputError(
                "centred=False gives equation (18) as printed, which is defined only for one "
                "target distribution in the log-linear pool"
            )
        tau = np.zeros(problem.n_models) if options.centred else problem.single_losses
        return cls(options.alpha or DEFAULT_ALPHA, tau)

    @property
    def best_log_sum(self) -> float:
        """ln S*, at which −ln S + α(S − 1)² is least. A sampled λ is too high by this much."""
        return math.log((1 + math.sqrt(1 + 2 / self.alpha)) / 2)

    def energies(self, lam: Floats | float, losses: Floats, shifts: Floats | float) -> Floats:
        """H from the weights' losses and their shifts w·τ."""
        centred = lam - shifts
        with np.errstate(over="ignore"):
            return self.alpha * np.expm1(centred + losses) ** 2 - centred

    def lam_levels(self, options: Table, losses: Floats, shifts: Floats) -> Floats:
        """λ's levels. Derived ones include the best λ for the best weights.

        H ≥ E + min(−ln S + α(S − 1)²), with equality at that level, so the ground state then has
        exactly the best weights.
        """
        if isinstance(options.lam, Grid):
            return options.lam.levels
        normalisers = shifts - losses  # −ln Z
        best = float(normalisers.flat[losses.argmin()]) + self.best_log_sum
        if options.lam is None and options.centred:
            return np.array([best - self.best_log_sum, best])
        ideal = normalisers[np.isfinite(losses)] + self.best_log_sum
        low, high = float(ideal.min()), max(float(ideal.max()), float(ideal.min()) + 1e-3)
        levels = np.linspace(low, high, lam_count(options))
        return levels if options.lam else levels + best - levels[np.abs(levels - best).argmin()]


def lam_count(options: Table) -> int:
    if isinstance(options.lam, Grid):
        return len(options.lam)
    return options.lam or (2 if options.centred else 16)
