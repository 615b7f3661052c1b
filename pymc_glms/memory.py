"""Memory: refuse an answer that cannot fit, and spare the garbage collector needless work."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pymc_glms.errors import ModelError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
# The stacks and heaps of threads that have yet to start count against the address space.
_THREAD_RESERVE = 500_000_000


class TooLargeError(ModelError, MemoryError):
    """The answer would not fit in memory."""


def available_bytes() -> int:
    """Free memory, within the limits of the container and of ``ulimit -v``."""
    import psutil

    process = psutil.Process()
    free, used = psutil.virtual_memory().available, process.memory_info()
    if _CONTAINER_LIMIT.is_file() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdecimal():
        free = min(free, int(limit) - used.rss)
    if hasattr(psutil, "RLIMIT_AS"):
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            free = min(free, address_space - used.vms - _THREAD_RESERVE)
    return free


def require_memory(cells: int, what: str, remedy: str) -> None:
    """Raise unless this many eight-byte numbers fit."""
    needed, free = 8 * cells, available_bytes()
    if needed > 0.9 * free:
        raise TooLargeError(
            f"{what} needs {needed / 1e9:,.1f} GB of memory, and {max(free, 0) / 1e9:,.1f} GB is "
            f"free. {remedy}"
        )


@contextmanager
def paused_collection() -> Iterator[None]:
    """Importing and compiling make many objects, and rescanning those takes much of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
