"""Tests whether a function behaves as a kernel on given points."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..support.checks import EPS, as_matrix
from ..support.errors import InputError
from .base import as_kernel

DENSE_LIMIT = 20_000
"""The most points whose whole Gram matrix is formed. An eigendecomposition then takes about 13 GB."""


def require_dense_size(n: int, purpose: str, remedy: str) -> None:
    """Refuse at once what would need more than `DENSE_LIMIT` rows of a dense Gram matrix."""
    if n > DENSE_LIMIT:
        raise InputError(
            f"{purpose} needs the whole {n:,} × {n:,} Gram matrix ({8e-9 * n * n:,.0f} GB of memory for each copy), "
            f"and the limit is {DENSE_LIMIT:,} points. {remedy}"
        )


def spectral_noise(K: np.ndarray) -> float:
    """How far below zero rounding can push an eigenvalue of a PSD matrix."""
    return 8 * EPS * len(K) ** 0.5 * float(np.linalg.norm(K))


@dataclass(frozen=True, eq=False)
class KernelCheck:
    """The verdict on one Gram matrix K. If K has a negative eigenvalue, `witness` has cᵀKc < 0."""

    symmetric: bool
    asymmetry: float
    eigenvalues: np.ndarray
    witness: np.ndarray | None

    @property
    def psd(self) -> bool:
        """Symmetric, with no eigenvalue that is negative beyond rounding."""
        return self.symmetric and self.witness is None

    def __repr__(self) -> str:
        spectrum = f"eigenvalues from {self.eigenvalues[0]:.3g} to {self.eigenvalues[-1]:.3g}"
        if not self.symmetric:
            return f"Not a kernel: k(x, z) and k(z, x) differ by up to {self.asymmetry:.3g}."
        if self.witness is not None:
            return f"Not a kernel: the witness c has cᵀKc = {self.eigenvalues[0]:.3g} < 0 ({spectrum})."
        return f"Symmetric and PSD on these {len(self.eigenvalues)} points ({spectrum})."


def check_kernel(kernel: Any, X: Any) -> KernelCheck:
    """Check symmetry and the spectrum on the rows of X. A failure is a disproof; a pass is only evidence."""
    X = as_matrix(X)
    require_dense_size(X.shape[0], "Checking a kernel", "Check it on a sample of the points.")
    K = as_kernel(kernel)(X)
    if K.shape[0] != K.shape[1] or not K.size:
        raise InputError(f"The Gram matrix has shape {K.shape}; it must be square, with at least one point.")
    K = as_matrix(K, "The Gram matrix")
    noise, asymmetry = spectral_noise(K), float((K - K.T).max())
    eigenvalues, vectors = np.linalg.eigh((K + K.T) / 2)
    witness = vectors[:, 0].copy() if eigenvalues[0] < -noise else None
    return KernelCheck(asymmetry <= max(noise, 1e-10 * np.abs(K).max()), asymmetry, eigenvalues, witness)
