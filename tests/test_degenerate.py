"""Tiny, flat and extreme problems."""

import pickle

import judge
import numpy as np
import pytest
from problems import FORMS, SOLVERS, blobs, close, clusters, example, fresh
from sklearn.datasets import make_moons

import svmqp as sq

pytestmark = pytest.mark.filterwarnings("error")


def impatient(progress):
    """A callback that turns a hang into a failure, without a clock."""
    assert progress.iterations < 500_000, "The solve makes no headway."


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("form", FORMS)
def test_two_points(form, solver, capfd):
    problem = example(form, 2)
    problem = problem.but(parameters={"C": 1.0}) if form == "svdd" else problem
    problem.check(problem.dual().solve(solver))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("solver", ["osqp", "smo"])
@pytest.mark.parametrize("form", [form for form in FORMS if form not in ("hard_margin", "nu_svc")])
def test_identical_points(form, solver):
    problem = example(form, 20).but(X=np.ones((20, 2)))
    problem.check(problem.dual().solve(solver))


def test_osqp_is_silent_when_no_constraint_is_active(capfd):
    solution = sq.hard_margin(np.eye(2), [0, 1], intercept=False).solve("osqp")
    close(solution.alpha, [1, 1])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("solver", ["osqp", "smo"])
@pytest.mark.parametrize("X, intercept", [([0, 0, 0], True), ([0, 0, 1], True), ([0, 1, 2], False)])
def test_points_at_the_origin_can_be_inseparable(X, intercept, solver):
    X, y = np.array(X)[:, None], np.array([-1, 1, 1])
    with pytest.raises(sq.NotSeparableError) as caught:
        sq.hard_margin(X, y, intercept=intercept).solve(solver, callback=impatient)
    assert 0 in caught.value.points and not X[caught.value.points].any()


def test_a_ray_among_nearly_zero_rows_ends():
    with pytest.raises(sq.NotSeparableError):
        sq.hard_margin([[1e-30], [1e-30], [1], [-1], [2]], [0, 1, 1, 0, 1]).solve("smo", callback=impatient)


@pytest.mark.parametrize("n", [6, 700])
def test_a_contradictory_pair_among_far_larger_points_ends(n):
    X, y = blobs(n, 2, distance=9)
    X[:2] = 1e-3
    with pytest.raises(sq.NotSeparableError) as caught:
        sq.hard_margin(1e3 * X, y).solve(callback=impatient)
    assert judge.shows_overlap(X @ X.T, y, caught.value.ray)


def test_a_constraint_on_nothing_is_a_contradiction():
    with pytest.raises(sq.InfeasibleError, match="contradict"):
        sq.c_svc(*blobs(), intercept=False).known_values(np.zeros((1, 3)), 2).solve(callback=impatient)
    with pytest.raises(sq.InfeasibleError, match="contradict"):
        example().dual().constrain(fresh()[[0, 0]], [1, -1], lower=1).solve(callback=impatient)


def test_a_constant_sensitive_attribute_constrains_nothing():
    problem = example(n=30)
    problem.check(problem.dual().fair(np.full(30, 0.1), 0).solve())


@pytest.mark.parametrize("size", [1e-170, 1e170])
def test_the_tolerance_follows_targets_whose_squares_leave_float64(size):
    dual = sq.epsilon_svr([[0], [1]], [-size, size], epsilon=0)
    kkt = dual.certify(np.zeros(4))
    assert not kkt.ok and kkt.violation == pytest.approx(2)


def test_a_gram_matrix_in_float32_is_accepted():
    X = fresh(2, 200)
    K = judge.kernel_matrix(sq.RBF(0.2), X).astype(np.float32)
    expected = sq.svdd(X, sq.RBF(0.2), 0.05).solve().model.decision_function(X)
    for psd in False, True:
        close(sq.svdd(K, sq.Precomputed(psd), 0.05).solve("smo").model.decision_function(K), expected, 1e-5)


@pytest.mark.parametrize("data", [blobs(d=2), clusters()], ids=["two classes", "three classes"])
def test_an_overflow_in_prediction_is_an_error(data):
    with pytest.raises(sq.PrecisionError, match="row 1"):
        sq.SVC(kernel="poly").fit(*data).predict([[0, 1], [1e200, -1e200]])


def test_a_ray_spread_over_many_points_is_not_followed_for_long():
    X, y = blobs(2100, 17)
    rounds = []
    with pytest.raises(sq.NotSeparableError):
        sq.hard_margin(X, y, sq.Linear()).solve("smo", callback=rounds.append)
    assert len(rounds) < 8


def test_a_large_overlap_is_refused_as_soon_as_a_block_shows_it():
    X, y = make_moons(20_000, noise=0.3, random_state=0)
    rounds = []
    with pytest.raises(sq.NotSeparableError):
        sq.hard_margin(X, y, sq.RBF(1)).solve(callback=rounds.append)
    assert len(rounds) < 30


def test_an_absurd_start_is_no_proof_of_overlap():
    solution = sq.hard_margin([[3, 3], [4, 3], [1, 1]], [1, 1, -1]).solve("smo", start=[1e17, 1e17, 2e17])
    np.testing.assert_allclose(solution.alpha, [0.25, 0, 0.25], atol=1e-8)


def test_a_dual_that_was_solved_by_hand_can_be_pickled():
    dual = sq.hard_margin([[0], [2]], [0, 1])
    dual.problem.solve(solver="OSQP")
    assert pickle.loads(pickle.dumps(dual)).problem.solve(solver="CLARABEL") == pytest.approx(-0.5)
