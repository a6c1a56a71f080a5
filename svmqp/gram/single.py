"""A float32 stand-in, in which the search runs twice as fast."""

import numpy as np

from ..compute.evaluate import empty_block
from .operator import Operator, Wrapper

Array = np.ndarray


def fits_float32(diagonal: Array) -> bool:
    """Whether the entries of a PSD matrix with this diagonal, and their squares, lie well inside float32's range."""
    return bool(1e-12 < diagonal.max() < 1e12)


class Float32(Wrapper):
    """The blocks of `source` in float32. It either computes in that precision, or is `exact` itself and is rounded."""

    copies = None

    def __init__(self, source: Operator, exact: Operator) -> None:
        super().__init__(source)
        self.dtype, self.factor, self._exact = np.float32, None, exact

    @property
    def exact(self) -> Operator:
        return self._exact

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        return self.source.block(
            rows, columns, empty_block(len(rows), len(columns), np.float32) if out is None else out
        )

    def rough(self, rows: Array) -> Operator:
        return self
