"""Rebuilds a model's problem from the data, and certifies the model's α for it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import duals
from ...duals import Dual
from ...duals.multiclass import one_vs_one, one_vs_rest
from ...kernels import RKHSFunction
from ...kkt import Certificate, Certificates
from ...models.model import Model
from ...models.saving.saved import Statement
from ...models.solution import Solution
from ...solve import Attempt, Outcome
from ...support.checks import Matrix
from ...support.errors import InputError
from .inferring import candidates, weights_with_classes
from .subject import Subject, subject_of

Array = np.ndarray


@dataclass(frozen=True)
class Audit:
    """`kkt` judges the model as the optimum of `statement`, whose `inferred` parameters were read off the model."""

    kkt: Certificate | Certificates
    statement: Statement
    inferred: tuple[str, ...]


def audit(
    model: object,
    X: Matrix,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    tol: float = 5e-3,
    **parameters: Any,
) -> Certificate | Certificates:
    """Certify a model against the data that it was trained on, its intercept included.

    `model` is a fitted SVC, NuSVC, SVR, NuSVR or OneClassSVM of scikit-learn's, anything that `save` takes, or a file
    that `load` reads. `parameters`, such as C, nu, epsilon and class_weight, state the problem; by default it is the
    one that the model records, and what it does not record is inferred from its coefficients. The default `tol`
    leaves room for LIBSVM's 1e-3, which it tests in float32.
    """
    return examine(model, X, y, sample_weight, tol, **parameters).kkt


def examine(
    model: object,
    X: Matrix,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    tol: float = 5e-3,
    **parameters: Any,
) -> Audit:
    """`audit`, with the problem that it judged the model by."""
    subject, audits = subject_of(model, X, y, sample_weight), []
    for statement, inferred in candidates(subject, {key: v for key, v in parameters.items() if v is not None}):
        audits.append(Audit(_certificates(subject, statement, inferred, tol), statement, inferred))
        if audits[-1].kkt.ok:
            return audits[-1]
    return audits[0]


def _certificates(
    subject: Subject, statement: Statement, inferred: tuple[str, ...], tol: float
) -> Certificate | Certificates:
    model = subject.model
    options: dict[str, Any] = {key: value for key, value in statement.parameters.items() if key != "class_weight"}
    options |= {"kernel": model.kernel, "sample_weight": weights_with_classes(subject, statement.parameters)}
    data = [subject.X] if model.task == "novelty" else [subject.X, subject.y]
    if statement.formulation == "crammer_singer":
        return _compare_with_crammer_singer(subject, options, tol)
    if isinstance(model, Model):
        dual = getattr(duals, statement.formulation)(*data, **options)
        return _judge(dual, model, subject.rows, subject, inferred, tol)
    labels, certificates = np.asarray(model.classes), {}
    problems = (one_vs_one if model.strategy == "ovo" else one_vs_rest)(subject.X, subject.y, **options).duals
    for problem, (codes, dual) in enumerate(problems.items()):
        own = model.coef[[problem]]
        w, offset = RKHSFunction(model.kernel, model.points[own.indices], own.data), model.offsets[problem]
        part = Model(w, offset, model.task, origin=model.origin)
        named = labels[np.ravel(np.array(codes))].tolist()
        key = tuple(named) if model.strategy == "ovo" else named[0]
        certificates[key] = _judge(dual, part, subject.rows[own.indices], subject, inferred, tol)
    return Certificates(certificates)


def _judge(
    dual: Dual, model: Model, rows: Array, subject: Subject, inferred: tuple[str, ...], tol: float
) -> Certificate:
    """The certificate of one problem, whose violation also covers how far the model is from that α's."""
    training = dual.formulation.training
    projected = subject.native and training.gram.projection is not None and len(training.gram.projection.removed) > 0
    if not projected:
        coef = np.bincount(rows, model.coef, training.gram.n)[training.rows]
        kkt = dual.certify(_alpha(dual, coef), tol)
        solution = Solution(dual, Outcome("audit", kkt, Attempt("", 0, 0.0, kkt, "audit"), []))
    elif inferred:
        raise InputError(f"A projected model's coefficients do not show its {inferred[0]}; give that to the audit.")
    else:  # the projector has hidden α, so the model is compared with the optimum
        solution = dual.solve("smo", tol, exact=True)
        kkt = solution.kkt
    low, high = np.subtract(solution.intercept_interval, solution.intercept)
    shift = model.intercept - float(solution.model.intercepts[0])
    miss = max(low - shift, shift - high)
    if projected or subject.rounded:
        values = model.decision_function(subject.X[training.rows]) - shift
        miss = max(miss, np.abs(values - solution.decision_values)[training.weights > 0].max())
    return replace(kkt, violation=max(kkt.violation, float(miss * solution.scale / kkt.unit)))


def _compare_with_crammer_singer(subject: Subject, options: dict[str, Any], tol: float) -> Certificate:
    """The optimum's certificate, with the model's distance from it as a violation."""
    from ...duals.crammer_singer import crammer_singer  # it loads cvxpy

    solution = crammer_singer(subject.X, subject.y, **options).solve("smo", tol, exact=True)
    optimal = solution.decision_values if subject.model.strategy else np.diff(solution.decision_values)
    miss = np.abs(subject.model.problem_values(subject.X) - optimal)[subject.weights > 0].max()
    return replace(solution.kkt, violation=max(solution.kkt.violation, float(miss / solution.kkt.unit)))


def _alpha(dual: Dual, coef: Array) -> Array:
    """The α that gives each row its coefficient."""
    form, qp = dual.formulation, dual.formulation.qp
    if form.task == "regression":
        alpha, cap = np.array([np.maximum(coef, 0), np.maximum(-coef, 0)]), qp.upper[: len(coef)]
        room = cap - alpha.sum(axis=0)
        if form.name == "nu_svr" and (short := qp.totals[0] - alpha[0].sum()) > 1e-6 * qp.totals[0]:
            alpha += short * room / room.sum()  # with a tube of zero width, α and α* overlap and c hides it
    else:
        alpha = form.signs * coef
        if form.normalised:  # a model holds α / ρ
            alpha *= 2 * qp.totals[0] / (alpha.sum() or 1.0)
    # A library that works in float32 returns its bounds rounded.
    alpha, cap = alpha.ravel(), qp.upper - qp.lower
    return np.where(np.abs(alpha - cap) <= 1e-7 * alpha, cap, alpha)
