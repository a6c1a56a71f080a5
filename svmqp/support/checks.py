"""Turns what users pass into clean arrays and numbers, or says what is wrong with it."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from .errors import InputError, PrecisionError
from .memory import require_memory

Matrix: TypeAlias = Any
"""Points, one a row: a C-ordered float64 array, or a CSR array with sorted indices."""

EPS = float(np.finfo(float).eps)


def as_array(values: Any, name: str) -> np.ndarray:
    """An array of any type and shape."""
    if values is None:
        raise InputError(f"{name} is needed here, but got None.")
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must be a rectangular array, but its rows differ in length.") from None


def as_floats(values: Any, name: str, copy: bool = False) -> np.ndarray:
    """A C-ordered float64 array, which may hold NaN. With `copy` it shares no memory with `values`."""
    original = as_array(values, name)
    if original.dtype != float or not original.flags.c_contiguous or copy:
        require_memory(8 * original.size, f"A float64 copy of {name}", "Use fewer rows.")
    try:
        if original.dtype.kind in "cmM":
            raise TypeError(f"its type is {original.dtype}")
        # numba would compile again for a read-only array.
        array = np.array(original, float, order="C", copy=True if copy or not original.flags.writeable else None)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{name} must be a rectangular array of real numbers ({error}); encode text and fill gaps first."
        ) from None
    if original is not values and np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), np.nan, array)
    return array


def _require_finite(values: np.ndarray, name: str, position: Callable[[int], str]) -> None:
    finite = np.isfinite(values)
    if np.count_nonzero(finite) < finite.size:  # quicker than `all` for a few numbers
        bad = np.flatnonzero(~finite)
        kind = "NaN" if np.isnan(values.flat[bad[0]]) else "infinity"
        more = f" and {len(bad) - 1} more non-finite values" if len(bad) > 1 else ""
        raise InputError(f"{name} has {kind} at {position(bad[0])}{more}; fill it in or drop the row.")


def finite_values(values: np.ndarray) -> np.ndarray:
    """A model's values, a row for each point. NaN would otherwise pass for a prediction of the first class."""
    if np.count_nonzero(finite := np.isfinite(values)) < finite.size:
        row = np.argwhere(~finite)[0, 0]
        raise PrecisionError(f"The kernel overflows float64 at row {row} of X; scale it as the training data were.")
    return values


def as_matrix(X: Any, name: str = "X", copy: bool = False, finite: bool = True) -> Matrix:
    """X as a `Matrix` of finite numbers. It never changes X, and with `copy` it shares no memory with X.

    A caller that is about to read every entry of a dense X anyway may pass `finite=False`, and look for NaN itself.
    """
    sparse = not isinstance(X, np.ndarray) and sp.issparse(X)
    if not sparse:
        X = as_floats(X, name, copy)
    if X.ndim != 2:
        raise InputError(
            f"{name} must be 2-D, one row a point, but has shape {X.shape}; reshape it with "
            f"{name}.reshape(-1, 1) for one feature or {name}.reshape(1, -1) for one point."
        )
    if X.shape[1] == 0:
        raise InputError(f"{name} has no columns; give it at least one feature.")
    if not sparse:
        if finite:
            _require_finite(X, name, lambda at: "row {}, column {}".format(*divmod(at, X.shape[1])))
        return X
    X = sp.csr_array(X, copy=True)
    X.data = as_floats(X.data, name)
    X.sum_duplicates()
    _require_finite(
        X.data, name, lambda at: f"row {np.searchsorted(X.indptr, at, 'right') - 1}, column {X.indices[at]}"
    )
    return X


def as_rows(values: Any, name: str) -> Matrix:
    """A `Matrix`, for which a vector counts as one row."""
    array = values if sp.issparse(values) else as_floats(values, name)
    return as_matrix(array.reshape(1, -1) if array.ndim < 2 else array, name)


