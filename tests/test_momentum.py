import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from problems import close
from sklearn import svm
from sklearn.datasets import make_classification

import svmqp as sq
from svmqp.compute.demand import Rows
from svmqp.compute.jit import jit
from svmqp.problem.qp import Box
from svmqp.solve.inner import momentum
from svmqp.solve.inner.momentum import Point
from svmqp.solve.inner.smo import smo

pytestmark = pytest.mark.usefixtures("both_ways")


@jit
def coast(point, last, box, groups, streak, most, held):
    return momentum.coast(point, last, box, streak, most, held, np.empty(groups))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 10**6), st.integers(0, 100), st.sampled_from([0, 3, 40]))
def test_a_move_keeps_the_box_the_sums_and_the_gradient(seed, streak, most):
    random, group = np.random.default_rng(seed), np.arange(40) % 2
    G, linear, upper = random.normal(size=(40, 40)), 30 * random.normal(size=40), np.ones(40)
    H, earlier = G @ G.T, np.clip(random.uniform(-0.2, 1.2, 40), 0, 1)
    now = np.stack([random.permutation(side) for side in earlier.reshape(20, 2).T], axis=1).ravel()  # the same sums
    point, last, held = Point(now.copy(), H @ now + linear), Point(earlier.copy(), H @ earlier + linear), np.zeros(40)
    rose = (now - earlier) @ (point[1] + last[1]) > 0
    moved = coast(point, last, Box(0 * upper, upper, group), 2, streak, most, held)
    beta, gradient = point
    assert moved in (0, streak + 1) and beta.min() >= 0 and beta.max() <= 1
    close(np.bincount(group, beta), np.bincount(group, now), 1e-12)
    close(gradient + H @ held * bool(moved), H @ beta + linear, 1e-10)
    assert np.array_equal(last[0], earlier if streak and rose else now)
    assert np.array_equal(beta, last[0]) or (moved and np.array_equal(beta[now % 1 == 0], now[now % 1 == 0]))


def test_momentum_needs_a_third_of_plain_smo_s_iterations_at_a_large_c():
    X, y = make_classification(600, 8, n_informative=4, flip_y=0.2, random_state=0)
    dual = sq.c_svc(X, y, sq.RBF(0.1), 1000)
    qp = dual.formulation.qp
    beta, gradient = np.zeros(600), qp.linear.copy()
    last = Point(beta.copy(), gradient.copy())
    iterations, done, _ = smo(
        Rows.of(qp.padded_hessian()), None, Point(beta, gradient), qp.box, 1, 1e-6, 10**7, last, 0
    )
    plain = svm.SVC(C=1000, gamma=0.1, tol=1e-6, shrinking=False).fit(X, y)
    assert done and dual.certify(np.abs(beta), 1.1e-6).ok and 3 * iterations < plain.n_iter_[0]
    assert np.abs(beta).sum() == pytest.approx(np.abs(plain.dual_coef_).sum(), rel=1e-3)
