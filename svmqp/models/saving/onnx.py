"""A saved model as an ONNX graph of standard operators, which computes in float64."""

import json
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import scipy.sparse as sp
from onnx import helper

from ... import __version__
from ...io.recipe import Recipe
from ...kernels import Precomputed
from ...kernels.rkhs import is_linear, linear_scale
from ...support.checks import Matrix
from ...support.errors import InputError
from .. import layout
from ..base import KernelModel
from ..multiclass import MulticlassModel
from ..sigmoids import Sigmoids
from .formulas import diagonal_values, kernel_values, require_numbers
from .graph import Graph, Tensor, declared
from .saved import SavedModel
from .steps import BY_COLUMN, LEAST_NORM, NORMS

Array = np.ndarray

_OPSET, _IR_VERSION = 15, 8  # those of ONNX 1.10, so that old runtimes load the file
_MOST_BYTES = 2e9  # a protocol buffer holds 2 GiB


class Output(NamedTuple):
    """One of a graph's results. `columns` is None for a vector with an entry for each row."""

    name: str
    tensor: Tensor
    dtype: np.dtype
    columns: int | None = None


def serialized(saved: SavedModel, dtype: np.dtype) -> bytes:
    """The file's content. Its one input is "X"."""
    if dtype not in (np.float32, np.float64):
        raise InputError(f"dtype must be float32 or float64, but got {dtype}.")
    graph, results = Graph("svmqp"), []
    for output in outputs_of(saved, Tensor(graph, "X"), dtype):
        graph.apply("Identity", output.tensor, name=output.name)
        shape: list[int | str | None] = ["rows"] if output.columns is None else ["rows", output.columns]
        results.append(declared(output.name, output.dtype, shape))
    _require_room(sum(values.size for values in graph.constants.values()))
    model = helper.make_model(
        graph.proto([declared("X", dtype, ["rows", saved.model.n_features])], results),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="svmqp",
        producer_version=__version__,
    )
    columns = saved.recipe.encoding.numeric if saved.recipe else saved.columns
    helper.set_model_props(model, {"columns": json.dumps(columns), "certified": json.dumps(saved.certified)})
    return model.SerializeToString()


def outputs_of(saved: SavedModel, X: Tensor, dtype: np.dtype) -> list[Output]:
    """Add the model to the graph of X. The outputs are the values of `predict`, `decision_function` and so on."""
    model, graph = saved.model, X.graph
    require_numbers(model.kernel)
    values = _problem_values(model, _preprocessed(saved, X.astype(float)))
    scores = _pair_scores(model, values) if _has_pairs(model) else values
    f = values.take(0, axis=1)
    if model.task == "regression":
        return [Output("prediction", f.astype(dtype), dtype)]
    labels = np.array([-1, 1]) if model.classes is None else _labels(model.classes)
    chosen = scores.argmax(axis=1, keepdims=False) if model.strategy else f >= 0 if model.classes is None else f > 0
    outputs = [Output("label", graph.constant(labels, None).take(chosen.astype(np.int64), axis=0), labels.dtype)]
    if model.strategy is None:
        outputs.append(Output("scores", f.astype(dtype), dtype))
    elif saved.pairwise:
        outputs.append(Output("scores", (saved.pair_sign * values).astype(dtype), dtype, len(model.offsets)))
    else:
        outputs.append(Output("scores", scores.astype(dtype), dtype, len(labels)))
    if saved.sigmoids is not None:
        outputs.append(
            Output("probabilities", _probabilities(saved.sigmoids, scores).astype(dtype), dtype, len(labels))
        )
    return outputs


def _has_pairs(model: KernelModel) -> TypeGuard[MulticlassModel]:
    return model.strategy == "ovo"


def _labels(classes: Array) -> Array:
    """The labels as strings, booleans, int64 or float64."""
    labels = np.array(classes.tolist()) if classes.dtype.kind in "Oiuf" else classes
    if labels.dtype.kind not in "Ubif" or labels.tolist() != classes.tolist():
        raise InputError(f"ONNX has no type for labels such as {classes[-1]!r}; train on strings or numbers.")
    return labels.astype(object) if labels.dtype.kind == "U" else labels


