"""Defaults that must not give a wrong result."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.datasets import dump_svmlight_file

import svmqp as sq
from svmqp.cli import main
from svmqp.cli.problem import target_spread

A = np.random.default_rng(0).normal(size=(120, 2))
T = A @ [1, 2] + np.sin(2 * A[:, 0])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def record(capsys):
    def record(line):
        solver = [] if line.startswith("predict") else ["--solver", "smo"]
        assert main([*line.split(), *solver, "--json"]) == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return record


def write(name, y, X=A):
    pd.DataFrame(X[: len(y)]).add_prefix("f").assign(y=y).to_csv(name, index=False)


@pytest.mark.parametrize("line", ["solve d", "solve d --nu 0.5", "solve d --quantile 0.6", "tune d --gamma scale"])
def test_regressions_do_not_depend_on_the_targets_units(record, line):
    scores = []
    for scale, shift in (1, 0), (5e4, 3e5), (0.01, 0):
        write("d", shift + scale * T)
        found = record(line)
        scores.append(found["train"]["r2"])
        assert found["warning"] is None
    assert scores[0] > 0.9 and scores == pytest.approx([scores[0]] * 3, abs=1e-3)


def test_given_values_keep_their_units(record):
    write("d", 1000 * T)
    parameters = record("solve d --epsilon 7")["parameters"]
    assert (parameters["epsilon"], parameters["C"]) == pytest.approx((7, 1000 * target_spread(T)))
    assert record("tune d -C 3 --gamma 1")["parameters"]["C"] == 3


def test_the_spread_is_that_of_the_ordinary_targets(record):
    assert target_spread(np.random.default_rng(0).normal(5, 3, 10**4)) == pytest.approx(3, rel=0.03)
    assert target_spread(np.r_[np.zeros(1000), T, 1e9]) == pytest.approx(target_spread(T), rel=0.1)
    write("clean", T)
    write("wild", np.where(np.arange(120) % 30 == 0, 999999, T))
    found = record("solve wild --test clean")
    assert found["test"]["r2"] > 0.9 and "far from the rest, in lines 2, 32, 62, 92." in found["warning"]


def test_tune_shuffles_a_sorted_file(record):
    write("d", np.sort(T), A[np.argsort(T)])
    scores = [record(f"tune d --gamma scale {option}")["best_score"] for option in ("", "--seed 0", "--no-shuffle")]
    assert scores[0] == scores[1] > 0.9 > scores[2]


@pytest.mark.parametrize(
    "classes, labels",
    [
        (["high", "low"], ["high.", "low."] * 5),
        (["high", "low"], ["high", "low"] * 10 + ["High"]),
        (["yes", "no"], ["yes", "no", "Y", "N"] * 3),
        ([-1, 1], [0] + [1] * 20),
        ([0, 1], ["no", 1, 0, "no"]),
        ([0, 1, 2], [1, 2, 3] * 4),
    ],
)
def test_test_labels_that_match_no_class(capsys, record, classes, labels):
    write("train", classes * 10)
    write("test", labels)
    assert main(["solve", "train", "--test", "test"]) == 2
    assert "match no class" in capsys.readouterr().err
    record("solve train --save m")
    predicted = record("predict m test")
    assert predicted["scores"] is None and len(predicted["predictions"]) == len(labels)


def test_a_rare_new_class_counts_as_wrong(record):
    labels = np.where(T > 0, "up", "down")
    write("train", labels)
    write("test", [*labels[:-1], "sideways"])
    found = record("solve train --test test -C inf")["test"]
    assert (found["rows"], found["correct"]) == (120, 119)


@pytest.mark.parametrize(
    "y, X, options, cause",
    [
        (1e5 * T, A, "-C 1", "-C is small"),
        (T / 100, A, "--epsilon 1", "--epsilon is as wide"),
        (np.arange(120) % 10 == 0, A, "", "--class-weight balanced"),
        (T > 0, A, "--gamma 1e6 --test new", "memorised"),
        (T > 0, 1000 * A, "--scale none --gamma 1 --test new", "--scale standard"),
    ],
)
def test_a_model_no_better_than_a_constant_says_why(capsys, record, y, X, options, cause):
    write("d", y, X)
    write("new", y, 1.1 * X)
    assert cause in record(f"solve d {options}")["warning"]
    main(f"solve d --solver smo {options}".split())
    assert "no better than a constant" in capsys.readouterr().out


@pytest.mark.parametrize("rows", [np.arange(30), np.arange(30)[::-1], np.array([21, 4, 9, 17, 0, 12, 28, 7])])
def test_permuted_and_partial_files_of_kernel_values(record, rows):
    K, y = sq.RBF(0.5)(A[:30]), T[:30] > 0
    dump_svmlight_file(np.c_[rows + 1, K[rows]], y[rows], "train", zero_based=True)
    dump_svmlight_file(np.c_[np.full(30, 99), K], y, "test", zero_based=True)
    reference = svm.SVC(kernel="precomputed", tol=1e-9).fit(K[np.ix_(rows, rows)], y[rows])
    expected = reference.decision_function(K[:, rows])
    record("solve train --kernel precomputed --save m")
    np.testing.assert_allclose(record("predict m test --decision")["decision"], expected, atol=1e-5)
    np.testing.assert_allclose(sq.load("m").decision_function(K), expected, atol=1e-5)


def test_an_arff_weight_counts_like_repeated_rows(record):
    header = "@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n0,a\n3,b\n"
    Path("weighted").write_text(header + "1,b,{2}\n")
    Path("repeated").write_text(header + "1,b\n1,b\n")
    objectives = [record(f"solve {name} --scale none --gamma 1")["objective"] for name in ("weighted", "repeated")]
    assert objectives[0] == pytest.approx(objectives[1])


def test_a_wide_sparse_file_costs_nothing_by_its_width(record):
    line = "solve d --kernel linear --scale standard --explain --test d --save m"
    found = []
    for step in 1, 10**6:  # wide enough to show, and narrow enough that a fault cannot exhaust the machine
        Path("d").write_text("".join(f"{i % 2} {(1 + i % 7) * step}:{i} {(10 + i % 11) * step}:2\n" for i in range(30)))
        if step > 1:  # the narrow file has loaded all the code
            tracemalloc.start()
        found.append(record(line))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    narrow, wide = (each["w"] for each in found)
    assert peak < 5e6 and Path("m").stat().st_size < 10_000
    assert [wide.get(str(j * 10**6), 0) for j in range(1, 21)] == pytest.approx(narrow, abs=1e-6)
