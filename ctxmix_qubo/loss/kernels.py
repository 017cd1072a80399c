"""Compiled twins of the functions in `elementary`, accurate to a few units in the last place.

Without AVX-512, NumPy takes float64 exponentials and logarithms one at a time. Written as
polynomials, they compile to vector instructions and run about five times as fast.
"""

import math
from functools import partial

import numpy as np

from ctxmix_qubo.support.arrays import Floats, Ints
from ctxmix_qubo.support.compiling import compiled

# Arithmetic stays in the order written, since the roundings below depend on it. Only sums may be
# regrouped, which is what lets them run in vector lanes.
_in_order = partial(compiled, fastmath={"contract"})
_summing = partial(compiled, fastmath={"contract", "reassoc"})

_LN2 = math.log(2)
_LN2_HEAD, _LN2_TAIL = 0.6931471803691238, 1.9082149292705877e-10  # whole multiples are exact
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13))
_ATANH_SERIES = tuple(2 / k for k in range(1, 21, 2))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_FACTORS = 512  # numbers from 1 to 2, whose product cannot overflow


@_in_order
def _power_of_two(rounded: float) -> float:
    """2ᵏ, from k + _ROUNDER."""
    return np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)


@_in_order
def _cubic(c: tuple[float, ...], x: float, square: float) -> float:
    return c[0] + c[1] * x + square * (c[2] + c[3] * x)


@_in_order
def _exp_parts(x: float) -> tuple[float, float]:
    """exp(x) as m · 2ᵏ: m, and k + _ROUNDER."""
    rounded = x * (1 / _LN2) + _ROUNDER
    k = rounded - _ROUNDER
    r, c = x - k * _LN2_HEAD - k * _LN2_TAIL, _EXP_SERIES
    r2 = r * r
    r4 = r2 * r2
    # Estrin's scheme: unlike Horner's, its products need not wait for each other.
    high = _cubic(c[5:9], r, r2) + r4 * _cubic(c[9:], r, r2)
    return 1 + r * (_cubic(c[1:5], r, r2) + r4 * high), rounded


@_in_order
def _decay(x: float) -> float:
    """exp(−|x|), or 3e-308 if that is more."""
    mantissa, rounded = _exp_parts(-abs(x) if abs(x) < 708 else -708.0)
    return mantissa * _power_of_two(rounded)


@_in_order
def _twice_atanh(z: float) -> float:
    """ln((1 + z)/(1 − z)), for |z| up to 0.172."""
    s, c = z * z, _ATANH_SERIES
    s2 = s * s
    return z * (c[0] + c[1] * s + s2 * (_cubic(c[2:6], s, s2) + s2 * s2 * _cubic(c[6:], s, s2)))


@_in_order
def _log1p(x: float) -> float:
    """For x from 0 to 1."""
    large = 1.0 if x > math.sqrt(2) - 1 else 0.0
    return _twice_atanh((x - large) / (x + 2 + large)) + large * _LN2


@_in_order
def _positive_part(x: float) -> float:
    return 0.0 if x < 0 else x


@_in_order
def exp(values: Floats) -> None:
    for i in range(len(values)):
        x = values[i]
        mantissa, rounded = _exp_parts(-750.0 if x < -750 else 710.0 if x > 710 else x)
        # In two factors, so that the result can overflow or be subnormal.
        half = (rounded - _ROUNDER) * 0.5 + _ROUNDER
        values[i] = mantissa * _power_of_two(half) * _power_of_two(rounded - half + _ROUNDER)


@_in_order
def log(values: Floats) -> None:
    for i in range(len(values)):
        x = values[i]
        subnormal = x < 2.0**-1022
        bits = np.float64(x * 2.0**54 if subnormal else x).view(np.int64)
        exponent = np.int32((bits - _ROOT_HALF_BITS) >> 32) >> 20
        mantissa = np.int64(bits - (np.int64(exponent) << 52)).view(np.float64)
        k = np.float64(np.int32(exponent)) - (54.0 if subnormal else 0.0)
        result = k * _LN2 + _twice_atanh((mantissa - 1) / (mantissa + 1))
        unusual = -np.inf if x == 0 else np.nan if x < 0 else x
        values[i] = result if (x > 0) & (x < np.inf) else unusual


@_in_order
def softplus(values: Floats) -> None:
    for i in range(len(values)):
        values[i] = _positive_part(values[i]) + _log1p(_decay(values[i]))


@_summing
def logistic_terms(scores: Floats, signs: Floats, mass: Floats) -> tuple[float, Floats, Floats]:
    loss, slopes, roots = 0.0, np.empty(len(scores)), np.empty(len(scores))
    for i in range(len(scores)):
        score = scores[i] * signs[i]
        decay = _decay(score)
        likelier = 1 / (1 + decay)
        loss += mass[i] * (_positive_part(score) + _log1p(decay))
        # Subnormal numbers would slow down every product that they enter.
        decay = decay if decay > 1e-200 else 0.0
        slopes[i] = mass[i] * signs[i] * (likelier if score > 0 else decay * likelier)
        roots[i] = math.sqrt(mass[i] * decay) * likelier
    return loss, slopes, roots


@_summing
def softplus_row_sums(scores: Floats, signs: Floats) -> Floats:
    totals = np.zeros(len(scores))
    for row in range(len(scores)):
        for start in range(0, len(signs), _FACTORS):
            part, part_signs = scores[row, start : start + _FACTORS], signs[start:]
            total, product = 0.0, 1.0
            for i in range(len(part)):
                total += _positive_part(part[i] * part_signs[i])
                product *= 1 + _decay(part[i])
            totals[row] += total + math.log(product)
    return totals


@_in_order
def softplus_column_sums(scores: Floats, signs: Floats) -> Floats:
    totals, products = np.zeros(scores.shape[1]), np.ones(scores.shape[1])
    for event in range(len(signs)):
        sign = signs[event]
        for i in range(len(totals)):
            totals[i] += _positive_part(scores[event, i] * sign)
            products[i] *= 1 + _decay(scores[event, i])
        if (event + 1) % _FACTORS == 0 or event + 1 == len(signs):
            for i in range(len(totals)):
                totals[i] += math.log(products[i])
                products[i] = 1
    return totals


@compiled
def look_up(table: Floats, codes: Ints, values: Floats) -> None:
    for row in range(codes.shape[0]):
        for i in range(codes.shape[1]):
            values[row, i] = table[codes[row, i]]
