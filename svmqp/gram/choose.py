"""Picks the representation of a Gram matrix from the kernel's structure."""

import numpy as np

from ..kernels import Kernel, Precomputed
from ..kernels.rkhs import is_linear
from ..support.checks import Matrix
from ..support.errors import InputError
from .base import Gram
from .dense import DenseGram
from .factor import FactorGram
from .lazy import LazyGram
from .remote import RemoteGram, RemoteRows
from .stored import StoredGram

_TINY, _FEW, _MOST = 300, 2000, 7000  # points, up to which a Gram matrix may be stored
_WIDE = 96  # multiplications an entry, from which more than a tiny one is
_SMALL_MAP = 100  # features, up to which a polynomial kernel is worth factoring
_FAR = 10  # standard deviations from the origin, past which a feature is centred


def make_gram(kernel: Kernel, X: Matrix, live: np.ndarray | None = None, centre: bool = False) -> Gram:
    """The Gram of checked points X, of which `live` (default: all) will be trained on.

    `centre` says that the problem does not depend on the origin, as when coefficients sum to zero.
    """
    if isinstance(X, RemoteRows):
        sample = X[np.arange(0, X.shape[0], X.shape[0] // 256 + 1)] if centre and kernel.linear_part else None
        return RemoteGram(kernel, X, None if sample is None else far_origin(sample))
    gram = _represent(kernel, X, live, centre)
    if kernel.psd and (isinstance(kernel, Precomputed) or kernel.compiled.program is None):
        _spot_check(gram)
    return gram


def _spot_check(gram: Gram) -> None:
    """Test a user's claim of PSD on a sample. On a false one, a KKT point would pass for the optimum."""
    sample = np.arange(0, gram.n, gram.n // 128 + 1)
    eigenvalues = np.linalg.eigvalsh(gram.block(sample, sample))
    if eigenvalues[0] < -1e-5 * eigenvalues[-1]:  # room for a matrix computed in float32
        raise InputError(
            f"The kernel was declared PSD, but its Gram matrix has an eigenvalue of {eigenvalues[0]:.3g} or less. "
            "Leave out psd=True, so that the matrix is projected."
        )


def _represent(kernel: Kernel, X: Matrix, live: np.ndarray | None, centre: bool) -> Gram:
    if isinstance(kernel, Precomputed) or not kernel.psd:
        return DenseGram(kernel, X, live)
    origin = far_origin(X if live is None else X[live]) if centre and kernel.linear_part else None
    count = kernel.feature_count(X.shape[1])
    factored = count is not None and (is_linear(kernel) or count <= min(_SMALL_MAP, X.shape[0] // 2))
    gram = (FactorGram if factored else LazyGram)(kernel, X, origin)
    return StoredGram(gram) if _worth_storing(gram) else gram


def _worth_storing(gram: LazyGram) -> bool:
    """Whether the points are few, or have so many features that most will be support vectors."""
    n, points = gram.n, gram.points
    if gram.source.compiled.program is None:
        return False
    if gram.factor is not None:
        return n <= min(_MOST, 2 * points.width)
    return n <= _TINY or (points.width >= _WIDE and n <= max(_FEW, min(_MOST, 6 * points.d)))


def far_origin(X: Matrix) -> np.ndarray | None:
    """The means of features whose offset would cost x·z its digits, and zero for the others.

    Ordinary data get None, and so keep the textbook's Gram matrix.
    """
    if not isinstance(X, np.ndarray) and X.shape[1] * X.shape[0] > 4 * X.nnz:
        columns, counts = np.unique(X.indices, return_counts=True)
        full = columns[2 * counts > X.shape[0]]
        means = far_origin(X[:, full]) if len(full) else None
        if means is None:
            return None
        origin = np.zeros(X.shape[1])
        origin[full] = means
        return origin
    with np.errstate(over="ignore", invalid="ignore"):
        mean = X.sum(axis=0) / X.shape[0]
        square = (np.einsum("ij,ij->j", X, X) if isinstance(X, np.ndarray) else (X * X).sum(axis=0)) / X.shape[0]
        variance = np.maximum(square - mean**2, 0)
        far = mean**2 > _FAR**2 * np.maximum(variance, variance.mean())
    return np.where(far, mean, 0.0) if far.any() else None
