"""Turns a `Program` into the standard form: it shifts and scales the variables, and finds the groups.

After scaling, each variable's residual is in the units of f. A program that equals a built-in dual gets that
dual's own `QP`, with the Gram matrix itself as its operator.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..gram import Operator
from . import sparse
from .functionals import Functionals, Term
from .program import Program, Quadratic
from .qp import QP, Unit
from .reduce import contradiction

Array = np.ndarray

_UNEVEN = 10.0
"""The most by which a group's coefficients may differ, since its variables are scaled to make them equal."""

_FEW = 8
"""Equalities up to which their combinations are searched for groups."""


@dataclass(frozen=True, eq=False)
class Scaling:
    """The variables of `program` are scales ∘ β + shift, and the QP's equalities are `mix` times its own.

    `quadratics` are the program's, written in β.
    """

    program: Program
    qp: QP
    scales: Array
    shift: Array
    mix: sp.csr_array
    quadratics: tuple[Quadratic, ...]

    def variables(self, beta: Array) -> Array:
        """The program's variables. Where β is on a bound, so are they, exactly."""
        program, rising = self.program, self.scales > 0
        u = np.where(
            beta == self.qp.lower, np.where(rising, program.lower, program.upper), self.scales * beta + self.shift
        )
        return np.where(beta == self.qp.upper, np.where(rising, program.upper, program.lower), u) + 0.0

    def beta(self, variables: Array) -> Array:
        return (variables - self.shift) / self.scales + 0.0


class Groups(NamedTuple):
    """Each variable's group, or −1. `mix` times the equalities sums the groups, once β is multiplied by `factors`."""

    member_of: Array
    factors: Array
    mix: sp.csr_array
    general: Array
    """The equalities that the groups do not cover."""


def standardise(program: Program, unit: Unit) -> Scaling:
    """The standard form. `unit` is in the units of f, and refers to the program's multipliers."""
    shift, movable = _shift(program), program.lower < program.upper
    totals = sparse.affine(program.equalities, -shift, program.totals)
    # With the first penalty λ taken into β, the Hessian is K itself, and residuals are √λ times those in f.
    root = next((term.penalty**0.5 for term in program.functions if term.penalty < np.inf), 1.0)
    scales = root / signed_sizes(program)
    A = sparse.rescaled(program.equalities, columns=scales * movable)
    if len(broken := np.flatnonzero((np.diff(A.indptr) == 0) & (totals != 0))):
        raise contradiction(program, broken)
    groups = _combined_groups(A, program) or _disjoint_groups(A, program)
    scales = scales / groups.factors
    rows = sparse.rescaled(A[groups.general], columns=1 / groups.factors)
    sizes, count = sparse.largest(rows), groups.mix.shape[0]
    general = sparse.matrix(1 / sizes, np.arange(len(sizes)), groups.general, (len(sizes), len(totals)))
    mix = sp.vstack([groups.mix, general], format="csr")
    ends = (np.array([program.lower, program.upper]) - shift) / scales + 0.0
    scaled = program.substituted(sp.diags_array(scales, format="csr"), shift, ends.min(axis=0), ends.max(axis=0))
    linear, constant, terms = scaled.linear, scaled.constant, []
    for term in scaled.quadratics:
        if term.penalty < np.inf:
            terms.append(Term(term.operator, term.weights / term.penalty**0.5))
        if term.offset.any():
            sums = term.sums(term.offset)
            linear, constant = linear + term.weights @ sums, constant + float(term.offset @ sums) / 2
    gram, owner = _operator(terms, program.size)
    forms = None if unit.forms is None else root * np.column_stack([unit.forms[:, 0], unit.forms[:, 1:] @ mix.T])
    qp = QP(
        gram,
        owner,
        linear,
        scaled.lower,
        scaled.upper,
        np.where(groups.member_of < 0, count, groups.member_of),
        mix @ totals,
        scaled.ridge if scaled.ridge.any() else None,
        sparse.rescaled(rows, 1 / sizes) if len(sizes) else None,
        Unit(root * unit.fixed, forms, root * unit.least),
        constant,
        program.cones or None,
    )
    return Scaling(program, qp, scales, shift, mix, scaled.quadratics)


def _operator(terms: list[Term], size: int) -> tuple[Operator, Array]:
    """The Gram matrix and each variable's point if every variable is one point's coefficient, or else functionals."""
    if len(terms) == 1 and (gram := terms[0].gram) is not None:
        B = terms[0].B
        if (np.diff(B.indptr) == 1).all() and np.abs(B.data - 1).max() <= sparse.ROUNDING:
            return gram, B.indices.astype(np.int64)
    return Functionals(terms or [Term(None, sp.csr_array((size, 1)))]), np.arange(size)


