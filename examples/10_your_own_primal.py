# %% [markdown]
# # 10. Write your own primal
#
# Every dual so far came from the same three steps: give each constraint a multiplier, set the slopes of L to zero,
# and put the result back. The steps are mechanical, so svmqp can take them for you. You state what a good function
# is, and it derives the dual, solves it and proves the answer.
#
# ## The soft margin, once more
#
# `sq.Function` is the unknown f(x) = w·φ(x) + b. `f(X)` is the vector of its values, and `f.norm_squared()` is ‖w‖².
# Both are cvxpy expressions, so lesson 2's primal can be typed as it stands.

# %%
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import svmqp as sq
from svmqp.teach import check, explain, plot_boundary

X, y = np.array([[3, 3], [4, 3], [1, 1]]), np.array([1, 1, -1])
f, slack = sq.Function(sq.Linear()), cp.Variable(3, name="slack")
margins = cp.multiply(y, f(X)) >= 1 - slack
primal = sq.Primal(f.norm_squared() / 2 + 2 * cp.sum(slack), [margins, slack >= 0])
solution = primal.solve()
print(explain(solution))

# %% [markdown]
# The slack of a point is the larger of 0 and 1 − yᵢf(xᵢ). So the same primal can be written with no constraints, as
# the norm plus a **loss** for each point. This one is called the hinge loss, and it gives the same dual.

# %%
hinge = sq.Primal(f.norm_squared() / 2 + 2 * cp.sum(cp.pos(1 - cp.multiply(y, f(X))))).solve()
print(
    "with slacks:", solution[margins], " with the loss:", hinge.alpha, " built in:", sq.c_svc(X, y, C=2).solve().alpha
)

# %% [markdown]
# ## Each part of a primal leaves a mark on the dual
#
# | in the primal | in the dual | because |
# | --- | --- | --- |
# | ½‖w‖² | the Gram matrix | w is a weighted sum of the φ(xᵢ) |
# | a variable that costs nothing, such as b | an equality | L is a straight line in it, and must be flat |
# | a loss with a largest slope C | the cap αᵢ ≤ C | αᵢ is the slope of the loss at point i |
# | a loss that is flat somewhere | some αᵢ are 0 | the same |
# | a squared loss | a term in αᵢ², and no cap | its slope has no limit |
#
# So the loss decides how hard an outlier can pull. Here is a regression with three wild targets. The squared loss
# lets them pull without limit. The absolute loss caps their force.

# %%
random = np.random.RandomState(0)
x = np.linspace(0, 6, 60)[:, None]
truth = np.sin(x[:, 0])
targets = truth + 0.1 * random.normal(size=60)
targets[[14, 16, 44]] += [-4, -4, 4]

g = sq.Function(sq.RBF(gamma=0.5))
errors = targets - g(x)
squared = sq.Primal(g.norm_squared() / 2 + 5 * cp.sum_squares(errors)).solve()
absolute = sq.Primal(g.norm_squared() / 2 + 5 * cp.norm1(errors)).solve()

figure, axes = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained", sharey=True)
for ax, fit, name in zip(axes, [squared, absolute], ["squared", "absolute"]):
    ax.plot(x, targets, ".", color="grey")
    ax.plot(x, fit[g].decision_function(x))
    ax.set(xlabel="x", title=f"The {name} loss: the largest |α| is {np.abs(fit.alpha).max():.3g}")
plt.show()

# %% [markdown]
# ## Add what you know
#
# Any convex constraint on f's values may be added, at any points. Suppose that f must never exceed 0.8. Each point of
# a grid gets a constraint, and so a multiplier. By complementary slackness, that is zero wherever the limit is idle.
# In the picture, each marker shows which way its point pushes f.

# %%
grid = np.linspace(0, 6, 25)[:, None]
ceiling = g(grid) <= 0.8
limited = sq.Primal(g.norm_squared() / 2 + 5 * cp.norm1(errors), [ceiling]).solve()
print("the limit holds f down at x =", grid[limited[ceiling] > 0, 0])

plot_boundary(limited)
plt.show()

# %% [markdown]
# The primal must be convex, by the rules that cvxpy knows. If it is not, no certificate could prove an optimum, and
# svmqp names the term at fault.

# %%
try:
    sq.Primal(g.norm_squared() / 2 + cp.sum(cp.minimum(cp.abs(errors), 1))).solve()
except sq.InputError as error:
    print(error)

# %% [markdown]
# ## Exercise
#
# Mistakes on the positive class matter more, so ask for f ≥ 2 there, and only f ≤ −1 on the negative class. The point
# 0 is negative and the point 3 positive. Derive the dual by hand, as in lesson 1. Which term changes? Find α and b.

# %%
h = sq.Function(sq.Linear())
exercise = sq.Primal(h.norm_squared() / 2, [cp.multiply([-1, 1], h([[0], [3]])) >= [1, 2]]).dual()
print(check(exercise, alpha=[0, 0], b=0))  # put your answer here

# %% [markdown]
# ## Answer
#
# Only the linear term changes, from α₀ + α₁ to α₀ + 2α₁. With α₀ = α₁ = a the objective is 9a²/2 − 3a, so a = ⅓.
# Then w = 1, and f(0) = −1 gives b = −1.

# %%
answers = [check(exercise, alpha=["1/3", "1/3"], b=-1)]
print(*answers)
