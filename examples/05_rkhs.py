# %% [markdown]
# # 5. Building the feature space
#
# Lesson 4 claimed that every symmetric PSD function has a φ. Here it is: send the point x to the **function**
# φ(x) = k(·, x). Weighted sums of such functions form a vector space.

# %%
import matplotlib.pyplot as plt
import numpy as np

import svmqp as sq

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
# For f = Σ aᵢk(·, xᵢ) and g = Σ cⱼk(·, zⱼ), define ⟨f, g⟩ = ΣΣ aᵢcⱼk(xᵢ, zⱼ). It is symmetric because k is, and
# ⟨f, f⟩ = aᵀKa ≥ 0 because K is PSD. With its limits added, this space is the kernel's reproducing kernel Hilbert
# space (RKHS).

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
# By Cauchy and Schwarz, |f(x)| ≤ ‖f‖ √k(x, x). So only the zero function has norm zero, which was the last thing
# that an inner product needs. For the RBF kernel k(x, x) = 1, and no value of f exceeds its norm.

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
# **Try it.** Compute `(phi(0) - phi(x)).norm()` as x grows. Why does it never pass √2?
