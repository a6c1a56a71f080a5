"""SVCCV: a grid search over C and gamma that follows a path in C for each fold."""

from collections.abc import Callable
from copy import copy
from functools import partial
from inspect import signature
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ..duals.training import as_data, is_cheap
from ..kernels import Kernel
from ..studies.paths import cross_validate
from ..support.checks import as_weights
from ..support.errors import InputError
from .classifiers import SVC

Array = np.ndarray


class SVCCV(ClassifierMixin, BaseEstimator):
    """An `SVC` with the C and gamma that cross-validate best; the results are `GridSearchCV`'s.

    `preprocessor`, such as a `StandardScaler`, is fitted on each fold's training rows alone, as are
    gamma="scale" and any PSD projection. With a kernel object, `gammas` sets its `gamma` field.
    """

    def __init__(
        self,
        Cs: Any = (0.1, 1.0, 10.0, 100.0),
        gammas: Any = None,
        cv: Any = 5,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        class_weight: Any = None,
        multiclass: str = "ovo",
        preprocessor: Any = None,
        scoring: Any = None,
        tol: float = 1e-3,
        solver: Any = "auto",
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def _svc(self, gamma: Any = None, C: float = 1.0) -> SVC:
        shared = ("kernel", "degree", "coef0", "class_weight", "multiclass", "tol", "solver")
        svc = SVC(C=C, **{name: getattr(self, name) for name in shared})
        if gamma is None:
            return svc
        return svc.set_params(**{"kernel__gamma" if isinstance(self.kernel, Kernel) else "gamma": gamma})

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score every C and gamma, and fit `best_estimator_` on all the rows. Weights count in the scores too."""
        if self.preprocessor is None:
            X, y = validate_data(self, X, y, accept_sparse="csr")
        else:  # it gets the table as it was given, with its column names, text and gaps
            X, y = indexable(*validate_data(self, X, y, skip_check_array=True))
            y = column_or_1d(y, warn=True)
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise InputError(f"scoring must be one scorer or its name, but got {self.scoring!r}.")
        weights = None if sample_weight is None else as_weights(sample_weight, len(y))
        Cs, gammas = (
            np.ravel(self.Cs).tolist(),
            [None] if self.gammas is None else np.ravel(np.array(self.gammas, object)).tolist(),
        )
        if not Cs or not gammas:
            raise InputError("Cs and gammas each need at least one value.")
        folds = list(check_cv(self.cv, y, classifier=True).split(X, y, groups))
        if not folds or (weights is not None and not all(weights[test].any() for _, test in folds)):
            raise InputError("cv must give folds that each hold out a row of positive weight; shuffle, or use fewer.")
        options = {"exact": is_cheap(max(len(train) for train, _ in folds), X, len(set(y)))}
        setup, threads = partial(self._setup, X, y, weights), isinstance(self.kernel, (str, Kernel))
        scores = cross_validate(setup, folds, gammas, "C", Cs, self.solver, self.tol, threads, **options).reshape(
            -1, len(folds)
        )
        params = [{"C": C} | ({} if gamma is None else {"gamma": gamma}) for C in Cs for gamma in gammas]
        means = scores.mean(axis=1)
        self.cv_results_ = {
            "params": params,
            **{
                f"param_{name}": np.array(
                    [each[name] for each in params], object if "scale" in gammas or "auto" in gammas else None
                )
                for name in params[0]
            },
            **{f"split{fold}_test_score": scores[:, fold] for fold in range(len(folds))},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=1),
            "rank_test_score": rankdata(-np.nan_to_num(means, nan=-np.inf), method="min").astype(np.int32),
        }
        self.best_index_, self.n_splits_ = int(self.cv_results_["rank_test_score"].argmin()), len(folds)
        self.best_params_, self.best_score_ = params[self.best_index_], float(means[self.best_index_])
        self.preprocessor_ = None if self.preprocessor is None else clone(self.preprocessor).fit(X, y)
        self.best_estimator_ = self._svc(**self.best_params_).fit(_transform(self.preprocessor_, X), y, weights)
        self.classes_, self.kkt_ = self.best_estimator_.classes_, self.best_estimator_.kkt_
        return self

    def _setup(
        self, X: Any, y: Array, weights: Array | None, fold: Any, gamma: Any
    ) -> tuple[Any, Callable[[Any], float]]:
        (train, test), svc = fold, self._svc(gamma)
        seen, unseen = (_safe_indexing(X, rows) for rows in fold)
        if get_tags(svc).input_tags.pairwise:
            seen, unseen = (_safe_indexing(part, train, axis=1) for part in (seen, unseen))
        preprocessor = None if self.preprocessor is None else clone(self.preprocessor).fit(seen, y[train])
        seen, unseen = (as_data(_transform(preprocessor, part)) for part in (seen, unseen))
        dual = svc._dual(seen, y[train], None if weights is None else weights[train])
        weighting = {"sample_weight": weights[test]} if weights is not None and _takes_weights(self.scoring) else {}

        def score(solution: Any) -> float:
            if self.scoring is None:
                return float(
                    np.average(solution.model.predict(unseen) == y[test], weights=weighting.get("sample_weight"))
                )
            return check_scoring(svc, self.scoring)(copy(svc)._adopt(solution, seen), unseen, y[test], **weighting)

        return dual, score

    def _query(self, X: Any) -> Any:
        check_is_fitted(self, "best_estimator_")
        if self.preprocessor_ is None:
            return validate_data(self, X, accept_sparse="csr", ensure_all_finite=False, reset=False)
        return self.preprocessor_.transform(validate_data(self, X, skip_check_array=True, reset=False))

    def predict(self, X: Any) -> Array:
        """The best estimator's labels."""
        X = self._query(X)
        return self.best_estimator_.predict(X)

    def decision_function(self, X: Any) -> Array:
        """The best estimator's decision values."""
        X = self._query(X)
        return self.best_estimator_.decision_function(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._svc()).input_tags
        return tags


def _takes_weights(scoring: Any) -> bool:
    """As in `GridSearchCV`, a plain function scores without weights unless it asks for them."""
    return not callable(scoring) or "sample_weight" in signature(scoring).parameters


def _transform(preprocessor: Any, X: Any) -> Any:
    return X if preprocessor is None else preprocessor.transform(X)
