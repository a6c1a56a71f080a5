# %% [markdown]
# # 4. What makes a kernel
#
# Lesson 3 started from φ and found k. In practice one starts from k, some measure of how alike two points are. Which
# functions will do? Suppose that k(x, z) = φ(x)·φ(z) for some φ. Two things follow.
#
# 1. k is **symmetric**, since a dot product is.
# 2. Take any points xᵢ and any numbers cᵢ, and form the vector v = Σᵢ cᵢφ(xᵢ). Its squared length is
#    v·v = Σᵢ Σⱼ cᵢcⱼk(xᵢ, xⱼ) = cᵀKc, and a squared length is never negative.
#
# A symmetric matrix with cᵀKc ≥ 0 for every c is called **positive semidefinite** (PSD). That is the same as having
# no negative eigenvalue. It is also what makes the dual's objective convex, a bowl rather than a saddle.
#
# The converse holds too, as lesson 5 shows: a symmetric function whose Gram matrices are all PSD is a kernel.
# `check_kernel` tests one set of points, so a failure is a disproof and a pass is only evidence.

# %%
import matplotlib.pyplot as plt
import numpy as np

import svmqp as sq
from svmqp.teach import check, plot_spectrum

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
# ## Exercises
#
# 1. Is min(x, z) a kernel on the positive numbers? Is max(x, z)? Try the Gram matrix of the points 1 and 3.
# 2. With k(x, z) = min(x, z), solve the hard margin for the point 1 with y = −1 and the point 3 with y = +1.

# %%
exercise = sq.hard_margin([[1], [3]], [-1, 1], lambda X, Z: np.minimum(X, Z.T))
print(check(exercise, alpha=[0, 0], b=0))  # put your answer here

# %% [markdown]
# ## Answers
#
# 1. The minimum is a kernel. Let φ(x) be the function that is 1 between 0 and x and 0 elsewhere; the integral of
#    φ(x)φ(z) is min(x, z). The maximum is not: K has the rows (1, 3) and (3, 3), and c = (1, −1) gives cᵀKc = −2.
# 2. K has the rows (1, 1) and (1, 3). With α₀ = α₁ = a the objective is a² − 2a, so a = 1. Then f(1) = b = −1.

# %%
answers = [check(exercise, alpha=[1, 1], b=-1)]
print(*answers, sep="\n")
