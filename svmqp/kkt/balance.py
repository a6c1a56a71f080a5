"""The equalities' multipliers and the maximal violating pair, from a gradient.

At an optimum, r = gradient + Aᵀm is ≥ 0 wherever β can rise, and ≤ 0 wherever it can fall. The multipliers of the
groups follow from that. Those of the general rows, the prices, are given: any prices that meet it prove optimality.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..compute.jit import jit
from ..compute.simd import add_at, each, lower_at, raise_at
from ..problem.qp import QP, Box

Array = np.ndarray

_BARRIER = np.array([np.inf, 0.0])  # a table, because a branch on who is at a bound cannot be predicted


class Balance(NamedTuple):
    """The multipliers m, the interval of each, and the violation, all in the gradient's units.

    `free` counts the free variables, but for any that is alone in its group and so cannot move by itself.
    """

    multipliers: Array
    intervals: Array
    violation: float
    free: int


def balance(qp: QP, beta: Array, gradient: Array, prices: Array | None = None) -> Balance:
    """A group's m is the mean over its free variables or, if it has none, the middle of its interval."""
    groups, multipliers, intervals = qp.groups, np.empty(len(qp.totals)), np.empty((len(qp.totals), 2))
    if qp.rows is not None:
        prices = fitted_multipliers(qp, beta, gradient)[groups:] if prices is None else prices
        gradient, multipliers[groups:], intervals[groups:] = gradient + prices @ qp.rows, prices, prices[:, None]
    return Balance(multipliers, intervals, *scan(gradient, beta, qp.box, multipliers[:groups], intervals[:groups]))


def fitted_multipliers(qp: QP, beta: Array, gradient: Array) -> Array:
    """m by least squares, for a β that may only come near its bounds, so that every variable looks free.

    The fit is weighted by distance from the bounds, and so rests on the variables that plainly are free.
    """
    size = np.abs(beta).max() or 1.0
    weight = np.clip(qp.room(beta), 0, size) / size
    near = weight <= 1e-6
    multipliers = np.zeros(len(qp.totals))
    placed = qp.snapped(beta, near)
    if qp.rows is None:  # a group with no free variable keeps the middle of its interval
        multipliers = balance(qp, placed, gradient).multipliers
    weight[near] = 0
    free = weight.nonzero()[0]
    system = (qp.equalities[:, free] @ sp.diags_array(weight[free])).T
    return multipliers - least_squares(system, (weight * qp.reduced(gradient, multipliers))[free])


def least_squares(M: sp.sparray, target: Array) -> Array:
    """The shortest x that brings Mx nearest to the target, to rounding."""
    from scipy.sparse.linalg import lsmr

    if not M.count_nonzero():
        return np.zeros(M.shape[1])
    if min(M.shape) <= 32 or M.shape[0] * M.shape[1] <= 100_000:
        return np.linalg.lstsq(M.toarray(), target, rcond=1e-12)[0]
    return lsmr(M, target, atol=1e-15, btol=1e-15, conlim=1e12, maxiter=2 * min(M.shape) + 50)[0]


@jit
def scan(g: Array, beta: Array, box: Box, multipliers: Array, intervals: Array) -> tuple[float, int]:
    """`balance` for the groups alone: fills in the last two, and returns the violation and the free count."""
    groups = len(multipliers)
    # Each of a few groups keeps four copies of its figures, taken in turn, since one would wait for its last update.
    copies = 4 if groups < 4 else 1
    sums, (lower, upper, group) = np.zeros((4, copies * (groups + 1))), box
    bottom, top, total, count = sums[0], sums[1], sums[2], sums[3]
    for at in each(copies * groups):  # variables in no group pair with a slack whose gradient is zero
        bottom[at], top[at] = np.inf, -np.inf
    for j in each(len(g)):
        own, rises, falls = copies * group[j] + (j & (copies - 1)), beta[j] < upper[j], beta[j] > lower[j]
        lower_at(bottom, own, g[j] + _BARRIER[np.uintp(rises)])
        raise_at(top, own, g[j] - _BARRIER[np.uintp(falls)])
        add_at(total, own, g[j] * (rises & falls))
        add_at(count, own, 1.0 * (rises & falls))
    for h in range(groups + 1 if copies > 1 else 0):
        a, b, c, d = 4 * h, 4 * h + 1, 4 * h + 2, 4 * h + 3
        bottom[h] = min(min(bottom[a], bottom[b]), min(bottom[c], bottom[d]))
        top[h] = max(max(top[a], top[b]), max(top[c], top[d]))
        total[h], count[h] = total[a] + total[b] + total[c] + total[d], count[a] + count[b] + count[c] + count[d]
    violation, free = 0.0, count[groups]
    for h in range(groups + 1):
        violation = max(violation, top[h] - bottom[h]) if total[h] == total[h] else np.inf
    for h in range(groups):
        low, high = -bottom[h], -top[h]
        if count[h]:
            low = high = -total[h] / count[h]
            free += count[h] * (count[h] > 1)
        elif low > high:
            low = high = (low + high) / 2
        intervals[h, 0], intervals[h, 1] = low, high
        if low == -np.inf:  # a half-line has no middle, so its finite end stands in
            multipliers[h] = 0.0 if high == np.inf else high
        else:
            multipliers[h] = low if high == np.inf else (low + high) / 2
    return violation, int(free)
