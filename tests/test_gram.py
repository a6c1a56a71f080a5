import hashlib
import pickle
import tracemalloc
from dataclasses import dataclass, replace

import judge
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from problems import blobs, close, example, fresh

import svmqp as sq
from svmqp.gram.cache import RowCache
from svmqp.gram.choose import far_origin
from svmqp.gram.rows import add_rows
from svmqp.support import memory

X, Y = blobs(70)
GRAMS = {
    "lazy": (sq.RBF(0.3), np.asarray, "Computed"),
    "lazy sparse": (sq.RBF(0.3), sp.csr_array, "Computed"),
    "stored": (sq.RBF(0.3), np.asarray, "Stored"),
    "stored sparse": (sq.RBF(0.3), sp.csr_array, "Stored"),
    "linear factor": (sq.Linear(), np.asarray, "Factored"),
    "sparse factor": (sq.Linear(), sp.csr_array, "Factored"),
    "polynomial factor": (sq.Polynomial(2, 1, 1), np.asarray, "Factored"),
    "projected": (sq.Sigmoid(1, -1), np.asarray, "Explicit"),
    "sum of parts": (2 * (sq.RBF(0.3).on([0, 1, 2]) + sq.Linear().on([2, 1, 0])), np.asarray, "Combined"),
    "product of parts": (2 * (sq.RBF(0.3).on([0, 1, 2]) * sq.Linear().on([2, 1, 0])), sp.csr_array, "Combined"),
    "function": (sq.Custom(lambda A, B: (A @ B.T + 1) ** 2, psd=True), np.asarray, "Called"),
}


@pytest.mark.parametrize("name", GRAMS)
def test_contract(name, request):
    kernel, layout, kind = GRAMS[name]
    if kind in ("Computed", "Combined"):
        request.getfixturevalue("nothing_stored")
    points, rng = X * (np.abs(X) > 1), np.random.default_rng(0)
    whole = {"sum of parts": 2 * (sq.RBF(0.3) + sq.Linear()), "product of parts": 2 * sq.RBF(0.3) * sq.Linear()}
    dual, K = (
        sq.c_svc(layout(points), Y, kernel),
        example().but(X=points, kernel=whole.get(name, kernel)).K.astype(float),
    )
    gram = dual.gram
    assert type(gram.source).__name__ == kind
    rows, columns, c = rng.integers(0, len(K), 90), rng.permutation(len(K))[:65], rng.normal(size=len(K))
    part = K[np.ix_(rows, columns)]
    close(gram.matrix, K, 1e-9)
    close(gram.diagonal, K.diagonal(), 1e-9)
    close(gram.block(rows, columns), part, 1e-9)
    close(gram.product(rows, columns, c[:65]), part @ c[:65], 1e-9)
    assert (gram.magnitude(rows, columns, c[:65]) >= np.abs(part) @ np.abs(c[:65]) - 1e-9).all()
    close(gram.function(c)(points), K @ c, 1e-8)
    close(gram.rough(np.arange(70)).product(rows, columns, c[:65]), part @ c[:65], 1e-3)
    if gram.factor is not None:
        close(judge.dense(gram.factor @ gram.factor.T), K, 1e-9)


def test_the_projection_records_what_it_removed():
    projection = sq.project_psd([[1, 2], [2, 1]])
    close(projection.matrix, np.full((2, 2), 1.5), 1e-14)
    close(projection.removed, [-1], 1e-14)
    close([projection.distance, projection.negative_share], [1, 0.25], 1e-14)


def test_a_psd_matrix_is_left_alone():
    K = 1e6 * X @ X.T
    projection = sq.project_psd(K)
    assert np.array_equal(projection.matrix, (K + K.T) / 2) and not len(projection.removed)


def test_new_points_go_through_the_projector():
    problem, Z = example(kernel=sq.Sigmoid(1, -1)), fresh()
    solution = problem.dual().solve()
    projector = judge.clipped(judge.kernel_matrix(problem.kernel, problem.X))[1]
    raw = judge.kernel_matrix(problem.kernel, Z, problem.X).astype(float)
    close(solution.model.decision_function(Z), raw @ projector @ (solution.alpha * problem.y) + solution.intercept)
    assert "PSD projection removed" in repr(solution)


@pytest.mark.parametrize("kernel", [sq.RBF(0.3), sq.Linear(), sq.Sigmoid(1, -1)], ids=repr)
def test_a_precomputed_kernel_equals_its_formula(kernel):
    model = sq.c_svc(kernel(X), Y, sq.Precomputed()).solve().model
    close(model.decision_function(kernel(fresh(), X)), sq.c_svc(X, Y, kernel).solve().model.decision_function(fresh()))


def test_only_rows_with_weight_are_projected():
    problem = example(kernel=sq.Sigmoid(1, -1)).but(weights=np.arange(60.0) % 3)
    solution, kept = problem.dual().solve(), problem.weights > 0
    found = problem.rows(kept).verdict(solution.alpha[kept])
    assert found.optimal()
    close(solution.model.decision_function(problem.X[kept]), found.f)


