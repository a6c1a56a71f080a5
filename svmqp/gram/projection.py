"""The nearest PSD matrix, and the operator that trains on it."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike

from ..kernels.check import EIGH_COPIES, require_dense_size
from ..kernels.rounding import Rounding, cholesky, precision_of, spectral_noise, survey
from ..support.checks import as_matrix
from ..support.errors import Remedy
from .operator import Operator
from .rows import add_rows, read_block
from .stored import magnitude_by_blocks
from .symmetry import as_square, require_symmetric

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class Projection:
    """K₊ = V max(Λ, 0) Vᵀ, the nearest PSD matrix to K, and what that removed.

    `removed` holds the negative eigenvalues. `basis` is V₊, the eigenvectors of the eigenvalues `kept`.
    If K had nothing to remove, `matrix` is K and those two are None. K is then PSD up to rounding: everywhere or,
    if `conditional`, on the coefficients that sum to zero, which are all that the dual allows.
    """

    matrix: Array
    removed: Array
    kept: Array | None = None
    basis: Array | None = None
    conditional: bool = False

    @property
    def distance(self) -> float:
        """‖K₊ − K‖ in the Frobenius norm."""
        return float(np.linalg.norm(self.removed))

    @property
    def negative_share(self) -> float:
        """The share of Σ|λ| that was negative."""
        return 0.0 if self.kept is None else float(-self.removed.sum() / (self.kept.sum() - self.removed.sum()))

    def __repr__(self) -> str:
        if self.kept is None:
            where = "is PSD where the coefficients sum to zero" if self.conditional else "was PSD already"
            return f"The Gram matrix {where}; the projection removed nothing."
        return (
            f"The PSD projection removed {len(self.removed)} negative eigenvalues, down to "
            f"{self.removed[0]:.3g} ({self.negative_share:.1%} of the spectrum)."
        )


def project_psd(K: ArrayLike) -> Projection:
    """Project a symmetric matrix onto the PSD cone. One that is PSD up to the rounding of its type stays as it is."""
    square = as_square(as_matrix(K, "K"))
    rounding = Rounding(precision_of(square), survey(square))
    require_symmetric(square, rounding)
    require_room(len(square), 2)
    square = (square + square.T) / 2
    return clipped(square) if cholesky(square, rounding.allowance(square)) is None else Projection(square, np.zeros(0))


def require_room(n: int, copies: float) -> None:
    """Refuse a projection, or the proof that none is needed, for which that many more n × n arrays do not fit."""
    require_dense_size(n, "The PSD projection", Remedy.PSD_KERNEL, copies)


def clipped(K: Array) -> Projection:
    """The projection of a symmetric matrix that is known not to be PSD."""
    require_room(len(K), EIGH_COPIES)
    noise = spectral_noise(K) / 8
    eigenvalues, vectors = scipy.linalg.eigh(K, driver="evd", check_finite=False)
    first = np.searchsorted(eigenvalues, noise)
    root = vectors[:, first:] * np.sqrt(eigenvalues[first:])
    removed = eigenvalues[: max(1, int(np.searchsorted(eigenvalues, -noise)))]
    return Projection(root @ root.T, removed, eigenvalues[first:], vectors[:, first:].copy())


class PartlyProjected(Operator):
    """K₊ among the `live` points of the matrix `raw`.

    Any other row is treated as a new point, k(x)ᵀV₊V₊ᵀ, and its column is zero.
    """

    def __init__(self, raw: Array, live: Array, projected: Array, basis: Array) -> None:
        self.raw, self.live, self.projected, self.basis = raw, live, projected, basis
        self.place, self.diagonal = np.full(len(raw), -1), np.zeros(len(raw))
        self.place[live], self.diagonal[live] = np.arange(len(live)), np.maximum(projected.diagonal(), 0)

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        places = np.maximum(self.place[columns], 0)
        K, new = read_block(self.projected, self.place[rows], places, out), self.place[rows] < 0
        if new.any():
            K[new] = read_block(self.raw, rows[new], self.live) @ self.basis @ self.basis[places].T
        K[:, self.place[columns] < 0] = 0
        return K

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        counts, new = self.place[columns] >= 0, self.place[rows] < 0
        places, coef = self.place[columns[counts]], coef[counts]
        sums = add_rows(self.projected, len(self.live), places, coef)[self.place[rows]]
        if new.any():
            through = self.basis @ (np.bincount(places, coef, len(self.live)) @ self.basis)
            sums[new] = add_rows(self.raw, self.n, self.live, through)[rows[new]]
        return sums

    def magnitude(self, rows: Array, columns: Array, coef: Array) -> Array:
        sums, new = np.zeros(len(rows)), self.place[rows] < 0
        sums[~new] = magnitude_by_blocks(self, rows[~new], columns, coef)
        sums[new] = np.abs(self.block(rows[new], columns)) @ np.abs(coef)
        return sums
