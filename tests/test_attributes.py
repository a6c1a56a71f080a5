"""What a fitted estimator holds: enough to reproduce its decision function, and nothing else of the training."""

import pickle
from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp
import skops.io
from problems import blobs, close, clusters, wave
from sklearn import svm
from sklearn.base import clone

import svmqp as sq

TASKS = {
    "two classes": (sq.SVC(), blobs()),
    "pairs": (sq.SVC(decision_function_shape="ovo"), clusters(80, 4)),
    "nu pairs": (sq.NuSVC(nu=0.7, decision_function_shape="ovo"), clusters()),
    "against the rest": (sq.SVC(multiclass="ovr", decision_function_shape="ovo"), clusters()),
    "crammer singer": (sq.SVC(multiclass="crammer_singer"), clusters(45)),
    "svr": (sq.SVR(), wave()),
    "nu svr": (sq.NuSVR(), wave()),
    "one class": (sq.OneClassSVM(), (blobs()[0] + 2, None)),
}


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X).reshape(X.shape[0], -1)


def by_formula(model, K):
    """scikit-learn's formula, from the kernel's values at the support vectors."""
    coef = dense(model.dual_coef_)
    if len(getattr(model, "classes_", ())) < 3 or model.multiclass != "ovo":
        return K @ coef.T + model.intercept_
    own = np.split(np.arange(K.shape[1]), model.n_support_.cumsum()[:-1])
    pairs = combinations(range(len(own)), 2)
    sums = [K[:, own[i]] @ coef[j - 1, own[i]] + K[:, own[j]] @ coef[i, own[j]] for i, j in pairs]
    return np.transpose(sums) + model.intercept_


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "kernel", [sq.RBF(0.5), sq.Sigmoid(0.3, -0.1), 2 * sq.Linear(), sq.RBF() + sq.Linear()], ids=str
)
@pytest.mark.parametrize("task", TASKS)
def test_the_attributes_reproduce_the_decision_function(task, kernel, layout):
    model, (X, y) = TASKS[task]
    X, weights = X + 200 * bool(kernel.linear_part) * (y is not None), np.resize([1.0, 2, 1, 1, 1, 1, 0], len(X))
    model = clone(model).set_params(kernel=kernel).fit(layout(X), y, weights)
    assert np.array_equal(dense(model.support_vectors_), X[model.support_]) and weights[model.support_].all()
    assert model.n_support_.sum() == len(model.support_)
    assert sp.issparse(model.dual_coef_) == sp.issparse(model.support_vectors_) == (layout is sp.csr_array)
    close(by_formula(model, kernel(X + 0.1, model.support_vectors_)), values(model, X + 0.1), 1e-6)
    if hasattr(model, "coef_"):
        assert sp.issparse(model.coef_) == sp.issparse(model.dual_coef_)
        close(X @ dense(model.coef_).T + model.intercept_, values(model, X), 1e-6)


@pytest.mark.parametrize(
    "kernel", [sq.RBF(0.5), sq.Sigmoid(0.3, -0.1), sq.RBF(0.5) - 0.02 * sq.Polynomial(0)], ids=["psd", "not", "shifted"]
)
@pytest.mark.parametrize("task", TASKS)
def test_the_attributes_of_a_precomputed_kernel(task, kernel):
    model, (X, y) = TASKS[task]
    model, K = clone(model).set_params(kernel="precomputed").fit(kernel(X), y), kernel(X + 0.1, X)
    close(by_formula(model, K[:, model.support_]), values(model, K))


