"""Compares a few of the tiles' values with the kernel's own numpy formula, before anything is proved from the tiles."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..support.errors import SvmqpError
from . import cache
from .pair import Pair
from .program import DOT, MEASURES, OVERLAP, Alone, Function, quotient

Array = np.ndarray

_SLACK = 1e-9  # far above the relative error of a measure or of one step, and far below what wrong code does
_TINY = 1e-290  # below this, results underflow


def require_agreement(function: Function, X: Array, tiled: Array) -> None:
    """Raise unless `tiled` is the formula's matrix for the rows of X, as nearly as float64 can tell."""
    with np.errstate(all="ignore"):
        expected = function(Pair(X, X))
        miss = np.abs(tiled - expected)
        if (miss <= _SLACK * np.abs(expected)).all():
            return
        # Cancellation can magnify rounding, so only a bound on the formula's own error can tell.
        error = _error(function(_UncertainPair(X)))
        wrong = np.isfinite(expected + error) & (np.abs(expected) + error < 1 / _TINY) & ~(miss <= error)
    if wrong.any():
        raise SvmqpError(
            f"svmqp's compiled code gives a kernel value of {tiled[wrong][0]:.9g} where the kernel's formula gives "
            f"{np.broadcast_to(expected, tiled.shape)[wrong][0]:.9g}, so nothing can be certified. If the kernel is "
            "your own, its formula must depend only on the pair and on fields that never change. Otherwise delete "
            f"the *.nbc files in {cache.folders()[0]}, or set SVMQP_COMPILE=never to do without compiled code."
        )


@dataclass(frozen=True, eq=False)
class _Uncertain(NDArrayOperatorsMixin):
    """Values, and how far from them a correct evaluation may land."""

    value: Array
    error: Array

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object) -> "_Uncertain":
        return _apply(ufunc, inputs)

    def __quotient__(self, a: object, b: object) -> "_Uncertain":
        return _apply(quotient, (a, b))


def _error(operand: object) -> Array | float:
    return operand.error if isinstance(operand, _Uncertain) else 0.0


def _apply(operation: Callable[..., Array], operands: tuple[Any, ...]) -> _Uncertain:
    """An operation's result, with the most that it moves when each operand moves by its error."""
    values = [each.value if isinstance(each, _Uncertain) else each for each in operands]
    value = operation(*values)
    corners = product(*((middle - _error(each), middle + _error(each)) for middle, each in zip(values, operands)))
    moved = np.fmax.reduce([np.abs(operation(*corner) - value) for corner in corners])
    return _Uncertain(value, moved + _SLACK * np.abs(value) + _TINY)


class _UncertainPair:
    """A sum over the features errs in proportion to the sizes of its terms."""

    def __init__(self, X: Array) -> None:
        self._signed, self._sizes = Pair(X, X), Pair(np.abs(X), np.abs(X))
        self.left, self.right = (self._alone(side) for side in ("left", "right"))

    def __getattr__(self, name: str) -> _Uncertain:
        value = getattr(self._signed, name)
        size = getattr(self._sizes, name) if MEASURES.index(name) in (DOT, OVERLAP) else value
        return _Uncertain(value, _SLACK * (size + np.abs(value)) + _TINY)

    def _alone(self, side: str) -> Alone:
        def own(measure: int) -> _Uncertain:
            value, size = (getattr(getattr(pair, side), MEASURES[measure]) for pair in (self._signed, self._sizes))
            return _Uncertain(value, _SLACK * size + _TINY)

        return Alone(own)
