"""The working-set driver: the outer level for every solver that does not see the whole problem.

Each round hands a block of variables to an inner solver, and updates the gradient from those that
moved. When many variables sit firmly on their bounds, the driver sets them aside by calling itself on
the rest, and brings their gradient up to date afterwards from the net change alone.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from ..gram.rows import add_rows
from ..kkt import Balance, balance
from ..problem.qp import QP
from ..support.checks import EPS
from .run import Run
from .select import Selector, in_play

Array = np.ndarray
Lift = Callable[[Array], Array]

SLACK = 0.2  # of the violation: a variable that its bound holds by more is set aside
SHRINK = 0.55  # a new level starts when fewer than this share of the variables are in play
LEVEL_GAIN = 0.03  # a level returns when it has cut the violation to this share
BLOCK_GAIN = 0.1  # and so does a block
DOUBT = 4  # times the resolution: about how far the true violation may exceed the running one
LEEWAY = 0.6  # of the tolerance: how far a descent goes on to leave room for that, since a failed proof is dear
NEARLY = 0.12  # of the unit: the violation from which far variables are left to the proof
FAR = 0.4  # of the unit: how firmly a bound must hold such a variable
CHEAP = 600  # variables, among which an iteration costs next to nothing
REUSE = 1 / 8  # of the variables: a block this large repays reading its own rows
SKETCH = 6  # a sketch keeps one variable in this many
SKETCH_GAIN = 0.1
SKETCH_MIN = 6000  # variables


class Inner(Protocol):
    """Solves blocks of `size` to `usual` variables (more in float32), or up to `largest` to hold the free ones.

    A `native` one is svmqp's own: it follows a ray for as long as it may, and is never given up on.
    """

    name: str
    size: int
    usual: int
    largest: int
    holds_all_free: bool
    native: bool

    @property
    def hessian(self) -> Array | None:
        """The last block's, if it was kept."""

    def step(self, block: QP, tol: float, run: Run) -> Array | None:
        """A feasible step that cuts the block's violation to about tol, or None if it has failed."""


