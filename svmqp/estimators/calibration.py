"""`probability=True`: scikit-learn's sigmoid calibration, fitted to cross-validated decision values."""

from collections.abc import Callable
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import StratifiedKFold

from ..models.sigmoids import Sigmoids

Array = np.ndarray

_FOLDS = 5


def calibrate(scores_of: Callable[[Array, Array], Array], codes: Array, weights: Array) -> Sigmoids:
    """The sigmoids of `CalibratedClassifierCV(ensemble=False)`, also for classes too small for its folds.

    `codes` numbers each row's class. `scores_of(train, test)` fits on some rows, and gives others' decision values.
    """
    folds, everything = _folds(codes), np.arange(len(codes))
    held_out = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    # A class's only row cannot be held out, so it is scored by a model that saw it.
    scores = [scores_of(everything if folds[rows[0]] < 0 else np.delete(everything, rows), rows) for rows in held_out]
    order, table = np.concatenate(held_out), np.concatenate(scores).reshape(len(codes), -1)
    calibration = CalibratedClassifierCV(_Scores(), cv=[(everything, everything)], ensemble=False)
    calibrators = calibration.fit(table, codes[order], weights[order]).calibrated_classifiers_[0].calibrators
    return Sigmoids(np.array([each.a_ for each in calibrators]), np.array([each.b_ for each in calibrators]))


def _folds(codes: Array) -> Array:
    """Each row's fold, or −1 for the only row of a class. Every fold leaves some of each class to train on."""
    sizes, folds = np.bincount(codes), np.full(len(codes), -1)
    if len(common := np.flatnonzero(sizes[codes] >= _FOLDS)):
        for fold, (_, test) in enumerate(StratifiedKFold(_FOLDS).split(common, codes[common])):
            folds[common[test]] = fold
    for rare in np.flatnonzero((sizes > 1) & (sizes < _FOLDS)):
        folds[codes == rare] = np.arange(sizes[rare])
    return folds


class _Scores(ClassifierMixin, BaseEstimator):
    """A classifier whose features are its decision values."""

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X: Array) -> Array:
        return X if X.shape[1] > 1 else X[:, 0]

    def predict(self, X: Array) -> Array:
        return self.classes_[X.argmax(axis=1) if X.shape[1] > 1 else (X[:, 0] > 0).astype(int)]
