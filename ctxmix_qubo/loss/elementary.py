"""Exponentials and logarithms of whole arrays, on which a pass spends most of its time.

Inside `compiled_arithmetic` they run as Numba kernels. Loading Numba takes longer than a small
fit, so the size of the problem decides, and never what happens to be loaded.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any

import numpy as np

from ctxmix_qubo.support.arrays import Floats

# Below this a sum may have lost terms to underflow.
UNDERFLOW = 1e-280
_CACHED_VALUES = 1 << 16

_kernels: ContextVar[Any] = ContextVar("kernels", default=None)


@contextmanager
def compiled_arithmetic() -> Iterator[None]:
    token = _kernels.set(import_module("ctxmix_qubo.loss.kernels"))
    try:
        yield
    finally:
        _kernels.reset(token)


def _by_kernel(name: str, values: Floats, overwrite: bool) -> Floats:
    result = values if overwrite and values.flags.forc else values.astype(np.float64, order="K")
    getattr(_kernels.get(), name)(result.ravel("K"))
    return result


def exp(values: Floats, overwrite: bool = False) -> Floats:
    if _kernels.get():
        return _by_kernel("exp", values, overwrite)
    return np.exp(values, out=values if overwrite else None)


def log(values: Floats, overwrite: bool = False) -> Floats:
    """Zero gives −inf, without a warning."""
    if _kernels.get():
        return _by_kernel("log", values, overwrite)
    with np.errstate(divide="ignore"):
        return np.log(values, out=values if overwrite else None)


def softplus(scores: Floats) -> Floats:
    """ln(1 + exp), several times faster than `np.logaddexp`."""
    if _kernels.get():
        return _by_kernel("softplus", scores, False)
    tail = np.abs(scores)
    np.log1p(np.exp(np.negative(tail, out=tail), out=tail), out=tail)
    tail += np.maximum(scores, 0)
    return tail


def sigmoid(scores: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return 1 / (1 + exp(-scores))


def log_sum_exp(logs: Floats, axis: int) -> Floats:
    """ln Σ exp along an axis, which is kept. SciPy's is slower, and slow to import."""
    with np.errstate(over="ignore"):
        sums = exp(logs).sum(axis=axis, keepdims=True)
    if sums.min(initial=1) > UNDERFLOW and sums.max(initial=1) < np.inf:
        return log(sums, overwrite=True)
    peak = logs.max(axis=axis, keepdims=True)
    peak[np.isinf(peak)] = 0
    return peak + log(exp(logs - peak, overwrite=True).sum(axis=axis, keepdims=True))


def logistic_terms(scores: Floats, signs: Floats, mass: Floats) -> tuple[float, Floats, Floats]:
    """Σ mass · softplus(sign · score), and each term's slope and the root of its curvature."""
    if kernels := _kernels.get():
        return kernels.logistic_terms(scores, signs, mass)
    scores = scores * signs
    decay = np.exp(np.maximum(-np.abs(scores), -460))  # subnormal numbers would slow the products
    loss, likelier = mass @ (np.maximum(scores, 0) + np.log1p(decay)), 1 / (1 + decay)
    slopes = np.where(scores > 0, likelier, decay * likelier) * (mass * signs)
    return loss, slopes, np.sqrt(mass * decay) * likelier


def softplus_sums(scores: Floats, signs: Floats, mass: Floats) -> Floats:
    """Σ mass · softplus(sign · score) along each row of (C, B) scores."""
    if scores.size < 2048 or mass.min() < mass.max():
        return softplus(scores * signs) @ mass
    # softplus(s) = max(s, 0) + ln(1 + exp(−|s|)). With equal masses the logarithms merge.
    kernels = _kernels.get()
    if kernels and (len(scores) < 8 or not scores.flags.f_contiguous):
        return mass[0] * kernels.softplus_row_sums(np.ascontiguousarray(scores), signs)
    if kernels:
        return mass[0] * kernels.softplus_column_sums(scores.T, signs)
    columns, step = scores.T, max(64, _CACHED_VALUES // len(scores))
    parts = (slice(start, start + step) for start in range(0, len(signs), step))
    return mass[0] * np.sum([_softplus_sums(columns[part], signs[part]) for part in parts], axis=0)


def _softplus_sums(columns: Floats, signs: Floats) -> Floats:
    terms, ones = columns * signs[:, None], np.ones(len(signs))
    totals = np.dot(ones, np.maximum(terms, 0))
    np.exp(np.negative(np.abs(terms, out=terms), out=terms), out=terms)
    terms += 1
    return totals + log_sums(terms, ones)


def log_sums(values: Floats, mass: Floats) -> Floats:
    """Σ mass · ln(value) down each column of (B, n) values."""
    if values.size < 4096 or mass.min() < mass.max():
        return np.dot(mass, log(values))
    # With equal masses, multiply the halves together for as long as that cannot leave the range.
    odd_rows, extreme = [], max(float(values.max()), 1 / max(float(values.min()), 1e-300))
    while values.size > 2048 and len(values) > 1 and extreme < 1e150:
        half = len(values) // 2
        odd_rows.append(values[2 * half :])
        values, extreme = values[:half] * values[half : 2 * half], extreme * extreme
    logs = log(np.concatenate([values, *odd_rows]), overwrite=True)
    return np.dot(mass[: len(logs)], logs)
