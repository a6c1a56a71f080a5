"""Makes any β exactly feasible, with exact zeros and exact bounds."""

import numpy as np
import scipy.sparse as sp

from ..compute.jit import jit
from ..compute.simd import add_at, each, minimum, where
from ..kkt.balance import least_squares
from ..kkt.survey import ALLOWANCE, DUST, shortfalls, survey
from ..problem.qp import QP, Box
from ..support.checks import EPS
from ..support.errors import NoOptimum
from .inner.smo import FEW_GROUPS

Array = np.ndarray

_ELASTIC = 1e6  # what missing an equality costs, against moving a variable as far


def feasible(qp: QP, beta: Array | None = None, priority: Array | None = None) -> Array:
    """A point near β, or near zero, that is in the box and has the groups' sums; see `make_up`."""
    beta = np.minimum(np.maximum(0.0 if beta is None else beta, qp.lower), qp.upper)
    if not np.count_nonzero(beta) and not np.count_nonzero(qp.totals):
        return beta
    short = shortfalls(beta, qp.group, qp.totals[: qp.groups])
    if np.abs(short).max(initial=0.0) > 4 * EPS * np.abs(beta).sum():
        direction = np.sign(np.append(short, 0.0))[qp.group]
        order = np.arange(qp.size) if priority is None else np.argsort(direction * priority, kind="stable")
        if not make_up(beta, qp.box, short, order):
            nearest_feasible(qp, beta)  # raises, unless only rounding is at fault
    return beta


@jit
def make_up(beta: Array, box: Box, short: Array, order: Array) -> bool:
    """Add to each group what it is `short` of, in place, taking as few variables off their bounds as it can.

    The free variables share it if they have the room. Next, variables that pull the wrong way shrink towards zero.
    Last, others are filled one by one, in `order`. Returns whether it all fitted.
    """
    (lower, upper, group), groups = box, len(short)
    need, room, lost, rate = short.copy(), np.zeros(groups + 1), np.zeros(groups), np.zeros(groups + 1)
    shares, most = np.empty(len(beta)), np.zeros(groups + 1)
    for h in each(groups):
        most[h] = abs(short[h]) / EPS
    for j in each(len(beta)):
        shares[j] = minimum(minimum(beta[j] - lower[j], upper[j] - beta[j]), most[group[j]])
        add_at(room, group[j], shares[j])
    for h in each(groups):
        fits = room[h] > abs(short[h])
        rate[h], need[h] = where(fits, short[h] / room[h], 0.0), where(fits, 0.0, short[h])
    for j in each(len(beta)):
        beta[j] += rate[group[j]] * shares[j]
    for filling in range(2 if need.any() else 0):
        for j in order:
            h = group[j]
            if h < groups and need[h] and (filling or beta[j] * need[h] < 0):
                end = (upper[j] if need[h] > 0 else lower[j]) if filling else min(max(0.0, lower[j]), upper[j])
                rounding = 8 * EPS * abs(short[h])
                if abs(end - beta[j]) > abs(need[h]) + rounding:
                    beta[j] += need[h]
                    need[h] = 0.0
                else:
                    taken = beta[j] - end - lost[h]  # Kahan's sum, so that equal caps leave no remainder
                    left = need[h] + taken
                    beta[j], lost[h] = end, (left - need[h]) - taken
                    need[h] = left if abs(left) > rounding else 0.0
    return not need.any()


def onto_rows(qp: QP, beta: Array) -> Array:
    """β with its free variables moved as little as meets every equality, as far as they can."""
    for _ in range(4):
        found = survey(qp, beta)
        if found.miss <= ALLOWANCE / 8 * found.total:
            break
        miss = np.r_[-shortfalls(beta, qp.group, qp.totals[: qp.groups]), qp.misses(beta)]
        free = np.flatnonzero((room := qp.room(beta)) > 0)
        weight = np.sqrt(np.minimum(room[free], found.largest) / (found.largest or 1.0))
        step = -weight * least_squares(qp.equalities[:, free] @ sp.diags_array(weight), miss)
        beta = qp.advanced(beta, free, step)
    return beta


