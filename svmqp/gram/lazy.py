"""A Gram matrix that is never stored: blocks and products are computed when they are asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..compute.evaluate import Columns, Combinations, gains_from_symmetry, symmetric_product
from ..compute.points import Points, shifted
from ..kernels import Kernel
from ..support.checks import Matrix, require_symmetric
from .base import Gram, require_representable
from .cache import CACHE_BYTES, RowCache

_CACHED_WIDTH = 200  # multiplications an entry, above which a stored row repays its memory
_MERGED_SHARE = 0.03  # of rows that must repeat for merging them to pay


class LazyGram(Gram):
    """K for a kernel that is PSD by construction, in O(n·d) memory plus a bounded cache."""

    recomputes = True

    def __init__(self, kernel: Kernel, X: Matrix, origin: np.ndarray | None = None) -> None:
        self.kernel, self.X, self.origin = kernel, X, origin
        self.source, self.points = self._represent(shifted(X, origin))
        self.diagonal = self.source.diagonal_of(self.points)
        self.cost = self.points.width + 12
        self._largest = require_representable(self.diagonal, kernel)
        self._shared: list[Gram] | None = None

    def _represent(self, X: Matrix) -> tuple[Kernel, Points]:
        """The kernel and the points from which entries are computed."""
        if self.kernel.compiled.program is not None:
            return self.kernel, Points.fastest(without_empty_columns(X))
        require_symmetric(self.kernel(X[:: X.shape[0] // 256 + 1]))
        return self.kernel, Points(X)

    def block(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        room = {"room": CACHE_BYTES} if rows is columns else {}  # symmetry needs the columns in one piece
        return Columns(self.source.compiled, self.points, columns, **room).block(self.points, rows, out)

    def product(self, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return Columns(self.source.compiled, self.points, columns).dot(self.points, coef, rows)

    def values(self, points: np.ndarray, c: np.ndarray) -> np.ndarray:
        """Among the support vectors, each kernel value serves both its row and its column."""
        support = c.nonzero()[0]
        tiled = self.source.compiled.program is not None and self.factor is None
        if not tiled or not gains_from_symmetry(self.points, len(support)):
            return super().values(points, c)
        rest, values = np.flatnonzero(c == 0), np.empty(len(c))
        values[support] = symmetric_product(self.source.compiled, self.points, points[support], c[support])
        values[rest] = self.product(points[rest], points[support], c[support])
        return values

    def many_values(self, points: np.ndarray, c: np.ndarray) -> np.ndarray:
        if self.factor is not None:
            return super().many_values(points, c)
        support = np.flatnonzero(c.any(axis=0))
        columns = Columns(self.source.compiled, self.points, points[support])
        return Combinations(columns, sp.csc_array(c[:, support])).at(self.points, points).T

    def magnitude(self, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return Columns(self.source.compiled.absolute(), self.points, columns).dot(self.points, np.abs(coef), rows)

    @cached_property
    def copies(self) -> np.ndarray | None:  # type: ignore[override]
        if self.n < 1000 or self.points.width > _CACHED_WIDTH:  # few rows, or too wide to repeat
            return None
        first = self.points.first_copies()
        return first if np.count_nonzero(first != np.arange(self.n)) > _MERGED_SHARE * self.n else None

    def rough(self, rows: np.ndarray) -> Gram:
        single = self.single
        if single is self or self.points.width * (1 + self.points.sparse) < _CACHED_WIDTH:  # sparse ones pack slowly
            return single
        if self._shared is None or 2 * len(rows) < self.n:
            return RowCache(single, rows)
        if not self._shared:
            self._shared.append(RowCache(single, np.arange(self.n)))
        return self._shared[0]

    @contextmanager
    def sharing(self) -> Iterator[None]:
        outer = self._shared
        self._shared = [] if outer is None else outer
        try:
            yield
        finally:
            self._shared = outer

    @property
    def fits_float32(self) -> bool:
        return 1e-12 < self._largest < 1e12

    @cached_property
    def single(self) -> "LazyGram":
        """This Gram in float32, if its numbers fit well inside that range."""
        program, points = self.source.compiled.program, self.points
        if program is None or not self.fits_float32:
            return self
        sizes = np.abs(program.constants[program.constants != 0])
        if not np.all((sizes > 1e-24) & (sizes < 1e24)):
            return self
        if self.source.linear_part == 0 and not points.sparse:
            single = Points.single(points.X, points.X[:: self.n // 256 + 1].mean(axis=0))
        else:
            single = Points(points.X, np.float32)
        values = single.flat[0]
        return _Float32Gram(self, single) if not len(values) or max(values.max(), -values.min()) < 1e12 else self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("single", "matrix")} | {
            "_shared": None
        }


class _Float32Gram(LazyGram):
    dtype = np.float32
    copies = None

    def __init__(self, parent: LazyGram, points: Points) -> None:
        self.kernel, self.source, self.diagonal = parent.kernel, parent.source, parent.diagonal
        self.points, self._parent, self.cost = points, parent, parent.cost / 2

    @property
    def exact(self) -> Gram:
        return self._parent


def without_empty_columns(X: Matrix) -> Matrix:
    """Sparse X with only the columns that it uses, if most are empty, as they are for hashed features."""
    if isinstance(X, np.ndarray) or X.shape[1] < 4 * X.nnz + 1000:
        return X
    used, indices = np.unique(X.indices, return_inverse=True)
    return sp.csr_array((X.data, indices, X.indptr), (X.shape[0], max(len(used), 1)))
