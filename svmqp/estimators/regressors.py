"""SVR and NuSVR."""

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from ..duals import Dual, forms
from ..duals.training import weighted
from ..problem.formulation import Training
from ..support.checks import as_vector, as_weights
from ..support.items import Data
from .base import KernelChoice, KernelMachine, Location, Solver


class _Regressor(RegressorMixin, KernelMachine):
    C: float

    def _training(self, X: Data, y: ArrayLike | None, sample_weight: ArrayLike | None) -> Training:
        weights = as_weights(sample_weight, X.shape[0])
        return weighted(X, self._kernel(X, weights), weights, as_vector(y, X.shape[0], "y"))


class SVR(_Regressor):
    """ε-support vector regression; see `SVC`. `tol` is relative to the targets' standard deviation."""

    epsilon: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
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
        return Dual(forms.epsilon_svr(self._training(X, y, sample_weight), self.C, self.epsilon))


class NuSVR(_Regressor):
    """ν-support vector regression; see `SVR`."""

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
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
        return Dual(forms.nu_svr(self._training(X, y, sample_weight), self.C, self.nu))
