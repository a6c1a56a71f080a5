"""Kernels in an ONNX graph."""

from functools import cached_property
from typing import Any

import numpy as np

from ...compute.program import quotient
from ...kernels import Custom, Kernel, Normalized, OnColumns, Product, Scaled, Sum
from ...support.errors import InputError
from .graph import Inexpressible, Tensor, sum_over_features

Array = np.ndarray


def require_numbers(kernel: Kernel) -> None:
    """Refuse a kernel whose points are no matrix of numbers."""
    for part in kernel.parts():
        require_numbers(part)
    if kernel.takes_any_data:
        by_name = isinstance(kernel, OnColumns)
        raise _refusal(
            kernel, "Python code" if isinstance(kernel, Custom) else "names of columns" if by_name else "text"
        )


def kernel_values(kernel: Kernel, X: Tensor, Z: Array) -> Tensor:
    """k(x, z) for each row of X with each row of Z."""
    return _values(kernel, _Pair(X, Z))


def diagonal_values(kernel: Kernel, X: Tensor) -> Tensor | float:
    """k(x, x), as a column or as one number for all rows."""
    return _values(kernel, _Alone(X))


def _values(kernel: Kernel, pair: Any) -> Any:
    match kernel:
        case OnColumns():
            return _values(kernel.kernel, pair.on(list(kernel.columns)))
        case Normalized():
            left, right = (np.sqrt(_values(kernel.kernel, side)) for side in (pair.left, pair.right))
            return quotient(_values(kernel.kernel, pair), left * right)
        case Scaled():
            return kernel.scale * _values(kernel.kernel, pair)
        case Sum() | Product():
            return kernel.combine(_values(kernel.left, pair), _values(kernel.right, pair))
    try:
        return kernel.formula(pair)
    except Inexpressible as cause:
        raise _refusal(kernel, str(cause)) from None


def _refusal(kernel: Kernel, cause: str) -> InputError:
    return InputError(
        f"ONNX cannot express the kernel {kernel}, which uses {cause}. Choose another kernel, "
        "or train on its values with Precomputed()."
    )


class _Pair:
    """The measures of `compute.pair.Pair`, for each row of X with each row of Z."""

    def __init__(self, X: Tensor, Z: Array) -> None:
        self._X, self._Z, self.left, self.right = X, Z, _Alone(X), _Alone(Z)

    def on(self, columns: list[int]) -> "_Pair":
        return _Pair(self._X.take(columns, axis=1), self._Z.take(columns, axis=1))

    @cached_property
    def dot(self) -> Tensor:
        return self._X @ self._Z.T

    @cached_property
    def sqdist(self) -> Tensor:
        centre = self._Z.mean(axis=0)  # far from it, the squares would cancel each other's digits
        X, Z = self._X - centre, self._Z - centre
        return np.maximum(_Alone(X).dot + _Alone(Z).dot - X @ (2 * Z.T), 0.0)

    @cached_property
    def l1(self) -> Tensor:
        return sum_over_features(self._X, self._Z, lambda x, z: abs(x - z))

    @cached_property
    def chi2(self) -> Tensor:
        return sum_over_features(self._X, self._Z, lambda x, z: quotient((x - z) * (x - z), x + z))

    @cached_property
    def overlap(self) -> Tensor:
        return sum_over_features(self._X, self._Z, lambda x, z: x.graph.apply("Min", x, z))

    def __getattr__(self, name: str) -> Tensor:
        raise Inexpressible("Python code")


class _Alone:
    """The measures of the pairs (x, x): columns for a graph's input, and vectors for a model's points."""

    sqdist = l1 = chi2 = 0.0

    def __init__(self, X: Tensor | Array) -> None:
        self._X, self.left, self.right = X, self, self

    def on(self, columns: list[int]) -> "_Alone":
        return _Alone(self._X.take(columns, axis=1))

    @cached_property
    def dot(self) -> Any:
        return (self._X * self._X).sum(axis=1)

    @cached_property
    def overlap(self) -> Any:
        return self._X.sum(axis=1)
