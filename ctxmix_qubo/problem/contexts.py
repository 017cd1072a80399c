"""Context models over bytes: which there are, what they are called, and what they predict."""

import re
from collections.abc import Iterable, Sequence
from numbers import Integral

import numpy as np

from ctxmix_qubo.loss.rows import CodedArray
from ctxmix_qubo.support.arrays import Ints
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.parallel import ordered_map
from ctxmix_qubo.support.progress import track

LONGEST_LAG = 8
MOST_BYTES_TIMES_CONTEXTS = 1 << 28  # 4 GiB, at two bytes for each bit

Lags = tuple[int, ...]  # how far back each byte of a context lies: (1, 2) is order 2


def _is_order(lags: Lags) -> bool:
    return lags == tuple(range(1, len(lags) + 1))


def context_name(lags: Lags) -> str:
    return f"order{len(lags)}" if _is_order(lags) else "sparse-" + "-".join(map(str, lags))


def _all_contexts() -> list[Lags]:
    """Orders 0 to 6, then the rest with the short and near ones first."""
    subsets = [
        tuple(lag + 1 for lag in range(LONGEST_LAG) if mask >> lag & 1)
        for mask in range(1 << LONGEST_LAG)
    ]
    orders = [lags for lags in subsets if _is_order(lags) and len(lags) <= 6]
    rest = [lags for lags in subsets if lags not in orders]
    return orders + sorted(rest, key=lambda lags: 2 * len(lags) + max(lags))


def choose_contexts(contexts: int | Iterable[str | Sequence[int]]) -> list[Lags]:
    """A count takes the first so many; otherwise each item is a name or a list of lags."""
    known = _all_contexts()
    if isinstance(contexts, Integral | int):
        if not 1 <= int(contexts) <= len(known):
            raise InputError(f"contexts must be from 1 to {len(known)}, not {contexts}")
        return known[: int(contexts)]
    by_name = {context_name(lags): lags for lags in known}
    chosen = []
    for item in re.split(r"\s*,\s*", contexts) if isinstance(contexts, str) else contexts:
        lags = by_name.get(item) if isinstance(item, str) else tuple(sorted(item))
        if lags is None or lags not in known:
            raise InputError(
                f"unknown context {item!r}; give a name such as 'order2' or 'sparse-1-3', "
                f"or distinct lags from 1 to {LONGEST_LAG}"
            )
        chosen.append(lags)
    return chosen


def require_room(n_bytes: int, n_contexts: int) -> None:
    if n_bytes * n_contexts > MOST_BYTES_TIMES_CONTEXTS:
        raise InputError(
            f"{n_contexts} contexts over {n_bytes:,} bytes need {n_bytes * n_contexts / 2**26:.0f} "
            f"GiB; use fewer, or at most {MOST_BYTES_TIMES_CONTEXTS // n_contexts:,} bytes"
        )


def predict_bits(data: bytes, contexts: Sequence[Lags]) -> tuple[CodedArray, Ints]:
    """Each model's log odds that each bit is 1, shape (8·len, n), and the bits, highest first."""
    if not len(data):
        raise InputError("there are no bytes to model")
    if not contexts:
        raise InputError("there are no contexts")
    require_room(len(data), len(contexts))
    from ctxmix_qubo.problem.counters import LOGITS, predict_in_context

    symbols = np.frombuffer(bytes(data), dtype=np.uint8)
    # The eight bytes before each position, the nearest in the highest byte.
    padded = bytes(LONGEST_LAG) + bytes(data)
    history = np.ndarray(len(symbols), "<u8", padded, strides=(1,)).astype(np.uint64)
    states = np.empty((len(contexts), 8 * len(symbols)), dtype=np.uint16)

    def predict(model: int) -> None:
        mask = sum(0xFF << 8 * (LONGEST_LAG - lag) for lag in contexts[model])
        predict_in_context(symbols, history & np.uint64(mask), states[model])

    for _ in track(ordered_map(predict, range(len(contexts))), "context models", len(contexts)):
        pass
    return CodedArray(states.T, LOGITS), np.unpackbits(symbols)
