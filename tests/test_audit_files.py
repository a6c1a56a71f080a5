"""The audit of models in files, which name neither their rows nor, in LIBSVM's case, their parameters."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from libsvm import svmutil
from problems import FORMS, blobs, clusters, example, wave
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svmqp as sq
from svmqp.studies.audit import examine

LIBSVM = {
    "-s 0 -c 3": (blobs(), {"C": 3}),
    "-s 0 -c 3 -t 0": ((clusters(90, 4)[0], 5 - clusters(90, 4)[1]), {"C": 3}),
    "-s 0 -c 3 -w1 0.25": (blobs(), {"C": 3, "class_weight": [1, 0.25]}),
    "-s 1 -n 0.4": (clusters(90, 4), {"nu": 0.4}),
    "-s 2 -n 0.3": (blobs(), {"nu": 0.3}),
    "-s 3 -c 2 -p 0.2": (wave(), {"C": 2, "epsilon": 0.2}),
    "-s 4 -c 2 -n 0.4": (wave(), {"C": 2, "nu": 0.4}),
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(X, y, options):
    svmutil.svm_save_model("m.model", svmutil.svm_train(y, X.tolist(), f"-q {options}"))
    return "m.model"


@pytest.mark.parametrize("repeats", [False, True], ids=["distinct", "repeated"])
@pytest.mark.parametrize("options", LIBSVM)
def test_libsvms_models_pass_with_their_parameters_inferred_and_loose_ones_fail(options, repeats):
    (X, y), parameters = LIBSVM[options]
    X, order = X.round() * 1.1 if repeats else X, np.random.default_rng(0).permutation(len(X))
    found = examine(train(X, y, f"{options} -e 1e-5"), sp.csr_array(X[order]), y[order])
    assert found.kkt.ok and set(found.inferred) == set(parameters)
    for name, value in parameters.items():
        assert found.statement.parameters[name] == pytest.approx(value, rel=1e-3)
    assert sq.audit("m.model", X, y, **parameters).ok
    name = "nu" if "nu" in parameters else "C"
    assert not sq.audit("m.model", X, y, **parameters | {name: 1.2 * parameters[name]}).ok
    assert not sq.audit(train(X, y, f"{options} -e 1.5"), X, y).ok


def test_the_features_that_libsvms_file_loses_count_against_it():
    X, y = blobs()
    assert not sq.audit(train(X + 3e6, y, "-e 1e-5"), X + 3e6, y).ok


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_solution_is_audited_by_its_recorded_problem(form):
    problem = example(form, weighted=True)
    sq.save(problem.dual().solve("smo"), "m.npz")
    found = examine("m.npz", problem.X, problem.y, problem.weights, tol=1e-6)
    assert found.kkt.ok and not found.inferred
    saved = sq.load("m.npz")
    moved = replace(saved, model=replace(saved.model, offset=saved.model.offset + 0.05))
    assert not sq.audit(moved, problem.X, problem.y, problem.weights).ok


@pytest.mark.parametrize("kernel", ["rbf", "linear", "sigmoid", "precomputed"])
@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
def test_a_saved_pipeline(kernel, multiclass):
    X, y = clusters(61)
    X, y = sq.RBF()(X) if kernel == "precomputed" else X + 500, np.array(["c", "a", "b"])[y]
    svc = sq.SVC(kernel=kernel, multiclass=multiclass, class_weight="balanced", C=2)
    sq.save(make_pipeline(*[StandardScaler()] * (kernel in ("rbf", "sigmoid")), svc).fit(X, y), "m.npz")
    kkt = sq.audit("m.npz", X, y, tol=1e-6)
    assert kkt.ok and list(kkt) == list(svc.kkt_)
    assert not sq.audit("m.npz", X, y, C=0.2).ok and not sq.audit("m.npz", X, np.roll(y, 1)).ok


@pytest.mark.parametrize("parameters", [{"C": 2.0}, {"nu": 0.4}], ids=str)
def test_a_bare_model_has_its_problem_inferred(parameters):
    X, y = clusters()
    found = examine(sq.one_vs_one(X, y, sq.RBF(), **parameters).solve("smo").model, X, y)
    assert found.kkt.ok and found.statement.parameters == pytest.approx(parameters)


def test_a_saved_crammer_singer_solution():
    X, y = clusters(45)
    sq.save(sq.crammer_singer(X, y, sq.RBF(), C=2).solve("smo"), "m.npz")
    assert sq.audit("m.npz", X, y).ok and not sq.audit("m.npz", X, y, C=0.1).ok


def test_what_cannot_be_audited_is_refused():
    X, y = blobs()
    dual = sq.c_svc(X, y, sq.RBF())
    for model, data, parameters, cause in [
        (dual.solve("smo"), X + 1e-3, {}, "not the rows of X"),
        (dual.solve("smo"), X, {"epsilon": 1}, "c_svc has no epsilon"),
        (dual.subject_to(dual.alpha[0] <= 0.01).solve(), X, {}, "cannot be rebuilt"),
        (
            sq.Primal((f := sq.Function(sq.RBF())).norm_squared(), [f(X[:2]) >= y[:2]]).solve(),
            X,
            {},
            "cannot be rebuilt",
        ),
        (sq.c_svc(X, y, sq.Sigmoid()).solve("smo").model, X, {}, "do not show its C"),
    ]:
        with pytest.raises(sq.InputError, match=cause):
            sq.audit(model, data, y, **parameters)
