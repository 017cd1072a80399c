"""A comparison's rows, as a terminal table and as a plot."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ctxmix_qubo.study import plots
from ctxmix_qubo.study.rows import Row, SavedComparison, rows_as_csv, save_rows
from ctxmix_qubo.study.summary import Median, Summary, grouped, summarise, varied_settings
from ctxmix_qubo.support.files import Json, PathLike
from ctxmix_qubo.support.text import aligned, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HEADER = ["reduction", "encoding", "sampler", "sweeps", "bits", "range", "Zephyr", "valid"]
_HEADER += ["P(ground)", "P(best weights)", "time to them at 99%", "excess"]
_LEGEND = """\
Raw reads, with no polishing: medians over the problems, at the sweeps that were quickest.
Brackets are 95% intervals. * marks best weights that are not proven to be so.
P(ground) is of the QUBO's own ground state, which need not have the best weights.
A try of stepwise or moves is a whole fit, and moves starts from Babai rounding.
keep=16 uses the table's low spectrum; keep=None does not.
Zephyr gives qubits/longest chain as a clique on an ideal Z12."""


@dataclass(frozen=True)
class Comparison:
    """What `compare` measured. It iterates over its rows, and prints as a table of medians."""

    rows: tuple[Row, ...]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def summary(self) -> list[Summary]:
        """For each method and size, medians over the problems at the best number of sweeps."""
        return summarise(self.rows)

    def to_dict(self) -> Json:
        return SavedComparison(rows=self.rows).to_dict()

    def to_csv(self) -> str:
        return rows_as_csv(self.rows)

    def save(self, path: PathLike) -> None:
        """Write every row to a .csv or a .json."""
        save_rows(path, self.rows)

    def plot(self, path: PathLike | None = None, against: str | None = None) -> "Figure":
        """Draw the chance of the best weights, and the time to them.

        Args:
            path: a .png, .svg or .pdf.
            against: the plot's size: models or levels (default: the one with more values).
        """
        return plots.plot(self.summary(), path, against)

    def __str__(self) -> str:
        blocks, summaries = [], self.summary()
        for size, rows in grouped(self.rows, lambda row: (row.models, row.levels)).items():
            count = len({row.problem for row in rows})
            title = f"{size[0]} models × {size[1]} levels" + f", {count} problems" * (count > 1)
            lines = [
                [own.row.reduction + varied_settings(own.row, summaries), *_cells(own)]
                for own in summaries
                if (own.row.models, own.row.levels) == size
            ]
            skipped = (
                f"  {r.reduction} skipped: {printable(r.skipped)}" for r in rows if r.skipped
            )
            blocks.append(
                "\n".join([title, aligned([_HEADER, *lines], "  "), *dict.fromkeys(skipped)])
            )
        return "\n\n".join([*blocks, _LEGEND])


def _seconds(value: float) -> str:
    return f"{value * 1e3:.3g} ms" if value < 1 else f"{value:.3g} s" if value < math.inf else "∞"


def _cells(summary: Summary) -> list[str]:
    def shown(value: Any, form: Callable[[Any], str] = str) -> str:
        return "-" if value is None else form(value)

    def ranged(median: Median, form: Callable[[float], str]) -> str:
        return "{} [{}, {}]".format(*map(form, median))

    row = summary.row
    return [
        row.encoding,
        row.sampler,
        *map(shown, (row.sweeps, row.variables)),
        shown(row.least_coefficient, lambda least: f"{least:.0e}..{row.greatest_coefficient:.0e}"),
        shown(row.zephyr_qubits, lambda qubits: f"{qubits}/{row.zephyr_chain}"),
        shown(summary.valid_share, "{:.0%}".format),
        shown(summary.p_ground, "{:.3f}".format),
        ranged(summary.p_best_weights, "{:.3f}".format) + "*" * (not summary.proven),
        ranged(summary.tts, _seconds) if summary.tts.value < math.inf else "not found",
        f"{summary.excess_loss:.2g}",
    ]
