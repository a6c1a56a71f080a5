"""The standard kernels."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..compute.evaluate import Pair
from ..support.checks import Matrix, as_number
from ..support.errors import InputError
from .base import Kernel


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
        monomials = list(combinations_with_replacement(range(base.shape[1]), self.degree))
        counts = [
            math.factorial(self.degree) / math.prod(map(math.factorial, Counter(monomial).values()))
            for monomial in monomials
        ]
        phi: Any = np.sqrt(counts)[None] if self.degree else np.ones((n, 1))
        for factor in np.array(monomials, dtype=int).T:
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

    def formula(self, pair: Pair) -> np.ndarray:
        return pair.dot

    def __call__(self, X: Any, Z: Any = None) -> np.ndarray:
        if Z is not None and Z is not X:
            raise InputError("A precomputed kernel has no formula for new pairs of points; pass their values as data.")
        return Linear()(X, sp.eye_array(np.shape(X)[-1]))

    def diag(self, X: Any) -> np.ndarray:
        return self(X).diagonal().copy()

    def _as_part(self) -> Kernel:
        raise InputError("A precomputed kernel cannot be combined; add, multiply or scale the matrices themselves.")
