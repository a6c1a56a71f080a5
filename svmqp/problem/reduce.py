"""Removes the equalities that substitution solves, and recovers their variables and multipliers afterwards.

This is how a slack's stationarity becomes a cap on α, a square becomes a ridge, and an added bound stays a bound.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import scipy.sparse as sp

from ..support.errors import NoOptimum
from . import sparse
from .program import Program

Array = np.ndarray
Rule = Literal["fixed", "substituted", "merged", "pivoted"]

_STEPS = 40
"""Each step removes many equalities at once. Any that are left after so many simply stay in the problem."""

_SHORT = 4
"""The most variables of a pivot's equality, and the most equalities of its variable. That bounds the fill."""


class Pivots(NamedTuple):
    """Entries of the equalities' matrix: each `variable` has this `coefficient` in this `equality`."""

    equality: Array
    variable: Array
    coefficient: Array

    def chosen(self, which: Array) -> "Pivots":
        return Pivots(self.equality[which], self.variable[which], self.coefficient[which])


@dataclass(frozen=True, eq=False)
class Step:
    """The substitution u = Tv + shift in `before`, which leaves the `kept` variables and the `remaining` equalities.

    The KKT conditions of the `deciders` give the removed equalities' multipliers. Variable j is on its lower or upper
    bound exactly when the entry of v that it follows equals `ends[0, j]` or `ends[1, j]`.
    """

    rule: Rule
    before: Program
    T: sp.csr_array
    shift: Array
    kept: Array
    remaining: Array
    deciders: Pivots
    ends: Array

    def variables(self, v: Array) -> Array:
        followed = np.append(v, 0.0)[sparse.first_entries(self.T)[0]]
        u = np.where(followed == self.ends[0], self.before.lower, self.T @ v + self.shift)
        return np.where(followed == self.ends[1], self.before.upper, u)

    def multipliers(self, u: Array, gradient: Array, known: Array) -> Array:
        """All the multipliers. Where the conditions leave one a range, it is the value nearest to zero."""
        before, (equality, variable, coefficient) = self.before, self.deciders
        multipliers = np.zeros(len(before.totals))
        multipliers[self.remaining] = known
        stationary = -(gradient + multipliers @ before.equalities)[variable] / coefficient
        rises, falls = (u < before.upper)[variable], (u > before.lower)[variable]
        at_least, at_most = np.where(coefficient > 0, [rises, falls], [falls, rises])
        low, high = np.full(len(multipliers), -np.inf), np.full(len(multipliers), np.inf)
        np.maximum.at(low, equality[at_least], stationary[at_least])
        np.minimum.at(high, equality[at_most], stationary[at_most])
        multipliers[equality] = np.clip(0.0, np.minimum(low, high), np.maximum(low, high))[equality]
        return multipliers


@dataclass(frozen=True, eq=False)
class Reduction:
    """`stated` after the `steps` is `program`, whose `variables` and `equalities` have these places in `stated`."""

    stated: Program
    program: Program
    steps: tuple[Step, ...]
    variables: Array
    equalities: Array

    def restore(self, v: Array) -> list[Array]:
        """The variables before each step, then v. So the first are those of `stated`."""
        stages = [v]
        for step in reversed(self.steps):
            stages.append(step.variables(stages[-1]))
        return stages[::-1]

    def direction(self, v: Array) -> Array:
        """A direction in `program`, as one in `stated`."""
        for step in reversed(self.steps):
            v = step.T @ v
        return v

    def multipliers(self, stages: list[Array], gradient: Array, known: Array) -> Array:
        """The multipliers of all the stated equalities, from the stated gradient and those of `program`."""
        gradients = [gradient]
        for step in self.steps:
            gradients.append(gradients[-1] @ step.T)
        for step, u, each in reversed(list(zip(self.steps, stages, gradients))):
            known = step.multipliers(u, each, known)
        return known

    def weights(self, on_reduced: Array) -> Array:
        """Weights on the equalities of `program`, as weights on the stated ones."""
        return np.bincount(self.equalities, on_reduced, len(self.stated.totals))


