"""Exported graphs are run by ONNX Runtime."""

import json
from dataclasses import dataclass

import numpy as np
import onnx
import pandas as pd
import pytest
import scipy.sparse as sp
from onnxruntime import InferenceSession
from problems import blobs, close, clusters, wave
from skl2onnx import to_onnx
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, Normalizer, RobustScaler, StandardScaler

import svmqp as sq
from svmqp import kernels
from svmqp.cli import main

NAMES = np.array(["pear", "äpple", "fig", "kiwi"])
TASKS = {
    "two classes": (sq.SVC(), blobs()),
    "pairs": (sq.SVC(), (clusters(80, 4)[0], NAMES[clusters(80, 4)[1]])),
    "pairwise": (sq.SVC(decision_function_shape="ovo"), clusters(80, 4)),
    "against the rest": (sq.SVC(multiclass="ovr"), clusters()),
    "probabilities of two": (sq.SVC(probability=True), (blobs()[0], blobs()[1] > 0)),
    "probabilities of three": (sq.SVC(probability=True), clusters()),
    "regression": (sq.NuSVR(), wave()),
    "one class": (sq.OneClassSVM(), (blobs()[0] + 2, None)),
    "ball": (sq.SVDD(), (blobs()[0], None)),
}
KERNELS = [
    sq.RBF(0.5),
    2 * sq.Linear(),
    sq.Polynomial(3, 0.5, 1) * sq.Laplacian(2) + 0.5 * sq.Laplacian(2, norm=1),
    sq.Sigmoid(0.3, -0.1),
]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(graph, X):
    onnx.checker.check_model(graph, full_check=True)
    session = InferenceSession(graph.SerializeToString())
    return session.run(None, {session.get_inputs()[0].name: X})


def assert_exports(source, X, expected=None, within=1e-7, **options):
    sq.export(source, "m.onnx", **options)
    expected = expected or source
    predicted, *others = run(onnx.load("m.onnx"), X)
    assert predicted.tolist() == pytest.approx(expected.predict(X).tolist(), abs=within)
    for values, method in zip(others, ["decision_function", "predict_proba"]):
        close(values, getattr(expected, method)(X), within)
    return others


@pytest.mark.parametrize(
    "task, kernel", [(task, kernel) for task in TASKS for kernel in KERNELS if kernel.psd or task != "ball"], ids=str
)
def test_every_task_and_kernel(task, kernel):
    model, (X, y) = TASKS[task]
    model = clone(model).set_params(kernel=kernel).fit(X, y)
    others = assert_exports(model, 1.3 * X + 0.1)
    assert len(others) == hasattr(model, "decision_function") + hasattr(model, "predict_proba")


@pytest.mark.parametrize("task", ["pairs", "ball"])
@pytest.mark.parametrize(
    "kernel",
    [
        kernels.Tanimoto(),
        kernels.ChiSquared(0.5) + kernels.Intersection().normalized(),
        kernels.Matern(2.5, 2).on([-1]) * kernels.Matern(np.inf).normalized(),
        (sq.Polynomial(2).on([0]) + sq.Linear()).normalized(),
    ],
    ids=str,
)
def test_kernels_of_counts_and_of_columns(task, kernel):
    model, (X, y) = TASKS[task]
    X = np.maximum(X + 1, 0)
    X[0] = 0
    assert_exports(clone(model).set_params(kernel=kernel).fit(X, y), 1.1 * X)


@pytest.mark.parametrize("task", ["pairs", "regression", "ball"])
@pytest.mark.parametrize("kernel", [sq.RBF(0.5), sq.RBF(0.5) + sq.Linear()], ids=str)
def test_far_features_keep_their_digits(task, kernel):
    model, (X, y) = TASKS[task]
    assert_exports(clone(model).set_params(kernel=kernel).fit(X + 1e9, y), X + 1e9 + 0.1)


def test_float32_sparse_precomputed_and_empty_models():
    X, y = clusters()
    assert assert_exports(sq.SVC().fit(X, y), X.astype("f"), within=1e-6, dtype="float32")[0].dtype == np.float32
    assert_exports(sq.SVC().fit(sp.csr_array(X * (X > 0)), y), X)
    assert_exports(sq.SVC(kernel="precomputed").fit(sq.RBF()(X), y), sq.RBF()(X + 0.1, X))
    assert_exports(sq.SVR(epsilon=9).fit(X, y), X)


def test_a_pipeline_of_scalers():
    scalers = RobustScaler(), MinMaxScaler(clip=True), StandardScaler(), Normalizer("max"), MaxAbsScaler(), Normalizer()
    X, y = blobs()
    assert_exports(make_pipeline(*scalers, sq.SVC()).fit(X, y), 2 * X)


