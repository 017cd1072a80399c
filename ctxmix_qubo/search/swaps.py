"""Under limits: add or swap one model, and refit on the true loss.

A second-order model is poor at pricing the loss of a large weight, and an annealer is slow to
share that weight out among the rest, so this step finishes what the sampler began.
"""

import numpy as np

from ctxmix_qubo.loss.newton import Optimum, minimise
from ctxmix_qubo.loss.objective import Expansion
from ctxmix_qubo.loss.region import Region
from ctxmix_qubo.search.incumbent import Incumbent
from ctxmix_qubo.space.simplex import SUM_TOLERANCE, apportion
from ctxmix_qubo.support.arrays import Floats, Ints

Support = tuple[int, ...]

_SMALL = 1 << 18  # terms × models, below which each model's removal is refitted on the true loss
_STEEP = 100  # next to a linear pool's zero, a Newton step gains far less than is to be had


class Swaps:
    def __init__(self, incumbent: Incumbent) -> None:
        self._incumbent = incumbent
        self._objective, self._space = incumbent.objective, incumbent.space
        self._tried: set[Support] = set()

    def improve(self, quadratic: Expansion) -> None:
        """Refit the choices of models that `quadratic`, taken at the incumbent, ranks best."""
        used = np.flatnonzero(self._incumbent.weights)
        bases = [used] + [used[used != model] for model in used if not self._space.forced[model]]
        predicted = {tuple(used.tolist()): -np.inf} if len(used) else {}
        for base in bases:
            for model, loss in self._additions(base, quadratic).items():
                support = tuple(sorted([*base.tolist(), model]))
                predicted[support] = min(loss, predicted.get(support, np.inf))
        refits = np.clip((1 << 23) // (self._objective.terms * (len(used) + 1)), 4, 16)
        for support in sorted(predicted, key=predicted.__getitem__)[:refits]:
            if support not in self._tried:
                self._tried.add(support)
                self._refit_on_grid(np.array(support), quadratic)

    def _reaches_one(self, models: Ints) -> bool:
        return self._space.levels.high[models].sum() >= 1 - SUM_TOLERANCE

    def _guess(self, models: Ints, quadratic: Expansion) -> Floats:
        """The model's best continuous weights for these models alone."""
        at_zero = quadratic.moved(np.zeros(len(quadratic.centre)))
        hessian = quadratic.hessian[np.ix_(models, models)]
        restricted = Expansion(np.zeros(len(models)), 0.0, at_zero.gradient[models], hessian)
        return self._space.region.select(models).minimise(restricted, ridge=1e-6)

    def _refit(self, models: Ints, quadratic: Expansion) -> Optimum:
        region = self._space.region.select(models)
        return minimise(
            self._objective.select(models), region, self._guess(models, quadratic), 1e-4
        )

    def _without_others(self, base: Ints, quadratic: Expansion) -> Expansion:
        """The loss around the best weights that use only `base`."""
        weights = np.zeros(len(quadratic.centre))
        if self._space.sums_to_one and not self._reaches_one(base):
            weights[base] = self._space.levels.high[base]
            return quadratic.moved(weights)
        small = self._objective.terms * len(weights) <= _SMALL
        if len(base):
            weights[base] = (
                self._refit(base, quadratic).weights if small else self._guess(base, quadratic)
            )
        exact = self._objective.expand(weights) if small else None
        return exact if exact and np.isfinite(exact.value) else quadratic.moved(weights)

    def _additions(self, base: Ints, quadratic: Expansion) -> dict[int, float]:
        """For each model that can join `base`, the predicted loss once all of them are refitted."""
        space, n = self._space, len(quadratic.centre)
        joined = np.eye(n, dtype=bool)
        joined[:, base] = True
        able = space.affordable(joined) & (space.levels.sizes > 1)
        able[base] = False
        if not able.any():
            return {}
        around = self._without_others(base, quadratic)
        slope, hessian = around.gradient, around.hessian
        if space.sums_to_one:
            # A stiff spring on Σw stands in for the constraint.
            stiffness = 1e4 * np.diag(hessian)[base].max(initial=1)
            slope, hessian = slope + stiffness * (around.centre.sum() - 1), hessian + stiffness
            slope = slope - (slope[base].mean() if self._reaches_one(base) else 0)
        inner = hessian[np.ix_(base, base)]
        # The second term outlasts rounding where the spring dwarfs a model's own curvature.
        ridge = 1e-6 * np.diag(around.hessian)[base] + 1e-13 * np.diag(inner) + 1e-30
        inner = inner + np.diag(ridge)
        explained = (hessian[base] * np.linalg.solve(inner, hessian[base])).sum(axis=0)
        curvature = np.maximum(np.diag(hessian) - explained, 1e-30)
        weight = np.clip(-slope, curvature * space.levels.low, curvature * space.levels.high)
        weight /= curvature
        losses = around.value + weight * (slope + 0.5 * weight * curvature)
        return {int(model): float(losses[model]) for model in np.flatnonzero(able)}

    def _hopeless(self, here: Expansion, region: Region) -> bool:
        """Whether even a few times the gain of a Newton step would not beat the incumbent."""
        if np.isinf(here.value) or region.slack(here.centre, here.gradient) > _STEEP:
            return False
        gain = here.value - float(here.values(region.minimise(here)))
        return here.value - 4 * gain > self._incumbent.value

    def _refit_on_grid(self, models: Ints, quadratic: Expansion) -> None:
        if self._space.sums_to_one and not self._reaches_one(models):
            return
        objective, space = self._objective.select(models), self._space.select(models)
        guess = self._guess(models, quadratic)
        if self._hopeless(objective.expand(guess), space.region):
            return
        optimum = minimise(objective, space.region, guess, 1e-4)
        if optimum.lower_bound >= self._incumbent.value:
            return
        rounded = space.levels.snap(optimum.weights)
        if space.sums_to_one:
            rounded = apportion(space.levels, optimum.weights, np.ones(len(models), dtype=bool))
        if space.feasible(rounded):
            local = Incumbent(objective, space, rounded)
            local.descend(optimum.expansion)
            if local.rank < self._incumbent.rank:
                weights = np.zeros(len(quadratic.centre))
                weights[models] = local.weights
                self._incumbent.offer(weights[None])
