"""Linear constraints on the decision function, stated in the primal and carried into the dual.

lower ≤ Σⱼ rⱼ f(Zⱼ) ≤ upper adds a multiplier μ₋ ≥ 0 for the lower bound and μ₊ ≥ 0 for the upper one. So w gains
(μ₋ − μ₊) Σⱼ rⱼ φ(Zⱼ), the equality gains (μ₋ − μ₊) Σⱼ rⱼ, and the objective gains μ₊·upper − μ₋·lower.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..compute.points import shifted
from ..gram import Gram
from ..kernels import Precomputed
from ..support.checks import EPS
from ..support.errors import InputError
from ..support.items import Data
from . import sparse
from .formulation import Formulation
from .space import Space, with_functionals

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class FunctionBounds:
    """lower ≤ weights @ f(Z) ≤ upper. The dual holds each row divided by Σ|rⱼ|, so residuals keep f's units."""

    gram: Gram
    Z: Data
    weights: sp.csr_array
    lower: Array
    upper: Array

    @cached_property
    def sizes(self) -> Array:
        return abs(self.weights).sum(axis=1)

    @cached_property
    def scaled(self) -> sp.csr_array:
        """The weights, with each row divided by its size."""
        return sp.csr_array(sp.diags_array(1 / self.sizes) @ self.weights)

    @cached_property
    def _functionals(self) -> tuple[Space, sp.csr_array]:
        return with_functionals(self.gram, self.Z, self.scaled.copy())

    @cached_property
    def variables(self) -> tuple[Array, Array]:
        """Each added variable's constraint, and its sign: +1 for a lower bound and −1 for an upper one."""
        below, above = np.flatnonzero(np.isfinite(self.lower)), np.flatnonzero(np.isfinite(self.upper))
        return np.r_[below, above], np.repeat([1.0, -1.0], [len(below), len(above)])

    @cached_property
    def _twins(self) -> tuple[Array, Array]:
        """The variables μ₋ and μ₊ of the constraints that are equalities. μ₋ is free there, and μ₊ is held at zero."""
        row, signs = self.variables
        is_equality = (self.lower == self.upper)[row]
        return np.flatnonzero(is_equality & (signs > 0)), np.flatnonzero(is_equality & (signs < 0))

    def netted(self, mu: Array) -> Array:
        """Multipliers with the same effect, in which each equality's μ₊ is zero."""
        (free, held), mu = self._twins, mu.copy()
        mu[free], mu[held] = mu[free] - mu[held], 0
        return mu

    def per_constraint(self, values: Array) -> Array:
        """The sum of the added variables' values for each constraint."""
        return np.bincount(self.variables[0], values, len(self.lower))

    def prices(self, mu: Array) -> Array:
        """μ₋ − μ₊ for each constraint as the user wrote it."""
        return self.per_constraint(self.variables[1] * mu) / self.sizes

    def terms(self, form: Formulation) -> tuple[Array, Array]:
        """The linear term of ±μ in the stated problem, and its columns in the equalities."""
        row, signs = self.variables
        bound = np.where(signs > 0, self.lower[row], self.upper[row]) / self.sizes[row]
        sums = self.scaled.sum(axis=1)
        sums[np.abs(sums) < 64 * EPS] = 0.0  # weights that cancel leave b out of the constraint
        linear, columns = -bound, np.outer(form.outputs[0].intercept, sums[row])
        if form.normalised:  # f = (Kc + b) / ρ, so the bound multiplies ρ, which is linear in the multipliers
            assert form.qp.unit.forms is not None
            linear, columns = np.zeros(len(row)), columns - np.outer(form.qp.unit.forms[0, 1:], bound)
        if form.self_weight:
            if isinstance(self.gram.kernel, Precomputed):
                raise InputError("Constraints on an SVDD need k(z, z); pass the kernel as a function instead.")
            own = self.gram.kernel.diag(shifted(self.Z, self.gram.origin))
            linear = linear + form.self_weight * (self.scaled @ own)[row]
        return linear, columns

    def on(self, form: Formulation) -> Formulation:
        """An unconstrained formulation with these constraints."""
        if (gram := form.outputs[0].space.gram) is not self.gram:
            return replace(self, gram=gram).on(form)
        (space, weights), (row, signs), (linear, columns) = self._functionals, self.variables, self.terms(form)
        if form.levels is not None:
            linear = linear + form.levels @ columns
        program, (term,), n = form.levelled, form.levelled.quadratics, space.operator.n
        term = term._replace(
            operator=space.operator,
            weights=sparse.stack([term.weights, sparse.rescaled(weights[row], signs)], n),
            offset=np.pad(term.offset, (0, n - len(term.offset))),
        )
        (free, held), lower, upper = self._twins, np.zeros(len(row)), np.full(len(row), np.inf)
        lower[free], upper[held] = -np.inf, 0  # otherwise both could grow together, at no cost
        extended = replace(
            program.with_variables(signs * linear, lower, upper),
            quadratics=(term,),
            equalities=sp.hstack([program.equalities, sp.csr_array(signs * columns)], format="csr"),
        )
        return replace(form.lowered(extended, (form.outputs[0]._replace(space=space),)), bounds_on_f=self)
