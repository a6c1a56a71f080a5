"""Kernel blocks and sums against scikit-learn's, at sizes on both sides of each tile, panel and chunk."""

import tracemalloc
from functools import cache

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from problems import close
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

import svmqp as sq
from svmqp.compute import columns as wide
from svmqp.compute import evaluate, jit, threads
from svmqp.compute.costs import CHUNK
from svmqp.compute.evaluate import Columns, Combinations, Formula, Pair, matrix, symmetric_product
from svmqp.compute.points import Points
from svmqp.compute.program import quotient

KERNEL = (sq.RBF(0.7) + sq.Polynomial(2, 0.5, 1)).compiled


def expected(X, Z):
    return rbf_kernel(X, Z, gamma=0.7) + polynomial_kernel(X, Z, degree=2, gamma=0.5, coef0=1)


def points(n, layout, seed):
    """Text has a few common features and many rare ones, and here also an empty row and a repeated one."""
    random = np.random.default_rng(seed)
    if layout == "dense":
        return random.normal(size=(n, 5)) / 3
    d = {"text": 3000, "few features": 40}[layout]
    rows, features = np.repeat(np.arange(n), 12), (d ** random.random(12 * n)).astype(int) - 1
    X = sp.csr_array((random.normal(size=12 * n) / 5 * (rows != 1), (rows, features)), (n, d))
    X.eliminate_zeros()
    return X[np.r_[np.arange(n - 1), 0]]


def check(n, m, layout, seed, dtype):
    X, random, within = points(n, layout, seed), np.random.default_rng(seed), 1e-12 if dtype is np.float64 else 1e-4
    P, K = Points(X, dtype), expected(X, X)
    rows, chosen, coef = random.permutation(n), random.integers(0, n, m), random.normal(size=m) / m
    columns = Columns(KERNEL, P, chosen)
    close(columns.block(P, rows), K[np.ix_(rows, chosen)], within)
    close(columns.block(P, chosen), K[np.ix_(chosen, chosen)], within)
    close(columns.dot(P, coef, rows), K[np.ix_(rows, chosen)] @ coef, within)
    close(symmetric_product(KERNEL, P, chosen, coef), K[np.ix_(chosen, chosen)] @ coef, within)
    if dtype is np.float64:
        mix = sp.csr_array(random.normal(size=(3, m)) * (random.random((3, m)) < 0.5) / m)
        close(Combinations(columns, mix)(X), (mix @ K[chosen]).T, within)


LAYOUTS = ["dense", "text", "few features"]


