"""What a kernel's formula reads, by plain numpy and scipy. This is the meaning that the compiled tiles must match."""

import sys
from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..support.checks import Matrix
from . import costs, jit
from .columns import on_columns, used_columns
from .program import CANCELLED, CHI2, DOT, L1, OVERLAP, SQDIST, Alone, quotient

Array = np.ndarray

_TERMS: dict[int, Callable[[Array, Array], Array]] = {
    SQDIST: lambda x, z: np.square(x - z),
    L1: lambda x, z: np.abs(x - z),
    CHI2: lambda x, z: quotient(np.square(x - z), x + z),
    OVERLAP: np.minimum,
}
_SPARSE_TERMS: dict[int, Callable[[sp.csr_array, sp.csr_array], sp.csr_array]] = {
    SQDIST: lambda x, z: (x - z).power(2),
    L1: lambda x, z: abs(x - z),
    CHI2: lambda x, z: (x - z).power(2).multiply((x + z).power(-1)),
    OVERLAP: lambda x, z: x.minimum(z),
}
_SCIPY_METRICS = {SQDIST: "sqeuclidean", L1: "cityblock"}


class Pair:
    """Matrices with an entry for each row x of X and each row z of Z."""

    def __init__(self, X: Matrix, Z: Matrix) -> None:
        self.X, self.Z = X, Z

    @cached_property
    def dot(self) -> Array:
        """x·z"""
        return self._measure(DOT)

    @cached_property
    def sqdist(self) -> Array:
        """‖x − z‖₂²"""
        return self._measure(SQDIST)

    @cached_property
    def l1(self) -> Array:
        """‖x − z‖₁"""
        return self._measure(L1)

    @cached_property
    def chi2(self) -> Array:
        """Σ (x − z)² / (x + z) for features that are never negative; 0 / 0 counts as 0."""
        return self._measure(CHI2)

    @cached_property
    def overlap(self) -> Array:
        """Σ min(x, z)"""
        return self._measure(OVERLAP)

    @cached_property
    def left(self) -> Alone:
        """The pairs (x, x), whose measures are columns."""
        return Alone(lambda measure: own_measure(measure, self.X)[:, None])

    @cached_property
    def right(self) -> Alone:
        """The pairs (z, z), whose measures are rows."""
        return Alone(lambda measure: own_measure(measure, self.Z)[None])

    def _measure(self, measure: int) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            if isinstance(self.X, np.ndarray) and isinstance(self.Z, np.ndarray):
                return _dense(measure, np.asarray(self.X, np.float64), np.asarray(self.Z, np.float64))
            return _sparse(measure, sp.csr_array(self.X, dtype=np.float64), sp.csr_array(self.Z, dtype=np.float64))


def own_measure(measure: int, X: Matrix) -> Array:
    """DOT or OVERLAP of each row with itself: ‖x‖² or Σx."""
    if isinstance(X, np.ndarray):
        return np.einsum("ij,ij->i", X, X) if measure == DOT else X.sum(axis=1)
    filled, sums = np.flatnonzero(np.diff(X.indptr)), np.zeros(X.shape[0])
    with np.errstate(over="ignore", invalid="ignore"):
        sums[filled] = np.add.reduceat(X.data * X.data if measure == DOT else X.data, X.indptr[filled])
    return sums


def _dense(measure: int, X: Array, Z: Array) -> Array:
    """Distances come from differences, so no offset costs digits. BLAS would let an entry depend on the other rows."""
    if measure == DOT:
        return np.einsum("ik,jk->ij", X, Z)
    if measure in _SCIPY_METRICS and ("scipy.spatial" in sys.modules or len(X) * Z.size > costs.SCIPY_DISTANCE_TERMS):
        from scipy.spatial.distance import cdist

        return cdist(X, Z, _SCIPY_METRICS[measure])
    # With the features outermost they are summed in order, as scipy sums them.
    x, z = np.ascontiguousarray(X.T)[:, :, None], np.ascontiguousarray(Z.T)[:, None, :]
    height, sums = costs.NUMPY_TERMS // max(Z.size, 1) + 1, np.empty((len(X), len(Z)))
    for top in range(0, len(X), height):
        np.add.reduce(_TERMS[measure](x[:, top : top + height], z), axis=0, out=sums[top : top + height])
    return sums


def _sparse(measure: int, X: sp.csr_array, Z: sp.csr_array) -> Array:
    """Pairs are taken one by one only where dot products do not give the measure, or have lost its digits."""
    if measure in (DOT, SQDIST):
        used = used_columns(Z)
        sums = (on_columns(X, used) @ on_columns(Z, used).T).toarray()
        if measure == DOT:
            return sums
        both = own_measure(DOT, X)[:, None] + own_measure(DOT, Z)
        sums = both - 2 * sums
        rows, columns = np.nonzero(~(sums >= CANCELLED * both))
        jit.spend(costs.NUMPY_ENTRY_SECONDS * len(rows) * 3 * Z.nnz / max(Z.shape[0], 1))  # which no caller can foresee
    else:
        sums = np.empty((X.shape[0], Z.shape[0]))
        rows, columns = np.indices(sums.shape).reshape(2, -1)
    longest = np.diff(X.indptr).max(initial=1) + np.diff(Z.indptr).max(initial=1)
    count = 4 * costs.NUMPY_TERMS // int(longest) + 1  # more than for dense rows, since each call of scipy costs more
    for first in range(0, len(rows), count):
        i, j = rows[first : first + count], columns[first : first + count]
        x, z = X[i], Z[j]
        x.sum_duplicates(), z.sum_duplicates()  # for unsorted rows, scipy would take memory by the width
        sums[i, j] = own_measure(OVERLAP, _SPARSE_TERMS[measure](x, z))
    return sums
