"""Files that hold X and y as arrays: NumPy's npz and MATLAB's mat.

The libraries raise many unrelated exception types for a damaged file, so their calls sit under `except Exception`.
"""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from scipy import sparse

from ..support.checks import Matrix
from ..support.errors import InputError
from .table import Column, Table, listing

_CSR_PARTS = ("data", "indices", "indptr")
_TARGET_NAMES = ("y", "label", "labels", "target", "targets", "class", "classes", "gnd")


def read_npz(source: str, file: BinaryIO) -> Table:
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            names = archive.files
            X, y = (np.asarray(archive[key]) if key in names else None for key in ("X", "y"))
            is_csr = {*_CSR_PARTS, "shape"} <= set(names) and archive.get("format", b"csr") == b"csr"
            if X is None and is_csr:
                X = sparse.csr_matrix(tuple(archive[key] for key in _CSR_PARTS), tuple(archive["shape"]))
                X.check_format()
            X, y = (np.char.decode(a, "utf-8") if a is not None and a.dtype.kind == "S" else a for a in (X, y))
    except Exception as error:
        raise InputError(
            f"{source} cannot be read as npz ({error}). Write it with numpy.savez(path, X=X, y=y), from "
            "arrays of numbers or strings; object arrays need pickle, which is never loaded."
        ) from None
    if X is None or (y is None and "Y" in names):
        raise InputError(f"{source} holds the arrays {listing(names)}; name them X and y.")
    return _table(source, X, y)


def read_mat(source: str, path: Path) -> Table:
    import pymatreader

    try:
        with warnings.catch_warnings(action="ignore"):  # about objects, which are passed over below
            variables = dict(_arrays(pymatreader.read_mat(path)))
    except Exception as error:
        raise InputError(
            f"{source} cannot be read as a MATLAB file ({error}). Write it with save('data.mat', 'X', 'y'); "
            "for one saved with -ascii, give --format table."
        ) from None
    x_name, y_name = _pick_variables(source, variables)
    X = variables[x_name]
    if y_name is None:
        table = _table(source, X, None)
        if _last_part(x_name) != "x" and table.sparse is None:  # a matrix by itself is a table without a header
            table = replace(table, apart=False)
        return replace(table, notes=(f"Read the variable {x_name!r}.",))
    y = variables[y_name]
    y = np.atleast_1d(np.squeeze(y.toarray() if sparse.issparse(y) else y))
    if X.ndim == 1 and len(y) == 1:  # the library drops every axis of length 1
        X = X[None, :]
    transposed = X.ndim == 2 and X.shape[0] != len(y) and X.shape[1] == len(y)
    note = (
        f"Read the variables {x_name!r}{', which has a column for each point,' if transposed else ''} and {y_name!r}."
    )
    return replace(_table(source, X.T if transposed else X, y), notes=(note,))


def _arrays(variables: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, Matrix]]:
    """The arrays of numbers or of strings by name, those inside a struct included."""
    for name, value in variables.items():
        if name.startswith("_"):
            continue
        if isinstance(value, Mapping):
            yield from _arrays(value, f"{prefix}{name}.")
        elif sparse.issparse(value):
            yield prefix + name, value
        elif isinstance(value, list):  # a cell array, in which an empty string is an empty array
            cells = [np.asarray(cell) for cell in value if not isinstance(cell, list)]
            if len(cells) == len(value) and all(cell.size <= 1 and cell.dtype.kind in "biufU" for cell in cells):
                yield prefix + name, np.array([cell.item() if cell.size else "" for cell in cells])
        elif (array := np.asarray(value)).dtype.kind in "biufU":
            yield prefix + name, np.atleast_1d(array)


def _last_part(name: str) -> str:
    return name.rpartition(".")[2].lower()


def _pick_variables(source: str, variables: Mapping[str, Matrix]) -> tuple[str, str | None]:
    """The names of X and y: those that are called so, or else the only matrix and the only vector that fits it."""
    matrices = [name for name, array in variables.items() if array.ndim == 2 and min(array.shape) > 1]
    x_names = ["X"] if "X" in variables else [name for name in variables if _last_part(name) == "x"] or matrices
    if len(x_names) == 1:
        others = {name: array.shape for name, array in variables.items() if name != x_names[0]}
        vectors = [name for name in others if name not in matrices and max(others[name]) > 1]
        shape = variables[x_names[0]].shape
        by_rows, by_columns = (
            [name for name in vectors if max(others[name]) == size] for size in (shape[0], shape[-1])
        )
        y_names = [name for name in others if _last_part(name) in _TARGET_NAMES] or by_rows or by_columns
        if len(y_names) == 1 or not (y_names or (others and _last_part(x_names[0]) != "x")):
            return x_names[0], y_names[0] if y_names else None
    sizes = listing(f"{name} ({' x '.join(map(str, array.shape))})" for name, array in variables.items())
    raise InputError(
        f"{source} does not show which variables are the features and the target; its arrays are: {sizes or 'none'}. "
        "Save them as X and y. Convert a table with table2array, and string or categorical labels with cellstr."
    )


def _table(source: str, X: Matrix, y: np.ndarray | None) -> Table:
    rows = X.shape[0] if X.ndim else 0
    holds_strings = X.dtype.kind == "U" and X.shape in ((rows,), (rows, 1))
    if X.ndim not in (1, 2) or not (X.dtype.kind in "biuf" or holds_strings) or 0 in X.shape:
        raise InputError(
            f"{source}: X is {X.dtype} of shape {X.shape}; save numbers as (rows, features), or one string a row."
        )
    if y is not None and (y.shape not in ((rows,), (rows, 1)) or y.dtype.kind not in "biufU"):
        raise InputError(
            f"{source}: y is {y.dtype} of shape {y.shape}; save one number or string for each of the "
            f"{rows:,} rows of X."
        )
    target = None if y is None else Column.from_array("y", y.ravel())
    if sparse.issparse(X):
        return Table.from_sparse(source, X, target, np.arange(1, rows + 1))
    if holds_strings:
        return Table(source, (Column.from_array("x1", X.ravel()),), np.arange(1, rows + 1), "row", apart=True, y=target)
    return Table.from_arrays(source, X.reshape(rows, -1), target)
