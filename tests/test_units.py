"""The tolerance's unit: no minority of rows inflates it, and the rows' order does not change it."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import svmqp as sq

x = np.random.default_rng(0).uniform(0, 5, (300, 1))
TARGETS = {
    "smooth": np.sin(3 * x[:, 0]),
    "log-normal": np.exp(4 * np.random.default_rng(1).normal(size=300)),
    "mostly zero": np.where(x[:, 0] > 4.2, np.sin(3 * x[:, 0]), 0.0),
    "bump": np.exp(-60 * (x[:, 0] - 2) ** 2),
}
REGRESSIONS = [sq.epsilon_svr, sq.nu_svr, sq.quantile_svr]


def values(solution):
    return solution.model.decision_function(x)


@pytest.mark.parametrize("regression", REGRESSIONS)
@pytest.mark.parametrize("targets", TARGETS)
def test_wild_targets_do_not_loosen_the_rest(regression, targets):
    y = TARGETS[targets].copy()
    y[:3] = 1e6, -1e7, 1e8
    dual = regression(x, y, sq.RBF(20))
    loose, tight = dual.solve("smo", 1e-3), dual.solve("smo", 1e-6)
    assert loose.kkt.unit < 5 and np.abs(values(loose) - values(tight)).max() < 0.05


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.sampled_from(REGRESSIONS), st.sampled_from(list(TARGETS)), st.integers(0, 299), st.floats(3, 11))
def test_moving_a_bounded_support_vectors_target_out_leaves_f(regression, targets, row, power):
    def fit(target):
        return regression(x, np.where(np.arange(300) == row, target, TARGETS[targets]), sq.RBF(20)).solve("smo")

    near, far = fit(500.0), fit(10**power)
    assert row in near.bounded
    np.testing.assert_allclose(np.diff(values(far)), np.diff(values(near)), atol=1e-3)


@pytest.mark.parametrize("targets", TARGETS)
def test_a_weight_gives_the_unit_of_repeated_rows_in_any_order(targets):
    y, counts = TARGETS[targets], np.arange(300) % 4
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(300), counts))
    weighted = sq.epsilon_svr(x, y, sq.RBF(1), sample_weight=counts).solve("smo", 1e-2)
    assert weighted.kkt.unit == pytest.approx(sq.epsilon_svr(x[rows], y[rows], sq.RBF(1)).solve("smo", 1e-2).kkt.unit)


@pytest.mark.parametrize("regression", REGRESSIONS)
@pytest.mark.parametrize("solver", ["smo", "osqp"])
def test_a_level_moves_only_the_intercept(regression, solver):
    y = np.round(8 * TARGETS["smooth"]) / 2  # these stay exact at 1e15
    near, far = (regression(x[:80], y[:80] + level, sq.RBF(2)).solve(solver) for level in (0, 1e15))
    np.testing.assert_allclose(values(far) - 1e15, values(near), atol=0.13)
    assert far.objective == pytest.approx(near.objective) and far.offsets["b"] == pytest.approx(1e15, abs=5)


def test_the_declared_problem_keeps_the_level():
    dual = sq.epsilon_svr(x[:30], TARGETS["smooth"][:30] + 1e5, sq.RBF(2)).known_values([[6.0]], 1e5 + 3)
    solution = dual.solve("smo")
    assert solution.model.predict([[6.0]]) == pytest.approx(1e5 + 3, abs=1e-6)
    dual.problem.solve("CLARABEL")
    assert dual.constraints["balance"].dual_value == pytest.approx(solution.intercept, abs=1e-2)


@pytest.mark.parametrize("layout", ["dense", "sparse", "precomputed"])
def test_svdds_unit_ignores_outliers_and_order(layout):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    X[:40] *= 1e4

    def unit(X):
        data = {"dense": X, "sparse": sp.csr_array(X), "precomputed": X @ X.T}[layout]
        kernel = sq.Precomputed(psd=True) if layout == "precomputed" else sq.Linear()
        return sq.svdd(data, kernel, C=1 / 100).solve("smo", 1e-3).kkt.unit

    assert 0.5 < unit(X) < 3 and unit(X[rng.permutation(400)]) == pytest.approx(unit(X))


def test_weights_too_small_to_invert_act_as_zero():
    def objective(weight):
        weights = np.where(np.arange(300) < 60, weight, 1)
        return sq.c_svc(x, TARGETS["smooth"] > 0, sq.RBF(1), loss="squared_hinge", sample_weight=weights).solve("smo")

    assert objective(1e-320).objective == pytest.approx(objective(0.0).objective)
