"""Times one library on one job, in a process of its own so that a slow one can be stopped."""

import importlib.util
import multiprocessing
import warnings
from contextlib import ExitStack
from time import perf_counter
from typing import NamedTuple

import numpy as np
import psutil
import scipy.sparse as sp
from datasets import load
from jobs import GRID, GROUPS, SIX
from sklearn import svm
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.model_selection import GridSearchCV

import svmqp as sq
from svmqp.compute import jit

# These are times of a warm process. `first_run.py` times the first run.
_warm = ExitStack()
_warm.enter_context(jit.policy("always"))

TOL = 1e-3
PEERS = {
    "intelex 32": ("sklearnex.svm", np.float32),
    "intelex 64": ("sklearnex.svm", np.float64),
    "LIBSVM": ("sklearn.svm", np.float64),
    "ThunderSVM": ("thundersvm", np.float64),
    "LIBLINEAR": ("sklearn.svm", np.float64),
}


class Result(NamedTuple):
    """`violation` is measured by svmqp's certificate, in units of `unit`."""

    seconds: float
    violation: float
    unit: float = 1.0


def best_time(function, pipe=None, budget=1.0):
    """The least time of up to 200 runs within the budget, or of five, and the last result. A slow job runs once."""
    times = []
    while len(times) < 5 or (sum(times) < budget and len(times) < 200):
        began = perf_counter()
        result = function()
        times.append(perf_counter() - began)
        if pipe is not None and len(times) == 1:
            pipe.send("ran")
        if times[0] > 2:
            break
    return min(times), result


def _precomputed(kernel, X):
    """The Gram matrix of the two kernels that no peer has, by scikit-learn's fastest routines."""
    if isinstance(kernel, sq.Laplacian):
        K = euclidean_distances(X)
        K *= -1 / kernel.sigma
        return np.exp(K, out=K)
    K = rbf_kernel(X, gamma=kernel.left.gamma)
    K += (kernel.right.scale * X) @ X.T
    return K


def _time_action(job, model, X, fit, pipe):
    if job.action not in ("fit", "tune"):
        fit()
    if pipe is not None:
        pipe.send("ready")
    if job.action in ("fit", "tune"):
        return best_time(fit, pipe)[0]
    if job.action == "predict":
        return best_time(lambda: model.predict(X), pipe)[0]
    return best_time(lambda: [model.predict(X[row : row + 1]) for row in range(50)], pipe)[0] / 50


def time_svmqp(job):
    X, y = load(job.data)
    model = sq.SVCCV(GRID["C"], GRID["gamma"]) if job.action == "tune" else getattr(sq, job.estimator)(**job.parameters)
    model.fit(X, y)  # loads the compiled code
    seconds = _time_action(job, model, X, lambda: model.fit(X, y), None)
    assert model.kkt_.ok
    return Result(seconds, model.kkt_.violation, getattr(model.kkt_, "unit", 1.0))


def liblinear_seconds(X, y, ours, limit):
    """LIBLINEAR's time at the loosest tolerance that brings its primal within 1e-4 of that of our fitted `SVC`.

    It penalises b, so it may never get there. Once a run passes the limit, the result is None.
    """
    signs = np.where(y == y.max(), 1.0, -1.0)

    def primal(model):
        w = np.ravel(model.coef_.toarray() if sp.issparse(model.coef_) else model.coef_)
        return w @ w / 2 + ours.C * np.maximum(1 - signs * (X @ w + model.intercept_[0]), 0).sum()

    for tol in 1, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 1e-4:
        peer, began = svm.LinearSVC(C=ours.C, loss="hinge", tol=tol, max_iter=20_000, random_state=0), perf_counter()
        if primal(peer.fit(X, y)) <= (1 + 1e-4) * primal(ours):
            return best_time(lambda peer=peer: peer.fit(X, y), budget=0.1)[0]
        if perf_counter() - began > limit:
            break
    return None


def _time_peer(job, peer, unit, pipe):
    """A peer's tolerance is absolute, so it gets svmqp's in the same units."""
    warnings.simplefilter("ignore")
    (module, dtype), (exact, y), parameters = PEERS[peer], load(job.data), dict(job.parameters)
    kernel = parameters["kernel"] if isinstance(parameters.get("kernel"), sq.Kernel) else None
    parameters |= {"tol": TOL * unit} | ({"kernel": "precomputed"} if kernel else {})
    parameters |= {"max_mem_size": 4000} if peer == "ThunderSVM" else {"cache_size": 4000}
    model, X = getattr(importlib.import_module(module), job.estimator)(**parameters), exact.astype(dtype)
    if job.action == "tune":
        model = GridSearchCV(model, GRID, n_jobs=2)
    seconds = _time_action(job, model, X, lambda: model.fit(_precomputed(kernel, X) if kernel else X, y), pipe)
    model = getattr(model, "best_estimator_", model)
    if peer == "ThunderSVM":
        model = _as_libsvm(model, job, exact, y)
    if kernel:
        model.kernel, model.shape_fit_ = kernel, exact.shape
    pipe.send(Result(seconds, sq.audit(model, exact, y).violation))


def _as_libsvm(thunder, job, X, y):
    """ThunderSVM's two-class answer in scikit-learn's attributes. Its positive class is that of the first row."""
    model, sign = svm.SVC(**job.parameters), 1 if y[0] == y.max() else -1
    model.classes_, model.class_weight_, model.shape_fit_ = np.unique(y), np.ones(2), X.shape
    model.support_, model.dual_coef_, model.intercept_ = (
        thunder.support_,
        sign * thunder.dual_coef_,
        -sign * thunder.intercept_,
    )
    return model


def offers(peer, job):
    """Whether the peer is installed and has its own code for the job; intelex hands the rest to LIBSVM."""
    if importlib.util.find_spec(PEERS[peer][0].split(".")[0]) is None:
        return False
    if peer == "LIBLINEAR":
        return job.action == "fit" and job.parameters.get("kernel") == "linear"
    if job in GROUPS["linear"].jobs:  # kernel solvers take tens of times as long as LIBLINEAR there
        return False
    if peer == "ThunderSVM":  # its answers are read only for two classes
        return job in SIX
    if peer.startswith("intelex"):
        return job.estimator != "OneClassSVM" and not isinstance(job.parameters.get("kernel"), sq.Kernel)
    return True


def time_peer(job, peer, unit, limit):
    """The peer's `Result`, None if its first timed run passed the limit in seconds, or "failed"."""
    if peer == "LIBLINEAR":
        (X, y), ours = load(job.data), sq.SVC(**job.parameters)
        with warnings.catch_warnings(action="ignore"):
            seconds = liblinear_seconds(X, y, ours.fit(X, y), min(limit, 5))
        return "not within 1e-4" if seconds is None else Result(seconds, 0.0)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["contenders", "sklearnex.svm"])  # imported once, and not for each run
    mine, theirs = context.Pipe()
    process = context.Process(target=_time_peer, args=(job, peer, unit, theirs))
    process.start()
    theirs.close()
    try:
        mine.recv()
        if not mine.poll(limit):
            return None
        mine.recv()
        return mine.recv()
    except EOFError:
        return "failed"
    finally:
        stop(process)


def stop(process):
    """End a process that this one started, and the workers that it started."""
    if process.is_alive():
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            each.kill()
    process.join()
