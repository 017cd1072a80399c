"""Timing, memory and tables."""

import math
import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil

COMMAND = str(Path(sys.executable).with_name("ctxmix-qubo"))
most_seconds = math.inf  # to spend on repeating one measurement; a quick run lowers it


@dataclass(frozen=True)
class Settings:
    data: Path
    scratch: Path
    quick: bool
    seed: int

    def size(self, full: int) -> int:
        return full // 10 if self.quick else full


class Timed(NamedTuple):
    seconds: float
    result: Any


def once(work: Callable[[], Any]) -> Timed:
    began = time.perf_counter()
    result = work()
    return Timed(time.perf_counter() - began, result)


def timed(work: Callable[[], Any], repeats: int = 5, budget: float = 10) -> Timed:
    """The median of the runs after a first that warms caches; fewer runs where they are slow."""
    first, budget = once(work), min(budget, most_seconds)
    runs = [once(work) for _ in range(min(repeats, int(budget / first.seconds)))] or [first]
    return Timed(statistics.median(run.seconds for run in runs), runs[-1].result)


def traced_megabytes(work: Callable[[], Any]) -> float:
    """The peak of what Python and NumPy allocate. Compiled libraries' own memory is not seen."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def output(*words: Any) -> str:
    return subprocess.run(
        list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def process_megabytes(*words: Any) -> float:
    """A process's peak memory, less the pages of mapped files, sampled every 2 ms."""
    peak = 0
    with psutil.Popen(list(map(str, words)), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                memory = process.memory_info()
                peak = max(peak, memory.rss - getattr(memory, "shared", 0))
            time.sleep(0.002)
    if process.returncode:
        raise RuntimeError(f"{words} failed")
    return peak / 1e6


def seconds(value: float) -> str:
    if value >= 1:
        return f"{value:.3g} s" if value < 1000 else f"{value:,.0f} s"
    return f"{value * 1e3:.3g} ms" if value >= 1e-3 else f"{value * 1e6:.3g} µs"


def ratio(value: float) -> str:
    return f"{value:.2f}×" if value < 10 else f"{value:,.0f}×"


def bits_per_byte(loss: float) -> str:
    return f"{8 * loss / math.log(2):.4f}"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header)):
        print("| " + " | ".join(row) + " |")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
