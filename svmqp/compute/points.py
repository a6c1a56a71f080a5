"""Points in the layout that the compiled tiles read."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..support.checks import Matrix
from .jit import jit
from .simd import dot
from .threads import in_slices

_NO_INDICES, _NO_INDPTR = np.zeros(0, np.int32), np.zeros(0, np.int64)


class Points:
    """The rows of a matrix, in one precision. `flat` is what the tiles take."""

    def __init__(self, X: Matrix, dtype: Any = np.float64) -> None:
        self.X, self.dtype = X, dtype
        self.n, self.d = X.shape
        self.sparse = not isinstance(X, np.ndarray)

    @classmethod
    def fastest(cls, X: Matrix) -> "Points":
        """The points stored dense or sparse, whichever the tiles evaluate faster."""
        if not isinstance(X, np.ndarray):
            # When half the entries are set, the dense array is about the size of the sparse one.
            return cls(in_layout(X, sparse=2 * X.nnz < X.shape[0] * X.shape[1]))
        if X.shape[1] < 32 or X.shape[0] < 512:
            return cls(X)
        sample = X[:: len(X) // 128]
        energy = np.einsum("ij,ij->j", sample, sample)
        # A dominant feature makes sparse distances cancel, and each of those is computed twice.
        return cls(in_layout(X, 5 * np.count_nonzero(sample) < sample.size and 4 * energy.max() < energy.sum()))

    @classmethod
    def single(cls, X: np.ndarray, centre: np.ndarray) -> "Points":
        """X − centre in float32, which after centring has its digits where distances need them."""
        centred = np.empty(X.shape, np.float32)
        in_slices(
            lambda part: _subtract(np.require(X[part], requirements=["C", "W"]), centre, centred[part]), len(X), X.size
        )
        return cls(centred, np.float32)

    @property
    def width(self) -> float:
        """The cost of one dot product, in dense multiplications."""
        return 3 * self.X.nnz / max(self.n, 1) if self.sparse else self.d

    @cached_property
    def norms(self) -> np.ndarray:
        """‖x‖² of each row."""
        if not self.sparse:
            return np.einsum("ij,ij->i", self.X, self.X)
        return _squares(np.require(self.X.data, requirements=["C", "W"]), self.X.indptr.astype(np.int64))

    @cached_property
    def flat(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        X, dtype = self.X, self.dtype
        if not self.sparse:
            return np.require(X, dtype, ["C", "W"]).ravel(), _NO_INDICES, _NO_INDPTR, np.zeros(0, dtype)
        indices, indptr = (np.require(X.indices, np.int32, ["C", "W"]), np.require(X.indptr, np.int64, ["C", "W"]))
        return np.require(X.data, dtype, ["C", "W"]), indices, indptr, self.norms.astype(dtype)

    def first_copies(self) -> np.ndarray:
        """For each row, the first row that equals it."""
        values, indices, indptr, _ = self.flat
        first, table = np.empty(self.n, np.int64), np.full(1 << (2 * self.n).bit_length(), -1, np.int32)
        _find_copies(values.view(np.uint64), indices, indptr, self.d, table, first)
        return first


def in_layout(X: Matrix, sparse: Any) -> Matrix:
    """X as a CSR array or as a dense one."""
    if sparse != isinstance(X, np.ndarray):
        return X
    if not sparse:
        return X.toarray()
    count = np.count_nonzero(X != 0)
    data, indices, indptr = np.empty(count + 1), np.empty(count + 1, np.int32), np.zeros(len(X) + 1, np.int64)
    _compress(np.require(X, requirements=["C", "W"]), data, indices, indptr)
    return sp.csr_array((data[:-1], indices[:-1], indptr), X.shape)


def shifted(X: Matrix, origin: np.ndarray | None) -> Matrix:
    """X − origin. Sparse points stay sparse, since an origin only moves columns that are nearly full."""
    if origin is None:
        return X
    if isinstance(X, np.ndarray):
        return X - origin
    return X - sp.csr_array(np.ones((X.shape[0], 1))) @ sp.csr_array(origin[None]).sorted_indices()


def stacked(first: Matrix, second: Matrix) -> Matrix:
    """The rows of one matrix and then the other's; sparse if either is."""
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.vstack([first, second])
    return sp.vstack([in_layout(first, True), in_layout(second, True)], format="csr")


@jit
def _squares(data: np.ndarray, indptr: np.ndarray) -> np.ndarray:
    norms = np.empty(len(indptr) - 1)
    for i in range(len(norms)):
        norms[i] = dot(data, indptr[i], data, indptr[i], indptr[i + 1] - indptr[i])
    return norms


@jit
def _subtract(X: np.ndarray, centre: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(X)):
        for k in range(len(centre)):
            out[i, k] = X[i, k] - centre[k]


@jit
def _compress(X: np.ndarray, data: np.ndarray, indices: np.ndarray, indptr: np.ndarray) -> None:
    """Ten times faster than scipy's conversion, which would cost as much as a fit."""
    at = np.uintp(0)
    for i in range(X.shape[0]):
        for k in range(X.shape[1]):
            data[at], indices[at] = X[i, k], k
            at += np.uintp(X[i, k] != 0)
        indptr[i + 1] = at


@jit
def _find_copies(
    bits: np.ndarray, indices: np.ndarray, indptr: np.ndarray, d: int, table: np.ndarray, first: np.ndarray
) -> None:
    """Enter each row in a hash table with linear probing, and note the row that it meets there."""
    sparse = len(indptr) > 0
    for i in range(len(first)):
        start, size = (indptr[i], indptr[i + 1] - indptr[i]) if sparse else (i * d, d)
        key = np.uint64(0)
        for k in range(start, start + size):
            word = (bits[k] + np.uint64(indices[k] if sparse else k - start)) * np.uint64(0x9E3779B97F4A7C15)
            word = (word ^ (word >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
            key += word ^ (word >> np.uint64(32))
        slot = np.int64(key & np.uint64(len(table) - 1))
        while table[slot] >= 0:
            j = table[slot]
            other, same = (indptr[j], indptr[j + 1] - indptr[j] == size) if sparse else (j * d, True)
            k = 0
            while same and k < size:
                same = bits[start + k] == bits[other + k] and (not sparse or indices[start + k] == indices[other + k])
                k += 1
            if same:
                break
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot] = i
        first[i] = table[slot]
