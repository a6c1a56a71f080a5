"""Reads a certified β back into the terms of the problem that the user stated."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..kernels import Precomputed
from ..kkt import Certificate
from ..problem.formulation import Formulation
from .model import Model

Array = np.ndarray


class Edited(NamedTuple):
    """The edits' variables and multipliers by their cvxpy ids, and the reduced gradient that includes the edits."""

    answers: dict[int, Array]
    residuals: Array


class Reading:
    """The variables and multipliers of `form.program`, and each function, at the β of a certificate."""

    def __init__(self, form: Formulation, kkt: Certificate) -> None:
        self.form, self.kkt = form, kkt

    @property
    def scale(self) -> float:
        """What Kc + m is divided by to give f."""
        return self.kkt.unit if self.form.normalised else 1.0

    @cached_property
    def _all_variables(self) -> Array:
        return self.form.variables(self.kkt.beta)

    @property
    def variables(self) -> Array:
        """α, then the multipliers of any constraints on f."""
        lowering = self.form.lowering
        return self._all_variables if lowering is None else self._all_variables[: lowering.program.size]

    @property
    def _all_multipliers(self) -> Array:
        lowering = self.form.lowering
        return self.kkt.multipliers if lowering is None else self.kkt.multipliers @ lowering.scaling.mix

    @property
    def _levelled_multipliers(self) -> Array:
        lowering = self.form.lowering
        return self.kkt.multipliers if lowering is None else self._all_multipliers[: len(lowering.program.totals)]

    @property
    def multipliers(self) -> Array:
        """The equalities' multipliers."""
        levels = self.form.levels
        return self._levelled_multipliers if levels is None else self._levelled_multipliers + levels

    @cached_property
    def state(self) -> Array:
        """For each variable: 0 if it is zero, 1 if it is inside the unedited box, 2 if it is on another bound."""
        if (lowering := self.form.lowering) is None:
            return self.kkt.state
        program = lowering.program
        u = self.form.variables(self.kkt.placed)[: program.size]
        return np.where((u > program.lower) & (u < program.upper), 1, 2 * (u != 0))

    @cached_property
    def coefficients(self) -> list[Array]:
        """For each function, the coefficient in w of each point of its space, before any division by `scale`."""
        form, beta = self.form, self.kkt.beta
        if form.lowering is None:
            return [np.bincount(form.qp.owner, beta, form.qp.gram.n)]
        return [
            term.coefficients(beta) / term.penalty if w is None else w.to_coefficients @ self.multipliers[w.equalities]
            for (*_, w), term in zip(form.outputs, form.lowering.scaling.quadratics)
        ]

    @cached_property
    def sums(self) -> list[Array]:
        """For each function, K times its coefficients. Only the points that some variable weighs are sure to be set."""
        qp, outputs = self.form.qp, self.form.outputs
        if (lowering := self.form.lowering) is not None:
            term = lowering.scaling.quadratics[0]
            covered = qp.gram is term.operator and np.bincount(qp.owner, minlength=qp.gram.n).all()
            if len(outputs) > 1 or not covered or term.offset.any():
                operators = [each.space.operator for each in outputs]
                return [K.values(np.arange(K.n), c) for K, c in zip(operators, self.coefficients)]
        sums = np.zeros(qp.gram.n)  # the certificate has computed them
        sums[qp.owner] = self.kkt.curvature if qp.ridge is None else self.kkt.curvature - qp.ridge * self.kkt.beta
        return [sums if lowering is None else sums / term.penalty**0.5]

    @property
    def norms(self) -> list[float]:
        """Each function's ‖w‖."""
        return [max(float((c * sums).sum()), 0.0) ** 0.5 / self.scale for c, sums in zip(self.coefficients, self.sums)]

    @cached_property
    def residuals(self) -> Array:
        """The unedited Lagrangian's derivative in each variable, leaving out the bounds: yf − 1 for a C-SVC."""
        if (lowering := self.form.lowering) is None:
            return self.form.signs * self.kkt.reduced_gradient
        program = lowering.program
        return program.gradient(self.variables, self.sums) + self._levelled_multipliers @ program.equalities

    @cached_property
    def edited(self) -> Edited:
        if (edits := self.form.edits) is None:
            return Edited({}, self.residuals)
        answers, residuals = edits.recover(self._all_variables, self._all_multipliers, self.sums)
        return Edited(answers, residuals[: len(self.residuals)])

    @property
    def pull(self) -> Array:
        """What the edits add to `residuals`."""
        return self.edited.residuals - self.residuals

    @cached_property
    def offsets(self) -> list[float]:
        """Each function's b in its Gram matrix's coordinates, which may be centred."""
        form, kkt = self.form, self.kkt
        directions = [form.intercept] if form.lowering is None else [each.intercept for each in form.outputs]
        offsets = [float(self.multipliers @ direction) / self.scale for direction in directions]
        if form.task == "novelty" and kkt.ok:
            # Within the tolerance, take the b at which no point on the boundary counts as an outlier.
            rises = self.variables[: form.n_alpha] < form.plain.qp.upper
            offsets[0] += -self.edited.residuals[: form.n_alpha][rises].min(initial=0.0)
            offsets[0] += 1e-13 * float(np.abs(kkt.curvature).max())
        return offsets

    def offset_range(self, output: int) -> tuple[float, float]:
        """How far b can fall and rise from its `offset`, and stay optimal."""
        kkt, direction = self.kkt, self.form.outputs[output].intercept
        if (lowering := self.form.lowering) is not None:
            direction = lowering.scaling.mix[:, : len(direction)] @ direction
        used = direction != 0
        ends = np.sort(direction[used, None] * (kkt.intervals[used] - kkt.multipliers[used, None]), axis=1)
        low, high = ends.sum(axis=0) / self.scale
        return float(low), float(high)

    def intercept(self, output: int) -> float:
        """b, in the features as they were given."""
        space = self.form.outputs[output].space
        if space.gram.origin is not None:
            return self.models[output].intercept
        return self.offsets[output] + space.gram.offset(space.on_points(self.coefficients[output]) / self.scale)

    @cached_property
    def models(self) -> list[Model]:
        """Each function. Where the Gram matrix was projected, it predicts through the projector."""
        form, training, models = self.form, self.form.training, []
        task, classes = (form.task, training.classes) if form.derivation is None else ("regression", None)
        for output, c, offset in zip(form.outputs, self.coefficients, self.offsets):
            gram, c, self_weight = output.space.gram, output.space.on_points(c) / self.scale, form.self_weight
            if self_weight and isinstance(gram.kernel, Precomputed):
                diagonal = training.gram.diagonal[training.rows][training.weights > 0]
                if training.gram.is_constant(diagonal):
                    offset, self_weight = offset + self_weight * diagonal.mean(), 0.0
            models.append(Model(gram.function(c), offset + gram.offset(c), task, classes, gram.origin, self_weight))
        return models

    @cached_property
    def answers(self) -> dict[int, Array]:
        """The primal's and the edits' variables, and their constraints' multipliers, by their cvxpy ids."""
        if (derivation := self.form.derivation) is None:
            return self.edited.answers
        alpha, multipliers = self.variables[: self.form.n_alpha], self.multipliers
        answers = derivation.recover(alpha, multipliers, self.sums, self.norms)
        for at, function in enumerate(derivation.primal.functions):
            if function.has_intercept and (moved := self.intercept(at) - self.offsets[at]):  # centring moved b
                answers[function.intercept.id] = answers[function.intercept.id] + moved
                answers |= {
                    each.id: answers[each.id] - moved for each in derivation.primal.values if each.function is function
                }
        return answers | self.edited.answers

    @property
    def added(self) -> dict[str, Array]:
        """The multipliers of each constraint that an edit added, by its name."""
        added = {} if self.form.edits is None else self.form.edits.added
        return {name: self.edited.answers.get(each.id, np.zeros(0)) for name, each in added.items()}

    def multipliers_of(self, name: str) -> Array | None:
        """The multipliers of one of the dual's constraints, by its name, as cvxpy would report them."""
        form, program = self.form, self.form.levelled
        if name in ("lower", "upper"):
            bound, side = (program.lower, 1) if name == "lower" else (program.upper, -1)
            held = np.maximum(side * self.edited.residuals, 0) * (self.variables == bound)
            return held[np.isfinite(bound)]
        if form.edits is not None and name in form.edits.added:
            return self.added[name]
        named = np.array([each == name for each in form.equalities], bool) & (np.diff(program.equalities.indptr) > 0)
        return np.squeeze(self.multipliers[named])[()] if named.any() else None
