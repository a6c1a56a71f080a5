import numpy as np
import pandas as pd
import pytest
from primals import solve_primal
from problems import ESTIMATORS, FORMS, close, example, fresh
from sklearn import svm

import svmqp as sq

Z = fresh()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kernel", [sq.RBF(0.4), sq.Linear()], ids=repr)
@pytest.mark.parametrize("form", FORMS)
def test_it_matches_an_independent_primal(form, kernel, weighted):
    problem = example(form, 50, kernel=kernel, weighted=weighted)
    value, f = solve_primal(problem, Z)
    for solver in "osqp", "smo":
        solution = problem.dual().solve(solver)
        problem.check(solution)
        assert [-solution.objective, solution.kkt.primal_objective] == pytest.approx([value] * 2, rel=1e-7)
        low, high = solution.intercept_interval
        close(solution.model.decision_function(Z), f, 1e-6 + (high - low) / 2)


@pytest.mark.parametrize("solver", ["osqp", "smo"])
@pytest.mark.parametrize("form", ESTIMATORS)
def test_it_matches_scikit_learn(form, solver):
    """LIBSVM keeps its kernel in float32, which limits the agreement."""
    problem = example(form, weighted=True)
    peer = getattr(svm, ESTIMATORS[form])(gamma=1 / 3, tol=1e-10, **problem.parameters)
    peer.fit(problem.X, problem.y, problem.weights)
    solution = problem.dual().solve(solver)
    close(solution.model.decision_function(Z), getattr(peer, "decision_function", peer.predict)(Z), 2e-5)
    close(solution.coef[peer.support_], peer.dual_coef_[0], 1e-3)
    assert solution.support.tolist() == sorted(peer.support_)


@pytest.mark.parametrize("form", FORMS)
def test_the_declared_problems_solve_by_hand(form):
    dual = example(form, 40, weighted=True).dual()
    best = dual.solve("smo").objective
    tight = {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12}
    assert dual.problem.solve("CLARABEL", **tight) == pytest.approx(best, rel=1e-8)
    assert dual.problem.variables() == [dual.alpha] and dual.alpha.name() == "alpha"
    assert dual.certify(dual.alpha.value, tol=1e-6).ok
    assert dual.primal.solve("CLARABEL") == pytest.approx(-best, rel=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_the_solution_describes_its_model(form):
    problem = example(form)
    solution = problem.dual().solve("smo")
    f, c, y = solution.model.decision_function(problem.X), solution.coef, problem.y
    close(solution.decision_values, f)
    close(solution.norm**2, float(c @ problem.K @ c))
    if y is None:
        miss = -f
    elif problem.name.endswith("svr"):
        miss = np.abs(y - f) - solution.offsets.get("epsilon", problem.parameters.get("epsilon", 0))
    else:
        miss = 1 - y * f
    close(solution.slack, np.maximum(miss, 0))
    assert sorted([*solution.free, *solution.bounded]) == np.flatnonzero(c).tolist()
    table = solution.table()
    close(table["alpha"], solution.alpha, 0)
    close(table["f"], f[table["point"]])
    assert "Certified" in repr(solution)


@pytest.mark.parametrize("form", ["nu_svc", "nu_svr", "one_class"])
def test_nu_lies_between_the_shares_of_errors_and_support_vectors(form):
    problem = example(form, 200)
    solution = problem.dual().solve("smo")
    assert np.mean(solution.slack > 0) <= problem.parameters["nu"] <= len(solution.support) / 200


@pytest.mark.parametrize("factor", [1e-9, 1e9])
@pytest.mark.parametrize("solver", ["osqp", "smo"])
def test_a_regression_does_not_depend_on_the_targets_unit(solver, factor):
    problem = example("epsilon_svr")
    scaled = problem.but(y=factor * problem.y, parameters={k: factor * v for k, v in problem.parameters.items()})
    close(scaled.dual().solve(solver).model.predict(Z) / factor, problem.dual().solve(solver).model.predict(Z))


@pytest.mark.parametrize("class_weight", ["balanced", {1: 2.0, -1: 2 / 3}])
def test_class_weights_are_sample_weights(class_weight):
    problem = example().rows(np.r_[0:20:2, 1:60:2])
    weighted = problem.but(weights=np.where(problem.y > 0, 2.0, 2 / 3))
    weighted.check(sq.c_svc(problem.X, problem.y, problem.kernel, 2.0, class_weight=class_weight).solve())


def test_the_table_keeps_a_data_frames_index():
    problem = example("epsilon_svr", 20)
    frame = pd.DataFrame(problem.X, index=[f"row {at}" for at in range(20)])
    assert sq.epsilon_svr(frame, problem.y).solve("smo").table().index.tolist() == 2 * frame.index.tolist()


def test_a_hard_tube_holds_every_target_or_is_refused():
    problem = example("epsilon_svr", 20)
    model = sq.epsilon_svr(problem.X, problem.y, sq.RBF(1), C=np.inf).solve().model
    assert np.abs(model.predict(problem.X) - problem.y).max() == pytest.approx(0.1)
    with pytest.raises(sq.InfeasibleError, match="no function stays within epsilon=0.1"):
        sq.epsilon_svr(problem.X, problem.y, C=np.inf).solve()
