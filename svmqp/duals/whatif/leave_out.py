"""Exact leave-one-out: each row's variables are walked to zero, from the one optimum of all rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from ...models.base import KernelModel
from ...models.solution import Solution
from ...problem.qp import QP
from ...solve import Iterate, Request, solve_one
from ...solve.homotopy import Derailed, Motion, State, Walk
from ...support.checks import as_number
from ...support.errors import InputError, PrecisionError
from ..forms import is_built_in
from ..solving import named
from .optimum import Optimum, is_projected, require_no_cones, reweighted, solved

if TYPE_CHECKING:
    from ..multiclass import MulticlassSolution

Array = np.ndarray

_MOST_PROJECTED = 1000
"""Rows up to which a kernel that needs the PSD projection is projected and solved anew for each."""
_BATCH = 256
_NEAR_MARGIN = 4
"""For each free place, how many of those nearest to the margin have their columns worked out in advance."""
_NO_ROW = -1


class _Problem:
    """One problem's f₋ᵢ(xᵢ), each worked out when it is first asked for."""

    def __init__(self, solution: Solution) -> None:
        form = solution.formulation
        require_no_cones(form, "Leave-one-out")
        self.optimum, self.form, self.qp = Optimum(form, solution.outcome.kkt), form, form.qp
        self.training, self._rows = form.training, self._row_of_each_variable()
        if is_projected(form) and (self.training.n > _MOST_PROJECTED or not is_built_in(form)):
            raise InputError(
                f"{self.training.gram.kernel} is not PSD here, so leaving a row out changes its projection. That is "
                f"redone for built-in duals of up to {_MOST_PROJECTED:,} rows; use cross-validation, or a PSD kernel."
            )
        self._values = np.full((self.training.n, len(form.outputs)), np.nan)

    def _row_of_each_variable(self) -> Array:
        """A variable that weighs no row's values, such as the multiplier of a constraint on f, has none."""
        form, qp = self.form, self.qp
        if form.edits is not None:
            raise InputError(
                "An edit is written for all of alpha, so it does not say what it would be without a row; "
                "state the problem as a Primal, or solve each case."
            )
        if form.derivation is None:
            return np.pad(
                np.arange(form.n_alpha) % form.training.n, (0, qp.size - form.n_alpha), constant_values=_NO_ROW
            )
        assert form.lowering is not None
        if all(output.space is form.outputs[0].space for output in form.outputs):
            weighed = sp.csr_array(sum(abs(weights[: form.n_alpha]) for weights in self.optimum.weights))
            variables, points = weighed.nonzero()
            rows = np.full(qp.size, _NO_ROW)
            rows[variables] = np.where(points < form.training.n, points, _NO_ROW)
            can_vanish = (qp.lower[variables] <= 0).all() and (qp.upper[variables] >= 0).all()
            has_constants = any(term.offset.any() for term in form.lowering.scaling.quadratics if term.is_function)
            if len(np.unique(variables)) == len(variables) and can_vanish and not has_constants:
                return rows
        raise InputError(
            "Leave-one-out needs each term and constraint of the primal to belong to one row, but some of this one's "
            "join several points, as a ranked pair does, or its functions have different points. Solve each case."
        )

    def decision_values(self, rows: Array) -> Array:
        """A column for each function."""
        wanted = self._share_walks(rows[np.isnan(self._values[rows, 0])])
        for row in self._prepared(wanted):
            self._leave_out(row)
        return self._values[rows]

    def errors(self) -> Array:
        """The rows that two classes' f₋ᵢ gets wrong. Leaving a row out of a C-SVC can only lower its margin."""
        y, live = self.training.targets, np.flatnonzero(self.training.weights)
        is_wrong = np.zeros(len(y), bool)
        if self.form.name in ("c_svc", "hard_margin") and is_built_in(self.form) and not is_projected(self.form):
            is_wrong[live] = y[live] * self._read(live, self._start)[:, 0] < 0
            for row in self._prepared(self._share_walks(live[~is_wrong[live] & np.isnan(self._values[live, 0])])):
                is_wrong[row] = not self._leave_out(row, stop_if_wrong=True)
            live = live[~is_wrong[live]]
        is_wrong[live] = (self.decision_values(live)[:, 0] > 0) != (y[live] > 0)
        return np.flatnonzero(is_wrong)

    @property
    def _start(self) -> State:
        kkt = self.optimum.kkt
        return State(kkt.beta, kkt.multipliers, kkt.reduced_gradient)

    def _share_walks(self, rows: Array) -> Array:
        """Settle the rows that stay out of the model, and return the others.

        Such a row changes at most the totals, by its weight, so one walk serves all rows of that weight.
        """
        weights, optimum = self.training.weights[rows], self.optimum
        if is_projected(self.form):
            self._values[rows[weights == 0]] = self._read(rows[weights == 0], self._start)
            return rows[weights > 0]
        is_idle = ~np.isin(rows, self._rows[optimum.kkt.beta != 0])
        weights = weights * optimum.totals_per_weight.any()
        for weight, count in zip(*np.unique(weights[is_idle], return_counts=True)):
            if count == 1 and weight:
                continue
            try:
                state, intervals = self._walk(np.zeros(0, int), weight) if weight else self._unmoved()
            except Derailed:
                continue
            # A row that sets an end of b's interval matters although its α is zero.
            widths = np.zeros(self.qp.groups + 1)
            widths[:-1] = np.abs(intervals[: self.qp.groups] - state.multipliers[: self.qp.groups, None]).min(axis=1)
            is_end = np.abs(state.reduced_gradient) <= widths[self.qp.group] + 1e-9 * optimum.kkt.unit
            matters = (state.beta != 0) | (is_end & (self.qp.lower < self.qp.upper))
            settled = rows[is_idle & (weights == weight) & ~np.isin(rows, self._rows[matters])]
            self._values[settled] = self._read(settled, state)
        return rows[np.isnan(self._values[rows, 0])]

    def _unmoved(self) -> tuple[State, Array]:
        return self._start, self.optimum.kkt.intervals

    def _prepared(self, rows: Array) -> Iterator[int]:
        """The rows one by one, with the columns that their walks begin with worked out in batches."""
        if len(rows) > _BATCH and not is_projected(self.form):  # these are the places that change sides most often
            system = self.optimum.system
            nearest = np.argsort(np.abs(system.w))[: _NEAR_MARGIN * len(system.free)]
            for top in range(0, len(nearest), _BATCH):
                system.prepare(nearest[top : top + _BATCH])
        for top in range(0, len(rows), _BATCH):
            batch = rows[top : top + _BATCH]
            if not is_projected(self.form):
                self.optimum.system.prepare(np.flatnonzero(np.isin(self._rows, batch) & (self.optimum.kkt.beta != 0)))
            yield from batch.tolist()

    def _leave_out(self, row: int, stop_if_wrong: bool = False) -> bool:
        """Record the row's values. Returns False, and records nothing, if it was stopped."""
        variables, weight = np.flatnonzero(self._rows == row), self.training.weights[row]
        try:
            if is_projected(self.form):
                raise Derailed
            state, _ = self._walk(variables, weight, stop_if_wrong)
            self._values[row] = self._read(np.array([row]), state)
        except _Misclassified:
            return False
        except Derailed:
            self._values[row] = self._refit(row, variables)
        return True

    def _without(self, variables: Array, weight: float) -> QP:
        lower, upper = self.qp.lower.copy(), self.qp.upper.copy()
        lower[variables] = upper[variables] = 0.0
        totals = self.qp.totals - weight * self.optimum.totals_per_weight
        return replace(self.qp, lower=lower, upper=upper, totals=totals)

    @cached_property
    def _push_per_weight(self) -> Array | float:
        still = np.zeros(self.qp.size)
        return Motion.of(self.optimum.system, still, still, still, -self.optimum.totals_per_weight).pushed

    def _walk(self, variables: Array, weight: float, stop_if_wrong: bool = False) -> tuple[State, Array]:
        """Close the variables' box, from where they stand to zero, while the totals lose the weight."""
        qp, beta, target = self.qp, self.optimum.kkt.beta[variables], self._without(variables, weight)
        lower, upper = target.lower.copy(), target.upper.copy()
        lower[variables], upper[variables] = np.minimum(beta, 0), np.maximum(beta, 0)
        motion = Motion(np.zeros(qp.size), np.zeros(qp.size), weight * self._push_per_weight)
        motion.lower[variables], motion.upper[variables] = -lower[variables], -upper[variables]
        walk = Walk(self.optimum.system, motion, (lower, upper))
        while walk.advance():
            # A C-SVC's r is f − y + ridge · β, and the last term has y's sign.
            if stop_if_wrong and 1 + self.form.signs[variables[0]] * walk.reduced_gradient(variables[0]) < -1e-9:
                raise _Misclassified
        state, intervals = walk.settled(target)
        if self.form.normalised and not qp.unit.at(state.multipliers) > 1e-6 * self.optimum.kkt.unit:
            raise Derailed  # no margin may be left, which a solve will explain
        return state, intervals

    def _refit(self, row: int, variables: Array) -> Array:
        form, training, kkt = self.form, self.training, self.optimum.kkt
        start = Iterate(np.where(self._rows == row, 0.0, kkt.beta), kkt.multipliers)
        try:
            if is_built_in(form):
                weights = np.where(np.arange(training.n) == row, 0.0, training.weights)
                gram = training.gram.on(training.rows[weights > 0])
                other = reweighted(replace(form, training=replace(training, gram=gram)), weights)
                return _Problem.values_of(Optimum(other, solved(other, start)))[row]
            kkt = solve_one(self._without(variables, training.weights[row]), Request("smo", exact=True), start).kkt
            if not kkt.ok:
                raise PrecisionError(f"the answer is {kkt}. Scale the features, or lower C.")
            return self._read(np.array([row]), State(kkt.beta, kkt.multipliers, kkt.reduced_gradient))[0]
        except InputError as error:
            raise named(f"Without row {training.rows[row]}", error) from None

    @staticmethod
    def values_of(optimum: Optimum) -> Array:
        """f at each row, with a column for each function."""
        form, reading, rows = optimum.form, optimum.reading, optimum.form.training.rows
        own = form.self_weight * form.training.gram.diagonal[rows]
        return np.column_stack([sums[rows] / reading.scale + b + own for sums, b in zip(reading.sums, reading.offsets)])

    @cached_property
    def _undivided(self) -> Array:
        return self.values_of(self.optimum) * self.optimum.reading.scale

    def _read(self, rows: Array, state: State) -> Array:
        """Each function's values at the rows, in another state."""
        optimum, points, moved = self.optimum, self.training.rows[rows], state.beta - self.optimum.kkt.beta
        values = self._undivided[rows] + optimum.intercepts @ (state.multipliers - optimum.kkt.multipliers)
        for at, (output, weights) in enumerate(zip(self.form.outputs, self._by_point)):
            if len(rows) and len(used := np.flatnonzero(change := weights @ moved)):
                values[:, at] += output.space.operator.product(points, used, change[used])
        return values / self.qp.unit.at(state.multipliers) if self.form.normalised else values

    @cached_property
    def _by_point(self) -> list[sp.csc_array]:
        return [weights.T for weights in self.optimum.weights]


