"""Turns the optimum at one C or ν into a start for another."""

import numpy as np

from ..kkt import Certificate
from ..qp import QP
from ..solvers.feasible import feasible

Array = np.ndarray


def warm_start(previous: Certificate, qp: QP, same_gram: bool) -> tuple[Array, Array | None]:
    """A feasible β, and its curvature if that follows from the previous certificate without a pass.

    When the box has been scaled, scaling β with it keeps every variable in its state, and most stay there.
    """
    old, beta, ratio = previous.qp, previous.beta, 1.0
    before, now = old.upper - old.lower, qp.upper - qp.lower
    widest = int(now.argmax())
    if (
        0 < before[widest] < np.inf
        and now[widest] < np.inf
        and (now[widest] < before[widest] or (previous.state == 2).any())
    ):
        ratio = float(now[widest] / before[widest])
    scaled = ratio * beta
    start = feasible(qp, scaled, previous.reduced_gradient)
    if ratio != 1:
        start = feasible(
            qp, np.where(previous.state == 2, np.where(beta > 0, qp.upper, qp.lower), start).clip(-1e300, 1e300)
        )
    known = same_gram and qp.ridge is None and np.abs(start - scaled).max() <= 1e-12 * np.abs(start).max()
    return start, ratio * previous.curvature if known else None
