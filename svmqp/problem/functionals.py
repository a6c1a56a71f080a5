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
from ..gram import Operator
from ..support.checks import Matrix
from ..support.memory import require_memory

Array = np.ndarray

_WIDE = 48
"""A functional of more values than this has its row of the Hessian stored, since each entry would cost too much."""

_PIECE = 1 << 20
"""Entries of K that are held at a time."""


class Term(NamedTuple):
    """BKBᵀ, for a sparse B with a row for each variable and a column for each point. No operator means K = I."""

    gram: Operator | None
    B: sp.csr_array


class Explicit(Operator):
    """A PSD matrix that is given entry by entry, dense or sparse."""

    def __init__(self, P: Matrix) -> None:
        self.P = P if isinstance(P, np.ndarray) else sp.csr_array(P)
        self.diagonal = np.maximum(self.P.diagonal(), 0)

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        K = self.P[np.ix_(rows, columns)] if isinstance(self.P, np.ndarray) else self.P[rows][:, columns].toarray()
        if out is None:
            return K
        out[:, : len(columns)] = K
        return out[:, : len(columns)]

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        return (coef @ self.P[columns])[rows]

    def magnitude(self, rows: Array, columns: Array, coef: Array) -> Array:
        return (np.abs(coef) @ abs(self.P[columns]))[rows]


class Squares:
    """BBᵀ, as a part of a Hessian."""

    def __init__(self, B: Matrix) -> None:
        dense = B.shape[1] <= 16 or 8 * B.size > B.shape[0] * B.shape[1]
        self.B = B if isinstance(B, np.ndarray) else B.toarray() if dense else sp.csr_array(B)
        self.diagonal = (self.B * self.B).sum(axis=1)

    def add_block(self, rows: Array, columns: Array, H: Array) -> None:
        left, right = self.B[rows].astype(H.dtype), self.B[columns].astype(H.dtype).T
        if sp.issparse(left):
            entries = (left @ right).tocoo()
            H[entries.row, entries.col] += entries.data
            return
        for top in range(0, len(rows), 64):  # a few rows at a time stay in the cache, and need no fresh pages
            H[top : top + 64] += left[top : top + 64] @ right

    def product(self, rows: Array, columns: Array, coef: Array, absolute: bool = False) -> Array:
        B = abs(self.B) if absolute else self.B
        return (B @ (coef @ B[columns]))[rows]


