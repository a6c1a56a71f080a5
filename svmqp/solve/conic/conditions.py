"""The KKT conditions of a problem with cones as equations, and a step of Newton's method on them.

With Π the projection onto the box and the cones, r the reduced gradient and any positive weights w, they are

    β = Π(β − r / w),    Aβ = totals.

Π has kinks, at which the derivative of either side serves: the method is semi-smooth.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ...problem.cones import Cones, Jacobian
from ...problem.qp import QP
from ...support.checks import EPS
from ...support.memory import require_memory
from .bordered import solve_bordered

Array = np.ndarray

_MANY = 48


class Point(NamedTuple):
    beta: Array
    multipliers: Array


class Metric(NamedTuple):
    """The weights that make all conditions comparable: r for each unit of β, and a row's miss for each unit of m."""

    variables: Array
    rows: Array

    def length(self, beta: Array, multipliers: Array) -> float:
        """The size of a move."""
        return float(np.sqrt(beta**2 @ self.variables + multipliers**2 @ self.rows))


class Bounds(NamedTuple):
    lower: Array
    upper: Array


class Conditions:
    """A problem, with its Hessian in memory.

    `bounds` are those that Newton's method enforces. They may leave out some that the cones imply.
    """

    def __init__(self, qp: QP) -> None:
        self.qp, self.cones, self.A, self.diagonal = qp, qp.cones or Cones(), qp.equalities, qp.diagonal
        self.bounds = Bounds(qp.lower, qp.upper)
        self._is_curved = qp.gram.diagonal[qp.owner] > 0
        # The kernel's variables, and those of any dense block of A such as explicit features make, are kept dense.
        self._wide, crowded = _dense_block(self.A)
        self._coupled = np.flatnonzero(self._is_curved | crowded)
        count = len(self._coupled) + len(self._wide)
        require_memory(40 * count**2, f"The conic solve of {count:,} variables", "Use fewer rows, or no cones.")
        self._dense_rows = self.A[self._wide][:, self._coupled].toarray()
        entries = self.A.tocoo(copy=True)
        entries.data[np.isin(entries.row, self._wide) & np.isin(entries.col, self._coupled)] = 0.0
        entries.eliminate_zeros()
        self._sparse_rows = entries.tocsc()
        self._off_diagonal = qp.subset(self._coupled).hessian() if len(self._coupled) else np.zeros((0, 0))
        np.fill_diagonal(self._off_diagonal, 0.0)
        self._scales = _equilibrating_scales(self.A, self.cones)

    def curvature(self, beta: Array) -> Array:
        product = self.diagonal * beta
        product[self._coupled] += self._off_diagonal @ beta[self._coupled]
        return product

    def reduced_gradient(self, point: Point) -> Array:
        return self.curvature(point.beta) + self.qp.linear + point.multipliers @ self.A

    def project(self, v: Array) -> Array:
        return np.clip(self.cones.project(v), *self.bounds)

    def error(self, point: Point, metric: Metric) -> float:
        """By how much the equations are missed, as a share of β's size."""
        aimed = self.project(point.beta - self.reduced_gradient(point) / metric.variables)
        missed = metric.length(point.beta - aimed, (self.A @ point.beta - self.qp.totals) / metric.rows)
        return missed / (float(np.sqrt(point.beta**2 @ metric.variables)) or 1.0)

    def metric_at(self, point: Point) -> Metric:
        """After equilibration, one weight serves all: the gradient's size over β's, or the curvature if more."""
        scales = self._scales
        terms = np.abs([self.reduced_gradient(point), self.qp.linear, point.multipliers @ self.A]).max(axis=0)
        size = np.linalg.norm(point.beta / scales) / np.sqrt(np.count_nonzero(point.beta) or 1)
        weight = (np.linalg.norm(terms * scales) / np.sqrt(len(scales)) or 1.0) / (size or 1.0)
        if self._is_curved.any():
            weight = max(weight, np.median((self.diagonal * scales**2)[self._is_curved]))
        return Metric(weight / scales**2, _largest(self.A * scales, axis=1) ** 2 / weight)

    def placed(self, point: Point) -> Point:
        """The point within the problem's own box, with values that only rounding keeps off a bound put on it."""
        qp = self.qp
        dust = 4 * EPS * np.abs(point.beta[np.isfinite(qp.lower) | np.isfinite(qp.upper)]).max(initial=0.0)
        return point._replace(beta=qp.snapped(point.beta, qp.room(point.beta) <= dust))

    def newton(self, point: Point, metric: Metric, centre: Point, damping: float, stiffness: float) -> Point:
        """One step from `point` on the conditions of the problem with a proximal term around `centre`:

            β = Π(β − (r / w + damping (β − β₀)) / stiffness),    Aβ − totals = damping · metric.rows (m − m₀).

        The damping also picks a short step where β or the multipliers are not unique.
        """
        pull = self.reduced_gradient(point) / metric.variables + damping * (point.beta - centre.beta)
        v = point.beta - pull / stiffness
        aimed, (blocks, left, right) = self.project(v), self._jacobian(v)

        # Variables on which Π is constant jump to their place, and drop out of the linear system.
        is_moving = (abs(blocks).sum(axis=1) > 0) | (abs(left).sum(axis=1) > 0)
        moving, jump = np.flatnonzero(is_moving), np.where(is_moving, 0.0, aimed - point.beta)
        pushed = self.curvature(jump) / metric.variables
        wanted = stiffness * (aimed - point.beta) - blocks @ pushed - left @ (right.T @ pushed)
        eased = self.qp.totals + damping * metric.rows * (point.multipliers - centre.multipliers)
        missed = eased - self.A @ (point.beta + jump)

        # The rest is in the units that make every weight 1.
        root, row_root = np.sqrt(metric.variables[moving]), np.sqrt(metric.rows)
        A = sp.diags_array(1 / row_root) @ self._sparse_rows[:, moving] @ sp.diags_array(1 / root)
        kept = np.flatnonzero(is_moving[self._coupled])
        coupled, dense = np.searchsorted(moving, self._coupled[kept]), self._off_diagonal[np.ix_(kept, kept)]
        if len(self._wide):
            rows = self._dense_rows[:, kept]
            dense = np.block([[dense, rows.T], [rows, np.zeros((len(rows), len(rows)))]])
            coupled = np.concatenate([coupled, len(moving) + self._wide])
        roots = np.concatenate([root, row_root])[coupled]
        dense /= roots
        dense /= roots[:, None]
        jacobian = Jacobian(blocks[moving][:, moving], left[moving], right[moving])
        matrix = _newton_matrix(jacobian, A, self.diagonal[moving] / root**2, coupled, damping, stiffness)
        target = np.concatenate([wanted[moving] * root, missed / row_root, np.zeros(left.shape[1] + len(coupled))])
        step = solve_bordered(matrix, dense, coupled, target)
        aimed[moving] = point.beta[moving] + step[: len(moving)] / root
        return Point(aimed, point.multipliers + step[len(moving) :][: len(missed)] / row_root)

    def _jacobian(self, v: Array) -> Jacobian:
        is_free = (v > self.bounds.lower) & (v < self.bounds.upper)
        is_free[self.cones.variables] = False
        of_cones = self.cones.jacobian(v)
        return of_cones._replace(blocks=of_cones.blocks + sp.diags_array(is_free.astype(float)))

    def unimplied_bounds(self) -> Bounds:
        """The bounds, less those that an equality with one cone variable implies, such as α ≥ 0 under an entropy.

        Such a bound leaves its multiplier and the cone's undetermined, and Newton's method may cycle between them.
        """
        qp, A, signs = self.qp, self.A, np.zeros(self.qp.size)
        for family in self.cones.families:
            signs[family.variables] = family.signs
        lower, upper = qp.lower.copy(), qp.upper.copy()
        pairs = np.flatnonzero(np.diff(A.indptr) == 2)
        pairs = pairs[(A.data[A.indptr[pairs]] != 0) & (A.data[A.indptr[pairs] + 1] != 0)]
        for own, other in (A.indptr[pairs], A.indptr[pairs] + 1), (A.indptr[pairs] + 1, A.indptr[pairs]):
            variable, edge = A.indices[own], qp.totals[pairs] / A.data[own]
            side = -signs[A.indices[other]] * A.data[other] * A.data[own]  # positive if variable ≥ edge follows
            lower[variable[(side > 0) & (edge >= qp.lower[variable])]] = -np.inf
            upper[variable[(side < 0) & (edge <= qp.upper[variable])]] = np.inf
        return Bounds(lower, upper)


