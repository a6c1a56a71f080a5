import json
import subprocess
import sys
import tracemalloc
import zipfile
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, Normalizer, RobustScaler, StandardScaler

import svmqp as sq
from svmqp import kernels
from svmqp.io.prepare import prepare
from svmqp.io.read import read
from svmqp.models.saving.parts import read_matrix

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = json.loads((FIXTURES / "version-1.json").read_text(encoding="utf-8"))

random = np.random.default_rng(0)
X, Z = (random.normal(size=(n, 4)) * (random.random((n, 4)) < 0.45) for n in (48, 20))
TWO, THREE, VALUES = (X[:, 0] > X[:, 1]).astype(int), np.arange(48) % 3, X @ [1, -2, 0.5, 0]
COMPOSED = 0.5 * sq.Polynomial(2, 0.3, 1) * sq.Laplacian(2, norm=1) + sq.RBF(1 / 3)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reloaded(source, **options):
    """Through two files, so that each test also shows that saving a loaded model loses nothing."""
    sq.save(source, "first", **options)
    sq.save(sq.load("first"), "second")
    return sq.load("second")


def assert_identical(loaded, original, rows):
    for method in filter(partial(hasattr, original), ["predict", "decision_function", "predict_proba"]):
        np.testing.assert_array_equal(getattr(loaded, method)(rows), getattr(original, method)(rows), strict=True)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "build",
    [
        lambda X: sq.c_svc(X, TWO, COMPOSED),
        lambda X: sq.nu_svc(X, TWO, sq.Sigmoid(0.1, -0.2), 0.6),
        lambda X: sq.epsilon_svr(X, VALUES, sq.Linear(), intercept=False),
        lambda X: sq.one_class(X, sq.RBF(0.5)),
        lambda X: sq.svdd(X, sq.Polynomial(2, 1, 1), C=0.1),
        lambda X: sq.one_vs_one(X, THREE, COMPOSED),
        lambda X: sq.one_vs_rest(X, THREE, sq.Linear()),
    ],
)
def test_every_kind_of_model_predicts_bit_for_bit(build, layout):
    solution = build(layout(X)).solve("smo")
    for source, certified in (solution, True), (solution.model, None):
        loaded = reloaded(source)
        assert_identical(loaded, solution.model, layout(Z))
        assert (loaded.kernel, loaded.certified) == (solution.model.kernel, certified)


@pytest.mark.parametrize("build", [lambda X: sq.svdd(X, C=0.1), lambda X: sq.one_vs_one(X, THREE)])
def test_the_origin_of_far_features_is_kept(build):
    model = build(X + 1e6).solve("smo").model
    assert model.origin is not None
    assert_identical(reloaded(model), model, Z + 1e6)


@pytest.mark.parametrize("y", [TWO, THREE])
def test_precomputed(y):
    svc = sq.SVC(kernel="precomputed").fit(COMPOSED(X), y)
    assert_identical(reloaded(svc), svc, COMPOSED(Z, X))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array(["no", "是"]),
        np.array(["no", "yes"], object),
        np.array([b"a", b"b"]),
        np.array([np.int8(1), 2**70], object),
        np.array([3, 2**64 - 1], np.uint64),
        np.array([0.1, 0.7], np.float32),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
    ],
)
def test_labels_keep_their_type(labels):
    model = sq.c_svc(X, labels[TWO]).solve("smo").model
    assert_identical(reloaded(model), model, Z)


@pytest.mark.parametrize(
    "estimator, y",
    [
        (sq.SVC(decision_function_shape="ovo"), np.arange(48) % 4),
        (sq.NuSVC(multiclass="ovr", nu=0.3), THREE),
        (sq.SVC(probability=True), TWO),
        (sq.SVC(probability=True, decision_function_shape="ovo"), THREE),
        (sq.SVR(), VALUES),
        (sq.SVDD(), None),
        (sq.SVCCV(Cs=[1, 10], cv=2), THREE),
    ],
)
def test_estimators_match_columns_by_name(estimator, y):
    new = pd.DataFrame(Z, columns=list("abcd"))
    loaded = reloaded(estimator.fit(pd.DataFrame(X, columns=list("abcd")), y))
    assert_identical(loaded, estimator, new)
    for rows in new[list("dbca")].assign(note="text"), Z:
        np.testing.assert_array_equal(loaded.predict(rows), estimator.predict(new))
    with pytest.raises(sq.InputError, match="lacks 'c'"):
        loaded.predict(new.drop(columns="c"))


