"""Momentum: every so often, β carries on in the direction in which it has been drifting.

Steps in a few variables zigzag down the long valleys that a smooth kernel and a large C make. The drift over
many such steps points along the valley, and its effect on the gradient is known from the gradient's own drift.
So the move costs kernel rows only for the few variables that a bound holds back.
"""

from typing import NamedTuple

import numpy as np

from ...compute.jit import leaf
from ...compute.simd import clip, each, first_largest, largest, total, where
from ...problem.qp import Box

Array = np.ndarray

RAMP = 3  # moves after which half of the drift is repeated
TOP = 0.96  # the most of it that ever is


class Point(NamedTuple):
    """A β and its gradient."""

    beta: Array
    gradient: Array


@leaf
def coast(point: Point, last: Point, box: Box, streak: int, most: int, held: Array, excesses: Array) -> int:
    """Move `point` on from `last`, which then becomes the point as it was.

    The groups' sums are kept; `excesses` is scratch space with an entry for each. `streak` counts the moves
    in a row, and the new count is returned. Unless that is zero, the caller must add the Hessian times
    `held` to the gradient; there is no move if that would take more than about `most` rows.

    If the last move and the steps since have raised the objective, they are undone. So the objective at `last`
    never rises, and the method converges as the steps alone do.
    """
    (beta, gradient), (last_beta, last_gradient), (lower, upper, group) = point, last, box
    n, rise, count = len(beta), 0.0, 0
    theta = min(TOP, (streak + 1) / (streak + 1 + RAMP))  # Nesterov's schedule
    for j in each(n if streak else 0):
        rise += total((beta[j] - last_beta[j]) * (gradient[j] + last_gradient[j]))
    for j in each(n if rise <= 0 else 0):
        at, slope = beta[j], gradient[j]
        wanted = at + theta * (at - last_beta[j])
        beta[j] = where((lower[j] < at) & (at < upper[j]), clip(wanted, lower[j], upper[j]), at)
        gradient[j] = slope + theta * (slope - last_gradient[j])
        held[j], last_beta[j], last_gradient[j] = beta[j] - wanted, at, slope
        count += total(beta[j] != wanted)
    if not rise <= 0 or count > most:
        for j in each(n):
            beta[j], gradient[j] = last_beta[j], last_gradient[j]
        return 0
    for h in each(len(excesses)):
        excesses[h] = 0.0
    for j in range(n if count else 0):
        if held[j]:
            excesses[group[j]] += held[j]
    for h in range(len(excesses)):
        excess = excesses[h]
        while excess:  # take it back from those that moved furthest that way
            k, furthest, sign = 0, 0.0, 1.0 if excess > 0 else -1.0
            for j in each(n):
                moved = where(group[j] == h, sign * (beta[j] - last_beta[j]), 0.0)
                if largest(moved) > furthest:
                    k, furthest = first_largest(moved, j), largest(moved)
            back = sign * min(abs(excess), furthest)
            beta[k] = last_beta[k] if 0 < furthest <= abs(excess) else beta[k] - back
            held[k], excess = held[k] - back, excess - back if furthest else 0.0
    return streak + 1
