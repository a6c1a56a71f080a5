"""A narrow kernel's products leave out far points, and lose nothing by it."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import svmqp as sq
from svmqp.compute import costs, evaluate, jit
from svmqp.compute.evaluate import Columns, symmetric_product
from svmqp.compute.points import Points


@pytest.fixture
def calls(monkeypatch):
    """The calls of the sweep that leaves out far points, which here serves small products too."""
    if not jit.compiles():
        pytest.skip("compiling is switched off")
    seen, sweep = [], evaluate.sweep_nearby
    monkeypatch.setattr(evaluate, "sweep_nearby", lambda *arguments: seen.append(1) or sweep(*arguments))
    monkeypatch.setattr(costs, "NEARBY_ENTRIES", 1000)
    return seen


def scattered(n, seed):
    """A plane, a binary feature, a heap of equal points, and an outlier."""
    random = np.random.default_rng(seed)
    X = np.c_[random.normal(size=(n, 2)), random.integers(0, 2, n)]
    X[:600], X[-1] = X[0], 1e6
    return X


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(4))
def test_what_is_left_out_is_below_rounding(seed, dtype, calls):
    random, X, formula = np.random.default_rng(seed), scattered(4000, seed).astype(dtype), sq.RBF(300).compiled
    points, rows, chosen = Points(X, dtype), random.integers(0, 4000, 3500), random.integers(0, 4000, 701)
    coef = random.normal(size=701) * 10.0 ** random.integers(-seed, seed + 1, 701)
    K, rounding = np.exp(-300 * cdist(X, X[chosen], "sqeuclidean")), np.finfo(dtype).eps
    within = rounding * (np.abs(coef).max() + 20 * K @ np.abs(coef))
    product = Columns(formula, points, chosen, room=10**4 if seed % 2 else 10**7).dot(points, coef, rows)
    assert calls and np.all(np.abs(product - K[rows] @ coef) <= within[rows])
    assert np.all(np.abs(symmetric_product(formula, points, chosen, coef) - K[chosen] @ coef) <= within[chosen])


def test_other_products_are_whole(calls):
    X, coef = scattered(4000, 0), np.ones(4000)
    for kernel in sq.RBF(0.1), sq.RBF(300) + sq.Linear(), sq.Laplacian(0.01):
        Columns(kernel.compiled, points := Points(X)).dot(points, coef)
    far = Columns(sq.RBF(300).compiled, Points(X)).dot(Points(X + [0, 0, 0.5]), coef)
    assert not calls and far.min() > 0, "a prediction keeps its sign, however small it is"


def test_a_fit_is_certified_by_the_whole_matrix_too(calls):
    X = scattered(4000, 0)[500:]
    y = np.sin(5 * X[:, 0]) > X[:, 1]
    solution = sq.c_svc(X, y, sq.RBF(300), C=10).solve("smo", tol=1e-6)
    assert calls and solution.kkt.ok
    margins = np.where(y, 1, -1) * solution.model.decision_function(X)
    assert margins[solution.alpha < 10].min() > 1 - 1e-6 and margins[solution.alpha > 0].max() < 1 + 1e-6
