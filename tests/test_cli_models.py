"""`svmqp audit`, `svmqp export`, and models that came from elsewhere."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svmqp as sq
from svmqp.cli import main

random = np.random.default_rng(0)
X = random.normal(size=(50, 2)) * [1, 5]
T = X @ [1, 0.2] + random.normal(0, 0.7, 50)
FRAME = pd.DataFrame(X, columns=["a", "b"])


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, y in {"two": T > 0, "three": np.digitize(T, [-0.7, 0.7]), "values": T}.items():
        FRAME.assign(y=y).to_csv(name, index=False)
    FRAME.assign(a=FRAME.a.mask(FRAME.index % 9 == 0), y=np.where(FRAME.index == 4, None, T > 0)).to_csv("gaps")
    dump_svmlight_file(X, T > 0, "sparse", zero_based=False)


@pytest.fixture
def record(capsys):
    def record(line, code=0):
        capsys.readouterr()
        assert main([*line.split(), "--json"]) == code, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return record


@pytest.mark.parametrize(
    "line",
    [
        "two --class-weight True=3",
        "two --nu 0.5",
        "two --loss squared-hinge --no-intercept",
        "three --class-weight balanced",
        "values",
        "values --quantile 0.8",
        "values --task one-class",
        "gaps",
        "gaps --missing drop",
        "sparse --scale range",
    ],
)
def test_a_saved_model_passes_its_audit(record, line):
    solved = record(f"solve {line} --solver smo --save m")
    audited = record(f"audit m {line.split()[0]} --tol 1e-6")
    assert (audited["formulation"], audited["rows"], audited["inferred"]) == (solved["formulation"], solved["rows"], [])


def test_an_audit_fails_for_another_problem(capsys, record):
    record("solve two --solver smo --save m")
    assert not record("audit m two -C 5", code=3)["kkt"]["ok"]
    assert not record("audit m two --class-weight True=5", code=3)["kkt"]["ok"]
    assert main(["audit", "m", "three"]) == 2 and "match no class" in capsys.readouterr().err


def test_libsvms_format_round_trip(capsys, record):
    record("solve sparse -C 3 --solver smo --save m")
    assert main(["export", "m", "m.model"]) == 0 and Path("m.model").read_text().startswith("svm_type c_svc")
    ours, theirs = (record(f"predict {name} sparse --decision")["decision"] for name in ("m", "m.model"))
    assert theirs == pytest.approx(ours)
    assert main(["audit", "m.model", "sparse"]) == 0 and "3 (inferred" in capsys.readouterr().out
    assert main(["export", "m", "m"]) == 2 and "would overwrite the input" in capsys.readouterr().err


def test_libsvms_precomputed_model_on_permuted_lines(record):
    K, order = sq.RBF(0.1)(X), np.random.default_rng(1).permutation(50)
    dump_svmlight_file(np.c_[order + 1, K[order]], T[order] > 0, "gram", zero_based=True)
    fitted = sq.SVC(kernel="precomputed").fit(K, 1 * (T > 0))
    sq.save(fitted, "m")
    assert main(["export", "m", "m.model"]) == 0
    assert record("audit m.model gram")["kkt"]["ok"]
    assert record("predict m.model gram --decision")["decision"] == pytest.approx(fitted.decision_function(K[order]))


def test_onnx_includes_the_scaling(record):
    runtime = pytest.importorskip("onnxruntime")
    record("solve values --solver smo --save m")
    assert main(["export", "m", "m.onnx"]) == 0
    session = runtime.InferenceSession("m.onnx")
    predicted = session.run(None, {session.get_inputs()[0].name: X})[0]
    assert predicted.ravel() == pytest.approx(record("predict m values")["predictions"])


def test_a_pipeline_saved_from_python(record):
    pipeline = make_pipeline(StandardScaler(), sq.SVC()).fit(FRAME, T > 0)
    sq.save(pipeline, "m")
    assert record("predict m two --decision")["decision"] == pytest.approx(pipeline.decision_function(FRAME))
    assert record("audit m two --target y")["kkt"]["ok"]
