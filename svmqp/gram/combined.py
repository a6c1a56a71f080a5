"""The sum or product of two Gram matrices whose kernels read different features, each evaluated by the tiles."""

from functools import cached_property

import numpy as np

from ..compute.blocks import empty_block
from ..compute.costs import READ_COST
from .lazy import Computed
from .operator import Operator
from .rows import add_rows
from .single import Float32, fits_float32
from .stored import magnitude_by_blocks

Array = np.ndarray

_BAND_ENTRIES = 1 << 19  # of the two blocks that are multiplied at a time, which stay in the last cache


class Combined(Operator):
    """`operation`(left, right), entry by entry. The operation is `np.add` or `np.multiply`."""

    recomputes = True

    def __init__(self, operation: np.ufunc, left: "Computed | Combined", right: "Computed | Combined") -> None:
        self.operation, self.left, self.right, self.dtype = operation, left, right, left.dtype
        self.diagonal = operation(left.diagonal, right.diagonal)
        self.cost = left.cost + right.cost + READ_COST

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        K = self.left.block(rows, columns, out)
        return self.operation(K, self.right.block(rows, columns), out=K)

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        if self.operation is np.add:
            return self.left.product(rows, columns, coef) + self.right.product(rows, columns, coef)
        sums, height = np.zeros(len(rows)), min(len(columns), max(64, _BAND_ENTRIES // max(len(rows), 1)))
        if not len(rows) or not height:
            return sums
        left, right = self.left.rows_over(rows), self.right.rows_over(rows)
        first, second = (empty_block(height, len(rows), self.dtype) for _ in range(2))
        for top in range(0, len(columns), height):
            band = columns[top : top + height]
            left(band, first[: len(band)])
            right(band, second[: len(band)])
            first[: len(band), : len(rows)] *= second[: len(band), : len(rows)]
            sums += add_rows(first, len(rows), np.arange(len(band)), coef[top : top + height])
        return sums

    def values(self, points: Array, c: Array) -> Array:
        if self.operation is np.add:
            return self.left.values(points, c) + self.right.values(points, c)
        return super().values(points, c)

    def magnitude(self, rows: Array, columns: Array, coef: Array) -> Array:
        if self.operation is np.add:
            return self.left.magnitude(rows, columns, coef) + self.right.magnitude(rows, columns, coef)
        return magnitude_by_blocks(self, rows, columns, coef)

    def rough(self, rows: Array) -> Operator:
        return self if self.single is None else Float32(self.single, self)

    @cached_property
    def single(self) -> "Combined | None":
        """The same in float32, if both parts and the result fit."""
        left, right = self.left.single, self.right.single
        if left is None or right is None or not fits_float32(self.diagonal):
            return None
        return Combined(self.operation, left, right)
