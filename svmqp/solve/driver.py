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
from .select import BlockSizes, Selector, in_play

Array = np.ndarray
Lift = Callable[[Array], Array]
"""Turns a β of a subproblem into one of the caller's problem."""

SLACK = 0.2  # of the violation: a variable that its bound holds by more is set aside
SHRINK = 0.55  # a new level starts when fewer than this share of the variables are in play
LEVEL_GAIN = 0.03  # a level returns when it has cut the violation to this share
BLOCK_GAIN = 0.1  # and so does a block
SINGLE_GAIN = 2e-4  # of the violation: the least that a float32 block is asked to reach, since less is lost in rounding
DOUBT = 4  # times the resolution: about how far the true violation may exceed the running one
LEEWAY = 0.6  # of the tolerance: how far a descent goes on to leave room for that, since a failed proof is dear
CHEAP = 600  # variables, among which an iteration costs next to nothing
_SINGLE_EPS = 2.0**-23


class Inner(Protocol):
    """Solves blocks. A `native` one is svmqp's own: it follows a ray as far as it may, and is never given up on."""

    name: str
    native: bool
    sizes: BlockSizes
    hessian: Array | None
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

    def descend(self, qp: QP, beta: Array, gradient: Array, whole: Lift, goal: float | None = None) -> Balance:
        """Improve β and its gradient in place, until the violation is within the `goal` or else the tolerance."""
        block, has_rays = np.zeros(0, np.int64), self.inner.native and not qp.is_bounded
        while True:
            state = balance(qp, beta, gradient)
            unit, violation = qp.unit.at(state.multipliers), state.violation
            target = self.target(unit) if goal is None else max(goal, self.resolution)
            if violation <= target or self.stalled or self.run.limit_reached:
                return state
            r, size = qp.reduced(gradient, state.multipliers), self.selector.next_size(qp, state)
            playing = in_play(qp, beta, r, SLACK * violation) if len(block) and size < qp.size else np.arange(qp.size)
            tol = target if len(playing) == qp.size else max(target, LEVEL_GAIN * violation)
            if len(playing) <= size:
                block = playing
            elif len(playing) < SHRINK * qp.size:
                level = self.among(qp, beta, gradient, whole, playing, tol)
                if not level.step.any():
                    block = block[:0]
                elif not self.run.limit_reached:
                    resting = np.delete(np.arange(qp.size), playing)
                    gradient[resting] += qp.subset(resting).response(level.part.owner, level.step)
                continue
            else:  # a part aims below the target, or it would end just short of it again and again
                block = self.selector.choose(qp, beta, r, state, block, size)
                tol = max(target / 3, BLOCK_GAIN * violation)
            if len(block) == qp.size <= CHEAP and qp.unit.forms is not None and self.inner.native:
                tol /= 8  # the unit may shrink on the way, and a second round would cost more than these digits
            if qp.gram.dtype is np.float32:
                tol = max(tol, SINGLE_GAIN * violation)
            shown = violation / unit if unit > 0 else np.inf  # early on, ρ may not be positive yet
            self.run.report(self.inner.name, self.objective, shown, qp.size)
            if self.run.observer is not None:
                self.run.observer(lambda: whole(beta))
            self._first_violation = self._first_violation or violation
            part = qp.restrict(block, beta, r[block])
            reach = violation / (EPS * part.typical_curvature) if has_rays else np.inf  # it would drown the violation
            self._round(
                qp, beta, gradient, self._fenced(part, tol, reach) if has_rays else part, block, 0.9 * tol, reach
            )

    def among(
        self, qp: QP, beta: Array, gradient: Array, whole: Lift, chosen: Array, goal: float | None = None
    ) -> Level:
        """Descend in the chosen variables, updating their gradient alone."""
        part, step = qp.restrict(chosen, beta, gradient[chosen]), np.zeros(len(chosen))
        part_gradient = part.linear.copy()
        state = self.descend(part, step, part_gradient, lambda step: whole(qp.advanced(beta, chosen, step)), goal)
        qp.advance(beta, chosen, step)
        gradient[chosen] = part_gradient
        return Level(part, step, state)

    def _fenced(self, block: QP, tol: float, reach: float) -> QP:
        """The block with its rays cut at `reach`.

        Where float32's rounding nears the tolerance, a ray's slope may be just that, so a step may only add as much.
        """
        in_doubt = block.gram.dtype is np.float32 and tol < 4 * self.doubt
        far = tol / (_SINGLE_EPS * block.typical_curvature) if in_doubt else reach
        return replace(
            block, lower=np.nan_to_num(block.lower, neginf=-far), upper=np.nan_to_num(block.upper, posinf=far)
        )

    def _round(self, qp: QP, beta: Array, gradient: Array, block: QP, chosen: Array, tol: float, reach: float) -> None:
        """Solve one block and update the gradient."""
        if block.groups >= FEW_GROUPS:  # the inner solver need not know of groups that have no variable here
            present, group = np.unique(block.group, return_inverse=True)
            block = replace(block, group=group, totals=np.zeros(np.count_nonzero(present < block.groups)))
        began, step = self.run.iterations, self.inner.step(block, tol, self.run)
        if step is None or not len(moved := step.nonzero()[0]):
            self.stalled = True
            return
        qp.advance(beta, chosen, step)
        if block.size == qp.size and (H := self.inner.hessian) is not None and qp.gram.recomputes:
            change = add_rows(H, qp.size, moved, step[moved])
        else:
            change = qp.response(block.owner, step)
            if block.ridge is not None:
                change[chosen] += block.ridge * step
        gradient += change
        gain = -float(step @ (block.linear + change[chosen] / 2))
        self.objective, self._idle = self.objective - gain, 0 if gain > 0 else self._idle + 1
        self.add_noise(block, step)
        self.selector.review(block, step, self.run.iterations - began if self.inner.native else 0)
        drowned = self.resolution > self._first_violation or (reach < np.inf and np.abs(step).sum() >= reach)
        self.stalled = drowned or self._idle > 2 or (self.selector.stuck and not self.inner.native)

    def add_noise(self, qp: QP, step: Array) -> None:
        """Count the rounding that a step's product leaves in the gradient."""
        terms = qp.diagonal * step
        epsilon = EPS if qp.gram.dtype is np.float64 else _SINGLE_EPS
        self.resolution = (self.resolution**2 + epsilon**2 * float(np.square(terms).sum())) ** 0.5
