"""The Hessian Σₖ BₖKₖBₖᵀ of variables that are linear functionals of one or more functions.

Row j of the sparse Bₖ says which values of function k variable j weighs. The Hessian is the Gram matrix of those
functionals, so solvers read it as they read any other, and it is never formed.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from ..compute.evaluate import empty_block
from ..compute.jit import jit
from ..compute.simd import add_scaled, each, where
from ..gram import Operator, stored
from ..support.checks import Matrix
from ..support.memory import require_memory

Array = np.ndarray

_MOST_SLOTS, _FEW_WIDE = 48, 16
"""A functional of many values makes each of its entries dear, so its row of the Hessian is stored. That holds for all
of more than `_MOST_SLOTS` values, and for the widest few if they stand out."""

_FEW_SQUARES = 12
"""Columns of B up to which BBᵀ is added faster a row at a time than by a matrix product."""

_PIECE = 1 << 19
"""Entries of K that are held at a time."""


class Term(NamedTuple):
    """BKBᵀ, for a sparse B with a row for each variable and a column for each point. No operator means K = I."""

    gram: Operator | None
    B: sp.csr_array


class _SparseMatrix(Operator):
    def __init__(self, P: sp.csr_array) -> None:
        self.P, self.diagonal = P, np.maximum(P.diagonal(), 0)

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        K = (np.empty((len(rows), len(columns))) if out is None else out)[:, : len(columns)]
        K[:] = self.P[rows][:, columns].toarray()
        return K

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        return (coef @ self.P[columns])[rows]

    def magnitude(self, rows: Array, columns: Array, coef: Array) -> Array:
        return (np.abs(coef) @ abs(self.P[columns]))[rows]


def Explicit(P: Matrix) -> Operator:
    """The operator of a PSD matrix that is given entry by entry, dense or sparse."""
    return stored.Explicit(np.ascontiguousarray(P)) if isinstance(P, np.ndarray) else _SparseMatrix(sp.csr_array(P))


class Squares:
    """BBᵀ, as a part of a Hessian."""

    def __init__(self, B: Matrix) -> None:
        dense = B.shape[1] <= _FEW_SQUARES or 8 * B.size > B.shape[0] * B.shape[1]
        self.B = B if isinstance(B, np.ndarray) else B.toarray() if dense else sp.csr_array(B)
        self.diagonal = (self.B * self.B).sum(axis=1)

    def add_block(self, rows: Array, columns: Array, out: Array) -> None:
        """Add to the first columns of a whole, contiguous block."""
        left, right = self.B[rows].astype(out.dtype), self.B[columns].astype(out.dtype).T
        if sp.issparse(left):
            entries = (left @ right).tocoo()
            out[entries.row, entries.col] += entries.data
        elif len(right) <= _FEW_SQUARES:
            _add_products(left, np.ascontiguousarray(right), out)
        else:
            for part in _slices(len(rows), 128):  # a few rows at a time stay in the cache, and need no fresh pages
                out[part, : len(columns)] += left[part] @ right

    def product(self, rows: Array, columns: Array, coef: Array, absolute: bool = False) -> Array:
        B = abs(self.B) if absolute else self.B
        return (B @ (coef @ B[columns]))[rows]


@jit
def _add_products(left: Array, right: Array, H: Array) -> None:
    width = right.shape[1]
    for a in range(len(left)):
        for k in range(len(right)):
            if left[a, k]:
                add_scaled(H[a], 0, left[a, k], right[k], 0, width)


class _Slots(NamedTuple):
    """Variable j weighs the value of function `function[s, j]` at `point[s, j]` by `weight[s, j]`, for each slot s."""

    point: Array
    function: Array
    weight: Array

    def of(self, variables: Array) -> "_Slots":
        return _Slots(self.point.take(variables, 1), self.function.take(variables, 1), self.weight.take(variables, 1))

    def distinct(self, n: int) -> tuple[Array, Array]:
        """The points, of n, that are weighed, and each slot's place among them."""
        used, place = np.zeros(n, bool), np.zeros(n, np.int64)
        used[self.point[self.weight != 0]] = True
        points = np.flatnonzero(used)
        place[points] = np.arange(len(points))
        return points, place.take(self.point)


