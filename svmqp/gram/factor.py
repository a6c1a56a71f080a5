"""A Gram matrix with a narrow factor, K = GGᵀ."""

import numpy as np

from ..compute.jit import jit
from ..compute.points import Flat, Points
from ..compute.simd import dot, each, total
from ..kernels import Linear
from ..support.checks import Matrix
from .lazy import Computed
from .operator import Operator, Wrapper


class Factored(Wrapper):
    """K for a kernel with a short explicit map, G = φ(X). A product goes through w = Gᵀc, in O(n·d)."""

    source: Computed

    def __init__(self, G: Matrix) -> None:
        super().__init__(Computed(Linear(), Points.fastest(G)))
        self.factor, self.points, self.recomputes = G, self.source.points, False

    def product(self, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return _through_factor(self.points.flat, self.points.span, rows, columns, coef)

    values, many_values = Operator.values, Operator.many_values

    def magnitude(self, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        G = self.points.flat
        return _through_factor(G._replace(values=np.abs(G.values)), self.points.span, rows, columns, np.abs(coef))

    def rough(self, rows: np.ndarray) -> Operator:
        return self


@jit
def _through_factor(G: Flat, d: int, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
    values, indices, indptr, _ = G
    w, out = np.zeros(d), np.zeros(len(rows))
    for j in range(len(columns)):
        if len(indptr):
            for at in each(indptr[columns[j]], indptr[columns[j] + 1]):
                w[np.uint32(indices[np.uintp(at)])] += coef[j] * values[np.uintp(at)]
        else:
            for k in each(d):
                w[k] += coef[j] * values[np.uintp(columns[j] * d + k)]
    for i in range(len(rows)):
        if len(indptr):
            value = 0.0
            for at in each(indptr[rows[i]], indptr[rows[i] + 1]):
                value += total(w[np.uint32(indices[np.uintp(at)])] * values[np.uintp(at)])
            out[i] = value
        else:
            out[i] = dot(values, rows[i] * d, w, 0, d)
    return out
