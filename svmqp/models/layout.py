"""LIBSVM's layout of one-vs-one coefficients, which is also scikit-learn's `dual_coef_`.

Each term belongs to one class, its owner, and has a coefficient against each of the k − 1 others. There a pair's f is
positive for its first class; in a `MulticlassModel` it is positive for the second.
"""

import numpy as np
import scipy.sparse as sp

from ..kernels import Kernel, RKHSFunction
from ..support.checks import Matrix
from .model import Model
from .multiclass import MulticlassModel

Array = np.ndarray


def classifier_from(
    kernel: Kernel, points: Matrix, laid_out: Array, sizes: Array, intercepts: Array, labels: Array
) -> Model | MulticlassModel:
    """The model of a layout whose points are grouped by class, `sizes[i]` of them for `labels[i]`."""
    classes, places = np.unique(labels, return_inverse=True)
    coef = by_pair(laid_out, np.repeat(np.arange(len(labels)), sizes), places)
    offsets = offsets_by_pair(intercepts, places)
    if len(classes) == 2:
        return Model(RKHSFunction(kernel, points, coef.toarray()[0]), float(offsets[0]), "classification", classes)
    return MulticlassModel(kernel, points, coef, offsets, classes, "ovo", precedence=places.argsort())


def against_others(coef: Matrix, owners: Array, count: int) -> Array:
    """The (count − 1) × terms array for a model's `coef`, which has a row for each pair."""
    entries, (first, second) = sp.coo_array(coef), np.triu_indices(count, 1)
    owns_first = owners[entries.col] == first[entries.row]
    laid_out = np.zeros((count - 1, len(owners)))
    laid_out[np.where(owns_first, second[entries.row] - 1, first[entries.row]), entries.col] = -entries.data
    return laid_out


def by_pair(laid_out: Array, owners: Array, places: Array) -> Matrix:
    """The inverse of `against_others`. The layout's class i is class `places[i]` of the model."""
    slot, term = laid_out.nonzero()
    owner = owners[term]
    other = slot + (slot >= owner)
    positive, negative = places[np.minimum(owner, other)], places[np.maximum(owner, other)]
    values = np.where(positive > negative, 1.0, -1.0) * laid_out[slot, term]
    pairs = len(places) * (len(places) - 1) // 2
    return sp.csr_array((values, (pair_number(positive, negative, len(places)), term)), (pairs, len(owners)))


def offsets_by_pair(laid_out: Array, places: Array) -> Array:
    """A model's offsets from the layout's, whose class i is class `places[i]` of the model."""
    positive, negative = (places[side] for side in np.triu_indices(len(places), 1))
    offsets = np.empty(len(laid_out))
    offsets[pair_number(positive, negative, len(places))] = np.where(positive > negative, laid_out, -laid_out)
    return offsets


def pair_number(one: Array, other: Array, count: int) -> Array:
    """The place of each pair of classes in the order (0, 1), (0, 2), ..., (1, 2), ..."""
    first, second = np.minimum(one, other), np.maximum(one, other)
    return first * (2 * count - first - 1) // 2 + second - first - 1


def owners_of(coef: Matrix, count: int) -> Array:
    """Each term's class: the one that all its pairs share or, for a term in one pair, the one that it speaks for."""
    entries, (first, second) = sp.coo_array(coef), np.triu_indices(count, 1)
    evidence = np.zeros((coef.shape[1], count))
    np.add.at(evidence, (entries.col, first[entries.row]), 1 + (entries.data < 0) / count)
    np.add.at(evidence, (entries.col, second[entries.row]), 1 + (entries.data > 0) / count)
    return evidence.argmax(axis=1)
