"""A Gram matrix with a narrow factor, K = GGᵀ."""

import numpy as np

from ..compute.jit import jit
from ..compute.points import Points
from ..compute.simd import dot
from ..kernels import Kernel, Linear
from ..support.checks import Matrix
from .base import Gram
from .lazy import LazyGram, without_empty_columns


class FactorGram(LazyGram):
    """K for a kernel with a short explicit map, G = φ(X). A product goes through w = Gᵀc, in O(n·d)."""

    recomputes = False

    def _represent(self, X: Matrix) -> tuple[Kernel, Points]:
        self.factor = without_empty_columns(self.kernel._features(X))
        return Linear(), Points.fastest(self.factor)

    def product(self, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return _through_factor(self.points.flat, self.points.d, rows, columns, coef)

    def magnitude(self, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        values, *layout = self.points.flat
        return _through_factor((np.abs(values), *layout), self.points.d, rows, columns, np.abs(coef))

    def rough(self, rows: np.ndarray) -> Gram:
        return self


@jit
def _through_factor(G: tuple, d: int, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
    values, indices, indptr, _ = G
    w, out = np.zeros(d), np.zeros(len(rows))
    for j in range(len(columns)):
        if len(indptr):
            for at in range(np.uintp(indptr[columns[j]]), np.uintp(indptr[columns[j] + 1])):
                w[np.uint32(indices[at])] += coef[j] * values[at]
        else:
            for k in range(d):
                w[k] += coef[j] * values[np.uintp(columns[j] * d + k)]
    for i in range(len(rows)):
        if len(indptr):
            value = 0.0
            for at in range(np.uintp(indptr[rows[i]]), np.uintp(indptr[rows[i] + 1])):
                value += w[np.uint32(indices[at])] * values[at]
            out[i] = value
        else:
            out[i] = dot(values, rows[i] * d, w, 0, d)
    return out
