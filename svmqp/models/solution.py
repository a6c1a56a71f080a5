"""What an optimum means: support vectors, b*, slacks, the margin and the model."""

import math
from dataclasses import replace
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, ClassVar, Generic, Protocol, Self, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from ..kkt import Certificate
from ..kkt.unique import is_unique
from ..problem.formulation import Formulation
from ..solve import Attempt, Outcome, Progress
from ..support.display import html_table
from ..support.errors import InputError
from .model import Model
from .multiclass import MulticlassModel, side_by_side
from .reading import Reading

if TYPE_CHECKING:
    import cvxpy as cp
    import pandas as pd

    from ..problem.function import Function

Array = np.ndarray


class Undefined(InputError, AttributeError):
    """A solution's attribute has no meaning for its problem."""


class Posed(Protocol):
    """What a solution needs of its `Dual`, which lies in a higher layer."""

    what_if: ClassVar[ModuleType]

    @property
    def formulation(self) -> Formulation: ...

    def name_of(self, item: object) -> str | None: ...


class LeftOut(Protocol):
    """What a model that is trained on all the other rows says of each row."""

    @property
    def errors(self) -> Array: ...

    @property
    def decision_values(self) -> Array: ...

    @property
    def predictions(self) -> Array: ...


D = TypeVar("D", bound=Posed, covariant=True)


