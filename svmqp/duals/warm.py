"""Turns the optimum at one C or ν into a start for another."""

import numpy as np

from ..kkt import Certificate
from ..problem.qp import QP
from ..solve.feasible import feasible
from ..support.checks import EPS

Array = np.ndarray


def warm_start(previous: Certificate, qp: QP, same_gram: bool) -> tuple[Array, Array | None]:
    """A feasible β, and its curvature if that follows cheaply from the previous certificate.

    Scaling β with the box keeps every variable in its state. That suits a solution that is mostly at its caps;
    one that is mostly free hardly depends on C, and stays as it is.
    """
    old, beta, ratio, state = previous.qp, previous.beta, 1.0, previous.state
    before, now = old.upper - old.lower, qp.upper - qp.lower
    widest = int(now.argmax())
    if 0 < before[widest] < np.inf and now[widest] < np.inf:
        ratio = float(now[widest] / before[widest])
        if not qp.totals.any() and 3 * np.count_nonzero(state == 2) < np.count_nonzero(state == 1):
            ratio = 1.0
    scaled = ratio * beta
    cap = np.where(beta > 0, qp.upper, qp.lower)
    start = feasible(
        qp, np.where(np.abs(cap - scaled) <= 4 * EPS * np.abs(scaled), cap, scaled), previous.reduced_gradient
    )
    change = np.where(np.abs(start - scaled) <= 8 * EPS * np.abs(start), 0.0, start - scaled)
    ridged = qp.ridge is not None or old.ridge is not None
    if not same_gram or ridged or 3 * np.count_nonzero(change) > np.count_nonzero(start):
        return start, None
    return start, ratio * previous.curvature + qp.curvature(change)
