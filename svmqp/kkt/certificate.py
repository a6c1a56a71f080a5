"""Solvers propose; the certificate decides. It reads no solver status and no cached gradient."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..problem.qp import QP
from ..support.checks import EPS
from ..support.display import html_table
from .balance import balance, inexact_multipliers
from .survey import survey

Array = np.ndarray

FLOOR = 4 * EPS
"""The rounding floor, for each unit of max(|K||c| + |p|)."""

ALLOWANCE = 64 * EPS
"""By how much rounding may miss an equality, for each unit of Σ|β|."""

MEANINGLESS = 0.05
"""A floor above this share of the decision function's unit proves nothing."""

RESIDUALS = ("stationarity", "primal_feasibility", "dual_feasibility", "complementary_slackness")


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """The KKT conditions at one α, computed from the data in float64.

    `violation` is the maximal violating pair. It, `tol` and `floor` are in the decision function's own
    `unit`. `floor` is the rounding floor if the violation exceeds `tol`, and otherwise 0. The four
    residuals have an entry for each variable.
    """

    qp: QP
    beta: Array
    placed: Array
    """β with values that count as on a bound put there; for svmqp's own answers, β itself."""
    curvature: Array
    """The Hessian times β: without a ridge, Kc at each variable's point."""
    multipliers: Array
    intervals: Array
    unit: float
    violation: float
    feasible: bool
    tol: float
    floor: float

    @property
    def ok(self) -> bool:
        """α is feasible, and the violation is within the tolerance or a rounding floor that is low."""
        return self.feasible and self.floor <= MEANINGLESS and self.violation <= max(self.tol, self.floor)

    @property
    def floor_binds(self) -> bool:
        """Whether the verdict rests on the rounding floor rather than on `tol`."""
        return self.ok and self.violation > self.tol

    @property
    def gradient(self) -> Array:
        return self.curvature + self.qp.linear

    @cached_property
    def reduced_gradient(self) -> Array:
        """r = gradient + Aᵀm: for a C-SVC, f(x) − y."""
        return self.qp.reduced(self.gradient, self.multipliers)

    @cached_property
    def state(self) -> Array:
        """For each variable: 0 if it is zero, 1 if it is free, 2 if it is at its other bound."""
        free = (self.placed > self.qp.lower) & (self.placed < self.qp.upper)
        return np.where(free, 1, 2 * (self.placed != 0))

    @cached_property
    def objective(self) -> float:
        """The value of the dual as a minimisation, as LIBSVM prints it."""
        return float((self.beta * (self.curvature / 2 + self.qp.linear)).sum())

    @property
    def dual_objective(self) -> float:
        """The value of the dual as a maximisation; for a feasible α, at most `primal_objective`."""
        return -self.objective

    @cached_property
    def primal_objective(self) -> float:
        """The primal's value at the w and b of this α.

        Where α has no cap, a missed margin is charged at twice the largest α, an exact penalty.
        """
        qp, r = self.qp, self.reduced_gradient
        if qp.ridge is None:
            quadratic, loss = self.curvature, -r * self._pulled_to
        else:
            quadratic, r = self.curvature - qp.ridge * self.beta, r - qp.ridge * self.beta
            soft = qp.ridge > 0
            best = np.where(soft, np.clip(-r / np.where(soft, qp.ridge, 1), qp.lower, qp.upper), self._pulled_to)
            loss = -best * (r + qp.ridge * best / 2)
        return float((self.beta * quadratic / 2 + loss).sum() + self.multipliers @ qp.totals)

    @property
    def gap(self) -> float:
        """The duality gap, relative to the larger objective."""
        primal, dual = self.primal_objective, self.dual_objective
        return abs(primal - dual) / (max(abs(primal), abs(dual)) or 1.0)

    @cached_property
    def _pulled_to(self) -> Array:
        """The bound that each variable's gradient pulls it towards."""
        reach = 2 * np.abs(self.beta).max() or 1.0
        bound = np.where(self.reduced_gradient > 0, self.qp.lower, self.qp.upper)
        return np.where(np.isfinite(bound), bound, np.copysign(reach, bound))

    @property
    def stationarity(self) -> Array:
        """|∂L/∂α| of free variables, which have no multiplier to absorb it: the distance off the margin."""
        return np.abs(self.reduced_gradient) * (self.state == 1) / self.unit

    @property
    def primal_feasibility(self) -> Array:
        """How far α lies outside its box, as a share of the largest α. See also `equality`."""
        outside = np.maximum(np.maximum(self.qp.lower - self.beta, self.beta - self.qp.upper), 0)
        return outside / (np.abs(self.beta).max() or 1.0)

    @property
    def equality(self) -> float:
        """The largest miss of an equality such as Σαᵢyᵢ = 0, as a share of the largest α."""
        found = survey(self.qp, self.beta)
        return found.miss / (found.largest or 1.0)

    @property
    def dual_feasibility(self) -> Array:
        """How negative the multiplier of the bound that α sits on is: being on the margin's wrong side."""
        r, rises, falls = self.reduced_gradient, self.placed < self.qp.upper, self.placed > self.qp.lower
        return (np.maximum(-r, 0) * (rises & ~falls) + np.maximum(r, 0) * (falls & ~rises)) / self.unit

    @property
    def complementary_slackness(self) -> Array:
        """A bound's multiplier times α's distance from that bound, as a share of the largest α."""
        product = np.abs(self.reduced_gradient * (self.beta - self._pulled_to))
        return product / (self.unit * (np.abs(self.beta).max() or 1.0))

    def worst(self) -> dict[str, float]:
        """The largest of each residual; primal feasibility includes the equalities."""
        worst = {name: float(getattr(self, name).max()) for name in RESIDUALS}
        worst["primal_feasibility"] = max(worst["primal_feasibility"], self.equality)
        return worst

    def table(self) -> Any:
        """A pandas DataFrame with each variable's point, α, state and four residuals."""
        import pandas as pd

        state = np.array(["zero", "free", "bounded"])[self.state]
        alpha = np.where(self.qp.lower < 0, -self.beta, self.beta) + 0.0
        columns = {"point": self.qp.owner, "alpha": alpha, "state": state}
        return pd.DataFrame(columns | {name: getattr(self, name) for name in RESIDUALS})

    def __repr__(self) -> str:
        if not self.feasible:
            verdict = f"NOT certified: alpha is infeasible by {self.worst()['primal_feasibility']:.1e} of its size;"
        elif self.floor > MEANINGLESS:
            verdict = f"NOT certified: rounding errors reach {self.floor:.1e};"
        else:
            verdict = "Certified:" if self.ok else "NOT certified:"
        limit = f"rounding floor {self.floor:.1e}" if self.floor_binds else f"tolerance {self.tol:g}"
        return f"{verdict} KKT violation {self.violation:.1e} ({limit}), duality gap {self.gap:.1e}"

    def _repr_html_(self) -> str:
        rows = [(name.replace("_", " "), f"{value:.1e}") for name, value in self.worst().items()]
        return html_table(self, rows, ("KKT condition", "largest residual"))


