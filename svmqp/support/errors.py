"""What svmqp raises and warns. Every message gives the cause and the way out."""

from typing import Any


class SvmqpError(Exception):
    """Base of every error that svmqp raises on purpose."""


class InputError(SvmqpError, ValueError):
    """The data, a parameter or a file cannot be used."""


class InfeasibleError(InputError):
    """The problem as stated has no usable optimum."""


class NotSeparableError(InfeasibleError):
    """A hard margin was asked of classes that overlap.

    `points` are rows that show it. `ray` is a direction of alpha, positive on those rows and
    summing to 1, along which the dual is unbounded.
    """

    def __init__(self, message: str, points: Any = (), ray: Any = ()) -> None:
        super().__init__(message)
        self.points = points
        self.ray = ray


class PrecisionError(InputError):
    """float64 cannot resolve the problem, so no answer could be proved."""


class NotCertifiedWarning(UserWarning):
    """The result is returned although its certificate is not `ok`."""
