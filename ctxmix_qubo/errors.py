"""The errors that the package raises on purpose."""

from collections.abc import Collection
from numbers import Integral, Real


class CtxmixError(Exception):
    """Base class. The message names the cause and, where there is one, the remedy."""


class InputError(CtxmixError, ValueError):
    """The data or the options cannot be used as given."""


class Unsatisfiable(InputError):
    """No weights with finite loss were found that meet the constraints."""


class SamplerError(CtxmixError, RuntimeError):
    """A sampler failed, or returned nothing that can be decoded."""


def require_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown {option} {value!r}; choose from {', '.join(choices)}")


def require_count(option: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{option} must be a whole number of at least {least}, not {value!r}")


def require_positive(option: str, value: float) -> None:
    if not is_between(0, value, float("inf")):
        raise InputError(f"{option} must be a positive number, not {value!r}")


def require_instance(option: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{option} must be a {kind.__name__} object, not {type(value).__name__}")


def is_between(low: float, value: object, high: float) -> bool:
    """Whether `value` is a number, and lies strictly between the two."""
    return isinstance(value, Real) and low < float(value) < high
