"""Faults that users have reported in other SVM tools, each with its right answer."""

import re

import numpy as np
import pytest
import scipy.sparse as sp
from problems import SOLVERS, blobs, close

import svmqp as sq

pytestmark = pytest.mark.parametrize("solver", SOLVERS)


def column(*values):
    return np.array(values, dtype=float)[:, None]


def fewer_positives(n, seed, distance, first):
    X, y = blobs(n, 2, seed, distance)
    kept = (y < 0) | (np.arange(n) < first)
    return X[kept], y[kept]


def test_a_polynomial_on_two_large_points_returns(solver):
    X = column(20000, 20001)
    solution = sq.c_svc(X, [-1, 1], sq.Polynomial(2, 1, 1)).solve(solver)
    np.testing.assert_allclose(solution.alpha, 1.249937500781328e-09, rtol=1e-6)
    assert solution.intercept == pytest.approx(-20000.500037499063, rel=1e-6)
    close(solution.model.decision_function(X), [-1, 1], 1e-6)


def test_an_offset_does_not_change_a_linear_model(solver):
    X, y = blobs(40, 2, 4)
    solution = sq.c_svc(X + 3000, y).solve(solver)
    close(solution.w, [1.359583, 1.13649], 1e-6)
    close([solution.objective, solution.intercept + 3000 * solution.w.sum()], [-15.108711872206, 0.48023720517])


def test_unscaled_features_converge(solver):
    X, y = blobs(60, 2, 6, 1.0)
    model = sq.SVC(kernel="linear", solver=solver).fit(1000 * X, y)
    close([model.kkt_.objective, *model.intercept_], [-38.33858412331, -0.05452593], 1e-6)
    assert model.score(1000 * X, y) == 0.75


def test_an_inseparable_hard_margin_is_refused(solver):
    with pytest.raises(sq.NotSeparableError, match=r"not separable.*0, 1, 2.*finite C") as caught:
        sq.SVC(kernel="linear", C=np.inf, solver=solver).fit(column(0, 1, 2), [1, -1, 1])
    close(caught.value.ray, [0.25, 0.5, 0.25])


@pytest.mark.parametrize("kernel", ["linear", "precomputed"])
def test_zero_weights_keep_the_indices(solver, kernel):
    x = column(9, -9, -3, -1, 1, 3)
    X = x if kernel == "linear" else x @ x.T
    model = sq.SVC(kernel=kernel, C=10, solver=solver).fit(X, [-1, 1, -1, -1, 1, 1], [0, 0, 1, 1, 1, 1])
    assert model.support_.tolist() == [3, 4]
    close(model.dual_coef_, [[-0.5, 0.5]])
    close(model.decision_function(X), x[:, 0])


def test_weights_equal_repeats_under_gamma_scale(solver):
    X = column(0, 1, 2, 3, 10)
    model = sq.SVC(solver=solver).fit(X, [-1, -1, 1, 1, -1], [1, 6, 6, 1, 1])
    close([model.kernel_.gamma, model.kkt_.objective], [0.2001779359430605, -5.774111028132])
    close(model.decision_function(X), [-2.18148, -1, 1, 1.892865, -1], 1e-5)


def test_nu_svc_uses_class_weights(solver):
    X, y = blobs(40, 2, 1, 1.0)
    model = sq.NuSVC(nu=0.4, gamma=0.5, class_weight={1: 3, -1: 1}, solver=solver).fit(X, y)
    close(model.decision_function(X[:4]), [1.052002, -1, 1.008559, -0.317646], 2e-6)
    assert (model.predict(X) == 1).sum() == 27


def test_an_unusable_nu_names_the_usable_range(solver):
    X, y = column(*range(6)), [-1, 1] * 3
    with pytest.raises(sq.InfeasibleError, match=re.escape("(0.8, 1]")):
        sq.nu_svc(X, y, nu=0.5).solve(solver)
    assert sq.nu_svc(X, y, nu=5 / 6).solve(solver).objective == pytest.approx(0.5**2 / 2)
    with pytest.raises(sq.InfeasibleError, match=re.escape("(0, 0.4]")):
        sq.NuSVC(nu=0.5, solver=solver).fit(column(*range(10)), [0] * 8 + [1] * 2)


def test_a_tiny_nu_keeps_the_training_data(solver):
    X = np.random.default_rng(2).normal(size=(100, 2))
    model = sq.OneClassSVM(nu=1e-5, gamma=0.5, solver=solver).fit(X)
    close(model.offset_ / model.dual_coef_.sum(), 0.16408807848)
    assert len(model.support_) == 16 and (model.predict(X) == 1).all()


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_a_regression_may_need_no_support_vector(solver, layout):
    X = layout(column(1, 2, 3, 4))
    solution = sq.epsilon_svr(X, [1, 1.1, 1.1, 1.4], epsilon=0.5).solve(solver)
    assert not len(solution.support)
    close([*solution.intercept_interval, *solution.model.predict(X)], [0.9, 1.5] + [1.2] * 4)


