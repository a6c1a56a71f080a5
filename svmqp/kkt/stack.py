"""Many small problems side by side, and their certificates, with no Python for each."""

from dataclasses import dataclass, replace

import numpy as np

from ..compute.jit import jit
from ..problem.qp import QP
from .balance import scan
from .certificate import ALLOWANCE, Certificate, may_be_meaningless
from .survey import DUST, survey_arrays

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class Stack:
    """Problem p has the variables `starts[p] : starts[p + 1]` of `qp`, and `totals[p]` for its equalities.

    All lie among a few `points`; variable j belongs to `points[place[j]]`. There is no ridge and no loose variable,
    and the unit has one row.
    """

    qp: QP
    starts: Array
    totals: Array
    points: Array
    place: Array

    def span(self, p: int) -> slice:
        return slice(self.starts[p], self.starts[p + 1])


@dataclass(frozen=True, eq=False)
class StackCertificate:
    """A `Certificate`'s figures for each problem. They stand only where it is `plain`: feasible, within the
    tolerance, and clear of every matter of rounding. Any other problem is for `certify` to judge.
    """

    stack: Stack
    beta: Array
    curvature: Array
    multipliers: Array
    intervals: Array
    unit: Array
    violation: Array
    tol: float
    plain: Array

    def __getitem__(self, p: int) -> Certificate:
        span = self.stack.span(p)
        qp, beta = replace(self.stack.qp.subset(span), totals=self.stack.totals[p]), self.beta[span]
        found = self.multipliers[p], self.intervals[p], float(self.unit[p]), float(self.violation[p])
        return Certificate(qp.without_gram(), beta, beta, self.curvature[span], *found, True, self.tol, 0.0)


def certify_stack(stack: Stack, K: Array, beta: Array, tol: float) -> StackCertificate:
    """Check β, given the float64 Gram matrix of the stack's points."""
    qp, shape = stack.qp, stack.totals.shape
    curvature, multipliers, intervals = np.empty(qp.size), np.empty(shape), np.empty((*shape, 2))
    problem = qp.linear, qp.lower, qp.upper, qp.group, qp.A
    figures = _inspect(K, stack.place, stack.starts, problem, stack.totals, beta, curvature, multipliers, intervals)
    violation, miss, total, largest, nearest, inside = figures.T
    unit = qp.unit[0, 0] + multipliers[:, : qp.unit.size - 1] @ qp.unit[0, 1:]
    plain = (inside > 0) & (miss <= ALLOWANCE * total) & (violation <= tol * unit) & (unit > 0)
    plain &= (nearest > DUST * largest) & ~may_be_meaningless(qp, total, unit)
    violation = violation / np.where(plain, unit, 1.0)
    light = replace(stack, qp=qp.without_gram())
    return StackCertificate(light, beta, curvature, multipliers, intervals, unit, violation, tol, plain)


@jit
def _inspect(
    K: Array,
    place: Array,
    starts: Array,
    problem: tuple,
    totals: Array,
    beta: Array,
    curvature: Array,
    multipliers: Array,
    intervals: Array,
) -> Array:
    """Fill in the last three, and return each problem's violation and `Survey`."""
    (linear, lower, upper, group, A), figures = problem, np.empty((len(totals), 6))
    for p in range(len(totals)):
        a, b = starts[p], starts[p + 1]
        gradient = np.empty(b - a)
        for j in range(a, b):
            curvature[j] = 0.0
        for i in range(a, b):
            if beta[i]:
                row = K[place[i]]
                for j in range(np.uintp(a), np.uintp(b)):
                    curvature[j] += beta[i] * row[np.uintp(place[j])]
        for j in range(a, b):
            gradient[j - a] = curvature[j] + linear[j]
        figures[p, 0] = scan(gradient, beta[a:b], lower[a:b], upper[a:b], group[a:b], multipliers[p], intervals[p])[0]
        found = survey_arrays(beta[a:b], lower[a:b], upper[a:b], A[:, a:b], totals[p])
        figures[p, 1], figures[p, 2], figures[p, 3], figures[p, 4], figures[p, 5] = found
    return figures
