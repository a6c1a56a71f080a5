"""Tests whether a function behaves as a kernel on given points."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..support.checks import EPS, as_matrix
from ..support.errors import InputError, Remedy
from ..support.memory import refusal, require_memory
from .base import as_kernel
from .rounding import Rounding, precision_of, spectral_noise, survey

DENSE_LIMIT = 20_000
"""The most points whose whole Gram matrix is formed. An eigendecomposition then takes about 16 GB."""

EIGH_COPIES = 4
"""The n × n arrays that an eigendecomposition and its use take, besides the matrix itself."""


def require_dense_size(n: int, purpose: str, remedy: str | Remedy, copies: float = 1) -> None:
    """Refuse at once what needs a dense Gram matrix past `DENSE_LIMIT`, or more `copies` of one than memory holds."""
    if n > DENSE_LIMIT:
        cause = (
            f"{purpose} needs the whole {n:,} × {n:,} Gram matrix ({8e-9 * n * n:,.0f} GB of memory for each copy), "
            f"and the limit is {DENSE_LIMIT:,} points."
        )
        raise refusal(cause, remedy)
    require_memory(8 * copies * n * n, f"{purpose}, on {n:,} points,", remedy)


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
    kernel = as_kernel(kernel)
    X = kernel.checked(X)
    require_dense_size(X.shape[0], "Checking a kernel", "Check it on a sample of the points.", 1 + EIGH_COPIES)
    K = kernel(X)
    if K.shape[0] != K.shape[1] or not K.size:
        raise InputError(f"The Gram matrix has shape {K.shape}; it must be square, with at least one point.")
    K = as_matrix(K, "The Gram matrix")
    rounding = Rounding(max(precision_of(K), kernel.precision(X)), survey(K))
    noise, asymmetry = spectral_noise(K), rounding.survey.asymmetry
    symmetric = asymmetry <= max(noise, 1e-10 * rounding.survey.largest)
    eigenvalues, vectors = np.linalg.eigh((K + K.T) / 2)
    lowest = vectors[:, 0].copy()
    if rounding.precision > EPS:
        symmetric, noise = rounding.explains_asymmetry(K), rounding.allowance(K) @ lowest**2
    return KernelCheck(symmetric, asymmetry, eigenvalues, lowest if eigenvalues[0] < -noise else None)
