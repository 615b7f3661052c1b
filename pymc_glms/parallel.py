"""Run independent tasks on this machine's cores, or on an executor that the caller brings."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from pymc_glms.errors import ModelError
from pymc_glms.progress import Progress

_this_thread = threading.local()
_blas_lock = threading.Lock()
_blas_users = 0
_blas_limit = ExitStack()


def available_cores() -> int:
    """The cores that this thread may use: within a task, its share of them."""
    if share := getattr(_this_thread, "cores", None):
        return share
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def raise_if_cancelled() -> None:
    """End a local task whose caller was interrupted. Ctrl-C reaches only the main thread."""
    if (cancelled := getattr(_this_thread, "cancelled", None)) and cancelled.is_set():
        raise CancelledError


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS from competing with the chains, until the last concurrent fit ends."""
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(_thread_pools().limit(limits=1))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


def run_tasks[T](
    function: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
    executor: Any,
    bar: Progress,
) -> list[T | Exception]:
    """Each task's result, or the error that ended it, in the order of `tasks`."""
    results: dict[int, T | Exception] = {}
    with ExitStack() as stack:
        bar.start(len(tasks))
        cores, cancelled = 1, None
        if executor is None:
            # Sampling runs without the GIL, so threads fill the cores and share what is compiled.
            cores, cancelled = max(1, available_cores() // max(1, len(tasks))), threading.Event()
            executor = stack.enter_context(ThreadPoolExecutor(available_cores()))
            stack.callback(cancelled.set)
        pool = _as_executor(executor)
        futures = {}
        for position, task in enumerate(tasks):
            future = pool.submit(_run_task, function, task, cores, cancelled)
            stack.callback(future.cancel)
            futures[future] = position
        for future in as_completed(futures):
            try:
                results[futures[future]] = future.result()
            except Exception as error:
                results[futures[future]] = error
            bar.reach(len(results))
    return [results[position] for position in range(len(tasks))]


def _as_executor(executor: Any) -> Executor:
    if isinstance(executor, Executor):
        return executor
    if hasattr(executor, "get_executor"):
        return executor.get_executor(pure=False)
    raise ModelError(
        "executor must be a concurrent.futures.Executor or a dask.distributed.Client, "
        f"not {type(executor).__name__}."
    )


def _run_task[T](
    function: Callable[..., T], task: tuple[Any, ...], cores: int, cancelled: threading.Event | None
) -> T:
    _this_thread.cores, _this_thread.cancelled = cores, cancelled
    try:
        with single_threaded_blas():
            return function(*task)
    finally:
        _this_thread.cores = _this_thread.cancelled = None
