"""Samplers of QUBOs that run on this machine, and the adapter for any other dimod sampler."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ctxmix_qubo.qubo.model import Qubo
from ctxmix_qubo.samplers.base import LocalSampler, Seeds
from ctxmix_qubo.support.errors import InputError, require_positive
from ctxmix_qubo.support.parallel import ordered_map
from ctxmix_qubo.support.text import listing

if TYPE_CHECKING:
    import dimod

_READS_PER_BATCH = 16
_MOST_BATCHES = 32


def in_batches(
    sample: Callable[..., "dimod.SampleSet"], num_reads: int, seeds: Seeds, size: int
) -> "dimod.SampleSet":
    """Spread reads over the cores. The batches are the same however many cores there are."""
    import dimod

    count = min(-(-num_reads // size), _MOST_BATCHES)
    reads = [len(part) for part in np.array_split(np.arange(num_reads), count)]
    batches = list(zip(reads, seeds.take(count), strict=True))
    return dimod.concatenate(
        list(ordered_map(lambda b: sample(num_reads=b[0], seed=b[1]), batches))
    )


def anneal(
    bqm: "dimod.BinaryQuadraticModel", num_reads: int, seeds: Seeds, **options: Any
) -> "dimod.SampleSet":
    from neal import SimulatedAnnealingSampler

    sampler, spins = SimulatedAnnealingSampler(), bqm.change_vartype("SPIN", inplace=False)
    samples = in_batches(
        lambda **batch: sampler.sample(spins, **batch, **options),
        num_reads,
        seeds,
        _READS_PER_BATCH,
    )
    return samples.change_vartype(bqm.vartype)


@dataclass(frozen=True)
class Neal(LocalSampler):
    """Simulated annealing, by dwave-neal."""

    name = "neal"

    num_reads: int = 64
    num_sweeps: int = 500
    beta_range: tuple[float, float] | None = None  # derived from the QUBO if None
    max_calls: int = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.beta_range is not None:
            if np.shape(self.beta_range) != (2,):
                raise InputError(f"beta_range must be two numbers, not {self.beta_range!r}")
            for beta in self.beta_range:
                require_positive("each end of beta_range", beta)
            object.__setattr__(self, "beta_range", tuple(self.beta_range))

    def sample(self, qubo: Qubo, seeds: Seeds) -> "dimod.SampleSet":
        betas = self.beta_range or qubo.beta_range
        return anneal(qubo.bqm, self.num_reads, seeds, num_sweeps=self.num_sweeps, beta_range=betas)


@dataclass(frozen=True)
class Tabu(LocalSampler):
    """Tabu search. It stops by count and not by the clock, so a seed fixes its result."""

    name = "tabu"

    num_reads: int = 8
    num_restarts: int = 1
    max_calls: int = 50

    def sample(self, qubo: Qubo, seeds: Seeds) -> "dimod.SampleSet":
        from dwave.samplers import TabuSampler

        # Its default is at least 500,000 steps for each read, however small the model.
        options = {"num_restarts": self.num_restarts, "timeout": None, "lower_bound_z": 20_000}
        options |= {"coefficient_z_first": 500, "coefficient_z_restart": 250}
        return in_batches(
            lambda **batch: TabuSampler().sample(qubo.bqm, **batch, **options),
            self.num_reads,
            seeds,
            size=4,
        )


@dataclass(frozen=True)
class PathIntegral(LocalSampler):
    """A classical Monte Carlo simulation of a transverse-field anneal."""

    name = "path-integral"

    num_reads: int = 16
    num_sweeps: int = 200
    max_calls: int = 50

    def sample(self, qubo: Qubo, seeds: Seeds) -> "dimod.SampleSet":
        from dwave.samplers import PathIntegralAnnealingSampler

        options = {"num_sweeps": self.num_sweeps, "beta_range": qubo.beta_range}
        return in_batches(
            lambda **batch: PathIntegralAnnealingSampler().sample(qubo.bqm, **batch, **options),
            self.num_reads,
            seeds,
            size=8,
        )


@dataclass(frozen=True)
class Exact(LocalSampler):
    """The lowest states, by variable elimination. It takes about 25 mutually coupled bits."""

    name = "exact"

    num_reads: int = 1
    max_calls: int = 50

    def sample(self, qubo: Qubo, seeds: Seeds) -> "dimod.SampleSet":
        from dwave.samplers import TreeDecompositionSolver

        solver = TreeDecompositionSolver()
        most = solver.properties["max_treewidth"]
        too_large = InputError(
            f"the exact sampler takes about {most} mutually coupled bits, and this QUBO has "
            f"{qubo.num_variables} bits and {qubo.num_couplers:,} couplers; use neal"
        )
        if qubo.num_couplers > most * qubo.num_variables:
            raise too_large
        try:
            return solver.sample(qubo.bqm, num_reads=self.num_reads)
        except ValueError:
            raise too_large from None


@dataclass(frozen=True)
class Random(LocalSampler):
    """Uniformly random bits: the control that shows what the classical steps do alone."""

    name = "random"

    num_reads: int = 64
    max_calls: int = 20

    def sample(self, qubo: Qubo, seeds: Seeds) -> "dimod.SampleSet":
        import dimod

        shape = (self.num_reads, qubo.num_variables)
        bits = np.random.default_rng(seeds.next()).integers(2, size=shape, dtype=np.int8)
        return dimod.SampleSet.from_samples_bqm((bits, range(shape[1])), qubo.bqm)


@dataclass(frozen=True)
class Dimod(LocalSampler):
    """Any dimod sampler. It gets a seed, reads and temperatures if it knows those options."""

    name = "dimod"
    metered = True

    sampler: Any
    options: Mapping[str, Any] = field(default_factory=dict)
    max_calls: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(getattr(self.sampler, "sample", None)) or isinstance(self.sampler, type):
            raise InputError(f"{self.sampler!r} is not a sampler's name or a dimod sampler object")
        if unknown := sorted(set(self.options) - self._known):
            raise InputError(
                f"{self.label} has no option {listing(unknown)}; "
                f"it knows {listing(sorted(self._known), most=30) or 'none'}"
            )

    @property
    def _known(self) -> set[str]:
        return set(getattr(self.sampler, "parameters", None) or ())

    @property
    def label(self) -> str:
        return type(self.sampler).__name__

    def sample(self, qubo: Qubo, seeds: Seeds) -> "dimod.SampleSet":
        derived = {"seed": seeds.next(), "num_reads": 64, "beta_range": qubo.beta_range}
        if {"beta_schedule", "initial_states"} & set(self.options):
            derived = {"seed": derived["seed"]}
        options = {key: value for key, value in derived.items() if key in self._known}
        return self.sampler.sample(qubo.bqm.copy(), **options | dict(self.options))
