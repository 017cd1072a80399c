"""Find the best mix of probability models by ground-state search."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names load on first use, so that `ctxmix-qubo --help` pays for no heavy import.
if TYPE_CHECKING:
    from ctxmix_qubo.errors import CtxmixError as CtxmixError
    from ctxmix_qubo.errors import InputError as InputError
    from ctxmix_qubo.errors import SamplerError as SamplerError
    from ctxmix_qubo.fitting.api import fit as fit
    from ctxmix_qubo.fitting.api import formulate as formulate
    from ctxmix_qubo.fitting.api import relax as relax
    from ctxmix_qubo.problem import Problem as Problem
    from ctxmix_qubo.progress import show_progress as show_progress
    from ctxmix_qubo.qubo.constraints import Constraints as Constraints
    from ctxmix_qubo.qubo.grid import Grid as Grid
    from ctxmix_qubo.qubo.model import Qubo as Qubo
    from ctxmix_qubo.qubo.options import Table as Table
    from ctxmix_qubo.qubo.options import Window as Window
    from ctxmix_qubo.samplers.levels import Levels as Levels
    from ctxmix_qubo.samplers.local import Dimod as Dimod
    from ctxmix_qubo.samplers.local import Exact as Exact
    from ctxmix_qubo.samplers.local import Neal as Neal
    from ctxmix_qubo.samplers.local import PathIntegral as PathIntegral
    from ctxmix_qubo.samplers.local import Random as Random
    from ctxmix_qubo.samplers.local import Tabu as Tabu
    from ctxmix_qubo.solution import Solution as Solution
    from ctxmix_qubo.solution import load as load

__version__ = "0.1.0"

_EXPORTS = {
    "errors": ("CtxmixError", "InputError", "SamplerError"),
    "fitting.api": ("fit", "formulate", "relax"),
    "problem": ("Problem",),
    "progress": ("show_progress",),
    "qubo.constraints": ("Constraints",),
    "qubo.grid": ("Grid",),
    "qubo.model": ("Qubo",),
    "qubo.options": ("Table", "Window"),
    "samplers.levels": ("Levels",),
    "samplers.local": ("Dimod", "Exact", "Neal", "PathIntegral", "Random", "Tabu"),
    "solution": ("Solution", "load"),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