def reduce(stated: Program, protected: int, permanent: Array) -> Reduction:
    """Reduce a program. Its first `protected` variables stay as they are, as do the equalities marked `permanent`."""
    reduction = Reduction(stated, stated, (), np.arange(stated.size), np.arange(len(stated.totals)))
    for _ in range(_STEPS):
        program, removable = reduction.program, ~permanent[reduction.equalities]
        try:
            for rule in _fix, _substitute, _pivot:
                if (found := rule(program, protected, removable)) is not None:
                    break
            else:
                break
        except NoOptimum as error:
            assert error.weights is not None
            raise NoOptimum(error.cause, weights=reduction.weights(error.weights)) from None
        step, program = found
        variables, equalities = reduction.variables[step.kept], reduction.equalities[step.remaining]
        reduction = Reduction(stated, program, (*reduction.steps, step), variables, equalities)
    return reduction


def contradiction(program: Program, equalities: Array) -> NoOptimum:
    """The finding that no point of the box meets these equalities."""
    weights = np.bincount(equalities, minlength=len(program.totals)).astype(float)
    return NoOptimum("The dual's equalities and bounds contradict each other.", weights=weights)


def _short(program: Program, removable: Array, length: int) -> Array:
    """The removable equalities of so many variables, none of them in a cone."""
    E = program.equalities
    found = np.flatnonzero(removable & (np.diff(E.indptr) == length))
    return found[abs(E[found]) @ program.in_cone == 0] if program.cones else found


def _entries(program: Program, equalities: Array, position: int | Array) -> Pivots:
    at = program.equalities.indptr[equalities] + position
    return Pivots(equalities, program.equalities.indices[at], program.equalities.data[at])


def _fix(program: Program, protected: int, removable: Array) -> tuple[Step, Program] | None:
    """An equality of one variable fixes it. One of no variables holds, or the problem is infeasible."""
    empty, single = _short(program, removable, 0), _short(program, removable, 1)
    if not len(empty) and not len(single):
        return None
    pivots = _entries(program, single[sparse.disjoint(program.equalities[single])], 0)
    wanted = program.totals[pivots.equality] / pivots.coefficient
    value = np.clip(wanted, program.lower[pivots.variable], program.upper[pivots.variable])
    missed = np.abs(value - wanted) > sparse.ROUNDING * np.abs(value)
    if len(broken := np.concatenate([empty[program.totals[empty] != 0], pivots.equality[missed]])):
        raise contradiction(program, broken)
    lower, upper, shift, gone = program.lower.copy(), program.upper.copy(), np.zeros(program.size), pivots.variable
    lower[gone] = upper[gone] = shift[gone] = value
    shift[:protected] = 0
    kept = _without(program.size, gone[gone >= protected])
    T = sparse.matrix(1.0, kept, np.arange(len(kept)), (program.size, len(kept)))
    remaining = _without(len(program.totals), np.concatenate([empty, pivots.equality]))
    step = Step("fixed", program, T, shift, kept, remaining, pivots, np.full((2, program.size), np.nan))
    return _taken(step, lower[kept], upper[kept])


def _pairs(program: Program, protected: int, removable: Array) -> tuple[Pivots, Pivots]:
    """Equalities of two variables that share none. The first of each pair is the one to keep."""
    found = _short(program, removable, 2)
    found = found[_entries(program, found, 1).variable >= protected]
    found = found[sparse.disjoint(program.equalities[found])]
    claim = 4 * (np.arange(program.size) < protected) + 2 * program.weighs_f + (program.ridge > 0)
    swapped = claim[_entries(program, found, 1).variable] > claim[_entries(program, found, 0).variable]
    return _entries(program, found, 1 * swapped), _entries(program, found, 1 - swapped)


def _substitute(program: Program, protected: int, removable: Array) -> tuple[Step, Program] | None:
    """In an equality of two variables, one follows from the other, and passes its bounds on."""
    stays, goes = _pairs(program, protected, removable)
    if not (count := len(stays.equality)):
        return None
    if (both := program.weighs_f[goes.variable] & (stays.variable >= protected)).any() and (
        merged := _merge(program, stays.chosen(both), goes.chosen(both))
    ):
        return merged
    return _paired("substituted", program, stays, goes, np.ones(count), np.zeros(count))