def test_a_tie_of_votes_has_one_rule(solver):
    X, query = [[0, 0], [0, 2], [4, 0], [6, 2], [2, 5], [5, 5]], [[2.25, 2.5]]
    model = sq.SVC(kernel="linear", C=100, tol=1e-9, solver=solver).fit(X, [0, 0, 1, 1, 2, 2])
    close(-np.c_[model.coef_, model.intercept_], [[1 / 2, 0, -1], [4 / 13, 6 / 13, -25 / 13], [-1 / 5, 3 / 5, -1]])
    scores = model.decision_function(query)
    assert scores.round().tolist() == [[1, 1, 1]] and model.predict(query) == scores.argmax()


@pytest.mark.parametrize("rows", [[0, 1], [1, 0], [0, 1, 2], [2, 1, 0]])
def test_a_pair_has_one_sign(solver, rows):
    model = sq.SVC(kernel="linear", C=100, solver=solver).fit(column(0, 2, 6)[rows], rows)
    sign = 1 if len(rows) == 2 else -1  # as in scikit-learn, whatever the order of the rows
    close(sign * np.r_[model.coef_[0, 0], model.intercept_[0], model.dual_coef_[0, :2]], [1, -1, -0.5, 0.5])


def test_b_may_be_an_interval(solver):
    solution = sq.c_svc(column(0, 1, 3, 10), [-1, -1, 1, 1], C=0.005).solve(solver)
    assert solution.alpha.tolist() == [0.005] * 4 and not solution.intercept_is_unique
    close([*solution.w, *solution.intercept_interval, solution.objective], [0.06, -1, 0.4, -0.0182])


def test_b_ignores_bounded_support_vectors(solver):
    solution = sq.c_svc(*fewer_positives(60, 3, 1.5, 20)).solve(solver)
    close([solution.intercept, solution.objective], [-0.69444698108, -10.040820950035])


def test_tiny_alphas_are_support_vectors(solver):
    solution = sq.c_svc(column(-3e4, -1e4, 1e4, 3e4), [-1, -1, 1, 1]).solve(solver)
    np.testing.assert_allclose([*solution.alpha, *solution.w], [0, 5e-9, 5e-9, 0, 1e-4], rtol=1e-8)
    assert solution.support.tolist() == [1, 2] and abs(solution.intercept) < 1e-8


def test_a_large_psd_matrix_is_convex_to_cvxpy(solver):
    X, y = blobs(60, 2, 6, 1.0)
    for dual in sq.c_svc(1000 * X, y), sq.c_svc(1e6 * X @ X.T, y, sq.Precomputed()):
        assert dual.problem.is_dcp()
        solution = dual.solve(solver)
        close([solution.objective, solution.intercept], [-38.33858412331, -0.05452593], 1e-6)


def test_an_indefinite_kernel_is_projected(solver):
    X, y = blobs(40, 2, 7, 1.0)
    solution = sq.c_svc(X, y, sq.Sigmoid(1, -1), 10).solve(solver)
    close([solution.objective, solution.intercept], [-175.36577923262, 0.23643490424])
    assert (solution.model.predict(X) == y).mean() == 0.825


def test_alpha_stays_in_a_tiny_box(solver):
    solution = sq.c_svc(*fewer_positives(80, 8, 1.0, 40), sq.RBF(0.5), 1e-4).solve(solver)
    assert solution.alpha.max() == 1e-4 and solution.alpha.min() == 0 and len(solution.support) == 44
    close([solution.objective * 1e4, solution.intercept], [-39.99601131943, -0.99973160151])


def test_the_multiplier_of_the_balance_is_b(solver):
    dual = sq.hard_margin(column(0, 2), [-1, 1])
    solution = dual.solve(solver)
    close([*solution.alpha, solution.intercept], [0.5, 0.5, -1])
    dual.problem.solve("OSQP" if solver == "smo" else solver.upper())
    close(dual.constraints["balance"].dual_value, -1, 1e-4)


def test_the_primal_hinge_is_right_on_every_solver(solver):
    primal = sq.c_svc(column(-1, 1), [-1, 1]).primal
    close(primal.solve("OSQP" if solver == "smo" else solver.upper()), 0.5, 1e-4)
    close([*primal.var_dict["w"].value, primal.var_dict["b"].value], [1, 0], 1e-3)
