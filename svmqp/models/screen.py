"""Labels need only the sign of f, and for most points float32 settles that at twice the speed."""

import math

import numpy as np

from ..compute import costs, jit
from ..compute.evaluate import Columns
from ..compute.points import Points
from ..kernels import RBF, RKHSFunction
from ..support.checks import Matrix

Array = np.ndarray

_ROUNDING = 2.0**-24


def screened(w: RKHSFunction, offset: float, X: Matrix) -> Array | None:
    """Values with the same signs as w(X) + offset has in float64, or None where screening does not pay.

    A float32 value stands only if it is further from zero than a worst-case bound on its error.
    """
    kernel, Z = w.kernel, w.points
    if type(kernel) is not RBF or not isinstance(X, np.ndarray) or not isinstance(Z, np.ndarray):
        return None
    if len(X) * len(Z) * (X.shape[1] + costs.ENTRY_WORK) < costs.SCREENED_WORK:
        return None
    if not jit.compiles(len(X) * len(Z) * (costs.NUMPY_ENTRY_SECONDS + X.shape[1] * costs.NUMPY_TERM_SECONDS)):
        return None  # numpy gains nothing from float32
    # Each kernel value errs through the sum over features and the exponential, and their sum errs in turn.
    relative, total = X.shape[1] / math.e + 12 + len(Z) / 16 + 16, float(np.abs(w.coef).sum())
    if _ROUNDING * relative * total > 2 or not 1e-20 < kernel.gamma < 1e20 or Points.fastest(Z).sparse:
        return None
    centre = Z.mean(axis=0)
    rows, columns = Points.single(X, centre), Points.single(Z, centre)
    with np.errstate(over="ignore", invalid="ignore"):
        # Rounding the points moves their distance, to which the kernel has this Lipschitz constant.
        moved = math.sqrt(2 * kernel.gamma / math.e) * (np.sqrt(rows.norms) + np.sqrt(columns.norms.max()))
        values = Columns(kernel.compiled, columns).dot(rows, w.coef) + offset
        unsure = np.flatnonzero(~(np.abs(values) > _ROUNDING * total * (relative + 2 * moved)))
    values[unsure] = w.evaluate(X[unsure]) + offset
    return values
