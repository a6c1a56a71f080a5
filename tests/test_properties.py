import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import FORMS, close, example, fresh

import svmqp as sq

Z = fresh()
seeds = st.integers(0, 10**6)
solvers = st.sampled_from(["osqp", "smo"])
stationary = st.sampled_from([sq.RBF(0.1), sq.RBF(3), sq.Laplacian(2), sq.RBF(1) + sq.Linear()])


def problems(forms=tuple(FORMS)):
    return st.builds(example, st.sampled_from(forms), st.integers(20, 70), st.just(3), seeds, stationary, st.booleans())


def f(problem, solver, Z=Z):
    return problem.dual().solve(solver, 1e-10).model.decision_function(Z)


@given(problems(), solvers, seeds)
def test_row_order_does_not_matter(problem, solver, seed):
    close(f(problem.rows(np.random.default_rng(seed).permutation(len(problem.X))), solver), f(problem, solver))


@given(problems(("c_svc", "hard_margin", "squared_hinge", "nu_svc", "epsilon_svr", "nu_svr")), solvers)
def test_swapping_the_labels_negates_f(problem, solver):
    close(f(problem.but(y=-problem.y), solver), -f(problem, solver))


@given(problems(), solvers, seeds)
def test_weights_equal_repeated_rows(problem, solver, seed):
    counts = np.random.default_rng(seed).integers(1, 4, len(problem.X))
    counts[::7] = 0
    repeated = problem.but(weights=None).rows(np.repeat(np.arange(len(counts)), counts))
    close(f(problem.but(weights=counts), solver), f(repeated, solver))


@given(problems([form for form in FORMS if "origin" not in form and form != "one_class"]), solvers, st.integers(0, 6))
def test_shifting_the_features_does_not_matter(problem, solver, exponent):
    shift = 10.0**exponent * np.array([1, -0.5, 0])
    close(f(problem.but(X=problem.X + shift), solver, Z + shift), f(problem, solver), 1e-6)


@given(problems(), st.sampled_from(["osqp", "clarabel", "scs", "highs"]))
def test_backends_agree(problem, solver):
    close(f(problem, solver), f(problem, "smo"))


@given(problems(("c_svc", "squared_hinge", "nu_svc", "epsilon_svr", "nu_svr", "one_class", "svdd")), st.integers(0, 9))
def test_weak_duality(problem, steps):
    with pytest.warns(sq.NotCertifiedWarning):
        early = problem.dual().solve("smo", max_iter=min(steps, 3)).kkt
    optimum = -problem.dual().solve("smo").objective
    assert early.dual_objective <= optimum <= early.primal_objective
