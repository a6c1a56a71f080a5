# %% [markdown]
# # Ranking
#
# A RankSVM (Herbrich, Graepel and Obermayer, 2000) learns from pairs: within one query, a more relevant document
# should score at least 1 more than a less relevant one. An intercept would cancel, so f has none.

# %%
import cvxpy as cp
import numpy as np
from sklearn.metrics import ndcg_score

import svmqp as sq

random = np.random.RandomState(0)
X, query = random.normal(size=(600, 3)), np.repeat(np.arange(60), 10)
merit = X[:, 0] - X[:, 1] ** 2 + random.normal(0, 0.3, 600)
grade = np.digitize(merit, [-0.5, 0.7])
train = query < 30
better, worse = np.nonzero((query[train, None] == query[train]) & (grade[train, None] > grade[train]))

f = sq.Function(sq.RBF(0.2), intercept=False)
scores = f(X[train])
solution = sq.Primal(f.norm_squared() / 2 + cp.sum(cp.pos(1 - scores[better] + scores[worse]))).solve()
print(solution)

# %% [markdown]
# The dual has one variable for each pair and no equality, but kernel values are only needed between documents.

# %%
relevance = grade[~train].reshape(30, 10)
learned = ndcg_score(relevance, solution[f].decision_function(X[~train]).reshape(30, 10), k=5)
chance = ndcg_score(relevance, np.zeros((30, 10)), k=5)
print(f"NDCG@5 on new queries: {learned:.3f}, against {chance:.3f} in random order")
