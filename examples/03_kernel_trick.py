# %% [markdown]
# # 3. XOR: a feature map against the kernel trick
#
# No line separates the corners (1, 1) and (−1, −1) from the other two. But a map φ to more features can make
# them separable. Take all the monomials up to degree two, with some factors of √2.

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_circles

import svmqp as sq
from svmqp.teach import plot_boundary, plot_lift

X = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
y = np.array([-1, 1, 1, -1])


def phi(X):
    a, b = X.T
    return np.column_stack([np.ones(len(X)), 2**0.5 * a, 2**0.5 * b, a**2, 2**0.5 * a * b, b**2])


lifted = sq.hard_margin(phi(X), y).solve()
print("alpha =", lifted.alpha)
print("w =", lifted.w.round(6) + 0)

# %% [markdown]
# Only the feature √2 x₁x₂ is used, with the weight −1/√2. So f(x) = −x₁x₂.
#
# The dual touches φ only through inner products, and those factors of √2 make φ(x)·φ(z) = (x·z + 1)². That is the
# **kernel trick**: evaluate the right side, and never form φ. The Gram matrix is the same, so α and f are too.

# %%
kernel = sq.Polynomial(degree=2, coef0=1)
print(kernel(X))
print("equal to phi(X) phi(X)':", np.allclose(kernel(X), phi(X) @ phi(X).T))

solution = sq.hard_margin(X, y, kernel).solve()
new = np.array([[2, 3], [-0.5, 4]])
print("alpha =", solution.alpha)
print("f through the kernel:", solution.model.decision_function(new))
print("f through phi:       ", lifted.model.decision_function(phi(new)))

plot_boundary(solution)
plt.show()

# %% [markdown]
# The saving grows quickly. A kernel value costs one dot product, however long φ is. For the RBF kernel, φ is
# infinitely long.

# %%
for degree in 2, 3, 5:
    print(f"degree {degree} on 100 inputs: {sq.Polynomial(degree, coef0=1).feature_count(100):,} features")

# %% [markdown]
# Here is a feature space that can be seen. The kernel (x·z)² has φ(x) = (x₁², √2 x₁x₂, x₂²). A plane there, on
# the right, is an ellipse in the original features, on the left.

# %%
rings, sides = make_circles(100, noise=0.06, factor=0.5, random_state=0)
figure = plt.figure(figsize=(11, 5), layout="constrained")
plot_boundary(sq.hard_margin(rings, sides, sq.Polynomial(degree=2)).solve(), figure.add_subplot(1, 2, 1))
plot_lift(rings, sides, figure.add_subplot(1, 2, 2, projection="3d"))
plt.show()

# %% [markdown]
# **Try it.** Does (x·z)³ separate XOR? Think about f(−x) before you run it.
