"""Linear constraints on the decision function, stated in the primal and carried into the dual.

lower ≤ Σⱼ rⱼ f(Zⱼ) ≤ upper adds a point ψ = Σⱼ rⱼ φ(Zⱼ) to the Gram matrix, and on it a variable μ₋ ≥ 0
for the lower bound and −μ₊ ≤ 0 for the upper one. So w gains (μ₋ − μ₊) ψ, the equality gains
(μ₋ − μ₊) Σⱼ rⱼ, and the objective gains μ₊·upper − μ₋·lower.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..compute.points import Points, in_layout, shifted, stacked
from ..gram import Gram
from ..gram.extended import ExtendedGram
from ..kernels import Precomputed
from ..kernels.rkhs import as_points
from ..problem.formulation import Formulation, Training
from ..solve import Request, solve_one
from ..support.checks import EPS, Matrix, as_array, as_column, as_labels, as_matrix, as_number, as_rows, as_vector
from ..support.errors import InfeasibleError, InputError
from .forms import FORMS, steady_unit

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class FunctionBounds:
    """lower ≤ weights @ f(Z) ≤ upper. The dual holds each row divided by Σ|rⱼ|, so residuals keep f's units."""

    base: Gram
    Z: Matrix
    weights: Any
    lower: Array
    upper: Array

    @cached_property
    def sizes(self) -> Array:
        return abs(self.weights).sum(axis=1)

    @cached_property
    def gram(self) -> ExtendedGram:
        return ExtendedGram(self.base, self.Z, sp.csr_array(sp.diags_array(1 / self.sizes) @ self.weights))

    @cached_property
    def variables(self) -> tuple[Array, Array]:
        """Each added variable's constraint, and its sign: +1 for a lower bound and −1 for an upper one."""
        below, above = np.flatnonzero(np.isfinite(self.lower)), np.flatnonzero(np.isfinite(self.upper))
        return np.r_[below, above], np.repeat([1.0, -1.0], [len(below), len(above)])

    def per_constraint(self, values: Array) -> Array:
        """The sum of the added variables' values for each constraint."""
        return np.bincount(self.variables[0], values, len(self.lower))

    def prices(self, beta: Array) -> Array:
        """μ₋ − μ₊ for each constraint as the user wrote it."""
        return self.per_constraint(beta) / self.sizes

    def on(self, form: Formulation) -> Formulation:
        """An unconstrained formulation with these constraints."""
        qp, gram, (row, signs) = form.qp, self.gram, self.variables
        bound = np.where(signs > 0, self.lower[row], self.upper[row]) / self.sizes[row]
        sums = gram.weights.sum(axis=1)
        sums[np.abs(sums) < 64 * EPS] = 0.0  # weights that cancel leave b out of the constraint
        columns = np.outer(form.intercept, sums[row])
        if form.normalised:  # f = (Kc + b) / ρ, so the bound multiplies ρ, which is linear in the multipliers
            columns, linear = columns - np.outer(qp.unit[0, 1:], bound), np.zeros(len(row))
        else:
            linear = form.level * sums[row] - bound
        if form.self_weight:
            if isinstance(gram.kernel, Precomputed):
                raise InputError("Constraints on an SVDD need k(z, z); pass the kernel as a function instead.")
            own = gram.kernel.diagonal_of(Points(shifted(self.Z, gram.origin)))
            linear = linear + form.self_weight * (gram.weights @ own)[row]
        extended = replace(
            qp,
            gram=gram,
            unit=steady_unit(form),
            owner=np.r_[qp.owner, self.base.n + row],
            linear=np.r_[qp.linear, linear],
            lower=np.r_[qp.lower, np.where(signs > 0, 0, -np.inf)],
            upper=np.r_[qp.upper, np.where(signs > 0, np.inf, 0)],
            group=np.r_[qp.group, np.full(len(row), len(qp.totals))],
            ridge=None if qp.ridge is None else np.r_[qp.ridge, np.zeros(len(row))],
            coupling=np.hstack([np.zeros((len(qp.totals), qp.size)), columns]) if columns.any() else None,
        )
        return replace(form, qp=extended, signs=np.r_[form.signs, signs], bounds_on_f=self)


