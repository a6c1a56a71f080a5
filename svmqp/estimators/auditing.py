"""The certificate of a model that another library fitted."""

from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..duals import Dual, forms
from ..duals.multiclass import classifier
from ..duals.training import as_data, weighted, weighted_labels
from ..kernels import Precomputed
from ..kernels.named import named_kernel
from ..kkt import Certificate
from ..models.multiclass import Certificates
from ..models.solution import Solution
from ..solve import Attempt, Outcome
from ..support.checks import Matrix, as_labels, as_vector, as_weights
from ..support.errors import InputError
from .base import KernelMachine

Array = np.ndarray


def audit(model: Any, X: Any, y: Any = None, sample_weight: Any = None, tol: float = 5e-3) -> Any:
    """Certify a fitted SVC, NuSVC, SVR, NuSVR or OneClassSVM against the data that it was fitted on.

    Returns a `Certificate`, or `Certificates` for more than two classes. The violation also covers the
    model's own intercept. The default `tol` leaves room for LIBSVM's 1e-3, which it tests in float32.
    """
    if not hasattr(model, "dual_coef_") or not hasattr(model, "support_"):
        raise InputError(
            f"audit needs a fitted kernel SVM, with dual_coef_ and support_, but got {model!r}; "
            "of a pipeline, pass the last step and its input."
        )
    X, ours = as_data(X), isinstance(model, KernelMachine)
    if X.shape != tuple(model.shape_fit_):
        raise InputError(
            f"X has shape {X.shape}, but the model was fitted on {tuple(model.shape_fit_)}; pass its training data."
        )
    weights = as_weights(sample_weight, X.shape[0])
    if hasattr(model, "classes_"):
        found, fitted = as_labels(y, X.shape[0])[0], model.classes_.tolist()
        if not set(fitted) <= set(found.tolist()) or (
            len(found) > len(fitted) and weights.all() and not model.class_weight
        ):
            raise InputError(
                f"y has the labels {found[:10]}, but the model was fitted on {fitted}; pass the y of its fit."
            )
    kernel = (
        model.kernel_
        if ours
        else named_kernel(model.kernel, getattr(model, "_gamma", model.gamma), model.degree, model.coef0, X)
    )
    coef, b = _dense(model.dual_coef_), np.ravel(model.intercept_)
    if ours:
        dual = copy(model)._dual(X, y, weights)
    elif hasattr(model, "classes_"):
        labels = weighted_labels(y, X.shape[0], weights, dict(zip(model.classes_.tolist(), model.class_weight_)))
        form = partial(forms.nu_svc, nu=model.nu) if "nu" in model.get_params() else partial(forms.c_svc, C=model.C)
        dual, weights = classifier(X, kernel, labels, "ovo", form), labels[2]
    else:
        dual = _unlabelled_dual(model, X, y, kernel, weights)
    support = _support(model, X, weights, ours or isinstance(kernel, Precomputed))
    c = np.zeros((len(coef), X.shape[0]))
    c[:, support] = coef
    if isinstance(dual, Dual):
        return _certify(dual, c[0], b[0], tol)
    sign, place, certificates = (
        1.0 if dual.strategy == "ovr" else -1.0,
        {label: at for at, label in enumerate(dual.classes.tolist())},
        {},
    )
    for problem, (key, part) in enumerate(dual.duals.items()):
        data = part.formulation.training
        which = problem if dual.strategy == "ovr" else np.where(data.y > 0, place[key[0]], place[key[1]] - 1)
        certificates[key] = _certify(part, sign * c[which, data.rows], sign * b[problem], tol)
    return Certificates(certificates)


def _dense(values: Any) -> Array:
    return np.asarray(values.toarray() if sp.issparse(values) else values, dtype=float)


def _unlabelled_dual(model: Any, X: Matrix, y: Any, kernel: Any, weights: Array) -> Dual:
    if hasattr(model, "offset_"):
        return Dual(forms.one_class(weighted(X, kernel, weights, centre=False), model.nu))
    if y is None:
        raise InputError("Auditing a regression needs the targets: audit(model, X, y).")
    data = weighted(X, kernel, weights, as_vector(y, X.shape[0], "y"))
    return Dual(
        forms.nu_svr(data, model.C, model.nu)
        if "nu" in model.get_params()
        else forms.epsilon_svr(data, model.C, model.epsilon)
    )


def _support(model: Any, X: Matrix, weights: Array, unchecked: bool) -> Array:
    """The support vectors' rows. LIBSVM numbers them after dropping the rows of zero weight."""
    support, live = np.asarray(model.support_), np.flatnonzero(weights)
    stored = getattr(model, "support_vectors_", ())
    candidates = (
        [support]
        if isinstance(model, KernelMachine) or support.max(initial=0) >= len(live)
        else [live[support], support]
    )
    if unchecked or not np.prod(np.shape(stored)):
        return candidates[0]
    stored = sp.csr_array(stored, copy=True)
    stored.resize(len(support), X.shape[1])  # scikit-learn-intelex drops empty last columns
    for rows in candidates:
        if abs(sp.csr_array(X[rows]) - stored).max() <= 1e-6 * abs(X[rows]).max():
            return rows
    raise InputError(
        "The model's support vectors are not the rows of X that it names; pass the X and sample_weight of its fit."
    )


def _certify(dual: Dual, c: Array, b: float, tol: float) -> Certificate:
    form, qp = dual.formulation, dual.formulation.qp
    if form.task == "regression":
        alpha, cap = np.array([np.maximum(c, 0), np.maximum(-c, 0)]), qp.upper[: len(c)]
        room = cap - alpha.sum(axis=0)
        if form.name == "nu_svr" and (short := qp.totals[0] - alpha[0].sum()) > 1e-6 * qp.totals[0]:
            alpha += short * room / room.sum()  # with a tube of zero width, α and α* overlap and c hides it
    else:
        alpha = form.signs * c
        if form.normalised:  # LIBSVM stores α / ρ
            alpha *= 2 * qp.totals[0] / (alpha.sum() or 1.0)
    # A library that works in float32 returns its bounds rounded.
    alpha, cap = alpha.ravel(), qp.upper - qp.lower
    kkt = dual.certify(np.where(np.abs(alpha - cap) <= 1e-7 * alpha, cap, alpha), tol)
    solution = Solution(dual, Outcome("audit", kkt, Attempt("", 0, 0.0, kkt, "audit"), []))
    low, high = solution.intercept_interval
    return replace(kkt, violation=max(kkt.violation, max(low - b, b - high) * solution.scale / kkt.unit))
