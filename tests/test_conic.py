"""The conic polish on standard forms that are written out by hand, against their primals' own conditions."""

from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit

import svmqp as sq
from svmqp.compute import costs
from svmqp.kkt import certify
from svmqp.problem.cones import Cones
from svmqp.problem.functionals import Explicit, Functionals, Term
from svmqp.problem.qp import QP
from svmqp.solve.conic import polish
from svmqp.solve.conic.bordered import solve_bordered
from svmqp.solve.run import Run

N = 60
X = np.random.default_rng(0).normal(size=(N, 3))
X[-4:] = X[:4]
y = np.where(X[:, 0] + X[:, 1] ** 2 > 0.7, 1.0, -1.0)


def standard_form(K, linear, cap, rows, totals, **dims):
    """α comes first, in [0, cap] with Σαy = 0, and all other variables lie in cones."""
    size, free = len(linear), np.full(len(linear) - N, np.inf)
    B = sp.csr_array((y, (np.arange(N), np.arange(N))), (size, N))
    dims = SimpleNamespace(**{"soc": [], "psd": [], "exp": 0, "p3d": [], "pnd": []} | dims)
    bounds = np.r_[np.zeros(N), -free], np.r_[np.full(N, cap), free]
    A, cones = sp.vstack([B.sum(axis=1)[None], rows], format="csr"), Cones.from_dims(dims, np.arange(N, size))
    hessian = Functionals([Term(Explicit(K), B)])
    return QP(hessian, np.arange(size), linear, *bounds, np.zeros(size, int), np.r_[0, totals], rows=A, cones=cones)


def logistic_dual(K, C):
    """Σ α log(α / C) + (C − α) log(1 − α / C), with the cones (−t, α, C) and (−t, C − α, C)."""
    middle, last = (sp.kron(sp.eye_array(2 * N), np.eye(3)[[place]]) for place in (1, 2))
    rows = sp.block_array([[sp.vstack([-sp.eye_array(N), sp.eye_array(N)]), middle], [None, last]])
    linear = np.r_[np.zeros(N), np.tile([-1.0, 0, 0], 2 * N)]
    return standard_form(K, linear, C, rows, np.r_[np.zeros(N), np.full(3 * N, C)], exp=2 * N)


def from_zero(qp, run=None):
    beta, multipliers = polish(qp, np.zeros(qp.size), np.zeros(len(qp.totals)), 1e-8, run or Run())
    return certify(qp, beta, 1e-8, multipliers=multipliers)


@pytest.mark.parametrize("kernel, C", [(sq.RBF(0.5), 1e-3), (sq.Linear(), 1.0), (sq.Polynomial(2, coef0=1), 400.0)])
def test_logistic_regression_meets_its_fixed_point(kernel, C):
    K = kernel(X)
    kkt = from_zero(logistic_dual(K, C))
    alpha = kkt.beta[:N]
    margins = y * (K @ (alpha * y) + kkt.multipliers[0])
    assert kkt.ok and kkt.violation < 1e-10
    assert alpha == pytest.approx(C * expit(-margins), abs=1e-11 * C)
    assert C < 100 or margins.max() > 40


def norm_penalised(K, weight):
    rows = sp.hstack([-sp.eye_array(N), sp.csr_array((N, 1)), sp.eye_array(N)])
    return standard_form(K, np.r_[-np.ones(N), weight, np.zeros(N)], 2.0, rows, np.zeros(N), soc=[N + 1])


def test_a_norm_penalty_leaves_exact_bounds():
    K = sq.Linear()(X)
    kkt = from_zero(norm_penalised(K, 0.5))
    alpha = kkt.beta[:N]
    slope = y * (K @ (alpha * y) + kkt.multipliers[0]) - 1 + 0.5 * alpha / np.linalg.norm(alpha)
    assert kkt.ok and alpha == pytest.approx(np.clip(alpha - slope, 0, 2), abs=1e-12)
    assert (alpha[slope > 1e-9] == 0).all() and (alpha[slope < -1e-9] == 2).all()


def test_a_heavy_norm_penalty_leaves_the_cones_apex():
    kkt = from_zero(norm_penalised(sq.Linear()(X), 100.0))
    assert kkt.ok and not kkt.beta.any()


