"""LIBSVM's model file, against LIBSVM itself."""

from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from libsvm import svmutil
from problems import blobs, close, clusters, wave
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svmqp as sq
from svmqp.cli import main

FIVE = clusters(100, 5)[0], np.array([7, -2, 30, 0, 4])[clusters(100, 5)[1]]
DATA = {"two": blobs(), "two, smaller first": (blobs()[0], 3 - 2 * blobs()[1]), "five": FIVE, "wave": wave()}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def new_rows(X):
    return np.random.default_rng(5).normal(size=(300, X.shape[1])) * 2 + X.mean(axis=0)


def train(X, y, options, path="m.model"):
    svmutil.svm_save_model(path, svmutil.svm_train(y, X if sp.issparse(X) else X.tolist(), f"-q {options}"))
    return sq.load(path)


def theirs(Z, path="m.model", options=""):
    """LIBSVM's predictions and decision values."""
    rows = Z if sp.issparse(Z) or isinstance(Z, list) else Z.tolist()
    model = svmutil.svm_load_model(path)
    if model.get_svm_type() == 1:  # libsvm-official 3.37 overruns its buffer for a nu_svc, which predicts as a c_svc
        model.param.svm_type = 0
    labels, _, values = svmutil.svm_predict([], rows, model, f"-q {options}")
    return np.array(labels), np.array(values)


@pytest.mark.parametrize("kernel", ["-t 0", "-t 1 -d 2 -r 1", "-t 2 -g 0.4", "-t 3 -g 0.1 -r -0.2"])
@pytest.mark.parametrize(
    "data, task",
    [("two", 0), ("two, smaller first", 1), ("five", 0), ("five", 1), ("two", 2), ("wave", 3), ("wave", 4)],
)
def test_its_models_predict_the_same_here_and_after_each_kind_of_file(data, task, kernel):
    X, y = DATA[data]
    loaded, Z = train(X + (task == 2), y, f"-s {task} {kernel}"), new_rows(X)
    labels, values = theirs(Z)
    sq.save(loaded, "m.npz")
    sq.export(sq.load("m.npz"), "again.model")
    for predicted in loaded.predict(Z), sq.load("m.npz").predict(Z), theirs(Z, "again.model")[0]:
        close(predicted, labels, 1e-10)
    close(np.sort(abs(loaded.model.problem_values(Z))), np.sort(abs(values)), 1e-10)


def test_ties_fall_as_in_libsvm():
    X, y = np.random.default_rng(0).normal(size=(100, 2)), FIVE[1]
    loaded, Z = train(X, y, "-t 0 -c 100"), new_rows(X)
    votes = np.sort(loaded.decision_function(Z).round())
    assert (votes[:, -1] == votes[:, -2]).any() and np.array_equal(loaded.predict(Z), theirs(Z)[0])


@pytest.mark.parametrize("kernel", [sq.RBF(0.5), 2 * sq.Linear(), sq.Polynomial(2, 0.5, 1), sq.Sigmoid(0.3)], ids=str)
@pytest.mark.parametrize(
    "model, data",
    [
        (sq.SVC(), "two"),
        (sq.SVC(decision_function_shape="ovo"), "five"),
        (sq.SVC(multiclass="ovr"), "five"),
        (sq.NuSVR(), "wave"),
        (sq.OneClassSVM(), "two"),
    ],
    ids=str,
)
def test_libsvm_predicts_with_our_models(model, data, kernel):
    X, y = DATA[data]
    X = X + (100 if kernel.linear_part else 2 * isinstance(model, sq.OneClassSVM))
    model, Z = clone(model).set_params(kernel=kernel).fit(X, y), new_rows(X)
    sq.export(model, "m.model")
    labels, values = theirs(Z)
    close(sq.load("m.model").predict(Z), labels)
    if model.model_.strategy != "ovo":
        close(labels, model.predict(Z))
    if model.model_.strategy != "ovr":
        close(values.squeeze(), getattr(model, "decision_function", model.predict)(Z))


def test_a_ball_with_an_rbf_kernel_is_a_one_class_svm():
    X = blobs()[0]
    sq.export(model := sq.SVDD().fit(X), "m.model")
    close(theirs(X + 0.1)[1][:, 0], model.decision_function(X + 0.1))


