"""The working-set driver: the outer level for every solver that does not see the whole problem.

Each round hands a block of variables to an inner solver, and updates the gradient from those that
moved. When many variables sit firmly on their bounds, the driver sets them aside by calling itself on
the rest, and brings their gradient up to date afterwards from the net change alone.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from ..kkt import Balance, balance
from ..qp import QP
from .run import Run
from .select import in_play, working_set

Array = np.ndarray

SLACK = 0.3  # of the violation: a variable held at its bound by more is set aside
SHRINK = 0.6  # the share of variables that must be left for no new level to start
LEVEL_GAIN = 0.1  # a level returns when it has cut the violation to this share
BLOCK_GAIN = 0.1  # and so does a block
SWEEPS = 4  # passes over the free variables without halving the violation, before blocks grow
KEEP = 0.5


class Inner(Protocol):
    """Solves blocks. Its `size` doubles, up to `largest`, when the free variables need the room."""

    name: str
    size: int
    largest: int
    holds_all_free: bool

    def step(self, block: QP, tol: float, run: Run) -> Array | None:
        """A feasible step that cuts the block's violation to about tol, or None if it has failed."""


class Driver:
    """One descent, from a point with a known gradient and objective."""

    def __init__(self, inner: Inner, tol: float, run: Run, objective: float) -> None:
        self.inner, self.tol, self.run, self.objective = inner, tol, run, objective
        self.size = inner.size
        self.stalled = False
        self.resolution = 0.0
        """How far rounding may have carried the running gradient from the true one."""
        self._best, self._visits, self._idle = np.inf, 0, 0

    def descend(
        self, qp: QP, beta: Array, gradient: Array, whole: Callable[[Array], Array], goal: float = 0
    ) -> Balance:
        """Improve β and its gradient in place. `whole` turns a β of this problem into one of the caller's."""
        recent = np.zeros(0, np.int64)
        while True:
            state = balance(qp, beta, gradient)
            unit = qp.unit_at(state.multipliers)
            target = max(self.tol * unit, self.resolution, goal)
            if state.violation <= target or self.stalled or self.run.limit_reached:
                return state
            r = _reduced(qp, gradient, state.multipliers)
            slack = SLACK * state.violation
            if qp.size > self.size and len(recent):
                playing = in_play(r, beta, qp.lower, qp.upper, slack)
                if np.count_nonzero(playing) < SHRINK * qp.size:
                    self._narrow(qp, beta, gradient, whole, playing, max(goal, LEVEL_GAIN * state.violation))
                    continue
            self.run.report(self.inner.name, self.objective, state.violation / max(unit, 1e-300), qp.size)
            if self.run.observer is not None:
                self.run.observer(lambda: whole(beta))
            chosen = self._choose(qp, beta, r, state, recent)
            tol = target if len(chosen) == qp.size else max(target, BLOCK_GAIN * state.violation)
            recent = self._round(qp, beta, gradient, r, chosen, 0.9 * tol)

    def _narrow(
        self, qp: QP, beta: Array, gradient: Array, whole: Callable[[Array], Array], playing: Array, goal: float
    ) -> None:
        chosen, rest = playing.nonzero()[0], (~playing).nonzero()[0]
        part, step = qp.restrict(chosen, beta, gradient[chosen]), np.zeros(len(chosen))
        part_gradient = part.linear.copy()

        def lift(step: Array) -> Array:
            moved = beta.copy()
            qp.advance(moved, chosen, step)
            return whole(moved)

        self.descend(part, step, part_gradient, lift, goal)
        qp.advance(beta, chosen, step)
        gradient[chosen] = part_gradient
        self.stalled |= not step.any()
        if not self.run.limit_reached:
            change = np.zeros(qp.size)
            change[chosen] = step
            gradient[rest] += qp.curvature_on(rest, change)

    def _choose(self, qp: QP, beta: Array, r: Array, state: Balance, recent: Array) -> Array:
        """The next block: variables that are still free after the last one, and the worst violators."""
        inner = self.inner
        if state.violation < self._best / 2:
            self._best, self._visits = state.violation, 0
        if self._visits > SWEEPS * max(state.free, self.size / 2):
            self.size, self._visits, self._best = min(2 * self.size, inner.largest), 0, state.violation
        size = self.size
        if inner.holds_all_free:
            size = min(inner.size + state.free, inner.largest)
        if qp.size <= size:
            return np.arange(qp.size)
        if inner.holds_all_free and state.free <= size - inner.size // 2:
            kept = ((beta > qp.lower) & (beta < qp.upper)).nonzero()[0]
        else:
            at = beta[recent]
            kept = recent[(at > qp.lower[recent]) & (at < qp.upper[recent])]
            if len(kept) > KEEP * size:
                kept = np.random.default_rng(self.run.iterations).permutation(kept)[: int(KEEP * size)]
        groups = int(qp.group.max()) + 1
        return working_set(r, beta, qp.lower, qp.upper, qp.group, groups, kept, size, state.violation)

    def _round(self, qp: QP, beta: Array, gradient: Array, r: Array, chosen: Array, tol: float) -> Array:
        """Solve one block and update the gradient. Returns the block."""
        block = qp.restrict(chosen, beta, r[chosen])
        step = self.inner.step(block, tol, self.run)
        if step is None or not step.any():
            self.stalled = True
            return chosen
        self._visits += int(np.count_nonzero((block.lower < 0) & (block.upper > 0)))
        qp.advance(beta, chosen, step)
        change = qp.curvature_of(chosen, step)
        gradient += change
        gain = -float((step * (block.linear + change[chosen] / 2)).sum())
        self.objective -= gain
        self._idle = 0 if gain > 0 else self._idle + 1
        self.stalled = self._idle > 2
        noise = float(np.finfo(qp.gram.dtype).eps * np.sqrt(np.square(block.diagonal * step).sum()))
        self.resolution = float(np.hypot(self.resolution, noise))
        return chosen


def _reduced(qp: QP, gradient: Array, multipliers: Array) -> Array:
    """gradient + Aᵀm."""
    if qp.coupling is not None:
        return gradient + multipliers @ qp.A
    return gradient + np.append(multipliers, 0.0)[qp.group]
