"""Where each variable of an answer stands with the KKT conditions, whether or not the answer is optimal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..kkt import Certificate
from ..kkt.textbook import TextbookResiduals, textbook_residuals

Array = np.ndarray

ZERO, FREE, BOUNDED, OUTSIDE = range(4)
CASES = ("zero", "free", "bounded", "outside its bounds")
"""The name of each case. Only an unpolished answer of another solver can have an α outside its bounds."""


@dataclass(frozen=True, eq=False)
class Standing:
    """Each array has an entry for each variable of the certificate's QP."""

    kkt: Certificate

    @cached_property
    def residuals(self) -> TextbookResiduals:
        return textbook_residuals(self.kkt.qp, self.kkt.placed, self.kkt.reduced_gradient)

    @cached_property
    def case(self) -> Array:
        """The place in `CASES`, which α alone decides."""
        return np.where(self.residuals.dual_feasibility > 0, OUTSIDE, self.kkt.state)

    @cached_property
    def miss(self) -> Array:
        """How far f is from what the variable's case demands."""
        return self.residuals.primal_feasibility + self.residuals.surplus

    @cached_property
    def violates(self) -> Array:
        """Whether the variable misses its condition by more than the certificate allows."""
        kkt = self.kkt
        if kkt.ok:
            return np.zeros(len(self.case), bool)
        # The violation is the sum of two misses, so a failed certificate has a variable past half the tolerance.
        return (self.miss > kkt.tol * kkt.unit / 2) | (self.case == OUTSIDE)