@pytest.mark.filterwarnings("ignore:Missing cells")
@pytest.mark.parametrize("scale", ["standard", "range", "none"])
@pytest.mark.parametrize("task", ["pairs", "regression"])
def test_the_command_lines_preprocessing(task, scale):
    X, y = TASKS[task][1]
    table = pd.DataFrame({"a": X[:, 0] * 3 + 5, "same": 7.0, "b": X[:, 1], "y": y})
    table.loc[3, "a"] = np.nan
    table.to_csv("d.csv", index=False)
    assert main(["solve", "d.csv", "--scale", scale, "--solver", "smo", "--save", "m.npz"]) == 0
    sq.export(saved := sq.load("m.npz"), "m.onnx")
    graph = onnx.load("m.onnx")
    new = table[json.loads({entry.key: entry.value for entry in graph.metadata_props}["columns"])] + 0.2
    outputs = run(graph, new.to_numpy())
    assert outputs[0].tolist() == pytest.approx(saved.predict(new).tolist())
    close(outputs[-1], saved.decision_function(new))


def test_the_command_lines_scaling_of_sparse_rows():
    random = np.random.default_rng(0)
    X, new = (random.normal(size=(60, 40)) * (random.random((60, 40)) < 0.1) for _ in range(2))
    X[:, 5] = 0
    dump_svmlight_file(X, blobs()[1], "d.svm", zero_based=False)
    assert main(["solve", "d.svm", "--scale", "standard", "--solver", "smo", "--save", "m.npz"]) == 0
    assert_exports(sq.load("m.npz"), new)


@dataclass(frozen=True)
class Wave(sq.Kernel):
    def formula(self, pair):
        return np.cos(pair.dot)


def test_what_onnx_cannot_express_is_refused_by_name(tmp_path):
    X, y = blobs()
    pd.DataFrame({"a": X[:, 0], "colour": NAMES[np.arange(60) % 3], "y": y}).to_csv("d.csv", index=False)
    assert main(["solve", "d.csv", "--solver", "smo", "--save", "m.npz"]) == 0
    wide = sq.Model(sq.RKHSFunction(sq.RBF(), sp.eye_array(60, 10**7), y), 0.0, "regression")
    for model, cause in [
        (sq.SVC(kernel=lambda A, B: A @ B.T).fit(X, y), "Python code"),
        (sq.SVC(kernel=Wave()).fit(X, y), "numpy.cos"),
        (sq.c_svc(X, np.array([1, 2], "datetime64[D]")[(y > 0) * 1]).solve("smo"), "labels such as"),
        (sq.load("m.npz"), "'colour' is text"),
        (sq.SVC(kernel=kernels.Matern(1.2)).fit(X, y), "Matern.*a special function"),
        (sq.SVC(kernel=2 * kernels.Spectrum(1)).fit(["ab", "cd"], [0, 1]), "Spectrum.*text"),
        (wide, "4.8 GB"),
    ]:
        with pytest.raises(sq.InputError, match=cause):
            sq.export(model, "m.onnx")
    with pytest.raises(sq.InputError, match="end the name in .onnx or .model"):
        sq.export(wide, "m.txt")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["d.csv", "m.npz"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("task", TASKS)
def test_skl2onnx_converts_a_pipeline(task, dtype):
    model, (X, y) = TASKS[task]
    model = clone(model).set_params(kernel=sq.RBF(0.5) + sq.Laplacian(norm=1))
    pipeline, new = make_pipeline(StandardScaler(), model).fit(X, y), (X + 0.1).astype(dtype)
    predicted, *others = run(to_onnx(pipeline, new[:1]), new)
    assert predicted.ravel().tolist() == pytest.approx(pipeline.predict(new).tolist(), abs=1e-5)
    if others:
        expected = getattr(pipeline, "predict_proba", pipeline.decision_function)(new)
        close(others[0][:, -1] if expected.ndim == 1 else others[0], expected, 1e-5)


def test_skl2onnx_takes_a_search_and_its_usual_options():
    X, y = clusters()
    search = sq.SVCCV([1, 10], cv=2, preprocessor=StandardScaler()).fit(X, y)
    assert np.array_equal(run(to_onnx(search, X[:1], target_opset=13), X)[0], search.predict(X))
    pipeline = make_pipeline(StandardScaler(), model := sq.SVC(probability=True)).fit(X, y)
    for options in {"zipmap": False}, {id(model): {"zipmap": False}}, {"svc__zipmap": False}:
        close(run(to_onnx(pipeline, X[:1], options=options), X)[1], pipeline.predict_proba(X))
