"""Turns a kernel's numpy formula into a program for the compiled tiles.

The formula is run once on symbols that record what is done to them. So a kernel states its formula
once, and any sum or product of kernels is fused without compiling anything.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

Value: TypeAlias = Any
"""What a formula computes with: an array, a number, or a symbol that stands for an array."""
Function: TypeAlias = Callable[[Any], Value]
"""A formula. Its argument is a `Pair`, or something that stands for one."""

TILE = 32  # rows, and so vectors in a register
MEASURES = "dot", "sqdist", "l1", "chi2", "overlap"

# The registers that a tile starts with: the measures of (x, z), then DOT and OVERLAP of (x, x), and those of (z, z).
DOT, SQDIST, L1, CHI2, OVERLAP = range(5)
LEFT, RIGHT, INPUTS = 5, 7, 9

AFFINE, EXP2, SQRT, ADD, MULTIPLY, ABSOLUTE, DIVIDE, QUOTIENT = range(8)

CANCELLED = 1 / 1024
"""A squared distance that comes from dot products has lost too many digits if it is below this share of the norms."""


class Untraceable(Exception):
    """The formula does something that the tiles cannot; numpy evaluates it instead."""


class Program(NamedTuple):
    """Each step (code, to, a, b), with constants (scale, shift), sets `to` = code(scale * a + shift, b).

    The last step gives the kernel's value.
    """

    needs: np.ndarray
    """Which of the first `INPUTS` registers are read."""
    steps: np.ndarray
    constants: np.ndarray
    reads_own: bool
    """Whether any from `LEFT` on is."""

    def outline(self) -> bytes:
        """The steps, and each constant's order of magnitude."""
        return self.steps.tobytes() + np.frexp(self.constants)[1].tobytes()


class Alone:
    """The pairs (x, x) of some points, on which any formula can be run."""

    sqdist = l1 = chi2 = 0.0

    def __init__(self, own: Callable[[int], Value]) -> None:
        self._own = own

    @property
    def dot(self) -> Value:
        """‖x‖²"""
        return self._own(DOT)

    @property
    def overlap(self) -> Value:
        """Σx"""
        return self._own(OVERLAP)

    @property
    def left(self) -> "Alone":
        return self

    right = left


def quotient(a: Value, b: Value) -> Value:
    """a / b, but 0 where b is 0. For use in formulas."""
    for operand in a, b:
        if hasattr(operand, "__quotient__"):
            return operand.__quotient__(a, b)
    return np.divide(a, b, out=np.zeros(np.broadcast(a, b).shape), where=b != 0)[()]


class _Recorder:
    """Stands for a pair of points, and collects the steps taken from its measures."""

    def __init__(self) -> None:
        self.needs = [False] * INPUTS
        self.steps: list[tuple[int, int, int, int]] = []
        self.constants: list[tuple[float, float]] = []

    def __getattr__(self, name: str) -> "_Symbol | Alone":
        if name in MEASURES:
            return self.read(MEASURES.index(name))
        if name in ("left", "right"):
            return Alone(lambda measure: self.read((LEFT if name == "left" else RIGHT) + (measure == OVERLAP)))
        raise Untraceable

    def read(self, register: int) -> "_Symbol":
        self.needs[register] = True
        return _Symbol(self, register)

    def step(self, code: int, a: "_Symbol", b: int = 0) -> "_Symbol":
        to = INPUTS + len(self.steps)
        self.steps.append((code, to, a.register, b))
        self.constants.append((a.scale, a.shift))
        return _Symbol(self, to)


class _Symbol(NDArrayOperatorsMixin):
    """scale * register + shift. The affine part waits, since the next step takes it for free."""

    def __init__(self, recorder: _Recorder, register: int, scale: float = 1.0, shift: float = 0.0) -> None:
        self.recorder, self.register, self.scale, self.shift = recorder, register, scale, shift

    def __mul__(self, other: Value) -> "_Symbol":
        """Every fit traces its kernel, so the commonest operation spares itself the way through numpy."""
        if type(other) is not float:
            return self.__array_ufunc__(np.multiply, "__call__", self, other)
        return _Symbol(self.recorder, self.register, self.scale * other, self.shift * other)

    def __rmul__(self, other: Value) -> "_Symbol":
        return self * other

    @property
    def is_settled(self) -> bool:
        return (self.scale, self.shift) == (1, 0)

    def settled(self) -> "_Symbol":
        return self if self.is_settled else self.recorder.step(AFFINE, self)

    def __bool__(self) -> bool:
        raise Untraceable

    def __array__(self, *arguments: object, **keywords: object) -> np.ndarray:
        raise Untraceable

    def __quotient__(self, a: Value, b: Value, code: int = QUOTIENT) -> "_Symbol":
        if isinstance(b, Real) and (b or code == QUOTIENT):
            return a * (1 / b if b else 0.0)
        if not isinstance(b, _Symbol) or not isinstance(a, Real | _Symbol):
            raise Untraceable
        b = b.settled()
        return self.recorder.step(code, b * 0.0 + a if isinstance(a, Real) else a, b.register)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Value, **keywords: object) -> "_Symbol":
        if method != "__call__" or keywords:
            raise Untraceable
        first, last = inputs[0], inputs[-1]
        other = last if first is self else first
        if ufunc is np.negative:
            return self * -1.0
        if ufunc is np.subtract:
            return first + -last
        if ufunc is np.exp:
            return self.recorder.step(EXP2, self * math.log2(math.e))
        if ufunc in (np.sqrt, np.absolute):
            return self.recorder.step(SQRT if ufunc is np.sqrt else ABSOLUTE, self)
        if ufunc is np.divide:
            return self.__quotient__(first, last, DIVIDE)
        if ufunc in (np.add, np.multiply) and isinstance(other, _Symbol):
            a, b = (other, self) if self.is_settled else (self, other)
            return self.recorder.step(ADD if ufunc is np.add else MULTIPLY, a, b.settled().register)
        if isinstance(other, Real):
            number = float(other)
            if ufunc is np.add:
                return _Symbol(self.recorder, self.register, self.scale, self.shift + number)
            if ufunc is np.multiply:
                return self * number
            if ufunc is np.power and first is self and number.is_integer() and number >= 0:
                return self._power(int(number))
        raise Untraceable

    def _power(self, degree: int) -> "_Symbol":
        if degree < 2:
            return self if degree else self * 0.0 + 1.0
        base = self.settled()
        root = base._power(degree // 2)
        return root * root * base if degree % 2 else root * root


def trace(formula: Function) -> Program | None:
    """The program of a formula, or None if only numpy can evaluate it."""
    recorder = _Recorder()
    try:
        value = formula(recorder)
    except (Untraceable, TypeError, AttributeError):
        return None
    if not isinstance(value, _Symbol):
        return None
    if not recorder.steps or value.settled().register != recorder.steps[-1][1]:
        recorder.step(AFFINE, value)
    needs, steps = _as_arrays(tuple(recorder.needs), tuple(recorder.steps))
    return Program(needs, steps, np.array(recorder.constants), any(recorder.needs[LEFT:]))


@lru_cache(256)
def _as_arrays(needs: tuple[bool, ...], steps: tuple[tuple[int, ...], ...]) -> tuple[np.ndarray, np.ndarray]:
    """Kernels that differ only in their parameters share these."""
    return np.array(needs), np.array(steps, np.int64)
