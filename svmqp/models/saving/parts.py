"""Kernels, labels and matrices as JSON and plain arrays. Each writer sits beside its reader.

The compiled kernels check no bounds, so the readers do. They raise ValueError, TypeError or KeyError.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import numpy as np
import scipy.sparse as sp

from ... import kernels
from ...kernels import Kernel
from ...support.checks import Matrix
from ...support.errors import InputError

Array = np.ndarray
Arrays = dict[str, Array]

# These names and the kernels' fields are the file format; they stay, whatever the classes come to be called.
_FIRST_KERNELS: dict[str, type] = {
    "linear": kernels.Linear,
    "polynomial": kernels.Polynomial,
    "rbf": kernels.RBF,
    "laplacian": kernels.Laplacian,
    "sigmoid": kernels.Sigmoid,
    "precomputed": kernels.Precomputed,
    "scaled": kernels.Scaled,
    "sum": kernels.Sum,
    "product": kernels.Product,
}
_KERNELS: dict[str, type] = _FIRST_KERNELS | {
    "matern": kernels.Matern,
    "tanimoto": kernels.Tanimoto,
    "chi2": kernels.ChiSquared,
    "intersection": kernels.Intersection,
    "spectrum": kernels.Spectrum,
    "normalized": kernels.Normalized,
    "on_columns": kernels.OnColumns,
}
_PLAIN = (str, int, float, bool)


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


@contextmanager
def naming_damage(path: str) -> Iterator[None]:
    """Turn what the readers raise into an error that names the file."""
    try:
        yield
    except (KeyError, ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        fault = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error).split(". ")[0]
        raise InputError(f"{path} is damaged: {fault.rstrip('.')}. Copy or save the model again.") from None


def write_kernel(kernel: Kernel) -> dict[str, Any]:
    name = next((name for name, kind in _KERNELS.items() if type(kernel) is kind), None)
    if name is None:
        raise InputError(
            f"The kernel {kernel} is Python code, which a model file never holds. Build it from svmqp's kernels "
            "with + and *, train on its values with Precomputed(), or use pickle."
        )
    values = {field.name: getattr(kernel, field.name) for field in fields(_KERNELS[name])}
    return {"type": name} | {key: write_kernel(v) if isinstance(v, Kernel) else to_json(v) for key, v in values.items()}


def read_kernel(stored: dict[str, Any]) -> Kernel:
    kind = _KERNELS[stored["type"]]
    values = (stored[field.name] for field in fields(kind))
    return kind(*(read_kernel(value) if isinstance(value, dict) else from_json(value) for value in values))


def fits_version_1(kernel: Kernel) -> bool:
    return type(kernel) in _FIRST_KERNELS.values() and all(map(fits_version_1, kernel.parts()))


def to_json(value: object) -> object:
    """JSON has no infinity, so it is written as null."""
    return None if value == math.inf else _plain(value)


def from_json(value: Any) -> Any:
    return math.inf if value is None else value


def write_classes(classes: Array | None, arrays: Arrays) -> list[Any] | None:
    """Labels that numpy would pickle are returned, for the JSON; others become an array."""
    if classes is None:
        return None
    if not classes.dtype.hasobject:
        arrays["classes"] = classes
        return None
    labels = [_plain(label) for label in classes.tolist()]
    for label in labels:
        if type(label) not in _PLAIN or label in (np.inf, -np.inf):
            raise InputError(
                f"The label {label!r} cannot be stored without pickle; train on strings, finite numbers or booleans."
            )
    return labels


def read_classes(labels: Any, arrays: Arrays) -> Array:
    require(labels is None or all(type(label) in _PLAIN for label in labels), "a label is not a plain value")
    classes = arrays["classes"] if labels is None else np.array(labels, object)
    require(classes.ndim == 1 and len(set(classes.tolist())) == len(classes) > 1, "the labels are not distinct")
    return classes


def write_matrix(name: str, matrix: Matrix, arrays: Arrays) -> None:
    if isinstance(matrix, np.ndarray):
        arrays[name] = matrix
    else:
        arrays |= {
            f"{name}_{part}": np.asarray(getattr(matrix, part)) for part in ("data", "indices", "indptr", "shape")
        }


def read_matrix(name: str, arrays: Arrays) -> Matrix:
    if name in arrays:
        return read_floats(name, arrays, (None, None))
    data = read_floats(f"{name}_data", arrays, (None,))
    indices, indptr, shape = whole = [arrays[f"{name}_{part}"] for part in ("indices", "indptr", "shape")]
    require(all(part.dtype.kind == "i" and part.ndim == 1 for part in whole), f"{name} has indices that are not whole")
    height, width = shape.tolist()
    require(len(indptr) == height + 1 > 0 and 0 <= width < 2**31, f"{name} does not have its stated shape")
    rising = indptr[0] == 0 and (indptr[:-1] <= indptr[1:]).all() and indptr[-1] == len(indices) == len(data)
    require(rising and ((indices >= 0) & (indices < width)).all(), f"{name} has indices out of range")
    matrix = sp.csr_array((data, indices, indptr), (height, width))
    matrix.sum_duplicates()  # the compiled code takes each column to appear once in a row
    return matrix


def read_floats(name: str, arrays: Arrays, shape: tuple[int | None, ...]) -> Array:
    """Finite float64 of the given shape, in which None is any length."""
    array = arrays[name]
    fits = array.ndim == len(shape) and all(wanted in (None, size) for wanted, size in zip(shape, array.shape))
    require(fits, f"{name} has the wrong shape, {array.shape}")
    require(array.dtype.kind == "f" and np.isfinite(array).all(), f"{name} holds other things than finite numbers")
    return np.ascontiguousarray(array, float)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
