"""Memory: refuse an answer that cannot fit, and spare the garbage collector needless work."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pymc_glms.errors import ModelError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class TooLargeError(ModelError, MemoryError):
    """The answer would not fit in memory."""


def available_bytes() -> int:
    """Free memory, within the container's limit if there is one."""
    import psutil

    free = psutil.virtual_memory().available
    if _CONTAINER_LIMIT.is_file() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdecimal():
        return min(free, int(limit) - psutil.Process().memory_info().rss)
    return free


def require_memory(cells: int, what: str, remedy: str) -> None:
    """Raise unless this many eight-byte numbers fit."""
    needed, free = 8 * cells, available_bytes()
    if needed > 0.9 * free:
        raise TooLargeError(
            f"{what} needs {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. "
            + remedy
        )


@contextmanager
def paused_collection() -> Iterator[None]:
    """Compiling makes millions of objects, and rescanning them takes a quarter of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
