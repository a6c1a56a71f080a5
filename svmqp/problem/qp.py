"""The standard form that every formulation fills in and every solver reads."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..compute.blocks import empty_block, staggered
from ..compute.jit import jit
from ..compute.simd import clip, each, where
from ..gram import Operator
from .cones import Cones

Array = np.ndarray


class Unit(NamedTuple):
    """What a tolerance is measured in: the least of `fixed` and of each row of `forms` times [1, *multipliers].

    It is never below `least`, which is for problems whose optimum may rightly make a form zero.
    """

    fixed: float = 1.0
    forms: Array | None = None
    least: float = -np.inf

    @property
    def guess(self) -> float:
        """A cautious value for use before any multiplier is known."""
        return self.fixed if self.fixed < np.inf else 1e-2

    def at(self, multipliers: Array) -> float:
        if self.forms is None:
            return self.fixed
        return max(self.least, min(self.fixed, float((self.forms[:, 0] + self.forms[:, 1:] @ multipliers).min())))


class Box(NamedTuple):
    """Each variable's bounds and group, as compiled code takes them."""

    lower: Array
    upper: Array
    group: Array


class Distinct(NamedTuple):
    """The distinct `points` behind the variables, and each variable's `place` among them if any two share one."""

    points: Array
    place: Array | None


