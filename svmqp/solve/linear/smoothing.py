"""For few features: Newton's method in z = (w, m), with each loss's kink rounded off over a band that narrows.

In the dual, that is a small ridge centred in each variable's box. β then follows from r = Gw + Aᵀm + linear by a ramp
between its bounds, and at the minimum its violation is no more than the band's width.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...problem.qp import QP
from ...support.checks import Matrix
from ..run import Run

Array = np.ndarray

_NARROWING = 4  # each stage's band is this many times narrower than the last
_NEARBY = 3  # times the last band: a variable that is further from it sits out the stage
_STAGES, _STEPS = 18, 40  # at most; the steps are for each stage
_SAMPLED = 12  # rows of the band for each unknown, from which a rough Hessian is estimated


@dataclass(frozen=True, eq=False)
class _Ramps:
    """Variables whose β is `centre` − `steepness` r, cut to their bounds."""

    G: Matrix
    A: Array
    centre: Array
    steepness: Array
    lower: Array
    upper: Array

    def beta(self, r: Array) -> Array:
        return np.minimum(np.maximum(self.centre - self.steepness * r, self.lower), self.upper)

    def times(self, z: Array) -> Array:
        """The change in r for a change in z."""
        w, multipliers = np.split(z, [self.G.shape[1]])
        return self.G @ w + multipliers @ self.A

    def transposed(self, beta: Array) -> Array:
        return np.concatenate([beta @ self.G, self.A @ beta])

    def rows(self, chosen: Array) -> Matrix:
        return self.G.take(chosen, axis=0) if isinstance(self.G, np.ndarray) else self.G[chosen]

    def part(self, chosen: Array) -> "_Ramps":
        ramps = self.centre[chosen], self.steepness[chosen], self.lower[chosen], self.upper[chosen]
        return _Ramps(self.rows(chosen), self.A[:, chosen], *ramps)


class _Unknowns(NamedTuple):
    """For each entry of z: 1 if it belongs to w, the constant in its gradient, and the typical square in its column."""

    in_w: Array
    pull: Array
    sizes: Array


def by_smoothing(qp: QP, G: Matrix, tol: float, run: Run) -> Array | None:
    """β with a violation of about `tol`, or None if Newton's method does not get there."""
    G = G if qp.size == G.shape[0] and (qp.owner == np.arange(qp.size)).all() else G[qp.owner]
    d, sample = G.shape[1], G[:: qp.size // 2000 + 1]
    sizes = np.r_[(sample * sample).sum(axis=0) / np.maximum((sample != 0).sum(axis=0), 1), np.ones(len(qp.totals))]
    in_w, totals = np.repeat([1.0, 0.0], [d, len(qp.totals)]), np.r_[np.zeros(d), qp.totals]
    unknowns = _Unknowns(in_w, totals, np.where(sizes > 0, sizes, np.median(sizes)))
    span, ridge = qp.upper - qp.lower, 0.0 if qp.ridge is None else qp.ridge
    capped, crowd = span < np.inf, qp.size
    middle = np.where(capped, qp.lower, 0.0) / 2 + np.where(capped, qp.upper, 0.0) / 2
    z, r, width, last_width = np.zeros(len(in_w)), qp.linear, 2 * qp.unit.fixed, np.inf
    for _ in range(_STAGES):
        # Each variable in the band adds to the duality gap, so a crowded one narrows on past the tolerance.
        is_final = not capped.any() or width <= tol / 1000 or (width <= tol / 2 and crowd <= 4 * len(z) + 50)
        added = width / span
        whole = _Ramps(G, qp.A, middle * added / (added + ridge), 1 / (added + ridge), qp.lower, qp.upper)
        is_near = qp.room(whole.centre - whole.steepness * r) >= -_NEARBY * last_width * whole.steepness
        part, resting, pull = whole, np.zeros(qp.size, bool), totals
        before = whole.beta(r)
        if is_near.mean() < 0.4:  # otherwise, copying their rows would cost more than it saves
            part, resting = whole.part(np.flatnonzero(is_near)), ~is_near
            pull = totals - whole.transposed(before * resting)
        z, converged = _newton(part, unknowns._replace(pull=pull), z, r[~resting], 0.0 if is_final else width / 4, run)
        r = whole.times(z) + qp.linear
        if not converged and (is_final or run.limit_reached or not np.isfinite(z).all()):
            return None
        beta = whole.beta(r)
        if is_final and np.array_equal(beta[resting], before[resting]):
            return beta
        crowd = int(np.count_nonzero(capped & (qp.room(beta) > 0)))
        width, last_width = width if is_final else width / _NARROWING, width
    return None


def _newton(part: _Ramps, unknowns: _Unknowns, z: Array, r: Array, enough: float, run: Run) -> tuple[Array, bool]:
    """Step until r changes by at most `enough` or, if that is zero, to the minimum. Returns z, and if it got there."""
    (in_w, pull, sizes), steepest = unknowns, part.steepness.max(initial=1e-300)
    for _ in range(_STEPS):
        if run.limit_reached:
            break
        run.iterations += 1
        beta = part.beta(r)
        band = np.flatnonzero((beta > part.lower) & (beta < part.upper))
        every = max(1, len(band) // max(_SAMPLED * len(z), 1000)) if enough else 1
        rows = part.rows(band := band[::every])
        M = np.hstack([rows if isinstance(rows, np.ndarray) else rows.toarray(), part.A[:, band].T])
        M *= np.sqrt(every * part.steepness[band])[:, None]
        hessian = M.T @ M
        # A sample may miss a rare feature, and the band may be empty. Neither must pass for a flat direction.
        unseen = (every - 1 + 1e-6 * (1 - in_w)) * steepest * sizes
        hessian.flat[:: len(z) + 1] += in_w + 1e-12 * hessian.diagonal() + unseen
        gradient = in_w * z + pull - part.transposed(beta)
        step = -np.linalg.solve(hessian, gradient)
        change = part.times(step)
        t = _line_search(part, r, change, step @ (in_w * z + pull), step @ (in_w * step), step @ gradient)
        z, r, reach = z + t * step, r + t * change, max(t, 1) * np.abs(change).max(initial=0.0)
        if reach <= enough or reach * steepest <= 1e-9 * np.abs(beta).max(initial=0.0):
            return z, True
    return z, False


def _line_search(part: _Ramps, r: Array, change: Array, offset: float, curvature: float, first: float) -> float:
    """A length at which the primal's slope along the step, which is `first` at zero, has nearly vanished."""
    t, short, short_slope, long, long_slope = 1.0, 0.0, first, np.inf, np.inf
    for _ in range(30):
        slope = offset + t * curvature - change @ part.beta(r + t * change)
        if abs(slope) <= 0.1 * abs(first) or not first < 0:
            break
        if slope < 0:
            short, short_slope = t, slope
        else:
            long, long_slope = t, slope
        secant = min(max(short_slope / (short_slope - long_slope), 0.1), 0.9)  # kept clear of the bracket's ends
        t = 3 * t if long == np.inf else short + (long - short) * secant
    return t
