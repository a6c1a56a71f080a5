"""A dual in the variables that users see. Edits and constraints extend it, and `standardise` makes a `QP` of it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..gram import Operator
from . import sparse
from .cones import Cones
from .qp import QP

Array = np.ndarray


class Quadratic(NamedTuple):
    """The term cᵀKc / (2 penalty), with c = weightsᵀu + offset. Without an operator, K is the identity.

    For a function whose norm costs penalty·‖w‖²/2, w has the coefficients c / penalty. If a cone restrains that
    norm instead, the penalty is infinite and the term vanishes. The terms of edits are no functions.
    """

    operator: Operator | None
    weights: sp.csr_array
    offset: Array
    penalty: float = 1.0
    is_function: bool = True

    def coefficients(self, u: Array) -> Array:
        """c."""
        return u @ self.weights + self.offset

    def sums(self, c: Array) -> Array:
        """Kc / penalty."""
        if self.penalty == np.inf:
            return np.zeros(len(c))
        return (c if self.operator is None else self.operator.values(np.arange(len(c)), c)) / self.penalty


@dataclass(frozen=True, eq=False)
class Program:
    """min Σ quadratics + ½ Σ ridgeⱼuⱼ² + linearᵀu + constant, with equalities @ u = totals, in a box and in cones."""

    quadratics: tuple[Quadratic, ...]
    ridge: Array
    linear: Array
    lower: Array
    upper: Array
    equalities: sp.csr_array
    totals: Array
    constant: float = 0.0
    cones: Cones = field(default_factory=Cones)

    @classmethod
    def of(cls, qp: QP, signs: Array | None = None) -> "Program":
        """The standard form, in the variables u = signs ∘ β."""
        signs = np.ones(qp.size) if signs is None else signs
        weights = sparse.matrix(signs, np.arange(qp.size), qp.owner, (qp.size, qp.gram.n))
        return cls(
            (Quadratic(qp.gram, weights, np.zeros(qp.gram.n)),),
            np.zeros(qp.size) if qp.ridge is None else qp.ridge,
            signs * qp.linear,
            np.where(signs > 0, qp.lower, -qp.upper) + 0.0,
            np.where(signs > 0, qp.upper, -qp.lower) + 0.0,
            sparse.rescaled(qp.equalities, columns=signs),
            qp.totals,
            qp.constant,
            qp.cones or Cones(),
        )

    @property
    def size(self) -> int:
        return len(self.linear)

    @property
    def functions(self) -> list[Quadratic]:
        """The functions' terms, which come before any others."""
        return [term for term in self.quadratics if term.is_function]

    @cached_property
    def weighs_f(self) -> Array:
        """Whether each variable puts a weight on some function's values."""
        return np.add.reduce([np.diff(term.weights.indptr) for term in self.functions]) > 0

    @cached_property
    def in_cone(self) -> Array:
        """Whether each variable lies in a cone."""
        return np.bincount(self.cones.variables, minlength=self.size) > 0

    def function_weights(self) -> sp.csr_array:
        """The weights that each variable puts on the values of all the functions, side by side."""
        return sp.hstack([term.weights for term in self.functions], format="csr")

    def gradient(self, u: Array, sums: list[Array]) -> Array:
        """The objective's gradient, given the `sums` of each quadratic."""
        parts = (term.weights @ each for term, each in zip(self.quadratics, sums) if term.penalty < np.inf)
        return sum(parts, self.linear + self.ridge * u)

    def levelled(self, levels: Array | None) -> "Program":
        """The same problem, with multipliers that are less by `levels`."""
        if levels is None:
            return self
        linear, constant = self.linear + levels @ self.equalities, self.constant - float(levels @ self.totals)
        return replace(self, linear=linear, constant=constant)

    def with_variables(self, linear: Array, lower: Array, upper: Array, ridge: Array | None = None) -> "Program":
        """The problem with more variables, which as yet are in no quadratic and no equality."""
        count = len(linear)
        quadratics = tuple(
            term._replace(weights=sp.vstack([term.weights, sp.csr_array((count, len(term.offset)))], format="csr"))
            for term in self.quadratics
        )
        return replace(
            self,
            quadratics=quadratics,
            ridge=np.concatenate([self.ridge, np.zeros(count) if ridge is None else ridge]),
            linear=np.concatenate([self.linear, linear]),
            lower=np.concatenate([self.lower, lower]),
            upper=np.concatenate([self.upper, upper]),
            equalities=sparse.widened(self.equalities, self.size + count),
        )

    def substituted(self, T: sp.csr_array, shift: Array, lower: Array, upper: Array) -> "Program":
        """The problem in v, with the given bounds, where u = Tv + shift.

        A variable with a ridge may depend on only one entry of v, and one in a cone must be a multiple of one.
        """
        transposed, slope = sp.csr_array(T.T), self.linear + self.ridge * shift
        quadratics = tuple(
            term._replace(
                weights=sparse.product(transposed, term.weights),
                offset=sparse.affine(term.weights.T, shift, term.offset),
            )
            for term in self.quadratics
        )
        return Program(
            quadratics,
            (transposed * transposed) @ self.ridge,
            sparse.affine(transposed, slope, np.zeros(len(lower))),
            lower,
            upper,
            sparse.product(self.equalities, T),
            sparse.affine(self.equalities, -shift, self.totals),
            self.constant + float((shift * (self.linear + slope)).sum()) / 2,
            self.cones.renumbered(sparse.first_entries(T)[0]),
        )
