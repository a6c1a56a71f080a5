"""Many small problems side by side, and their certificates, with no Python for each."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..compute.jit import jit
from ..compute.simd import each
from ..problem.qp import QP, Box
from .balance import scan
from .certificate import Certificate, dual_terms, may_be_meaningless, primal_terms
from .survey import ALLOWANCE, DUST, survey_groups
from .verdict import accepts

Array = np.ndarray


class Layout(NamedTuple):
    """Problem p has the variables `starts[p] : starts[p + 1]`, and `totals[p]` for its groups.

    Variable j belongs to the point `place[j]` of the stack's Gram matrix.
    """

    starts: Array
    totals: Array
    place: Array
    linear: Array
    box: Box


@dataclass(frozen=True, eq=False)
class Stack:
    """Problems among a few `points`, whose variables stand one after another in `qp`.

    They are bounded, with no ridge and no general row, every variable is in a group, and the unit is fixed or one form.
    """

    qp: QP
    points: Array
    layout: Layout

    def span(self, p: int) -> slice:
        return slice(self.layout.starts[p], self.layout.starts[p + 1])

    @property
    def problem(self) -> Array:
        """Each variable's problem."""
        return np.repeat(np.arange(len(self.layout.totals)), np.diff(self.layout.starts))

    @property
    def unit(self) -> Array:
        """The unit's coefficients on [1, *multipliers]."""
        fixed, forms, _ = self.qp.unit
        return np.array([fixed] + [0.0] * self.qp.groups) if forms is None else forms[0]


@dataclass(frozen=True, eq=False)
class StackCertificate:
    """A `Certificate`'s figures for each problem. They stand only where it is `plain`: feasible, and clear of every
    matter of rounding. Any other problem is for `certify` to judge.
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
    psd_on_trust: bool

    @property
    def ok(self) -> Array:
        return np.asarray(accepts(self.plain, self.violation, self.tol, 0.0))

    def objectives(self) -> tuple[Array, Array]:
        """Each problem's `objective` and `primal_objective`."""
        qp, layout = self.stack.qp, self.stack.layout
        r = self.curvature + qp.linear + self.multipliers[self.stack.problem, qp.group]
        dual, primal = dual_terms(qp, self.beta, self.curvature), primal_terms(qp, self.beta, self.curvature, r, 0.0)
        priced = (self.multipliers * layout.totals).sum(axis=1)
        return np.add.reduceat(dual, layout.starts[:-1]), np.add.reduceat(primal, layout.starts[:-1]) + priced

    def __getitem__(self, p: int) -> Certificate:
        span = self.stack.span(p)
        qp, beta = replace(self.stack.qp.subset(span), totals=self.stack.layout.totals[p]), self.beta[span]
        found = self.multipliers[p], self.intervals[p], float(self.unit[p]), float(self.violation[p])
        return Certificate(qp, beta, beta, self.curvature[span], *found, True, self.tol, 0.0, {}, self.psd_on_trust)


def certify_stack(stack: Stack, K: Array, beta: Array, tol: float) -> StackCertificate:
    """Check β, given the float64 Gram matrix of the stack's points."""
    qp, shape, form = stack.qp, stack.layout.totals.shape, stack.unit
    curvature, multipliers, intervals = np.zeros(qp.size), np.empty(shape), np.empty((*shape, 2))
    violation, total, tidy = _inspect(K, stack.layout, beta, curvature, multipliers, intervals)
    unit = form[0] + multipliers @ form[1:]
    plain = tidy & (unit > 0) & ~may_be_meaningless(qp, total, np.abs(multipliers).max(axis=1), unit)
    violation = violation / np.where(plain, unit, 1.0)
    light = Stack(qp.without_gram(), stack.points, stack.layout)
    if on_trust := qp.gram.psd_on_trust:
        qp.gram.test_psd(np.unique(qp.owner[beta != 0]))
    return StackCertificate(light, beta, curvature, multipliers, intervals, unit, violation, tol, plain, on_trust)


@jit
def box_of(layout: Layout, p: int) -> Box:
    """Problem p's part of the box."""
    first, stop, box = layout.starts[p], layout.starts[p + 1], layout.box
    return Box(box.lower[first:stop], box.upper[first:stop], box.group[first:stop])


@jit
def _inspect(
    K: Array, layout: Layout, beta: Array, curvature: Array, multipliers: Array, intervals: Array
) -> tuple[Array, Array, Array]:
    """Fill in the last three. Returns each problem's violation, its Σ|β|, and if β is feasible and free of dust."""
    count, place = len(layout.totals), layout.place
    violation, total, tidy = np.empty(count), np.empty(count), np.empty(count, np.bool_)
    for p in range(count):
        first, stop, box = layout.starts[p], layout.starts[p + 1], box_of(layout, p)
        for i in range(first, stop):
            if beta[i]:
                row = K[place[i]]
                for j in each(np.uintp(first), np.uintp(stop)):
                    curvature[j] += beta[i] * row[np.uintp(place[j])]
        gradient = np.empty(stop - first)
        for k in each(first, stop):
            gradient[k - first] = curvature[k] + layout.linear[k]
        violation[p] = scan(gradient, beta[first:stop], box, multipliers[p], intervals[p])[0]
        found = survey_groups(beta[first:stop], box, layout.totals[p])
        total[p] = found.total
        tidy[p] = found.inside and found.miss <= ALLOWANCE * found.total and found.nearest > DUST * found.largest
    return violation, total, tidy