class _Weighed:
    """Σₖ BₖKBₖᵀ over the functions that share one K, as a part of a Hessian.

    `narrow` holds the Bₖ without the `wide` variables' rows. `border` holds those variables' rows of the sum.
    """

    def __init__(self, gram: Operator, Bs: list[sp.csr_array]) -> None:
        self.gram, self.Bs, size = gram, Bs, Bs[0].shape[0]
        is_wide = sum(np.diff(B.indptr) for B in Bs) > _WIDE
        self.wide, self.place = np.flatnonzero(is_wide), np.where(is_wide, is_wide.cumsum() - 1, -1)
        self.narrow = [sp.csr_array(sp.diags_array(1.0 - is_wide) @ B) for B in Bs] if len(self.wide) else Bs
        require_memory(
            16 * len(self.wide) * max(size, gram.n),
            f"Storing {len(self.wide):,} constraints or terms that each weigh many values of f",
            "Use fewer of them.",
        )
        self.border = np.zeros((len(self.wide), size))
        for B in Bs if len(self.wide) else []:
            self.border += (B @ gram.many_values(np.arange(gram.n), B[self.wide].toarray()).T).T
        self.diagonal = np.maximum(sum(map(self._diagonal_of, self.narrow)), 0)
        self.diagonal[self.wide] = np.maximum(self.border[np.arange(len(self.wide)), self.wide], 0)
        self.cost = gram.cost * max(1.0, sum(B.nnz for B in self.narrow) / size) ** 2

    def _diagonal_of(self, B: sp.csr_array) -> Array:
        diagonal, several = (B * B) @ self.gram.diagonal, np.flatnonzero(np.diff(B.indptr) > 1)
        height = 256 // int(np.diff(B.indptr).max(initial=1)) + 1
        for top in range(0, len(several), height):
            chosen = several[top : top + height]
            points, (part,) = _compacted([B], chosen)
            diagonal[chosen] = ((part @ self.gram.block(points, points)) * part.toarray()).sum(axis=1)
        return diagonal

    def points_of(self, variables: Array) -> Array:
        """The points whose kernel values these variables need."""
        return _compacted(self.narrow, variables)[0]

    def add_block(self, rows: Array, columns: Array, H: Array) -> None:
        right_points, rights = _compacted(self.narrow, columns)
        per_row = len(right_points) * self.cost / self.gram.cost
        height = max(64, int(8 * _PIECE / (per_row + 1)))
        for top in range(0, len(rows) if len(right_points) else 0, height):
            whole = rows is columns and height >= len(rows)
            points, lefts = (right_points, rights) if whole else _compacted(self.narrow, rows[top : top + height])
            K = self.gram.block(points, right_points) if len(points) else np.zeros((0, len(right_points)))
            for left, right in zip(lefts, rights):
                _add_sandwich(left.astype(K.dtype), K, right.astype(K.dtype), H[top : top + height])
        if len(self.wide):
            wide_rows, wide_columns = self.place[rows] >= 0, self.place[columns] >= 0
            H[wide_rows] += self.border[np.ix_(self.place[rows[wide_rows]], columns)]
            H[:, wide_columns] += (self.border[np.ix_(self.place[columns[wide_columns]], rows)] * ~wide_rows).T

    def product(self, rows: Array, columns: Array, coef: Array, absolute: bool = False) -> Array:
        Bs = [abs(B) for B in self.narrow] if absolute else self.narrow
        beta = np.bincount(columns, coef, len(self.diagonal))
        points, sums = self.points_of(rows), np.zeros((len(Bs), self.gram.n))
        sums[:, points] = self._sums(points, np.array([beta @ B for B in Bs]), absolute)
        values = sum((B @ each for B, each in zip(Bs, sums)), np.zeros(len(beta)))
        if len(self.wide):
            border = np.abs(self.border) if absolute else self.border
            values += beta[self.wide] @ border
            values[self.wide] = border @ beta
        return values[rows]

    def _sums(self, points: Array, c: Array, absolute: bool) -> Array:
        """Kcₖ at the points, for each row cₖ of c. Where entries are computed, each serves all the functions."""
        support, sums = np.flatnonzero(c.any(axis=0)), np.zeros((len(c), len(points)))
        if not len(support) or not len(points):
            return sums
        if absolute or len(c) <= 2 or not self.gram.recomputes:
            apply = self.gram.magnitude if absolute else self.gram.product
            for row, each in zip(sums, c):
                if len(own := each.nonzero()[0]):
                    row[:] = apply(points, own, each[own])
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


def _compacted(Bs: list[sp.csr_array], variables: Array) -> tuple[Array, list[sp.csr_array]]:
    """The points that these variables weigh, and their rows of each B with only those points' columns."""
    parts, used = [B[variables] for B in Bs], np.zeros(Bs[0].shape[1], bool)
    for part in parts:
        used[part.indices] = True
    points, place = np.flatnonzero(used), used.cumsum() - 1
    shape = len(variables), len(points)
    return points, [sp.csr_array((part.data, place[part.indices], part.indptr), shape) for part in parts]


def _add_sandwich(left: sp.csr_array, K: Array, right: sp.csr_array, H: Array) -> None:
    """H += left K rightᵀ. Only the rows of `left` that are not empty cost anything."""
    used, K = np.flatnonzero(np.diff(left.indptr)), np.ascontiguousarray(K)
    for part in _slices(len(used), 128):  # so few rows are transposed within the cache
        H[used[part]] += (right @ (left[used[part]] @ K).T).T


class Functionals(Operator):
    """The sum of the terms, as an operator whose points are the variables."""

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
        H = (np.empty((len(rows), len(columns)), self.dtype) if out is None else out)[:, : len(columns)]
        H[:] = 0
        for part in self._parts:
            part.add_block(rows, columns, H)
        return H

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        return sum((part.product(rows, columns, coef) for part in self._parts), np.zeros(len(rows)))

    def magnitude(self, rows: Array, columns: Array, coef: Array) -> Array:
        return sum((part.product(rows, columns, np.abs(coef), True) for part in self._parts), np.zeros(len(rows)))

    def test_psd(self, support: Array) -> None:
        for part in self._weighed:
            part.gram.test_psd(_compacted(part.Bs, support)[0])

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
