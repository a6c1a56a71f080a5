"""How feasible a β is, in one pass."""

from typing import NamedTuple

import numpy as np

from ..compute.jit import jit
from ..problem.qp import QP

Array = np.ndarray

DUST = 1e-13
"""A distance from a bound that may be rounding, as a share of max |β|."""


class Survey(NamedTuple):
    """The worst miss of an equality, Σ|β|, max |β|, the least distance from a bound but 0, and if β is in its box."""

    miss: float
    total: float
    largest: float
    nearest: float
    inside: bool


def survey(qp: QP, beta: Array) -> Survey:
    return Survey(*survey_arrays(beta, qp.lower, qp.upper, qp.A, qp.totals))


@jit
def survey_arrays(
    beta: Array, lower: Array, upper: Array, A: Array, totals: Array
) -> tuple[float, float, float, float, bool]:
    miss, total, largest, nearest, inside = 0.0, 0.0, 0.0, np.inf, True
    for j in range(len(beta)):
        distance = min(beta[j] - lower[j], upper[j] - beta[j])
        total, largest, inside = total + abs(beta[j]), max(largest, abs(beta[j])), inside and distance >= 0
        nearest = min(nearest, distance if distance > 0 else np.inf)
    for h in range(len(totals)):
        value, lost = -totals[h], 0.0  # Kahan's sum, whose error does not grow with the number of terms
        for j in range(len(beta)):
            if beta[j]:
                term = A[h, j] * beta[j] - lost
                value, lost = value + term, (value + term - value) - term
        miss = max(miss, abs(value))
    return miss, total, largest, nearest, inside
