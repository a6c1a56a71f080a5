"""From any point to the optimum of a problem with cones.

Newton's method on the KKT conditions finishes in a few steps, but only from nearby. The proximal method of
multipliers gets there from anywhere: each of its rounds minimises a convex function, by the same Newton steps with
a line search. A conic solver's answer is usually near enough to need no such round.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...kkt import certify
from ...problem.qp import QP
from ..run import Run
from .conditions import Bounds, Conditions, Metric, Point

Array = np.ndarray

_MOST_STEPS, _MOST_IDLE_STEPS = 600, 150
"""A problem that takes more Newton steps, in all or without gain, has no optimum that this start can reach."""
_ROUND_STEPS = 25
_PATIENCE = 6
"""Newton's method is given up after this many steps without gain. Its error may rise while bounds change sides."""
_NEAR = 1e-3
"""The error below which Newton's method is worth a try."""
_DAMPING_POWER, _LEAST_DAMPING = 0.8, 1e-12
_LEAST_PROXIMAL = 1e-8
"""A round divides the gradient by its damping, which magnifies rounding errors."""


def polish(qp: QP, beta: Array, multipliers: Array, tol: float, run: Run) -> tuple[Array, Array]:
    """β and the multipliers at the optimum, with exact bounds; failing that, the best that were reached."""
    search = _Search(Conditions(qp), Point(beta, multipliers), tol, run)
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):  # without an optimum, the iterates overflow
        search.solve()
    return search.best


class _Standing(NamedTuple):
    """Orders points from best to worst."""

    is_unproved: bool
    error: float


