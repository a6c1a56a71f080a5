"""The memory that a Gram matrix may spend on kernel values which it could compute again."""

import threading
import weakref

import numpy as np

from ..compute.evaluate import empty_block, padded
from ..support.memory import affordable, memory_at_hand

Array = np.ndarray

_SHARE = 1 / 4  # of the memory at hand, for one cache when the user has set no limit
_WATCHED_BYTES = 1 << 26  # by which a cache grows between two looks at the memory at hand


class Room:
    """The bytes for all the caches of one Gram matrix together: the user's `limit`, or else the `usual` amount.

    Neither is granted unless it is at hand.
    """

    def __init__(self, usual: float = np.inf, limit: float | None = None) -> None:
        self.usual, self.limit = usual, limit
        self._shelves: list[weakref.ref[Shelf]] = []
        self._lock = threading.Lock()

    @property
    def total(self) -> float:
        return self.usual if self.limit is None else self.limit

    def granted(self, size: float) -> int:
        """As much of `size` bytes as one more cache may take."""
        taken = sum(shelf.rows.nbytes for each in self._shelves if (shelf := each()) is not None)
        return affordable(max(0, min(size, self.total - taken)), _SHARE if self.limit is None else 3 * _SHARE)

    def shelf(self, n: int, height: int, width: int, dtype: type[np.floating], share: float = 1) -> "Shelf":
        """Space for up to `height` rows that belong to any of n points, within a `share` of the total."""
        row_bytes = padded(width, dtype) * np.dtype(dtype).itemsize
        with self._lock:
            size = self.granted(min(height * row_bytes, share * self.total))
            shelf = Shelf(n, empty_block(size // row_bytes, width, dtype))
            self._shelves = [*(each for each in self._shelves if each() is not None), weakref.ref(shelf)]
        return shelf

    def __reduce__(self) -> tuple[type, tuple[float, float | None]]:
        return Room, (self.usual, self.limit)


class Shelf:
    """Kernel rows in the order of their arrival; `slot` is each point's row there, or −1.

    Memory is taken only as rows are written. Other processes may be filling shelves too, so this one stops growing
    once half of the memory that was at hand has gone.
    """

    def __init__(self, n: int, rows: Array) -> None:
        self.rows, self.slot, self.used = rows, np.full(n, -1), 0
        self._reserve = memory_at_hand() // 2 if rows.nbytes > _WATCHED_BYTES else 0
        self._open = min(len(rows), _WATCHED_BYTES // max(rows[:1].nbytes, 1))

    def admitted(self, wanted: Array) -> Array:
        """Those of the wanted points that have no row yet, as far as there is space for them."""
        new = np.unique(wanted[self.slot[wanted] < 0])[: len(self.rows) - self.used]
        if self.used + len(new) > self._open:
            row_bytes = self.rows[0].nbytes
            spare = min(memory_at_hand() - self._reserve, len(new) * row_bytes + _WATCHED_BYTES)
            self._open = self.used + max(spare, 0) // row_bytes
            if spare < len(new) * row_bytes:
                self.rows = self.rows[: self._open]
        return new[: self._open - self.used]

    def next_rows(self, count: int) -> Array:
        """Where the next rows are to be written."""
        return self.rows[self.used : self.used + count]

    def enter(self, points: Array) -> None:
        """Record that `next_rows` now holds the rows of these points."""
        self.slot[points] = np.arange(self.used, self.used + len(points))
        self.used += len(points)
