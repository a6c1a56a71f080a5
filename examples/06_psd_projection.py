# %% [markdown]
# # 6. When the Gram matrix is not PSD
#
# With a negative eigenvalue the dual need not be convex, and a point that meets the KKT conditions need not be
# its minimum. cvxpy refuses such a problem.

# %%
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

import svmqp as sq
from svmqp.teach import plot_boundary, plot_spectrum

X, y = make_moons(80, noise=0.15, random_state=0)
kernel = sq.Sigmoid(gamma=2, coef0=-1)
K = kernel(X)
print(sq.check_kernel(kernel, X))
print("convex by cvxpy's rules:", cp.quad_form(cp.Variable(80), K).is_convex())

# %% [markdown]
# The remedy is the nearest PSD matrix in the Frobenius norm. Write K = VΛVᵀ, and set the negative eigenvalues to
# zero: K₊ = V max(Λ, 0) Vᵀ.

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
# svmqp projects whenever a kernel is not PSD by construction, and says so in the summary.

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
# **Try it.** Project the Gram matrix of `sq.RBF(1)`. What is removed, and why?
