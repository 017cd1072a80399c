"""The proof stage: branch and bound on the true objective. docs/proof.md has the method."""

from ctxmix_qubo.search.proof.effort import Proof, ProofLike
from ctxmix_qubo.search.proof.tree import Prover

__all__ = ["Proof", "ProofLike", "Prover"]
