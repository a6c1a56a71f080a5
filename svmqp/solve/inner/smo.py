"""Sequential minimal optimisation on a dense block, with second-order pair selection and momentum.

The selection rule is that of Fan, Chen and Lin (2005). Each iteration makes two vector passes with no branch:
`rise` and `fall` are 0 where a variable may move that way, and infinite where it may not.
"""

from typing import Any

import numpy as np

from ...compute.jit import jit, leaf
from ...compute.simd import (
    add_scaled,
    aligned,
    filled,
    lanes,
    largest,
    load,
    locate,
    maximum,
    spread,
    store,
    where_less,
)
from .momentum import coast

Array = np.ndarray

_WINDOW = 0.12  # iterations between two moves of momentum, for each free variable
_LEAST_WINDOW = 64  # with fewer, a move costs as much as they do, and overshoots faster than they correct it
_HELD = 0.4  # rows that a move may cost, for each of those iterations


@leaf
def _move(H: Array, g: Array, i: int, j: int, t: float, rise: Array, at: int) -> tuple[int, float]:
    """Add t (Hᵢ − Hⱼ) to g, and find the variable that can rise with the smallest gradient."""
    n = len(g)
    step, best, starts, start = filled(g, t), filled(g, -np.inf), filled(g, 0), filled(g, 0)
    for k in range(0, n, lanes(g)):
        gradient = load(g, k) + step * (load(H, i * n + k) - load(H, j * n + k))
        store(g, k, gradient)
        score = load(rise, at + k) - gradient
        starts = where_less(best, score, start, starts)
        best = maximum(best, score)
        start += lanes(g)
    top = largest(best)
    return locate(best, top, starts), -top


@leaf
def _partner(H: Array, g: Array, diagonal: Array, i: int, fall: Array, at: int, flat: Any) -> tuple[int, float]:
    """The variable whose fall, paired with i's rise, gains most; and the largest violation with i."""
    n = len(g)
    bottom, own, zero = spread(g, i), spread(diagonal, i), filled(g, 0)
    best = starts = start = widest = zero
    for k in range(0, n, lanes(g)):
        slope = maximum(load(g, k) - bottom + load(fall, at + k), zero)
        gain = slope * slope / maximum(own + load(diagonal, k) - 2 * load(H, i * n + k), filled(g, flat))
        starts = where_less(best, gain, start, starts)
        best, widest = maximum(best, gain), maximum(widest, slope)
        start += lanes(g)
    return locate(best, largest(best), starts), largest(widest)


@jit
def smo(
    H: Array,
    gradient: Array,
    beta: Array,
    lower: Array,
    upper: Array,
    group: Array,
    groups: int,
    tol: float,
    budget: int,
    last: tuple,
    streak: int,
) -> tuple[int, bool, int]:
    """Improve β and its gradient in place, taking the groups in turn. Variables of other groups stay put.

    H's rows are padded to whole vectors. `last` and `streak` are `coast`'s, and carry the momentum from call to call.
    Returns the iterations, whether every violation is within tol, and the streak.
    """
    n, width = len(beta), H.shape[1]
    flat_H = H.ravel()
    g, diagonal = aligned(width, flat_H), aligned(width, flat_H)
    rise, fall = aligned(groups * width, flat_H), aligned(groups * width, flat_H)
    for k in range(groups * width):
        rise[k] = fall[k] = -np.inf
    for k in range(width):
        g[k], diagonal[k] = (gradient[k], H[k, k]) if k < n else (0.0, 0.0)
        if k < n and group[k] < groups:
            _mark(k, beta, lower, upper, rise, fall, group[k] * width)
    rounding, tiny = (1e-7, 1e-25) if H.itemsize == 4 else (1e-15, 1e-200)
    h = i = j = iterations = settled = 0
    t, held, window = 0.0, np.empty(n), max(int(_WINDOW * n), _LEAST_WINDOW)
    due = window
    while settled < groups and iterations < budget:
        if iterations == due:
            _move(flat_H, g, i, j, t, rise, 0)
            streak = coast((beta, g), last, (lower, upper, group), groups, streak, int(_HELD * window), held)
            t, free = 0.0, 0
            for k in range(n):
                free += (lower[k] < beta[k]) & (beta[k] < upper[k])
                if group[k] < groups:
                    _mark(k, beta, lower, upper, rise, fall, group[k] * width)
                if streak and held[k]:
                    add_scaled(g, 0, held[k], flat_H, k * width, width)
            window = max(int(_WINDOW * free), _LEAST_WINDOW)
            settled, due = 0, due + window
        h = h + 1 if h + 1 < groups else 0
        i, bottom = _move(flat_H, g, i, j, t, rise, h * width)
        flat = rounding * diagonal[i] + tiny  # less curvature than this is rounding
        j, violation = _partner(flat_H, g, diagonal, i, fall, h * width, flat)
        if not (bottom < np.inf and violation > tol and fall[h * width + j] == 0 and g[j] > g[i]):
            settled, t, i, j = settled + 1, 0.0, 0, 0
            continue
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        t = min((g[j] - g[i]) / max(diagonal[i] + diagonal[j] - 2.0 * H[i, j], flat), room_i, room_j)
        beta[i] = upper[i] if t == room_i else min(beta[i] + t, upper[i])
        beta[j] = lower[j] if t == room_j else max(beta[j] - t, lower[j])
        _mark(i, beta, lower, upper, rise, fall, h * width)
        _mark(j, beta, lower, upper, rise, fall, h * width)
        settled, iterations = 0, iterations + 1
    for k in range(n):
        gradient[k] = g[k] + t * (H[i, k] - H[j, k])
    return iterations, settled >= groups, streak


@leaf
def _mark(k: int, beta: Array, lower: Array, upper: Array, rise: Array, fall: Array, at: int) -> None:
    rise[at + k] = 0.0 if beta[k] < upper[k] else -np.inf
    fall[at + k] = 0.0 if beta[k] > lower[k] else -np.inf
