"""The standard kernels."""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..compute.evaluate import Pair
from ..compute.program import quotient
from ..support.checks import Matrix, as_matrix, as_number, require_nonnegative
from ..support.errors import InputError
from .base import Kernel

_LARGEST_NU = 100  # each unit of nu is a step of the formula, and by here it is within 0.003 of the Gaussian kernel


@dataclass(frozen=True)
class Linear(Kernel):
    """k(x, z) = x·z."""

    psd = True
    linear_part = 1.0

    def formula(self, pair: Pair) -> np.ndarray:
        return pair.dot

    def feature_count(self, d: int) -> int:
        return d

    def _features(self, X: Matrix) -> Matrix:
        return X


@dataclass(frozen=True)
class Polynomial(Kernel):
    """k(x, z) = (gamma x·z + coef0)^degree. It is PSD by construction unless coef0 is negative."""

    degree: int
    gamma: float = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        if not as_number(self.degree, "degree", at_least=0).is_integer():
            raise InputError(f"degree must be a whole number, but got degree={self.degree!r}.")
        object.__setattr__(self, "degree", int(self.degree))
        self._check("gamma", above=0)
        self._check("coef0")

    def formula(self, pair: Pair) -> np.ndarray:
        return (self.gamma * pair.dot + self.coef0) ** self.degree

    @property
    def psd(self) -> bool:
        return self.coef0 >= 0

    def feature_count(self, d: int) -> int | None:
        return math.comb(d + (self.coef0 > 0) + self.degree - 1, self.degree) if self.psd else None

    def _features(self, X: Matrix) -> Matrix:
        """The monomials of (√coef0, √gamma x), each times the root of its multinomial coefficient."""
        n, sparse = X.shape[0], sp.issparse(X)
        inputs = [np.full((n, 1), self.coef0**0.5)] * (self.coef0 > 0) + [self.gamma**0.5 * X]
        base = sp.hstack([sp.csc_array(part) for part in inputs], format="csc") if sparse else np.hstack(inputs)
        monomials = np.array(list(combinations_with_replacement(range(base.shape[1]), self.degree)), dtype=int)
        counts, repeats, previous = np.ones(len(monomials)), np.zeros(len(monomials)), np.full(len(monomials), -1)
        for taken, factor in enumerate(monomials.T, 1):  # a monomial's equal factors stand together
            repeats = np.where(factor == previous, repeats + 1, 1)
            counts, previous = counts * taken / repeats, factor
        phi: Any = np.sqrt(counts)[None] if self.degree else np.ones((n, 1))
        for factor in monomials.T:
            phi = base[:, factor] * phi
        return sp.csr_array(phi) if sparse else np.ascontiguousarray(phi)


@dataclass(frozen=True)
class RBF(Kernel):
    """The Gaussian kernel k(x, z) = exp(−gamma ‖x − z‖²)."""

    gamma: float = 1.0
    psd = True
    linear_part = 0.0

    def __post_init__(self) -> None:
        self._check("gamma", above=0, at_most=1e300)

    @classmethod
    def from_sigma(cls, sigma: float) -> "RBF":
        """exp(−‖x − z‖² / (2 sigma²))."""
        return cls(1 / (2 * as_number(sigma, "sigma", at_least=1e-150, at_most=1e150) ** 2))

    def formula(self, pair: Pair) -> np.ndarray:
        return np.exp(-self.gamma * pair.sqdist)


@dataclass(frozen=True)
class Laplacian(Kernel):
    """k(x, z) = exp(−‖x − z‖ / sigma), with the Euclidean norm or, as in scikit-learn, `norm=1`."""

    sigma: float = 1.0
    norm: int = 2
    psd = True
    linear_part = 0.0

    def __post_init__(self) -> None:
        self._check("sigma", above=1e-300)
        if self.norm not in (1, 2):
            raise InputError(f"norm must be 2 (Euclidean) or 1 (city block), but got norm={self.norm!r}.")
        object.__setattr__(self, "norm", int(self.norm))

    def formula(self, pair: Pair) -> np.ndarray:
        return np.exp(-(pair.l1 if self.norm == 1 else np.sqrt(pair.sqdist)) / self.sigma)


@dataclass(frozen=True)
class Matern(Kernel):
    """k(x, z) = 2^(1−nu) / Γ(nu) · tⁿᵘ Kₙᵤ(t), with t = √(2 nu) ‖x − z‖ / length and the Bessel function K.

    nu = 0.5 is the Laplacian kernel, and nu = inf the Gaussian one with sigma = length.
    """

    nu: float = 1.5
    length: float = 1.0
    psd = True
    linear_part = 0.0

    def __post_init__(self) -> None:
        self._check("nu", above=0, at_most=math.inf)
        self._check("length", at_least=1e-150, at_most=1e150)
        if _LARGEST_NU < self.nu < math.inf:
            raise InputError(f"nu={self.nu:g} is past the limit of {_LARGEST_NU}; use nu=inf, the kernel's limit.")

    def formula(self, pair: Pair) -> np.ndarray:
        if self.nu == math.inf:
            return np.exp(-0.5 / self.length**2 * pair.sqdist)
        t = math.sqrt(2 * self.nu) / self.length * np.sqrt(pair.sqdist)
        return _matern_by_recurrence(self.nu, t)


