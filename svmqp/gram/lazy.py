"""A Gram matrix that is never stored: the tiles compute blocks and products when they are asked for."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import scipy.sparse as sp

from ..compute.columns import on_columns, used_columns
from ..compute.costs import CACHED_WIDTH, ENTRY_WORK, MERGED_FROM, MERGED_SHARE
from ..compute.demand import Supply
from ..compute.evaluate import Columns, Combinations, gains_from_symmetry, symmetric_product
from ..compute.jit import compiles
from ..compute.points import Points
from ..kernels import Kernel, Normalized
from ..support.checks import Matrix
from ..support.memory import affordable
from .operator import Operator
from .single import Float32, fits_float32

Array = np.ndarray

_PACKED_BYTES = 400_000_000  # the most that columns take which are packed in one piece


class Computed(Operator):
    """K for a kernel that is PSD by construction, in O(n·d) memory and in the precision of the points."""

    recomputes = True

    def __init__(self, kernel: Kernel, points: Points, diagonal: Array | None = None) -> None:
        self.kernel, self.points, self.dtype = kernel, points, points.dtype
        self.diagonal = kernel.diagonal_of(points) if diagonal is None else diagonal
        self.is_threadsafe = kernel.compiled.program is not None
        self.cost = (points.width + ENTRY_WORK) / (2 if self.dtype is np.float32 else 1)

    def _columns(self, columns: Array) -> Columns:
        return Columns(self.kernel.compiled, self.points, columns)

    def _in_one_piece(self, columns: Array) -> Columns:
        """Columns that are packed once and for all, if there is room."""
        is_small = len(columns) * self.points.width < 1e6
        room = _PACKED_BYTES if is_small else affordable(_PACKED_BYTES, 1 / 4)
        return Columns(self.kernel.compiled, self.points, columns, room)

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        packed = self._in_one_piece(columns) if rows is columns else self._columns(columns)  # symmetry needs one piece
        return packed.block(self.points, rows, out)

    def rows_over(self, columns: Array) -> Callable[[Array, Array], object]:
        return partial(self._in_one_piece(columns).block, self.points)

    def supply(self, points: Array) -> Supply | None:
        return self.single._columns(points).supply() if compiles() and self.single else None

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        return self._columns(columns).dot(self.points, coef, rows)

    def values(self, points: Array, c: Array) -> Array:
        """Among the support vectors, each kernel value serves both its row and its column."""
        support = c.nonzero()[0]
        if self.kernel.compiled.program is None or not gains_from_symmetry(self.points, len(support)):
            return super().values(points, c)
        rest, values = np.flatnonzero(c == 0), np.empty(len(c))
        values[support] = symmetric_product(self.kernel.compiled, self.points, points[support], c[support])
        values[rest] = self.product(points[rest], points[support], c[support])
        return values

    def many_values(self, points: Array, c: Array) -> Array:
        support = np.flatnonzero(c.any(axis=0))
        return Combinations(self._columns(points[support]), sp.csc_array(c[:, support])).at(self.points, points).T

    def magnitude(self, rows: Array, columns: Array, coef: Array) -> Array:
        return Columns(self.kernel.compiled.absolute(), self.points, columns).dot(self.points, np.abs(coef), rows)

    @cached_property
    def copies(self) -> Array | None:  # type: ignore[override]
        if self.n < MERGED_FROM or self.points.width > CACHED_WIDTH:  # few rows, or too wide to repeat
            return None
        if (drawn := int(20 * self.n**0.5)) < self.n / 4:  # so large a sample would hold a dozen pairs
            sample = Points(self.points.X[np.random.default_rng(0).choice(self.n, drawn, replace=False)])
            if np.count_nonzero(sample.first_copies() != np.arange(drawn)) < 4:
                return None
        first = self.points.first_copies()
        return first if np.count_nonzero(first != np.arange(self.n)) > MERGED_SHARE * self.n else None

    def rough(self, rows: Array) -> Operator:
        return self if self.single is None else Float32(self.single, self)

    @cached_property
    def single(self) -> "Computed | None":
        """The same on float32 points, if every number on the way fits well inside that range."""
        program, points = self.kernel.compiled.program, self.points
        if program is None or not fits_float32(self.diagonal) or not _quotients_fit(self.kernel, points):
            return None
        sizes = np.abs(program.constants[program.constants != 0])
        if not np.all((sizes > 1e-24) & (sizes < 1e24)):
            return None
        if self.kernel.linear_part == 0 and not points.sparse:
            single = Points.single(points.X, points.X[:: self.n // 256 + 1].mean(axis=0))
        else:
            single = Points(points.X, np.float32)
        values = single.flat.values
        fits = not len(values) or 1e-12 < max(values.max(), -values.min()) < 1e12
        return Computed(self.kernel, single, self.diagonal) if fits else None

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "single"}


def _quotients_fit(kernel: Kernel, points: Points) -> bool:
    """A normalized kernel's own values are small, however large the ones that it divides."""
    if isinstance(kernel, Normalized) and not fits_float32(kernel.kernel.diagonal_of(points)):
        return False
    return all(_quotients_fit(part, points) for part in kernel.parts())


def without_empty_columns(X: Matrix) -> Matrix:
    """Sparse X with only the columns that it uses, if most are empty, as they are for hashed features."""
    return on_columns(X, used_columns(X))
