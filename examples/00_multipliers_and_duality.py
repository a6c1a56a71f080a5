# %% [markdown]
# # 0. Why multipliers and duality work
#
# An SVM is the answer to a minimisation with constraints. This lesson explains, on a problem with one unknown, the
# method by which such problems are solved. You need only derivatives.
#
#     minimise ½x²   subject to   x ≥ 1
#
# You can see the answer: x = 1, with the value ½. We call this problem the **primal**.
#
# ## Replace the wall by a price
#
# A constraint is a wall, and calculus does not work at walls: the slope at x = 1 is not zero. So take the wall away,
# and charge a price α ≥ 0 for each unit by which x falls short of 1. The total cost is the **Lagrangian**,
#
#     L(x, α) = ½x² + α(1 − x),
#
# and the price α is called a **multiplier**. Now x is free, so set the slope to zero: x − α = 0. The cheapest x is
# x = α, and its cost is
#
#     D(α) = α − ½α².
#
# At a low price it pays to break the rule. At a high price x overshoots, to collect the reward.

# %%
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import svmqp as sq
from svmqp.teach import check


def lagrangian(x, alpha):
    return x**2 / 2 + alpha * (1 - x)


xs, prices = np.linspace(-0.5, 2.5, 301), np.linspace(0, 2, 201)
cheapest = np.array([lagrangian(xs, price).min() for price in prices])

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
left.axvspan(-0.5, 1, color="grey", alpha=0.15, label="forbidden, x < 1")
for price in 0.0, 0.5, 1.0, 1.7:
    (curve,) = left.plot(xs, lagrangian(xs, price), label=f"α = {price:g}")
    left.plot(price, lagrangian(price, price), "o", color=curve.get_color())
left.set(xlabel="x", ylabel="L(x, α)", xlim=(-0.5, 2.5), ylim=(-0.1, 2), title="The cheapest x at four prices")
left.legend(loc="upper center")
right.plot(prices, cheapest, label="D(α)")
right.axhline(0.5, color="grey", linestyle="--", label="the primal's minimum")
right.set(xlabel="α", ylabel="value", title="The cheapest cost at each price")
right.legend(loc="lower center")
plt.show()

# %% [markdown]
# ## Every price gives a lower bound
#
# Take any allowed x. Then 1 − x ≤ 0, so the charge α(1 − x) is zero or a reward, and L(x, α) ≤ ½x². The cheapest
# cost D(α) is lower still. So
#
#     D(α) ≤ ½x²   for every α ≥ 0 and every allowed x.
#
# This is **weak duality**. In the right picture, the curve never passes the dashed line. The best lower bound is
# found by maximising D(α) over α ≥ 0, and that problem is the **dual**.
#
# Here the best price is α = 1, where D = ½: the bound touches the primal's minimum. That is **strong duality**. It
# holds whenever the objective is convex, the constraints are linear and a minimum exists, as for every SVM in this
# course. The reason shows in the left picture. As the price rises, the cheapest x slides smoothly to the right, so
# at some price it lands exactly on the wall. There the charge is zero, and the two costs are the same.
#
# Strong duality gives a **proof**. If someone hands you an allowed x and an α ≥ 0 whose values are equal, then no x
# can do better, and you need not trust how they were found.

# %%
print(f"best price {prices[cheapest.argmax()]:g}, best lower bound {cheapest.max():g}")

# %% [markdown]
# ## The four KKT conditions
#
# When are the two values equal? The argument above had two inequalities, and both must be tight. With the two
# assumptions that it made, that gives the conditions of Karush, Kuhn and Tucker.
#
# | condition | in words | here |
# | --- | --- | --- |
# | stationarity | x is the cheapest at this price | x − α = 0 |
# | primal feasibility | x is allowed | x ≥ 1 |
# | dual feasibility | the price is not negative | α ≥ 0 |
# | complementary slackness | the charge is zero | α(1 − x) = 0 |
#
# The last one says that **a constraint with room to spare has the price zero**. Move the wall to x ≥ −1, and the
# minimum x = 0 does not touch it, so α = 0.
#
# The price also measures how much the wall hurts: move the wall by a little, and the minimum changes by α times as
# much. cvxpy reports a constraint's multiplier as its `dual_value`.


# %%
def solve_with_wall_at(wall):
    x = cp.Variable()
    constraint = x >= wall
    minimum = cp.Problem(cp.Minimize(x**2 / 2), [constraint]).solve("CLARABEL")
    return minimum, float(constraint.dual_value)


for wall in -1, 1, 2:
    minimum, price = solve_with_wall_at(wall)
    slope = (solve_with_wall_at(wall + 0.001)[0] - minimum) / 0.001
    print(f"wall at {wall:2}: minimum {minimum:.2f}, multiplier {price:.2f}, measured slope {abs(slope):.2f}")

# %% [markdown]
# With several constraints, each gets its own multiplier, and L has a charge for each. With several unknowns,
# stationarity asks for a zero slope in each. An equality may be missed on either side, so its multiplier may have
# either sign.
#
# ## Exercise
#
# This is the smallest SVM. The line f(x) = wx + b must be at most −1 at x = 0 and at least +1 at x = 4, and as flat
# as possible:
#
#     minimise ½w²   subject to   −b ≥ 1,   4w + b ≥ 1.
#
# Write L with the multipliers α₀ and α₁. Set its slopes in w and in b to zero, and use complementary slackness to
# find α₀, α₁ and b. `check` marks your answer. It takes decimals, and fractions such as "1/3".

# %%
exercise = sq.hard_margin([[0], [4]], [-1, 1])
print(check(exercise, alpha=[0, 0], b=0))  # put your answer here

# %% [markdown]
# ## Answer
#
# L = ½w² + α₀(1 + b) + α₁(1 − 4w − b). Its slopes give w = 4α₁ and α₀ = α₁. Both cannot be zero, since w = 0 is not
# allowed. So both constraints are tight: b = −1 and w = ½, and then α₀ = α₁ = ⅛.

# %%
answers = [check(exercise, alpha=["1/8", "1/8"], b=-1)]
print(*answers)
