"""Constraints and penalties on α, lowered into the dual itself.

Each row ℓ of an edit gets a helper variable s and an equality that ties the two, and s takes the row's bound or cost.
Substitution then removes what it can, so a cap on α stays a bound and a diagonal penalty a ridge.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..support.errors import InfeasibleError, InputError, NoOptimum
from . import sparse
from .cones import Cones
from .formulation import Formulation
from .function import Norm, Values
from .functionals import Explicit
from .parse import Source, Statement
from .program import Program, Quadratic
from .reduce import Reduction, reduce
from .rows import Extraction, Extractor, Rows
from .wording import not_convex

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class Edits:
    """The cvxpy constraints `added` on the variable `alpha`, by name, and the `penalties` on it."""

    alpha: cp.Variable
    added: Mapping[str, cp.Constraint] = field(default_factory=dict)
    penalties: tuple[cp.Expression, ...] = ()

    def with_constraints(self, unnamed: Iterable[object], named: Mapping[str, object], taken: set[str]) -> "Edits":
        """More constraints, whose names must not be `taken`. A list counts as its members."""
        flat = [each for item in unnamed for each in (item if isinstance(item, (list, tuple)) else [item])]
        new = {f"added_{len(self.added) + i}": constraint for i, constraint in enumerate(flat)} | dict(named)
        for name, constraint in new.items():
            if name in self.added or name in taken:
                raise InputError(f"The dual already has a constraint named {name!r}; choose another name.")
            if not isinstance(constraint, cp.Constraint):
                raise InputError(
                    f"subject_to takes cvxpy constraints such as cp.sum(dual.alpha) <= 5, but got {constraint!r}."
                )
            self._require_usable(constraint, constraint.is_dcp())
        return replace(self, added={**self.added, **new})

    def with_penalty(self, term: object) -> "Edits":
        """One more convex scalar term."""
        if not isinstance(term, cp.Expression) or term.size != 1:
            raise InputError(
                f"penalized takes one scalar cvxpy term such as cp.sum_squares(dual.alpha), but got {term!r}."
            )
        self._require_usable(term, term.is_convex())
        return replace(self, penalties=(*self.penalties, cp.sum(term)))

    def _require_usable(self, edit: Source, is_convex: bool) -> None:
        if not is_convex:
            raise InputError(not_convex(edit))
        for variable in edit.variables():
            if variable.attributes["integer"] or variable.attributes["boolean"]:
                raise InputError(f"{variable} is an integer variable, which makes the dual non-convex; relax it.")
            if variable.name() == "alpha" and variable is not self.alpha:
                raise InputError(
                    "This edit uses another dual's alpha; write it with the alpha of the dual that you edit."
                )
            if isinstance(variable, (Values, Norm)):
                raise InputError("An edit of the dual cannot hold f; put this term or constraint in the Primal.")

    @cached_property
    def statement(self) -> Statement:
        return Statement(sum(self.penalties, cp.Constant(0.0)), list(self.added.values()))

    @cached_property
    def _extractor(self) -> Extractor:
        return Extractor(self.statement, dualised=False)

    def on(self, form: Formulation, values: Mapping[int, Array]) -> Formulation:
        """The formulation with these edits, at the given values of their Parameters."""
        if self.alpha.size != form.n_alpha:
            raise InputError(
                f"At these parameters the dual has {form.n_alpha:,} variables, but its edits were written for "
                f"{self.alpha.size:,}; edit it anew."
            )
        extraction, program = self._extractor.at(values), form.levelled
        rows, own = extraction.rows, extraction.rows.columns(self.alpha)
        rows = _without_edges(rows, program, own)
        extraction = replace(extraction, rows=rows)
        uses = sum((abs(form.G).sum(axis=0) for form in rows.forms), abs(rows.G).sum(axis=0) + np.abs(rows.cost))
        helpers = np.setdiff1d(np.flatnonzero(uses), own)
        variables = np.concatenate([np.arange(len(own)), program.size + np.arange(len(helpers))])
        placing = sparse.matrix(
            1.0, np.concatenate([own, helpers]), variables, (len(uses), program.size + len(helpers))
        )
        whole, tied = _extended(program, rows, placing)
        try:
            reduction = reduce(whole, program.size, np.arange(len(whole.totals)) < len(program.totals))
        except NoOptimum as error:
            raise contradiction(self.added, rows, tied, error.weights) from None
        lowered = LoweredEdits(self.added, extraction, reduction, placing, tied)
        try:
            return replace(form.lowered(program, form.outputs, lowered), parameter_values=values)
        except NoOptimum as error:
            raise lowered.contradiction(error.weights) from None


def _without_edges(rows: Rows, program: Program, own: Array) -> Rows:
    """The rows, with inequalities in place of each exponential cone that α's own box holds on its edge.

    An entropy has an infinite slope at an α that is fixed at zero, so no multiplier could prove the optimum there.
    On that edge, where its second entry is 0, the cone is x ≤ 0 and z ≥ 0. `own` are the columns of α.
    """
    if not rows.cones:
        return rows
    varies = np.ones(len(rows.cost))
    varies[own] = (program.lower[: len(own)] != 0) | (program.upper[: len(own)] != 0)
    of_an_atom = np.array([isinstance(part.source, cp.Expression) for part in rows.parts])[rows.family]
    is_zero = (abs(rows.G) @ varies == 0) & (rows.h == 0) & of_an_atom
    families, signs, lower = [], np.ones(len(rows.h)), rows.lower.copy()
    for family in rows.cones.families:
        if family.kind == "exponential":
            on_edge = is_zero[family.variables[:, 1]]
            x, y, z = family.variables[on_edge].T
            signs[x], signs[y], lower[x], lower[y], lower[z] = -1, 0, 0, 0, 0
            family = replace(family, variables=family.variables[~on_edge], exponents=family.exponents[~on_edge])
        families += [family] if len(family.variables) else []
    return replace(rows, G=sparse.rescaled(rows.G, signs), h=signs * rows.h, lower=lower, cones=Cones(tuple(families)))


class Helpers(NamedTuple):
    """A new variable for each of some rows, with its coefficient in that row's equality, its costs and its bounds."""

    rows: Array
    coefficient: float
    linear: Array | float = 0.0
    lower: Array | float = -np.inf
    upper: Array | float = np.inf
    ridge: Array | float = 0.0


