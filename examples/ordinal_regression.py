# %% [markdown]
# # Ordinal regression
#
# Ordered grades need one function and a threshold between each grade and the next (Chu and Keerthi, 2007). A point
# should lie 1 above the threshold below its grade, and 1 below the threshold above it.

# %%
import cvxpy as cp
import numpy as np

import svmqp as sq

random = np.random.RandomState(0)
X = random.uniform(-2, 2, (600, 2))
grade = np.digitize(np.linalg.norm(X, axis=1) + random.normal(0, 0.1, 600), [1.0, 1.5, 2.0])
(X, X_new), (grade, grade_new) = np.split(X, [200]), np.split(grade, [200])

f, theta = sq.Function(sq.RBF(0.5), intercept=False), cp.Variable(3, name="theta")
has_below, has_above = grade > 0, grade < 3
too_low = cp.pos(1 - f(X[has_below]) + theta[grade[has_below] - 1])
too_high = cp.pos(1 + f(X[has_above]) - theta[grade[has_above]])
solution = sq.Primal(f.norm_squared() / 2 + 5 * (cp.sum(too_low) + cp.sum(too_high)), [cp.diff(theta) >= 0]).solve()
print(solution)

# %% [markdown]
# Nothing penalises the thresholds, so each one gives the dual an equality, as b does in a C-SVC.

# %%
accuracy = np.mean(np.digitize(solution[f].decision_function(X_new), solution[theta]) == grade_new)
print(f"thresholds {solution[theta].round(2)}; {accuracy:.0%} of new points get their exact grade")
