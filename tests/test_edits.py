from dataclasses import replace

import cvxpy as cp
import highspy
import numpy as np
import pytest
import scipy.sparse as sp
from problems import FORMS, SOLVERS, close, example, fresh

import svmqp as sq

pytestmark = pytest.mark.filterwarnings("error::svmqp.support.errors.NotCertifiedWarning")
PROBLEM = example(n=40)
PAIRS = (np.eye(40) + np.eye(40)[::-1]) / 9
EDITS = {
    "budget": lambda a: ([cp.sum(a[:20]) <= 3], 0),
    "equality": lambda a: ([a[0] == 0.7, a[1] == a[2] + 0.3, a[2] == 0.2], 0),
    "caps, some infinite": lambda a: ([a <= np.resize([0.5, np.inf, np.inf], 40)], 0),
    "ridge": lambda a: ([], cp.sum_squares(a) / 2),
    "ball": lambda a: ([cp.norm(a) <= 2], 0),
    "largest": lambda a: ([], 8 * cp.max(a)),
    "entropy": lambda a: ([], -cp.sum(cp.entr(a)) / 2),
    "smooth": lambda a: (
        [],
        cp.sum_squares(cp.diff(a) - 0.1) + cp.sum(cp.huber(a - 1, 0.3)) + cp.quad_form(a - 1, PAIRS),
    ),
    "distance": lambda a: ([cp.norm1(a - 0.5) <= 12], 0),
    "power": lambda a: ([cp.sum(cp.power(a, 1.5, approx=False)) <= 9], 0),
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


@pytest.mark.parametrize("solver", SOLVERS)
def test_every_solver_solves_an_edited_dual(solver):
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
def test_the_edge_of_a_terms_domain_is_verified():
    dual = PROBLEM.but(weights=np.arange(40.0) % 5).dual()
    changed = dual.penalized(-cp.sum(cp.entr(dual.alpha)))
    assert changed.solve().objective == pytest.approx(changed.problem.solve("CLARABEL"), rel=1e-6)


def test_a_semidefinite_edit_is_verified():
    dual = PROBLEM.dual()
    solution = dual.subject_to(cp.lambda_max(cp.diag(dual.alpha[:3])) <= 0.1).solve()
    close(solution.objective, dual.subject_to(dual.alpha[:3] <= 0.1).solve().objective)


def test_caps_and_diagonal_penalties_stay_bounds_and_ridges():
    dual = PROBLEM.dual()
    capped = dual.subject_to(cp.max(dual.alpha) <= 1.5, dual.alpha[:5] >= 0.1)
    qp = capped.penalized(cp.sum_squares(dual.alpha - 1) + cp.quad_form(dual.alpha, np.eye(40))).formulation.qp
    assert qp.gram is dual.gram and qp.size == 40 and qp.rows is None and (qp.ridge == 4).all()


def test_cvxpys_objects_hold_the_certified_values():
    dual, largest = PROBLEM.dual(), cp.Variable(nonneg=True)
    plain = dual.solve("smo")
    assert np.array_equal(dual.alpha.value, plain.alpha) and dual.constraints["balance"].dual_value == plain.intercept
    cap = dual.alpha[:9] <= largest
    changed = dual.subject_to(cap=cap).penalized(cp.square(largest) + cp.sum(dual.alpha[5:]) / 4)
    changed.problem.solve("CLARABEL", tol_gap_abs=1e-12, tol_gap_rel=1e-12, tol_feas=1e-12)
    value, expected = largest.value, {name: each.dual_value for name, each in changed.constraints.items()}
    solution = changed.solve("smo")
    close([solution[largest], largest.value], [value] * 2, 1e-6)
    assert np.array_equal(dual.alpha.value, solution[dual.alpha])
    for name, constraint in changed.constraints.items():
        close([solution[constraint], constraint.dual_value, solution[name]], [expected[name]] * 3, 1e-5)


def test_an_edited_dual_starts_warm_resumes_and_follows_a_path(tmp_path):
    dual, budget = PROBLEM.dual(), cp.Parameter(name="budget", value=3)
    capped = dual.subject_to(cp.sum(dual.alpha[:20]) <= budget)
    best = by_hand("budget")[0]
    close(capped.solve("smo", start=dual.solve(), checkpoint=tmp_path / "state.npz").objective, best)
    close(capped.solve("smo", checkpoint=tmp_path / "state.npz").objective, best)
    close([each.alpha[:20].sum() for each in sq.path(capped, budget=[1, 2])], [1, 2])
    with pytest.raises(sq.InputError, match="other data or parameters"):
        capped.with_parameters(budget=2).solve("smo", checkpoint=tmp_path / "state.npz")


@pytest.mark.parametrize("edit", ["budget", "equality", "both", "smooth"])
def test_an_outside_solver_finds_the_optimum_in_the_written_file(edit, tmp_path):
    dual, highs = edited(PROBLEM.dual().known_values(fresh()[:1], 0.5), edit), highspy.Highs()
    dual.write(tmp_path / "dual.mps")
    highs.setOptionValue("output_flag", False)
    highs.readModel(str(tmp_path / "dual.mps"))
    lp, upper = highs.getModel().lp_, highs.getModel().hessian_
    H = sp.csc_array((upper.value_, upper.index_, upper.start_), (lp.num_col_,) * 2).toarray()
    A = sp.csc_array((lp.a_matrix_.value_, lp.a_matrix_.index_, lp.a_matrix_.start_), (lp.num_row_, lp.num_col_))
    x = cp.Variable(lp.num_col_, bounds=[np.array(lp.col_lower_), np.array(lp.col_upper_)])
    cost = cp.quad_form(x, cp.psd_wrap(H + np.tril(H, -1).T)) / 2 + np.array(lp.col_cost_) @ x + lp.offset_
    solution = dual.solve("smo")
    close(cp.Problem(cp.Minimize(cost), [A @ x == np.array(lp.row_lower_)]).solve("CLARABEL"), solution.objective, 1e-6)
    close(x.value[:40], solution.alpha, 1e-3)


def test_a_problem_that_cannot_fit_in_memory_is_refused(monkeypatch, tmp_path):
    monkeypatch.setattr("svmqp.support.memory.memory_at_hand", lambda: 10**8)
    dual = example(n=2000).dual()
    for declare in lambda: dual.problem, lambda: dual.primal, lambda: dual.write(tmp_path / "dual.mps"):
        with pytest.raises(sq.InputError, match="100 MB is at hand"):
            declare()


def test_a_formulation_that_was_altered_by_hand_is_kept_or_refused():
    form = PROBLEM.dual().formulation
    uneven = sq.Dual(replace(form, qp=replace(form.qp, linear=np.where(form.signs > 0, -2.0, 1.0))))
    best = uneven.solve().objective
    close([uneven.constrain(fresh()[:1], [1], upper=99).solve().objective, -uneven.primal.solve()], [best] * 2, 1e-5)
    ridged = sq.Dual(replace(form, qp=replace(form.qp, ridge=np.ones(40))))
    for attempt in lambda: uneven.with_parameters(C=1), lambda: sq.path(uneven, C=[1, 2]), lambda: ridged.primal:
        with pytest.raises(sq.InputError, match="altered"):
            attempt()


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
        (lambda d: d.subject_to(cp.norm(d.alpha) <= 1).solve("smo"), "conic solver"),
        (lambda d: d.subject_to(cp.norm(d.alpha) <= 1).write("dual.mps"), "cannot hold"),
        (lambda d: d.subject_to(fine=d.alpha[1] <= 1, high=d.alpha[0] >= 3).solve(), r"\(high\) contradict"),
        (lambda d: d.penalized(cp.Variable()).solve(), "no optimum"),
    ],
)
def test_bad_edits(edit, message):
    with pytest.raises(sq.InputError, match=message):
        edit(PROBLEM.dual())


@pytest.mark.parametrize("solver", ["osqp", "clarabel", "smo"])
@pytest.mark.parametrize("form", ["c_svc", "nu_svc", "epsilon_svr"])
def test_a_limit_leaves_alpha_within_its_box(form, solver):
    dual = example(form, 40).dual()
    with pytest.warns(sq.NotCertifiedWarning, match="Stopped at max_iter"):
        solution = dual.subject_to(cp.sum(dual.alpha[:10]) <= 3).solve(solver, max_iter=2)
    assert dual.certify(solution.alpha).feasible and solution.alpha.min() >= 0
