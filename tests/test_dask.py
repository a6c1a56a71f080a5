"""One dual over a local Dask cluster, which these tests start and stop."""

import os
import signal
import subprocess
import sys
import tracemalloc

import joblib
import numpy as np
import pytest

import svmqp as sq
from svmqp.solve import pipeline

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

KERNEL = sq.RBF(0.25)


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        yield client


def rings(n, d=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, np.where(np.linalg.norm(X[:, :3], axis=1) + 0.1 * rng.normal(size=n) > 1.5, "out", "in")


X, Y = rings(12_000)
NEW = rings(50, seed=1)[0]


def spread(X, rows=2500):
    return da.from_array(X, chunks=(rows, 2))


def same_function(first, second, within=1e-6, at=NEW):
    assert first.kkt.ok and second.kkt.ok
    np.testing.assert_allclose(first.model.decision_function(at), second.model.decision_function(at), atol=within)


def test_a_dask_array_needs_a_client():
    code = "import dask.array as da, svmqp as sq; sq.c_svc(da.ones((4, 2)), [0, 1, 0, 1])"
    assert (
        "needs a running client" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


@pytest.mark.parametrize(
    "build",
    [
        lambda X: sq.c_svc(X, Y, KERNEL, 3, class_weight={"in": 2}),
        lambda X: sq.c_svc(X + 1e6, Y, sq.RBF(0.25) + sq.Linear()),
        lambda X: sq.nu_svc(X, Y, KERNEL, 0.2),
        lambda X: sq.epsilon_svr(X, (Y == "in") * 1.0, KERNEL, 0.1, 0.3),
        lambda X: sq.svdd(X, sq.Linear(), 0.001),
    ],
    ids=["c_svc", "far offset", "nu_svc", "svr", "linear svdd"],
)
def test_two_workers_give_the_local_model(client, build):
    local, remote = build(X), build(spread(X))
    same_function(local.solve(), remote.solve(), at=local.gram.X[:50])


@pytest.mark.parametrize(
    "estimator", [sq.SVC(tol=1e-8), sq.OneClassSVM(nu=0.1, tol=1e-8)], ids=["three classes", "novelty"]
)
def test_estimators_fit_and_predict_lazily(client, estimator):
    points, labels = X[:3000], np.digitize(X[:3000, 0] ** 2 + X[:3000, 1], [0, 1])
    estimator.fit(points, labels)
    scores, predictions, vectors = estimator.decision_function(NEW), estimator.predict(NEW), estimator.support_vectors_
    estimator.fit(spread(points, 700), da.from_array(labels))
    lazy = estimator.decision_function(spread(NEW, 20))
    assert isinstance(lazy, da.Array) and lazy.shape == scores.shape
    np.testing.assert_allclose(lazy.compute(), scores, atol=1e-5)
    np.testing.assert_array_equal(estimator.predict(spread(NEW, 20)).compute(), predictions)
    np.testing.assert_array_equal(estimator.support_vectors_, vectors)


def test_the_driver_never_holds_all_the_rows(client):
    wide = da.random.default_rng(0).normal(size=(200_000, 128), chunks=(25_000, 128))
    wide = wide * np.r_[1, 1, np.full(126, 1e-3)]
    y = (wide[:, 0] > wide[:, 1]).compute()
    sq.c_svc(spread(X), Y, KERNEL).solve(tol=1e-2)  # loads the compiled code, which is not the data's memory
    tracemalloc.start()
    try:
        solution = sq.c_svc(wide, y, sq.RBF(0.5), 100).solve(tol=1e-3)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert solution.kkt.ok and peak < wide.nbytes / 2


def test_what_cannot_be_distributed_says_so(client):
    with pytest.raises(sq.InputError, match="PSD projection.*cannot be distributed"):
        sq.c_svc(spread(X), Y, sq.Sigmoid())
    dual = sq.c_svc(spread(X), Y, KERNEL)
    for edit in lambda: dual.subject_to(dual.alpha[0] == 0), lambda: dual.fair(X[:, 0], 0.1):
        with pytest.raises(sq.InputError, match="cannot be distributed"):
            edit()
    holed = X.copy()
    holed[2503, 1] = np.nan
    with pytest.raises(sq.InputError, match="starts at row 2500 has NaN at row 3, column 1"):
        sq.c_svc(spread(holed), Y, KERNEL)


def count_calls(name):
    """On a worker: how often that function of the pipeline has been called since the last count."""
    counts = vars(pipeline).setdefault("counts", {})
    if name not in counts:
        function = getattr(pipeline, name)
        setattr(pipeline, name, lambda *given, **named: (counts[name].append(1), function(*given, **named))[1])
    count, counts[name] = len(counts.get(name, [])), []
    return count


def test_joblib_spreads_pairs_and_folds_over_the_cluster(client):
    points, labels = X[:300], np.digitize(X[:300, 0], [-0.5, 0.5])
    expected = sq.SVCCV([1, 10], [0.1, 1], cv=3).fit(points, labels)
    each_problem, each_batch = "_begin", "expect_fit"
    client.run(count_calls, each_problem), client.run(count_calls, each_batch)
    with joblib.parallel_config(backend="dask"):
        model = sq.SVC(**expected.best_params_).fit(points, labels)
        assert sum(client.run(count_calls, each_problem).values()) == 3
        search = sq.SVCCV([1, 10], [0.1, 1], cv=3).fit(points, labels)
        assert sum(client.run(count_calls, each_batch).values()) == 2 * 2 * 3
    np.testing.assert_allclose(model.decision_function(NEW), expected.decision_function(NEW), atol=1e-8)
    np.testing.assert_array_equal(search.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])


KILLED_DRIVER = """
import os, sys, time, dask.array as da, distributed, numpy as np, svmqp as sq
from svmqp.duals import checkpoint

checkpoint.SHORTEST_INTERVAL = 0
def die(progress):
    if os.path.exists(sys.argv[2]) and np.load(sys.argv[2])["alpha"].any():
        os.kill(os.getpid(), 9)
    time.sleep(0.3)  # long enough for the next checkpoint to fall due

with distributed.Client(sys.argv[1]), np.load(sys.argv[3]) as data:
    dual = sq.c_svc(da.from_array(data["X"], chunks=(4000, -1)), data["y"], sq.RBF(0.25), 10)
    dual.solve(checkpoint=sys.argv[2], callback=die)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_driver_resumes(client, tmp_path):
    saved, data = tmp_path / "alpha.npz", tmp_path / "data.npz"
    np.savez(data, X=X, y=Y)
    driver = subprocess.run([sys.executable, "-c", KILLED_DRIVER, client.scheduler.address, saved, data])
    assert driver.returncode == -signal.SIGKILL
    with pytest.raises(sq.InputError, match="other data or parameters"):
        sq.c_svc(spread(X[::-1]), Y, KERNEL, 10).solve(checkpoint=saved)
    resumed = sq.c_svc(spread(X), Y, KERNEL, 10).solve(checkpoint=saved)
    assert resumed.history[0].objective < 0
    same_function(resumed, sq.c_svc(X, Y, KERNEL, 10).solve())


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_worker_is_survived(client):
    victims = [next(iter(client.run(os.getpid).values()))]

    def kill(progress):
        if progress.iterations and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    solution = sq.c_svc(spread(X), Y, KERNEL, 10).solve(callback=kill)
    assert not victims
    same_function(solution, sq.c_svc(X, Y, KERNEL, 10).solve())
    client.wait_for_workers(2)
