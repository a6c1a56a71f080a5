# %% [markdown]
# # 5. Building the feature space
#
# Lesson 4 claimed that every symmetric PSD function k has a φ with k(x, z) = φ(x)·φ(z). This lesson builds one.
#
# A vector need not be a list of numbers. Anything that can be added and scaled will do, and functions can. Fix x, and
# let the other argument of k vary. That gives a function, written k(·, x); for the RBF kernel it is a bump centred on
# x. Our map sends the point x to that **function**: φ(x) = k(·, x). The feature space holds all weighted sums of
# such bumps.

# %%
import matplotlib.pyplot as plt
import numpy as np

import svmqp as sq
from svmqp.teach import check

kernel = sq.RBF(gamma=1)


def phi(x):
    return sq.RKHSFunction.at(kernel, [x])


f = 1.0 * phi(-1.5) - 0.8 * phi(0.0) + 0.6 * phi(1.0)
g = 0.5 * phi(-1.0) + 1.0 * phi(2.0)

grid = np.linspace(-4, 4, 300)[:, None]
figure, ax = plt.subplots(layout="constrained")
for weight, (x,) in zip(f.coef, f.points):
    ax.plot(grid, weight * phi(x)(grid), "--", label=f"{weight:g} k(·, {x:g})")
ax.plot(grid, f(grid), "k", linewidth=2, label="their sum, f")
ax.set(xlabel="x", ylabel="value", title="One vector of feature space")
figure.legend(loc="outside lower center", ncols=4, frameon=False)
plt.show()

# %% [markdown]
# The space still needs a dot product, which for functions is called an **inner product** and written ⟨f, g⟩. We want
# ⟨φ(x), φ(z)⟩ = k(x, z), and an inner product must multiply out like any product. That leaves no choice. For
# f = Σᵢ aᵢk(·, xᵢ) and g = Σⱼ cⱼk(·, zⱼ),
#
#     ⟨f, g⟩ = Σᵢ Σⱼ aᵢcⱼk(xᵢ, zⱼ).
#
# It is symmetric because k is, and ⟨f, f⟩ = aᵀKa ≥ 0 because K is PSD. So both of lesson 4's conditions are used.
# With the limits of such sums added, this space is the kernel's **reproducing kernel Hilbert space** (RKHS).

# %%
print("<f, g> by the definition:", f.coef @ kernel(f.points, g.points) @ g.coef)
print("<f, g> by svmqp:         ", f.inner(g))

# %% [markdown]
# Put g = k(·, x) into the definition, and out comes the **reproducing property**: ⟨f, k(·, x)⟩ = f(x). Put
# f = k(·, z) too, and ⟨φ(z), φ(x)⟩ = k(z, x), which was the claim.

# %%
print(f"<f, phi(0.3)>      = {f.inner(phi(0.3)):9.6f}    f(0.3)    = {f([[0.3]])[0]:9.6f}")
print(f"<phi(1), phi(0.3)> = {phi(1).inner(phi(0.3)):9.6f}    k(1, 0.3) = {kernel([[1]], [[0.3]])[0, 0]:9.6f}")

# %% [markdown]
# The length of f, or its **norm**, is ‖f‖ = √⟨f, f⟩. An inner product is never larger than the product of the two
# lengths (the Cauchy–Schwarz inequality), so |f(x)| ≤ ‖f‖ √k(x, x). Hence only the zero function has norm zero,
# which was the last thing that an inner product needs. For the RBF kernel k(x, x) = 1, so no value of f exceeds ‖f‖.

# %%
print(f"largest |f(x)| = {np.abs(f(grid)).max():.4f}, norm = {f.norm():.4f}")

# %% [markdown]
# An SVM's w = Σ αᵢyᵢk(·, xᵢ) is such a function. Its decision value is ⟨w, φ(x)⟩ + b, and its margin is 1/‖w‖.

# %%
solution = sq.hard_margin([[-2], [-1], [0.5], [2]], [1, -1, -1, 1], kernel).solve()
w = solution.model.w
print(f"<w, phi(0.3)> + b = {w.inner(phi(0.3)) + solution.intercept:.6f}")
print(f"decision value    = {solution.model.decision_function([[0.3]])[0]:.6f}")
print(f"1 / |w| = {1 / w.norm():.6f}, margin = {solution.margin:.6f}")

# %% [markdown]
# ## Exercises
#
# 1. Work out ‖φ(0) − φ(x)‖² for this kernel, exp(−(x − z)²). Why does the distance never pass √2?
# 2. Solve the hard margin for the point 0 with y = −1 and the point 1 with y = +1, to three decimals.

# %%
exercise = sq.hard_margin([[0], [1]], [-1, 1], kernel)
print(check(exercise, alpha=[0, 0], b=0))  # put your answer here

# %% [markdown]
# ## Answers
#
# 1. It is k(0, 0) − 2k(0, x) + k(x, x) = 2 − 2 exp(−x²). Far-apart points become perpendicular vectors of length 1.
# 2. Call that squared distance d² = 2 − 2/e. With α₀ = α₁ = a the objective is ½a²d² − 2a, so a = 2/d² ≈ 1.582.
#    By symmetry, b = 0.

# %%
answers = [check(exercise, alpha=[1.582, 1.582], b=0)]
print(*answers, sep="\n")
