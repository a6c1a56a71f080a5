"""The compiled blocks and sums against scikit-learn's, at sizes on both sides of each tile, panel and chunk."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import close
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

import svmqp as sq
from svmqp.compute.evaluate import Columns, Combinations, symmetric_product
from svmqp.compute.points import Points
from svmqp.compute.sparse import CHUNK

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


@settings(max_examples=60)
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