def as_column(values: Any, n: int, name: str) -> np.ndarray:
    """An array of any type with one entry for each of n rows."""
    column = as_array(values, name)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.shape != (n,):
        raise InputError(f"{name} has shape {column.shape}, but needs {n} entries, one for each row of the data.")
    return column


def as_vector(values: Any, n: int, name: str) -> np.ndarray:
    """A fresh float64 vector of n finite numbers."""
    vector = as_column(as_floats(values, name), n, name).copy()
    _require_finite(vector, name, "row {}".format)
    return vector


def as_weights(weights: Any, n: int) -> np.ndarray:
    """Sample weights: ones by default, never negative, and not all zero."""
    if weights is None:
        return np.ones(n)
    vector = as_vector(np.full(n, weights) if isinstance(weights, Real) else weights, n, "sample_weight")
    if vector.min() < 0:
        row = vector.argmin()
        raise InputError(f"sample_weight is negative at row {row} ({vector[row]:g}); use 0 to leave a row out.")
    if vector.max() > 1e150:
        raise InputError(f"sample_weight reaches {vector.max():g}, too large to compute with; scale the weights down.")
    if not vector.any():
        raise InputError("All sample weights are zero; give at least one row a positive weight.")
    return vector


def as_labels(y: Any, n: int, name: str = "y") -> tuple[np.ndarray, np.ndarray]:
    """The sorted distinct labels, and each row's place among them."""
    labels = as_column(y, n, name)
    if labels.dtype.kind in "US" and isinstance(y, (list, tuple)):
        as_labels(np.array(y, dtype=object), n, name)  # numpy has turned any NaN or number among them into text
    if labels is not y and np.ma.is_masked(y):
        labels = np.where(np.ma.getmaskarray(y).ravel(), np.array(None), labels)
    if labels.dtype.kind == "f":
        _require_finite(labels, name, "row {}".format)
    elif labels.dtype.kind in "OmM":
        for row, label in enumerate(labels):
            same = label == label  # NaN, NaT and pandas' NA do not equal themselves
            if label is None or not (same is True or same is np.True_):
                raise InputError(f"{name} has a missing label ({label!r}) at row {row}; fill it in or drop the row.")
    try:
        ordered = np.sort(labels)  # `unique` takes several times as long
    except TypeError:
        raise InputError(
            f"{name} mixes labels that cannot be sorted, such as text and numbers; use one type."
        ) from None
    classes = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
    return classes, classes.searchsorted(labels)


def as_number(
    value: Any, name: str, above: float = -math.inf, at_least: float = -math.inf, at_most: float | None = None
) -> float:
    """A real number in a range; it is finite unless `at_most` is infinity."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    try:
        number = float(value) if isinstance(value, (float, int, Real)) else math.nan
    except OverflowError:
        number = math.nan
    if number > above and number >= at_least and (number < math.inf if at_most is None else number <= at_most):
        return number
    limits = [f"above {above:g}"] * (above > -math.inf) + [f"at least {at_least:g}"] * (at_least > -math.inf)
    limits += ["finite"] if at_most is None else [f"at most {at_most:g}"] * (at_most < math.inf)
    raise InputError(f"{name} must be a number that is {' and '.join(limits)}, but got {name}={value!r}.")


def as_flag(value: Any, name: str) -> bool:
    """True or False; text such as "no" would otherwise count as true."""
    if isinstance(value, (Real, np.bool_)) and value in (0, 1):
        return bool(value)
    raise InputError(f"{name} must be True or False, but got {name}={value!r}.")


def require_nonnegative(X: Matrix, name: str, reason: str) -> None:
    """Refuse a checked matrix with a negative entry, which `reason` says what to do about."""
    if (X if isinstance(X, np.ndarray) else X.data).min(initial=0) < 0:
        rows, columns = (X < 0).nonzero()
        row, column = rows[0], columns[0]
        raise InputError(f"{name} is negative at row {row}, column {column} ({X[row, column]:g}). {reason}")


def is_dask(X: Any) -> bool:
    """Whether X is a Dask array, found without loading Dask."""
    return type(X).__module__.startswith("dask.array")
