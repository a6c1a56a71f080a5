"""How feasible a β is, in one pass."""

from typing import NamedTuple

import numpy as np

from ..compute import simd
from ..compute.jit import jit
from ..compute.simd import add_at, each, minimum, smallest, where
from ..problem.qp import QP, Box
from ..support.checks import EPS

Array = np.ndarray

ALLOWANCE = 64 * EPS
"""By how much rounding may miss an equality, for each unit of Σ|β|."""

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
    found = survey_groups(beta, qp.box, qp.totals[: qp.groups])
    if qp.rows is None:
        return found
    return found._replace(miss=max(found.miss, float(np.abs(qp.misses(beta)).max(initial=0.0))))


@jit
def shortfalls(beta: Array, group: Array, totals: Array) -> Array:
    """What each group's sum lacks of its total, with an error that does not grow with the number of terms.

    Each term is split into a part so coarse that the sums of those are exact, and a tiny rest.
    """
    size, coarse, fine = 0.0, np.zeros(len(totals) + 1), np.zeros(len(totals) + 1)
    for j in each(len(beta)):
        size += simd.total(abs(beta[j]))
    for j in each(len(beta)):
        high = (beta[j] + 4 * size) - 4 * size
        add_at(coarse, group[j], high)
        add_at(fine, group[j], beta[j] - high)
    for h in each(len(totals)):
        coarse[h] = (totals[h] - coarse[h]) - fine[h]
    return coarse[:-1]


@jit
def survey_groups(beta: Array, box: Box, totals: Array) -> Survey:
    """`survey` for the groups alone."""
    miss, total, largest, nearest, inside = 0.0, 0.0, 0.0, np.inf, True
    for j in each(len(beta)):
        distance = minimum(beta[j] - box.lower[j], box.upper[j] - beta[j])
        total, largest = total + simd.total(abs(beta[j])), max(largest, simd.largest(abs(beta[j])))
        inside = inside and smallest(distance) >= 0
        nearest = min(nearest, smallest(where(distance > 0, distance, np.inf)))
    for short in shortfalls(beta, box.group, totals):
        miss = max(miss, abs(short))
    return Survey(miss, total, largest, nearest, inside)
