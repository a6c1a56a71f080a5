"""What was found out about recent matrices. A grid search brings each one again for every C, as a new array."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import TypeVar

Fact = TypeVar("Fact")


class Findings:
    """Facts about one matrix, which hold none of its entries."""

    def __init__(self) -> None:
        self._facts: dict[Hashable, object] = {}

    def recall(self, question: Hashable, find_out: Callable[[], Fact]) -> Fact:
        """The earlier answer to a question, or else a new one."""
        if question not in self._facts:
            self._facts[question] = find_out()
        return self._facts[question]  # type: ignore[return-value]


def findings_about(signature: bytes | None) -> Findings:
    """The record of the recent matrix with this signature, or a blank one."""
    return Findings() if signature is None else _record(signature)


@lru_cache(maxsize=256)
def _record(signature: bytes) -> Findings:
    return Findings()


forget_all = _record.cache_clear
