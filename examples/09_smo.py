# %% [markdown]
# # 9. Solving the dual by hand: SMO
#
# So far a solver has found α for us. Sequential minimal optimisation (SMO) is a method simple enough to do on paper,
# and svmqp's own solver is a refinement of it.
#
# The idea is to improve a few variables at a time and hold the rest. One αᵢ cannot move alone, since that would break
# Σᵢ αᵢyᵢ = 0. Two can: what one adds to that sum, the other takes away. So a pair moves along a line. Along a line the
# objective is a parabola, and we know the minimum of a parabola.
#
# ## One step
#
# Write Eᵢ = f(xᵢ) − yᵢ for the error at point i. Lower αᵢyᵢ by t and raise αⱼyⱼ by t. The objective changes by
#
#     (Eⱼ − Eᵢ) t + ½ η t²,   where   η = Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ.
#
# (b is in both errors, and cancels.) That is lowest at t = (Eᵢ − Eⱼ)/η, which gives the four parts of a step.
#
# 1. **The best value** of αⱼ on the line is αⱼ + yⱼ(Eᵢ − Eⱼ)/η.
# 2. **Clip** it to the range [L, H] in which both variables stay between 0 and C. If the labels differ, the two rise
#    and fall together: L = max(0, αⱼ − αᵢ) and H = min(C, C + αⱼ − αᵢ). If they are the same, the sum stays fixed:
#    L = max(0, αᵢ + αⱼ − C) and H = min(C, αᵢ + αⱼ). Call the result αⱼ′.
# 3. **The partner** follows: αᵢ′ = αᵢ + yᵢyⱼ(αⱼ − αⱼ′).
# 4. **Update b**, so that a free point lies on its margin.
#
# Start lesson 1's three points from α = 0 and b = 0. Then f = 0, so each error is −yᵢ. One step is enough.

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

import svmqp as sq
from svmqp.teach import check, player, smo_steps

three = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
first = smo_steps(sq.hard_margin(*three))
print(first[0])

# %% [markdown]
# With C = 0.1 the same step runs into the cap, and is clipped.

# %%
capped = smo_steps(sq.c_svc(*three, C=0.1))
print(capped[0])

# %% [markdown]
# ## Which pair, and when to stop
#
# The slope of a step is the difference of two errors. So take for i the point with the lowest error among those whose
# αᵢyᵢ can still rise, and for j the highest among those whose αⱼyⱼ can still fall. This is the **maximal violating
# pair**, and Eⱼ − Eᵢ is the **violation** of lesson 7. When the violation is zero, no pair can improve, and that is
# just what the KKT conditions say.
#
# A poorer choice of pair does no harm, but takes longer. Here we force the first step on points 1 and 2, and SMO then
# has to undo it.

# %%
detour = smo_steps(sq.hard_margin(*three), pairs=[(1, 2)])
print("after the forced step: alpha =", detour[-1].alpha.round(4))
recovery = smo_steps(sq.hard_margin(*three), start=detour[-1].alpha)
print(recovery.explain(worked=0))

# %% [markdown]
# On real data the objective falls at every step. The violation may rise for a while, and each further digit costs
# about the same number of steps.

# %%
X, y = make_moons(40, noise=0.25, random_state=0)
dual = sq.c_svc(X, y, sq.RBF(gamma=1), C=3)
steps, optimum = smo_steps(dual, tol=1e-6), dual.solve()
excess = np.array([step.objective for step in steps]) - optimum.objective

figure, ax = plt.subplots(layout="constrained")
ax.semilogy(range(1, len(steps) + 1), [step.violation for step in steps], label="violation")
ax.semilogy(range(1, len(steps) + 1), np.maximum(excess, 1e-15), label="objective, less its minimum")
ax.set(xlabel="step", title="Plain SMO on 40 points")
ax.legend()
plt.show()

# %% [markdown]
# `player` writes a page on which you can watch this. Open it in a browser. One slider goes through the steps, and the
# other changes C.

# %%
print("Open", player(dual, "smo.html"))

# %% [markdown]
# ## Exercise
#
# Take lesson 3's XOR with the kernel (x·z + 1)². Its Gram matrix has 9 on the diagonal and 1 elsewhere, and the
# labels are (−1, +1, +1, −1). From α = 0, do one step on the points 1 and 0, and one on 2 and 3. Are you done?

# %%
exercise = sq.hard_margin([[1, 1], [1, -1], [-1, 1], [-1, -1]], [-1, 1, 1, -1], sq.Polynomial(degree=2, coef0=1))
print(check(exercise, alpha=[0, 0, 0, 0], b=0))  # put your answer here

# %% [markdown]
# ## Answer
#
# Each step has η = 16 and errors that differ by 2, so it gives its pair α = ⅛. After the two, every error is zero.

# %%
print(smo_steps(exercise, pairs=[(1, 0), (2, 3)]))
answers = [check(exercise, alpha=["1/8"] * 4, b=0)]
print(*answers)
