# %% [markdown]
# # 1. Three points: from the widest street to the dual
#
# The points (3, 3) and (4, 3) have the label y = +1, and (1, 1) has y = −1. We want a function f(x) = w·x + b whose
# sign gives the label. Many lines f(x) = 0 separate these points. An SVM takes the one that stays furthest from them.
#
# ## The primal
#
# Multiplying w and b by a positive number changes no sign. So we may ask for f ≥ 1 on the positive points and
# f ≤ −1 on the negative ones, which in one formula is yᵢf(xᵢ) ≥ 1.
#
# The lines f = −1 and f = +1 are the **margins**, the two edges of an empty street. Walking straight across it, f
# grows by ‖w‖ for each unit of distance, so each margin lies 1/‖w‖ from the middle. A wide street means a small ‖w‖:
#
#     minimise ½‖w‖²   subject to   yᵢ(w·xᵢ + b) ≥ 1   for each point i.
#
# ## The dual, in three steps
#
# **Step 1.** As in lesson 0, give each constraint a price αᵢ ≥ 0.
#
#     L = ½‖w‖² + Σᵢ αᵢ(1 − yᵢ(w·xᵢ + b))
#       = ½‖w‖² − w·(Σᵢ αᵢyᵢxᵢ) − b Σᵢ αᵢyᵢ + Σᵢ αᵢ
#
# **Step 2.** Find the cheapest w and b. The slope in w is w − Σᵢ αᵢyᵢxᵢ, so
#
#     w = Σᵢ αᵢyᵢxᵢ.
#
# In b, L is a straight line with the slope −Σᵢ αᵢyᵢ. If that slope is not zero, L falls without end, and the lower
# bound is useless. So the prices must balance:
#
#     Σᵢ αᵢyᵢ = 0.
#
# **Step 3.** Put both back into L. The term with b vanishes, and the second term becomes −‖w‖². What is left is
#
#     D(α) = Σᵢ αᵢ − ½‖w‖² = Σᵢ αᵢ − ½ Σᵢ Σⱼ αᵢαⱼyᵢyⱼ xᵢ·xⱼ.
#
# The dual maximises D. Solvers minimise, so we change its sign, and write Qᵢⱼ = yᵢyⱼ xᵢ·xⱼ:
#
#     minimise ½ αᵀQα − Σᵢ αᵢ   subject to   Σᵢ αᵢyᵢ = 0,  α ≥ 0.
#
# A quadratic objective with linear constraints is a **quadratic programme**, and plain cvxpy can solve it.

# %%
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import svmqp as sq
from svmqp.teach import check, explain, plot_boundary, plot_feasible_set

X = np.array([[3.0, 3.0], [4.0, 3.0], [1.0, 1.0]])
y = np.array([1, 1, -1])

Q = np.outer(y, y) * (X @ X.T)
alpha = cp.Variable(3)
balance = y @ alpha == 0
cost = cp.quad_form(alpha, cp.psd_wrap(Q)) / 2 - cp.sum(alpha)  # psd_wrap promises that this is convex
cp.Problem(cp.Minimize(cost), [balance, alpha >= 0]).solve("OSQP")
print("alpha =", alpha.value)

# %% [markdown]
# ## Back from α to the line
#
# Step 2 gives w. For b we need the KKT conditions of lesson 0, which for this problem read:
#
# | condition | for the SVM |
# | --- | --- |
# | stationarity | w = Σᵢ αᵢyᵢxᵢ and Σᵢ αᵢyᵢ = 0 |
# | primal feasibility | yᵢf(xᵢ) ≥ 1 |
# | dual feasibility | αᵢ ≥ 0 |
# | complementary slackness | αᵢ(yᵢf(xᵢ) − 1) = 0 |
#
# By the last line, a point with αᵢ > 0 lies exactly on its margin. Such a point is a **support vector**. All others
# have αᵢ = 0 and drop out of w. A support vector j has f(xⱼ) = yⱼ, so b = yⱼ − w·xⱼ.

# %%
w = (alpha.value * y) @ X
print("w =", w)
print("b from point 0:", y[0] - w @ X[0])
print("b is also the multiplier of the equality:", balance.dual_value)

# %% [markdown]
# So α = (¼, 0, ¼), w = (½, ½) and b = −2, up to the solver's rounding. But is the middle α zero, or only small?
# That decides whether point 1 is a support vector. svmqp states the same problem, returns exact zeros, and
# proves the answer by checking the KKT conditions.

# %%
dual = sq.hard_margin(X, y)
solution = dual.solve()
print(solution)
print("alpha =", solution.alpha, "and the support vectors are rows", solution.support)

# %% [markdown]
# The left picture is the primal: two points hold the margins, and (4, 3) plays no part. The right one is the
# dual: the equality leaves two of the three α to choose, and the minimum lies on the edge where the α of
# (4, 3) is zero.

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
plot_boundary(solution, left)
plot_feasible_set(dual, right)
plt.show()

# %% [markdown]
# `explain` works the whole derivation with these numbers. It writes φ(x) for x and k(x, z) for x·z, for a reason that
# lesson 3 gives. In a notebook, leave out `print` to see it typeset.

# %%
print(explain(solution))

# %% [markdown]
# ## Exercise
#
# Move (4, 3) to (4, 1). Draw the points, and guess the support vectors. Each of them gives an equation f(xᵢ) = yᵢ,
# from which you get w and b. Then get α from stationarity. If your guess was wrong, `check` names the condition that
# fails, and the point at which it does.

# %%
exercise = sq.hard_margin([[3, 3], [4, 1], [1, 1]], [1, 1, -1])
print(check(exercise, alpha=[0.25, 0, 0.25], b=-2))  # the old answer; put yours here

# %% [markdown]
# ## Answer
#
# All three are support vectors. The equations 3w₁ + 3w₂ + b = 1, 4w₁ + w₂ + b = 1 and w₁ + w₂ + b = −1 give
# w = (⅔, ⅓) and b = −2. With α₂ = α₀ + α₁, stationarity reads w = α₀(2, 2) + α₁(3, 0), so α = (1/6, 1/9, 5/18).
# None is negative, so all four conditions hold.

# %%
answers = [check(exercise, alpha=["1/6", "1/9", "5/18"], b=-2)]
print(*answers)
