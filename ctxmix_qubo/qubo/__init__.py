"""Grids, constraints, the Hamiltonian, reductions, encodings and decoding."""
