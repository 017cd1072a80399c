"""The least curvature that the loss keeps over an ellipsoid of steps.

With the steps δ = axes·u, ‖u‖ ≤ 1, a score x·w moves by at most its reach ‖axesᵀx‖. Each term of
the loss lies above the parabola that touches it at δ = 0 and meets it at the flatter end of its
reach. Summed, those parabolas give loss(w + δ) ≥ loss(w) + gradient·δ + ½δᵀMδ.
"""

from functools import singledispatch

import numpy as np

from ctxmix_qubo.loss.blocks import (
    Block,
    LinearBlock,
    ManySymbolBlock,
    SharedLinearBlock,
    TwoSymbolBlock,
)
from ctxmix_qubo.loss.elementary import UNDERFLOW, log_sum_exp, sigmoid
from ctxmix_qubo.loss.objective import Objective
from ctxmix_qubo.support.arrays import Floats

_LEAST_REACH = 1e-3  # below it, the secants would lose their digits to cancellation
_STEEPEST = 1e6  # a term that is steeper is left at its tangent, lest it drown the others


def least_curvature(objective: Objective, weights: Floats, axes: Floats) -> Floats:
    """M for the mean loss, without shrinkage. It takes one pass over the events."""
    total, mass = objective.events.sum_blocks(
        lambda block: (_summed(block, weights, axes), block.mass.sum())
    )
    return total / mass


def _reach(rows: Floats, axes: Floats) -> Floats:
    moves = np.dot(rows, axes)
    return np.maximum(np.sqrt(np.einsum("rn,rn->r", moves, moves)), _LEAST_REACH)


def _gram(rows: Floats, curvatures: Floats) -> Floats:
    scaled = rows * np.sqrt(np.maximum(curvatures, 0))[:, None]
    return np.dot(scaled.T, scaled)


@singledispatch
def _summed(block: Block, weights: Floats, axes: Floats) -> Floats:
    raise NotImplementedError(type(block))


@_summed.register
def _two_symbols(block: TwoSymbolBlock, weights: Floats, axes: Floats) -> Floats:
    """ln(1 + eˢ) is flatter on the side away from s = 0."""
    logits = block.logits.astype(np.float64, copy=False)
    reach, rarer = _reach(logits, axes), sigmoid(-np.abs(logits @ weights))
    above_tangent = np.log1p(rarer * np.expm1(-reach)) + rarer * reach
    return _gram(logits, block.mass * 2 * above_tangent / reach**2)


@_summed.register
def _many_symbols(block: ManySymbolBlock, weights: Floats, axes: Floats) -> Floats:
    """An event lies ln(1 + z) above its tangent, where z = E[eᵈ − 1 − d] for centred scores d.

    A parabola goes under each eᵈ, and a chord under the logarithm.
    """
    logs = np.moveaxis(block.logs, (0, block.symbol_axis), (2, 1))  # (B, X, n)
    scores = logs @ weights
    mixture = np.exp(scores - log_sum_exp(scores, 1))
    rows = (logs - mixture[:, None] @ logs).reshape(-1, len(weights))
    reach = _reach(rows, axes).reshape(mixture.shape)
    rises = mixture * (np.expm1(-reach) + reach)
    most = rises.sum(axis=1)
    chord = block.mass * np.log1p(most) / most
    return _gram(rows, (chord[:, None] * 2 * rises / reach**2).ravel())


@_summed.register
def _linear(block: LinearBlock, weights: Floats, axes: Floats) -> Floats:
    """−ln(1 + u) is flatter upwards, and no mixture rises above its best model."""
    mixture, best = block.likelihoods @ weights, block.likelihoods.max(axis=1)
    usable = mixture > np.maximum(best / _STEEPEST, UNDERFLOW)
    inverse = np.divide(1, mixture, out=np.zeros(len(mixture)), where=usable)
    rows = block.likelihoods * inverse[:, None]
    reach = np.minimum(_reach(rows, axes), np.maximum(best * inverse - 1, _LEAST_REACH))
    return _gram(rows, block.mass * 2 * (reach - np.log1p(reach)) / reach**2)


@_summed.register
def _shared_linear(block: SharedLinearBlock, weights: Floats, axes: Floats) -> Floats:
    return _summed(block.parts, weights, axes)
