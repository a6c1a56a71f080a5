"""Scalers as plain arithmetic, which a file can hold and any runtime can repeat."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...support.checks import EPS, Matrix
from ...support.errors import InputError

Array = np.ndarray

BY_COLUMN: dict[str, np.ufunc] = {
    "subtract": np.subtract,
    "add": np.add,
    "divide": np.divide,
    "multiply": np.multiply,
    "at_least": np.maximum,
    "at_most": np.minimum,
}
NORMS: dict[str, Callable[[Any], Any]] = {
    "l1": lambda X: abs(X).sum(axis=1),
    "l2": lambda X: np.sqrt((X * X).sum(axis=1)),
    "max": lambda X: abs(X).max(axis=1),
}
LEAST_NORM = 10 * EPS
"""scikit-learn leaves a dense row with a smaller norm as it is."""


@dataclass(frozen=True, eq=False)
class Step:
    """An operation of `BY_COLUMN` with a value for each feature, or the division of each row by one of its `NORMS`."""

    operation: str
    values: Array | None = None

    def apply(self, X: Matrix) -> Matrix:
        """A new matrix, which is sparse if X is and zeros stay zero."""
        if self.values is None:
            norms = NORMS[self.operation](X)
            norms = norms.toarray().ravel() if sp.issparse(norms) else norms
            norms[norms <= (0 if sp.issparse(X) else LEAST_NORM)] = 1
            return _with_data(X, X.data / norms.repeat(np.diff(X.indptr))) if sp.issparse(X) else X / norms[:, None]
        operate = BY_COLUMN[self.operation]
        if sp.issparse(X) and not operate(0.0, self.values).any():
            return _with_data(X, operate(X.data, self.values[X.indices]))
        return operate(X.toarray() if sp.issparse(X) else X, self.values)


def _with_data(X: Matrix, data: Array) -> Matrix:
    return sp.csr_array((data, X.indices, X.indptr), X.shape)


def steps_of(scaler: Any) -> list[Step]:
    """The steps of one of scikit-learn's fitted scalers. They are known by name, so that it need not be loaded."""
    kind, clips = type(scaler), getattr(scaler, "clip", False)
    operations: dict[str, Array | float | None]
    match kind.__name__ if kind.__module__.startswith("sklearn.") else None:
        case "Normalizer":
            return [Step(scaler.norm)]
        case "StandardScaler":
            operations = {"subtract": scaler.mean_ if scaler.with_mean else None, "divide": scaler.scale_}
        case "RobustScaler":
            operations = {"subtract": scaler.center_, "divide": scaler.scale_}
        case "MaxAbsScaler":
            operations = {"divide": scaler.scale_} | ({"at_least": -1.0, "at_most": 1.0} if clips else {})
        case "MinMaxScaler":
            low, high = scaler.feature_range
            operations = {"multiply": scaler.scale_, "add": scaler.min_}
            operations |= {"at_least": low, "at_most": high} if clips else {}
        case _:
            raise InputError(
                f"A {kind.__name__} cannot be stored without pickle; StandardScaler, MinMaxScaler, MaxAbsScaler, "
                "RobustScaler and Normalizer can. Save the svmqp estimator alone and apply the rest yourself, "
                "or use joblib."
            )
    width = scaler.n_features_in_
    return [Step(name, np.full(width, values, float)) for name, values in operations.items() if values is not None]
