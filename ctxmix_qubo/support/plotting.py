"""Figures, drawn without a window and saved atomically."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctxmix_qubo.support import files
from ctxmix_qubo.support.errors import require_choice

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")

_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.25,
    "font.size": 9,
    "legend.frameon": False,
}


def image_format(path: files.PathLike) -> str:
    """Checked before the work that a plot will show, so that a typo wastes none of it."""
    suffix = Path(path).suffix.lower().lstrip(".")
    require_choice("plot format", suffix, ("png", "svg", "pdf"))
    return suffix


@contextmanager
def drawing(path: files.PathLike | None, width: float, height: float) -> Iterator["Figure"]:
    """Yield a figure, and save it if there is a path. Users' names need `parse_math=False`."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_STYLE):
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        if path is not None:
            with files.replacing(path) as file:
                figure.savefig(file, format=image_format(path), dpi=130)
