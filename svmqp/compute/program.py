"""Turns a kernel's numpy formula into a program for the compiled tiles.

The formula is run once on symbols that record what is done to them. So a kernel states its formula
once, and any sum or product of kernels is fused without compiling anything.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

TILE = 32  # rows, and so vectors in a register
DOT, SQDIST, L1 = range(3)  # the registers that a tile starts with
AFFINE, EXP2, SQRT, ADD, MULTIPLY, ABSOLUTE = range(6)


class Untraceable(Exception):
    """The formula does something that the tiles cannot; numpy evaluates it instead."""


class Program(NamedTuple):
    """Each step (code, to, a, b), with constants (scale, shift), sets `to` = code(scale * a + shift, b).

    The last step gives the kernel's value.
    """

    needs: np.ndarray
    steps: np.ndarray
    constants: np.ndarray


class _Recorder:
    """Stands for a pair of points, and collects the steps taken from its measures."""

    def __init__(self) -> None:
        self.needs = np.zeros(3, dtype=bool)
        self.steps: list[tuple[int, int, int, int]] = []
        self.constants: list[tuple[float, float]] = []

    def __getattr__(self, name: str) -> "_Symbol":
        register = {"dot": DOT, "sqdist": SQDIST, "l1": L1}.get(name)
        if register is None:
            raise Untraceable
        self.needs[register] = True
        return _Symbol(self, register)

    def step(self, code: int, a: "_Symbol", b: int = 0) -> "_Symbol":
        to = L1 + 1 + len(self.steps)
        self.steps.append((code, to, a.register, b))
        self.constants.append((a.scale, a.shift))
        return _Symbol(self, to)


@dataclass(frozen=True, eq=False)
class _Symbol(NDArrayOperatorsMixin):
    """scale * register + shift. The affine part waits, since the next step takes it for free."""

    recorder: _Recorder
    register: int
    scale: float = 1.0
    shift: float = 0.0

    def settled(self) -> "_Symbol":
        return self if (self.scale, self.shift) == (1, 0) else self.recorder.step(AFFINE, self)

    def __array__(self, *arguments: Any, **keywords: Any) -> np.ndarray:
        raise Untraceable

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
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
        if ufunc in (np.add, np.multiply) and isinstance(other, _Symbol):
            return self.recorder.step(ADD if ufunc is np.add else MULTIPLY, self, other.settled().register)
        if isinstance(other, Real):
            number = float(other)
            if ufunc is np.add:
                return replace(self, shift=self.shift + number)
            if ufunc is np.multiply:
                return replace(self, scale=self.scale * number, shift=self.shift * number)
            if ufunc is np.divide and first is self:
                return self * (1 / number)
            if ufunc is np.power and first is self and number.is_integer() and number >= 0:
                return self._power(int(number))
        raise Untraceable

    def _power(self, degree: int) -> "_Symbol":
        if degree < 2:
            return self if degree else self * 0.0 + 1.0
        base = self.settled()
        root = base._power(degree // 2)
        return root * root * base if degree % 2 else root * root


def trace(formula: Callable[[Any], Any]) -> Program | None:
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
    steps = np.array(recorder.steps, dtype=np.int64).reshape(-1, 4)
    return Program(recorder.needs, steps, np.array(recorder.constants, dtype=float).reshape(-1, 2))
