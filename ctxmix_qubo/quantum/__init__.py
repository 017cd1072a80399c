"""A classical simulation of the paper's quantum protocol, equations (20) to (31)."""

from ctxmix_qubo.quantum.evolution import Evolution
from ctxmix_qubo.quantum.grand import GrandHamiltonian
from ctxmix_qubo.quantum.protocol import evolve

__all__ = ["Evolution", "GrandHamiltonian", "evolve"]
