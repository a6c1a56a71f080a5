"""A small dual with all its numbers written out, as one has them on paper."""

from dataclasses import dataclass

import numpy as np

from ..problem.formulation import Formulation
from ..support.errors import InputError

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class SmallDual:
    """min ½ αᵀQα + qᵀα + constant, with equalities @ α = totals and lower ≤ α ≤ upper. Q includes the `ridge`."""

    Q: Array
    q: Array
    constant: float
    ridge: Array
    equalities: Array
    totals: Array
    lower: Array
    upper: Array

    @staticmethod
    def suits(form: Formulation, most: int) -> bool:
        """Whether the dual is a QP in α alone, with at most so many variables."""
        return form.base is None and not form.qp.cones and form.n_alpha <= most

    @classmethod
    def of(cls, form: Formulation, most: int, what: str = "This", remedy: str = "") -> "SmallDual":
        if not cls.suits(form, most):
            raise InputError(f"{what} takes an unedited quadratic dual of up to {most:,} variables. {remedy}")
        program = form.program
        Q, q, constant = np.diag(program.ridge), program.linear.copy(), program.constant
        for term in program.functions:
            assert term.operator is not None
            points = np.unique(term.weights.indices)
            weights, sums = term.weights[:, points], term.sums(term.offset) if term.offset.any() else term.offset
            Q += weights @ (weights @ term.operator.block(points, points)).T / term.penalty
            q += term.weights @ sums
            constant += float(term.offset @ sums) / 2
        box = program.lower, program.upper
        return cls(Q, q, constant, program.ridge, program.equalities.toarray(), program.totals, *box)

    @property
    def size(self) -> int:
        return len(self.q)

    def slopes(self, alpha: Array, multipliers: Array) -> Array:
        """The Lagrangian's slope in each variable, leaving out the bounds: yᵢf(xᵢ) − 1 for a C-SVC."""
        return self.Q @ alpha + self.q + multipliers @ self.equalities
