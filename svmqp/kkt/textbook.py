"""The KKT residuals as an SVM course names them.

The certificate's own fields treat the dual QP as the primal, as QP solvers do. Here the SVM's primal is the primal:
w comes from α, and ξᵢ = 0 unless αᵢ = C.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.sparse as sp

Array = np.ndarray


class Constrained(Protocol):
    """A dual's equalities and its box."""

    @property
    def equalities(self) -> Array | sp.csr_array: ...
    @property
    def totals(self) -> Array: ...
    @property
    def lower(self) -> Array: ...
    @property
    def upper(self) -> Array: ...


@dataclass(frozen=True, eq=False)
class TextbookResiduals:
    """The residuals in the units of α and of f. All but `stationarity` have an entry for each variable."""

    stationarity: float
    """The largest miss of an equality, such as |Σᵢ αᵢyᵢ|."""
    primal_feasibility: Array
    """By how much a point misses its margin with no slack to pay for it."""
    dual_feasibility: Array
    """How far αᵢ lies outside [0, C]."""
    surplus: Array
    """By how much a point clears its margin although its αᵢ is not zero."""
    complementary_slackness: Array
    """αᵢ times that surplus."""

    def worst(self) -> dict[str, float]:
        """The largest residual of each of the four conditions."""
        return {
            "stationarity": self.stationarity,
            "primal_feasibility": float(self.primal_feasibility.max(initial=0.0)),
            "dual_feasibility": float(self.dual_feasibility.max(initial=0.0)),
            "complementary_slackness": float(self.complementary_slackness.max(initial=0.0)),
        }


def textbook_residuals(qp: Constrained, beta: Array, reduced_gradient: Array) -> TextbookResiduals:
    """The residuals at β, whose reduced gradient (for a C-SVC, f(x) − y) has the chosen b in it.

    A variable that can rise from rest is the multiplier of the constraint r ≥ −ξ, and one that can fall is that of
    r ≤ ξ. A box on both sides of zero, as the pinball loss has, stands for both constraints.
    """
    rest = np.clip(0.0, qp.lower, qp.upper)
    above, below = np.maximum(reduced_gradient, 0), np.maximum(-reduced_gradient, 0)
    missed = below * ((qp.upper > rest) & (beta != qp.upper)) + above * ((qp.lower < rest) & (beta != qp.lower))
    # Outside its box a multiplier has the wrong sign, but it still belongs to the constraint that the box names.
    holds_up = np.where(qp.lower < rest, beta > rest, beta != rest)
    holds_down = np.where(qp.upper > rest, beta < rest, beta != rest)
    surplus = above * (holds_up & (qp.upper > rest)) + below * (holds_down & (qp.lower < rest))
    return TextbookResiduals(
        stationarity=float(np.abs(qp.equalities @ beta - qp.totals).max(initial=0.0)),
        primal_feasibility=missed,
        dual_feasibility=np.abs(beta - np.clip(beta, qp.lower, qp.upper)),
        surplus=surplus,
        complementary_slackness=np.abs(beta - rest) * surplus,
    )