def certify(qp: QP, beta: Array, tol: float, foreign: bool = False, curvature: Array | None = None) -> Certificate:
    """Check β. A `foreign` one may miss its bounds and equalities by an amount that `tol` cannot see.

    `curvature` spares the pass over the kernel when the caller makes that pass for several β at once.
    """
    curvature = qp.curvature(beta) if curvature is None else curvature
    gradient = curvature + qp.linear
    miss, total, _, _, inside = survey(qp, beta)
    allowance = ALLOWANCE * total
    placed = beta
    if foreign:
        unit = qp.unit_at(balance(qp, beta, gradient).multipliers)
        # Moving α by this much in all changes no decision value by more than the tolerance.
        allowance += min(tol * max(unit, 0.0) / (qp.diagonal.max() or 1.0), min(tol, 1e-6) * total)
        placed = _on_bounds(qp, beta, allowance)
        inside = survey(qp, placed).inside
    feasible = bool(miss <= allowance and inside)
    multipliers, intervals, violation, _ = balance(qp, placed, gradient)
    if foreign and violation > tol * qp.unit_at(multipliers):
        multipliers = inexact_multipliers(qp, beta, gradient)
        intervals = np.column_stack([multipliers, multipliers])
    unit, floor = qp.unit_at(multipliers), 0.0
    if not violation <= tol * unit or may_be_meaningless(qp, total, unit):
        floor = _floor(qp, beta)
    if unit <= floor:  # the decision function has no scale of its own left
        unit = floor = max(floor, 1e-300)
    floor = floor / unit if violation > tol * unit or floor > MEANINGLESS * unit else 0.0
    return Certificate(
        qp.without_gram(), beta, placed, curvature, multipliers, intervals, unit, violation / unit, feasible, tol, floor
    )


def _floor(qp: QP, beta: Array) -> float:
    """The equalities pass the rounding of one huge variable on to the others, even if its own kernel row is tiny."""
    terms = (qp.curvature(beta, absolute=True) + np.abs(qp.linear))[qp.lower < qp.upper].max(initial=0)
    return FLOOR * float(max(terms, np.abs(beta).max() * qp.typical_curvature * qp.diagonal.any()))


def may_be_meaningless(qp: QP, total: Any, unit: Any) -> Any:
    """A cheap bound on the floor, which spares nearly every problem a second pass over the kernel."""
    return FLOOR * qp.gram.diagonal.max() * total > MEANINGLESS * unit


def _on_bounds(qp: QP, beta: Array, allowance: float) -> Array:
    """β with the values nearest to a bound put on it, as long as the distances sum to the allowance."""
    nearest = np.where(beta - qp.lower < qp.upper - beta, qp.lower, qp.upper)
    distance = np.abs(beta - nearest)
    order = np.argsort(distance)
    moved = order[np.cumsum(distance[order]) <= allowance]
    placed = beta.copy()
    placed[moved] = nearest[moved]
    return placed
