"""Robust sizes for the tolerance's unit. No minority of rows inflates them, and the rows' order does not matter."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..gram import Gram
from ..gram.remote import RemoteRows
from ..kernels import Precomputed
from ..support.checks import Matrix
from . import sparse
from .program import Program
from .qp import Unit
from .standardise import signed_sizes

Array = np.ndarray

_NORMAL_MAD = 0.6745
"""The median absolute deviation of a standard normal variable."""

_TIE = 1e-12
"""A share of the weight that is within the rounding of its sum."""

_TAILS = 1e-6
"""Deviations below this share of the largest that f can follow, such as the tails of a bump, set no scale."""

_FAR = 1e4
"""Spreads from zero, past which values are measured from their median, so that residuals keep their digits."""

_RESOLVED = 1e-9
"""The least unit, as a share of a level that stays in the residuals and is rounded with them."""

_SAMPLE = (np.arange(32) + 0.5) / 32
"""The quantiles of the points from which the spread in feature space is estimated."""


class Scale(NamedTuple):
    """The unit of some values, and the `level` to subtract from them, which is 0 unless they lie far from zero."""

    unit: float
    level: float


def _quantiles(values: Array, weights: Array | None, shares: tuple[float, ...]) -> list[float]:
    """For each share, the least value with that share of the weight at or below it. A weight equals repeats."""
    if weights is None:
        ordered = np.sort(values)
        return [ordered.item(math.ceil(share * len(values)) - 1) for share in shares]
    order = values.argsort()
    cumulative = weights[order].cumsum()
    return values[order[cumulative.searchsorted(np.multiply(shares, cumulative[-1]))]].tolist()


def scale_of(
    values: Array, weights: Array, reach: Callable[[], float], movable: bool, resolution: float = 0.0
) -> Scale:
    """The spread of values that f is to follow: the median absolute deviation, scaled like a standard deviation.

    Where most values are equal or nearly so, that is no scale at all. The others then give one, but only up to
    `reach()`, which is how far one row can move f, or up to a `resolution` that the user chose, such as ε. The unit
    never passes the standard deviation. `movable` says that an intercept absorbs any level.
    """
    uneven = None if weights.min() == weights.max() else weights[weights > 0]
    values = values if uneven is None else values[weights > 0]
    low, high = _quantiles(values, uneven, (0.5 - _TIE, 0.5 + _TIE))
    centre = low / 2 + high / 2
    offsets = values - centre
    deviation = np.abs(offsets)
    if not (largest := float(deviation.max())):
        return Scale(abs(centre) or 1.0, 0.0)
    spread = _quantiles(deviation, uneven, (0.5 - _TIE,))[0] / _NORMAL_MAD
    if spread < _TAILS * largest:
        followed, apart = min(largest, reach() or largest), deviation > 0
        (quartile,) = _quantiles(deviation[apart], None if uneven is None else uneven[apart], (0.25 - _TIE,))
        spread = max(spread or min(quartile, followed), _TAILS * followed)
    offsets /= largest  # so that their squares neither overflow nor vanish
    weighed = offsets / len(offsets) if uneven is None else offsets * (uneven / uneven.sum())
    mean_square = float((weighed * offsets).sum())  # `@` would wake BLAS's threads, which then spin beside the solver's
    standard = largest * max(mean_square - float(weighed.sum()) ** 2, 0.0) ** 0.5
    unit = min(max(spread, resolution), max(standard, _TAILS * largest))
    if movable and abs(centre) > _FAR * unit:
        return Scale(unit, centre)
    return Scale(max(unit, _RESOLVED * abs(centre)), 0.0)


def typical_diagonal(gram: Gram, rows: Array, weights: Array) -> float:
    """The weighted median of k(x, x)."""
    return _quantiles(gram.diagonal[rows], weights, (0.5 - _TIE,))[0]


def derived_unit(program: Program, intercepts: Array) -> tuple[Unit, Array | None]:
    """The unit of a derived dual, and the levels of its multipliers. `intercepts` marks the intercepts' equalities.

    A variable's linear term is the value that it draws f towards: a margin, or a target. The losses' values set the
    unit. Without any, it is the margin ρ that the problem finds itself, or the size of what the constraints ask.
    """
    sizes, width = signed_sizes(program), program.upper - program.lower
    targets = -program.linear / sizes
    weighs = program.weighs_f & (width > 0)
    is_loss = weighs & ((width < np.inf) | (program.ridge > 0))
    is_missed = weighs & np.where(program.linear < 0, program.upper > 0, (program.linear > 0) & (program.lower < 0))
    moves = [float(np.median(term.operator.diagonal)) / term.penalty for term in program.functions if term.operator]
    pull, has_totals = max(moves), program.totals.any()
    chosen = is_loss if targets[is_loss].any() or (is_loss.any() and has_totals) else is_missed
    if (values := targets[chosen]).any():
        if not np.ptp(np.abs(values)) and (values.min() < 0 < values.max() or not intercepts.any()):
            return Unit(abs(float(values[0]))), None
        reach = float(np.median((width * np.abs(sizes))[chosen])) * pull if pull else 0.0
        movable = bool(np.allclose((intercepts @ program.equalities / sizes)[chosen], 1, rtol=1e-14, atol=0))
        unit, level = scale_of(values, np.ones(len(values)), lambda: reach, movable)
        unit = min(unit, float(np.median(np.abs(values))) or unit)
        return Unit(unit), level * intercepts if level else None
    if has_totals and pull and weighs.any() and not program.cones:
        spread = sparse.largest(sparse.rescaled(program.equalities, columns=weighs / sizes))
        if mass := float((np.abs(program.totals) / np.where(spread > 0, spread, np.inf)).sum()):
            rho = np.concatenate([[0.0], -program.totals / mass])
            return Unit(np.inf, rho[None], _TAILS * pull * mass / np.count_nonzero(weighs)), None
    drawn = np.abs(np.concatenate([term.sums(term.offset) for term in program.functions]))
    return Unit(float(np.median(drawn[drawn > 0])) if drawn.any() else 1.0), None


def representatives(gram: Gram, rows: Array, weights: Array) -> Array:
    """A few of the points, evenly spaced by weight in an order that depends on their contents alone."""
    X = gram.X
    if isinstance(X, RemoteRows):
        keys = X.ask(_keys, X.chunks, rows)
    elif (isinstance(X, np.ndarray) or sp.issparse(X)) and not isinstance(gram.kernel, Precomputed):
        keys = _keys(X, rows)
    else:  # only the kernel knows these points
        keys = gram.product(rows, rows, weights)
    order = keys.argsort()
    cumulative = weights[order].cumsum()
    return rows[order[cumulative.searchsorted(_SAMPLE * cumulative[-1])]]


def _keys(X: Matrix, rows: Array) -> Array:
    """Each row's projection on one fixed direction."""
    if isinstance(X, np.ndarray):
        return (X @ np.cos(np.arange(X.shape[1])))[rows]
    row_of_entry = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    return np.bincount(row_of_entry, X.data * np.cos(X.indices), X.shape[0])[rows]


def typical_squared_distance(K: Array) -> float:
    """The median over points of their median squared distance from the others, in the feature space of K.

    If most points coincide, it is the lower quartile of the other distances, and if all do, zero.
    """
    own = K.diagonal()
    lengths = own[:, None] + own
    distances = lengths - 2 * K
    distances[distances <= 1e-14 * lengths] = 0
    middle = (len(K) - 1) // 2
    typical = np.sort(np.sort(distances, axis=1)[:, middle])[middle]
    if typical or not distances.any():
        return float(typical)
    return float(np.quantile(distances[distances > 0], 0.25, method="lower"))