def test_a_huge_sparse_matrix_is_never_made_dense():
    points = X * (np.abs(X) > 0.5)
    narrow = sp.csr_array(points)
    wide = sp.csr_array((narrow.data, narrow.indices * 700_000_000, narrow.indptr), (70, 2_000_000_000))
    problem = example().but(X=points, y=Y)
    assert problem.verdict(problem.but(X=wide).dual().solve("smo").alpha).optimal()


def test_a_row_cache_serves_blocks_of_repeated_rows(nothing_stored):
    X = np.random.default_rng(0).normal(size=(500, 200))[np.arange(1000) % 500]
    qp = sq.c_svc(X, np.arange(1000) < 50, sq.RBF(0.01)).formulation.qp
    rough = replace(qp, gram=qp.gram.rough(qp.distinct[0]))
    assert isinstance(rough.gram, RowCache) and qp.gram.copies is not None
    rough.curvature(np.ones(1000))  # stores the rows
    chosen = np.arange(0, 1000, 7)
    close(rough.subset(chosen).hessian(), sq.RBF(0.01)(X[chosen]), 1e-5)


def test_a_stored_gram_is_computed_on_first_use_and_not_pickled():
    dual = sq.c_svc(np.random.default_rng(0).normal(size=(600, 100)), np.arange(600) % 2, sq.RBF(0.01))
    assert dual.gram.source._entries is None
    alpha = dual.solve("smo").alpha
    assert len(saved := pickle.dumps(dual)) < dual.gram.source.entries.nbytes / 2
    assert pickle.loads(saved).certify(alpha).ok


def wide_problem(n=2500):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, 200)), rng.random(n) < 0.1, sq.RBF(0.005)


@pytest.mark.parametrize("megabytes", [0, 2, 100])
def test_a_cache_keeps_to_its_limit(megabytes):
    dual = sq.c_svc(*wide_problem())
    dual.gram.limit_cache(megabytes)
    rows, c = np.arange(2500), np.random.default_rng(1).normal(size=2500)
    cache = dual.gram.rough(rows)
    expected = dual.gram.product(rows, rows, c)
    close(cache.product(rows, rows, c), expected, 1e-4)
    close(cache.product(rows[:500], rows, c), expected[:500], 1e-4)
    held = cache.shelf.rows.nbytes + (cache._inner.shelf.rows.nbytes if cache._inner else 0)
    assert 0.9 * min(megabytes * 2**20, 4 * 2500**2) <= held <= megabytes * 2**20


def test_a_limit_decides_whether_a_matrix_is_stored():
    dual = sq.c_svc(*wide_problem(600))
    objective = dual.solve("smo").objective
    assert type(dual.gram.source).__name__ == "Stored"
    dual.gram.limit_cache(1)
    assert type(dual.gram.source).__name__ == "Cached"
    assert dual.solve("smo").objective == pytest.approx(objective, rel=1e-10)


@pytest.mark.parametrize("share, distance, kind", [(0.5, 0, "Stored"), (0.5, 6, "Cached"), (0.03, 0, "Cached")])
def test_wide_rows_are_stored_whole_if_most_will_be_support_vectors(share, distance, kind):
    points, _, kernel = wide_problem()
    y = np.arange(2500) < share * 2500
    points[y, 0] += distance
    dual = sq.c_svc(points, y, kernel)
    assert type(dual.gram.source).__name__ == kind
    assert (len(dual.solve("smo", 1e-3).support) > 1250) == (kind == "Stored")


def test_storing_and_caching_shrink_to_the_memory_at_hand(monkeypatch):
    monkeypatch.setattr(memory, "_ALWAYS_GRANTED", 0)
    monkeypatch.setattr(memory, "memory_at_hand", lambda: 4_000_000)
    dual = sq.c_svc(*wide_problem(1000))
    assert 0 < dual.gram.rough(np.arange(1000)).shelf.rows.nbytes <= 1_000_000
    assert dual.solve("smo").kkt.ok


def test_a_cache_stops_growing_when_others_take_the_memory(monkeypatch):
    at_hand = [10**9]
    monkeypatch.setattr("svmqp.gram.room._WATCHED_BYTES", 10**6)
    monkeypatch.setattr("svmqp.gram.room.memory_at_hand", lambda: at_hand[0])
    gram, rows = sq.c_svc(*wide_problem()).gram, np.arange(2500)
    cache = gram.rough(rows)
    cache.product(rows, rows[:300], np.ones(300))
    at_hand[0] = 4 * 10**8
    close(cache.product(rows, rows[:900], np.ones(900)), gram.product(rows, rows[:900], np.ones(900)), 1e-3)
    assert 300 <= cache.shelf.used < 450


