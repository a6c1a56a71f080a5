"""The exit codes. 1 is Python's own, for a fault in svmqp."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    BAD_INPUT = 2
    NOT_CERTIFIED = 3
    INTERRUPTED = 130
    BROKEN_PIPE = 141
