"""SVCCV and SVRCV: grid searches that follow a path in C for each fold."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from functools import partial
from inspect import signature
from itertools import product
from time import perf_counter
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import iqr
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin, clone, is_classifier
from sklearn.metrics import check_scoring, r2_score
from sklearn.model_selection import BaseCrossValidator, LeaveOneOut, check_cv
from sklearn.utils import Tags, _safe_indexing, get_tags, indexable
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ..duals.training import as_data, is_cheap
from ..kernels import as_kernel
from ..kernels.named import kernel_for_checks
from ..studies.paths import Score, predictions
from ..studies.search import Fold, Point, Search, one_by_one, search, search_by_rows
from ..support.checks import Matrix, as_vector, as_weights
from ..support.errors import InputError
from ..support.items import Data, given
from .base import AnyDual, AnySolution, ClassWeight, KernelChoice, KernelMachine, Solver, Verdicts
from .classifiers import SVC
from .converting import Convertible
from .regressors import SVR
from .scoring import ROW_METRICS, left_out_scores, results_of

Array = np.ndarray
Scorer = Callable[..., Any]
Scoring = str | Scorer | Iterable[str] | Mapping[str, str | Scorer] | None
Folding: TypeAlias = int | str | BaseCrossValidator | Iterable[Fold]
Grid = dict[str, list[float | str]]
Refit = bool | str | Callable[[dict[str, Any]], int]

_CS = (0.1, 1.0, 10.0, 100.0)
_SCALED_KERNELS = ("poly", "rbf", "laplacian", "sigmoid", "chi2", "matern")  # those that read gamma


class _Search(Convertible, BaseEstimator):
    """A subclass names the estimator that it tunes, and hands on to it every parameter that the two share."""

    _tuned: ClassVar[type[KernelMachine]]
    Cs: ArrayLike | None
    gammas: ArrayLike | None
    cv: Folding
    kernel: KernelChoice
    preprocessor: TransformerMixin | None
    scoring: Scoring
    refit: Refit
    return_train_score: bool
    tol: float
    solver: Solver

    def _grid(self, y: Array) -> dict[str, ArrayLike | None]:
        """The values of each parameter, in the order of their names; None leaves one out of the search."""
        raise NotImplementedError

    def _default_score(self, y: Array, predicted: Array, weights: Array | None) -> float:
        raise NotImplementedError

    def _estimator(self, point: Point) -> KernelMachine:
        estimator, point = self._tuned(), dict(point)
        if "gamma" in point and not isinstance(self.kernel, str):
            point["kernel"] = as_kernel(self.kernel).with_parameters(gamma=point.pop("gamma"))
        shared = {name: value for name, value in vars(self).items() if name in vars(estimator)}
        estimator.__dict__.update(shared | point)  # set_params would cost as much as a small fit
        return estimator

    def fit(self, X: Data, y: Array, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None) -> Self:
        """Score every point of the grid, and fit `best_estimator_` on all the rows. Weights count in the scores too."""
        for name in "best_estimator_", "best_index_", "best_params_", "best_score_", "refit_time_":
            self.__dict__.pop(name, None)
        if self._takes_numbers:
            X, y = validate_data(self, X, y, accept_sparse="csr")
        else:  # the preprocessor or the kernel gets X as it was given, with its column names, text and gaps
            X, y = indexable(*validate_data(self, X, y, skip_check_array=True))
        y = column_or_1d(y, warn=True)
        weights = None if sample_weight is None else as_weights(sample_weight, len(y))
        grid = {name: _listed(values, name) for name, values in self._grid(y).items() if values is not None}
        scorers = self._scorers()
        self.preprocessor_, features = self._preprocessed(X, y)
        if (row_metrics := self._row_metrics(grid)) is None:
            found = self._search_folds(X, features, y, weights, groups, grid, scorers)
        else:
            rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
            data = as_data(X, self.kernel, copy=False)
            dual_at, scores = partial(self._dual_at, data, y, weights), partial(left_out_scores, row_metrics, y, rows)
            found = search_by_rows(dual_at, scores, len(rows), grid, **self._options(data, y, len(y)))

        metrics = list(scorers)
        if callable(self.scoring) and (
            found.scores.shape[-1] > 1 + self.return_train_score or isinstance(self.refit, str)
        ):  # the function may return several metrics by name, and only a call shows the names
            named = self.scoring(self._estimator(found.points[0]).fit(features, y, weights), features, y)
            metrics = list(named) if isinstance(named, Mapping) else metrics
        self.multimetric_, self.n_splits_ = metrics != ["score"], found.scores.shape[1]
        self.cv_results_ = results_of(found, metrics, self.return_train_score)
        self._choose(metrics)
        if self.refit:
            began = perf_counter()
            self.best_estimator_ = self._estimator(self.best_params_).fit(features, y, weights)
            self.refit_time_ = perf_counter() - began
        return self

    def _search_folds(
        self,
        X: Data,
        features: Data,
        y: Array,
        weights: Array | None,
        groups: ArrayLike | None,
        grid: Grid,
        scorers: dict[str, Scorer | None],
    ) -> Search:
        splitter = LeaveOneOut() if self._asks_for_loo else check_cv(self.cv, y, classifier=is_classifier(self))
        folds = list(splitter.split(X, y, groups))
        if weights is not None and isinstance(splitter, LeaveOneOut):
            folds = [fold for fold, weight in zip(folds, weights) if weight]
        if not folds or (weights is not None and not all(weights[test].any() for _, test in folds)):
            raise InputError("cv must give folds that each hold out a row of positive weight; shuffle, or use fewer.")
        options = self._options(as_data(features, self.kernel, copy=False), y, max(len(train) for train, _ in folds))
        return search(partial(self._setup, X, y, weights, scorers), folds, grid, **options)

    def _options(self, features: Data, y: Array, rows: int) -> dict[str, Any]:
        """How to solve the fits, which have at most that many rows."""
        exact = is_cheap(rows, features, len(set(y)) if is_classifier(self) else 2)
        threads = not kernel_for_checks(self.kernel).takes_any_data
        return {"solver": self.solver, "tol": self.tol, "threads": threads, "exact": exact}

    @property
    def _asks_for_loo(self) -> bool:
        return isinstance(self.cv, str) and self.cv == "loo"

    def _row_metrics(self, grid: Grid) -> list[str] | None:
        """The metrics, if one fit on all the rows gives their leave-one-out scores; otherwise None."""
        estimator, known = self._estimator({}), ROW_METRICS["classifier" if is_classifier(self) else "regressor"]
        if not (self._asks_for_loo or isinstance(self.cv, LeaveOneOut)) or callable(self.scoring):
            return None
        if self.preprocessor is not None or self.return_train_score:
            return None
        if getattr(estimator, "multiclass", None) == "crammer_singer":
            return None
        scaled = self.kernel in _SCALED_KERNELS and "scale" in grid.get("gamma", ["scale"])
        if not self._asks_for_loo and (scaled or getattr(estimator, "class_weight", None) == "balanced"):
            return None  # a splitter's folds each have their own gamma and class weights
        scoring = self.scoring or known[0]
        asked = (
            [scoring]
            if isinstance(scoring, str)
            else list(scoring.values() if isinstance(scoring, Mapping) else scoring)
        )
        metrics = [metric for metric in asked if isinstance(metric, str) and metric in known]
        return metrics if len(metrics) == len(asked) else None

    def _dual_at(self, X: Data, y: Array, weights: Array | None, point: Point) -> AnyDual:
        return self._estimator(point)._problem(X, y, weights)

    def _scorers(self) -> dict[str, Scorer | None]:
        """Each metric's scorer. None stands for the estimator's own `score`, which needs only the model."""
        scoring, estimator = self.scoring, self._estimator({})
        if scoring is None:
            return {"score": None}
        if isinstance(scoring, str) or callable(scoring):
            return {"score": check_scoring(estimator, scoring)}
        check_scoring(estimator, scoring)  # refuses what is no list or dict of metrics
        named = scoring if isinstance(scoring, Mapping) else {name: name for name in scoring}
        self._check_refit(list(named))
        return {name: check_scoring(estimator, metric) for name, metric in named.items()}

    def _check_refit(self, metrics: list[str]) -> None:
        if self.refit and not callable(self.refit) and self.refit not in metrics:
            raise InputError(
                f"With several metrics in scoring, refit must name the one to choose by ({', '.join(metrics)}), "
                f"or be a function or False, but got refit={self.refit!r}."
            )

    def _choose(self, metrics: list[str]) -> None:
        results, metric = self.cv_results_, self.refit if self.multimetric_ else "score"
        if self.multimetric_:
            self._check_refit(metrics)
        if callable(self.refit):
            self.best_index_ = self.refit(results)
        elif metric:
            self.best_index_ = int(results[f"rank_test_{metric}"].argmin())
            self.best_score_ = float(results[f"mean_test_{metric}"][self.best_index_])
        else:
            return
        self.best_params_ = results["params"][self.best_index_]

    def _preprocessed(self, X: Data, y: Array) -> tuple[TransformerMixin | None, Matrix]:
        """As in a pipeline, by `fit_transform`: for a target encoder, `fit` and `transform` would leak y."""
        if self.preprocessor is None:
            return None, X
        fitted = clone(self.preprocessor)
        return fitted, fitted.fit_transform(X, y) if hasattr(fitted, "fit_transform") else fitted.fit(X, y).transform(X)

    def _setup(
        self, X: Data, y: Array, weights: Array | None, scorers: dict[str, Scorer | None], fold: Fold, point: Point
    ) -> tuple[AnyDual, Score]:
        (train, test), estimator = fold, self._estimator(point)
        seen, unseen = (X[rows] if isinstance(X, np.ndarray) else _safe_indexing(X, rows) for rows in fold)
        if estimator._is_pairwise:
            seen, unseen = (_safe_indexing(part, train, axis=1) for part in (seen, unseen))
        preprocessor, seen = self._preprocessed(seen, y[train])
        unseen = unseen if preprocessor is None else preprocessor.transform(unseen)
        seen, unseen = (as_data(part, self.kernel, copy=False) for part in (seen, unseen))
        dual = estimator._problem(seen, y[train], None if weights is None else weights[train])
        parts = [(unseen, test), (seen, train)] if self.return_train_score else [(unseen, test)]

        def weights_of(rows: Array) -> Array | None:
            return None if weights is None else weights[rows]

        def by_default(solutions: Sequence[AnySolution]) -> Array:
            scores = [
                [
                    self._default_score(y[rows], predicted, weights_of(rows))
                    for predicted in predictions(solutions, part)
                ]
                for part, rows in parts
            ]
            return np.transpose(scores)

        def by_scorers(solution: AnySolution) -> list[float]:
            fitted, scores = copy(estimator)._adopt(solution, seen, y[train]), list[float]()
            for (part, rows), scorer in product(parts, filter(None, scorers.values())):
                value = scorer(fitted, given(part), y[rows], **_weighting(scorer, weights_of(rows)))
                scores += value.values() if isinstance(value, Mapping) else [value]
            return scores

        return dual, by_default if self.scoring is None else one_by_one(by_scorers)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "best_estimator_")

    @property
    def _best(self) -> Any:
        check_is_fitted(self, msg="This %(name)s instance is not fitted yet; call fit first, with a refit.")
        return self.best_estimator_

    @property
    def kkt_(self) -> Verdicts:
        """The best estimator's certificate."""
        return self._best.kkt_

    @property
    def _takes_numbers(self) -> bool:
        return self.preprocessor is None and not kernel_for_checks(self.kernel).takes_any_data

    def _query(self, X: Data) -> Data:
        if self._takes_numbers:
            return validate_data(self, X, accept_sparse="csr", ensure_all_finite=False, reset=False)
        if self.preprocessor_ is None:
            return X
        return self.preprocessor_.transform(validate_data(self, X, skip_check_array=True, reset=False))

    def predict(self, X: Data) -> Array:
        """The best estimator's predictions."""
        return self._best.predict(self._query(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._estimator({})).input_tags
        return tags


class SVCCV(ClassifierMixin, _Search):
    """An `SVC` with the C and gamma that cross-validate best.

    `cv`, `scoring`, `refit`, `return_train_score` and the results are `GridSearchCV`'s. `preprocessor`, such as a
    `StandardScaler`, is fitted on each fold's training rows alone, as are gamma="scale" and any PSD projection.
    With a kernel object, `gammas` sets its `gamma` field. cv="loo" leaves out one row at a time, without refitting.
    """

    _tuned = SVC

    def __init__(
        self,
        Cs: ArrayLike = _CS,
        gammas: ArrayLike | None = None,
        cv: Folding = 5,
        *,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        class_weight: ClassWeight = None,
        multiclass: str = "ovo",
        preprocessor: TransformerMixin | None = None,
        scoring: Scoring = None,
        refit: Refit = True,
        return_train_score: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        solver: Solver = "auto",
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def _grid(self, y: Array) -> dict[str, ArrayLike | None]:
        return {"C": _CS if self.Cs is None else self.Cs, "gamma": self.gammas}

    def _default_score(self, y: Array, predicted: Array, weights: Array | None) -> float:
        return float(np.average(predicted == y, weights=weights))

    @property
    def classes_(self) -> Array:
        return self._best.classes_

    def decision_function(self, X: Data) -> Array:
        """The best estimator's decision values."""
        return self._best.decision_function(self._query(X))


class SVRCV(RegressorMixin, _Search):
    """An `SVR` with the C, epsilon and gamma that cross-validate best; see `SVCCV`.

    C and epsilon have the targets' unit. Without `Cs`, C runs from 0.1 to 100 times the targets' spread, and epsilon
    defaults to a tenth of it. With `Cs`, epsilon defaults to `SVR`'s 0.1.
    """

    _tuned = SVR
    epsilons: ArrayLike | None

    def __init__(
        self,
        Cs: ArrayLike | None = None,
        gammas: ArrayLike | None = None,
        cv: Folding = 5,
        *,
        epsilons: ArrayLike | None = None,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        preprocessor: TransformerMixin | None = None,
        scoring: Scoring = None,
        refit: Refit = True,
        return_train_score: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        solver: Solver = "auto",
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def _grid(self, y: Array) -> dict[str, ArrayLike | None]:
        if self.Cs is not None:
            return {"C": self.Cs, "epsilon": self.epsilons, "gamma": self.gammas}
        targets = as_vector(y, len(y), "y")
        spread = iqr(targets, scale="normal") or targets.std() or 1.0
        epsilons = spread / 10 if self.epsilons is None else self.epsilons
        return {"C": np.multiply(_CS, spread), "epsilon": epsilons, "gamma": self.gammas}

    def _default_score(self, y: Array, predicted: Array, weights: Array | None) -> float:
        return float(r2_score(y, predicted, sample_weight=weights))


def _listed(values: ArrayLike, name: str) -> list[float | str]:
    if not (listed := np.ravel(np.array(values, object)).tolist()):
        raise InputError(f"{name}s needs at least one value.")
    return listed


def _weighting(scorer: Scorer, weights: Array | None) -> dict[str, Array]:
    """As in `GridSearchCV`, a plain function scores without weights unless it asks for them."""
    return {"sample_weight": weights} if weights is not None and "sample_weight" in signature(scorer).parameters else {}
