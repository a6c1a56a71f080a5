"""Data that are no matrix of numbers, kept in the form in which the user gave them."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from .checks import Matrix, as_floats
from .errors import InputError

_CONTAINERS = (list, tuple, set, dict, bytearray, np.ndarray)


@dataclass(frozen=True, eq=False)
class Items:
    """Points of any type. `given` is a list, a pandas object, or an array whose first axis runs over the points."""

    given: Any

    @property
    def shape(self) -> tuple[int, int]:
        """The number of points, and of columns if there are any; otherwise 1."""
        shape: tuple[int, ...] = getattr(self.given, "shape", ())
        return len(self), int(shape[1]) if len(shape) > 1 else 1

    def __len__(self) -> int:
        return len(self.given)

    def __getitem__(self, rows: np.ndarray | slice) -> "Items":
        if isinstance(self.given, list):
            return Items(self.given[rows] if isinstance(rows, slice) else [self.given[row] for row in rows.tolist()])
        return Items(getattr(self.given, "iloc", self.given)[rows])

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.given, dtype, copy=copy)

    def copy(self) -> "Items":
        """A copy of the collection, and of points that are plain containers.

        Other objects, such as graphs, are kept as they are, since a kernel may know them by their identity.
        """
        if isinstance(self.given, list):
            return Items([_own(item) for item in self.given])
        if isinstance(self.given, np.ndarray) and self.given.dtype.hasobject:
            return Items(np.frompyfunc(_own, 1, 1)(self.given))
        if is_pandas(self.given) and self.given.ndim == 1 and self.given.dtype == object:
            return Items(self.given.map(_own).astype(object))
        return Items(deepcopy(self.given))


Data: TypeAlias = Matrix | Items
"""Checked points. Either kind has `.shape`, `.copy()`, and indexing by an array of rows."""


def _own(item: object) -> object:
    return deepcopy(item) if type(item) in _CONTAINERS else item


def is_pandas(X: object) -> bool:
    """Whether X is a DataFrame or a Series, found without loading pandas."""
    return hasattr(X, "iloc")


def given(X: Data) -> Any:
    """The points in the user's own form."""
    return X.given if isinstance(X, Items) else X


def as_given(X: Any, name: str = "X", copy: bool = False) -> Data:
    """Any collection of points, with its type and its values as they are.

    Only two things are converted: a rectangular list of numbers becomes an array, and a sparse matrix becomes CSR.
    """
    X = given(X)
    if sp.issparse(X):
        X = X.tocsr(copy=True)
        X.sum_duplicates()
        return X
    if isinstance(X, Sequence) and not isinstance(X, (str, bytes)):
        X = _rectangle_or_list(X)
    elif not len(getattr(X, "shape", ())):
        raise InputError(
            f"{name} must be a list, an array or a table with one point in each row, but is of type "
            f"{type(X).__name__}; put a single point in a list."
        )
    is_matrix = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf"
    data = X if is_matrix else Items(X)
    return data.copy() if copy else data


def _rectangle_or_list(points: Sequence[Any]) -> np.ndarray | list[Any]:
    if all(isinstance(point, (list, tuple, np.ndarray)) for point in points):
        try:
            array = np.array(points)
        except ValueError:  # the rows differ in length
            return list(points)
        if array.ndim == 2 and array.dtype.kind in "biuf":
            return array
    return list(points)


def in_form_of(X: Data, model: Data) -> Data:
    """New points X in the form of a model's own points, which is the one that its kernel function can read."""
    new, known = given(X), given(model)
    if isinstance(new, np.ndarray) and new.ndim == 2:
        if isinstance(known, list):
            return Items(list(new) if known and isinstance(known[0], np.ndarray) else new.tolist())
        if is_pandas(known) and known.shape[1:] == new.shape[1:]:
            return Items(type(known)(new, columns=known.columns))
    if isinstance(model, np.ndarray) and model.dtype == float and getattr(new, "ndim", 1) == 2 and not sp.issparse(new):
        return as_floats(new, "X")
    return X


def joined(first: Data, second: Data) -> Data:
    """The points of one collection and then the other's; sparse if either is."""
    top, bottom = given(first), given(in_form_of(second, first))
    if sp.issparse(top) or sp.issparse(bottom):
        kind = type(top) if sp.issparse(top) else sp.csr_array
        return sp.vstack([kind(top), kind(bottom)], format="csr")
    if is_pandas(top) and is_pandas(bottom):
        import pandas as pd

        return Items(pd.concat([top, bottom]))
    if isinstance(top, np.ndarray) and isinstance(bottom, np.ndarray) and top.shape[1:] == bottom.shape[1:]:
        return as_given(np.concatenate([top, bottom]))
    return Items([*top, *bottom])


def columns_at(X: Data, columns: tuple[int, ...] | tuple[str, ...], name: str = "X") -> Data:
    """Some columns of the points, by their places or, in a DataFrame, by their names."""
    table, wanted = given(X), list(columns)
    if isinstance(columns[0], str):
        if missing := [column for column in columns if column not in getattr(table, "columns", ())]:
            raise InputError(f"{name} has no column named {missing[0]!r}; pass a DataFrame that has it.")
        return Items(table[wanted])
    try:
        if isinstance(table, list):
            return as_given([[point[column] for column in columns] for point in table])
        if sp.issparse(table):
            return _sparse_columns(table, np.array([range(table.shape[1])[column] for column in columns]))
        return as_given(getattr(table, "iloc", table)[:, wanted])
    except (IndexError, TypeError):
        raise InputError(
            f"The kernel reads the columns {wanted}, counted from 0, but {name} has shape {X.shape}."
        ) from None


def _sparse_columns(X: sp.csr_array, columns: np.ndarray) -> sp.csr_array:
    """X[:, columns], after dropping the other entries, since scipy's indexing takes memory by the width."""
    distinct, order = np.unique(columns, return_inverse=True)
    kept = np.flatnonzero(np.isin(X.indices, distinct))
    parts = X.data[kept], distinct.searchsorted(X.indices[kept]), kept.searchsorted(X.indptr)
    return type(X)(parts, (X.shape[0], len(distinct)))[:, order].sorted_indices()
