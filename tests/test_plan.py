"""One plan for every batch, one warning for every stop, and an honest account of who did the work."""

import subprocess
import sys
import time
import warnings

import cvxpy as cp
import numpy as np
import pytest
from problems import close, clusters, example
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning

import svmqp as sq
from svmqp.solve.inner.cvxpy_backend import CvxpyBackend, installed

X, Y = clusters(120, 5)
PAIRS = sq.one_vs_one(X, Y, sq.RBF(0.5))


class Descent:
    """Projected gradient steps, for a problem with no equality."""

    def solve(self, qp, report):
        H, beta = qp.hessian(), np.zeros(qp.size)
        for _ in range(30):
            beta = np.clip(beta - (H @ beta + qp.linear) / np.linalg.norm(H, 2), qp.lower, qp.upper)
            report(beta)
        return beta


@pytest.mark.parametrize(
    "keywords", [{}, {"solver": "SMO"}, {"time_limit": 600}, {"max_iter": 10**6}, {"polish": True}], ids=str
)
def test_small_pairs_are_stacked_however_they_are_asked_for(keywords):
    solution = PAIRS.solve(**keywords)
    assert solution.kkt.ok and solution.solver == "smo" and not solution.outcomes.apart


def test_a_plan_can_be_read():
    assert "one compiled loop" in repr(PAIRS.choose()) and PAIRS.choose().solver == "smo"
    assert repr(example().dual().choose()).startswith("osqp, because the dual is small")
    assert {each.solver for each in sq.path(example().dual(), C=[1])} == {"smo"}


@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"time_limit": 0}], ids=str)
@pytest.mark.parametrize(
    "job",
    [
        lambda limit: [PAIRS.solve(**limit)],
        lambda limit: [PAIRS.solve("osqp", **limit)],
        lambda limit: sq.path(PAIRS, C=[1, 2, 3], **limit),
        lambda limit: sq.path(example().dual(), C=[1, 2, 3], **limit),
        lambda limit: sq.path(example(n=1000).dual(), C=[1, 2, 3], **limit),
    ],
    ids=["stacked", "backend", "pairs' path", "path", "shared proof"],
)
def test_all_the_stops_of_a_call_are_one_warning(job, limit):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        solutions = job(limit)
    (warning,) = seen
    assert issubclass(warning.category, ConvergenceWarning) and issubclass(warning.category, sq.NotCertifiedWarning)
    assert warning.filename == __file__ and next(iter(limit)) in str(warning.message)
    assert not any(each.kkt.ok for each in solutions)


def test_stopped_pairs_are_feasible_and_counted_as_failures():
    with pytest.warns(sq.NotCertifiedWarning, match="10 of 10 problems"):
        early = PAIRS.solve(max_iter=2)
    assert "10 of 10 problems failed" in repr(early.kkt) and early.iterations.tolist() == [2] * 10
    for part in early.solutions.values():
        fresh = part.dual.certify(part.alpha)
        assert part.outcome.limit == "max_iter" and fresh.feasible
        close(part.kkt.violation, fresh.violation, 1e-12)
    assert PAIRS.solve(start=early).kkt.ok


def test_the_verdict_on_many_pairs_builds_no_certificate(monkeypatch):
    solution = sq.one_vs_one(*make_blobs(200, centers=40, random_state=0), sq.RBF(1)).solve()
    monkeypatch.setattr("svmqp.kkt.stack.StackCertificate.__getitem__", None)
    assert repr(solution.kkt).startswith("Certified: 780 of 780") and "worst" in solution.kkt._repr_html_()
    monkeypatch.undo()
    for key in (0, 1), (7, 30):
        close(
            [solution.kkt.verdict[key].gap, solution.kkt.verdict[key].objective],
            [solution.kkt[key].gap, solution[key].objective],
            1e-12,
        )


