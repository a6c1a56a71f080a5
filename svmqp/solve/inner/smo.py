"""Sequential minimal optimisation on a dense block, with second-order pair selection and momentum.

The selection rule is that of Fan, Chen and Lin (2005). Each iteration makes two vector passes with no branch:
`rise` and `fall` are 0 where a variable may move that way, and infinite where it may not.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...compute.demand import Rows, Supply, slot_of
from ...compute.jit import jit, leaf
from ...compute.simd import (
    Lanes,
    add_scaled,
    aligned,
    contest,
    each,
    enter,
    filled,
    lanes,
    largest,
    load,
    maximum,
    spread,
    store,
    total,
    where,
    winner,
)
from ...problem.qp import Box
from .momentum import Point, coast

Array = np.ndarray

_WINDOW = 0.12  # iterations between two moves of momentum, for each free variable
_LEAST_WINDOW = 64  # with fewer, a move costs as much as they do, and overshoots faster than they correct it
FEW_GROUPS = 4  # up to which a pass over the whole block finds a group's pair faster than one over its members
_PASSED_OVER = 0.25  # of the last turn's worst violation: among many groups, one that violates less waits
_HELD = 0.4  # rows that a move may cost, for each of those iterations


@leaf
def _move(H: Array, g: Array, i: int, j: int, t: float, rise: Array, at: int) -> tuple[int, float]:
    """Add t (Hᵢ − Hⱼ) to g, and find the variable that can rise with the smallest gradient."""
    n = len(g)
    step, steepest = filled(g, t), contest(g)
    for k in each(0, n, lanes(g)):
        gradient = load(g, k) + step * (load(H, k + i * n) - load(H, k + j * n))
        store(g, k, gradient)
        steepest = enter(steepest, load(rise, k + at) - gradient)
    riser, score = winner(steepest)
    return riser, -score


@leaf
def _partner(
    row: Array, g: Array, diagonal: Array, i: int, fall: Array, at: int, flat: float, level: float
) -> tuple[int, float]:
    """The variable whose fall, paired with i's rise, gains most; and the largest violation with i, whose row is given.

    Less curvature than `flat` is rounding. Less slope than `level` may be, and must not draw two twins far apart.
    """
    bottom, own, zero = spread(g, i) + filled(g, level), spread(diagonal, i), filled(g, 0)
    best, widest = contest(g), zero
    for k in each(0, len(g), lanes(g)):
        slope = maximum(load(g, k) - bottom + load(fall, at + k), zero)
        gain = slope * slope / maximum(own + load(diagonal, k) - 2 * load(row, k), filled(g, flat))
        best, widest = enter(best, gain), maximum(widest, slope)
    return winner(best)[0], largest(widest) + level


@leaf
def _pair(
    H: Array, g: Array, members: Array, rise: Array, fall: Array, rounding: float, level: float
) -> tuple[int, int, float]:
    """What `_move` and `_partner` find, among a few members: the one to rise, the one to fall, and the violation."""
    i, j, bottom, best, violation = 0, 0, np.inf, 0.0, 0.0
    for k in members:
        if rise[k] == 0 and g[k] < bottom:
            i, bottom = k, g[k]
    for k in members:
        slope = g[k] - bottom
        if fall[k] == 0 and slope > level:
            gain = slope * slope / max(H[i, i] + H[k, k] - 2.0 * H[i, k], rounding * H[i, i] + 1e-25)
            j, best, violation = k if gain > best else j, max(best, gain), max(violation, slope)
    return i, j, violation


@partial(leaf, allocates=True)
def _by_group(group: Array, groups: int) -> tuple[Array, Array]:
    """The variables sorted by group, and where each group starts among them."""
    members, starts = np.empty(len(group), np.int64), np.zeros(groups + 2, np.int64)
    for h in group:
        starts[h + 2] += 1
    for h in range(groups):
        starts[h + 2] += starts[h + 1]
    for k, h in enumerate(group):
        members[starts[h + 1]] = k
        starts[h + 1] += 1
    return members, starts


class _Work(NamedTuple):
    """SMO's own arrays. `g` is the gradient, and it, `diagonal` and the marks are padded like H's rows.

    Each of a few groups has marks of its own, `pitch` apart, which bar the other groups' variables. Many groups share
    their marks, and have their `members` listed. `held` and `excesses` are for `coast`.
    """

    g: Array
    diagonal: Array
    rise: Array
    fall: Array
    pitch: int
    members: Array
    starts: Array
    held: Array
    excesses: Array


@jit
def smo(
    rows: Rows,
    supply: Supply | None,
    point: Point,
    box: Box,
    groups: int,
    tol: float,
    budget: int,
    last: Point,
    streak: int,
) -> tuple[int, bool, int]:
    """Improve β and its gradient in place, taking the groups in turn. Every variable is in one.

    The Hessian's missing `rows` come from the `supply`; among many groups, none may be missing.
    `last` and `streak` are `coast`'s, and carry the momentum from call to call.
    Returns the iterations, whether every violation is within tol, and the streak.
    """
    (lower, upper, group), (beta, gradient) = box, point
    n, width, flat_H, many = len(beta), rows.H.shape[1], rows.H.ravel(), groups > FEW_GROUPS
    members, starts = _by_group(group[: n if many else 0], groups)
    pitch = 0 if many else width
    g, diagonal = aligned(width, flat_H), aligned(width, flat_H)
    rise, fall = aligned((groups - 1) * pitch + width, flat_H), aligned((groups - 1) * pitch + width, flat_H)
    for k in each(len(rise)):
        rise[k] = fall[k] = -np.inf
    for k in each(n, width):
        g[k] = diagonal[k] = 0.0
    for k in each(n):
        g[k], diagonal[k] = gradient[k], rows.diagonal[k]
        _mark(k, beta, lower, upper, rise, fall, group[k] * pitch)
    work = _Work(g, diagonal, rise, fall, pitch, members, starts, np.empty(n), np.empty(groups))
    return _iterate(rows, supply, flat_H, point, box, work, tol, budget, last, streak)


@leaf
def _iterate(
    rows: Rows,
    supply: Supply | None,
    flat_H: Array,
    point: Point,
    box: Box,
    work: _Work,
    tol: float,
    budget: int,
    last: Point,
    streak: int,
) -> tuple[int, bool, int]:
    """`smo`'s loop. It allocates nothing, so that it counts no references."""
    (lower, upper, group), (g, diagonal, rise, fall, pitch, members, starts, held, excesses) = box, work
    H, (beta, gradient) = rows.H, point
    n, width, groups, many = len(beta), len(g), len(excesses), not pitch
    rounding, tiny = (1e-7, 1e-25) if H.itemsize == 4 else (1e-15, 1e-200)
    h = slot_i = slot_j = iterations = settled = 0
    t = worst = enough = 0.0
    due = window = max(int(_WINDOW * n), _LEAST_WINDOW)
    while settled < groups and iterations < budget:
        if iterations == due:
            _move(flat_H, g, slot_i, slot_j, t, rise, 0)
            streak = coast(Point(beta, g), last, box, streak, int(_HELD * window), held, excesses)
            t, free = 0.0, 0
            for k in each(n):
                free += total((lower[k] < beta[k]) & (beta[k] < upper[k]))
                _mark(k, beta, lower, upper, rise, fall, group[k] * pitch)
            for k in range(n if streak else 0):
                if held[k]:
                    add_scaled(g, 0, held[k], flat_H, rows.slot[k] * width, width)
            window = max(int(_WINDOW * free), _LEAST_WINDOW)
            settled, due = 0, due + window
        h = h + 1 if h + 1 < groups else 0
        if many:
            if t:
                _move(flat_H, g, slot_i, slot_j, t, rise, 0)
            i, j, violation = _pair(H, g, members[starts[h] : starts[h + 1]], rise, fall, rounding, tol / 16)
            worst, enough = (max(worst, violation), enough) if h else (violation, _PASSED_OVER * worst)
        else:
            i, bottom = _move(flat_H, g, slot_i, slot_j, t, rise, h * pitch)
            row = H[slot_of(rows, i, supply)]
            j, violation = _partner(row, g, diagonal, i, fall, h * pitch, rounding * diagonal[i] + tiny, tol / 16)
            violation = violation if bottom < np.inf else 0.0
        violates = violation > tol and fall[h * pitch + j] == 0 and g[j] > g[i]
        if not violates or violation < enough:
            settled, t, slot_i, slot_j = 0 if violates else settled + 1, 0.0, 0, 0
            continue
        slot_i, slot_j = rows.slot[i], slot_of(rows, j, supply)
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        curvature = max(diagonal[i] + diagonal[j] - 2.0 * H[slot_i, j], rounding * diagonal[i] + tiny)
        t = min((g[j] - g[i]) / curvature, room_i, room_j)
        beta[i] = upper[i] if t == room_i else min(beta[i] + t, upper[i])
        beta[j] = lower[j] if t == room_j else max(beta[j] - t, lower[j])
        _mark(i, beta, lower, upper, rise, fall, h * pitch)
        _mark(j, beta, lower, upper, rise, fall, h * pitch)
        settled, iterations = 0, iterations + 1
    for k in each(n):
        gradient[k] = g[k] + t * (H[slot_i, k] - H[slot_j, k])
    return iterations, settled >= groups, streak


@leaf
def _mark(k: Lanes, beta: Array, lower: Array, upper: Array, rise: Array, fall: Array, at: Lanes) -> None:
    rise[at + k] = where(beta[k] < upper[k], 0.0, -np.inf)
    fall[at + k] = where(beta[k] > lower[k], 0.0, -np.inf)
