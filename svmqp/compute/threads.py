"""A thread pool that is safe under users' own threads and forks, and changes no global setting."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice
from typing import TypeVar

from . import costs
from .jit import compiles

Task = TypeVar("Task")
Result = TypeVar("Result")


class _Local(threading.local):
    stop: threading.Event | None = None
    """While this thread runs tasks of `share`: the signal to give them up."""


_local = _Local()


@cache
def _cores() -> int:
    """The cores that affinity and a container's quota allow, capped by OMP_NUM_THREADS, as in joblib's workers."""
    from joblib import cpu_count

    cap = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cpu_count(), int(cap))) if cap.isdigit() else cpu_count()


def configured_jobs() -> int | None:
    """The `n_jobs` of `joblib.parallel_config`, if it is set."""
    joblib = sys.modules.get("joblib.parallel")  # nobody has configured it if it is not loaded
    return joblib.get_active_backend()[1] if hasattr(joblib, "get_active_backend") and joblib else None


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, _cores() - 1), thread_name_prefix="svmqp")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def inside_task() -> bool:
    """Whether the caller is a task of `share`, whose siblings already hold the other cores."""
    return _local.stop is not None


def thread_count() -> int:
    """How many threads `share` would use here."""
    if inside_task():
        return 1
    cores, jobs = _cores(), configured_jobs()
    return cores if jobs is None else max(1, min(cores, jobs if jobs > 0 else cores + 1 + jobs))


def raise_if_abandoned() -> None:
    """End a long task whose sibling failed or was interrupted. Only the main thread sees Ctrl-C."""
    if (stop := _local.stop) and stop.is_set():
        raise _Abandoned


class _Abandoned(BaseException):
    pass


def share(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """`[function(task) for task in tasks]`, with each thread, the caller's too, taking the next task.

    Uncompiled code holds the GIL, so until the process compiles the caller works alone.
    """
    results: dict[int, Result] = {}
    while len(results) < len(tasks) and not compiles():
        results[len(results)] = function(tasks[len(results)])
    queue, left = islice(enumerate(tasks), len(results), None), len(tasks) - len(results)
    helpers = min(thread_count(), left) - 1 if left > 1 else 0
    if not helpers:
        return [*results.values(), *(function(task) for _, task in queue)]
    stop = threading.Event()

    def work() -> None:
        _local.stop = stop
        try:
            for index, task in queue:
                raise_if_abandoned()
                results[index] = function(task)
        except _Abandoned:
            pass
        except BaseException:
            stop.set()
            raise
        finally:
            _local.stop = None

    futures = [_pool().submit(work) for _ in range(helpers)]
    try:
        work()
        for future in futures:
            if not future.cancel():
                future.result()
    finally:
        stop.set()
    return [results[index] for index in range(len(tasks))]


def together(function: Callable[[], object], threads: int) -> None:
    """Call a function that shares out its own work on up to that many threads. A late one is not waited for."""
    futures = [_pool().submit(function) for _ in range(threads - 1)]
    function()
    for future in futures:
        if not future.cancel():
            future.result()


def in_slices(function: Callable[[slice], object], rows: int, elements: int) -> None:
    """Cover the rows with slices of whole multiples of 64, on all threads if enough elements are to be copied."""
    if elements < costs.SHARED_ELEMENTS or not compiles():
        function(slice(0, rows))
        return
    height = -(-rows // (64 * thread_count())) * 64
    share(function, [slice(top, top + height) for top in range(0, rows, height)])
