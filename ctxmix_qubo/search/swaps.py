"""Under limits: change which models are used, and refit them on the true loss.

A second-order model is poor at pricing the loss of a large weight, and an annealer is slow to
share that weight out among the rest, so this step finishes what the sampler began.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ctxmix_qubo.loss.newton import minimise
from ctxmix_qubo.loss.objective import Expansion
from ctxmix_qubo.search.incumbent import Incumbent
from ctxmix_qubo.search.steps import DISTRUST, decode
from ctxmix_qubo.space.babai import Elimination, restricted
from ctxmix_qubo.space.levels import LevelSets
from ctxmix_qubo.space.simplex import SUM_TOLERANCE
from ctxmix_qubo.space.space import Space
from ctxmix_qubo.support.arrays import Floats, Ints

Choice = tuple[int, ...]

_SMALL = 1 << 18  # terms × models, below which each model's removal is refitted on the true loss
_STEEP = 100  # next to a linear pool's zero, a Newton step gains far less than is to be had
_ROUGH = 1e-3  # nats: the doubt that an estimate may keep, where more steps are cheap
_MOST_REFITS = 16
_SHORTLIST = 3  # additions that are refitted at each step of forward selection
_HEIRS = 2
_BEAM = 64


class _Estimate(NamedTuple):
    """About the continuous optimum of one choice of models."""

    weights: Floats
    value: float
    doubt: float  # how much lower the value might be


class Swaps:
    def __init__(self, incumbent: Incumbent) -> None:
        self._incumbent = incumbent
        self._objective, self._space = incumbent.objective, incumbent.space
        self._small = self._objective.terms * self._objective.n_models <= _SMALL
        # A model is worth its gain; or, under a budget, its gain for its cost.
        uneven = (limit.costs for limit in self._space.limits if np.ptp(limit.costs))
        self._prices = [np.ones(len(incumbent.weights)), *(c / c.max() + 1e-9 for c in uneven)]
        self._tried: set[Choice] = set()
        self._estimates: dict[Choice, _Estimate] = {}
        # A selection copies its models' predictions, so the last is kept.
        self._select = lru_cache(1)(lambda choice: incumbent.objective.select(np.array(choice)))

    def improve(self, quadratic: Expansion) -> None:
        """Refit the choices that `quadratic` ranks best. The more it errs, the more are tried."""
        before, used = self._incumbent.rank, tuple(np.flatnonzero(self._incumbent.weights).tolist())
        predicted = {used: -np.inf} if used else {}
        for leaving in (None, *(model for model in used if not self._space.forced[model])):
            base = tuple(model for model in used if model != leaving)
            for choice, loss in self._additions(base, quadratic):
                predicted[choice] = min(loss, predicted.get(choice, np.inf))
        most = np.clip((1 << 23) // (self._objective.terms * (len(used) + 1)), 4, _MOST_REFITS)
        error = 0.0
        for tried, choice in enumerate(sorted(predicted, key=predicted.__getitem__)[:most]):
            hopeless = predicted[choice] - DISTRUST * error > self._incumbent.value
            if tried > most // 4 and (hopeless or self._incumbent.rank < before):
                return
            refitted = self._try(choice, quadratic)
            error = max(error, abs(refitted - predicted[choice]) if tried else 0)

    def hand_over(self, quadratic: Expansion) -> None:
        """Refit with each model's best heirs: those to which its whole share passes at least loss.

        A quadratic knows little of a step so long, so it only draws up the shortlist.
        """
        if not (self._space.sums_to_one and self._space.limits):
            return
        weights, before = self._incumbent.weights, self._incumbent.rank
        used = np.flatnonzero(weights)
        count = max(self._incumbent.affordable // len(used), _HEIRS)
        for leaving in sorted(used[~self._space.forced[used]], key=lambda model: -weights[model]):
            base = tuple(used[used != leaving].tolist())
            if not len(heirs := np.setdiff1d(self._able_to_join(base), leaving)):
                continue
            points = np.tile(weights, (len(heirs), 1))
            points[:, leaving], points[np.arange(len(heirs)), heirs] = 0, weights[leaving]
            listed = np.argsort(quadratic.values(points), kind="stable")[:count]
            losses = self._objective.values(points[listed])
            for heir in heirs[listed[np.argsort(losses)[:_HEIRS]]].tolist():
                self._try(_joined(base, heir), quadratic)
            if self._incumbent.rank < before:
                return

    def select_forward(self, quadratic: Expansion) -> None:
        """Under a budget, build choices from nothing: no swap trades several models for one."""
        for price in self._prices if len(self._prices) > 1 else ():
            chosen = tuple(np.flatnonzero(self._space.forced).tolist())
            while len(able := self._able_to_join(chosen)):
                around = self._without_others(chosen, quadratic)
                gains = self._gains(self._slopes_beside(chosen, around))[0]
                able = able[np.argsort(-(gains / price)[able])[: _SHORTLIST if self._small else 1]]
                options = [_joined(chosen, model) for model in able.tolist()]
                if len(options) > 1 and all(map(self._reaches_one, options)):
                    losses = [self._estimate(choice, around).value for choice in options]
                    options = [options[np.argmax((around.value - np.array(losses)) / price[able])]]
                chosen = options[0]
            self._try(chosen, quadratic)

    def _additions(self, base: Choice, quadratic: Expansion) -> Iterator[tuple[Choice, float]]:
        """The best ways to add a model to `base`, and more while there is room, with losses."""
        if not len(self._able_to_join(base)):
            return
        around = self._without_others(base, quadratic)
        for price in self._prices:
            slopes, chosen, value = self._slopes_beside(base, around), base, around.value
            while len(able := self._able_to_join(chosen)):
                gains, left = self._gains(slopes)
                for model in able[np.argsort(-gains[able])[:_MOST_REFITS]].tolist():
                    yield _joined(chosen, model), value - gains[model]
                best = int(able[(gains / price)[able].argmax()])
                if not gains[best] > 0:
                    break
                slopes.pin(best, left[best])
                chosen, value = _joined(chosen, best), value - gains[best]

    def _able_to_join(self, chosen: Choice) -> Ints:
        used = np.zeros(len(self._space.names), dtype=bool)
        used[list(chosen)] = True
        return np.flatnonzero(self._space.can_join(used))

    def _slopes_beside(self, base: Choice, around: Expansion) -> Elimination:
        """Each other model's slope and curvature, while those of `base` follow it."""
        slope, hessian, models = around.gradient.copy(), around.hessian, list(base)
        least = 1e-6 * np.diag(hessian) + 1e-30
        if self._space.sums_to_one:
            # A stiff spring on Σw stands in for the constraint.
            stiffness = 1e4 * np.diag(hessian)[models].max(initial=1)
            slope, hessian = slope + stiffness * (around.centre.sum() - 1), hessian + stiffness
            slope -= slope[models].mean() if self._reaches_one(base) else 0
            least += 1e-13 * stiffness
        slope[models] = 0
        slopes = Elimination(hessian, slope, least)
        for model in base:
            slopes.pin(model, 0)
        return slopes

    def _gains(self, slopes: Elimination) -> tuple[Floats, Floats]:
        """What each model gains at its best weight, and the slope that is left there."""
        levels, slope, curvature = self._space.levels, slopes.vector, slopes.diagonal
        relief = np.clip(-slope, curvature * levels.low, curvature * levels.high)
        return -relief / curvature * (slope + relief / 2), slope + relief

    def _reaches_one(self, choice: Choice) -> bool:
        """Whether these models' weights can make up their sum, if they have one."""
        most = self._space.levels.high[list(choice)].sum()
        return not self._space.sums_to_one or most >= 1 - SUM_TOLERANCE

    def _guess(self, choice: Choice, quadratic: Expansion) -> Floats:
        """The model's best continuous weights for these models alone."""
        models = np.array(choice)
        return self._space.region.select(models).minimise(restricted(quadratic, models), ridge=1e-6)

    def _estimate(self, choice: Choice, quadratic: Expansion) -> _Estimate:
        """One Newton step on the true loss from the model's guess; more where that is far off."""
        if choice not in self._estimates:
            models, guess = np.array(choice), self._guess(choice, quadratic)
            objective, region = self._select(choice), self._space.region.select(models)
            here, found = objective.expand(guess), None
            if np.isfinite(here.value) and region.slack(guess, here.gradient) <= _STEEP:
                lower = here.moved(region.minimise(here))
                found = _Estimate(lower.centre, lower.value, 3 * (here.value - lower.value))
            if found is None or (self._small and found.doubt > _ROUGH):
                rough = minimise(objective, region, guess, _ROUGH)
                found = _Estimate(rough.weights, rough.value, _ROUGH)
            self._estimates[choice] = found
        return self._estimates[choice]

    def _without_others(self, base: Choice, quadratic: Expansion) -> Expansion:
        """The loss around the best weights that use only `base`."""
        weights, models = np.zeros(len(quadratic.centre)), list(base)
        if not self._reaches_one(base):
            weights[models] = self._space.levels.high[models]
            return quadratic.moved(weights)
        if base and self._small:
            weights[models] = self._estimate(base, quadratic).weights
        elif base:
            weights[models] = self._guess(base, quadratic)
        exact = self._objective.expand(weights) if self._small else None
        return exact if exact and np.isfinite(exact.value) else quadratic.moved(weights)

    def _try(self, choice: Choice, quadratic: Expansion) -> float:
        """Offer the best point found with these models. Returns about their continuous optimum."""
        if not (choice and self._reaches_one(choice)):
            return np.inf
        estimate, best, models = self._estimate(choice, quadratic), self._incumbent, list(choice)
        if choice not in self._tried and estimate.value - estimate.doubt < best.value:
            self._tried.add(choice)
            for space in _spaces_to_try(self._space.select(np.array(models)), estimate.weights):
                local, region = Incumbent(self._select(choice), space), space.region
                optimum = minimise(local.objective, region, region.project(estimate.weights), 1e-3)
                if optimum.lower_bound >= best.value:
                    break
                decode(local, optimum.expansion, best.value, _BEAM)
                if local.rank < best.rank:
                    weights = np.zeros(len(best.weights))
                    weights[models] = local.weights
                    best.know(weights, local.value)
        return estimate.value


def _spaces_to_try(space: Space, weights: Floats) -> Iterator[Space]:
    """The space; and then, with each share that lies below its first level held above 0.

    Such a share may be all that explains a rare event, and a quadratic would round it away.
    """
    yield space
    levels = space.levels
    slight = (weights > 0) & (levels.zero == 0) & (levels.below(weights) == 0) & (levels.sizes > 1)
    if space.sums_to_one and slight.any():
        raised = LevelSets(
            [own[1:] if lift else own for own, lift in zip(levels, slight, strict=True)]
        )
        if raised.low.sum() <= 1:
            yield space.on_levels(raised)


def _joined(chosen: Choice, model: int) -> Choice:
    return tuple(sorted((*chosen, model)))
