"""Each pool's loss, gradient and Hessian on one block of events.

Shapes: B events, n models, X symbols, C candidate weight vectors. `mass` is each event's sample
weight. A block returns sums over its events, and knows nothing of storage or of optimisers.

Large products with a small result use `np.dot`, because `@` would hold the GIL for them.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ctxmix_qubo.loss.elementary import (
    UNDERFLOW,
    exp,
    log,
    log_sum_exp,
    log_sums,
    logistic_terms,
    softplus,
    softplus_sums,
)
from ctxmix_qubo.support.arrays import Floats, Ints

_SHORT_ROW = 16


class Derivatives(NamedTuple):
    loss: Floats | float
    gradient: Floats
    hessian: Floats  # a bare zero where none was asked for


class Block(ABC):
    mass: Floats

    @property
    @abstractmethod
    def terms(self) -> int:
        """How many numbers it takes to score one weight vector."""

    @abstractmethod
    def event_losses(self, candidates: Floats) -> Floats:
        """(C, n) weights to (C, B) losses."""

    def summed_losses(self, candidates: Floats) -> Floats:
        """(C, n) weights to (C,) losses."""
        return self.event_losses(candidates) @ self.mass

    def rounded(self) -> "Block":
        """In single precision, where that makes the derivatives quicker."""
        return self

    @abstractmethod
    def single_losses(self) -> Floats:
        """The summed loss of each model alone."""

    @abstractmethod
    def derivatives(self, weights: Floats, precision: DTypeLike | None) -> Derivatives:
        """The loss and gradient in float64, and the Hessian in `precision` if that is given."""

    @abstractmethod
    def hessian_factor(self, weights: Floats, precision: DTypeLike) -> Floats:
        """(terms, n) rows F, where FᵀF is the Hessian."""


def _scaled(rows: Floats, factors: Floats, precision: DTypeLike) -> Floats:
    """Each row times its factor. NumPy is slow on short rows, so those are laid out by column."""
    scaled = rows.astype(precision, order="F" if rows.shape[1] <= _SHORT_ROW else "K")
    if precision == np.float32:  # subnormal squares would slow the product down
        factors = factors * (factors > 1e-13 * factors.max(initial=0))
    scaled *= factors.astype(precision, copy=False)[:, None]
    return scaled


def _gram(factor: Floats) -> Floats:
    """NumPy sees the transpose and does half the multiplications."""
    return np.dot(factor.T, factor).astype(np.float64, copy=False)


_NO_HESSIAN: Floats = np.zeros(())


@dataclass(frozen=True)
class TwoSymbolBlock(Block):
    """The log-linear pool on two symbols: the loss is ln(1 + exp(sign · logits·w))."""

    logits: Floats  # (B, n)
    signs: Floats  # (B,): −1 where the outcome is 1, else +1
    mass: Floats

    @property
    def terms(self) -> int:
        return len(self.mass)

    def event_losses(self, candidates: Floats) -> Floats:
        scores = candidates @ self.logits.T
        scores *= self.signs
        return softplus(scores)

    def summed_losses(self, candidates: Floats) -> Floats:
        return softplus_sums(candidates @ self.logits.T, self.signs, self.mass)

    def single_losses(self) -> Floats:
        return softplus_sums(self.logits.T, self.signs, self.mass)

    def derivatives(self, weights: Floats, precision: DTypeLike | None) -> Derivatives:
        stored = self.logits.dtype
        scores = (self.logits @ weights.astype(stored, copy=False)).astype(np.float64, copy=False)
        loss, slopes, roots = logistic_terms(scores, self.signs, self.mass)
        if stored == np.float32:
            slopes = np.where(np.abs(slopes) > 1e-30, slopes, 0).astype(stored)  # no subnormals
        hessian = _gram(_scaled(self.logits, roots, precision)) if precision else _NO_HESSIAN
        return Derivatives(
            loss, np.dot(slopes, self.logits).astype(np.float64, copy=False), hessian
        )

    def rounded(self) -> "TwoSymbolBlock":
        return TwoSymbolBlock(self.logits.astype(np.float32), self.signs, self.mass)

    def hessian_factor(self, weights: Floats, precision: DTypeLike) -> Floats:
        _, _, roots = logistic_terms(self.logits @ weights, self.signs, self.mass)
        return _scaled(self.logits, roots, precision)


@dataclass(frozen=True)
class ManySymbolBlock(Block):
    """The log-linear pool: the loss is ln Σₓ exp(logs(x)·w) − observed·w.

    NumPy is slow on short rows, so with few symbols the events come last. With many, `logs` stays
    a view of the stored (B, n, X) array, which saves a copy.
    """

    logs: Floats  # (n, B, X) or (n, X, B); each model's may be off by a constant per event
    symbol_axis: int
    observed: Floats  # (n, B): the outcome's log, or its mean under a target distribution
    mass: Floats

    @property
    def terms(self) -> int:
        return self.logs[0].size

    def _scores(self, candidates: Floats) -> Floats:
        if self.symbol_axis == 2:
            return (candidates @ self.logs.swapaxes(0, 1)).swapaxes(0, 1)
        flat = candidates @ self.logs.reshape(len(self.logs), -1)
        return flat.reshape(len(candidates), *self.logs.shape[1:])

    def _log_partitions(self, scores: Floats) -> Floats:
        return log_sum_exp(scores, self.symbol_axis).squeeze(self.symbol_axis)

    def event_losses(self, candidates: Floats) -> Floats:
        return self._log_partitions(self._scores(candidates)) - candidates @ self.observed

    def single_losses(self) -> Floats:
        parts = np.array_split(self.logs, min(4, len(self.logs)))  # for smaller temporaries
        return (
            np.concatenate([self._log_partitions(p) for p in parts]) - self.observed
        ) @ self.mass

    def derivatives(self, weights: Floats, precision: DTypeLike | None) -> Derivatives:
        log_partitions, mixture, means = self._mixed(weights)
        loss = (log_partitions - weights @ self.observed) @ self.mass
        hessian = _gram(self._factor(mixture, means, precision)) if precision else _NO_HESSIAN
        return Derivatives(loss, (means - self.observed) @ self.mass, hessian)

    def hessian_factor(self, weights: Floats, precision: DTypeLike) -> Floats:
        return self._factor(*self._mixed(weights)[1:], precision)

    def _mixed(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Each event's ln Z, the mixture's probabilities, and each model's mean log under those."""
        axis, scores = self.symbol_axis, self._scores(weights[None])
        peak = scores.max(axis=axis, keepdims=True)
        scores -= peak
        mixture = exp(scores, overwrite=True)
        total = mixture.sum(axis=axis, keepdims=True)
        mixture /= total
        if axis == 1:
            means = np.einsum("nxb,xb->nb", self.logs, mixture[0])
        else:
            means = (self.logs.swapaxes(0, 1) @ mixture[0, ..., None])[..., 0].T
        return (peak + log(total)).ravel(), mixture, means

    def _factor(self, mixture: Floats, means: Floats, precision: DTypeLike) -> Floats:
        axis, centred = self.symbol_axis, self.logs.astype(precision, order="C")
        centred -= np.expand_dims(means, axis).astype(precision)
        centred *= np.sqrt(mixture * np.expand_dims(self.mass, axis - 1)).astype(precision)
        return centred.reshape(len(centred), -1).T


