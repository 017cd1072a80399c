"""The chance of success, and the time to solution that follows from it."""

import math


def success_interval(successes: int, reads: int, confidence: float = 0.95) -> tuple[float, float]:
    """Clopper and Pearson's exact interval, which also holds at 0 successes and at all."""
    from scipy.special import betaincinv

    tail = (1 - confidence) / 2
    low = betaincinv(successes, reads - successes + 1, tail) if successes else 0
    high = betaincinv(successes + 1, reads - successes, 1 - tail) if successes < reads else 1
    return float(low), float(high)


def time_to_solution(chance: float, seconds_per_read: float, target: float = 0.99) -> float:
    """The time to succeed at least once with probability `target`; never less than one read."""
    if chance <= 0:
        return math.inf
    return seconds_per_read * (1 if chance >= target else math.log1p(-target) / math.log1p(-chance))
