import numpy as np
import pandas as pd
import pytest
from problems import blobs, close, clusters
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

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
    theirs = GridSearchCV(sq.SVC(kernel=sq.RBF()), {"C": CS, "kernel__gamma": GAMMAS}, cv=GroupKFold(3))
    assert_same_search(ours.fit(X, y, **fit), theirs.fit(X, y, **fit), X)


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


@pytest.mark.parametrize("parameters", [{"Cs": []}, {"cv": []}, {"cv": 3}, {"scoring": ["accuracy"]}], ids=str)
def test_a_search_that_cannot_be_scored_is_refused(parameters):
    with pytest.raises(sq.InputError, match=next(iter(parameters))):
        sq.SVCCV(**parameters).fit(*blobs(), np.arange(60) >= 20)


def test_a_precomputed_kernel():
    X, y = blobs()
    ours, theirs = sq.SVCCV(CS, kernel="precomputed"), GridSearchCV(sq.SVC(kernel="precomputed"), {"C": CS})
    assert_same_search(ours.fit(X @ X.T, y), theirs.fit(X @ X.T, y), X @ X.T)
