"""The standard form that every formulation fills in and every solver reads."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .gram import Gram
from .kernels.evaluate import empty_block

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class QP:
    """min ½ cᵀKc + ½ Σ ridgeⱼβⱼ² + linearᵀβ  subject to  Aβ = totals,  lower ≤ β ≤ upper.

    Variable j belongs to point `owner[j]` of the Gram matrix K, and c sums the β of each point.
    It counts towards equality `group[j]`. If that is `len(totals)` it is loose: its column of A is
    its column of `coupling`, which is zero by default.

    With m the equalities' multipliers, a tolerance is measured in units of min(unit @ [1, *m]).
    """

    gram: Gram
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

    def hessian(self) -> Array:
        """The objective's Hessian in β, as a dense matrix."""
        return np.array(self.padded_hessian()[:, : self.size])

    def padded_hessian(self, spare: int = 0) -> Array:
        """The Hessian in the Gram's precision, with `spare` rows and at least as many columns of zeros."""
        n = self.size
        H = empty_block(n + spare, n + spare, self.gram.dtype)
        self.gram.block(self.owner, self.owner, H[:n])
        H[:, n:], H[n:] = 0, 0
        if self.ridge is not None:
            H[np.arange(n), np.arange(n)] += self.ridge
        return H

    @cached_property
    def distinct(self) -> tuple[Array, Array | None]:
        """The distinct points behind the variables, and each variable's place among them.

        The places are None if no two variables share a point. Twins and repeated rows share kernel work.
        """
        copies = self.gram.exact.copies
        points = self.owner if copies is None else copies[self.owner]
        used = np.zeros(self.gram.n, bool)
        used[points] = True
        distinct = used.nonzero()[0]
        if len(distinct) == self.size:
            return points, None
        place = np.empty(self.gram.n, np.int64)
        place[distinct] = np.arange(len(distinct))
        return distinct, place[points]

    def curvature(self, beta: Array, absolute: bool = False) -> Array:
        """The Hessian times β or, with `absolute`, the size of the terms that this sums."""
        points, place = self.distinct
        c = beta if place is None else np.bincount(place, np.abs(beta) if absolute else beta, len(points))
        support = c.nonzero()[0]
        if len(support):
            values = (self.gram.magnitude if absolute else self.gram.product)(points, points[support], c[support])
        else:
            values = np.zeros(len(points))
        values = values if place is None else values[place]
        return values if self.ridge is None else values + self.ridge * (np.abs(beta) if absolute else beta)

    def curvature_of(self, chosen: Array, step: Array) -> Array:
        """The `curvature` of a step in the chosen variables, without a pass over the others' zeros."""
        points, place = self.distinct
        moved = step.nonzero()[0]
        values = self.gram.product(points, self.owner[chosen[moved]], step[moved])
        values = values if place is None else values[place]
        if self.ridge is not None:
            values[chosen] += self.ridge[chosen] * step
        return values

    def curvature_on(self, chosen: Array, beta: Array) -> Array:
        """`curvature(beta)[chosen]`, without the work for the other variables."""
        moved = beta.nonzero()[0]
        rows, place = self.subset(chosen).distinct
        values = self.gram.product(rows, self.owner[moved], beta[moved])
        values = values if place is None else values[place]
        return values if self.ridge is None else values + self.ridge[chosen] * beta[chosen]

    def subset(self, chosen: Array) -> "QP":
        """The problem with all other variables at zero."""
        return self._part(chosen, self.linear[chosen], self.lower[chosen], self.upper[chosen], self.totals)

    def restrict(self, chosen: Array, beta: Array, gradient: Array) -> "QP":
        """The problem of the best step from β in the chosen variables, whose gradient at β is given.

        Zero is a feasible step, and the linear term is the gradient, so nothing large has to cancel.
        """
        at = beta[chosen]
        return self._part(chosen, gradient, self.lower[chosen] - at, self.upper[chosen] - at, 0.0 * self.totals)

    def _part(self, chosen: Array, linear: Array, lower: Array, upper: Array, totals: Array) -> "QP":
        ridge = None if self.ridge is None else self.ridge[chosen]
        coupling = None if self.coupling is None else np.ascontiguousarray(self.coupling[:, chosen])
        coupling = coupling if coupling is None or coupling.any() else None
        return QP(
            self.gram, self.owner[chosen], linear, lower, upper, self.group[chosen], totals, ridge, coupling, self.unit
        )

    def advance(self, beta: Array, chosen: Array, step: Array) -> None:
        """Take a step of the restricted problem, in place. A step to a bound lands on it exactly."""
        at, lower, upper = beta[chosen], self.lower[chosen], self.upper[chosen]
        inside = np.minimum(np.maximum(at + step, lower), upper)
        beta[chosen] = np.where(step <= lower - at, lower, np.where(step >= upper - at, upper, inside))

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
