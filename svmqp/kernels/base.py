"""What a kernel is, and the ways to make one from others."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..compute.evaluate import Formula, Pair, matrix
from ..compute.points import Points
from ..support.checks import Matrix, as_matrix, as_number
from ..support.errors import InputError


class Kernel:
    """k(x, z). A subclass is a frozen dataclass with a `formula`, and `psd = True` if it always is."""

    __array_ufunc__ = None  # so that a numpy scalar times a kernel is a kernel

    def formula(self, pair: Pair) -> np.ndarray:
        """The kernel's values, from `pair.dot`, `pair.sqdist` or `pair.l1` by numpy arithmetic."""
        raise NotImplementedError

    @property
    def psd(self) -> bool:
        """Whether every Gram matrix is positive semidefinite by construction."""
        return False

    @property
    def linear_part(self) -> float | None:
        """The a for which k(x, z) − a x·z depends on x − z alone, or None if there is none.

        Such a kernel gives the same SVM wherever the origin lies, so features may be centred.
        """
        return None

    def feature_count(self, d: int) -> int | None:
        """The length of φ(x) for d inputs, or None if there is no explicit map."""
        return None

    def _features(self, X: Matrix) -> Matrix:
        raise NotImplementedError

    def features(self, X: Any) -> Matrix:
        """φ(x) for each row, with φ(x)·φ(z) = k(x, z)."""
        X = as_matrix(X)
        count = self.feature_count(X.shape[1])
        if count is None:
            raise InputError(f"{self} has no explicit feature map; linear and PSD polynomial kernels have one.")
        if count > X.shape[1] + 10**6:
            raise InputError(f"φ would have {count:,} features, past the limit of a million; use the kernel itself.")
        return self._features(X)

    @cached_property
    def compiled(self) -> Formula:
        """The formula, ready for evaluation in tiles."""
        return Formula(self.formula)

    def __call__(self, X: Any, Z: Any = None) -> np.ndarray:
        """The matrix k(xᵢ, zⱼ); Z defaults to X."""
        X = as_matrix(X)
        Z = X if Z is None else as_matrix(Z, "Z")
        if X.shape[1] != Z.shape[1]:
            raise InputError(f"X has {X.shape[1]} features and Z has {Z.shape[1]}; a kernel needs the same number.")
        return np.ascontiguousarray(matrix(self.compiled, X, Z))

    def diag(self, X: Any) -> np.ndarray:
        """The vector k(xᵢ, xᵢ)."""
        return self.diagonal_of(Points(as_matrix(X)))

    def diagonal_of(self, points: Points) -> np.ndarray:
        """`diag` for points that are already checked."""
        if self.compiled.program is None:
            parts = (points.X[top : top + 128] for top in range(0, points.n, 128))
            return np.concatenate([np.zeros(0), *(matrix(self.compiled, part, part).diagonal() for part in parts)])
        needs_dot = self.compiled.program.needs[0]
        itself: Any = SimpleNamespace(dot=points.norms if needs_dot else 0.0, sqdist=0.0, l1=0.0)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.full(points.n, self.formula(itself))

    def parameters(self) -> dict[str, Any]:
        """The fields by name, with those of nested kernels as `left__gamma`."""
        named: dict[str, Any] = (
            {field.name: getattr(self, field.name) for field in fields(self)} if is_dataclass(self) else {}
        )
        for name, value in list(named.items()):
            if isinstance(value, Kernel):
                named |= {f"{name}__{inner}": item for inner, item in value.parameters().items()}
        return named

    def with_parameters(self, **changes: Any) -> "Kernel":
        """A copy with some of `parameters()` changed."""
        kernel: Any = self
        for key in sorted(changes, key=len):
            if key not in kernel.parameters():
                raise InputError(
                    f"{kernel} has no parameter {key!r}; it has {', '.join(kernel.parameters()) or 'none'}."
                )
            name, _, inner = key.partition("__")
            value = getattr(kernel, name).with_parameters(**{inner: changes[key]}) if inner else changes[key]
            kernel = replace(kernel, **{name: value})
        return kernel

    def _check(self, name: str, **limits: float) -> None:
        """Replace a field by its value as a float, if that lies within the limits."""
        object.__setattr__(self, name, as_number(getattr(self, name), name, **limits))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "compiled"}

    def __add__(self, other: Any) -> "Kernel":
        return Sum(self, as_kernel(other))

    def __radd__(self, other: Any) -> "Kernel":
        return self if isinstance(other, int) and other == 0 else as_kernel(other) + self  # sum() starts from 0

    def __mul__(self, other: Any) -> "Kernel":
        return Scaled(float(other), self) if isinstance(other, Real) else Product(self, as_kernel(other))

    __rmul__ = __mul__

    def __truediv__(self, number: float) -> "Kernel":
        if not as_number(number, "divisor"):
            raise InputError("A kernel cannot be divided by zero.")
        return self * (1 / number)

    def __neg__(self) -> "Kernel":
        return self * -1.0

    def __sub__(self, other: Any) -> "Kernel":
        return self + -as_kernel(other)

    def _as_part(self) -> "Kernel":
        """This kernel, if it can be part of a sum, product or multiple."""
        return self


