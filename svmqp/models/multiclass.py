"""The decision functions of many two-class problems, evaluated together."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..compute.evaluate import Combinations
from ..compute.jit import jit
from ..compute.points import in_layout
from ..kernels import Kernel
from ..kernels.rkhs import columns_of, is_linear, linear_scale
from ..kkt import Certificate
from ..support.checks import Matrix
from ..support.display import html_table
from .base import HELD_VALUES, KernelModel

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

    @cached_property
    def _terms(self) -> Callable[[Matrix], Array]:
        if not is_linear(self.kernel):
            return Combinations(columns_of(self.kernel, self.centred_points), self.coef)
        w = linear_scale(self.kernel) * self.directions.T
        w = np.ascontiguousarray(in_layout(w, sparse=False)) if w.shape[0] * w.shape[1] <= HELD_VALUES else w
        return lambda X: in_layout(X @ w, sparse=False)

    def _sums(self, X: Matrix) -> Array:
        return self._terms(X)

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


@jit
def _votes(values: Array, count: int) -> Array:
    scores, confidence = np.zeros((len(values), count)), np.zeros((len(values), count))
    for row in range(len(values)):
        pair = 0
        for i in range(count):
            for j in range(i + 1, count):
                value = values[row, pair]
                scores[row, j] += value > 0
                scores[row, i] += value <= 0
                confidence[row, j] += value
                confidence[row, i] -= value
                pair += 1
            scores[row, i] += confidence[row, i] / (3 * (abs(confidence[row, i]) + 1))
    return scores


class Certificates(Mapping[Any, Certificate]):
    """A certificate for each pair of labels, or each label against the rest, and their worst figures."""

    def __init__(self, certificates: Mapping[Any, Certificate], doubtful: list[Any] | None = None) -> None:
        """Only the `doubtful` keys (default: all) are not yet known to be ok."""
        self._certificates, self._doubtful = certificates, list(certificates) if doubtful is None else doubtful

    def __getitem__(self, key: Any) -> Certificate:
        return self._certificates[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._certificates)

    def __len__(self) -> int:
        return len(self._certificates)

    @property
    def ok(self) -> bool:
        return all(self[key].ok for key in self._doubtful)

    @property
    def violation(self) -> float:
        return max(each.violation for each in self.values())

    @property
    def gap(self) -> float:
        return max(each.gap for each in self.values())

    def __repr__(self) -> str:
        verdict = "Certified" if self.ok else "NOT certified"
        passed = f"{sum(each.ok for each in self.values())} of {len(self)} problems"
        return f"{verdict}: {passed}, worst KKT violation {self.violation:.1e}, duality gap {self.gap:.1e}"

    def _repr_html_(self) -> str:
        return html_table(self, self.items(), ("problem", "certificate"))
