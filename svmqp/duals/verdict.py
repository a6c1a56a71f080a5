"""What a failed certificate means in the user's terms."""

import math

import numpy as np

from ..kkt import MEANINGLESS, Certificate
from ..problem.formulation import Formulation
from ..solve import Request, solve_one
from ..support.errors import InfeasibleError, NoOptimum, NotSeparableError, PrecisionError, SvmqpError
from . import forms


def judge(form: Formulation, kkt: Certificate, stopped: bool) -> None:
    """Return if the result is certified, warn if the user's limit stopped it, and otherwise raise."""
    if form.bounds_on_f is not None and kkt.floor > kkt.tol:
        _refuse_contradiction(form, kkt)
    if kkt.ok:
        return
    if stopped and (kkt.violation > 4 * kkt.floor or kkt.floor <= MEANINGLESS):
        return
    if kkt.floor <= MEANINGLESS:
        raise PrecisionError(
            f"The KKT violation stalled at {kkt.violation:.2g}, above tol={kkt.tol:g}. Scale the features, "
            "lower C or loosen tol; if the kernel was declared PSD, test that with check_kernel."
        )
    raise _meaningless(form, kkt)


def reworded(form: Formulation, error: NoOptimum) -> SvmqpError:
    return error


def refuse_weightless_ray(form: Formulation) -> None:
    """Raise if the dual is unbounded among points with φ(x) = 0, where no rounding floor would ever show it."""
    qp = form.qp
    if qp.gram.diagonal.all():
        return
    loose = np.flatnonzero(np.isinf(qp.upper - qp.lower) & (qp.diagonal == 0))
    if not len(loose):
        return
    from scipy.optimize import linprog

    signs = form.signs[loose]
    A, totals = np.vstack([signs * qp.A[:, loose], np.ones(len(loose))]), np.r_[0 * qp.totals, 1]
    best = linprog(signs * qp.linear[loose], A_eq=A, b_eq=totals)
    if best.status == 0 and best.fun < -1e-12 * np.abs(qp.linear[loose]) @ best.x:
        ray = np.bincount(loose, best.x, qp.size)
        if ray[form.n_alpha :].any():
            raise _contradiction(form, ray, bool(ray[: form.n_alpha].any()))
        raise not_separable(form, ray[: form.n_alpha])


def _meaningless(form: Formulation, kkt: Certificate) -> SvmqpError:
    kernel = form.qp.gram.kernel
    if form.name == "hard_margin":
        return not_separable(form, np.abs(kkt.beta[: form.n_alpha]))
    if form.name == "nu_svc":
        return _nu_too_small(form)
    if form.name == "one_class":
        return InfeasibleError(
            f"With nu={form.parameters['nu']:g} and {kernel}, the points surround the origin of feature space, "
            "so w = 0 and there is no boundary. Use an RBF kernel, a larger nu, or svdd."
        )
    return PrecisionError(
        f"Rounding errors in the decision values reach {kkt.floor:.2g} of their scale, so float64 can prove nothing: "
        f"α reaches {np.abs(kkt.beta).max():.2g}, kernel values {form.qp.diagonal.max():.2g} and the linear term "
        f"{np.abs(form.qp.linear).max():.2g}. Lower C, or scale and centre the data."
    )


def _named(weights: np.ndarray) -> tuple[np.ndarray, str]:
    """The entries that carry a ray, and a short list of the heaviest."""
    points = np.flatnonzero(weights > 1e-6 * weights.max())
    heaviest = np.sort(points[np.argsort(-weights[points], kind="stable")[:10]])
    more = f" and {len(points) - len(heaviest)} more" if len(points) > len(heaviest) else ""
    return points, ", ".join(map(str, heaviest)) + more


def not_separable(form: Formulation, alpha: np.ndarray) -> NotSeparableError:
    """The error for a hard margin whose α has run off along a ray."""
    ray = np.bincount(form.training.rows, alpha, form.training.gram.n)
    points, _ = _named(ray)
    ray[ray < ray[points].min()] = 0
    return NotSeparableError(
        f"The classes are not separable with {form.qp.gram.kernel}: in feature space, their convex hulls meet "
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


def _refuse_contradiction(form: Formulation, kkt: Certificate) -> None:
    """Constraints that no f meets show as multipliers that run off, and raise the rounding floor."""
    size = np.abs(kkt.beta)
    own, added = slice(form.n_alpha), slice(form.n_alpha, None)
    hard = form.name == "hard_margin" and not kkt.ok
    if size[added].max(initial=0.0) > (1e-6 if hard else 1e6) * size[own].max():
        raise _contradiction(form, size, hard)


def _contradiction(form: Formulation, ray: np.ndarray, hard: bool) -> InfeasibleError:
    _, named = _named(form.bounds_on_f.per_constraint(ray[form.n_alpha :]))
    against = ", or the hard margin," if hard else ""
    return InfeasibleError(
        f"The constraints on f contradict each other{against} with {form.qp.gram.kernel}: no function meets "
        f"number {named} together. Widen their bounds, or drop one."
    )
