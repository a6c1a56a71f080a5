"""The operations from which fast loops are written, with their meaning in numpy. `intrinsics` has the compiled one.

A loop over `each` has no dependence between its turns. Compiled, it is a plain loop. Uncompiled, its body runs once, on
all the turns together, so it must choose by `where` rather than `if`, and reduce by `total`, `largest` or `smallest`.

A vector is `BYTES` of floats: several hardware registers, so that each operation on it is a group of independent
instructions. `+ - * /` act lane by lane, and when compiled `a * b + c` is one fused operation. `load`, `spread` and
`store` index an array's memory flatly, and when compiled check no bounds.
"""

import os
from collections.abc import Iterable
from inspect import isfunction
from typing import Any, TypeAlias

import numpy as np

from ..support.errors import InputError

Array = np.ndarray

Lanes: TypeAlias = Any
"""A number or a vector when compiled, and a number or an array when not."""


def _vector_bytes() -> int:
    """Four running sums and one operand must fit the registers: 32 × 64 bytes with AVX-512, 16 × 32 with AVX2."""
    chosen = os.environ.get("SVMQP_VECTOR_BYTES")
    if chosen and chosen not in ("64", "256"):
        raise InputError(f"SVMQP_VECTOR_BYTES is {chosen!r}; set it to 64 or 256.")
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    wide = {"AVX512F", "X86_V4"} & {*extensions.get("baseline", ()), *extensions.get("found", ())}
    return int(chosen) if chosen else 256 if wide else 64


BYTES = _vector_bytes()


class _Run:
    """The starts of all the vectors of a loop. Uncompiled, they are loaded and stored as one long vector."""

    __slots__ = "start", "stop"
    __array_ufunc__ = None

    def __init__(self, start: int, stop: int) -> None:
        self.start, self.stop = start, stop

    def __add__(self, offset: int) -> "_Run":
        return _Run(self.start + offset, self.stop + offset)

    __radd__ = __add__


def each(*limits: int | np.integer) -> Iterable[Lanes]:
    """`range` for independent turns. With a step of `lanes`, it gives indices for `load` and `store` in 1-D arrays."""
    turns = range(*limits)
    if not turns:
        return ()
    if len(limits) < 3:
        return (np.arange(turns.start, turns.stop),)
    return (_Run(turns.start, turns[-1] + turns.step),)


def lanes(array: Array) -> int:
    """How many of the array's elements make a vector."""
    return BYTES // array.itemsize


def load(array: Array, index: Lanes) -> Lanes:
    """The vector that starts at a flat index. In a loop over `each`, use it before storing to the same place."""
    if type(index) is _Run:
        return array[index.start : index.stop]
    return array.reshape(-1)[index : int(index) + lanes(array)].copy()


def store(array: Array, index: Lanes, vector: Lanes) -> None:
    """Write a vector from a flat index on."""
    if type(index) is _Run:
        array[index.start : index.stop] = vector
    else:
        array.reshape(-1)[index : int(index) + lanes(array)] = vector


def spread(array: Array, index: int | np.integer) -> Lanes:
    """One element, in every lane."""
    return array.flat[index]


def filled(array: Array, value: float) -> Lanes:
    """A value in every lane, with the array's precision."""
    return array.dtype.type(value)


def copy(source: Array, start: int, target: Array, to: int, count: int) -> None:
    """Copy `count` elements between flat indices of two arrays of one precision."""
    target.reshape(-1)[to : to + count] = source.reshape(-1)[start : start + count]


def prefetch(array: Array, index: int | np.integer) -> None:
    """A hint that the cache line at a flat index will soon be read. The index may lie outside the array."""


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The smaller in each lane. Neither may be NaN."""
    return np.minimum(a, b)


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The larger in each lane. Neither may be NaN."""
    return np.maximum(a, b)


