"""`qpu`: a D-Wave quantum annealer on Leap."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ctxmix_qubo.qubo.qubo import Qubo
from ctxmix_qubo.samplers.base import Seeds
from ctxmix_qubo.samplers.leap.annealer import Annealer, ChipRun, Shot
from ctxmix_qubo.samplers.leap.chip import Chip
from ctxmix_qubo.samplers.leap.jobs import Ledger, Order, PaidSampler
from ctxmix_qubo.samplers.leap.schedule import is_reverse, timing_parameters
from ctxmix_qubo.samplers.leap.simulation import simulate
from ctxmix_qubo.support.arrays import Ints
from ctxmix_qubo.support.errors import InputError, spelled
from ctxmix_qubo.support.files import Json
from ctxmix_qubo.support.options import lists_options, option

if TYPE_CHECKING:
    import dimod

# For a solver that does not state its own: the documented limits, and cautious times in µs.
_USUAL_LIMITS = {"problem_run_duration_range": (0, 1e6), "num_reads_range": (1, 10_000)}
_USUAL_ANNEAL, _SLOW_READOUT, _SLOW_PROGRAMMING = 20.0, 300.0, 40_000.0
_UNUSED_QUBIT = 3
_REHEARSED_READS = 200


@lists_options()
@dataclass(frozen=True, kw_only=True)
class Qpu(Annealer, PaidSampler):
    """A quantum annealer on Leap. Each round is one job, which holds many copies of the QUBO."""

    name = "qpu"

    rehearse: bool = option(True, "submit nothing if the simulated chip gives no valid read")

    def __post_init__(self) -> None:
        Annealer.__post_init__(self)
        PaidSampler.__post_init__(self)

    @contextmanager
    def start(self, seed: int) -> Iterator["_QpuRun"]:
        with (
            self.connected(self.open_solver) as connection,
            Ledger(self, connection, connection.opened) as ledger,
        ):
            yield _QpuRun(self, connection.opened, ledger, seed)


class _QpuRun(ChipRun):
    def __init__(self, options: Qpu, solver: Any, ledger: Ledger, seed: int) -> None:
        super().__init__(options, Chip.of(solver), seed)
        self._solver, self._ledger = solver, ledger
        # A stream of its own, so that the jobs are the same with a rehearsal and without.
        self._rehearsal = Seeds(seed) if options.rehearse else None
        self._timing = timing_parameters(
            options.annealing_time, options.anneal_schedule, solver.name, solver.properties
        )

    def _microseconds(self, qubits: int, reads: int) -> float:
        estimate = self._solver.estimate_qpu_access_time
        try:
            # For a reverse anneal Ocean wants a state, but does not look at it.
            return float(estimate(qubits, reads, initial_state=[1], **self._timing))
        except (KeyError, ValueError):  # the solver has no timing model that Ocean knows
            schedule = self._options.anneal_schedule
            anneal = schedule[-1][0] if schedule else self._options.annealing_time or _USUAL_ANNEAL
            return _SLOW_PROGRAMMING + reads * (anneal + _SLOW_READOUT)

    def _most_reads(self, qubits: int) -> int:
        properties = _USUAL_LIMITS | self._solver.properties
        fixed = self._microseconds(qubits, 0)
        time_left = properties["problem_run_duration_range"][1] - fixed
        fitting = int(time_left / (self._microseconds(qubits, 1) - fixed))
        return max(1, min(fitting, properties["num_reads_range"][1]))

    def _rehearse(self, qubo: Qubo, shot: Shot, seeds: Seeds) -> float:
        """The share of valid reads when this very job runs on the simulated chip."""
        reads = math.ceil(_REHEARSED_READS / len(shot.embedding.placements))
        return qubo.decode_all(simulate(shot._replace(reads=reads), seeds).rows.bits).valid_share

    def _anneal(self, qubo: Qubo, shots: list[Shot]) -> "dimod.SampleSet":
        if (
            self._rehearsal
            and not self._jobs
            and not self._rehearse(qubo, shots[0], self._rehearsal)
        ):
            raise InputError(f"nothing was submitted: {self._refusal()}")
        start = self._starting_bits(qubo)
        orders = [
            Order(self._request(shot, start), shot.embedding.placements, shot.chain_strength)
            for shot in shots
        ]
        self._ledger.begin_step(qubo)
        return self._ledger.run(orders)

    def _refusal(self) -> str:
        return (
            f"on a simulation of {self._chip.name}, no read of the first QUBO was valid. Its "
            f"penalties are probably lost in the chip's noise; try {spelled('reduction', 'moves')} "
            f"or {spelled('sampler', 'hybrid-cqm')}, or insist with {spelled('rehearse', False)}"
        )

    def _starting_bits(self, qubo: Qubo) -> Ints | None:
        if not is_reverse(self._options.anneal_schedule):
            return None
        if qubo.anchor is None:
            raise InputError(
                f"a reverse anneal starts from the best point so far, and the {qubo.reduction} "
                "reduction has none; choose another"
            )
        return np.array(list(qubo.encode(qubo.anchor).values()))

    def _request(self, shot: Shot, start: Ints | None) -> Json:
        from dwave.cloud.coders import encode_problem_as_qp

        program = shot.program
        fields = dict(zip(program.qubits.tolist(), program.fields, strict=True))
        couplers = map(tuple, program.qubits[program.ends].tolist())
        couplings = dict(zip(couplers, program.couplings, strict=True))
        data = encode_problem_as_qp(self._solver, fields, couplings, undirected_biases=True)
        # The service scales too, and so sees to the limits on each qubit's total coupling.
        parameters = {"num_reads": shot.reads, "auto_scale": True, **self._timing}
        if start is not None:
            state = np.full(self._solver.properties["num_qubits"], _UNUSED_QUBIT)
            state[program.qubits] = shot.embedding.spins(start)
            # Here the default mode is raw, whose answer need not have counts.
            parameters |= {"initial_state": state.tolist(), "answer_mode": "histogram"}
        return {"type": "ising", "data": data, "params": parameters}

    def _describe(self, qubo: Qubo, shots: list[Shot]) -> Json:
        self._starting_bits(qubo)
        qubits, steps = len(shots[0].program.qubits), self._options.max_jobs // len(shots)
        seconds = sum(self._microseconds(qubits, shot.reads) for shot in shots) / 1e6
        programming = len(shots) * self._microseconds(qubits, 0) / 1e6
        facts = super()._describe(qubo, shots) | {
            "qpu_sampling_seconds_per_step": seconds - programming,
            "qpu_seconds_per_step": seconds,
            "qpu_seconds_at_most": seconds * steps,
        }
        if self._rehearsal:
            facts["simulated_valid_share"] = share = self._rehearse(qubo, shots[0], self._rehearsal)
            facts |= {} if share else {"would_be_refused": self._refusal()}
        return facts

    def details(self) -> Json:
        return self._ledger.details()
