"""A formulation as data: the training set, the standard form, and how to read a model from its optimum."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..gram import Gram
from .program import Program
from .qp import QP, Unit
from .space import Space
from .standardise import Scaling, standardise

if TYPE_CHECKING:
    import pandas as pd

    from .bounds import FunctionBounds
    from .derive import Derivation
    from .edits import LoweredEdits
    from .function import Function

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class Training:
    """The points `rows` of a Gram matrix, with their weights and `y`: ±1, targets, or None.

    For a classifier, `classes` holds the labels of −1 and +1. With more classes, `y` is each row's place among them.
    """

    gram: Gram
    rows: Array
    weights: Array
    y: Array | None = None
    classes: Array | None = None
    index: "pd.Index | None" = None
    """The labels of the Gram matrix's points, if they came as a DataFrame."""

    @property
    def n(self) -> int:
        return len(self.rows)

    @property
    def targets(self) -> Array:
        """`y`, for a problem that has one."""
        assert self.y is not None
        return self.y


class Explicitly(NamedTuple):
    """A w that is written out, as the multipliers of these `equalities`. `to_coefficients` takes it to c."""

    equalities: Array
    to_coefficients: Array


class Output(NamedTuple):
    """One function of a problem. Its b is `intercept` times the multipliers of the problem's equalities."""

    space: Space
    intercept: Array
    function: "Function | None" = None
    w: Explicitly | None = None


@dataclass(frozen=True, eq=False)
class Lowering:
    """How a `QP` came from `program`, the unedited dual, whose targets are less their level.

    `unit` is in the units of f, and refers to the multipliers of `program`.
    """

    program: Program
    outputs: tuple[Output, ...]
    unit: Unit
    scaling: Scaling
    edits: "LoweredEdits | None" = None

    @classmethod
    def of(
        cls, program: Program, outputs: tuple[Output, ...], unit: Unit, edits: "LoweredEdits | None" = None
    ) -> "Lowering":
        whole = program if edits is None else edits.reduction.program
        added = len(whole.totals) - len(program.totals)
        padded = unit if unit.forms is None else unit._replace(forms=np.pad(unit.forms, ((0, 0), (0, added))))
        return cls(program, outputs, unit, standardise(whole, padded), edits)


@dataclass(frozen=True, eq=False)
class Formulation:
    """With m the multipliers, f = (Kc + intercept·m + self_weight k(x, x)) / scale.

    `scale` is the QP's unit if `normalised`, and otherwise 1. `equalities` names the dual's equalities,
    and `offsets` the primal's variables besides w and ξ, each with the direction that it gives m.

    A built-in dual fills in `qp` directly, with β = signs ∘ α. A derived, constrained or edited one has a `lowering`.
    Its `qp` may have more variables than α, scaled and shifted, so go through `variables` and `beta`.
    """

    name: str
    title: str
    task: str
    parameters: dict[str, Any]
    training: Training
    qp: QP
    signs: Array
    n_alpha: int
    equalities: tuple[str, ...] = ("balance",)
    offsets: dict[str, tuple[float, ...]] = field(default_factory=lambda: {"b": (1.0,)})
    intercept: tuple[float, ...] = (1.0,)
    normalised: bool = False
    self_weight: float = 0.0
    levels: Array | None = None
    """What the stated problem's multipliers exceed m by. Targets far from zero reach the QP less their level."""
    steady_unit: Unit | None = None
    """The unit once there are edits or constraints on f, if those could rightly take the QP's own to zero."""
    lowering: Lowering | None = None
    derivation: "Derivation | None" = None
    bounds_on_f: "FunctionBounds | None" = None
    base: "Formulation | None" = None
    """The formulation before any edits and constraints on f, if there are some."""
    parameter_values: Mapping[int, Array] = field(default_factory=dict)
    """The values that cvxpy Parameters had, by their ids."""

    @property
    def heading(self) -> str:
        """One line that says what the dual is."""
        grams = list({id(each.space.gram): each.space.gram for each in self.plain.outputs}.values())
        points = self.training.n if self.derivation is None else sum(gram.n for gram in grams)
        words = [f"{self.title} dual on {points:,} points", *dict.fromkeys(str(gram.kernel) for gram in grams)]
        words += [
            f"{name}={value:g}"
            for name, value in self.parameters.items()
            if isinstance(value, float) and value < np.inf
        ]
        if self.derivation is not None:
            words.append(f"{self.n_alpha:,} variables")
            words.append("1 equality" if len(self.equalities) == 1 else f"{len(self.equalities):,} equalities")
        elif not self.equalities:
            words.append("no intercept")
        return ", ".join(words if self.edits is None else [*words, "edited"])

    @property
    def plain(self) -> "Formulation":
        """The formulation without edits and constraints on f."""
        return self.base or self

    @property
    def edits(self) -> "LoweredEdits | None":
        return None if self.lowering is None else self.lowering.edits

    @property
    def outputs(self) -> tuple[Output, ...]:
        """The problem's functions."""
        if self.lowering is None:
            return (Output(Space.of(self.training.gram), np.array(self.intercept)),)
        return self.lowering.outputs

    @cached_property
    def levelled(self) -> Program:
        """`program`, with the targets less their level."""
        return Program.of(self.qp, self.signs) if self.lowering is None else self.lowering.program

    @property
    def program(self) -> Program:
        """The dual as it was stated, without edits, in α and the multipliers of any constraints on f."""
        return self.levelled.levelled(None if self.levels is None else -self.levels)

    @property
    def stated(self) -> QP:
        """A built-in dual's QP, with the targets as they were given."""
        if self.levels is None or self.lowering is not None:
            return self.qp
        return replace(self.qp, linear=self.qp.linear - self.levels @ self.qp.equalities)

    def lowered(
        self, program: Program, outputs: tuple[Output, ...], edits: "LoweredEdits | None" = None
    ) -> "Formulation":
        """This formulation with another unedited dual, or with edits."""
        unit = (self.steady_unit or self.qp.unit) if self.lowering is None else self.lowering.unit
        lowering = Lowering.of(program, outputs, unit, edits)
        qp, signs = lowering.scaling.qp, np.sign(lowering.scaling.scales)
        return replace(self, qp=qp, signs=signs, lowering=lowering, base=self.plain)

    def variables(self, beta: Array) -> Array:
        """α, then the multipliers of any constraints on f, then the edits' helper variables."""
        return self.signs * beta + 0.0 if self.lowering is None else self.lowering.scaling.variables(beta)

    def beta(self, variables: Array) -> Array:
        """The inverse of `variables`. Where only the first are given, the others' β is zero."""
        padded = np.concatenate([variables, np.zeros(self.qp.size - len(variables))])
        beta = self.signs * padded if self.lowering is None else self.lowering.scaling.beta(padded)
        beta[len(variables) :] = 0
        return beta

    def per_row(self, values: Array) -> Array:
        """Values of a built-in dual's α, with a row of the result for each twin and a column for each point."""
        return values[: self.n_alpha].reshape(-1, self.training.n)
