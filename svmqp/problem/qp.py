"""The standard form that every formulation fills in and every solver reads."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..compute.evaluate import empty_block
from ..compute.jit import jit
from ..gram import Operator

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class QP:
    """min ½ cᵀKc + ½ Σ ridgeⱼβⱼ² + linearᵀβ  subject to  Aβ = totals,  lower ≤ β ≤ upper.

    Variable j belongs to point `owner[j]` of the Gram matrix K, and c sums the β of each point.
    It counts towards equality `group[j]`. If that is `len(totals)` it is loose: its column of A is
    its column of `coupling`, which is zero by default.

    With m the equalities' multipliers, a tolerance is measured in units of min(unit @ [1, *m]).
    """

    gram: Operator
    owner: Array
    linear: Array
    lower: Array
    upper: Array
    group: Array
    totals: Array
    ridge: Array | None = None
    coupling: Array | None = None
    unit: Array = field(default_factory=lambda: np.ones((1, 1)))

    @property
    def size(self) -> int:
        """The number of variables."""
        return len(self.owner)

    @cached_property
    def A(self) -> Array:
        """The equalities' matrix, one row each."""
        A = (self.group == np.arange(len(self.totals))[:, None]).astype(float)
        return A if self.coupling is None else A + self.coupling

    @property
    def diagonal(self) -> Array:
        """The diagonal of the Hessian."""
        diagonal = self.gram.diagonal[self.owner]
        return diagonal if self.ridge is None else diagonal + self.ridge

    @property
    def typical_curvature(self) -> float:
        """The median of the Hessian's diagonal, leaving out entries that are zero but for rounding."""
        diagonal = np.sort(self.diagonal)
        diagonal = diagonal[diagonal.searchsorted(1e-24 * diagonal[-1]) :]
        return float(diagonal[(len(diagonal) - 1) // 2]) or 1.0

    def hessian(self) -> Array:
        """The objective's Hessian in β, as a dense matrix."""
        return np.array(self.padded_hessian()[:, : self.size])

    def padded_hessian(self, spare: int = 0, memory: list[Array] | None = None) -> Array:
        """The Hessian in the Gram's precision, with `spare` rows and at least as many columns of zeros."""
        n, points = self.size, self.points
        H = empty_block(n + spare, n + spare, self.gram.dtype, memory)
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
    def distinct(self) -> tuple[Array, Array | None]:
        """The distinct points behind the variables, and each variable's place among them.

        The places are None if no two variables share a point. Twins and repeated rows share kernel work.
        """
        points = self.points
        distinct, place = _distinct(points, self.gram.n)
        return (distinct, place) if len(place) else (points, None)

    def _per_point(self, beta: Array) -> Array:
        """c: the sum of β at each distinct point."""
        points, place = self.distinct
        return beta if place is None else np.bincount(place, beta, len(points))

    def _per_variable(self, values: Array) -> Array:
        """The value at each variable's point."""
        place = self.distinct[1]
        return values if place is None else values[place]

    def curvature(self, beta: Array, absolute: bool = False) -> Array:
        """The Hessian times β or, with `absolute`, the size of the terms that this sums."""
        beta = np.abs(beta) if absolute else beta
        points, c = self.distinct[0], self._per_point(beta)
        if absolute:
            support = c.nonzero()[0]
            values = self.gram.magnitude(points, points[support], c[support])
        else:
            values = self.gram.values(points, c)
        values = self._per_variable(values)
        return values if self.ridge is None else values + self.ridge * beta

    def curvatures(self, betas: list[Array]) -> list[Array]:
        """The `curvature` of each β, from one pass over the kernel. There must be no ridge."""
        values = self.gram.many_values(self.distinct[0], np.array([self._per_point(beta) for beta in betas]))
        return [self._per_variable(each) for each in np.ascontiguousarray(values)]

    def response(self, owners: Array, step: Array) -> Array:
        """The change in Kc at each variable's point, when c changes by `step` at the points `owners`."""
        moved = step.nonzero()[0]
        return self._per_variable(self.gram.product(self.distinct[0], owners[moved], step[moved]))

    def objective(self, beta: Array, gradient: Array) -> float:
        """The objective at β, from its gradient there."""
        return float((beta * (gradient + self.linear)).sum() / 2)

    def reduced(self, gradient: Array, multipliers: Array) -> Array:
        """r = gradient + Aᵀm."""
        for multiplier, row in zip(multipliers.tolist(), self.A):
            gradient = gradient + multiplier * row
        return gradient

    def subset(self, chosen: Array | slice) -> "QP":
        """The problem with all other variables at zero."""
        return self._part(chosen, self.linear[chosen], self.lower[chosen], self.upper[chosen], self.totals)

    def restrict(self, chosen: Array, beta: Array, gradient: Array) -> "QP":
        """The problem of the best step from β in the chosen variables, whose gradient at β is given.

        Zero is a feasible step, and the linear term is the gradient, so nothing large has to cancel.
        """
        at = beta[chosen]
        return self._part(chosen, gradient, self.lower[chosen] - at, self.upper[chosen] - at, 0.0 * self.totals)

    def _part(self, chosen: Array | slice, linear: Array, lower: Array, upper: Array, totals: Array) -> "QP":
        ridge = None if self.ridge is None else self.ridge[chosen]
        coupling = None if self.coupling is None else np.ascontiguousarray(self.coupling[:, chosen])
        coupling = coupling if coupling is None or coupling.any() else None
        return QP(
            self.gram, self.owner[chosen], linear, lower, upper, self.group[chosen], totals, ridge, coupling, self.unit
        )

    def advance(self, beta: Array, chosen: Array, step: Array) -> None:
        """Take a step of the restricted problem, in place. A step to a bound lands on it exactly."""
        _advance(beta, self.lower, self.upper, chosen, step)

    def advanced(self, beta: Array, chosen: Array, step: Array) -> Array:
        """`advance`, on a copy."""
        beta = beta.copy()
        self.advance(beta, chosen, step)
        return beta

    def without_gram(self) -> "QP":
        """The vectors alone, for a result that should not keep the training data alive."""
        light = object.__new__(QP)
        vars(light).update(vars(self), gram=None, distinct=None)
        return light

    def unit_at(self, multipliers: Array) -> float:
        """The decision function's own unit."""
        if self.unit.size == 1:
            return float(self.unit[0, 0])
        return float((self.unit[:, 0] + self.unit[:, 1:] @ multipliers).min())


@jit
def _advance(beta: Array, lower: Array, upper: Array, chosen: Array, step: Array) -> None:
    for a in range(len(chosen)):
        j = chosen[a]
        at, low, high = beta[j], lower[j], upper[j]
        beta[j] = low if step[a] <= low - at else high if step[a] >= high - at else min(max(at + step[a], low), high)


@jit
def _distinct(points: Array, n: int) -> tuple[Array, Array]:
    """The distinct points as they first appear and each one's place there, or nothing if none repeats."""
    at = 1
    while at < len(points) and points[at] > points[at - 1]:
        at += 1
    if at >= len(points):
        return points[:0], points[:0]
    seen, distinct, place, count = np.zeros(n, np.int32), np.empty_like(points), np.empty_like(points), 0
    for j in range(len(points)):
        if not seen[points[j]]:
            distinct[count], count = points[j], count + 1
            seen[points[j]] = count
        place[j] = seen[points[j]] - 1
    return distinct[:count], place[: len(place) * (count < len(points))]
