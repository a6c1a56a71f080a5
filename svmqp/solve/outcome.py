"""What a solve gives: an unproved iterate on the way, and at the end a certificate and who did the work."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..kkt import Certificate
from ..kkt.many import Stacked
from .run import Progress

Array = np.ndarray


class Iterate(NamedTuple):
    """A β that nothing has proved, with estimates of its multipliers and of the Hessian times β if there are any."""

    beta: Array
    multipliers: Array | None = None
    curvature: Array | None = None


@dataclass(frozen=True, eq=False)
class Attempt:
    """What the chosen solver did by itself, and what finished the job.

    `kkt` certifies its own answer, and is None if it gave none. `finished_by` is the solver's name, "polish", or
    "rescue" if another solver had to take over. `blocks` is 0 if the solver saw the whole problem. Otherwise it saw
    that many subproblems of at most `largest_block` variables, and `status` is its claim about the last of them.
    """

    status: str
    iterations: int
    seconds: float
    kkt: Certificate | None
    finished_by: str
    blocks: int = 0
    largest_block: int = 0

    @property
    def rescued(self) -> bool:
        return self.finished_by == "rescue"


@dataclass(frozen=True, eq=False)
class Outcome:
    """The final certificate, which holds β, and how it came about. `limit` names a user's limit that cut it short."""

    solver: str
    kkt: Certificate
    attempt: Attempt
    history: list[Progress]
    limit: str | None = None

    @classmethod
    def native(cls, kkt: Certificate, history: list[Progress], limit: str | None, solver: str = "smo") -> "Outcome":
        """A native solver's, whose `history` ends with this certificate."""
        limit, last = None if kkt.ok else limit, history[-1]
        attempt = Attempt("optimal" if kkt.ok else limit or "stalled", last.iterations, last.seconds, kkt, solver)
        return cls(solver, kkt, attempt, history, limit)

    @property
    def summary(self) -> str:
        """What the solver saw, how far it got, and who finished."""
        attempt, size = self.attempt, self.kkt.qp.size
        ending = f"stopped at {self.limit}, " if self.limit else ""
        ending += f"{self.history[-1].seconds if self.history else attempt.seconds:.3g} s"
        if self.solver in ("smo", "newton") and not attempt.rescued:
            return f"{self.solver}, {ending}"
        saw = f"saw the whole problem ({attempt.status})"
        if attempt.blocks:
            saw = f"saw only blocks ({attempt.blocks:,}, of up to {attempt.largest_block:,} of the {size:,} variables)"
        elif not attempt.iterations and attempt.status == "not run":
            saw = "was not run"
        got = "" if attempt.kkt is None else f" and reached violation {attempt.kkt.violation:.1e}"
        rescuer = "smo" if self.kkt.qp.cones is None else "Clarabel"
        finish = {"polish": "svmqp's polish finished; ", "rescue": f"rescued by {rescuer}; "}
        return f"{self.solver} {saw}{got}; {finish.get(attempt.finished_by, '')}{ending}"


@dataclass(frozen=True, eq=False)
class StackOutcome:
    """How the problems of one stack ended. `began` holds each one's first objective and violation."""

    proof: Stacked
    iterations: Array
    began: Array
    seconds: float
    max_iter: float

    def of(self, p: int) -> Outcome:
        """Its problem p, which is charged an equal share of the time."""
        kkt, iterations, seconds = self.proof.kkt[p], int(self.iterations[p]), self.seconds / len(self.iterations)
        (objective, violation), size = self.began[p].tolist(), kkt.qp.size
        end = Progress("certificate", seconds, iterations, kkt.objective, kkt.violation, size)
        limit = "max_iter" if iterations + 1 > self.max_iter else "time_limit"
        return Outcome.native(kkt, [Progress("smo", 0.0, 0, objective, violation, size), end], limit)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """How each problem of a batch ended: in one of the `stacks` or, by its number, `apart`. It holds no data."""

    count: int
    stacks: list[StackOutcome]
    apart: dict[int, Outcome]

    @cached_property
    def _where(self) -> Array:
        """Each stacked problem's stack, and its place there."""
        where = np.empty((2, self.count), int)
        for number, stack in enumerate(self.stacks):
            where[0, stack.proof.problems], where[1, stack.proof.problems] = number, np.arange(len(stack.iterations))
        return where

    def __getitem__(self, p: int) -> Outcome:
        if p in self.apart:
            return self.apart[p]
        number, place = self._where[:, p]
        return self.stacks[number].of(place)

    def certificate(self, p: int) -> Certificate:
        return self[p].kkt

    @property
    def stopped(self) -> list[int]:
        """The problems that a user's limit cut short."""
        stopped = [p for p, outcome in self.apart.items() if outcome.limit]
        for proof in (stack.proof for stack in self.stacks if not stack.proof.kkt.ok.all()):
            stopped += proof.problems[proof.final & ~proof.kkt.ok].tolist()
        return stopped
