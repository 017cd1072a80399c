"""From any solver's bits back to weights. A decoder needs no data, and saves as JSON."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ctxmix_qubo.loss.form import Form
from ctxmix_qubo.problem import Problem
from ctxmix_qubo.qubo.encodings import Register, register_for
from ctxmix_qubo.qubo.reductions.tabulation import TIE
from ctxmix_qubo.qubo.terms import bit_ranges
from ctxmix_qubo.solution import Search, Solution
from ctxmix_qubo.space.space import Space
from ctxmix_qubo.support.arrays import Bools, Floats, Ints
from ctxmix_qubo.support.errors import InputError, SamplerError
from ctxmix_qubo.support.files import Json

if TYPE_CHECKING:
    import dimod


class Reference(NamedTuple):
    """What is known before sampling, to judge the samples by."""

    lower_bound: float
    continuous: float
    rounding: float
    best_weights: Floats | None = None  # a table's optimum
    ground_energy: float | None = None


@dataclass(frozen=True)
class Decoded:
    """One row for each sample, in the order given."""

    weights: Floats  # where a code is malformed, a near level stands in
    lam: Floats | None  # as sampled; a window has no λ
    valid: Bools  # every code is well formed, and the weights meet the constraints
    feasible: Bools  # `weights` meet the constraints, though a code may have been malformed
    energy: Floats  # of the QUBO, computed afresh
    counts: Ints

    @property
    def valid_share(self) -> float:
        return float(self.counts[self.valid].sum() / self.counts.sum())

    def best(self, problem: Problem | None) -> tuple[Floats, float | None]:
        """The valid weights of least true loss, and that loss. Without data, of least energy."""
        if not self.valid.any():
            raise SamplerError(
                f"none of the {self.counts.sum():,} samples is valid: each has a malformed "
                "code or breaks a constraint; take more reads or longer anneals"
            )
        if problem is None:
            return self.weights[np.where(self.valid, self.energy, np.inf).argmin()], None
        points = np.unique(self.weights[self.valid], axis=0)
        losses = problem.objective.losses(points)
        return points[losses.argmin()], float(losses.min())


@dataclass(frozen=True)
class Decoder:
    bqm: "dimod.BinaryQuadraticModel"
    space: Space  # the whole grid, of which a window's registers hold a part
    form: Form
    symbols: tuple[str, ...] | None
    layout: Json
    registers: Sequence[Register]
    lam_register: Register | None
    reference: Reference
    details: Json

    @property
    def all_registers(self) -> list[Register]:
        return [*([self.lam_register] if self.lam_register else []), *self.registers]

    @property
    def num_auxiliary(self) -> int:
        return self.bqm.num_variables - sum(register.size for register in self.all_registers)

    def decode_all(self, samples: Any) -> Decoded:
        """Every sample of a `SampleSet`, of dicts or of an array; as 0 and 1, or as spins."""
        bits, counts = self._bits_of(samples)
        registers = self.all_registers
        values, well_formed = np.empty((len(bits), len(registers))), np.ones(len(bits), dtype=bool)
        for column, (register, own) in enumerate(
            zip(registers, bit_ranges(registers), strict=True)
        ):
            indices, valid = register.read(bits[:, own])
            values[:, column] = register.levels[indices]
            well_formed &= valid
        weights, lam = (values[:, 1:], values[:, 0]) if self.lam_register else (values, None)
        feasible = self.space.feasible(weights)
        energy = self.bqm.energies((bits, range(bits.shape[1])))
        return Decoded(weights, lam, well_formed & feasible, feasible, energy, counts)

    def _bits_of(self, samples: Any) -> tuple[Ints, Ints]:
        import dimod

        size = self.bqm.num_variables
        try:
            array, labels = dimod.as_samples(samples)
        except (TypeError, ValueError) as error:
            raise InputError(f"these are not samples: {error}") from None
        if not len(array):
            raise SamplerError("there are no samples to decode")
        if set(labels) != set(range(size)):
            raise InputError(
                f"the samples have {len(labels)} variables, but this QUBO has {size}, "
                f"numbered 0 to {size - 1}"
            )
        if not (np.isin(array, (0, 1)).all() or np.isin(array, (-1, 1)).all()):
            raise InputError("samples must hold only 0 and 1, or only -1 and +1")
        counts = np.ones(len(array), dtype=int)
        if isinstance(samples, dimod.SampleSet):
            counts = samples.record.num_occurrences
        return (array[:, np.argsort(labels)] > 0).astype(np.int8), counts

    def at_ground(self, decoded: Decoded) -> Bools:
        """Which samples have a table's ground energy."""
        ground = self.reference.ground_energy
        if ground is None:
            raise InputError("only a table knows its ground state")
        # A sum of large coefficients cannot be trusted to the last digits.
        return decoded.valid & (decoded.energy <= ground + max(TIE, self.details["gap"] / 4))

    def search(self, sampler: str, details: Json | None = None, **fields: Any) -> Search:
        return Search(
            reduction="table" if self.lam_register else "window",
            sampler=sampler,
            encoding=self.registers[0].encoding,
            variables=self.bqm.num_variables,
            auxiliary=self.num_auxiliary,
            details=self.details | (details or {}),
            **fields,
        )

    def summary(
        self, decoded: Decoded, loss: float | None, sampler: str, details: Json | None = None
    ) -> Search:
        return self.search(
            sampler,
            details,
            steps=1,
            reads=int(decoded.counts.sum()),
            valid_share=decoded.valid_share,
            sampler_loss=loss,
            reached_ground_state=bool(self.at_ground(decoded).any()) if self.lam_register else None,
        )

    def decode(
        self,
        samples: Any,
        problem: Problem | None,
        sampler: str = "external",
        details: Json | None = None,
    ) -> Solution:
        """The best valid sample, as it is."""
        decoded = self.decode_all(samples)
        weights, loss = decoded.best(problem)
        return self.solution(weights, problem, self.summary(decoded, loss, sampler, details))

    def solution(self, weights: Floats, problem: Problem | None, search: Search) -> Solution:
        if problem is not None:
            return solution_on(problem, self.space, weights, self.reference, search)
        return Solution(
            self.space.names,
            weights,
            self.form,
            lower_bound=self.reference.lower_bound,
            search=search,
            at_grid_end=self.space.at_grid_end(weights),
            symbols=self.symbols,
            layout=self.layout,
        )

    def to_dict(self) -> Json:
        linear, (rows, columns, couplings), offset = self.bqm.to_numpy_vectors(
            range(self.bqm.num_variables)
        )
        return {
            "bqm": {"offset": offset, "linear": linear, "quadratic": [rows, columns, couplings]},
            "space": self.space.to_dict(),
            "form": asdict(self.form),
            "symbols": self.symbols,
            "layout": self.layout,
            "encoding": self.registers[0].encoding,
            "registers": [{"levels": r.levels, "droppable": r.droppable} for r in self.registers],
            "lam_levels": self.lam_register and self.lam_register.levels,
            "reference": self.reference._asdict(),
            "details": self.details,
        }

    @classmethod
    def from_dict(cls, saved: Json) -> "Decoder":
        import dimod

        bqm, encoding, lam, known = (
            saved[k] for k in ("bqm", "encoding", "lam_levels", "reference")
        )
        rows, columns, couplings = bqm["quadratic"]
        quadratic = (np.array(rows, int), np.array(columns, int), np.array(couplings, float))
        return cls(
            bqm=dimod.BQM.from_numpy_vectors(bqm["linear"], quadratic, bqm["offset"], "BINARY"),
            space=Space.from_dict(saved["space"]),
            form=Form(**saved["form"]),
            symbols=saved["symbols"] and tuple(saved["symbols"]),
            layout=saved["layout"],
            registers=[
                register_for(encoding, np.array(r["levels"], float), r["droppable"])
                for r in saved["registers"]
            ],
            lam_register=lam and register_for(encoding, np.array(lam, float)),
            reference=Reference(
                float(known["lower_bound"]),
                float(known["continuous"]),
                float(known["rounding"]),
                known["best_weights"] and np.array(known["best_weights"], float),
                known["ground_energy"],
            ),
            details=saved["details"],
        )


def solution_on(
    problem: Problem,
    space: Space,
    weights: Floats,
    reference: Reference,
    search: Search,
    loss: float | None = None,
) -> Solution:
    return Solution.of(
        problem,
        weights,
        loss=loss,
        lower_bound=reference.lower_bound,
        continuous=reference.continuous,
        rounding=reference.rounding,
        search=search,
        at_grid_end=space.at_grid_end(weights),
    )
