"""Checks the constraints on f that users state, and writes out the common ones."""

from numbers import Integral
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from ..compute.points import in_layout, shifted
from ..gram import Gram
from ..kernels import Precomputed
from ..kernels.rkhs import as_points
from ..problem.bounds import FunctionBounds
from ..problem.formulation import Formulation, Training
from ..support.checks import as_array, as_column, as_labels, as_matrix, as_number, as_rows, as_vector
from ..support.errors import InfeasibleError, InputError
from ..support.items import Data, given, joined

Array = np.ndarray


class Stated(NamedTuple):
    """The arguments of `Dual.constrain`."""

    Z: ArrayLike | Data
    weights: ArrayLike
    lower: ArrayLike | None
    upper: ArrayLike | None


def _points(gram: Gram, Z: ArrayLike | Data) -> Data:
    points = as_points(Z, gram.kernel, gram.X.shape[1], "Z")
    if not points.shape[0]:
        raise InputError("Z has no rows; a constraint on f needs at least one point.")
    return points


def with_more(form: Formulation, stated: Stated) -> FunctionBounds:
    """The formulation's constraints on f, followed by the stated ones."""
    output = form.plain.outputs[0]
    if len(form.outputs) > 1 or output.w is not None or output.space.span is not None:
        raise InputError("This dual's functions cannot be constrained afterwards; add the constraint to its Primal.")
    gram = output.space.gram
    Z, weights = _points(gram, stated.Z).copy(), sp.csr_array(as_rows(stated.weights, "weights"))
    if weights.shape[1] != Z.shape[0]:
        raise InputError(
            f"weights has {weights.shape[1]} entries a row, but needs {Z.shape[0]}, one for each row of Z."
        )
    if stated.lower is None and stated.upper is None:
        raise InputError("A constraint needs lower=, upper= or both.")
    count, empty = weights.shape[0], abs(weights).sum(axis=1) == 0
    lower, upper = _side(stated.lower, -np.inf, count, "lower"), _side(stated.upper, np.inf, count, "upper")
    impossible = (lower > upper) | (lower == np.inf) | (upper == -np.inf) | empty & ((lower > 0) | (upper < 0))
    if impossible.any():
        r = impossible.argmax()
        what = "0 (its weights are all zero)" if empty[r] else "the sum"
        raise InfeasibleError(f"Constraint {r} is contradictory: it asks for {lower[r]:g} ≤ {what} ≤ {upper[r]:g}.")
    if empty.any():  # such a row always holds; it stays, without bounds, so that the prices keep their places
        weights = weights + sp.csr_array(
            (np.ones(empty.sum()), (np.flatnonzero(empty), np.zeros(empty.sum(), int))), weights.shape
        )
        lower, upper = np.where(empty, -np.inf, lower), np.where(empty, np.inf, upper)
    if (old := form.bounds_on_f) is not None:
        Z, weights = joined(old.Z, Z), sp.block_diag([old.weights, weights], format="csr")
        lower, upper = np.r_[old.lower, lower], np.r_[old.upper, upper]
    return FunctionBounds(gram, Z, weights, lower, upper)


def _side(bound: ArrayLike | None, absent: float, count: int, name: str) -> Array:
    try:
        values = np.broadcast_to(np.array(absent if bound is None else bound, dtype=float), count).copy()
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number, or {count} of them, one for each row of weights.") from None
    if np.isnan(values).any():
        raise InputError(f"{name} has NaN at row {np.isnan(values).argmax()}; use infinity for no bound.")
    return values


def covariance(data: Training, sensitive: ArrayLike, bound: float, Z: ArrayLike | None) -> Stated:
    """|mean((s − mean s) f(z))| ≤ bound. On the training points the means use their weights."""
    points = data.gram.X[data.rows] if Z is None else _points(data.gram, Z)
    share = data.weights if Z is None else np.ones(points.shape[0])
    share, bound = share / share.sum(), as_number(bound, "bound", at_least=0)
    s = as_column(sensitive, len(share), "sensitive")
    if s.dtype.kind in "OUS":
        groups, codes = as_labels(sensitive, len(share), "sensitive")
        if isinstance(groups[0], (str, bytes)):
            if len(groups) > 2:
                raise InputError(
                    f"sensitive has {len(groups)} groups; call fair once for each, with sensitive == group."
                )
            s = codes
    s = as_vector(s, len(share), "sensitive")
    s -= s[share.argmax()]  # a constant must give exact zeros, or the rounding of its mean would constrain f
    return Stated(points, share * (s - share @ s), -bound, bound)


def monotone(gram: Gram, feature: int, Z: ArrayLike, increasing: bool, step: float | None) -> Stated:
    """f(z + step·e) − f(z) has one sign. The default step is a hundredth of the feature's range."""
    points = as_matrix(given(_points(gram, Z)), "Z")
    count, width = points.shape
    if isinstance(gram.kernel, Precomputed) or not (isinstance(feature, Integral) and 0 <= feature < width):
        raise InputError(
            f"feature must be the number of a feature's column, from 0 to {width - 1}, but got {feature!r}."
        )
    default = np.ptp(in_layout(as_matrix(given(gram.X))[:, [feature]], sparse=False)) / 100 or 1.0
    move = np.zeros(width)
    move[feature] = -as_number(default if step is None else step, "step", above=0)
    identity = sp.eye_array(count) * (1.0 if increasing else -1.0)
    return Stated(joined(points, shifted(points, move)), sp.hstack([-identity, identity]), 0.0, None)


def known_values(gram: Gram, Z: ArrayLike, values: ArrayLike, within: float) -> Stated:
    """|f(zⱼ) − valuesⱼ| ≤ within."""
    points, within = _points(gram, Z), as_number(within, "within", at_least=0)
    count = points.shape[0]
    wanted = as_vector(np.full(count, values) if as_array(values, "values").ndim == 0 else values, count, "values")
    return Stated(points, sp.eye_array(count), wanted - within, wanted + within)
