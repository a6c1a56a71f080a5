# %% [markdown]
# # 2. Soft margins, and where b* comes from
#
# When the classes overlap, no hard margin exists.

# %%
import matplotlib.pyplot as plt
import numpy as np

import svmqp as sq
from svmqp.teach import plot_alpha, plot_boundary, plot_path

y = np.repeat([1, -1], 30)
X = 0.9 * y[:, None] + np.random.RandomState(0).normal(size=(60, 2))

try:
    sq.hard_margin(X, y).solve()
except sq.NotSeparableError as error:
    print(error)

# %% [markdown]
# A soft margin lets point i fall short by ξᵢ, at the price Cξᵢ. In the dual, the only change is a cap:
# 0 ≤ αᵢ ≤ C. Each point then falls into one of three cases, which is the step in the right picture.
#
# | case | αᵢ | yᵢf(xᵢ) |
# | --- | --- | --- |
# | zero | 0 | at least 1 |
# | free | between 0 and C | exactly 1 |
# | bounded | C | at most 1 |

# %%
dual = sq.c_svc(X, y, C=1)
solution = dual.solve()
print(solution)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
plot_boundary(solution, left)
plot_alpha(solution, right)
plt.show()

# %% [markdown]
# A free support vector j has yⱼf(xⱼ) = 1, so b* = yⱼ − Σ αᵢyᵢk(xᵢ, xⱼ). Every free one gives the same b*.
# The bounded ones do not, so averaging over all the support vectors is a mistake.

# %%
candidates = y - dual.gram.matrix @ (solution.alpha * y)
print("from free points:   ", candidates[solution.free].round(6))
print("from bounded points:", candidates[solution.bounded][:4].round(6), "...")
print(f"b* = {solution.intercept:.6f}")

# %% [markdown]
# With a small C there may be no free point at all. Then a whole interval of b is optimal, and svmqp takes its
# midpoint. For the three points of lesson 1 at C = 0.1, the interval is [−0.4, −0.2].

# %%
small = sq.c_svc([[3, 3], [4, 3], [1, 1]], [1, 1, -1], C=0.1).solve()
print("alpha =", small.alpha)
print("b* =", small.facts()["intercept"])

# %% [markdown]
# As C grows, shortfalls cost more. The margin narrows, and fewer points are bounded.

# %%
path = sq.path(dual, C=np.logspace(-2, 2, 9))
print(path)
plot_path(path)
plt.show()

# %% [markdown]
# **Try it.** Find the smallest C at which the three points of lesson 1 give the hard margin's answer.
