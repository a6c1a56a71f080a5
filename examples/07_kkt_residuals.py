# %% [markdown]
# # 7. Reading KKT residuals
#
# A solver works in rounded numbers and stops at some point, so its α meets the KKT conditions only nearly. A
# **residual** measures by how much a condition fails. To find them, take w from α and b from the free support vectors,
# and allow a slack ξᵢ only where αᵢ = C, as lesson 2 demands.
#
# | condition | its residual |
# | --- | --- |
# | stationarity | how far Σᵢ αᵢyᵢ is from 0 |
# | primal feasibility | the most by which a point without slack misses its margin |
# | dual feasibility | how far an αᵢ lies outside [0, C] |
# | complementary slackness | the largest αᵢ times the room that its point has beyond the margin |
#
# `certify` checks anyone's α, and `textbook()` gives these four. With α = 0 three of the conditions hold, but f is
# zero everywhere, so every point misses its margin by 1.

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons
from sklearn.svm import SVC

import svmqp as sq
from svmqp.teach import check, plot_comparison, plot_residuals

X, y = make_moons(120, noise=0.25, random_state=0)
dual = sq.c_svc(X, y, sq.RBF(gamma=1), C=10)

guess = dual.certify(np.zeros(120))
print(guess)
print(guess.textbook())

# %% [markdown]
# Two numbers sum them up. The **violation** is the slope of the steepest way down that moves two α at once; lesson 9
# builds a solver on it. The **duality gap** is the relative difference between the primal's value and the dual's. By
# lesson 0's weak duality, the optimum lies between the two.
#
# (QP solvers call whatever they are given "the primal", and they are given our dual. So their reports, and the
# certificate's own fields, use the same four names for other things.)
#
# A solver's "optimal" means only that its own stopping rule was met. Here is OSQP at a loose tolerance,
# called through cvxpy. Hardly any of its α is exactly zero, so the count of support vectors is useless.

# %%
dual.problem.solve("OSQP", eps_abs=1e-3, eps_rel=1e-3, polishing=False)
loose, nonzero = dual.certify(dual.alpha.value), np.count_nonzero(dual.alpha.value)
solution = dual.solve("osqp")
print("OSQP says:", dual.problem.status)
print(loose)
print("alphas that are not zero:", nonzero, "against", len(solution.support))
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
# ## Exercises
#
# 1. For the three points of lesson 1, someone proposes α = (0, 2/13, 2/13). Work out w, b and the four residuals.
#    Which condition fails, and at which point? Running the cell tells you.
# 2. Correct the answer.

# %%
exercise = sq.hard_margin([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
print(check(exercise, alpha=[0, "2/13", "2/13"]))  # put your answer here

# %% [markdown]
# ## Answers
#
# 1. w = (6/13, 4/13) and b = −23/13. Points 1 and 2 lie on their margins, but f(3, 3) = 7/13. So primal feasibility
#    fails at point 0, by 6/13, and the other three residuals are zero.
# 2. Point 0 must become a support vector. It replaces point 1, which gives lesson 1's answer.

# %%
proposal = exercise.certify([0, 2 / 13, 2 / 13]).textbook()
print(proposal)
answers = [check(exercise, alpha=[0.25, 0, 0.25], b=-2)]
print(*answers, sep="\n")
