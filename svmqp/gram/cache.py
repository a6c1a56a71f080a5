"""Stored kernel rows, for data so wide that reading an entry beats computing it."""

import threading

import numpy as np

from ..kernels.evaluate import empty_block
from ..machine.jit import jit
from ..machine.simd import lanes, load, spread, store
from ..machine.threads import share, thread_count
from .base import Gram

CACHE_BYTES = 400_000_000
"""The most that the stored rows of one solve take."""


class RowCache(Gram):
    """Rows of a Gram matrix over a set of points, stored as they are first used, until the room is full.

    Nothing is evicted: a point that moves once tends to move again, so the first rows are as good as any.
    """

    def __init__(self, source: Gram, points: np.ndarray) -> None:
        self.source, self.points = source, points
        self.kernel, self.diagonal, self.dtype = source.kernel, source.diagonal, source.dtype
        self.place = np.zeros(source.n, np.int64)
        self.place[points] = np.arange(len(points))
        self.slot = np.full(source.n, -1)
        room = CACHE_BYTES // (4 * len(points))
        self.store = empty_block(min(room, len(points)), len(points), source.dtype)
        self.used = 0
        self._lock = threading.Lock()

    @property
    def exact(self) -> Gram:
        return self.source.exact

    def block(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        K = empty_block(len(rows), len(columns), self.dtype) if out is None else out
        slots = self.slot[rows]
        _gather(self.store, slots, self.place[columns], K)
        if len(missing := np.flatnonzero(slots < 0)):
            K[missing, : len(columns)] = self.source.block(rows[missing], columns)
        return K[:, : len(columns)]

    def product(self, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        with self._lock:
            new = np.unique(columns[self.slot[columns] < 0])[: len(self.store) - self.used]
            if len(new):
                self.source.block(new, self.points, self.store[self.used : self.used + len(new)])
                self.slot[new] = np.arange(self.used, self.used + len(new))
                self.used += len(new)
        slots = self.slot[columns]
        stored = slots >= 0
        parts = np.array_split(np.flatnonzero(stored), thread_count() if len(columns) > 64 else 1)
        sums = sum(share(lambda part: self._combine(slots[part], coef[part]), parts), np.zeros(1))[self.place[rows]]
        return sums if stored.all() else sums + self.source.product(rows, columns[~stored], coef[~stored])

    def _combine(self, slots: np.ndarray, coef: np.ndarray) -> np.ndarray:
        sums = np.zeros(self.store.shape[1], self.dtype)
        _add_rows(self.store, slots, coef.astype(self.dtype), sums)
        return sums

    def magnitude(self, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return self.source.magnitude(rows, columns, coef)


@jit
def _gather(rows: np.ndarray, slots: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(slots)):
        if slots[i] >= 0:
            row = rows[slots[i]]
            for j in range(len(places)):
                out[i, j] = row[np.uintp(places[j])]


@jit
def _add_rows(rows: np.ndarray, slots: np.ndarray, coef: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(slots)):
        weight, start = spread(coef, i), slots[i] * len(sums)
        for at in range(0, len(sums), lanes(sums)):
            store(sums, at, load(sums, at) + weight * load(rows, start + at))
