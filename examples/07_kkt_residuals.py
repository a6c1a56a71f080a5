# %% [markdown]
# # 7. Reading KKT residuals
#
# The dual is convex, so α is optimal exactly when four conditions hold. A residual is how far one of them fails.
#
# | condition | what it asks |
# | --- | --- |
# | primal feasibility | 0 ≤ αᵢ ≤ C and Σ αᵢyᵢ = 0 (the QP that is solved counts as the "primal" here) |
# | stationarity | a free point lies on the margin |
# | dual feasibility | a point at 0 or at C lies on the proper side of the margin |
# | complementary slackness | a point off the margin has its α at the proper bound |
#
# Anyone's α can be checked. Zero is feasible, but far from optimal.

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons
from sklearn.svm import SVC

import svmqp as sq
from svmqp.teach import plot_comparison, plot_residuals

X, y = make_moons(120, noise=0.25, random_state=0)
dual = sq.c_svc(X, y, sq.RBF(gamma=1), C=10)

guess = dual.certify(np.zeros(120))
print(guess)
print(guess.worst())

# %% [markdown]
# The **violation** sums them up: it is the slope of the best step that moves two α at once. The **duality gap**
# bounds how far the objective is from its minimum.
#
# A solver's "optimal" means only that its own stopping rule was met. Here is OSQP at a loose tolerance,
# called through cvxpy. Hardly any of its α is exactly zero, so the count of support vectors is useless.

# %%
dual.problem.solve("OSQP", eps_abs=1e-3, eps_rel=1e-3, polishing=False)
loose = dual.certify(dual.alpha.value)
solution = dual.solve("osqp")
print("OSQP says:", dual.problem.status)
print(loose)
print("alphas that are not zero:", np.count_nonzero(dual.alpha.value), "against", len(solution.support))
print(solution.kkt)

# %% [markdown]
# `compare` runs solvers side by side, and checks each one before and after the polish, which puts α exactly on its
# bounds and solves for the free ones. OSQP and SCS are first-order methods, Clarabel is an interior-point method,
# and smo moves two α at a time. Their own answers differ, and the certified ones agree.
#
# Read the violation beside the objective. An interior-point method never quite reaches a bound, and an α that is
# tiny but positive claims that its point is on the margin. So Clarabel's own violation can be large while its
# objective is right to many digits.

# %%
comparison = sq.compare(dual, ["osqp", "scs", "clarabel", "smo"], tol=1e-8)
print(comparison)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
plot_comparison(comparison, left)
plot_residuals(solution, right)
plt.show()

# %% [markdown]
# `audit` makes the same check of another library's model. scikit-learn stops at a violation near 1e-3, which is
# plenty for predicting, but shows in the later digits of α.

# %%
theirs = SVC(kernel="rbf", gamma=1, C=10).fit(X, y)
print(sq.audit(theirs, X, y))
print(sq.audit(theirs, X, y, tol=1e-8))

# %% [markdown]
# **Try it.** Certify `0.99 * solution.alpha`, then `1.01 * solution.alpha`. Which conditions fail for each?
