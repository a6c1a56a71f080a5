"""The one way that svmqp compiles a function: without the GIL, and cached on disk."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def jit(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder can be written to, so each process compiles for itself
        return numba.njit(**_OPTIONS)(function)


def leaf(function: Callable[..., Any], allocates: bool = False, **options: Any) -> Any:
    """Compile a function that only compiled code calls; it is cached with its callers.

    Unless it `allocates`, it counts no references: each count is an atomic operation, and in an inner loop
    those cost as much as the arithmetic.
    """
    return numba.njit(no_cpython_wrapper=True, _nrt=allocates, **_OPTIONS, **options)(function)


@cache
def _announce(folder: str | None) -> None:
    installed = Path(__file__).stat().st_mtime
    if folder is None or not any(index.stat().st_mtime >= installed for index in Path(folder).glob("tiles.sweep*.nbi")):
        logging.getLogger("svmqp").warning("svmqp is compiling its solver for this machine; it takes seconds.")


class _FirstRun(event.Listener):
    """Explains the pause of the first run. numba reports compilations, and not loads from its cache."""

    def on_start(self, happening: Any) -> None:
        dispatcher = happening.data["dispatcher"]
        if dispatcher.py_func.__module__ == "svmqp.kernels.tiles" and dispatcher.__name__ == "sweep":
            _announce(dispatcher.stats.cache_path)

    def on_end(self, happening: Any) -> None:
        """Only the start is of interest."""


event.register("numba:compile", _FirstRun())