def nearest_feasible(qp: QP, beta: Array) -> Array:
    """The feasible point that is nearest to β in the ℓ₁ norm, by a linear program. Raises if there is none."""
    from scipy.optimize import linprog

    beta, A = np.clip(beta, qp.lower, qp.upper), qp.equalities
    short, identity = qp.totals - A @ beta, sp.eye_array(len(qp.totals))
    scale = float(np.abs(short).max()) or 1.0
    room = np.r_[qp.upper - beta, beta - qp.lower, np.full(2 * len(short), np.inf)] / scale
    cost = np.repeat([1.0, _ELASTIC], [2 * qp.size, 2 * len(short)])
    best = linprog(
        cost,
        A_eq=sp.hstack([A, -A, identity, -identity]),
        b_eq=short / scale,
        bounds=np.column_stack([np.zeros(len(room)), room]),
        options={"primal_feasibility_tolerance": 1e-10, "presolve": False},
    )
    if best.x is None:
        return beta
    rise, fall, missed = np.split(scale * best.x, [qp.size, 2 * qp.size])
    beta = onto_rows(qp, qp.advanced(beta, np.arange(qp.size), rise - fall))
    if (found := survey(qp, beta)).miss > ALLOWANCE * found.total and missed.sum() > 1e-9 * scale:
        message = "The equalities and the bounds contradict each other, so no point is feasible."
        raise NoOptimum(message, "infeasible", best.eqlin.marginals / _ELASTIC)
    return beta


def snap(qp: QP, beta: Array, r: Array) -> Array:
    """A general solver's β, which only comes near its bounds, put on those that hold it.

    A bound holds a variable that a plain gradient step would carry past it. No threshold on β is involved.
    """
    reach = float(np.abs(beta).max()) / max(float(np.abs(r).max()), float(np.abs(qp.linear).max()), 1e-300)
    trial = beta - r * np.minimum(reach, 1 / np.maximum(qp.diagonal, 1e-300))
    return feasible(qp, np.where(qp.room(trial) <= 0, trial, beta), r)


def tidy(qp: QP, beta: Array, tol: float) -> Array:
    """β without the dust that rounding leaves on a variable whose optimum is just on its bound.

    Such a variable would count as a free support vector, and pin b* to one end of its interval. Only
    distances at rounding level go, and only if they change no gradient by more than a thousandth of the tolerance.
    """
    found = survey(qp, beta)
    if found.nearest <= DUST * found.largest:
        room, steepest = qp.room(beta), float(qp.gram.diagonal.max())
        dusty = (room > 0) & (room <= DUST * found.largest)
        unseen = 1e-3 * tol * (qp.unit.fixed if qp.unit.forms is None else found.largest * steepest)
        effect = np.where(dusty, room, 0) * np.maximum(qp.diagonal, steepest)
        beta = qp.snapped(beta, dusty & (effect * dusty.sum() <= unseen))
        found = survey(qp, beta)
    if qp.groups >= FEW_GROUPS:
        beta = _with_exact_remainders(qp, beta)
        found = survey(qp, beta)
    if found.miss <= ALLOWANCE / 2 * found.total:
        return beta
    if qp.rows is None:
        return feasible(qp, beta)
    return onto_rows(qp, beta) if found.miss <= tol * found.largest else beta


def _with_exact_remainders(qp: QP, beta: Array) -> Array:
    """β with each group's only free variable set to what the others leave of the total, which is often just zero."""
    free = np.flatnonzero((qp.room(beta) > 0) & (qp.group < qp.groups))
    lone, beta = free[np.bincount(qp.group[free], minlength=1)[qp.group[free]] == 1], beta.copy()
    beta[lone] = 0.0
    left = shortfalls(beta, qp.group, qp.totals[: qp.groups])[qp.group[lone]]
    beta[lone] = np.clip(left, qp.lower[lone], qp.upper[lone])
    return beta
