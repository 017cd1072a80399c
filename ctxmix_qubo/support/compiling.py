"""Numba compilation. Importing this is slow, so only modules that hold kernels do."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def compiled(function: Kernel) -> Kernel:
    """Compile on first use, release the GIL, and keep the machine code for later processes."""
    kernel = numba.njit(function, nogil=True, error_model="numpy")
    try:
        kernel.enable_caching()
    except RuntimeError:
        # Neither the install nor the user's cache folder is writable: compile in each process.
        return kernel
    return kernel


def inlined(function: Kernel) -> Kernel:
    """A small helper of a kernel. As a call, it would count references to its arrays each time."""
    return numba.njit(function, inline="always", error_model="numpy")