@pytest.mark.parametrize(
    "scalers",
    [
        [StandardScaler()],
        [StandardScaler(with_std=False), "passthrough", Normalizer()],
        [MinMaxScaler((1, 3), clip=True), make_pipeline(RobustScaler(), MaxAbsScaler())],
        [],
    ],
    ids=repr,
)
def test_a_pipeline_of_scalers(scalers):
    table, new = (pd.DataFrame(rows, columns=list("abcd")) for rows in (X, 3 * Z))
    pipeline = make_pipeline(*scalers, sq.SVC(probability=True)).fit(table, THREE)
    assert_identical(reloaded(pipeline), pipeline, new)
    assert np.array_equal(reloaded(pipeline).predict(new[list("dcba")]), pipeline.predict(new))


@pytest.mark.parametrize("scaler", [StandardScaler(with_mean=False), MaxAbsScaler(), *map(Normalizer, ["l1", "max"])])
def test_scalers_keep_rows_sparse(scaler):
    pipeline, new = make_pipeline(scaler, sq.SVR()).fit(sp.csr_array(X), VALUES), sp.csr_array(Z)
    assert sp.issparse(reloaded(pipeline).prepared(new)[1])
    np.testing.assert_allclose(reloaded(pipeline).predict(new), pipeline.predict(new), rtol=0, atol=1e-12)


def test_a_search_is_saved_as_its_best_pipeline():
    pipeline = make_pipeline(StandardScaler(), sq.SVC())
    for search in sq.SVCCV([1, 10], cv=2, preprocessor=StandardScaler()), GridSearchCV(pipeline, {"svc__C": [3]}):
        assert_identical(reloaded(search.fit(X, TWO)), search, Z)


