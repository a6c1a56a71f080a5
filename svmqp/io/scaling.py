"""Filling and scaling: the part of preprocessing that cross-validation learns again in each fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ..support.checks import Matrix
from ..support.errors import InputError
from ..support.items import Items
from .lazy import Lazy

SCALES = ("standard", "range", "none")
_DENSE_ENOUGH = 0.25  # share of stored entries from which filling in the zeros costs little


@dataclass(frozen=True)
class Scaling:
    """x → (x - origin) / spread + low on the leading, numeric columns, with `fill` for NaN.

    A spread of 0 marks a constant column, which becomes 0. An empty tuple skips its step: sparse data
    has no origin, since a shift would fill in its zeros. `unseen` lists the 0/1 columns of categories
    that the training rows lack; they become 0, as if the category had no column. Sparse data may
    be billions of columns wide, so `columns` then lists those that hold anything, and `spread` is for them alone.
    """

    method: str
    fill: tuple[float, ...] = ()
    origin: tuple[float, ...] = ()
    spread: tuple[float, ...] = ()
    unseen: tuple[int, ...] = ()
    columns: tuple[int, ...] = ()

    @classmethod
    def learn(cls, X: Matrix, method: str, numeric: int, fill: bool = True) -> Self:
        """Learn from the rows of X, whose first `numeric` columns are numbers and the rest 0/1."""
        if isinstance(X, Items) or (method == "none" and not fill):
            return cls(method)
        unseen = numeric + np.flatnonzero(np.asarray(X[:, numeric:].sum(axis=0)).ravel() == 0)
        block = X[:, :numeric]
        if sparse.issparse(block) and (fill or block.nnz >= _DENSE_ENOUGH * block.shape[0] * numeric):
            block = block.toarray()
        columns = np.empty(0, int)
        if sparse.issparse(block):
            columns, places = np.unique(block.indices, return_inverse=True)
            block = sparse.csr_matrix((block.data, places, block.indptr), (block.shape[0], len(columns)))
        with np.errstate(over="ignore", invalid="ignore"):
            mean, deviation, low, high = (_sparse_moments if sparse.issparse(block) else _moments)(block)
            origin, spread = (mean, deviation) if method == "standard" else (low, (high - low) / 2)
        if not (np.isfinite(mean).all() and (method == "none" or np.isfinite(spread).all())):
            raise InputError("Some values are too large to scale in float64. Divide their column by a constant.")
        return cls(
            method,
            fill=tuple(mean.tolist()) if fill else (),
            origin=() if method == "none" or sparse.issparse(block) else tuple(origin.tolist()),
            spread=() if method == "none" else tuple(np.where(high > low, spread, 0.0).tolist()),
            unseen=tuple(unseen.tolist()),
            columns=tuple(columns.tolist()),
        )

    def check(self, numeric: int, width: int) -> None:
        """Raise a ValueError unless these steps suit `width` columns, of which `numeric` are numbers."""
        count = len(self.columns) or numeric
        for step in self.fill, self.origin, self.spread:
            if np.shape(step) not in ((0,), (count,)) or not np.isfinite(step).all():
                raise ValueError(f"the scaling needs {count} finite numbers for each step")
        if self.columns and (self.fill or self.origin or (np.diff([-1, *self.columns, numeric]) <= 0).any()):
            raise ValueError("the scaling's sparse columns do not fit the features")
        if self.method not in SCALES or bool(self.spread) != (self.method != "none" and numeric > 0):
            raise ValueError(f"the scaling is not {self.method!r}")
        if not all(type(column) is int and numeric <= column < width for column in self.unseen):
            raise ValueError("the scaling names columns that do not exist")

    def apply(self, X: Matrix) -> Matrix:
        """X filled and scaled, in its own format. X itself is unchanged."""
        if isinstance(X, Items):
            return X
        numeric = len(self.fill or self.spread)
        if not sparse.issparse(X):
            X = np.array(X, dtype=float, order="C")
            self._rescale(X[:, :numeric])
            X[:, self.unseen] = 0
            return X
        if self.fill or self.origin:
            block = X[:, :numeric].toarray()
            self._rescale(block)
            X = sparse.hstack([sparse.csr_matrix(block), X[:, numeric:]], format="csr")
        else:
            X = X.copy()
            if self.spread:
                X.data /= self._divisor()[self._places(X.indices)]
        X.data[np.isin(X.indices, self.unseen)] = 0
        X.eliminate_zeros()
        return X

    def _divisor(self) -> np.ndarray:
        """The spreads, with infinity for a constant column, and once more at the end for those not in `columns`."""
        return np.append(np.where(self.spread, self.spread, np.inf), np.inf)

    def _places(self, indices: np.ndarray) -> np.ndarray:
        """Where `spread` has each of these columns, or -1."""
        if not self.columns:
            return indices
        places = np.searchsorted(self.columns, indices)
        return np.where(np.append(self.columns, -1)[places] == indices, places, -1)

    def _rescale(self, block: np.ndarray) -> None:
        if self.fill:
            np.copyto(block, self.fill, where=np.isnan(block))
        if self.origin:
            block -= self.origin
        if self.spread:
            block /= self._divisor()[:-1]
        if self.origin and self.method == "range":
            block -= np.sign(self.spread)

    def inverse(self) -> tuple[Sequence[float], Sequence[float]]:
        """The origins and spreads for which a value in the file is origin + spread × its scaled value."""
        if self.columns:
            spreads = dict(zip(self.columns, self.spread))
            return (), Lazy(lambda column: spreads.get(column, 0.0), range(self.columns[-1] + 1))
        if self.origin and self.method == "range":
            return np.add(self.origin, self.spread).tolist(), self.spread
        return self.origin, self.spread

    def describe(self) -> str:
        if self.method == "none":
            return "Scaling: none; values are used as they are (--scale changes this)."
        if self.spread and not self.origin:
            unit = "standard deviation 1" if self.method == "standard" else "a range of width 2"
            return (
                f"Scaling: {self.method}; columns are divided to {unit}, but not shifted, so that the data "
                "stays sparse. Distances, and so RBF kernels, are the same as with the shift."
            )
        result = "standardised to mean 0 and deviation 1" if self.method == "standard" else "mapped to [-1, 1]"
        return f"Scaling: {self.method}; numeric columns are {result} (--scale changes this)."


class _Moments(NamedTuple):
    mean: np.ndarray
    deviation: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _moments(block: np.ndarray) -> _Moments:
    """Of each column, once its gaps hold the mean."""
    gaps = np.isnan(block)
    if gaps.any():
        mean = np.nansum(block, axis=0) / np.maximum((~gaps).sum(axis=0), 1)
        # Rounding can put the mean of equal values beside them, and a constant column would then vary.
        mean = np.fmin(np.fmax(mean, np.fmin.reduce(block)), np.fmax.reduce(block))
        block = np.where(gaps, mean, block)
    return _Moments(block.mean(axis=0), block.std(axis=0), block.min(axis=0), block.max(axis=0))


def _sparse_moments(block: sparse.csr_matrix) -> _Moments:
    rows, width = block.shape
    mean = np.bincount(block.indices, block.data, width) / rows
    zeros = rows - np.bincount(block.indices, minlength=width)
    squares = np.bincount(block.indices, (block.data - mean[block.indices]) ** 2, width) + zeros * mean**2
    low, high = block.min(axis=0).toarray().ravel(), block.max(axis=0).toarray().ravel()
    return _Moments(mean, np.sqrt(squares / rows), low, high)
