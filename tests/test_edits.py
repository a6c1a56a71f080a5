import cvxpy as cp
import numpy as np
import pytest
from problems import FORMS, SOLVERS, close, example, fresh

import svmqp as sq

pytestmark = pytest.mark.filterwarnings("error::svmqp.support.errors.NotCertifiedWarning")
PROBLEM = example(n=40)
EDITS = {
    "budget": lambda a: ([cp.sum(a[:20]) <= 3], 0),
    "equality": lambda a: ([a[0] == 0.7, a[1] == a[2] + 0.3, a[2] == 0.2], 0),
    "caps, some infinite": lambda a: ([a <= np.resize([0.5, np.inf, np.inf], 40)], 0),
    "ridge": lambda a: ([], cp.sum_squares(a) / 2),
    "ball": lambda a: ([cp.norm(a) <= 2], 0),
    "largest": lambda a: ([], 8 * cp.max(a)),
    "entropy": lambda a: ([], -cp.sum(cp.entr(a)) / 2),
    "both": lambda a: ([cp.sum_largest(a, 5) <= 4], cp.norm1(a - 0.5) / 10),
}


def edited(dual, edit):
    constraints, term = EDITS[edit](dual.alpha)
    dual = dual.subject_to(constraints)
    return dual.penalized(term) if isinstance(term, cp.Expression) else dual


def by_hand(edit):
    a, y = cp.Variable(40), PROBLEM.y
    constraints, term = EDITS[edit](a)
    balance = y @ a == 0
    cost = cp.quad_form(a, cp.psd_wrap(PROBLEM.K.astype(float) * np.outer(y, y))) / 2 - cp.sum(a) + term
    problem = cp.Problem(cp.Minimize(cost), [balance, a >= 0, a <= 2, *constraints])
    problem.solve(cp.OSQP if edit.startswith("caps") else cp.SCS, eps_abs=1e-10, eps_rel=1e-10)
    return problem.value, a.value, balance.dual_value, constraints


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_matches_the_problem_written_by_hand(edit):
    dual = edited(PROBLEM.dual(), edit)
    solution, (value, alpha, b, constraints) = dual.solve(), by_hand(edit)
    assert solution.kkt.ok and solution.kkt.gap < 1e-7
    close([solution.objective, solution.intercept], [value, b], 1e-6)
    close(solution.model.decision_function(PROBLEM.X), PROBLEM.K.astype(float) @ (alpha * PROBLEM.y) + b, 1e-6)
    for at, constraint in enumerate(constraints):
        close(solution.kkt.added[f"added_{at}"], constraint.dual_value, 1e-6)
    assert dual.certify(solution.alpha).ok
    assert not dual.certify(PROBLEM.dual().solve().alpha).ok


@pytest.mark.parametrize("solver", SOLVERS[:-1])
def test_every_cvxpy_solver_solves_an_edited_dual(solver):
    solution = edited(PROBLEM.dual(), "budget").solve(solver)
    assert solution.kkt.ok and not solution.attempt.rescued
    close(solution.objective, by_hand("budget")[0])


@pytest.mark.parametrize("form", FORMS)
def test_every_formulation_can_be_edited(form):
    dual = example(form, 40).dual()
    plain = dual.solve()
    heaviest = int(plain.alpha.argmax())
    changed = dual.subject_to(dual.alpha[heaviest] <= plain.alpha[heaviest] / 2)
    solution = changed.solve()
    assert solution.kkt.ok and solution.objective > plain.objective
    close(solution.alpha[heaviest], plain.alpha[heaviest] / 2)
    assert solution.objective == pytest.approx(changed.problem.solve("CLARABEL"), rel=1e-6)


def test_a_ridge_on_the_hard_margin_is_the_squared_hinge():
    hard = sq.hard_margin(PROBLEM.X, PROBLEM.y)
    model = hard.penalized(cp.sum_squares(hard.alpha) / 8).solve().model
    squared = sq.c_svc(PROBLEM.X, PROBLEM.y, C=2, loss="squared_hinge").solve().model
    close(model.decision_function(fresh()), squared.decision_function(fresh()))


