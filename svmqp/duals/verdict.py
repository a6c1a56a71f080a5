"""What a failed certificate means in the user's terms."""

import math

import numpy as np
import scipy.sparse as sp

from ..kkt import MEANINGLESS, Certificate
from ..problem.formulation import Formulation
from ..solve import Request, solve_one
from ..support.errors import InfeasibleError, NoOptimum, NotSeparableError, PrecisionError, SvmqpError, heaviest
from . import forms

Array = np.ndarray

_CARRIES = 1e-6
"""The share of a ray's largest entry above which another entry is part of it."""


def judge(form: Formulation, kkt: Certificate, stopped: bool) -> None:
    """Return if the result is certified or the user's limit `stopped` it, and otherwise raise."""
    if form.lowering is not None and kkt.floor > kkt.tol:
        _refuse_contradiction(form, kkt)
    if kkt.ok or (stopped and (kkt.violation > 4 * kkt.floor or kkt.floor <= MEANINGLESS)):
        return
    if kkt.floor <= MEANINGLESS:
        cause = f"The KKT violation stalled at {kkt.violation:.2g}, above tol={kkt.tol:g}"
        if not kkt.feasible:
            cause = f"The solver stalled with alpha infeasible by {kkt.worst()['primal_feasibility']:.2g} of its size"
        raise PrecisionError(
            f"{cause}. Scale the features, lower C or loosen tol; if the kernel was declared PSD, test that with "
            "check_kernel."
        )
    raise _meaningless(form, kkt)


def reworded(form: Formulation, error: NoOptimum) -> SvmqpError:
    """The solver's finding that there is no optimum, in terms of the edits, the primal or the constraints."""
    if error.kind == "unbounded":
        return _unbounded(form, None)
    lowering = form.lowering
    weights = None if error.weights is None or lowering is None else error.weights @ lowering.scaling.mix
    if form.edits is not None and form.edits.added:
        return form.edits.contradiction(weights)
    if form.derivation is not None:
        return form.derivation.unbounded(None if weights is None else weights[: len(form.equalities)])
    return error


def refuse_weightless_ray(form: Formulation) -> None:
    """Raise if the dual is unbounded among variables without curvature, where no rounding floor would ever show it."""
    qp = form.qp
    if np.count_nonzero(qp.gram.diagonal) == qp.gram.n or qp.cones is not None:
        return
    loose = np.flatnonzero(np.isinf(qp.upper - qp.lower) & (qp.diagonal == 0))
    slope, box = qp.linear[loose], np.c_[np.isinf(qp.lower[loose]) * -1.0, np.isinf(qp.upper[loose]) * 1.0]
    if not (slope[:, None] * box < 0).any():
        return
    from scipy.optimize import linprog

    A = sp.csr_array(qp.equalities[:, loose])
    best = linprog(slope / np.abs(slope).max(), A_eq=A, b_eq=np.zeros(A.shape[0]), bounds=box)
    if best.status == 0 and slope @ best.x < -1e-12 * np.abs(slope) @ np.abs(best.x):
        raise _unbounded(form, _direction(form, np.bincount(loose, best.x, qp.size)))


def _direction(form: Formulation, beta: Array) -> Array:
    """A direction of β, in the users' variables."""
    return beta * (form.signs if form.lowering is None else form.lowering.scaling.scales)


def _is_hard(form: Formulation) -> bool:
    """Whether a built-in dual allows no slack."""
    return form.derivation is None and form.name != "svdd" and form.parameters.get("C") == math.inf


def _unbounded(form: Formulation, ray: Array | None) -> SvmqpError:
    """The error for a dual that falls without end, along this ray if it is known."""
    own, added = slice(form.n_alpha), slice(form.n_alpha, form.levelled.size)
    size = np.ones(form.qp.size) if ray is None else np.abs(ray)
    carries = size > _CARRIES * size.max()
    if form.bounds_on_f is not None and carries[added].any():
        rows = form.bounds_on_f.per_constraint(size[added])
        named = np.flatnonzero(rows > _CARRIES * rows.max())
        against = ", or the hard margin," if ray is not None and carries[own].any() else ""
        return InfeasibleError(
            f"The constraints on f contradict each other{against} with {form.training.gram.kernel}: no function meets "
            f"number {heaviest(named, rows[named])} together. Widen their bounds, or drop one."
        )
    if form.derivation is not None and carries[own].any() and (ray is not None or form.edits is None):
        return form.derivation.infeasible(ray)
    if _is_hard(form) and ray is not None and carries[own].any():
        return _no_hard_fit(form, size[own])
    return InfeasibleError(
        "The edited dual has no optimum: it falls without end. Bound alpha and the edits' variables."
    )


