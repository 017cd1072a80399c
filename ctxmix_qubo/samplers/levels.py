"""Simulated annealing over levels, with no bits and no penalties."""

from dataclasses import dataclass

import numpy as np

from ctxmix_qubo.qubo.level_model import COLD_SHARE, LevelModel
from ctxmix_qubo.qubo.model import Model, Reads
from ctxmix_qubo.samplers.base import LocalSampler, Seeds, calls_option, reads_option, sweeps_option
from ctxmix_qubo.support.arrays import Floats
from ctxmix_qubo.support.options import lists_options
from ctxmix_qubo.support.parallel import ordered_map


@lists_options()
@dataclass(frozen=True)
class Levels(LocalSampler):
    """Anneals a window's quadratic model over all levels, visiting only feasible points."""

    name = "levels"
    uses_bits = False

    num_reads: int = reads_option(16)
    num_sweeps: int = sweeps_option(1000)  # a sweep proposes one move for each model
    max_calls: int = calls_option(50)

    def read(self, model: Model, seeds: Seeds) -> Reads:
        levels = model.over_levels
        points = self.sample(levels, seeds)
        energies, counts = levels.quadratic.values(points), np.ones(len(points), dtype=int)
        return Reads(points, levels.space.feasible(points), energies, counts)

    def sample(self, model: LevelModel, seeds: Seeds) -> Floats:
        """The best point of each read, as (num_reads, n) weights."""
        from ctxmix_qubo.samplers.level_moves import anneal_levels

        space, levels = model.space, model.space.levels
        costs = np.array([limit.costs for limit in space.limits]).reshape(-1, len(space.names))
        room = np.array([limit.allowance for limit in space.limits]) - costs @ (model.anchor != 0)
        hessian = np.ascontiguousarray(model.quadratic.hessian)
        start, slope = levels.nearest(model.anchor), model.quadratic.slope(model.anchor)

        def read(job: tuple[Floats, int]) -> Floats:
            indices = anneal_levels(
                (levels.flat, levels.starts, levels.sizes, levels.zero),
                hessian,
                costs,
                space.sums_to_one,
                start.copy(),
                slope.copy(),
                room.copy(),
                *job,
            )
            return levels.at(indices)

        schedules = [np.geomspace(*ends, self.num_sweeps) for ends in self._temperatures(model)]
        jobs = list(zip(schedules, seeds.take(self.num_reads), strict=True))
        return np.array(list(ordered_map(read, jobs)))

    def _temperatures(self, model: LevelModel) -> list[tuple[float, float]]:
        """Reads start at different heats, since the barriers between choices of models vary."""
        mild, cold = model.step_cost / 20, model.step_cost * COLD_SHARE
        hottest = max(3 * mild, model.excess / 4 if model.space.limits else 0)
        heats = np.geomspace(hottest, max(mild, hottest / 32), self.num_reads)
        return [(hot, cold) for hot in heats]
