"""The feasible weights: grids, constraints, rounding and moves."""
