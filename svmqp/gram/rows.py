"""Blocks and products from stored rows of a Gram matrix."""

import numpy as np

from ..compute.costs import SUMMED_ENTRIES
from ..compute.jit import jit
from ..compute.simd import add_scaled, aligned, each
from ..compute.threads import in_slices, share, thread_count

Array = np.ndarray

_RUN = 16  # rows that are summed in their own precision: a long float32 sum errs more than its terms do


def read_block(K: Array, rows: Array, columns: Array, out: Array | None = None) -> Array:
    """K[rows][:, columns], in `out` if that is given. Where a row is negative, `out` is left as it is."""
    block = np.empty((len(rows), len(columns))) if out is None else out
    in_slices(lambda part: _copy(K, rows[part], columns, block[part]), len(rows), len(rows) * len(columns))
    return block[:, : len(columns)]


def add_rows(K: Array, width: int, rows: Array, coef: Array) -> Array:
    """coef @ K[rows, :width], in float64. Threads share out the columns, so their number changes no digit."""
    flat, coef, sums = K.ravel(), coef.astype(K.dtype), np.zeros(width)
    if len(rows) * width < 2 * SUMMED_ENTRIES or (threads := thread_count()) == 1:
        _add(flat, K.shape[1], 0, rows, coef, sums)
        return sums
    strip = -(-width // (64 * min(threads, len(rows) * width // SUMMED_ENTRIES))) * 64
    share(lambda left: _add(flat, K.shape[1], left, rows, coef, sums[left : left + strip]), range(0, width, strip))
    return sums


@jit
def _copy(K: Array, rows: Array, columns: Array, out: Array) -> None:
    for i in range(len(rows)):
        if rows[i] >= 0:
            row = K[rows[i]]
            for j in each(len(columns)):
                out[i, j] = row[np.uintp(columns[j])]


@jit
def _add(K: Array, pitch: int, left: int, rows: Array, coef: Array, sums: Array) -> None:
    width = len(sums)
    run = aligned(width, K)
    for k in each(width):
        run[k] = 0
    for first in range(0, len(rows), _RUN):
        for i in range(first, min(first + _RUN, len(rows))):
            add_scaled(run, 0, coef[i], K, rows[i] * pitch + left, width)
        for k in each(width):
            sums[k], run[k] = sums[k] + run[k], 0
