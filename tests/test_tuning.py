import numpy as np
import pandas as pd
import pytest
from problems import blobs, close, clusters, wave
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

import svmqp as sq

CS, GAMMAS = [10, 0.1, 1], [0.05, 2.0]


def assert_same_search(ours, theirs, X):
    for key in "split0_test_score", "mean_test_score", "std_test_score", "rank_test_score":
        close(ours.cv_results_[key], theirs.cv_results_[key], 1e-9)
    assert list(ours.best_params_.values()) == list(theirs.best_params_.values())
    close(ours.decision_function(X), theirs.decision_function(X))


@pytest.mark.parametrize("data", [blobs(), clusters()], ids=["two classes", "three"])
@pytest.mark.parametrize("kernel, scoring", [("rbf", None), ("sigmoid", None), ("rbf", "f1_macro")])
def test_it_agrees_with_a_grid_search(data, kernel, scoring):
    ours = sq.SVCCV(CS, GAMMAS, 3, kernel=kernel, scoring=scoring)
    theirs = GridSearchCV(sq.SVC(kernel=kernel), {"C": CS, "gamma": GAMMAS}, cv=3, scoring=scoring)
    assert_same_search(ours.fit(*data), theirs.fit(*data), data[0])
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]


@pytest.mark.parametrize("scaler", [None, StandardScaler()], ids=repr)
def test_nothing_leaks_from_held_out_rows(scaler):
    X, y = blobs()
    X[0, 0] = 1e3  # would dominate any variance that saw it
    ours = sq.SVCCV(CS, ["scale", 0.5], 3, preprocessor=scaler)
    theirs = GridSearchCV(make_pipeline(scaler, sq.SVC()), {"svc__C": CS, "svc__gamma": ["scale", 0.5]}, cv=3)
    assert_same_search(ours.fit(X, y), theirs.fit(X, y), X)


def test_weights_groups_and_a_kernel_object():
    X, y = blobs()
    fit = {"sample_weight": np.resize([1.0, 3, 0], 60), "groups": np.arange(60) // 7}
    ours = sq.SVCCV(CS, GAMMAS, GroupKFold(3), kernel=sq.RBF())
    with config_context(enable_metadata_routing=True):  # without it, scikit-learn 1.6 does not weigh the scores
        svc = sq.SVC(kernel=sq.RBF()).set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        theirs = GridSearchCV(svc, {"C": CS, "kernel__gamma": GAMMAS}, cv=GroupKFold(3)).fit(X, y, **fit)
    assert_same_search(ours.fit(X, y, **fit), theirs, X)


@pytest.mark.filterwarnings("error")
def test_the_preprocessor_gets_the_table_as_it_was_given():
    X, y = blobs()
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": list("uvw") * 20})
    steps = make_column_transformer((OneHotEncoder(sparse_output=False), ["kind"]), (StandardScaler(), ["a", "b"]))
    ours = sq.SVCCV(CS, preprocessor=steps.set_output(transform="pandas"), scoring="accuracy")
    theirs = GridSearchCV(make_pipeline(steps, sq.SVC()), {"svc__C": CS})
    assert_same_search(ours.fit(table, y), theirs.fit(table, y), table)


@pytest.mark.filterwarnings("ignore:.*sample_weight")
def test_a_scoring_function_need_not_take_weights():
    (X, y), weights, scoring = blobs(), np.resize([1.0, 3, 2], 60), lambda model, X, y: model.score(X, y)
    ours, theirs = sq.SVCCV(CS, scoring=scoring), GridSearchCV(sq.SVC(), {"C": CS}, scoring=scoring)
    assert_same_search(ours.fit(X, y, weights), theirs.fit(X, y, sample_weight=weights), X)


@pytest.mark.parametrize("parameters", [{"Cs": []}, {"cv": []}, {"cv": 3}, {"scoring": ["accuracy", "f1"]}], ids=str)
def test_a_search_that_cannot_be_scored_is_refused(parameters):
    with pytest.raises(sq.InputError, match=next(iter(parameters))):
        sq.SVCCV(**parameters).fit(*blobs(), np.arange(60) >= 20)


def test_a_precomputed_kernel():
    X, y = blobs()
    ours, theirs = sq.SVCCV(CS, kernel="precomputed"), GridSearchCV(sq.SVC(kernel="precomputed"), {"C": CS})
    assert_same_search(ours.fit(X @ X.T, y), theirs.fit(X @ X.T, y), X @ X.T)


def assert_same_results(ours, theirs):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        if key.endswith("time"):
            assert ours.cv_results_[key].shape == expected.shape and (ours.cv_results_[key] >= 0).all()
        elif key == "params":
            assert ours.cv_results_[key] == expected
        else:
            close(ours.cv_results_[key], expected, 1e-6)
    for name in "best_index_", "best_params_", "best_score_", "multimetric_", "n_splits_":
        assert getattr(ours, name, None) == pytest.approx(getattr(theirs, name, None))
    assert hasattr(ours, "best_estimator_") == hasattr(theirs, "best_estimator_")


def two_metrics(model, X, y):
    return {"worst": -np.abs(model.predict(X) - y).max(), "r2": model.score(X, y)}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scoring": ["r2", "neg_mean_absolute_error"], "refit": "neg_mean_absolute_error", "return_train_score": True},
        {"scoring": {"a": "r2", "b": "neg_mean_squared_error"}, "refit": False},
        {"scoring": two_metrics, "refit": "worst"},
        {"refit": lambda results: 3},
    ],
    ids=["default", "list", "dict", "function", "chosen by a function"],
)
def test_a_regression_search_has_the_results_of_a_grid_search(options):
    ours = sq.SVRCV(CS, GAMMAS, 3, epsilons=[0.3, 0.1], **options).fit(*wave())
    theirs = GridSearchCV(sq.SVR(), {"C": CS, "gamma": GAMMAS, "epsilon": [0.3, 0.1]}, cv=3, **options).fit(*wave())
    assert_same_results(ours, theirs)
    if ours.refit:
        close(ours.predict(wave()[0]), theirs.predict(wave()[0]))


