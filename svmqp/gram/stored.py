"""A Gram matrix that is read from memory."""

from contextlib import AbstractContextManager, nullcontext
from copy import copy

import numpy as np

from ..compute.blocks import empty_block, staggered
from ..compute.costs import READ_COST
from ..kernels.base import in_bands
from .operator import Operator, Wrapper
from .rows import add_rows, read_block
from .single import Float32, fits_float32

Array = np.ndarray


class Explicit(Operator):
    """K as a given symmetric array."""

    def __init__(self, K: Array) -> None:
        self.K, self.diagonal = K, np.maximum(K.diagonal(), 0)

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        return read_block(self.K, rows, columns, out)

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        return add_rows(self.K, self.n, columns, coef)[rows]

    def magnitude(self, rows: Array, columns: Array, coef: Array) -> Array:
        return magnitude_by_blocks(self, rows, columns, coef)

    def rough(self, rows: Array) -> Operator:
        return Float32(self, self) if fits_float32(self.diagonal) else self


def magnitude_by_blocks(gram: Operator, rows: Array, columns: Array, coef: Array) -> Array:
    """`Operator.magnitude` from the entries themselves, in bounded memory."""
    sums = np.zeros(len(rows))
    for band, block in in_bands(gram.block, columns, rows):
        sums += np.abs(coef[band]) @ np.abs(block)
    return sums


class Stored(Wrapper):
    """The source's entries, computed whole on first use. By symmetry that costs about what the proof alone would."""

    def __init__(self, source: Operator) -> None:
        super().__init__(source)
        self.cost, self.recomputes = READ_COST, False
        self._entries: Array | None = None

    @property
    def entries(self) -> Array:
        if self._entries is None:  # Python 3.11's `cached_property` would let one thread at a time do this
            everything, entries = np.arange(self.n), empty_block(self.n, staggered(self.n, np.float64), np.float64)
            self.source.block(everything, everything, entries)
            self._entries = entries
        return self._entries

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        return read_block(self.entries, rows, columns, out)

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        return add_rows(self.entries, self.n, columns, coef)[rows]

    rows_over, values, many_values = Operator.rows_over, Operator.values, Operator.many_values

    def rough(self, rows: Array) -> Operator:
        return Float32(self, self) if fits_float32(self.diagonal) else self

    def sharing(self) -> AbstractContextManager[None]:
        _ = self.entries  # on all threads now, rather than by each of them later
        return nullcontext()

    def __reduce__(self) -> tuple[object, tuple[Operator]]:
        """It travels as its source: a worker that gets one pair of classes needs few of the entries."""
        return copy, (self.source,)
