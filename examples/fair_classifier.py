# %% [markdown]
# # A fair classifier
#
# In these made-up data the second feature gives away a person's group, and the past decisions favoured group 1.
# So a plain SVM accepts the groups at very different rates, although it never sees the group itself.

# %%
import matplotlib.pyplot as plt
import numpy as np

import svmqp as sq
from svmqp.teach import plot_boundary

random = np.random.RandomState(0)
group = random.randint(2, size=2200)
X = np.column_stack([random.normal(size=2200), 2 * group - 1 + random.normal(0, 0.6, 2200)])
y = np.where(X[:, 0] + 1.4 * (group - 0.5) + random.normal(0, 0.4, 2200) > 0, "accept", "refuse")
train, test = slice(200), slice(200, None)

dual = sq.c_svc(X[train], y[train], C=1)

# %% [markdown]
# `fair` bounds the covariance of f(x) with the group, over the training points. The bound is stated on f, in the
# primal, and svmqp derives the dual. Its price is how fast the primal's optimum changes with the active bound.
# f is positive for the larger label, "refuse", so favouring group 1 shows as a negative covariance.

# %%
solutions = {"No constraint": dual.solve(), "Covariance within 0.02": dual.fair(group[train], bound=0.02).solve()}
gaps, accuracies = [], []
for name, solution in solutions.items():
    predicted = solution.model.predict(X[test])
    rates = [np.mean(predicted[group[test] == each] == "accept") for each in (0, 1)]
    covariance = np.cov(group[train], solution.decision_values, bias=True)[0, 1]
    gaps.append(abs(rates[1] - rates[0]))
    accuracies.append(np.mean(predicted == y[test]))
    print(f"{name}: covariance {covariance:.3f}, prices {solution.prices.round(1)}")
    print(f"    on new people, accepts {rates[0]:.0%} and {rates[1]:.0%}; accuracy {accuracies[-1]:.0%}")

# %% [markdown]
# The boundary turns until it nearly ignores the second feature. The rates draw together, and the model agrees less
# with the past decisions. A small covariance is only one notion of fairness, and does not promise equal rates.

# %%
figure, axes = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
for ax, (name, solution) in zip(axes, solutions.items()):
    plot_boundary(solution, ax, feature_names=["skill", "proxy for the group"]).title.set_text(name)
plt.show()
