"""A formulation as data: the training set, the standard form, and how to read a model from its optimum."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..gram import Gram
from .qp import QP

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class Training:
    """The points `rows` of a Gram matrix, with their weights and `y`: ±1, targets, or None.

    For a classifier, `classes` holds the labels of −1 and +1.
    """

    gram: Gram
    rows: Array
    weights: Array
    y: Any = None
    classes: Array | None = None

    @property
    def n(self) -> int:
        return len(self.rows)


@dataclass(frozen=True, eq=False)
class Formulation:
    """With β = signs ∘ α and m the multipliers, f = (Kc + intercept·m + self_weight k(x, x)) / scale.

    `scale` is the QP's unit if `normalised`, and otherwise 1. `equalities` names the dual's equalities,
    and `offsets` the primal's variables besides w and ξ, each with the direction that it gives m.
    The first `n_alpha` variables are α; any others are multipliers of constraints on f.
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
    start: Array | None = None
    """A natural β to begin from, where zero is a poor one."""
    bounds_on_f: Any = None
    """The constraints on f, as a `FunctionBounds`, if there are any."""

    @property
    def level(self) -> float:
        """The part of b that was subtracted from the targets."""
        return 0.0 if self.levels is None else float(self.levels @ self.intercept)

    @property
    def stated(self) -> QP:
        """The QP with the targets as they were given."""
        return self.qp if self.levels is None else replace(self.qp, linear=self.qp.linear - self.levels @ self.qp.A)

    def per_row(self, values: Array) -> Array:
        """Values of the variables α, with a row of the result for each twin and a column for each point."""
        return values[: self.n_alpha].reshape(-1, self.training.n)
