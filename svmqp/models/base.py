"""One model with k outputs. It holds its support vectors, and nothing else of the training."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Self, TypeVar

import numpy as np
import scipy.sparse as sp

from ..compute.columns import on_columns, used_columns
from ..compute.points import Points, in_layout, shifted
from ..kernels import Kernel, Precomputed
from ..kernels.rkhs import as_points, is_linear, linear_scale
from ..support.checks import Matrix, finite_values, is_dask
from ..support.errors import InputError

Array = np.ndarray
SomeModel = TypeVar("SomeModel", bound="KernelModel")

_HELD_VALUES = 1 << 22  # decision values in memory at once


def lazy_on_dask(method: Callable[[SomeModel, Matrix], Array]) -> Callable[[SomeModel, Matrix], Array]:
    """Make a model's method, which treats each row by itself, return a Dask array when it is given one."""

    @wraps(method)
    def rowwise(model: SomeModel, X: Matrix) -> Array:
        if type(X) is np.ndarray or not is_dask(X):
            return method(model, X)
        from dask import delayed

        empty = method(model, np.zeros((0, *X.shape[1:])))  # checks the shape now, and gives the result's
        X, shipped = X.rechunk({1: -1}), delayed(model, traverse=False)
        shape = {"chunks": (X.chunks[0], empty.shape[1:])} if empty.ndim == 2 else {"drop_axis": 1}
        return X.map_blocks(_call, shipped, method.__name__, meta=empty, **shape)

    return rowwise


def _call(X: Matrix, model: "KernelModel", name: str) -> Array:
    return getattr(model, name)(X)


class KernelModel:
    """Problem p has fₚ(x) = Σⱼ coef[p, j] k(u, pointsⱼ − origin) + offsets[p] + self_weight k(u, u), at u = x − origin.

    `coef` is a vector for one problem, and a CSR array for several. An `origin` keeps the digits of far-off
    features, and None means zero. `task` is "classification", "regression" or "novelty". `strategy` is None for one
    problem, and otherwise "ovo" or "ovr". A subclass is a frozen dataclass.
    """

    kernel: Kernel
    points: Matrix
    coef: Matrix
    offsets: Array
    origin: Array | None
    self_weight: float
    task: str
    classes: Array | None
    strategy: str | None

    def _kernel_sums(self) -> Callable[[Matrix], Array]:
        """From checked rows u to their sums over j, with a column for each problem."""
        raise NotImplementedError

    def scores(self, values: Array) -> Array:
        """The decision values that go with `problem_values`."""
        raise NotImplementedError

    def with_points(self, points: Matrix, origin: Array | None) -> Self:
        """The same coefficients on other points."""
        raise NotImplementedError

    @cached_property
    def n_features(self) -> int:
        return int(self.points.shape[1])

    @cached_property
    def centred_points(self) -> Matrix:
        return shifted(self.points, self.origin)

    @cached_property
    def _used_columns(self) -> Array | None:
        return used_columns(self.centred_points)

    @cached_property
    def _used_directions(self) -> Matrix:
        """`directions` on the used columns alone, since hashed features may be billions wide."""
        coef = self.coef[None] if self.coef.ndim == 1 else self.coef
        return coef @ on_columns(self.centred_points, self._used_columns)

    @property
    def directions(self) -> Matrix:
        """Σⱼ coef[p, j] (pointsⱼ − origin), a row for each problem: w itself, for the kernel x·z. It may be sparse."""
        if (used := self._used_columns) is None:
            return self._used_directions
        narrow = sp.csr_array(self._used_directions)
        return sp.csr_array((narrow.data, used[narrow.indices], narrow.indptr), (narrow.shape[0], self.n_features))

    @cached_property
    def _sums(self) -> Callable[[Matrix], Array]:
        """For a linear kernel the sums are one product with w."""
        if not is_linear(self.kernel):
            return self._kernel_sums()
        used, w = self._used_columns, linear_scale(self.kernel) * self._used_directions.T
        w = np.ascontiguousarray(in_layout(w, sparse=False)) if w.shape[0] * w.shape[1] <= _HELD_VALUES else w
        return lambda X: in_layout(on_columns(X, used) @ w, sparse=False)

    @property
    def intercepts(self) -> Array:
        """Each problem's b, in the features as they were given."""
        if self.origin is None:
            return self.offsets
        pull = self.directions @ self.origin - self.self_weight * (self.origin @ self.origin)
        return self.offsets - (self.kernel.linear_part or 0.0) * pull

    def _in_blocks(self, X: Matrix, finish: Callable[[Array], Array]) -> Array:
        """A function of each row's `problem_values`, of which a bounded number are held at a time."""
        X, height = as_points(X, self.kernel, self.n_features), _HELD_VALUES // len(self.offsets) + 1
        if X.shape[0] <= height:
            return finish(self._values(X))
        return np.concatenate([finish(self._values(X[top : top + height])) for top in range(0, X.shape[0], height)])

    def _values(self, X: Matrix) -> Array:
        centred = X if self.origin is None else shifted(X, self.origin)
        values = self._sums(centred) + self.offsets
        if self.self_weight:
            values += self.self_weight * self._diagonal(centred)[:, None]
        return finite_values(values)

    def _diagonal(self, X: Matrix) -> Array:
        if isinstance(self.kernel, Precomputed):
            raise InputError(
                "An SVDD needs k(x, x) for new points, which a precomputed kernel with a varying diagonal does "
                "not give; use model.w(X) + model.intercept - k(x, x) / 2, or pass the kernel as a function."
            )
        return self.kernel.diagonal_of(Points(X))

    @lazy_on_dask
    def problem_values(self, X: Matrix) -> Array:
        """fₚ(x), with a column for each problem. Each support vector is evaluated once."""
        return self._in_blocks(X, np.asarray)

    @lazy_on_dask
    def decision_function(self, X: Matrix) -> Array:
        """f(x) for each row or, with several problems, a score for each row and class."""
        return self._in_blocks(X, self.scores)

    @lazy_on_dask
    def predict(self, X: Matrix) -> Array:
        """The label, the regression value, or +1 inside and −1 outside."""
        return self.interpret(self._deciding_values(X))

    def _deciding_values(self, X: Matrix) -> Array:
        """Any values that lead to the same predictions as the decision values."""
        return self._in_blocks(X, self.scores)

    def interpret(self, values: Array) -> Array:
        """The predictions that go with decision values: the best class, or of two the larger where f > 0."""
        if self.classes is not None:
            return self.classes.take(values.argmax(axis=1) if self.strategy else values > 0)
        return values if self.task == "regression" else np.where(values >= 0, 1, -1)

    def __getstate__(self) -> dict[str, object]:
        """What is cached is left out."""
        kind = type(self)
        return {name: v for name, v in vars(self).items() if not isinstance(getattr(kind, name, None), cached_property)}
