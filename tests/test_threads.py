"""How many threads and processes are used."""

import os
import subprocess
import sys
import threading
import time
from functools import cache

import joblib
import numpy as np
import pytest

import svmqp as sq
from svmqp.compute import jit, threads
from svmqp.compute.spread import goes_to_joblib, spread


@pytest.fixture
def six_cores(monkeypatch):
    monkeypatch.setattr(threads, "_cores", lambda: 6)
    monkeypatch.setattr(threads, "_pool", cache(threads._pool.__wrapped__))
    monkeypatch.setattr(threads, "compiles", lambda: True)


def worker(task):
    time.sleep(0.02)
    return os.getpid(), threading.get_ident()


@pytest.mark.parametrize("jobs, expected", [(None, 6), (1, 1), (3, 3), (-1, 6), (-2, 5), (99, 6), (-99, 1)])
def test_joblib_s_n_jobs_caps_the_threads(jobs, expected, six_cores):
    with joblib.parallel_config(n_jobs=jobs):
        assert threads.thread_count() == expected
        assert len(set(spread(worker, range(12)))) <= expected


def test_joblib_s_n_jobs_caps_the_processes(monkeypatch):
    asked = []
    monkeypatch.setattr(joblib, "Parallel", lambda n_jobs: asked.append(n_jobs) or list)
    for options in {}, {"n_jobs": 3}:
        with joblib.parallel_config(backend="loky", **options):
            spread(abs, [1, 2])
    with joblib.parallel_config(backend="loky", n_jobs=1):
        assert not goes_to_joblib() and set(spread(worker, [1, 2])) == {worker(0)}
    assert asked == [-1, 3]


def test_work_that_cannot_travel_stays_in_this_process():
    with joblib.parallel_config(backend="loky", n_jobs=2):
        assert {process for process, _ in spread(worker, [1, 2], portable=False)} == {os.getpid()}


@pytest.mark.parametrize("allowed, cap, expected", [(3, "", 3), (3, "2", 2), (3, "8", 3)])
def test_the_cores_are_those_that_joblib_finds_allowed(allowed, cap, expected, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: allowed)  # which reads the affinity and a container's quota
    monkeypatch.setenv("OMP_NUM_THREADS", cap)
    assert threads._cores.__wrapped__() == expected


def test_threads_join_in_once_the_process_compiles(six_cores, monkeypatch):
    def task(at):
        return at, jit.compiles(1e9 if at == 2 else 0), worker(at)

    monkeypatch.setattr(threads, "compiles", jit.compiles)
    monkeypatch.delenv("NUMBA_DISABLE_JIT", raising=False)
    with jit.policy("auto"):
        order, compiled, workers = zip(*threads.share(task, range(20)))
    assert order == tuple(range(20)) and compiled == (False,) * 2 + (True,) * 18
    assert set(workers[:3]) == {worker(0)} and len(set(workers)) > 1


def test_the_class_pairs_of_a_dask_array_stay_out_of_joblib_s_dask_backend(monkeypatch):
    da, distributed = pytest.importorskip("dask.array"), pytest.importorskip("distributed")
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = np.digitize(X[:, 0], [-0.5, 0.5])
    expected = sq.SVC(tol=1e-8).fit(X, y).decision_function(X)
    monkeypatch.setattr(joblib, "Parallel", lambda **_: pytest.fail("each pair would wait for its own worker"))
    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(n_workers=2, threads_per_worker=1, **local), joblib.parallel_config(backend="dask"):
        model = sq.SVC(tol=1e-8).fit(da.from_array(X, chunks=(100, 3)), y)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-6)


WAKING = """
import threading, time, numpy as np, psutil, svmqp as sq
X = np.random.default_rng(0).normal(size=(12000, 3))

def fit():
    sq.OneClassSVM(nu=0.02).fit(X), sq.SVR(epsilon=1).fit(X, X[:, 0]), sq.SVC(C=1e4).fit(X[:900], X[900:1800, 0] > 0)

def idle_and_count():
    time.sleep(0.3)
    ours = {thread.native_id for thread in threading.enumerate()}
    others = [psutil.Process(each.id) for each in psutil.Process().threads() if each.id not in ours]
    return sum(thread.num_ctx_switches().voluntary for thread in others)

fit()
before = idle_and_count()
fit()
assert idle_and_count() == before
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads each thread's context switches")
def test_a_fit_leaves_blas_s_threads_asleep():
    """Once woken, they spin on the cores that the tiles need."""
    settings = os.environ | {"SVMQP_COMPILE": "always", "NUMBA_DISABLE_JIT": "0"}
    done = subprocess.run([sys.executable, "-c", WAKING], env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
