"""Solvers propose; the certificate decides. It reads no solver status and no cached gradient."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..problem.qp import QP
from ..support.checks import EPS
from ..support.display import html_table
from .balance import Balance, balance, fitted_multipliers
from .survey import ALLOWANCE, survey
from .textbook import textbook_residuals
from .verdict import MEANINGLESS, Figure, Verdict, accepts

if TYPE_CHECKING:
    import pandas as pd

Array = np.ndarray

FLOOR = 4 * EPS
"""The rounding floor, for each unit of max(|K||c| + |p|)."""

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
    added: Mapping[str, Array] = field(default_factory=dict)
    """The multiplier of each constraint that an edit added, by its name."""
    psd_on_trust: bool = False
    """Whether the kernel is PSD by the user's word, of which only a part was tested."""

    @property
    def ok(self) -> bool:
        """α is feasible, and the violation is within the tolerance or a rounding floor that is low."""
        return bool(accepts(self.feasible, self.violation, self.tol, self.floor))

    @cached_property
    def verdict(self) -> Verdict:
        """The scalar figures alone."""
        infeasibility = 0.0 if self.feasible else self.worst()["primal_feasibility"]
        figures = self.violation, self.tol, self.floor, self.unit, self.objective, self.primal_objective
        return Verdict(self.feasible, *figures, infeasibility, self.psd_on_trust)

    @property
    def floor_binds(self) -> bool:
        """Whether the verdict rests on the rounding floor rather than on `tol`."""
        return self.verdict.floor_binds

    @property
    def gap(self) -> float:
        """The duality gap, relative to the larger objective."""
        return self.verdict.gap

    @property
    def gradient(self) -> Array:
        return self.curvature + self.qp.linear

    @cached_property
    def reduced_gradient(self) -> Array:
        """r = gradient + Aᵀm: for a C-SVC, f(x) − y."""
        return self.qp.reduced(self.gradient, self.multipliers)

    @cached_property
    def _boxed_gradient(self) -> Array:
        """r, with each cone variable's entry replaced by its distance from the cone's conditions."""
        if (cones := self.qp.cones) is None:
            return self.reduced_gradient
        r = self.reduced_gradient.copy()
        r[cones.variables] = cones.residual(self.beta, r, self._size, self.unit)
        return r

    @cached_property
    def _size(self) -> float:
        return float(np.abs(self.beta).max()) or 1.0

    @cached_property
    def state(self) -> Array:
        """For each variable: 0 if it is zero, 1 if it is free, 2 if it is at its other bound."""
        return np.where(self.qp.room(self.placed) > 0, 1, 2 * (self.placed != 0))

    @cached_property
    def objective(self) -> float:
        """The value of the dual as a minimisation, as LIBSVM prints it."""
        return float(dual_terms(self.qp, self.beta, self.curvature).sum()) + self.qp.constant

    @property
    def dual_objective(self) -> float:
        """The value of the dual as a maximisation; for a feasible α, at most `primal_objective`."""
        return -self.objective

    @cached_property
    def primal_objective(self) -> float:
        """The primal's value at the w and b of this α.

        Where α has no cap, a missed margin is charged at twice the largest α, an exact penalty.
        """
        terms = primal_terms(self.qp, self.beta, self.curvature, self._boxed_gradient, 2 * self._size)
        return float(terms.sum() + self.multipliers @ self.qp.totals) - self.qp.constant

    @property
    def stationarity(self) -> Array:
        """|∂L/∂α| of free variables, which have no multiplier to absorb it: the distance off the margin."""
        return np.abs(self._boxed_gradient) * (self.state == 1) / self.unit

    @property
    def primal_feasibility(self) -> Array:
        """How far α lies outside its box, as a share of the largest α. See also `equality`."""
        outside = np.maximum(-self.qp.room(self.beta), 0)
        return (outside + _outside_cones(self.qp, self.beta)) / self._size

    @property
    def equality(self) -> float:
        """The largest miss of an equality such as Σαᵢyᵢ = 0, as a share of the largest α."""
        return survey(self.qp, self.beta).miss / self._size

    @property
    def dual_feasibility(self) -> Array:
        """How negative the multiplier of the bound that α sits on is: being on the margin's wrong side."""
        r, rises, falls = self.reduced_gradient, self.placed < self.qp.upper, self.placed > self.qp.lower
        return (np.maximum(-r, 0) * (rises & ~falls) + np.maximum(r, 0) * (falls & ~rises)) / self.unit

    @property
    def complementary_slackness(self) -> Array:
        """A bound's multiplier times α's distance from that bound, as a share of the largest α."""
        r = self._boxed_gradient
        return np.abs(r * (self.beta - _pulled_to(self.qp, r, 2 * self._size))) / (self.unit * self._size)

    def worst(self) -> dict[str, float]:
        """The largest of each residual; primal feasibility includes the equalities."""
        worst = {name: float(getattr(self, name).max()) for name in RESIDUALS}
        worst["primal_feasibility"] = max(worst["primal_feasibility"], self.equality)
        return worst

    def textbook(self) -> dict[str, float]:
        """The four residuals as an SVM course names them, with the SVM's primal as the primal."""
        multipliers = balance(self.qp, self.placed, self.gradient, self.multipliers[self.qp.groups :]).multipliers
        r = self._boxed_gradient if self.qp.cones else self.qp.reduced(self.gradient, multipliers)
        return textbook_residuals(self.qp, self.placed, r).worst()

    def table(self) -> "pd.DataFrame":
        """A pandas DataFrame with each variable's point, α, state and four residuals."""
        import pandas as pd

        state = np.array(["zero", "free", "bounded"])[self.state]
        alpha = np.where((self.qp.lower < 0) & (self.qp.upper <= 0), -self.beta, self.beta) + 0.0
        columns = {"point": self.qp.owner, "alpha": alpha, "state": state}
        return pd.DataFrame(columns | {name: getattr(self, name) for name in RESIDUALS})

    def __repr__(self) -> str:
        return repr(self.verdict)

    def _repr_html_(self) -> str:
        rows = [(name.replace("_", " "), f"{value:.1e}") for name, value in self.worst().items()]
        return html_table(self, rows, ("KKT condition", "largest residual"))