@pytest.mark.usefixtures("both_ways")
@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(1, 200),
    st.integers(1, 200),
    st.sampled_from(LAYOUTS),
    st.integers(0, 1000),
    st.sampled_from([np.float32, np.float64]),
)
def test_small_sizes(n, m, layout, seed, dtype):
    check(n, m, layout, seed, dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_sizes_that_take_threads_and_two_chunks(layout, dtype):
    check(900, CHUNK + 70, layout, 0, dtype)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_linear_model_keeps_its_kernel_s_scale(classes, layout):
    X, y = points(60, "few features", 0).toarray(), np.arange(60) % classes
    direct = sq.SVC(kernel=2.5 * sq.Linear(), decision_function_shape="ovo").fit(layout(X), y)
    given_matrix = sq.SVC(kernel="precomputed", decision_function_shape="ovo").fit(2.5 * X @ X.T, y)
    for queries in X, sp.csr_array(X):
        close(direct.decision_function(queries), given_matrix.decision_function(2.5 * X @ X.T))


def tanimoto(pair):
    total = pair.left.dot + pair.right.dot
    return 1 - quotient(total - 2 * pair.dot, total - pair.dot)


FORMULAS = {
    "l1": (lambda p: p.l1, lambda x, z: np.abs(x - z).sum()),
    "chi2": (lambda p: p.chi2, lambda x, z: sum((a - b) ** 2 / (a + b) for a, b in zip(x, z) if a + b)),
    "overlap": (lambda p: p.overlap, lambda x, z: np.minimum(x, z).sum()),
    "tanimoto": (tanimoto, lambda x, z: x @ z / (x @ x + z @ z - x @ z) if x.any() or z.any() else 1),
    "own sums": (lambda p: p.left.overlap * p.right.overlap + p.left.sqdist, lambda x, z: x.sum() * z.sum()),
    "division": (lambda p: 2 / (1 + p.sqdist) / 4, lambda x, z: 0.5 / (1 + (x - z) @ (x - z))),
    "by zero": (lambda p: quotient(1 + p.dot, p.left.l1) + quotient(3, p.dot), lambda x, z: x @ z and 3 / (x @ z)),
}


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("name", FORMULAS)
def test_each_measure_and_operation(name, layout, both_ways):
    random, (function, by_definition) = np.random.default_rng(0), FORMULAS[name]
    X = random.uniform(0.5, 1, (45, 6)) * (random.random((45, 6)) < 0.5) * (np.arange(45) > 1)[:, None]
    K, formula, coef = np.array([[by_definition(x, z) for z in X] for x in X]), Formula(function), random.random(45)
    assert formula.program is not None
    close(function(Pair(layout(X), layout(X[5:]))), K[:, 5:], 1e-12)
    close(matrix(formula, layout(X), layout(X[5:])), K[:, 5:], 1e-12)
    close(
        Combinations(Columns(formula, Points(layout(X))), sp.csr_array(coef[None]))(layout(X[3:]))[:, 0], K[3:] @ coef
    )
    single, chosen = Points(layout(X), np.float32), random.permutation(45)
    close(Columns(formula, single, chosen).block(single, chosen), K[np.ix_(chosen, chosen)], 1e-4)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_an_offset_costs_distances_no_digits(layout, both_ways):
    X = np.random.default_rng(0).integers(0, 9, (400, 12)).astype(float)
    exact = np.square(X[:, None] - X).sum(axis=2)
    close(matrix(Formula(lambda p: p.sqdist), layout(X + 1e9), layout(X + 1e9)), exact, 1e-12)


def hashed(X, width):
    indices = X.indices.astype(np.int64) * (width // X.shape[1])
    return sp.csr_array((X.data, indices, X.indptr.astype(np.int64)), (X.shape[0], width))


@pytest.mark.parametrize("width", [2 * 10**9, 2**50])
@pytest.mark.parametrize("kernel", [sq.RBF(0.7), sq.Laplacian(norm=1), sq.Sigmoid(), sq.Linear()], ids=str)
def test_sparse_points_cost_memory_by_their_entries(kernel, width, both_ways):
    X, Z, mix = points(60, "text", 0), points(50, "text", 1), sp.csr_array(np.tri(3, 50, 20))
    K, wide_X, wide_Z = kernel(X.toarray(), Z.toarray()), hashed(X, width), hashed(Z, width)
    matrix(kernel.compiled, X, Z)  # compiles
    tracemalloc.start()
    try:
        close(matrix(kernel.compiled, wide_X, wide_Z), K, 1e-12)
        close(Combinations(Columns(kernel.compiled, Points(wide_Z)), mix)(wide_X), K @ mix.T, 1e-12)
        used = wide.used_columns(wide_Z)
        close((wide.on_columns(wide_X, used) @ wide.on_columns(wide_Z, used).T).toarray(), (X @ Z.T).toarray(), 1e-12)
        assert tracemalloc.get_traced_memory()[1] < 1e7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_bit_depends_on_the_number_of_threads(layout, monkeypatch):
    X, coef, results = points(1100, layout, 0), np.random.default_rng(0).normal(size=1100), []
    monkeypatch.setattr(threads, "_cores", lambda: 7)
    monkeypatch.setattr(threads, "_pool", cache(threads._pool.__wrapped__))
    for count in 1, 2, 3, 7:
        with joblib.parallel_config(n_jobs=count):
            columns = Columns(KERNEL, P := Points(X))
            mixed = Combinations(columns, sp.csr_array(coef[None]))(X)
            products = columns.dot(P, coef), symmetric_product(KERNEL, P, columns.chosen, coef), mixed
            results.append(b"".join(each.tobytes() for each in (*products, columns.block(P, columns.chosen))))
    assert len(set(results)) == 1


@pytest.fixture
def compiled():
    with jit.policy("always"):
        if not jit.compiles():
            pytest.skip("compiling is switched off")
        yield


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", [sq.RBF, lambda gamma: sq.Polynomial(9, gamma, 1)])
@pytest.mark.parametrize("n", [40, 1500])
def test_nothing_is_certified_from_tiles_that_disagree_with_the_formula(kernel, layout, n, compiled, monkeypatch):
    def stale(function, trace=evaluate.trace):
        program = trace(function)
        return program._replace(constants=program.constants * (1 + 1e-5))

    monkeypatch.setattr(evaluate, "trace", stale)
    monkeypatch.setattr(evaluate, "_verified", set())
    X = points(n, "few features", 0).toarray()
    with pytest.raises(sq.SvmqpError, match="SVMQP_COMPILE=never"):
        sq.c_svc(layout(X), np.arange(n) % 2, kernel(0.5)).solve("smo")


AWKWARD = [
    lambda p: np.exp(-p.sqdist),
    lambda p: 1 - np.exp(-np.sqrt(p.sqdist)),
    lambda p: (p.dot - 1) ** 7,
    lambda p: (p.dot + 1e12) - 1e12,
    lambda p: p.left.dot + p.right.dot - 2 * p.dot - p.sqdist,
    lambda p: quotient(p.dot, np.sqrt(p.left.dot) * np.sqrt(p.right.dot)),
    lambda p: np.exp(p.dot) + p.l1,
    tanimoto,
]


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(AWKWARD), st.integers(-170, 170), st.integers(0, 16), st.booleans(), st.integers(0, 10**6))
def test_the_comparison_raises_no_false_alarm(compiled, function, size, offset, is_sparse, seed):
    random = np.random.default_rng(seed)
    X = np.linalg.qr(random.normal(size=(8, 8)))[0][:3] * 10.0 ** random.integers(0, 1 + seed % 9, 8)
    X = (X + (10.0**offset - 1) * random.integers(0, 2, 8)) * 10.0 ** (size if seed % 2 else size % 3)
    X = sp.csr_array(X) if is_sparse else X
    evaluate._verified.clear()
    assert matrix(Formula(function), X, X).shape == (3, 3)
