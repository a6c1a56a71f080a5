"""The command's results, against the library's and scikit-learn's."""

import csv
import io
import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import accuracy_score, make_scorer, mean_pinball_loss, r2_score
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svmqp as sq
from svmqp import kernels
from svmqp.cli import main

random = np.random.default_rng(0)
X = random.normal(size=(60, 3)) * [1, 5, 0.2] + [0, 3, 1]
S = StandardScaler().fit_transform(X)
VALUES = S @ [1, -1, 0.5] + random.normal(0, 0.5, 60)
TARGETS = {
    "two": np.where(VALUES > 0.3, 1, -1),
    "three": np.array(["low", "mid", "top"])[np.digitize(VALUES, [-0.7, 0.7])],
    "values": VALUES,
}
TWO, THREE = TARGETS["two"], TARGETS["three"]
RBF = sq.RBF(1 / 3)


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(X, columns=list("abc"))
    frame.to_csv("points.csv", index=False)
    for name, y in TARGETS.items():
        frame.assign(y=y).to_csv(f"{name}.csv", index=False)


@pytest.fixture
def run(capsys):
    def run(line, code=0):
        assert main(line.split()) == code, capsys.readouterr().err
        return capsys.readouterr().out

    return run


@pytest.fixture
def record(run):
    return lambda line, code=0: json.loads(run(f"{line} --json", code), parse_constant=pytest.fail)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize(
    "line, dual",
    [
        ("two.csv", lambda: sq.c_svc(S, TWO, RBF)),
        ("two.csv -C inf --sigma 0.5", lambda: sq.hard_margin(S, TWO, sq.RBF(2))),
        ("two.csv --nu 0.4 --kernel laplacian --sigma 2", lambda: sq.nu_svc(S, TWO, sq.Laplacian(2), 0.4)),
        (
            "two.csv --loss squared-hinge --no-intercept",
            lambda: sq.c_svc(S, TWO, RBF, loss="squared_hinge", intercept=0),
        ),
        ("two.csv --class-weight -1=3", lambda: sq.c_svc(S, TWO, RBF, class_weight={-1: 3})),
        ("two.csv --kernel linear --scale none -C 2", lambda: sq.c_svc(X, TWO, C=2)),
        ("two.csv --kernel sigmoid --gamma 0.1 --coef0 -1e-1", lambda: sq.c_svc(S, TWO, sq.Sigmoid(0.1, -0.1))),
        ("two.csv --kernel poly --degree 2 --coef0 1", lambda: sq.c_svc(S, TWO, sq.Polynomial(2, 1 / 3, 1))),
        ("two.csv --kernel matern --sigma 2 --smoothness 2.5", lambda: sq.c_svc(S, TWO, kernels.Matern(2.5, 2))),
        ("two.csv --kernel linear --normalize", lambda: sq.c_svc(S, TWO, sq.Linear().normalized())),
        ("values.csv --epsilon 0.3 -C 1", lambda: sq.epsilon_svr(S, VALUES, RBF, epsilon=0.3)),
        ("values.csv --nu 0.3 -C 2", lambda: sq.nu_svr(S, VALUES, RBF, 2, 0.3)),
        ("values.csv --quantile 0.8 -C 1", lambda: sq.quantile_svr(S, VALUES, RBF, quantile=0.8)),
        ("points.csv --task one-class --nu 0.2", lambda: sq.one_class(S, RBF, 0.2)),
        ("two.csv --formulation svdd --target y -C 0.1", lambda: sq.svdd(S, RBF, 0.1)),
        ("three.csv --class-weight balanced", lambda: sq.one_vs_one(S, THREE, RBF, class_weight="balanced")),
        ("three.csv --class-weight mid=2", lambda: sq.one_vs_one(S, THREE, RBF, class_weight={"mid": 2})),
        ("three.csv --formulation nu-svc", lambda: sq.one_vs_one(S, THREE, RBF, nu=0.5)),
        ("three.csv --formulation hard-margin --multiclass ovr", lambda: sq.one_vs_rest(S, THREE, RBF, C=math.inf)),
    ],
)
def test_every_formulation_and_kernel_gives_the_librarys_model(run, record, line, dual):
    solution = dual().solve("smo")
    found = record(f"solve {line} --save m.npz --residuals r.csv")
    assert (found["rows"], found["features"], found["n_support"]) == (60, 3, len(solution.support))
    assert found["kkt"]["ok"] and found["kkt"]["violation"] <= 1e-8
    assert found["solver"] == dual().solve().solver
    parts = solution.solutions.values() if "three" in line else [solution]
    assert [each["objective"] for each in found.get("problems", [found])] == pytest.approx([p.objective for p in parts])
    np.testing.assert_allclose(pd.read_csv("r.csv").alpha, np.concatenate([p.alpha for p in parts]), 1e-4, 1e-4)

    expected = solution.model.decision_function(X if "none" in line else S)
    np.testing.assert_allclose(record("predict m.npz points.csv --decision")["decision"], expected, atol=1e-5)
    np.testing.assert_allclose(sq.load("m.npz").decision_function(X), expected, atol=1e-5)
    assert f"support vectors  {len(solution.support)}" in run(f"solve {line} --solver smo")


