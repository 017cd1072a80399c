"""`qpu`: a D-Wave quantum annealer on Leap."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ctxmix_qubo.qubo.qubo import Qubo
from ctxmix_qubo.samplers.leap.account import connected
from ctxmix_qubo.samplers.leap.annealer import Annealer, ChipRun, Shot
from ctxmix_qubo.samplers.leap.chip import Chip
from ctxmix_qubo.samplers.leap.jobs import LeapSampler, Ledger
from ctxmix_qubo.support.errors import InputError, require_positive
from ctxmix_qubo.support.files import Json
from ctxmix_qubo.support.options import option

if TYPE_CHECKING:
    import dimod

# For a solver that does not state its own: the documented limits, and cautious times in µs.
_USUAL_LIMITS = {"problem_run_duration_range": (0, 1e6), "num_reads_range": (1, 10_000)}
_USUAL_ANNEAL, _SLOW_READOUT, _SLOW_PROGRAMMING = 20.0, 300.0, 40_000.0


@dataclass(frozen=True, kw_only=True)
class Qpu(Annealer, LeapSampler):
    name = "qpu"

    annealing_time: float | None = option(None, "for each read", "MICROSECONDS")

    def __post_init__(self) -> None:
        Annealer.__post_init__(self)
        LeapSampler.__post_init__(self)
        if self.annealing_time is not None:
            require_positive("annealing_time", self.annealing_time)
        if self.solver and self.topology:
            raise InputError("choose the solver by name or by topology, not both")

    @contextmanager
    def start(self, seed: int) -> Iterator["_QpuRun"]:
        from dwave.system import DWaveSampler

        config = {**self.config, **self.account}
        if self.solver:
            config["solver"] = self.solver
        elif self.topology:
            config["solver"] = {"topology__type": self.topology, "order_by": "-num_active_qubits"}
        with (
            connected(DWaveSampler, config) as connection,
            Ledger(self, connection, connection.opened.solver) as ledger,
        ):
            yield _QpuRun(self, connection.opened, ledger, seed)


class _QpuRun(ChipRun):
    def __init__(self, options: Qpu, sampler: Any, ledger: Ledger, seed: int) -> None:
        self._solver, properties = sampler.solver, sampler.properties
        j_range = properties.get("extended_j_range", properties["j_range"])
        chip = Chip(self._solver.name, sampler.to_networkx_graph(), properties["h_range"], j_range)
        super().__init__(options, chip, seed)
        self._ledger, self._parameters = ledger, {}
        if options.annealing_time is not None:
            low, high = properties.get("annealing_time_range", (0, math.inf))
            if not low <= options.annealing_time <= high:
                raise InputError(f"{chip.name} takes an annealing_time from {low:g} to {high:g} µs")
            self._parameters["annealing_time"] = float(options.annealing_time)

    def _microseconds(self, qubits: int, reads: int) -> float:
        try:
            return float(self._solver.estimate_qpu_access_time(qubits, reads, **self._parameters))
        except (KeyError, ValueError):  # the solver has no timing model that Ocean knows
            anneal = self._parameters.get("annealing_time", _USUAL_ANNEAL)
            return _SLOW_PROGRAMMING + reads * (anneal + _SLOW_READOUT)

    def _most_reads(self, qubits: int) -> int:
        properties = _USUAL_LIMITS | self._solver.properties
        fixed = self._microseconds(qubits, 0)
        time_left = properties["problem_run_duration_range"][1] - fixed
        fitting = int(time_left / (self._microseconds(qubits, 1) - fixed))
        return max(1, min(fitting, properties["num_reads_range"][1]))

    def _anneal(self, qubo: Qubo, shots: list[Shot]) -> "dimod.SampleSet":
        from dwave.cloud.coders import encode_problem_as_qp

        def request(shot: Shot) -> Json:
            # The service scales too, and also sees to the limits on each qubit's total coupling.
            model = shot.physical.copy()
            model.scale(1 / self._chip.scale(model))
            data = encode_problem_as_qp(
                self._solver, dict(model.linear), dict(model.quadratic), undirected_biases=True
            )
            parameters = {"num_reads": shot.reads, "auto_scale": True, **self._parameters}
            return {"type": "ising", "data": data, "params": parameters}

        self._ledger.begin_step(qubo)
        return self._ledger.run([(request(shot), shot.placement) for shot in shots])

    def _describe(self, shots: list[Shot], qubo: Qubo) -> Json:
        seconds = sum(self._microseconds(shot.placement.qubits, shot.reads) for shot in shots) / 1e6
        steps = self._options.max_jobs // len(shots)
        times = {"qpu_seconds_per_step": seconds, "qpu_seconds_at_most": seconds * steps}
        return super()._describe(shots, qubo) | times

    def details(self) -> Json:
        return self._ledger.details()
