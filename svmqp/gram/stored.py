"""A Gram matrix that is read from memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

import numpy as np

from ..compute.evaluate import empty_block
from .base import Gram
from .lazy import LazyGram
from .rows import add_rows, read_block

Array = np.ndarray


class StoredGram(LazyGram):
    """K for few points, computed whole on first use. By symmetry that costs about what the proof alone would."""

    recomputes = False

    def __init__(self, lazy: LazyGram) -> None:
        vars(self).update(vars(lazy))
        self._lazy, self.cost = lazy, Gram.cost
        self._entries: Array | None = None

    @property
    def entries(self) -> Array:
        if self._entries is None:
            everything, entries = np.arange(self.n), empty_block(self.n, self.n, np.float64)
            self._lazy.block(everything, everything, entries)
            self._entries = entries
        return self._entries

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        return read_block(self.entries, rows, columns, out)

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        return add_rows(self.entries, self.n, columns, coef)[rows]

    values, many_values = Gram.values, Gram.many_values

    def magnitude(self, rows: Array, columns: Array, coef: Array) -> Array:
        return self._lazy.magnitude(rows, columns, coef)

    def rough(self, rows: Array) -> Gram:
        return Rounded(self) if self.fits_float32 else self

    @contextmanager
    def sharing(self) -> Iterator[None]:
        _ = self.entries  # on all threads now, rather than by each of them later
        yield

    def __reduce__(self) -> tuple[Any, ...]:
        """It travels as the lazy Gram: a worker that gets one pair of classes needs few of the entries."""
        return copy, (self._lazy,)


class Rounded(Gram):
    """A stored Gram whose blocks come in float32, which SMO reads twice as fast."""

    dtype = np.float32

    def __init__(self, source: Gram) -> None:
        self.source, self.kernel, self.diagonal = source, source.kernel, source.diagonal

    @property
    def exact(self) -> Gram:
        return self.source

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        return self.source.block(
            rows, columns, empty_block(len(rows), len(columns), np.float32) if out is None else out
        )

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        return self.source.product(rows, columns, coef)

    def magnitude(self, rows: Array, columns: Array, coef: Array) -> Array:
        return self.source.magnitude(rows, columns, coef)
