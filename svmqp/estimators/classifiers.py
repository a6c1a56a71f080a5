"""SVC and NuSVC."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from ..duals import forms
from ..duals.multiclass import MulticlassSolution, classifier
from ..duals.multiclass.problems import Form
from ..duals.training import class_factors, weigh_classes
from ..models.multiclass import MulticlassModel
from ..problem.formulation import Formulation, Training
from ..support.checks import Matrix, as_labels, as_number, as_weights
from ..support.errors import InputError
from .base import KernelMachine

Array = np.ndarray


class _Classifier(ClassifierMixin, KernelMachine):
    class_weight: Any
    probability: bool
    decision_function_shape: str
    multiclass: str

    def _forms(self, totals: Array) -> tuple[Form, Form | None]:
        """What turns two classes into a formulation, and its fallback, given each class's sum of sample weights."""
        raise NotImplementedError

    def _dual(self, X: Matrix, y: Any, sample_weight: Any) -> Any:
        if self.probability is True:
            raise InputError("For probabilities, wrap the estimator: CalibratedClassifierCV(SVC(), ensemble=False).")
        for name in "decision_function_shape", "multiclass":
            if getattr(self, name) not in ("ovo", "ovr"):
                raise InputError(f"{name} must be 'ovo' or 'ovr', but got {getattr(self, name)!r}.")
        weights, (classes, codes) = as_weights(sample_weight, X.shape[0]), as_labels(y, X.shape[0])
        if classes.dtype.kind == "f" and len(classes) > 2 and (classes != classes.round()).any():
            raise InputError("Unknown label type: continuous. y holds quantities, not classes; use SVR.")
        factors = class_factors(self.class_weight, classes, codes, weights)
        labels = self.classes_, self._codes, _ = weigh_classes(classes, codes, weights * factors[codes])
        self.class_weight_ = factors[classes.searchsorted(self.classes_)]
        form, fallback = self._forms(np.bincount(codes, weights))
        return classifier(X, self._kernel(X, weights), labels, self.multiclass, form, fallback=fallback)

    def _support(self, solution: Any) -> tuple[Array, Array, Array]:
        """scikit-learn's layout: support vectors by class, each with a coefficient against every other class."""
        codes, count = self.__dict__.pop("_codes"), len(self.classes_)
        support = solution.support
        support = support[codes[support].argsort(kind="stable")]
        n_support = np.bincount(codes[support], minlength=count)
        if not isinstance(solution, MulticlassSolution):
            return support, solution.coef[None, support], n_support
        coef, place = solution.coef, np.empty(len(codes), np.intp)
        place[support] = np.arange(len(support))
        problem = np.repeat(np.arange(coef.shape[0]), np.diff(coef.indptr))
        if self.multiclass == "ovo":
            first, second = (side[problem] for side in solution.dual.problems.sides)
            problem = np.where(codes[coef.indices] == first, second - 1, first)
        dual_coef = np.zeros((count - (self.multiclass == "ovo"), len(support)))
        dual_coef[problem, place[coef.indices]] = coef.data
        return support, dual_coef, n_support

    @property
    def n_iter_(self) -> Array:
        return self._model and np.array(self._iterations)

    def decision_function(self, X: Any) -> Array:
        """f(x) for two classes, and otherwise a score for each class or, with shape "ovo", f for each pair."""
        model = self._model
        if isinstance(model, MulticlassModel) and self.decision_function_shape == "ovo":
            return model.problem_values(self._query(X))
        return model.decision_function(self._query(X))


class SVC(_Classifier):
    """C-support vector classification, with scikit-learn's parameters and a certificate, `kkt_`.

    `multiclass` is "ovo" or "ovr". `solver`, `time_limit` and `checkpoint` are those of `Dual.solve`.
    `shrinking`, `cache_size`, `break_ties` and `random_state` are accepted and have no effect.
    """

    C: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: Any = False,
        max_iter: int = -1,
        class_weight: Any = None,
        probability: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multiclass: str = "ovo",
        solver: Any = "auto",
        warm_start: bool = False,
        time_limit: float | None = None,
        checkpoint: Any = None,
    ) -> None:
        self._store(locals())

    def _forms(self, totals: Array) -> tuple[Form, Form | None]:
        return partial(forms.c_svc, C=self.C), None


class NuSVC(_Classifier):
    """ν-support vector classification; see `SVC`.

    A ν that is too large for the classes is an error. One that suits some pair of classes but not another,
    or that only `class_weight` puts out of reach, has no solution there; such a pair is a C-SVC, with a warning.
    """

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: Any = False,
        max_iter: int = -1,
        class_weight: Any = None,
        probability: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multiclass: str = "ovo",
        solver: Any = "auto",
        warm_start: bool = False,
        time_limit: float | None = None,
        checkpoint: Any = None,
    ) -> None:
        self._store(locals())

    def _forms(self, totals: Array) -> tuple[Form, Form | None]:
        nu, sizes = as_number(self.nu, "nu", above=0, at_most=1), np.sort(totals[totals > 0])
        others = sizes[1:] if self.multiclass == "ovo" else sizes.sum() - sizes[:-1]
        suits_some = nu <= (2 * sizes[:-1] / (sizes[:-1] + others)).max()

        return partial(forms.nu_svc, nu=nu), partial(_as_c_svc, nu) if suits_some else None


def _as_c_svc(nu: float, data: Training) -> Formulation:
    warnings.warn(
        f"nu={nu:g} is infeasible for classes {data.classes}, whose usable range is within "
        f"(0, {forms.largest_nu(data):.4g}], so they are fitted as a C-SVC with C=1. "
        "Lower nu, or use class_weight='balanced'.",
        stacklevel=2,
    )
    return forms.c_svc(data)
