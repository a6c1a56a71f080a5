"""For many sparse features: dual coordinate descent (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).

One variable moves at a time, so the groups' sums go by the method of multipliers.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ...compute.jit import jit, leaf
from ...problem.qp import QP, Box
from ..run import Run

Array = np.ndarray

_STIFFNESS = 0.03  # of K's typical diagonal, for the groups' sums
_RELAXATION = 1.4  # steps overshoot by this factor, which takes fewer passes where rows are alike
_PATIENCE = 12  # passes over all of G that may go by without halving the violation


class _Terms(NamedTuple):
    """G as CSR, and each variable's row of it, linear term, ridge and diagonal entry of the Hessian."""

    values: Array
    indices: Array
    indptr: Array
    owner: Array
    linear: Array
    ridge: Array
    diagonal: Array


class _State(NamedTuple):
    """β and w, and each group's multiplier, stiffness and miss. The variables in no group come last, with zeros."""

    beta: Array
    w: Array
    multipliers: Array
    stiffness: Array
    misses: Array


def by_coordinates(qp: QP, G: sp.csr_array, tol: float, run: Run) -> Array:
    """β with a violation of about `tol`, or as far as it got before it slowed down. Its sums are only nearly right."""
    indices = G.indices if G.shape[1] <= G.nnz else np.unique(G.indices, return_inverse=True)[1]
    rows = G.data.astype(np.float32), indices.astype(np.int32, copy=False), G.indptr.astype(np.int64)
    terms = _Terms(*rows, qp.owner, qp.linear, np.zeros(qp.size) if qp.ridge is None else qp.ridge, qp.diagonal)
    stiffness = np.append(np.full(qp.groups, _STIFFNESS * qp.typical_curvature), 0.0)
    w = np.zeros(int(indices.max(initial=0)) + 1)
    state = _State(np.zeros(qp.size), w, np.zeros(qp.groups + 1), stiffness, np.append(-qp.totals, 0.0))
    work, random = np.diff(G.indptr)[qp.owner] + 4, np.random.default_rng(0)
    playing, slack, best, spent = np.arange(qp.size), np.inf, np.inf, 0
    while spent < _PATIENCE * work.sum() and not run.limit_reached:
        order = random.permutation(playing)[: run.allowed(qp.size)]
        stays, violation = _pass(terms, qp.box, state, order, slack)
        state.multipliers[:] += stiffness * state.misses
        run.iterations += len(order)
        best, spent = (violation, 0) if violation < best / 2 else (best, spent + work[order].sum() + 1000)
        if (settled := violation <= 0.6 * tol) and len(playing) == qp.size:
            break
        playing, slack = np.arange(qp.size) if settled else order[stays], max(violation / 2, tol)
    return state.beta


@jit
def _pass(terms: _Terms, box: Box, state: _State, order: Array, slack: float) -> tuple[Array, float]:
    """Step in each variable in turn. Returns who is not held on a bound by more than `slack`, and the violation."""
    beta, w, multipliers, stiffness, misses = state
    stays, rising, falling = np.empty(len(order), np.bool_), 0.0, 0.0
    for turn, j in enumerate(order):
        first, stop, h = terms.indptr[terms.owner[j]], terms.indptr[terms.owner[j] + 1], box.group[j]
        r = _row_times(terms, first, stop, w) + terms.linear[j] + terms.ridge[j] * beta[j]
        r += multipliers[h] + stiffness[h] * misses[h]
        rises, falls = beta[j] < box.upper[j], beta[j] > box.lower[j]
        stays[turn] = (rises and r <= slack) or (falls and r >= -slack)
        if (rises and r < 0) or (falls and r > 0):
            rising, falling = max(rising, -r), max(falling, r)
            wanted = beta[j] - _RELAXATION * r / max(terms.diagonal[j] + stiffness[h], 1e-300)
            moved = min(max(wanted, box.lower[j]), box.upper[j])
            step, beta[j] = moved - beta[j], moved
            misses[h] += step
            for at in range(np.uintp(first), np.uintp(stop)):
                w[np.uint32(terms.indices[at])] += step * terms.values[at]
    return stays, rising + falling


@partial(leaf, fastmath={"reassoc", "contract"})
def _row_times(terms: _Terms, first: int, stop: int, w: Array) -> float:
    value = 0.0
    for at in range(np.uintp(first), np.uintp(stop)):
        value += terms.values[at] * w[np.uint32(terms.indices[at])]
    return value
