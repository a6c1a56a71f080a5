"""The result of marking an answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .plain import printable


class Fault(NamedTuple):
    """`condition` is a key of `kkt.textbook()` where one fails, and `point` the row at which it fails worst."""

    condition: str
    point: int | None
    words: str


@dataclass(frozen=True, repr=False)
class Mark:
    """A mark is true if the answer is right. It never gives the right answer away."""

    summary: str
    faults: Sequence[Fault] = ()

    @property
    def ok(self) -> bool:
        return not self.faults

    @property
    def why(self) -> str:
        """The verdict, and a line for each fault."""
        lines = [f"  {fault.condition.replace('_', ' ')}: {fault.words}" for fault in self.faults]
        return "\n".join([f"{'Correct' if self.ok else 'Not correct'}: {self.summary}", *lines])

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return printable(self.why)
