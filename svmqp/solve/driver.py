"""The working-set driver: the outer level for every solver that does not see the whole problem.

Each round hands a block of variables to an inner solver, and updates the gradient from those that
moved. When many variables sit firmly on their bounds, the driver sets them aside by calling itself on
the rest, and brings their gradient up to date afterwards from the net change alone.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from ..gram.rows import add_rows
from ..kkt import Balance, balance
from ..problem.qp import QP
from ..support.checks import EPS
from .inner.smo import FEW_GROUPS
from .run import Run
from .select import BlockSizes, Selector, evenly, in_play

Array = np.ndarray
Lift = Callable[[Array], Array]
"""Turns a β of a subproblem into one of the caller's problem."""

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
_SINGLE_EPS = 2.0**-23
SKETCH = 6  # a sketch keeps one variable in this many
SKETCH_GAIN = 0.1
SKETCH_MIN = 6000  # variables


class Inner(Protocol):
    """Solves blocks. A `native` one is svmqp's own: it follows a ray as far as it may, and is never given up on."""

    name: str
    native: bool
    sizes: BlockSizes

    @property
    def hessian(self) -> Array | None:
        """The last block's, if it was kept."""

    def step(self, block: QP, tol: float, run: Run) -> Array | None:
        """A feasible step that cuts the block's violation to about tol, or None if it has failed."""


class Level(NamedTuple):
    """A descent in some of the variables: their problem, the step that they took, and where they ended."""

    part: QP
    step: Array
    state: Balance


