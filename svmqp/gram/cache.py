"""Stored kernel rows, for data so wide that reading an entry beats computing it."""

import threading
import weakref
from typing import Any

import numpy as np

from ..kernels.evaluate import Columns, empty_block
from ..machine.jit import jit
from ..machine.simd import aligned, filled, lanes, load, spread, store
from ..machine.threads import in_slices, share
from .base import Gram

CACHE_BYTES = 400_000_000
"""The most that the stored rows of one solve take."""

_RUN = 16
_FEW = 2000  # points whose rows are all stored at once; by symmetry that costs what half of them would
_NARROW = 0.4  # a product for less than this share of the points gets shorter rows of its own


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
        if (
            3 * len(columns) > len(self.points) or len(self.points) <= _FEW
        ):  # whole rows cost little more, and most will be wanted next
            self._fill(rows)
        K = empty_block(len(rows), len(columns), self.dtype) if out is None else out
        if len(missing := self._read(rows, columns, K)):
            K[missing, : len(columns)] = self.source.block(rows[missing], columns)
        return K[:, : len(columns)]

    def _read(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Copy what is stored, here or outside, and return the places of the other rows."""
        slots = self.slot[rows]
        _gather(self.store, slots, self.place[columns], out)
        if self._outer is None:
            return np.flatnonzero(slots < 0)
        outside = np.where(slots < 0, self._outer.slot[rows], -1)
        _gather(self._outer.store, outside, self._outer.place[columns], out)
        return np.flatnonzero((slots < 0) & (outside < 0))

    def _fill(self, wanted: np.ndarray) -> None:
        with self._lock:
            if not self.used and self._outer is None and len(self.points) <= _FEW:
                self._columns.block(self.source.points, self.points, self.store)
                self.slot, self.used = self.place, len(self.points)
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
        parts = np.array_split(np.flatnonzero(stored), 2 if len(columns) * len(self.points) > 500_000 else 1)
        sums = sum(share(lambda part: self._combine(slots[part], coef[part]), parts), np.zeros(1))[self.place[rows]]
        return sums if stored.all() else sums + self.source.product(rows, columns[~stored], coef[~stored])

    def _combine(self, slots: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return _add_rows(self.store, slots, coef.astype(self.dtype))[: len(self.points)]

    def magnitude(self, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return self.source.magnitude(rows, columns, coef)


def _gather(rows: np.ndarray, slots: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    """out[i] = rows[slots[i], places], where slots[i] is not negative."""
    in_slices(lambda part: _copy(rows, slots[part], places, out[part]), len(slots), len(slots) * len(places))


@jit
def _copy(rows: np.ndarray, slots: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(slots)):
        if slots[i] >= 0:
            row = rows[slots[i]]
            for j in range(len(places)):
                out[i, j] = row[np.uintp(places[j])]


@jit
def _add_rows(rows: np.ndarray, slots: np.ndarray, coef: np.ndarray) -> np.ndarray:
    """coef @ rows[slots], in float64 but for short runs: a long float32 sum errs more than its terms do."""
    width = rows.shape[1]
    sums, run = np.zeros(width), aligned(width, coef)
    for first in range(0, len(slots), _RUN):
        for at in range(0, width, lanes(run)):
            store(run, at, filled(run, 0))
        for i in range(first, min(first + _RUN, len(slots))):
            weight, start = spread(coef, i), slots[i] * width
            for at in range(0, width, lanes(run)):
                store(run, at, load(run, at) + weight * load(rows, start + at))
        for k in range(width):
            sums[k] += run[k]
    return sums