def test_a_limit_stops_it_inside_the_box():
    run = Run(max_iter=3)
    kkt = from_zero(logistic_dual(sq.RBF(0.5)(X), 10.0), run)
    assert run.iterations == 3 and not kkt.ok and 0 <= kkt.beta[:N].min() <= kkt.beta[:N].max() <= 10


@pytest.mark.parametrize("links", [0, 100, 600])
@pytest.mark.parametrize("coupled", [0, 20])
def test_the_bordered_solve_is_the_dense_one(links, coupled):
    rng, n = np.random.default_rng(links), 200
    matrix = np.diag(rng.choice([1.0, -2.0, 1e-9], n, p=[0.5, 0.49, 0.01]))
    matrix[rng.integers(n, size=links), rng.integers(n, size=links)] += rng.normal(size=links)
    matrix[0], matrix[:, 0] = rng.normal(size=(2, n))
    dense, places, right = rng.normal(size=(coupled, coupled)), rng.choice(n, coupled, replace=False), np.ones(n)
    x = solve_bordered(sp.csr_array(matrix), dense, places, right)
    matrix[n - coupled :, places] -= dense
    assert matrix @ x == pytest.approx(right, abs=1e-13 * np.abs(x).max())


def penalised(term):
    def build(kernel, C):
        dual = sq.c_svc(X, y, kernel, C)
        return dual.penalized(term(dual.alpha))

    return build


def logistic(kernel, C):
    f = sq.Function(kernel)
    return sq.Primal(f.norm_squared() / 2 + C * cp.sum(cp.logistic(-cp.multiply(y, f(X))))).dual()


def norm_ball(kernel, C):
    f = sq.Function(kernel)
    return sq.Primal(cp.sum(cp.pos(1 - cp.multiply(y, f(X)))), [f.norm_squared() <= C]).dual()


def distance_weighted(kernel, C):
    f, slack = sq.Function(kernel), cp.Variable(N)
    cost = cp.sum(cp.inv_pos(cp.multiply(y, f(X)) + slack)) + C * cp.sum(slack)
    return sq.Primal(cost, [slack >= 0, f.norm_squared() <= 1]).dual()


DUALS = {
    "entropy": penalised(lambda alpha: -0.1 * cp.sum(cp.entr(alpha))),
    "power": penalised(lambda alpha: 0.3 * cp.sum(cp.power(alpha, 1.5, approx=False))),
    "log-sum-exp": penalised(lambda alpha: 3 * cp.log_sum_exp(alpha)),
    "norm": penalised(lambda alpha: 2 * cp.norm(alpha)),
    "lambda_max": penalised(lambda alpha: cp.lambda_max(X.T @ cp.diag(alpha) @ X) / 4),
    "logistic": logistic,
    "norm ball": norm_ball,
    "distance-weighted": distance_weighted,
}


@pytest.mark.parametrize("name", DUALS)
@pytest.mark.parametrize("kernel, C", [(sq.RBF(0.5), 1e3), (sq.Linear(), 1e-3), (sq.Polynomial(3, coef0=1), 1.0)])
def test_conic_duals_are_certified_by_default(name, kernel, C):
    solution = DUALS[name](kernel, C).solve()
    assert solution.solver == "clarabel" and solution.kkt.ok and solution.kkt.gap < 1e-8


@pytest.mark.parametrize("name", ["entropy", "norm", "logistic"])
def test_newtons_method_alone_finds_clarabels_optimum(name, monkeypatch):
    monkeypatch.setattr(costs, "SMALL_CONIC", 10)
    dual = DUALS[name](sq.RBF(0.5), 5.0)
    solution, reference = dual.solve(), dual.solve("clarabel", polish=False)
    assert solution.solver == solution.attempt.finished_by == "newton" and solution.kkt.ok
    assert solution.objective == pytest.approx(reference.objective, rel=1e-6)
    assert repr(dual.choose()).startswith("newton, because")


def test_newtons_method_is_for_cones_and_leaves_infeasibility_to_clarabel():
    dual = sq.c_svc(X[:10], y[:10])
    with pytest.raises(sq.InputError, match="for duals with cones"):
        dual.solve("newton")
    with pytest.raises(sq.InfeasibleError):
        dual.subject_to(cp.norm(dual.alpha - 5) <= 1).solve("newton")
