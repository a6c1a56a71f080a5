"""Crammer and Singer's multiclass SVM, derived from its primal."""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from ..gram.symmetry import as_square
from ..kernels import Kernel, Precomputed
from ..problem.derive import Deriver
from ..problem.formulation import Training
from ..problem.function import Function, Values
from ..problem.space import Space, checked_points
from ..support.checks import as_number
from ..support.items import Data
from .constructors import ClassWeight
from .dual import Dual
from .training import weighted_labels

Array = np.ndarray


class CrammerSinger(Deriver):
    """One function for each class, all on the same points."""

    title = "Crammer–Singer"

    def __init__(self, functions: list[Function], X: Data, classes: Array, codes: Array, weights: Array) -> None:
        self.classes, self.codes, self.weights = classes, codes, weights
        live = np.flatnonzero(weights)
        self.live = None if weights.all() else live
        truth = 1.0 * (codes[live, None] == np.arange(len(classes)))
        scores = cp.vstack([Values(f, X)[live] + f.intercept for f in functions]).T
        losses = cp.max(scores + (1 - truth), axis=1) - cp.sum(cp.multiply(truth, scores), axis=1)
        C = cp.Parameter(pos=True, name="C")
        super().__init__(sum(f.norm_squared() for f in functions) / 2 + C * (weights[live] @ losses), [])

    def training(self, space: Space) -> Training:
        return Training(space.gram, np.arange(space.gram.n), self.weights, self.codes, self.classes)


def crammer_singer(
    X: ArrayLike,
    y: ArrayLike,
    kernel: Kernel | None = None,
    C: float = 1.0,
    *,
    sample_weight: ArrayLike | None = None,
    class_weight: ClassWeight = None,
    intercept: bool = False,
) -> Dual:
    """min ½ Σₖ‖wₖ‖² + C Σᵢ maxₖ (fₖ(xᵢ) + [k ≠ yᵢ] − f_yᵢ(xᵢ)). The label is the class of the largest fₖ.

    As in the paper, the functions have no intercepts unless `intercept=True`.
    """
    C, kernel = as_number(C, "C", above=0), Function(kernel).kernel
    points = checked_points(X, kernel)
    if isinstance(kernel, Precomputed):
        points = as_square(points)
    classes, codes, weights = weighted_labels(y, points.shape[0], sample_weight, class_weight)
    functions = [Function(kernel, intercept, name=f"f{at}") for at in range(len(classes))]
    return Dual(CrammerSinger(functions, points, classes, np.maximum(codes, 0), weights)).with_parameters(C=C)