@pytest.mark.parametrize("kernel, constant", [(sq.RBF(0.5), True), (sq.Linear(), False)])
@pytest.mark.parametrize("shift", [0, 200])
def test_the_attributes_of_a_ball(kernel, constant, shift):
    X = blobs()[0] + shift
    model = sq.SVDD(kernel=kernel, nu=0.2).fit(X)
    sums = kernel(X, model.support_vectors_) @ model.dual_coef_[0] - (0 if constant else kernel.diag(X) / 2)
    close(sums + model.intercept_, model.decision_function(X))
    close(sums - model.offset_, model.decision_function(X))
    close(sums, model.score_samples(X))


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
def test_pairs_have_scikit_learns_signs_and_the_model_keeps_its_own(layout):
    (X, y), options = clusters(80, 4), {"kernel": "linear", "tol": 1e-9, "decision_function_shape": "ovo"}
    ours, theirs = (library.SVC(**options).fit(layout(X), y) for library in (sq, svm))
    for name in "coef_", "intercept_", "dual_coef_", "support_vectors_":
        assert type(getattr(ours, name)) is type(getattr(theirs, name))
        close(dense(getattr(ours, name)), dense(getattr(theirs, name)), 1e-4)
    close(ours.decision_function(X), theirs.decision_function(X), 1e-4)
    close(ours.model_.problem_values(X), -ours.decision_function(X))


def test_a_refit_renews_the_attributes():
    model = sq.SVC().fit(*blobs())
    assert model.dual_coef_.shape[1] == len(model.support_vectors_)
    model.fit(*clusters())
    assert model.dual_coef_.shape == (2, len(model.support_)) and model.support_vectors_.shape[1] == 2


def easy_task(model, n):
    """Few of its rows are support vectors."""
    X, y = clusters(n, 2 + (getattr(model, "C", 0) == 2))
    X = X + 12 * np.eye(3)[y, :2]
    return X, X[:, 0] / 20 + np.random.default_rng(0).uniform(-0.05, 0.05, n) if "SVR" in repr(model) else y


KEPT = [
    sq.SVC(),
    sq.SVC(C=2, probability=True),
    sq.SVC(C=2, multiclass="ovr"),
    sq.SVR(),
    sq.SVDD(nu=0.005),
    sq.OneClassSVM(nu=0.005),
    sq.SVCCV([1], cv=2),
    sq.SVRCV([1], cv=2),
]


@pytest.mark.parametrize("model", KEPT, ids=repr)
def test_a_pickle_keeps_the_model_and_the_verdict_alone(model):
    X, y = easy_task(model, 6000)
    model = clone(model).fit(X, y)
    copied = pickle.loads(pickle.dumps(pickle.loads(stored := pickle.dumps(model))))
    assert len(stored) < 6000  # less than a byte a row
    assert (copied.kkt_.ok, copied.kkt_.violation, copied.kkt_.gap) == (True, model.kkt_.violation, model.kkt_.gap)
    assert repr(copied.kkt_) == repr(model.kkt_) and type(model.kkt_).__name__.startswith("Certificate")
    assert np.array_equal(values(copied, X), values(model, X))


@pytest.mark.parametrize("data", [blobs(), clusters()], ids=["two classes", "three"])
def test_a_warm_start_after_a_pickle(data):
    model = pickle.loads(pickle.dumps(sq.SVC(warm_start=True).fit(*data)))
    close(values(model.set_params(C=3).fit(*data), data[0]), values(sq.SVC(C=3).fit(*data), data[0]))


@pytest.mark.parametrize("model", [sq.SVC(C=2, probability=True), sq.SVR(), sq.SVCCV([1], cv=2)], ids=repr)
def test_skops_stores_an_estimator(model):
    X, y = easy_task(model, 60)
    stored = skops.io.dumps(model := clone(model).fit(X, y))
    copied = skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored))
    assert copied.kkt_.ok and np.array_equal(values(copied, X), values(model, X))


@pytest.mark.parametrize("kernel", ["rbf", "linear", "sigmoid", "precomputed"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_fitted_estimator_outlives_its_data(kernel, classes):
    X, y = clusters(60, classes)
    X = sq.RBF()(X) if kernel == "precomputed" else X
    given, labels, weights = X.copy(), y.copy(), np.ones(60)
    model, expected = sq.SVC(kernel=kernel).fit(given, labels, weights), sq.SVC(kernel=kernel).fit(X, y)
    given[:], labels[:], weights[:] = np.nan, 0, 0
    assert np.array_equal(values(model, X), values(expected, X)) and repr(model.kkt_) == repr(expected.kkt_)
    for name in "support_vectors_", "dual_coef_", "intercept_":
        assert np.array_equal(getattr(model, name), getattr(expected, name))
