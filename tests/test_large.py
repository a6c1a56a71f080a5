"""Sizes at which the working-set driver, float32, merged rows and the row cache take part."""

import numpy as np
import pytest
import scipy.sparse as sp
from problems import FORMS, SOLVERS, close, example
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification

import svmqp as sq
from svmqp.solve import descent, select

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("form", FORMS)
def test_working_sets(form):
    problem = example(form, 560, weighted=True)
    dual = problem.dual()
    problem.check(dual.solve("smo"))
    problem.check(dual.solve("smo", tol=1e-3), 1e-3)
    solution = dual.solve("osqp")
    problem.check(solution)
    assert solution.attempt.blocks > 0 and not solution.attempt.rescued


@pytest.mark.parametrize("solver", SOLVERS)
def test_every_backend_does_its_own_blocks(solver):
    problem = example(n=600)
    solution = problem.dual().solve(solver)
    problem.check(solution)
    assert not solution.attempt.rescued and solution.history[0].stage == solver


@pytest.mark.parametrize("form", FORMS)
def test_repeated_rows(form):
    rng = np.random.default_rng(0)
    problem = example(form, 700, 2).rows(rng.integers(0, 700, 1100)).but(weights=rng.integers(0, 4, 1100) * 1.0)
    if problem.y is not None and form != "hard_margin":
        problem.y[::20] *= -1
    problem.check(problem.dual().solve())


@pytest.mark.parametrize("stored", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_wide_rows(form, stored, request):
    if not stored:
        request.getfixturevalue("nothing_stored")
    problem = example(form, 540, 200)
    problem.check(problem.dual().solve("smo"))


@pytest.mark.parametrize("kernel", [sq.RBF(0.2), sq.Linear()], ids=repr)
@pytest.mark.parametrize("form", FORMS)
def test_sparse_rows(form, kernel):
    problem = example(form, 540, 34, kernel=kernel)
    problem.X[:, 3:] *= np.random.default_rng(0).random((540, 31)) < 0.1
    problem = problem.but(X=sp.csr_array(problem.X))
    problem.check(problem.dual().solve("smo"))


@pytest.mark.parametrize(
    "kernel, C, offset",
    [(sq.RBF(1), 1e7, 0), (sq.RBF(1e-7), 1, 0), (sq.RBF(1e3), 1, 0), (sq.RBF(1), 1, 1e8), (sq.Linear(), 1e8, 1e6)],
    ids=repr,
)
def test_problems_that_float32_cannot_resolve(kernel, C, offset):
    problem = example(n=1050, d=2, kernel=kernel)
    problem = problem.but(X=problem.X + offset, offset=offset, parameters={"C": C})
    problem.check(problem.dual().solve())


@pytest.mark.parametrize("solver", ["osqp", "smo"])
def test_overlap_is_found_among_many_points(solver):
    problem = example(n=1100)
    with pytest.raises(sq.NotSeparableError):
        sq.hard_margin(problem.X, problem.y).solve(solver)


def test_a_linear_kernel_with_more_features_than_rows():
    problem = example(n=540, d=600, kernel=sq.Linear())
    problem.check(problem.dual().solve("smo"))


def proofs(solution):
    return sum(entry.stage == "certificate" for entry in solution.history)


@pytest.mark.parametrize("C", [1, 30, 1000])
@pytest.mark.parametrize("seed", range(3))
def test_one_proof_is_enough(seed, C):
    X, y = make_classification(5000, 12, n_informative=6, random_state=seed)
    solution = sq.c_svc(X, y, sq.RBF(0.05), C).solve(tol=1e-3)
    assert solution.kkt.ok and proofs(solution) == 1


def test_the_proof_catches_a_search_that_stops_early(monkeypatch):
    X, y = make_classification(5000, 12, n_informative=6, random_state=0)
    dual = sq.c_svc(X, y, sq.RBF(0.05), 10)
    expected, search = dual.solve(), descent.Descent.search
    monkeypatch.setattr(descent.Descent, "search", lambda self, inner, tol: search(self, inner, 0.5))
    solution = dual.solve()
    assert proofs(solution) > 1
    close(solution.decision_values, expected.decision_values, 1e-6)


def test_the_result_does_not_depend_on_the_number_of_threads(monkeypatch):
    X, y = make_classification(7000, 30, random_state=0)
    shared = sq.c_svc(X, y, sq.RBF(0.03), 10).solve(tol=1e-3).alpha
    monkeypatch.setattr("svmqp.compute.threads._cores", lambda: 1)
    assert np.array_equal(sq.c_svc(X, y, sq.RBF(0.03), 10).solve(tol=1e-3).alpha, shared)


def test_a_block_of_neighbours_holds_the_points_nearest_to_the_worst_violator():
    X, r, playing = np.random.default_rng(0).uniform(size=(900, 3)), np.zeros(900), np.arange(0, 900, 2)
    narrow, flat = (sq.c_svc(X, X[:, 0] > 0.5, sq.RBF(gamma)).formulation.qp for gamma in (30, 0.01))
    r[[7, 8]] = 5, -3  # the first is not in play
    nearest = playing[np.linalg.norm(X[playing] - X[8], axis=1).argsort()[:50]]
    assert set(select._neighbours(narrow, playing, r, 50)) == set(nearest)
    assert select._neighbours(flat, playing, r, 50) is None


def test_more_free_variables_than_a_block_holds():
    X = np.random.default_rng(0).uniform(size=(7000, 3))
    y, K = np.sign(np.sin(40 * X).sum(axis=1)), np.exp(-400 * cdist(X, X, "sqeuclidean"))
    solution = sq.c_svc(X, y, sq.RBF(400), C=100).solve("smo", 1e-6)
    margins, alpha = y * (K @ (y * solution.alpha) + solution.intercept), solution.alpha
    assert np.count_nonzero(alpha % 100) > 3000
    assert margins[alpha < 100].min() > 1 - 1e-6 and margins[alpha > 0].max() < 1 + 1e-6


def test_float32_is_not_asked_for_digits_that_it_lacks():
    X = np.random.default_rng(0).normal(size=(600, 100))
    solution = sq.nu_svr(X, np.sin(X[:, 0]) + X[:, 1], sq.RBF(0.015), C=10, nu=0.2).solve("smo", exact=True)
    assert solution.kkt.violation < 1e-10 and solution.iterations < 20_000