def test_the_summary_says_what_a_backend_saw():
    whole, blocks = (example(n=n).dual().solve("osqp") for n in (60, 700))
    assert "osqp saw the whole problem (optimal)" in repr(whole) and not whole.attempt.blocks
    assert "osqp saw only blocks" in repr(blocks) and "optimal" not in repr(blocks)
    assert ("polish finished" in repr(blocks)) == (blocks.attempt.finished_by == "polish")
    assert f"{blocks.attempt.kkt.violation:.1e}" in repr(blocks) and blocks.attempt.largest_block < 700


def test_a_backend_that_crawls_hands_over():
    class Timid(CvxpyBackend):
        def solve(self, qp, tol, time_limit, max_iter):
            return sq.Proposal(super().solve(qp, tol, time_limit, max_iter).beta / 5, "user_limit")

    problem = example(n=600)
    solution = problem.dual().solve(Timid("osqp"))
    problem.check(solution)
    assert 1 < solution.attempt.blocks <= 25 and not solution.attempt.kkt.ok


def test_compare_shows_the_whole_problem_where_it_fits(monkeypatch):
    dual = example(n=520).dual()
    assert sq.compare(dual, ["osqp"]).table()["saw"].tolist() == ["whole"]
    monkeypatch.setattr("svmqp.studies.figures.WHOLE", 500)
    comparison = sq.compare(dual, ["osqp"])
    assert comparison.table()["saw"].tolist() == ["blocks"] and "does not fit" in repr(comparison)


@pytest.mark.parametrize("solver", ["osqp", "clarabel", "scs", "smo"])
def test_a_trace_is_the_solver_alone(solver):
    dual = example().dual()
    table, alone = sq.trace(dual, solver, points=8).table(), dual.solve(solver, polish=False)
    assert len(table) >= 5 and table["iterations"].is_monotonic_increasing and table.notna().all(axis=None)
    close(table.iloc[-1][["objective", "violation"]].astype(float), [alone.objective, alone.kkt.violation], 1e-12)
    assert table["gap"].iloc[0] > 1e3 * table["gap"].iloc[-1]


def test_a_backend_can_report_its_iterates():
    dual = sq.c_svc(X, Y > 1, sq.RBF(0.5), intercept=False)
    table = sq.trace(dual, Descent()).table()
    assert table["iterations"].tolist() == [*range(1, 31)] and table["objective"].is_monotonic_decreasing
    assert dual.solve(Descent()).kkt.ok


@pytest.mark.parametrize("solver", installed())
def test_options_and_limits_reach_a_solver_or_are_refused(solver):
    dual = example().dual()
    with pytest.raises(sq.InputError, match="misspelt"):
        dual.solve(solver, misspelt=1)
    cut, full = dual.solve(solver, max_iter=2, polish=False), dual.solve(solver, polish=False)
    assert cut.attempt.iterations <= 3 or solver == "proxqp"  # which counts its inner iterations too
    assert cut.objective != full.objective and full.kkt.gap < 1e-3


def test_a_backend_that_cannot_be_interrupted_is_ended_on_time(monkeypatch):
    monkeypatch.setattr(cp.Problem, "get_problem_data", lambda *_, **__: time.sleep(600))  # only in this process
    # No polish, since a rescue might or might not finish in the time that is left.
    solution = example(n=3000).dual().solve("clarabel", working_set=False, polish=False, time_limit=0.2)
    assert solution.attempt.status == "time_limit" and solution.kkt.feasible and not solution.kkt.ok


def test_ctrl_c_still_works_after_osqp_on_several_threads():
    script = """
import signal, numpy as np, svmqp as sq
from concurrent.futures import ThreadPoolExecutor
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(150, 2))
with ThreadPoolExecutor(6) as pool:
    list(pool.map(lambda C: sq.c_svc(X, X[:, 0] > 0, sq.RBF(1), C).solve(["osqp", "scs"][C % 2]), range(1, 19)))
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    print("interrupted")
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "interrupted\n"