@pytest.mark.parametrize(
    "name, kernel",
    [
        ("tanimoto", kernels.Tanimoto()),
        ("chi2 --gamma 2", kernels.ChiSquared(2)),
        ("intersection", kernels.Intersection()),
    ],
)
def test_kernels_on_counts_get_them_unscaled(record, name, kernel):
    np.savez("counts.npz", X=abs(X).round(), y=TWO)
    expected = sq.c_svc(abs(X).round(), TWO, kernel).solve("smo").objective
    assert record(f"solve counts.npz --kernel {name} --solver smo")["objective"] == pytest.approx(expected)


@pytest.mark.parametrize("name, y", [("dna.csv", TWO), ("dna.npz", THREE)])
def test_strings(run, record, name, y):
    strings = ["".join(letters) for letters in np.random.default_rng(0).choice(list("ACGT"), (60, 15))]
    pd.DataFrame({"id": range(60), "dna": strings, "y": y}).to_csv("dna.csv", index=False)
    np.savez("dna.npz", X=np.array(strings, "S"), y=y)
    counts = CountVectorizer(analyzer="char", ngram_range=(2, 2)).fit_transform(strings)
    expected = sq.SVC(kernel="linear").fit(counts, y).decision_function(counts)
    run(f"solve {name} --kernel spectrum --degree 2 --save m --test {name} --explain --report r.html")
    np.testing.assert_allclose(record(f"predict m {name} --decision")["decision"], expected, atol=1e-5)
    np.testing.assert_allclose(sq.load("m").decision_function(strings), expected, atol=1e-5)
    assert record(f"audit m {name}")["kkt"]["ok"]
    assert record(f"tune {name} --kernel spectrum --normalize -C 1,2")["kernel"]["normalized"]
    run(f"solve {name}", code=2)


def test_crammer_singer(run, record):
    line = "three.csv --multiclass crammer_singer --kernel linear -C 2"
    reference = svm.LinearSVC(C=2, multi_class="crammer_singer", fit_intercept=False, tol=1e-9, max_iter=10**6)
    reference.fit(S, THREE)
    found = record(f"solve {line} --save m --residuals r.csv --test three.csv --explain --report r.html")
    assert found["train"]["accuracy"] == found["test"]["accuracy"] == reference.score(S, THREE)
    decision = record("predict m three.csv --decision")["decision"]
    np.testing.assert_allclose(decision, reference.decision_function(S), atol=1e-4)
    residuals = pd.read_csv("r.csv")
    coef = residuals.assign(c=2 * (residuals.label == residuals["class"]) - residuals.alpha)
    np.testing.assert_allclose(coef.pivot(index="class", columns="line", values="c") @ S, reference.coef_, atol=1e-4)
    assert "Crammer" in run(f"tune {line} 1 --cv 2") and "Crammer" in run(f"compare {line} --solvers smo")
    run(f"solve {line} --loss squared-hinge", code=2)


def test_closed_forms(run, record):
    text = run("solve three-points --kernel linear -C inf")
    assert "alpha            (0.25, 0, 0.25)" in text and "w                (0.5, 0.5)" in text
    assert record("solve three-points --kernel linear -C 0.1")["intercept_interval"] == pytest.approx([-0.4, -0.2])
    xor = record("solve xor --kernel poly --degree 2 --gamma 1 --coef0 1 -C inf")
    assert (xor["formulation"], xor["objective"], xor["intercept"]) == pytest.approx(("hard-margin", -0.25, 0))


