# %% [markdown]
# # 6. When the Gram matrix is not PSD
#
# People use measures of likeness that are not kernels, such as the sigmoid of lesson 4. What goes wrong? Along the
# eigenvector of a negative eigenvalue, cᵀKc curves downwards. The dual's objective may then be a saddle rather than a
# bowl, with several local minima, and the KKT conditions no longer prove anything. cvxpy refuses such a problem.

# %%
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

import svmqp as sq
from svmqp.teach import check, plot_boundary, plot_spectrum

X, y = make_moons(80, noise=0.15, random_state=0)
kernel = sq.Sigmoid(gamma=2, coef0=-1)
K = kernel(X)
print(sq.check_kernel(kernel, X))
print("convex by cvxpy's rules:", cp.quad_form(cp.Variable(80), K).is_convex())

# %% [markdown]
# The remedy is to use the nearest PSD matrix. Any symmetric matrix can be written K = VΛVᵀ, with its eigenvectors as
# the columns of V and its eigenvalues on the diagonal of Λ. Set the negative eigenvalues to zero, and multiply back:
#
#     K₊ = V max(Λ, 0) Vᵀ.
#
# This is the **projection** of K. No PSD matrix is nearer to K, if distance is the root of the sum of the entries'
# squared differences (the Frobenius norm).

# %%
eigenvalues, V = np.linalg.eigh(K)
by_hand = V * np.maximum(eigenvalues, 0) @ V.T

projection = sq.project_psd(K)
print(projection)
print("the same as by hand:", np.allclose(projection.matrix, by_hand))

# %% [markdown]
# Adding a multiple of the identity also makes K PSD, but moves it much further.

# %%
shifted = K - eigenvalues[0] * np.eye(80)
print(f"distance from K: projected {projection.distance:.1f}, shifted {np.linalg.norm(shifted - K):.1f}")

# %% [markdown]
# svmqp projects when the dual would otherwise not be convex, and says so in the summary.

# %%
dual = sq.c_svc(X, y, kernel, C=10)
solution = dual.solve()
print(solution)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
plot_spectrum(dual, left)
plot_boundary(solution, right)
plt.show()

# %% [markdown]
# There is a trap. The coefficients cᵢ = αᵢyᵢ were fitted to K₊, so predicting with the raw kernel uses a model
# that nobody trained. A new point's kernel values must be projected too, onto the kept eigenvectors V₊. That comes
# to using V₊V₊ᵀc in place of c, and svmqp's model does so.

# %%
new, labels = make_moons(1000, noise=0.15, random_state=1)
raw = np.mean((kernel(new, X) @ solution.coef + solution.intercept > 0) == labels)
projected = np.mean(solution.model.predict(new) == labels)
print(f"accuracy on new points: raw kernel {raw:.1%}, through the projector {projected:.1%}")

# %% [markdown]
# ## Exercises
#
# 1. Project the matrix with the rows (1, 2) and (2, 1). Its eigenvectors are (1, 1) and (1, −1).
# 2. Use it as the Gram matrix of two points with the labels −1 and +1, and C = 1. Find α.

# %%
exercise = sq.c_svc([[1, 2], [2, 1]], [-1, 1], sq.Precomputed(), C=1)
print(check(exercise, alpha=[0, 0]))  # put your answer here

# %% [markdown]
# ## Answers
#
# 1. The eigenvalues are 3 and −1. Without the second, every entry of K₊ is 3/2.
# 2. Under K₊ the two points are the same, so they cannot be told apart. With α₀ = α₁ = a the quadratic term is zero,
#    the objective is −2a, and a rises to the cap.

# %%
answers = [check(exercise, alpha=[1, 1])]
print(*answers, sep="\n")
