"""Solves a primal on explicit features with Clarabel. Of svmqp it uses only the kernels' values."""

import cvxpy as cp
import numpy as np

rng = np.random.default_rng(0)
N = 36
POINTS = rng.normal(size=(N + 10, 3))
X, Z = POINTS[:N], POINTS[N:]
t = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=N)
y = np.where(t > 0, 1.0, -1.0)
weights = rng.uniform(0.5, 2, N) * (np.arange(N) % 9 > 0)


class Explicit:
    """Stands in for `sq.Function` on any rows of POINTS."""

    def __init__(self, kernel, intercept=True):
        eigenvalues, vectors = np.linalg.eigh(kernel(POINTS))
        kept = eigenvalues > 1e-12 * eigenvalues[-1]
        self.features = vectors[:, kept] * np.sqrt(eigenvalues[kept])
        self.w, self.intercept = cp.Variable(kept.sum()), cp.Variable() if intercept else cp.Constant(0.0)

    def __call__(self, points):
        points = points.toarray() if hasattr(points, "toarray") else points
        return self.features[(points[:, None] == POINTS).all(axis=2).argmax(axis=1)] @ self.w + self.intercept

    def norm(self):
        return cp.norm(self.w)

    def norm_squared(self):
        return cp.sum_squares(self.w)


def solved(objective, constraints):
    problem = cp.Problem(cp.Minimize(objective), constraints)
    problem.solve("CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10, canon_backend="SCIPY")
    return problem