def dual_terms(qp: QP, beta: Array, curvature: Array) -> Array:
    """Each variable's part of the dual's objective."""
    return beta * (curvature / 2 + qp.linear)


def primal_terms(qp: QP, beta: Array, curvature: Array, r: Array, reach: float) -> Array:
    """Each variable's part of ½‖w‖² and of the primal's loss. `reach` stands in for an infinite bound."""
    if qp.ridge is None:
        return beta * curvature / 2 - r * _pulled_to(qp, r, reach)
    pulled_to, r, soft = _pulled_to(qp, r, reach), r - qp.ridge * beta, qp.ridge > 0
    best = np.where(soft, np.clip(-r / np.where(soft, qp.ridge, 1), qp.lower, qp.upper), pulled_to)
    return beta * (curvature - qp.ridge * beta) / 2 - best * (r + qp.ridge * best / 2)


def _pulled_to(qp: QP, r: Array, reach: float) -> Array:
    """The bound that each variable's gradient pulls it towards."""
    bound = np.where(r > 0, qp.lower, qp.upper)
    return np.where(np.isfinite(bound), bound, np.copysign(reach, bound))


def _outside_cones(qp: QP, beta: Array) -> Array | float:
    return 0.0 if qp.cones is None else np.abs(beta - qp.cones.project(beta))


