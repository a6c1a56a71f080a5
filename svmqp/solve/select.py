"""Which variables to work on next, and which to set aside. Both read r, the reduced gradient."""

from typing import NamedTuple

import numpy as np

from ..compute import costs
from ..compute.jit import jit, leaf
from ..compute.simd import each, filled, lanes, largest, load, maximum, minimum, total, where
from ..kkt import Balance
from ..problem.qp import QP, Box
from .inner.smo import FEW_GROUPS

Array = np.ndarray

KEEP = 0.5  # the most of a block that goes to variables that are still free after the last one
EFFORT = 2  # inner iterations for each variable, above which free variables are coupled; above twice that, strongly
SWEEPS, COUPLED_SWEEPS = 16, 2  # passes over the free variables that may go by without halving the violation
ROOM = 1.15  # times the free set: no block grows past this, since SMO slows as its rows leave the processor's cache
CROWDED = 0.05  # the share of moves from bound to bound, above which violators are sampled
CEILING = 0.005  # of the violation: any worse violator is as likely to be sampled as one this bad
STRETCH = 1.5  # times the usual block: how far one stretches, if it then holds every free variable
LOCAL = 0.9  # of a block: the worst violator's neighbours, where there are more free variables than it holds
NEAR = 0.05  # of the violation: a variable that its bound holds by more is no such neighbour
_STANDS_OUT = 2  # how much larger the neighbours' entries must be than the others', in the mean


class BlockSizes(NamedTuple):
    """A block has `least` to `usual` variables (more in float32), or up to `largest` to hold the free ones."""

    least: int
    usual: int
    largest: int
    holds_all_free: bool = False
    """Whether every block should have every free variable."""


