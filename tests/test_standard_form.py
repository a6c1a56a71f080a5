"""The solvers and the certificate on the whole standard form: functionals, many groups, and general rows."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from problems import close
from sklearn.datasets import load_iris, make_classification

import svmqp as sq
from svmqp.gram import make_gram
from svmqp.kkt import certify
from svmqp.problem.functionals import Explicit, Functionals, Term
from svmqp.problem.qp import QP
from svmqp.solve import Iterate, Request, solve_one
from svmqp.support.errors import NoOptimum


def sparse(random, rows, columns, each):
    """A matrix with `each` entries in a row."""
    places = np.repeat(np.arange(rows), each), random.integers(columns, size=rows * each)
    return sp.csr_array((random.normal(size=rows * each) / each, places), (rows, columns))


def random_qp(seed, n=60, groups=1, rows=0, kernel=None, C=1.0, terms=1):
    """A feasible QP, some of whose variables are in no group or have a ridge, and its Hessian."""
    random = np.random.default_rng(seed)
    gram = make_gram(kernel or sq.RBF(0.5), random.normal(size=(n, 3)))
    Bs = [sparse(random, n, n, 1 + k) for k in range(terms)]
    ridge = random.uniform(size=n) * (random.uniform(size=n) < 0.2) if seed % 2 else None
    lower, upper = -C * (random.uniform(size=n) < 0.5), C * random.uniform(0.5, 1, n)
    group, inside = random.integers(groups + (seed % 3 > 0) or 1, size=n), random.uniform(lower, upper)
    D = (
        sp.csr_array(random.normal(size=(rows, n)) * (random.uniform(size=(rows, n)) < 5 / (rows + 4)))
        if rows
        else None
    )
    totals = np.r_[np.bincount(group, inside, groups + 1)[:groups], D @ inside if rows else []]
    hessian = Functionals([Term(gram, B) for B in Bs])
    qp = QP(hessian, np.arange(n), random.normal(size=n), lower, upper, group, totals, ridge, D)
    return qp, sum(B @ gram.matrix @ B.T for B in Bs) + (0 if ridge is None else np.diag(ridge))


def optimum(qp, H):
    beta = cp.Variable(qp.size)
    cost = cp.quad_form(beta, cp.psd_wrap((H + H.T) / 2)) / 2 + qp.linear @ beta
    constraints = [beta >= qp.lower, beta <= qp.upper, *([qp.A @ beta == qp.totals] if len(qp.totals) else [])]
    return cp.Problem(cp.Minimize(cost), constraints).solve("CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10)


def check(qp, H, kkt, tol=1e-8):
    """The KKT conditions, computed here from the dense Hessian."""
    beta, r = kkt.beta, H @ kkt.beta + qp.linear + kkt.multipliers @ qp.A
    assert kkt.ok and (beta >= qp.lower).all() and (beta <= qp.upper).all()
    assert np.abs(qp.A @ beta - qp.totals).max(initial=0) <= 1e-13 * np.abs(beta).sum()
    assert max(r[beta > qp.lower].max(initial=0), -r[beta < qp.upper].min(initial=0)) <= max(tol, 2 * kkt.floor)


@pytest.mark.parametrize("wide", [False, True])
def test_functionals_are_their_dense_hessian(wide):
    random = np.random.default_rng(0)
    one, other = (make_gram(sq.RBF(gamma), random.normal(size=(400, 2))) for gamma in (0.5, 2))
    Bs = [sparse(random, 90, 400, each).tolil() for each in (1, 3, 2, 2)]
    Bs[0][5], Bs[1][7] = random.normal(size=(2, 400)) * wide
    P, narrow, thin = np.cov(random.normal(size=(90, 200))), sparse(random, 90, 3, 2), sparse(random, 90, 500, 2)
    terms = [*(Term(one, B) for B in Bs[:3]), Term(other, Bs[3]), Term(Explicit(P), sp.eye_array(90))]
    for squares in narrow, thin:
        H = sum(B @ gram.matrix @ B.T for gram, B in terms[:4]) + P + (squares @ squares.T).toarray()
        operator, rows, columns = Functionals([*terms, Term(None, squares)]), np.arange(0, 60), np.arange(3, 90, 2)
        close(operator.diagonal, H.diagonal(), 1e-11)
        close(operator.block(rows, columns), H[np.ix_(rows, columns)], 1e-11)
        close(operator.block(rows, rows), H[np.ix_(rows, rows)], 1e-11)
        coef = random.normal(size=len(columns))
        close(operator.product(rows, columns, coef), H[np.ix_(rows, columns)] @ coef, 1e-11)
        close(operator.rough(np.arange(90)).product(rows, columns, coef), H[np.ix_(rows, columns)] @ coef, 1e-3)
        assert (operator.magnitude(rows, columns, coef) >= np.abs(H[np.ix_(rows, columns)]) @ np.abs(coef) - 1e-9).all()


@settings(max_examples=60, phases=[Phase.generate])
@given(
    st.integers(0, 10**6),
    st.sampled_from([0, 1, 3, 20]),
    st.sampled_from([0, 1, 4, 25]),
    st.sampled_from([sq.RBF(0.5), sq.Linear()]),
    st.sampled_from([1e-4, 1.0, 1e3]),
    st.sampled_from(["smo", "smo", "clarabel", "osqp"]),
)
def test_any_groups_and_rows_reach_the_optimum(seed, groups, rows, kernel, C, solver):
    qp, H = random_qp(seed, 60, groups, rows, kernel, C, terms=2)
    kkt = solve_one(qp, Request(solver)).kkt
    check(qp, H, kkt)
    assert kkt.objective == pytest.approx(optimum(qp, H), rel=1e-6, abs=1e-9) and kkt.gap < 1e-6


@pytest.mark.parametrize("solver, n", [("smo", 2500), ("osqp", 700)])
@pytest.mark.parametrize("groups, rows", [(1, 3), (150, 0), (150, 2)])
def test_working_sets_take_them_too(solver, n, groups, rows):
    qp, H = random_qp(1, n, groups, rows)
    outcome = solve_one(qp, Request(solver))
    check(qp, H, outcome.kkt)
    assert solver == "smo" or (outcome.attempt.blocks and not outcome.attempt.rescued)


def test_wrong_prices_prove_nothing():
    qp, _ = random_qp(0, rows=2)
    kkt = solve_one(qp, Request("smo")).kkt
    assert certify(qp, kkt.beta, 1e-7).ok
    assert not certify(qp, kkt.beta, 1e-7, multipliers=kkt.multipliers + 1e-3).ok


@pytest.mark.parametrize("limit", [{"max_iter": 3}, {"time_limit": 0}], ids=str)
@pytest.mark.parametrize("solver", ["smo", "osqp"])
def test_a_stop_meets_the_rows(solver, limit):
    qp, _ = random_qp(0, rows=3)
    outcome = solve_one(qp, Request(solver, **limit))
    assert outcome.kkt.feasible and not outcome.kkt.ok and outcome.limit in limit


@pytest.mark.parametrize("solver", ["smo", "osqp"])
@pytest.mark.parametrize("which", [0, 2], ids=["group", "row"])
def test_a_contradiction_comes_with_its_proof(solver, which):
    qp, _ = random_qp(0, rows=2)
    qp.totals[which] += 200
    with pytest.raises(NoOptimum) as caught:
        solve_one(qp, Request(solver))
    combined = caught.value.weights @ qp.A
    assert np.maximum(combined * qp.lower, combined * qp.upper).sum() < caught.value.weights @ qp.totals


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_two_multipliers_of_one_equality_do_not_run_off_together(loss):
    X, y = make_classification(1500, 5, n_informative=3, flip_y=0.05, random_state=32)
    dual, Z = sq.c_svc(X, y, sq.RBF(0.3), 100, loss=loss), np.random.default_rng(0).normal(size=(3, 5))
    twice = dual.constrain(Z, np.eye(3), lower=0.5).constrain(Z, np.eye(3), upper=0.5).solve("smo")
    assert twice.kkt.violation <= 1e-8 and np.abs(twice.kkt.beta).max() < 1e5
    assert twice.objective == pytest.approx(dual.known_values(Z, 0.5).solve("smo").objective, rel=1e-8)


def test_a_start_without_multipliers_is_still_a_start():
    qp, _ = random_qp(0, rows=3)
    cold = solve_one(qp, Request("smo"))
    assert solve_one(qp, Request("smo", 1e-7), Iterate(cold.kkt.beta)).attempt.iterations < cold.attempt.iterations / 20


def test_a_group_at_rest_is_exactly_zero():
    X, y = load_iris(return_X_y=True)
    dual = sq.crammer_singer(X - X.mean(axis=0), y, C=0.3)
    assert np.array_equal(dual.solve("osqp").support, dual.solve("smo").support)