class _Search:
    """Holds the best point so far, and counts steps against the limits."""

    def __init__(self, conditions: Conditions, start: Point, tol: float, run: Run) -> None:
        self.conditions, self.start, self.tol, self.run = conditions, start, tol, run
        self.best, self.standing = conditions.placed(start), _Standing(True, np.inf)
        self.steps = self.last_gain = 0

    @property
    def may_step(self) -> bool:
        return self.steps < min(_MOST_STEPS, self.last_gain + _MOST_IDLE_STEPS) and not self.run.limit_reached

    def solve(self) -> None:
        conditions, point = self.conditions, self.start
        unimplied, stated = conditions.unimplied_bounds(), conditions.bounds
        # An implied bound can also help, since it holds a variable at zero where the cone alone bends very sharply.
        attempts: list[Bounds] = [unimplied] if np.array_equal(unimplied, stated) else [unimplied, stated]
        damping, worth_a_try = None, _NEAR
        while self.may_step:
            conditions.bounds, metric = unimplied, conditions.metric_at(point)
            self._consider(point, error := conditions.error(point, metric))
            if not np.isfinite(error):
                return
            if error <= worth_a_try or damping == _LEAST_PROXIMAL:
                worth_a_try = error / 10
                for conditions.bounds in attempts:
                    self._finish(point, metric)
                    if not self.standing.is_unproved:
                        return
                conditions.bounds = unimplied
            damping = damping or float(np.clip(np.sqrt(error), 1e-4, 1))
            point, damping = self._round(point, metric, damping, error)

    def _consider(self, point: Point, error: float) -> None:
        """Keep the point if it is the best so far."""
        conditions, is_proved = self.conditions, False
        point = conditions.placed(point)
        if error <= _NEAR:
            curvature = conditions.curvature(point.beta)
            is_proved = certify(conditions.qp, point.beta, self.tol, False, curvature, point.multipliers).ok
        if np.isfinite(error) and (standing := _Standing(not is_proved, error)) < self.standing:
            self.last_gain = self.steps if error < 0.8 * self.standing.error else self.last_gain
            self.best, self.standing = point, standing

    def _step(self, point: Point, metric: Metric, centre: Point, damping: float, stiffness: float) -> Point:
        self.steps, self.run.iterations = self.steps + 1, self.run.iterations + 1
        return self.conditions.newton(point, metric, centre, damping, stiffness)

    def _finish(self, point: Point, metric: Metric) -> None:
        """Full Newton steps, for as long as they gain.

        A step along a flat direction is about the error over the damping, so the damping falls a little more slowly.
        """
        errors, caution = [self.conditions.error(point, metric)], 1.0
        while self.may_step and _is_gaining(errors):
            least = min(errors)
            stepped = self._step(point, metric, point, caution * max(least**_DAMPING_POWER, _LEAST_DAMPING), 1.0)
            if not (error := self.conditions.error(stepped, metric)) < 1 / _NEAR:
                errors, caution = [*errors, errors[-1]], 100 * caution
                continue
            point, errors = stepped, [*errors, error]
            self._consider(point, error)
            if not self.standing.is_unproved and not 1e-15 < error < 0.6 * least:
                return

    def _round(self, centre: Point, metric: Metric, damping: float, error: float) -> tuple[Point, float]:
        """The next centre, and the next damping: the easier the round was, the less of it."""
        point = centre
        for steps, (point, is_solved) in enumerate(self._descend(centre, metric, damping), 1):
            if is_solved:
                return point, max(damping / (10 if steps <= 4 else 4 if steps <= 10 else 2), _LEAST_PROXIMAL)
            if steps == _ROUND_STEPS:
                break
        return point if self.conditions.error(point, metric) < error else centre, 3 * damping

    def _descend(self, centre: Point, metric: Metric, damping: float) -> Iterator[tuple[Point, bool]]:
        """Each step's answer to the proximal problem around the centre, and whether it is accurate enough.

        The steps minimise that problem's dual, a convex function of the multipliers m and of the u in r = Hu + p + Aᵀm.
        Its gradient is H(u − β) and the rows' misses, where β = Π(β₀ − r / (damping · w)).
        """
        conditions, totals = self.conditions, self.conditions.qp.totals

        def answer(r: Array, multipliers: Array) -> tuple[Array, Array]:
            beta = conditions.project(centre.beta - r / (damping * metric.variables))
            return beta, totals - conditions.A @ beta + damping * metric.rows * (multipliers - centre.multipliers)

        def minimum_towards(dual: Point, target: Point) -> Point:
            u, m, du, dm = *dual, target.beta - dual.beta, target.multipliers - dual.multipliers
            r, bent = conditions.reduced_gradient(dual), conditions.curvature(du)
            dr = bent + dm @ conditions.A

            def slope(share: float) -> float:
                beta, missed = answer(r + share * dr, m + share * dm)
                return float(bent @ (u + share * du - beta) + dm @ missed)

            share = _nearly_level(slope)
            return Point(u + share * du, m + share * dm)

        dual = centre
        while self.may_step:
            dual = minimum_towards(dual, self._step(dual, metric, centre, damping, damping))
            beta, missed = answer(conditions.reduced_gradient(dual), dual.multipliers)
            left = metric.length(conditions.curvature(beta - dual.beta) / metric.variables, missed / metric.rows)
            moved = metric.length(beta - centre.beta, dual.multipliers - centre.multipliers)
            yield Point(beta, dual.multipliers), left <= damping * moved


def _is_gaining(errors: list[float]) -> bool:
    """Whether the latest errors hold a new low or, as where Newton's method zigzags towards a cusp, trend down."""
    earlier, latest = errors[:-_PATIENCE], errors[-_PATIENCE:]
    if not earlier or min(latest) < 0.6 * min(earlier):
        return True
    return max(latest) < min(0.5 * max(earlier[-_PATIENCE:]), _NEAR)


def _nearly_level(slope: Callable[[float], float]) -> float:
    """A share of a step, at most 1, at which a convex function's slope is down to a tenth of what it is at 0."""
    low, high, at_low, at_high = 0.0, 1.0, slope(0.0), slope(1.0)
    share, enough = 1.0, -0.1 * at_low
    for _ in range(40 if 0 < enough < at_high else 0):
        share = low + (high - low) * min(max(at_low / (at_low - at_high), 0.1), 0.9)
        if not abs(found := slope(share)) > enough:
            break
        low, at_low, high, at_high = (low, at_low, share, found) if found > 0 else (share, found, high, at_high)
    return share