class Selector:
    """Chooses blocks, and learns from each how large and how varied the next should be."""

    def __init__(self, sizes: BlockSizes) -> None:
        self.sizes, self.size, self._grown, self._moved = sizes, sizes.least, sizes.least, sizes.least // 2
        self.stuck = False
        """Whether even the largest useful block has stopped cutting the violation."""
        self._best, self._visits, self._rounds = np.inf, 0, 0
        self._effort, self._crowded = 0.0, True
        self._next_look = 0  # the round from which neighbours are looked for, which doubles when none stand out

    def choose(self, qp: QP, beta: Array, r: Array, state: Balance, recent: Array, size: int) -> Array:
        """A block of that size: violators, and either neighbours or variables still free after the `recent` block."""
        self._rounds += 1
        # The worst violators lie together, and a few steps among them satisfy the lot. Where many variables
        # are bound for their caps, a block gets further if it samples every violation above a small ceiling.
        ceiling = CEILING if self._crowded else 0.0
        may_be_local = state.free > size and qp.groups < FEW_GROUPS and qp.gram.ties_neighbours
        looks = may_be_local and self._rounds >= self._next_look
        playing = in_play(qp, beta, r, NEAR * state.violation) if looks else None
        if self.sizes.holds_all_free and state.free <= size - 256:
            kept = (qp.room(beta) > 0).nonzero()[0]
        elif playing is not None and (near := _neighbours(qp, playing, r, int(LOCAL * size))) is not None:
            kept, ceiling = near, 0.0
        else:
            self._next_look = 2 * self._rounds if looks else self._next_look
            at = beta[recent]
            kept = recent[(at > qp.lower[recent]) & (at < qp.upper[recent])]
            if len(kept) > (room := int(KEEP * size)):
                kept = kept[_draws(len(kept), self._rounds).argpartition(room)[:room]]
        if qp.groups < FEW_GROUPS:
            return _block(r, beta, qp.box, int(qp.group.max()) + 1, kept, size, state.violation, ceiling, self._rounds)
        # Many groups cannot each have a share. Violators are taken wherever they are, and bring their partners.
        kept, as_one = _paired(qp, kept), Box(qp.lower, qp.upper, np.zeros_like(qp.group))
        chosen = _block(r, beta, as_one, 1, kept, (size + len(kept)) // 2, state.violation, ceiling, self._rounds)
        partners = _extremes(r, beta, qp.box, qp.groups)[qp.group[chosen]]
        return np.union1d(chosen, partners[partners >= 0])

    def next_size(self, qp: QP, state: Balance) -> int:
        """How many variables the next block should have."""
        (least, usual, largest, holds_all_free), free = self.sizes, state.free
        if state.violation < self._best / 2:
            self._best, self._visits = state.violation, 0
        sweeps = SWEEPS if self._effort <= EFFORT else COUPLED_SWEEPS
        slow = self._visits > sweeps * max(free, self.size / 2) or self._effort > 2 * EFFORT
        if slow and self.size < min(ROOM * free, largest):
            self._grown, self._visits, self._best = min(2 * self.size, largest), 0, state.violation
        # A block's own entries should cost less than the round's overhead and its update of the gradient.
        dearer = costs.BLOCK_OVER_PRODUCT if qp.gram.recomputes else costs.STORED_BLOCK_OVER_PRODUCT
        affordable = int((costs.ROUND_WORK / qp.gram.cost + qp.size * self._moved / dearer) ** 0.5) // 64 * 64
        usual = int(usual * (2**0.5 if qp.gram.dtype is np.float32 else 1))  # for the same bytes
        if usual < ROOM * free <= min(STRETCH * usual, largest):
            usual = int(ROOM * free)
        self.size = max(least, min(self._grown, int(ROOM * free)), min(max(affordable, 2 * free), usual))
        self.stuck = self._visits > 4 * SWEEPS * max(free, self.size / 2) + 8 * qp.size
        return min(self.size + free, largest) if holds_all_free else self.size

    def review(self, block: QP, step: Array, iterations: int) -> None:
        """Learn from the step that a block gave."""
        jumps = np.count_nonzero(np.abs(step) == block.upper - block.lower)
        self._moved = int(np.count_nonzero(step))
        self._crowded = bool(jumps > CROWDED * self._moved)
        self._effort = iterations / self.size
        self._visits += 1 + int(np.count_nonzero((block.lower < 0) & (block.upper > 0)))


def in_play(qp: QP, beta: Array, r: Array, slack: float) -> Array:
    """The variables that are free, or held at their bound by no more than `slack`, and can move."""
    chosen = (((beta < qp.upper) & (r <= slack)) | ((beta > qp.lower) & (r >= -slack))).nonzero()[0]
    return chosen if qp.groups < FEW_GROUPS else _paired(qp, chosen)


def _neighbours(qp: QP, playing: Array, r: Array, count: int) -> Array | None:
    """Up to so many variables in play, with the largest entries in the worst violator's row; None if none stand out."""
    worst = playing[np.abs(r[playing]).argmax(keepdims=True)]
    row = np.abs(qp.subset(playing).response(qp.owner[worst], np.ones(1)))
    near = row.nonzero()[0]
    near = near[row[near].argpartition(-count)[-count:]] if len(near) > count else near
    rest = (row.sum() - row[near].sum()) / (len(row) - len(near))
    return playing[near] if row[near].sum() > _STANDS_OUT * rest * len(near) else None


def _paired(qp: QP, chosen: Array) -> Array:
    """The chosen variables, less those that are the only one of their group and so cannot move."""
    group = qp.group[chosen]
    return chosen[(np.bincount(group, minlength=1)[group] > 1) | (group == qp.groups)]


@jit
def _extremes(r: Array, beta: Array, box: Box, groups: int) -> Array:
    """For each group, the variable that would rise first and the one that would fall first; −1 if there is none."""
    ends = np.full((groups + 1, 2), -1)
    for j, h in enumerate(box.group):
        if beta[j] < box.upper[j] and (ends[h, 0] < 0 or r[j] < r[ends[h, 0]]):
            ends[h, 0] = j
        if beta[j] > box.lower[j] and (ends[h, 1] < 0 or r[j] > r[ends[h, 1]]):
            ends[h, 1] = j
    return ends


@jit
def _draws(n: int, seed: int) -> Array:
    """Repeatable numbers in (0, 1] from a hash, which unlike a generator vectorises."""
    draws = np.empty(n, np.float32)
    for j in each(n):
        word = np.uint32((np.uint32(j) + np.uint32(seed * 7919 & 0xFFFFFFFF)) * np.uint32(0x9E3779B1))
        word = np.uint32(np.uint32(word ^ (word >> np.uint32(15))) * np.uint32(0x85EBCA6B))
        draws[j] = np.float32(np.int32(word >> np.uint32(8)) + np.int32(1)) * np.float32(2.0**-24)
    return draws


@jit
def _block(
    r: Array, beta: Array, box: Box, groups: int, kept: Array, size: int, violation: float, ceiling: float, seed: int
) -> Array:
    """`kept`, then up to `size` in all with the highest scores from both ends of each group, in index order.

    A score is a share of the violation. With a `ceiling`, all but the worst are cut to it and shuffled.
    """
    (lower, upper, group), n, count = box, len(r), len(kept)
    taken, draws = np.zeros(n, np.bool_), _draws(n, seed)
    padded = np.zeros(n + -n % lanes(draws), np.float32)
    scores = padded[:n]
    for j in each(len(kept)):
        taken[kept[j]] = True
    for end in range(2 * groups):
        scale, bound = (-1 / violation, upper) if end % 2 == 0 else (1 / violation, lower)
        for j in each(n):
            score = scale * r[j]
            scores[j] = where((beta[j] != bound[j]) & (group[j] == end // 2) & ~taken[j], score, -2.0)
        if ceiling:
            worst = _highest(padded)
            for j in each(n):
                shuffled = minimum(scores[j], np.float32(ceiling)) * draws[j]
                scores[j] = where((scores[j] > 0) & (scores[j] < worst), shuffled, scores[j])
        count += _take_highest(scores, (size - count) // (2 * groups - end), taken)
    chosen, count = np.empty(count + 1, np.int64), 0
    for j in range(n):
        chosen[np.uintp(count)] = j
        count += taken[j]
    return chosen[:count]


@leaf
def _highest(scores: Array) -> float:
    """Of whole vectors of scores, or 0 if none is positive."""
    top = filled(scores, 0)
    for j in each(0, len(scores), lanes(scores)):
        top = maximum(top, load(scores, j))
    return largest(top)


@leaf
def _take_highest(scores: Array, quota: int, taken: Array) -> int:
    """Mark close to `quota` of the highest scores above −1, and return how many.

    Bisecting on a threshold needs only passes that vectorise, and so beats a heap or a partial sort.
    """
    low, high, above = np.float32(-1), np.float32(1.001), 0
    for attempt in range(24):
        middle, count = (low + high) / np.float32(2) if attempt else low, np.int32(0)
        for j in each(len(scores)):
            count = np.int32(count + total(scores[j] > middle))
        if count > quota:
            low = middle
        else:
            high, above = middle, int(count)
            if attempt == 0 or 16 * count >= 15 * quota:
                low = high
                break
    for j in each(len(scores)):
        taken[j] |= scores[j] > high
    for j in range(len(scores) if low < high else 0):  # ties, as at the start, where every violation is equal
        if above < quota and low < scores[j] <= high:
            taken[j], above = True, above + 1
    return above
