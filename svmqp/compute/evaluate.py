"""Blocks and products of a kernel, in bounded memory and on all cores."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..support.checks import Matrix
from . import sparse, tiles
from .points import Points, in_layout
from .program import TILE, Program, trace
from .simd import BYTES
from .threads import in_slices, share, thread_count, together

_PIECE_BYTES = 1 << 25  # of packed columns, or of a block that numpy computes
_SHARED_WORK = 8e6  # multiplications below which waking a thread costs more than it saves
_MIRRORED_WORK = 3e7
_TASK_WORK = 4e9  # multiplications between two chances for Ctrl-C
_SPARSE_STRIP = 768  # columns; a sparse row is looked up anew for each strip
_BAND = 4  # tiles of rows that a thread takes at a time
_NO_MIX = np.empty(0, np.int64), np.empty(0, np.int64)
_OVERHEAD = 12  # what an entry costs besides its dot product, in multiplications


class Formula:
    """A function of a `Pair`, with its compiled program if it has one."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function
        self.program: Program | None = trace(function)

    def absolute(self) -> "Formula":
        """The formula's absolute value, which scales its rounding error."""
        return Formula(lambda pair: abs(self.function(pair)))


class Pair:
    """What a formula reads: matrices with an entry for each row x of X and each row z of Z."""

    def __init__(self, X: Matrix, Z: Matrix) -> None:
        self.X, self.Z = X, Z

    @cached_property
    def dot(self) -> np.ndarray:
        """x·z"""
        return matrix(_DOT, self.X, self.Z)

    @cached_property
    def sqdist(self) -> np.ndarray:
        """‖x − z‖₂²"""
        return matrix(_SQDIST, self.X, self.Z)

    @cached_property
    def l1(self) -> np.ndarray:
        """‖x − z‖₁"""
        return matrix(_L1, self.X, self.Z)


_DOT, _SQDIST, _L1 = Formula(lambda p: p.dot), Formula(lambda p: p.sqdist), Formula(lambda p: p.l1)


