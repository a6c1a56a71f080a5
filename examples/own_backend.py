# %% [markdown]
# # Your own solver
#
# Any object with a method `solve(qp)` is a backend. Every formulation reaches it in one standard form:
#
#     minimise ½ βᵀHβ + linearᵀβ   subject to   Aβ = totals,  lower ≤ β ≤ upper.
#
# This one is ADMM. It keeps two copies of β, one that meets the equalities and one inside the box, and pulls them
# together.

# %%
import numpy as np
from scipy.linalg import lu_factor, lu_solve
from sklearn.datasets import make_moons

import svmqp as sq


class ADMM:
    name = "my ADMM"

    def solve(self, qp, tol, max_iter=None):
        n, equalities, rho = qp.size, len(qp.totals), 0.1
        system = lu_factor(np.block([[qp.hessian() + rho * np.eye(n), qp.A.T], [qp.A, np.zeros((equalities,) * 2)]]))
        boxed, pull = np.zeros(n), np.zeros(n)
        for iteration in range(1, (max_iter or 50_000) + 1):
            balanced = lu_solve(system, np.r_[rho * (boxed - pull) - qp.linear, qp.totals])[:n]
            previous, boxed = boxed, np.clip(balanced + pull, qp.lower, qp.upper)
            pull += balanced - boxed
            # Sums, since every variable's error reaches each decision value.
            if np.abs(balanced - boxed).sum() + np.abs(boxed - previous).sum() < tol / 100:
                return sq.Proposal(boxed, "converged", iteration)
        return sq.Proposal(boxed, "out of iterations", iteration)


# %% [markdown]
# With `polish=False`, svmqp adds nothing to the backend's answer and only checks it. So these certificates are
# earned by the class above, on three formulations that it knows nothing about.

# %%
X, y = make_moons(80, noise=0.2, random_state=0)
kernel = sq.RBF(gamma=2)
duals = [sq.c_svc(X, y, kernel, C=1), sq.nu_svr(X, X[:, 0] ** 2, kernel), sq.one_class(X, kernel, nu=0.2)]
solutions = [dual.solve(ADMM(), tol=1e-6, polish=False) for dual in duals]
for solution in solutions:
    print(solution.dual, f"{solution.attempt.status} in {solution.attempt.iterations:,} iterations", sep="\n    ")
    print("   ", solution.kkt)

# %% [markdown]
# It can stand beside the other solvers too.

# %%
print(sq.compare(duals[0], [ADMM(), "osqp", "smo"]))
