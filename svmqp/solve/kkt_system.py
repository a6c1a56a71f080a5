"""The KKT system at an optimum, factored, and how everything responds when one quantity changes.

Write z = (β, m) and w = (r, totals − Aβ), so that w = Mz + q with M = [[H, Aᵀ], [−A, 0]]. Each place is either
*free*, with its w at zero, or *held*, with its z given. The other of the two is the place's *dependent* value. The
free places are the variables inside their bounds and the equalities, less any that depend on the others: a repeated
row's variable is held where it is, and so is the multiplier of a group with no free variable.

z is multiplied by `scales` and w is divided by them, which leaves M with entries of at most 1.
"""

from functools import cached_property

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from ..kkt import Certificate
from ..problem.qp import QP
from ..support.memory import affordable, require_memory

Array = np.ndarray

_DEPENDENT = 1e-12
"""A variable depends on others if they leave less than this share of its curvature unexplained."""

_KEPT_BYTES = 1 << 30
_BAND = 1024


class KKTSystem:
    """`kkt` certifies the optimum of `qp`, which has no cones."""

    def __init__(self, qp: QP, kkt: Certificate) -> None:
        self.qp, self.kkt = qp, kkt
        roots = np.sqrt(np.maximum(qp.diagonal, qp.typical_curvature))
        A = sp.csr_array(qp.equalities / roots)
        sizes = abs(A).max(axis=1).toarray() if A.nnz else np.zeros(A.shape[0])
        self.scales = np.concatenate([roots, np.where(sizes > 0, sizes, 1 / roots.min())])
        self._A = sp.csc_array(A / self.scales[qp.size :, None])

        inside = np.flatnonzero(qp.room(kkt.beta) > 0)
        count = len(inside) + len(qp.totals)
        require_memory(40 * count**2, f"The KKT system of {count:,} free variables and equalities", "Use fewer rows.")
        H, A = self._hessian(inside, inside), self._A[:, inside].toarray()
        variables = _independent(H + A.T @ A)
        rows = _independent(A[:, variables] @ A[:, variables].T)
        H, A = H[np.ix_(variables, variables)], A[np.ix_(rows, variables)]
        self._factors = scipy.linalg.lu_factor(np.block([[H, A.T], [-A, np.zeros((len(A), len(A)))]]))
        self._variables = inside[variables]
        self.free = np.concatenate([self._variables, qp.size + rows])
        self.is_free = np.bincount(self.free, minlength=self.size) > 0

        self.z = np.concatenate([kkt.beta, kkt.multipliers]) * self.scales
        self.w = np.concatenate([kkt.reduced_gradient, np.zeros(len(qp.totals))]) / self.scales
        self._columns: dict[int, Array] = {}

    @property
    def size(self) -> int:
        return len(self.scales)

    def solve(self, right: Array, transposed: bool = False) -> Array:
        """The inverse of M on the free places, times a vector or each column of a matrix."""
        return scipy.linalg.lu_solve(self._factors, right, trans=int(transposed), check_finite=False)

    def times(self, z: Array) -> Array:
        """Mz, in one pass over the kernel."""
        n, roots = self.qp.size, self.scales[: self.qp.size]
        curvature = self.qp.curvature(z[:n] / roots) / roots if z[:n].any() else 0.0
        return np.concatenate([curvature + z[n:] @ self._A, -(self._A @ z[:n])])

    def response(self, push: Array) -> Array:
        """The change in the dependent values when q changes by `push`."""
        z = np.zeros(self.size)
        z[self.free] = -self.solve(push[self.free])
        return np.where(self.is_free, z, push + self.times(z))

    def free_rows_times(self, weights: Array, variables: Array) -> Array:
        """Each row of `weights` times the block of M between the free places and some held variables."""
        qp, count = self.qp, len(self._variables)
        product = -weights[:, count:] @ self._A[:, variables][self.free[count:] - qp.size]
        for top in range(0, len(variables) if count else 0, _BAND):
            band = variables[top : top + _BAND]
            K = qp.gram.block(qp.owner[self._variables], qp.owner[band])
            product[:, top : top + _BAND] += weights[:, :count] / self.scales[self._variables] @ K / self.scales[band]
        return product

    def column(self, place: int) -> Array:
        """The change in the dependent values when a held place's z, or a free place's w, rises by 1."""
        if place not in self._columns:
            self.prepare(np.array([place]))
        self._columns[place] = column = self._columns.pop(place)  # the most recently used come last
        return column

    def prepare(self, places: Array) -> None:
        """Work out the `column` of many places together, which is much quicker than one by one."""
        places = np.array([place for place in places.tolist()[: self._room] if place not in self._columns], np.intp)
        is_held = ~self.is_free[places]
        changes = np.zeros((len(places), self.size))
        changes[is_held] = self._transposed(places[is_held])
        right = -changes[:, self.free]
        right[np.flatnonzero(~is_held), self.free.searchsorted(places[~is_held])] = 1.0
        moves = self.solve(right.T).T
        changes += moves @ self._free_columns
        changes[:, self.free] = moves
        for place, column in zip(places.tolist(), changes):
            if len(self._columns) >= self._room:
                del self._columns[next(iter(self._columns))]
            self._columns[place] = column.copy()

    @cached_property
    def _room(self) -> int:
        """How many columns are kept."""
        return max(affordable(min(8 * self.size**2, _KEPT_BYTES), 0.25) // (8 * self.size), 1)

    @cached_property
    def _free_columns(self) -> Array:
        what = f"Following {len(self.free):,} free variables among {self.qp.size:,}"
        require_memory(16 * len(self.free) * self.size, what, "Use fewer rows.")
        return self._transposed(self.free)

    def _transposed(self, places: Array) -> Array:
        """Some columns of M, each as a row."""
        n, A = self.qp.size, self._A
        columns, is_variable = np.zeros((len(places), self.size)), places < n
        columns[is_variable, :n] = self._hessian(places[is_variable], np.arange(n))
        for column, place in zip(columns, places.tolist()):
            if place < n:
                entries = slice(A.indptr[place], A.indptr[place + 1])
                column[n + A.indices[entries]] = -A.data[entries]
        if not is_variable.all():
            columns[~is_variable, :n] = A[places[~is_variable] - n].toarray()
        return columns

    def _hessian(self, rows: Array, columns: Array) -> Array:
        """A block of the scaled H. `columns` are sorted, and include `rows`."""
        qp = self.qp
        if not len(rows):
            return np.zeros((0, len(columns)))
        H = qp.gram.block(qp.owner[rows], qp.owner[columns]) / self.scales[columns]
        if qp.ridge is not None:
            H[np.arange(len(rows)), columns.searchsorted(rows)] += qp.ridge[rows] / self.scales[rows]
        H /= self.scales[rows, None]
        return H


def _independent(gram: Array) -> Array:
    """A largest independent set of the vectors that have this Gram matrix, by Cholesky's method with pivoting."""
    if not len(gram) or gram.diagonal().max() <= _DEPENDENT:
        return np.zeros(0, np.intp)
    _, order, rank, _ = scipy.linalg.lapack.dpstrf(gram, tol=_DEPENDENT)
    return np.sort(order[:rank] - 1).astype(np.intp)
