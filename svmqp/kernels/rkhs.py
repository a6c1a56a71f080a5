"""Functions in a kernel's reproducing kernel Hilbert space."""

from collections.abc import Callable
from dataclasses import InitVar, dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..compute.columns import on_columns, used_columns
from ..compute.evaluate import Columns, Combinations, chunks
from ..compute.points import Points, in_layout
from ..support.checks import Matrix, as_number, as_rows, as_vector
from ..support.errors import InputError
from ..support.items import Data, joined
from .base import Kernel, Scaled, Sum, as_kernel, in_bands
from .catalog import Precomputed
from .tiled import as_tiled, is_linear


@dataclass(frozen=True, eq=False)
class RKHSFunction:
    """f = Σᵢ coefᵢ k(·, pointsᵢ). Call it on rows to evaluate it; `+`, `-` and scaling work.

    It keeps checked copies of both arrays, unless they are `owned`: checked already, and in nobody else's hands.
    """

    kernel: Kernel
    points: Data
    coef: np.ndarray
    owned: InitVar[bool] = False

    __array_ufunc__ = None

    def __post_init__(self, owned: bool) -> None:
        if not owned:
            object.__setattr__(self, "kernel", as_kernel(self.kernel))
            object.__setattr__(self, "points", self.kernel.checked(self.points, "points", copy=True))
            object.__setattr__(self, "coef", as_vector(self.coef, self.points.shape[0], "coef"))

    @classmethod
    def at(cls, kernel: Kernel, x: Any) -> "RKHSFunction":
        """φ(x) = k(·, x), whose inner product with any f is f(x)."""
        if not as_kernel(kernel).takes_any_data:
            return cls(kernel, as_rows(x, "x"), np.ones(1))
        is_one_row = getattr(x, "shape", ())[:-1] == (1,) or (isinstance(x, list) and [*map(type, x)] == [list])
        return cls(kernel, x if is_one_row else [x], np.ones(1))

    def __call__(self, X: Any) -> np.ndarray:
        """f(x) for each row of X."""
        return self.evaluate(as_points(X, self.kernel, self.points.shape[1]))

    def evaluate(self, X: Data) -> np.ndarray:
        """f(x) for rows that are already checked."""
        if self._is_linear:
            return on_columns(X, self._used) @ self._direction
        if self.kernel.compiled.program is None:
            return combinations(self.kernel, self.points, sp.csr_array(self.coef[None]))(X)[:, 0]
        parts = [self._columns.dot(part, self.coef) for part in chunks(X, self._columns.Z)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @cached_property
    def _is_linear(self) -> bool:
        return is_linear(self.kernel)

    @cached_property
    def _used(self) -> np.ndarray | None:
        return used_columns(self.points)

    @cached_property
    def _direction(self) -> np.ndarray:
        return linear_scale(self.kernel) * (self.coef @ on_columns(self.points, self._used))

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
        return RKHSFunction(self.kernel, joined(self.points, other.points), np.r_[self.coef, other.coef])

    def __mul__(self, scale: float) -> "RKHSFunction":
        coef = as_vector(as_number(scale, "scale") * self.coef, len(self.coef), "coef")
        return RKHSFunction(self.kernel, self.points, coef, owned=True)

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
    """k(·, z) for each row of Z. A formula that numpy evaluates gets the points in the layout that they have."""
    return Columns(kernel.compiled, Points.fastest(Z) if kernel.compiled.program else Points(Z))


def combinations(kernel: Kernel, points: Data, coef: sp.csr_array) -> Callable[[Data], np.ndarray]:
    """From checked X to Σⱼ coef[r, j] k(x, pointsⱼ), with a row for each x and a column for each r."""
    if kernel.compiled.program is not None:
        return Combinations(columns_of(kernel, points), coef)
    return partial(_combinations_at, kernel, points, coef)


def _combinations_at(kernel: Kernel, points: Data, coef: sp.csr_array, X: Data) -> np.ndarray:
    sums = np.zeros((X.shape[0], coef.shape[0]))
    if not sums.size or not points.shape[0]:
        return sums
    if tiled := as_tiled(kernel, X, points):
        X, points = tiled.sets
        if is_linear(tiled.kernel):
            used = used_columns(points)
            directions = linear_scale(tiled.kernel) * (coef @ on_columns(points, used))
            return in_layout(on_columns(X, used) @ directions.T, sparse=False)
        if coef.shape[0] == 1:
            return RKHSFunction(tiled.kernel, points, coef.toarray()[0], owned=True).evaluate(X)[:, None]
        return combinations(tiled.kernel, points, coef)(X)
    if isinstance(kernel, (Sum, Scaled)):  # each part may have a program of its own
        for part in kernel.parts():
            sums += _combinations_at(part, kernel.for_part(part, points), coef, kernel.for_part(part, X))
        return kernel.scale * sums if isinstance(kernel, Scaled) else sums
    for band, block in in_bands(kernel.entries(X, points), np.arange(X.shape[0]), np.arange(points.shape[0])):
        sums[band] = (coef @ block.T).T
    return sums


def linear_scale(kernel: Kernel) -> float:
    """That multiple. A precomputed kernel's model holds unit vectors, which pick the given kernel values."""
    return 1.0 if isinstance(kernel, Precomputed) else kernel.linear_part or 0.0


def as_points(X: Any, kernel: Kernel, d: int, name: str = "X") -> Data:
    """X as points at which a function of d features can be evaluated. A kernel on any data asks for no width."""
    X = kernel.checked(X, name)
    if X.shape[1] != d and not kernel.takes_any_data:
        wanted = "kernel values, one for each training point" if isinstance(kernel, Precomputed) else "features"
        raise InputError(f"{name} has {X.shape[1]} columns, but the model needs {d} {wanted}.")
    return X