def test_the_command_line_applies_a_saved_pipelines_scalers(capsys):
    from svmqp.cli import main

    sq.save(pipeline := make_pipeline(StandardScaler(), sq.SVR()).fit(X + 5, VALUES), "m.npz")
    np.savetxt("new.csv", Z + 5, delimiter=",")
    assert main(["predict", "m.npz", "new.csv", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["predictions"] == pytest.approx(pipeline.predict(Z + 5))


def test_a_file_has_the_lowest_version_that_holds_it_and_its_pairs_keep_their_signs():
    svc, stored = sq.SVC().fit(X, THREE), {}
    for shape, version in ("ovr", 1), ("ovo", 2):
        sq.save(svc.set_params(decision_function_shape=shape), "m.npz")
        with np.load("m.npz") as file:
            stored = dict(file)
        assert (header := json.loads(stored.pop("header").tobytes()))["version"] == version
        assert np.array_equal(stored["offsets"], -svc.intercept_)
    del header["pair_sign"], header["problem"]
    np.savez("old.npz", header=np.frombuffer(json.dumps(header | {"version": 1}).encode(), np.uint8), **stored)
    assert np.array_equal(sq.load("old.npz").decision_function(Z), -svc.decision_function(Z))


def test_loading_and_predicting_a_few_rows_loads_no_heavy_library():
    sq.save(make_pipeline(StandardScaler(), sq.SVC(probability=True)).fit(X, THREE), "pipeline")
    sq.save(sq.SVDD(kernel=COMPOSED).fit(sp.csr_array(X)), "ball")
    sq.export(sq.SVC().fit(X, THREE), "m.model")
    rows = {str(FIXTURES / name): case["rows"] for name, case in EXPECTED.items()}
    rows |= dict.fromkeys(["pipeline", "ball", "m.model"], Z[:5].tolist())
    script = f"import sys, svmqp\nfor path, X in {rows}.items(): svmqp.load(path).predict(X)\nprint(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "cvxpy", "sklearn", "pandas", "onnx"} & set(loaded)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("y", [TWO, THREE], ids=["two classes", "three"])
def test_hashed_features_cost_memory_by_their_entries(kernel, y):
    def hashed(rows):
        rows = sp.csr_array(rows)
        return sp.csr_array((rows.data, rows.indices * 600_000_000, rows.indptr), (rows.shape[0], 2_000_000_000))

    expected = sq.SVC(kernel=kernel, gamma=0.5).fit(sp.csr_array(X), y)
    tracemalloc.start()
    svc = clone(expected).fit(hashed(X), y)
    sq.export(svc, "m.model")
    found = [model.decision_function(hashed(Z)) for model in (svc, reloaded(svc), sq.load("m.model"))]
    w, certified = getattr(svc, "coef_", None), sq.audit("m.model", hashed(X), y).ok
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e8 and certified
    np.testing.assert_allclose(found[:2], [expected.decision_function(Z)] * 2, atol=1e-7)
    np.testing.assert_allclose(found[2], found[0], atol=0.6 if y is THREE else 1e-7)  # LIBSVM settles ties otherwise
    assert w is None or np.allclose(w.data, expected.coef_.data)


WORDS = ["".join(letters) for letters in random.choice(list("abç"), (48, 6))]
TABLE = pd.DataFrame({"word": WORDS, "secret": "a name", "size": X[:, 0], "count": THREE, "when": pd.Timestamp(0)})
ANY_DATA = {
    "counts": (kernels.Tanimoto() + kernels.ChiSquared(0.5) * kernels.Intersection().normalized(), abs(X)),
    "columns": (kernels.Matern(np.inf, 2).on([0, 2]) + kernels.Matern(1.2), X),
    "strings": (kernels.Spectrum(2).normalized(), WORDS),
    "a series": (kernels.Spectrum(2), TABLE.word),
    "by name": (kernels.Spectrum(2).on("word") + sq.RBF().on(["size", "count"]), TABLE),
    "by place": (kernels.Spectrum(2).on(0) * sq.RBF().on([2, -2]), TABLE.to_numpy().tolist()),
}


@pytest.mark.parametrize("y", [TWO, THREE], ids=["two classes", "three"])
@pytest.mark.parametrize("case", ANY_DATA)
def test_kernels_of_counts_strings_and_columns(case, y):
    kernel, rows = ANY_DATA[case]
    loaded = reloaded(svc := sq.SVC(kernel=kernel, probability=True).fit(rows, y))
    assert_identical(loaded, svc, rows)
    assert loaded.kernel == kernel and b"a name" not in Path("second").read_bytes()
    assert sq.audit("second", rows, y, tol=1e-6).ok and sq.audit(svc, rows, y, tol=1e-6).ok
    assert not sq.audit("second", rows, y, C=0.1).ok


def test_a_model_with_no_support_vectors():
    model = sq.epsilon_svr(X, VALUES, sq.RBF(), epsilon=100).solve("smo").model
    assert not len(model.w.coef)
    assert_identical(reloaded(model), model, Z)


def test_a_recipe_takes_raw_rows():
    frame = pd.DataFrame({"size": X[:, 0] * 50, "colour": np.array(["red", "blue", "7"])[THREE], "new": TWO > 0})
    frame.assign(y=VALUES).to_csv("train.csv", index=False)
    data = prepare(read("train.csv"))
    model = sq.epsilon_svr(data.X, data.y, sq.RBF()).solve("smo").model
    loaded = reloaded(model, recipe=data.recipe)
    for rows in frame, frame.iloc[:, ::-1].assign(y=0), frame.convert_dtypes(), frame.to_numpy(), frame.values.tolist():
        np.testing.assert_array_equal(loaded.predict(rows), model.predict(data.X))
    assert loaded.predict(frame[:0]).shape == (0,)
    with pytest.warns(UserWarning, match="filled with the training mean"):
        assert loaded.predict([[None, "red", True]]) == pytest.approx(model.predict([[0, 0, 0, 1, 0, 1]]))
    with pytest.raises(sq.InputError, match="2 columns"):
        loaded.predict(np.ones((3, 2)))


@dataclass(frozen=True)
class Narrow(sq.RBF):
    def formula(self, pair):
        return np.exp(-9 * pair.sqdist)


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: sq.SVC(kernel=sq.RBF() + (lambda A, B: A @ B.T)).fit(X, TWO), "is Python code"),
        (lambda: sq.Model(sq.RKHSFunction(Narrow(), X, VALUES), 0, "regression"), "is Python code"),
        (lambda: sq.SVCCV(Cs=[1], cv=2, preprocessor=PCA()).fit(X, TWO), "A PCA cannot be stored"),
        (lambda: make_pipeline(sq.SVC(), PCA()), "A PCA cannot be saved"),
        (lambda: sq.c_svc(X, np.array([Decimal(1), Decimal(2)])[TWO]).solve("smo"), r"label Decimal\('1'\)"),
        (sq.SVC, "not fitted"),
        (sq.SVCCV, "not fitted"),
    ],
)
def test_what_cannot_be_stored_whole_is_refused_and_spoils_nothing(make, message):
    Path("m.npz").write_text("old")
    with pytest.raises(sq.InputError, match=message):
        sq.save(make(), "m.npz")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("m.npz", "old")]


