"""OneClassSVM and SVDD."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from ..duals import Dual, forms
from ..duals.training import weighted
from ..support.checks import as_number, as_weights
from ..support.items import Data
from .base import AnySolution, KernelChoice, KernelMachine, Location, Solver


class _Detector(OutlierMixin, KernelMachine):
    def decision_function(self, X: Data) -> np.ndarray:
        """f(x), which is negative for outliers."""
        return self._model.decision_function(self._query(X))

    @property
    def offset_(self) -> np.ndarray:
        return -self.intercept_

    def score_samples(self, X: Data) -> np.ndarray:
        """f(x) without its intercept."""
        return self.decision_function(X) + self.offset_


class OneClassSVM(_Detector):
    """Schölkopf's one-class SVM; see `SVC`. `tol` is relative to ρ."""

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        solver: Solver = "auto",
        warm_start: bool = False,
        time_limit: float | None = None,
        checkpoint: Location | None = None,
    ) -> None:
        self._store(locals())

    def _dual(self, X: Data, y: ArrayLike | None, sample_weight: ArrayLike | None) -> Dual:
        weights = as_weights(sample_weight, X.shape[0])
        return Dual(forms.one_class(weighted(X, self._kernel(X, weights), weights, centre=False), self.nu))


class SVDD(_Detector):
    """The smallest ball in feature space; see `SVC`. It leaves out at most 1 / C points.

    By default C is 1 / (nu · n), which leaves out at most a share `nu`, as `OneClassSVM` does.
    """

    C: float | None
    nu: float

    def __init__(
        self,
        *,
        C: float | None = None,
        nu: float = 0.5,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        solver: Solver = "auto",
        warm_start: bool = False,
        time_limit: float | None = None,
        checkpoint: Location | None = None,
    ) -> None:
        self._store(locals())

    def _dual(self, X: Data, y: ArrayLike | None, sample_weight: ArrayLike | None) -> Dual:
        weights = as_weights(sample_weight, X.shape[0])
        C = 1 / (as_number(self.nu, "nu", above=0, at_most=1) * weights.sum()) if self.C is None else self.C
        return Dual(forms.svdd(weighted(X, self._kernel(X, weights), weights), C))

    def _adopt(self, solution: AnySolution, X: Data, y: ArrayLike | None) -> Self:
        super()._adopt(solution, X, y)
        diagonal = solution.dual.gram.diagonal
        constant = self.model_.origin is None and np.ptp(diagonal) <= 1e-12 * diagonal.max()
        self._self_term = self.model_.self_weight * float(diagonal.mean()) if constant else 0.0
        return self

    @property
    def intercept_(self) -> np.ndarray:
        """b. It includes the term −k(x, x) / 2 of f if that is the same for all rows, as with an RBF kernel."""
        return super().intercept_ + self._self_term
