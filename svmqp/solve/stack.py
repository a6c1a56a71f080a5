"""Runs SMO on each problem of a stack in one compiled loop, since Python would cost more than the work."""

from functools import partial
from itertools import pairwise
from time import monotonic
from typing import NamedTuple

import numpy as np

from ..compute.demand import Rows
from ..compute.evaluate import empty_block, padded
from ..compute.jit import jit
from ..compute.simd import add_scaled, aligned, dot, each, lanes
from ..compute.threads import share
from ..kkt.balance import scan
from ..kkt.many import Stacked
from ..kkt.stack import Layout, Stack, box_of, certify_stack
from .batch import Batch
from .feasible import make_up
from .inner.momentum import Point
from .inner.smo import smo
from .outcome import StackOutcome
from .plan import Request

Array = np.ndarray

_BUDGET = 30  # iterations for each variable, past which Newton steps on the usual route are faster
_TASK = 1500  # variables


class _Record(NamedTuple):
    """What the compiled loop fills in. `reached` says who has met the aim, and `began` is as in `StackOutcome`."""

    beta: Array
    iterations: Array
    reached: Array
    began: Array


def solve_stacks(batch: Batch, request: Request, deadline: float) -> list[StackOutcome]:
    def task(problems: Array) -> StackOutcome:
        return solve_stack(batch.stack(problems), problems, request, deadline)

    return share(task, batch.stackable) if batch.typical.gram.is_threadsafe else [*map(task, batch.stackable)]


def solve_stack(stack: Stack, problems: Array, request: Request, deadline: float) -> StackOutcome:
    """The outcome is final for a problem that is plainly proved and searched to the aim, or stopped by a limit."""
    qp, starts, count, began = stack.qp, stack.layout.starts, len(problems), monotonic()
    K = empty_block(len(stack.points), len(stack.points), np.float64)
    qp.gram.block(stack.points, stack.points, K)
    record = _Record(np.zeros(qp.size), np.zeros(count, np.int64), np.zeros(count, bool), np.empty((count, 2)))
    width, late = padded(int(np.diff(starts).max()), np.float64), np.zeros(count, bool)
    solve = partial(_solve, K, stack.layout, stack.unit, request.aim, width, record)

    def task(span: range) -> None:
        late[span.start : span.stop] = out_of_time = monotonic() >= deadline
        solve(span.start, span.stop, 0 if out_of_time else int(min(request.max_iter, 2**62)))

    cuts = np.unique(starts.searchsorted([*range(0, qp.size, _TASK), qp.size])).tolist()
    share(task, [range(first, stop) for first, stop in pairwise(cuts)])
    kkt = certify_stack(stack, K, record.beta, request.tol)
    final = (record.reached & kkt.ok) | (kkt.plain & (late | (record.iterations + 1 > request.max_iter)))
    proof = Stacked(kkt, problems, final)
    outcome = StackOutcome(proof, record.iterations, record.began, monotonic() - began, request.max_iter)
    if request.callback is not None:
        for p in final.nonzero()[0].tolist():
            request.callback(outcome.of(p).history[-1])
    return outcome


@jit
def _solve(
    K: Array, layout: Layout, unit: Array, aim: float, most: int, record: _Record, first: int, stop: int, max_iter: int
) -> None:
    """Solve the problems from `first` to `stop`, of which none has more than `most` variables."""
    groups, memory, place = layout.totals.shape[1], aligned(most * most, record.beta), layout.place
    multipliers, intervals, order = np.empty(groups), np.empty((groups, 2)), np.arange(most)
    diagonal = np.empty(most)
    for p in range(first, stop):
        a, b, box = layout.starts[p], layout.starts[p + 1], box_of(layout, p)
        n, beta, gradient = b - a, record.beta[a:b], layout.linear[a:b].copy()
        width = n + -n % lanes(beta)
        H, own = memory[: n * width].reshape(n, width), place[a:b]
        rows = Rows(H, order, diagonal)
        if layout.totals[p].any():
            make_up(beta, box, layout.totals[p], order[:n])
        for i in range(n):
            row, line = K[own[i]], H[i]
            for j in each(n):
                line[j] = row[np.uintp(own[j])]
            diagonal[i] = line[i]
            for j in each(n, width):
                line[np.uintp(j)] = 0.0
            if beta[i]:
                add_scaled(gradient, 0, beta[i], memory, i * width, n)
        last, streak, left = Point(beta.copy(), gradient.copy()), 0, min(_BUDGET * n, max_iter)
        for stage in range(20):  # where the unit depends on the multipliers, it is known only as they settle
            violation = scan(gradient, beta, box, multipliers, intervals)[0]
            varying = dot(unit, 1, multipliers, 0, groups)
            target = aim * (unit[0] + varying)
            if not stage:
                record.began[p, 0] = (dot(beta, 0, gradient, 0, n) + dot(beta, 0, layout.linear, a, n)) / 2
                record.began[p, 1] = aim * violation / target if target > 0 else np.inf
            record.reached[p] = violation <= target
            if record.reached[p] or not left:
                break
            tol = max(0.9 * target, 0.0 if unit[0] and not varying else violation / 1000)
            spent, _, streak = smo(rows, None, Point(beta, gradient), box, groups, tol, left, last, streak)
            record.iterations[p], left = record.iterations[p] + spent, left - spent