@pytest.mark.parametrize("name", EXPECTED)
def test_version_1_files_still_predict_the_same(name):
    case, loaded = EXPECTED[name], sq.load(FIXTURES / name)
    np.testing.assert_allclose(loaded.decision_function(case["rows"]), case["decision"], rtol=1e-9, atol=1e-12)
    assert loaded.predict(case["rows"]).tolist() == pytest.approx(case["predictions"])


def test_truncated_and_foreign_files():
    whole = (FIXTURES / "composed.npz").read_bytes()
    np.savez("data.npz", X=X)
    np.savez("pickled.npz", header=np.array([{}]))
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("header", "text")
    for size in range(0, len(whole), 97):
        Path(f"cut{size}").write_bytes(whole[:size])
    Path("flipped").write_bytes(whole[:250] + bytes([whole[250] ^ 1]) + whole[251:])
    for path in Path().iterdir():
        with pytest.raises(sq.InputError, match="is not an svmqp model"):
            sq.load(path)
    with pytest.raises(sq.InputError, match="Cannot read absent"):
        sq.load("absent")


@pytest.mark.parametrize(
    "name, change, message",
    [
        ("composed", lambda h, a: h.update(version=3), "format version 3.*Upgrade"),
        ("composed", lambda h, a: h.update(kernel={"type": "eval"}), "'eval' is missing or unknown"),
        ("composed", lambda h, a: h.update(kernel={"type": "rbf", "gamma": -1}), "gamma must be"),
        ("composed", lambda h, a: h.update(columns=["a"]), "its columns give 1"),
        ("composed", lambda h, a: h.update(classes=["a", "b", "c"]), "more than two labels"),
        ("composed", lambda h, a: h.update(steps=["eval"]), "the step 'eval' is unknown"),
        ("composed", lambda h, a: (h.update(steps=["add"]), a.update(step_0=np.ones(9))), "step_0 has the wrong"),
        ("composed", lambda h, a: h.update(sigmoids={"slopes": [1.0, 2.0]}), "slopes has the wrong shape"),
        ("sparse-pairs", lambda h, a: h.update(precedence=[0, 0, 1]), "precedence"),
        ("composed", lambda h, a: a.pop("coef"), "'coef' is missing"),
        ("composed", lambda h, a: a.update(coef=a["coef"][1:]), "coef has the wrong shape"),
        ("composed", lambda h, a: a.update(origin=np.ones(9)), "origin has the wrong shape"),
        ("composed", lambda h, a: a["points"].fill(np.nan), "finite"),
        ("sparse-pairs", lambda h, a: a["points_indices"].fill(99), "points has indices out of range"),
        ("sparse-pairs", lambda h, a: a["coef_indices"].fill(-1), "coef has indices out of range"),
        ("sparse-pairs", lambda h, a: a["coef_indptr"].put(1, 10**6), "coef has indices out of range"),
        ("sparse-pairs", lambda h, a: a["coef_shape"].put(1, 10**6), "coef does not match"),
        ("sparse-pairs", lambda h, a: a.update(classes=np.arange(7)), "coef does not match"),
        ("table", lambda h, a: h["recipe"]["scaling"]["spread"].append(1.0), "preprocessing is damaged"),
        ("table", lambda h, a: h["recipe"]["scaling"].update(unseen=[99]), "preprocessing is damaged"),
        ("table", lambda h, a: h["recipe"]["encoding"].update(columns=[]), "preprocessing is damaged"),
        ("table", lambda h, a: h["recipe"].update(target=None), "another task"),
    ],
)
def test_inconsistent_and_newer_files(name, change, message):
    with np.load(FIXTURES / f"{name}.npz") as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").tobytes())
    change(header, arrays)
    np.savez("m.npz", header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    with pytest.raises(sq.InputError, match=message):
        sq.load("m.npz")


def test_repeated_columns_in_a_stored_row_are_summed():
    parts = {"data": [1.0, 2.0, 4.0], "indices": [1, 0, 1], "indptr": [0, 3], "shape": [1, 2]}
    matrix = read_matrix("points", {f"points_{name}": np.array(values) for name, values in parts.items()})
    assert matrix.indices.tolist() == [0, 1] and matrix.data.tolist() == [2, 5]
