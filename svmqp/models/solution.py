"""What an optimum means: support vectors, b*, slacks, the margin and the model."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..kernels import Precomputed
from ..kkt import Certificate
from ..kkt.unique import is_unique
from ..problem.formulation import Formulation
from ..solve import Attempt, Outcome, Progress
from ..support.display import html_table
from .model import Model

Array = np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The answer to `dual`, with its certificate `kkt`. Indices refer to the caller's rows."""

    dual: Any
    outcome: Outcome

    @property
    def formulation(self) -> Formulation:
        return self.dual.formulation

    @property
    def kkt(self) -> Certificate:
        return self.outcome.kkt

    @property
    def solver(self) -> str:
        return self.outcome.solver

    @property
    def attempt(self) -> Attempt:
        """The solver's own status and residuals, and what finished the job."""
        return self.outcome.attempt

    @property
    def history(self) -> list[Progress]:
        """One entry for each round and each certificate."""
        return self.outcome.history

    @property
    def seconds(self) -> float:
        return self.history[-1].seconds

    @property
    def iterations(self) -> int:
        return self.history[-1].iterations

    @property
    def objective(self) -> float:
        """The value of `dual.problem`, a minimisation."""
        return self.kkt.objective

    @property
    def alpha(self) -> Array:
        """α, with exact zeros and exact bounds. For a regression it is α followed by α*."""
        form = self.formulation
        return (form.signs * self.kkt.beta)[: form.n_alpha] + 0.0

    @property
    def scale(self) -> float:
        """What Kc + m is divided by to give f: ρ for a ν-SVC, and otherwise 1."""
        return self.kkt.unit if self.formulation.normalised else 1.0

    @cached_property
    def coef(self) -> Array:
        """Each row's coefficient in f: αᵢyᵢ for a C-SVC, and αᵢ − αᵢ* for a regression."""
        return self.formulation.per_row(self.kkt.beta).sum(axis=0) / self.scale

    @cached_property
    def support(self) -> Array:
        """The rows whose coefficient is not zero."""
        return self.coef.nonzero()[0]

    @property
    def free(self) -> Array:
        """The support vectors with 0 < α < C, which lie on the margin."""
        return self.support[self._is_free]

    @property
    def bounded(self) -> Array:
        """The support vectors with α = C."""
        return self.support[~self._is_free]

    @property
    def _is_free(self) -> Array:
        return (self.formulation.per_row(self.kkt.state) == 1).any(axis=0)[self.support]

    @cached_property
    def offset(self) -> float:
        """b* in the Gram matrix's coordinates, which may be centred."""
        form, kkt = self.formulation, self.kkt
        offset = float(kkt.multipliers @ form.intercept) / self.scale + form.level
        if form.task == "novelty" and kkt.ok:
            # Within the tolerance, take the b at which no point on the boundary counts as an outlier.
            r, rises = kkt.reduced_gradient[: form.n_alpha], (kkt.beta < kkt.qp.upper)[: form.n_alpha]
            offset += -r[rises].min(initial=0.0) + 1e-13 * float(np.abs(kkt.curvature).max())
        return offset

    @cached_property
    def model(self) -> Model:
        """The decision function. Where the Gram matrix was projected, it predicts through the projector."""
        form, gram = self.formulation, self.formulation.qp.gram
        c = np.bincount(form.qp.owner, self.kkt.beta, gram.n) / self.scale
        offset, self_weight = self.offset + gram.offset(c), form.self_weight
        if self_weight and isinstance(gram.kernel, Precomputed):
            diagonal = form.training.gram.diagonal[form.training.rows][form.training.weights > 0]
            if np.ptp(diagonal) <= 1e-6 * diagonal.max():
                offset, self_weight = offset + self_weight * diagonal.mean(), 0.0
        return Model(gram.function(c), offset, form.task, form.training.classes, gram.origin, self_weight)

    @property
    def intercept(self) -> float:
        """b*, the multiplier of the equality; the midpoint of its interval if it is not unique."""
        qp = self.formulation.qp
        if qp.gram.origin is not None:
            return self.model.intercept
        return self.offset + qp.gram.offset(np.bincount(qp.owner, self.kkt.beta, qp.gram.n) / self.scale)

    @property
    def intercept_interval(self) -> tuple[float, float]:
        """Every optimal b. It is a single point if there is a free support vector."""
        kkt = self.kkt
        low, high = np.array(self.formulation.intercept) @ (kkt.intervals - kkt.multipliers[:, None]) / self.scale
        return self.intercept + float(low), self.intercept + float(high)

    @property
    def intercept_is_unique(self) -> bool:
        low, high = self.intercept_interval
        return bool(high - low <= max(self.kkt.tol, 1e-12) * self.kkt.unit / self.scale)

    @cached_property
    def alpha_is_unique(self) -> bool | None:
        """Whether no other α is optimal; w is unique regardless. None if that is too costly to tell."""
        return None if self.dual.is_edited else is_unique(self.formulation.qp, self.kkt)

    @property
    def offsets(self) -> dict[str, float]:
        """The primal's scalar variables by name: "b", "rho" or "epsilon", before any division by `scale`."""
        levels = self.formulation.levels
        multipliers = self.kkt.multipliers if levels is None else self.kkt.multipliers + levels
        return {
            name: float(multipliers @ direction / np.square(direction).sum())
            for name, direction in self.formulation.offsets.items()
        }

    @cached_property
    def _kernel_sums(self) -> Array:
        """Kc at each variable's point."""
        qp = self.kkt.qp
        return self.kkt.curvature if qp.ridge is None else self.kkt.curvature - qp.ridge * self.kkt.beta

    @property
    def decision_values(self) -> Array:
        """f at the training points, as the certificate computed it."""
        form, training = self.formulation, self.formulation.training
        values = self._kernel_sums[: training.n] / self.scale + self.offset
        return values + form.self_weight * training.gram.diagonal[training.rows] if form.self_weight else values

    @property
    def slack(self) -> Array:
        """ξ for each row: how far it lies inside the margin, or outside the tube or the region."""
        form = self.formulation
        r = self._kernel_sums + form.qp.linear + self.kkt.multipliers @ form.qp.A
        held = (
            (self.kkt.state == 2) | (form.qp.lower == form.qp.upper) | (form.qp.ridge is not None) | self.dual.is_edited
        )
        return form.per_row(np.maximum(-form.signs * r, 0) * (held | (not self.kkt.ok))).sum(axis=0) / self.scale

    @property
    def norm(self) -> float:
        """‖w‖ in the RKHS."""
        return max(float((self.kkt.beta * self._kernel_sums).sum()), 0.0) ** 0.5 / self.scale

    @property
    def margin(self) -> float:
        """1 / ‖w‖, the distance from the boundary to either margin."""
        return 1 / self.norm if self.norm else math.inf

    @property
    def w(self) -> Array:
        """w as a vector, for a linear kernel or another with an explicit feature map."""
        return self.model.centred.weights

    @property
    def prices(self) -> Array:
        """For each constraint on f, the slope of the primal optimum in its active bound.

        It is positive where a lower bound holds f up, negative where an upper one holds it down, and
        zero where the constraint is slack.
        """
        form = self.formulation
        if form.bounds_on_f is None:
            return np.zeros(0)
        return form.bounds_on_f.prices(self.kkt.beta[form.n_alpha :]) * self.scale

    def table(self) -> Any:
        """A pandas DataFrame with each variable's row, y, α, state, f(x), slack and four KKT residuals."""
        form = self.formulation
        table = self.kkt.table()
        row = np.arange(form.n_alpha) % form.training.n
        beyond = np.full(form.qp.size - form.n_alpha, np.nan)
        table["point"] = np.r_[row, -np.ones(len(beyond), int)]
        if form.training.y is not None:
            table.insert(1, "y", np.r_[form.training.y[row], beyond])
        for name, values in ("slack", self.slack), ("f", self.decision_values):
            table.insert(table.columns.get_loc("state") + 1, name, np.r_[values[row], beyond])
        return table

    def facts(self) -> dict[str, str]:
        """The lines of the summary, by their headings."""
        form, attempt = self.formulation, self.attempt
        solver = f"{self.solver}, {self.seconds:.3g} s"
        if attempt.finished_by != self.solver:
            finish = "rescued" if attempt.rescued else "then polished"
            solver = f"{self.solver} ({attempt.status}), {finish}, {self.seconds:.3g} s"
        facts = {
            "solver": solver,
            "objective": f"{self.objective:.10g}",
            "support vectors": f"{len(self.support):,} ({len(self.free):,} free, {len(self.bounded):,} bounded)",
            "intercept": f"{self.intercept + 0.0:.10g}",
        }
        if not self.intercept_is_unique:
            facts["intercept"] += " (not unique: any b in [{:.6g}, {:.6g}])".format(*self.intercept_interval)
        if form.task == "classification":
            facts["margin"] = f"{self.margin:.6g}"
        if "epsilon" in form.offsets:
            facts["epsilon"] = f"{self.offsets['epsilon']:.6g}"
        if self.kkt.ok and len(self.free) <= 500 and form.qp.size <= 5000 and self.alpha_is_unique is False:
            facts["alpha"] = "not unique (w is)"
        if (projection := form.training.gram.projection) is not None and len(projection.removed):
            facts["Gram matrix"] = str(projection)
        if len(prices := self.prices):
            shown = np.array2string(prices, precision=4, threshold=6)
            facts["constraints on f"] = f"{np.count_nonzero(prices)} of {len(prices)} bind; prices {shown}"
        return facts

    def __repr__(self) -> str:
        lines = [f"  {name:<17}{text}" for name, text in self.facts().items()]
        return "\n".join([repr(self.dual), *lines, repr(self.kkt)])

    def _repr_html_(self) -> str:
        return html_table(self.dual, self.facts().items()) + self.kkt._repr_html_()
