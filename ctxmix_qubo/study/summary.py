"""One line for each method and size: medians over the problems, at the best number of sweeps."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from ctxmix_qubo.study.rows import Row
from ctxmix_qubo.study.statistics import least_median_interval
from ctxmix_qubo.support.arrays import Floats

_ENOUGH_TO_RESAMPLE = 5  # problems; even the whole range of fewer often misses their median

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


class Median(NamedTuple):
    """With its 95% interval: a bootstrap over the problems, or the span of a few problems' own."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Summary:
    """`row` is one of the rows at the best sweeps, and has their settings and the QUBO's size."""

    row: Row
    problems: int
    proven: bool  # whether every problem's optimum is
    valid_share: float | None
    p_ground: float | None
    p_best_weights: Median
    tts: Median  # infinite where the best weights were not found
    excess_loss: float


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def summarise(rows: Iterable[Row]) -> list[Summary]:
    def method(row: Row) -> Hashable:
        settings = (row.reduction, row.encoding, row.sampler, row.alpha, row.penalty_scale)
        return row.models, row.levels, *settings

    measured = (row for row in rows if row.tries)
    return [_summary(own) for own in grouped(measured, method).values()]


def _column(rows: Sequence[Row], name: str, missing: float = np.inf) -> Floats:
    return np.array([missing if (own := getattr(row, name)) is None else own for row in rows])


def _span(rows: Sequence[Row], low: str, high: str) -> tuple[float, float]:
    return float(_column(rows, low).min()), float(_column(rows, high).max())


def _summary(rows: Sequence[Row]) -> Summary:
    settings = list(grouped(rows, lambda row: row.sweeps).values())
    settings = [own for own in settings if len(own) == max(map(len, settings))]

    def merit(own: Sequence[Row]) -> tuple[float, ...]:
        return tuple(float(np.median(_column(own, name))) for name in ("tts", "excess_loss"))

    best = min(settings, key=merit)
    row, chances, (seconds, excess) = best[0], _column(best, "p_best_weights"), merit(best)
    if len(best) >= _ENOUGH_TO_RESAMPLE:
        chance_interval = least_median_interval(chances[None])
        time_interval = least_median_interval(np.array([_column(own, "tts") for own in settings]))
    else:
        chance_interval = _span(best, "p_best_low", "p_best_high")
        time_interval = _span(best, "tts_low", "tts_high")
    valid, ground = (np.median(_column(best, name, np.nan)) for name in ("valid_share", "p_ground"))
    return Summary(
        row=row,
        problems=len(best),
        proven=all(own.optimum == "proven" for own in best),
        valid_share=None if np.isnan(valid) else float(valid),
        p_ground=None if np.isnan(ground) else float(ground),
        p_best_weights=Median(float(np.median(chances)), *chance_interval),
        tts=Median(seconds, *time_interval),
        excess_loss=excess,
    )


def varied_settings(row: Row, summaries: Sequence[Summary]) -> str:
    """The settings in which this row differs from others."""
    return "".join(
        f" {label}={getattr(row, name):g}"
        for name, label in (("alpha", "α"), ("penalty_scale", "penalty"))
        if getattr(row, name) and len({getattr(own.row, name) for own in summaries} - {None}) > 1
    )
