"""The protocol of a QP backend, and the scaled problem that it is shown."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from ..gram import Operator
from ..problem.qp import QP, Unit

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class Proposal:
    """A backend's answer: β, or None if it has none, with the status and iterations that it claims.

    `multipliers` are those of the equalities, with the sign that makes Hβ + linear + Aᵀm vanish where β is free.
    """

    beta: Array | None
    status: str = "no claim"
    iterations: int = 0
    multipliers: Array | None = None


@runtime_checkable
class Backend(Protocol):
    """Anything with this method is a solver. Its `name` attribute, if it has one, labels its results."""

    def solve(self, qp: QP, tol: float, time_limit: float, max_iter: int | None) -> Proposal | Array | None:
        """min ½ βᵀHβ + qp.linear @ β with qp.A @ β = qp.totals and qp.lower ≤ β ≤ qp.upper.

        H is `qp.hessian()`. The problem is scaled so that `tol` can be read as absolute. Bounds may be
        infinite. The method need not take the last three arguments. If it takes `report`, it may call that
        with each of its iterates, for `trace`.
        """


class _Multiple(Operator):
    def __init__(self, gram: Operator, scale: float) -> None:
        self.source, self.scale, self.diagonal = gram, scale, scale * gram.diagonal
        self.factor = None if gram.factor is None else scale**0.5 * gram.factor

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        K = self.source.block(rows, columns, out)
        K *= self.scale
        return K

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        return self.source.product(rows, columns, self.scale * coef)

    def magnitude(self, rows: Array, columns: Array, coef: Array) -> Array:
        return self.source.magnitude(rows, columns, self.scale * coef)


class Scaled(NamedTuple):
    """A problem in β / `size`, with its gradient divided by `slope`, so that both are of order one."""

    qp: QP
    size: float
    slope: float


def scaled(qp: QP) -> Scaled:
    """A step of `size` is as far as the box allows, unless curvature would turn the gradient round long before that.

    Every array is the backend's own, so that one which works in place cannot change what is certified.
    """
    ridge = 0.0 if qp.ridge is None else float(np.median(qp.ridge))
    curvature = float(qp.gram.diagonal[qp.owner].mean()) + ridge or 1.0
    box, slope = float(np.median(np.maximum(qp.upper, -qp.lower))) or 1.0, float(np.abs(qp.linear).max())
    size = min(box, 10 * slope / curvature) if slope and not qp.totals.any() else box
    size = size if np.isfinite(size) else 1 / curvature
    slope = max(slope, size * curvature / 10)
    problem = replace(
        qp,
        gram=_Multiple(qp.gram, size / slope),
        owner=qp.owner.copy(),
        linear=qp.linear / slope,
        lower=qp.lower / size,
        upper=qp.upper / size,
        group=qp.group.copy(),
        totals=qp.totals / size,
        ridge=None if qp.ridge is None else size / slope * qp.ridge,
        rows=None if qp.rows is None else qp.rows.copy(),
        unit=Unit(),
        constant=0.0,
    )
    return Scaled(problem, size, slope)
