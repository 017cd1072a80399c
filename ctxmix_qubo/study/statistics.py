"""The chance of success, the time to solution that follows from it, and their intervals."""

import math

import numpy as np

from ctxmix_qubo.support.arrays import Floats
from ctxmix_qubo.support.files import Json

_RESAMPLES = 2000


def success_interval(successes: int, tries: int, confidence: float = 0.95) -> tuple[float, float]:
    """Clopper and Pearson's exact interval, which also holds at 0 successes and at all."""
    from scipy.special import betaincinv

    tail = (1 - confidence) / 2
    low = betaincinv(successes, tries - successes + 1, tail) if successes else 0
    high = betaincinv(successes + 1, tries - successes, 1 - tail) if successes < tries else 1
    return float(low), float(high)


def time_to_solution(chance: float, seconds_per_try: float, target: float = 0.99) -> float:
    """The time to succeed at least once with probability `target`; never less than one try."""
    if chance <= 0:
        return math.inf
    return seconds_per_try * (1 if chance >= target else math.log1p(-target) / math.log1p(-chance))


def success_figures(successes: int, tries: int, seconds_per_try: float) -> Json:
    """A row's columns on reaching the best weights."""
    low, high = success_interval(successes, tries)
    return {
        "successes": successes,
        "p_best_weights": successes / tries,
        "p_best_low": low,
        "p_best_high": high,
        "tts": time_to_solution(successes / tries, seconds_per_try) if successes else None,
        "tts_low": time_to_solution(high, seconds_per_try),
        "tts_high": time_to_solution(low, seconds_per_try) if successes else None,
    }


def least_median_interval(values: Floats) -> tuple[float, float]:
    """A 95% bootstrap interval for the least median among the rows of (settings, instances).

    The setting is chosen again in each resample, so the interval allows for that choice.
    """
    count = values.shape[1]
    resamples = np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))
    least = np.sort(np.median(values[:, resamples], axis=2).min(axis=0))
    return float(least[_RESAMPLES // 40]), float(least[-1 - _RESAMPLES // 40])
