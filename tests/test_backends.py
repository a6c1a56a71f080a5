import cvxpy as cp
import numpy as np
import pytest
from problems import FORMS, SOLVERS, example

import svmqp as sq


class Honest:
    name = "mine"

    def solve(self, qp):
        beta = cp.Variable(qp.size)
        cost = cp.quad_form(beta, cp.psd_wrap(qp.hessian())) / 2 + qp.linear @ beta
        cp.Problem(cp.Minimize(cost), [qp.A @ beta == qp.totals, beta >= qp.lower, beta <= qp.upper]).solve("CLARABEL")
        return beta.value


class Scripted:
    def __init__(self, answer):
        self.answer = answer

    def solve(self, qp):
        return self.answer(qp)


def _scribble(qp):
    for array in qp.linear, qp.lower, qp.upper, qp.totals, qp.group, qp.owner, qp.A:
        if array.flags.writeable:
            array[...] = 0
    return np.zeros(qp.size)


FAULTS = {
    "raises": lambda qp: 1 / 0,
    "returns nothing": lambda qp: None,
    "claims infeasible": lambda qp: sq.Proposal(None, "infeasible"),
    "returns NaN": lambda qp: np.full(qp.size, np.nan),
    "wrong shape": lambda qp: np.zeros(3),
    "stalls": lambda qp: np.zeros(qp.size),
    "lies": lambda qp: 50 * np.random.default_rng(0).normal(size=qp.size),
    "crawls": lambda qp: 1e-6 * Honest().solve(qp),
    "overwrites the problem": _scribble,
}


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("form", FORMS)
def test_contract(form, solver, capfd, recwarn):
    problem = example(form, seed=1, weighted=True)
    solution = problem.dual().solve(solver)
    problem.check(solution)
    assert solution.solver == solver and not solution.attempt.rescued
    assert solution.kkt.gap < 1e-7 and max(solution.kkt.worst().values()) < 1e-7
    assert solution.history[-1].violation == solution.kkt.violation
    assert capfd.readouterr() == ("", "") and not recwarn.list


@pytest.mark.parametrize("n", [60, 520])
def test_a_backend_of_ones_own(n):
    problem = example(n=n)
    solution = problem.dual().solve(Honest())
    problem.check(solution)
    assert solution.solver == "mine" and not solution.attempt.rescued


@pytest.mark.parametrize("working_set", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_backend_is_rescued_openly(fault, working_set):
    problem, calls = example(n=40), []

    def answer(qp):
        calls.append(qp.size)
        if len(calls) > 200:
            pytest.fail("A backend that makes no headway is still being called.")
        return FAULTS[fault](qp)

    solution = problem.dual().solve(Scripted(answer), working_set=working_set)
    problem.check(solution)
    assert solution.attempt.rescued and "rescued" in repr(solution)
    assert solution.attempt.kkt is None or not solution.attempt.kkt.ok


def test_the_raw_status_is_recorded():
    assert "ZeroDivisionError" in example().dual().solve(Scripted(FAULTS["raises"])).attempt.status


def test_without_the_polish_a_lie_shows():
    solution = example().dual().solve(Scripted(FAULTS["lies"]), polish=False)
    assert solution.attempt.status == "no claim" and not solution.kkt.ok and not solution.kkt.feasible
    assert solution.alpha.min() < 0


def test_options_reach_the_solver():
    dual = example().dual()
    raw = dual.solve("osqp", polish=False, options={"max_iter": 2})
    assert raw.attempt.iterations == 2 and not raw.kkt.ok


def test_the_automatic_choice():
    small, large = example().dual(), example(n=1001).dual()
    assert [small.choose().solver, small.choose(1e-3).solver, large.choose().solver] == ["osqp", "smo", "smo"]
    assert [dual.subject_to(dual.alpha[0] == 0).choose().solver for dual in (small, large)] == ["osqp", "smo"]
    assert small.solve().solver == "osqp" and small.choose().reason


def test_a_missing_solver_gives_its_install_command():
    missing = next(name for name in ("XPRESS", "COPT", "CPLEX") if name not in cp.installed_solvers())
    with pytest.raises(sq.InputError, match="pip install"):
        example().dual().solve(missing)


@pytest.mark.parametrize(
    "solver, options, message",
    [("nope", {}, "choose from"), ("osqp", {"typo": 1}, "typo"), ("smo", {"typo": 1}, "typo"), (3, {}, "not a solver")],
)
def test_bad_solvers(solver, options, message):
    with pytest.raises(sq.InputError, match=message):
        example().dual().solve(solver, **options)
