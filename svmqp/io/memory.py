"""Raw rows that are already in memory, put through a recipe."""

import warnings
from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from ..support.checks import Matrix, as_matrix
from ..support.errors import InputError
from .cells import MISSING
from .encoding import Encoding
from .recipe import Recipe
from .table import Column, Table

if TYPE_CHECKING:
    import pandas as pd


def column_names(rows: object) -> list[str]:
    """A DataFrame's names. The positions that pandas gives by default are not names."""
    names = list(getattr(rows, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else []


def transform(recipe: Recipe, rows: Matrix) -> Matrix:
    """X for a DataFrame, an array, a sparse matrix or a list of rows. It warns of cells that it cannot use."""
    encoding, notes = recipe.encoding, list[str]()
    if encoding.strings is not None and np.ndim(rows) == 1:
        rows = [[string] for string in rows]
    table = _indexed(rows, encoding) if encoding.indices else _tabular(rows)
    matched, text = recipe.match(table, [])[0], dict(encoding.text)
    if encoding.strings is not None:
        text[encoding.strings] = tuple(MISSING)  # every string is a string, even NA
    raw = recipe.encode(table, {name: _parsed(matched[name], text.get(name)) for name in encoding.used}, notes)
    for note in notes:
        warnings.warn(note, stacklevel=4)
    return recipe.scaling.apply(raw)


def _indexed(rows: Matrix, encoding: Encoding) -> Table:
    """Column 0 is the training file's first index. Like a LIBSVM file, sparse rows may end early or late."""
    X, indices = as_matrix(rows), range(*encoding.indices)
    if not sparse.issparse(X) and X.shape[1] != len(indices):
        raise InputError(f"X has {X.shape[1]} columns, but the model needs {len(indices)} features.")
    return Table.from_sparse("X", X, None, np.arange(X.shape[0]), first=indices.start)


def _tabular(rows: Matrix) -> Table:
    """Its columns hold the cells as they are, since how to parse one depends on which it turns out to be."""
    names, frame = column_names(rows), hasattr(rows, "iloc")
    if len(set(names)) < len(names):
        raise InputError("X has two columns of the same name; rename or drop one.")
    if frame and rows.ndim == 2:
        grid = [_cells(series) for _, series in rows.items()]
    else:
        rows = rows.toarray() if sparse.issparse(rows) else np.asarray(rows, object if isinstance(rows, list) else None)
        if rows.ndim != 2:
            raise InputError(f"X must be 2-D, one row a point, but has shape {rows.shape}; give a list of rows.")
        grid = list(rows.T)
    labels = names or [f"column {j + 1}" for j in range(len(grid))]
    columns = tuple(map(Column, labels, grid))
    return Table("X", columns, np.arange(len(rows)), "row", named=bool(names), apart=not frame)


def _cells(series: "pd.Series") -> np.ndarray:
    if series.dtype.kind in "iuf":
        return series.to_numpy(float, na_value=np.nan)
    return series.astype(str if series.dtype.kind == "M" else object).to_numpy(object, na_value="")


def _parsed(column: Column, categories: Sequence[str] | None) -> Column:
    """True is the word in a column that was text in training, and otherwise 1."""
    name, cells = column.name, column.values
    if cells.dtype.kind in "iuf":
        return Column(name, cells.astype(float))

    def cell(value: object) -> str | float:
        if isinstance(value, Real) and not (categories and isinstance(value, bool)):
            return float(value)
        return "" if value is None else str(value)

    return Column.from_cells(name, map(cell, cells.tolist()), known=categories or ())
