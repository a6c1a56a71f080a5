"""`check`: marks a hand-computed α and b, or a student's own cvxpy dual, and says what is wrong with it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..duals import Dual
from ..duals.forms import is_built_in
from ..kkt.textbook import textbook_residuals
from ..models.reading import Reading
from ..models.solution import Solution
from ..support.errors import InputError
from .digits import Claim, Written, read_claim
from .document import when
from .mark import Fault, Mark
from .notation import subscript
from .numerals import decimal
from .small import SmallDual
from .subjects import Subject, one_dual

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
    if hasattr(alpha, "objective") and hasattr(alpha, "constraints"):
        from .own_dual import compare_duals

        if b is not None:
            raise InputError("A cvxpy problem is compared without b; mark its solution with check(dual, alpha, b).")
        return compare_duals(dual, alpha)
    small = SmallDual.of(dual.formulation, _VARIABLES, "Marking", "For this one, use dual.certify(alpha).")
    entries = np.ravel(np.array(getattr(alpha, "value", alpha), dtype=object)).tolist()
    if len(entries) != small.size:
        raise InputError(f"alpha must have {small.size} entries, one for each variable, but has {len(entries)}.")
    marker = _Marker(small, dual, dual.solve("smo", exact=True), read_claim(entries, "alpha", decimals))
    return marker.mark(None if b is None else read_claim([b], "b", decimals))


def _worst(misses: Array) -> int:
    """The first of the largest, so that rounding does not choose between points that miss alike."""
    return int((misses >= (1 - 1e-9) * misses.max()).argmax())


@dataclass(frozen=True, eq=False)
class _Marker:
    small: SmallDual
    dual: Dual
    optimum: Solution
    claim: Claim

    def mark(self, intercept: Claim | None) -> Mark:
        if intercept is not None and not self._has_one_intercept:
            raise InputError("This SVM has no intercept, or several; leave b out.")
        nearest = self._nearest_optimum()
        off = np.abs(nearest - self.claim.values) > self.claim.within
        if off.any():
            faults = list(self._faults(self.claim, intercept))
            return Mark("α is not optimal.", faults or [self._inexact(int(off.argmax()))])
        if intercept is None:
            return Mark("α is optimal, to the digits given.")
        low, high = self.optimum.intercept_interval
        room = intercept.within[0] + 1e-7 * self.optimum.kkt.unit
        if low - room <= intercept.values[0] <= high + room:
            return Mark("α and b are optimal, to the digits given.")
        faults = list(self._faults(Claim(nearest, 0 * nearest), intercept))
        return Mark("α is optimal, but b is not.", faults or [Fault("intercept", None, "b does not fit this α.")])

    @property
    def _has_one_intercept(self) -> bool:
        outputs = self.optimum.formulation.outputs
        return len(outputs) == 1 and bool(outputs[0].intercept.any())

    def _nearest_optimum(self) -> Array:
        """The optimal α that the claim misses by the least, in units of what its digits allow.

        All optima share w, so they differ only on the margin, in directions with no curvature that keep the equalities.
        """
        small, alpha, slopes = self.small, self.optimum.alpha, self.optimum.reading.residuals
        margin = np.flatnonzero((np.abs(slopes) <= 1e-8 * self.optimum.kkt.unit) & (small.lower < small.upper))
        if not len(margin):
            return alpha
        Q, A = small.Q[np.ix_(margin, margin)], small.equalities[:, margin]
        curvatures, directions = np.linalg.eigh(Q + (np.median(Q.diagonal()) or 1.0) * A.T @ A)
        flat = directions[:, curvatures <= 1e-13 * curvatures[-1]]
        if not flat.size:
            return alpha
        from scipy.optimize import linprog

        size = np.abs(alpha).max() or 1.0  # the programme is in units of this
        within = np.maximum(self.claim.within[margin, None] / size, 1e-9)
        miss = (self.claim.values - alpha)[margin] / size
        rows = np.block([[flat, -within], [-flat, -within], [flat, 0 * within], [-flat, 0 * within]])
        limits = np.r_[miss, -miss, (small.upper - alpha)[margin] / size, (alpha - small.lower)[margin] / size]
        finite = np.isfinite(limits)
        best = linprog(np.eye(rows.shape[1])[-1], rows[finite], limits[finite], bounds=(None, None))
        if best.success:
            alpha[margin] += size * flat @ best.x[:-1]
        return np.clip(alpha, small.lower, small.upper)

    def _faults(self, claim: Claim, intercept: Claim | None) -> Iterator[Fault]:
        """The worst failure of each condition, among those that the rounding of the digits cannot explain.

        If it could explain them all, they are reported as they stand, since the answer is known to be wrong.
        """
        small, alpha = self.small, claim.values
        for bound in small.lower, small.upper:  # 0.33 may stand for a cap of 1/3
            alpha = np.where((np.abs(alpha - bound) <= claim.within) & (alpha != 0), bound, alpha)
        multipliers, using = self._multipliers(alpha, intercept)
        slopes, rounding = small.slopes(alpha, multipliers), claim.within * (alpha != 0)
        residuals = textbook_residuals(small, alpha, slopes)
        outside, missed, surplus = residuals.dual_feasibility, residuals.primal_feasibility, residuals.surplus
        blur, imbalance = np.abs(small.Q) @ rounding + (intercept.within[0] if intercept else 0), rounding.sum()
        if not (outside.any() or residuals.stationarity > imbalance or (missed + surplus > blur).any()):
            blur, imbalance = 0 * blur, 0.0
        if outside.any():
            at = _worst(outside)
            words = f"{self._entry(at, alpha)} lies outside [{decimal(small.lower[at])}, {decimal(small.upper[at])}]."
            yield Fault("dual_feasibility", self._point(at), words)
        if residuals.stationarity > imbalance + 1e-9 * np.abs(alpha).sum():
            sums = small.equalities @ alpha
            row = _worst(np.abs(sums - small.totals))
            name = "Σ αᵢyᵢ" if self._is_classifier else "A sum of α that an equality fixes"
            yield Fault(
                "stationarity", None, f"{name} is {decimal(sums[row])}, but must be {decimal(small.totals[row])}."
            )
        for condition, misses in ("primal_feasibility", missed - blur), ("complementary_slackness", surplus - blur):
            if misses.max() > 1e-7 * self.optimum.kkt.unit:
                at = _worst(misses)
                words = f"{using}{self._place(at, slopes[at])}. {self._rule(at, slopes[at])}; "
                words += f"here {self._entry(at, alpha)}."
                yield Fault(condition, self._point(at), words[0].upper() + words[1:])

    def _multipliers(self, alpha: Array, intercept: Claim | None) -> tuple[Array, str]:
        """The equalities' multipliers, from the given b or else from α, and the words that say which b that is."""
        optimum = self.optimum
        multipliers = Reading(optimum.formulation, self.dual.certify(alpha)).multipliers
        if len(multipliers) != 1 or not self._has_one_intercept:
            return multipliers, ""
        centring = optimum.intercept - optimum.reading.multipliers[0]
        if intercept is not None:
            multipliers = intercept.values - centring
        return multipliers, f"With b = {decimal(multipliers[0] + centring, 4)}, "

    @cached_property
    def _is_built_in(self) -> bool:
        return is_built_in(self.optimum.formulation)

    @property
    def _is_classifier(self) -> bool:
        """Whether the constraints are the textbook's yᵢf(xᵢ) ≥ 1 − ξᵢ."""
        return self._is_built_in and self.optimum.formulation.name in ("c_svc", "hard_margin")

    def _point(self, variable: int) -> int:
        return variable % self.optimum.formulation.training.n if self._is_built_in else variable

    def _entry(self, variable: int, alpha: Array) -> str:
        point = self._point(variable)
        return f"α{subscript(point)}{when(point != variable, '*')} = {decimal(alpha[variable])}"

    def _place(self, variable: int, slope: float) -> str:
        if self._is_classifier and not self.small.ridge.any():
            side = "beyond" if slope > 0 else "short of"
            return f"point {variable} has y·f(x) = {decimal(1 + slope, 4)} and lies {side} the margin"
        verb = "clears" if slope > 0 else "misses"
        return f"point {self._point(variable)} {verb} its constraint by {decimal(abs(slope), 3)}"

    def _rule(self, variable: int, slope: float) -> str:
        """What the KKT conditions ask of a variable whose constraint has room to spare, or is missed."""
        bound = self.small.lower[variable] if slope > 0 else self.small.upper[variable]
        if self.small.ridge[variable]:
            return f"That counts the slack that its α implies, so α is too {'large' if slope > 0 else 'small'}"
        return f"Such a point must have α = {decimal(bound)}" if np.isfinite(bound) else "No slack allows that"

    def _inexact(self, variable: int) -> Fault:
        words = f"The conditions nearly hold, but {self._entry(variable, self.claim.values)} is off in its last digit."
        return Fault("digits", self._point(variable), words)
