"""What a command returns."""

from dataclasses import dataclass, field
from enum import IntEnum

Record = dict[str, object]
"""An object of the JSON output."""


class Exit(IntEnum):
    """1 is Python's own code, for a fault in svmqp."""

    OK = 0
    BAD_INPUT = 2
    NOT_CERTIFIED = 3
    INTERRUPTED = 130
    BROKEN_PIPE = 141


@dataclass(frozen=True)
class Reply:
    """With --json a command prints nothing, and `record` is printed once every solver has fallen silent."""

    code: Exit = Exit.OK
    record: Record = field(default_factory=dict)
