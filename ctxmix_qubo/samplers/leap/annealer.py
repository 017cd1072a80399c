"""A chip at work on a fit: embed once, split the reads into jobs, and keep to the job limit."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ctxmix_qubo.qubo.qubo import Qubo
from ctxmix_qubo.samplers.base import QuboRun, Sampler, Seeds, reads_option, require_counts
from ctxmix_qubo.samplers.leap.chip import (
    IDEAL_SIZES,
    Chip,
    Placement,
    default_chain_strength,
    precision_report,
)
from ctxmix_qubo.support.errors import InputError, require_choice, require_positive
from ctxmix_qubo.support.files import Json
from ctxmix_qubo.support.options import option

if TYPE_CHECKING:
    import dimod


@dataclass(frozen=True, kw_only=True)
class Annealer(Sampler):
    """The options that the QPU and its simulation share."""

    metered = True
    analog = True

    topology: str | None = option(None, "pegasus or zephyr", "NAME")
    num_reads: int = reads_option(200)
    num_spin_reversal_transforms: int = option(2, "gauges; each is a job", "N")
    chain_strength: float | None = option(None, "on the Ising form (default: derived)", "X")
    max_jobs: int = option(4, "the most jobs to submit", "N")

    def __post_init__(self) -> None:
        require_counts(self)
        if self.topology is not None:
            require_choice("topology", self.topology, IDEAL_SIZES)
        if self.chain_strength is not None:
            require_positive("chain_strength", self.chain_strength)


@dataclass(frozen=True)
class Shot:
    """One job's worth of work."""

    placement: Placement
    physical: "dimod.BinaryQuadraticModel"
    reads: int


class ChipRun(QuboRun):
    def __init__(self, options: Annealer, chip: Chip, seed: int) -> None:
        self._options, self._chip, self._seeds = options, chip, Seeds(seed)
        self._chains: list[list[int]] = []
        self._jobs = self._jobs_per_step = 0

    @abstractmethod
    def _anneal(self, qubo: Qubo, shots: list[Shot]) -> "dimod.SampleSet": ...

    def _most_reads(self, qubits: int) -> int:
        """The reads that one job can take."""
        return self._options.num_reads

    @property
    def exhausted(self) -> bool:
        return self._jobs + self._jobs_per_step > self._options.max_jobs

    def sample(self, qubo: Qubo) -> "dimod.SampleSet":
        shots = self._shots(qubo)
        # A later step may be larger than the first; it gets the jobs that are left.
        shots = shots[: self._options.max_jobs - self._jobs]
        self._jobs_per_step = len(shots)
        self._jobs += len(shots)
        return self._anneal(qubo, shots)

    def estimate(self, qubo: Qubo) -> Json:
        return self._describe(self._shots(qubo), qubo)

    def _describe(self, shots: list[Shot], qubo: Qubo) -> Json:
        placement = shots[0].placement
        return {
            "solver": self._chip.name,
            "qubits": placement.qubits,
            "longest_chain": placement.longest_chain,
            "chain_strength": self._chain_strength(qubo),
            **precision_report(shots[0].physical, self._chip, placement),
            "reads_per_step": self._options.num_reads,
            "jobs_per_step": len(shots),
            "max_jobs": self._options.max_jobs,
        }

    def _chain_strength(self, qubo: Qubo) -> float:
        return float(self._options.chain_strength or default_chain_strength(qubo.bqm))

    def _shots(self, qubo: Qubo) -> list[Shot]:
        options, size = self._options, qubo.num_variables
        if size > len(self._chains):
            self._chains = self._chip.clique(size, self._seeds.next())
        chains = self._chains[:size]
        needed = math.ceil(options.num_reads / self._most_reads(sum(map(len, chains))))
        if needed > options.max_jobs:
            raise InputError(
                f"{options.num_reads:,} reads need {needed} jobs to fit the solver's limits, but "
                f"max_jobs is {options.max_jobs}; take fewer reads, or allow more jobs"
            )
        gauges = min(options.num_spin_reversal_transforms, options.max_jobs, options.num_reads)
        parts = np.array_split(np.arange(options.num_reads), max(needed, gauges))
        generator, strength = np.random.default_rng(self._seeds.next()), self._chain_strength(qubo)
        signs = [np.ones(size, int), *generator.choice([-1, 1], (gauges - 1, size))]
        placements = [Placement(chains, gauge.tolist()) for gauge in signs]
        embedded = [(each, each.embed(qubo.bqm, self._chip, strength)) for each in placements]
        return [Shot(*embedded[job % gauges], len(part)) for job, part in enumerate(parts)]
