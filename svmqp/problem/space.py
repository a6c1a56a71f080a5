"""The points at which a problem evaluates one function, and the Gram matrix that they share."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from ..compute.points import Points, in_layout
from ..gram import DenseGram, Gram, Operator, make_gram
from ..gram.choose import FormulaGram
from ..kernels import Kernel, Precomputed
from ..support.checks import is_dask
from ..support.errors import InputError
from ..support.items import Data, Items, joined
from ..support.memory import require_memory
from . import sparse
from .functionals import Explicit

Array = np.ndarray

_NEGLIGIBLE = 1e-11
"""Eigenvalues below this share of the largest are left out of an inverse."""


@dataclass(frozen=True, eq=False)
class Space:
    """The points of `gram`, followed by any functionals that are known only through their values at those points.

    A precomputed or projected kernel defines f in its points' span alone. Row r of `span` writes functional r there.
    `operator` is the Gram matrix of both kinds together.
    """

    gram: Gram
    operator: Operator
    span: Array | None = None

    @classmethod
    def of(cls, gram: Gram) -> "Space":
        return cls(gram, gram)

    def on_points(self, c: Array) -> Array:
        """Coefficients of all the operator's points, as coefficients of the Gram matrix's."""
        return c if self.span is None else c[: self.gram.n] + c[self.gram.n :] @ self.span


def checked_points(X: ArrayLike, kernel: Kernel) -> Data:
    """A checked copy of the points."""
    if is_dask(X):
        raise InputError("A primal needs all its points in one process; pass X.compute(), or a sample.")
    return kernel.checked(X, copy=True)


def first_copies(X: Data) -> Array:
    """For each point, the first that equals it. Of objects, only equal strings count as equal."""
    if not isinstance(X, Items):
        return Points(X.astype(float, copy=False)).first_copies()
    if isinstance(X.given, list) and all(isinstance(item, str) for item in X.given):
        seen: dict[str, int] = {}
        return np.array([seen.setdefault(item, at) for at, item in enumerate(X.given)])
    return np.arange(len(X))


def union(first: Data, others: list[Data]) -> tuple[Data, Array]:
    """`first` as it is, then the points of the others that are new; and each of the others' points' place there."""
    n = first.shape[0]
    if not others:
        return first, np.zeros(0, int)
    if all(are_equal(first, each) for each in others):
        return first, np.tile(np.arange(n), len(others))
    everything = reduce(joined, others, first)
    copies = first_copies(everything)
    stays = (copies == np.arange(len(copies))) | (np.arange(len(copies)) < n)
    return everything[np.flatnonzero(stays)], (stays.cumsum() - 1)[copies[n:]]


def are_equal(X: Data, Z: Data) -> bool:
    """Whether two collections hold the same points in the same order."""
    if X is Z or X.shape != Z.shape:
        return X is Z
    if isinstance(X, np.ndarray) and isinstance(Z, np.ndarray):
        return np.array_equal(X, Z)
    copies = first_copies(joined(X, Z))
    return np.array_equal(copies[: X.shape[0]], copies[X.shape[0] :])


def in_span(space: Space, values: Array, sums: Array) -> Space:
    """The space with more functionals. Each has these kernel `values` at the points, and weights with these `sums`."""
    gram, n = space.gram, space.gram.n
    assert isinstance(gram, DenseGram) and space.span is None
    require_memory(8 * ((n + len(values)) ** 2 + 4 * n**2), f"Evaluating {gram.kernel} at new points", "Use fewer.")
    live, projection = gram.live, gram.projection
    if gram.psd_on_trust:
        gram.test_psd(live)
    K, values = np.array(gram.block(np.arange(n), live)), values[:, live]
    if projection is None or not projection.conditional:
        sums = np.zeros(len(values))
    if projection is not None and projection.basis is not None and projection.kept is not None:
        # A new decomposition would mix the vectors of small eigenvalues with those that were removed.
        eigenvalues, basis = projection.kept, projection.basis
    elif projection is not None and projection.conditional:
        # Only coefficients that sum to zero have a norm, so the weights' sum is spread evenly over the points.
        means = K[live].mean(axis=0)
        eigenvalues, basis = np.linalg.eigh(K[live] - means - means[:, None] + means.mean())
        values = values - np.outer(sums, gram.raw[np.ix_(live, live)].mean(axis=0))
        values -= values.mean(axis=1, keepdims=True)
    else:
        eigenvalues, basis = np.linalg.eigh(K[live])
    usable = eigenvalues > _NEGLIGIBLE * eigenvalues.max(initial=0.0)
    to_features, means = basis[:, usable] / np.sqrt(eigenvalues[usable]), K.mean(axis=1)
    features, span = values @ to_features, np.zeros((len(values), n))
    span[:, live] = features @ to_features.T
    mixed = np.outer(sums, span @ means + sums * means[live].mean() / 2)
    span[:, live] += sums[:, None] / len(live)
    whole = np.zeros((n + len(values),) * 2)
    whole[:n, live], whole[live, :n] = K, K.T
    whole[n:, :n] = features @ (K @ to_features).T + np.outer(sums, means)
    whole[:n, n:], whole[n:, n:] = whole[n:, :n].T, features @ features.T + mixed + mixed.T
    return Space(gram, Explicit(whole), span)


def with_functionals(gram: Gram, Z: Data, weights: sp.csr_array) -> tuple[Space, sp.csr_array]:
    """A space that holds the Gram's points and the functionals weights @ f(Z), and their weights on its points."""
    kernel, n = gram.kernel, gram.n
    live = gram.live if isinstance(gram, DenseGram) else np.arange(n)
    X, place = union(gram.X, [Z])
    is_projected = gram.projection is not None and gram.projection.basis is not None
    wider: Gram | None = None
    if np.isin(place, live).all():
        wider = gram
    elif not isinstance(gram, DenseGram):
        wider = FormulaGram(kernel, X, gram.origin)
    elif not is_projected and not isinstance(kernel, Precomputed):
        wider = make_gram(kernel, X, np.union1d(live, place), gram.sum_to_zero)
        if wider.projection is not None and wider.projection.basis is not None:
            wider = None  # a projection would change the problem on the training points
    if wider is not None:
        at_points = sparse.matrix(1.0, np.arange(len(place)), place, (len(place), wider.n))
        return Space.of(wider), sparse.product(weights, at_points)
    values = in_layout(Z, sparse=False) if isinstance(kernel, Precomputed) else kernel(Z, gram.X)
    count = weights.shape[0]
    space = in_span(Space.of(gram), weights @ values, weights.sum(axis=1))
    return space, sparse.matrix(1.0, np.arange(count), n + np.arange(count), (count, n + count))


