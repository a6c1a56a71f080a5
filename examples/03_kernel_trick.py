# %% [markdown]
# # 3. XOR: a feature map against the kernel trick
#
# No line separates the corners (1, 1) and (−1, −1) of a square from the other two. This pattern is called XOR. But
# the product of a corner's two coordinates tells the classes apart at once. So give the SVM more features: replace
# each point x by a longer vector φ(x), and look for a flat boundary there.
#
# Write x⁽¹⁾ and x⁽²⁾ for the coordinates of x. We take all their products up to degree two, with some factors of √2
# whose purpose will show in a moment.

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_circles

import svmqp as sq
from svmqp.teach import check, plot_boundary, plot_lift

X = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
y = np.array([-1, 1, 1, -1])


def phi(X):
    a, b = X.T
    return np.column_stack([np.ones(len(X)), 2**0.5 * a, 2**0.5 * b, a**2, 2**0.5 * a * b, b**2])


lifted = sq.hard_margin(phi(X), y).solve()
print("alpha =", lifted.alpha)
print("w =", lifted.w.round(6) + 0)

# %% [markdown]
# Only the feature √2 x⁽¹⁾x⁽²⁾ is used, with the weight −1/√2. So f(x) = −x⁽¹⁾x⁽²⁾.
#
# ## The trick
#
# Look at where the points appear in lesson 1. The dual uses them only in the products xᵢ·xⱼ. So does the model, since
# w = Σᵢ αᵢyᵢxᵢ gives f(x) = Σᵢ αᵢyᵢ xᵢ·x + b. After the map, all that we need is therefore the function
#
#     k(x, z) = φ(x)·φ(z),
#
# which is called a **kernel**. Multiply out (x·z + 1)², and you get the six terms of our φ(x)·φ(z); that is what the
# factors of √2 were for. So we can evaluate (x·z + 1)² and never form φ. This is the **kernel trick**, and it is the
# reason to solve the dual rather than the primal.
#
# The table Kᵢⱼ = k(xᵢ, xⱼ) is the **Gram matrix**. It is the same by both routes, so α and f are too.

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
# The saving grows quickly. A kernel value costs one dot product, however long φ is. For the RBF kernel,
# k(x, z) = exp(−γ‖x − z‖²), φ is infinitely long.

# %%
for degree in 2, 3, 5:
    print(f"degree {degree} on 100 inputs: {sq.Polynomial(degree, coef0=1).feature_count(100):,} features")

# %% [markdown]
# Here is a feature space that can be seen. The kernel (x·z)² has φ(x) = ((x⁽¹⁾)², √2 x⁽¹⁾x⁽²⁾, (x⁽²⁾)²). A plane
# there, on the right, is an ellipse in the original features, on the left.

# %%
rings, sides = make_circles(100, noise=0.06, factor=0.5, random_state=0)
figure = plt.figure(figsize=(11, 5), layout="constrained")
plot_boundary(sq.hard_margin(rings, sides, sq.Polynomial(degree=2)).solve(), figure.add_subplot(1, 2, 1))
plot_lift(rings, sides, figure.add_subplot(1, 2, 2, projection="3d"))
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. On a line, −1 and 1 are positive and 0 is negative. Solve this with the kernel (xz + 1)². By symmetry, α₀ = α₂.
# 2. Does (x·z)³ separate XOR? Think about f(−x).

# %%
exercise = sq.hard_margin([[-1], [0], [1]], [1, -1, 1], kernel)
print(check(exercise, alpha=[0, 0, 0], b=0))  # put your answer here

# %% [markdown]
# ## Answers
#
# 1. The balance makes α = (a, 2a, a). Then f(x) = a(1 − x)² − 2a + a(1 + x)² + b = 2ax² + b. All three points lie on
#    their margins, so f(0) = −1 and f(1) = 1. That gives b = −1 and a = 1.
# 2. No. With that kernel f(x) + f(−x) = 2b. Opposite corners share a label, so one pair needs b > 0,
#    and the other b < 0.

# %%
answers = [check(exercise, alpha=[1, 2, 1], b=-1)]
print(*answers, sep="\n")