@pytest.mark.parametrize("data", ["two", "five"])
def test_precomputed_kernels_both_ways(data):
    X, y = DATA[data]
    K, new = sq.RBF()(X), sq.RBF()(X + 0.1, X)
    numbered = [[dict(enumerate([row + 1, *values])) for row, values in enumerate(part)] for part in (K, new)]
    svmutil.svm_save_model("m.model", svmutil.svm_train(svmutil.svm_problem(y, numbered[0], isKernel=True), "-q -t 4"))
    close(sq.load("m.model").predict(new), theirs(numbered[1])[0])
    sq.export(model := sq.SVC(kernel="precomputed", decision_function_shape="ovo").fit(K, y), "m.model")
    close(theirs(numbered[1])[1].squeeze(), model.decision_function(new))


@pytest.mark.parametrize("data", ["two", "two, smaller first"])
def test_probabilities_of_two_classes_both_ways(data):
    (X, y), Z = DATA[data], new_rows(blobs()[0])
    loaded, order = train(X, y, "-b 1"), np.argsort(svmutil.svm_load_model("m.model").get_labels())
    close(loaded.predict_proba(Z), theirs(Z, options="-b 1")[1][:, order], 1e-6)
    sq.export(model := sq.SVC(probability=True).fit(X, y), "m.model")
    close(theirs(Z, options="-b 1")[1][:, ::-1], model.predict_proba(Z), 1e-6)


def test_rows_may_have_more_features_than_the_support_vectors_or_fewer():
    X, y = wave()
    loaded = train(X, y, "-s 3")
    for Z in np.c_[X, X[:, 0]], sp.csr_matrix(np.c_[X, X[:, 0]]), sp.csr_matrix(X[:, :2]):
        close(loaded.predict(Z), theirs(Z)[0])
    with pytest.raises(sq.InputError, match="2 columns"):
        loaded.predict(X[:, :2])


@pytest.mark.parametrize("zero_based", [False, True])
def test_a_command_line_model_keeps_its_files_indices(zero_based):
    X, y = wave()
    dump_svmlight_file(X, y, "d.svm", zero_based=zero_based)
    assert main(["solve", "d.svm", "--scale", "none", "--solver", "smo", "--save", "m.npz"]) == 0
    sq.export("m.npz", "m.model")
    assert (" 0:" in (text := Path("m.model").read_text())) == zero_based != (" 3:" in text)
    close(sq.load("m.model").predict(X), sq.load("m.npz").predict(X))


def test_a_file_from_windows_and_damaged_files():
    X, y = FIVE
    expected, text = train(X, y, "").predict(X), Path("m.model").read_text()
    Path("m.model").write_text(text, "utf-8-sig", newline="\r\n")
    assert np.array_equal(sq.load("m.model").predict(X), expected)
    changes = [("rbf", "cubic"), ("nr_class 5", "nr_class 4"), ("label 7", "label 4"), (" 2:", " -2:"), (" 2:", " 2 ")]
    for damaged in [text[:size] for size in (*range(9, len(text), 131), -4)] + [text.replace(*c) for c in changes]:
        Path("bad.model").write_text(damaged)
        with pytest.raises(sq.InputError, match="bad.model is damaged"):
            sq.load("bad.model")


def test_what_libsvm_cannot_hold_is_refused_by_name():
    X, y = blobs()
    np.savetxt("d.csv", np.c_[X, y], delimiter=",")
    assert main(["solve", "d.csv", "--solver", "smo", "--save", "m.npz"]) == 0
    for model, cause in [
        (sq.SVC(kernel=sq.Laplacian()).fit(X, y), "no kernel Laplacian"),
        (sq.SVC().fit(X, np.where(y > 0, "a", "b")), "'a' is none"),
        (sq.SVC().fit(X, y / 2), "-0.5 is none"),
        (sq.SVDD(kernel="linear").fit(X), "no SVDD"),
        (make_pipeline(StandardScaler(), sq.SVC()).fit(X, y), "scalers"),
        (sq.load("m.npz"), "--scale none"),
    ]:
        with pytest.raises(sq.InputError, match=cause):
            sq.export(model, "m.model")
    assert not Path("m.model").exists()