def certify(
    qp: QP,
    beta: Array,
    tol: float,
    foreign: bool = False,
    curvature: Array | None = None,
    multipliers: Array | None = None,
) -> Certificate:
    """Check β. A `foreign` one may miss its bounds and equalities by an amount that `tol` cannot see.

    `curvature` spares the pass over the kernel when the caller makes that pass for several β at once. Of the
    `multipliers`, only those of the general rows are read. They are a witness, which is checked and not trusted.
    """
    curvature = qp.curvature(beta) if curvature is None else curvature
    gradient, prices = curvature + qp.linear, None if multipliers is None else multipliers[qp.groups :]
    found, placed = survey(qp, beta), beta
    allowance, inside = ALLOWANCE * found.total, found.inside
    state = _balance(qp, beta, gradient, prices)
    if foreign:
        # Moving α by this much in all changes no decision value by more than the tolerance.
        unseen = tol * max(qp.unit.at(state.multipliers), 0.0) / (qp.diagonal.max() or 1.0)
        allowance += min(unseen, min(tol, 1e-6) * found.total)
        placed = _on_bounds(qp, beta, allowance)
        inside, state = survey(qp, placed).inside, _balance(qp, placed, gradient, prices)
        if state.violation > tol * qp.unit.at(state.multipliers) and qp.cones is None:
            fitted = fitted_multipliers(qp, beta, gradient) if qp.rows is None or multipliers is None else multipliers
            state = state._replace(multipliers=fitted, intervals=np.column_stack([fitted, fitted]))
    feasible = bool(inside and found.miss <= allowance)
    if qp.cones is not None:
        feasible &= bool(np.max(_outside_cones(qp, beta)) <= allowance)
    violation, unit, floor = state.violation, qp.unit.at(state.multipliers), 0.0
    level = float(np.abs(state.multipliers).max(initial=0.0))
    if not violation <= tol * unit or may_be_meaningless(qp, found.total, level, unit):
        floor = _floor(qp, beta, curvature, state.multipliers)
    if unit <= floor:  # the decision function has no scale of its own left
        unit = floor = max(floor, 1e-300)
    floor = floor / unit if violation > tol * unit or floor > MEANINGLESS * unit else 0.0
    figures = state.multipliers, state.intervals, unit, violation / unit, feasible, tol, floor
    if on_trust := qp.gram.psd_on_trust:
        qp.gram.test_psd(np.unique(qp.owner[placed != 0]))
    return Certificate(qp.without_gram(), beta, placed, curvature, *figures, psd_on_trust=on_trust)


def _balance(qp: QP, beta: Array, gradient: Array, prices: Array | None) -> Balance:
    """`balance`, in which the cones' variables answer to their cones and not to a box."""
    if qp.cones is None:
        return balance(qp, beta, gradient, prices)
    prices = fitted_multipliers(qp, beta, gradient)[qp.groups :] if prices is None else prices
    in_cone = np.isin(np.arange(qp.size), qp.cones.variables)
    held = replace(qp, lower=np.where(in_cone, beta, qp.lower), upper=np.where(in_cone, beta, qp.upper))
    state = balance(held, beta, gradient, prices)
    r, unit = qp.reduced(gradient, state.multipliers), abs(qp.unit.at(state.multipliers)) or 1.0
    residual = np.max(qp.cones.residual(beta, r, np.abs(beta).max(), unit), initial=state.violation)
    return state._replace(violation=float(np.nan_to_num(residual, nan=np.inf)))


def _floor(qp: QP, beta: Array, curvature: Array, multipliers: Array) -> float:
    """The rounding error of the gradient's entries that can matter.

    A target counts only as far as f reaches it: one far beyond holds its variable on a bound however it is rounded.
    The equalities pass the rounding of one huge variable on to the others, even if its own kernel row is tiny.
    """
    terms = qp.curvature(beta, absolute=True)
    terms += np.minimum(np.abs(qp.linear), 2 * np.abs(qp.reduced(curvature, multipliers)))
    if qp.rows is not None:
        terms += np.abs(multipliers[qp.groups :]) @ abs(qp.rows)
    passed_on = np.abs(beta).max() * qp.typical_curvature * qp.diagonal.any()
    return FLOOR * float(max(terms[qp.lower < qp.upper].max(initial=0), passed_on))


def may_be_meaningless(qp: QP, total: Figure, level: Figure, unit: Figure) -> bool | Array:
    """A cheap bound on the floor from Σ|β| and max |m|, which spares most problems a second pass over the kernel."""
    return FLOOR * (qp.gram.diagonal.max() * total + 2 * level) > MEANINGLESS * unit


def _on_bounds(qp: QP, beta: Array, allowance: float) -> Array:
    """β with the values nearest to a bound put on it, as long as the distances sum to the allowance."""
    distance, chosen = np.abs(qp.room(beta)), np.empty(qp.size, bool)
    order = np.argsort(distance)
    chosen[order] = np.cumsum(distance[order]) <= allowance
    return qp.snapped(beta, chosen)
