# %% [markdown]
# # The least-squares and pinball SVMs
#
# Only the loss changes, and the dual follows. The square (Suykens and Vandewalle, 1999) frees α of its bounds and
# adds a ridge. The pinball (Huang, Shi and Suykens, 2014) also charges τ for lying beyond the margin, which lets α
# fall to −τC.

# %%
import cvxpy as cp
from sklearn.datasets import make_moons

import svmqp as sq

X, labels = make_moons(150, noise=0.25, random_state=0)
y, C = 2.0 * labels - 1, 2.0

f, tau = sq.Function(sq.RBF(2)), cp.Parameter(nonneg=True, name="tau", value=0.5)
miss = 1 - cp.multiply(y, f(X))
least_squares = sq.Primal(f.norm_squared() / 2 + C * cp.sum_squares(miss))
pinball = sq.Primal(f.norm_squared() / 2 + C * cp.sum(cp.maximum(miss, -tau * miss)))

fits = {"least squares": least_squares.solve(), "pinball": pinball.solve()}
for name, fit in fits.items():
    print(f"{name}: α from {fit.alpha.min():.3g} to {fit.alpha.max():.3g}, {len(fit.support)} support vectors")

# %% [markdown]
# Both make every point a support vector. At τ = 0 the pinball is the hinge, and most points drop out again.

# %%
path = sq.path(pinball, tau=[0, 0.1, 0.5])
print(path)
