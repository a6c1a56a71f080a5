import judge
import numpy as np
import pytest
from problems import FORMS, close, clusters, example, fresh
from sklearn.datasets import make_classification

import svmqp as sq
from svmqp.studies.paths import predictions


@pytest.mark.parametrize("n", [60, 540])
@pytest.mark.parametrize("form", [form for form in FORMS if form != "hard_margin"])
def test_each_point_is_optimal_and_in_the_order_given(form, n):
    problem = example(form, n)
    name, values = ("nu", [0.61, 0.83, 0.47, 0.61]) if "nu" in problem.parameters else ("C", [1, 0.03, 10, 1])
    path = sq.path(problem.dual(), **{name: values})
    assert len(path) == 4 and path.table()[name].tolist() == values
    for value, solution in zip(values, path):
        point = problem.but(parameters=problem.parameters | {name: value})
        assert solution.kkt.ok and point.verdict(solution.alpha).optimal()


def test_warm_starts_save_iterations():
    dual, values = example(n=200).dual(), np.geomspace(1, 2, 20)
    cold = sum(dual.with_parameters(C=C).solve("smo", 1e-3).iterations for C in values)
    assert sum(solution.iterations for solution in sq.path(dual, values, tol=1e-3)) < cold


def test_a_path_can_end_at_the_hard_margin():
    problem = example("hard_margin")
    problem.check(sq.path(problem.dual(), [1, np.inf])[1])


def test_a_path_keeps_edits_and_constraints():
    dual = example().dual().known_values(fresh()[:1], 2)
    for solution in sq.path(dual.subject_to(dual.alpha[0] == 0.05), [0.1, 1]):
        close([solution.alpha[0], *solution.model.decision_function(fresh()[:1])], [0.05, 2])


def test_a_multiclass_path():
    X, y = clusters()
    for C, solution in zip([0.1, 10], sq.path(sq.one_vs_one(X, y, sq.RBF()), [0.1, 10])):
        close(solution.model.problem_values(X), sq.one_vs_one(X, y, sq.RBF(), C=C).solve().model.problem_values(X))


@pytest.mark.parametrize("arguments", [{}, {"C": []}, {"C": [1, -1]}, {"nu": [0.5]}, {"C": [1], "nu": [0.5]}], ids=str)
def test_bad_paths(arguments):
    with pytest.raises(sq.InputError, match="C|nu"):
        sq.path(example().dual(), **arguments)


@pytest.mark.parametrize("form", ["c_svc", "nu_svc", "epsilon_svr"])
@pytest.mark.parametrize("count", [3, 8])
def test_a_path_on_many_points_is_proved_together(form, count):
    problem = example(form, 1000).rows(np.arange(1000) % 900)
    name = "nu" if "nu" in problem.parameters else "C"
    values = np.linspace(0.5, 0.8, count)
    for value, solution in zip(values, sq.path(problem.dual(), **{name: values})):
        found = judge.verdict(problem.name, problem.K, problem.y, solution.alpha, **problem.parameters | {name: value})
        assert solution.kkt.ok and found.optimal()
        assert solution.objective == pytest.approx(found.objective, rel=1e-10)


@pytest.mark.parametrize("tol", [1e-3, 1e-8])
def test_a_running_gradient_lasts_a_whole_path(tol):
    X, y = make_classification(3000, 10, n_informative=5, random_state=0)
    dual = sq.c_svc(X, y, sq.RBF(0.1), sample_weight=np.arange(3000) % 3)
    values = np.logspace(-2, 3, 16)
    expected = dual.with_parameters(C=values[-1]).solve(tol=tol)
    path = sq.path(dual, C=values, tol=tol)
    assert all([step.stage for step in each.history].count("certificate") == 1 for each in path)
    assert all(each.kkt.ok and each.dual.certify(each.alpha, 1.01 * tol).ok for each in path)
    assert path[-1].objective == pytest.approx(expected.objective, rel=max(tol / 10, 1e-10))


def test_a_shared_proof_still_names_a_nu_that_is_too_small():
    X, y = make_classification(1200, 4, flip_y=0.5, random_state=0)
    with pytest.raises(sq.InfeasibleError, match="nu=0.1 is too small"):
        sq.path(sq.nu_svc(X, y, sq.Linear()), nu=[0.01, 0.1, 0.9])


@pytest.mark.parametrize("form", ["c_svc", "nu_svc", "epsilon_svr", "one_class"])
@pytest.mark.parametrize("kernel", [sq.RBF(0.3), sq.Linear(), sq.Sigmoid(0.3, 0.5)], ids=str)
def test_a_path_s_predictions_in_one_pass_are_each_model_s_own(form, kernel):
    problem = example(form, kernel=kernel)
    values = {"nu": [0.6, 0.7, 0.8]} if "nu" in problem.parameters else {"C": [0.07, 0.5, 4]}
    path = sq.path(problem.dual(), **values)
    for predicted, solution in zip(predictions(path, fresh()), path):
        close(predicted, solution.model.predict(fresh()), 1e-10)
