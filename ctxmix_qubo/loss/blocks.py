"""Each pool's loss, gradient and Hessian on one block of events.

Shapes: B events, n models, X symbols, C candidate weight vectors. `mass` is each event's sample
weight. A block returns sums over its events, and knows nothing of storage or of optimisers.

Large products with a small result use `np.dot`, because `@` would hold the GIL for them.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from ctxmix_qubo.loss.scales import UNDERFLOW, log_sum_exp, softplus
from ctxmix_qubo.support.arrays import Floats, Ints

_FACTORS = 128


class Derivatives(NamedTuple):
    loss: Floats
    gradient: Floats
    hessian: Floats  # a bare zero where none was asked for


class Block(Protocol):
    @property
    def mass(self) -> Floats: ...

    @property
    def terms(self) -> int:
        """How many numbers it takes to score one weight vector."""

    def event_losses(self, candidates: Floats) -> Floats:
        """(C, n) weights to (C, B) losses."""

    def single_losses(self) -> Floats:
        """The summed loss of each model alone."""

    def derivatives(self, weights: Floats, precision: DTypeLike | None) -> Derivatives:
        """The loss and gradient in float64, and the Hessian in `precision` if that is given."""


def _gram(rows: Floats, factors: Floats, precision: DTypeLike) -> Floats:
    """Σ factor² · row rowᵀ. NumPy sees the transpose and does half the multiplications."""
    scaled = rows.astype(precision)
    scaled *= factors.astype(precision)[:, None]
    return np.dot(scaled.T, scaled).astype(np.float64, copy=False)


_NO_HESSIAN: Floats = np.zeros(())


@dataclass(frozen=True)
class TwoSymbolBlock:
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

    def single_losses(self) -> Floats:
        if not len(self.mass) or np.ptp(self.mass):
            return self.mass @ softplus(self.logits * self.signs[:, None])
        # softplus(s) = (s + |s|)/2 + ln(1 + exp(−|s|)). With equal masses the logarithms merge
        # into one for each product of _FACTORS terms, which cannot overflow.
        tail = np.copysign(self.logits, -1)
        total = (np.dot(self.mass * self.signs, self.logits) - np.dot(self.mass, tail)) / 2
        np.exp(tail, out=tail)
        tail += 1
        whole = len(tail) - len(tail) % _FACTORS
        products = tail[:whole].reshape(_FACTORS, -1, tail.shape[1]).prod(axis=0)
        logs = np.log(products).sum(axis=0) + np.log(tail[whole:].prod(axis=0))
        return total + self.mass[0] * logs

    def derivatives(self, weights: Floats, precision: DTypeLike | None) -> Derivatives:
        scores = (self.logits @ weights) * self.signs
        losses = softplus(scores)
        miss = np.exp(scores - losses)
        weighted = self.mass * miss
        hessian = _NO_HESSIAN
        if precision:
            hessian = _gram(self.logits, np.sqrt(weighted * (1 - miss)), precision)
        gradient = np.dot(weighted * self.signs, self.logits)
        return Derivatives(self.mass @ losses, gradient, hessian)


@dataclass(frozen=True)
class ManySymbolBlock:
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
        return (self._log_partitions(self.logs) - self.observed) @ self.mass

    def derivatives(self, weights: Floats, precision: DTypeLike | None) -> Derivatives:
        axis = self.symbol_axis
        scores = self._scores(weights[None])
        peak = scores.max(axis=axis, keepdims=True)
        mixture = np.exp(scores - peak)
        total = mixture.sum(axis=axis, keepdims=True)
        mixture /= total
        means = np.einsum("nxb,xb->nb" if axis == 1 else "nbx,bx->nb", self.logs, mixture[0])
        loss = ((peak + np.log(total)).ravel() - weights @ self.observed) @ self.mass
        hessian = _NO_HESSIAN
        if precision:
            centred = self.logs.astype(precision, order="C")
            centred -= np.expand_dims(means, axis).astype(precision)
            centred *= np.sqrt(mixture * np.expand_dims(self.mass, axis - 1)).astype(precision)
            flat = centred.reshape(len(centred), -1)
            hessian = np.dot(flat, flat.T).astype(np.float64, copy=False)
        return Derivatives(loss, (means - self.observed) @ self.mass, hessian)


@dataclass(frozen=True)
class LinearBlock:
    """The linear pool: the loss is −ln(likelihoods·w) − shift."""

    likelihoods: Floats  # (B, n), divided by exp(shift)
    mass: Floats
    shift: Floats | float = 0.0
    logs: Floats | None = None  # the unshifted logarithms, where `likelihoods` may underflow

    @classmethod
    def from_logs(cls, logs: Floats, mass: Floats) -> "LinearBlock":
        shift = logs.max(axis=1)
        shift[np.isinf(shift)] = 0
        return cls(np.exp(logs - shift[:, None]), mass, shift, logs)

    @property
    def terms(self) -> int:
        return len(self.mass)

    def _losses_of(self, mixtures: Floats, candidates: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            losses = -np.log(mixtures) - self.shift
            if mixtures.min(initial=1) < UNDERFLOW and self.logs is not None:
                candidate, event = np.nonzero(mixtures < UNDERFLOW)
                terms = np.log(candidates[candidate]) + self.logs[event]
                losses[candidate, event] = -log_sum_exp(terms, 1)[:, 0]
        return losses

    def event_losses(self, candidates: Floats) -> Floats:
        return self._losses_of(candidates @ self.likelihoods.T, candidates)

    def single_losses(self) -> Floats:
        with np.errstate(divide="ignore"):
            return -(self.mass @ (np.log(self.likelihoods) if self.logs is None else self.logs))

    def derivatives(self, weights: Floats, precision: DTypeLike | None) -> Derivatives:
        mixture = self.likelihoods @ weights
        loss = self._losses_of(mixture[None], weights[None])[0] @ self.mass
        inverse = 1 / np.maximum(mixture, UNDERFLOW)
        hessian = _NO_HESSIAN
        if precision:
            hessian = self._hessian(inverse, precision)
        return Derivatives(loss, -np.dot(self.mass * inverse, self.likelihoods), hessian)

    def _hessian(self, inverse: Floats, precision: DTypeLike) -> Floats:
        if inverse.max(initial=0) < 1e12 and inverse.min(initial=1) > 1e-12:
            return _gram(self.likelihoods, np.sqrt(self.mass) * inverse, precision)
        # Next to a zero the curvature is unbounded. Capped, it still points the way.
        ratios = np.minimum(self.likelihoods * inverse[:, None], 1e12)
        return _gram(ratios, np.sqrt(self.mass), precision)


@dataclass(frozen=True)
class SharedLinearBlock:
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
