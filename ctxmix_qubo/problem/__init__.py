"""Predictions, outcomes and their names; subsets of them; the choice of shrinkage."""

from ctxmix_qubo.problem.checks import BadValue
from ctxmix_qubo.problem.core import Origin, Problem

__all__ = ["BadValue", "Origin", "Problem"]
