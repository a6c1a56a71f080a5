"""Feasible active-set descent on a dense block: Newton steps on the free variables.

Each step goes towards the minimum over the free variables, and stops at the first bound in the way,
whose variable leaves the free set. At the minimum, the worst violators join it.

The factor is that of H + ρAᵀA + δ·diag. The second term changes nothing along feasible directions, and
makes the matrix definite where the reduced Hessian is. The third is at rounding level: along a flat
direction it gives a huge step, which runs to the first bound. So no rank is ever decided. A ray that
meets no bound ends with a β so large that the rounding floor swamps the certificate.
"""

from functools import partial

import numpy as np
from scipy.linalg.lapack import dpotrf

from ...compute.jit import jit, leaf
from ...compute.simd import add_scaled, dot
from ...problem.qp import QP
from ...support.checks import EPS
from ..run import Run
from .factor import append, backward, forward, remove

Array = np.ndarray

_SLICE = 4e8  # operations between two looks at the clock
_OPTIMAL, _PAUSED, _FULL, _ASCENT = range(4)


def newton(block: QP, H: Array, beta: Array, tol: float, run: Run) -> None:
    """Improve a feasible β in place until the violation is within tol, or rounding or a limit stops it.

    H is the block's `padded_hessian()` in float64.
    """
    n, A = block.size, block.A
    gradient = block.linear.copy()
    _add_product(H.ravel(), H.shape[1], np.arange(n), beta, gradient)
    free = np.flatnonzero((beta > block.lower) & (beta < block.upper))
    rho = block.typical_curvature
    delta, multipliers, steps = 4 * EPS * (len(free) + 64) ** 0.5, np.zeros(len(A)), 50 * n + 1000
    outcome = _FULL
    while outcome != _OPTIMAL and steps > 0 and delta < 1e-3 and not run.limit_reached:
        if outcome != _PAUSED:
            R, members, delta = _factorise(H, A, free, rho, delta * (16 if outcome == _ASCENT else 1), n)
        budget = run.allowed(max(1, _SLICE // (len(free) + 100) ** 2))
        state = R.ravel(), members, len(free), multipliers, rho, delta
        outcome, f, taken = _iterate(H, A, block.lower, block.upper, beta, gradient, *state, tol, budget)
        free, steps = members[:f], steps - taken
        run.iterations += taken


def _factorise(H: Array, A: Array, free: Array, rho: float, delta: float, n: int) -> tuple[Array, Array, float]:
    """The factor for the free set with room to grow, the set in an array of that room, and δ."""
    f = len(free)
    size = min(n, f + f // 8 + 64)
    members, R = np.zeros(size, np.int64), np.empty((size, size))
    members[:f] = free
    while True:
        _assemble(H, A, free, rho, delta, R)
        if dpotrf(R.T, lower=True, overwrite_a=True, clean=False)[1] == 0 or delta > 1:
            return R, members, delta
        delta *= 16


@leaf
def _entry(H: Array, A: Array, i: int, j: int, rho: float) -> float:
    value = H[i, j]
    for h in range(len(A)):
        value += rho * A[h, i] * A[h, j]
    return value


@leaf
def _damping(H: Array, A: Array, i: int, rho: float, delta: float) -> float:
    return delta * (_entry(H, A, i, i, rho) + EPS * rho)


@jit
def _assemble(H: Array, A: Array, free: Array, rho: float, delta: float, R: Array) -> None:
    """The upper triangle of the matrix to factorise, completed by the identity."""
    f = len(free)
    for a in range(len(R)):
        for b in range(max(a, f), len(R)):
            R[a, b] = a == b
        for b in range(a, f):
            R[a, b] = _entry(H, A, free[a], free[b], rho)
        if a < f:
            R[a, a] += _damping(H, A, free[a], rho, delta)


@jit
def _add_product(H: Array, width: int, moved: Array, change: Array, gradient: Array) -> None:
    for a in range(len(moved)):
        if change[a] != 0:
            add_scaled(gradient, 0, change[a], H, moved[a] * width, len(gradient))


@leaf
def _reduced(A: Array, gradient: Array, multipliers: Array, j: int) -> float:
    value = gradient[j]
    for h in range(len(A)):
        value += multipliers[h] * A[h, j]
    return value


@leaf
def _project(E: Array, size: int, f: int, multipliers: Array) -> None:
    """Shift the multipliers until y, the last row of E, is orthogonal to the rest; then A R⁻¹y = 0.

    With at most two equalities, one sweep of Gram-Schmidt does it.
    """
    k = len(multipliers)
    y = k * size
    first = dot(E, 0, E, 0, f) if k else 0.0
    if k == 2:
        overlap = dot(E, 0, E, size, f) / first if first > 0 else 0.0
        along = length = 0.0
        for i in range(f):
            u = E[size + i] - overlap * E[i]
            along, length = along + u * E[y + i], length + u * u
        if length > 1e-20 * dot(E, size, E, size, f):
            multipliers[1] -= along / length
            add_scaled(E, y, -along / length, E, size, f)
    if first > 0:
        shift = -dot(E, 0, E, y, f) / first
        multipliers[0] += shift
        add_scaled(E, y, shift, E, 0, f)


@partial(leaf, allocates=True)
def _walk(
    R: Array, E: Array, free: Array, f: int, lower: Array, upper: Array, beta: Array, multipliers: Array, budget: int
) -> tuple[int, int, bool]:
    """Step until the free variables are at their minimum. Returns their count, the steps, and if they are."""
    size, y = len(free), len(multipliers) * len(free)
    d, carry = np.empty(size), np.empty(size)
    for step in range(1, budget + 1):
        before = np.sqrt(dot(E, y, E, y, f))
        _project(E, size, f, multipliers)
        _project(E, size, f, multipliers)  # the first may have cancelled all of y's digits
        if dot(E, y, E, y, f) <= (64 * EPS * before) ** 2:
            return f, step, True
        backward(R, size, f, E, y, d)
        t, blocker, dust = 1.0, -1, 0.0
        for a in range(f):
            dust = max(dust, 16 * EPS * abs(d[a]))
        for a in range(f):
            room = beta[free[a]] - (lower[free[a]] if d[a] > 0 else upper[free[a]])
            if abs(d[a]) > dust and room / d[a] < t:
                t, blocker = room / d[a], a
        for a in range(f):
            j = free[a]
            beta[j] = min(max(beta[j] - t * d[a], lower[j]), upper[j])
            E[y + a] *= 1 - t
        if blocker < 0:
            return f, step, True
        j = free[blocker]
        beta[j] = lower[j] if d[blocker] > 0 else upper[j]
        remove(R, size, f, blocker, E, carry)
        f -= 1
        for a in range(blocker, f):
            free[a] = free[a + 1]
    return f, budget, False


@partial(leaf, allocates=True)
def _violations(
    H: Array, A: Array, lower: Array, upper: Array, beta: Array, gradient: Array, free: Array, multipliers: Array
) -> tuple[Array, float, float]:
    """How badly each bound variable wants to move, the worst free residual, and that one's rounding error."""
    wanted = np.zeros(len(beta))
    for j in range(len(beta)):
        r = _reduced(A, gradient, multipliers, j)
        wanted[j] = max(-r * (beta[j] < upper[j]), r * (beta[j] > lower[j]))
    residual, worst = 0.0, -1
    for j in free:
        if abs(_reduced(A, gradient, multipliers, j)) >= residual:
            residual, worst = abs(_reduced(A, gradient, multipliers, j)), j
        wanted[j] = 0.0
    noise = 0.0
    for j in range(len(beta) if worst >= 0 else 0):
        noise += abs(H[worst, j] * beta[j])
    return wanted, residual, EPS * (noise + 4 * abs(gradient[worst]))


@jit
def _iterate(
    H: Array,
    A: Array,
    lower: Array,
    upper: Array,
    beta: Array,
    gradient: Array,
    R: Array,
    free: Array,
    f: int,
    multipliers: Array,
    rho: float,
    delta: float,
    tol: float,
    budget: int,
) -> tuple[int, int, int]:
    """Walk and release in turn. Returns the outcome, the size of the free set, and the steps taken."""
    size, k, steps = len(free), len(A), 0
    E, column = np.zeros((k + 1) * size), np.empty(size)
    moved, start, slope, change = np.empty(size, np.int64), np.empty(size), np.empty(size), np.empty(size)
    for h in range(k):
        for a in range(f):
            E[h * size + a] = A[h, free[a]]
        forward(R, size, f, E, h * size)
    while steps < budget:
        count = f
        for a in range(f):
            moved[a], start[a] = free[a], beta[free[a]]
            E[k * size + a] = slope[a] = _reduced(A, gradient, multipliers, free[a])
        forward(R, size, f, E, k * size)
        f, taken, arrived = _walk(R, E, free, f, lower, upper, beta, multipliers, budget - steps)
        steps += taken
        for a in range(count):
            change[a], column[a] = beta[moved[a]] - start[a], gradient[moved[a]]
        _add_product(H.ravel(), H.shape[1], moved[:count], change, gradient)
        wanted, residual, noise = _violations(H, A, lower, upper, beta, gradient, free[:f], multipliers)
        gain = length = 0.0
        for a in range(count):
            gain -= change[a] * (slope[a] + (gradient[moved[a]] - column[a]) / 2)
            length += abs(change[a])
        if not gain >= -16 * length * max(noise, tol / 16):  # rounding has spoilt the factor
            return _ASCENT, f, steps
        if not arrived:
            break
        enough, released = max(tol / 2, noise), 0
        while released < min(2 + f // 16, 24):
            j = 0
            for other in range(len(wanted)):
                j = other if wanted[other] > wanted[j] else j
            if wanted[j] <= max(enough, 2 * residual):
                break
            if f == size:
                return _FULL, f, steps
            for a in range(f):
                column[a] = _entry(H, A, j, free[a], rho)
            least = _damping(H, A, j, rho, delta)
            append(R, size, f, column, _entry(H, A, j, j, rho) + least, least)
            for h in range(k):
                E[h * size + f] = (A[h, j] - dot(column, 0, E, h * size, f)) / R[f * size + f]
            free[f], wanted[j], f, released = j, 0.0, f + 1, released + 1
        if not released and residual <= enough:
            return _OPTIMAL, f, steps
    return _PAUSED, f, steps