class Driver:
    """One descent, from a point with a known gradient and objective."""

    def __init__(self, inner: Inner, tol: float, run: Run, objective: float, least_block: int = 0) -> None:
        self.inner, self.tol, self.run, self.objective = inner, tol, run, objective
        self.selector = Selector(
            max(inner.size, min(least_block, inner.largest)), inner.usual, inner.largest, inner.holds_all_free
        )
        self.stalled = False
        self.resolution = 0.0
        """How far rounding may have carried the running gradient from the true one."""
        self._idle, self._first_violation = 0, 0.0

    @property
    def doubt(self) -> float:
        return DOUBT * self.resolution

    def descend(
        self, qp: QP, beta: Array, gradient: Array, whole: Lift, goal: float = 0, last: bool = False
    ) -> Balance:
        """Improve β and its gradient in place. `whole` turns a β of this problem into one of the caller's.

        If this is the `last` descent before a proof, the gradient may be left stale far from the margin.
        """
        recent = np.zeros(0, np.int64)
        while True:
            state = balance(qp, beta, gradient)
            unit = qp.unit_at(state.multipliers)
            target = max(self.tol * unit - self.doubt, LEEWAY * self.tol * unit, self.resolution, goal)
            if state.violation <= target or self.stalled or self.run.limit_reached:
                return state
            r = qp.reduced(gradient, state.multipliers)
            if last and state.violation <= NEARLY * unit and qp.size > 3 * self.selector.usual:
                last = False
                if (end := self._finish_nearby(qp, beta, gradient, whole, r, FAR * unit)) is not None:
                    return end
                continue
            if qp.size > self.selector.size and len(recent):
                playing = in_play(r, beta, qp.lower, qp.upper, SLACK * state.violation)
                if np.count_nonzero(playing) < SHRINK * qp.size:
                    moved = self._narrow(qp, beta, gradient, whole, playing, max(goal, LEVEL_GAIN * state.violation))
                    recent = recent if moved else recent[:0]
                    continue
            shown = state.violation / unit if unit > 0 else np.inf  # early on, ρ may not be positive yet
            self.run.report(self.inner.name, self.objective, shown, qp.size)
            if self.run.observer is not None:
                self.run.observer(lambda: whole(beta))
            recent = self.selector.choose(qp, beta, r, state, recent)
            # A part aims below the target, or it would end just short of it again and again.
            tol = target if len(recent) == qp.size else max(target / 3, BLOCK_GAIN * state.violation)
            if len(recent) == qp.size <= CHEAP and qp.unit.size > 1 and self.inner.native:
                tol /= 8  # the unit may shrink on the way, and a second round would cost more than these digits
            self._round(qp, beta, gradient, qp.restrict(recent, beta, r[recent]), recent, 0.9 * tol, state.violation)

    def sketch(self, qp: QP, beta: Array, gradient: Array, whole: Lift) -> None:
        """Solve roughly on an even sample of the variables, so that the first, wild steps touch few rows."""
        if qp.size > SKETCH_MIN:
            # Multiples of the golden ratio fall in step with no period in the rows' order.
            sample = np.arange(qp.size, dtype=np.uint32) * np.uint32(0x9E3779B1) < 2**32 // SKETCH
            goal = SKETCH_GAIN * balance(qp, beta, gradient).violation
            self._narrow(qp, beta, gradient, whole, sample, goal, sketch=True)

    def _narrow(
        self, qp: QP, beta: Array, gradient: Array, whole: Lift, playing: Array, goal: float, sketch: bool = False
    ) -> bool:
        """Descend in the playing variables alone. Returns whether any moved."""
        part, step, _ = self.among(qp, beta, gradient, whole, playing.nonzero()[0], goal, sketch)
        self._catch_up(qp, gradient, ~playing, part, step)
        return bool(step.any())

    def _finish_nearby(
        self, qp: QP, beta: Array, gradient: Array, whole: Lift, r: Array, slack: float
    ) -> Balance | None:
        """Descend to the end near the margin. If that shifted r there by far less than `slack`, it is the end."""
        playing = in_play(r, beta, qp.lower, qp.upper, slack)
        near = playing.nonzero()[0]
        if not 0 < len(near) < 0.7 * qp.size or qp.gram.diagonal.max() > 2 * qp.gram.diagonal.min():
            return None  # a point of larger norm may shift much more
        part, step, state = self.among(qp, beta, gradient, whole, near)
        if np.abs(part.reduced(gradient[near], state.multipliers) - r[near]).max(initial=0.0) < slack / 2:
            return state
        self._catch_up(qp, gradient, ~playing, part, step)
        return None

    def among(
        self, qp: QP, beta: Array, gradient: Array, whole: Lift, chosen: Array, goal: float = 0, sketch: bool = False
    ) -> tuple[QP, Array, Balance]:
        """Descend in the chosen variables, updating their gradient alone. Returns their problem, step and state."""
        part, step = qp.restrict(chosen, beta, gradient[chosen]), np.zeros(len(chosen))
        part_gradient = part.linear.copy()

        def lift(step: Array) -> Array:
            return whole(qp.advanced(beta, chosen, step))

        if sketch:
            self.sketch(part, step, part_gradient, lift)
        state = self.descend(part, step, part_gradient, lift, goal)
        qp.advance(beta, chosen, step)
        gradient[chosen] = part_gradient
        return part, step, state

    def _catch_up(self, qp: QP, gradient: Array, resting: Array, part: QP, step: Array) -> None:
        if step.any() and resting.any() and not self.run.limit_reached:
            rest = resting.nonzero()[0]
            gradient[rest] += qp.subset(rest).response(part.owner, step)

    def _round(
        self, qp: QP, beta: Array, gradient: Array, block: QP, chosen: Array, tol: float, violation: float
    ) -> None:
        """Solve one block and update the gradient."""
        reach, began = np.inf, self.run.iterations
        if self.inner.native and np.isinf(block.upper - block.lower).any():
            # A step this long drowns the violation in rounding, so a ray need not be followed further.
            reach = violation / (EPS * block.typical_curvature)
            block = replace(block, lower=np.maximum(block.lower, -reach), upper=np.minimum(block.upper, reach))
        step = self.inner.step(block, tol, self.run)
        if step is None or not (length := np.abs(step).sum()):
            self.stalled = True
            return
        qp.advance(beta, chosen, step)
        change = self._change(qp, block, chosen, step)
        gradient += change
        gain = -float((step * (block.linear + change[chosen] / 2)).sum())
        self.objective -= gain
        self.add_noise(block, step)
        self.selector.review(block, step, self.run.iterations - began if self.inner.native else 0)
        self._idle = 0 if gain > 0 else self._idle + 1
        self._first_violation = self._first_violation or violation
        drowned = length >= reach or self.resolution > self._first_violation
        self.stalled = drowned or self._idle > 2 or (self.selector.stuck and not self.inner.native)

    def _change(self, qp: QP, block: QP, chosen: Array, step: Array) -> Array:
        """What a block's step does to the gradient. Among the block's own variables, the entries are often at hand."""
        H = self.inner.hessian
        if H is None or not qp.gram.recomputes or block.size < REUSE * qp.size:
            change = qp.response(block.owner, step)
            if block.ridge is not None:
                change[chosen] += block.ridge * step
            return change
        moved, change, resting = step.nonzero()[0], np.zeros(qp.size), np.ones(qp.size, bool)
        change[chosen], resting[chosen] = add_rows(H, block.size, moved, step[moved]), False
        self._catch_up(qp, change, resting, block, step)
        return change

    def add_noise(self, qp: QP, step: Array) -> None:
        """Count the rounding that a step's product leaves in the gradient."""
        terms = qp.diagonal * step
        epsilon = EPS if qp.gram.dtype is np.float64 else 2.0**-23
        self.resolution = (self.resolution**2 + epsilon**2 * float((terms * terms).sum())) ** 0.5