def _matern_by_recurrence(nu: float, t: np.ndarray) -> np.ndarray:
    """Matérn's function mᵥ(t), by mᵥ₊₁ = mᵥ + t² mᵥ₋₁ / 4v(v − 1). All its terms lie in [0, 1], so none overflows.

    From half-integers it starts with exponentials, which the tiles can evaluate; otherwise with Bessel functions.
    """
    steps = math.ceil(nu) - 1
    order = nu - steps
    lower = np.exp(-t) if order == 0.5 else _matern_by_bessel(order, t)
    if not steps:
        return lower
    upper = (1 + t) * lower if order == 0.5 else _matern_by_bessel(order + 1, t)
    for v in order + np.arange(1, steps):
        lower, upper = upper, upper + lower * t * (t / (4 * v * (v - 1)))
    return upper


def _matern_by_bessel(order: float, t: np.ndarray) -> np.ndarray:
    from scipy.special import kv

    t = np.minimum(np.asarray(t), 1e3)  # further out the value is zero, and the power could overflow
    with np.errstate(invalid="ignore", over="ignore"):
        values = 2 ** (1 - order) / math.gamma(order) * t**order * kv(order, t)
    return np.where(np.isfinite(values), values, 1.0)  # 0 × ∞ at t = 0


@dataclass(frozen=True)
class Tanimoto(Kernel):
    """k(x, z) = x·z / (‖x‖² + ‖z‖² − x·z), and 1 if both are zero. On bits it is the shared ones over all that are set.

    It is PSD on all real vectors: the geometric series in x·z / (‖x‖² + ‖z‖²) has only PSD terms.
    """

    psd = True

    def formula(self, pair: Pair) -> np.ndarray:
        union = pair.left.dot + pair.right.dot - pair.dot
        return 1 - quotient(union - pair.dot, union)


class _OnHistograms(Kernel):
    """A kernel that is PSD only where no feature is negative."""

    psd = True

    def require_domain(self, X: Matrix, name: str) -> None:
        reason = f"{self} is for counts and histograms; leave the features unscaled, or scale them to [0, 1]."
        require_nonnegative(X, name, reason)


@dataclass(frozen=True)
class ChiSquared(_OnHistograms):
    """k(x, z) = exp(−gamma Σ (xᵢ − zᵢ)² / (xᵢ + zᵢ)), where 0 / 0 counts as 0."""

    gamma: float = 1.0

    def __post_init__(self) -> None:
        self._check("gamma", above=0, at_most=1e300)

    def formula(self, pair: Pair) -> np.ndarray:
        return np.exp(-self.gamma * pair.chi2)


@dataclass(frozen=True)
class Intersection(_OnHistograms):
    """k(x, z) = Σ min(xᵢ, zᵢ)."""

    def formula(self, pair: Pair) -> np.ndarray:
        return pair.overlap


@dataclass(frozen=True)
class Sigmoid(Kernel):
    """k(x, z) = tanh(gamma x·z + coef0). It is not PSD, so its Gram matrix is projected."""

    gamma: float = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        self._check("gamma")
        self._check("coef0")

    def formula(self, pair: Pair) -> np.ndarray:
        return np.tanh(self.gamma * pair.dot + self.coef0)


@dataclass(frozen=True)
class Precomputed(Kernel):
    """The data are kernel values: a row holds k(x, xⱼ) for every training point xⱼ.

    A model stands for training point j by the j-th unit vector, so a dot product picks its column.
    """

    psd: bool = False

    @property
    def psd_on_trust(self) -> bool:
        return bool(self.psd)

    def formula(self, pair: Pair) -> np.ndarray:
        return pair.dot

    def __call__(self, X: Any, Z: Any = None) -> np.ndarray:
        if Z is not None and Z is not X:
            raise InputError("A precomputed kernel has no formula for new pairs of points; pass their values as data.")
        K = as_matrix(X, copy=True)
        return K if isinstance(K, np.ndarray) else K.toarray()

    def diag(self, X: Any) -> np.ndarray:
        return self(X).diagonal().copy()

    def _as_part(self) -> Kernel:
        raise InputError("A precomputed kernel cannot be combined; add, multiply or scale the matrices themselves.")