class Spaces:
    """The spaces of a primal's functions. Those that have the same kernel and points share one."""

    def __init__(self, live: Array | None) -> None:
        self._live = live
        self._made: list[tuple[Kernel, Data, bool, Space]] = []

    def of(self, kernel: Kernel, X: Data, sums_to_zero: bool) -> Space:
        """The space on points from `points_of`. `sums_to_zero` says that the dual's equalities force Σc = 0."""
        sums_to_zero &= bool(kernel.linear_part) or not kernel.psd  # no other Gram matrix depends on it
        for other, points, flag, space in self._made:
            if flag == sums_to_zero and (other is kernel or other == kernel) and are_equal(points, X):
                return space
        n = X.shape[1] if isinstance(kernel, Precomputed) else X.shape[0]
        space = Space.of(make_gram(kernel, X if n == X.shape[0] else X[:n], self._live, sums_to_zero))
        if n < X.shape[0]:
            space = in_span(space, in_layout(X[n:], sparse=False), np.ones(X.shape[0] - n))
        self._made.append((kernel, X, sums_to_zero, space))
        return space


def points_of(kernel: Kernel, sets: list[Data]) -> tuple[Data, Array]:
    """The points of all the sets, with those that they share once, and each one's place among them.

    A precomputed kernel's square matrix comes first.
    """
    if len(widths := {each.shape[1] for each in sets}) > 1 and not kernel.takes_any_data:
        raise InputError(
            f"One function is evaluated on points of {min(widths)} and of {max(widths)} features; use two."
        )
    if not isinstance(kernel, Precomputed):
        X, place = union(sets[0], sets[1:])
        return X, np.concatenate([np.arange(sets[0].shape[0]), place])
    if not (squares := [each for each in sets if each.shape[0] == each.shape[1]]):
        raise InputError("With a precomputed kernel, evaluate f on the whole square matrix and index that: f(K)[rows].")
    return union(squares[0], sets)


def features(operator: Operator, points: Array) -> tuple[Array, Array]:
    """Φ with ΦΦᵀ = K on the given points, and the matrix that takes a w to coefficients c with Φᵀc = w."""
    n, G = len(points), operator.factor
    if G is not None and G.shape[1] < n:
        known = in_layout(G[points], sparse=False)
        vectors, roots, _ = np.linalg.svd(known, full_matrices=False)
        kept = roots > 1e-13 * roots[0]
    else:
        require_memory(40 * n**2, f"A square root of the Gram matrix of {n:,} points", "Use fewer points.")
        known = np.ascontiguousarray(operator.block(points, points))
        eigenvalues, vectors = np.linalg.eigh(known)
        roots, kept = np.sqrt(np.maximum(eigenvalues, 0)), eigenvalues > 1e-14 * eigenvalues[-1]
    if not kept.any():
        return np.zeros((n, 1)), np.zeros((n, 1))
    # Rounding gives a repeated point other features than its first copy, and their terms would no longer cancel.
    vectors = vectors[first_copies(known)]
    return vectors[:, kept] * roots[kept], vectors[:, kept] / roots[kept]
