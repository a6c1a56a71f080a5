"""Kernels on molecules, histograms, strings, chosen columns and whatever a function can compare."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from problems import blobs, close
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import kernels as gp
from sklearn.metrics.pairwise import chi2_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV

import svmqp as sq
from svmqp.support.items import given as as_it_was


def counts(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.poisson(0.5 + np.arange(n)[:, None] % 2 * (np.arange(9) < 3), (n, 9)).astype(float)
    X[4] = 0
    return X


def tanimoto(A, B):
    dot = A @ B.T
    union = (A * A).sum(1)[:, None] + (B * B).sum(1) - dot
    return np.where(union > 0, dot / np.maximum(union, 1e-300), 1)


def intersection(A, B):
    return np.minimum(A[:, None], B).sum(axis=2)


def cosine(k):
    return lambda A, B: k(A, B) / np.sqrt(np.maximum(np.outer(k(A, A).diagonal(), k(B, B).diagonal()), 1e-300))


DEFINITIONS = [
    (sq.Tanimoto(), tanimoto),
    (sq.ChiSquared(0.2), lambda A, B: chi2_kernel(A, B, gamma=0.2)),
    (sq.Intersection(), intersection),
    *((sq.Matern(nu, 3), gp.Matern(3, nu=nu)) for nu in (0.5, 0.8, 1, 1.5, 2.5, 3.3, 5.5, np.inf)),
    (sq.Intersection().normalized(), cosine(intersection)),
    (sq.Polynomial(2, 1, 1).normalized(), cosine(lambda A, B: (A @ B.T + 1) ** 2)),
    (sq.Linear().on([2, 0]).normalized(), cosine(lambda A, B: A[:, [0, 2]] @ B[:, [0, 2]].T)),
    (sq.RBF(0.3).on(slice(4)), lambda A, B: rbf_kernel(A[:, :4], B[:, :4], gamma=0.3)),
    (2 * sq.Linear().on(0) + sq.Linear().on(-1), lambda A, B: 2 * A[:, :1] * B[:, 0] + A[:, -1:] * B[:, -1]),
    (
        sq.Tanimoto().on(range(5)) * sq.RBF(0.1).on(np.arange(9) > 4) + sq.Intersection(),
        lambda A, B: tanimoto(A[:, :5], B[:, :5]) * rbf_kernel(A[:, 5:], B[:, 5:], gamma=0.1) + intersection(A, B),
    ),
]


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel, definition", DEFINITIONS, ids=[repr(kernel) for kernel, _ in DEFINITIONS])
def test_a_kernel_equals_its_definition(kernel, definition, layout):
    X, Z, y = counts(70), counts(33, seed=1), np.arange(70) % 2
    K, cross = definition(X, X), definition(Z, X)
    close(kernel(layout(X)), K, 1e-11)
    close(kernel(layout(Z), X), cross, 1e-11)
    close(kernel.diag(layout(X)), K.diagonal(), 1e-11)
    assert kernel.psd and sq.check_kernel(kernel, X).psd and pickle.loads(pickle.dumps(kernel)) == kernel
    found, expected = sq.c_svc(layout(X), y, kernel).solve("smo"), sq.c_svc(K, y, sq.Precomputed()).solve("smo")
    assert found.dual.gram.projection is None and not found.dual.gram.psd_on_trust
    close(found.model.decision_function(layout(Z)), expected.model.decision_function(cross), 1e-6)


@pytest.mark.parametrize(
    "kernel, scale",
    [
        (sq.Tanimoto().on(range(5)) * (sq.RBF(0.1).on([5, 6]) + sq.Linear().on([7, 8])), 1),
        (sq.Tanimoto(), 1),
        (sq.Tanimoto(), 1e-25),
        (sq.ChiSquared(0.2), 1),
        (sq.Polynomial(9).normalized(), 100),
    ],
    ids=repr,
)
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_the_search_in_float32_reaches_the_same_optimum(kernel, scale, layout):
    X, y = scale * counts(800), np.arange(800) % 2
    expected = sq.c_svc(kernel(X), y, sq.Precomputed(psd=True)).solve("smo").objective
    assert sq.c_svc(layout(X), y, kernel).solve("smo").objective == pytest.approx(expected, rel=1e-9)


def test_tanimoto_on_bits_is_the_jaccard_index():
    bits = counts(40) > 0
    close(sq.Tanimoto()(bits), 1 - cdist(bits, bits, "jaccard"), 1e-15)
    assert sq.check_kernel(sq.Tanimoto(), blobs(200)[0]).psd


def test_matern_neither_overflows_nor_strays_from_its_limit():
    t = np.r_[0, np.geomspace(1e-150, 1e150, 40), np.linspace(0.1, 4, 20)][:, None]
    for nu in 99.5, 100:
        close(sq.Matern(nu)(t, [[0]]), np.exp(-t * t / 2), 3e-3)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", [sq.ChiSquared(), sq.RBF() + sq.Intersection().normalized()], ids=repr)
def test_histograms_are_never_negative(kernel, layout):
    X, y = counts(20), np.arange(20) % 2
    model = sq.c_svc(layout(X), y, kernel).solve("smo").model
    X[6, 2] = -1
    for call in model.predict, kernel, lambda X: sq.c_svc(X, y, kernel):
        with pytest.raises(sq.InputError, match="negative at row 6, column 2"):
            call(layout(X))
    assert kernel.on([0, 1])(layout(X)).shape == (20, 20)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: sq.Matern(0), "nu must be"),
        (lambda: sq.Matern(1e6), "nu=inf"),
        (lambda: sq.Spectrum(0), "k must be"),
        (lambda: sq.Spectrum(2.5), "whole number"),
        (lambda: sq.Spectrum(2)(["ab", None]), "None at row 1"),
        (lambda: sq.Spectrum(2)("abc"), "single point in a list"),
        (lambda: sq.Spectrum(2)(counts(5)), "9 columns"),
        (lambda: sq.RBF()(["ab", "c"]), "real numbers"),
        (lambda: sq.RBF().on([]), "columns must be"),
        (lambda: sq.RBF().on([0, "a"]), "columns must be"),
        (lambda: sq.RBF().on([9])(counts(5)), r"reads the columns \[9\]"),
        (lambda: sq.RBF().on([9])(sp.csr_array(counts(5))), r"reads the columns \[9\]"),
        (lambda: sq.RBF().on("age")(counts(5)), "no column named 'age'"),
        (lambda: sq.Precomputed().normalized(), "cannot be combined"),
        (lambda: sq.Sigmoid(1, -1).normalized()(counts(5)), "cannot be normalized"),
        (lambda: sq.Custom(lambda A, B: A @ B.T)(counts(5), np.ones((2, 3))), "9 features and Z has 3"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(sq.InputError, match=message):
        call()


def spectrum(k):
    def between(A, B):
        left, right = ([Counter(s[i : i + k] for i in range(len(s) - k + 1)) for s in each] for each in (A, B))
        return np.array([[sum(count * b[word] for word, count in a.items()) for b in right] for a in left], float)

    return between


texts = st.lists(st.text("ab\0é😀", max_size=40), min_size=1, max_size=6)


@given(texts, texts, st.sampled_from([1, 2, 3, 30]))
def test_the_spectrum_kernel_counts_substrings(A, B, k):
    B = [*B, A[0] + "b" * 35, "a" + A[0] + "b" * 35]
    assert np.array_equal(sq.Spectrum(k)(A, B), spectrum(k)(A, B))
    assert np.array_equal(sq.Spectrum(k)(B), spectrum(k)(B, B))
    assert np.array_equal(sq.Spectrum(k).diag(B), spectrum(k)(B, B).diagonal())


def words(n, seed=0, letters="acgt"):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(list(letters), rng.integers(2, 15))) + "gat" * (i % 3) for i in range(n)]


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pd.DataFrame])
@pytest.mark.parametrize(
    "kernel, definition",
    [
        (sq.Spectrum(3), spectrum(3)),
        (sq.Spectrum(3).normalized(), cosine(spectrum(3))),
        (sq.Spectrum(1) + 2 * sq.Spectrum(2), lambda A, B: spectrum(1)(A, B) + 2 * spectrum(2)(A, B)),
        (sq.Spectrum(1) * sq.Spectrum(2), lambda A, B: spectrum(1)(A, B) * spectrum(2)(A, B)),
    ],
    ids=["plain", "normalized", "sum", "product"],
)
def test_training_on_strings(kernel, definition, form):
    X, Z, y = words(45), words(10, 1, "acgtn"), np.arange(45) % 3 > 0
    expected = sq.c_svc(definition(X, X), y, sq.Precomputed()).solve("smo").model.decision_function(definition(Z, X))
    close(sq.c_svc(form(X), y, kernel).solve("smo").model.decision_function(form(Z)), expected, 1e-6)


def test_a_table_of_text_and_numbers():
    X, y = blobs(50)
    table = pd.DataFrame({"text": words(50), "a": X[:, 0], "unused": np.nan, "b": X[:, 1]}, index=np.arange(50)[::-1])
    K = cosine(spectrum(2))(table.text, table.text) + rbf_kernel(X[:, :2], gamma=0.5)
    expected = sq.c_svc(K, y, sq.Precomputed()).solve("smo").decision_values
    for text, numbers in ("text", ["a", "b"]), (0, [1, 3]):
        kernel = sq.Spectrum(2).normalized().on(text) + sq.RBF(0.5).on(numbers)
        close(sq.c_svc(table, y, kernel).solve("smo").model.decision_function(table), expected, 1e-6)


POINTS, LABELS = blobs(90)
TABLE = rbf_kernel(POINTS, gamma=0.3)
ROWS = np.arange(90)
KINDS = {  # the data, and how a function finds each point's row number in them
    "strings": ([f"row {i}" for i in ROWS], lambda X: [int(x.split()[1]) for x in X]),
    "string array": (ROWS.astype(str), lambda X: X.astype(int)),
    "sets": ([{i, -1} for i in ROWS], lambda X: [max(x) for x in X]),
    "graphs": ([{"id": i, "edges": [(0, 1)]} for i in ROWS], lambda X: [x["id"] for x in X]),
    "ragged": ([[i] * (1 + i % 3) for i in range(90)], lambda X: [x[0] for x in X]),
    "3-D": (ROWS[:, None, None] * np.ones((2, 2), np.uint8), lambda X: X[:, 1, 1]),
    "row numbers": (ROWS, lambda X: X),
    "a column of row numbers": (ROWS[:, None], lambda X: X[:, 0]),
    "frame": (pd.DataFrame({"name": "x", "id": ROWS}, index=ROWS[::-1]), lambda X: X["id"]),
    "series": (pd.Series([frozenset([i]) for i in ROWS]), lambda X: X.map(max)),
    "padded": (np.c_[ROWS, np.full(90, np.nan)], lambda X: np.nansum(X, axis=1).astype(int)),
    "sparse": (sp.csr_matrix(ROWS[:, None]), lambda X: X.toarray()[:, 0]),
}


def by_row_number(name):
    data, numbers = KINDS[name]

    def function(A, B):
        assert type(A) is type(B) is type(data)
        return TABLE[np.ix_(numbers(A), numbers(B))]

    return data, function


@pytest.mark.parametrize("psd", [False, True])
@pytest.mark.parametrize("name", KINDS)
def test_a_function_gets_the_data_as_they_were_given(name, psd):
    data, function = by_row_number(name)
    kernel, rbf = sq.Custom(function, psd), sq.RBF(0.3)
    for build, rest in (sq.c_svc, [LABELS]), (sq.nu_svr, [POINTS[:, 0]]), (sq.svdd, []), (sq.one_vs_one, [ROWS % 3]):
        model = build(data, *rest, kernel).solve("smo").model
        close(
            model.decision_function(data), build(POINTS, *rest, rbf).solve("smo").model.decision_function(POINTS), 1e-6
        )
    f = sq.RKHSFunction(kernel, data, LABELS)
    assert (f + f).norm() == pytest.approx(2 * (LABELS @ TABLE @ LABELS) ** 0.5)


@pytest.mark.parametrize("name", KINDS)
def test_estimators_pass_the_data_on(name):
    data, function = by_row_number(name)
    expected = sq.SVC(gamma=0.3).fit(POINTS, LABELS).decision_function(POINTS)
    close(sq.SVC(kernel=function).fit(data, LABELS).decision_function(data), expected, 1e-6)


def test_a_function_may_be_part_of_a_kernel():
    data, function = by_row_number("sets")
    close((3 * sq.Custom(function)).normalized()(data, data[:7]), TABLE[:, :7], 1e-15)
    f = sq.RKHSFunction(function, data, LABELS)
    assert f.inner(sq.RKHSFunction.at(f.kernel, data[5])) == pytest.approx(TABLE[5] @ LABELS)


def test_new_points_take_the_form_of_the_training_points():
    frame = pd.DataFrame(POINTS, columns=list("abc"))
    for train, new, function in (
        (POINTS, frame, lambda A, B: A[:, :1] * B[:, 0]),
        (frame, POINTS, lambda A, B: np.outer(A.a, B.a)),
    ):
        solution = sq.c_svc(train, LABELS, function).solve("smo")
        close(solution.model.decision_function(new), solution.decision_values)


def test_a_model_of_rows_may_be_asked_about_shorter_ones():
    model = sq.c_svc(POINTS, LABELS, lambda A, B: np.outer([a[0] for a in A], [b[0] for b in B])).solve("smo").model
    close(model.decision_function([[1, 2], [3]]), model.decision_function([[1, 0, 0], [3, 0, 0]]))
    for point in [1.0, 2.0], [[1.0, 2.0]], np.ones(2), np.ones((1, 2)), [[1], [2, 3]]:
        assert sq.RKHSFunction.at(model.kernel, point).points.shape[0] == 1


def test_a_model_keeps_its_own_copy_of_sets():
    data, function = by_row_number("sets")
    mine = [set(each) for each in data]
    solution = sq.c_svc(mine, LABELS, sq.Custom(function, psd=True)).solve("smo")
    for each in mine:
        each.add(89)
    close(solution.model.decision_function(data), solution.decision_values)
    assert as_it_was(solution.model.w.points) == [data[row] for row in solution.support]


def counted(n):
    points, y = blobs(n, distance=3)
    K, calls = rbf_kernel(points, gamma=0.1), np.zeros((n, n), int)

    def function(A, B):
        np.add.at(calls, np.ix_(A, B), 1)
        return K[np.ix_(A, B)]

    return sq.c_svc(np.arange(n), y, sq.Custom(function, psd=True)), sq.c_svc(points, y, sq.RBF(0.1)), calls


def test_a_declared_function_is_evaluated_lazily_and_no_entry_twice():
    dual, reference, calls = counted(2500)
    for C in 1, 10:
        found, expected = (each.with_parameters(C=C).solve("smo") for each in (dual, reference))
        assert found.objective == pytest.approx(expected.objective, rel=1e-9)
    assert calls.max() == 1 and calls.mean() < 0.45


@pytest.mark.parametrize("megabytes", [0, 0.2])
def test_a_function_is_called_again_when_its_cache_is_full(megabytes):
    dual, reference, calls = counted(400)
    dual.gram.limit_cache(megabytes)
    assert dual.solve("smo").objective == pytest.approx(reference.solve("smo").objective, rel=1e-9)
    assert calls.max() > 1


def test_a_dual_with_a_function_can_be_pickled_and_checkpointed(tmp_path):
    X, y, kernel = words(40), np.arange(40) % 2, sq.Spectrum(1) * sq.Spectrum(2)
    dual = sq.c_svc(X, y, kernel)
    solution = dual.solve("smo", checkpoint=tmp_path / "c.npz")
    assert pickle.loads(pickle.dumps(dual)).certify(solution.alpha).ok
    assert dual.gram.fingerprint() == sq.c_svc(pd.Series(X), y, kernel).gram.fingerprint()
    assert dual.gram.fingerprint() != sq.c_svc([*X[:-1], "acgt"], y, kernel).gram.fingerprint()


def test_scikit_learns_kernel_objects_can_be_tuned():
    theirs = 2.0 * gp.RBF(1.0)
    kernel = sq.Custom(theirs, psd=True) + sq.Linear()
    changed = kernel.with_parameters(left__k2__length_scale=3.0)
    close(changed(POINTS), (2 * sq.RBF.from_sigma(3) + sq.Linear())(POINTS), 1e-12)
    assert changed.psd and theirs.k2.length_scale == kernel.parameters()["left__k2__length_scale"] == 1
    for ours in gp.RBF(), sq.Custom(gp.RBF(), psd=True):
        search = GridSearchCV(sq.SVC(kernel=ours), {"kernel__length_scale": [1e-3, 2]}, cv=2).fit(POINTS, LABELS)
        assert search.best_params_ == {"kernel__length_scale": 2}
