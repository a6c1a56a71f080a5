"""A model together with all that it needs to predict from raw rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import scipy.sparse as sp

from ...io.memory import column_names, transform
from ...io.recipe import Recipe
from ...io.table import listing
from ...kernels import Kernel, Precomputed
from ...kernels.rkhs import as_points
from ...support.checks import Matrix, as_matrix
from ...support.errors import InputError
from ..base import KernelModel
from ..sigmoids import Sigmoids
from .steps import Step

Array = np.ndarray
SomeModel = TypeVar("SomeModel", bound=KernelModel)
Parameter = float | bool | str | list[float]


@dataclass(frozen=True)
class Statement:
    """The problem that a model was trained on: a constructor's name, and those of its parameters that are known.

    The parameter "class_weight" is "balanced", or a list with a weight for each of the model's classes.
    """

    formulation: str
    parameters: Mapping[str, Parameter] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class SavedModel:
    """What `load` returns. `model` takes features; this takes rows as they were before any `recipe` and `steps`.

    `columns` names the features of a model that has no recipe. `pairwise` makes `decision_function` give each
    two-class problem's f, times `pair_sign`. `certified` is the certificate's verdict, or None if that was not at
    hand. A model from LIBSVM has a `first_index`, that of its column 0, and takes any features beyond its own.
    """

    model: KernelModel
    columns: tuple[str, ...] = ()
    recipe: Recipe | None = None
    pairwise: bool = False
    certified: bool | None = None
    pair_sign: int = 1
    steps: tuple[Step, ...] = ()
    sigmoids: Sigmoids | None = None
    statement: Statement | None = None
    first_index: int | None = None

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

    def decision_function(self, X: Matrix) -> Array:
        """The decision values of what was saved."""
        model, X = self.prepared(X)
        if self.pairwise and model.strategy is not None:
            return self.pair_sign * model.problem_values(X)
        return model.decision_function(X)

    def predict(self, X: Matrix) -> Array:
        """The label, the value, or +1 inside and −1 outside, for each row."""
        model, X = self.prepared(X)
        return model.predict(X)

    def predict_proba(self, X: Matrix) -> Array:
        """Each class's probability."""
        if self.sigmoids is None:
            raise InputError("This model has no probabilities; fit it with SVC(probability=True).")
        model, X = self.prepared(X)
        return self.sigmoids.probabilities(np.asarray(model.decision_function(X)))

    def prepared(self, X: Matrix) -> tuple[KernelModel, Matrix]:
        """The model, and its input for raw rows."""
        if self.recipe is not None:
            X = transform(self.recipe, X)
        elif self.columns and (names := column_names(X)):
            if absent := [repr(name) for name in self.columns if name not in names]:
                raise InputError(f"X lacks {listing(absent)}, which the model needs. Add or rename the columns.")
            X = X[list(self.columns)]
        if self.recipe is None and self.first_index is None and not self.steps:
            return self.model, X
        return self.after_recipe(X)

    def after_recipe(self, X: Matrix) -> tuple[KernelModel, Matrix]:
        """The model, and its input for what a recipe gave. That may have features which training lacked."""
        model = self.model
        if self.steps:
            X = as_points(X, model.kernel, model.n_features)
            for step in self.steps:
                X = step.apply(X)
        if self.first_index is None:
            return widened(model, X.shape[1]), X
        X = as_matrix(X)
        extra = X.shape[1] - model.n_features
        if extra > 0:
            points = sp.csr_array(model.points) if sp.issparse(X) else model.points
            return model.with_points(_padded(points, extra), None), X
        return model, _padded(X, -extra) if sp.issparse(X) and not isinstance(model.kernel, Precomputed) else X

    def __repr__(self) -> str:
        return f"SavedModel({self.model}{', with preprocessing' if self.recipe or self.steps else ''})"


def widened(model: SomeModel, width: int) -> SomeModel:
    """The same function of `width` features, where those that training lacked were 0 in every row."""
    extra = width - model.n_features
    if extra <= 0 or model.kernel.takes_any_data or isinstance(model.kernel, Precomputed):
        return model
    origin = None if model.origin is None else np.pad(model.origin, (0, extra))
    return model.with_points(_padded(model.points, extra), origin)


def _padded(points: Matrix, extra: int) -> Matrix:
    if isinstance(points, np.ndarray):
        return np.pad(points, ((0, 0), (0, extra)))
    return sp.csr_array((points.data, points.indices, points.indptr), (points.shape[0], points.shape[1] + extra))
