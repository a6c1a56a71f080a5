"""Every solver on the 22 stress cases, beside the textbook recipe and scikit-learn's SVC.

Prints a Markdown table, and exits with 1 if the tests' independent judge rejects any of svmqp's answers.
"""

import argparse
import sys
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import judge
from problems import SOLVER_NAMES
from stress_cases import INSEPARABLE, solve_and_check, stress_cases

PEER_TOLERANCE = 1e-3
SVC_ITERATIONS = 2_000_000
OUTCOMES = ("right", "rescued", "refused", "gave up", "wrong")


def ours(solver, name, seed):
    try:
        solution = solve_and_check(name, seed, solver)
    except AssertionError:
        return "wrong"
    except ValueError:
        return "gave up"
    return "refused" if solution is None else "rescued" if solution.attempt.rescued else "right"


def _settings(case):
    kernel = type(case.kernel).__name__.lower().replace("polynomial", "poly")
    return kernel, case.kernel.parameters(), case.parameters.get("C", np.inf)


def _judged(name, K, y, C, alpha):
    return "right" if name not in INSEPARABLE and judge.rough_error(K, y, C, alpha) <= PEER_TOLERANCE else "wrong"


def textbook(name, seed):
    case = stress_cases(seed)[name]
    (kernel, parameters, C), y = _settings(case), case.y
    K = judge.clipped(pairwise_kernels(case.X, metric=kernel, **parameters))[0].astype(float)
    alpha = cp.Variable(len(y))
    cost = cp.quad_form(alpha, cp.psd_wrap((K + K.T) / 2 * np.outer(y, y))) / 2 - cp.sum(alpha)
    problem = cp.Problem(cp.Minimize(cost), [y @ alpha == 0, alpha >= 0] + ([] if np.isinf(C) else [alpha <= C]))
    try:
        problem.solve(cp.OSQP)
    except (cp.SolverError, ValueError):
        return "gave up"
    if problem.status == cp.OPTIMAL:
        return _judged(name, case.K, y, C, alpha.value)
    if problem.status in (cp.UNBOUNDED, cp.INFEASIBLE):
        return "refused" if name in INSEPARABLE else "wrong"
    return "gave up"


def scikit_learn(name, seed):
    """SVC does not project, so it is judged on the matrix that it was given."""
    case = stress_cases(seed)[name]
    kernel, parameters, C = _settings(case)
    try:
        model = SVC(kernel=kernel, C=C, max_iter=SVC_ITERATIONS, **parameters).fit(case.X, case.y)
    except ValueError:
        return "gave up"
    if model.fit_status_:
        return "gave up"
    alpha = np.zeros(len(case.y))
    alpha[model.support_] = np.abs(model.dual_coef_[0])
    return _judged(name, judge.kernel_matrix(case.kernel, case.X - case.offset), case.y, C, alpha)


def _row(cells):
    return "| " + " | ".join(cells) + " |"


def _cell(counts):
    parts = (f"{counts[outcome]} {outcome}" for outcome in OUTCOMES if counts[outcome])
    return ", ".join(f"**{part}**" if part.endswith("wrong") else part for part in parts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    warnings.simplefilter("ignore")  # the peers' warnings are in the table, as "gave up"
    tools = {solver: partial(ours, solver) for solver in SOLVER_NAMES} | {"textbook": textbook, "SVC": scikit_learn}
    totals = {tool: Counter() for tool in tools}
    print(_row(["Case", *tools]), _row(["---"] * (len(tools) + 1)), sep="\n")
    for name in stress_cases(0):
        counts = {tool: Counter(run(name, seed) for seed in seeds) for tool, run in tools.items()}
        totals = {tool: totals[tool] + counts[tool] for tool in tools}
        print(_row([f"`{name}`", *map(_cell, counts.values())]), flush=True)
    print(_row(["**Total**", *map(_cell, totals.values())]))
    return any(totals[solver]["wrong"] + totals[solver]["gave up"] for solver in SOLVER_NAMES)


if __name__ == "__main__":
    sys.exit(main())
