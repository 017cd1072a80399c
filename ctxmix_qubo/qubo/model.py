"""`Qubo`: a binary quadratic model, with what its bits mean."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ctxmix_qubo.problem import Problem
from ctxmix_qubo.qubo.decoder import Decoded, Decoder
from ctxmix_qubo.qubo.encodings import Register
from ctxmix_qubo.solution import Solution
from ctxmix_qubo.support.arrays import Floats, Ints
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.files import Json

if TYPE_CHECKING:
    import dimod

Weights = ArrayLike | Mapping[str, float]


class Ising(NamedTuple):
    """The same model on spins s = 2·bit − 1."""

    h: dict[int, float]
    J: dict[tuple[int, int], float]
    offset: float


@dataclass(frozen=True, repr=False)
class Qubo:
    """Variables are numbered from 0: λ's bits, each weight's bits, then the auxiliary bits."""

    problem: Problem
    decoder: Decoder
    _auxiliary_meanings: Sequence[str]
    beta_range: tuple[float, float]  # inverse temperatures at which to start and end an anneal
    # Neither is a closure, so that a QUBO can be pickled for another process.
    _energy: Callable[[float, Floats], float]
    _settle_auxiliary: Callable[[Ints, Floats], None]

    @property
    def bqm(self) -> "dimod.BinaryQuadraticModel":
        return self.decoder.bqm

    @property
    def reduction(self) -> str:
        return "table" if self.decoder.lam_register else "window"

    @property
    def encoding(self) -> str:
        return self.decoder.registers[0].encoding

    @property
    def details(self) -> Json:
        """The derived figures: penalties; for a table also α, λ's levels, gap, cap or ceiling."""
        return self.decoder.details

    @property
    def ground_energy(self) -> float | None:
        return self.decoder.reference.ground_energy

    @property
    def num_variables(self) -> int:
        return self.bqm.num_variables

    @property
    def num_couplers(self) -> int:
        return self.bqm.num_interactions

    @property
    def num_auxiliary(self) -> int:
        return self.decoder.num_auxiliary

    @property
    def auxiliary(self) -> dict[int, str]:
        """What each auxiliary bit stands for."""
        return dict(enumerate(self._auxiliary_meanings, self.num_variables - self.num_auxiliary))

    @property
    def meanings(self) -> list[str]:
        """What every bit stands for."""
        owners = [f"the weight of {name}" for name in self.problem.names]
        owners = ["λ", *owners] if self.decoder.lam_register else owners
        pairs = zip(owners, self.decoder.all_registers, strict=True)
        own = [f"{owner}: {r.meaning(bit)}" for owner, r in pairs for bit in range(r.size)]
        return own + [f"auxiliary: {meaning}" for meaning in self._auxiliary_meanings]

    @property
    def coefficient_range(self) -> tuple[float, float]:
        """The least and the greatest size of the coefficients that are not 0."""
        linear, (_, _, couplings), _ = self.bqm.to_numpy_vectors()
        sizes = np.abs(np.concatenate([linear, couplings]))
        return (float(sizes[sizes > 0].min()), float(sizes.max())) if sizes.any() else (0.0, 0.0)

    def summary(self) -> Json:
        return {
            "reduction": self.reduction,
            "encoding": self.encoding,
            "variables": self.num_variables,
            "auxiliary": self.num_auxiliary,
            "couplers": self.num_couplers,
            "coefficient_range": self.coefficient_range,
        }

    def __repr__(self) -> str:
        return (
            f"Qubo({self.reduction}, {self.encoding}, {self.num_variables} variables of which "
            f"{self.num_auxiliary} auxiliary, {self.num_couplers} couplers)"
        )

    def to_ising(self) -> Ising:
        return Ising(*self.bqm.to_ising())

    def decode(self, samples: Any) -> Solution:
        """The valid sample with the least true loss."""
        return self.decoder.decode(samples, self.problem)

    def decode_all(self, samples: Any) -> Decoded:
        return self.decoder.decode_all(samples)

    def energy(self, lam: float | None, weights: Weights) -> float:
        """For a table, H(λ, w) without cap or ceiling. For a window, the second-order model."""
        point = self.problem.weight_vector(weights, pooled=False)
        return self._energy(self._best_lam(point) if lam is None else lam, point)

    def encode(self, weights: Weights, lam: float | None = None) -> dict[int, int]:
        """The sample for these weights, with λ and the auxiliary bits at their best."""
        point = self.problem.weight_vector(weights, pooled=False)
        named = zip(self.decoder.registers, point, self.problem.names, strict=True)
        codes = [_code(register, value, repr(name)) for register, value, name in named]
        if register := self.decoder.lam_register:
            codes.insert(0, _code(register, self._best_lam(point) if lam is None else lam, "λ"))
        sample = np.concatenate([*codes, np.zeros(self.num_auxiliary, dtype=np.int8)])
        self._settle_auxiliary(sample, point)
        return dict(enumerate(sample.tolist()))

    def _best_lam(self, point: Floats) -> float:
        register = self.decoder.lam_register
        return min(register.levels, key=lambda lam: self._energy(lam, point)) if register else 0.0


def _code(register: Register, value: float, owner: str) -> Ints:
    index = int(np.abs(register.levels - value).argmin())
    if abs(register.levels[index] - value) > 1e-9:
        raise InputError(
            f"{value:g} is not a level of {owner} in this QUBO; "
            f"the nearest is {register.levels[index]:g}"
        )
    return register.code(index)
