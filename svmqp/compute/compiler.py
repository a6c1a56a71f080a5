"""Turns a `Compilable` into machine code. Only this module and `intrinsics` import numba.

Beyond numba's public interface, this module replaces a dispatcher's cache and two of its methods, stores results as
that cache would, and skips steps of a compilation. `tests/test_compiler.py` lists every private name, and tests it.
"""

import gc
import inspect
import logging
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache as once
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

import llvmlite
import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.runtime import rtsys

from . import cache, intrinsics, simd
from .jit import Compilable
from .references import PACKAGE, code_objects, rebound

if TYPE_CHECKING:
    from llvmlite.binding import ModuleRef
    from llvmlite.ir import Module
    from numba.core.base import BaseContext
    from numba.core.compiler_machinery import PassManager
    from numba.core.dispatcher import Dispatcher

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SKIPPED_PASSES = "inline_closure_likes", "nopython_rewrites"
_SETTINGS = "OPT", "BOUNDSCHECK", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT"  # numba's, that change code


@once
def dispatcher(function: Compilable) -> "Dispatcher":
    """numba's callable for a function. It compiles, or loads from the disk, for each new set of argument types."""
    source = rebound(function.source, _compiled_meaning)
    # Machine code from different processes meets in one, where functions of one name must be the same function.
    source.__qualname__ = f"{source.__name__.strip('<>')}_{version(function)}"
    compiled = numba.njit(
        pipeline_class=_LeafCompiler if function.is_leaf else _Compiler, **_OPTIONS, **function.options
    )(source)
    if not function.is_leaf:
        compiled._cache = _DiskCache(function)
    compiled.compile = _undisturbed()(compiled.compile)
    # numba would compile the function anew for each integer literal that a caller passes.
    template = compiled.get_call_template
    compiled.get_call_template = lambda kinds, keywords: template(tuple(map(numba.types.unliteral, kinds)), keywords)
    return compiled


def _compiled_meaning(value: object) -> object:
    if isinstance(value, FunctionType | BuiltinFunctionType | ModuleType):
        value = intrinsics.MEANINGS.get(value, value)
    return dispatcher(value) if isinstance(value, Compilable) else value


class _Library(JITCodeLibrary):
    """A function's LLVM code. numba would optimise each part by itself before it optimises the whole."""

    def add_ir_module(self, module: "Module") -> None:
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):  # it only unpacks the arguments, but is longer than most loops
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: "ModuleRef") -> None:
        module.data_layout = self._codegen._data_layout


class _LeafLibrary(_Library):
    """A leaf's LLVM code, which only goes into its callers'. numba would optimise it and make machine code of it."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _Compiler(Compiler):
    library_class = _Library

    def define_pipelines(self) -> list["PassManager"]:
        """Our functions have no inner functions and no array expressions, and numba is slow to look for those."""
        (manager,) = super().define_pipelines()
        manager.passes = [each for each in manager.passes if each[0].name() not in _SKIPPED_PASSES]
        manager.finalize()
        return [manager]

    def compile_extra(self, function: FunctionType) -> CompileResult:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _LeafCompiler(_Compiler):
    library_class = _LeafLibrary


@once
def version(function: Compilable) -> str:
    """A digest of all that decides a function's machine code: its own code, and every function and constant it reads.

    It is taken from the objects in memory, which are what numba compiles, and so ignores edits to anything else.
    """
    read: list[object] = []
    rebound(function.source, lambda value: read.append(_description(value)))
    code = [
        (each.co_code, each.co_names, each.co_argcount, [_description(constant) for constant in each.co_consts])
        for each in code_objects(function.source.__code__)
    ]
    return cache.digest(_compiler_version(), _description(function.options), code, read)


def _description(value: object) -> object:
    """Plain data that changes whenever the value does, and is the same in every process."""
    if isinstance(value, Compilable):
        return version(value)
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, tuple | list):
        return _description(type(value)), [_description(item) for item in value]
    if isinstance(value, dict):
        return _description(list(value.items()))
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, type) and hasattr(value, "_fields"):
        return value.__module__, value.__name__, value._fields, _description(getattr(value, "_field_defaults", {}))
    if inspect.ismodule(value) or inspect.isroutine(value):  # a library's or `simd`'s, as in `_compiler_version`
        return value.__name__
    return None if isinstance(value, CodeType) else repr(value)


@once
def _compiler_version() -> str:
    libraries = [library.__version__ for library in (numba, llvmlite, np)]
    settings = [repr(getattr(numba.config, name, None)) for name in _SETTINGS]
    return cache.digest(libraries, settings, _SOURCES)


_SOURCES = [inspect.getsource(module) for module in (simd, intrinsics, sys.modules[__name__])]


class _DiskCache(NullCache):
    """Takes the place of numba's own cache, which notices a change only in the file of the function itself."""

    def __init__(self, function: Compilable) -> None:
        module = function.source.__module__.removeprefix(f"{PACKAGE}.").replace(".", "-")
        self._name, self._version = f"{module}-{function.source.__name__.strip('<>')}", version(function)

    def _entry(self, signature: tuple[numba.types.Type, ...], context: "BaseContext") -> cache.Entry:
        platform = cache.digest(context.codegen().magic_tuple(), simd.BYTES, sys.implementation.cache_tag)
        return cache.Entry(self._name, platform, self._version, cache.digest(*map(_type_description, signature)))

    def load_overload(self, signature: tuple[numba.types.Type, ...], context: "BaseContext") -> CompileResult | None:
        rtsys.initialize(context)  # numba's own cache would also load every rule for compiling, which takes longer
        stored = cache.read(self._entry(signature, context))
        if stored is None:
            _announce()
            return None
        return CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: tuple[numba.types.Type, ...], result: CompileResult) -> None:
        if not result.library.has_dynamic_globals:  # addresses, which mean nothing to another process
            cache.write(self._entry(signature, result.target_context), serialize.dumps(result._reduce()))


def _type_description(kind: numba.types.Type) -> object:
    """numba's name for the type of a named tuple leaves out the fields, whose order the machine code depends on."""
    if isinstance(kind, numba.types.BaseTuple):
        return _description(getattr(kind, "instance_class", None)), [_type_description(item) for item in kind]
    return str(kind)


@once
def _announce() -> None:
    if not cache.is_stocked():
        logging.getLogger(PACKAGE).warning("svmqp is compiling its solver for this machine; it takes seconds.")


_held_back: list[Callable[[], object]] = []  # the call of SIGINT's handler, while a Ctrl-C waits


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Surround a compilation, which may lie inside another.

    LLVM calls back into Python, and a KeyboardInterrupt that is raised there is lost. So Ctrl-C waits for the start
    or end of a function's compilation. The garbage collector waits too, or it would rescan everything for seconds.
    """
    is_main, collecting = threading.current_thread() is threading.main_thread(), gc.isenabled()
    handler: Any = signal.getsignal(signal.SIGINT)
    takes_over = is_main and callable(handler) and not isinstance(handler, _HoldBack)
    try:
        gc.disable()
        if takes_over:
            signal.signal(signal.SIGINT, _HoldBack(handler))
        while is_main and _held_back:
            _held_back.pop()()
        yield
    finally:
        if collecting:
            gc.enable()
        if takes_over:
            signal.signal(signal.SIGINT, handler)
        while is_main and _held_back:
            _held_back.pop()()


class _HoldBack:
    """A signal handler that only notes what the real one is to be called with."""

    def __init__(self, handler: Callable[[int, None], object]) -> None:
        self.handler = handler

    def __call__(self, number: int, frame: object) -> None:
        _held_back[:] = [lambda: self.handler(number, None)]