@dataclass(frozen=True, eq=False)
class QP:
    """min ½ cᵀKc + ½ Σ ridgeⱼβⱼ² + linearᵀβ + constant  subject to  Aβ = totals,  lower ≤ β ≤ upper.

    Variable j belongs to point `owner[j]` of the operator K, and c sums the β of each point. Where a variable weighs
    several values or several functions, K is `Functionals`, whose points are those weighted sums.

    A's first rows sum disjoint groups of variables, and its last ones are the general `rows`. A variable whose
    `group` equals `groups` is in none. A variable whose bounds meet is zero. The variables in `cones` have no bounds.
    """

    gram: Operator
    owner: Array
    linear: Array
    lower: Array
    upper: Array
    group: Array
    totals: Array
    ridge: Array | None = None
    rows: sp.csr_array | None = None
    unit: Unit = Unit()
    constant: float = 0.0
    cones: Cones | None = None

    @property
    def size(self) -> int:
        """The number of variables."""
        return len(self.owner)

    @property
    def groups(self) -> int:
        """The number of equalities that sum a group."""
        return len(self.totals) if self.rows is None else len(self.totals) - self.rows.shape[0]

    @property
    def box(self) -> Box:
        return Box(self.lower, self.upper, self.group)

    @property
    def is_bounded(self) -> bool:
        """Whether every variable has two finite bounds."""
        return bool((self.upper - self.lower).max(initial=0.0) < np.inf)

    @cached_property
    def equalities(self) -> sp.csr_array:
        """The matrix A, sparse."""
        members = np.flatnonzero(self.group < self.groups)
        sums = sp.csr_array((np.ones(len(members)), (self.group[members], members)), (self.groups, self.size))
        return sums if self.rows is None else sp.vstack([sums, self.rows], format="csr")

    @cached_property
    def A(self) -> Array:
        """The matrix A, dense."""
        return self.equalities.toarray()

    def misses(self, beta: Array) -> Array:
        """By how much each of the general rows exceeds its total."""
        if self.rows is None:
            return np.zeros(0)
        # Unlike a sparse product, `reduceat` sums in pairs, so that its error does not grow with the row's length.
        terms, starts = np.append(self.rows.data * beta[self.rows.indices], 0.0), self.rows.indptr
        return np.add.reduceat(terms, starts[:-1]) * (starts[1:] > starts[:-1]) - self.totals[self.groups :]

    @property
    def diagonal(self) -> Array:
        """The diagonal of the Hessian."""
        diagonal = self.gram.diagonal[self.owner]
        return diagonal if self.ridge is None else diagonal + self.ridge

    @property
    def typical_curvature(self) -> float:
        """The median of K's diagonal, leaving out entries that are zero but for rounding; failing that, the ridge's."""
        diagonal = np.sort(self.gram.diagonal[self.owner])
        if not diagonal[-1] and self.ridge is not None:
            diagonal = np.sort(self.ridge)
        diagonal = diagonal[diagonal.searchsorted(1e-24 * diagonal[-1]) :]
        return float(diagonal[(len(diagonal) - 1) // 2]) or 1.0

    def hessian(self) -> Array:
        """The objective's Hessian in β, as a dense matrix."""
        return np.array(self.padded_hessian()[:, : self.size])

    def padded_hessian(self, spare: int = 0, memory: list[Array] | None = None) -> Array:
        """The Hessian in the Gram's precision, with `spare` rows and at least as many columns of zeros."""
        n, points = self.size, self.points
        H = empty_block(n + spare, staggered(n + spare, self.gram.dtype), self.gram.dtype, memory)
        self.gram.block(points, points, H[:n])
        H[:, n:], H[n:] = 0, 0
        if self.ridge is not None:
            H[np.arange(n), np.arange(n)] += self.ridge
        return H

    @property
    def points(self) -> Array:
        """Each variable's point. A repeated row goes by its first copy, the only one that a row cache knows."""
        copies = self.gram.exact.copies
        return self.owner if copies is None else copies[self.owner]

    @cached_property
    def distinct(self) -> Distinct:
        """Twins and repeated rows share kernel work."""
        points = self.points
        distinct, place = _distinct(points, self.gram.n)
        return Distinct(distinct, place) if len(place) else Distinct(points, None)

    def _per_point(self, beta: Array) -> Array:
        """c: the sum of β at each distinct point."""
        points, place = self.distinct
        return beta if place is None else np.bincount(place, beta, len(points))

    def _per_variable(self, values: Array) -> Array:
        """The value at each variable's point."""
        return values if self.distinct.place is None else values[self.distinct.place]

    def curvature(self, beta: Array, absolute: bool = False) -> Array:
        """The Hessian times β or, with `absolute`, the size of the terms that this sums."""
        beta = np.abs(beta) if absolute else beta
        points, c = self.distinct.points, self._per_point(beta)
        if absolute:
            support = c.nonzero()[0]
            values = self.gram.magnitude(points, points[support], c[support])
        else:
            values = self.gram.values(points, c)
        values = self._per_variable(values)
        return values if self.ridge is None else values + self.ridge * beta

    def curvatures(self, betas: list[Array]) -> list[Array]:
        """The `curvature` of each β, from one pass over the kernel. There must be no ridge."""
        values = self.gram.many_values(self.distinct.points, np.array([self._per_point(beta) for beta in betas]))
        return [self._per_variable(each) for each in np.ascontiguousarray(values)]

    def response(self, owners: Array, step: Array) -> Array:
        """The change in Kc at each variable's point, when c changes by `step` at the points `owners`."""
        moved = step.nonzero()[0]
        return self._per_variable(self.gram.product(self.distinct.points, owners[moved], step[moved]))

    def objective(self, beta: Array, gradient: Array) -> float:
        """The objective at β, from its gradient there."""
        return float((beta * (gradient + self.linear)).sum() / 2) + self.constant

    def reduced(self, gradient: Array, multipliers: Array) -> Array:
        """r = gradient + Aᵀm."""
        of_groups = np.zeros(self.groups + 1)
        of_groups[:-1] = multipliers[: self.groups]
        r = of_groups.take(self.group, mode="clip")  # which spares the check of each index
        r += gradient
        return r if self.rows is None else r + multipliers[self.groups :] @ self.rows

    def priced(self, multipliers: Array) -> "QP":
        """The problem with its general rows moved into the objective, at these multipliers."""
        if self.rows is None:
            return self
        prices = multipliers[self.groups :]
        linear, constant = self.linear + prices @ self.rows, self.constant - prices @ self.totals[self.groups :]
        totals = self.totals[: self.groups]
        return replace(
            self, linear=linear, constant=constant, totals=totals, rows=None, unit=Unit(self.unit.at(multipliers))
        )

    def subset(self, chosen: Array | slice) -> "QP":
        """The problem with all other variables at zero."""
        bounds = self.lower[chosen], self.upper[chosen]
        return self._part(chosen, self.linear[chosen], *bounds, self.totals, self.constant)

    def restrict(self, chosen: Array, beta: Array, gradient: Array) -> "QP":
        """The problem of the best step from β in the chosen variables, whose gradient at β is given.

        A step of zero keeps every group's sum, and the linear term is the gradient, so nothing large has to cancel.
        """
        at, totals = beta[chosen], np.zeros(len(self.totals))
        if self.rows is not None:
            totals[self.groups :] = -self.misses(beta)
        return self._part(chosen, gradient, self.lower[chosen] - at, self.upper[chosen] - at, totals, 0.0)

    def _part(
        self, chosen: Array | slice, linear: Array, lower: Array, upper: Array, totals: Array, constant: float
    ) -> "QP":
        ridge = None if self.ridge is None else self.ridge[chosen]
        rows = None if self.rows is None else self.rows[:, chosen]
        owner, group = self.owner[chosen], self.group[chosen]
        return QP(self.gram, owner, linear, lower, upper, group, totals, ridge, rows, self.unit, constant)

    def advance(self, beta: Array, chosen: Array, step: Array) -> None:
        """Take a step of the restricted problem, in place. A step to a bound lands on it exactly."""
        _advance(beta, self.lower, self.upper, chosen, step)

    def advanced(self, beta: Array, chosen: Array, step: Array) -> Array:
        """`advance`, on a copy."""
        beta = beta.copy()
        self.advance(beta, chosen, step)
        return beta

    def room(self, beta: Array) -> Array:
        """Each variable's distance from its nearer bound. It is negative outside the box."""
        return np.minimum(beta - self.lower, self.upper - beta)

    def snapped(self, beta: Array, chosen: Array) -> Array:
        """β with the variables of a mask put on their nearer bounds."""
        return np.where(chosen, np.where(beta - self.lower < self.upper - beta, self.lower, self.upper), beta)

    def shares_kernel_part(self, other: "QP") -> bool:
        """Whether both problems have the same Hessian, but for their ridges."""
        return other.gram is self.gram and np.array_equal(other.owner, self.owner)

    def without_gram(self) -> "QP":
        """The vectors alone, for a result that should not keep the training data alive."""
        light = object.__new__(QP)
        vars(light).update(vars(self), gram=None, distinct=None)
        return light


@jit
def _advance(beta: Array, lower: Array, upper: Array, chosen: Array, step: Array) -> None:
    for a in each(len(chosen)):
        j = chosen[a]
        at, low, high = beta[j], lower[j], upper[j]
        beta[j] = where(step[a] <= low - at, low, where(step[a] >= high - at, high, clip(at + step[a], low, high)))


@jit
def _distinct(points: Array, n: int) -> tuple[Array, Array]:
    """The distinct points as they first appear and each one's place there, or nothing if none repeats."""
    at = 1
    while at < len(points) and points[at] > points[at - 1]:
        at += 1
    if at >= len(points):
        return points[:0], points[:0]
    seen, distinct, place, count = (
        np.zeros(n, np.int32),
        np.empty(len(points), np.int64),
        np.empty(len(points), np.int64),
        0,
    )
    for j in range(len(points)):
        if not seen[points[j]]:
            distinct[count], count = points[j], count + 1
            seen[points[j]] = count
        place[j] = seen[points[j]] - 1
    return distinct[:count], place[: len(place) * (count < len(points))]
