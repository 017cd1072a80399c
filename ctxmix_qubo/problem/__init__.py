"""Predictions and outcomes, each pool's loss and derivatives, and Newton's method."""

from ctxmix_qubo.problem.checks import BadValue
from ctxmix_qubo.problem.core import Origin, Problem

__all__ = ["BadValue", "Origin", "Problem"]
