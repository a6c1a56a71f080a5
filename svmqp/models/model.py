"""A trained decision function. It holds its support vectors, and nothing else of the training."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any

import numpy as np

from ..compute.points import Points, shifted
from ..kernels import Kernel, Precomputed, RKHSFunction
from ..kernels.rkhs import as_points
from ..support.checks import finite_values, is_dask
from ..support.errors import InputError
from .screen import screened

Array = np.ndarray


def lazy_on_dask(method: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Make a model's method, which treats each row by itself, return a Dask array when it is given one."""

    @wraps(method)
    def rowwise(model: Any, X: Any) -> Any:
        if not is_dask(X):
            return method(model, X)
        from dask import delayed

        empty = method(model, np.zeros((0, *X.shape[1:])))  # checks the shape now, and gives the result's
        X, shipped = X.rechunk({1: -1}), delayed(model, traverse=False)
        shape = {"chunks": (X.chunks[0], empty.shape[1:])} if empty.ndim == 2 else {"drop_axis": 1}
        return X.map_blocks(_call, shipped, method.__name__, meta=empty, **shape)

    return rowwise


def _call(X: Any, model: Any, name: str) -> Any:
    return getattr(model, name)(X)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """f(x) = ⟨w, φ(x)⟩ + b, with w in the kernel's RKHS; an SVDD adds `self_weight` k(x, x).

    `task` is "classification", "regression" or "novelty". If `origin` is set, f is evaluated on
    x − origin, which keeps the digits of far-off features, and `offset` is b in those coordinates.
    """

    w: RKHSFunction
    offset: float
    task: str
    classes: Array | None = None
    origin: Array | None = None
    self_weight: float = 0.0

    @property
    def kernel(self) -> Kernel:
        return self.w.kernel

    @property
    def n_features(self) -> int:
        return int(self.w.points.shape[1])

    @cached_property
    def centred(self) -> RKHSFunction:
        """w as a function of x − origin."""
        if self.origin is None:
            return self.w
        return RKHSFunction(self.kernel, shifted(self.w.points, self.origin), self.w.coef)

    @property
    def intercept(self) -> float:
        """b, in the features as they were given."""
        if self.origin is None:
            return self.offset
        pull = self.centred.coef @ self.centred.points - self.self_weight * self.origin
        return float(self.offset - (self.kernel.linear_part or 0.0) * pull @ self.origin)

    @lazy_on_dask
    def decision_function(self, X: Any) -> Array:
        """f(x) for each row."""
        X = shifted(as_points(X, self.kernel, self.n_features), self.origin)
        values = self.centred.evaluate(X) + self.offset
        if self.self_weight and isinstance(self.kernel, Precomputed):
            raise InputError(
                "An SVDD needs k(x, x) for new points, which a precomputed kernel with a varying diagonal does "
                "not give; use model.w(X) + model.intercept - k(x, x) / 2, or pass the kernel as a function."
            )
        if self.self_weight:
            values = values + self.self_weight * self.kernel.diagonal_of(Points(X))
        return finite_values(values)

    @lazy_on_dask
    def predict(self, X: Any) -> Array:
        """The label (the larger one where f > 0), the regression value, or +1 inside and −1 outside."""
        if self.task != "regression" and not self.self_weight and getattr(X, "shape", ()) >= (256,):
            X = as_points(X, self.kernel, self.n_features)
            if (signs := screened(self.w, self.offset, X)) is not None:
                return self.interpret(finite_values(signs))
        return self.interpret(self.decision_function(X))

    def interpret(self, values: Array) -> Array:
        """The predictions that go with decision values."""
        if self.classes is not None:
            return self.classes[(values > 0).astype(np.intp)]
        return values if self.task == "regression" else np.where(values >= 0, 1, -1)

    def __repr__(self) -> str:
        return f"Model({self.task}, {self.kernel}, {len(self.w.coef):,} terms, b = {self.intercept:.6g})"
