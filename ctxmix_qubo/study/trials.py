"""Measure one sampler on one QUBO, from its raw reads."""

import hashlib
import time
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from ctxmix_qubo.problem import Problem
from ctxmix_qubo.qubo.decoder import Decoded
from ctxmix_qubo.qubo.options import Table, Window
from ctxmix_qubo.qubo.reductions.tabulation import TIE, all_points, loss_table, table_work
from ctxmix_qubo.qubo.reductions.window import LevelModel
from ctxmix_qubo.samplers.base import Sampler, Seeds
from ctxmix_qubo.samplers.leap.chip import IDEAL_SIZES, ideal_chip
from ctxmix_qubo.samplers.levels import Levels
from ctxmix_qubo.samplers.local import Neal
from ctxmix_qubo.search.api import carry_out, first_qubo
from ctxmix_qubo.search.plan import Plan
from ctxmix_qubo.search.start import Start
from ctxmix_qubo.space.space import Space
from ctxmix_qubo.study.statistics import success_interval, time_to_solution
from ctxmix_qubo.support.arrays import Bools, Floats, Ints
from ctxmix_qubo.support.errors import InputError
from ctxmix_qubo.support.files import Json, to_json

_MOST_ENUMERATED = 1 << 20
_MOST_WORK = 1 << 28
_LARGEST_CLIQUE = 200  # no ideal chip of today's size holds more
_THOROUGH = Levels(num_reads=64, num_sweeps=2000)


@cache
def _footprint(topology: str, variables: int) -> Json:
    """As the QPU sampler would embed it: as a clique."""
    fits = 0 < variables <= _LARGEST_CLIQUE
    lengths = list(map(len, ideal_chip(topology).find_clique(variables, 0) if fits else ()))
    return (
        {f"{topology}_qubits": sum(lengths), f"{topology}_chain": max(lengths)} if lengths else {}
    )