def test_several_metrics_of_a_classifier():
    options = {"scoring": ["accuracy", "roc_auc"], "refit": "roc_auc", "cv": 3}
    assert_same_results(
        *(s.fit(*blobs()) for s in (sq.SVCCV(CS, **options), GridSearchCV(sq.SVC(), {"C": CS}, **options)))
    )


@pytest.mark.parametrize("scale, shift", [(5e4, 3e5), (1e-3, 0)])
def test_the_default_regression_grid_follows_the_targets_unit(scale, shift):
    X, y = wave()
    close((sq.SVRCV().fit(X, scale * y + shift).predict(X) - shift) / scale, sq.SVRCV().fit(X, y).predict(X), 1e-6)


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_a_preprocessor_of_text(container):
    words = np.random.default_rng(0).choice(["red", "green", "blue", "dull", "dark", "pale"], (40, 3))
    texts, y = container([" ".join(row) for row in words]), (words == "red").any(axis=1)
    ours = sq.SVCCV(CS, preprocessor=TfidfVectorizer())
    theirs = GridSearchCV(make_pipeline(TfidfVectorizer(), sq.SVC()), {"svc__C": CS})
    assert_same_search(ours.fit(texts, y), theirs.fit(texts, y), texts)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_target_encoder_is_cross_fitted_as_in_a_pipeline():
    random = np.random.default_rng(0)
    X, y, encoder = random.integers(0, 25, (60, 2)), random.normal(size=60), TargetEncoder(shuffle=False)
    ours = sq.SVRCV(CS, cv=KFold(3), preprocessor=encoder).fit(X, y)
    theirs = GridSearchCV(make_pipeline(encoder, sq.SVR()), {"svr__C": CS}, cv=3).fit(X, y)
    close(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    close(ours.predict(X), theirs.predict(X))


def on_sets(A, B):
    return np.exp([[-sum(ord(letter) - 96 for letter in a ^ b) / 7 for b in B] for a in A])


@pytest.mark.parametrize("kernel, convert", [(on_sets, set), ("spectrum", "".join)], ids=["sets", "strings"])
@pytest.mark.parametrize("scoring", [None, "f1"])
def test_a_kernel_on_any_data(kernel, convert, scoring):
    letters = np.random.default_rng(0).choice(list("abcde"), (40, 7))
    X, y = [convert(row) for row in letters], (letters == "a").sum(axis=1) > 1
    ours = sq.SVCCV(CS, cv=3, kernel=kernel, degree=2, scoring=scoring).fit(X, y)
    theirs = GridSearchCV(sq.SVC(kernel=kernel, degree=2), {"C": CS}, cv=3, scoring=scoring).fit(X, y)
    close(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    best = ours.best_estimator_
    assert best.support_vectors_ == [X[row] for row in best.support_] and ours.score(X, y) == best.score(X, y)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"multiclass": "ovr"},
        {"kernel": "sigmoid"},
        {"class_weight": "balanced"},
        {"preprocessor": StandardScaler()},
    ],
    ids=str,
)
@pytest.mark.parametrize("classes", [2, 3])
def test_leave_one_out_gives_the_results_of_refits(classes, options):
    X, y = clusters(20, classes)
    folds = list(LeaveOneOut().split(X))
    ours, refitted = (
        sq.SVCCV(CS, [0.3], cv, **options).fit(X / 2 + blobs(20)[0][:, :2], y) for cv in (LeaveOneOut(), folds)
    )
    assert_same_results(ours, refitted)


def test_leave_one_out_of_a_regression():
    (X, y), weights = wave(20), np.resize([1.0, 2, 0], 20)
    options = {"scoring": ["neg_mean_absolute_error", "neg_mean_squared_error"], "refit": "neg_mean_squared_error"}
    folds = [fold for fold, weight in zip(LeaveOneOut().split(X), weights) if weight]
    assert_same_results(*(sq.SVRCV(CS, GAMMAS, cv, **options).fit(X, y, weights) for cv in ("loo", folds)))
    predicted = cross_val_predict(sq.SVR(gamma=0.3), X, y, cv=LeaveOneOut())
    close(sq.SVRCV([1], [0.3], "loo").fit(X, y).best_score_, r2_score(y, predicted))


def test_leave_one_out_takes_one_fit_for_each_point(monkeypatch):
    built, problem = [], sq.SVC._problem
    monkeypatch.setattr(sq.SVC, "_problem", lambda *arguments: built.append(1) or problem(*arguments))
    assert sq.SVCCV(CS, cv="loo").fit(*blobs()).n_splits_ == 60 and len(built) == 2  # one path, and the refit
