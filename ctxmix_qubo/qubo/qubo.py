"""`Qubo`: a binary quadratic model, with what its bits mean."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ctxmix_qubo.problem import Problem
from ctxmix_qubo.qubo.codes import Code
from ctxmix_qubo.qubo.constrained import IntegerProgram, model_at_start
from ctxmix_qubo.qubo.decoding import Outline, best_solution, read_samples
from ctxmix_qubo.qubo.hamiltonian import Hamiltonian
from ctxmix_qubo.qubo.level_model import LevelModel
from ctxmix_qubo.qubo.model import Model, Reads
from ctxmix_qubo.qubo.samples import Samples
from ctxmix_qubo.solution import TIE, Solution
from ctxmix_qubo.space.space import Space
from ctxmix_qubo.support.arrays import Bools, Floats, Ints
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.files import Json
from ctxmix_qubo.task import Task

if TYPE_CHECKING:
    import dimod

Weights = ArrayLike | Mapping[str, float]


class Ising(NamedTuple):
    """The same model on spins s = 2·bit − 1."""

    h: dict[int, float]
    J: dict[tuple[int, int], float]
    offset: float


class Ground(NamedTuple):
    """A ground state that is known because every state was visited."""

    energy: float
    weights: Floats  # the best on the grid
    lower_bound: float


@dataclass(frozen=True)
class Auxiliary:
    """The bits after the code's own."""

    meanings: Sequence[str] = ()
    # Sets them in a sample, given its weights. Not a closure, so that a QUBO can be pickled.
    settle: Callable[[Ints, Floats], None] | None = None


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Qubo(Model):
    """A QUBO to sample as you like. `formulate` makes one, and `decode` turns samples to weights.

    Variables are numbered from 0: λ's bits, each weight's bits, then the auxiliary bits.

    Attributes:
        bqm: dimod's binary quadratic model.
        reduction: the name of the reduction that made it.
        beta_range: inverse temperatures at which to start and end an anneal.
        details: derived figures, such as the penalties, α and λ's levels.
    """

    reduction: str
    bqm: "dimod.BinaryQuadraticModel"
    code: Code
    space: Space  # the whole grid, of which the code may hold only a part
    task: Task | None  # None once loaded from a file, which leaves an `outline` instead
    beta_range: tuple[float, float] | None  # a job record does not keep it
    details: Json = field(default_factory=dict)
    anchor: Floats | None = None  # the weights at which it was built
    surrogate: Callable[[Floats], Floats] | None = None  # what it encodes, if λ has no bits
    hamiltonian: Hamiltonian | None = None  # and if it has
    ground: Ground | None = None
    extra: Auxiliary = Auxiliary()
    polish: bool = True  # whether a fit may improve on its reads
    outline: Outline | None = None
    whole: LevelModel | None = None  # the model over all levels, of which a window is a part
    constrained: IntegerProgram | None = None  # if that was sent or exported in its place

    @property
    def qubo(self) -> "Qubo":
        return self

    @property
    def problem(self) -> Problem:
        if self.task is None:
            raise InputError("this QUBO was loaded without its data, so it can only decode")
        return self.task.problem

    @property
    def encoding(self) -> str | None:
        return self.code.encoding

    @property
    def ground_energy(self) -> float | None:
        """Known only for a table."""
        return self.ground.energy if self.ground else None

    @property
    def num_variables(self) -> int:
        return self.bqm.num_variables

    @property
    def num_couplers(self) -> int:
        return self.bqm.num_interactions

    @property
    def num_auxiliary(self) -> int:
        return self.num_variables - self.code.size

    @property
    def auxiliary(self) -> dict[int, str]:
        """What each auxiliary bit stands for."""
        return dict(enumerate(self.extra.meanings, self.code.size))

    @property
    def meanings(self) -> list[str]:
        """What every bit stands for."""
        others = [f"auxiliary: {meaning}" for meaning in self.extra.meanings]
        return self.code.meanings(self.space.names) + others

    @property
    def coefficient_range(self) -> tuple[float, float]:
        """The least and the greatest size of the coefficients that are not 0."""
        linear, (_, _, couplings), _ = self.bqm.to_numpy_vectors()
        sizes = np.abs(np.concatenate([linear, couplings]))
        return (float(sizes[sizes > 0].min()), float(sizes.max())) if sizes.any() else (0.0, 0.0)

    def summary(self) -> Json:
        """Its kind and size."""
        return {
            "reduction": self.reduction,
            "encoding": self.encoding,
            "variables": self.num_variables,
            "auxiliary": self.num_auxiliary,
            "couplers": self.num_couplers,
            "coefficient_range": self.coefficient_range,
        }

    def __repr__(self) -> str:
        kind = ", ".join(filter(None, (self.reduction, self.encoding)))
        return (
            f"Qubo({kind}, {self.num_variables} variables of which "
            f"{self.num_auxiliary} auxiliary, {self.num_couplers} couplers)"
        )

    def to_ising(self) -> Ising:
        """The fields `h`, the couplings `J` and the offset, on spins."""
        return Ising(*self.bqm.to_ising())

    @property
    def program(self) -> IntegerProgram:
        if self.constrained:
            return self.constrained
        if self.task is None:
            raise InputError("this QUBO was loaded without its data, so it can only decode")
        return IntegerProgram(self.whole or model_at_start(self.task))

    def to_cqm(self) -> "dimod.ConstrainedQuadraticModel":
        """The objective to second order, over the whole grid.

        Returns:
            A model of integer levels, in which `Σw = 1`, `max_models` and `budget` are real
            constraints. `decode` takes its samples.

        >>> import dimod, ctxmix_qubo as cq
        >>> problem = cq.Problem.from_distributions({"a": [4, 1], "b": [1, 9]}, target=[3, 2])
        >>> qubo = cq.formulate(problem, [0, 0.25, 0.5], constraints=cq.Constraints(max_models=1))
        >>> qubo.decode(dimod.ExactCQMSolver().sample_cqm(qubo.to_cqm())).named_weights
        {'a': 0.25, 'b': 0.0}
        """
        return self.program.to_cqm()

    def decode(self, samples: Any, problem: Problem | None = None) -> Solution:
        """The valid sample with the least true objective, as it is: nothing is polished.

        Args:
            samples: a `SampleSet`, dicts or an array; as 0 and 1, as spins, or on the variables
                of `to_cqm`.
            problem: the data, for a QUBO that was loaded from a file. Without it the sample of
                least energy is taken, and the solution's loss is None.
        """
        return best_solution(self, self.decode_all(samples), problem)

    def decode_all(self, samples: Any) -> Reads:
        """Arrays of every sample's `weights`, `lam`, `valid` and `energy`."""
        table = Samples.of(samples)
        integers = self.constrained or (self.task and table.named)
        return self.program.read(table) if integers else read_samples(self, table)

    def at_ground(self, reads: Reads) -> Bools:
        """Which reads have a table's ground energy."""
        if self.ground is None:
            raise InputError("only a table knows its ground state")
        # A sum of large coefficients cannot be trusted to the last digits.
        return reads.valid & (
            reads.energy <= self.ground.energy + max(TIE, self.details["gap"] / 4)
        )

    def energy(self, lam: float | None, weights: Weights) -> float:
        """The true H(λ, w) where λ has bits, at the best λ if that is None; else the model."""
        point = self.problem.weight_vector(weights, pooled=False)
        if self.surrogate:
            return float(self.surrogate(point))
        return float(self._energies(self.code.lam_levels if lam is None else lam, point).min())

    def encode(self, weights: Weights, lam: float | None = None) -> dict[int, int]:
        """The sample for these weights, with λ and the auxiliary bits at their best."""
        point, levels = self.problem.weight_vector(weights, pooled=False), self.code.lam_levels
        if lam is None and levels is not None:
            lam = float(levels[self._energies(levels, point).argmin()])
        bits = self.code.write(point, lam, self.space.names)
        return dict(enumerate(self.completed(bits[None])[0].tolist()))

    def completed(self, bits: Ints) -> Ints:
        """The code's (R, size) bits, followed by the auxiliary bits at their best."""
        samples = np.pad(bits, ((0, 0), (0, self.num_auxiliary))).astype(np.int8)
        if self.extra.settle:
            for sample, point in zip(samples, self.code.read(bits).weights, strict=True):
                self.extra.settle(sample, point)
        return samples

    def _energies(self, lam: Any, point: Floats) -> Floats:
        assert self.hamiltonian is not None
        feasible = self.space.feasible(point)
        value = self.problem.objective.values(point[None]) if feasible else np.array([np.inf])
        return self.hamiltonian.energies(lam, value, float(point @ self.hamiltonian.tau))