def _shift(program: Program) -> Array:
    """The variables at β = 0. Fixed ones take their values, and others cancel the constant parts of c if they can.

    A constant part of c would otherwise make β dense, and add a large linear term that has to cancel.
    """
    fixed = program.lower == program.upper
    shift = np.where(fixed, program.lower, 0.0)
    single = (sum(np.diff(term.weights.indptr) for term in program.quadratics) == 1) & ~fixed & ~program.in_cone
    for term in program.functions:
        if term.offset.any() and term.penalty < np.inf:
            point, weight = sparse.first_entries(term.weights)
            able = np.flatnonzero(single & (weight != 0))
            chosen = able[np.unique(point[able], return_index=True)[1]]
            shift[chosen] = -term.offset[point[chosen]] / weight[chosen]
    return shift


def signed_sizes(program: Program) -> Array:
    """For each variable, what its residual is divided by to be in the units of f, with the sign of its first weight.

    For a variable that weighs values of f, that is the sum of its weights' sizes. Any other takes the scale of the
    variables with which it shares an equality.
    """
    weights, E = program.function_weights(), program.equalities
    sizes, columns = program.cones.largest(abs(weights).sum(axis=1)), sp.csr_array(E.T)
    while not sizes.all():
        known = sparse.largest(sparse.rescaled(E, columns=_inverse(sizes)))
        shared = sparse.largest(sparse.rescaled(columns, columns=_inverse(known)))
        found = program.cones.largest(np.where(sizes > 0, sizes, shared))
        # A long chain of variables would need a round for each, and its far end has little to do with f.
        done = 100 * np.count_nonzero(found != sizes) < np.count_nonzero(sizes == 0)
        sizes = np.where(found > 0, found, 1.0) if done else found
    return np.where((sparse.first_entries(weights)[1] < 0) & ~program.in_cone, -sizes, sizes)


def _inverse(values: Array) -> Array:
    return 1 / np.where(values > 0, values, np.inf)


def _combined_groups(A: sp.csr_array, program: Program) -> Groups | None:
    """Overlapping equalities whose columns take only as many forms as there are equalities, as in the ν-SVC.

    The variables of each form then have a fixed sum.
    """
    count, used = A.shape[0], np.bincount(A.indices, minlength=A.shape[1])
    if count > _FEW or used.max() <= 1 or program.cones:
        return None
    members = np.flatnonzero(used)
    columns = A.toarray()[:, members]
    _, examples, form = np.unique(np.cos(np.arange(count)) @ columns, return_index=True, return_inverse=True)
    P = columns[:, examples]
    if len(examples) != count or (P[:, form] != columns).any():
        return None
    sizes = np.abs(P).max(axis=1, keepdims=True)
    if not sizes.all() or np.linalg.cond(P / sizes) > 1e3:
        return None
    member_of = np.full(A.shape[1], -1)
    member_of[members] = form
    return Groups(member_of, np.ones(A.shape[1]), sp.csr_array(np.linalg.inv(P)), np.zeros(0, int))


def _disjoint_groups(A: sp.csr_array, program: Program) -> Groups:
    """As many equalities as can be found that share no variable, and whose coefficients are of like size."""
    largest, lengths, row = sparse.largest(A), np.diff(A.indptr), sparse.row_of_entries(A)
    unfit = (_UNEVEN * np.abs(A.data) < largest[row]) | program.in_cone[A.indices]
    able = np.flatnonzero((lengths > 0) & (np.bincount(row, unfit, len(lengths)) == 0))
    long_first, short_first = (able[sparse.disjoint(A[able], sign * lengths[able])] for sign in (-1, 1))
    chosen = short_first if len(short_first) > len(long_first) else long_first
    sums = A[chosen]
    reference = np.copysign(largest[chosen], sparse.first_entries(sums)[1])
    member_of, factors = np.full(A.shape[1], -1), np.ones(A.shape[1])
    member_of[sums.indices] = group = sparse.row_of_entries(sums)
    factors[sums.indices] = sums.data / reference[group]
    mix = sparse.matrix(1 / reference, np.arange(len(chosen)), chosen, (len(chosen), len(lengths)))
    return Groups(member_of, factors, mix, np.setdiff1d(np.flatnonzero(lengths), chosen))
