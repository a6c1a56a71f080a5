"""What was found out about recent matrices. A grid search brings each one again for every C, as a new array."""

import hashlib
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import TypeVar

import numpy as np

from .rows import add_rows

Fact = TypeVar("Fact")

_SMALLEST = 200  # points; a smaller matrix is proved in about the time that it takes to recognise it


class Findings:
    """Facts about one matrix, which hold none of its entries."""

    def __init__(self) -> None:
        self._facts: dict[Hashable, object] = {}

    def recall(self, question: Hashable, find_out: Callable[[], Fact]) -> Fact:
        """The earlier answer to a question, or else a new one."""
        if question not in self._facts:
            self._facts[question] = find_out()
        return self._facts[question]  # type: ignore[return-value]


def findings_about(K: np.ndarray) -> Findings:
    """The record of any recent matrix that equals K.

    K is known by one random combination of its rows, which is read at the speed of memory. Since no weight is below
    1, a change that leaves those sums as they were, bit for bit, is smaller than the rounding that a proof allows for.
    """
    if len(K) < _SMALLEST:
        return Findings()
    generator = np.random.default_rng(0)
    weights = generator.uniform(1, 2, len(K)) * generator.choice([-1, 1], len(K))
    sums = add_rows(K, len(K), np.arange(len(K)), weights)
    return _record(digest(sums)) if np.isfinite(sums).all() else Findings()


def digest(values: np.ndarray) -> bytes:
    """Bytes that stand for a contiguous array."""
    return hashlib.sha256(values.data).digest()


@lru_cache(maxsize=256)
def _record(signature: bytes) -> Findings:
    return Findings()


forget_all = _record.cache_clear
