"""Blocks and products of a kernel, in bounded memory: by the tiles on all cores, or by numpy while that is quicker."""

from collections.abc import Iterable, Iterator
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..support.checks import Matrix
from . import costs, dense, jit, sparse
from .blocks import empty_block, padded, whole_vectors
from .demand import Supply
from .nearby import Neighbourhoods, reach_worth_using, sweep_nearby
from .pair import Pair
from .points import Flat, Points, in_layout
from .program import CHI2, DOT, INPUTS, L1, MEASURES, OVERLAP, SQDIST, TILE, Function, Program, trace
from .threads import share, thread_count, together
from .tiles import Mix, Outputs, Own, Plan, sweep_dense, sweep_sparse
from .verify import require_agreement

__all__ = ["Columns", "Combinations", "Formula", "Pair", "empty_block", "matrix", "padded", "symmetric_product"]

Array = np.ndarray

_PIECE_BYTES = 1 << 25  # of packed columns, or of a block that a user's function computes
_NOTHING = {
    dtype: Outputs(none, np.empty(0), none.reshape(0, 0), none, none, Mix(none, *[np.empty(0, np.int64)] * 2))
    for dtype in (np.float32, np.float64)
    for none in [np.empty(0, dtype)]
}
_verified: set[object] = set()  # the kinds of formula, with the layout, whose tiles have been compared with numpy


class Formula:
    """A function of a `Pair`, with its program for the tiles if it has one."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.program = program = trace(function)
        self.kind = program and (getattr(function, "__code__", None), program.outline())
        """Equal for formulas that differ only a little in their constants, and so take one path through the tiles."""

    def absolute(self) -> "Formula":
        """The formula's absolute value, which scales its rounding error."""
        return Formula(lambda pair: abs(self.function(pair)))


_PLAIN = [Formula(attrgetter(name)) for name in MEASURES]


class _FastPair(Pair):
    """For a formula that only numpy can finish: its measures may still come from the tiles."""

    def _measure(self, measure: int) -> Array:
        return matrix(_PLAIN[measure], self.X, self.Z)


class _Piece(NamedTuple):
    """Some columns, as the tiles read them."""

    packed: dense.Packed | sparse.Packed
    own: Array


