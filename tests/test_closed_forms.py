import numpy as np
import pytest
from problems import SOLVERS, close, fresh

import svmqp as sq

pytestmark = pytest.mark.parametrize("solver", SOLVERS)
THREE = [[3, 3], [4, 3], [1, 1]], ["yes", "yes", "no"]


def test_three_points_with_a_hard_margin(solver):
    solution = sq.hard_margin(*THREE).solve(solver, tol=1e-10)
    close(solution.alpha, [0.25, 0, 0.25], 1e-9)
    close([*solution.w, solution.intercept, solution.margin, solution.objective], [0.5, 0.5, -2, 2**0.5, -0.25])
    assert solution.support.tolist() == solution.free.tolist() == [0, 2]
    assert solution.model.predict([[0, 0], [5, 5]]).tolist() == ["no", "yes"]
    assert solution.alpha_is_unique and solution.intercept_is_unique


def test_three_points_with_no_free_support_vector(solver):
    solution = sq.c_svc(*THREE, C=0.1).solve(solver)
    assert solution.alpha.tolist() == [0.1, 0, 0.1] and solution.bounded.tolist() == [0, 2]
    close([*solution.intercept_interval, solution.intercept], [-0.4, -0.2, -0.3])
    close(solution.slack, [0.1, 0, 1.1])
    assert "not unique" in repr(solution)


def test_xor(solver):
    solution = sq.hard_margin([[1, 1], [-1, -1], [1, -1], [-1, 1]], [0, 0, 1, 1], sq.Polynomial(2, 1, 1)).solve(solver)
    close([*solution.alpha, solution.intercept], [0.125] * 4 + [0])
    close(solution.model.decision_function(fresh(2)), -fresh(2).prod(axis=1))


def test_the_flattest_line_in_a_tube(solver):
    solution = sq.epsilon_svr([[0], [1], [2]], [0, 2, 4], C=100, epsilon=0.5).solve(solver)
    close([*solution.w, solution.intercept], [1.5, 0.5])
    close(solution.alpha, [0, 0, 0.75, 0.75, 0, 0])


def test_a_quantile_of_constant_features(solver):
    solution = sq.quantile_svr(np.zeros((9, 1)), np.arange(9.0), quantile=0.75).solve(solver)
    close(solution.intercept_interval, [6, 6])


def test_the_smallest_circle(solver):
    solution = sq.svdd([[0, 0], [6, 0], [0, 8], [2, 2]], C=np.inf).solve(solver)
    close(solution.model.decision_function([[3, 4], [8, 4], [3, 11]]), [12.5, 0, -12])


def test_one_class_on_a_line(solver):
    solution = sq.one_class([[1], [2], [3], [4]], nu=0.375).solve(solver)
    close([*solution.alpha, *solution.w, solution.intercept], [1, 0.5, 0, 0, 2, -4])


def test_a_repeated_support_vector_makes_alpha_ambiguous(solver):
    solution = sq.hard_margin([[0], [2], [2]], [0, 1, 1]).solve(solver)
    close([solution.alpha[0], solution.alpha[1:].sum()], [0.5, 0.5])
    assert solution.alpha_is_unique is False
