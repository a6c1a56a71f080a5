"""The one way that svmqp compiles a function: without the GIL, and cached on disk."""

import gc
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
        return _once(numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder can be written to, so each process compiles for itself
        return _once(numba.njit(**_OPTIONS)(function))


def leaf(function: Callable[..., Any], allocates: bool = False, **options: Any) -> Any:
    """Compile a function that only compiled code calls; it is cached with its callers.

    Unless it `allocates`, it counts no references: each count is an atomic operation, and in an inner loop
    those cost as much as the arithmetic.
    """
    return _once(numba.njit(no_cpython_wrapper=True, _nrt=allocates, **_OPTIONS, **options)(function))


def _once(dispatcher: Any) -> Any:
    """numba compiles a function anew for each integer literal that a caller passes, which slows the first run."""
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, keywords: template(tuple(map(numba.types.unliteral, kinds)), keywords)
    return dispatcher


@cache
def _announce(folder: str | None) -> None:
    installed = Path(__file__).stat().st_mtime
    if folder is None or not any(index.stat().st_mtime >= installed for index in Path(folder).glob("tiles.sweep*.nbi")):
        logging.getLogger("svmqp").warning("svmqp is compiling its solver for this machine; it takes seconds.")


class _FirstRun(event.Listener):
    """Explains the pause of the first run, and shortens it. numba reports compilations, and not loads from its cache.

    They hold numba's lock, and nest. The collector waits for the outermost, or it would rescan everything for seconds.
    """

    _paused_for: Any = None

    def on_start(self, happening: Any) -> None:
        dispatcher = happening.data["dispatcher"]
        module = dispatcher.py_func.__module__ or ""
        if module == "svmqp.compute.tiles" and dispatcher.__name__ == "sweep":
            _announce(dispatcher.stats.cache_path)
        if module.startswith("svmqp.") and gc.isenabled():
            self._paused_for = dispatcher
            gc.disable()

    def on_end(self, happening: Any) -> None:
        if happening.data["dispatcher"] is self._paused_for:
            self._paused_for = None
            gc.enable()


event.register("numba:compile", _FirstRun())
