"""From a feasible point to a certificate: float32 to search, float64 to prove."""

from dataclasses import replace

import numpy as np

from ..gram import Gram
from ..kkt import MEANINGLESS, Certificate, balance, certify
from ..kkt.certificate import FLOOR
from .driver import Driver, Inner
from .feasible import tidy
from .presolve import Presolved
from .run import Run
from .select import in_play

Array = np.ndarray

ROUGH_TOL = 5e-4
"""The tightest tolerance that the float32 search is asked for."""

NEAR = 5  # times the rough answer's error: how close to the margin a variable that may still move is
_TINY = 300  # variables, few enough to be one block whatever an entry costs
_SMALL = 512  # variables, too few for float32 to repay its set-up
_RETRIES = 4  # proofs in a row that may fail to improve on the best


def search(
    problem: Presolved, beta: Array, inner: Inner, tol: float, run: Run, curvature: Array | None = None
) -> Array:
    """Bring β close to the optimum, in float32 where that pays. A known `curvature` spares a pass."""
    qp = problem.qp
    if not beta.any() and qp.size <= _TINY and qp.unit.size == 1 and (qp.upper - qp.lower).max() < np.inf:
        run.report(inner.name, 0.0, balance(qp, beta, qp.linear).violation / qp.unit[0, 0], qp.size)
        step = inner.step(qp, 0.9 * tol * qp.unit[0, 0], run)  # one block: no gradient to keep, so no driver
        return beta.copy() if step is None else step
    return search_on(problem, beta, inner, tol, run, curvature, carried=False)[0]


def search_on(
    problem: Presolved, beta: Array, inner: Inner, tol: float, run: Run, curvature: Array | None, carried: bool
) -> tuple[Array, Array]:
    """`search` by the driver. If the curvature is `carried` along a chain of searches, it is only as good as float32,
    and the one returned with β is kept up to date for the next; otherwise that one may be stale.
    """
    qp, beta, cold = problem.qp, beta.copy(), not beta.any()
    rough = qp if qp.size <= _SMALL or inner.holds_all_free else replace(qp, gram=qp.gram.rough(qp.distinct[0]))
    single = rough.gram is not qp.gram
    gradient = qp.linear + (0.0 if cold else rough.curvature(beta) if curvature is None else curvature)
    aim = max(tol, ROUGH_TOL) if single else tol
    driver = Driver(inner, 0.95 * aim, run, 0.0 if cold else qp.objective(beta, gradient), qp.gram.least_block)
    if cold:
        driver.sketch(rough, beta, gradient, problem.unfold)
    elif curvature is None or carried:
        driver.add_noise(rough, beta)
    state = driver.descend(rough, beta, gradient, problem.unfold, last=not carried)
    error = max(state.violation, 0) + driver.doubt
    unit = qp.unit_at(state.multipliers)
    swamped = driver.stalled and FLOOR * np.abs(beta).sum() * qp.typical_curvature > unit  # for the proof to judge
    if single and error > tol * unit and not swamped and not run.limit_reached:
        near = in_play(qp.reduced(gradient, state.multipliers), beta, qp.lower, qp.upper, NEAR * error).nonzero()[0]
        before = beta.copy()
        _refine(problem, beta, near, rough.gram, driver, 0.95 * tol)
        if carried:
            gradient += rough.response(qp.owner, beta - before)
    return beta, gradient - qp.linear


def _refine(problem: Presolved, beta: Array, near: Array, rough: Gram, earlier: Driver, tol: float) -> None:
    """Go on, in place, from a float64 gradient of the variables near the margin; only they can still move.

    The error of a float32 search is in proportion to its step, so each fresh gradient buys it more digits.
    """
    qp, driver = problem.qp, earlier
    nearby, moved = qp.subset(near), beta
    gradient, running = nearby.linear, np.empty(qp.size)
    for gram in rough, rough, qp.gram:
        gradient = gradient + nearby.response(qp.owner, moved)
        if nearby.ridge is not None:
            gradient += nearby.ridge * moved[near]
        before, driver = beta.copy(), Driver(driver.inner, tol, driver.run, driver.objective, driver.selector.size)
        running[near] = gradient
        state = driver.among(replace(qp, gram=gram), beta, running, problem.unfold, near)[2]
        moved = beta - before
        if state.violation + driver.doubt <= 1.05 * tol * qp.unit_at(state.multipliers) or driver.run.limit_reached:
            return


def prove(problem: Presolved, beta: Array, inner: Inner, tol: float, run: Run) -> Certificate:
    """Certify β, carrying on from the certificate's own gradient for as long as it fails and that helps."""
    qp, retries, best = problem.qp, 0, np.inf
    while True:
        beta = tidy(qp, beta, tol)
        certificate = certify(problem.original, problem.unfold(beta), tol)
        run.report("certificate", certificate.objective, certificate.violation, problem.original.size)
        retries = 0 if certificate.violation < 0.9 * best else retries + 1
        first, best = best == np.inf, min(best, certificate.violation)
        # Within the floor, one more descent usually gains a digit; but at a high floor nothing is gained.
        settled = certificate.ok and (certificate.violation <= max(tol, certificate.floor / 4) or retries)
        hopeless = certificate.floor > max(MEANINGLESS, certificate.violation / 4) or _ran_away(certificate)
        if settled or hopeless or retries > _RETRIES or run.limit_reached:
            return certificate
        driver = Driver(inner, max(0.9 * tol, certificate.floor / 8), run, certificate.objective, qp.gram.least_block)
        gradient = certificate.gradient[problem.first].copy()
        if first and certificate.violation < NEAR * tol:  # a near miss; the next proof checks the other rows
            r = certificate.reduced_gradient[problem.first]
            near = in_play(r, beta, qp.lower, qp.upper, NEAR * certificate.violation * certificate.unit).nonzero()[0]
            if 0 < len(near) < qp.size:
                driver.among(qp, beta, gradient, problem.unfold, near)
                continue
        driver.descend(qp, beta, gradient, problem.unfold)


def _ran_away(certificate: Certificate) -> bool:
    """Whether β is far too large for float64 and yet, to rounding, no worse than zero; then the optimum is as large."""
    if certificate.floor < 1 or certificate.qp.totals.any():
        return False
    return bool(certificate.objective < certificate.floor * certificate.unit * np.abs(certificate.beta).sum())
