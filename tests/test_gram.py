import gc
import os
import pickle
from dataclasses import replace
from types import SimpleNamespace

import judge
import numpy as np
import pytest
import scipy.sparse as sp
from problems import blobs, close, example, fresh

import svmqp as sq
from svmqp.compute import jit, tiles
from svmqp.gram.cache import RowCache

X, Y = blobs(70)
GRAMS = {
    "lazy": (sq.RBF(0.3), np.asarray, "LazyGram"),
    "lazy sparse": (sq.RBF(0.3), sp.csr_array, "LazyGram"),
    "stored": (sq.RBF(0.3), np.asarray, "StoredGram"),
    "stored sparse": (sq.RBF(0.3), sp.csr_array, "StoredGram"),
    "linear factor": (sq.Linear(), np.asarray, "FactorGram"),
    "sparse factor": (sq.Linear(), sp.csr_array, "FactorGram"),
    "polynomial factor": (sq.Polynomial(2, 1, 1), np.asarray, "FactorGram"),
    "projected": (sq.Sigmoid(1, -1), np.asarray, "DenseGram"),
}


@pytest.mark.parametrize("extended", [False, True])
@pytest.mark.parametrize("name", GRAMS)
def test_contract(name, extended, request):
    kernel, layout, kind = GRAMS[name]
    if kind == "LazyGram":
        request.getfixturevalue("nothing_stored")
    points, rng = X * (np.abs(X) > 1), np.random.default_rng(0)
    dual, K = sq.c_svc(layout(points), Y, kernel), example().but(X=points, kernel=kernel).K.astype(float)
    gram = dual.gram
    assert type(gram).__name__ == kind
    if extended:  # constraints on f at training points add combinations of those points
        weights = rng.dirichlet(np.ones(70), 2)
        gram, lift = dual.constrain(points, weights, upper=1).formulation.qp.gram, np.vstack([np.eye(70), weights])
        K = lift @ K @ lift.T
    rows, columns, c = rng.integers(0, len(K), 90), rng.permutation(len(K))[:65], rng.normal(size=len(K))
    part = K[np.ix_(rows, columns)]
    close(gram.matrix, K, 1e-9)
    close(gram.diagonal, K.diagonal(), 1e-9)
    close(gram.block(rows, columns), part, 1e-9)
    close(gram.product(rows, columns, c[:65]), part @ c[:65], 1e-9)
    assert (gram.magnitude(rows, columns, c[:65]) >= np.abs(part) @ np.abs(c[:65]) - 1e-9).all()
    close(gram.function(c)(points), (K @ c)[:70], 1e-8)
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
    qp = sq.c_svc(X, np.arange(1000) < 500, sq.RBF(0.01)).formulation.qp
    rough = replace(qp, gram=qp.gram.rough(qp.distinct[0]))
    assert isinstance(rough.gram, RowCache) and qp.gram.copies is not None
    rough.curvature(np.ones(1000))  # stores the rows
    chosen = np.arange(0, 1000, 7)
    close(rough.subset(chosen).hessian(), sq.RBF(0.01)(X[chosen]), 1e-5)


@pytest.mark.parametrize("cached", [False, True])
def test_only_a_first_compilation_is_announced(cached, tmp_path, caplog):
    if cached:
        (tmp_path / "tiles.sweep-1.nbi").touch()
        os.utime(tmp_path / "tiles.sweep-1.nbi", (os.path.getmtime(jit.__file__) + 1,) * 2)
    stats = SimpleNamespace(cache_path=str(tmp_path))
    dispatcher = SimpleNamespace(py_func=tiles.sweep.py_func, __name__=tiles.sweep.__name__, stats=stats)
    for _ in range(2):
        listener, happening = jit._FirstRun(), SimpleNamespace(data={"dispatcher": dispatcher})
        listener.on_start(happening)
        listener.on_end(happening)
        assert gc.isenabled()
    assert caplog.text.count("is compiling") == (not cached)


def test_a_stored_gram_is_computed_on_first_use_and_not_pickled():
    dual = sq.c_svc(np.random.default_rng(0).normal(size=(600, 100)), np.arange(600) % 2, sq.RBF(0.01))
    assert dual.gram._entries is None
    alpha = dual.solve("smo").alpha
    assert len(saved := pickle.dumps(dual)) < dual.gram.entries.nbytes / 2
    assert pickle.loads(saved).certify(alpha).ok
