"""Stored kernel rows, for data so wide that reading an entry beats computing it."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..compute.evaluate import empty_block
from .operator import Operator, Wrapper
from .room import Room
from .rows import add_rows, read_block

Array = np.ndarray

_WORTH_READING = 0.7  # the share of a symmetric block's rows that must be stored, since computing it takes only half
_NARROW = 0.3  # a product for less than this share of the points gets shorter rows of its own
_OUTER_SHARE = 3 / 4  # of the room; the rest is for those shorter rows


class Cached(Wrapper):
    """The source, with a `RowCache` for each search. The proof computes its entries anew, in float64."""

    def __init__(self, source: Operator, room: Room) -> None:
        super().__init__(source)
        self.room = room
        self._shared: list[RowCache] | None = None

    def rough(self, rows: Array) -> Operator:
        single = self.source.rough(rows)
        if single is self.source:
            return self
        if self._shared is None or 2 * len(rows) < self.n:
            return RowCache(single, rows, self.room)
        if not self._shared:
            self._shared.append(RowCache(single, np.arange(self.n), self.room))
        return self._shared[0]

    @contextmanager
    def sharing(self) -> Iterator[None]:
        outer = self._shared
        self._shared = [] if outer is None else outer
        try:
            yield
        finally:
            self._shared = outer

    def __reduce__(self) -> tuple[type, tuple[Operator, Room]]:
        return Cached, (self.source, self.room)


class RowCache(Wrapper):
    """The source's rows over a set of points, stored as they are first used, until the room is full.

    Nothing is evicted: a point that moves once tends to move again, so the first rows are as good as any.
    While the driver works among few points, an inner cache stores rows over those alone.
    """

    def __init__(self, source: Operator, points: Array, room: Room, outer: "RowCache | None" = None) -> None:
        super().__init__(source)
        self.points, self.room, self.recomputes = points, room, False
        self.cost = source.cost / 2  # about half of a block's rows are found here
        self.place = np.full(source.n, -1)
        self.place[points] = np.arange(len(points))
        share = 1 - _OUTER_SHARE if outer else _OUTER_SHARE
        self.shelf = room.shelf(source.n, len(points), len(points), source.dtype, share)
        self._compute = source.rows_over(points)
        self._outer = outer and weakref.proxy(outer)  # a cycle would keep the rows alive after the solve
        self._inner: RowCache | None = None
        self._lock = threading.Lock()

    @property
    def exact(self) -> Operator:
        return self.source.exact

    rows_over, values, many_values = Operator.rows_over, Operator.values, Operator.many_values

    def _covering(self, points: Array) -> "RowCache | None":
        inner = self._inner
        return inner if inner is not None and inner.place[points].min(initial=0) >= 0 else None

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        if (inner := self._covering(columns)) is not None:
            return inner.block(rows, columns, out)
        if 3 * len(columns) > len(self.points):  # whole rows cost little more, and most will be wanted next
            self._fill(rows)
        known = (self.shelf.slot[rows] >= 0) | self._is_outside(rows)
        if rows is columns and known.mean() < _WORTH_READING:
            return self.source.block(rows, columns, out)
        K = empty_block(len(rows), len(columns), self.dtype) if out is None else out
        if len(missing := self._read(rows, columns, K)):
            K[missing, : len(columns)] = self.source.block(rows[missing], columns)
        return K[:, : len(columns)]

    def _is_outside(self, rows: Array) -> Array:
        """Whether the outer cache holds each row."""
        return np.zeros(len(rows), bool) if self._outer is None else self._outer.shelf.slot[rows] >= 0

    def _read(self, rows: Array, columns: Array, out: Array) -> Array:
        """Copy what is stored, here or outside, and return the places of the other rows."""
        slots = self.shelf.slot[rows]
        read_block(self.shelf.rows, slots, self.place[columns], out)
        if self._outer is None:
            return np.flatnonzero(slots < 0)
        outside = np.where(slots < 0, self._outer.shelf.slot[rows], -1)
        read_block(self._outer.shelf.rows, outside, self._outer.place[columns], out)
        return np.flatnonzero((slots < 0) & (outside < 0))

    def _fill(self, wanted: Array) -> None:
        with self._lock:
            new = self.shelf.admitted(wanted)
            is_outside = self._is_outside(new)
            if len(copied := new[is_outside]):
                self._read(copied, self.points, self.shelf.next_rows(len(copied)))
                self.shelf.enter(copied)
            if len(computed := new[~is_outside]):
                self._compute(computed, self.shelf.next_rows(len(computed)))
                self.shelf.enter(computed)

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        is_narrow = self._outer is None and 0 < len(rows) < _NARROW * len(self.points)
        if is_narrow and self.shelf.slot[columns].min(initial=0) < 0:
            if (inner := self._covering(rows)) is None:
                self._inner = None  # so that its room is free for the next
                inner = self._inner = RowCache(self.source, rows, self.room, self)
            return inner.product(rows, columns, coef)
        self._fill(columns)
        slots = self.shelf.slot[columns]
        stored = slots >= 0
        sums = add_rows(self.shelf.rows, len(self.points), slots[stored], coef[stored])[self.place[rows]]
        return sums if stored.all() else sums + self.source.product(rows, columns[~stored], coef[~stored])
