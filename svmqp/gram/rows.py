"""Blocks and products from stored rows of a Gram matrix."""

import numpy as np

from ..compute.jit import jit
from ..compute.simd import add_scaled, aligned
from ..compute.threads import in_slices, share

Array = np.ndarray

_RUN = 16  # rows that are summed in their own precision: a long float32 sum errs more than its terms do
_SHARED = 500_000  # entries


def read_block(K: Array, rows: Array, columns: Array, out: Array | None = None) -> Array:
    """K[rows][:, columns], in `out` if that is given. Where a row is negative, `out` is left as it is."""
    block = np.empty((len(rows), len(columns))) if out is None else out
    in_slices(lambda part: _copy(K, rows[part], columns, block[part]), len(rows), len(rows) * len(columns))
    return block[:, : len(columns)]


def add_rows(K: Array, width: int, rows: Array, coef: Array) -> Array:
    """coef @ K[rows, :width], in float64."""
    flat, coef, half = K.ravel(), coef.astype(K.dtype), len(rows) // 2
    parts = [slice(half), slice(half, None)] if len(rows) * width > _SHARED else [slice(None)]
    return sum(share(lambda part: _add(flat, K.shape[1], width, rows[part], coef[part]), parts), np.zeros(1))


@jit
def _copy(K: Array, rows: Array, columns: Array, out: Array) -> None:
    for i in range(len(rows)):
        if rows[i] >= 0:
            row = K[rows[i]]
            for j in range(len(columns)):
                out[i, j] = row[np.uintp(columns[j])]


@jit
def _add(K: Array, pitch: int, width: int, rows: Array, coef: Array) -> Array:
    sums, run = np.zeros(width), aligned(width, K)
    for k in range(width):
        run[k] = 0
    for first in range(0, len(rows), _RUN):
        for i in range(first, min(first + _RUN, len(rows))):
            add_scaled(run, 0, coef[i], K, rows[i] * pitch, width)
        for k in range(width):
            sums[k], run[k] = sums[k] + run[k], 0
    return sums