def test_edits_leave_the_dual_unchanged():
    dual = PROBLEM.dual()
    capped = dual.subject_to(budget=cp.sum(dual.alpha) <= 1)
    close(capped.solve().alpha.sum(), 1)
    assert list(capped.constraints) == ["balance", "lower", "upper", "budget"] == [*dual.constraints, "budget"]
    PROBLEM.check(dual.solve())


def test_a_cvxpy_parameter_is_read_at_each_solve():
    dual, budget = PROBLEM.dual(), cp.Parameter()
    capped = dual.subject_to(cp.sum(dual.alpha) <= budget)
    for budget.value in 1, 2:
        close(capped.solve().alpha.sum(), budget.value)


@pytest.mark.parametrize("form", ["one_class", "svdd"])
def test_a_constant_penalty_may_take_a_detectors_rho_below_zero(form):
    dual = example(form, 40).dual()
    plain, solution = dual.solve(), dual.penalized(-50 * cp.sum(dual.alpha)).solve()
    assert solution.kkt.ok
    close([*solution.alpha, solution.intercept], [*plain.alpha, plain.intercept + 50])


def test_an_edit_that_leaves_no_margin_is_refused():
    dual = example("nu_svc", 40).dual()
    with pytest.raises(sq.InfeasibleError, match="not positive"):
        dual.penalized(-50 * cp.sum(dual.alpha)).solve()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_edge_of_a_terms_domain_is_named():
    dual = PROBLEM.but(weights=np.arange(40.0) % 5).dual()
    with pytest.warns(sq.NotCertifiedWarning, match="edge of an edit's domain"):
        assert not dual.penalized(-cp.sum(cp.entr(dual.alpha))).solve().kkt.ok


def test_what_cannot_be_verified_is_not_ok():
    dual = PROBLEM.dual()
    with pytest.warns(sq.NotCertifiedWarning, match="cannot verify"):
        solution = dual.subject_to(cp.lambda_max(cp.diag(dual.alpha[:3])) <= 0.1).solve()
    assert not solution.kkt.ok and solution.alpha[:3].max() < 0.1 + 1e-6


@pytest.mark.parametrize(
    "edit, message",
    [
        (lambda d: d.subject_to(cp.sum(d.alpha) <= -1).solve(), "contradict"),
        (lambda d: d.subject_to(cp.sum_squares(d.alpha) >= 1), "not convex"),
        (lambda d: d.penalized(-cp.sum_squares(d.alpha)), "not convex"),
        (lambda d: d.penalized(d.alpha), "scalar"),
        (lambda d: d.subject_to(d.alpha[0] <= cp.Parameter()).solve(), "without a value"),
        (lambda d: d.subject_to(True), "cvxpy constraints"),
        (lambda d: d.subject_to(balance=d.alpha[0] == 0), "already has"),
        (lambda d: d.subject_to(PROBLEM.dual().alpha[0] == 0), "another dual"),
        (lambda d: d.subject_to(d.alpha[0] == cp.Variable(integer=True)), "integer"),
        (lambda d: d.subject_to(d.alpha[0] == 0).solve("smo"), "cvxpy solver"),
    ],
)
def test_bad_edits(edit, message):
    with pytest.raises(sq.InputError, match=message):
        edit(PROBLEM.dual())


@pytest.mark.parametrize("solver", ["osqp", "clarabel", "scs"])
@pytest.mark.parametrize("form", ["c_svc", "nu_svc", "epsilon_svr"])
def test_a_limit_leaves_alpha_within_the_box_and_equalities(form, solver, monkeypatch):
    monkeypatch.setattr("svmqp.duals.edited.refine", lambda qp, cones, point: point)  # it often finishes the job
    problem = example(form, 40)
    dual = problem.dual()
    with pytest.warns(sq.NotCertifiedWarning, match="may miss the added ones. Raise max_iter"):
        solution = dual.subject_to(cp.sum(dual.alpha[:10]) <= 3).solve(solver, max_iter=2)
    assert dual.certify(solution.alpha).feasible and solution.alpha.min() >= 0
