"""A Cholesky factor RᵀR that gains and loses a variable in O(f²), for f variables.

R is upper triangular, in the leading f × f corner of a flat square array with rows of length `size`.
Beside it rides y, which is R⁻ᵀ times some vector, and which the same rotations keep up to date.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf

from ...compute import costs
from ...compute.jit import compiles, jit, leaf
from ...compute.simd import add_scaled, dot, each

Array = np.ndarray


def factorise(R: Array, size: int, f: int) -> bool:
    """Turn the upper triangle of a matrix into its factor, in place; False if it is not positive definite.

    Past the corner, R must hold the identity.
    """
    if f <= costs.UNTHREADED_FACTOR and compiles():
        return _eliminate(R, size, f)
    return dpotrf(R.reshape(size, size).T, lower=True, overwrite_a=True, clean=False)[1] == 0


@jit
def _eliminate(R: Array, size: int, f: int) -> bool:
    for i in range(f):
        corner = i * size + i
        for k in range(i):
            add_scaled(R, corner, -R[k * size + i], R, k * size + i, f - i)
        if not R[corner] > 0:
            return False
        scale = 1 / np.sqrt(R[corner])
        for j in each(corner, corner + f - i):
            R[np.uintp(j)] *= scale
    return True


@leaf
def forward(R: Array, size: int, f: int, x: Array, at: int) -> None:
    """x ← R⁻ᵀx, for the vector that starts at `at`."""
    for i in range(f):
        x[at + i] /= R[i * size + i]
        add_scaled(x, at + i + 1, -x[at + i], R, i * size + i + 1, f - i - 1)


@leaf
def backward(R: Array, size: int, f: int, y: Array, at: int, x: Array) -> None:
    """x = R⁻¹y, for the y that starts at `at`."""
    for i in range(f - 1, -1, -1):
        x[i] = (y[at + i] - dot(R, i * size + i + 1, x, i + 1, f - i - 1)) / R[i * size + i]


@leaf
def append(R: Array, size: int, f: int, column: Array, diagonal: float, least: float) -> None:
    """Add a last variable, given its entries of the matrix. `column` becomes R's new column."""
    forward(R, size, f, column, 0)
    for i in each(f):
        R[i * size + f] = column[i]
    R[f * size + f] = np.sqrt(max(diagonal - dot(column, 0, column, 0, f), least))


@leaf
def remove(R: Array, size: int, f: int, k: int, y: Array, carry: Array) -> None:
    """Drop variable k. Givens rotations fold its row, held in `carry`, into the rows below."""
    for i in range(k + 1):
        for j in each(k, f - 1):
            carry[np.uintp(j)] = R[np.uintp(i * size + j + 1)]
        for j in each(k, f - 1):
            R[np.uintp(i * size + j)] = carry[np.uintp(j)]
    for i in range(k, f - 1):
        below = (i + 1) * size + 1
        length = np.sqrt(carry[i] ** 2 + R[below + i] ** 2)
        c, s = carry[i] / length, R[below + i] / length
        for j in each(i, f - 1):
            a, b = carry[np.uintp(j)], R[np.uintp(below + j)]
            R[np.uintp(i * size + j)], carry[np.uintp(j)] = c * a + s * b, c * b - s * a
        y[i], y[i + 1] = c * y[i] + s * y[i + 1], c * y[i + 1] - s * y[i]