@dataclass(frozen=True)
class Instance:
    """One problem on one grid."""

    label: str
    problem: Problem
    space: Space

    @cached_property
    def start(self) -> Start:
        return Start.of(self.problem, self.space)

    @cached_property
    def fingerprint(self) -> str:
        losses = [f"{loss:.10g}" for loss in self.problem.single_losses]
        known = [self.problem.pool, self.problem.n_events, losses, self.space.to_dict()]
        return hashlib.sha256(to_json(known).encode()).hexdigest()

    @property
    def enumerable(self) -> bool:
        small = self.space.states <= _MOST_ENUMERATED
        return small and table_work(self.problem, self.space) <= _MOST_WORK

    @cached_property
    def least_loss(self) -> float:
        if self.enumerable:
            return float(loss_table(self.problem, self.space).min())
        plan = Plan(self.space, Window(), "domain-wall", _THOROUGH)
        best = carry_out(plan, Start.of(self.problem, self.space), seed=0, stand_in=True)
        return self.problem.loss(best.weights)

    def whole(self, options: Table | Window) -> Table | Window:
        """By default a window spans the whole grid, since on two levels all codes are alike."""
        if isinstance(options, Table) or options.width:
            return options
        return replace(options, width=max(int(self.space.levels.sizes.max()), 2))

    def sample_qubo(
        self, options: Table | Window, encoding: str, sampler: Sampler, reads: int, seed: int
    ) -> Json:
        options, start = self.whole(options), self.start
        began = time.perf_counter()
        qubo = first_qubo(Plan(self.space, options, encoding, Neal()), start)
        build_seconds = time.perf_counter() - began
        if not qubo.num_variables:
            raise InputError("every weight has one level, so there is nothing to sample")
        with sampler.start(seed) as run:
            batches: list[Decoded] = []
            seconds = 0.0
            while sum(batch.counts.sum() for batch in batches) < reads and not run.exhausted:
                began = time.perf_counter()
                samples = run.sample(qubo)
                seconds += time.perf_counter() - began
                batches.append(qubo.decode_all(samples))
        weights, valid, energy, counts = (
            np.concatenate([getattr(batch, name) for batch in batches])
            for name in ("weights", "valid", "energy", "counts")
        )
        if isinstance(options, Table):
            hits = np.concatenate([qubo.decoder.at_ground(batch) for batch in batches])
            ground = "enumerated"
        else:
            hits, ground = _at_least(start.first_model.windowed(options), energy, valid)
        least, greatest = qubo.coefficient_range
        return {
            "alpha": qubo.details.get("alpha"),
            "variables": qubo.num_variables,
            "auxiliary": qubo.num_auxiliary,
            "couplers": qubo.num_couplers,
            "least_coefficient": least,
            "greatest_coefficient": greatest,
            "build_seconds": build_seconds,
            **{
                k: v
                for name in IDEAL_SIZES
                for k, v in _footprint(name, qubo.num_variables).items()
            },
            **_successes(hits, counts, seconds, ground),
            **self._quality(weights, valid, counts),
        }

    def sample_levels(self, options: Window, sampler: Levels, seed: int) -> Json:
        model = self.start.first_model
        model = model.windowed(options) if options.width else model
        began = time.perf_counter()
        weights = sampler.sample(model, Seeds(seed))
        seconds = time.perf_counter() - began
        valid, counts = self.space.feasible(weights), np.ones(len(weights), dtype=int)
        hits, ground = _at_least(model, model.quadratic.values(weights), valid)
        return _successes(hits, counts, seconds, ground) | self._quality(weights, valid, counts)

    def guess(self, reads: int, seed: int) -> Json:
        """Random levels, scored on the true loss. Success is the best weights."""
        least, began = self.least_loss, time.perf_counter()
        sizes = self.space.levels.sizes
        weights = self.space.levels.at(
            np.random.default_rng(seed).integers(sizes, size=(reads, len(sizes)))
        )
        valid, counts = self.space.feasible(weights), np.ones(reads, dtype=int)
        hits = self._losses(weights, valid) <= least + TIE
        seconds, ground = (
            time.perf_counter() - began,
            "enumerated" if self.enumerable else "best known",
        )
        return _successes(hits, counts, seconds, ground) | self._quality(weights, valid, counts)

    def _losses(self, weights: Floats, valid: Bools) -> Floats:
        losses = np.full(len(weights), np.inf)
        if valid.any():
            points, inverse = np.unique(weights[valid], axis=0, return_inverse=True)
            losses[valid] = self.problem.objective.losses(points)[inverse.ravel()]
        return losses

    def _quality(self, weights: Floats, valid: Bools, counts: Ints) -> Json:
        losses = self._losses(weights, valid)
        excess, finite = losses - min(self.least_loss, losses.min()), np.isfinite(losses)
        excess[excess <= TIE] = 0
        figures = {
            "valid_share": float(np.average(valid, weights=counts)),
            "p_best_weights": float(np.average(excess == 0, weights=counts)),
        }
        if finite.any():
            figures["excess_loss"] = float(excess.min())
            figures["mean_excess_loss"] = float(np.average(excess[finite], weights=counts[finite]))
        return figures


def _at_least(model: LevelModel, energy: Floats, valid: Bools) -> tuple[Bools, str]:
    """Which reads have the least value of a window's model."""
    enumerable = model.space.states <= _MOST_ENUMERATED
    points = (
        all_points(list(model.space.levels)) if enumerable else _THOROUGH.sample(model, Seeds(0))
    )
    least = model.quadratic.values(points[model.space.feasible(points)]).min()
    least = min(least, energy.min(where=valid, initial=np.inf))
    return valid & (energy <= least + TIE), "enumerated" if enumerable else "best known"


def _successes(hits: Bools, counts: Ints, seconds: float, ground: str) -> Json:
    reads, successes = int(counts.sum()), int(counts[hits].sum())
    low, high = success_interval(successes, reads)
    each = seconds / reads
    return {
        "reads": reads,
        "seconds_per_read": each,
        "ground": ground,
        "successes": successes,
        "p_ground": successes / reads,
        "p_ground_low": low,
        "p_ground_high": high,
        "tts": time_to_solution(successes / reads, each) if successes else None,
        "tts_low": time_to_solution(high, each),
        "tts_high": time_to_solution(low, each) if successes else None,
    }
