# %% [markdown]
# # 2. Soft margins, and where b* comes from
#
# When the classes overlap, no line has every point on its proper side, and lesson 1's primal has no solution.

# %%
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import svmqp as sq
from svmqp.teach import check, plot_alpha, plot_boundary, plot_path

y = np.repeat([1, -1], 30)
X = 0.9 * y[:, None] + np.random.RandomState(0).normal(size=(60, 2))

try:
    sq.hard_margin(X, y).solve()
except sq.NotSeparableError as error:
    print(error)

# %% [markdown]
# ## Pay for each shortfall
#
# A **soft margin** lets point i fall short of its margin by a **slack** ξᵢ ≥ 0, and charges C for each unit:
#
#     minimise ½‖w‖² + C Σᵢ ξᵢ   subject to   yᵢ(w·xᵢ + b) ≥ 1 − ξᵢ,   ξᵢ ≥ 0.
#
# There are now two constraints for each point, so two multipliers: αᵢ for the margin, and ηᵢ for ξᵢ ≥ 0.
#
#     L = ½‖w‖² + Σᵢ αᵢ(1 − yᵢ(w·xᵢ + b)) + Σᵢ (C − αᵢ − ηᵢ)ξᵢ
#
# The first two terms are lesson 1's. The last is a straight line in each ξᵢ, so as with b its slope must be zero:
# αᵢ + ηᵢ = C. The term then vanishes, and all that is left of ηᵢ ≥ 0 is a cap, αᵢ ≤ C. **The dual is the same as
# before, but with 0 ≤ αᵢ ≤ C.** That makes sense: no price rises above C when a point can buy its way out for C.
#
# ## Three cases
#
# Complementary slackness now says two things. If αᵢ > 0, then yᵢf(xᵢ) = 1 − ξᵢ. If αᵢ < C, then ηᵢ > 0, so ξᵢ = 0.
# Together they put each point in one of three cases, which make the step in the right picture.
#
# | case | αᵢ | yᵢf(xᵢ) | because |
# | --- | --- | --- | --- |
# | zero | 0 | at least 1 | ξᵢ = 0 |
# | free | between 0 and C | exactly 1 | ξᵢ = 0, and the constraint is tight |
# | bounded | C | at most 1 | the constraint is tight |

# %%
dual = sq.c_svc(X, y, C=1)
solution = dual.solve()
print(solution)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
plot_boundary(solution, left)
plot_alpha(solution, right)
plt.show()

# %% [markdown]
# ## The intercept
#
# A star marks an optimal value. A free support vector j has yⱼf(xⱼ) = 1, so b* = yⱼ − Σᵢ αᵢyᵢ xᵢ·xⱼ. Every free one
# gives the same b*. The bounded ones do not, so averaging over all the support vectors is a mistake.
# `dual.gram.matrix` holds the products xᵢ·xⱼ.

# %%
candidates = y - dual.gram.matrix @ (solution.alpha * y)
print("from free points:   ", candidates[solution.free].round(6))
print("from bounded points:", candidates[solution.bounded][:4].round(6), "...")
print(f"b* = {solution.intercept:.6f}")

# %% [markdown]
# With a small C there may be no free point at all. Then each point only bounds b from one side, a whole interval of
# b is optimal, and svmqp takes its midpoint. For the three points of lesson 1 at C = 0.1, it is [−0.4, −0.2].

# %%
small = sq.c_svc([[3, 3], [4, 3], [1, 1]], [1, 1, -1], C=0.1).solve()
print("alpha =", small.alpha)
print("b* =", small.facts()["intercept"])

# %% [markdown]
# ## What C does
#
# As C grows, shortfalls cost more. The margin narrows, and fewer points are bounded.

# %%
path = sq.path(dual, C=np.logspace(-2, 2, 9))
print(path)
plot_path(path)
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Solve the three points of lesson 1 with C = 0.2. The hard margin wanted α = (¼, 0, ¼), which is above the cap.
#    Find α, and any optimal b.
# 2. The cvxpy problem below is meant to be that dual, but has two mistakes. `check` compares it with the true one.

# %%
points, labels = np.array([[3, 3], [4, 3], [1, 1]]), np.array([1, 1, -1])
exercise = sq.c_svc(points, labels, C=0.2)
print(check(exercise, alpha=[0, 0, 0], b=0))  # put your answer here

a = cp.Variable(3)
w_squared = cp.sum_squares(points.T @ cp.multiply(labels, a))
print(check(exercise, cp.Problem(cp.Maximize(cp.sum(a) - w_squared), [labels @ a == 0, a >= 0])))

# %% [markdown]
# ## Answers
#
# 1. Both support vectors stop at the cap, so α = (0.2, 0, 0.2) and w = (0.4, 0.4). Point 0 is bounded, so
#    2.4 + b ≤ 1. Point 1 has α = 0, so 2.8 + b ≥ 1, and point 2 says the same. Any b from −1.8 to −1.4 is optimal.
# 2. The ½ and the cap are missing.

# %%
repaired = cp.Problem(cp.Maximize(cp.sum(a) - w_squared / 2), [labels @ a == 0, a >= 0, a <= 0.2])
answers = [check(exercise, alpha=[0.2, 0, 0.2], b=-1.5), check(exercise, repaired)]
print(*answers, sep="\n")
