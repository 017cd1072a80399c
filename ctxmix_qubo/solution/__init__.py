"""The one result type, its parts, and its file."""

from ctxmix_qubo.solution.core import NEGLIGIBLE, TIE, Solution, load
from ctxmix_qubo.solution.parts import Baselines, HeldOut, Round, Search, Stage

__all__ = [
    "NEGLIGIBLE",
    "TIE",
    "Baselines",
    "HeldOut",
    "Round",
    "Search",
    "Solution",
    "Stage",
    "load",
]
