# %% [markdown]
# # SVM+: learning with privileged information
#
# A teacher knows something about the training points that will be unknown later: here, how far each one's features
# were disturbed. SVM+ (Vapnik and Vashist, 2009) makes the slack a second function, g, of that knowledge.

# %%
import cvxpy as cp
import numpy as np

import svmqp as sq

random = np.random.RandomState(0)
clean = random.normal(size=(120, 5))
y = np.sign(clean.sum(axis=1))
noise = random.normal(size=(120, 5)) * random.exponential(0.6, (120, 1))
X, harm = clean + noise, -y[:, None] * noise.sum(axis=1, keepdims=True)

f, g = sq.Function(sq.Linear()), sq.Function(sq.RBF(0.2))
cost = f.norm_squared() / 2 + 0.1 * g.norm_squared() / 2 + cp.sum(g(harm))
solution = sq.Primal(cost, [cp.multiply(y, f(X)) >= 1 - g(harm), g(harm) >= 0]).solve()
print(solution)

# %% [markdown]
# g excuses the points that were pushed towards the wrong side, and only f is needed to predict.

# %%
excuses = solution[g].decision_function([[-2.0], [3.0]])
new = random.normal(size=(2000, 5))
accuracy = np.mean(np.sign(solution[f].decision_function(new)) == np.sign(new.sum(axis=1)))
print(f"slack for a helped and a harmed point: {excuses.round(2)}; accuracy on clean points {accuracy:.0%}")
