"""The clock, the limits and the history of one solve."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import NamedTuple

import numpy as np

from ..compute.threads import raise_if_abandoned

Observer = Callable[[Callable[[], np.ndarray]], None]
"""Is called each round, with a function that returns the current β."""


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
    """Counts time and iterations against the user's limits, and reports each round."""

    def __init__(
        self,
        time_limit: float = math.inf,
        max_iter: float = math.inf,
        callback: Callable[[Progress], object] | None = None,
        observer: Observer | None = None,
    ) -> None:
        self.time_limit, self.max_iter, self.callback, self.observer = time_limit, max_iter, callback, observer
        self.iterations = 0
        self.history: list[Progress] = []
        self._start = perf_counter()

    @property
    def seconds(self) -> float:
        return perf_counter() - self._start

    @contextmanager
    def paused(self) -> Iterator[None]:
        """The block's time is other solves' time."""
        began = perf_counter()
        yield
        self._start += perf_counter() - began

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
