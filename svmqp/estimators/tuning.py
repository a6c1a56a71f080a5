"""SVCCV and SVRCV: grid searches that follow a path in C for each fold."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from functools import partial
from inspect import signature
from time import perf_counter
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import iqr, rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin, clone, is_classifier
from sklearn.metrics import check_scoring, r2_score
from sklearn.model_selection import BaseCrossValidator, check_cv
from sklearn.utils import Tags, _safe_indexing, get_tags, indexable
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ..duals.training import as_data, is_cheap
from ..kernels import as_kernel
from ..kernels.named import kernel_for_checks
from ..studies.search import Fold, Point, Score, Search, search
from ..support.checks import Matrix, as_vector, as_weights
from ..support.errors import InputError
from ..support.items import Data, given
from .base import AnyDual, AnySolution, ClassWeight, KernelChoice, KernelMachine, Solver, Verdicts
from .classifiers import SVC
from .converting import Convertible
from .regressors import SVR

Array = np.ndarray
Scorer = Callable[..., Any]
Scoring = str | Scorer | Iterable[str] | Mapping[str, str | Scorer] | None
Folding: TypeAlias = int | BaseCrossValidator | Iterable[Fold]
Refit = bool | str | Callable[[dict[str, Any]], int]

_CS = (0.1, 1.0, 10.0, 100.0)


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
        scorers, folds = self._scorers(), list(check_cv(self.cv, y, classifier=is_classifier(self)).split(X, y, groups))
        if not folds or (weights is not None and not all(weights[test].any() for _, test in folds)):
            raise InputError("cv must give folds that each hold out a row of positive weight; shuffle, or use fewer.")

        self.preprocessor_, features = self._preprocessed(X, y)
        classes = len(set(y)) if is_classifier(self) else 2
        exact = is_cheap(max(len(train) for train, _ in folds), as_data(features, self.kernel, copy=False), classes)
        setup, threads = partial(self._setup, X, y, weights, scorers), not kernel_for_checks(self.kernel).takes_any_data
        found = search(setup, folds, grid, solver=self.solver, tol=self.tol, threads=threads, exact=exact)

        metrics = list(scorers)
        if callable(self.scoring) and (
            found.scores.shape[-1] > 1 + self.return_train_score or isinstance(self.refit, str)
        ):  # the function may return several metrics by name, and only a call shows the names
            named = self.scoring(self._estimator(found.points[0]).fit(features, y, weights), features, y)
            metrics = list(named) if isinstance(named, Mapping) else metrics
        self.multimetric_, self.n_splits_ = metrics != ["score"], len(folds)
        self.cv_results_ = _results(found, metrics, self.return_train_score)
        self._choose(metrics)
        if self.refit:
            began = perf_counter()
            self.best_estimator_ = self._estimator(self.best_params_).fit(features, y, weights)
            self.refit_time_ = perf_counter() - began
        return self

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

        def score(solution: AnySolution) -> list[float]:
            fitted = None if self.scoring is None else copy(estimator)._adopt(solution, seen, y[train])
            scores = list[float]()
            for part, rows in parts:
                weight = None if weights is None else weights[rows]
                for scorer in scorers.values():
                    if scorer is None:
                        scores.append(self._default_score(y[rows], solution.model.predict(part), weight))
                        continue
                    value = scorer(fitted, given(part), y[rows], **_weighting(scorer, weight))
                    scores += value.values() if isinstance(value, Mapping) else [value]
            return scores

        return dual, score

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
    With a kernel object, `gammas` sets its `gamma` field.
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


def _results(found: Search, metrics: list[str], with_train: bool) -> dict[str, Any]:
    """`cv_results_`, with `GridSearchCV`'s keys."""
    results: dict[str, Any] = {}
    for name, seconds in ("fit_time", found.fit_seconds), ("score_time", found.score_seconds):
        results |= {f"mean_{name}": seconds.mean(axis=1), f"std_{name}": seconds.std(axis=1)}
    for name in found.points[0]:
        values = [point[name] for point in found.points]
        kind = object if any(isinstance(value, str) for value in values) else None
        results[f"param_{name}"] = np.ma.MaskedArray(values, mask=False, dtype=kind)
    results["params"] = found.points
    for place, metric in enumerate(metrics):
        for side, part in enumerate(("test", "train") if with_train else ("test",)):
            name, scores = f"{part}_{metric}", found.scores[:, :, side * len(metrics) + place]
            results |= {f"split{fold}_{name}": column for fold, column in enumerate(scores.T)}
            results |= {f"mean_{name}": scores.mean(axis=1), f"std_{name}": scores.std(axis=1)}
            if part == "test":
                losses = -np.nan_to_num(results[f"mean_{name}"], nan=-np.inf)
                results[f"rank_{name}"] = rankdata(losses, method="min").astype(np.int32)
    return results
