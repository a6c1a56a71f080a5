"""The polish of an edited dual: Newton's method on its KKT conditions, from a solver's answer."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from ..problem.qp import QP
from .cones import ConicForm

Array = np.ndarray

_DAMPING = 1e-11  # picks a short step where α or the multipliers are not unique


class Point(NamedTuple):
    """x is β followed by the helper variables; m and z are the equalities' and the cones' multipliers."""

    x: Array
    m: Array
    z: Array


class Conditions:
    """The KKT conditions as equations, with x in units of `size` and gradients in units of `unit`."""

    def __init__(self, qp: QP, cones: ConicForm, point: Point) -> None:
        self.qp, self.cones, n = qp, cones, qp.size
        self.size = float(np.abs(point.x[:n]).max()) or 1.0
        self.unit = abs(qp.unit_at(point.m)) or 1.0
        unbounded = np.full(len(point.x) - n, np.inf)
        self.lower, self.upper = np.r_[qp.lower, -unbounded], np.r_[qp.upper, unbounded]
        self.E = sp.csr_array(np.hstack([qp.A, np.zeros((len(qp.A), len(unbounded)))]))

    def pull(self, point: Point) -> Array:
        """What the edits add to the gradient."""
        return self.cones.P @ point.x + self.cones.q + point.z @ self.cones.A

    def edit_residual(self, point: Point) -> float:
        """The worst of the cones' conditions and the helper variables' stationarity."""
        parts = np.r_[self._cones(point)[0], self.pull(point)[self.qp.size :] / self.unit]
        return float(np.abs(parts).max(initial=0.0))

    def _cones(self, point: Point) -> tuple[Array, sp.csr_array, sp.csr_array]:
        return self.cones.complementarity((self.cones.b - self.cones.A @ point.x) / self.size, point.z / self.unit)

    def _stationarity(self, point: Point) -> tuple[Array, Array]:
        """The reduced gradient, and where a step along it would take each variable within the box."""
        r = self.pull(point) + point.m @ self.E
        r[: self.qp.size] += self.qp.curvature(point.x[: self.qp.size]) + self.qp.linear
        return r / self.unit, np.clip(point.x - self.size * r / self.unit, self.lower, self.upper)

    def error(self, point: Point) -> float:
        moved = (point.x - self._stationarity(point)[1]) / self.size
        return float(
            np.linalg.norm(np.r_[moved, (self.E @ point.x - self.qp.totals) / self.size, self._cones(point)[0]])
        )

    def newton(self, point: Point) -> Point:
        """Put the held variables on their bounds, and solve the linearised conditions for the rest."""
        qp, cones, k = self.qp, self.cones, len(self.qp.totals)
        (r, aimed), (G, by_s, by_z) = self._stationarity(point), self._cones(point)
        is_free = (aimed > self.lower) & (aimed < self.upper)
        free, jump = np.flatnonzero(is_free), np.where(is_free, 0.0, aimed - point.x)
        binding = (abs(by_s).sum(axis=1) > 0) | (by_z.diagonal() != 1) | (abs(by_z).sum(axis=1) > 1)
        rows, drop = np.flatnonzero(binding), np.where(binding, 0.0, -point.z)
        r = r + (cones.P @ jump + drop @ cones.A) / self.unit
        r[: qp.size] += qp.curvature(jump[: qp.size]) / self.unit
        G = G - by_s @ (cones.A @ jump) / self.size + by_z @ drop / self.unit
        own = free[free < qp.size]
        H = cones.P[free][:, free].toarray()
        if len(own):
            H[: len(own), : len(own)] += qp.subset(own).hessian()
        E, A = self.E[:, free].toarray(), cones.A[:, free]
        M = np.block(
            [
                [H * (self.size / self.unit), E.T, A[rows].toarray().T],
                [-E, np.zeros((k, k + len(rows)))],
                [-(by_s[rows] @ A).toarray(), np.zeros((len(rows), k)), by_z[rows][:, rows].toarray()],
            ]
        )
        M.flat[:: len(M) + 1] += _DAMPING
        right = np.r_[-r[free], (self.E @ (point.x + jump) - qp.totals) / self.size, -G[rows]]
        step = scipy.linalg.lu_solve(scipy.linalg.lu_factor(M, check_finite=False), right, check_finite=False)
        x, z = np.where(is_free, point.x, aimed), point.z + drop
        x[free] += self.size * step[: len(free)]
        z[rows] += self.unit * step[len(free) + k :]
        return Point(x, point.m + self.unit * step[len(free) : len(free) + k], z)


def refine(qp: QP, cones: ConicForm, point: Point, steps: int = 40) -> Point:
    """The best point that Newton's method reaches. Full steps alone count, since they land on exact bounds."""
    conditions = Conditions(qp, cones, point)
    best, least, error = point, np.inf, conditions.error(point)
    for _ in range(steps):
        if not np.isfinite(error):
            break
        full = conditions.newton(point)
        if (reached := conditions.error(full)) < least / 2:
            best, least = full, reached
        elif least < 1e-10:
            break
        share = 1.0
        while not reached < 10 * error and share > 1e-12:  # a rise is allowed: the active set may have to change
            share /= 4
            reached = conditions.error(Point(*(a + share * (b - a) for a, b in zip(point, full))))
        point, error = (Point(*(b if share == 1 else a + share * (b - a) for a, b in zip(point, full))), reached)
    x = np.clip(best.x, conditions.lower, conditions.upper)
    dust = 1e-14 * conditions.size
    for bound in conditions.lower, conditions.upper:
        x = np.where(np.abs(x - bound) <= dust, bound, x)
    return best._replace(x=x)
