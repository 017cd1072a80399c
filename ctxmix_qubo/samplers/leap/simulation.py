"""`qpu-sim`: a classical simulation of a QPU, to rehearse a fit without an account."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ctxmix_qubo.qubo.qubo import Qubo
from ctxmix_qubo.samplers.base import sweeps_option
from ctxmix_qubo.samplers.leap.annealer import Annealer, ChipRun, Shot
from ctxmix_qubo.samplers.leap.chip import COUPLING_NOISE, FIELD_NOISE, ideal_chip
from ctxmix_qubo.samplers.local import anneal
from ctxmix_qubo.support.errors import InputError, require_count
from ctxmix_qubo.support.files import Json
from ctxmix_qubo.support.options import option

if TYPE_CHECKING:
    import dimod

# In the chip's own units. Like a chip, the anneal ends warm and does not adapt to the problem.
_BETA_RANGE = (0.3, 12.0)
_LARGEST_SIZE = 24


@dataclass(frozen=True, kw_only=True)
class QpuSim(Annealer):
    """The QPU's embedding, scaling and control errors on an ideal graph, annealed by neal."""

    name = "qpu-sim"

    size: int | None = option(None, "of the graph (default: Pegasus 16, Zephyr 12)", "M")
    noise: float = option(1.0, "a multiple of the documented control errors", "X")
    num_sweeps: int = sweeps_option(300)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size is not None:
            require_count("size", self.size, least=2)
            if self.size > _LARGEST_SIZE:
                raise InputError(f"size must be at most {_LARGEST_SIZE}, not {self.size}")
        if not 0 <= self.noise < np.inf:
            raise InputError(f"noise must be a finite number, not negative: {self.noise!r}")

    @property
    def label(self) -> str:
        return "qpu-sim (a classical simulation)"

    @contextmanager
    def start(self, seed: int) -> Iterator["_SimulatedRun"]:
        yield _SimulatedRun(self, seed)


class _SimulatedRun(ChipRun):
    def __init__(self, options: QpuSim, seed: int) -> None:
        super().__init__(options, ideal_chip(options.topology or "zephyr", options.size), seed)
        self._noise, self._sweeps = options.noise, options.num_sweeps
        self._broken: list[float] = []
        self._details: Json = {}

    def _anneal(self, qubo: Qubo, shots: list[Shot]) -> "dimod.SampleSet":
        import dimod

        generator, batches = np.random.default_rng(self._seeds.next()), []
        for shot in shots:
            qubits, scale = sorted(shot.physical.variables), self._chip.scale(shot.physical)
            fields, (rows, columns, couplings), _ = shot.physical.to_numpy_vectors(
                qubits, sort_indices=True
            )
            fields = generator.normal(fields / scale, self._noise * FIELD_NOISE)
            couplings = generator.normal(couplings / scale, self._noise * COUPLING_NOISE)
            noisy = dimod.BQM.from_numpy_vectors(fields, (rows, columns, couplings), 0, "SPIN")
            reads = anneal(
                noisy, shot.reads, self._seeds, num_sweeps=self._sweeps, beta_range=_BETA_RANGE
            )
            places = {qubits[variable]: i for i, variable in enumerate(reads.variables)}
            bits, broken = shot.placement.unembed(reads.record.sample, places)
            batches.append(bits)
            self._broken += broken.tolist()
        self._details = {
            "simulation": True,
            "solver": self._chip.name,
            "jobs": self._jobs,
            "qubits": shots[0].placement.qubits,
            "longest_chain": shots[0].placement.longest_chain,
            "chain_break_share": float(np.mean(self._broken)),
        }
        samples = (np.concatenate(batches), range(qubo.num_variables))
        return dimod.SampleSet.from_samples_bqm(samples, qubo.bqm)

    def details(self) -> Json:
        return self._details
