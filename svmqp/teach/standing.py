"""Where each variable of an answer stands with the KKT conditions, whether or not the answer is optimal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..kkt.textbook import TextbookResiduals, textbook_residuals
from ..models.solution import Solution

Array = np.ndarray

ZERO, FREE, BOUNDED, OUTSIDE, IN_CONE = range(5)
CASES = ("zero", "free", "bounded", "outside its bounds", "in a cone")
"""The name of each case. Only an unpolished answer of another solver can have an α outside its bounds."""


@dataclass(frozen=True, eq=False)
class Standing:
    """Each array has an entry for each of α, and then for each multiplier of a constraint on f."""

    solution: Solution

    @cached_property
    def variables(self) -> Array:
        """The variables, with those that count as on a bound put there."""
        return self.solution.formulation.variables(self.solution.kkt.placed)[: len(self.solution.reading.variables)]

    @cached_property
    def slopes(self) -> Array:
        """The objective's slope in each variable, edits included: yᵢf(xᵢ) − 1 for a C-SVC. A cone has its own rule."""
        program, slopes = self.solution.formulation.levelled, self.solution.reading.edited.residuals
        return np.where(program.in_cone, 0.0, slopes)

    @cached_property
    def residuals(self) -> TextbookResiduals:
        return textbook_residuals(self.solution.formulation.levelled, self.variables, self.slopes)

    def worst(self) -> dict[str, float]:
        """The largest residual of each of the four conditions."""
        kkt = self.solution.kkt
        return kkt.textbook() if kkt.qp.cones else self.residuals.worst()

    @cached_property
    def case(self) -> Array:
        """The place in `CASES`, which α alone decides."""
        outside = self.residuals.dual_feasibility > 1e-12 * np.abs(self.variables).max()  # edits leave some rounding
        case = np.where(outside & (not self.solution.kkt.ok), OUTSIDE, self.solution.reading.state)
        return np.where(self.solution.formulation.levelled.in_cone, IN_CONE, case)

    @cached_property
    def miss(self) -> Array:
        """How far f is from what the variable's case demands."""
        return self.residuals.primal_feasibility + self.residuals.surplus

    @cached_property
    def violates(self) -> Array:
        """Whether the variable misses its condition by more than the certificate allows."""
        kkt = self.solution.kkt
        if kkt.ok:
            return np.zeros(len(self.case), bool)
        # The violation is the sum of two misses, so a failed certificate has a variable past half the tolerance.
        return (self.miss > kkt.tol * kkt.unit / 2) | (self.case == OUTSIDE)
