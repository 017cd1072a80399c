"""A comparison's rows, as a terminal table and as plots."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from statistics import median
from typing import TYPE_CHECKING, Any

from ctxmix_qubo.qubo.encodings import ENCODINGS
from ctxmix_qubo.study.rows import Row, rows_as_csv, save_rows
from ctxmix_qubo.study.statistics import success_interval, time_to_solution
from ctxmix_qubo.support import files
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.files import Json, PathLike
from ctxmix_qubo.support.plotting import COLOURS, drawing
from ctxmix_qubo.support.text import aligned, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LEGEND = """\
Raw reads, with no polishing. keep=16 uses the table's low spectrum; keep=None does not.
P(ground) has a 95% interval; * marks a best known state, not an enumerated one.
Pegasus and Zephyr give qubits/longest chain as a clique on an ideal P16 and Z12."""
_MARKERS = "osDPX*h"
_GUESSING = {"color": "grey", "linestyle": ":", "marker": "."}


def _seconds(value: float) -> str:
    return f"{value * 1e3:.3g} ms" if value < 1 else f"{value:.3g} s"


def _cells(row: Row) -> list[str]:
    def shown(value: Any, form: Callable[[Any], str] = str) -> str:
        return "-" if value is None else form(value)

    spread = row.least_coefficient and row.greatest_coefficient
    chance = f"{row.p_ground or 0:.3f} [{row.p_ground_low or 0:.3f}, {row.p_ground_high or 0:.3f}]"
    return [
        *map(shown, (row.variables, row.auxiliary, row.couplers)),
        f"{row.least_coefficient:.0e}..{row.greatest_coefficient:.0e}" if spread else "-",
        shown(row.build_seconds, _seconds),
        shown(row.pegasus_qubits, lambda qubits: f"{qubits}/{row.pegasus_chain}"),
        shown(row.zephyr_qubits, lambda qubits: f"{qubits}/{row.zephyr_chain}"),
        shown(row.valid_share, "{:.0%}".format),
        "skipped" if row.skipped else chance + "*" * (row.ground == "best known"),
        _seconds(row.tts) if row.tts else shown(row.tts_low, lambda low: f"> {_seconds(low)}"),
        shown(row.excess_loss, "{:.2g}".format),
    ]


@dataclass(frozen=True)
class Comparison:
    rows: tuple[Row, ...]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def to_dict(self) -> Json:
        return files.document("comparison", {"rows": [asdict(row) for row in self.rows]})

    def to_csv(self) -> str:
        return rows_as_csv(self.rows)

    def save(self, path: PathLike) -> None:
        save_rows(path, self.rows)

    def _varied(self, row: Row) -> str:
        """The settings in which this row differs from others."""
        return "".join(
            f" {label}={getattr(row, name):g}"
            for name, label in (("alpha", "α"), ("penalty_scale", "penalty"))
            if getattr(row, name) and len({getattr(r, name) for r in self.rows} - {None}) > 1
        )

    def __str__(self) -> str:
        header = ["reduction", "encoding", "sampler", "bits", "aux", "couplers", "range", "build"]
        header += ["Pegasus", "Zephyr", "valid", "P(ground)", "TTS 99%", "excess"]
        blocks = []
        for (problem, models, levels), rows in _grouped(
            self.rows, lambda r: (r.problem, r.models, r.levels)
        ).items():
            lines = [
                [r.reduction + self._varied(r), r.encoding, r.sampler, *_cells(r)] for r in rows
            ]
            reasons = dict.fromkeys(f"  skipped: {printable(r.skipped)}" for r in rows if r.skipped)
            title = f"{problem}: {models} models × {levels} levels"
            blocks.append("\n".join([title, aligned([header, *lines], "  "), *reasons]))
        return "\n\n".join([*blocks, _LEGEND])

    def _series(self, row: Row) -> tuple[str, str]:
        return row.sampler + self._varied(row), row.encoding

    def plot(self, path: PathLike | None = None) -> "Figure":
        """A column for each reduction. Problems of one size are pooled."""
        measured = [row for row in self.rows if row.reads]
        guesses = [row for row in measured if row.reduction == "none"]
        columns = _grouped([row for row in measured if row not in guesses], lambda r: r.reduction)
        if not columns:
            raise InputError("there is nothing to plot: every row was skipped")
        sizes = sorted({(r.models, r.levels) for r in measured}, key=lambda s: (s[1] ** s[0], s))
        with drawing(path, 1.5 + 3.2 * len(columns), 8) as figure:
            grid = figure.subplots(3, len(columns), sharex=True, sharey="row", squeeze=False)
            styles: dict[str, Json] = {}
            lines = list(_grouped([r for r in measured if r not in guesses], self._series))
            kinds = list(dict.fromkeys(kind for kind, _ in lines))
            for panels, (reduction, rows) in zip(grid.T, columns.items(), strict=True):
                panels[0].set_title(reduction)
                for (kind, encoding), own in _grouped(rows, self._series).items():
                    colour = COLOURS[[*ENCODINGS, "none"].index(encoding)]
                    style = {
                        "color": colour,
                        "linestyle": ("-", "--", "-.", ":")[kinds.index(kind) % 4],
                        "marker": _MARKERS[kinds.index(kind) % len(_MARKERS)],
                    }
                    label = kind if encoding == "none" else f"{encoding}, {kind}"
                    # Side by side, so that equal values and intervals do not hide each other.
                    shift = 0.4 * (lines.index((kind, encoding)) + 1) / len(lines) - 0.2
                    _draw(panels, own, sizes, shift, styles.setdefault(label, style))
                _draw(panels, guesses, sizes, -0.2, _GUESSING)
                panels[2].set_xticks(range(len(sizes)), [f"{n}×{k}" for n, k in sizes], rotation=45)
                panels[2].set(xlabel="models × levels", xlim=(-0.5, len(sizes) - 0.5))
            styles["random guessing"] = _GUESSING
            labels = ("variables", "P(ground state), 95% interval", "seconds to solution at 99%")
            for panel, label in zip(grid[:, 0], labels, strict=True):
                panel.set(ylabel=label, yscale="log")
            handles = [grid[0, 0].plot([], [], **style)[0] for style in styles.values()]
            handles += grid[0, 0].plot([], [], "^", color="black", fillstyle="none")
            names = [*styles, "no success: a bound"]
            figure.legend(
                handles, names, loc="outside lower center", ncols=min(len(columns) + 1, 4)
            )
        return figure


def _grouped(rows: Sequence[Row], key: Callable[[Row], Any]) -> dict[Any, list[Row]]:
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def _draw(
    panels: Sequence["Axes"],
    rows: Sequence[Row],
    sizes: list[tuple[int, int]],
    shift: float,
    style: Json,
) -> None:
    variables, chances, times = ([float("nan")] * len(sizes) for _ in range(3))
    for size, own in _grouped(rows, lambda r: (r.models, r.levels)).items():
        i = sizes.index(size)
        x = i + shift
        successes, reads = sum(r.successes or 0 for r in own), sum(r.reads or 0 for r in own)
        each, (low, high) = (
            median(r.seconds_per_read or 0 for r in own),
            success_interval(successes, reads),
        )
        variables[i] = own[0].variables or float("nan")
        if successes:
            chances[i], times[i] = successes / reads, time_to_solution(successes / reads, each)
            panels[1].plot([x, x], [low, high], color=style["color"], linewidth=0.8)
        else:
            panels[1].plot(x, high, "v", color=style["color"], fillstyle="none")
            panels[2].plot(
                x, time_to_solution(high, each), "^", color=style["color"], fillstyle="none"
            )
    for panel, values in zip(panels, (variables, chances, times), strict=True):
        panel.plot([i + shift for i in range(len(sizes))], values, markersize=4, **style)
