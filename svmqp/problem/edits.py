"""Constraints and penalties on α, lowered into the dual itself.

Each row ℓ of an edit gets a helper variable s and an equality that ties the two, and s takes the row's bound or cost.
Substitution then removes what it can, so a cap on α stays a bound and a diagonal penalty a ridge.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..support.errors import InfeasibleError, InputError, NoOptimum
from . import sparse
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
        helpers = np.setdiff1d(np.arange(len(rows.cost)), own)
        variable = np.empty(len(rows.cost), int)
        variable[own], variable[helpers] = np.arange(len(own)), program.size + np.arange(len(helpers))
        whole, tied = _extended(program, rows, variable, len(helpers))
        try:
            reduction = reduce(whole, program.size, np.arange(len(whole.totals)) < len(program.totals))
        except NoOptimum as error:
            raise contradiction(self.added, rows, tied, error.weights) from None
        lowered = LoweredEdits(self.added, extraction, reduction, variable, tied)
        try:
            return replace(form.lowered(program, form.outputs, lowered), parameter_values=values)
        except NoOptimum as error:
            raise lowered.contradiction(error.weights) from None


def _extended(program: Program, rows: Rows, variable: Array, helpers: int) -> tuple[Program, Array]:
    """The program with the edits' rows, whose columns are these variables, and the rows that became equalities."""
    width = program.size + helpers
    placing = sparse.matrix(1.0, np.arange(len(variable)), variable, (len(variable), width))
    G, h, lengths = sp.csr_array(rows.G @ placing), rows.h, np.diff(rows.G.indptr)
    program = program.with_variables(np.zeros(helpers), np.full(helpers, -np.inf), np.full(helpers, np.inf))
    is_huber = (rows.ridge > 0) & (rows.upper < np.inf) & (rows.lower < rows.upper)
    # The square of a sum goes into the Hessian, which costs less than an equality.
    is_wide = (rows.ridge > 0) & (rows.upper == np.inf) & (lengths > 1)
    terms = [
        Quadratic(Explicit(form.P), sp.csr_array((form.G @ placing).T), form.h, is_function=False)
        for form in rows.forms
    ]
    if len(wide := np.flatnonzero(is_wide)):
        roots = rows.ridge[wide] ** -0.5
        terms.append(
            Quadratic(None, sp.csr_array(sparse.rescaled(G[wide], roots).T), roots * h[wide], is_function=False)
        )
    program = replace(
        program,
        quadratics=(*program.quadratics, *terms),
        linear=program.linear + rows.cost @ placing,
        constant=program.constant + rows.constant,
    )

    tied = np.flatnonzero((rows.lower < rows.upper) & ~is_wide)
    bounded, squared, hubers = (
        np.flatnonzero(mask) for mask in (rows.is_inequality, (rows.ridge > 0) & ~is_wide, is_huber)
    )
    in_cone = rows.cones.variables
    kinds = [  # the rows, and their helpers' coefficient, linear term, lower bound, upper bound and ridge
        (bounded, -1.0, 0.0, -np.inf, -h[bounded], 0.0),  # s = Gz takes the bound, so a generous one does no harm
        (squared, -1.0, 0.0, -np.inf, np.inf, 1 / rows.ridge[squared]),
        (hubers, -1.0, rows.upper[hubers], 0.0, np.inf, 0.0),  # the parts of ℓ beyond the threshold, on either side
        (hubers, 1.0, rows.upper[hubers], 0.0, np.inf, 0.0),
        (in_cone, 1.0, 0.0, -np.inf, np.inf, 0.0),
    ]
    row = np.concatenate([kind[0] for kind in kinds])
    coefficient, linear, lower, upper, ridge = (
        np.concatenate([np.broadcast_to(value, len(own)) for own, value in zip((kind[0] for kind in kinds), column)])
        for column in list(zip(*kinds))[1:]
    )
    program = program.with_variables(linear, lower, upper, ridge)
    links = sp.hstack([G, sparse.matrix(coefficient, row, np.arange(len(row)), (len(h), len(row)))], format="csr")
    helper_of = np.zeros(len(h), int)
    helper_of[row] = width + np.arange(len(row))
    equalities = sparse.stack([program.equalities, links[tied]], program.size)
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
    """Column j of the edits' rows is variable `variable[j]` of `reduction.stated`, whose last equalities are `tied`."""

    added: Mapping[str, cp.Constraint]
    extraction: Extraction
    reduction: Reduction
    variable: Array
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
        return self.extraction.answers(stages[0][self.variable], of_rows), gradient + multipliers @ whole.equalities
