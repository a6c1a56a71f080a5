"""Which variables to work on next, and which to set aside. Both read r, the reduced gradient."""

import numpy as np

from ..machine.jit import jit, leaf

Array = np.ndarray


@jit
def working_set(
    r: Array, beta: Array, lower: Array, upper: Array, group: Array, groups: int, kept: Array, size: int, slack: float
) -> Array:
    """`kept`, then up to `size` in all with the worst violators from both ends of each group, in index order.

    A variable that satisfies its condition by more than `slack` is no use even as a partner.
    """
    taken = np.zeros(len(r), np.bool_)
    for j in kept:
        taken[j] = True
    count = len(kept)
    scores, members = np.empty(size), np.empty(size, np.int64)
    for end in range(2 * groups):
        quota = (size - count) // (2 * groups - end)
        if quota <= 0:
            continue
        sign, bound = (-1.0, upper) if end % 2 == 0 else (1.0, lower)
        for a in range(quota):
            scores[a], members[a] = -slack, -1
        for j in range(len(r)):
            if (sign * r[j] > scores[0]) & (beta[j] != bound[j]) & (group[j] == end // 2) & ~taken[j]:
                _replace_least(scores, members, quota, sign * r[j], j)
        for a in range(quota):
            if members[a] >= 0:
                taken[members[a]], count = True, count + 1
    chosen, count = np.empty(count + 1, np.int64), 0
    for j in range(len(r)):
        chosen[count] = j
        count += taken[j]
    return chosen[:count]


@leaf
def _replace_least(scores: Array, members: Array, size: int, score: float, member: int) -> None:
    """Replace the root of a min-heap."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += scores[min(child + 1, size - 1)] < scores[child]
        if scores[child] >= score:
            break
        scores[at], members[at], at = scores[child], members[child], child
    scores[at], members[at] = score, member


@jit
def in_play(r: Array, beta: Array, lower: Array, upper: Array, slack: float) -> Array:
    """A mask of the variables that are free, or held at their bound by no more than `slack`."""
    mask = np.empty(len(r), np.bool_)
    for j in range(len(r)):
        mask[j] = ((beta[j] < upper[j]) & (r[j] <= slack)) | ((beta[j] > lower[j]) & (r[j] >= -slack))
    return mask
