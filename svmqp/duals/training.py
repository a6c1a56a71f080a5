"""From users' X, y and weights to a `Training` set."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..compute.points import Points
from ..gram import Gram, make_gram
from ..gram.remote import RemoteRows
from ..kernels import Linear, Precomputed, as_kernel
from ..kernels.named import kernel_for_checks
from ..problem.formulation import Training
from ..support.checks import as_labels, as_matrix, as_number, as_vector, as_weights, is_dask
from ..support.errors import InputError, Remedy
from ..support.items import Data

Array = np.ndarray


def as_data(X: Any, kernel: Any = None, copy: bool = True) -> Data:
    """X, checked for a kernel or its name, with at least one row.

    The `copy` keeps a dual as it is when the caller's data change. Only a dual that ends with the call may go without.
    """
    kernel = kernel_for_checks(kernel)
    if is_dask(X):
        points = RemoteRows(X)
    elif isinstance(kernel, Precomputed):
        points = as_matrix(X, copy=copy, finite=False)  # the test of symmetry finds NaN, without a pass of its own
    else:
        points = kernel.checked(X, copy=copy)
    if not points.shape[0]:
        raise InputError("X has no rows; there is nothing to train on.")
    return points


def is_cheap(rows: int, X: Data, classes: int = 2) -> bool:
    """Whether a fit on that many rows of X is so small that it is worth finishing exactly, whatever `tol` is."""
    rows *= classes - 1  # each row is in that many problems
    width = Points(X).width if sp.issparse(X) else X.shape[1]
    return rows <= 500 or (rows <= 2000 and rows**2 * width <= 3e8)


def gram_of(X: Data, kernel: Any, weights: Array, centre: bool, any_origin: bool = False) -> Gram:
    """The Gram of the rows; those without weight have no say in a projection or in the centring. See `make_gram`."""
    live = None if np.count_nonzero(weights) == len(weights) else weights.nonzero()[0]
    return make_gram(Linear() if kernel is None else as_kernel(kernel), X, live, centre, any_origin)


def weighted_labels(y: Any, n: int, sample_weight: Any, class_weight: Any) -> tuple[Array, Array, Array]:
    """`weigh_classes` for what a user passes."""
    weights, (classes, codes) = as_weights(sample_weight, n), as_labels(y, n)
    return weigh_classes(classes, codes, weights * class_factors(class_weight, classes, codes, weights)[codes])


def weigh_classes(classes: Array, codes: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The classes that have weight, each row's place among them (−1 if none), and each row's weight."""
    present = np.bincount(codes, weights) > 0
    if np.count_nonzero(present) < 2:
        found = f"only one class ({classes[present].tolist()[0]!r})" if present.any() else "no class"
        where = "" if present.all() else " with a positive weight"
        raise InputError(f"y has {found}{where}; a classifier needs two.", Remedy.ONE_CLASS)
    if not present.all():
        classes, codes = classes[present], np.where(present, np.cumsum(present) - 1, -1)[codes]
    return classes, codes, weights


def class_factors(class_weight: Any, classes: Array, codes: Array, weights: Array) -> Array:
    """Each class's multiplier of C. "balanced" gives every class the same total weight."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes, weights)
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise InputError(f"class_weight must be 'balanced' or a dict from label to weight, but got {class_weight!r}.")
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):  # a fold may lack a class
        raise InputError(f"class_weight names {unknown}, but the labels in y are {labels}; use those as its keys.")
    return np.array([as_number(class_weight.get(label, 1), f"class_weight[{label!r}]", at_least=0) for label in labels])


def labelled(X: Any, y: Any, kernel: Any, sample_weight: Any, class_weight: Any, centre: bool = True) -> Training:
    """Two classes; the larger label is +1."""
    X = as_data(X, kernel)
    classes, codes, weights = weighted_labels(y, X.shape[0], sample_weight, class_weight)
    if len(classes) > 2:
        raise InputError(
            f"y has {len(classes)} classes, and one dual separates two; use one_vs_one or the SVC "
            "estimator, or epsilon_svr if y is a quantity."
        )
    return two_classes(X, kernel, classes, codes, weights, centre)


def two_classes(X: Data, kernel: Any, classes: Array, codes: Array, weights: Array, centre: bool) -> Training:
    """The training set for checked input with two classes."""
    signs = np.where(codes == 1, 1.0, -1.0)
    training = weighted(X, kernel, weights, signs, centre, classes)
    if np.count_nonzero(weights) == len(weights):
        training.gram.foresee(signs)
    return training


def unlabelled(X: Any, kernel: Any, sample_weight: Any, centre: bool = True) -> Training:
    """Points alone."""
    X = as_data(X, kernel)
    return weighted(X, kernel, as_weights(sample_weight, X.shape[0]), None, centre)


def with_targets(X: Any, y: Any, kernel: Any, sample_weight: Any, centre: bool = True) -> Training:
    """Points with a quantity to predict."""
    X = as_data(X, kernel)
    return weighted(X, kernel, as_weights(sample_weight, X.shape[0]), as_vector(y, X.shape[0], "y"), centre)


def weighted(
    X: Data, kernel: Any, weights: Array, y: Array | None = None, centre: bool = True, classes: Array | None = None
) -> Training:
    """The training set for checked input. `centre` says that the problem does not depend on the origin.

    With labels or targets that is because of the intercept, which makes Σc = 0. Without, it is a ball, with Σc = 1.
    """
    gram = gram_of(X, kernel, weights, centre and y is not None, any_origin=centre)
    return Training(gram, np.arange(len(weights)), weights, y, classes)
