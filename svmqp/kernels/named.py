"""Kernels by scikit-learn's names and parameters."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ..support.checks import Matrix, as_number
from ..support.errors import InputError
from .base import Kernel, as_kernel
from .catalog import RBF, Laplacian, Linear, Polynomial, Precomputed, Sigmoid

NAMES = ("linear", "poly", "rbf", "laplacian", "sigmoid", "precomputed")


def named_kernel(
    kernel: Any, gamma: Any, degree: int, coef0: float, X: Matrix, weights: np.ndarray | None = None
) -> Kernel:
    """A kernel object, or the one that a name means. "laplacian" is exp(−gamma ‖x − z‖₂).

    gamma="scale" is 1 / (d · Var X), with the rows weighted, and "auto" is 1 / d.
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
    if kernel in ("linear", "precomputed"):
        return Linear() if kernel == "linear" else Precomputed()
    if isinstance(gamma, str):
        spread = X.shape[1] * (_variance(X, weights) if gamma == "scale" else 1.0)
        gamma = 1 / spread if spread else 1.0
    if kernel == "rbf":
        return RBF(gamma)
    if kernel == "laplacian":
        return Laplacian(1 / as_number(gamma, "gamma", above=0))
    return Polynomial(degree, gamma, coef0) if kernel == "poly" else Sigmoid(gamma, coef0)


def _variance(X: Matrix, weights: np.ndarray | None) -> float:
    """Of all the entries together, without a copy of X unless a large mean would cancel the digits."""
    share = (np.ones(X.shape[0]) if weights is None else weights) / X.shape[1]
    share /= share.sum() * X.shape[1]
    X, dense = getattr(X, "array", X), isinstance(X, np.ndarray)  # rows on Dask workers are summed there
    mean = float((share * np.asarray(np.einsum("ij->i", X) if dense else X.sum(axis=1))).sum())
    square = float((share * np.asarray(np.einsum("ij,ij->i", X, X) if dense else (X * X).sum(axis=1))).sum())
    if not 1e-280 < square < 1e280 and (largest := abs(X[share.nonzero()[0]]).max()):
        raise InputError(f"gamma='scale' cannot be computed for features of size {largest:.1e}; rescale X.")
    if mean**2 <= 0.99 * square:
        return square - mean**2
    deviations = (X.toarray() if sp.issparse(X) else X) - mean  # a mean this large leaves next to no zeros
    variance = float((share * np.asarray((deviations * deviations).sum(axis=1))).sum())
    return variance if variance > 1e-28 * square else 0.0
