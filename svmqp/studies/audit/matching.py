"""Finds the training row behind each term of a model that does not name them."""

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from ...kernels.rkhs import combinations
from ...models.base import KernelModel
from ...support.checks import Matrix
from ...support.errors import InputError
from ...support.items import Data

Array = np.ndarray

_ROUNDING = 2e-7  # LIBSVM writes eight digits of each feature
_DIRECTIONS = 6


def rows_of_terms(model: KernelModel, X: Data, y: Array, weights: Array) -> Array:
    """A different row of positive weight for each term. `y` holds targets, or places among the model's classes."""
    live, terms = np.flatnonzero(weights), model.points.shape[0]
    if not terms:
        return live[:0]
    if model.kernel.takes_any_data:
        sketches, sizes = _sketches_by_kernel(model, X[live])
    else:
        sketches, sizes = _sketches(sp.vstack([sp.csr_array(model.points), sp.csr_array(X[live])], format="csr"))
    points, point_of_term = np.unique(sketches[:terms], axis=0, return_inverse=True)
    distances, point_of_row = KDTree(points).query(sketches[terms:], p=np.inf)
    near = distances <= _ROUNDING * sizes[terms:]
    rows, worth, live = np.empty(terms, np.intp), _worth(model), live[near]
    for own, candidates in zip(_groups(point_of_term.ravel(), len(points)), _groups(point_of_row[near], len(points))):
        candidates = live[candidates]
        if len(candidates) < len(own):
            raise InputError(
                "The model's support vectors are not the rows of X; pass the data that it was trained on, "
                "with the same scaling."
            )
        # Equal rows differ in y or in weight, and the optimum has the assignment with the best linear term.
        if model.task == "regression":
            gains = worth[own] * y[candidates]
        else:
            gains = worth[own][:, 0 * candidates if model.classes is None else y[candidates]] * weights[candidates]
        rows[own] = candidates[linear_sum_assignment(gains, maximize=True)[1]]
    return rows


def _sketches(X: Matrix) -> tuple[Array, Array]:
    """Each row's projections on a few fixed directions, and a bound on their size. Every column counts alike."""
    _, column = np.unique(X.indices, return_inverse=True)
    largest = np.full(column.max(initial=0) + 1, np.finfo(float).tiny)
    np.maximum.at(largest, column, np.abs(X.data))
    values, row = X.data / largest[column], np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    directions = np.random.default_rng(0).uniform(-1, 1, (_DIRECTIONS, len(largest)))
    sketches = np.column_stack([np.bincount(row, values * each[column], X.shape[0]) for each in directions])
    return sketches, np.bincount(row, np.abs(values), X.shape[0])


def _sketches_by_kernel(model: KernelModel, X: Data) -> tuple[Array, Array]:
    """The values of a few fixed functions at the terms and at X. Points that the kernel cannot tell apart are alike."""
    directions = np.random.default_rng(0).uniform(-1, 1, (_DIRECTIONS, model.points.shape[0]))
    functions = combinations(model.kernel, model.points, sp.csr_array(directions))
    sketches = np.concatenate([functions(model.points), functions(X)])
    return sketches, np.abs(sketches).sum(axis=1) / 1000  # no digits were dropped, so only rounding separates them


def _groups(numbers: Array, count: int) -> list[Array]:
    """The places of each number from 0 to count − 1."""
    return np.split(numbers.argsort(kind="stable"), np.bincount(numbers, minlength=count).cumsum()[:-1])


def _worth(model: KernelModel) -> Array:
    """Σₚ coef[p, j] yₚ for each term j, were its row of each class in turn; without classes, the coefficient."""
    if model.classes is None:
        return model.coef[:, None]
    if model.strategy is None:
        return np.outer(model.coef, [-1, 1])
    count = len(model.classes)
    if model.strategy == "ovr":
        return model.coef.T @ (2 * np.eye(count) - 1)
    classes, (first, second) = sp.eye_array(count, format="csr"), np.triu_indices(count, 1)
    return (model.coef.T @ (classes[second] - classes[first])).toarray()
