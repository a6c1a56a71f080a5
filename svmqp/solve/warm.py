"""Turns the optimum of one problem into a start for a like one, as at another C or ν."""

import numpy as np

from ..problem.qp import QP
from ..support.checks import EPS
from .feasible import feasible
from .outcome import Iterate


def warm_start(old: QP, reached: Iterate, qp: QP, same_gram: bool) -> Iterate | None:
    """A start for `qp` from what `old` reached, with its curvature if that follows cheaply; None if sizes differ.

    Scaling β with the box keeps every variable in its state. That suits a solution that is mostly at its caps;
    one that is mostly free hardly depends on C, and stays as it is.
    """
    beta, multipliers, curvature = reached
    if old.size != qp.size:
        return None
    before, now, ratio = old.upper - old.lower, qp.upper - qp.lower, 1.0
    widest = int(np.where((before < np.inf) & (now < np.inf), now, 0).argmax())
    if 0 < before[widest] < np.inf and now[widest] < np.inf:
        free = np.count_nonzero(old.room(beta) > 0)
        if qp.totals.any() or 3 * (np.count_nonzero(beta) - free) >= free:
            ratio = float(now[widest] / before[widest])
    scaled = ratio * beta
    r = None if curvature is None or multipliers is None else old.reduced(curvature + old.linear, multipliers)
    start = feasible(qp, qp.snapped(scaled, np.abs(qp.room(scaled)) <= 4 * EPS * np.abs(scaled)), r)
    multipliers = multipliers if (old.groups, len(old.totals)) == (qp.groups, len(qp.totals)) else None
    change = np.where(np.abs(start - scaled) <= 8 * EPS * np.abs(start), 0.0, start - scaled)
    ridged = qp.ridge is not None or old.ridge is not None
    if curvature is None or not same_gram or ridged or 3 * np.count_nonzero(change) > np.count_nonzero(start):
        return Iterate(start, multipliers)
    return Iterate(start, multipliers, ratio * curvature + qp.curvature(change))
