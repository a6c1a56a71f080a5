"""Stored kernel rows, for data so wide that reading an entry beats computing it."""

import threading
import weakref
from typing import Any

import numpy as np

from ..compute.evaluate import Columns, empty_block
from .base import Gram
from .rows import add_rows, read_block

CACHE_BYTES = 400_000_000
"""The most that the stored rows of one solve take."""

_WORTH_READING = 0.7  # the share of a symmetric block's rows that must be stored, since computing it takes only half
_NARROW = 0.3  # a product for less than this share of the points gets shorter rows of its own


class RowCache(Gram):
    """Rows of a lazy Gram matrix over a set of points, stored as they are first used, until the room is full.

    Nothing is evicted: a point that moves once tends to move again, so the first rows are as good as any.
    While the driver works among few points, an inner cache stores rows over those alone.
    """

    def __init__(self, source: Any, points: np.ndarray, outer: "RowCache | None" = None) -> None:
        self.source, self.points = source, points
        self.kernel, self.diagonal, self.dtype = source.kernel, source.diagonal, source.dtype
        self.cost = source.cost / 2  # about half of a block's rows are found here
        self.place, self.slot = np.full(source.n, -1), np.full(source.n, -1)
        self.place[points] = np.arange(len(points))
        room = CACHE_BYTES // 4 * (3 if outer is None else 1)
        self.store = empty_block(min(room // (4 * len(points)), len(points)), len(points), source.dtype)
        self.used = 0
        self._columns = Columns(source.source.compiled, source.points, points, room)
        self._outer = outer and weakref.proxy(outer)  # a cycle would keep the rows alive after the solve
        self._inner: RowCache | None = None
        self._lock = threading.Lock()

    @property
    def exact(self) -> Gram:
        return self.source.exact

    def _covering(self, points: np.ndarray) -> "RowCache | None":
        inner = self._inner
        return inner if inner is not None and inner.place[points].min(initial=0) >= 0 else None

    def block(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        if (inner := self._covering(columns)) is not None:
            return inner.block(rows, columns, out)
        if 3 * len(columns) > len(self.points):  # whole rows cost little more, and most will be wanted next
            self._fill(rows)
        known = (self.slot[rows] >= 0) | (self._outer is not None and self._outer.slot[rows] >= 0)
        if rows is columns and known.mean() < _WORTH_READING:
            return self.source.block(rows, columns, out)
        K = empty_block(len(rows), len(columns), self.dtype) if out is None else out
        if len(missing := self._read(rows, columns, K)):
            K[missing, : len(columns)] = self.source.block(rows[missing], columns)
        return K[:, : len(columns)]

    def _read(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Copy what is stored, here or outside, and return the places of the other rows."""
        slots = self.slot[rows]
        read_block(self.store, slots, self.place[columns], out)
        if self._outer is None:
            return np.flatnonzero(slots < 0)
        outside = np.where(slots < 0, self._outer.slot[rows], -1)
        read_block(self._outer.store, outside, self._outer.place[columns], out)
        return np.flatnonzero((slots < 0) & (outside < 0))

    def _fill(self, wanted: np.ndarray) -> None:
        with self._lock:
            new = np.unique(wanted[self.slot[wanted] < 0])[: len(self.store) - self.used]
            known = np.zeros(len(new), bool) if self._outer is None else self._outer.slot[new] >= 0
            for rows, read in (new[known], True), (new[~known], False):
                target = self.store[self.used : self.used + len(rows)]
                if read:
                    self._read(rows, self.points, target)
                elif len(rows):
                    self._columns.block(self.source.points, rows, target)
                self.slot[rows] = np.arange(self.used, self.used + len(rows))
                self.used += len(rows)

    def product(self, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        if self._outer is None and 0 < len(rows) < _NARROW * len(self.points) and self.slot[columns].min(initial=0) < 0:
            inner = self._inner = self._covering(rows) or RowCache(self.source, rows, self)
            return inner.product(rows, columns, coef)
        self._fill(columns)
        slots = self.slot[columns]
        stored = slots >= 0
        sums = add_rows(self.store, len(self.points), slots[stored], coef[stored])[self.place[rows]]
        return sums if stored.all() else sums + self.source.product(rows, columns[~stored], coef[~stored])

    def magnitude(self, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return self.source.magnitude(rows, columns, coef)
