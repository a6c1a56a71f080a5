"""Compares a student's cvxpy dual with the true one, by evaluating both at chosen α.

Solving the student's dual would not do: a missing constraint that happens to be slack leaves the optimum as it is.
"""

from collections.abc import Iterator

import cvxpy as cp
import numpy as np
from scipy.optimize import linprog

from ..duals import Dual
from ..support.errors import InputError
from .mark import Fault, Mark
from .notation import subscript
from .numerals import decimal
from .small import SmallDual

Array = np.ndarray

_VARIABLES = 200  # each bound of each variable costs a small linear programme
_PROBES = 8
_CLOSE = 1e-6


def compare_duals(dual: Dual, problem: cp.Problem) -> Mark:
    """The student may minimise or maximise, and may state bounds as constraints or on the variable."""
    small = SmallDual.of(dual.formulation, _VARIABLES, "A comparison of duals", "Use fewer points.")
    size, variables = small.size, problem.variables()
    if [variable.size for variable in variables] != [size]:
        found = ", ".join(f"{variable.name()} of size {variable.size}" for variable in variables) or "none"
        raise InputError(f"Your problem must have one variable, α, of size {size}; its variables are: {found}.")
    if any(parameter.value is None for parameter in problem.parameters()):
        raise InputError("A parameter of your problem has no value; give each one its value first.")
    kept = variables[0].value
    try:
        comparison = _Comparison(dual, small, problem)
        faults = [*comparison.objective_faults(), *comparison.constraint_faults()]
    finally:
        variables[0].save_value(kept)
    return Mark("your problem is not this dual." if faults else "your problem is this dual.", faults)


class _Comparison:
    """The true dual is min ½ αᵀQα + qᵀα with Aα = totals and low ≤ α ≤ high."""

    def __init__(self, dual: Dual, small: SmallDual, problem: cp.Problem) -> None:
        self.problem, self.variable, self.random = problem, problem.variables()[0], np.random.default_rng(0)
        self.Q, self.q, self.A, self.totals = small.Q, small.q, small.equalities, small.totals
        self.low, self.high = small.lower, small.upper
        self.optimum = dual.solve("smo").alpha
        # Without a cap the set is endless, so it is probed out to well beyond the optimum.
        self.reach = 100 * (np.abs(self.optimum).max() or 1.0)
        self.box = np.where(np.isfinite([self.low, self.high]), [self.low, self.high], [[-self.reach], [self.reach]]).T

    def _set(self, alpha: Array) -> Array:
        value = alpha.reshape(self.variable.shape)
        self.variable.save_value(value)  # unlike `value`, this takes an α that the variable's own bounds forbid
        return value

    def _cost(self, alpha: Array) -> float:
        self._set(alpha)
        return float(self.problem.objective.value) * (-1 if isinstance(self.problem.objective, cp.Maximize) else 1)

    def _accepts(self, alpha: Array) -> bool:
        value = self._set(alpha)
        misses = [
            np.abs(self.variable.project(value) - value),
            *(each.violation() for each in self.problem.constraints),
        ]
        return all(np.max(miss) <= _CLOSE * (np.abs(alpha).max() or 1.0) for miss in misses)

    def objective_faults(self) -> Iterator[Fault]:
        """The objectives need agree only where the equalities hold, so the probes start and stay there."""
        base = np.linalg.lstsq(self.A, self.totals)[0]
        steps = self.random.normal(size=(_PROBES, len(self.q))) * self.reach / 100
        steps -= steps @ np.linalg.pinv(self.A) @ self.A
        middle, up, down = self._cost(base), *(np.array([self._cost(base + s * d) for d in steps]) for s in (1, -1))
        curvature, slope = ((steps @ self.Q) * steps).sum(axis=1), steps @ (self.Q @ base + self.q)
        noise = _CLOSE * (np.abs(curvature).max() + np.abs(slope).max())
        terms = {"quadratic": (up + down - 2 * middle, curvature), "linear": ((up - down) / 2, slope)}
        for name, (theirs, true) in terms.items():
            if np.abs(theirs - true).max() <= noise:
                continue
            ratio = theirs @ true / (true @ true or 1.0)
            if np.abs(theirs - ratio * true).max() > noise:
                hint = "Check the labels yᵢyⱼ and the kernel." if name == "quadratic" else "Check its coefficients."
                yield Fault("objective", None, f"The {name} term is not the dual's. {hint}")
            elif abs(ratio + 1) < _CLOSE:
                yield Fault("objective", None, f"The {name} term has the wrong sign.")
            else:
                size = "is missing" if abs(ratio) < _CLOSE else f"is {decimal(ratio, 4)} times the dual's"
                yield Fault("objective", None, f"The {name} term {size}.")

    def constraint_faults(self) -> Iterator[Fault]:
        """Theirs must accept the corners of the true set, and refuse each α that breaks just one true constraint."""
        directions = [*np.eye(len(self.q)), *-np.eye(len(self.q)), *self.random.normal(size=(_PROBES, len(self.q)))]
        corners = [self.optimum, *(self._corner(direction, self.box, self.totals) for direction in directions)]
        if not all(self._accepts(corner) for corner in corners if corner is not None):
            yield Fault("constraints", None, "They forbid an α that the dual allows, so one is wrong or too tight.")
        for row, shift in enumerate(np.eye(len(self.totals)) * np.ptp(self.box, axis=1).max() / 100):
            if any(self._accepts_some(self.box, self.totals + sign * shift) for sign in (1, -1)):
                which = "the equality" if len(self.totals) == 1 else f"equality {row + 1}"
                yield Fault("constraints", None, f"They allow an α that breaks {which}, so it is missing or wrong.")
        for name, bounds, sign in ("below", self.low, -1), ("above", self.high, 1):
            for at in np.flatnonzero(np.isfinite(bounds)).tolist():
                box = self.box.copy()
                box[at] = bounds[at] + sign * (np.ptp(box[at]) or self.reach) / 1000
                if self._accepts_some(box, self.totals):
                    yield Fault("constraints", at, f"They allow α{subscript(at)} {name} its bound.")
                    break

    def _accepts_some(self, box: Array, totals: Array) -> bool:
        alpha = self._corner(np.ones(len(self.q)), box, totals)
        return alpha is not None and self._accepts(alpha)

    def _corner(self, direction: Array, box: Array, totals: Array) -> Array | None:
        size = np.abs(box).max()  # the solver's tolerances are absolute
        found = linprog(direction, A_eq=self.A, b_eq=totals / size, bounds=box / size)
        return size * found.x if found.success else None
