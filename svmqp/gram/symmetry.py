"""A Gram matrix must be square and symmetric, but for its rounding."""

import numpy as np

from ..compute.points import in_layout
from ..kernels.rounding import Rounding
from ..support.checks import EPS, Matrix
from ..support.errors import InputError
from ..support.memory import require_memory

Array = np.ndarray

_HARMLESS = 64 * EPS  # of the largest entry: an asymmetry that is lost in the rounding of any sum over a row
_BAND = 128  # rows


def as_square(K: Matrix) -> Array:
    """K as a dense array."""
    if K.shape[0] != K.shape[1]:
        raise InputError(f"A Gram matrix must be square, with k(xᵢ, xⱼ) in row i, column j, but has shape {K.shape}.")
    if not isinstance(K, np.ndarray):
        require_memory(8 * K.shape[0] ** 2, "A dense copy of the Gram matrix", "Use fewer points.")
    return in_layout(K, sparse=False)


def require_symmetric(K: Array, rounding: Rounding, points: Array | None = None) -> None:
    """Refuse an asymmetry that is no rounding. K may be the block of some `points`, by which it is then reported."""
    if not rounding.explains_asymmetry(K):
        i = int(np.argmax([(K[row] - K[:, row]).max() for row in range(len(K))]))
        j = int((K[i] - K[:, i]).argmax())
        a, b = (i, j) if points is None else points[[i, j]]
        raise InputError(
            f"The Gram matrix is not symmetric: K[{a}, {b}] = {K[i, j]:.9g} but K[{b}, {a}] = {K[j, i]:.9g}. "
            "A kernel needs k(x, z) = k(z, x); use (K + K.T) / 2 if that is what you mean."
        )


def evened_out(K: Array, rounding: Rounding) -> Array:
    """(K + Kᵀ) / 2, or K itself if no result could tell them apart."""
    if rounding.survey.asymmetry <= _HARMLESS * rounding.survey.largest:
        return K
    require_memory(K.nbytes, "A symmetric copy of the Gram matrix", "Pass (K + K.T) / 2, which needs no copy.")
    even = np.empty_like(K)
    for top in range(0, len(K), _BAND):
        band = slice(top, top + _BAND)
        np.add(K[band], np.ascontiguousarray(K[:, band]).T, out=even[band])
        even[band] /= 2
    return even
