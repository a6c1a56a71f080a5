"""Kernels by scikit-learn's names and parameters."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..compute.pair import own_measure
from ..compute.program import DOT, OVERLAP
from ..support.checks import Matrix, as_number
from ..support.errors import InputError
from .base import Kernel, as_kernel
from .catalog import (
    RBF,
    ChiSquared,
    Intersection,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Precomputed,
    Sigmoid,
    Tanimoto,
)
from .strings import Spectrum

_WITHOUT_GAMMA: dict[str, Callable[[int], Kernel]] = {
    "linear": lambda degree: Linear(),
    "precomputed": lambda degree: Precomputed(),
    "tanimoto": lambda degree: Tanimoto(),
    "intersection": lambda degree: Intersection(),
    "spectrum": Spectrum,
}
NAMES = (
    "linear",
    "poly",
    "rbf",
    "laplacian",
    "sigmoid",
    "precomputed",
    "tanimoto",
    "chi2",
    "intersection",
    "matern",
    "spectrum",
)


def kernel_for_checks(kernel: Any) -> Kernel:
    """A kernel that takes the same kind of data as the given name, object or function, before gamma is known."""
    if kernel is None or isinstance(kernel, str):
        return _WITHOUT_GAMMA.get(kernel or "", _WITHOUT_GAMMA["linear"])(1)
    return as_kernel(kernel)


def named_kernel(
    kernel: Any, gamma: Any, degree: int, coef0: float, X: Matrix, weights: np.ndarray | None = None
) -> Kernel:
    """A kernel object, or the one that a name means. "laplacian" is exp(−gamma ‖x − z‖₂).

    "matern" has nu = 1.5 and the length 1 / √gamma, and "spectrum" counts substrings of length `degree`.
    gamma="scale" is 1 / (d · Var X), with the rows weighted, and "auto" is 1 / d. The χ² distance grows with the
    features and not with their squares, so there "scale" is one over the mean sum of a row.
    """
    if not isinstance(kernel, str):
        return as_kernel(kernel)
    if kernel not in NAMES:
        raise InputError(
            f"There is no kernel named {kernel!r}; choose from {', '.join(NAMES)}, or pass a kernel object."
        )
    if not isinstance(gamma, str):
        gamma = as_number(gamma, "gamma", at_least=0)
    elif gamma not in ("scale", "auto"):
        raise InputError(f"gamma must be 'scale', 'auto' or a positive number, but got gamma={gamma!r}.")
    if kernel in _WITHOUT_GAMMA:
        return _WITHOUT_GAMMA[kernel](degree)
    if kernel == "chi2" and gamma == "scale":
        gamma = 1 / (abs(float(np.average(_row_sums(OVERLAP, X), weights=weights))) or 1.0)
    elif isinstance(gamma, str):
        spread = X.shape[1] * (_variance(X, weights) if gamma == "scale" else 1.0)
        gamma = 1 / spread if spread else 1.0
    if kernel == "rbf":
        return RBF(gamma)
    if kernel == "laplacian":
        return Laplacian(1 / as_number(gamma, "gamma", above=0))
    if kernel == "matern":
        return Matern(1.5, as_number(gamma, "gamma", above=0) ** -0.5)
    if kernel == "chi2":
        return ChiSquared(gamma)
    return Polynomial(degree, gamma, coef0) if kernel == "poly" else Sigmoid(gamma, coef0)


def _row_sums(measure: int, X: Matrix) -> np.ndarray:
    """Σx (OVERLAP) or ‖x‖² (DOT) of each row. Rows on Dask workers are summed there."""
    if isinstance(X, np.ndarray) and measure == OVERLAP:
        return np.einsum("ij->i", X)  # several times faster than `sum` on short rows
    if isinstance(X, np.ndarray) or sp.issparse(X):
        return own_measure(measure, X)
    return np.asarray((X.array * X.array if measure == DOT else X.array).sum(axis=1))


def _largest(X: Matrix) -> float:
    return float(np.abs(X.data).max(initial=0) if sp.issparse(X) else abs(X).max())


def _variance(X: Matrix, weights: np.ndarray | None) -> float:
    """Of all the entries together, without a copy of X unless a large mean would cancel the digits."""
    weights = np.ones(X.shape[0]) if weights is None else weights
    share = weights / (weights.sum() * X.shape[1])
    mean, square = (share * np.array([_row_sums(OVERLAP, X), _row_sums(DOT, X)])).sum(axis=1).tolist()
    X = getattr(X, "array", X)
    if not 1e-280 < square < 1e280 and (largest := _largest(X[share.nonzero()[0]])):
        raise InputError(f"gamma='scale' cannot be computed for features of size {largest:.1e}; rescale X.")
    if mean**2 <= 0.99 * square:
        return square - mean**2
    deviations = (X.toarray() if sp.issparse(X) else X) - mean  # a mean this large leaves next to no zeros
    variance = float((share * np.asarray((deviations * deviations).sum(axis=1))).sum())
    return variance if variance > 1e-28 * square else 0.0
