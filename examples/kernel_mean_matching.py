# %% [markdown]
# # Kernel mean matching
#
# The training points come from one distribution, and the model will be used on another. Kernel mean matching (Huang,
# Smola, Gretton, Borgwardt and Schölkopf, 2007) weighs the training points so that their mean in feature space comes
# nearest to the new points' mean, with weights from 0 to B that average 1.
#
# That problem is the dual of a primal: find an f that is low on the new points, but not negative on the old ones.

# %%
import cvxpy as cp
import numpy as np

import svmqp as sq

random = np.random.RandomState(0)
old, new, B = random.normal(0, 1, (200, 1)), random.normal(1, 0.5, (300, 1)), 10

f = sq.Function(sq.RBF(0.5))
solution = sq.Primal(f.norm_squared() / 2 + cp.mean(f(new)) + B * cp.mean(cp.neg(f(old)))).solve()
weights = len(old) * solution.alpha

# %% [markdown]
# w is the difference between the two means, so ‖w‖ is the discrepancy that remains.

# %%
print(f"weights from {weights.min():.2g} to {weights.max():.2g}, mean {weights.mean():.2f}; ‖w‖ = {solution.norm:.2g}")
print(f"means: old {old.mean():.2f}, weighted {np.average(old[:, 0], weights=weights):.2f}, new {new.mean():.2f}")
