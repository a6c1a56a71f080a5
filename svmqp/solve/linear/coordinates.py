"""For many sparse features: dual coordinate descent (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).

One variable moves at a time, so the groups' sums go by the method of multipliers.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ...compute.jit import jit, leaf
from ...compute.simd import prefetch
from ...problem.qp import QP, Box
from ..run import Run

Array = np.ndarray

_STIFFNESS = 0.03  # of K's typical diagonal, for the groups' sums
_RELAXATION = 1.25  # steps overshoot by this factor, which takes fewer passes where rows are alike
_PATIENCE = 12  # passes over all of G that may go by without halving the violation
_SLACK = 0.4  # of the violation: a variable that its bound holds by more sits out until the others have settled
_HOT, _HOT_VISITS = 0.15, 0.3  # of the violation, and of a pass: who is visited again at once, and for how long
_COLD = 0.01  # of the violation: a smaller one is not worth a change of w
_LINE = 16  # entries of G in a cache line


class _Terms(NamedTuple):
    """G's entries, and for each variable where its row lies among them, its linear term, ridge and diagonal entry."""

    values: Array
    indices: Array
    first: Array
    stop: Array
    linear: Array
    ridge: Array
    diagonal: Array


class _State(NamedTuple):
    """β and w, and each group's multiplier, stiffness and miss. The variables in no group come last, with zeros.

    `pulls` is by how much each variable violated its condition when it was last visited.
    """

    beta: Array
    w: Array
    multipliers: Array
    stiffness: Array
    misses: Array
    pulls: Array


def by_coordinates(qp: QP, G: sp.csr_array, tol: float, run: Run) -> Array:
    """β with a violation of about `tol`, or as far as it got before it slowed down. Its sums are only nearly right."""
    ends, ridge = G.indptr.astype(np.uint64), np.zeros(qp.size) if qp.ridge is None else qp.ridge
    entries = G.data.astype(np.float32), G.indices.astype(np.int32, copy=False).view(np.uint32)
    terms = _Terms(*entries, ends[qp.owner], ends[qp.owner + 1], qp.linear, ridge, qp.diagonal)
    stiffness = np.append(np.full(qp.groups, _STIFFNESS * qp.typical_curvature), 0.0)
    beta, w, misses = np.zeros(qp.size), np.zeros(G.shape[1]), np.append(-qp.totals, 0.0)
    state = _State(beta, w, np.zeros(qp.groups + 1), stiffness, misses, np.zeros(qp.size))
    order, playing, violation, best, spent = np.arange(qp.size), qp.size, np.inf, np.inf, 0
    while spent < _PATIENCE * qp.size and not run.limit_reached:
        is_whole, allowed = playing == qp.size, run.allowed(2 * qp.size)
        playing, violation, visits = _pass(terms, qp.box, state, order[:playing], violation, tol, allowed)
        run.iterations += visits
        best, spent = (violation, 0) if violation < best / 2 else (best, spent + visits + 20)
        if violation <= 0.6 * tol:
            if is_whole:
                break
            playing = qp.size
    return beta


@jit
def _pass(
    terms: _Terms, box: Box, state: _State, order: Array, last: float, tol: float, allowed: int
) -> tuple[int, float, int]:
    """Visit the variables of `order`, and then the worst of them again: a few near-duplicates would hold up all.

    `last` is the last pass's violation. Returns how many stay in play, the violation, and the number of visits.
    """
    order, slack = order[:allowed], max(_SLACK * last, tol)
    cold = max(_COLD * last if last < np.inf else 0.0, tol / 8)
    playing, violation = _visit(terms, box, state, order, slack, cold)
    for h in range(len(state.misses)):
        state.multipliers[h] += state.stiffness[h] * state.misses[h]
    hot, count, visits = np.empty(playing, np.int64), 0, len(order)
    for j in order[:playing]:
        hot[count], count = j, count + (state.pulls[j] > _HOT * violation)
    while 0 < count <= min(len(order) + _HOT_VISITS * playing, allowed) - visits and violation > 0.6 * tol:
        visits += count
        if _visit(terms, box, state, hot[:count], slack, cold)[1] < _HOT * violation:
            break
    return playing, violation, visits


@leaf
def _visit(terms: _Terms, box: Box, state: _State, order: Array, slack: float, cold: float) -> tuple[int, float]:
    """Step in each variable of `order`, shuffled. Those that no bound holds by more than `slack` go to its front.

    Returns their number, and the violation.
    """
    (beta, w, multipliers, stiffness, misses, pulls), playing, rising, falling = state, 0, 0.0, 0.0
    _shuffle(order)
    for turn in range(len(order)):
        j, coming = order[turn], order[min(turn + 2, len(order) - 1)]
        for at in range(terms.first[coming], terms.stop[coming], _LINE):
            prefetch(terms.values, at)
            prefetch(terms.indices, at)
        first, stop, h = terms.first[j], terms.stop[j], box.group[j]
        r = _row_times(terms.values, terms.indices, first, stop, w) + terms.linear[j] + terms.ridge[j] * beta[j]
        r += multipliers[h] + stiffness[h] * misses[h]
        rises, falls = beta[j] < box.upper[j], beta[j] > box.lower[j]
        if (rises and r <= slack) or (falls and r >= -slack):
            order[turn], order[playing], playing = order[playing], j, playing + 1
        rising, falling, pulls[j] = max(rising, -r * rises), max(falling, r * falls), max(-r * rises, r * falls)
        if pulls[j] > cold:
            wanted = beta[j] - _RELAXATION * r / max(terms.diagonal[j] + stiffness[h], 1e-300)
            moved = min(max(wanted, box.lower[j]), box.upper[j])
            step, beta[j] = moved - beta[j], moved
            misses[h] += step
            for at in range(first, stop):
                w[terms.indices[at]] += step * terms.values[at]
    return playing, rising + falling


@leaf
def _shuffle(order: Array) -> None:
    """Fisher and Yates's shuffle. Its generator starts from the order itself, so that a solve is repeatable."""
    word = np.uint64(order[0] + len(order) * order[-1] if len(order) else 0)
    for count in range(len(order), 1, -1):
        word = word * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = (word >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)
        order[count - 1], order[other] = order[other], order[count - 1]


@leaf
def _row_times(values: Array, indices: Array, at: np.uintp, stop: np.uintp, w: Array) -> float:
    """Four running sums hide the latency of an addition."""
    a = b = c = d = 0.0
    one, two, three, four = np.uintp(1), np.uintp(2), np.uintp(3), np.uintp(4)
    while at + three < stop:
        a, b = a + values[at] * w[indices[at]], b + values[at + one] * w[indices[at + one]]
        c, d = c + values[at + two] * w[indices[at + two]], d + values[at + three] * w[indices[at + three]]
        at += four
    while at < stop:
        a, at = a + values[at] * w[indices[at]], at + one
    return a + b + c + d
