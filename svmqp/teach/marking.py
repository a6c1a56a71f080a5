"""`check`: marks a hand-computed α and b, or a student's own cvxpy dual, and says what is wrong with it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..duals import Dual
from ..kkt.textbook import textbook_residuals
from ..models.solution import Solution
from ..problem.qp import QP
from ..support.errors import InputError
from .digits import Claim, Written, read_claim
from .document import when
from .mark import Fault, Mark
from .notation import subscript
from .numerals import decimal
from .subjects import Subject, is_built_in, one_dual

if TYPE_CHECKING:
    import cvxpy as cp

Array = np.ndarray

_VARIABLES = 2000  # past which the set of optimal α takes too long to find


def check(
    dual: Subject, alpha: "Iterable[Written] | cp.Problem", b: Written | None = None, *, decimals: int | None = None
) -> Mark:
    """Mark α, and b if given, to the digits that they are written to, or else to so many `decimals`.

    Every optimal α and b is accepted. In place of α, a `cvxpy.Problem` in one variable is compared with the true dual.
    """
    dual = one_dual(dual, "Marking")
    form = dual.formulation
    if dual.is_edited or form.qp.size > min(form.n_alpha, _VARIABLES):
        raise InputError(
            f"check marks an unedited dual of up to {_VARIABLES:,} variables. For this one, use dual.certify(alpha)."
        )
    if hasattr(alpha, "objective") and hasattr(alpha, "constraints"):
        from .own_dual import compare_duals

        if b is not None:
            raise InputError("A cvxpy problem is compared without b; mark its solution with check(dual, alpha, b).")
        return compare_duals(dual, alpha)
    entries = np.ravel(np.array(getattr(alpha, "value", alpha), dtype=object)).tolist()
    if len(entries) != form.n_alpha:
        raise InputError(f"alpha must have {form.n_alpha} entries, one for each variable, but has {len(entries)}.")
    return _Marker(dual, dual.solve("smo", exact=True), read_claim(entries, "alpha", decimals)).mark(b, decimals)


def _worst(misses: Array) -> int:
    """The first of the largest, so that rounding does not choose between points that miss alike."""
    return int((misses >= (1 - 1e-9) * misses.max()).argmax())


@dataclass(frozen=True, eq=False)
class _Marker:
    dual: Dual
    optimum: Solution
    claim: Claim

    @property
    def qp(self) -> QP:
        return self.dual.formulation.qp

    def mark(self, b: Written | None, decimals: int | None) -> Mark:
        if b is not None and not len(self.qp.totals):
            raise InputError("This SVM has no intercept; leave b out.")
        intercept = None if b is None else read_claim([b], "b", decimals)
        given = self.dual.formulation.signs * self.claim.values
        nearest = self._nearest_optimum(given)
        off = np.abs(nearest - given) > self.claim.within
        if off.any():
            faults = list(self._faults(given, self.claim.within, intercept))
            return Mark("α is not optimal.", faults or [self._inexact(int(off.argmax()))])
        if intercept is None:
            return Mark("α is optimal, to the digits given.")
        low, high = self.optimum.intercept_interval
        room = intercept.within[0] + 1e-7 * self.optimum.kkt.unit
        if low - room <= intercept.values[0] <= high + room:
            return Mark("α and b are optimal, to the digits given.")
        faults = list(self._faults(nearest, 0 * nearest, intercept))
        return Mark("α is optimal, but b is not.", faults or [Fault("intercept", None, "b does not fit this α.")])

    def _nearest_optimum(self, given: Array) -> Array:
        """The optimal β that the claim misses by the least, in units of what its digits allow.

        All optima share w, so they differ only on the margin, in directions with no curvature that keep the equalities.
        """
        qp, kkt = self.qp, self.optimum.kkt
        margin = np.flatnonzero((np.abs(kkt.reduced_gradient) <= 1e-8 * kkt.unit) & (qp.lower < qp.upper))
        if not len(margin):
            return kkt.beta
        H, A = qp.hessian()[np.ix_(margin, margin)], qp.A @ np.eye(qp.size)[:, margin]
        curvatures, directions = np.linalg.eigh(H + (np.median(H.diagonal()) or 1.0) * A.T @ A)
        flat = directions[:, curvatures <= 1e-13 * curvatures[-1]]
        if not flat.size:
            return kkt.beta
        from scipy.optimize import linprog

        size = np.abs(kkt.beta).max() or 1.0  # the programme is in units of this
        within = np.maximum(self.claim.within[margin, None] / size, 1e-9)
        miss = (given - kkt.beta)[margin] / size
        rows = np.block([[flat, -within], [-flat, -within], [flat, 0 * within], [-flat, 0 * within]])
        limits = np.r_[miss, -miss, (qp.upper - kkt.beta)[margin] / size, (kkt.beta - qp.lower)[margin] / size]
        finite = np.isfinite(limits)
        best = linprog(np.eye(rows.shape[1])[-1], rows[finite], limits[finite], bounds=(None, None))
        nearest = kkt.beta.copy()
        if best.success:
            nearest[margin] += size * flat @ best.x[:-1]
        return np.clip(nearest, qp.lower, qp.upper)

    def _faults(self, beta: Array, within: Array, intercept: Claim | None) -> Iterator[Fault]:
        """The worst failure of each condition, among those that the rounding of the digits cannot explain.

        If it could explain them all, they are reported as they stand, since the answer is known to be wrong.
        """
        qp, form, unit = self.qp, self.dual.formulation, self.optimum.kkt.unit
        for bound in qp.lower, qp.upper:  # 0.33 may stand for a cap of 1/3
            beta = np.where((np.abs(beta - bound) <= within) & (beta != 0), bound, beta)
        kkt = self.dual.certify(form.signs * beta)
        multipliers, b_within = kkt.multipliers, 0.0
        if intercept is not None and len(qp.totals) == 1:
            multipliers = intercept.values + self.optimum.kkt.multipliers - self.optimum.intercept
            b_within = intercept.within[0]
        r = qp.reduced(kkt.gradient, multipliers)
        residuals = textbook_residuals(qp, beta, r)
        outside, missed, surplus = residuals.dual_feasibility, residuals.primal_feasibility, residuals.surplus
        blur = np.abs(qp.hessian()) @ (within * (beta != 0)) + b_within
        excused = {"stationarity": within[beta != 0].sum(), "margins": blur}
        if not (outside.any() or residuals.stationarity > excused["stationarity"] or (missed + surplus > blur).any()):
            excused = {"stationarity": 0.0, "margins": 0 * blur}
        if outside.any():
            at = _worst(outside)
            low, high = sorted(form.signs[at] * np.array([qp.lower[at], qp.upper[at]]))
            words = f"{self._alpha(at, beta)} lies outside [{decimal(low)}, {decimal(high)}]."
            yield Fault("dual_feasibility", self._point(at), words)
        if residuals.stationarity > excused["stationarity"] + 1e-9 * np.abs(beta).sum():
            misses = qp.A @ beta - qp.totals
            row = int(np.abs(misses).argmax())
            total = "Σ αᵢyᵢ" if self._is_classifier else "A sum of α that an equality fixes"
            words = f"{total} is {decimal(misses[row] + qp.totals[row])}, but must be {decimal(qp.totals[row])}."
            yield Fault("stationarity", None, words)
        using = f"With b = {decimal(self._b(multipliers), 4)}, " if len(multipliers) == 1 else ""
        if (beyond := missed - excused["margins"]).max() > 1e-7 * unit:
            at = _worst(beyond)
            words = f"{using}{self._place(at, r)}. {self._slack_rule(at)}; here {self._alpha(at, beta)}."
            yield Fault("primal_feasibility", self._point(at), words[0].upper() + words[1:])
        if (beyond := surplus - excused["margins"]).max() > 1e-7 * unit:
            at = _worst(beyond)
            words = f"{using}{self._place(at, r)}. Such a point must have α = 0; here {self._alpha(at, beta)}."
            yield Fault("complementary_slackness", self._point(at), words[0].upper() + words[1:])

    def _b(self, multipliers: Array) -> float:
        """The intercept that goes with the equality's multiplier, in the features as they were given."""
        return float(multipliers[0] - self.optimum.kkt.multipliers[0] + self.optimum.intercept)

    @property
    def _is_classifier(self) -> bool:
        """Whether the constraints are the textbook's yᵢf(xᵢ) ≥ 1 − ξᵢ."""
        form = self.dual.formulation
        return form.name in ("c_svc", "hard_margin") and is_built_in(form)

    def _point(self, variable: int) -> int:
        form = self.dual.formulation
        return variable % form.training.n if is_built_in(form) else variable

    def _alpha(self, variable: int, beta: Array) -> str:
        star = when(self._point(variable) != variable, "*")
        value = self.dual.formulation.signs[variable] * beta[variable]
        return f"α{subscript(self._point(variable))}{star} = {decimal(value)}"

    def _place(self, variable: int, r: Array) -> str:
        surplus = self.dual.formulation.signs[variable] * r[variable]
        if self._is_classifier and self.qp.ridge is None:
            side = "beyond" if surplus > 0 else "short of"
            return f"point {variable} has y·f(x) = {decimal(1 + surplus, 4)} and lies {side} the margin"
        verb = "clears" if surplus > 0 else "misses"
        return f"point {self._point(variable)} {verb} its constraint by {decimal(abs(surplus), 3)}"

    def _slack_rule(self, variable: int) -> str:
        cap = self.qp.upper[variable] - self.qp.lower[variable]
        if self.qp.ridge is not None:
            return "Its slack must grow with its α to cover that"
        return f"Such a point must have α at its cap, {decimal(cap)}" if cap < np.inf else "No slack allows that"

    def _inexact(self, variable: int) -> Fault:
        given = self.dual.formulation.signs * self.claim.values
        words = f"The conditions nearly hold, but {self._alpha(variable, given)} is not right to its last digit."
        return Fault("digits", self._point(variable), words)
