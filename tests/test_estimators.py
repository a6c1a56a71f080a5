import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from problems import ESTIMATORS, blobs, close, clusters, example, fresh, wave
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info

import svmqp as sq

ALL = ESTIMATORS | {"svdd": "SVDD"}
X, Y = blobs()
Z = fresh()


def values(model, Z=Z):
    return getattr(model, "decision_function", model.predict)(Z)


NU_IS_INFEASIBLE = "its weights leave a class with less than nu / 2 of a pair's total, so there is no ν-SVC to fit"
EXPECTED_FAILURES = {
    "NuSVC": {
        "check_class_weight_classifiers": NU_IS_INFEASIBLE,
        "check_sample_weight_equivalence_on_dense_data": NU_IS_INFEASIBLE,
        "check_sample_weight_equivalence_on_sparse_data": NU_IS_INFEASIBLE,
    }
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        *(getattr(sq, name)() for name in ALL.values()),
        sq.SVC(multiclass="ovr"),
        sq.SVCCV([1.0], cv=2),
        sq.SVRCV([1.0], cv=2),
    ],
    ids=repr,
)
def test_check_estimator(model):
    results = check_estimator(model, on_fail=None)
    assert len(results) > 40
    failed = {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}
    assert failed.keys() == EXPECTED_FAILURES.get(type(model).__name__, {}).keys(), failed
    assert all(isinstance(error, sq.InfeasibleError) for error in failed.values())


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("form", ESTIMATORS)
def test_defaults_and_attributes_are_scikit_learns(form, kernel):
    problem = example(form, 61)
    ours, theirs = (getattr(library, ESTIMATORS[form])(kernel=kernel) for library in (sq, svm))
    defaults = {name: value for name, value in theirs.get_params().items() if value != "deprecated"} | {
        "cache_size": None
    }
    assert defaults.items() <= ours.get_params().items()
    ours.fit(problem.X, problem.y), theirs.set_params(tol=1e-9).fit(problem.X, problem.y)
    assert ours.kkt_.ok and ours.kkt_.violation < 1e-8
    fitted = "support_", "support_vectors_", "n_support_", "intercept_", "dual_coef_", "coef_", "offset_", "classes_"
    for name in fitted:
        assert hasattr(ours, name) == hasattr(theirs, name)
        if hasattr(ours, name):
            np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-3, 1e-3, err_msg=name)
    np.testing.assert_allclose(values(ours), values(theirs), 1e-4, 1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian"])
@pytest.mark.parametrize("form", ALL)
def test_weights_equal_repeated_rows(form, kernel):
    problem, counts = example(form), np.random.default_rng(3).integers(0, 4, 60)
    repeated, model = problem.rows(np.repeat(np.arange(60), counts)), getattr(sq, ALL[form])(kernel=kernel)
    weighted = clone(model).fit(problem.X, problem.y, counts)
    close(values(weighted), values(model.fit(repeated.X, repeated.y)))
    assert counts[weighted.support_].all() and np.array_equal(weighted.support_vectors_, problem.X[weighted.support_])


@pytest.mark.parametrize("form", ALL)
def test_every_kind_of_input_gives_one_model(form):
    problem, make, kernel = example(form), getattr(sq, ALL[form]), sq.RBF(0.3)
    model = make(gamma=0.3).fit(problem.X, problem.y)
    assert np.array_equal(values(pickle.loads(pickle.dumps(model))), values(model))
    for given, convert in [
        (kernel, np.asfortranarray),
        (kernel, sp.csc_matrix),
        (kernel, np.ndarray.tolist),
        (kernel, lambda A: pd.DataFrame(A, columns=list("abc"))),
        (lambda A, B: kernel(A, B), np.asarray),
        ("precomputed", lambda A: kernel(A, problem.X)),
    ]:
        close(values(make(kernel=given).fit(convert(problem.X), problem.y), convert(Z)), values(model))


@pytest.mark.parametrize(
    "labels",
    [[False, True], ["cat", "dog"], [b"a", b"b"], [0.5, 1.5], [2**62, 2**62 + 1], np.array([0, 255], np.uint8)],
    ids=str,
)
def test_any_two_labels(labels):
    model, expected = sq.SVC().fit(X, np.take(labels, Y > 0)), values(sq.SVC().fit(X, Y))
    close(values(model), expected)
    assert np.array_equal(model.predict(Z), np.take(labels, expected > 0))


def test_columns_are_checked_by_name():
    frame = pd.DataFrame(X, columns=list("abc"))
    model = sq.SVC().fit(frame, pd.Series(np.where(Y > 0, "u", "v"), dtype="category"))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["c", "b", "a"]])


