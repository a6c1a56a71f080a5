"""Raw rows that are already in memory, put through a recipe."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from ..support.checks import as_matrix
from ..support.errors import InputError
from .recipe import Encoding, Recipe
from .table import Column, Table


def column_names(rows: Any) -> list[str]:
    """A DataFrame's names. The positions that pandas gives by default are not names."""
    names = list(getattr(rows, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else []


def transform(recipe: Recipe, rows: Any) -> Any:
    """X for a DataFrame, an array, a sparse matrix or a list of rows. It warns of cells that it cannot use."""
    encoding, notes = recipe.encoding, list[str]()
    table = _indexed(rows, encoding) if encoding.indices else _tabular(rows)
    matched, text = recipe.match(table, [])[0], dict(encoding.text)
    raw = recipe.encode(table, {name: _parsed(matched[name], name in text) for name in encoding.used}, notes)
    for note in notes:
        warnings.warn(note, stacklevel=4)
    return recipe.scaling.apply(raw)


def _indexed(rows: Any, encoding: Encoding) -> Table:
    """Column 0 is the training file's first index. Like a LIBSVM file, sparse rows may end early or late."""
    X = as_matrix(rows)
    if not sparse.issparse(X) and X.shape[1] != encoding.n_features:
        raise InputError(f"X has {X.shape[1]} columns, but the model needs {encoding.n_features} features.")
    unused = sparse.csr_matrix((X.shape[0], encoding.indices[0]))
    X = sparse.hstack([unused, sparse.csr_matrix(X)], format="csr")
    return Table("X", (), np.arange(X.shape[0]), "row", apart=True, sparse=X)


def _tabular(rows: Any) -> Table:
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


def _cells(series: Any) -> np.ndarray:
    if series.dtype.kind in "iuf":
        return series.to_numpy(float, na_value=np.nan)
    return series.astype(str if series.dtype.kind == "M" else object).to_numpy(object, na_value="")


def _parsed(column: Column, text: bool) -> Column:
    """True is the word in a column that was text in training, and otherwise 1."""
    name, cells = column.name, column.values
    if cells.dtype.kind in "iuf":
        return Column(name, cells.astype(float))

    def cell(value: Any) -> str | float:
        if isinstance(value, Real) and not (text and isinstance(value, bool)):
            return float(value)
        return "" if value is None else str(value)

    return Column.from_cells(name, map(cell, cells.tolist()))
