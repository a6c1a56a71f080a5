"""A model together with all that it needs to predict from raw rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...io.memory import column_names, transform
from ...io.recipe import Recipe
from ...io.table import listing
from ...kernels import Kernel, Precomputed
from ...support.checks import Matrix
from ...support.errors import InputError
from ..model import Model
from ..multiclass import MulticlassModel

Array = np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class SavedModel:
    """What `load` returns. `model` takes features; this takes rows as they were before any `recipe`.

    `columns` names the features of a model that has no recipe. `pairwise` makes `decision_function` give
    each two-class problem's f. `certified` is the certificate's verdict, or None if that was not at hand.
    """

    model: Model | MulticlassModel
    columns: tuple[str, ...] = ()
    recipe: Recipe | None = None
    pairwise: bool = False
    certified: bool | None = None

    def __post_init__(self) -> None:
        width = self.recipe.encoding.n_features if self.recipe else len(self.columns) or self.model.n_features
        if width != self.model.n_features:
            raise InputError(f"The model has {self.model.n_features} features, but its columns give {width}.")
        if not all(isinstance(name, str) for name in self.columns) or len(set(self.columns)) < len(self.columns):
            raise InputError(f"Column names must be distinct strings, but got {listing(map(repr, self.columns))}.")

    @property
    def kernel(self) -> Kernel:
        return self.model.kernel

    @property
    def classes(self) -> Array | None:
        return self.model.classes

    def decision_function(self, X: Any) -> Array:
        """The decision values of what was saved."""
        model, X = self._prepared(X)
        if self.pairwise and isinstance(model, MulticlassModel):
            return model.problem_values(X)
        return model.decision_function(X)

    def predict(self, X: Any) -> Array:
        """The label, the value, or +1 inside and −1 outside, for each row."""
        model, X = self._prepared(X)
        return model.predict(X)

    def _prepared(self, X: Any) -> tuple[Model | MulticlassModel, Any]:
        if self.recipe is not None:
            X = transform(self.recipe, X)
            return widened(self.model, X.shape[1]), X
        if self.columns and (names := column_names(X)):
            if absent := [repr(name) for name in self.columns if name not in names]:
                raise InputError(f"X lacks {listing(absent)}, which the model needs. Add or rename the columns.")
            X = X[list(self.columns)]
        return self.model, X

    def __repr__(self) -> str:
        return f"SavedModel({self.model}{', with preprocessing' if self.recipe else ''})"


def as_saved(source: Any) -> SavedModel:
    """What is worth keeping of a model, a solution or a fitted estimator."""
    if isinstance(source, SavedModel):
        return source
    if isinstance(source, Model | MulticlassModel):
        return SavedModel(source)
    if hasattr(source, "kkt") and hasattr(source, "model"):
        return SavedModel(source.model, certified=bool(source.kkt.ok))
    # Estimators lie in a higher layer, and load scikit-learn, so they are known by their home.
    if not any(kind.__module__.startswith("svmqp.estimators") for kind in type(source).__mro__):
        raise InputError(
            f"A {type(source).__name__} cannot be saved; pass an svmqp model, solution or fitted estimator, as in "
            "save(model, path). For a Pipeline or a GridSearchCV, save the svmqp estimator inside it, or use joblib."
        )
    if (preprocessor := getattr(source, "preprocessor_", None)) is not None:
        raise InputError(
            f"The preprocessor, a {type(preprocessor).__name__}, cannot be stored without pickle. "
            "Save best_estimator_ and apply preprocessor_ yourself, or use joblib."
        )
    fitted = getattr(source, "best_estimator_", source)
    if not hasattr(fitted, "model_"):
        raise InputError(f"This {type(source).__name__} is not fitted yet; call fit before saving it.")
    return SavedModel(
        fitted.model_,
        columns=tuple(getattr(source, "feature_names_in_", ())),
        pairwise=getattr(fitted, "decision_function_shape", None) == "ovo",
        certified=bool(fitted.kkt_.ok),
    )


def widened(model: Model | MulticlassModel, width: int) -> Model | MulticlassModel:
    """The same function of `width` features, where those that training lacked were 0 in every row."""
    extra = width - model.n_features
    if extra <= 0 or isinstance(model.kernel, Precomputed):
        return model
    origin = None if model.origin is None else np.pad(model.origin, (0, extra))
    if isinstance(model, MulticlassModel):
        return replace(model, points=_padded(model.points, extra), origin=origin)
    return replace(model, w=replace(model.w, points=_padded(model.w.points, extra)), origin=origin)


def _padded(points: Matrix, extra: int) -> Matrix:
    if isinstance(points, np.ndarray):
        return np.pad(points, ((0, 0), (0, extra)))
    return sp.csr_array((points.data, points.indices, points.indptr), (points.shape[0], points.shape[1] + extra))
