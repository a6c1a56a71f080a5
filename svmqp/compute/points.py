"""Points in the layout that the compiled tiles read."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..support.checks import Matrix
from . import costs
from .blocks import Precision
from .cells import Cells
from .columns import renumbered, used_columns
from .jit import compiles, jit
from .pair import own_measure
from .program import DOT, OVERLAP
from .simd import each, total
from .threads import in_slices

_NO_INDICES, _NO_INDPTR = np.zeros(0, np.int32), np.zeros(0, np.int64)


class Flat(NamedTuple):
    """Points as compiled code takes them: CSR with squared norms, or for dense points the row-major values alone."""

    values: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    norms: np.ndarray


class Points:
    """The rows of a matrix, in one precision."""

    def __init__(self, X: Matrix, dtype: Precision = np.float64) -> None:
        self.X, self.dtype = X, dtype
        self.n, self.d = X.shape
        self.sparse = not isinstance(X, np.ndarray)
        self._flat: Flat | None = None

    @classmethod
    def fastest(cls, X: Matrix) -> "Points":
        """The points stored dense or sparse, whichever the tiles evaluate faster."""
        if not isinstance(X, np.ndarray):
            # When half the entries are set, the dense array is about the size of the sparse one.
            return cls(in_layout(X, sparse=2 * X.nnz < X.shape[0] * X.shape[1]))
        if X.shape[1] < costs.SPARSE_FROM_FEATURES or X.shape[0] < costs.SPARSE_FROM_ROWS:
            return cls(X)
        sample = X[:: len(X) // 128]
        energy = np.einsum("ij,ij->j", sample, sample)
        # A dominant feature makes sparse distances cancel, and each of those is computed twice.
        is_even = 4 * energy.max() < energy.sum()
        return cls(in_layout(X, sparse=is_even and np.count_nonzero(sample) < costs.SPARSE_SHARE * sample.size))

    @classmethod
    def single(cls, X: np.ndarray, centre: np.ndarray) -> "Points":
        """X − centre in float32, which after centring has its digits where distances need them."""
        centred = np.empty(X.shape, np.float32)
        in_slices(lambda part: _subtract(_plain(X[part]), centre, centred[part]), len(X), X.size)
        return cls(centred, np.float32)

    @property
    def width(self) -> float:
        """The cost of one dot product, in dense multiplications."""
        return costs.SPARSE_TERM_WORK * self.X.nnz / max(self.n, 1) if self.sparse else self.d

    @cached_property
    def norms(self) -> np.ndarray:
        """‖x‖² of each row."""
        return own_measure(DOT, self.X)

    @cached_property
    def own(self) -> np.ndarray:
        """Two rows: ‖x‖² and Σx of each point."""
        return np.array([self.norms, own_measure(OVERLAP, self.X)], self.dtype)

    @cached_property
    def cells(self) -> Cells:
        """For dense points."""
        return Cells(self.X)

    @cached_property
    def _used(self) -> np.ndarray | None:
        return used_columns(self.X)

    @property
    def span(self) -> int:
        """`flat` numbers the features from 0 to below this. It follows the entries, however wide sparse points are."""
        return self.d if not self.sparse or self._used is None else 2 * len(self._used) + 1

    @property
    def flat(self) -> Flat:
        if self._flat is None:  # `cached_property` takes a lock, which would show in the prediction of one row
            self._flat = self._sparse_flat(self._used) if self.sparse else self._dense_flat()
        return self._flat

    def numbered_as(self, other: "Points") -> Flat:
        """`flat`, with the features numbered as in `other.flat`."""
        return self.flat if other is self or not self.sparse else self._sparse_flat(other._used)

    def _dense_flat(self) -> Flat:
        values = _plain(self.X, self.dtype).ravel()
        return Flat(values, _NO_INDICES, _NO_INDPTR, values[:0])

    def _sparse_flat(self, used: np.ndarray | None) -> Flat:
        X, dtype = self.X, self.dtype
        indices = _plain(X.indices if used is None else renumbered(X.indices, used), np.int32)
        return Flat(_plain(X.data, dtype), indices, _plain(X.indptr, np.int64), _plain(self.norms, dtype))

    def dense_rows(self, rows: np.ndarray) -> np.ndarray:
        """A few rows as a dense array, without the features that none of them has."""
        X = self.X
        if not self.sparse:
            return X[rows]
        entries = [slice(X.indptr[row], X.indptr[row + 1]) for row in rows.tolist()]
        features = np.sort(np.concatenate([X.indices[span] for span in entries]))  # a repeat makes an empty column
        dense = np.zeros((len(rows), len(features)))
        for row, span in zip(dense, entries):
            row[features.searchsorted(X.indices[span])] = X.data[span]
        return dense

    def first_copies(self) -> np.ndarray:
        """For each row, the first row that equals it."""
        first, table = np.empty(self.n, np.int64), np.full(1 << (2 * self.n).bit_length(), -1, np.int32)
        flat = self.flat
        _find_copies(flat.values.view(np.uint64), flat.indices, flat.indptr, self.d, table, first)
        return first


def _plain(array: np.ndarray, dtype: type[np.number] = np.float64) -> np.ndarray:
    """Contiguous and writable, since numba would compile anew for any other kind of array."""
    flags = array.flags
    return (
        array if array.dtype == dtype and flags.c_contiguous and flags.writeable else np.array(array, dtype, order="C")
    )


def in_layout(X: Matrix, sparse: bool | np.bool_) -> Matrix:
    """X as a CSR array or as a dense one."""
    if sparse != isinstance(X, np.ndarray):
        return X
    if not sparse:
        return X.toarray()
    if not compiles():
        return sp.csr_array(X)
    count = np.count_nonzero(X != 0)
    data, indices, indptr = np.empty(count + 1), np.empty(count + 1, np.int32), np.zeros(len(X) + 1, np.int64)
    _compress(_plain(X), data, indices, indptr)
    return sp.csr_array((data[:-1], indices[:-1], indptr), X.shape)


def shifted(X: Matrix, origin: Matrix | None) -> Matrix:
    """X − origin. Sparse points stay sparse, since an origin only moves columns that are nearly full."""
    if origin is None:
        return X
    if isinstance(X, np.ndarray):
        return X - (origin if isinstance(origin, np.ndarray) else origin.toarray())
    row, n = sp.csr_array(origin.reshape(1, -1)).sorted_indices(), X.shape[0]
    return X - sp.csr_array((np.tile(row.data, n), np.tile(row.indices, n), row.nnz * np.arange(n + 1)), X.shape)


@jit
def _subtract(X: np.ndarray, centre: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(X)):
        for k in each(len(centre)):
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
        for k in each(start, start + size):
            word = (bits[k] + np.uint64(indices[k] if sparse else k - start)) * np.uint64(0x9E3779B97F4A7C15)
            word = (word ^ (word >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
            key += total(word ^ (word >> np.uint64(32)))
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
