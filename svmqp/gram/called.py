"""A Gram matrix whose entries come from calls to Python, and are too dear to be computed twice."""

import math
import threading
from functools import cached_property

import numpy as np

from ..compute.costs import CALLED_COST
from ..kernels import Kernel
from ..kernels.base import Entries, in_bands
from ..support.items import Data, Items
from .operator import Operator
from .room import Room, Shelf
from .rows import add_rows, read_block
from .stored import magnitude_by_blocks

Array = np.ndarray

_LEAST_GROUP, _LARGEST_GROUP = 32, 512  # points
_SQUARE_ENTRIES = 1 << 24  # of all the groups together, unless they are of the least size
_FEW_GROUPS = 8


def _group_count(X: Data) -> int:
    """A group costs its square at the start, and a call in each round.

    A function on a matrix is usually vectorised, with dear calls and cheap entries. On other data it is the reverse.
    """
    n = X.shape[0]
    size = n / 32 if isinstance(X, Items) else max(n / _FEW_GROUPS, 2 * _LEAST_GROUP)
    return math.ceil(n / max(min(size, _LARGEST_GROUP, _SQUARE_ENTRIES / n), _LEAST_GROUP))


class Called(Operator):
    """K for a PSD kernel that the tiles cannot evaluate. A row is computed on first use, and kept while there is room.

    A function gives k(x, x) only as part of a square. So the points are dealt into groups, and each group's square is
    computed at the start. A new row takes from these squares and from the earlier rows what they have.
    """

    cost, is_threadsafe = CALLED_COST, False

    def __init__(self, kernel: Kernel, X: Data, room: Room) -> None:
        self.kernel, self.X, self.room = kernel, X, room
        n = X.shape[0]
        self.groups = _group_count(X)
        members = [np.arange(group, n, self.groups) for group in range(self.groups)]
        self.squares = [self._entries(each, each) for each in members]
        self.diagonal = np.empty(n)
        for group, square in enumerate(self.squares):
            self.diagonal[group :: self.groups] = square.diagonal()
        self._lock = threading.Lock()

    @cached_property
    def _entries(self) -> Entries:
        return self.kernel.entries(self.X, self.X)

    @cached_property
    def _shelf(self) -> Shelf:
        return self.room.shelf(self.n, self.n, self.n, np.float64)

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        slots = self._slots(rows)
        K = read_block(self._shelf.rows, slots, columns, out)
        missing = np.flatnonzero(slots < 0)
        for band, block in in_bands(self._entries, rows[missing], columns):
            K[missing[band]] = block
        return K

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        slots = self._slots(columns)
        stored = slots >= 0
        sums = add_rows(self._shelf.rows, self.n, slots[stored], coef[stored])[rows]
        for band, block in in_bands(self._entries, rows, columns[~stored]):
            sums[band] += block @ coef[~stored]
        return sums

    def magnitude(self, rows: Array, columns: Array, coef: Array) -> Array:
        return magnitude_by_blocks(self, rows, columns, coef)

    def _slots(self, wanted: Array) -> Array:
        """Where each point's row is stored, after computing those that are new; −1 where there was no room."""
        with self._lock:
            shelf = self._shelf
            if len(new := shelf.admitted(wanted)):
                new = new[(new % self.groups).argsort(kind="stable")]
                target, known = shelf.next_rows(len(new)), np.flatnonzero(shelf.slot >= 0)
                for band, block in in_bands(lambda some, _: read_block(shelf.rows, shelf.slot[some], new), known, new):
                    target[:, known[band]] = block.T
                self._complete(new, np.flatnonzero(shelf.slot < 0), target)
                shelf.enter(new)
            return shelf.slot[wanted]

    def _complete(self, rows: Array, columns: Array, target: Array) -> None:
        """Write k(rows, columns) to those columns of `target`. The rows are among the columns, and sorted by group.

        Part by part, the rows take what they can from the earlier parts, by symmetry. Many groups make two parts,
        after one call for the columns of all other groups; so few calls have many columns to gather and check.
        """
        group = rows % self.groups
        present, starts = np.unique(group, return_index=True)
        if len(present) == 1 or len(present) > _FEW_GROUPS:
            is_inside = np.isin(columns % self.groups, present, kind="table")
            outside, columns = columns[~is_inside], columns[is_inside]
            for band, block in in_bands(self._entries, rows, outside):
                target[band, outside] = block
        if len(present) == 1:
            target[:, columns] = self.squares[group[0]][np.ix_(rows // self.groups, columns // self.groups)]
            return
        tops = starts.tolist() if len(present) <= _FEW_GROUPS else [0, starts[len(present) // 2]]
        for top, bottom in zip(tops, [*tops[1:], len(rows)]):
            part, earlier = slice(top, bottom), rows[:top]
            target[part, earlier] = target[:top, rows[part]].T
            self._complete(rows[part], np.setdiff1d(columns, earlier, assume_unique=True), target[part])

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("_entries", "_shelf", "_lock")}

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__ = state | {"_lock": threading.Lock()}
