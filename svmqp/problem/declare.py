"""Derives the cvxpy problems of a `QP`: the dual, and the primal that matches it."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..kernels.check import require_dense_size
from .qp import QP

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class Declaration:
    """A cvxpy problem, with its variable and its constraints by name."""

    problem: cp.Problem
    alpha: Any
    constraints: dict[str, Any]

    def multipliers(self) -> Array | None:
        names = [name for name in self.constraints if name.startswith("equality_")]
        return np.array([float(self.constraints[name].dual_value) for name in names])

    def edited(self, added: dict[str, Any], penalties: tuple[Any, ...]) -> "Declaration":
        """The problem with more constraints and more terms in its objective."""
        constraints = self.constraints | added
        cost = sum(penalties, self.problem.objective.expr)
        return Declaration(cp.Problem(cp.Minimize(cost), list(constraints.values())), self.alpha, constraints)


def declare(qp: QP, signs: Array | None = None, alpha: Any = None, names: tuple[str, ...] = ()) -> Declaration:
    """min ½ αᵀQα + qᵀα under the equalities and the box, where β = signs ∘ α.

    The equalities take `names`, and each one's `dual_value` is its multiplier. The box is "lower" and
    "upper", as constraints rather than as the variable's bounds, for which cvxpy reports no multipliers.
    """
    signs = np.ones(qp.size) if signs is None else signs
    alpha = cp.Variable(qp.size, name="alpha") if alpha is None else alpha
    if alpha.size < qp.size:  # the rest are the multipliers of constraints on f
        alpha = cp.hstack([alpha, cp.Variable(qp.size - alpha.size, name="mu")])
    cost = _quadratic(qp, signs, alpha) / 2
    linear = signs * qp.linear
    if np.all(linear == -1):
        cost = cost - cp.sum(alpha)
    elif linear.any():
        cost = cost + _named(linear, "p") @ alpha
    names = names or tuple(f"equality_{h}" for h in range(len(qp.totals)))
    constraints = {
        name: (cp.sum(alpha) if np.all(row == 1) else _named(row, "y") @ alpha) == total
        for name, row, total in zip(names, signs * qp.A, qp.totals)
        if row.any()
    }
    lower, upper = (np.where(signs > 0, qp.lower, -qp.upper) + 0.0, np.where(signs > 0, qp.upper, -qp.lower) + 0.0)
    for name, bound in ("lower", lower), ("upper", upper):
        if (finite := np.isfinite(bound)).any():
            limit = bound[finite][0] if np.ptp(bound[finite]) == 0 else _named(bound[finite], name)
            part = _chosen(alpha, finite)
            constraints[name] = part >= limit if name == "lower" else part <= limit
    return Declaration(cp.Problem(cp.Minimize(cost), list(constraints.values())), alpha, constraints)


def _named(values: Any, name: str) -> Any:
    """A constant that prints as its name, so that the problem reads like the textbook's."""
    return cp.Constant(values, name=name)


def _chosen(expression: Any, mask: Array) -> Any:
    return expression if mask.all() else expression[np.flatnonzero(mask)]


def _quadratic(qp: QP, signs: Array, alpha: Any) -> Any:
    """cᵀKc and the ridge. `psd_wrap` skips cvxpy's own test, which rounding fails on large PSD matrices."""
    live = (qp.lower < qp.upper) | (qp.lower != 0)
    points, place = np.unique(qp.owner[live], return_inverse=True)
    G, x, s = qp.gram.factor, _chosen(alpha, live), signs[live]
    if G is not None and (G.shape[1] < len(points) or len(points) > 2000):
        cost = cp.sum_squares(_named((G[qp.owner[live]] * s[:, None]).T, "yX") @ x)
    else:
        remedy = "Call solve(), which needs only blocks of it."
        require_dense_size(len(points), "Declaring this problem in cvxpy", remedy)
        if len(points) == len(place):
            K = qp.gram.block(qp.owner[live], qp.owner[live]) * np.outer(s, s)
        else:
            K = qp.gram.block(points, points)
            x = sp.csr_array((s, (place, np.arange(len(place))))) @ x
        cost = cp.quad_form(x, cp.psd_wrap(_named((K + K.T) / 2, "Q" if len(points) == len(place) else "K")))
    return cost if qp.ridge is None else cost + cp.sum_squares(cp.multiply(np.sqrt(qp.ridge), alpha))


def declare_primal(qp: QP, signs: Array, offsets: dict[str, tuple[float, ...]]) -> cp.Problem:
    """min ½‖w‖² + totalsᵀm + Σ capⱼξⱼ with signⱼ(w·φⱼ + Aⱼᵀm + linearⱼ) ≥ −ξⱼ.

    The multipliers m are the sum of the named `offsets`, such as b and ρ, each along its direction.
    For a C-SVC that is the textbook's primal, and its optimum is minus the dual's. φ is the explicit
    map if there is a short one, and otherwise a square root of K. The slacks are variables because
    cvxpy 1.10 gives HiGHS and PIQP wrong bounds for `cp.pos`.
    """
    cap = np.where(signs > 0, qp.upper, -qp.lower)
    live = np.flatnonzero(cap > 0)
    cap, G = cap[live], _features(qp, qp.owner[live])
    w = cp.Variable(G.shape[1], name="w")
    cost, value = cp.sum_squares(w) / 2, G @ w + qp.linear[live]
    for name, direction in offsets.items():
        offset = cp.Variable(name=name)
        value = value + (direction @ qp.A)[live] * offset
        if price := direction @ qp.totals:
            cost = cost + price * offset
    margin, constraints = cp.multiply(signs[live], value), []
    ridge = np.zeros(len(live)) if qp.ridge is None else qp.ridge[live]
    capped, soft = np.isfinite(cap), ridge > 0
    if (capped | soft).any():
        xi = cp.Variable(len(live), name="xi")
        margin = margin + cp.multiply(capped | soft, xi)
        cost += np.where(capped, cap, 0) @ xi
        if soft.any():
            cost += cp.sum_squares(cp.multiply(ridge[soft] ** -0.5, _chosen(xi, soft))) / 2
        constraints.append(xi >= 0)
    return cp.Problem(cp.Minimize(cost), [margin >= 0, *constraints])


def _features(qp: QP, points: Array) -> Any:
    if qp.gram.factor is not None:
        return qp.gram.factor[points]
    distinct, place = np.unique(points, return_inverse=True)
    require_dense_size(len(distinct), "The primal", "Read its value from the certificate, as kkt.primal_objective.")
    eigenvalues, vectors = np.linalg.eigh(qp.gram.block(distinct, distinct))
    kept = eigenvalues >= min(eigenvalues[-1], 1e-15 * eigenvalues[-1])
    return (vectors[:, kept] * np.sqrt(np.maximum(eigenvalues[kept], 0)))[place]
