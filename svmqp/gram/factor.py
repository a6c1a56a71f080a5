"""A Gram matrix with a narrow factor, K = GGᵀ."""

import numpy as np

from ..compute.demand import Supply
from ..compute.jit import compiles
from ..compute.points import Points
from ..kernels import Linear
from ..support.checks import Matrix
from .lazy import Computed
from .operator import Operator, Wrapper

Array = np.ndarray

_FEW = 0.2  # of G's rows: copying so few costs less than a pass over all


class Factored(Wrapper):
    """K for a kernel with a short explicit map, G = φ(X). A product goes through w = Gᵀc, in O(n·d)."""

    source: Computed

    def __init__(self, G: Matrix) -> None:
        super().__init__(Computed(Linear(), Points.fastest(G)))
        self.points = self.source.points
        self.factor, self.recomputes = self.points.X, False

    @property
    def copies(self) -> Array | None:  # type: ignore[override]
        """Uncompiled, finding them would take longer than a fit does."""
        return self.source.copies if compiles() else None

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        return _through(self.points.X, rows, columns, coef)

    def supply(self, points: Array) -> Supply | None:
        return self.source.supply(points)

    values, many_values = Operator.values, Operator.many_values

    def magnitude(self, rows: Array, columns: Array, coef: Array) -> Array:
        return _through(abs(self.points.X), rows, columns, np.abs(coef))

    def rough(self, rows: Array) -> Operator:
        return self


def _through(G: Matrix, rows: Array, columns: Array, coef: Array) -> Array:
    """G[rows] G[columns]ᵀ coef."""
    n = G.shape[0]
    with np.errstate(over="ignore", invalid="ignore"):
        w = coef @ G[columns] if len(columns) < _FEW * n else np.bincount(columns, coef, n) @ G
        return G[rows] @ w if len(rows) < _FEW * n else (G @ w)[rows]