def _merge(program: Program, stays: Pivots, goes: Pivots) -> tuple[Step, Program] | None:
    """Two variables of an equality that weigh f alike give way to their joint weight, as in the pinball's α."""
    weights = program.function_weights()
    first, second = weights[stays.variable], weights[goes.variable]
    size, leading = sparse.largest(first), sparse.first_entries(first)[1]
    ratio = sparse.first_entries(second)[1] / leading
    unlike = sparse.largest(second - sparse.rescaled(first, ratio)) > sparse.ROUNDING * sparse.largest(second)
    # The joint weight is size·(u_stays + ratio·u_goes), and the equality gives u_goes.
    gain = 1 - ratio * stays.coefficient / goes.coefficient
    alike = ~unlike & (np.abs(gain) > 1e-8)
    if not alike.any():
        return None
    stays, goes, ratio, gain = stays.chosen(alike), goes.chosen(alike), ratio[alike], gain[alike]
    shift = -ratio * program.totals[goes.equality] / goes.coefficient / gain
    return _paired("merged", program, stays, goes, 1 / (size[alike] * gain), shift)


def _paired(
    rule: Rule, program: Program, stays: Pivots, goes: Pivots, slope: Array, start: Array
) -> tuple[Step, Program]:
    """Replace each pair by one variable v, with u_stays = slope·v + start."""
    size, kept = program.size, _without(program.size, goes.variable)
    follows, slopes, shift = np.empty(size, int), np.ones(size), np.zeros(size)
    follows[kept] = np.arange(len(kept))
    follows[goes.variable] = follows[stays.variable]
    slopes[stays.variable], shift[stays.variable] = slope, start
    slopes[goes.variable] = -stays.coefficient * slope / goes.coefficient
    shift[goes.variable] = (program.totals[goes.equality] - stays.coefficient * start) / goes.coefficient
    ends = (np.array([program.lower, program.upper]) - shift) / slopes + 0.0
    lower, upper = np.full(len(kept), -np.inf), np.full(len(kept), np.inf)
    np.maximum.at(lower, follows, ends.min(axis=0))
    np.minimum.at(upper, follows, ends.max(axis=0))
    if (crossed := (lower - upper > sparse.ROUNDING * np.abs(lower))[follows[goes.variable]]).any():
        raise contradiction(program, goes.equality[crossed])
    T = sparse.matrix(slopes, np.arange(size), follows, (size, len(kept)))
    deciders = Pivots(*(np.concatenate(both) for both in zip(stays, goes)))
    step = Step(rule, program, T, shift, kept, _without(len(program.totals), goes.equality), deciders, ends)
    return _taken(step, np.minimum(lower, upper), upper)


def _pivot(program: Program, protected: int, removable: Array) -> tuple[Step, Program] | None:
    """A variable without bounds or curvature follows from a short equality, which then enters its few others."""
    E = program.equalities
    columns, is_short = sp.csr_array(E.T), removable & (np.diff(E.indptr) <= _SHORT)
    # A tiny pivot would multiply the rounding of the equality's other terms.
    is_sound = np.abs(columns.data) >= 1e-6 * sparse.largest(E)[columns.indices]
    short = sparse.rescaled(columns, columns=1.0 * is_short)
    usable = sp.csr_array((columns.data * is_sound, columns.indices, columns.indptr), columns.shape)
    first, coefficient = sparse.first_entries(sparse.rescaled(usable, columns=1.0 * is_short))
    curved = sum((np.diff(term.weights.indptr) for term in program.quadratics), program.ridge > 0) > 0
    free = (program.lower == -np.inf) & (program.upper == np.inf) & ~curved & ~program.in_cone
    free[:protected] = False
    goes = np.flatnonzero(free & (coefficient != 0) & (np.diff(columns.indptr) <= _SHORT))
    if not len(goes := goes[sparse.disjoint(short[goes])]):
        return None
    pivots, kept = Pivots(first[goes], goes, coefficient[goes]), _without(program.size, goes)
    solving = sparse.matrix(1 / pivots.coefficient, goes, pivots.equality, columns.shape)
    T = sp.csr_array(sp.eye_array(program.size) - solving @ program.equalities)[:, kept]
    remaining, ends = _without(len(program.totals), pivots.equality), np.full((2, program.size), np.nan)
    step = Step("pivoted", program, T, solving @ program.totals, kept, remaining, pivots, ends)
    return _taken(step, program.lower[kept], program.upper[kept])


def _without(count: int, removed: Array) -> Array:
    return np.flatnonzero(np.bincount(removed, minlength=count) == 0)


def _taken(step: Step, lower: Array, upper: Array) -> tuple[Step, Program]:
    """The step, and the program after it."""
    before = step.before
    shorter = replace(before, equalities=before.equalities[step.remaining], totals=before.totals[step.remaining])
    return step, shorter.substituted(step.T, step.shift, lower, upper)
