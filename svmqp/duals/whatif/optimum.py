"""What every what-if starts from: an optimum at rounding level, and how f depends on its variables and multipliers."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ...kkt import Certificate
from ...models.reading import Reading
from ...problem.formulation import Formulation
from ...solve import Iterate, Request
from ...solve.kkt_system import KKTSystem
from ...support.errors import InputError
from ..forms import FORMS, is_built_in
from ..solving import solve_form

Array = np.ndarray

_SHARP = 1e-10
"""The violation below which a solution is taken for the optimum itself."""


def solved(form: Formulation, start: Iterate | None) -> Certificate:
    """The optimum, at rounding level."""
    return solve_form(form, Request("smo", exact=True), start, None).kkt


def reweighted(form: Formulation, weights: Array) -> Formulation:
    """A built-in formulation with other weights on its rows."""
    return FORMS[form.name](replace(form.training, weights=weights), **form.parameters)


def require_no_cones(form: Formulation, what: str) -> None:
    if form.qp.cones:
        raise InputError(
            f"{what} needs a quadratic program, and this dual has {form.qp.cones.describe()}; solve each case instead."
        )


def is_projected(form: Formulation) -> bool:
    projections = [output.space.gram.projection for output in form.outputs]
    return any(each is not None and each.basis is not None for each in projections)


class Optimum:
    """`kkt` may be at any tolerance; it is sharpened first."""

    def __init__(self, form: Formulation, kkt: Certificate) -> None:
        if not kkt.ok:
            raise InputError("This solution is not certified, so it says nothing about other cases; finish the solve.")
        self.form, self.qp, self._given = form, form.qp, kkt

    @cached_property
    def kkt(self) -> Certificate:
        given = self._given
        if given.violation <= max(_SHARP, given.floor) and np.array_equal(given.beta, given.placed):
            return given
        return solved(self.form, Iterate(given.beta, given.multipliers, given.curvature))

    @cached_property
    def reading(self) -> Reading:
        return Reading(self.form, self.kkt)

    @cached_property
    def system(self) -> KKTSystem:
        return KKTSystem(self.qp, self.kkt)

    @cached_property
    def weights(self) -> list[sp.csr_array]:
        """For each function, what a unit of each variable adds to the coefficient of each point."""
        qp, lowering = self.qp, self.form.lowering
        if lowering is None:
            return [sp.csr_array((np.ones(qp.size), qp.owner, np.arange(qp.size + 1)), (qp.size, qp.gram.n))]
        return [term.weights / term.penalty for term in lowering.scaling.quadratics if term.is_function]

    def in_own_equalities(self, stated: Array) -> Array:
        """Totals of the stated equalities as the standard form's, or weights on their multipliers likewise."""
        lowering = self.form.lowering
        return stated if lowering is None else lowering.scaling.mix[:, : len(stated)] @ stated

    @cached_property
    def intercepts(self) -> Array:
        """A row for each function: what a unit of each multiplier adds to its b."""
        return np.array([self.in_own_equalities(output.intercept) for output in self.form.outputs])

    @cached_property
    def totals_per_weight(self) -> Array:
        """What a unit of any row's weight adds to the totals, as in Σα = ν Σ weights."""
        plain, weights = self.form.plain, self.form.training.weights
        if not plain.qp.totals.any() or not is_built_in(plain):
            return np.zeros(len(self.qp.totals))
        return self.in_own_equalities(reweighted(plain, 2 * weights).qp.totals - plain.qp.totals) / weights.sum()
