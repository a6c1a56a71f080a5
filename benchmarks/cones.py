"""CPU seconds for duals with cones, by Newton's method from a cold start and by Clarabel with the polish.

python benchmarks/cones.py [ROWS ...]
"""

import sys
from time import process_time

import cvxpy as cp
import numpy as np

import svmqp as sq


def duals(n):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 4))
    y = np.sign(np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=n))
    svc, f = sq.c_svc(X, y, sq.RBF(0.5), C=5), sq.Function(sq.RBF(0.5))
    return {
        "logistic": sq.Primal(f.norm_squared() / 2 + 5 * cp.sum(cp.logistic(-cp.multiply(y, f(X))))).dual(),
        "entropy": svc.penalized(-0.1 * cp.sum(cp.entr(svc.alpha))),
        "norm": svc.penalized(2 * cp.norm(svc.alpha)),
    }


if __name__ == "__main__":
    for rows in map(int, sys.argv[1:] or [200, 500, 2000]):
        for name, dual in duals(rows).items():
            line = f"{rows:6,} rows, {name:<9}{dual.formulation.qp.size:7,} variables"
            for solver in "newton", "clarabel":
                start = process_time()
                assert dual.solve(solver).kkt.ok
                line += f"   {solver} {process_time() - start:6.2f} s"
            print(line, flush=True)
