"""The cost of each what-if, in cold fits of the same problem.

OMP_NUM_THREADS=1 python benchmarks/whatif.py [ROWS ...]
"""

import sys
from time import process_time

import numpy as np

import svmqp as sq
from svmqp.compute import jit

LONGEST_PATH = 5000


def seconds(job, repeats):
    """The least CPU time of several runs."""
    times = []
    for _ in range(repeats):
        start = process_time()
        job()
        times.append(process_time() - start)
    return min(times)


def measure(n):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n + n // 100, 4))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=len(X)) > 0

    def fit():
        return sq.c_svc(X[:n], y[:n], sq.RBF(0.5), C=5).solve("smo")

    solution, Z = fit(), X[-20:]
    cold = seconds(fit, 3)
    print(f"{n:,} rows, {len(solution.support):,} support vectors: one fit takes {cold:.3g} s")
    quick = {
        "derivative in C": lambda: solution.derivative(Z, "C"),
        "derivative in gamma": lambda: solution.derivative(Z, "gamma"),
        "derivative in the weights": lambda: solution.derivative(Z, "sample_weight"),
        "with 1% more rows": lambda: solution.with_rows(X[n:], y[n:]),
        "without 1% of the rows": lambda: solution.without_rows(np.arange(n // 100)),
        "one proof": lambda: solution.dual.certify(solution.alpha),
    }
    slow = {
        "leave-one-out errors": lambda: solution.leave_one_out().errors,
        "leave-one-out values": lambda: solution.leave_one_out().decision_values,
    }
    if n <= LONGEST_PATH:
        slow["exact path, C from 0.01 to 100"] = lambda: sq.exact_path(solution.dual, C=(0.01, 100))
    for name, job in (quick | slow).items():
        print(f"  {name:<32}{seconds(job, 3 if name in quick else 1) / cold:8.2f} fits", flush=True)


if __name__ == "__main__":
    with jit.policy("always"):
        for rows in map(int, sys.argv[1:] or [2000, 20000]):
            measure(rows)
