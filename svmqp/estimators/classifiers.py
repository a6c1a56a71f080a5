"""SVC and NuSVC."""

from functools import partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from ..duals import forms
from ..duals.multiclass import classifier
from ..duals.multiclass.problems import Form
from ..duals.training import class_factors, weigh_classes
from ..kernels import Kernel, RKHSFunction
from ..models.layout import against_others
from ..models.model import Model
from ..support.checks import Matrix, as_flag, as_labels, as_number, as_weights
from ..support.errors import InfeasibleError, InputError
from ..support.items import Data, given
from .base import AnyDual, AnySolution, ClassWeight, KernelChoice, KernelMachine, Location, Solver

Array = np.ndarray
Labels = tuple[Array, Array, Array]
"""The classes, each row's place among them, and each row's weight."""


class _Classifier(ClassifierMixin, KernelMachine):
    class_weight: ClassWeight
    probability: bool | str
    decision_function_shape: str
    multiclass: str
    _strategies: ClassVar[tuple[str, ...]] = ("ovo", "ovr")

    def _form(self) -> Form:
        """What turns two classes into a formulation."""
        raise NotImplementedError

    def _dual(self, X: Data, y: ArrayLike | None, sample_weight: ArrayLike | None) -> AnyDual:
        for name, choices in ("decision_function_shape", ("ovo", "ovr")), ("multiclass", self._strategies):
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, but got {getattr(self, name)!r}.")
        weights, (classes, codes) = as_weights(sample_weight, X.shape[0]), as_labels(y, X.shape[0])
        if classes.dtype.kind == "f" and len(classes) > 2 and (classes != classes.round()).any():
            raise InputError("Unknown label type: continuous. y holds quantities, not classes; use SVR.")
        if sample_weight is None and self.class_weight is None and len(classes) > 1:
            labels, self.classes_, self.class_weight_ = (classes, codes, weights), classes, np.ones(len(classes))
        else:
            factors = class_factors(self.class_weight, classes, codes, weights)
            labels = self.classes_, _, _ = weigh_classes(classes, codes, weights * factors[codes])
            self.class_weight_ = factors[classes.searchsorted(self.classes_)]
        return self._dual_of(X, self._kernel(X, weights), labels)

    def _dual_of(self, X: Data, kernel: Kernel, labels: Labels) -> AnyDual:
        return classifier(X, kernel, labels, self.multiclass, self._form())

    def _adopt(self, solution: AnySolution, X: Data, y: ArrayLike | None) -> Self:
        super()._adopt(solution, X, y)
        self._labels = np.asarray(y).take(self._rows)
        return self

    @property
    def _terms(self) -> Array:
        """As in scikit-learn, the support vectors are sorted by class."""
        return self._term_classes.argsort(kind="stable")

    @property
    def _term_classes(self) -> Array:
        return np.asarray(self._model.classes).searchsorted(self._labels)

    @property
    def n_support_(self) -> Array:
        return np.bincount(self._term_classes, minlength=len(self.classes_))

    def _coefficients(self) -> Matrix:
        coef = super()._coefficients()
        if self._model.strategy != "ovo":
            return coef
        count = len(self.classes_)
        return against_others(coef, np.repeat(np.arange(count), self.n_support_), count)

    def decision_function(self, X: Data) -> Array:
        """f(x) for two classes, and otherwise a score for each class.

        With the shape "ovo" it is f for each pair, which is positive for the pair's first class.
        """
        model = self._model
        if model.strategy == "ovo" and self.decision_function_shape == "ovo":
            return -model.problem_values(self._query(X))
        return model.decision_function(self._query(X))

    def _wants_probabilities(self) -> bool:
        return self.probability != "deprecated" and as_flag(self.probability, "probability")  # scikit-learn's default

    def _calibrate(self, X: Data, y: ArrayLike | None, sample_weight: ArrayLike | None) -> None:
        self.__dict__.pop("sigmoids_", None)
        if self.probability is False or not self._wants_probabilities():
            return
        from .calibration import calibrate  # it loads much of scikit-learn

        labels, weights = np.asarray(y).ravel(), as_weights(sample_weight, X.shape[0])
        live = np.flatnonzero((weights > 0) & np.isin(labels, self.classes_))
        plain = clone(self).set_params(probability=False, checkpoint=None, warm_start=False)

        def scores_of(train: Array, test: Array) -> Array:
            train, test = live[train], live[test]
            seen, unseen = (given(X)[rows][:, train] if self._is_pairwise else X[rows] for rows in (train, test))
            try:
                return plain.fit(given(seen), labels[train], weights[train]).model_.decision_function(unseen)
            except InfeasibleError as error:
                raise InfeasibleError(f"probability=True also fits parts of the rows, and in one: {error}") from None

        self.sigmoids_ = calibrate(scores_of, self.classes_.searchsorted(labels[live]), weights[live])

    @available_if(_wants_probabilities)
    def predict_proba(self, X: Data) -> Array:
        """Each class's probability. Near a boundary the likeliest class may differ from `predict`'s."""
        model = self._model
        if "sigmoids_" not in vars(self):
            raise NotFittedError("predict_proba is not available when fitted with probability=False; fit again.")
        return self.sigmoids_.probabilities(np.asarray(model.decision_function(self._query(X))))

    @available_if(_wants_probabilities)
    def predict_log_proba(self, X: Data) -> Array:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))


