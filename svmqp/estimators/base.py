"""What the estimators share: validation, the kernel, the solve and the fitted attributes."""

import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from os import PathLike
from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from ..duals import Dual
from ..duals.multiclass import MulticlassDual, MulticlassSolution
from ..duals.training import as_data, is_cheap
from ..duals.whatif import appended_start
from ..io.memory import column_names
from ..kernels import Kernel, Precomputed
from ..kernels.named import kernel_for_checks, named_kernel
from ..kernels.rkhs import is_linear, linear_scale
from ..kkt import Certificate, Certificates
from ..models.base import KernelModel
from ..models.solution import Solution
from ..solve import Backend, Progress
from ..support.checks import Matrix, is_dask
from ..support.errors import InputError
from ..support.items import Data, given
from .converting import Convertible

Array = np.ndarray
AnyDual: TypeAlias = Dual | MulticlassDual
AnySolution: TypeAlias = Solution | MulticlassSolution
Verdicts: TypeAlias = Certificate | Certificates
KernelChoice: TypeAlias = str | Kernel | Callable[[Any, Any], ArrayLike]
ClassWeight: TypeAlias = str | Mapping[Any, float] | None
Solver: TypeAlias = str | Backend
Location: TypeAlias = str | PathLike[str]

_DERIVED = ("support_", "dual_coef_", "support_vectors_")  # from the model, when they are first read


