"""The one rule that accepts an answer, and the few figures that say how a certificate came out."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

Figure = TypeVar("Figure", float, np.ndarray)

MEANINGLESS = 0.05
"""A rounding floor above this share of the decision function's unit proves nothing."""

ON_TRUST = "; the kernel was taken on trust to be PSD"


def accepts(feasible: bool | np.ndarray, violation: Figure, tol: float, floor: float) -> bool | np.ndarray:
    """α is feasible, and the violation is within the tolerance or a rounding floor that is low.

    It takes the figures of one problem, or arrays of them.
    """
    return feasible & (floor <= MEANINGLESS) & (violation <= max(tol, floor))


@dataclass(frozen=True, repr=False)
class Verdict:
    """A certificate's scalar figures. It says nothing about any one row, so it is what a pickled estimator keeps."""

    feasible: bool
    violation: float
    tol: float
    floor: float
    unit: float
    objective: float
    primal_objective: float
    infeasibility: float = 0.0
    """If α is infeasible, by what share of its size."""
    psd_on_trust: bool = False

    @property
    def ok(self) -> bool:
        return bool(accepts(self.feasible, self.violation, self.tol, self.floor))

    @property
    def floor_binds(self) -> bool:
        """Whether the verdict rests on the rounding floor rather than on `tol`."""
        return self.ok and self.violation > self.tol

    @property
    def dual_objective(self) -> float:
        return -self.objective

    @property
    def gap(self) -> float:
        return float(relative_gap(self.primal_objective, self.dual_objective))

    @property
    def verdict(self) -> "Verdict":
        return self

    def __repr__(self) -> str:
        if not self.feasible:
            heading = f"NOT certified: alpha is infeasible by {self.infeasibility:.1e} of its size;"
        elif self.floor > MEANINGLESS:
            heading = f"NOT certified: rounding errors reach {self.floor:.1e};"
        else:
            heading = "Certified:" if self.ok else "NOT certified:"
        limit = f"rounding floor {self.floor:.1e}" if self.floor_binds else f"tolerance {self.tol:g}"
        trust = ON_TRUST if self.psd_on_trust else ""
        return f"{heading} KKT violation {self.violation:.1e} ({limit}), duality gap {self.gap:.1e}{trust}"


def relative_gap(primal: Figure, dual: Figure) -> np.ndarray:
    """The duality gap, relative to the larger objective."""
    larger = np.maximum(np.abs(primal), np.abs(dual))
    return np.abs(primal - dual) / np.where(larger > 0, larger, 1.0)
