"""Find the best mix of probability models by ground-state search."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names load on first use, so that `ctxmix-qubo --help` pays for no heavy import.
if TYPE_CHECKING:
    from ctxmix_qubo.errors import CtxmixError as CtxmixError
    from ctxmix_qubo.errors import InputError as InputError
    from ctxmix_qubo.errors import SamplerError as SamplerError
    from ctxmix_qubo.problem import Problem as Problem
    from ctxmix_qubo.progress import show_progress as show_progress
    from ctxmix_qubo.solution import Solution as Solution
    from ctxmix_qubo.solution import load as load

__version__ = "0.1.0"

_EXPORTS = {
    "errors": ("CtxmixError", "InputError", "SamplerError"),
    "problem": ("Problem",),
    "progress": ("show_progress",),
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
