"""A stored Gram matrix, projected onto the PSD cone."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from ..compute.points import in_layout
from ..kernels import Kernel, Precomputed
from ..kernels.check import require_dense_size, spectral_noise
from ..support.checks import Matrix, as_matrix, require_symmetric
from ..support.errors import InputError
from .base import Gram, require_representable
from .rows import add_rows, read_block


@dataclass(frozen=True, eq=False)
class Projection:
    """K₊ = V max(Λ, 0) Vᵀ, the nearest PSD matrix to K, and what that removed.

    `removed` holds the negative eigenvalues. `basis` is V₊, the eigenvectors of the eigenvalues
    `kept`. If K was PSD up to rounding, nothing is removed, `matrix` is K, and those two are None.
    """

    matrix: np.ndarray
    removed: np.ndarray
    kept: np.ndarray | None = None
    basis: np.ndarray | None = None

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
            return "The Gram matrix was PSD already; the projection removed nothing."
        return (
            f"The PSD projection removed {len(self.removed)} negative eigenvalues, down to "
            f"{self.removed[0]:.3g} ({self.negative_share:.1%} of the spectrum)."
        )


def project_psd(K: Any) -> Projection:
    """Project a symmetric matrix onto the PSD cone."""
    return _project(_symmetric(as_matrix(K, "K")))


def _project(K: np.ndarray) -> Projection:
    noise = spectral_noise(K)
    # A Cholesky factorisation proves that there is nothing to remove, in a twentieth of the time.
    trial = K.copy()
    trial.flat[:: len(K) + 1] += noise
    if not noise or scipy.linalg.lapack.dpotrf(trial.T, overwrite_a=True, clean=False)[1] == 0:
        return Projection(K, np.zeros(0))
    del trial
    eigenvalues, vectors = scipy.linalg.eigh(K, driver="evd", check_finite=False)
    first = np.searchsorted(eigenvalues, noise / 8)
    root = vectors[:, first:] * np.sqrt(eigenvalues[first:])
    removed = eigenvalues[: max(1, int(np.searchsorted(eigenvalues, -noise / 8)))]
    return Projection(root @ root.T, removed, eigenvalues[first:], vectors[:, first:].copy())


def _symmetric(K: Matrix) -> np.ndarray:
    if K.shape[0] != K.shape[1]:
        raise InputError(f"A Gram matrix must be square, with k(xᵢ, xⱼ) in row i, column j, but has shape {K.shape}.")
    return require_symmetric(in_layout(K, sparse=False))


class DenseGram(Gram):
    """K₊ for a kernel that is precomputed, or not known to be PSD.

    Only the `live` points, those with weight, enter the projection. Any other row is treated as a new
    point, k(x)ᵀV₊V₊ᵀ, and its column is zero.
    """

    def __init__(self, kernel: Kernel, X: Matrix, live: np.ndarray | None = None) -> None:
        self.kernel, self.X = kernel, X
        if not kernel.psd:
            remedy = "Use a kernel that is PSD by construction, or declare yours so with psd=True."
            require_dense_size(X.shape[0], f"The PSD projection of {type(kernel).__name__}", remedy)
        self.raw = _symmetric(X if isinstance(kernel, Precomputed) else as_matrix(kernel(X), "The Gram matrix"))
        require_representable(np.maximum(self.raw.max(axis=1), -self.raw.min(axis=1)), kernel)
        self._train_on(np.arange(X.shape[0]) if live is None else live)

    def _train_on(self, live: np.ndarray) -> None:
        self.live, self.matrix = live, self.raw
        whole = len(live) == len(self.raw)
        if not self.kernel.psd:
            self.projection = _project(self.raw if whole else self.raw[np.ix_(live, live)])
            basis = self.projection.basis
            if basis is not None and whole:
                self.matrix = self.projection.matrix
            elif basis is not None:
                self.matrix = np.zeros_like(self.raw)
                self.matrix[:, live] = self.raw[:, live] @ basis @ basis.T
                self.matrix[np.ix_(live, live)] = self.projection.matrix
        self.diagonal = np.maximum(self.matrix.diagonal(), 0)
        self._is_symmetric = whole or self.matrix is self.raw

    def on(self, rows: np.ndarray) -> Gram:
        if self.kernel.psd or np.array_equal(rows, self.live):
            return self
        if self.projection.basis is None and len(self.live) == self.n:  # part of a PSD matrix is PSD
            return self
        gram = copy(self)
        gram._train_on(rows)
        return gram

    def block(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        return read_block(self.matrix, rows, columns, out)

    def product(self, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        if not self._is_symmetric:
            return self.block(rows, columns) @ coef
        return add_rows(self.matrix, self.n, columns, coef)[rows]

    def magnitude(self, rows: np.ndarray, columns: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return np.abs(self.block(rows, columns)) @ np.abs(coef)

    def expansion(self, c: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Predict through the projector, c → V₊V₊ᵀc (Chen, Gupta and Recht, 2009)."""
        if self.projection is None or (basis := self.projection.basis) is None:
            return super().expansion(c)
        return self.live, basis @ (c[self.live] @ basis)

    def centres(self, rows: np.ndarray) -> Matrix:
        if not isinstance(self.kernel, Precomputed):
            return self.X[rows]
        return sp.csr_array((np.ones(len(rows)), rows, np.arange(len(rows) + 1)), (len(rows), self.n))
