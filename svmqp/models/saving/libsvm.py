"""LIBSVM's model file: a header of named lines, then a line for each support vector."""

from collections.abc import Iterable
from dataclasses import fields
from typing import BinaryIO, NamedTuple

import numpy as np
import scipy.sparse as sp

from ...io.encoding import Encoding
from ...kernels import RBF, Kernel, Linear, Polynomial, Precomputed, RKHSFunction, Scaled, Sigmoid
from ...support.checks import Matrix, as_matrix
from ...support.errors import InputError
from .. import layout
from ..base import KernelModel
from ..model import Model
from ..sigmoids import Sigmoids
from .parts import naming_damage, require
from .saved import SavedModel, Statement

Array = np.ndarray
Header = dict[str, list[str]]

FIRST_WORD = b"svm_type"

_KERNELS: dict[str, type] = {
    "linear": Linear,
    "polynomial": Polynomial,
    "rbf": RBF,
    "sigmoid": Sigmoid,
    "precomputed": Precomputed,
}
_TASKS = {  # a task's first type is its default
    "c_svc": "classification",
    "nu_svc": "classification",
    "epsilon_svr": "regression",
    "nu_svr": "regression",
    "one_class": "novelty",
}


def read(file: BinaryIO, name: str) -> SavedModel:
    with naming_damage(name):
        text = file.read().decode("utf-8-sig")
        lines = [line for line in map(str.strip, text.splitlines()) if line]
        require("SV" in lines and text[-1].isspace(), "it ends early")
        header = {key: words for key, *words in map(str.split, lines[: lines.index("SV")])}
        vectors = lines[lines.index("SV") + 1 :]
        (svm_type,), (count,), (total,) = (header[key] for key in ("svm_type", "nr_class", "total_sv"))
        require(int(count) > 1, "it was trained on one class, and so has no decision function")
        require(len(vectors) == int(total), f"it has {len(vectors):,} of its {total} support vectors")
        kernel = _read_kernel(header)
        laid_out, points, first_index = _read_vectors(vectors, int(count) - 1, isinstance(kernel, Precomputed))
        model = _read_model(header, _TASKS[svm_type], kernel, laid_out, points)
        sigmoids = None
        if model.classes is not None and len(model.classes) == 2 and "probA" in header:
            flip = 1 if int(header["label"][0]) == model.classes[1] else -1
            sigmoids = Sigmoids(_numbers(header, "probA", 1), flip * _numbers(header, "probB", 1))
        return SavedModel(model, sigmoids=sigmoids, statement=Statement(svm_type), first_index=first_index)


def _numbers(header: Header, key: str, count: int, kind: type = float) -> Array:
    numbers: Array = np.array(header[key], kind)
    require(len(numbers) == count and np.isfinite(numbers).all(), f"{key} does not have {count} finite numbers")
    return numbers


def _parameters(kind: type) -> list[str]:
    """A kernel's fields have LIBSVM's names."""
    return [] if kind is Precomputed else [field.name for field in fields(kind)]


def _read_kernel(header: Header) -> Kernel:
    (name,) = header["kernel_type"]
    return _KERNELS[name](*(_numbers(header, key, 1)[0] for key in _parameters(_KERNELS[name])))


