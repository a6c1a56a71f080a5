"""A matrix that is PSD only where Σc = 0, such as −‖x − z‖², made PSD without changing cᵀKc there."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from ..kernels.rounding import Rounding, cholesky
from .operator import Operator
from .projection import require_room
from .stored import Explicit

Array = np.ndarray

_LARGEST_CONSTANT = 16  # times the centred matrix's entries; a larger one would cost them their digits


class Repair(NamedTuple):
    """What makes a matrix PSD: nothing or, if it `is_conditional`, adding a constant and perhaps subtracting means."""

    is_conditional: bool = False
    constant: float = 0.0
    subtracts_means: bool = False


def repair_of(K: Array, rounding: Rounding, sum_to_zero: bool) -> Repair | None:
    """The least that makes K PSD and leaves the dual's optimum as it is, or None if K has to be projected.

    A constant is preferred, since with it the multiplier of Σc = 0 stays b. Let μ be the mean of K, u the means of its
    rows less μ, and K̃ the doubly centred matrix. Then K + a is PSD exactly if K̃ is, and a + μ ≥ uᵀK̃⁻¹u.
    """
    require_room(len(K), 1)
    if cholesky(K, rounding.allowance(K)) is not None:
        return Repair()
    if not sum_to_zero:
        return None
    row_means = K.mean(axis=1)
    mean = float(row_means.mean())
    means = row_means - mean / 2
    if (R := cholesky(K, rounding.allowance(K, means), means)) is None:
        return None
    least = float(np.square(solve_triangular(R.T, row_means - mean, lower=True, check_finite=False)).sum())
    if least <= _LARGEST_CONSTANT * (K.diagonal() - 2 * means).max():
        return Repair(is_conditional=True, constant=2 * least - mean)
    return Repair(is_conditional=True, constant=mean, subtracts_means=True)


class Centred(Operator):
    """Kᵢⱼ + constant − meansᵢ − meansⱼ, for the source's K. Where Σc = 0, its Kc is the source's less means·c."""

    def __init__(self, source: Explicit, constant: float, means: Array) -> None:
        self.source, self._halves = source, means - constant / 2
        self.diagonal = np.maximum(source.K.diagonal() - 2 * self._halves, 0)

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        K = self.source.block(rows, columns)
        K -= self._halves[rows, None] + self._halves[columns]
        if out is None:
            return K
        out[:, : len(columns)] = K
        return out[:, : len(columns)]

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        halves = self._halves
        return self.source.product(rows, columns, coef) - halves[rows] * coef.sum() - (halves[columns] * coef).sum()

    def magnitude(self, rows: Array, columns: Array, coef: Array) -> Array:
        halves, sizes = np.abs(self._halves), np.abs(coef)
        return self.source.magnitude(rows, columns, coef) + halves[rows] * sizes.sum() + (halves[columns] * sizes).sum()
