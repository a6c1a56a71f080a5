"""Measures the solver's times in `svmqp/compute/costs.py`, and prints each beside the value that is in use."""

import subprocess
import sys

import numpy as np
from contenders import best_time
from costs import table
from datasets import load
from scipy.linalg.lapack import dpotrf

import svmqp as sq
from svmqp.compute import costs
from svmqp.compute.demand import Rows
from svmqp.problem.declare import declare
from svmqp.solve import Run
from svmqp.solve.inner.momentum import Point
from svmqp.solve.inner.newton import newton
from svmqp.solve.inner.smo import smo


def problem(n, gamma=0.1):
    return sq.c_svc(*load(f"magic:{n}"), sq.RBF(gamma), 1e4).formulation.qp


def smo_iteration(n):
    qp, rows = problem(n), Rows.of(problem(n).padded_hessian())

    def iterate():
        point, last = (Point(np.zeros(n), qp.linear.copy()) for _ in range(2))
        return smo(rows, None, point, qp.box, 1, 1e-12, 5000, last, 0)[0]

    seconds, iterations = best_time(iterate, budget=0.2)
    return seconds / iterations


def newton_step(n):
    """Seconds over Σf², as the free set grows to nearly all of the n variables."""
    qp, H = problem(n, gamma=3), problem(n, gamma=3).padded_hessian()
    seconds, _ = best_time(lambda: newton(qp, H, np.zeros(n), 1e-6, Run()), budget=0.2)
    return seconds / (n**3 / 3)


def measured():
    per_byte = (smo_iteration(1000) - smo_iteration(100)) / (8 * 900)
    tiny, block, dense = problem(20), problem(3000), problem(1500)
    H, K = tiny.padded_hessian(), dense.hessian() + np.eye(1500)
    set_up = best_time(lambda: declare(dense).problem.get_problem_data("CLARABEL"), budget=0)[0]
    one_iteration = best_time(lambda: declare(dense).problem.solve("CLARABEL", max_iter=1), budget=0)[0]
    return {
        "SMO_SECONDS": smo_iteration(100) - 800 * per_byte,
        "SMO_SECONDS_PER_BYTE": per_byte,
        "SMO_SECONDS_PER_UNCACHED_BYTE": smo_iteration(4000) / (8 * 4000),
        "NEWTON_SECONDS": best_time(lambda: newton(tiny, H, np.zeros(20), 1e-6, Run()), budget=0.2)[0],
        "CHOLESKY_SECONDS_PER_CUBE": best_time(lambda: dpotrf(K), budget=0.2)[0] / 1500**3,
        "UPDATE_SECONDS_PER_SQUARE": newton_step(800),
        "ENTRY_SECONDS": best_time(block.padded_hessian, budget=0.2)[0] / 3000**2,
        "BACKEND_SECONDS_PER_ENTRY": set_up / 1500**2,
        "BACKEND_SECONDS_PER_CUBE": (one_iteration - set_up) / 1500**3,
        "PROCESS_SECONDS": best_time(lambda: subprocess.run([sys.executable, "-c", "import cvxpy, numba"]), budget=0)[
            0
        ],
    }


if __name__ == "__main__":
    rows = [(name, f"{getattr(costs, name):.2g}", f"{value:.2g}") for name, value in measured().items()]
    table(["Constant", "In use", "Measured"], rows)
