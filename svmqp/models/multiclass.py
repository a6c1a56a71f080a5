"""The decision functions of many two-class problems, evaluated together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from ..compute.jit import jit
from ..compute.simd import each, where
from ..gram import Gram
from ..kernels import Kernel
from ..kernels.rkhs import combinations
from ..support.checks import Matrix
from .base import KernelModel

Array = np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class MulticlassModel(KernelModel):
    """With `strategy` "ovr", problem p is class p against the rest, and fₚ is that class's score.

    With "ovo" the problems are the pairs (0, 1), (0, 2), ..., (1, 2), ..., and as with two classes f is positive for
    the larger label. A class scores its votes, plus under a third of a vote that settles ties: by confidence or, in a
    model read from LIBSVM, in favour of the class with the lowest `precedence`.
    """

    kernel: Kernel
    points: Matrix
    coef: Matrix
    offsets: Array
    classes: Array
    strategy: str
    origin: Array | None = None
    precedence: Array | None = None
    task = "classification"
    self_weight = 0.0

    @property
    def w(self) -> Matrix:
        """Each problem's w, for a linear kernel."""
        return self.directions

    def _kernel_sums(self) -> Callable[[Matrix], Array]:
        return combinations(self.kernel, self.centred_points, self.coef)

    def scores(self, values: Array) -> Array:
        if self.strategy == "ovr":
            return values
        scores = _votes(np.ascontiguousarray(values), len(self.classes))
        return scores if self.precedence is None else scores.round() + 1 / (4 + self.precedence)

    def with_points(self, points: Matrix, origin: Array | None) -> Self:
        return replace(self, points=points, origin=origin)

    def __repr__(self) -> str:
        terms = self.points.shape[0]
        return f"MulticlassModel({len(self.classes)} classes, {self.strategy}, {self.kernel}, {terms:,} terms)"


def side_by_side(gram: Gram, coefficients: list[Array], offsets: list[float], classes: Array) -> MulticlassModel:
    """One model with an output for each function, from its coefficients on the Gram matrix's points."""
    coef = np.zeros((len(offsets), gram.n))
    for row, (points, values) in zip(coef, map(gram.expansion, coefficients)):
        row[points] = values
    rows = np.flatnonzero(coef.any(axis=0))
    terms = sp.csr_array(coef[:, rows])
    return MulticlassModel(gram.kernel, gram.centres(rows), terms, np.array(offsets), classes, "ovr", gram.origin)


@jit
def _votes(values: Array, count: int) -> Array:
    scores, confidence = np.zeros((len(values), count)), np.zeros((len(values), count))
    for row in each(len(values)):
        pair = 0
        for i in range(count):
            for j in range(i + 1, count):
                value = values[row, pair]
                scores[row, j] += where(value > 0, 1.0, 0.0)
                scores[row, i] += where(value > 0, 0.0, 1.0)
                confidence[row, j] += value
                confidence[row, i] -= value
                pair += 1
            scores[row, i] += confidence[row, i] / (3 * (abs(confidence[row, i]) + 1))
    return scores
