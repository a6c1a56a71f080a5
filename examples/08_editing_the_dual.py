# %% [markdown]
# # 8. Editing the dual
#
# Since w = Σᵢ αᵢyᵢφ(xᵢ), we can think of αᵢ as the force with which point i pushes on the boundary. The cap C limits
# each point's force, and other limits give other SVMs.
#
# Here eight points near (0, 1) come from a source that we distrust, and indeed their labels are wrong. Most push with
# the full force C, and they bend the boundary.

# %%
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

import svmqp as sq
from svmqp.teach import check, plot_boundary

X, y = make_moons(100, noise=0.15, random_state=0)
suspect = np.argsort(np.linalg.norm(X - [0, 1], axis=1))[:16:2]
y[suspect] = 1 - y[suspect]

dual = sq.c_svc(X, y, sq.RBF(gamma=2), C=10)
plain = dual.solve()
print("the suspects' alpha:", plain.alpha[suspect].round(3))

# %% [markdown]
# `dual.alpha` is a cvxpy variable, and `subject_to` takes any convex constraint on it. Give the suspects one
# budget of force to share.

# %%
capped = dual.subject_to(budget=cp.sum(dual.alpha[suspect]) <= 5).solve()
print(capped)

new, labels = make_moons(2000, noise=0.15, random_state=1)
accuracy = [np.mean(each.model.predict(new) == labels) for each in (plain, capped)]
print("accuracy on new points: plain {:.1%}, with the budget {:.1%}".format(*accuracy))

figure, axes = plt.subplots(1, 2, figsize=(11, 4.8), layout="constrained")
for ax, solution, title in zip(axes, [plain, capped], ["The plain dual", "With a budget for the suspects"]):
    plot_boundary(solution, ax).title.set_text(title)
plt.show()

# %% [markdown]
# Like the wall of lesson 0, the new constraint has a multiplier: how fast the minimum falls as the budget grows.

# %%
looser = dual.subject_to(cp.sum(dual.alpha[suspect]) <= 5.001).solve()
price, slope = float(capped.kkt.added["budget"]), (capped.objective - looser.objective) / 0.001
print(f"multiplier {price:.3f}, measured slope {slope:.3f}")

# %% [markdown]
# It also changes the KKT conditions. A free suspect now has yᵢf(xᵢ) = 1 − multiplier, so lesson 2's formula for b*
# would be wrong there. svmqp takes b* from the multiplier of Σ αᵢyᵢ = 0, which survives any edit.

# %%
free = np.intersect1d(capped.free, suspect)
margins = (2 * y[free] - 1) * capped.decision_values[free]
print(f"y f(x) of free suspects: {margins.round(3)}, and 1 - multiplier = {1 - price:.3f}")

# %% [markdown]
# `penalized` adds a convex term to the objective. Adding Σ αᵢ²/4C to the hard margin's dual gives a known model:
# the SVM that pays C Σ ξᵢ² for its shortfalls.

# %%
hard = sq.hard_margin(X, y, sq.RBF(gamma=2))
ridged = hard.penalized(cp.sum_squares(hard.alpha) / (4 * 10)).solve()
squared = sq.c_svc(X, y, sq.RBF(gamma=2), C=10, loss="squared_hinge").solve()
print(f"objectives: edited {ridged.objective:.6f}, squared hinge {squared.objective:.6f}")

# %% [markdown]
# ## Exercises
#
# 1. Set the budget to 0. Which plain SVM has the same solution?
# 2. The point −1 has y = −1, and the point 1 has y = +1. Minimise the hard margin's dual plus Σᵢ αᵢ²/4C, for C = ½.

# %%
exercise = sq.c_svc([[-1], [1]], [-1, 1], C=0.5, loss="squared_hinge")
print(check(exercise, alpha=[0, 0], b=0))  # put your answer here

# %% [markdown]
# ## Answers
#
# 1. The suspects' α must all be 0, so it is the SVM that is trained without them.
# 2. With α₀ = α₁ = a the objective is 2a² − 2a + a², so a = ⅓. By symmetry, b = 0.

# %%
answers = [check(exercise, alpha=["1/3", "1/3"], b=0)]
print(*answers, sep="\n")
