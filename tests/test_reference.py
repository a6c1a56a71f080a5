"""Published results on public data."""

import numpy as np
import pytest
from problems import SOLVERS, close
from scipy.spatial.distance import cdist
from sklearn.datasets import load_svmlight_files

import svmqp as sq


def libsvm(folder, *names):
    return load_svmlight_files([folder / "libsvm" / name for name in names])


def standardised(folder, name):
    with np.load(folder / "npz" / f"{name}.npz") as data:
        X = data["X"].astype(float)
        return (X - X.mean(axis=0)) / X.std(axis=0), data["y"]


def sampled_values(X, solution, gamma):
    """Some rows with every free support vector among them, and f there by scipy; all rows would take too long."""
    rows, used = np.union1d(solution.free, np.arange(0, len(X), len(X) // 1000)), solution.support
    return rows, np.exp(-gamma * cdist(X[rows], X[used], "sqeuclidean")) @ solution.coef[used] + solution.intercept


def check_margins(X, y, solution, gamma, C, tol):
    sign, alpha = np.where(y == y.max(), 1, -1), solution.alpha
    assert solution.kkt.ok and alpha.min() >= 0 and alpha.max() <= C and abs(alpha @ sign) < 1e-8
    rows, f = sampled_values(X, solution, gamma)
    assert (sign[rows] * f)[alpha[rows] < C].min() >= 1 - tol and (sign[rows] * f)[alpha[rows] > 0].max() <= 1 + tol


@pytest.mark.parametrize("solver", SOLVERS)
def test_heart_scale(data_folder, solver):
    X, y = libsvm(data_folder, "heart_scale")
    solution = sq.c_svc(X, y, sq.RBF(1 / 13)).solve(solver)
    close([solution.objective, solution.intercept], [-100.8772915569, -0.4245077131], 1e-7)
    assert (len(solution.support), len(solution.bounded), (solution.model.predict(X) == y).sum()) == (132, 107, 234)
    assert not solution.attempt.rescued


def test_a9a(data_folder):
    X, y, Z, truth = libsvm(data_folder, "a9a", "a9a.t")
    solution = sq.c_svc(X, y, sq.RBF(0.05)).solve(tol=5e-6)
    assert solution.kkt.ok
    close([solution.objective, solution.intercept], [-10725.8516, -0.3703], 1e-4)
    close(100 * (solution.model.predict(Z) == truth).mean(), 85.09, 0.005)


@pytest.mark.parametrize(
    "scaled, gamma, C, published, exact",
    [(0, 0.25, 1, 66.925, 66.925), (1, 0.25, 1, 96.15, 96.125), (1, 2, 2, 96.875, 96.875)],
)
def test_svmguide1(data_folder, scaled, gamma, C, published, exact):
    """The guide's 96.15% counts a point with f = 2e-4 that LIBSVM gets right at tol=1e-3, but not at 1e-8."""
    X, y, Z, truth = libsvm(data_folder, "svmguide1", "svmguide1.t")
    X, Z = X.toarray(), Z.toarray()
    if scaled:
        X, Z = (2 * (part - X.min(axis=0)) / np.ptp(X, axis=0) - 1 for part in (X, Z))
    solution = sq.c_svc(X, y, sq.RBF(gamma), C).solve()
    assert solution.kkt.ok
    margins = (2 * truth - 1) * solution.model.decision_function(Z)
    close(100 * (solution.model.predict(Z) == truth).mean(), exact)
    assert (margins > 1e-3).sum() <= round(published * len(Z) / 100) <= (margins > -1e-3).sum()


def test_skin(data_folder):
    X, y = standardised(data_folder, "skin")
    assert len(X) == 245_057
    check_margins(X, y, sq.c_svc(X, y, sq.RBF(1 / 3), 10).solve(), 1 / 3, 10, 1e-8)


def test_osqp_solves_spambase_without_rescue(data_folder):
    X, y = standardised(data_folder, "spambase")
    solution = sq.c_svc(X, y, sq.RBF(1 / 57), 10).solve("osqp")
    check_margins(X, y, solution, 1 / 57, 10, 1e-8)
    assert not solution.attempt.rescued and "smo" not in {step.stage for step in solution.history}


def test_california_in_dollars(data_folder):
    X, y = standardised(data_folder, "california")
    C, epsilon, slack = 1e5, 1e4, 1e-8 * y.std()
    solution = sq.epsilon_svr(X, y, sq.RBF(1 / 8), C, epsilon).solve()
    assert solution.kkt.ok and np.abs(solution.coef).max() <= C and abs(solution.coef.sum()) < 1e-8 * C
    rows, f = sampled_values(X, solution, 1 / 8)
    miss, c = y[rows] - f, solution.coef[rows]
    assert np.abs(miss)[np.abs(c) < C].max() <= epsilon + slack
    assert (np.sign(c) * miss)[c != 0].min() >= epsilon - slack
