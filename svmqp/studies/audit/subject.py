"""Whatever is audited, as one model whose terms are traced to the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from ...duals.training import as_data
from ...kernels import Precomputed, RKHSFunction
from ...kernels.named import kernel_for_checks, named_kernel
from ...kernels.rkhs import as_points
from ...models import layout
from ...models.base import KernelModel
from ...models.model import Model
from ...models.multiclass import MulticlassModel
from ...models.saving import load
from ...models.saving.saved import Statement
from ...models.saving.sources import as_saved, statement_of_estimator
from ...support.checks import Matrix, as_labels, as_vector, as_weights
from ...support.errors import InputError
from .matching import rows_of_terms

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class Subject:
    """Term j of `model` is row `rows[j]` of X. `y` holds each row's target, or its place among the model's classes.

    `rounded` says that the model's points may differ slightly from those rows. A model that is `native` was fitted by
    svmqp, and so predicts through any projection.
    """

    model: KernelModel
    statement: Statement | None
    X: Matrix
    y: Array
    weights: Array
    rows: Array
    native: bool
    rounded: bool = False


def subject_of(source: Any, X: Matrix, y: ArrayLike | None, sample_weight: ArrayLike | None) -> Subject:
    if hasattr(source, "get_params") and not hasattr(source, "named_steps") and not hasattr(source, "best_estimator_"):
        return _of_estimator(source, X, y, sample_weight)
    saved = load(source) if isinstance(source, str | PathLike) else as_saved(source)
    model, X = saved.prepared(X)
    X = as_data(as_points(X, model.kernel, model.n_features), model.kernel)
    weights = as_weights(sample_weight, X.shape[0])
    targets = _targets(model.task, model.classes, y, weights)
    exact, native = isinstance(model.kernel, Precomputed), saved.first_index is None
    rows = model.points.indices if exact else rows_of_terms(model, X, targets, weights)
    return Subject(model, saved.statement, X, targets, weights, rows, native, rounded=not exact)


def _targets(task: str, classes: Array | None, y: ArrayLike | None, weights: Array) -> Array:
    """`Subject.y`."""
    if task == "novelty":
        return np.ones(len(weights))
    if y is None:
        raise InputError(f"Auditing a {task} needs its y: audit(model, X, y).")
    if classes is None:
        return as_vector(y, len(weights), "y")
    found, codes = as_labels(y, len(weights))
    place = {label: at for at, label in enumerate(classes.tolist())}
    codes = np.array([place.get(label, -1) for label in found.tolist()])[codes]
    if set(codes[weights > 0].tolist()) != set(place.values()):
        raise InputError(
            f"y has the labels {found[:10]}, but the model was fitted on {list(place)}; pass the y of its fit."
        )
    return np.maximum(codes, 0)


def _of_estimator(estimator: Any, X: Matrix, y: ArrayLike | None, sample_weight: ArrayLike | None) -> Subject:
    if not hasattr(estimator, "dual_coef_") or not hasattr(estimator, "support_"):
        raise InputError(f"audit needs a fitted kernel SVM, with dual_coef_ and support_, but got {estimator!r}.")
    X = as_data(X, estimator.kernel)
    if any(ours != fitted for ours, fitted in zip(X.shape, estimator.shape_fit_)):
        raise InputError(
            f"X has shape {X.shape}, but the model was fitted on {tuple(estimator.shape_fit_)}; pass its training data."
        )
    weights, classes = as_weights(sample_weight, X.shape[0]), getattr(estimator, "classes_", None)
    if y is not None and isinstance(factors := getattr(estimator, "class_weight", None), Mapping):
        weights = weights * ~np.isin(np.ravel(y), [label for label, factor in factors.items() if not factor])
    task = "classification" if classes is not None else "novelty" if hasattr(estimator, "offset_") else "regression"
    targets, statement = _targets(task, classes, y, weights), statement_of_estimator(estimator)
    rows = _support(estimator, X, weights)
    if hasattr(estimator, "model_"):
        return Subject(estimator.model_, statement, X, targets, weights, np.sort(rows), native=True)
    gamma = getattr(estimator, "_gamma", estimator.gamma)
    kernel = named_kernel(estimator.kernel, gamma, estimator.degree, estimator.coef0, X)
    coef, intercepts = sp.csr_array(estimator.dual_coef_, dtype=float).toarray(), np.ravel(estimator.intercept_)
    model: KernelModel
    if classes is None or len(classes) == 2:
        model = Model(RKHSFunction(kernel, X[rows], coef[0]), float(intercepts[0]), task, classes)
    else:
        coef = layout.by_pair(coef, targets[rows], np.arange(len(classes)))
        model = MulticlassModel(kernel, X[rows], coef, -intercepts, classes, "ovo")
    return Subject(model, statement, X, targets, weights, rows, native=False)


def _support(estimator: Any, X: Matrix, weights: Array) -> Array:
    """The support vectors' rows. LIBSVM numbers them after dropping the rows of zero weight."""
    support, live = np.asarray(estimator.support_), np.flatnonzero(weights)
    stored = getattr(estimator, "support_vectors_", ())
    as_given = hasattr(estimator, "model_") or support.max(initial=0) >= len(live)
    candidates = [support] if as_given else [live[support], support]
    if kernel_for_checks(estimator.kernel).takes_any_data or not np.prod(np.shape(stored)):
        return candidates[0]
    stored = sp.csr_array(stored, copy=True)
    stored.resize(len(support), X.shape[1])  # scikit-learn-intelex drops empty last columns
    for rows in candidates:
        if abs(sp.csr_array(X[rows]) - stored).max() <= 1e-6 * abs(X[rows]).max():
            return rows
    raise InputError(
        "The model's support vectors are not the rows of X that it names; pass the X and sample_weight of its fit."
    )