def clip(a: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return minimum(maximum(a, low), high)


def where(condition: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """A choice between numbers, for the body of a loop over `each`."""
    return np.where(condition, then, otherwise) if type(condition) is np.ndarray else then if condition else otherwise


def where_less(a: Lanes, b: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """A choice between vectors: `then` in the lanes where a < b, and `otherwise` in the rest."""
    return np.where(a < b, then, otherwise)


def add_at(array: Array, index: Lanes, value: Lanes) -> None:
    """array[index] += value, in a loop over `each` whose turns may share an index."""
    np.add.at(array, index, value)


def lower_at(array: Array, index: Lanes, value: Lanes) -> None:
    """The same for array[index] = min(array[index], value)."""
    np.minimum.at(array, index, value)


def raise_at(array: Array, index: Lanes, value: Lanes) -> None:
    """The same for the maximum."""
    np.maximum.at(array, index, value)


def absolute(a: Lanes) -> Lanes:
    return np.abs(a)


def sqrt(a: Lanes) -> Lanes:
    return np.sqrt(a)


def exp2(a: Lanes) -> Lanes:
    """2^a. Compiled, it is good to about an ulp in float64 and 2e-7 in float32, and has no subnormal results."""
    return np.exp2(a)


def riffle_low(a: Lanes, b: Lanes) -> Lanes:
    """The first half of each vector's lanes, taken in turn."""
    return np.stack([a, b], axis=1).ravel()[: len(a)]


def riffle_high(a: Lanes, b: Lanes) -> Lanes:
    """The second half of each vector's lanes, taken in turn."""
    return np.stack([a, b], axis=1).ravel()[len(a) :]


def first_largest(a: Lanes, index: Lanes) -> int:
    """The index of the first turn with the largest `a`, for the body of a loop over `each`."""
    return int(index[a.argmax()] if type(a) is np.ndarray else index)


def total(a: Lanes) -> Lanes:
    """The sum of the lanes."""
    return np.add.reduce(a, axis=None)


def largest(a: Lanes) -> Lanes:
    """The largest lane."""
    return a[a.argmax()] if type(a) is np.ndarray else a


def smallest(a: Lanes) -> Lanes:
    """The smallest lane."""
    return a[a.argmin()] if type(a) is np.ndarray else a


def contest(array: Array) -> Lanes:
    """Begin the search for the largest lane in a loop over `each` that starts at 0, in the array's precision."""
    return None


def enter(contest: Lanes, scores: Lanes) -> Lanes:
    """The search after the loop's next vector."""
    return scores


def winner(contest: Lanes) -> tuple[int, Lanes]:
    """The place of the largest score, and that score. Ties go to the first lane, and there to the first vector."""
    width = BYTES // contest.itemsize
    lane, vector = divmod(int(contest.reshape(-1, width).T.argmax()), len(contest) // width)
    return vector * width + lane, contest[vector * width + lane]


def aligned(size: int, like: Array) -> Array:
    """An unset flat array that starts on a cache line; a vector that straddles two costs double."""
    memory = np.empty(size + 16, like.dtype)
    start = (-np.int64(memory.ctypes.data) % 64) // memory.itemsize
    return memory[start : start + size]


def dot(a: Array, i: int, b: Array, j: int, count: int) -> float:
    """a[i : i + count] @ b[j : j + count] for flat arrays, summed in float64."""
    return np.add.reduce(a[i : i + count] * b[j : j + count], dtype=np.float64)


def add_scaled(a: Array, i: int, scale: float, b: Array, j: int, count: int) -> None:
    """a[i : i + count] += scale * b[j : j + count] for flat arrays."""
    a[i : i + count] += scale * b[j : j + count]


def next_ticket(counter: Array) -> int:
    """0, 1, 2, ... from a counter of one int64, each to one caller only; uncompiled, it serves one thread.

    By these, threads share out work in pieces too small to be worth a return to Python.
    """
    counter[0] += 1
    return int(counter[0]) - 1


OPERATIONS = [name for name, value in list(globals().items()) if isfunction(value) and value.__module__ == __name__]
OPERATIONS.remove("_vector_bytes")
