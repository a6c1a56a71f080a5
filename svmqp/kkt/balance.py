"""The equalities' multipliers and the maximal violating pair, from a gradient.

At an optimum, r = gradient + Aᵀm is ≥ 0 wherever β can rise, and ≤ 0 wherever it can fall.
"""

from typing import NamedTuple

import numpy as np

from ..compute.jit import jit
from ..problem.qp import QP

Array = np.ndarray


class Balance(NamedTuple):
    """The multipliers m, the interval of each, and the violation, all in the gradient's units."""

    multipliers: Array
    intervals: Array
    violation: float
    free: int


def balance(qp: QP, beta: Array, gradient: Array) -> Balance:
    """m is the mean over a group's free variables or, if it has none, the middle of its interval."""
    k = len(qp.totals)
    if qp.coupling is not None:
        return _coupled(qp, beta, gradient)
    multipliers, intervals = np.empty(k), np.empty((k, 2))
    return Balance(multipliers, intervals, *scan(gradient, beta, qp.lower, qp.upper, qp.group, multipliers, intervals))


def inexact_multipliers(qp: QP, beta: Array, gradient: Array) -> Array:
    """m for a β that only comes near its bounds, so that every variable looks free.

    The mean is weighted by distance from the bounds, and so comes from the variables that plainly are.
    """
    size = np.abs(beta).max()
    weight = np.clip(np.minimum(beta - qp.lower, qp.upper - beta), 0, size)
    if weight.max() > 1e-6 * size:
        multipliers, _, rank, _ = np.linalg.lstsq((qp.A * weight).T, -gradient * weight, rcond=1e-6)
        if rank == len(qp.A):
            return multipliers
    nearest = np.where(beta - qp.lower < qp.upper - beta, qp.lower, qp.upper)
    return balance(qp, np.where(weight > 1e-6 * size, beta, nearest), gradient).multipliers


@jit
def scan(
    g: Array, beta: Array, lower: Array, upper: Array, group: Array, multipliers: Array, intervals: Array
) -> tuple[float, int]:
    """`balance` for compiled callers: fills in the last two, and returns the violation and the free count."""
    violation, free = 0.0, 0
    for h in range(len(multipliers) + 1):
        loose = h == len(multipliers)  # loose variables pair with a slack whose gradient is zero
        bottom, top = (0.0, 0.0) if loose else (np.inf, -np.inf)
        total, count = 0.0, 0
        for j in range(len(g)):
            if group[j] == h:
                rises, falls = beta[j] < upper[j], beta[j] > lower[j]
                bottom = min(bottom, g[j] + _BARRIER[np.uintp(rises)])
                top = max(top, g[j] - _BARRIER[np.uintp(falls)])
                total += g[j] * (rises & falls)
                count += rises & falls
        violation = max(violation, top - bottom) if total == total else np.inf
        free += count
        if not loose:
            low, high = -bottom, -top
            if count:
                low = high = -total / count
            elif low > high:
                low = high = (low + high) / 2
            intervals[h, 0], intervals[h, 1] = low, high
            multipliers[h] = _middle(low, high)
    return violation, free


_BARRIER = np.array([np.inf, 0.0])  # a table, because a branch on who is at a bound cannot be predicted


@jit
def _middle(low: float, high: float) -> float:
    """The midpoint, or the finite end of a half-line."""
    if low == -np.inf:
        return 0.0 if high == np.inf else high
    return low if high == np.inf else (low + high) / 2


def _coupled(qp: QP, beta: Array, gradient: Array) -> Balance:
    """With general columns in A, m solves least squares on the free variables, or else a small LP."""
    rises, falls = beta < qp.upper, beta > qp.lower
    free, A = rises & falls, qp.A
    multipliers, _, rank, _ = np.linalg.lstsq(A[:, free].T, -gradient[free])
    intervals = np.column_stack([multipliers, multipliers])
    if rank < len(A):
        rows = np.vstack([-A[:, rises].T, A[:, falls].T])
        multipliers, intervals = _most_central(rows, np.r_[gradient[rises], -gradient[falls]])
    r = gradient + multipliers @ A
    violation = r[falls].max(initial=0.0) - r[rises].min(initial=0.0)
    return Balance(multipliers, intervals, float(violation), int(free.sum()))


def _most_central(rows: Array, limits: Array) -> tuple[Array, Array]:
    """The range of each m under rows @ m ≤ limits, loosened until that is feasible, and a point inside."""
    from scipy.optimize import linprog

    k, matters = rows.shape[1], rows.any(axis=1)
    rows, place = np.unique(rows[matters], axis=0, return_inverse=True)
    tightest = np.full(len(rows), np.inf)
    np.minimum.at(tightest, place.ravel(), limits[matters])
    scale = np.abs(tightest).max(initial=0.0) or 1.0
    tight = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}

    def solve(cost: Array, most: float | None) -> Array | None:
        A = np.column_stack([rows, -np.ones(len(rows))])
        result = linprog(cost, A, tightest / scale, bounds=[(None, None)] * k + [(0, most)], options=tight)
        return result.x if result.status == 0 else None

    axes = np.eye(k + 1)
    best = solve(axes[k], None)
    best = np.zeros(k + 1) if best is None else best
    ends = [[solve(sign * axes[h], best[k]) for sign in (1, -1)] for h in range(k)]
    intervals = [[-np.inf if a is None else a[h], np.inf if b is None else b[h]] for h, (a, b) in enumerate(ends)]
    corners = [end for pair in ends for end in pair if end is not None] or [best]
    return scale * np.mean(corners, axis=0)[:k], scale * np.array(intervals).reshape(k, 2)
