"""Lets sparse data cost memory by their entries, however wide they are. Hashed features leave most columns empty."""

import numpy as np
import scipy.sparse as sp

from ..support.checks import Matrix

Array = np.ndarray


def used_columns(X: Matrix) -> Array | None:
    """The columns that hold an entry, in order; or None if a number for each column costs no more than X does."""
    if isinstance(X, np.ndarray) or X.shape[1] < 4 * X.nnz + 1000:
        return None
    return np.unique(X.indices) if X.nnz else np.zeros(1, np.int64)


def renumbered(indices: Array, used: Array) -> Array:
    """Small numbers in the same order as the indices: 2p + 1 for `used[p]`, and even ones for any other column."""
    place = used.searchsorted(indices)
    return 2 * place + (used.take(place, mode="clip") == indices)


def on_columns(X: Matrix, used: Array | None) -> Matrix:
    """X[:, used], or X if that is None. scipy's own indexing takes memory by the width."""
    if used is None or isinstance(X, np.ndarray):
        return X if used is None else X[:, used]
    place, is_used = np.divmod(renumbered(X.indices, used), 2)
    kept = np.flatnonzero(is_used)
    return sp.csr_array((X.data[kept], place[kept], kept.searchsorted(X.indptr)), (X.shape[0], len(used)))
