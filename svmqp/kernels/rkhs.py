"""Functions in a kernel's reproducing kernel Hilbert space."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..compute.evaluate import Columns, chunks
from ..compute.points import Points, stacked
from ..support.checks import Matrix, as_matrix, as_number, as_rows, as_vector
from ..support.errors import InputError
from .base import Kernel, as_kernel
from .catalog import Precomputed


@dataclass(frozen=True, eq=False)
class RKHSFunction:
    """f = Σᵢ coefᵢ k(·, pointsᵢ). Call it on rows to evaluate it; `+`, `-` and scaling work."""

    kernel: Kernel
    points: Matrix
    coef: np.ndarray

    __array_ufunc__ = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "kernel", as_kernel(self.kernel))
        object.__setattr__(self, "points", as_matrix(self.points, "points"))
        object.__setattr__(self, "coef", as_vector(self.coef, self.points.shape[0], "coef"))

    @classmethod
    def at(cls, kernel: Kernel, x: Any) -> "RKHSFunction":
        """φ(x) = k(·, x), whose inner product with any f is f(x)."""
        return cls(kernel, as_rows(x, "x"), np.ones(1))

    def __call__(self, X: Any) -> np.ndarray:
        """f(x) for each row of X."""
        return self.evaluate(as_points(X, self.kernel, self.points.shape[1]))

    def evaluate(self, X: Matrix) -> np.ndarray:
        """f(x) for rows that are already checked."""
        if is_linear(self.kernel):
            return X @ self._direction
        return np.concatenate([self._columns.dot(part, self.coef) for part in chunks(X, self._columns.Z)])

    @cached_property
    def _direction(self) -> np.ndarray:
        return linear_scale(self.kernel) * (self.coef @ self.points)

    @cached_property
    def _columns(self) -> Columns:
        return columns_of(self.kernel, self.points)

    @property
    def weights(self) -> np.ndarray:
        """The vector w with f(x) = w·φ(x), for a kernel with an explicit feature map."""
        return self.coef @ self.kernel.features(self.points)

    def inner(self, other: "RKHSFunction") -> float:
        """⟨f, g⟩ = ΣΣ aᵢcⱼ k(xᵢ, zⱼ)."""
        self._require_same_space(other)
        if isinstance(self.kernel, Precomputed):
            raise InputError("A precomputed kernel cannot give inner products; use the solution's norm.")
        return float(other.coef @ self.evaluate(other.points))

    def norm(self) -> float:
        """‖f‖ = √⟨f, f⟩."""
        square = self.inner(self)
        if not self.kernel.psd and square < -1e-10 * np.abs(self.coef) @ np.abs(self(self.points)):
            raise InputError(f"⟨f, f⟩ = {square:.3g} is negative, so {self.kernel} is not PSD and defines no norm.")
        return max(square, 0.0) ** 0.5

    def __add__(self, other: "RKHSFunction") -> "RKHSFunction":
        self._require_same_space(other)
        return RKHSFunction(self.kernel, stacked(self.points, other.points), np.r_[self.coef, other.coef])

    def __mul__(self, scale: float) -> "RKHSFunction":
        return RKHSFunction(self.kernel, self.points, as_number(scale, "scale") * self.coef)

    __rmul__ = __mul__

    def __neg__(self) -> "RKHSFunction":
        return self * -1.0

    def __sub__(self, other: "RKHSFunction") -> "RKHSFunction":
        return self + -other

    def _require_same_space(self, other: Any) -> None:
        if not isinstance(other, RKHSFunction) or other.kernel != self.kernel:
            raise InputError(f"Both functions must be RKHS functions of one kernel, here {self.kernel}.")
        as_points(other.points, self.kernel, self.points.shape[1])

    def __getstate__(self) -> dict[str, Any]:
        return {"kernel": self.kernel, "points": self.points, "coef": self.coef}


def columns_of(kernel: Kernel, Z: Matrix) -> Columns:
    """k(·, z) for each row of Z. A user's function gets the points as they were given."""
    return Columns(kernel.compiled, Points.fastest(Z) if kernel.compiled.program else Points(Z))


def is_linear(kernel: Kernel) -> bool:
    """Whether the kernel's formula is a multiple of x·z."""
    return isinstance(kernel, Precomputed) or (kernel.linear_part is not None and bool(kernel.feature_count(1)))


def linear_scale(kernel: Kernel) -> float:
    """That multiple. A precomputed kernel's model holds unit vectors, which pick the given kernel values."""
    return 1.0 if isinstance(kernel, Precomputed) else kernel.linear_part or 0.0


def as_points(X: Any, kernel: Kernel, d: int, name: str = "X") -> Matrix:
    """X as a `Matrix` at which a function of d features can be evaluated."""
    X = as_matrix(X, name)
    if X.shape[1] != d:
        wanted = "kernel values, one for each training point" if isinstance(kernel, Precomputed) else "features"
        raise InputError(f"{name} has {X.shape[1]} columns, but the model needs {d} {wanted}.")
    return X