class _Weighed:
    """Σₖ BₖKBₖᵀ over the functions that share one K, as a part of a Hessian.

    `border` holds the `wide` variables' rows of the sum, and `slots` the other variables' rows of every Bₖ.
    """

    def __init__(self, gram: Operator, Bs: list[sp.csr_array]) -> None:
        self.gram, self.functions, self.B = gram, len(Bs), sp.hstack(Bs, format="csr")
        self.B.eliminate_zeros()
        size, counts = self.B.shape[0], np.diff(self.B.indptr)
        depth = int(np.clip(np.sort(counts)[max(size - 1 - _FEW_WIDE, 0)], 1, _MOST_SLOTS))
        is_wide = counts > depth
        self.wide, self.place = np.flatnonzero(is_wide), np.where(is_wide, is_wide.cumsum() - 1, -1)
        filled = (np.arange(depth)[:, None] < counts) & ~is_wide
        at = (self.B.indptr[:-1] + np.arange(depth)[:, None])[filled]
        self.slots = _Slots(np.zeros(filled.shape, np.int64), np.zeros(filled.shape, np.int32), np.zeros(filled.shape))
        self.slots.function[filled], self.slots.point[filled] = np.divmod(self.B.indices[at], gram.n)
        self.slots.weight[filled] = self.B.data[at]
        self.selects = depth == self.functions == 1 and np.count_nonzero(self.slots.weight != 1) <= size / 100 + 16
        """Whether nearly every variable is just one value, so that a block of K needs little change."""
        self.cost = gram.cost * depth**2
        require_memory(
            16 * len(self.wide) * max(size, gram.n),
            f"Storing {len(self.wide):,} constraints or terms that each weigh many values of f",
            "Use fewer of them.",
        )
        self.border = np.zeros((len(self.wide), size))
        for B in Bs if len(self.wide) else []:
            self.border += (B @ gram.many_values(np.arange(gram.n), B[self.wide].toarray()).T).T
        self.diagonal = self._narrow_diagonal()
        self.diagonal[self.wide] = self.border[np.arange(len(self.wide)), self.wide]
        np.maximum(self.diagonal, 0, out=self.diagonal)

    def _narrow_diagonal(self) -> Array:
        point, function, weight = self.slots
        diagonal = (weight**2 * self.gram.diagonal[point]).sum(axis=0)
        several = np.flatnonzero(((function[1:] == function[:-1]) & (weight[1:] != 0)).any(axis=0))
        for part in _slices(len(several), 256 // len(point) + 1):
            own = self.slots.of(several[part])
            points, place = np.unique(own.point, return_inverse=True)
            K = self.gram.block(points, points)[place[:, None], place]
            diagonal[several[part]] = np.einsum(
                "sj,tj,stj->j", own.weight, own.weight, K * (own.function[:, None] == own.function)
            )
        return diagonal

    def points_of(self, variables: Array) -> Array:
        """The points whose kernel values these variables need."""
        return self.slots.of(variables).distinct(self.gram.n)[0]

    def _slots_of(self, variables: Array) -> _Slots:
        """Empty slots get a point that is needed anyway, since a cache of K may know no other."""
        slots = self.slots.of(variables)
        slots.point[slots.weight == 0] = slots.point.flat[np.argmax(slots.weight != 0)]
        return slots

    def write_block(self, rows: Array, columns: Array, out: Array) -> None:
        """`add_block` on an `out` that is still unset."""
        left, right = self._slots_of(rows), self._slots_of(columns)
        if not (self.selects and out.dtype == self.gram.dtype and left.weight.any() and right.weight.any()):
            out[:] = 0
            self.add_block(rows, columns, out)
            return
        points = left.point[0]
        H = self.gram.block(points, points if rows is columns else right.point[0], out)
        for matrix, weight in (H, left.weight[0]), (H.T, right.weight[0]):
            matrix[weight != 1] *= weight[weight != 1, None]
        self._add_border(rows, columns, H)

    def add_block(self, rows: Array, columns: Array, out: Array) -> None:
        right, memory = self._slots_of(columns), list[Array]()
        right = right._replace(weight=right.weight.astype(out.dtype))
        for part in _slices(len(rows) if right.weight.any() else 0, max(128, _PIECE // right.point.size)):
            left = self.slots.of(rows[part])
            points, place = left.distinct(self.gram.n)
            if len(points):
                K = empty_block(len(points), right.point.size, self.gram.dtype, memory)
                self.gram.block(points, right.point.ravel(), K)
                _add_weighed(_Slots(place, left.function, left.weight.astype(out.dtype)), K, right, out[part])
        self._add_border(rows, columns, out[:, : len(columns)])

    def _add_border(self, rows: Array, columns: Array, H: Array) -> None:
        if len(self.wide):
            wide_rows, wide_columns = self.place[rows] >= 0, self.place[columns] >= 0
            H[wide_rows] += self.border[np.ix_(self.place[rows[wide_rows]], columns)]
            H[:, wide_columns] += (self.border[np.ix_(self.place[columns[wide_columns]], rows)] * ~wide_rows).T

    def product(self, rows: Array, columns: Array, coef: Array, absolute: bool = False) -> Array:
        size, left, right, n = (
            np.abs if absolute else np.asarray,
            self.slots.of(rows),
            self.slots.of(columns),
            self.gram.n,
        )
        c = np.bincount(
            (right.function * np.int64(n) + right.point).ravel(),
            (size(right.weight) * coef).ravel(),
            self.functions * n,
        )
        points, place = left.distinct(n)
        values = np.zeros(len(rows))
        if len(points):
            sums = self._sums(points, c.reshape(-1, n), absolute)
            values += (size(left.weight) * sums[left.function, place]).sum(axis=0)
        if len(self.wide):
            wide_rows, wide_columns = self.place[rows] >= 0, self.place[columns] >= 0
            values += coef[wide_columns] @ size(self.border[np.ix_(self.place[columns[wide_columns]], rows)])
            values[wide_rows] = size(self.border[np.ix_(self.place[rows[wide_rows]], columns)]) @ coef
        return values

    def _sums(self, points: Array, c: Array, absolute: bool) -> Array:
        """Kcₖ at the points, for each row cₖ of c. Where entries are dear, each serves all the functions."""
        support, sums = np.flatnonzero(c.any(axis=0)), np.zeros((len(c), len(points)))
        apart = np.count_nonzero(c) * self.gram.cost <= len(support) * (self.gram.cost + Operator.cost)
        if absolute or apart or not self.gram.recomputes:
            apply = self.gram.magnitude if absolute else self.gram.product
            for row, coef in zip(sums, c):
                if len(own := coef.nonzero()[0]):
                    row[:] = apply(points, own, coef[own])
            return sums
        memory: list[Array] = []
        for part in _slices(len(support), 1024):
            weights = c[:, support[part]].T.astype(self.gram.dtype)
            for at in _slices(len(points), _PIECE // len(weights)):
                out = empty_block(len(points[at]), len(weights), self.gram.dtype, memory)
                sums[:, at] += (self.gram.block(points[at], support[part], out) @ weights).T
        return sums

    def on(self, gram: Operator) -> Self:
        """The same part, reading K from a stand-in."""
        part = copy(self)
        part.gram = gram
        return part


def _slices(count: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, count, step))


@jit
def _add_weighed(left: _Slots, K: Array, right: _Slots, H: Array) -> None:
    """Add each pair of slots of one function to H. K's rows are `left`'s points, and its columns `right`'s slots."""
    width = right.weight.shape[1]
    for a in range(len(H)):
        for s in range(len(left.weight)):
            weight, function, values = left.weight[s, a], left.function[s, a], K[left.point[s, a]]
            for t in range(len(right.weight) if weight else 0):
                sums, entries, weights, functions = H[a], values[t * width :], right.weight[t], right.function[t]
                for b in each(width):
                    sums[b] += where(functions[b] == function, weight, weight - weight) * weights[b] * entries[b]


class Functionals(Operator):
    """The sum of the terms, as an operator whose points are the variables."""

    ties_neighbours = False

    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = [Term(term.gram, sp.csr_array(term.B)) for term in terms]
        sharing: dict[Operator | None, list[sp.csr_array]] = {}
        for gram, B in self.terms:
            sharing.setdefault(gram, []).append(B)
        self._squares = [Squares(sp.hstack(sharing.pop(None), format="csr"))] if None in sharing else []
        self._weighed = [_Weighed(gram, Bs) for gram, Bs in sharing.items() if gram is not None]
        self.diagonal = sum((part.diagonal for part in self._parts), np.zeros(self.terms[0].B.shape[0]))
        self.cost = Operator.cost + sum(part.cost for part in self._weighed)
        self.recomputes = any(part.gram.recomputes for part in self._weighed)
        self.is_threadsafe = all(part.gram.is_threadsafe for part in self._weighed)
        self.psd_on_trust = any(part.gram.psd_on_trust for part in self._weighed)
        self._exact = self

    @property
    def _parts(self) -> list[_Weighed | Squares]:
        return [*self._weighed, *self._squares]

    @cached_property
    def factor(self) -> Matrix | None:  # type: ignore[override]
        if any(gram is not None and gram.factor is None for gram, _ in self.terms):
            return None
        factors = [sp.csr_array(B if gram is None else B @ gram.factor) for gram, B in self.terms]
        return sp.hstack(factors, format="csr")

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        out = empty_block(len(rows), len(columns), self.dtype) if out is None else out
        if self._weighed:
            self._weighed[0].write_block(rows, columns, out)
        else:
            out[:] = 0
        for part in self._weighed[1:]:
            part.add_block(rows, columns, out)
        for squares in self._squares:
            squares.add_block(rows, columns, out)
        return out[:, : len(columns)]

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        return sum((part.product(rows, columns, coef) for part in self._parts), np.zeros(len(rows)))

    def magnitude(self, rows: Array, columns: Array, coef: Array) -> Array:
        return sum((part.product(rows, columns, np.abs(coef), True) for part in self._parts), np.zeros(len(rows)))

    def test_psd(self, support: Array) -> None:
        for part in self._weighed:
            part.gram.test_psd(np.unique(part.B[support].indices % part.gram.n))

    def rough(self, rows: Array) -> Operator:
        rough = self._reading(lambda part: part.gram.rough(part.points_of(rows)))
        if all(part.gram.dtype is np.float64 for part in rough._weighed):
            return self
        rough.dtype = np.float32
        return rough

    def _reading(self, stand_in: Callable[[_Weighed], Operator]) -> Self:
        other = copy(self)
        other._weighed = [part.on(stand_in(part)) for part in self._weighed]
        return other

    @property
    def exact(self) -> Operator:
        return self._exact
