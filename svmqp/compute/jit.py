"""The one way that svmqp compiles a function, and the decision whether to.

A function under `jit` or `leaf` is written once and has two meanings, as plain Python and as machine code. A process
starts with the first, so a small job waits neither for the compiler nor for numba's import. It counts the work that it
does that way, and turns to machine code for good once that repays its cost. The count reads no clock, so a script
takes the same course each time that it runs.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from ..support.errors import InputError
from . import cache, costs, simd
from .references import rebound

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass
class _Engine:
    """How this process runs compiled functions."""

    compiles: bool
    may_compile: bool
    spent: float = 0.0
    """The estimated seconds of all that has run uncompiled."""
    fits: int = 0

    @classmethod
    def named(cls, policy: str) -> "_Engine":
        if policy not in ("auto", "always", "never"):
            raise InputError(f"SVMQP_COMPILE is {policy!r}; set it to auto, always or never.")
        allowed = policy != "never" and os.environ.get("NUMBA_DISABLE_JIT", "0") in ("", "0")
        return cls(compiles=allowed and policy == "always", may_compile=allowed)

    @cached_property
    def is_stocked(self) -> bool:
        """Whether machine code need only be loaded."""
        return cache.is_stocked()


_engine = _Engine.named(os.environ.get("SVMQP_COMPILE") or "auto")


@contextmanager
def policy(name: str) -> Iterator[None]:
    """Run a block as a new process would with SVMQP_COMPILE set to `name`. This holds for all threads."""
    global _engine
    outer, _engine = _engine, _Engine.named(name)
    try:
        yield
    finally:
        _engine = outer


def compiles(seconds: float = 0.0) -> bool:
    """Whether machine code is to do a job that would take about that long without it."""
    engine = _engine
    if not engine.compiles and engine.may_compile and (total := engine.spent + seconds) > costs.LARGE_JOB_SECONDS:
        engine.compiles = seconds > costs.LARGE_JOB_SECONDS or total > costs.COMPILE_SECONDS or engine.is_stocked
    return engine.compiles


def expect_fit(points: int, variables: int, entry_work: float, keeps_w: bool = False) -> None:
    """Turn to machine code now if a fit will repay it, rather than after its first rounds.

    A fit needs about half the kernel values of its points, and an iteration or two for each variable. One that
    `keeps_w` needs neither.
    """
    engine = _engine
    if not engine.compiles and engine.may_compile:
        engine.fits += 1
        engine.compiles = engine.fits > costs.FEW_FITS and engine.is_stocked
        entry = costs.NUMPY_ENTRY_SECONDS + costs.NUMPY_TERM_SECONDS * entry_work
        by_smo = points**2 / 2 * entry + variables * costs.UNCOMPILED_VARIABLE_SECONDS
        compiles(variables * costs.UNCOMPILED_LINEAR_SECONDS if keeps_w else by_smo)


def spend(seconds: float) -> None:
    """Count work that is done uncompiled."""
    _engine.spent += seconds


def spent() -> float:
    """The estimated seconds of all the work that has been counted."""
    return _engine.spent


class Compilable(Generic[Arguments, Result]):
    """A function with its two meanings. Each is prepared when it is first needed."""

    def __init__(self, source: Callable[Arguments, Result], is_leaf: bool, options: dict[str, object]) -> None:
        update_wrapper(self, source)
        self.source, self.is_leaf, self.options = source, is_leaf, options

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if self.is_leaf or not (_engine.compiles or compiles(_seconds_for(arguments))):
            with np.errstate(all="ignore"):  # machine code overflows and divides by zero in silence
                return self.interpreted(*arguments, **keywords)
        try:
            return self.compiled(*arguments, **keywords)
        except SystemError as error:
            # numba runs Python code to hand back each array of a tuple, and misreports a Ctrl-C that arrives there.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__ is not None:
                cause = cause.__cause__
            raise cause from None

    @cached_property
    def interpreted(self) -> Callable[Arguments, Result]:
        return rebound(self.source, _uncompiled_meaning)

    @cached_property
    def compiled(self) -> Callable[Arguments, Result]:
        from .compiler import dispatcher

        return dispatcher(self)

    def __reduce__(self) -> str:
        return self.source.__qualname__


def jit(function: Callable[Arguments, Result]) -> Compilable[Arguments, Result]:
    """Mark a function that Python calls. Its machine code runs without the GIL, and is cached on disk."""
    return Compilable(function, is_leaf=False, options={})


def leaf(function: Callable[..., Any], allocates: bool = False, **options: object) -> Compilable[..., Any]:
    """Mark a function that only such functions call. Its machine code is part of theirs.

    Unless it `allocates`, it counts no references: each count is an atomic operation, and in an inner loop
    those cost as much as the arithmetic.
    """
    return Compilable(function, is_leaf=True, options={"no_cpython_wrapper": True, "_nrt": allocates, **options})


def _seconds_for(arguments: tuple[object, ...]) -> float:
    """The least that a call is expected to take uncompiled. A call cannot turn to machine code halfway."""
    return costs.NUMPY_SECONDS_PER_ELEMENT * max(map(_elements, arguments), default=0)


def _elements(argument: object) -> int:
    if isinstance(argument, tuple):
        return max(map(_elements, argument), default=0)
    return argument.size if isinstance(argument, np.ndarray) else 0


def _uncompiled_meaning(value: object) -> object:
    """What a name stands for in an uncompiled function. Its loops count their work."""
    if value is range:
        return _counted_range
    if value is simd.each:
        return _counted_each
    return value.interpreted if isinstance(value, Compilable) and value.is_leaf else value


def _counted_range(*limits: int) -> range:
    turns = range(*limits)
    _engine.spent += costs.TURN_SECONDS * len(turns)
    return turns


def _counted_each(*limits: int) -> Any:
    turns = int(limits[0]) if len(limits) == 1 else int(limits[1]) - int(limits[0])
    _engine.spent += costs.NUMPY_LOOP_SECONDS + costs.NUMPY_SECONDS_PER_ELEMENT * max(turns, 0)
    return simd.each(*limits)
