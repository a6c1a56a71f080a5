"""Restates a kernel on strings or on chosen columns as one that the tiles evaluate whole, on matrices."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..support.checks import Matrix
from ..support.items import Data
from .base import Kernel, Normalized, OnColumns, Product, Scaled, Sum, side_by_side
from .catalog import Linear, Precomputed
from .strings import Spectrum


class Tiled(NamedTuple):
    """A kernel with a compiled program, and a matrix in place of each set of points."""

    kernel: Kernel
    sets: list[Matrix]


def as_tiled(kernel: Kernel, *sets: Data) -> Tiled | None:
    """The same kernel values among the sets of checked points, or None if no single program gives them."""
    if kernel.compiled.program is not None:
        return Tiled(kernel, list(sets))
    match kernel:
        case Spectrum():
            return Tiled(Linear(), kernel.counts(*sets))
        case OnColumns():
            return as_tiled(kernel.kernel, *map(kernel.select, sets))
        case Scaled() if inner := as_tiled(kernel.kernel, *sets):
            return Tiled(replace(kernel, kernel=inner.kernel), inner.sets)
        case Normalized() if inner := as_tiled(kernel.kernel, *sets):
            return _normalized(inner)
        case Sum() | Product():
            parts = [as_tiled(part, *(kernel.for_part(part, each) for each in sets)) for part in kernel.parts()]
            return None if parts[0] is None or parts[1] is None else _combined(kernel, parts[0], parts[1])
    return None


def _normalized(inner: Tiled) -> Tiled:
    kernel = Normalized(inner.kernel)
    scales = [kernel.scales(X) for X in inner.sets]  # which also checks that k(x, x) has a root
    if not is_linear(inner.kernel):
        return Tiled(kernel, inner.sets)
    return Tiled(inner.kernel, [_rows_times(X, scale) for X, scale in zip(inner.sets, scales)])


def _rows_times(X: Matrix, scale: np.ndarray) -> Matrix:
    if isinstance(X, np.ndarray):
        return X * scale[:, None]
    return sp.csr_array((X.data * np.repeat(scale, np.diff(X.indptr)), X.indices, X.indptr), X.shape)


def _combined(kernel: Sum | Product, left: Tiled, right: Tiled) -> Tiled | None:
    if all(map(_equal, left.sets, right.sets)):
        return Tiled(type(kernel)(left.kernel, right.kernel), left.sets)
    if isinstance(kernel, Product) or not is_linear(left.kernel) or not is_linear(right.kernel):
        return None
    features = [[left.kernel._features(X), right.kernel._features(Z)] for X, Z in zip(left.sets, right.sets)]
    return Tiled(Linear(), [side_by_side(*pair) for pair in features])


def _equal(X: Matrix, Z: Matrix) -> bool:
    if X.shape != Z.shape or type(X) is not type(Z):
        return False
    return np.array_equal(X, Z) if isinstance(X, np.ndarray) else not (X != Z).nnz


def is_linear(kernel: Kernel) -> bool:
    """Whether the kernel's formula is a multiple of x·z."""
    return isinstance(kernel, Precomputed) or (kernel.linear_part is not None and bool(kernel.feature_count(1)))