def test_a_kernel_on_a_table_gets_its_columns_in_the_order_of_training():
    frame = pd.DataFrame(X, columns=list("abc"))
    model = sq.SVC(kernel=lambda A, B: np.outer(A.iloc[:, 0], B.iloc[:, 0])).fit(frame, Y)
    close(
        values(model, frame[list("cba")].assign(d="text")), values(sq.SVC(kernel="linear").fit(X[:, :1], Y), X[:, :1])
    )


def test_a_grid_search_in_processes_reaches_the_kernel():
    gammas, scaler = [1e-3, 0.3, 300], StandardScaler()
    ours = GridSearchCV(make_pipeline(scaler, sq.SVC(kernel=sq.RBF())), {"svc__kernel__gamma": gammas}, n_jobs=2, cv=3)
    theirs = GridSearchCV(make_pipeline(scaler, svm.SVC(tol=1e-9)), {"svc__gamma": gammas}, cv=3)
    scores = ours.fit(X, Y).cv_results_["mean_test_score"]
    close(scores, theirs.fit(X, Y).cv_results_["mean_test_score"])
    assert np.ptp(scores) > 0.1 and ours.best_estimator_[-1].kernel_.gamma == theirs.best_params_["svc__gamma"]


def test_cross_validation_slices_a_precomputed_kernel():
    close(cross_val_score(sq.SVC(kernel="precomputed"), X @ X.T, Y), cross_val_score(sq.SVC(kernel="linear"), X, Y))


@pytest.mark.parametrize("classes, shape", [(2, "ovr"), (3, "ovr"), (4, "ovo")])
@pytest.mark.parametrize("weighted", [False, True])
def test_probabilities_are_scikit_learns_calibration(classes, shape, weighted):
    (X, y), Z, weights = clusters(classes=classes), fresh(2), np.resize([1.0, 2, 3, 1, 1], 90) if weighted else None
    model = sq.SVC(gamma=0.5, probability=True, decision_function_shape=shape).fit(X, y, weights)
    for library in sq, svm:
        calibrated = CalibratedClassifierCV(library.SVC(gamma=0.5, tol=1e-9), ensemble=False).fit(X, y, weights)
        close(model.predict_proba(Z), calibrated.predict_proba(Z), 1e-4)
    close(np.exp(model.predict_log_proba(Z)), model.predict_proba(Z))
    assert np.array_equal(model.predict(Z), sq.SVC(gamma=0.5).fit(X, y, weights).predict(Z))
    given = sq.SVC(kernel="precomputed", probability=True).fit(model.kernel_(X), y, weights)
    close(given.predict_proba(model.kernel_(Z, X)), model.predict_proba(Z), 1e-6)


def test_probabilities_of_rare_and_weightless_classes():
    X, y = clusters()
    y[:6] = [3, 4, 4, 5, 5, 5]
    model = sq.SVC(probability=True).fit(X, y, y != 5)
    close(model.predict_proba(X), sq.SVC(probability=True).fit(X[y != 5], y[y != 5]).predict_proba(X))
    assert model.predict_proba(X).shape == (90, 5) and (model.predict_proba(X).argmax(axis=1) == y).mean() > 0.7
    assert not hasattr(model.set_params(probability=False).fit(X, y), "predict_proba")


def _large_fit(C):
    return values(sq.SVC(C=C).fit(*blobs(1500)))