class Columns:
    """k(·, zⱼ) for chosen rows zⱼ of Z, to be evaluated at points of the same layout and precision.

    An entry never depends on which other rows are evaluated with it, nor on the number of threads. Nor does a product,
    but for rounding where it is among the points Z themselves and leaves out the far ones.
    """

    def __init__(self, formula: Formula, Z: Points, chosen: Array | None = None, room: int = _PIECE_BYTES) -> None:
        self.formula, self.Z, self._has_all = formula, Z, chosen is None
        self.chosen = np.arange(Z.n) if chosen is None else chosen
        per_column = sparse.bytes_per_column(Z.X) if Z.sparse else 8 * Z.d
        self._width = padded(int(room // (per_column + 8)) + 1, np.float32)
        self._kept: list[tuple[int, _Piece]] = []

    def dot(self, X: Points, coef: Array, rows: Array | None = None) -> Array:
        """Σⱼ coefⱼ k(x, zⱼ), in float64, for the given rows of X."""
        rows = np.arange(X.n) if rows is None else rows
        sums = np.zeros(len(rows))
        if (program := self._program_for(len(rows))) is None:
            for part, block in self._numpy_blocks(X, rows):
                sums[part] = np.einsum("ij,j->i", block, coef)
        elif X is self.Z and (reach := reach_worth_using(program, X, len(rows), coef)) is not None:
            self._dot_nearby(program, reach, coef, rows, sums)
        else:
            weights, none = whole_vectors(coef, X.dtype), _NOTHING[X.dtype]
            for start, piece in self._pieces(program):
                outputs = Outputs(weights[start:], sums, none.K, none.row_coef, none.column_sums, none.mix)
                self._sweep(program, X, rows, piece, outputs)
        return sums

    def block(self, X: Points, rows: Array | None = None, out: Array | None = None) -> Array:
        """The matrix k(x, zⱼ) for the given rows of X; a view of `out`, an `empty_block`, if given."""
        rows, count = np.arange(X.n) if rows is None else rows, len(self.chosen)
        K = empty_block(len(rows), count, X.dtype) if out is None else out
        if (program := self._program_for(len(rows))) is None:
            K[: len(rows), count : padded(count, X.dtype)] = 0
            lower = X is self.Z and rows is self.chosen and self.formula.program is not None
            for part, block in self._numpy_blocks(X, rows, lower):
                with np.errstate(over="ignore"):
                    K[part, : block.shape[1]] = block
                if lower:
                    K[: part.start, part] = K[part, : part.start].T
        elif count <= self._width:
            ((_, piece),) = self._pieces(program)
            self._sweep(program, X, rows, piece, _writing(K))
        else:
            for start in range(0, count, self._width):
                some = Columns(self.formula, self.Z, self.chosen[start : start + self._width])
                K[:, start : start + len(some.chosen)] = some.block(X, rows)
        return K[:, :count]

    def supply(self) -> Supply | None:
        """What a compiled loop needs to compute rows among the chosen points, if they are dense and fit one piece."""
        Z, program = self.Z, self.formula.program
        if Z.sparse or len(self.chosen) > self._width or program is None or program.reads_own:
            return None
        registers = empty_block((INPUTS + len(program.steps)) * TILE, 1, Z.dtype).ravel()
        return Supply(Z.flat.values, dense.pack(Z.flat, Z.span, self.chosen), program, registers, np.zeros(1, np.int64))

    def _dot_nearby(self, program: Program, reach: float, coef: Array, rows: Array, sums: Array) -> None:
        Z, cell, count = self.Z, self.Z.cells.of[rows], len(self.Z.cells.boxes.low)
        order = cell.argsort(kind="stable")
        near = Neighbourhoods(rows[order], np.r_[0, np.bincount(cell, minlength=count).cumsum()], Z.cells.boxes, reach)
        weights, ordered, threads = whole_vectors(coef, Z.dtype), np.zeros(len(rows)), thread_count()
        for start, piece in self._pieces(program):
            outputs = _NOTHING[Z.dtype]._replace(coef=weights[start:], sums=ordered)
            assert isinstance(piece.packed, dense.Packed)
            cell_work = len(piece.packed.columns) * (Z.d + costs.ENTRY_WORK) * len(rows) / count
            step = threads * (int(costs.TASK_WORK / (cell_work * costs.NEARBY_SHARE)) + 1)
            for first in range(0, count, step):
                stop, tickets = min(first + step, count), np.array([first])
                together(partial(sweep_nearby, Z.flat, near, piece.packed, program, outputs, stop, tickets), threads)
        sums[order] = ordered

    def _program_for(self, height: int) -> Program | None:
        """The program, if the tiles are to evaluate that many rows; they are then known to agree with the formula."""
        program, Z, entries = self.formula.program, self.Z, height * len(self.chosen)
        if program is None or not entries:
            return None
        if not jit.compiles():
            seconds = costs.NUMPY_BLOCK_SECONDS + entries * _numpy_seconds(program, Z)
            if not jit.compiles(seconds):
                jit.spend(seconds)
                return None
        if Z.dtype is np.float64 and (self.formula.kind, Z.sparse) not in _verified:
            sample = np.array([0, Z.n // 2, Z.n - 1])
            K = np.empty((3, padded(3, np.float64)))
            _run_tiles(program, Z, Z.flat, sample, _pack(program, Z, Z.flat, Z.span, sample), _writing(K))
            require_agreement(self.formula.function, Z.dense_rows(sample), K[:, :3])
            _verified.add((self.formula.kind, Z.sparse))
        return program

    def _numpy_blocks(self, X: Points, rows: Array, lower: bool = False) -> Iterator[tuple[slice, Array]]:
        """A few rows at a time; if `lower`, only as far as the diagonal."""
        if not len(self.chosen):
            return
        is_traced = self.formula.program is not None
        Z = self.Z.X if self._has_all and is_traced else self.Z.X[self.chosen]
        entries = costs.NUMPY_TERMS if is_traced and not self.Z.sparse else _PIECE_BYTES // 8
        height = entries // len(self.chosen) + 1
        for top in range(0, len(rows), height):
            part = slice(top, min(top + height, len(rows)))
            if is_traced:
                with np.errstate(all="ignore"):  # as in the tiles; whoever uses the values checks that they are finite
                    block = self.formula.function(pair := Pair(X.X[rows[part]], Z[: part.stop] if lower else Z))
                yield part, np.broadcast_to(block, (pair.X.shape[0], pair.Z.shape[0]))
            else:
                yield part, self.formula.function(_FastPair(X.X[rows[part]], Z))

    def _pieces(self, program: Program) -> Iterable[tuple[int, _Piece]]:
        """Each piece with its first column. If one holds them all, it is kept."""
        Z, chosen, width = self.Z, self.chosen, self._width
        if len(chosen) > width:
            starts = range(0, len(chosen), width)
            return ((start, _pack(program, Z, Z.flat, Z.span, chosen[start : start + width])) for start in starts)
        self._kept = self._kept or [(0, _pack(program, Z, Z.flat, Z.span, chosen))]
        return self._kept

    def _sweep(self, program: Program, X: Points, rows: Array, piece: _Piece, outputs: Outputs) -> None:
        is_block, flat = not len(outputs.coef), X.numbered_as(self.Z)
        symmetric = is_block and X is self.Z and rows is self.chosen
        row_work = len(piece.packed.columns) * (X.width + costs.ENTRY_WORK) * (1 if X.dtype is np.float32 else 2)
        if len(rows) * row_work < costs.SHARED_WORK:
            _run_tiles(program, X, flat, rows, piece, outputs, Plan(0, len(rows), TILE * costs.BAND_TILES, symmetric))
            return
        threads = thread_count()
        # A block with many columns is also shared out by columns, so it needs no small bands to keep threads even.
        parts = 1 if is_block and piece.packed.panels.nbytes > 8 * costs.PANEL_BYTES else 4 * threads
        band = TILE * max(1, min(costs.BAND_TILES, -(-len(rows) // (TILE * parts))))
        height = band * threads * (int(costs.TASK_WORK // (row_work * band + 1)) + 1)
        for top in range(0, len(rows), height):
            plan = Plan(top, min(top + height, len(rows)), band, symmetric)
            _run_tiles(program, X, flat, rows, piece, outputs, plan, threads)


def _numpy_seconds(program: Program, Z: Points) -> float:
    """What numpy takes for one kernel value."""
    needs = program.needs.tolist()
    if Z.sparse:  # one product of matrices, whose terms are few, or else the pairs one by one
        by_pairs = needs[L1] + needs[CHI2] + needs[OVERLAP]
        return costs.NUMPY_ENTRY_SECONDS * (3 + Z.width * by_pairs) + costs.NUMPY_TERM_SECONDS * Z.width
    passes = needs[DOT] + needs[SQDIST] + needs[L1] + 3 * needs[OVERLAP] + 10 * needs[CHI2]
    return costs.NUMPY_ENTRY_SECONDS + costs.NUMPY_TERM_SECONDS * Z.width * passes


def _writing(K: Array) -> Outputs:
    none = _NOTHING[K.dtype.type]
    return Outputs(none.coef, none.sums, K, none.row_coef, none.column_sums, none.mix)


def _pack(program: Program, Z: Points, flat: Flat, span: int, chosen: Array) -> _Piece:
    """`flat` holds the points Z, with features numbered below `span`."""
    own = whole_vectors(Z.own[:, chosen], Z.dtype) if program.reads_own else _NOTHING[Z.dtype].K
    return _Piece(sparse.pack(flat, span, chosen) if Z.sparse else dense.pack(flat, span, chosen), own)


def _run_tiles(
    program: Program,
    X: Points,
    flat: Flat,
    rows: Array,
    piece: _Piece,
    outputs: Outputs,
    plan: Plan | None = None,
    threads: int = 1,
) -> None:
    """By default, for all the rows and on this thread. `flat` holds the points X, numbered as the piece's are."""
    plan = plan or Plan(0, len(rows), TILE * costs.BAND_TILES, False)
    sweep, own = sweep_sparse if X.sparse else sweep_dense, Own(X.own if program.reads_own else piece.own, piece.own)
    arguments = flat, rows, piece.packed, own, program, outputs, plan, np.zeros(1, np.int64)
    if threads == 1:
        sweep(*arguments)
    else:
        together(partial(sweep, *arguments), threads)


def gains_from_symmetry(X: Points, count: int) -> bool:
    """Whether `symmetric_product` beats a plain one for that many points."""
    if X.sparse:
        return count >= 3 * costs.SPARSE_STRIP
    return count**2 * (X.width + costs.ENTRY_WORK) >= costs.MIRRORED_WORK


def symmetric_product(formula: Formula, X: Points, chosen: Array, coef: Array) -> Array:
    """K @ coef for the Gram matrix of the chosen points, from its lower triangle, a strip of columns at a time."""
    columns = Columns(formula, X, chosen)
    program = columns._program_for(len(chosen)) if jit.compiles() else None
    if program is None or reach_worth_using(program, X, len(chosen), coef) is not None:
        return columns.dot(X, coef, chosen)
    strip = costs.SPARSE_STRIP if X.sparse else costs.SHORT_STRIP if len(chosen) < 8 * costs.STRIP else costs.STRIP

    def task(left: int) -> Array:
        columns, weights = chosen[left : left + strip], whole_vectors(coef[left : left + strip], X.dtype)
        below, part, mirror = coef[left:].astype(X.dtype), np.zeros(len(chosen) - left), np.zeros_like(weights)
        below[:strip] = 0  # the square on the diagonal is summed whole
        outputs = _NOTHING[X.dtype]._replace(coef=weights, sums=part, row_coef=below, column_sums=mirror)
        _run_tiles(program, X, X.flat, chosen[left:], _pack(program, X, X.flat, X.span, columns), outputs)
        part[: len(columns)] += mirror[: len(columns)]
        return part

    sums, strips = np.zeros(len(chosen)), range(0, len(chosen), strip)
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

    def __init__(self, columns: Columns, coef: sp.csr_array | sp.csc_array) -> None:
        self.columns, self.coef = columns, coef.tocsc()
        self._mix = Mix(self.coef.data, self.coef.indices.astype(np.int64), self.coef.indptr.astype(np.int64))

    def __call__(self, X: Matrix) -> Array:
        """The sums at each row of X."""
        return np.concatenate([self.at(points, np.arange(points.n)) for points in chunks(X, self.columns.Z)])

    def at(self, X: Points, rows: Array) -> Array:
        """The sums for the given rows of X, a row for each. Those rows fill the panels, and the zⱼ stream past."""
        columns, count = self.columns, self.coef.shape[0]
        if len(rows) < costs.PANEL_ROWS:
            return (self.coef @ columns.block(X, rows).T).T
        Z, sums = columns.Z, np.zeros((len(rows), count))
        if (program := columns._program_for(len(rows))) is None:
            for part, block in columns._numpy_blocks(X, rows):
                sums[part] = (self.coef @ block.T).T
            return sums
        if X.sparse:  # the order of a sparse sum depends on the strip, so the strips may not depend on the threads
            most = min(costs.SPARSE_STRIP, -(-len(rows) // 2))
        else:
            most = min(costs.STRIP // 2, costs.PANEL_BYTES // (8 * (count + X.d)), -(-len(rows) // thread_count()))
        width, flat = padded(max(most, 1), np.float64), X.numbered_as(Z)

        def task(left: int) -> None:
            strip = rows[left : left + width]
            K, piece = empty_block(count, len(strip), np.float64), _pack(program, X, flat, Z.span, strip)
            K[:] = 0
            _run_tiles(program, Z, Z.flat, columns.chosen, piece, _NOTHING[np.float64]._replace(K=K, mix=self._mix))
            sums[left : left + width] = K[:, : len(strip)].T

        share(task, range(0, len(rows), width))
        return sums


def matrix(formula: Formula, X: Matrix, Z: Matrix) -> Array:
    """The formula for every row of X with every row of Z."""
    if formula.program is not None and isinstance(X, np.ndarray) != isinstance(Z, np.ndarray):
        X, Z = in_layout(X, sparse=True), in_layout(Z, sparse=True)
    return Columns(formula, Points(Z)).block(Points(X))