@dataclass(frozen=True)
class Custom(Kernel):
    """A function `k(X, Z)` that returns the matrix of values. Say `psd=True` if you know that it is."""

    function: Callable[[Any, Any], Any]
    psd: bool = False

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"{self.function!r} is not a kernel function; pass a function k(X, Z).")

    def formula(self, pair: Pair) -> np.ndarray:
        X, Z = pair.X, pair.Z
        K = self.function(X, Z)
        if np.shape(K) != (X.shape[0], Z.shape[0]):
            raise InputError(
                f"The kernel function returned shape {np.shape(K)} for {X.shape[0]} and {Z.shape[0]} points; "
                "k(X, Z) must return a matrix with a row for each row of X and a column for each row of Z."
            )
        return as_matrix(K.toarray() if sp.issparse(K) else K, "The kernel function's result")


@dataclass(frozen=True, repr=False)
class Scaled(Kernel):
    """a k(x, z). A negative a loses positive semidefiniteness, so the Gram matrix is then projected."""

    scale: float
    kernel: Kernel

    def __post_init__(self) -> None:
        self._check("scale")
        self.kernel._as_part()

    def formula(self, pair: Pair) -> np.ndarray:
        return self.scale * self.kernel.formula(pair)

    @property
    def psd(self) -> bool:
        return self.scale >= 0 and self.kernel.psd

    @property
    def linear_part(self) -> float | None:
        return None if self.kernel.linear_part is None else self.scale * self.kernel.linear_part

    def feature_count(self, d: int) -> int | None:
        return self.kernel.feature_count(d) if self.scale >= 0 else None

    def _features(self, X: Matrix) -> Matrix:
        return self.scale**0.5 * self.kernel._features(X)

    def __neg__(self) -> Kernel:
        return Scaled(-self.scale, self.kernel)

    def __repr__(self) -> str:
        return f"{self.scale!r} * {_factor(self.kernel)}"


@dataclass(frozen=True, repr=False)
class _Combination(Kernel):
    left: Kernel
    right: Kernel

    def __post_init__(self) -> None:
        self.left._as_part()
        self.right._as_part()

    @property
    def psd(self) -> bool:
        return self.left.psd and self.right.psd


class Sum(_Combination):
    """k₁(x, z) + k₂(x, z)."""

    def formula(self, pair: Pair) -> np.ndarray:
        return self.left.formula(pair) + self.right.formula(pair)

    @property
    def linear_part(self) -> float | None:
        left, right = self.left.linear_part, self.right.linear_part
        return None if left is None or right is None else left + right

    def feature_count(self, d: int) -> int | None:
        left, right = self.left.feature_count(d), self.right.feature_count(d)
        return None if left is None or right is None else left + right

    def _features(self, X: Matrix) -> Matrix:
        parts = [self.left._features(X), self.right._features(X)]
        return sp.hstack(parts, format="csr") if sp.issparse(X) else np.hstack(parts)

    def __repr__(self) -> str:
        right = self.right
        if isinstance(right, Scaled) and right.scale < 0:
            return f"{self.left!r} - {_factor(right.kernel if right.scale == -1 else -right)}"
        return f"{self.left!r} + {right!r}"


class Product(_Combination):
    """k₁(x, z) k₂(x, z), which is PSD if both are (Schur's product theorem)."""

    def formula(self, pair: Pair) -> np.ndarray:
        return self.left.formula(pair) * self.right.formula(pair)

    @property
    def linear_part(self) -> float | None:
        return 0.0 if self.left.linear_part == self.right.linear_part == 0 else None

    def __repr__(self) -> str:
        return f"{_factor(self.left)} * {_factor(self.right)}"


def _factor(kernel: Kernel) -> str:
    return f"({kernel!r})" if isinstance(kernel, Sum) else repr(kernel)


def as_kernel(kernel: Any) -> Kernel:
    """A kernel as it is, or a callable `k(X, Z)` as a `Custom` one."""
    if isinstance(kernel, Kernel):
        return kernel
    if callable(kernel) and not isinstance(kernel, type):
        return Custom(kernel)
    raise InputError(f"{kernel!r} is not a kernel; pass one such as RBF(gamma=0.5) or Linear(), or a function k(X, Z).")
