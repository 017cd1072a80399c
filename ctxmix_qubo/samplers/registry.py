"""Samplers by name."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from ctxmix_qubo.samplers.base import Sampler
from ctxmix_qubo.samplers.leap.hybrid import Hybrid
from ctxmix_qubo.samplers.leap.qpu import Qpu
from ctxmix_qubo.samplers.leap.simulation import QpuSim
from ctxmix_qubo.samplers.levels import Levels
from ctxmix_qubo.samplers.local import Dimod, Exact, Neal, PathIntegral, Random, Tabu
from ctxmix_qubo.support.errors import InputError, require_choice
from ctxmix_qubo.support.text import listing

_KINDS = (Neal, Levels, Tabu, PathIntegral, Exact, Random, Qpu, Hybrid, QpuSim)
SAMPLERS: dict[str, Any] = {kind.name: kind for kind in _KINDS}


def sampler_named(name: str, options: Mapping[str, Any] | None = None) -> Sampler | Levels:
    require_choice("sampler", name, SAMPLERS)
    known = [option.name for option in fields(SAMPLERS[name])]
    if unknown := sorted(set(options or ()) - set(known)):
        raise InputError(
            f"the {name} sampler has no option {listing(unknown)}; it knows {listing(known, 20)}"
        )
    return SAMPLERS[name](**options or {})


def as_sampler(sampler: Any) -> Sampler | Levels:
    """A sampler from its name, its options, or a dimod sampler."""
    if isinstance(sampler, str):
        return sampler_named(sampler)
    return sampler if isinstance(sampler, Sampler | Levels) else Dimod(sampler)