def _extended(program: Program, rows: Rows, placing: sp.csr_array) -> tuple[Program, Array]:
    """The program with the edits' rows, and the rows that became equalities. `placing` takes variables to columns."""
    G, h, width = sp.csr_array(rows.G @ placing), rows.h, placing.shape[1]
    free = np.full(width - program.size, np.inf)
    program = program.with_variables(np.zeros(len(free)), -free, free)
    is_squared = (rows.ridge > 0) & (rows.lower < rows.upper)
    # The square of a sum goes into the Hessian, which costs less than an equality.
    is_wide = is_squared & (rows.upper == np.inf) & (np.diff(G.indptr) > 1)
    terms = [
        Quadratic(Explicit(P), sp.csr_array((F @ placing).T), offset, is_function=False) for F, offset, P in rows.forms
    ]
    if is_wide.any():
        roots, wide = rows.ridge[is_wide] ** -0.5, G[np.flatnonzero(is_wide)]
        terms.append(
            Quadratic(None, sp.csr_array(sparse.rescaled(wide, roots).T), roots * h[is_wide], is_function=False)
        )
    program = replace(
        program,
        quadratics=(*program.quadratics, *terms),
        linear=program.linear + rows.cost @ placing,
        constant=program.constant + rows.constant,
    )

    bounded, squared = np.flatnonzero(rows.is_inequality), np.flatnonzero(is_squared & ~is_wide)
    hubers = np.flatnonzero(is_squared & (rows.upper < np.inf))
    kinds = [
        Helpers(bounded, -1.0, upper=-h[bounded]),  # s = Gz takes the bound, so that a generous one does no harm
        Helpers(squared, -1.0, ridge=1 / rows.ridge[squared]),
        Helpers(hubers, -1.0, linear=rows.upper[hubers], lower=0.0),  # the parts of ℓ beyond the threshold
        Helpers(hubers, 1.0, linear=rows.upper[hubers], lower=0.0),
        Helpers(rows.cones.variables, 1.0),
    ]
    links, helper_of = [G], np.zeros(len(h), int)
    for kind in kinds:
        count = len(kind.rows)
        links.append(sparse.matrix(kind.coefficient, kind.rows, np.arange(count), (len(h), count)))
        helper_of[kind.rows] = program.size + np.arange(count)
        program = program.with_variables(
            *(np.full(count, each) for each in (kind.linear, kind.lower, kind.upper, kind.ridge))
        )
    tied = np.flatnonzero((rows.lower < rows.upper) & ~is_wide)
    equalities = sparse.stack([program.equalities, sp.hstack(links, format="csr")[tied]], program.size)
    equalities.sort_indices()
    totals = np.concatenate([program.totals, np.where(rows.is_inequality, 0.0, -h)[tied]])
    cones = program.cones + rows.cones.renumbered(helper_of)
    return replace(program, equalities=equalities, totals=totals, cones=cones), tied


def contradiction(
    added: Mapping[str, cp.Constraint], rows: Rows, tied: Array, weights: Array | None
) -> InfeasibleError:
    """The error for edits that no α meets. The `weights` on all the equalities, the edits' last, show which."""
    names = []
    if weights is not None and len(tied):
        carriers = [source for source, _ in rows.named_rows(np.bincount(tied, weights[-len(tied) :], len(rows.h)))]
        names = [name for name, constraint in added.items() if any(constraint is each for each in carriers)]
    which = f" ({', '.join(names)})" if names else ""
    return InfeasibleError(
        f"The added constraints{which} contradict each other, or the dual's own box and equalities, so no alpha is "
        "feasible. Loosen them, or drop one."
    )


@dataclass(frozen=True, eq=False)
class LoweredEdits:
    """`placing` takes variables of `reduction.stated` to the edits' columns; its last equalities are rows `tied`."""

    added: Mapping[str, cp.Constraint]
    extraction: Extraction
    reduction: Reduction
    placing: sp.csr_array
    tied: Array

    def contradiction(self, weights: Array | None) -> InfeasibleError:
        """The error for weights that show the reduced equalities infeasible."""
        stated = None if weights is None else self.reduction.weights(weights)
        return contradiction(self.added, self.extraction.rows, self.tied, stated)

    def recover(self, variables: Array, multipliers: Array, sums: list[Array]) -> tuple[dict[int, Array], Array]:
        """The edits' values and multipliers by their cvxpy ids, and the reduced gradient of the whole program.

        `sums` are those of the functions.
        """
        whole, stages = self.reduction.stated, self.reduction.restore(variables)
        sums = sums + [term.sums(term.coefficients(stages[0])) for term in whole.quadratics[len(sums) :]]
        gradient = whole.gradient(stages[0], sums)
        multipliers = self.reduction.multipliers(stages, gradient, multipliers)
        rows = self.extraction.rows
        of_rows = np.bincount(self.tied, multipliers[len(multipliers) - len(self.tied) :], len(rows.h))
        of_rows = np.where(rows.is_inequality, np.maximum(of_rows, 0), of_rows)
        return self.extraction.answers(
            self.placing @ stages[0][: self.placing.shape[1]], of_rows
        ), gradient + multipliers @ whole.equalities