@dataclass(frozen=True)
class LinearBlock(Block):
    """The linear pool: the loss is −ln(likelihoods·w) − shift."""

    likelihoods: Floats  # (B, n), divided by exp(shift)
    mass: Floats
    shift: Floats | float = 0.0
    logs: Floats | None = None  # the unshifted logarithms, where `likelihoods` may underflow

    @classmethod
    def from_logs(cls, logs: Floats, mass: Floats) -> "LinearBlock":
        shift = logs.max(axis=1)
        shift[np.isinf(shift)] = 0
        return cls(exp(logs - shift[:, None], overwrite=True), mass, shift, logs)

    @property
    def terms(self) -> int:
        return len(self.mass)

    def _losses_of(self, mixtures: Floats, candidates: Floats) -> Floats:
        losses = log(mixtures)
        np.subtract(-self.shift, losses, out=losses)
        if self.logs is not None and mixtures.min(initial=1) < UNDERFLOW:
            candidate, event = np.nonzero(mixtures < UNDERFLOW)
            terms = log(candidates[candidate]) + self.logs[event]
            losses[candidate, event] = -log_sum_exp(terms, 1)[:, 0]
        return losses

    def event_losses(self, candidates: Floats) -> Floats:
        return self._losses_of(candidates @ self.likelihoods.T, candidates)

    def single_losses(self) -> Floats:
        return -(
            log_sums(self.likelihoods, self.mass) if self.logs is None else self.mass @ self.logs
        )

    def derivatives(self, weights: Floats, precision: DTypeLike | None) -> Derivatives:
        mixture = self.likelihoods @ weights
        loss = self._losses_of(mixture[None], weights[None])[0] @ self.mass
        inverse = 1 / np.maximum(mixture, UNDERFLOW)
        hessian = _gram(self._factor(inverse, precision)) if precision else _NO_HESSIAN
        return Derivatives(loss, -np.dot(self.mass * inverse, self.likelihoods), hessian)

    def hessian_factor(self, weights: Floats, precision: DTypeLike) -> Floats:
        return self._factor(1 / np.maximum(self.likelihoods @ weights, UNDERFLOW), precision)

    def _factor(self, inverse: Floats, precision: DTypeLike) -> Floats:
        if inverse.max(initial=0) < 1e6 and inverse.min(initial=1) > 1e-6:
            return _scaled(self.likelihoods, np.sqrt(self.mass) * inverse, precision)
        # Next to a zero the curvature is unbounded. Capped, it still points the way.
        ratios = np.minimum(self.likelihoods * inverse[:, None], 1e12)
        return _scaled(ratios, np.sqrt(self.mass), precision)


@dataclass(frozen=True)
class SharedLinearBlock(Block):
    """The linear pool on soft outcomes: each symbol with a share in an event is one term."""

    parts: LinearBlock  # its masses are the shares times their events' masses
    firsts: Ints  # (B,): where each event's parts begin
    mass: Floats

    @property
    def terms(self) -> int:
        return self.parts.terms

    def event_losses(self, candidates: Floats) -> Floats:
        weighted = self.parts.event_losses(candidates) * self.parts.mass
        return np.add.reduceat(weighted, self.firsts, axis=1) / self.mass

    def single_losses(self) -> Floats:
        return self.parts.single_losses()

    def derivatives(self, weights: Floats, precision: DTypeLike | None) -> Derivatives:
        return self.parts.derivatives(weights, precision)

    def hessian_factor(self, weights: Floats, precision: DTypeLike) -> Floats:
        return self.parts.hessian_factor(weights, precision)
