"""The clock, the limits and the history of one solve."""

import math
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

import numpy as np

from ..compute.threads import raise_if_abandoned
from ..support.checks import as_number


class Progress(NamedTuple):
    """Where a solve stands. `violation` covers the `active` variables, those not yet set aside. It is
    infinite while the decision function has no unit, as when a ν-SVC's ρ is not yet positive.

    `stage` is what did the work: a backend's name, "smo" or "polish"; or "certificate" for a full check.
    """

    stage: str
    seconds: float
    iterations: int
    objective: float
    violation: float
    active: int


class Run:
    """Counts time and iterations against the user's limits, and reports each round.

    `observer` is called each round with a function that returns the current β.
    """

    def __init__(
        self,
        time_limit: float | None = None,
        max_iter: int | None = None,
        callback: Callable[[Progress], object] | None = None,
        observer: Callable[[Callable[[], np.ndarray]], None] | None = None,
    ) -> None:
        self.time_limit = (
            math.inf if time_limit is None else as_number(time_limit, "time_limit", at_least=0, at_most=math.inf)
        )
        self.max_iter = math.inf if max_iter is None else as_number(max_iter, "max_iter", at_least=0, at_most=math.inf)
        self.callback, self.observer = callback, observer
        self.iterations = 0
        self.history: list[Progress] = []
        self._start, self._end = perf_counter(), math.inf

    @property
    def seconds(self) -> float:
        return min(perf_counter(), self._end) - self._start

    def stop_clock(self) -> None:
        """What follows is other solves' time."""
        self._end = perf_counter()

    @property
    def seconds_left(self) -> float:
        return self.time_limit - self.seconds

    def allowed(self, wanted: float) -> int:
        """How many of the wanted iterations the limit leaves."""
        return int(min(wanted, self.max_iter - self.iterations))

    @property
    def limit_reached(self) -> str | None:
        """The name of the limit that has been reached, if one has."""
        raise_if_abandoned()
        if self.iterations + 1 > self.max_iter:
            return "max_iter"
        return "time_limit" if perf_counter() - self._start >= self.time_limit else None

    def report(self, stage: str, objective: float, violation: float, active: int) -> None:
        progress = Progress(stage, self.seconds, self.iterations, objective, violation, active)
        self.history.append(progress)
        if self.callback is not None:
            self.callback(progress)
