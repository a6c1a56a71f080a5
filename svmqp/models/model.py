"""The model of one problem."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..kernels import RKHSFunction
from ..kernels.rkhs import as_points
from ..support.checks import Matrix, finite_values
from .base import KernelModel
from .screen import screened

Array = np.ndarray

_SCREENED_ROWS = 256  # fewer never repay a pass in float32


@dataclass(frozen=True, eq=False, repr=False)
class Model(KernelModel):
    """f(x) = ⟨w, φ(x)⟩ + b, with w in the kernel's RKHS; an SVDD adds `self_weight` k(x, x).

    If `origin` is set, f is evaluated on x − origin, and `offset` is b in those coordinates.
    """

    w: RKHSFunction
    offset: float
    task: str
    classes: Array | None = None
    origin: Array | None = None
    self_weight: float = 0.0
    strategy = None

    def __post_init__(self) -> None:
        w = self.w
        self.__dict__.update(kernel=w.kernel, points=w.points, coef=w.coef, offsets=np.array([self.offset], float))

    @property
    def intercept(self) -> float:
        """b, in the features as they were given."""
        return float(self.intercepts[0])

    @cached_property
    def centred(self) -> RKHSFunction:
        """w as a function of x − origin."""
        return self.w if self.origin is None else RKHSFunction(self.kernel, self.centred_points, self.coef, owned=True)

    def _kernel_sums(self) -> Callable[[Matrix], Array]:
        w = self.centred
        return lambda X: w.evaluate(X)[:, None]

    def scores(self, values: Array) -> Array:
        return values[:, 0]

    def _deciding_values(self, X: Matrix) -> Array:
        many = getattr(X, "shape", ()) >= (_SCREENED_ROWS,)
        if many and self.task != "regression" and not self.self_weight and not self.kernel.takes_any_data:
            X = as_points(X, self.kernel, self.n_features)
            if (signs := screened(self.w, self.offset, X)) is not None:
                return finite_values(signs)
        return self._in_blocks(X, self.scores)

    def with_points(self, points: Matrix, origin: Array | None) -> Self:
        return replace(self, w=RKHSFunction(self.kernel, points, self.coef, owned=True), origin=origin)

    def __repr__(self) -> str:
        return f"Model({self.task}, {self.kernel}, {len(self.coef):,} terms, b = {self.intercept:.6g})"
