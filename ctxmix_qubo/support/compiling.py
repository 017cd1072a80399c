"""Numba compilation. Importing this is slow, so only modules that hold kernels do."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


class _CheckedFiles:
    """Numba's cache files with a checksum, since damaged machine code would crash the process."""

    def __init__(self, files: Any) -> None:
        self._files, self.flush = files, files.flush

    def save(self, key: Any, code: Any) -> None:
        data = dumps((key, code))
        self._files.save(key, (zlib.crc32(data), data))

    def load(self, key: Any) -> Any:
        checksum, data = self._files.load(key) or (None, b"")
        saved_key, code = pickle.loads(data) if checksum == zlib.crc32(data) else (None, None)
        # Two processes that save at once can leave one signature's code under another's name.
        return code if saved_key == key else None


class _OptionalCache(FunctionCache):
    """The cache only saves time, so whatever is wrong with it costs one compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedFiles(self._cache_file)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()  # so that the new code can be saved in its place
            return None

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, code)


def compiled(function: Kernel, fastmath: set[str] | None = None) -> Kernel:
    """Compile on first use, release the GIL, and keep the machine code for later processes."""
    kernel = numba.njit(function, nogil=True, error_model="numpy", fastmath=fastmath or False)
    with suppress(RuntimeError, OSError):  # no folder is writable: compile in each process
        kernel._cache = _OptionalCache(function)
    return kernel
