"""`qpu-sim`: a classical simulation of a QPU, to rehearse a fit without spending anything."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ctxmix_qubo.qubo.qubo import Qubo
from ctxmix_qubo.samplers.base import Seeds, sweeps_option
from ctxmix_qubo.samplers.leap.annealer import Annealer, ChipRun, Shot
from ctxmix_qubo.samplers.leap.chip import (
    COUPLING_NOISE,
    FIELD_NOISE,
    PREFERRED_TOPOLOGY,
    Chip,
    ideal_chip,
)
from ctxmix_qubo.samplers.leap.placement import Outcome, chain_report, sample_set
from ctxmix_qubo.samplers.local import anneal
from ctxmix_qubo.support.errors import InputError, require_count, spelled
from ctxmix_qubo.support.files import Json
from ctxmix_qubo.support.options import lists_options, option

if TYPE_CHECKING:
    import dimod

# In the chip's own units. Like a chip, the anneal ends warm and does not adapt to the problem.
_BETA_RANGE = (0.3, 12.0)
_SWEEPS = 300
_LARGEST_SIZE = 24


@lists_options()
@dataclass(frozen=True, kw_only=True)
class QpuSim(Annealer):
    """The QPU's copies, embedding, scaling and control errors, annealed classically by neal.

    It needs no account, unless `solver` names a QPU whose working graph it is to use.
    """

    name = "qpu-sim"

    size: int | None = option(None, "of the graph (default: Pegasus 16, Zephyr 12)", "M")
    noise: float = option(1.0, "a multiple of the documented control errors", "X")
    num_sweeps: int = sweeps_option(_SWEEPS)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.annealing_time is not None or self.anneal_schedule is not None:
            raise InputError(
                "qpu-sim has no quantum dynamics, so it cannot simulate an annealing time, a "
                f"schedule or a reverse anneal; a dry run with {spelled('sampler', 'qpu')} checks "
                "them against the solver's limits"
            )
        if self.size is not None:
            require_count("size", self.size, least=2)
            if self.size > _LARGEST_SIZE:
                raise InputError(f"size must be at most {_LARGEST_SIZE}, not {self.size}")
            if self.solver:
                raise InputError("a solver has its own size, so give none with it")
        if not self.solver and (self.profile or self.region or self.config):
            raise InputError("qpu-sim asks Leap nothing unless a solver is named; name one")
        if not 0 <= self.noise < np.inf:
            raise InputError(f"noise must be a finite number, not negative: {self.noise!r}")

    @property
    def label(self) -> str:
        return "qpu-sim (a classical simulation)"

    @contextmanager
    def start(self, seed: int) -> Iterator["_SimulatedRun"]:
        yield _SimulatedRun(self, self._chip(), seed)

    def _chip(self) -> Chip:
        if not self.solver:
            return ideal_chip(self.topology or PREFERRED_TOPOLOGY, self.size)
        with self.connected(self.open_solver) as connection:
            return Chip.of(connection.opened)


def simulate(shot: Shot, seeds: Seeds, noise: float = 1.0, sweeps: int = _SWEEPS) -> Outcome:
    """The errors are drawn once for a job, for the qubits in use and all couplers between them."""
    import dimod

    program, generator = shot.program, np.random.default_rng(seeds.next())
    fields = generator.normal(program.fields, noise * FIELD_NOISE)
    couplings = generator.normal(program.couplings, noise * COUPLING_NOISE)
    noisy = dimod.BQM.from_numpy_vectors(fields, (*program.ends.T, couplings), 0, "SPIN")
    reads = anneal(noisy, shot.reads, seeds, num_sweeps=sweeps, beta_range=_BETA_RANGE)
    spins = reads.record.sample[:, np.argsort(list(reads.variables))]
    rows = shot.embedding.unembed(spins, reads.record.num_occurrences)
    return Outcome(shot.embedding, shot.chain_strength, rows)


class _SimulatedRun(ChipRun):
    def __init__(self, options: QpuSim, chip: Chip, seed: int) -> None:
        super().__init__(options, chip, seed)
        self._noise, self._sweeps = options.noise, options.num_sweeps
        self._outcomes: list[Outcome] = []

    def _anneal(self, qubo: Qubo, shots: list[Shot]) -> "dimod.SampleSet":
        outcomes = [simulate(shot, self._seeds, self._noise, self._sweeps) for shot in shots]
        self._outcomes += outcomes
        return sample_set(qubo.bqm, outcomes, {"simulation": True})

    def details(self) -> Json:
        head = {"simulation": True, "solver": self._chip.name, "jobs": self._jobs}
        return head | (chain_report(self._outcomes) if self._outcomes else {})