class KernelMachine(Convertible, BaseEstimator):
    """A subclass's constructor stores its parameters, and its `_dual` builds the problem from them."""

    kernel: KernelChoice
    gamma: float | str
    degree: int
    coef0: float
    tol: float
    cache_size: float | None
    max_iter: int
    verbose: bool | int
    solver: Solver
    warm_start: bool
    time_limit: float | None
    checkpoint: Location | None

    def _store(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update(arguments)
        del self.__dict__["self"]

    def _dual(self, X: Data, y: ArrayLike | None, sample_weight: ArrayLike | None) -> AnyDual:
        raise NotImplementedError

    def _problem(self, X: Data, y: ArrayLike | None, sample_weight: ArrayLike | None) -> AnyDual:
        """The dual, ready to be solved."""
        dual = self._dual(X, y, sample_weight)
        if self.cache_size is not None:
            dual.gram.limit_cache(self.cache_size)
        return dual

    def _kernel(self, X: Data, weights: Array) -> Kernel:
        return named_kernel(self.kernel, self.gamma, self.degree, self.coef0, X, weights)

    def fit(self, X: Data, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Solve the dual and certify it. The model is `model_`, and the certificate `kkt_`."""
        previous = vars(self).get("kkt_") if self.warm_start else None
        for name in "model_", "kkt_", *_DERIVED:  # a fit that fails must not leave the old model under new metadata
            self.__dict__.pop(name, None)
        X, y = self._training_data(X, y)
        dual = self._problem(X, y, sample_weight)
        start: Any = None  # each kind of dual gives the kind of start that it takes
        if previous is not None:
            start = appended_start(previous, dual) if X.shape[0] > self.shape_fit_[0] else dual.resumable(previous)
        solution = dual.solve(self.solver, self.tol, start=start, **self._options(X))
        self._calibrate(X, y, sample_weight)
        return self._adopt(solution, X, y)

    def _calibrate(self, X: Data, y: ArrayLike | None, sample_weight: ArrayLike | None) -> None:
        """A classifier fits its probabilities here."""

    def _options(self, X: Data) -> dict[str, Any]:
        return {
            "time_limit": self.time_limit,
            "max_iter": None if self.max_iter == -1 else self.max_iter,
            "callback": _print_progress if self.verbose else None,
            "checkpoint": self.checkpoint,
            "exact": is_cheap(X.shape[0], X, len(self.classes_) if "classes_" in vars(self) else 2),
        }

    def _adopt(self, solution: AnySolution, X: Data, y: ArrayLike | None) -> Self:
        """Keep what a fitted estimator needs of a solution, which holds all the training data."""
        self.model_, self.kkt_, self.solver_ = solution.model, solution.kkt, solution.solver
        self.kernel_, self.shape_fit_, self.n_features_in_ = self.model_.kernel, X.shape, X.shape[1]
        self.fit_status_, self._sparse = int(not self.kkt_.ok), type(X) is not np.ndarray and sp.issparse(X)
        self._rows, self._iterations = _rows_of_terms(solution), solution.iterations
        return self

    @property
    def _model(self) -> KernelModel:
        if "model_" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet; call fit first.")
        return self.model_

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        """Only the verdict of the certificate is kept: its vectors have an entry for each row, and hold y."""
        state = {name: value for name, value in super().__getstate__().items() if name not in _DERIVED}
        if "kkt_" in state:
            state["kkt_"] = getattr(self.kkt_, "verdict", self.kkt_)
        return state

    @property
    def _terms(self) -> Array:
        """The model's term for each of `support_`. The model keeps them in the order of the rows."""
        return np.arange(self._model.points.shape[0])

    @cached_property
    def support_(self) -> Array:
        """The rows of X that are the model's terms."""
        terms = self._terms
        return self._rows[terms]

    @property
    def n_support_(self) -> Array:
        return np.array([len(self.support_)])

    @property
    def n_iter_(self) -> Array | int:
        """The solver's steps; a classifier has an entry for each problem."""
        model, counts = self._model, np.maximum(self._iterations, 1)
        return int(counts) if model.classes is None else np.ravel(counts)

    @property
    def _sign(self) -> float:
        """What turns the model's f into scikit-learn's, whose pairs are positive for their first class."""
        return -1.0 if self._model.strategy == "ovo" else 1.0

    def _like_input(self, matrix: Matrix) -> Matrix:
        """Sparse after a fit on sparse rows, in the container that scikit-learn is set to return; otherwise dense."""
        if not self._sparse:
            return matrix.toarray() if sp.issparse(matrix) else matrix
        return (sp.csr_array if get_config().get("sparse_interface") == "sparray" else sp.csr_matrix)(matrix)

    @cached_property
    def support_vectors_(self) -> Data:
        """The rows `support_` of X."""
        if isinstance(self._model.kernel, Precomputed):
            return np.empty((0, 0))
        return given(self._like_input(self._model.points[self._terms]))

    @cached_property
    def dual_coef_(self) -> Matrix:
        """The coefficients of `support_vectors_` in the decision function."""
        return self._like_input(self._coefficients())

    def _coefficients(self) -> Matrix:
        coef = self._model.coef
        return (coef[None] if coef.ndim == 1 else coef)[:, self._terms]

    @property
    def intercept_(self) -> Array:
        return self._sign * self._model.intercepts + 0.0

    @property
    def coef_(self) -> Matrix:
        """w, with a row for each two-class problem. Only a linear kernel has it."""
        model = self._model
        if not is_linear(model.kernel) or isinstance(model.kernel, Precomputed):
            raise AttributeError("coef_ is only available when using a linear kernel")
        w = self._like_input(self._sign * linear_scale(model.kernel) * model.directions)
        (w.data if self._sparse else w).flags.writeable = False  # a change would not reach the model
        return w

    def _training_data(self, X: Data, y: ArrayLike | None) -> tuple[Data, ArrayLike | None]:
        """Plain arrays skip scikit-learn's validation, which takes longer than a small fit."""
        supervised = hasattr(self, "score")
        self.__dict__.pop("feature_names_in_", None)
        is_plain = (_is_plain(X, 2) and (not supervised or _is_plain(y, 1))) or is_dask(X)
        if not is_plain and not kernel_for_checks(self.kernel).takes_any_data:
            checks = {"accept_sparse": "csr", "ensure_all_finite": False}
            X, y = validate_data(self, X, y, **checks) if supervised else (validate_data(self, X, **checks), y)
        elif not is_plain and (names := column_names(X)):
            self.feature_names_in_ = np.array(names, object)
        return as_data(X, self.kernel, copy=False), y

    def _query(self, X: Data) -> Data:
        names = self.__dict__.get("feature_names_in_")
        if (names is None and _is_plain(X, 2) and X.shape[1] == self.n_features_in_) or is_dask(X):
            return X
        if self.kernel_.takes_any_data:  # it may read columns by name or by place, so they are put in training's order
            return given(X)[list(names)] if names is not None and set(names) <= set(column_names(X)) else X
        return validate_data(self, X, accept_sparse="csr", ensure_all_finite=False, reset=False)

    def predict(self, X: Data) -> Array:
        """The label, the value, or +1 inside and −1 outside, for each row."""
        return self._model.predict(self._query(X))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, a kernel object's fields appear as `kernel__gamma`, `kernel__left__gamma` and so on."""
        parameters = super().get_params(deep)
        if deep and isinstance(self.kernel, Kernel):
            parameters |= {f"kernel__{name}": value for name, value in self.kernel.parameters().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Kernels are frozen, so `kernel__gamma` replaces the kernel."""
        nested = {name: parameters.pop(name) for name in list(parameters) if name.startswith("kernel__")}
        super().set_params(**parameters)
        if nested and isinstance(self.kernel, Kernel):
            self.kernel = self.kernel.with_parameters(**{key.removeprefix("kernel__"): v for key, v in nested.items()})
        elif nested and hasattr(self.kernel, "set_params"):
            super().set_params(**nested)
        elif nested:
            raise InputError(
                f"kernel__ parameters need a kernel object such as RBF(); with {self.kernel!r}, set gamma itself."
            )
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self._is_pairwise
        return tags

    @property
    def _is_pairwise(self) -> bool:
        """Whether X holds kernel values, so that a subset of the rows needs a subset of the columns too."""
        return isinstance(self.kernel, Precomputed) or (isinstance(self.kernel, str) and self.kernel == "precomputed")


def _rows_of_terms(solution: AnySolution) -> Array:
    """The training rows behind the model's terms. A PSD projection spreads the support vectors' share over all rows."""
    if solution.model.kernel.psd:
        return solution.support
    if isinstance(solution, Solution):  # the functions of one dual share a projection
        return np.unique(np.concatenate([solution.dual.gram.expansion(c)[0] for c in np.atleast_2d(solution.coef)]))
    rows = []
    for part in solution.solutions.values():
        training = part.formulation.training
        rows.append(training.gram.expansion(np.bincount(training.rows, part.coef, training.gram.n))[0])
    return np.unique(np.concatenate(rows))


def _is_plain(values: object, dimensions: int) -> bool:
    return (
        type(values) is np.ndarray
        and values.ndim == dimensions
        and values.size > 0
        and values.dtype.kind in ("fiub" if dimensions == 2 else "fiubU")
    )


def _print_progress(progress: Progress) -> None:
    print(
        f"{progress.seconds:8.2f} s  {progress.stage:<11}  "
        f"objective {progress.objective:.8g}  violation {progress.violation:.1e}",
        file=sys.stderr,
    )
