"""What the estimators share: validation, the kernel, the solve and the fitted attributes."""

import sys
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from ..duals.training import as_data, is_cheap
from ..kernels import Kernel, Precomputed
from ..kernels.named import named_kernel
from ..kernels.rkhs import is_linear
from ..solve import Progress
from ..support.checks import Matrix, is_dask
from ..support.errors import InputError

Array = np.ndarray


class KernelMachine(BaseEstimator):
    """A subclass's constructor stores its parameters, and its `_dual` builds the problem from them."""

    kernel: Any
    gamma: Any
    degree: int
    coef0: float
    tol: float
    max_iter: int
    verbose: Any
    solver: Any
    warm_start: bool
    time_limit: float | None
    checkpoint: Any

    def _store(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _dual(self, X: Matrix, y: Any, sample_weight: Any) -> Any:
        raise NotImplementedError

    def _kernel(self, X: Matrix, weights: Array) -> Kernel:
        return named_kernel(self.kernel, self.gamma, self.degree, self.coef0, X, weights)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Solve the dual and certify it. The model is `model_`, and the certificate `kkt_`."""
        previous = vars(self).get("kkt_") if self.warm_start else None
        self.__dict__.pop("model_", None)  # a fit that fails must not leave the old model under new metadata
        X, y = self._training_data(X, y)
        dual = self._dual(X, y, sample_weight)
        return self._adopt(dual.solve(self.solver, self.tol, start=dual.resumable(previous), **self._options(X)), X)

    def _options(self, X: Matrix) -> dict[str, Any]:
        return {
            "time_limit": self.time_limit,
            "max_iter": None if self.max_iter == -1 else self.max_iter,
            "callback": _print_progress if self.verbose else None,
            "checkpoint": self.checkpoint,
            "exact": is_cheap(X.shape[0], X, len(self.classes_) if "classes_" in vars(self) else 2),
        }

    def _adopt(self, solution: Any, X: Matrix) -> Self:
        """Keep what a fitted estimator needs of a solution, which holds all the training data."""
        self.model_, self.kkt_, self.solver_ = solution.model, solution.kkt, solution.solver
        self.kernel_, self.shape_fit_, self.n_features_in_ = self.model_.kernel, X.shape, X.shape[1]
        self.fit_status_ = int(not self.kkt_.ok)
        self.support_, self.dual_coef_, self.n_support_ = self._support(solution)
        self._vectors = (
            None if self.kernel_.psd else X[self.support_[: 0 if isinstance(self.kernel_, Precomputed) else None]]
        )
        self._iterations = np.maximum(solution.iterations, 1).ravel().tolist()
        return self

    def _support(self, solution: Any) -> tuple[Array, Array, Array]:
        """`support_`, `dual_coef_` and `n_support_`."""
        support = solution.support
        return support, solution.coef[None, support], np.array([len(support)])

    @property
    def _model(self) -> Any:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet; call fit first.")
        return self.model_

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    @property
    def support_vectors_(self) -> Matrix:
        """The rows `support_` of X. The model holds just these, in row order, unless it went through a projection."""
        model = self._model
        if isinstance(self.kernel_, Precomputed):
            return np.empty((0, 0))
        points = model.points if hasattr(model, "intercepts") else model.w.points
        return points[self.support_.argsort().argsort()] if self._vectors is None else self._vectors

    @property
    def n_iter_(self) -> Any:
        return self._model and self._iterations[0]

    @property
    def intercept_(self) -> Array:
        model = self._model
        return model.intercepts if hasattr(model, "intercepts") else np.array([model.intercept])

    @property
    def coef_(self) -> Array:
        """w, with a row for each two-class problem. Only a linear kernel has it."""
        model = self._model
        if not is_linear(self.kernel_) or isinstance(self.kernel_, Precomputed):
            raise AttributeError("coef_ is only available when using a linear kernel")
        w = model.w if hasattr(model, "intercepts") else (model.centred.coef @ model.centred.points)[None]
        return self.kernel_.linear_part * (w.toarray() if sp.issparse(w) else w)

    def _training_data(self, X: Any, y: Any) -> tuple[Matrix, Any]:
        """Plain arrays skip scikit-learn's validation, which takes longer than a small fit."""
        supervised = hasattr(self, "score")
        if is_dask(X) or (_is_plain(X, 2) and (not supervised or _is_plain(y, 1))):
            self.__dict__.pop("feature_names_in_", None)
        elif supervised:
            X, y = validate_data(self, X, y, accept_sparse="csr", ensure_all_finite=False)
        else:
            X = validate_data(self, X, accept_sparse="csr", ensure_all_finite=False)
        return as_data(X, copy=False), y

    def _query(self, X: Any) -> Any:
        named = "feature_names_in_" in vars(self)
        if is_dask(X) or (_is_plain(X, 2) and X.shape[1] == self.n_features_in_ and not named):
            return X
        return validate_data(self, X, accept_sparse="csr", ensure_all_finite=False, reset=False)

    def predict(self, X: Any) -> Array:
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
        nested = {
            name.removeprefix("kernel__"): parameters.pop(name)
            for name in list(parameters)
            if name.startswith("kernel__")
        }
        super().set_params(**parameters)
        if nested:
            if not isinstance(self.kernel, Kernel):
                raise InputError(
                    f"kernel__ parameters need a kernel object such as RBF(); with {self.kernel!r}, set gamma itself."
                )
            self.kernel = self.kernel.with_parameters(**nested)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = isinstance(self.kernel, Precomputed) or self.kernel == "precomputed"
        return tags


def _is_plain(values: Any, dimensions: int) -> bool:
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
