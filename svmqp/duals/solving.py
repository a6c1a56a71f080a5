"""How a formulation goes through the pipeline: its start, its checkpoint, and failures in the user's terms."""

from dataclasses import dataclass
from os import PathLike

from ..kkt import Certificate
from ..problem.formulation import Formulation
from ..problem.qp import QP
from ..solve import Iterate, Job, Jobs, Outcome, Outcomes, Request, plan, solve_batch
from ..solve.warm import warm_start
from ..support.errors import InputError, NoOptimum, SvmqpError, warn_not_certified
from . import verdict
from .checkpoint import Checkpoint


class FormJob(Job):
    """`name` says which of several problems this is. Without `judged`, any answer is returned as it is."""

    def __init__(
        self,
        form: Formulation,
        start: Iterate | None = None,
        checkpoint: str | PathLike[str] | None = None,
        judged: bool = True,
        name: str = "",
    ) -> None:
        self.form, self.judged, self.name = form, judged, name
        self.checkpoint = None if checkpoint is None else Checkpoint(checkpoint, form)
        if self.checkpoint is not None:
            self.observer = self.checkpoint.write_if_due
            start = start if (saved := self.checkpoint.read()) is None else Iterate(saved)
        super().__init__(form.qp, start)

    def begin(self) -> None:
        verdict.refuse_weightless_ray(self.form)

    def end(self, outcome: Outcome) -> None:
        if self.judged:
            verdict.judge(self.form, outcome.kkt, stopped=outcome.limit is not None)
        if self.checkpoint is not None:
            self.checkpoint.write(outcome.kkt.beta)

    def reworded(self, error: InputError) -> SvmqpError:
        return named(self.name, verdict.reworded(self.form, error) if isinstance(error, NoOptimum) else error)


def named(name: str, error: SvmqpError) -> SvmqpError:
    """The error, with the name of its problem."""
    error.cause = f"{name}: {error.cause}" if name else error.cause
    return error


def resumed(earlier: Certificate, qp: QP, earlier_qp: QP | None = None) -> Iterate | None:
    """A start from an earlier answer, if it has the same size. With its whole `earlier_qp`, that may spare a pass."""
    reached = Iterate(earlier.beta, earlier.multipliers, earlier.curvature)
    return warm_start(earlier.qp, reached, qp, earlier_qp is not None and qp.shares_kernel_part(earlier_qp))


@dataclass(frozen=True)
class Stops:
    """Of so many `problems`, those that the user's limits `stopped`. However many they are, they give one warning."""

    problems: int = 0
    stopped: int = 0
    limits: frozenset[str] = frozenset()
    violation: float = 0.0
    feasible: bool = True

    @classmethod
    def of(cls, outcomes: Outcomes) -> "Stops":
        if not (stopped := outcomes.stopped):
            return cls(outcomes.count)
        shown = [outcomes[p] for p in stopped[:100]]
        limits, violation = frozenset(str(each.limit) for each in shown), max(each.kkt.violation for each in shown)
        return cls(outcomes.count, len(stopped), limits, violation, all(each.kkt.feasible for each in shown))

    def __add__(self, other: "Stops") -> "Stops":
        counts = self.problems + other.problems, self.stopped + other.stopped
        violation = max(self.violation, other.violation)
        return Stops(*counts, self.limits | other.limits, violation, self.feasible and other.feasible)

    def warn(self, request: Request) -> None:
        if self.stopped and request.is_judged:
            limits = " and ".join(f"{limit}={getattr(request, limit):g}" for limit in sorted(self.limits))
            where = f"in {self.stopped:,} of {self.problems:,} problems, one " if self.problems > 1 else ""
            state = "feasible but not certified" if self.feasible else "neither feasible nor certified"
            warn_not_certified(
                f"Stopped at {limits} {where}with KKT violation {self.violation:.2g}, so the result is {state}. "
                "Raise the limit, or resume with start=."
            )


def solve_form(
    form: Formulation, request: Request, start: Iterate | None, checkpoint: str | PathLike[str] | None
) -> Outcome:
    """A batch of one."""
    batch = Jobs([FormJob(form, start, checkpoint, request.is_judged)])
    outcomes = solve_batch(batch, plan(batch, request))
    Stops.of(outcomes).warn(request)
    return outcomes[0]
