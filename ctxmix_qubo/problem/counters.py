"""The compiled kernel of one context model.

Each context and partial byte has a count of zeros and of ones, and predicts odds of
(ones + PRIOR) to (zeros + PRIOR). Both counts are halved when one reaches LIMIT, which lets the
model follow a changing source. Contexts are compared in full, so none collide.
"""

import numpy as np

from ctxmix_qubo.support.arrays import Ints
from ctxmix_qubo.support.compiling import compiled

PRIOR = 0.4
LIMIT = 255

_STRIDE = 257  # a state is _STRIDE · zeros + ones; with 256, common ones would collide in the cache
_LOG_COUNTS = np.log(np.arange(_STRIDE) + PRIOR).astype(np.float32)
LOGITS = (_LOG_COUNTS - _LOG_COUNTS[:LIMIT, None]).ravel()  # of each state
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


@compiled
def _link_occurrences(contexts: Ints) -> tuple[Ints, Ints]:
    """The first position of each context (among −1s), and each position's next occurrence."""
    bits = 1
    while 1 << bits < 2 * len(contexts):
        bits += 1
    first = np.full(1 << bits, -1, np.int32)
    following = np.empty(len(contexts), np.int32)
    for position in range(len(contexts) - 1, -1, -1):
        context = contexts[position]
        mixed = (context ^ (context >> np.uint64(29))) * _GOLDEN_RATIO
        slot = np.int64(mixed >> np.uint64(64 - bits))
        while first[slot] >= 0 and contexts[first[slot]] != context:
            slot = (slot + 1) & (len(first) - 1)
        following[position] = first[slot]
        first[slot] = position
    return first, following


@compiled
def predict_in_context(symbols: Ints, contexts: Ints, states: Ints) -> None:
    """Give each bit its state, one context at a time, so that all share one small table."""
    first, following = _link_occurrences(contexts)
    counts = np.zeros((256, 2), np.int32)
    for position in first:
        if position < 0:
            continue
        if following[position] < 0:
            states[8 * position : 8 * position + 8] = 0
            continue
        counts[:] = 0
        while position >= 0:
            partial_byte = 1
            for place in range(8):
                bit = (symbols[position] >> (7 - place)) & 1
                zeros, ones = counts[partial_byte, 0], counts[partial_byte, 1]
                states[8 * position + place] = _STRIDE * zeros + ones
                counts[partial_byte, bit] += 1
                if counts[partial_byte, bit] == LIMIT:
                    counts[partial_byte, 0] >>= 1
                    counts[partial_byte, 1] >>= 1
                partial_byte = 2 * partial_byte + bit
            position = following[position]
