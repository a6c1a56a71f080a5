"""The decision functions of many two-class problems, evaluated together."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..compute.evaluate import Combinations
from ..compute.jit import jit
from ..compute.points import in_layout, shifted
from ..kernels import Kernel
from ..kernels.rkhs import as_points, columns_of, is_linear, linear_scale
from ..kkt import Certificate
from ..support.checks import Matrix, finite_values
from ..support.display import html_table
from .model import lazy_on_dask

Array = np.ndarray

_HELD_VALUES = 1 << 22  # pairwise decision values in memory at once


@dataclass(frozen=True, eq=False, repr=False)
class MulticlassModel:
    """Problem p has fₚ(x) = Σⱼ coef[p, j] k(x − origin, pointsⱼ − origin) + offsets[p], for a CSR `coef`.

    With `strategy` "ovo" the problems are the pairs (0, 1), (0, 2), ..., (1, 2), ..., and as with two classes
    f is positive for the larger label. With "ovr", problem p is class p against the rest.
    """

    kernel: Kernel
    points: Matrix
    coef: Any
    offsets: Array
    classes: Array
    strategy: str
    origin: Array | None = None
    task = "classification"

    @property
    def n_features(self) -> int:
        return int(self.points.shape[1])

    @cached_property
    def w(self) -> Matrix:
        """Σⱼ coef[p, j] (pointsⱼ − origin) for each problem: w itself, for a linear kernel."""
        return self.coef @ shifted(self.points, self.origin)

    @property
    def intercepts(self) -> Array:
        """Each problem's b, in the features as they were given."""
        return (
            self.offsets
            if self.origin is None
            else self.offsets - (self.kernel.linear_part or 0) * (self.w @ self.origin)
        )

    @cached_property
    def _terms(self) -> Callable[[Matrix], Array]:
        if not is_linear(self.kernel):
            return Combinations(columns_of(self.kernel, shifted(self.points, self.origin)), self.coef)
        w = linear_scale(self.kernel) * self.w.T
        w = np.ascontiguousarray(in_layout(w, sparse=False)) if w.shape[0] * w.shape[1] <= _HELD_VALUES else w
        return lambda X: in_layout(X @ w, sparse=False)

    def _values(self, X: Any) -> Iterator[Array]:
        X, terms = as_points(X, self.kernel, self.n_features), self._terms
        height = _HELD_VALUES // len(self.offsets) + 1
        for top in range(0, max(X.shape[0], 1), height):
            yield finite_values(terms(shifted(X[top : top + height], self.origin)) + self.offsets)

    @lazy_on_dask
    def problem_values(self, X: Any) -> Array:
        """fₚ(x), with a column for each pair or class. Each support vector is evaluated once."""
        return np.concatenate(list(self._values(X)))

    @lazy_on_dask
    def decision_function(self, X: Any) -> Array:
        """A score for each class. For pairs it is the votes, plus under a third of a vote for confidence."""
        if self.strategy == "ovr":
            return self.problem_values(X)
        return np.concatenate([_votes(np.ascontiguousarray(values), len(self.classes)) for values in self._values(X)])

    @lazy_on_dask
    def predict(self, X: Any) -> Array:
        """The class with the highest score."""
        return self.interpret(self.decision_function(X))

    def interpret(self, scores: Array) -> Array:
        """The predictions that go with scores."""
        return self.classes[scores.argmax(axis=1)]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_terms", "w")}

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
