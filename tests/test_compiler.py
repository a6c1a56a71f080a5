"""Machine code is never stale, a bad cache costs only time, Ctrl-C arrives, and numba's internals are as assumed."""

import errno
import gc
import os
import signal
import subprocess
import sys
import threading
from collections import namedtuple
from types import ModuleType

import numba
import numpy as np
import pytest
from numba.core import event
from numba.core.compiler import Compiler, CompileResult
from numba.core.runtime import rtsys
from numba.core.typed_passes import NopythonRewrites
from numba.core.typing import templates
from numba.core.untyped_passes import InlineClosureLikes
from numba.np import arrayobj

from svmqp.compute import cache, compiler, simd
from svmqp.compute.jit import jit, leaf, policy

SOURCE = """
@leaf
def inner(x, times=DEFAULT):
    return x * constants.SCALE * times + TABLE[1]

@jit
def outer(x):
    return inner(x) + Point(1.0, 2.0).a + 0.5
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    with policy("always"):
        yield cache.folders()[0]


def imported(scale=2.0, table=(0.0, 3.0), fields="a b", default=1.0, source=SOURCE):
    """`outer`, as a new process would find it."""
    constants = ModuleType("svmqp.constants")
    constants.SCALE, constants.UNUSED = scale, object()
    scope = {"__name__": "svmqp.example", "jit": jit, "leaf": leaf, "constants": constants, "DEFAULT": default}
    exec(source, scope := scope | {"TABLE": np.array(table), "Point": namedtuple("Point", fields)})
    return scope["outer"]


def was_loaded(function):
    return bool(function.compiled.stats.cache_hits)


def test_unchanged_code_is_loaded_and_only_the_first_compilation_is_announced(caplog):
    for run, source in enumerate([SOURCE, "# a comment moves every line\n" + SOURCE, SOURCE.replace("0.5", "1 / 2")]):
        compiler._announce.cache_clear()
        function = imported(source=source)
        assert function(1.0) == 6.5 and was_loaded(function) == (run > 0)
    assert caplog.text.count("is compiling") == 1 and gc.isenabled()


@pytest.mark.parametrize(
    "change, expected",
    [
        ({"scale": 4.0}, 8.5),
        ({"table": (0.0, 5.0)}, 8.5),
        ({"fields": "b a"}, 7.5),
        ({"default": 2.0}, 8.5),
        ({"source": SOURCE.replace("+ TABLE", "- TABLE")}, 0.5),
        ({"source": SOURCE.replace(".a +", ".b +")}, 7.5),
    ],
)
def test_a_change_to_anything_that_is_read_replaces_the_entry(change, expected, folder):
    assert imported()(1.0) == 6.5
    assert imported(**change)(1.0) == expected
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize("owner, name, value", [(numba, "__version__", "0"), (simd, "BYTES", 128)])
def test_another_compiler_or_vector_width_compiles_again(owner, name, value, monkeypatch):
    imported()(1.0)
    monkeypatch.setattr(owner, name, value)
    monkeypatch.setattr(compiler, "_compiler_version", compiler._compiler_version.__wrapped__)
    function = imported()
    assert function(1.0) == 6.5 and not was_loaded(function)


def test_the_order_of_an_argument_s_fields_is_part_of_its_type():
    for fields, expected in ("a b", 1.0), ("b a", 2.0):
        function = imported(source="outer = jit(lambda point: point.a)")
        assert function(namedtuple("Point", fields)(1.0, 2.0)) == expected


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-99], lambda b: b[:999] + bytes(99) + b[1098:]])
def test_a_damaged_entry_is_replaced(damage, folder):
    imported()(1.0)
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    for loaded in False, True:
        function = imported()
        assert function(1.0) == 6.5 and was_loaded(function) == loaded


def test_a_full_disk_leaves_nothing_behind(folder, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert imported()(1.0) == 6.5 and not list(folder.iterdir())


def test_a_folder_that_cannot_be_written_gives_way_to_the_next(folder, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(cache, "folders", lambda: [tmp_path / "file" / "below", folder])
    assert imported()(1.0) == 6.5
    function = imported()
    assert function(1.0) == 6.5 and was_loaded(function)


def test_writers_at_once_never_mix_their_entries():
    entries = [cache.Entry("f", "p", "v", str(at % 3)) for at in range(12)]
    writers = [threading.Thread(target=cache.write, args=(each, each.signature.encode() * 10**5)) for each in entries]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert all(cache.read(each) == each.signature.encode() * 10**5 for each in entries)


def test_entries_of_functions_that_are_gone_are_deleted(folder):
    cache.write(gone := cache.Entry("gone", "p", "v", "s"), b"code")
    os.utime(folder / gone.filename, (0, 0))
    imported()(1.0)
    assert cache.read(gone) is None


def test_ctrl_c_is_not_lost_where_exceptions_are_ignored():
    class Interrupter(event.Listener):
        def on_start(self, happening):
            try:  # as ctypes does, when LLVM calls back into Python
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                return

        def on_end(self, happening):
            pass

    function, outer = imported(), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with event.install_listener("numba:llvm_lock", Interrupter()), pytest.raises(KeyboardInterrupt):
            function(1.0)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler and gc.isenabled()
    finally:
        signal.signal(signal.SIGINT, outer)
    assert function(1.0) == 6.5


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_ctrl_c_while_a_function_returns_several_arrays():
    @jit
    def slow(n):
        return np.cumsum(np.sin(np.arange(n))), np.zeros(2), (np.zeros(3), 1)

    slow(1)
    outer = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
            for _ in range(100):
                slow(3 * 10**6)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, outer)


def test_numba_s_private_interface_is_as_the_compiler_assumes():
    """If this fails, the installed numba is newer than `svmqp/compute/compiler.py` supports."""
    plain = numba.njit(lambda x: x)
    library = plain.targetctx.codegen().create_library("empty")
    for owner, names in [
        (plain, "_cache compile get_call_template"),
        (plain._cache, "load_overload save_overload"),
        (CompileResult, "_reduce _rebuild"),
        (plain.targetctx.codegen(), "magic_tuple set_env _data_layout"),
        (library, "_optimize_functions _optimize_final_module _finalize_final_module _ensure_finalized _finalized"),
        (library, "_codegen codegen add_ir_module get_pointer_to_function enable_object_caching has_dynamic_globals"),
        (Compiler, "compile_extra define_pipelines"),
        (arrayobj, "_empty_nd_impl _parse_shape"),
        (rtsys, "initialize"),
        (templates, "AbstractTemplate infer_global"),
        (plain.targetdescr.options, "_nrt no_cpython_wrapper no_cfunc_wrapper"),
        (numba.config, " ".join(compiler._SETTINGS)),
    ]:
        assert [name for name in names.split() if name not in dir(owner)] == [], f"gone from numba's {owner}"
    assert set(compiler._SKIPPED_PASSES) == {InlineClosureLikes.name(), NopythonRewrites.name()}


def test_compiled_code_allocates_as_numpy_does():
    allocate = jit(lambda n, like: (np.zeros((2, n)), np.zeros(n, np.bool_), np.empty(n + 1, like.dtype)))
    matrix, mask, unset = allocate(3, np.ones(1, np.float32))
    assert np.array_equal(matrix, np.zeros((2, 3))) and mask.tolist() == [False] * 3
    assert (unset.shape, unset.dtype) == ((4,), np.float32)


def test_an_error_inside_a_leaf_reaches_python():
    allocate = jit(lambda n, like: (np.zeros(2), simd.aligned(n, like)))
    assert len(allocate(5, np.ones(1))[1]) == 5
    with pytest.raises(MemoryError):
        allocate(10**17, np.ones(1))


def test_another_process_finds_every_function_s_code():
    code = """
import importlib, pkgutil, svmqp
from svmqp.compute import compiler, jit
for layer in "compute gram problem kkt solve models".split():
    for each in pkgutil.walk_packages([f"{svmqp.__path__[0]}/{layer}"], f"svmqp.{layer}."):
        for value in vars(importlib.import_module(each.name)).values():
            print(compiler.version(value) if isinstance(value, jit.Compilable) else "", end="")
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second and len(first) > 16 * 30


def test_integer_literals_share_one_compilation():
    twice = leaf(lambda n: 2 * n)
    assert jit(lambda: twice(1) + twice(2))() == 6 and len(twice.compiled.signatures) == 1
