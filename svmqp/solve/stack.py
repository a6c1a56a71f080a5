"""Runs SMO on each problem of a stack in one compiled loop, since Python would cost more than the work."""

from collections.abc import Sequence

import numpy as np

from ..compute.evaluate import empty_block, padded
from ..compute.jit import jit
from ..compute.simd import add_scaled, aligned, dot, lanes
from ..compute.threads import share
from ..kkt.balance import scan
from ..kkt.stack import Stack, StackCertificate, certify_stack
from .inner.smo import smo

Array = np.ndarray

_BUDGET = 30  # iterations for each variable, past which Newton steps on the usual route are faster
_TASK = 1500  # variables


def solve_stack(stack: Stack, tol: float, aim: float) -> tuple[StackCertificate, Array, Array, Array]:
    """The certificates, and each problem's iterations, whether it is done, and its first objective and violation.

    A problem is done if it is plainly proved, and searched to `aim`.
    """
    qp, starts, count = stack.qp, stack.starts, len(stack.totals)
    K = empty_block(len(stack.points), len(stack.points), np.float64)
    qp.gram.block(stack.points, stack.points, K)
    beta, iterations, reached = np.zeros(qp.size), np.zeros(count, np.int64), np.zeros(count, bool)
    problem, width = (qp.linear, qp.lower, qp.upper, qp.group), padded(int(np.diff(starts).max()), np.float64)
    began = np.empty((count, 2))
    record = iterations, reached, began

    def task(ends: Sequence[int]) -> None:
        _solve(K, stack.place, starts, problem, stack.totals, qp.unit[0], aim, *ends, width, beta, record)

    cuts = np.unique(starts.searchsorted([*range(0, qp.size, _TASK), qp.size])).tolist()
    share(task, list(zip(cuts, cuts[1:])))
    kkt = certify_stack(stack, K, beta, tol)
    return kkt, iterations, reached & kkt.plain, began


@jit
def _solve(
    K: Array,
    place: Array,
    starts: Array,
    problem: tuple,
    totals: Array,
    unit: Array,
    aim: float,
    first: int,
    stop: int,
    most: int,
    betas: Array,
    record: tuple,
) -> None:
    iterations, reached, began = record
    groups, memory = totals.shape[1], aligned(most * most, betas)
    multipliers, intervals = np.empty(groups), np.empty((groups, 2))
    for p in range(first, stop):
        a, b = starts[p], starts[p + 1]
        n, beta, gradient = b - a, betas[a:b], problem[0][a:b].copy()
        lower, upper, group, width = problem[1][a:b], problem[2][a:b], problem[3][a:b], n + -n % lanes(betas)
        H, short = memory[: n * width].reshape(n, width), totals[p].copy()
        for i in range(n):
            row = K[place[a + i]]
            for j in range(width):
                H[i, j] = row[np.uintp(place[np.uintp(a + j)])] if j < n else 0.0
            beta[i] = min(max(short[group[i]], lower[i]), upper[i])
            if beta[i]:
                short[group[i]] -= beta[i]
                add_scaled(gradient, 0, beta[i], memory, i * width, n)
        last, streak, budget = (beta.copy(), gradient.copy()), 0, _BUDGET * n
        for stage in range(20):  # where the unit depends on the multipliers, it is known only as they settle
            violation, target = scan(gradient, beta, lower, upper, group, multipliers, intervals)[0], aim * unit[0]
            for h in range(1, len(unit)):
                target += aim * unit[h] * multipliers[h - 1]
            if not stage:
                began[p, 0] = (dot(beta, 0, gradient, 0, n) + dot(beta, 0, problem[0], a, n)) / 2
                began[p, 1] = aim * violation / target if target > 0 else np.inf
            reached[p] = violation <= target
            if reached[p] or iterations[p] == budget:
                break
            tol = 0.9 * target if len(unit) == 1 else max(0.9 * target, violation / 1000)
            spent, _, streak = smo(
                H, gradient, beta, lower, upper, group, groups, tol, budget - iterations[p], last, streak
            )
            iterations[p] += spent