def _newton_matrix(
    jacobian: Jacobian, A: sp.csr_array, diagonal: Array, coupled: Array, damping: float, stiffness: float
) -> sp.csr_array:
    """The sparse part of the linearised conditions.

    The unknowns are the steps in β and in m, and two kinds that keep the matrix sparse: the low-rank factor of the
    Jacobian times the change in what is projected, and the dense block times the `coupled` steps.
    """
    blocks, left, right = jacobian
    count, identity, own = len(coupled), sp.eye_array(len(diagonal)), sp.diags_array(diagonal + damping)
    placed = sp.csr_array((np.ones(count), (coupled, np.arange(count))), (sum(A.shape), count))
    others = placed[: len(diagonal)]
    rows = [
        [stiffness * (identity - blocks) + blocks @ own, blocks @ A.T, left, blocks @ others],
        [A, -damping * sp.eye_array(A.shape[0]), None, placed[len(diagonal) :]],
        [right.T @ (own - stiffness * identity), right.T @ A.T, -sp.eye_array(left.shape[1]), right.T @ others],
        [None, None, None, sp.eye_array(count)],
    ]
    return sp.block_array(rows, format="csr")


def _dense_block(A: sp.csr_array) -> tuple[Array, Array]:
    """The rows with many entries, and whether each variable is in many of those. A few such rows make no block."""
    wide = np.flatnonzero(np.diff(A.indptr) > _MANY)
    crowded = np.bincount(A[wide].indices, minlength=A.shape[1]) > _MANY
    return wide if crowded.any() else wide[:0], crowded


def _equilibrating_scales(A: sp.csr_array, cones: Cones) -> Array:
    """A unit for each variable, the same throughout a cone, in which each is the largest term of some row."""
    relative = A / _largest(A, axis=1)[:, None]
    weights = cones.largest(_largest(relative, axis=0, empty=0.0))
    return 1 / np.where(weights > 0, weights, 1.0)


def _largest(matrix: sp.sparray, axis: int, empty: float = 1.0) -> Array:
    """The largest size in each row or column, or `empty` where all are zero."""
    sizes = abs(matrix).max(axis=axis).toarray() if matrix.nnz else np.zeros(matrix.shape[1 - axis])
    return np.where(sizes > 0, sizes, empty)
