"""The two reductions' options."""

from dataclasses import dataclass

from ctxmix_qubo.space.grid import Grid
from ctxmix_qubo.support.errors import require_count, require_positive


@dataclass(frozen=True)
class Table:
    """The paper's Hamiltonian, tabulated over every level of λ and of each weight."""

    alpha: float | None = None  # the weight of (S − 1)²
    centred: bool = True  # False gives equation (18) as printed
    lam: Grid | int | None = None  # λ's levels, or how many to spread evenly; derived if None
    keep: int | None = 16  # how many of the lowest states are exact; None means all
    penalty_scale: float = 1.0  # below 1, an invalid state may become the ground state

    def __post_init__(self) -> None:
        require_positive("penalty_scale", self.penalty_scale)
        if self.alpha is not None:
            require_positive("alpha", self.alpha)
        if self.keep is not None:
            require_count("keep", self.keep)
        if self.lam is not None and not isinstance(self.lam, Grid):
            require_count("lam, unless it is a Grid,", self.lam)


@dataclass(frozen=True)
class Window:
    """The loss to second order, on a few levels of each weight."""

    width: int | None = None  # levels per weight: 2, or 3 and zero under limits
    narrow: bool | None = None  # trade exactness for a smaller range; by default on a QPU
    penalty_scale: float = 1.0  # below 1, an invalid state may become the ground state

    def __post_init__(self) -> None:
        require_positive("penalty_scale", self.penalty_scale)
        if self.width is not None:
            require_count("width", self.width, least=2)
