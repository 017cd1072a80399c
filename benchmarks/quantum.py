"""One step of the paper's protocol, beside QuTiP."""

import sys
from collections.abc import Callable

import numpy as np
import qutip

import ctxmix_qubo as cq
from benchmarks.harness import Settings, once, process_megabytes, ratio, seconds, table, timed
from ctxmix_qubo.problem.synthetic import synthetic_problem
from ctxmix_qubo.quantum import GrandHamiltonian

DT = 0.01
GRID = {"model0": cq.Grid(0, 0.875, 0.125), "model1": cq.Grid(0, 0.75, 0.25)}  # with λ, 6 qubits
MEMORY = """
import sys, ctxmix_qubo as cq
from ctxmix_qubo.problem.synthetic import synthetic_problem
problem = synthetic_problem(int(sys.argv[1]) - 1, symbols=16)
cq.evolve(problem, [0, 1 / 8], time=0.1, dt=0.01, method=sys.argv[2], points=2, gap=False)
"""
Step = Callable[[qutip.Qobj, float], qutip.Qobj]


def field(qubits: int) -> qutip.Qobj:
    return -sum(qutip.expand_operator(qutip.sigmax(), [2] * qubits, i) for i in range(qubits))


def full_space(grand: GrandHamiltonian, split: bool) -> Step:
    registers, symbols = [2] * grand.qubits, [grand.symbols] * 3
    energies = grand.diagonal(*np.indices(symbols).reshape(3, -1)).T.ravel()
    nu = qutip.qdiags(grand.nu.ravel(), 0, dims=[symbols] * 2)
    v, dims = field(grand.qubits), [registers + symbols] * 2

    def step(state: qutip.Qobj, share: float) -> qutip.Qobj:
        if split:
            half = qutip.tensor((-0.5j * DT * (1 - share) * v).expm(), qutip.qeye(symbols)).to(
                "csr"
            )
            unitary = (
                half
                * qutip.qdiags(np.exp(-1j * DT * share * energies), 0, dims=dims).to("csr")
                * half
            )
        else:
            g = share * qutip.qdiags(energies, 0, dims=dims) + (1 - share) * qutip.tensor(
                v, qutip.qeye(symbols)
            )
            unitary = (-1j * DT * g).to("csr").expm()
        return (unitary * qutip.tensor(state, nu).to("csr") * unitary.dag()).ptrace(
            range(grand.qubits)
        )

    return step


def reduced_space(grand: GrandHamiltonian, elementwise: bool) -> Step:
    """The same split step on the registers alone: as Kraus operators, or in QuTiP's data layer."""
    size, dims = 2**grand.qubits, [[2] * grand.qubits] * 2
    pairs = grand.penalty(*np.indices([grand.symbols] * 2).reshape(2, -1))
    mixtures = [(grand.exponents, grand.mu), (-pairs, np.full(len(pairs), 1 / len(pairs)))]
    levels, vectors = np.linalg.eigh(field(grand.qubits).full())
    inverse = qutip.data.Dense(vectors.conj().T)

    def step(state: qutip.Qobj, share: float) -> qutip.Qobj:
        # One drive for each step: the halves on either side of a pause in G merge.
        turn = qutip.data.matmul(
            qutip.data.Dense(vectors * np.exp(-1j * DT * (1 - share) * levels)), inverse
        )
        data = qutip.data.matmul(qutip.data.matmul(turn, state.data), turn.adjoint())
        for rates, chances in mixtures:
            factors = np.sqrt(chances)[:, None] * np.exp(1j * DT * share * rates)
            if elementwise:
                columns = qutip.data.Dense(factors.T)
                data = qutip.data.multiply(data, qutip.data.matmul(columns, columns.adjoint()))
            else:
                total = qutip.data.zeros[qutip.data.Dense](size, size)
                for row in factors:
                    kraus = qutip.data.diag[qutip.data.Dia](row, 0)
                    total = qutip.data.add(
                        total, qutip.data.matmul(qutip.data.matmul(kraus, data), kraus.adjoint())
                    )
                data = total
        return qutip.Qobj(data, dims=dims, copy=False)

    return step


def evolved(step: Step, qubits: int, steps: int) -> qutip.Qobj:
    state = (
        qutip.tensor([(qutip.basis(2, 0) + qutip.basis(2, 1)).unit()] * qubits).proj().to("dense")
    )
    for share in (np.arange(steps) + 0.5) / steps:
        state = step(state, share)
    return state


def run(settings: Settings) -> None:
    problem = synthetic_problem(2, symbols=3, seed=settings.seed)
    grand, steps = GrandHamiltonian.of(problem, GRID), settings.size(5000)

    def ours(count: int) -> np.ndarray:
        return cq.evolve(
            problem, GRID, time=count * DT, dt=DT, driver=1, points=2, gap=False
        ).density_matrix()

    each = timed(lambda: ours(steps)).seconds / steps
    rows = [("`evolve`, with the ideal evolution beside it", seconds(each), "", "")]
    peers = {
        "QuTiP, full space": (full_space(grand, split=False), 2),
        "QuTiP, full space, split step": (full_space(grand, split=True), 2),
        "QuTiP, reduced, Kraus operators": (reduced_space(grand, elementwise=False), steps // 10),
        "QuTiP, reduced, our elementwise product": (reduced_space(grand, elementwise=True), steps),
    }
    for name, (step, count) in list(peers.items())[settings.quick :]:
        elapsed, state = timed(lambda s=step, c=count: evolved(s, grand.qubits, c), 3)
        difference = np.abs(state.full() - ours(count)).max()
        rows.append(
            (name, seconds(elapsed / count), f"{difference:.0e}", ratio(elapsed / count / each))
        )
    table(
        "One step on 6 qubits × 3 symbols",
        ("method", "time", "largest difference", "over ours"),
        rows,
    )

    rows = []
    for qubits, method in (
        (8 if settings.quick else 10, "density"),
        (14 if settings.quick else 20, "trajectories"),
    ):
        elapsed, memory = once(
            lambda q=qubits, m=method: process_megabytes(sys.executable, "-c", MEMORY, q, m)
        )
        rows.append((qubits, method, f"{memory:.0f}", seconds(elapsed)))
    table("Ten steps with 16 symbols, as a whole process", ("qubits", "method", "MB", "time"), rows)
