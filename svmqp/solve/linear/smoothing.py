"""For few features: Newton's method in z = (w, m), with each loss's kink rounded off over a band that narrows.

In the dual, that is a small ridge centred in each variable's box. β then follows from r = Gw + Aᵀm + linear by a ramp
between its bounds, and at the minimum its violation is no more than the band's width.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg.lapack import dpotrs

from ...compute.jit import jit
from ...compute.simd import clip, dot, each, total
from ...problem.qp import QP
from ...support.checks import Matrix
from ..run import Run

Array = np.ndarray

_NARROWING = 4  # each stage's band is this many times narrower than the last
_NEARBY = 3  # times the last band: a variable that is further from it sits out the stage
_STAGES, _STEPS = 24, 40  # at most; the steps are for each stage
_SAMPLED = 30  # rows for each unknown that the widest band needs; a narrower one needs more in proportion
_DENSE_ENTRIES = 300_000  # up to which sparse rows are faster as a dense array


class _Rows(NamedTuple):
    """The matrix M = [G, Aᵀ], with r = Mz + linear."""

    G: Matrix
    A: Array

    def times(self, z: Array) -> Array:
        return self.G @ z[: self.G.shape[1]] + z[self.G.shape[1] :] @ self.A

    def transposed(self, beta: Array) -> Array:
        return np.concatenate([beta @ self.G, self.A @ beta])

    def part(self, chosen: Array) -> Matrix:
        """Those rows of M."""
        G, sums = self.G[chosen], self.A[:, chosen].T
        if sp.issparse(G) and G.shape[0] * G.shape[1] > _DENSE_ENTRIES:
            return sp.hstack([G, sp.csr_array(sums)], format="csr")
        return np.concatenate([G.toarray() if sp.issparse(G) else G, sums], axis=1)


class _Ramps(NamedTuple):
    """Variables whose β is `centre` − `steepness` r, cut to their bounds."""

    centre: Array
    steepness: Array
    lower: Array
    upper: Array


class _Quadratic(NamedTuple):
    """The part of the primal besides the variables' losses: ½ Σ curvature z² + pull·z."""

    curvature: Array
    pull: Array


class _Point(NamedTuple):
    """z and its r, or a step in both."""

    z: Array
    r: Array


def by_smoothing(qp: QP, G: Matrix, tol: float, run: Run) -> Array | None:
    """β with a violation of about `tol`, or None if Newton's method does not get there."""
    rows = _Rows(G if qp.size == G.shape[0] and (qp.owner == np.arange(qp.size)).all() else G[qp.owner], qp.A)
    d, capped = G.shape[1], np.isfinite(qp.upper - qp.lower)
    whole = _Quadratic(np.repeat([1.0, 0.0], [d, len(qp.totals)]), np.append(np.zeros(d), qp.totals))
    z, width, last_width = np.zeros(len(whole.pull)), 2 * qp.unit.fixed, np.inf
    size = max(_SAMPLED * len(z), 500)
    while size < qp.size / 3:  # a wide band leaves z so rough that a sample of the rows serves
        sample = np.sort(np.random.default_rng(0).choice(qp.size, size, replace=False, shuffle=False))
        M, some, share = rows.part(sample), qp.subset(sample), size / qp.size
        scaled = _Quadratic(share * whole.curvature, share * whole.pull)
        z = _newton(M, _ramps(some, width), scaled, _Point(z, M @ z + some.linear), width / 2, None, run).z
        size, width, last_width = size * _NARROWING, width / _NARROWING, width
    at, band, strayed, crowd = _Point(z, rows.times(z) + qp.linear), None, np.zeros(qp.size, bool), qp.size
    for _ in range(_STAGES):
        # Each variable in the band adds to the duality gap, so a crowded one narrows on past the tolerance.
        is_final = not capped.any() or width <= tol / 1000 or (width <= tol / 2 and crowd <= 4 * len(z) + 50)
        ramps = _ramps(qp, width)
        before, is_near = _beta(ramps, at.r), _is_within(ramps, at.r, _NEARBY * last_width) | strayed
        near = is_near.nonzero()[0]
        rest = whole._replace(pull=whole.pull - rows.transposed(before * ~is_near))
        nearby, guess = _Ramps(*(values[near] for values in ramps)), None if band is None else band[near]
        end = _newton(rows.part(near), nearby, rest, _Point(at.z, at.r[near]), width / 4 * (not is_final), guess, run)
        if run.limit_reached or not np.isfinite(end.z).all():
            return None
        t, step = 1.0, _Point(end.z - at.z, rows.times(end.z) + qp.linear - at.r)
        beta = _beta(ramps, at.r + step.r)
        if (wrong := (beta != before) & ~is_near).any():  # so the step may have overshot
            t, beta = _line_search(ramps, whole, at, step, before)
        elif is_final:
            return beta if end.converged else None
        at, band = _Point(at.z + t * step.z, at.r + t * step.r), (qp.lower < beta) & (beta < qp.upper)
        strayed |= wrong
        if t > 0.5 and not is_final:
            strayed[:] = False
            width, last_width, crowd = width / _NARROWING, width, int(np.count_nonzero(band & capped))
    return None


