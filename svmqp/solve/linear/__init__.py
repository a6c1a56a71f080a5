"""A start near the optimum where K = GGᵀ, as for a linear kernel. Both methods keep w = Gᵀβ, and form no entry of K.

The driver checks the start and finishes from it, so neither has to succeed.
"""

import numpy as np
import scipy.sparse as sp

from ...compute import costs
from ...compute.jit import compiles
from ...problem.qp import QP
from ...support.checks import Matrix
from ..inner.native import Smo
from ..run import Run
from .coordinates import by_coordinates
from .smoothing import by_smoothing

_MOST_EQUALITIES = 16


def may_have_a_linear_start(qp: QP) -> bool:
    plain = len(qp.totals) <= _MOST_EQUALITIES and qp.unit.forms is None
    return qp.size >= costs.LINEAR_START_FROM and plain and qp.gram.factor is not None


def may_be_smoothed(qp: QP) -> bool:
    """Whether the start may be Newton's method in w, whose work numpy does as well as machine code would."""
    return may_have_a_linear_start(qp) and _has_few_features(qp)


def _has_few_features(qp: QP) -> bool:
    G: Matrix = qp.gram.factor
    return bool(G.shape[1] <= min(costs.PRIMAL_NEWTON_FEATURES, qp.size / 8))


def linear_start(qp: QP, tol: float, run: Run) -> np.ndarray | None:
    """A β in the box that is about optimal to `tol`, or None if neither method suits the problem or gets there."""
    G: Matrix = qp.gram.factor
    if _has_few_features(qp):
        has_a_loss = np.isfinite(qp.upper - qp.lower) | (qp.ridge is not None and qp.ridge > 0)
        return (
            by_smoothing(qp, G, tol * qp.unit.fixed, run) if has_a_loss.all() and _is_crowded(qp, G.shape[1]) else None
        )
    starts_at_zero = qp.lower.max() <= 0 <= qp.upper.min()
    if sp.issparse(G) and qp.rows is None and (qp.is_bounded or qp.ridge is not None) and starts_at_zero and compiles():
        return by_coordinates(qp, G, tol * qp.unit.fixed, run)
    return None


def _is_crowded(qp: QP, features: int) -> bool:
    """Whether a sample has more support vectors than a margin needs. SMO is quick to find those few."""
    sample = qp.subset(np.linspace(0, qp.size - 1, min(qp.size // 2, max(160, 6 * features))).astype(np.int64))
    if qp.rows is not None or qp.totals.any() or sample.room(np.zeros(sample.size)).min() < 0:
        return True
    beta = Smo().step(sample, 0.1 * qp.unit.fixed, run := Run(max_iter=4 * sample.size))
    return bool(run.limit_reached or np.count_nonzero(beta) > features + 1 + sample.size / 40)
