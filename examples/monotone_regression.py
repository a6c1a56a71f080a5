# %% [markdown]
# # A monotone regression
#
# The response is known to rise with the dose, but a flexible SVR follows the noise up and down. `monotone` asks
# for f(z + step) ≥ f(z) at each given point z. With the grid's own spacing as the step, the links form a chain.

# %%
import matplotlib.pyplot as plt
import numpy as np

import svmqp as sq
from svmqp.teach import plot_boundary


def truth(dose):
    return np.tanh(2 * (dose[:, 0] - 2.5))


random = np.random.RandomState(0)
X = random.uniform(0, 5, (50, 1))
y = truth(X) + random.normal(0, 0.25, 50)
grid = np.linspace(0, 5, 51)[:, None]

dual = sq.epsilon_svr(X, y, sq.RBF(gamma=2), C=10, epsilon=0.1)
plain = dual.solve()
rising = dual.monotone(feature=0, Z=grid[:-1], step=0.1).solve()
print(rising)

# %% [markdown]
# The constrained fit never falls from one grid point to the next, and here it is also nearer to the truth. Nothing
# is promised between the grid's points or beyond them.

# %%
fits = {"Plain SVR": plain, "Monotone SVR": rising}
falls, errors = [], []
for name, solution in fits.items():
    f = solution.model.predict(grid)
    falls.append(max(0, -np.diff(f).min()))
    errors.append(np.sqrt(np.mean((f - truth(grid)) ** 2)))
    print(f"{name}: largest fall {falls[-1]:.4f}, error against the truth {errors[-1]:.3f}")

figure, axes = plt.subplots(1, 2, figsize=(11, 4.8), layout="constrained")
for ax, (name, solution) in zip(axes, fits.items()):
    plot_boundary(solution, ax, feature_names=["dose"]).title.set_text(name)
plt.show()
