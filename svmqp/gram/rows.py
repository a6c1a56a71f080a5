"""Blocks and products from stored rows of a Gram matrix."""

import numpy as np

from ..compute.costs import SUMMED_ENTRIES
from ..compute.jit import jit
from ..compute.simd import each, prefetch
from ..compute.threads import in_slices, share, thread_count

Array = np.ndarray


def read_block(K: Array, rows: Array, columns: Array, out: Array | None = None) -> Array:
    """K[rows][:, columns], in `out` if that is given. Where a row is negative, `out` is left as it is."""
    block = np.empty((len(rows), len(columns))) if out is None else out
    in_slices(lambda part: _copy(K, rows[part], columns, block[part]), len(rows), len(rows) * len(columns))
    return block[:, : len(columns)]


def add_rows(K: Array, width: int, rows: Array, coef: Array) -> Array:
    """coef @ K[rows, :width], in float64. Threads share out the columns, so their number changes no digit."""
    flat, coef, sums = K.ravel(), np.asarray(coef, float), np.zeros(width)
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
            row, coming = K[rows[i]], rows[min(i + 1, len(rows) - 1)] * K.shape[1]
            for j in each(len(columns)):
                prefetch(K, coming + columns[j])
                out[i, j] = row[np.uintp(columns[j])]


@jit
def _add(K: Array, pitch: int, left: int, rows: Array, coef: Array, sums: Array) -> None:
    """Four rows go together, which keeps up with the memory. The last stands in for missing ones, with no weight."""
    last = len(rows) - 1
    for i in range(0, len(rows), 4):
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        a, b, c, d = rows[i] * pitch + left, rows[j] * pitch + left, rows[k] * pitch + left, rows[m] * pitch + left
        s, t, u, v = coef[i], coef[j] * (j > i), coef[k] * (k > j), coef[m] * (m > k)
        for at in each(len(sums)):
            first = s * K[np.uintp(a + at)] + t * K[np.uintp(b + at)]
            sums[at] += first + (u * K[np.uintp(c + at)] + v * K[np.uintp(d + at)])
