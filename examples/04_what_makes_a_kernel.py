# %% [markdown]
# # 4. What makes a kernel
#
# If k(x, z) = φ(x)·φ(z), then k is symmetric, and cᵀKc = ‖Σ cᵢφ(xᵢ)‖² ≥ 0 for every Gram matrix K and every c.
# So K is positive semidefinite (PSD). The converse holds too: a symmetric function whose Gram matrices are all
# PSD is a kernel. `check_kernel` tests one set of points, so a failure is a disproof and a pass is only evidence.

# %%
import matplotlib.pyplot as plt
import numpy as np

import svmqp as sq
from svmqp.teach import plot_spectrum

X = np.random.RandomState(0).normal(size=(30, 2))
rbf, linear = sq.RBF(gamma=0.5), sq.Linear()


def lopsided(X, Z):
    return X @ Z.T + X[:, :1]


print("RBF:     ", sq.check_kernel(rbf, X))
print("x.z + x1:", sq.check_kernel(lopsided, X))

# %% [markdown]
# PSD is about eigenvalues, not entries. A kernel's values may be negative, as x·z is for opposite vectors.
# And a function with no negative value, such as the distance ‖x − z‖, may be no kernel.


# %%
def distance(X, Z):
    return np.linalg.norm(X[:, None] - Z[None], axis=2)


opposite = np.array([[1.0, 0.0], [-1.0, 0.0]])
for function in linear, distance:
    print(function(opposite, opposite), sq.check_kernel(function, opposite), sep="\n")

# %% [markdown]
# Kernels are built from others. A sum joins the two feature maps end to end. A product has a feature for each
# pair of features. A weight a ≥ 0 scales φ by √a. An eigenvalue such as −1e-15 is a zero, rounded.

# %%
built = [rbf + linear, rbf * linear, 3 * linear]
for kernel in built:
    print(kernel, sq.check_kernel(kernel, X), sep="\n    ")

# %% [markdown]
# A negative weight has no real root, and breaks this. The sigmoid tanh(γ x·z + c) is no kernel either, although
# libraries offer it as one. Each failure comes with a witness: a c for which the "squared length" cᵀKc is negative.

# %%
broken = [rbf - 0.5 * linear, sq.Sigmoid(gamma=1, coef0=-1)]
for kernel in broken:
    c = sq.check_kernel(kernel, X).witness
    print(f"{kernel}: c'Kc = {c @ kernel(X) @ c:.3f}")

# %% [markdown]
# The spectra show the difference. Lesson 6 deals with the negative eigenvalues.

# %%
figure, axes = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
for ax, kernel in zip(axes, [rbf, broken[1]]):
    plot_spectrum(sq.c_svc(X, X[:, 0] > 0, kernel), ax)
plt.show()

# %% [markdown]
# **Try it.** Is min(x, z) a kernel on the positive numbers? Is max(x, z)?
