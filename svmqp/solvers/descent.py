"""From a feasible point to a certificate: float32 to search, float64 to prove."""

from dataclasses import replace

import numpy as np

from ..kkt import MEANINGLESS, Certificate, certify
from ..qp import QP
from .driver import Driver, Inner
from .feasible import tidy
from .presolve import Presolved
from .run import Run
from .select import in_play

Array = np.ndarray

ROUGH_TOL = 5e-4
_RETRIES = 4  # proofs in a row that may fail to improve on the best


def search(
    problem: Presolved, beta: Array, inner: Inner, tol: float, run: Run, curvature: Array | None = None
) -> Array:
    """Bring β close to the optimum, in float32 where that pays. A known `curvature` spares a pass."""
    qp = problem.qp
    rough = qp if qp.size <= inner.size or inner.holds_all_free else replace(qp, gram=qp.gram.rough(qp.distinct[0]))
    single = rough.gram is not qp.gram
    beta = beta.copy()
    gradient = (rough.curvature(beta) if curvature is None else curvature) + qp.linear
    driver = Driver(inner, 0.95 * (max(tol, ROUGH_TOL) if single else tol), run, _objective(qp, beta, gradient))
    if curvature is None:
        driver.resolution = float(np.finfo(rough.gram.dtype).eps * np.sqrt(np.square(qp.diagonal * beta).sum()))
    state = driver.descend(rough, beta, gradient, problem.unfold)
    unit = qp.unit_at(state.multipliers)
    if single and state.violation + driver.resolution > tol * unit and not run.limit_reached:
        # Only variables near the margin can still move, so only they need the float64 gradient.
        r = gradient + state.multipliers @ qp.A
        near = in_play(r, beta, qp.lower, qp.upper, 20 * (max(state.violation, 0) + driver.resolution)).nonzero()[0]
        part = qp.restrict(near, beta, qp.curvature_on(near, beta) + qp.linear[near])
        step = np.zeros(len(near))
        Driver(inner, 0.95 * tol, run, driver.objective).descend(
            part, step, part.linear.copy(), lambda step: problem.unfold(_advanced(qp, beta, near, step))
        )
        qp.advance(beta, near, step)
    return beta


def prove(problem: Presolved, beta: Array, inner: Inner, tol: float, run: Run) -> Certificate:
    """Certify β, carrying on from the certificate's own gradient for as long as it fails and that helps."""
    qp, retries, best = problem.qp, 0, np.inf
    while True:
        beta = tidy(qp, beta, 1e-3 * tol * (qp.unit[0, 0] or float(np.abs(beta).max() * qp.diagonal.max())))
        certificate = certify(problem.original, problem.unfold(beta), tol)
        run.report("certificate", certificate.objective, certificate.violation, problem.original.size)
        retries = 0 if certificate.violation < 0.9 * best else retries + 1
        best = min(best, certificate.violation)
        # Within the floor, one more descent usually gains a digit; but at a high floor nothing is gained.
        settled = certificate.ok and (certificate.violation <= max(tol, certificate.floor / 4) or retries)
        hopeless = certificate.floor > max(MEANINGLESS, certificate.violation / 4)
        if settled or hopeless or retries > _RETRIES or run.limit_reached:
            return certificate
        driver = Driver(inner, max(0.9 * tol, certificate.floor / 8), run, certificate.objective)
        driver.descend(qp, beta, certificate.gradient[problem.first].copy(), problem.unfold)


def _advanced(qp: QP, beta: Array, chosen: Array, step: Array) -> Array:
    beta = beta.copy()
    qp.advance(beta, chosen, step)
    return beta


def _objective(qp: QP, beta: Array, gradient: Array) -> float:
    return float((beta * (gradient + qp.linear)).sum() / 2)
