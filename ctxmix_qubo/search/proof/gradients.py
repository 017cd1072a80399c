"""The log-linear pool's gradient at many weight vectors at once."""

from functools import singledispatch

import numpy as np

from ctxmix_qubo.loss.blocks import Block, ManySymbolBlock, TwoSymbolBlock
from ctxmix_qubo.loss.elementary import log_sum_exp, sigmoid
from ctxmix_qubo.loss.events import BLOCK_VALUES, Sums
from ctxmix_qubo.loss.objective import Objective
from ctxmix_qubo.support.arrays import Floats


def gradients(objective: Objective, points: Floats) -> Floats:
    """Of the mean loss, without shrinkage, at each row of (C, n) weights."""

    def summed(block: Block) -> Sums:
        batch = max(1, BLOCK_VALUES // 4 // max(1, block.terms))
        parts = [_summed(block, points[i : i + batch]) for i in range(0, len(points), batch)]
        return np.concatenate(parts), block.mass.sum()

    total, mass = objective.events.sum_blocks(summed)
    return total / mass


@singledispatch
def _summed(block: Block, points: Floats) -> Floats:
    raise NotImplementedError(type(block))


@_summed.register
def _two_symbols(block: TwoSymbolBlock, points: Floats) -> Floats:
    misses = sigmoid(np.dot(points, block.logits.T) * block.signs)
    return np.dot(misses * (block.mass * block.signs), block.logits)


@_summed.register
def _many_symbols(block: ManySymbolBlock, points: Floats) -> Floats:
    logs = np.moveaxis(block.logs, block.symbol_axis, 1)  # (n, X, B)
    scores = np.tensordot(points, logs, 1)
    masses = np.exp(scores - log_sum_exp(scores, 1)) * block.mass
    return np.tensordot(masses, logs, ((1, 2), (1, 2))) - block.observed @ block.mass