class Driver:
    """One descent, from a point with a known gradient and objective."""

    def __init__(self, inner: Inner, tol: float, run: Run, objective: float, least_block: int = 0) -> None:
        self.inner, self.tol, self.run, self.objective = inner, tol, run, objective
        least = max(inner.sizes.least, min(least_block, inner.sizes.largest))
        self.selector = Selector(inner.sizes._replace(least=least))
        self.stalled = False
        self.resolution = 0.0
        """How far rounding may have carried the running gradient from the true one."""
        self._idle, self._first_violation = 0, 0.0

    @property
    def doubt(self) -> float:
        return DOUBT * self.resolution

    def target(self, unit: float) -> float:
        """The running violation at which the true one should be within the tolerance."""
        return max(self.tol * unit - self.doubt, LEEWAY * self.tol * unit, self.resolution)

    def descend(
        self,
        qp: QP,
        beta: Array,
        gradient: Array,
        whole: Lift,
        goal: float | None = None,
        cold: bool = False,
        last: bool = False,
    ) -> Balance:
        """Improve β and its gradient in place, until the violation is within the `goal` or else the tolerance.

        A `cold` β is zero. If this is the `last` descent before a proof, the gradient may be left stale far from
        the margin.
        """
        if cold and qp.size > SKETCH_MIN:
            self._sketch(qp, beta, gradient, whole)
        recent = np.zeros(0, np.int64)
        while True:
            state = balance(qp, beta, gradient)
            unit = qp.unit.at(state.multipliers)
            target = self.target(unit) if goal is None else max(goal, self.resolution)
            if state.violation <= target or self.stalled or self.run.limit_reached:
                return state
            r = qp.reduced(gradient, state.multipliers)
            if last and state.violation <= NEARLY * unit and qp.size > 3 * self.inner.sizes.usual:
                last = False
                if (end := self._finish_nearby(qp, beta, gradient, whole, r, FAR * unit)) is not None:
                    return end
                continue
            if qp.size > self.selector.size and len(recent):
                playing = in_play(qp, beta, r, SLACK * state.violation)
                if np.count_nonzero(playing) < SHRINK * qp.size:
                    aim = max(target, LEVEL_GAIN * state.violation)
                    level = self.among(qp, beta, gradient, whole, playing.nonzero()[0], aim)
                    self._catch_up(qp, gradient, ~playing, level.part, level.step)
                    recent = recent if level.step.any() else recent[:0]
                    continue
            shown = state.violation / unit if unit > 0 else np.inf  # early on, ρ may not be positive yet
            self.run.report(self.inner.name, self.objective, shown, qp.size)
            if self.run.observer is not None:
                self.run.observer(lambda: whole(beta))
            recent = self.selector.choose(qp, beta, r, state, recent)
            # A part aims below the target, or it would end just short of it again and again.
            tol = target if len(recent) == qp.size else max(target / 3, BLOCK_GAIN * state.violation)
            if len(recent) == qp.size <= CHEAP and qp.unit.forms is not None and self.inner.native:
                tol /= 8  # the unit may shrink on the way, and a second round would cost more than these digits
            self._round(qp, beta, gradient, qp.restrict(recent, beta, r[recent]), recent, 0.9 * tol, state.violation)

    def _sketch(self, qp: QP, beta: Array, gradient: Array, whole: Lift) -> None:
        """Solve roughly on an even sample of the variables, so that the first, wild steps touch few rows."""
        drawn = np.arange(qp.size) if qp.groups < qp.size / 100 else qp.group  # small groups are sampled whole
        sample = evenly(drawn, 1 / SKETCH)
        if 0 < np.count_nonzero(sample) < qp.size / 2:
            goal = SKETCH_GAIN * balance(qp, beta, gradient).violation
            level = self.among(qp, beta, gradient, whole, sample.nonzero()[0], goal, cold=True)
            self._catch_up(qp, gradient, ~sample, level.part, level.step)

    def _finish_nearby(
        self, qp: QP, beta: Array, gradient: Array, whole: Lift, r: Array, slack: float
    ) -> Balance | None:
        """Descend to the end near the margin. If that shifted r there by far less than `slack`, it is the end."""
        playing = in_play(qp, beta, r, slack)
        near = playing.nonzero()[0]
        if not 0 < len(near) < 0.7 * qp.size or qp.gram.diagonal.max() > 2 * qp.gram.diagonal.min():
            return None  # a point of larger norm may shift much more
        part, step, state = self.among(qp, beta, gradient, whole, near)
        shift = np.abs(part.reduced(gradient[near], state.multipliers) - r[near]).max(initial=0.0)
        if shift < slack / 2 and qp.groups < FEW_GROUPS:
            return state
        self._catch_up(qp, gradient, ~playing, part, step)
        return None

    def among(
        self,
        qp: QP,
        beta: Array,
        gradient: Array,
        whole: Lift,
        chosen: Array,
        goal: float | None = None,
        cold: bool = False,
    ) -> Level:
        """Descend in the chosen variables, updating their gradient alone."""
        part, step = qp.restrict(chosen, beta, gradient[chosen]), np.zeros(len(chosen))
        part_gradient = part.linear.copy()
        state = self.descend(part, step, part_gradient, lambda step: whole(qp.advanced(beta, chosen, step)), goal, cold)
        qp.advance(beta, chosen, step)
        gradient[chosen] = part_gradient
        return Level(part, step, state)

    def _catch_up(self, qp: QP, gradient: Array, resting: Array, part: QP, step: Array) -> None:
        if step.any() and resting.any() and not self.run.limit_reached:
            rest = resting.nonzero()[0]
            gradient[rest] += qp.subset(rest).response(part.owner, step)

    def _round(
        self, qp: QP, beta: Array, gradient: Array, block: QP, chosen: Array, tol: float, violation: float
    ) -> None:
        """Solve one block and update the gradient."""
        reach, began = np.inf, self.run.iterations
        if self.inner.native and not block.is_bounded:
            # A step of `reach` drowns the violation in rounding, so a ray need not be followed further. Where float32's
            # rounding nears the tolerance, a ray's slope may be just that, so a step may only add as much again.
            reach = violation / (EPS * block.typical_curvature)
            in_doubt = block.gram.dtype is np.float32 and tol < 4 * self.doubt
            far = tol / (_SINGLE_EPS * block.typical_curvature) if in_doubt else reach
            lower, upper = np.nan_to_num(block.lower, neginf=-far), np.nan_to_num(block.upper, posinf=far)
            block = replace(block, lower=lower, upper=upper)
        if block.groups >= FEW_GROUPS:  # the inner solver need not know of groups that have no variable here
            present, group = np.unique(block.group, return_inverse=True)
            block = replace(block, group=group, totals=np.zeros(np.count_nonzero(present < block.groups)))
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
        epsilon = EPS if qp.gram.dtype is np.float64 else _SINGLE_EPS
        self.resolution = (self.resolution**2 + epsilon**2 * float((terms * terms).sum())) ** 0.5