class SVC(_Classifier):
    """C-support vector classification, with scikit-learn's parameters and a certificate, `kkt_`.

    `multiclass` is "ovo", "ovr" or "crammer_singer". `solver`, `time_limit` and `checkpoint` are those of `Dual.solve`.
    `cache_size` is in MB, and by default follows the memory at hand. `shrinking`, `break_ties` and `random_state` are
    accepted and have no effect.
    """

    C: float
    _strategies = ("ovo", "ovr", "crammer_singer")

    def __init__(
        self,
        *,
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
        class_weight: ClassWeight = None,
        probability: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: object = None,
        multiclass: str = "ovo",
        solver: Solver = "auto",
        warm_start: bool = False,
        time_limit: float | None = None,
        checkpoint: Location | None = None,
    ) -> None:
        self._store(locals())

    def _form(self) -> Form:
        return partial(forms.c_svc, C=self.C)

    def _dual_of(self, X: Data, kernel: Kernel, labels: Labels) -> AnyDual:
        if self.multiclass != "crammer_singer":
            return super()._dual_of(X, kernel, labels)
        from ..duals.crammer_singer import crammer_singer  # it loads cvxpy

        classes, codes, weights = labels
        return crammer_singer(given(X), classes[codes], kernel, self.C, sample_weight=weights)

    def _adopt(self, solution: AnySolution, X: Data, y: ArrayLike | None) -> Self:
        super()._adopt(solution, X, y)
        if len(self.classes_) == 2 and (model := self.model_).strategy is not None:
            # Crammer and Singer have a function for each class, and scikit-learn expects one: their difference.
            w = RKHSFunction(model.kernel, model.points, model.coef.T @ np.array([-1.0, 1.0]), owned=True)
            self.model_ = Model(w, model.offsets[1] - model.offsets[0], model.task, model.classes, model.origin)
        return self


class NuSVC(_Classifier):
    """ν-support vector classification; see `SVC`. A ν that is too large for some pair of classes is an error."""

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
        class_weight: ClassWeight = None,
        probability: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: object = None,
        multiclass: str = "ovo",
        solver: Solver = "auto",
        warm_start: bool = False,
        time_limit: float | None = None,
        checkpoint: Location | None = None,
    ) -> None:
        self._store(locals())

    def _form(self) -> Form:
        return partial(forms.nu_svc, nu=as_number(self.nu, "nu", above=0, at_most=1))