def test_the_output_states_each_choice_and_the_files_own_lines(run):
    body = "".join(f"{i},{i % 5 * 1.5},{'red' if i % 3 else 'blue'},{'+1' if i % 2 else '-1'}\n" for i in range(1, 10))
    Path("t.csv").write_text(f"My table\nid,size,colour,y\n\n{body}10,2,red,\n11,,red,+1\n")
    text = run("solve t.csv --residuals r.csv --save m.npz")
    for fact in "Task: classification", "colour (2)", "Scaling: standard", "'id' as an id", "no target: line 13":
        assert fact in text
    residuals = rows_of(Path("r.csv").read_text())
    assert [int(row["line"]) for row in residuals] == [*range(4, 13), 14]
    assert [row["label"] for row in residuals[:2]] == ["+1", "-1"]
    predictions = rows_of(run("predict m.npz t.csv"))
    assert [int(row["line"]) for row in predictions] == list(range(4, 15))
    assert {row["prediction"] for row in predictions} <= {"+1", "-1"}


def test_predict_matches_columns_by_name_and_scores_like_test(run, record):
    reference = svm.SVC(tol=1e-9).fit(S, THREE)
    pd.read_csv("three.csv")[list("ycab")].assign(other=1).to_csv("new.csv", index=False)
    tested = record("solve three.csv --save m.npz --test new.csv")
    predicted = record("predict m.npz new.csv -o out.csv")
    assert predicted["predictions"] == reference.predict(S).tolist() == pd.read_csv("out.csv").prediction.tolist()
    assert tested["test"]["accuracy"] == predicted["scores"]["accuracy"] == reference.score(S, THREE)
    assert "does not know: other" in run("predict m.npz new.csv -o out.csv")


def test_predict_with_models_saved_from_python(run, record):
    named = sq.SVC().fit(pd.read_csv("points.csv")[list("cab")], THREE)
    sq.save(named, "named.npz")
    found = record("predict named.npz three.csv --target y")
    assert found["scores"]["accuracy"] == named.score(pd.read_csv("points.csv")[list("cab")], THREE)
    plain = sq.SVR().fit(X, VALUES)
    sq.save(plain, "plain.npz")
    dump_svmlight_file(X, VALUES, "values.svm", zero_based=False)
    for name in "values.csv", "values.svm":
        assert record(f"predict plain.npz {name}")["scores"]["r2"] == pytest.approx(plain.score(X, VALUES))
    Path("gap.csv").write_text("a,b,c\n1,2,3\n1,,3\n")
    run("predict plain.npz gap.csv", code=2)


@pytest.mark.parametrize("y", [TWO, np.arange(60) % 3])
def test_libsvm_features_that_training_lacks_count_in_distances(record, y):
    dump_svmlight_file(S[:, :2], y, "train", zero_based=False)
    dump_svmlight_file(S, y, "test", zero_based=False)
    reference = sq.SVC(gamma=0.5).fit(S * [1, 1, 0], y)
    assert record("solve train --gamma 0.5 --save m.npz --test test")["test"]["accuracy"] == reference.score(S, y)
    expected = reference.decision_function(S)
    np.testing.assert_allclose(record("predict m.npz test --decision")["decision"], expected, atol=1e-6)
    with pytest.warns(UserWarning, match="index 3"):
        np.testing.assert_allclose(
            sq.load("m.npz").decision_function(load_svmlight_file("test")[0]), expected, atol=1e-6
        )


@pytest.mark.parametrize("name", ["gram.npz", "gram.svm"])
def test_precomputed_kernels(record, name):
    np.savez("gram.npz", X=RBF(S), y=TWO)
    dump_svmlight_file(np.c_[np.arange(1, 61), RBF(S)], TWO, "gram.svm", zero_based=True)
    reference = GridSearchCV(svm.SVC(kernel="precomputed", tol=1e-9), {"C": [0.1, 10]}).fit(RBF(S), TWO)
    found = record(f"tune {name} --kernel precomputed -C 0.1,10 --no-shuffle --save m.npz")
    assert [row["mean"] for row in found["results"]] == pytest.approx(reference.cv_results_["mean_test_score"])
    decision = record(f"predict m.npz {name} --decision")["decision"]
    np.testing.assert_allclose(decision, reference.decision_function(RBF(S)), atol=1e-4)