def _ramps(qp: QP, width: float) -> _Ramps:
    """The ramps for a band of that width."""
    span = qp.upper - qp.lower
    if qp.ridge is None:
        return _Ramps(qp.lower + span / 2, span / width, qp.lower, qp.upper)
    steepness, middle = 1 / (width / span + qp.ridge), np.where(span < np.inf, [qp.lower, qp.upper], 0.0).mean(axis=0)
    return _Ramps(middle * (width / span) * steepness, steepness, qp.lower, qp.upper)


@jit
def _beta(ramps: _Ramps, r: Array) -> Array:
    beta = np.empty(len(r))
    for j in each(len(r)):
        beta[j] = clip(ramps.centre[j] - ramps.steepness[j] * r[j], ramps.lower[j], ramps.upper[j])
    return beta


@jit
def _is_within(ramps: _Ramps, r: Array, reach: float) -> Array:
    """Whether each r is so near to its ramp."""
    is_within = np.empty(len(r), np.bool_)
    for j in each(len(r)):
        beta, spread = ramps.centre[j] - ramps.steepness[j] * r[j], ramps.steepness[j] * reach
        is_within[j] = (beta - spread <= ramps.upper[j]) & (beta + spread >= ramps.lower[j])
    return is_within


class _End(NamedTuple):
    z: Array
    converged: bool


def _newton(
    M: Matrix, ramps: _Ramps, quadratic: _Quadratic, at: _Point, enough: float, guess: Array | None, run: Run
) -> _End:
    """Step until r changes by at most `enough` or, if that is zero, to the minimum.

    The first step takes the variables of `guess` to be in the band, since a narrower band holds mostly the same ones.
    """
    (curvature, pull), steepest = quadratic, ramps.steepness.max(initial=1e-300)
    least = np.diag(curvature + 1e-6 * steepest * (curvature == 0))  # an empty band must not pass for a flat direction
    damping = 1 + 1e-12 * np.eye(len(pull))
    band, hessian, transposed, beta = np.zeros(len(at.r), bool), least, M.T, _beta(ramps, at.r)
    for _ in range(_STEPS):
        if run.limit_reached:
            break
        run.iterations += 1
        before, band = band, (ramps.lower < beta) & (beta < ramps.upper) if guess is None else guess
        if np.count_nonzero(band != before) > np.count_nonzero(band):
            hessian, before = least, np.zeros(len(band), bool)
        for sign, moved in (1, (band > before).nonzero()[0]), (-1, (band < before).nonzero()[0]):
            if len(moved):
                hessian = hessian + sign * _squares(M[moved], ramps.steepness[moved])
        assumed = beta if guess is None else np.where(guess, ramps.centre - ramps.steepness * at.r, beta)
        try:  # numpy's factorisation, since scipy's would wake the threads of a second BLAS
            factor = np.linalg.cholesky(hessian * damping)
        except np.linalg.LinAlgError:
            break
        move = dpotrs(factor.T, transposed @ assumed - curvature * at.z - pull)[0]
        t, beta = _line_search(ramps, quadratic, at, step := _Point(move, M @ move), beta)
        at, reach = _Point(at.z + t * step.z, at.r + t * step.r), max(t, 1) * np.abs(step.r).max(initial=0.0)
        if guess is None and (reach <= enough or reach * steepest <= 1e-9 * np.abs(beta).max(initial=0.0)):
            return _End(at.z, True)
        guess = None
    return _End(at.z, False)


def _squares(rows: Matrix, weights: Array) -> Array:
    """Σ weight × rowᵀ row."""
    scaled = (rows if isinstance(rows, np.ndarray) else rows.toarray()) * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


@jit
def _line_search(ramps: _Ramps, quadratic: _Quadratic, at: _Point, step: _Point, beta: Array) -> tuple[float, Array]:
    """A length at which the primal's slope along the step has nearly vanished, and β there. `beta` is that at `at`."""
    n, offset, curvature = len(beta), 0.0, 0.0
    for k in each(len(at.z)):
        offset += total(step.z[k] * (quadratic.curvature[k] * at.z[k] + quadratic.pull[k]))
        curvature += total(step.z[k] * quadratic.curvature[k] * step.z[k])
    first, r = offset - dot(step.r, 0, beta, 0, n), np.empty(n)
    t, short, short_slope, long, long_slope = 1.0, 0.0, first, np.inf, np.inf
    for tries_left in range(30, -1, -1):
        for j in each(n):
            r[j] = at.r[j] + t * step.r[j]
        beta = _beta(ramps, r)
        slope = offset + t * curvature - dot(step.r, 0, beta, 0, n)
        if abs(slope) <= 0.1 * abs(first) or not first < 0 or not tries_left:
            break
        if slope < 0:
            short, short_slope = t, slope
        else:
            long, long_slope = t, slope
        secant = min(max(short_slope / (short_slope - long_slope), 0.1), 0.9)  # kept clear of the bracket's ends
        t = 3 * t if long == np.inf else short + (long - short) * secant
    return t, beta
