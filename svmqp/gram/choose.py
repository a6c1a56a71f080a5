"""Picks the operator that gives a Gram matrix's entries, from the kernel's structure and the size of the data."""

import numpy as np
import scipy.sparse as sp

from ..compute import costs
from ..compute.columns import on_columns
from ..compute.points import Points, shifted
from ..kernels import Kernel, OnColumns, Precomputed, Product, Scaled, Sum
from ..kernels.tiled import as_tiled, is_linear
from ..support.checks import Matrix, as_number
from ..support.items import Data
from ..support.memory import affordable
from .base import Gram, require_representable
from .cache import Cached
from .called import Called
from .combined import Combined
from .dense import DenseGram
from .factor import Factored
from .foresight import is_crowded
from .lazy import Computed, without_empty_columns
from .operator import Operator
from .remote import Remote, RemoteRows
from .room import Room
from .stored import Stored
from .trust import Claim, lenient_diagonal

Array = np.ndarray

_CACHE_BYTES = 400_000_000  # for the narrowest rows worth caching; an entry that saves more time is worth more memory
_FAR = 10  # standard deviations from the origin, past which a feature is centred
_WIDEST_ORIGIN = 1 << 22  # features; an origin is a dense vector, which must not outweigh sparse data


def make_gram(
    kernel: Kernel, X: Data | RemoteRows, live: Array | None = None, centre: bool = False, any_origin: bool = False
) -> Gram:
    """The Gram of checked points X, of which `live` (default: all) will be trained on.

    `centre` says that the dual's equalities force Σc = 0. The features may then be centred, and so may a matrix that
    is PSD only there; b must include `gram.offset(c)`. `any_origin` allows the former alone, for a problem that does
    not depend on the origin although Σc ≠ 0.
    """
    if not isinstance(X, RemoteRows) and (isinstance(kernel, Precomputed) or not kernel.psd):
        return DenseGram(kernel, X, live, centre)
    if not ((centre or any_origin) and kernel.linear_part):
        return FormulaGram(kernel, X, None)
    if isinstance(X, RemoteRows):
        live = np.arange(0, X.shape[0], X.shape[0] // 256 + 1)
    return FormulaGram(kernel, X, far_origin(X if live is None else X[live]))


class FormulaGram(Gram):
    """The Gram matrix of a PSD kernel, whose entries are computed when they are needed, and kept if that pays."""

    _is_crowded = False

    def __init__(self, kernel: Kernel, X: Data | RemoteRows, origin: Array | None) -> None:
        self.kernel, self.X, self.origin, self.room = kernel, X, origin, Room()
        self.computed = _computing(kernel, X, origin, self.room)
        require_representable(self.computed.diagonal, kernel)
        if self.computed.recomputes:
            self.room.usual = _CACHE_BYTES * max(1, self.computed.cost / costs.CACHED_WIDTH)
        if kernel.psd_on_trust:
            self.claim = _claim_about(self.computed)
        self._wrap(self._keeping())

    def limit_cache(self, megabytes: float) -> None:
        self.room.limit = 2**20 * as_number(megabytes, "cache_size", at_least=0, at_most=np.inf)
        self._wrap(self._keeping())

    def foresee(self, signs: Array) -> None:
        if isinstance(self.source, Cached) and self._has_room_to_store() and is_crowded(self.computed, signs):
            self._is_crowded = True
            self._wrap(self._keeping())

    def _has_room_to_store(self) -> bool:
        size = 8 * self.computed.n**2
        return self.room.granted(size) == size

    def _keeping(self) -> Operator:
        """The computing operator with whatever keeps its entries: all of them, rows for the search, or nothing."""
        computed = self.computed
        if not isinstance(computed, (Computed, Factored, Combined)):
            return computed
        if (self._is_crowded or _worth_storing(computed)) and self._has_room_to_store():
            return Stored(computed)
        return Cached(computed, self.room) if _worth_caching(computed) else computed

    def _contents(self) -> list[Array]:
        return [self.computed.digest()] if isinstance(self.computed, Remote) else super()._contents()


def _computing(kernel: Kernel, X: Data | RemoteRows, origin: Array | None, room: Room) -> Operator:
    """The operator that computes the entries."""
    if isinstance(X, RemoteRows):
        return Remote(kernel, X, origin)
    X = shifted(X, origin)
    if kernel.compiled.program is None and not _has_short_map(kernel, X):
        if (tiled := as_tiled(kernel, X)) is None:
            return _in_parts(kernel, X) or Called(kernel, X, room)
        kernel, (X,) = tiled
    if _has_short_map(kernel, X):
        return Factored(without_empty_columns(kernel._features(X)))
    return Computed(kernel, Points.fastest(without_empty_columns(X)))


def _in_parts(kernel: Kernel, X: Data, scale: float = 1.0) -> Computed | Combined | None:
    """A multiple of the kernel, from parts that the tiles evaluate one by one; None if they cannot evaluate some."""
    if tiled := as_tiled(kernel, X):
        return Computed(tiled.kernel if scale == 1 else scale * tiled.kernel, Points.fastest(tiled.sets[0]))
    if isinstance(kernel, Scaled):
        return _in_parts(kernel.kernel, kernel.for_part(kernel.kernel, X), scale * kernel.scale)
    if isinstance(kernel, OnColumns):
        return _in_parts(kernel.kernel, kernel.select(X), scale)
    if not isinstance(kernel, (Sum, Product)):
        return None
    left = _in_parts(kernel.left, kernel.for_part(kernel.left, X), scale)
    right = _in_parts(kernel.right, kernel.for_part(kernel.right, X), scale if isinstance(kernel, Sum) else 1.0)
    return left and right and Combined(np.add if isinstance(kernel, Sum) else np.multiply, left, right)


def _has_short_map(kernel: Kernel, X: Data) -> bool:
    """Whether φ(X) is worth forming."""
    n, count = X.shape[0], kernel.feature_count(X.shape[1])
    if count is None or is_linear(kernel):
        return count is not None
    size = 3 * 8 * n * count  # with the temporaries that form it
    return count <= min(costs.SMALL_MAP, n // 2) and affordable(size) == size


def _claim_about(computed: Operator) -> Claim:
    lenient_diagonal(computed.diagonal)
    if isinstance(computed, Called):  # a sample whose entries are at hand
        return Claim(np.arange(0, computed.n, computed.groups), computed.squares[0])
    return Claim.about(computed)


def _worth_caching(computed: Computed | Factored | Combined) -> bool:
    """Whether reading an entry beats computing it. Sparse points count double, since they are slow to pack."""
    if isinstance(computed, Computed):
        return computed.points.width * (2 if computed.points.sparse else 1) >= costs.CACHED_WIDTH
    return isinstance(computed, Combined) and computed.cost >= costs.CACHED_WIDTH


def _worth_storing(computed: Computed | Factored | Combined) -> bool:
    """Whether the points are few, or have so many features that most will be support vectors."""
    if isinstance(computed, Combined):
        return computed.n <= costs.ALWAYS_STORED
    n, points = computed.n, computed.points
    if computed.factor is not None:
        return n <= min(costs.MOST_STORED, 2 * points.width)
    most = max(costs.STORED_IF_WIDE, min(costs.MOST_STORED, 6 * points.d))
    return n <= costs.ALWAYS_STORED or (points.width >= costs.STORED_WIDTH and n <= most)


def far_origin(X: Matrix) -> np.ndarray | None:
    """The means of features whose offset would cost x·z its digits, and zero for the others.

    Ordinary data get None, and so keep the textbook's Gram matrix.
    """
    if not isinstance(X, np.ndarray) and X.shape[1] * X.shape[0] > 4 * X.nnz:
        if X.shape[1] > max(_WIDEST_ORIGIN, X.nnz) or not _has_a_steady_feature(X):
            return None
        columns, counts = np.unique(X.indices, return_counts=True)
        full = columns[2 * counts > X.shape[0]]
        means = far_origin(on_columns(X, full)) if len(full) else None
        if means is None:
            return None
        origin = np.zeros(X.shape[1])
        origin[full] = means
        return origin
    with np.errstate(over="ignore", invalid="ignore"):
        mean = X.sum(axis=0) / X.shape[0]
        square = (np.einsum("ij,ij->j", X, X) if isinstance(X, np.ndarray) else (X * X).sum(axis=0)) / X.shape[0]
        variance = square - mean**2
        if not np.count_nonzero(mean**2 > _FAR**2 * variance):
            return None
        variance = np.maximum(variance, 0)
        far = mean**2 > _FAR**2 * np.maximum(variance, variance.mean())
    return np.where(far, mean, 0.0) if far.any() else None


def _has_a_steady_feature(X: sp.csr_array) -> bool:
    """Whether a sample allows a far feature. By Chebyshev, 96% of such a one's values are within half their mean."""
    rows = np.linspace(0, X.shape[0] - 1, 40).astype(int)
    entries = np.concatenate([np.arange(start, stop) for start, stop in zip(X.indptr[rows], X.indptr[rows + 1])])
    ordered, most = np.sort(X.indices[entries]), 3 * len(rows) // 4
    entries = entries[np.isin(X.indices[entries], ordered[most:][ordered[most:] == ordered[:-most]])]
    columns, values = X.indices[entries], np.abs(X.data[entries])
    order = np.lexsort((values, columns))
    low, high = order[:-most], order[most:]
    return bool(np.any((columns[low] == columns[high]) & (values[high] <= 3 * values[low])))