@pytest.mark.parametrize(
    "line, estimator, grid, settings",
    [
        ("three.csv -C 10 0.1 --gamma scale,0.05", sq.SVC(), {"C": [10, 0.1], "gamma": ["scale", 0.05]}, {}),
        (
            "two.csv --nu 0.3,0.6 --gamma 1,0.2 --cv 3 --no-shuffle --scoring balanced-accuracy",
            svm.NuSVC(tol=1e-9),
            {"nu": [0.3, 0.6], "gamma": [1, 0.2]},
            {"cv": 3, "scoring": "balanced_accuracy"},
        ),
        (
            "values.csv --nu 0.3,0.6 -C 1,5 --gamma scale --seed 4",
            svm.NuSVR(tol=1e-9),
            {"C": [1, 5], "nu": [0.3, 0.6], "gamma": ["scale"]},
            {"cv": KFold(5, shuffle=True, random_state=4)},
        ),
        ("two.csv -C inf --gamma 1,2", sq.SVC(C=math.inf), {"gamma": [1, 2]}, {}),
        (
            "values.csv --kernel linear --quantile 0.5 -C 0.02,2",
            svm.SVR(kernel="linear", epsilon=0, tol=1e-9),
            {"C": [0.01, 1]},
            {"scoring": make_scorer(mean_pinball_loss, greater_is_better=False)},
        ),
    ],
)
def test_tune_agrees_with_grid_search(run, record, line, estimator, grid, settings):
    pipeline, y = make_pipeline(StandardScaler(), estimator), TARGETS[line.split(".")[0]]
    grid = {f"{pipeline.steps[1][0]}__{name}": values for name, values in grid.items()}
    folds = (KFold if y is VALUES else StratifiedKFold)(5, shuffle=True, random_state=0)
    search = GridSearchCV(pipeline, grid, **{"cv": folds} | settings).fit(X, y)
    found = record(f"tune {line} --save m.npz")
    means = [row["mean"] * (-1 if "quantile" in line else 1) for row in found["results"]]
    assert means == pytest.approx(search.cv_results_["mean_test_score"], abs=1e-5)
    assert found["best_params"] == found["results"][search.best_index_]["params"]
    assert sq.load("m.npz").predict(X).tolist() == pytest.approx(search.predict(X).tolist(), abs=1e-4)
    assert run(f"tune {line}").count(" best\n") == 1


@pytest.mark.parametrize("name", ["two", "three", "values"])
def test_tuning_by_leave_one_out_agrees_with_refits(run, record, name):
    y, (kind, metric) = TARGETS[name], (svm.SVR, r2_score) if name == "values" else (svm.SVC, accuracy_score)
    line = f"tune {name}.csv --cv loo -C 0.5,5 --gamma 0.3" + (" --epsilon 0.1" if name == "values" else "")
    refits = [cross_val_predict(kind(C=C, gamma=0.3, tol=1e-9), S, y, cv=LeaveOneOut()) for C in (0.5, 5)]
    found = record(line)
    assert [row["mean"] for row in found["results"]] == pytest.approx([metric(y, each) for each in refits], abs=1e-5)
    assert found["folds"] == 60 and "leave-one-out" in run(line)


def test_suspects_are_the_worst_rows_when_left_out(run, record):
    values = cross_val_predict(svm.SVC(gamma=1 / 3, tol=1e-9), S, TWO, cv=LeaveOneOut(), method="decision_function")
    worst = np.argsort(TWO * values)[:3]
    found = record("solve two.csv --suspects 3")
    assert found["suspects"] == [{"line": row + 2, "label": str(TWO[row])} for row in worst]
    assert found["loo_errors"] == (TWO * values < 0).sum()
    assert "most suspect labels" in run("solve three.csv --suspects 3")
    assert record("solve two.csv --suspects 3 --solver smo --max-iter 2", code=3)["suspects"] is None


def test_compare(run, record):
    rows = record("compare two.csv --solvers osqp,clarabel smo")["solvers"]
    assert [(row["solver"], row["ok"]) for row in rows] == [("osqp", True), ("clarabel", True), ("smo", True)]
    assert [row["objective"] for row in rows] == pytest.approx([sq.c_svc(S, TWO, RBF).solve().objective] * 3)
    text = run("compare three.csv --problem 3")
    assert "mid vs top" in text and "\nscs " in text and "before the polish" in text
    assert not record("compare two.csv --solvers smo --time-limit 0", code=3)["solvers"][0]["ok"]


