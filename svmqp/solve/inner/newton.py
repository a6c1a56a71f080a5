"""Feasible active-set descent on a dense block: Newton steps on the free variables.

Each step goes towards the minimum over the free variables, and stops at the first bound in the way,
whose variable leaves the free set. At the minimum, the worst violators join it.

One free variable of each group, its pivot, makes up for the moves of the others, so any number of groups keep their
sums. The factor is that of the Hessian along those directions, plus δ·diag. That term is at rounding level: along a
flat direction it gives a huge step, which runs to the first bound. So no rank is ever decided. A ray that meets no
bound ends with a β so large that the rounding floor swamps the certificate.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...compute.jit import compiles, jit, leaf
from ...compute.simd import Lanes, add_scaled, each, first_largest, largest, maximum, total, where
from ...problem.qp import QP, Box
from ...support.checks import EPS
from ..run import Run
from .factor import append, backward, factorise, forward, remove

Array = np.ndarray

_SLICE = 4e8  # operations of machine code between two looks at the clock
_OPTIMAL, _PAUSED, _FULL, _ASCENT = range(4)
_NONE = -1


class _Face(NamedTuple):
    """The free variables: each group's pivot, and the other `members` in the order of the flat factor R.

    The variables in no group come last in `pivots`, and never have one. `members` has room to grow.
    """

    pivots: Array
    members: Array
    R: Array
    delta: float
    least: float
    """The diagonal entry that δ applies to where the Hessian has none."""


def newton(block: QP, H: Array, beta: Array, tol: float, run: Run) -> None:
    """Improve a feasible β in place until the violation is within tol, or rounding or a limit stops it.

    H is the block's `padded_hessian()` in float64.
    """
    gradient = block.linear.copy()
    _add_product(H.ravel(), H.shape[1], np.arange(block.size), beta, gradient)
    delta = float(4 * EPS * (np.count_nonzero(block.room(beta)) + 64) ** 0.5)
    steps, outcome = 50 * block.size + 1000, _FULL
    while outcome != _OPTIMAL and steps > 0 and delta < 1e-3 and not run.limit_reached:
        if outcome != _PAUSED:
            face, f = _factorise(block, H, beta, delta * (16 if outcome == _ASCENT else 1))
        budget = run.allowed(min(steps, max(1, (_SLICE if compiles() else _SLICE / 100) // (f + 100) ** 2)))
        outcome, f, taken = _iterate(H, block.box, beta, gradient, face, f, tol, budget)
        delta, steps, run.iterations = face.delta, steps - taken, run.iterations + taken


def _factorise(block: QP, H: Array, beta: Array, delta: float) -> tuple[_Face, int]:
    """The face of β, and the number of its members. A pivot's rounding spreads to its group, so the flattest serves."""
    free = np.flatnonzero(block.room(beta) > 0)
    free, pivots = free[H[free, free].argsort(kind="stable")], np.full(block.groups + 1, _NONE)
    pivots[block.group[free[::-1]]], pivots[-1] = free[::-1], _NONE
    free = free[pivots[block.group[free]] != free]
    f = len(free)
    size = min(block.size, f + f // 8 + 64)
    members, R = np.zeros(size, np.int64), np.empty(size * size)
    members[:f] = free
    while True:
        face = _Face(pivots, members, R, delta, EPS * block.typical_curvature)
        _assemble(H, block.group, face, f)
        if factorise(R, size, f) or delta > 1:
            return face, f
        delta *= 16


@leaf
def _entry(H: Array, i: int, p: int, j: Lanes, q: Lanes) -> Lanes:
    """The Hessian between the directions eᵢ − eₚ and eⱼ − e_q."""
    value = H[i, j] - where(q != _NONE, H[i, q], 0.0)
    return value if p == _NONE else value - (H[p, j] - where(q != _NONE, H[p, q], 0.0))


@leaf
def _damping(H: Array, i: int, p: int, face: _Face) -> float:
    return face.delta * (H[i, i] + (H[p, p] if p != _NONE else 0.0) + face.least)


@jit
def _assemble(H: Array, group: Array, face: _Face, f: int) -> None:
    """The upper triangle of the matrix to factorise, completed by the identity."""
    members, R, size = face.members, face.R, len(face.members)
    against = np.empty(size, np.int64)
    for a in each(f):
        against[a] = face.pivots[group[members[a]]]
    for a in range(size):
        for b in each(max(a, f), size):
            R[a * size + b] = a == b
        for b in each(a, f):
            R[a * size + b] = _entry(H, members[a], against[a], members[b], against[b])
        if a < f:
            R[a * size + a] += _damping(H, members[a], against[a], face)


@jit
def _add_product(H: Array, width: int, moved: Array, change: Array, gradient: Array) -> None:
    for a in range(len(moved)):
        if change[a] != 0:
            add_scaled(gradient, 0, change[a], H, moved[a] * width, len(gradient))


@leaf
def _reduced(gradient: Array, j: Lanes, p: Lanes) -> Lanes:
    return gradient[j] - where(p != _NONE, gradient[p], 0.0)


@partial(leaf, allocates=True)
def _walk(face: _Face, f: int, y: Array, box: Box, beta: Array, budget: int) -> tuple[int, int, bool]:
    """Step until the free variables are at their minimum. Returns the members' count, the steps, and if they are.

    y is R⁻ᵀ times the members' reduced gradient.
    """
    (lower, upper, group), pivots, members, R, size = box, face.pivots, face.members, face.R, len(face.members)
    fall, carry, rise = np.empty(size), np.empty(size), np.zeros(len(pivots))
    for step in range(1, budget + 1):
        backward(R, size, f, y, 0, fall)
        t, blocker, stopped, bound, dust = 1.0, _NONE, _NONE, 0.0, 0.0
        for a in range(f):
            dust, rise[group[members[a]]] = max(dust, 16 * EPS * abs(fall[a])), rise[group[members[a]]] + fall[a]
        # Members come first and win ties: a pivot on its bound must outlast those that push it outwards.
        for turn in range(2 * f):
            a, is_member = turn % f, turn < f
            j = members[a] if is_member else pivots[group[members[a]]]
            move = -fall[a] if is_member else rise[group[members[a]]]
            if j != _NONE and abs(move) > dust:
                end = upper[j] if move > 0 else lower[j]
                if (end - beta[j]) / move < t:
                    t, blocker, stopped, bound = (end - beta[j]) / move, a, j, end
        for a in range(f):
            j, h = members[a], group[members[a]]
            beta[j], y[a] = min(max(beta[j] - t * fall[a], lower[j]), upper[j]), y[a] * (1 - t)
            p = pivots[h]
            if p != _NONE:
                beta[p] = min(max(beta[p] + t * rise[h], lower[p]), upper[p])
            rise[h] = 0.0
        if blocker == _NONE:
            return f, step, True
        beta[stopped] = bound
        if stopped != members[blocker]:  # the group's first member takes over as its pivot, which keeps R triangular
            pivots[group[stopped]] = members[blocker]
            for b in range(blocker + 1, f):
                for a in each(blocker + 1 if group[members[b]] == group[stopped] else 0):
                    R[a * size + b] -= R[a * size + blocker]
        remove(R, size, f, blocker, y, carry)
        f -= 1
        for a in each(blocker, f):
            members[a] = members[a + 1]
    return f, budget, False


@partial(leaf, allocates=True)
def _violations(H: Array, box: Box, beta: Array, gradient: Array, face: _Face, f: int) -> tuple[Array, float, float]:
    """How badly each bound variable wants to move, the worst free residual, and the rounding error of such a figure.

    A group with no free variable first gets a pivot: the variable that would rise first.
    """
    (lower, upper, group), pivots, members = box, face.pivots, face.members[:f]
    vacant, wanted = np.empty(len(pivots), np.bool_), np.empty(len(beta))
    for h in each(len(pivots)):
        p = pivots[h]
        vacant[h] = (h < len(pivots) - 1) & ((p == _NONE) | (beta[p] <= lower[p]) | (upper[p] <= beta[p]))
    for a in each(f):
        vacant[group[members[a]]] = False
    vacancies = 0
    for h in each(len(pivots)):
        vacancies += total(vacant[h])
    for j in range(len(beta) if vacancies else 0):
        h, p = group[j], pivots[group[j]]
        if vacant[h] and (p == _NONE or (beta[j] < upper[j] and (beta[p] == upper[p] or gradient[j] < gradient[p]))):
            pivots[h] = j
    worst, most = 0, -np.inf
    for j in each(len(beta)):
        r, p = _reduced(gradient, j, pivots[group[j]]), pivots[group[j]]
        full = vacant[group[j]] & (beta[p] == upper[p])  # no variable of the group can rise
        wanted[j] = where(full, 0.0, maximum(-r * (beta[j] < upper[j]), r * (beta[j] > lower[j])))
        if largest(wanted[j]) > most:
            worst, most = first_largest(wanted[j], j), largest(wanted[j])
    residual, noise = 0.0, 0.0
    for j in members:
        r = abs(_reduced(gradient, j, pivots[group[j]]))
        if r >= residual:
            residual, worst = r, j
        wanted[j] = 0.0
    pivot = worst if pivots[group[worst]] == _NONE else pivots[group[worst]]
    for j in each(len(beta)):
        noise += total(maximum(abs(H[worst, j] * beta[j]), abs(H[pivot, j] * beta[j])))
    return wanted, residual, EPS * (noise + 4 * abs(gradient[worst]))


@jit
def _iterate(
    H: Array, box: Box, beta: Array, gradient: Array, face: _Face, f: int, tol: float, budget: int
) -> tuple[int, int, int]:
    """Walk and release in turn. Returns the outcome, the number of members, and the steps taken."""
    group, pivots, members, R, size, steps = box.group, face.pivots, face.members, face.R, len(face.members), 0
    y, column, everyone = np.empty(size), np.empty(size), np.arange(len(beta))
    change, slope = np.empty(len(beta)), np.empty(len(beta))
    while steps < budget:
        start, before = beta.copy(), gradient.copy()
        for j in each(len(beta)):
            slope[j] = _reduced(gradient, j, pivots[group[j]])
        for a in each(f):
            y[a] = slope[members[a]]
        forward(R, size, f, y, 0)
        f, taken, arrived = _walk(face, f, y, box, beta, budget - steps)
        steps += taken
        for j in each(len(beta)):
            change[j] = beta[j] - start[j]
        _add_product(H.ravel(), H.shape[1], everyone, change, gradient)
        wanted, residual, noise = _violations(H, box, beta, gradient, face, f)
        gain = length = 0.0
        for j in each(len(beta)):
            gain -= total(change[j] * (slope[j] + (gradient[j] - before[j]) / 2))
            length += total(abs(change[j]))
        if not gain >= -16 * length * max(noise, tol / 16):  # rounding has spoilt the factor
            return _ASCENT, f, steps
        if not arrived:
            break
        enough, released = max(tol / 2, noise), 0
        while released < min(2 + f // 16, 24):
            j = np.argmax(wanted)
            if wanted[j] <= max(enough, 2 * residual):
                break
            if f == size:
                return _FULL, f, steps
            p = pivots[group[j]]
            for a in each(f):
                column[a] = _entry(H, j, p, members[a], pivots[group[members[a]]])
            damping = _damping(H, j, p, face)
            append(R, size, f, column, _entry(H, j, p, j, p) + damping, damping)
            members[f], wanted[j], f, released = j, 0.0, f + 1, released + 1
        if not released and residual <= enough:
            return _OPTIMAL, f, steps
    return _PAUSED, f, steps