class Solution(Generic[D]):
    """The answer to `dual`, with its certificate `kkt`. Indices refer to the caller's rows.

    `formulation` is the problem that was solved; a dual that holds cvxpy Parameters may since have changed.
    """

    def __init__(self, dual: D, outcome: Outcome, formulation: Formulation | None = None) -> None:
        self.dual, self.outcome, self.formulation = dual, outcome, formulation or dual.formulation
        self.reading = Reading(self.formulation, outcome.kkt)

    @cached_property
    def kkt(self) -> Certificate:
        kkt = self.outcome.kkt
        return kkt if self.formulation.edits is None else replace(kkt, added=self.reading.added)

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
        return self.outcome.kkt.objective

    @property
    def alpha(self) -> Array:
        """α, with exact zeros and exact bounds. For a regression it is α followed by α*."""
        return self.reading.variables[: self.formulation.n_alpha].copy()

    @property
    def scale(self) -> float:
        """What Kc + m is divided by to give f: ρ for a ν-SVC, and otherwise 1."""
        return self.reading.scale

    @overload
    def __getitem__(self, item: "Function") -> Model: ...

    @overload
    def __getitem__(self, item: "str | cp.Expression | cp.Constraint") -> Array: ...

    def __getitem__(self, item: "Function | str | cp.Expression | cp.Constraint") -> Model | Array:
        """A function's model, the value of a variable or expression, or a constraint's multipliers.

        A constraint of the dual may be given by its name.
        """
        for at, output in enumerate(self.formulation.outputs):
            if output.function is item:
                return self.reading.models[at]
        name = item if isinstance(item, str) else self.dual.name_of(item)
        if name == "alpha":
            return self.alpha
        value = self._value_of(item) if name is None else self.reading.multipliers_of(name)
        if value is None:
            raise InputError(f"{item!r} is no function, variable or constraint of the problem that was solved.")
        return value

    __iter__ = None  # indexing is by name

    def _value_of(self, item: object) -> Array | None:
        import cvxpy as cp

        from ..problem.function import Values
        from ..problem.parse import at_values

        answers = self.reading.answers
        if isinstance(item, cp.Constraint):
            return answers.get(item.id) if item.size else np.zeros(item.shape)
        if not isinstance(item, cp.Expression):
            return None
        known = {**self.formulation.parameter_values, **answers}
        for variable in item.variables():
            if isinstance(variable, Values) and variable.id not in known:  # f at new points
                model = self[variable.function]
                known[variable.id] = model.decision_function(variable.points) - model.intercept
            elif self.dual.name_of(variable) == "alpha":
                known[variable.id] = self.alpha
            elif variable.id not in known:
                return None
        return np.array(at_values(item, known).value)[()]

    def _only(self, attribute: str) -> int:
        """The place of the problem's one function."""
        if self.formulation.lowering is not None and len(self.formulation.outputs) > 1:
            raise Undefined(f"This problem has several functions, so no single {attribute}; ask solution[f] for each.")
        return 0

    def _per_function(self, values: list[Array], attribute: str) -> Array:
        """Values at the points of the one function or, if several share their points, a row for each function."""
        outputs, n = self.formulation.outputs, self.formulation.training.n
        if any(each.space is not outputs[0].space for each in outputs):
            self._only(attribute)
        return values[0][:n] if len(values) == 1 else np.array(values)[:, :n]

    @cached_property
    def coef(self) -> Array:
        """Each row's coefficient in f: αᵢyᵢ for a C-SVC, and αᵢ − αᵢ* for a regression."""
        form = self.formulation
        if form.derivation is not None:
            return self._per_function(self.reading.coefficients, "coef")
        beta = self.outcome.kkt.beta if form.lowering is None else form.plain.signs * self.alpha
        return (beta if len(beta) == form.training.n else form.per_row(beta).sum(axis=0)) / self.scale

    @cached_property
    def support(self) -> Array:
        """The rows whose coefficient is not zero."""
        return (self.coef if self.coef.ndim == 1 else np.count_nonzero(self.coef, axis=0)).nonzero()[0]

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
        form, is_free = self.formulation, self.reading.state == 1
        if form.derivation is None:
            return form.per_row(is_free)[:, self.support].sum(axis=0) > 0
        # Of several functions' multipliers at one point, one is inside its box even if the point is not on a margin.
        weighing = sum(is_free @ (term.weights != 0).astype(int) for term in form.levelled.functions)
        return np.take(weighing, self.support) >= min(2, len(form.outputs))

    @property
    def offset(self) -> float:
        """b* in the Gram matrix's coordinates, which may be centred."""
        return self.reading.offsets[self._only("intercept")]

    @cached_property
    def model(self) -> Model | MulticlassModel:
        """The decision function. Where the Gram matrix was projected, it predicts through the projector."""
        form, models = self.formulation, self.reading.models
        if len(models) == 1 or form.training.classes is None:
            return models[self._only("model")]
        offsets = [model.offset for model in models]
        return side_by_side(form.training.gram, self.reading.coefficients, offsets, form.training.classes)

    @property
    def intercept(self) -> float:
        """b*, the multiplier of the equality; the midpoint of its interval if it is not unique."""
        return self.reading.intercept(self._only("intercept"))

    @property
    def intercept_interval(self) -> tuple[float, float]:
        """Every optimal b. It is a single point if there is a free support vector."""
        intercept, (low, high) = self.intercept, self.reading.offset_range(0)
        return intercept + low, intercept + high

    @property
    def intercept_is_unique(self) -> bool:
        kkt, (low, high) = self.outcome.kkt, self.reading.offset_range(self._only("intercept"))
        return bool(high - low <= max(kkt.tol, 1e-12) * kkt.unit / self.scale)

    @cached_property
    def alpha_is_unique(self) -> bool | None:
        """Whether no other α is optimal; w is unique regardless. None if that is too costly to tell."""
        form = self.formulation
        return None if form.edits is not None or form.qp.cones else is_unique(form.qp, self.kkt)

    @property
    def offsets(self) -> dict[str, float]:
        """The primal's scalar variables by name: "b", "rho" or "epsilon", before any division by `scale`."""
        if (derivation := self.formulation.derivation) is not None:
            variables = [each.source for each in derivation.primal.statement.unknowns.values()]
            scalars = [
                each for each in variables if not each.args and each.shape == () and not hasattr(each, "function")
            ]
            return {each.name(): float(self.reading.answers[each.id]) for each in scalars}
        return {
            name: float(self.reading.multipliers @ direction / np.square(direction).sum())
            for name, direction in self.formulation.offsets.items()
        }

    @property
    def decision_values(self) -> Array:
        """f at the training points, from the same kernel sums as the certificate."""
        form, reading, training = self.formulation, self.reading, self.formulation.training
        if form.derivation is not None:
            return self._per_function([s + b for s, b in zip(reading.sums, reading.offsets)], "decision_values").T
        values = reading.sums[0][training.rows] / self.scale + self.offset
        return values + form.self_weight * training.gram.diagonal[training.rows] if form.self_weight else values

    @property
    def slack(self) -> Array:
        """ξ for each row: how far it lies inside the margin, or outside the tube or the region."""
        form, qp, own = self.formulation, self.formulation.plain.qp, slice(self.formulation.n_alpha)
        if form.derivation is not None:
            raise Undefined(
                "A primal's slacks are its own variables and terms; ask for solution[xi], or solution[loss]."
            )
        r = self.reading.residuals[own] if qp.ridge is None else self.reading.residuals[own] - qp.ridge * self.alpha
        always = qp.ridge is not None or form.edits is not None or not self.outcome.kkt.ok
        held = (self.reading.state[own] == 2) | (qp.lower == qp.upper) | always
        return form.per_row(np.maximum(-r, 0) * held).sum(axis=0) / self.scale

    @property
    def norm(self) -> float:
        """‖w‖ in the RKHS."""
        return self.reading.norms[self._only("norm")]

    @property
    def margin(self) -> float:
        """1 / ‖w‖, the distance from the boundary to either margin."""
        return 1 / self.norm if self.norm else math.inf

    @property
    def w(self) -> Array:
        """w as a vector, for a linear kernel or another with an explicit feature map."""
        return self.reading.models[self._only("w")].centred.weights

    @property
    def prices(self) -> Array:
        """For each constraint on f, the slope of the primal optimum in its active bound.

        It is positive where a lower bound holds f up, negative where an upper one holds it down, and
        zero where the constraint is slack.
        """
        form = self.formulation
        if form.bounds_on_f is None:
            return np.zeros(0)
        return form.bounds_on_f.prices(self.reading.variables[form.n_alpha :]) * self.scale

    def leave_one_out(self) -> LeftOut:
        """What n refits would say of each row that they leave out."""
        return self.dual.what_if.leave_one_out(self)

    def derivative(self, Z: ArrayLike, name: str, side: str = "right") -> Array:
        """∂f(Z)/∂name, for "C", "nu", "epsilon", a kernel's parameter, a cvxpy Parameter, or "sample_weight"."""
        return self.dual.what_if.derivative(self, Z, name, side)

    def influential_rows(self, x: ArrayLike, count: int = 10) -> "pd.DataFrame":
        """The training rows behind f at one point, strongest first."""
        return self.dual.what_if.influential_rows(self, x, count)

    def with_rows(self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """The certified solution with these rows appended."""
        return self.dual.what_if.with_rows(self, X, y, sample_weight)

    def without_rows(self, rows: ArrayLike) -> Self:
        """The certified solution without these rows, given as indices or a mask."""
        return self.dual.what_if.without_rows(self, rows)

    def table(self) -> "pd.DataFrame":
        """A pandas DataFrame with each variable's row, y, α, state, f(x), slack and four KKT residuals.

        If X was a DataFrame, the table keeps its index.
        A derived dual's has each variable's term or constraint, and its entry there.
        """
        form, reading = self.formulation, self.reading
        table = self.kkt.table().iloc[: len(reading.variables)].copy()
        table["alpha"], table["state"] = reading.variables, np.array(["zero", "free", "bounded"])[reading.state]
        beyond = np.full(len(table) - form.n_alpha, np.nan)
        if (derivation := form.derivation) is not None:
            origins = derivation.origins()
            table.insert(0, "term", [*origins.terms, *["constraint on f"] * (len(table) - len(origins.terms))])
            table.insert(1, "entry", np.pad(origins.entries, (0, len(table) - len(origins.terms)), constant_values=-1))
            return table.drop(columns="point")
        row = np.arange(form.n_alpha) % form.training.n
        table["point"] = np.r_[row, -np.ones(len(beyond), int)]
        if form.training.y is not None:
            table.insert(1, "y", np.r_[form.training.y[row], beyond])
        for name, values in ("slack", self.slack), ("f", self.decision_values):
            table.insert(table.columns.get_loc("state") + 1, name, np.r_[values[row], beyond])
        if (index := form.training.index) is not None:
            labels = index[form.training.rows[row]]
            table.index = [*labels, *[None] * len(beyond)] if len(beyond) else labels
        return table

    def facts(self) -> dict[str, str]:
        """The lines of the summary, by their headings."""
        form, is_single = self.formulation, len(self.formulation.outputs) == 1
        facts = {"solver": self.outcome.summary, "objective": f"{self.objective:.10g}"}
        if form.derivation is not None:
            facts["primal optimum"] = f"{self.kkt.primal_objective:.10g}"
        if hasattr(self, "support"):
            facts["support vectors"] = f"{len(self.support):,} ({len(self.free):,} free, {len(self.bounded):,} bounded)"
        if is_single:
            facts["intercept"] = f"{self.intercept + 0.0:.10g}"
        if is_single and not self.intercept_is_unique:
            facts["intercept"] += " (not unique: any b in [{:.6g}, {:.6g}])".format(*self.intercept_interval)
        if is_single and form.task == "classification":
            facts["margin"] = f"{self.margin:.6g}"
        if "epsilon" in form.offsets:
            facts["epsilon"] = f"{self.offsets['epsilon']:.6g}"
        is_cheap = self.kkt.ok and np.count_nonzero(self.kkt.state == 1) <= 500 and form.qp.size <= 5000
        if is_cheap and self.alpha_is_unique is False:
            facts["alpha"] = "not unique (w is)"
        for projection in {each.space.gram.projection for each in form.outputs}:
            if projection is not None and len(projection.removed):
                facts["Gram matrix"] = str(projection)
        if len(prices := self.prices):
            shown = np.array2string(prices, precision=4, threshold=6)
            facts["constraints on f"] = f"{np.count_nonzero(prices)} of {len(prices)} bind; prices {shown}"
        return facts

    def __repr__(self) -> str:
        lines = [f"  {name:<17}{text}" for name, text in self.facts().items()]
        return "\n".join([self.formulation.heading, *lines, repr(self.kkt)])

    def _repr_html_(self) -> str:
        return html_table(self.formulation.heading, self.facts().items()) + self.kkt._repr_html_()
