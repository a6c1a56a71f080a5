"""The protocol of a QP backend, and the scaled problem that it is shown."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..gram import Gram
from ..problem.qp import QP

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class Proposal:
    """A backend's answer: β, or None if it has none, with the status and iterations that it claims."""

    beta: Array | None
    status: str = "optimal"
    iterations: int = 0


@runtime_checkable
class Backend(Protocol):
    """Anything with this method is a solver. Its `name` attribute, if it has one, labels its results."""

    def solve(self, qp: QP, tol: float, time_limit: float, max_iter: int | None) -> Proposal | Array:
        """min ½ βᵀHβ + qp.linear @ β with qp.A @ β = qp.totals and qp.lower ≤ β ≤ qp.upper.

        H is `qp.hessian()`. The problem is scaled so that `tol` can be read as absolute. Bounds may be
        infinite. The method need not take the last three arguments.
        """


class _ScaledGram(Gram):
    def __init__(self, gram: Gram, scale: float) -> None:
        self.kernel, self.source, self.scale = gram.kernel, gram, scale
        self.diagonal = scale * gram.diagonal
        self.factor = None if gram.factor is None else scale**0.5 * gram.factor

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        K = self.source.block(rows, columns, out)
        K *= self.scale
        return K

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        return self.source.product(rows, columns, self.scale * coef)

    def magnitude(self, rows: Array, columns: Array, coef: Array) -> Array:
        return self.source.magnitude(rows, columns, self.scale * coef)


def scaled(qp: QP) -> tuple[QP, float, float]:
    """The problem in β / size, with its gradient divided by slope, so that both are of order one.

    Returns the problem, size and slope. A step of `size` is as far as the box allows, unless curvature
    would turn the gradient round long before that.
    """
    curvature = float(qp.diagonal.mean()) or 1.0
    bounds = np.maximum(qp.upper, -qp.lower)
    box = float(np.median(bounds)) or 1.0
    slope = float(np.abs(qp.linear).max())
    size = min(box, 10 * slope / curvature) if slope and not qp.totals.any() else box
    size = size if np.isfinite(size) else 1 / curvature
    slope = max(slope, size * curvature / 10)
    scale = size / slope
    ridge: Any = None if qp.ridge is None else scale * qp.ridge
    gram = _ScaledGram(qp.gram, scale)
    problem = replace(qp, gram=gram, linear=qp.linear / slope, ridge=ridge, totals=qp.totals / size)
    # Every array is the backend's own, so that one which works in place cannot change what is certified.
    coupling = None if qp.coupling is None else qp.coupling.copy()
    problem = replace(problem, owner=qp.owner.copy(), group=qp.group.copy(), coupling=coupling, unit=qp.unit.copy())
    return replace(problem, lower=qp.lower / size, upper=qp.upper / size), size, slope