def padded(count: int, dtype: Any) -> int:
    """`count`, rounded up to whole vectors."""
    lanes = BYTES // (4 if dtype is np.float32 else 8)
    return -(-count // lanes) * lanes


def empty_block(height: int, width: int, dtype: Any, reuse: list[np.ndarray] | None = None) -> np.ndarray:
    """An unset matrix whose rows are whole vectors and start on cache lines.

    It takes over the memory kept in `reuse`, if that is given: fresh pages cost more than kernel values do.
    """
    width = padded(width, dtype)
    size, reuse = height * width * (4 if dtype is np.float32 else 8), [] if reuse is None else reuse
    if not reuse or len(reuse[0]) < size:
        memory = np.empty(size + 64, np.uint8)
        reuse[:] = [memory[-memory.ctypes.data % 64 :]]
    return reuse[0][:size].view(dtype).reshape(height, width)


class Columns:
    """k(·, zⱼ) for chosen rows zⱼ of Z, to be evaluated at points of the same layout and precision.

    An entry never depends on which other rows are evaluated with it, nor on the number of threads.
    """

    def __init__(self, formula: Formula, Z: Points, chosen: np.ndarray | None = None, room: int = _PIECE_BYTES) -> None:
        self.formula, self.Z = formula, Z
        self.chosen = np.arange(Z.n) if chosen is None else chosen
        per_column = sparse.bytes_per_column(Z.X) if Z.sparse else 8 * Z.d
        self._piece = padded(int(room // (per_column + 8)) + 1, np.float32)
        self._packed: Any = None

    def dot(self, X: Points, coef: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Σⱼ coefⱼ k(x, zⱼ), in float64, for the given rows of X."""
        rows = np.arange(X.n) if rows is None else rows
        sums = np.zeros(len(rows))
        if self.formula.program is None:
            for part, block in self._numpy_blocks(X, rows):
                sums[part] = block @ coef
        elif len(coef):
            weights = _whole_vectors(coef, X.dtype)
            for start, packed in self._pieces():
                self._sweep(X, rows, packed, weights[start:], sums, np.empty((0, 0), X.dtype))
        return sums

    def block(self, X: Points, rows: np.ndarray | None = None, out: np.ndarray | None = None) -> np.ndarray:
        """The matrix k(x, zⱼ) for the given rows of X; a view of `out`, an `empty_block`, if given."""
        rows = np.arange(X.n) if rows is None else rows
        K = empty_block(len(rows), len(self.chosen), X.dtype) if out is None else out
        if self.formula.program is None:
            for part, block in self._numpy_blocks(X, rows):
                K[part, : len(self.chosen)] = block
        elif len(self.chosen) <= self._piece:
            self._sweep(X, rows, next(self._pieces())[1], np.empty(0, X.dtype), np.empty(0), K)
        else:
            for start in range(0, len(self.chosen), self._piece):
                piece = Columns(self.formula, self.Z, self.chosen[start : start + self._piece])
                K[:, start : start + len(piece.chosen)] = piece.block(X, rows)
        return K[:, : len(self.chosen)]

    def _numpy_blocks(self, X: Points, rows: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        if len(self.chosen):
            Z, height = self.Z.X[self.chosen], _PIECE_BYTES // (8 * len(self.chosen)) + 1
            for top in range(0, len(rows), height):
                part = slice(top, top + height)
                yield part, self.formula.function(Pair(X.X[rows[part]], Z))

    def _pieces(self) -> Iterator[tuple[int, Any]]:
        if len(self.chosen) <= self._piece:
            self._packed = self._packed or self._pack(self.chosen)
            yield 0, self._packed
        else:
            for start in range(0, len(self.chosen), self._piece):
                yield start, self._pack(self.chosen[start : start + self._piece])

    def _pack(self, chosen: np.ndarray) -> Any:
        Z, width = self.Z, padded(len(chosen), self.Z.dtype)
        if Z.sparse:
            return Z.flat, chosen, *sparse.pack(Z.flat, chosen, np.zeros(Z.d, np.int32))
        panels = empty_block(1, width * Z.d, Z.dtype)[0]
        in_slices(
            lambda part: tiles.pack_dense(Z.flat[0], Z.d, chosen[part], panels[part.start * Z.d :]),
            len(chosen),
            panels.size,
        )
        return Z.flat, chosen, panels, panels[:0], sparse.no_index(Z.dtype)

    def _sweep(
        self, X: Points, rows: np.ndarray, packed: Any, coef: np.ndarray, sums: np.ndarray, K: np.ndarray
    ) -> None:
        program, outputs = tuple(self.formula.program or ()), (coef, sums, K, coef[:0], coef[:0], (coef[:0], *_NO_MIX))
        symmetric = not len(coef) and X is self.Z and rows is self.chosen
        each = len(packed[1]) * (X.width + _OVERHEAD) * (1 if X.dtype is np.float32 else 2)
        threads = thread_count() if len(rows) * each >= _SHARED_WORK else 1
        # A block with many columns is also shared out by columns, so it needs no small bands to keep threads even.
        pieces = 1 if not len(coef) and packed[2].nbytes > 8 * tiles.PANEL_BYTES else 4 * threads
        band = TILE * max(1, min(_BAND, -(-len(rows) // (TILE * pieces))))
        height = band * threads * (int(_TASK_WORK // (each * band + 1)) + 1)
        for top in range(0, len(rows), height):
            plan = top, min(top + height, len(rows)), band, symmetric
            together(partial(tiles.sweep, X.flat, X.d, rows, packed, program, outputs, plan, tickets()), threads)


def tickets() -> np.ndarray:
    return np.zeros(1, np.int64)


def _whole_vectors(values: np.ndarray, dtype: Any) -> np.ndarray:
    extended = np.zeros(padded(len(values), dtype), dtype)
    extended[: len(values)] = values
    return extended


def gains_from_symmetry(X: Points, count: int) -> bool:
    """Whether `symmetric_product` beats a plain one for that many points."""
    return count >= 3 * _SPARSE_STRIP if X.sparse else count**2 * (X.width + _OVERHEAD) >= _MIRRORED_WORK


def symmetric_product(formula: Formula, X: Points, chosen: np.ndarray, coef: np.ndarray) -> np.ndarray:
    """K @ coef for the Gram matrix of the chosen points, from its lower triangle, a strip of columns at a time."""
    program, sums = tuple(formula.program or ()), np.zeros(len(chosen))
    strip = _SPARSE_STRIP if X.sparse else 128 if len(chosen) < 4000 else 512

    def task(left: int) -> np.ndarray:
        columns, weights = chosen[left : left + strip], _whole_vectors(coef[left : left + strip], X.dtype)
        below, part, mirror = coef[left:].astype(X.dtype), np.zeros(len(chosen) - left), np.zeros_like(weights)
        below[:strip] = 0  # the square on the diagonal is summed whole
        packed = Columns(formula, X, columns)._pack(columns)
        outputs = weights, part, np.empty((0, 0), X.dtype), below, mirror, (below[:0], *_NO_MIX)
        tiles.sweep(
            X.flat, X.d, chosen[left:], packed, program, outputs, (0, len(part), TILE * _BAND, False), tickets()
        )
        part[: len(columns)] += mirror[: len(columns)]
        return part

    strips = range(0, len(chosen), strip)
    for batch in range(0, len(strips), 64):  # summed in order, so that the result never depends on timing
        for part in share(task, strips[batch : batch + 64]):
            sums[len(sums) - len(part) :] += part
    return sums


def chunks(X: Matrix, like: Points) -> Iterator[Points]:
    """The rows of X in the layout of `like`; if they need converting, a bounded number at a time."""
    if like.sparse != isinstance(X, np.ndarray):
        yield Points(X)
        return
    height = _PIECE_BYTES // (8 * X.shape[1]) + 1
    for top in range(0, max(X.shape[0], 1), height):
        yield Points(in_layout(X[top : top + height], like.sparse))


class Combinations:
    """Σⱼ coef[r, j] k(·, zⱼ) for each row r of the sparse array `coef`, with each kernel value computed once."""

    def __init__(self, columns: Columns, coef: Any) -> None:
        self.columns, self.coef = columns, coef.tocsc()
        self._mix = self.coef.data, self.coef.indices.astype(np.int64), self.coef.indptr.astype(np.int64)

    def __call__(self, X: Matrix) -> np.ndarray:
        """The sums at each row of X."""
        return np.concatenate([self.at(points, np.arange(points.n)) for points in chunks(X, self.columns.Z)])

    def at(self, X: Points, rows: np.ndarray) -> np.ndarray:
        """The sums for the given rows of X, a row for each."""
        columns, count = self.columns, self.coef.shape[0]
        Z, program, sums = columns.Z, columns.formula.program, np.zeros((len(rows), count))
        if program is None:
            for part, block in columns._numpy_blocks(X, rows):
                sums[part] = (self.coef @ block.T).T
            return sums
        if len(rows) < 24:  # too few to fill a panel
            return (self.coef @ columns.block(X, rows).T).T
        most = _SPARSE_STRIP if X.sparse else max(1, min(256, tiles.PANEL_BYTES // (8 * (count + X.d))))
        width, none = padded(min(most, -(-len(rows) // thread_count())), np.float64), np.empty(0)

        def task(left: int) -> None:
            strip = rows[left : left + width]
            K, packed = empty_block(count, len(strip), np.float64), Columns(columns.formula, X, strip)._pack(strip)
            K[:] = 0
            outputs, plan = (none, none, K, none, none, self._mix), (0, len(columns.chosen), TILE * _BAND, False)
            tiles.sweep(Z.flat, Z.d, columns.chosen, packed, tuple(program), outputs, plan, tickets())
            sums[left : left + width] = K[:, : len(strip)].T

        share(task, range(0, len(rows), width))
        return sums


def matrix(formula: Formula, X: Matrix, Z: Matrix) -> np.ndarray:
    """The formula for every row of X with every row of Z."""
    if formula.program is not None and isinstance(X, np.ndarray) != isinstance(Z, np.ndarray):
        X, Z = in_layout(X, sparse=True), in_layout(Z, sparse=True)
    return Columns(formula, Points(Z)).block(Points(X))