@pytest.mark.parametrize("threads", [1, 3, 8])
def test_sums_of_stored_rows_do_not_depend_on_the_threads(threads, monkeypatch):
    rng = np.random.default_rng(0)
    K, coef, rows = rng.normal(size=(1500, 1501)), rng.normal(size=1400), rng.permutation(1500)[:1400]
    usual = add_rows(K, 1499, rows, coef)
    monkeypatch.setattr("svmqp.gram.rows.thread_count", lambda: threads)
    assert np.array_equal(add_rows(K, 1499, rows, coef), usual)
    close(usual, coef @ K[rows, :1499], 1e-11)


def test_a_linear_model_of_hashed_features_takes_no_memory_by_the_width():
    points = np.c_[X * (np.abs(X) > 0.5), 50 + X[:, 0]]
    narrow = sp.csr_array(points)
    wide = sp.csr_array((narrow.data, narrow.indices * 600_000_000, narrow.indptr), (70, 2_000_000_000))
    tracemalloc.start()
    values = [sq.c_svc(wide, Y, k).solve("smo").model.decision_function(wide) for k in (None, sq.Linear().on([0]))]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e8
    for found, used in zip(values, (points, points[:, :1])):
        close(found, sq.c_svc(used, Y).solve("smo").decision_values, 1e-6)


FORMS = {
    "array": lambda A: A.copy(),
    "large array": lambda A: np.pad(A, [(0, 0), (0, 16_000)]),
    "frame": lambda A: pd.DataFrame(A.copy(), copy=False),
    "sparse": sp.csr_array,
}


@pytest.mark.parametrize(
    "kernel", [sq.RBF(0.3), sq.Precomputed(), lambda A, B: sq.RBF(0.3)(A, B)], ids=["rbf", "K", "f"]
)
@pytest.mark.parametrize("form", FORMS)
def test_a_dual_owns_its_data(form, kernel):
    precomputed = isinstance(kernel, sq.Precomputed)
    if precomputed and form == "large array":
        points, y = sq.RBF(0.3)(blobs(1100)[0]), blobs(1100)[1]
    else:
        points, y = FORMS[form](sq.RBF(0.3)(X) if precomputed else X), Y.copy()
    kept, dual = points.copy(), sq.c_svc(points, y, kernel)
    entries = points.data if form == "sparse" else points.iloc if form == "frame" else points
    entries[:], y[:] = 0, 1
    solution = dual.solve("smo")
    close(solution.model.decision_function(kept), solution.decision_values)
    assert np.ptp(solution.decision_values) > 2


def test_an_rkhs_function_and_a_projection_own_their_data():
    points, K = X.copy(), sq.RBF()(X)
    f, projection = sq.RKHSFunction(sq.RBF(), points, Y), sq.project_psd(K)
    assert not np.shares_memory(f.points, points) and not np.shares_memory(projection.matrix, K)


@dataclass(frozen=True)
class Cauchy(sq.Kernel):
    psd = True

    def formula(self, pair):
        return 1 / (1 + pair.sqdist)


@pytest.mark.parametrize(
    "form, kernel, start",
    [
        (np.asarray, sq.RBF(), "43568016bf25"),
        (sp.csr_matrix, sq.Sigmoid(), "b13145dc92d0"),
        (np.asarray, Cauchy(), "c94a6e341969"),
        (np.float32, lambda A, B: A @ B.T, "a502c3c3423d"),
        (pd.DataFrame, lambda A, B: np.asarray(A) @ np.asarray(B).T, "75a58b6943e2"),
    ],
)
def test_fingerprints_are_those_in_the_first_releases_checkpoints(form, kernel, start):
    gram = sq.c_svc(form(np.arange(60).reshape(20, 3) / 7), np.arange(20) % 2, kernel).gram
    assert hashlib.sha256(gram.fingerprint()).hexdigest().startswith(start)


def fit_on_dask(points, y):
    import dask.array as da

    return sq.c_svc(da.from_array(points, (20, -1)), y, sq.RBF(0.3)).solve("smo").objective


def test_a_fit_on_a_dask_array_may_be_a_task_of_a_worker_with_one_thread():
    distributed = pytest.importorskip("distributed")
    with distributed.Client(processes=False, n_workers=1, threads_per_worker=1, dashboard_address=None) as client:
        objective = client.submit(fit_on_dask, X, Y).result(timeout=60)
    assert objective == pytest.approx(sq.c_svc(X, Y, sq.RBF(0.3)).solve("smo").objective)


@pytest.mark.parametrize("rows", [50, 3000])
def test_a_far_feature_among_sparse_ones_is_found(rows):
    X = sp.random_array((rows, 400), density=0.02, format="lil", random_state=0)
    assert far_origin(X.tocsr()) is None
    X[:, 7] = 1e9 + np.arange(rows)[:, None] % 5
    assert np.flatnonzero(far_origin(X.tocsr())).tolist() == [7]
