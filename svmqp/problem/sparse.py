"""Operations on the sparse matrices of a derivation, each vectorised over all their rows."""

import numpy as np
import scipy.sparse as sp

from ..support.checks import EPS

Array = np.ndarray

ROUNDING = 16 * EPS
"""A sum that is below this share of its terms' sizes is zero but for rounding."""

_ROUNDS = 12


def matrix(values: Array | float, rows: Array, columns: Array, shape: tuple[int, int]) -> sp.csr_array:
    """The matrix with these values at these places, and no stored zeros. Values at one place add up."""
    M = sp.csr_array((np.broadcast_to(np.asarray(values, dtype=float), len(rows)), (rows, columns)), shape)
    M.eliminate_zeros()
    return M


def widened(M: sp.csr_array, width: int) -> sp.csr_array:
    """M followed by empty columns."""
    return sp.csr_array((M.data, M.indices, M.indptr), (M.shape[0], width))


def stack(parts: list[sp.csr_array], width: int) -> sp.csr_array:
    """The rows of all the parts, each widened to `width`."""
    return sp.vstack([sp.csr_array((0, width)), *(widened(part, width) for part in parts)], format="csr")


def row_of_entries(M: sp.csr_array) -> Array:
    """The row of each stored entry."""
    return np.repeat(np.arange(M.shape[0]), np.diff(M.indptr))


def rescaled(M: sp.csr_array, rows: Array | None = None, columns: Array | None = None) -> sp.csr_array:
    """M with each row, and each column, times its factor."""
    data = M.data if rows is None else M.data * rows[row_of_entries(M)]
    data = data if columns is None else data * columns[M.indices]
    result = sp.csr_array((data, M.indices, M.indptr), M.shape, copy=True)
    result.eliminate_zeros()
    return result


def largest(M: sp.csr_array) -> Array:
    """The largest absolute value in each row, which is 0 for an empty one."""
    sizes = np.zeros(M.shape[0])
    np.maximum.at(sizes, row_of_entries(M), np.abs(M.data))
    return sizes


def first_entries(M: sp.csr_array) -> tuple[Array, Array]:
    """The column and the value of each row's first entry. Both are 0 for an empty row."""
    M.sort_indices()
    at = np.where(np.diff(M.indptr) > 0, M.indptr[:-1], M.nnz)
    return np.append(M.indices, 0)[at], np.append(M.data, 0.0)[at]


def product(A: sp.csr_array, B: sp.csr_array) -> sp.csr_array:
    """AB, without the entries that cancel."""
    P = sp.csr_array(A @ B)
    if P.nnz < np.diff(B.indptr)[A.indices].sum():  # some entry is a sum
        P = sp.csr_array(P.multiply(abs(P) > ROUNDING * (abs(A) @ abs(B))))
        P.eliminate_zeros()
    P.sort_indices()
    return P


def affine(M: sp.sparray, x: Array, offset: Array) -> Array:
    """Mx + offset, with exact zeros where the terms cancel."""
    if not x.any():
        return offset
    M = sp.csr_array(M)
    values, terms, count = M @ x + offset, abs(M) @ np.abs(x) + np.abs(offset), np.diff(M.indptr)
    return np.where(np.abs(values) <= ROUNDING * np.sqrt(count) * terms, 0.0, values)


def disjoint(M: sp.csr_array, priority: Array | None = None) -> Array:
    """Rows that share no column, in rising order. A row of lower `priority` is chosen first."""
    count = M.shape[0]
    if np.bincount(M.indices).max(initial=0) <= 1:
        return np.arange(count)
    # Ties go in a scrambled order. In their own order, a chain of rows would give up only one in each round.
    scrambled = np.arange(count) * 0.6180339887498949 % 1
    rank = np.empty(count, int)
    rank[np.lexsort((scrambled, np.zeros(count) if priority is None else priority))] = np.arange(count)
    row, chosen, is_open = row_of_entries(M), np.zeros(count, bool), np.ones(count, bool)
    for _ in range(_ROUNDS):
        best, taken = np.full(M.shape[1], count), np.zeros(M.shape[1], bool)
        np.minimum.at(best, M.indices[is_open[row]], rank[row[is_open[row]]])
        wins = is_open & (np.bincount(row, best[M.indices] != rank[row], count) == 0)
        taken[M.indices[wins[row]]] = True
        chosen |= wins
        is_open &= ~wins & (np.bincount(row, taken[M.indices], count) == 0)
        if not is_open.any():
            break
    return np.flatnonzero(chosen)