def constrain(form: Formulation, Z: Any, weights: Any, lower: Any, upper: Any) -> Formulation:
    """The formulation with more constraints on f."""
    gram = form.training.gram
    Z = as_points(Z, gram.kernel, gram.X.shape[1], "Z").copy()
    if not Z.shape[0]:
        raise InputError("Z has no rows; a constraint on f needs at least one point.")
    weights = sp.csr_array(as_rows(weights, "weights"))
    if weights.shape[1] != Z.shape[0]:
        raise InputError(
            f"weights has {weights.shape[1]} entries a row, but needs {Z.shape[0]}, one for each row of Z."
        )
    if lower is None and upper is None:
        raise InputError("A constraint needs lower=, upper= or both.")
    lower, upper = (_side(lower, -np.inf, weights.shape[0], "lower"), _side(upper, np.inf, weights.shape[0], "upper"))
    empty = abs(weights).sum(axis=1) == 0
    if len(
        bad := np.flatnonzero(
            (lower > upper) | (lower == np.inf) | (upper == -np.inf) | empty & ((lower > 0) | (upper < 0))
        )
    ):
        r = bad[0]
        what = "0 (its weights are all zero)" if empty[r] else "the sum"
        raise InfeasibleError(f"Constraint {r} is contradictory: it asks for {lower[r]:g} ≤ {what} ≤ {upper[r]:g}.")
    if empty.any():  # such a row always holds; it stays, without bounds, so that the prices keep their places
        weights = weights + sp.csr_array(
            (np.ones(empty.sum()), (np.flatnonzero(empty), np.zeros(empty.sum(), int))), weights.shape
        )
        lower, upper = np.where(empty, -np.inf, lower), np.where(empty, np.inf, upper)
    if (old := form.bounds_on_f) is not None:
        Z, weights = stacked(old.Z, Z), sp.block_diag([old.weights, weights], format="csr")
        lower, upper = np.r_[old.lower, lower], np.r_[old.upper, upper]
    return FunctionBounds(gram, Z, weights, lower, upper).on(FORMS[form.name](form.training, **form.parameters))


def _side(bound: Any, absent: float, count: int, name: str) -> Array:
    try:
        values = np.broadcast_to(np.array(absent if bound is None else bound, dtype=float), count).copy()
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number, or {count} of them, one for each row of weights.") from None
    if np.isnan(values).any():
        raise InputError(f"{name} has NaN at row {np.isnan(values).argmax()}; use infinity for no bound.")
    return values


def with_best_multipliers(form: Formulation, beta: Array) -> Array:
    """A user's α, completed by the optimal multipliers. They are what makes an optimal α stationary.

    An α that is optimal only to a tolerance needs slightly different ones, which least squares finds.
    """
    qp, own = form.qp, slice(form.n_alpha)
    best = solve_one(qp, Request("smo", 1e-12)).kkt
    whole, free = np.r_[beta[own], best.beta[form.n_alpha :]], np.flatnonzero(best.state == 1)
    active = free[free >= form.n_alpha]
    if len(active) and np.abs(whole - best.beta).max() <= 1e-3 * np.abs(best.beta).max():
        A, H, weight = qp.A, qp.gram.block(qp.owner[free], qp.owner[active]), qp.typical_curvature
        system = np.block([[H, A[:, free].T], [weight * A[:, active], np.zeros((len(A), len(A)))]])
        r = qp.reduced(qp.curvature(whole) + qp.linear, best.multipliers)
        step = np.linalg.lstsq(system, np.r_[-r[free], weight * (qp.totals - A @ whole)])[0]
        whole[active] = np.clip(whole[active] + step[: len(active)], qp.lower[active], qp.upper[active])
    return whole


def covariance(data: Training, sensitive: Any, bound: float, Z: Any) -> tuple[Any, ...]:
    """|mean((s − mean s) f(z))| ≤ bound. On the training points the means use their weights."""
    share = data.weights if Z is None else np.ones(as_matrix(Z, "Z").shape[0])
    share, bound = share / share.sum(), as_number(bound, "bound", at_least=0)
    s = as_column(sensitive, len(share), "sensitive")
    if s.dtype.kind in "OUS":
        groups, codes = as_labels(sensitive, len(share), "sensitive")
        if isinstance(groups[0], (str, bytes)):
            if len(groups) > 2:
                raise InputError(
                    f"sensitive has {len(groups)} groups; call fair once for each, with sensitive == group."
                )
            s = codes
    s = as_vector(s, len(share), "sensitive")
    s -= s[share.argmax()]  # a constant must give exact zeros, or the rounding of its mean would constrain f
    return data.gram.X[data.rows] if Z is None else Z, share * (s - share @ s), -bound, bound


def monotone(data: Training, feature: int, Z: Any, increasing: bool, step: float | None) -> tuple[Any, ...]:
    """f(z + step·e) − f(z) has one sign. The default step is a hundredth of the feature's range."""
    gram = data.gram
    Z = as_points(Z, gram.kernel, gram.X.shape[1], "Z")
    if isinstance(gram.kernel, Precomputed) or not (isinstance(feature, Integral) and 0 <= feature < Z.shape[1]):
        raise InputError(
            f"feature must be the number of a feature's column, from 0 to {Z.shape[1] - 1}, but got {feature!r}."
        )
    default = np.ptp(in_layout(gram.X[:, [feature]], sparse=False)) / 100 or 1.0
    move = np.zeros(Z.shape[1])
    move[feature] = -as_number(default if step is None else step, "step", above=0)
    identity = sp.eye_array(Z.shape[0]) * (1.0 if increasing else -1.0)
    return stacked(Z, shifted(Z, move)), sp.hstack([-identity, identity]), 0.0, None


def known_values(Z: Any, values: Any, within: float) -> tuple[Any, ...]:
    """|f(zⱼ) − valuesⱼ| ≤ within."""
    count, within = as_matrix(Z, "Z").shape[0], as_number(within, "within", at_least=0)
    values = as_vector(np.full(count, values) if as_array(values, "values").ndim == 0 else values, count, "values")
    return Z, sp.eye_array(count), values - within, values + within
