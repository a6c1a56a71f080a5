# %% [markdown]
# # 1. Three points, by hand and by svmqp
#
# (3, 3) and (4, 3) are positive, and (1, 1) is negative. The widest street between them solves the **primal**
#
#     minimise ½‖w‖²   subject to   yᵢ(w·xᵢ + b) ≥ 1.
#
# Give each constraint a multiplier αᵢ ≥ 0. Stationarity says that w = Σ αᵢyᵢxᵢ, and what is left is the **dual**
#
#     minimise ½ ΣΣ αᵢαⱼyᵢyⱼ xᵢ·xⱼ − Σ αᵢ   subject to   Σ αᵢyᵢ = 0,  α ≥ 0.
#
# It is a quadratic programme, so plain cvxpy can solve it.

# %%
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import svmqp as sq
from svmqp.teach import explain, plot_boundary, plot_feasible_set

X = np.array([[3.0, 3.0], [4.0, 3.0], [1.0, 1.0]])
y = np.array([1, 1, -1])

Q = np.outer(y, y) * (X @ X.T)
alpha = cp.Variable(3)
balance = y @ alpha == 0
cp.Problem(cp.Minimize(cp.quad_form(alpha, cp.psd_wrap(Q)) / 2 - cp.sum(alpha)), [balance, alpha >= 0]).solve("OSQP")

w = (alpha.value * y) @ X
print("alpha =", alpha.value)
print("w =", w)
print("b from point 0:", y[0] - w @ X[0])
print("b as the multiplier of the equality:", balance.dual_value)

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
# `explain` works the whole derivation with these numbers. In a notebook, leave out `print` to see it typeset.

# %%
print(explain(solution))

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
# **Try it.** Move (4, 3) to (4, 1). Which points are support vectors now? Guess first.
