"""Makes any β exactly feasible, with exact zeros and exact bounds."""

import numpy as np

from ..kkt.survey import DUST, survey
from ..problem.qp import QP
from ..support.checks import EPS

Array = np.ndarray


def feasible(qp: QP, beta: Array | None = None, priority: Array | None = None) -> Array:
    """A feasible point near β, or near zero, that takes as few variables off their bounds as it can.

    A shortfall is made up from the free variables if they have the room. Next, variables that pull the
    wrong way shrink towards zero. Last, others are filled one by one, lowest `priority` first.
    """
    if beta is None and not qp.totals.any():
        return np.zeros(qp.size)
    beta = np.zeros(qp.size) if beta is None else np.minimum(np.maximum(beta, qp.lower), qp.upper)
    for h, row in enumerate(qp.A):
        short = qp.totals[h] - float((row * beta).sum())
        if abs(short) > 4 * EPS * np.abs(beta).sum():
            members = np.flatnonzero(qp.group == h)
            if priority is not None:
                members = members[np.argsort(np.sign(short) * priority[members], kind="stable")]
            left = _make_up(qp, beta, members, short)
            if qp.coupling is not None and abs(left) > 1e-12 * abs(short):
                return feasible(qp, np.where(qp.coupling.any(axis=0), 0.0, beta))
    return beta


def _make_up(qp: QP, beta: Array, members: Array, short: float) -> float:
    """Add `short` to the members, in place. Returns what did not fit."""
    sign, need = np.sign(short), abs(short)
    at, lower, upper = beta[members], qp.lower[members], qp.upper[members]
    bound = upper if short > 0 else lower
    room = np.abs(bound - at)
    share = np.minimum(np.minimum(at - lower, upper - at), need / EPS)
    if share.sum() > need:
        beta[members] = at + short * (share / share.sum())
        return 0.0
    against = np.minimum(np.maximum(-sign * at, 0), room)
    for space, end in (against, at + sign * against), (room - against, bound):
        filled = np.cumsum(space)
        whole = int(np.searchsorted(filled, need * (1 + 8 * EPS), side="right"))
        at[:whole] = np.where(
            space[:whole] == room[:whole], bound[:whole], np.where(space[:whole] > 0, end[:whole], at[:whole])
        )
        rest = need - float(space[:whole].sum())
        need = rest if rest > 8 * EPS * abs(short) else 0.0
        if whole < len(at) and need:
            at[whole], need = at[whole] + sign * need, 0.0
        if not need:
            break
    beta[members] = np.minimum(np.maximum(at, lower), upper)
    return need


def snap(qp: QP, beta: Array, r: Array) -> Array:
    """A general solver's β, which only comes near its bounds, put on those that hold it.

    A bound holds a variable that a plain gradient step would carry past it. No threshold on β is involved.
    """
    reach = float(np.abs(beta).max()) / max(float(np.abs(r).max()), float(np.abs(qp.linear).max()), 1e-300)
    trial = beta - r * np.minimum(reach, 1 / np.maximum(qp.diagonal, 1e-300))
    return feasible(qp, np.where(trial <= qp.lower, qp.lower, np.where(trial >= qp.upper, qp.upper, beta)), r)


def tidy(qp: QP, beta: Array, tol: float) -> Array:
    """β without the dust that rounding leaves on a variable whose optimum is just on its bound.

    Such a variable would count as a free support vector, and pin b* to one end of its interval. Only
    distances at rounding level go, and only if they change no gradient by more than a thousandth of the tolerance.
    """
    miss, total, largest, nearest, _ = survey(qp, beta)
    if nearest <= DUST * largest:
        distance = np.minimum(beta - qp.lower, qp.upper - beta)
        dusty = ((distance > 0) & (distance <= DUST * largest)).nonzero()[0]
        unseen = 1e-3 * tol * (qp.unit[0, 0] or largest * qp.diagonal.max())
        dusty = dusty[distance[dusty] * qp.diagonal.max() <= unseen / len(dusty)]
        at, lower, upper = beta[dusty], qp.lower[dusty], qp.upper[dusty]
        beta = beta.copy()
        beta[dusty] = np.where(at - lower < upper - at, lower, upper)
        miss = survey(qp, beta).miss
    return feasible(qp, beta) if miss > 32 * EPS * total else beta