def _refuse_contradiction(form: Formulation, kkt: Certificate) -> None:
    """Constraints that no f meets show as multipliers that run off, and raise the rounding floor."""
    ray, is_hard = _direction(form, kkt.beta), np.isinf(form.qp.upper - form.qp.lower)
    if form.derivation is not None:
        stated = form.derivation.is_constraint()
        is_hard[: len(stated)] &= stated
    elif not _is_hard(form):
        is_hard[: form.n_alpha] = False
    is_hard[form.levelled.size :] = False
    size = np.abs(kkt.beta)
    hard, soft = size[is_hard].max(initial=0.0), size[~is_hard].max(initial=0.0)
    slope = form.qp.linear * kkt.beta
    # A flat ray shows no contradiction, but in a ν-SVC the bounds act through ρ and have no slope.
    is_sloped = abs(slope.sum()) > 1e-9 * np.abs(slope).sum() or form.normalised
    if is_sloped and hard > soft / _CARRIES and (soft > 0 or kkt.floor > MEANINGLESS):
        raise _unbounded(form, ray)


def _meaningless(form: Formulation, kkt: Certificate) -> SvmqpError:
    if _is_hard(form):
        return _unbounded(form, _direction(form, kkt.beta))
    if form.name == "nu_svc" and form.edits is not None:
        return InfeasibleError(
            f"With these edits the margin ρ at nu={form.parameters['nu']:g} is not positive, so there is no "
            "classifier. Raise nu, weaken the edits, or edit a c_svc instead."
        )
    if form.name == "nu_svc":
        return _nu_too_small(form.plain)
    if form.name == "one_class":
        return InfeasibleError(
            f"With nu={form.parameters['nu']:g} and {form.training.gram.kernel}, the points surround the origin of "
            "feature space, so w = 0 and there is no boundary. Use an RBF kernel, a larger nu, or svdd."
        )
    return PrecisionError(
        f"Rounding errors in the decision values reach {kkt.floor:.2g} of their scale, so float64 can prove nothing: "
        f"α reaches {np.abs(kkt.beta).max():.2g}, kernel values {form.qp.diagonal.max():.2g} and the linear term "
        f"{np.abs(form.qp.linear).max():.2g}. Lower C, or scale and centre the data."
    )


def _no_hard_fit(form: Formulation, alpha: Array) -> InfeasibleError:
    """The error for a hard margin or a hard tube whose α has run off along a ray."""
    training = form.training
    ray = np.bincount(training.rows, form.per_row(alpha).sum(axis=0), training.gram.n)
    ray[ray <= _CARRIES * ray.max()] = 0
    points, kernel = np.flatnonzero(ray), training.gram.kernel
    if form.task == "regression":
        return InfeasibleError(
            f"With {kernel}, no function stays within epsilon={form.parameters['epsilon']:g} of the targets (to "
            f"float64 precision) at points {heaviest(points, ray[points])}. Use a finite C, or a larger epsilon."
        )
    return NotSeparableError(
        f"The classes are not separable with {kernel}: in feature space, their convex hulls meet "
        "(to float64 precision)",
        points,
        ray / ray.sum(),
    )


def _nu_too_small(form: Formulation) -> InfeasibleError:
    """A C-SVC is the ν-SVC with ν = Σα / Cn and margin 1 / C, so a large C finds the least usable ν."""
    data, most = form.training, forms.largest_nu(form.training)
    C = 1e7 / ((form.qp.diagonal.mean() or 1.0) * data.weights.sum() ** 0.5)
    beta = solve_one(forms.c_svc(data, C).qp, Request("smo", 1e-4, time_limit=30)).kkt.beta
    least = float(np.abs(beta).sum() / (C * data.weights.sum()))
    cause = f"nu={form.parameters['nu']:g} is too small for classes that overlap this much: the margin is zero"
    if least >= most * (1 - 1e-4) or not math.isfinite(least):
        return InfeasibleError(f"{cause}, as it is for every nu up to the largest, {most:.4g}. Use another kernel.")
    return InfeasibleError(f"{cause}. The usable range is about ({least:.4g}, {most:.4g}].")