def _read_vectors(lines: list[str], others: int, precomputed: bool) -> tuple[Array, Matrix, int]:
    """The coefficients in LIBSVM's layout, the points, and the index of their column 0."""
    rows = [np.array(line.replace(":", " ").split(), float) for line in lines]
    paired = all(len(row) == others + 2 * line.count(":") for row, line in zip(rows, lines))
    require(paired, "a support vector's line is not its coefficients and then index:value pairs")
    laid_out = np.array([row[:others] for row in rows]).reshape(len(rows), others).T
    indices, values = np.concatenate([np.zeros(0), *(row[others:] for row in rows)]).reshape(-1, 2).T
    ends = np.cumsum([0, *((len(row) - others) // 2 for row in rows)])
    if precomputed:  # each line is 0:i, for the i-th training point
        require(len(indices) == len(rows) and not indices.any() and values.all(), "a line lacks its serial number")
        indices, values = values, np.ones(len(rows))
    whole = (indices >= 0) & (indices < 2**31) & (indices == indices.round())
    require(whole.all() and np.isfinite(laid_out).all(), "an index or a coefficient is out of range")
    first_index = int(indices.all())
    columns = indices.astype(np.int64) - first_index
    points = as_matrix(sp.csr_array((values, columns, ends), (len(rows), columns.max(initial=0) + 1)), "SV")
    dense = not precomputed and 2 * points.nnz >= points.shape[0] * points.shape[1]
    return laid_out, points.toarray() if dense else points, first_index


def _read_model(header: Header, task: str, kernel: Kernel, laid_out: Array, points: Matrix) -> KernelModel:
    count = len(laid_out) + 1
    intercepts = -_numbers(header, "rho", count * (count - 1) // 2)
    if task != "classification":
        require(count == 2, "nr_class is not 2")
        return Model(RKHSFunction(kernel, points, laid_out[0]), float(intercepts[0]), task)
    labels, sizes = _numbers(header, "label", count, int), _numbers(header, "nr_sv", count, int)
    require(len(set(labels)) == count, "the labels are not distinct")
    require(sizes.min() >= 0 and sizes.sum() == points.shape[0], "nr_sv does not add up to total_sv")
    return layout.classifier_from(kernel, points, laid_out, sizes, intercepts, labels)


class _Vectors(NamedTuple):
    """A model as the file has it: a line for each of its `terms`, whose coefficients are a column of `laid_out`."""

    terms: Array
    laid_out: Array
    intercepts: Array
    classes: dict[str, Array]
    """The header's lines "label" and "nr_sv", for a classifier."""


def write(saved: SavedModel) -> str:
    """The file's text. What the format cannot hold is refused."""
    _refuse_preprocessing(saved)
    model, kernel, scale = saved.model, saved.kernel, 1.0
    while isinstance(kernel, Scaled):
        scale, kernel = scale * kernel.scale, kernel.kernel
    name = next((name for name, kind in _KERNELS.items() if type(kernel) is kind), None)
    if name is None:
        raise InputError(f"LIBSVM has no kernel {saved.kernel}, only {', '.join(_KERNELS)}. Export to ONNX instead.")
    if model.self_weight and name != "rbf":
        raise InputError(
            "LIBSVM has no SVDD, which only with an RBF kernel is a one-class SVM. Export to ONNX instead."
        )
    vectors = _single(model) if model.classes is None else _grouped(model, _whole_labels(model.classes))
    types = [svm_type for svm_type, task in _TASKS.items() if task == model.task]
    stated = saved.statement and saved.statement.formulation
    header: dict[str, Iterable[object]] = {"svm_type": [stated if stated in types else types[0]], "kernel_type": [name]}
    header |= {key: [getattr(kernel, key)] for key in _parameters(type(kernel))}
    header |= {"nr_class": [len(vectors.laid_out) + 1], "total_sv": [len(vectors.terms)]}
    header |= {"rho": 0.0 - vectors.intercepts - scale * model.self_weight, **vectors.classes}
    if saved.sigmoids is not None and model.strategy is None:
        header |= {"probA": saved.sigmoids.slopes, "probB": saved.sigmoids.shifts}
    lines = [" ".join([key, *map(str, values)]) for key, values in header.items()]
    points = _point_texts(sp.csr_array(model.points[vectors.terms]), saved)
    coefficients = (" ".join(map(str, row)) for row in (scale * vectors.laid_out.T + 0.0).tolist())
    return "\n".join([*lines, "SV", *(f"{coef} {point}" for coef, point in zip(coefficients, points)), ""])


def _refuse_preprocessing(saved: SavedModel) -> None:
    if saved.steps:
        raise InputError("LIBSVM's model file cannot hold scalers. Export the last step alone, or export to ONNX.")
    if saved.recipe is not None and (words := [*saved.recipe.encoding.text, *saved.recipe.encoding.dates]):
        raise InputError(
            f"LIBSVM's model file cannot hold the encoding of the column {words[0][0]!r}. Encode it first."
        )
    if saved.recipe is not None and saved.recipe.scaling.method != "none":
        raise InputError("LIBSVM's model file cannot hold the scaling. Train with --scale none, or export to ONNX.")


def _whole_labels(classes: Array) -> Array:
    for label in classes.tolist():
        if not isinstance(label, int | float) or label != int(label) or abs(label) >= 2**31:
            raise InputError(
                f"LIBSVM's labels are 32-bit integers, and {label!r} is none. Number the classes, or export to ONNX."
            )
    return classes.astype(np.int64)


def _single(model: KernelModel) -> _Vectors:
    return _Vectors(np.arange(len(model.coef)), model.coef[None], model.intercepts, {})


def _grouped(model: KernelModel, labels: Array) -> _Vectors:
    count = len(labels)
    if model.strategy == "ovr":
        # The pairs fᵢ − fⱼ vote for the largest f. Each class gets its own copy of its terms.
        entries, (first, second) = sp.csr_array(model.coef).tocoo(), np.triu_indices(count, 1)
        laid_out = np.where(np.arange(count - 1)[:, None] < entries.row, -entries.data, entries.data)
        intercepts, sizes = model.intercepts[first] - model.intercepts[second], np.bincount(entries.row, None, count)
        return _Vectors(entries.col, laid_out, intercepts, {"label": labels, "nr_sv": sizes})
    # The order of the labels settles ties. Of two the larger comes first, so that LIBSVM's decision value is f.
    places = np.array([1, 0]) if model.strategy is None else getattr(model, "precedence", None)
    places = np.arange(count) if places is None else places
    coef = model.coef[None] if model.strategy is None else model.coef
    owners = layout.owners_of(coef, count)
    coef = layout.by_pair(layout.against_others(coef, owners, count), owners, places)
    intercepts, owners = -layout.offsets_by_pair(-model.intercepts, places), places[owners]
    terms, classes = owners.argsort(kind="stable"), {"label": labels[places.argsort()]}
    classes["nr_sv"] = np.bincount(owners, None, count)
    return _Vectors(terms, layout.against_others(coef, owners, count)[:, terms], intercepts, classes)


def _point_texts(points: Matrix, saved: SavedModel) -> list[str]:
    """Features and serial numbers are counted as in the training file, if that was LIBSVM's."""
    encoding = saved.recipe.encoding if saved.recipe else Encoding()
    if isinstance(saved.kernel, Precomputed):
        serials = encoding.serials or range(1, points.shape[1] + 1)
        return [f"0:{serials[column]}" for column in points.indices.tolist()]
    first_index = encoding.indices[0] if encoding.indices else 1 if saved.first_index is None else saved.first_index
    pairs = [f"{column + first_index}:{value}" for column, value in zip(points.indices.tolist(), points.data.tolist())]
    return [" ".join(pairs[start:end]) for start, end in zip(points.indptr, points.indptr[1:])]