class _Misclassified(Exception):
    """A walk has shown that its row is misclassified."""


class LeaveOneOut:
    """What a model that is trained on all other rows says of each row. Everything is worked out on first use."""

    def __init__(self, solution: "Solution | MulticlassSolution") -> None:
        self._solution = solution
        if isinstance(solution, Solution):
            self._problems = [_Problem(solution)]
            training = solution.formulation.training
            self._weights, self._classes, self._codes = training.weights, training.classes, training.y
            if training.classes is not None and len(solution.formulation.outputs) == 1:
                self._codes = (training.targets > 0).astype(int)
        else:
            self._problems = [_Problem(each) for each in solution.solutions.values()]
            problems = solution.dual.problems
            self._weights, self._classes, self._codes = problems.weights, problems.classes, problems.codes

    @cached_property
    def decision_values(self) -> Array:
        """f₋ᵢ(xᵢ) for each row i. With several problems or functions, each has a column."""
        if isinstance(self._solution, Solution):
            values = self._problems[0].decision_values(np.arange(len(self._weights)))
            return values[:, 0] if values.shape[1] == 1 else values
        values = np.empty((len(self._weights), len(self._problems)))
        for column, problem in zip(values.T, self._problems):
            gram, reading, own = problem.training.gram, problem.optimum.reading, problem.training.rows
            if len(others := np.setdiff1d(np.arange(len(column)), own)):  # a pair of classes never saw these rows
                used = np.flatnonzero(c := reading.coefficients[0] / reading.scale)
                column[others] = (gram.product(others, used, c[used]) if len(used) else 0.0) + reading.offsets[0]
            column[own] = problem.decision_values(np.arange(len(own)))[:, 0]
        return values

    @property
    def _model(self) -> KernelModel:
        return self._solution.model

    @cached_property
    def _scores(self) -> Array:
        """What the model's `decision_function` would give."""
        if self.decision_values.ndim == 1 or self._classes is None:
            return self.decision_values
        scores, live = self._model.scores(self.decision_values).copy(), np.flatnonzero(self._weights)
        alone = live[np.bincount(self._labels[live])[self._labels[live]] == 1]
        scores[alone, self._labels[alone]] = -np.inf  # without its only row, a class is unknown
        return scores

    @cached_property
    def predictions(self) -> Array:
        """Each row's label, regression value, or +1 inside and −1 outside."""
        if self._classes is None and self._scores.ndim > 1:
            return self._scores
        return self._model.interpret(self._scores)

    @property
    def _labels(self) -> Array:
        """Each row's place among the classes."""
        if self._classes is None or self._codes is None:
            raise InputError("This problem has no classes, so no row is misclassified; use decision_values.")
        return self._codes

    @cached_property
    def errors(self) -> Array:
        """The rows that are misclassified when they are left out. Rows without weight do not count."""
        labels = self._labels
        if isinstance(self._solution, Solution) and len(self._solution.formulation.outputs) == 1:
            return self._problems[0].errors()
        return np.flatnonzero((self._scores.argmax(axis=1) != labels) & (self._weights > 0))

    @cached_property
    def margins(self) -> Array:
        """y f₋ᵢ(xᵢ). With several classes, the least by which the row's own class beats another."""
        labels, values = self._labels, self.decision_values
        if values.ndim == 1:
            return np.where(labels > 0, values, -values)
        if isinstance(self._solution, Solution) or self._solution.dual.strategy == "ovr":
            is_own = labels[:, None] == np.arange(values.shape[1])
            return (values * is_own).sum(axis=1) - np.where(is_own, -np.inf, values).max(axis=1)
        negative, positive = (labels[:, None] == side for side in self._solution.dual.problems.sides)
        return np.where(positive, values, np.where(negative, -values, np.inf)).min(axis=1)

    def suspects(self, count: int) -> Array:
        """Up to `count` of the `errors`, worst margin first: the rows whose labels are likeliest to be wrong."""
        count, errors = int(as_number(count, "count", at_least=0)), self.errors
        if isinstance(self._solution, Solution) and len(self._solution.formulation.outputs) == 1:
            margins = self._problems[0].decision_values(errors)[:, 0] * (2 * self._labels[errors] - 1)
        else:
            margins = self.margins[errors]
        return errors[np.argsort(margins, kind="stable")[:count]]

    def __repr__(self) -> str:
        rows = np.count_nonzero(self._weights)
        if self._classes is None:
            return f"Leave-one-out on {rows:,} rows"
        return f"Leave-one-out: {len(self.errors):,} of {rows:,} rows are misclassified"


def leave_one_out(solution: "Solution | MulticlassSolution") -> LeaveOneOut:
    """What n refits would give, each without one row, and with the kernel and the other rows' weights as they are."""
    return LeaveOneOut(solution)