def test_threads_give_the_same_fits_and_leave_blas_alone():
    expected, limits = [_large_fit(C) for C in (1, 2, 3, 4)], threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        close(list(pool.map(_large_fit, (1, 2, 3, 4))), expected)
    assert threadpool_info() == limits


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
def test_a_forked_worker_can_fit_after_its_parent():
    expected = _large_fit(1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        close(pool.apply_async(_large_fit, (1,)).get(timeout=600), expected)


def test_a_warm_start_resumes_and_survives_new_data():
    model = sq.SVC(warm_start=True, max_iter=3)
    with pytest.warns(sq.NotCertifiedWarning):
        assert model.fit(X, Y).fit_status_ == 1
    close(values(model.set_params(max_iter=-1).fit(X, Y)), values(sq.SVC().fit(X, Y)))
    assert model.fit(X, Y).n_iter_ < sq.SVC().fit(X, Y).n_iter_
    for data in (X, -Y), blobs(seed=1), blobs(30), clusters(), clusters(classes=4), (X, Y):
        close(values(model.fit(*data), data[0]), values(sq.SVC().fit(*data), data[0]))


@pytest.mark.parametrize("classes", [2, 3])
def test_crammer_singer_is_liblinears(classes):
    (X, y), weights = clusters(60, classes), np.resize([1.0, 2, 0, 1, 1], 60)
    ours = sq.SVC(kernel="linear", C=0.5, multiclass="crammer_singer").fit(X, y, weights)
    theirs = svm.LinearSVC(C=0.5, multi_class="crammer_singer", fit_intercept=False, tol=1e-9, max_iter=10**6)
    theirs.fit(*(np.repeat(part, weights.astype(int), axis=0) for part in (X, y)))
    close(ours.coef_, theirs.coef_, 1e-5)
    close(values(ours, X), values(theirs, X), 1e-4)
    assert ours.kkt_.ok and sq.audit(ours, X, y, weights).ok and not sq.audit(ours, X, y, weights, C=0.01).ok
    search = sq.SVCCV([0.01, 0.5], cv=2, multiclass="crammer_singer").fit(X, y)
    expected = GridSearchCV(sq.SVC(multiclass="crammer_singer"), {"C": [0.01, 0.5]}, cv=2).fit(X, y)
    close(search.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])


def test_cache_size_limits_the_kernel_values_that_are_kept():
    (X, y), peaks, fits = blobs(2000, 400), [], []
    for megabytes in None, 1, None:  # the first fit may compile
        tracemalloc.start()
        fits.append(sq.SVC(cache_size=megabytes).fit(X, y))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[2] - 1e7
    close(values(fits[1], X), values(fits[2], X), 1e-2)


@pytest.mark.parametrize("model, data", [(sq.SVC, blobs(3000)), (sq.SVC, clusters(2400)), (sq.SVR, wave(3000))])
def test_a_warm_start_gains_when_rows_are_appended(model, data):
    warm = model(gamma=0.3, warm_start=True).fit(*(part[:-6] for part in data)).fit(*data)
    cold = model(gamma=0.3).fit(*data)
    assert warm.kkt_.ok and np.sum(warm.n_iter_) < np.sum(cold.n_iter_)
    close(values(warm, data[0]), values(cold, data[0]), 1e-2)


def test_only_verbose_prints(capfd):
    sq.SVC().fit(*clusters()).predict(fresh(2))
    assert capfd.readouterr() == ("", "")
    sq.SVC(verbose=True).fit(X, Y)
    assert "violation" in capfd.readouterr().err


@pytest.mark.parametrize(
    "parameters",
    [
        {"C": 0},
        {"kernel": "cubic"},
        {"gamma": "big"},
        {"gamma": -1},
        {"tol": 0},
        {"cache_size": -1},
        {"multiclass": "all"},
        {"probability": "yes"},
        {"max_iter": -2},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(parameters):
    with pytest.raises(sq.InputError, match=next(iter(parameters))[:9]):
        sq.SVC(**parameters).fit(X, Y)
