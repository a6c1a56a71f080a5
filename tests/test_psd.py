"""Which Gram matrices are projected, which are not, and what becomes of a false claim of PSD."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import blobs, close, clusters, example, fresh
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import svmqp as sq
from svmqp.compute import jit
from svmqp.gram import centred
from svmqp.gram.scan import scan
from svmqp.support import memory

X, Y = blobs(120)


def single_rbf(A, B, gamma=0.3):
    """As it is usually written for speed, with all of its cancellation."""
    A, B = np.asarray(A, np.float32), np.asarray(B, np.float32)
    return np.exp(np.float32(-gamma) * ((A * A).sum(1)[:, None] - 2 * A @ B.T + (B * B).sum(1)))


WINE, CANCER = load_wine().data, load_breast_cancer().data[::3]
ROUNDED = {
    "rbf": lambda: sq.RBF(0.05)(X).astype(np.float32),
    "rbf as float64 again": lambda: sq.RBF(0.05)(X).astype(np.float32).astype(float),
    "rbf in a frame": lambda: pd.DataFrame(sq.RBF(0.05)(X).astype(np.float32)),
    "float16": lambda: sq.RBF(0.05)(X).astype(np.float16),
    "linear": lambda: X.astype(np.float32) @ X.astype(np.float32).T,
    "cubic": lambda: (X.astype(np.float32) @ X.astype(np.float32).T + 1) ** 3,
    "wine": lambda: single_rbf(WINE, WINE, 1e-4),
    "narrow wine": lambda: single_rbf(WINE, WINE, 1e-3),
    "cancer": lambda: single_rbf(CANCER, CANCER, 1e-4),
    "off centre": lambda: single_rbf(X + 30, X + 30, 0.1),
}


@pytest.mark.parametrize("psd", [False, True])
@pytest.mark.parametrize("name", ROUNDED)
def test_rounding_alone_is_neither_refused_nor_projected(name, psd):
    K = ROUNDED[name]()
    y = np.resize(Y, len(K))
    solution = sq.c_svc(K, y, sq.Precomputed(psd)).solve("smo")
    assert psd or solution.dual.gram.projection.basis is None
    assert len(solution.model.w.coef) == len(solution.support)
    even = np.add(K, K.T, dtype=float) / 2
    close(solution.decision_values, SVC(kernel="precomputed", tol=1e-7).fit(even, y).decision_function(even), 2e-2)
    assert sq.check_kernel(sq.Precomputed(), K).psd and not len(sq.project_psd(K).removed)


@pytest.mark.parametrize("solver", ["osqp", "clarabel", "smo"])
@pytest.mark.parametrize("kernel", [single_rbf, 0.3 * sq.Custom(single_rbf) + sq.Linear()], ids=["alone", "in a sum"])
def test_a_function_may_compute_in_float32(kernel, solver):
    solution = sq.c_svc(X[:, :2], Y, kernel, C=10).solve(solver)
    exact = sq.RBF(0.3) if kernel is single_rbf else 0.3 * sq.RBF(0.3) + sq.Linear()
    assert solution.kkt.ok and solution.dual.gram.projection.basis is None
    close(solution.decision_values, sq.c_svc(X[:, :2], Y, exact, C=10).solve("smo").decision_values, 1e-3)


def spoiled(K, size):
    """K with an eigenvalue of about −size, in a direction that sums to zero."""
    direction = np.linalg.eigh(K)[1][:, 0]
    direction -= direction.mean()
    return K - size * np.outer(direction, direction) / (direction @ direction)


@pytest.mark.parametrize("dtype, size", [(np.float32, 1e-3), (np.float64, 1e-9)])
def test_a_small_negative_eigenvalue_that_is_no_rounding_is_removed(dtype, size):
    K = spoiled(sq.RBF(0.05)(X), size).astype(dtype)
    assert sq.c_svc(K, Y, sq.Precomputed()).gram.projection.removed[0] == pytest.approx(-size, rel=0.01)


def test_one_huge_point_excuses_nothing_among_the_others():
    K = np.pad(sq.Sigmoid(1, -1)(X), (0, 1)).astype(np.float32)
    K[-1, -1] = 1e9
    assert sq.project_psd(K).removed[0] < -1


@pytest.mark.parametrize("psd", [False, True])
@pytest.mark.parametrize("dtype, size", [(np.float32, 1e-3), (np.float64, 1e-5)])
@pytest.mark.parametrize("n", [120, 301])
@pytest.mark.parametrize("where", ["one entry", "the last row", "a triangle"])
def test_an_asymmetry_that_is_no_rounding_is_refused(where, n, dtype, size, psd):
    points, y = blobs(n)
    K = sq.RBF(0.05)(points).astype(dtype)
    K[{"one entry": (3, 70), "the last row": (-1, -2), "a triangle": np.triu_indices(n, 1)}[where]] -= size
    with pytest.raises(sq.InputError, match="not symmetric"):
        sq.c_svc(K, y, sq.Precomputed(psd))


@pytest.mark.parametrize("psd", [False, True])
@pytest.mark.parametrize("value, word", [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")])
@pytest.mark.parametrize("row, column", [(3, 250), (250, 3), (7, 7)])
def test_a_gap_in_a_precomputed_matrix_is_named(row, column, value, word, psd):
    points, y = blobs(300)
    K = sq.RBF()(points)
    K[row, column] = value
    with pytest.raises(sq.InputError, match=f"{word} at row {row}, column {column}"):
        sq.c_svc(K, y, sq.Precomputed(psd))


def minus_distances(A, B):
    """The linear kernel, wherever the coefficients sum to zero."""
    return -cdist(A, B, "sqeuclidean") / 2


@pytest.mark.parametrize("solver", ["smo", "osqp"])
@pytest.mark.parametrize("form", ["c_svc", "hard_margin", "squared_hinge", "nu_svc", "nu_svr", "quantile_svr"])
def test_a_conditionally_psd_kernel_gives_its_own_optimum(form, solver):
    problem = example(form, kernel=sq.Linear()).but(weights=np.arange(60.0) % 5)
    problem = problem.but(X=problem.X + 2)
    found, linear = problem.but(kernel=minus_distances).dual().solve(solver), problem.dual().solve(solver)
    assert found.kkt.ok and found.dual.gram.projection.conditional
    assert found.objective == pytest.approx(linear.objective, rel=1e-8, abs=1e-9)
    close(found.model.decision_function(fresh()), linear.model.decision_function(fresh()), 1e-6)
    close(found.decision_values, linear.decision_values, 1e-6)
    close(found.decision_values, minus_distances(problem.X, problem.X) @ found.coef + found.intercept, 1e-8)
    assert len(found.model.w.coef) == len(found.support)


@pytest.mark.parametrize("build", [sq.one_vs_one, sq.one_vs_rest])
@pytest.mark.parametrize("solver", ["smo", "osqp"])
def test_several_classes_with_a_conditionally_psd_kernel(build, solver):
    points, y = clusters(120, 4)
    found, linear = (build(points + 3, y, kernel).solve(solver).model for kernel in (minus_distances, sq.Linear()))
    close(found.problem_values(fresh(2)), linear.problem_values(fresh(2)), 1e-6)


def test_a_pair_of_classes_is_judged_by_itself():
    points, y = clusters()
    K, pair = minus_distances(points, points), y < 2
    K[2, 2] = -50  # in class 2
    duals = sq.one_vs_one(K, y, sq.Precomputed()).duals
    assert duals[0, 2].gram.projection.basis is not None
    solution = duals[0, 1].solve("smo")
    close(solution.model.decision_function(K[pair]), sq.c_svc(points[pair], y[pair]).solve("smo").decision_values, 1e-6)


@pytest.mark.parametrize("K", [additive_chi2_kernel(np.abs(X)), -cdist(X, X), sq.RBF()(X) - 3], ids=["χ²", "−d", "RBF"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_conditionally_psd_matrices_agree_with_libsvm(K, dtype):
    K = K.astype(dtype)
    ours, theirs = sq.SVC(kernel="precomputed").fit(K, Y), SVC(kernel="precomputed", tol=1e-8).fit(K, Y)
    close(ours.decision_function(K), theirs.decision_function(K), 1e-4)
    close(ours.intercept_, theirs.intercept_, 1e-4)
    eigenvalues = np.linalg.eigvalsh(sq.c_svc(K, Y, sq.Precomputed()).gram.matrix)
    assert eigenvalues[0] > -10 * np.finfo(dtype).eps * eigenvalues[-1]


@pytest.mark.parametrize("K", [-cdist(X, X), sq.RBF()(X) - 3], ids=["−d", "RBF"])
def test_where_a_constant_suffices_the_multiplier_is_still_b(K):
    dual = sq.c_svc(K, Y, sq.Precomputed())
    intercept = dual.solve("smo").intercept
    dual.problem.solve("CLARABEL")
    assert dual.constraints["balance"].dual_value == pytest.approx(intercept, abs=1e-5)


def test_without_the_equality_a_conditionally_psd_kernel_is_projected():
    for dual in sq.c_svc(X, Y, minus_distances, intercept=False), sq.one_class(X, minus_distances):
        assert dual.gram.projection.removed[0] < -1
    with pytest.raises(sq.InputError, match="not PSD"):
        sq.svdd(X, minus_distances)


@given(st.integers(0, 1000), st.sampled_from([minus_distances, sq.Sigmoid(1, -1), lambda A, B: -cdist(A, B)]))
def test_any_dense_gram_is_psd_and_matches_its_model(seed, kernel):
    rng = np.random.default_rng(seed)
    points, weights = rng.normal(size=(30, 2)), np.r_[1, 1, rng.integers(0, 3, 28)]
    gram, live, every = sq.c_svc(points, Y[:30], kernel, sample_weight=weights).gram, weights > 0, np.arange(30)
    c = live * rng.normal(size=30)
    c[live] -= c[live].mean()
    assert np.linalg.eigvalsh(gram.matrix[np.ix_(live, live)])[0] > -1e-11
    close(gram.product(every, every, c), gram.matrix @ c, 1e-11)
    close(gram.function(c)(points) + gram.offset(c), gram.matrix @ c, 1e-10)
    assert (gram.magnitude(every, every, c) >= np.abs(gram.matrix) @ np.abs(c) - 1e-11).all()


@pytest.mark.parametrize("engine", ["always", "never"])
def test_a_scan_agrees_with_the_survey(engine):
    K = sq.Linear()(blobs(303)[0])
    with jit.policy(engine):
        first, bounded = scan(K, None), scan(K, 1.001 * K.diagonal())
        K[300, 301] = K[301, 300] = 1.01 * (K[300, 300] * K[301, 301]) ** 0.5
        second = scan(K, 1.001 * K.diagonal())
    assert first.survey == (K.diagonal().max(), 0, 1) and bounded.survey is not None and second.survey is None
    assert first.signature == bounded.signature != second.signature


def test_a_grid_search_proves_each_matrix_once(monkeypatch):
    points, y = blobs(400, seed=5)
    K, sizes, cholesky = sq.RBF()(points), [], centred.cholesky
    monkeypatch.setattr(centred, "cholesky", lambda K, *rest: sizes.append(len(K)) or cholesky(K, *rest))
    GridSearchCV(sq.SVC(kernel="precomputed"), {"C": [0.1, 1, 10]}, cv=4).fit(K, y)
    assert sizes == [300] * 4 + [400]
    K[5, 9] = K[9, 5] = 1.5  # the same array is now another matrix
    assert len(sq.c_svc(K, y, sq.Precomputed()).gram.projection.removed)


@pytest.mark.parametrize("kernel, copies", [(sq.Sigmoid(1, -1), 4), (sq.Custom(minus_distances), 1.5)], ids=["K₊", "K"])
def test_too_little_memory_is_refused_before_the_matrix_is_computed(kernel, copies, monkeypatch):
    points, y = blobs(15_000)
    monkeypatch.setattr(memory, "memory_at_hand", lambda: copies * 8 * 15_000**2)
    with pytest.raises(sq.InputError, match=r"PSD projection.* GB of memory.* is at hand.*psd=True"):
        sq.c_svc(points, y, kernel)


class Wishful(sq.Kernel):
    psd = True

    def formula(self, pair):
        return np.exp(-pair.sqdist) - 0.5 * np.exp(-0.1 * pair.sqdist)


def test_only_a_users_word_is_taken_on_trust():
    declared = sq.Custom(sq.RBF(), psd=True)
    for kernel in declared, 2 * declared + sq.Linear(), declared.normalized().on([0, 1]):
        assert sq.c_svc(X, Y, kernel).gram.psd_on_trust
    for kernel in sq.RBF() + sq.Linear(), sq.Custom(sq.RBF()), sq.Matern(0.7), sq.Sigmoid():
        assert not sq.c_svc(X, Y, kernel).gram.psd_on_trust
    with pytest.raises(sq.InputError, match="declared PSD"):
        sq.c_svc(X, Y, Wishful())


@pytest.mark.parametrize("entries, value", [(np.s_[501, 501], -0.1), (([3, 502], [502, 3]), 1.05)])
def test_a_bad_diagonal_or_minor_is_found_anywhere(entries, value):
    points, y = blobs(700)
    K = sq.RBF()(points)
    K[entries] = value
    with pytest.raises(sq.InputError, match="declared PSD"):
        sq.c_svc(K, y, sq.Precomputed(psd=True))


@pytest.mark.parametrize("as_function", [False, True])
def test_a_false_claim_is_found_among_the_support_vectors(as_function):
    points, y = blobs(700)
    K, trio = sq.RBF()(points), np.array([101, 203, 305])  # no sample holds them all, and each minor is sound
    K[np.ix_(trio, trio)] = 1.9 * np.eye(3) - 0.9
    rows, function = np.arange(700), sq.Custom(lambda A, B: K[np.ix_(A, B)], psd=True)
    dual = sq.c_svc(rows, y, function) if as_function else sq.c_svc(K, y, sq.Precomputed(psd=True))
    dual.gram.test_psd(rows[:100])
    with pytest.raises(sq.InputError, match="declared PSD"):
        dual.solve("smo")
