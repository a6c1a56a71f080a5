"""SMO that computes a row when its variable first moves: the rows are right, few, and never change the answer."""

import numpy as np
import pytest
from problems import Problem, blobs, close, example

import svmqp as sq
from svmqp.compute import costs, jit
from svmqp.solve import Run
from svmqp.solve.inner.native import from_zero_on_demand, supply_worth_trying

KERNELS = [
    sq.RBF(0.2),
    sq.Linear(),
    sq.Polynomial(5, 0.1, 1),
    sq.Laplacian(3.0),
    sq.RBF(0.2) + 0.1 * sq.Linear(),
    sq.ChiSquared(0.5),
    sq.Intersection(),
]


@pytest.fixture(autouse=True)
def needs_machine_code():
    if not jit.compiles():
        pytest.skip("compiling is switched off")


def separated(kernel, n=700):
    X, y = blobs(n, 5, distance=4)
    return Problem("c_svc", X - X.min(), y, kernel, {"C": 1.0})


@pytest.mark.parametrize("n", [513, 700, 2111])
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_an_unfinished_search_hands_over_the_true_curvature(kernel, n):
    qp = separated(kernel, n).dual().formulation.qp
    reached = from_zero_on_demand(qp, supply_worth_trying(qp), 1e-3, Run(max_iter=3))
    assert reached.beta.any()
    close(reached.curvature, qp.curvature(reached.beta), 2e-6 * qp.curvature(reached.beta, absolute=True).max())


@pytest.mark.parametrize("tol", [1e-3, 1e-8])
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_the_answer_is_the_optimum(kernel, tol):
    problem = separated(kernel)
    solution = problem.dual().solve("smo", tol)
    assert solution.kkt.ok and problem.verdict(solution.alpha).optimal(tol)


def test_separated_classes_need_few_rows_and_no_driver():
    dual = separated(sq.RBF(0.2), 3000).dual()
    qp = dual.formulation.qp
    reached = from_zero_on_demand(qp, supply := supply_worth_trying(qp), 1e-3, Run())
    assert reached.curvature is None and supply.last_slot[0] < 1.5 * np.count_nonzero(reached.beta) < 300
    assert [step.stage for step in dual.solve("smo", 1e-3).history] == ["smo", "certificate"]


def test_overlapping_classes_are_soon_left_to_the_driver():
    qp = sq.c_svc(*blobs(3000, distance=0.5), sq.RBF(0.3)).formulation.qp
    assert from_zero_on_demand(qp, supply_worth_trying(qp), 1e-3, run := Run()).curvature is not None
    assert run.iterations < 100


@pytest.mark.parametrize("form", ["c_svc", "epsilon_svr", "quantile_svr"])
def test_twins_weights_and_repeats_give_the_driver_s_optimum(form, monkeypatch):
    problem = example(form, 600, weighted=True).rows(np.arange(1100) % 600)
    assert supply_worth_trying(problem.dual().formulation.qp) is not None
    tried = problem.dual().solve("smo")
    monkeypatch.setattr(costs, "ON_DEMAND_VARIABLES", 0)
    assert tried.objective == pytest.approx(problem.dual().solve("smo").objective, rel=1e-10)


@pytest.mark.parametrize("form", ["nu_svr", "svc_through_origin", "squared_hinge"])
def test_other_groups_and_a_ridge_are_left_to_the_driver(form):
    assert supply_worth_trying(example(form, 600).dual().formulation.qp) is None


def test_a_search_that_float32_misleads_is_put_right():
    X, y = blobs(900, distance=4)
    problem = Problem("c_svc", X, y, sq.RBF(1e-5), {"C": 1e7})
    solution = problem.dual().solve("smo", 1e-3)
    assert solution.kkt.ok and problem.verdict(solution.alpha).optimal(1e-3)


def test_max_iter_holds():
    with pytest.warns(sq.NotCertifiedWarning):
        early = separated(sq.RBF(0.2)).dual().solve("smo", max_iter=5)
    assert early.kkt.feasible and early.iterations == 5