def _preprocessed(saved: SavedModel, X: Tensor) -> Tensor:
    if saved.recipe is not None:
        X = _scaled(saved.recipe, X)
    for step in saved.steps:
        if step.values is None:
            norms = NORMS[step.operation](X)
            X = X / np.where(norms > LEAST_NORM, norms, 1.0)
        else:
            X = BY_COLUMN[step.operation](X, step.values)
    return X


def _scaled(recipe: Recipe, X: Any) -> Tensor:
    scaling = recipe.scaling
    if words := [*recipe.encoding.text, *recipe.encoding.dates]:
        raise InputError(
            f"The ONNX graph takes numbers, and the column {words[0][0]!r} is text or dates. "
            "Encode it as numbers before training, or leave it out with --ignore."
        )
    if scaling.fill:
        X = np.where(np.equal(X, X), X, scaling.fill)  # only NaN differs from itself
    if scaling.origin:
        X = X - np.array(scaling.origin)
    if scaling.spread:
        _require_room(recipe.encoding.n_features)
        spread = np.zeros(recipe.encoding.n_features)
        spread[list(scaling.columns) or slice(None)] = scaling.spread
        X = X / np.where(spread, spread, np.inf)
    return X - np.sign(scaling.spread) if scaling.origin and scaling.method == "range" else X


def _problem_values(model: KernelModel, X: Tensor) -> Tensor:
    if model.origin is not None:
        X = X - model.origin
    if is_linear(model.kernel) or not model.points.shape[0]:
        sums = X @ (linear_scale(model.kernel) * _dense(model.directions).T)
    elif _has_pairs(model):
        sums = _pair_sums(model, kernel_values(model.kernel, X, _dense(model.centred_points)))
    else:
        K = kernel_values(model.kernel, X, _dense(model.centred_points))
        sums = K @ np.atleast_2d(_dense(model.coef)).T
    if model.self_weight and isinstance(model.kernel, Precomputed):
        raise InputError("An SVDD needs k(x, x), which a precomputed kernel does not give; pass the kernel itself.")
    if model.self_weight:
        sums = sums + model.self_weight * diagonal_values(model.kernel, X)
    return sums + model.offsets


def _pair_sums(model: MulticlassModel, K: Tensor) -> Tensor:
    """Class by class in LIBSVM's layout, since a dense row for each pair would grow with the classes' square."""
    count = len(model.classes)
    owners, (first, second) = layout.owners_of(model.coef, count), np.triu_indices(count, 1)
    laid_out = -layout.against_others(model.coef, owners, count)
    members = (np.flatnonzero(owners == owner) for owner in range(count))
    parts = K.graph.apply("Concat", *(K.take(terms, axis=1) @ laid_out[:, terms].T for terms in members), axis=1)
    return parts.take(first * (count - 1) + second - 1, axis=1) + parts.take(second * (count - 1) + first, axis=1)


def _pair_scores(model: MulticlassModel, values: Any) -> Tensor:
    """Each class's votes, and its share of a vote that settles ties."""
    count = len(model.classes)
    own, slot = np.indices((count, count - 1))
    other = slot + (slot >= own)
    pairs, signs = layout.pair_number(own, other, count), np.sign(own - other)

    def signed_sums(table: Tensor) -> Tensor:
        return (table.take(pairs, axis=1) * signs).sum(axis=2, keepdims=False)

    votes = signed_sums((values > 0).astype(float)) + (signs < 0).sum(axis=1)
    if model.precedence is not None:
        return votes + 1 / (4 + model.precedence)
    confidence = signed_sums(values)
    return votes + confidence / (3 * (abs(confidence) + 1))


def _probabilities(sigmoids: Sigmoids, scores: Tensor) -> Tensor:
    exponents = scores * sigmoids.slopes + sigmoids.shifts
    if len(sigmoids.slopes) == 1:
        exponents = exponents * np.array([-1.0, 1.0])
    logarithms = -np.maximum(exponents, 0.0) - np.log(1 + np.exp(-abs(exponents)))
    return scores.graph.apply("Softmax", logarithms, axis=1)


def _dense(matrix: Matrix) -> Array:
    _require_room(np.prod(matrix.shape, dtype=float))
    return matrix.toarray() if sp.issparse(matrix) else matrix


def _require_room(numbers: float) -> None:
    if 8 * numbers > _MOST_BYTES:
        raise InputError(
            f"ONNX stores the model densely, in {8e-9 * numbers:,.1f} GB, and a file holds 2 GB. "
            "LIBSVM's format and svmqp's own are sparse."
        )