def test_a_limit_gives_an_uncertified_result_that_a_checkpoint_resumes(record):
    stopped = record("solve two.csv --solver smo --max-iter 20 --checkpoint c.npz --save m.npz", code=3)
    assert not stopped["kkt"]["ok"]
    assert "The model was saved without being certified." in record("predict m.npz two.csv")["notes"]
    assert record("solve two.csv --solver smo --checkpoint c.npz")["objective"] < stopped["objective"]
    assert record("solve two.csv --solver smo --checkpoint c.npz")["iterations"] == 0
    assert not record("tune two.csv -C 1 --gamma 1 --time-limit 0", code=3)["folds_certified"]


def test_solver_options_reach_the_solver(record):
    assert record("solve two.csv --solver osqp --solver-option max_iter=1")["status"] == "user_limit"


def test_labels_stay_text_in_a_spreadsheet(run):
    labels = ["=1+1", "@sum", "-cmd", "-1", "+"]
    Path("t.csv").write_text("x,y\n" + "".join(f"{3 * i}.5,{label}\n" * 2 for i, label in enumerate(labels)))
    run("solve t.csv -C 100 --save m.npz --residuals r.csv")
    written = ["'=1+1", "'@sum", "'-cmd", "-1", "+"]
    assert [row["prediction"] for row in rows_of(run("predict m.npz t.csv"))][::2] == written
    residuals = rows_of(Path("r.csv").read_text())
    assert {row["label"] for row in residuals} == set(written)
    assert not any(row["problem"][0] in "=+-@" for row in residuals)


@pytest.mark.parametrize("name", ["two", "three"])
def test_explain_and_report(record, name):
    assert "Lagrangian" in record(f"solve {name}.csv --explain --report r.html")["explanation"]
    assert "Scaling: standard" in Path("r.html").read_text(encoding="utf-8")


def test_the_report_states_the_tuning_the_weights_and_the_test_score(record):
    found = record("tune two.csv -C 1,2 --gamma 1 --class-weight -1=3 --test two.csv --report r.html")
    page = Path("r.html").read_text(encoding="utf-8")
    for fact in "5-fold cross-validation", "-1=3, 1=1", f"({found['test']['correct']} of 60 right)":
        assert fact in page


def test_explore_gets_the_points_and_the_settings(run, monkeypatch):
    calls = []
    monkeypatch.setattr("svmqp.teach.explore", lambda **start: calls.append(start))
    run("explore")
    run("explore two.csv --ignore c --sigma 1 -C 5 --solver smo")
    np.testing.assert_allclose(calls[1].pop("X"), S[:, :2])
    np.testing.assert_array_equal(calls[1].pop("y"), TWO)
    assert calls == [{}, {"C": 5, "solver": "smo", "kernel": sq.RBF(0.5)}]


def test_reference_results(record, data_folder):
    Path("libsvm").symlink_to(data_folder / "libsvm")
    heart = record("solve libsvm/heart_scale --gamma 1/13")
    assert (heart["objective"], heart["intercept"]) == pytest.approx((-100.8772915569, -0.4245077131), abs=1e-9)
    assert (heart["n_support"], heart["n_bounded"], heart["train"]["correct"]) == (132, 107, 234)
    # The published 96.15% has one more point right, which LIBSVM too gets wrong from tol=1e-4 on.
    for options, accuracy in {"1/4": 0.66925, "1/4 --scale range": 0.96125, "2 -C 2 --scale range": 0.96875}.items():
        assert (
            record(f"solve libsvm/svmguide1 --test libsvm/svmguide1.t --gamma {options}")["test"]["accuracy"]
            == accuracy
        )


def test_every_public_table_solves_saves_and_predicts(record, data_folder):
    Path("files").symlink_to(data_folder / "files")
    for path in sorted(Path("files").iterdir()):
        target = " --target species" * (path.stem == "penguins")
        solved = record(f"solve {path}{target} --solver smo --save m.npz")
        assert record(f"predict m.npz {path}")["scores"] == pytest.approx(solved["train"]), path
