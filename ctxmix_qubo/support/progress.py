"""Progress bars. They are off unless the caller asks, and appear only on slow work."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

DELAY = 1  # seconds before a bar appears

_shown = ContextVar("progress_shown", default=False)


@contextmanager
def show_progress(shown: bool = True) -> Iterator[None]:
    """Draw bars on standard error for work inside the block that lasts over a second."""
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def track(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    if not _shown.get():
        return items
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, delay=DELAY, leave=False, file=sys.stderr)
