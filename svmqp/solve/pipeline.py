"""Takes a batch of QPs to their certificates: propose, polish, prove, and rescue if the proposal is no use."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import NamedTuple

import numpy as np

from ..compute.jit import expect_fit
from ..compute.spread import spread
from ..kkt import Certificate, certify
from ..problem.qp import QP
from ..support.errors import InputError, NoOptimum
from .batch import Batch, Job, Jobs
from .descent import Descent
from .inner.external import External, settle
from .inner.native import Polish, Smo
from .linear import may_be_smoothed
from .outcome import Attempt, Iterate, Outcome, Outcomes
from .plan import Plan, Request, as_backend, plan
from .presolve import presolve
from .run import Run
from .stack import solve_stacks
from .warm import warm_start

_CONIC_AIM = 1e-12  # asks Clarabel for the tightest tolerance that the backend allows, before a polish of cones
_HANDOVER = 1e-2  # the violation at which a backend's blocks give way to the polish
_USABLE = 0.05  # the duality gap or violation up to which a proposal is polished rather than rescued
_BACKEND_SHARE = 0.8  # of the time left: what a backend gets for a whole problem, so that there is time to finish it


def solve_one(qp: QP, request: Request, start: Iterate | None = None) -> Outcome:
    """A batch of one. The caller judges the certificate."""
    batch = Jobs([Job(qp, start)])
    return solve_batch(batch, plan(batch, request))[0]


def solve_batch(batch: Batch, plan: Plan) -> Outcomes:
    qp = batch.typical
    expect_fit(qp.gram.n, len(batch) * qp.size, qp.gram.cost, keeps_w=may_be_smoothed(qp))
    if batch.chained:
        return Outcomes(len(batch), [], dict(enumerate(_solve_chain([*map(batch.job, range(len(batch)))], plan))))
    deadline = monotonic() + plan.request.time_limit
    if len(batch) == 1:
        return Outcomes(1, [], {0: _solve(plan, deadline, _Task(job := batch.job(0), job.start))})
    stacks = solve_stacks(batch, plan.request, deadline) if plan.stacked else []
    is_left, begun = np.ones(len(batch), bool), {}
    for stack in stacks:
        kkt, problems, final = stack.proof
        is_left[problems] = ~final
        for place in np.flatnonzero(~final).tolist():
            begun[problems[place]] = Iterate(kkt.beta[kkt.stack.span(place)]), int(stack.iterations[place])
    left = is_left.nonzero()[0].tolist()
    tasks = [_Task(job := batch.job(p), *begun.get(p, (job.start, 0))) for p in left]
    outcomes = spread(partial(_solve, plan, deadline), tasks, plan.threaded, plan.portable)
    return Outcomes(len(batch), stacks, dict(zip(left, outcomes)))


class _Task(NamedTuple):
    """A job, where it starts, and the iterations that it has had already."""

    job: Job
    start: Iterate | None
    iterations: int = 0


@contextmanager
def _in_the_words_of(job: Job) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise job.reworded(error) from None


def _begin(plan: Plan, deadline: float, task: _Task) -> Descent:
    request, job = plan.request, task.job
    job.begin()
    run = Run(deadline - monotonic(), request.max_iter, request.callback, job.observer)
    run.iterations = task.iterations
    return Descent(presolve(job.qp), task.start, run)


def _solve(plan: Plan, deadline: float, task: _Task) -> Outcome:
    """One problem, from its start to its outcome, which unlike a solution carries no data back from a worker."""
    with _in_the_words_of(task.job):
        descent, request = _begin(plan, deadline, task), plan.request
        if plan.solver == "newton" and plan.backend is None:
            kkt, finished_by = _polish_or_rescue_cones(descent, descent.iterate, descent.iterate, None, request)
            outcome = Outcome.native(kkt, descent.run.history, descent.run.limit_reached, "newton")
            if finished_by == "rescue":
                outcome = replace(
                    outcome, attempt=replace(outcome.attempt, status="stalled", kkt=None, finished_by="rescue")
                )
        elif plan.backend is None:
            outcome = Outcome.native(descent.finish(Smo(), request), descent.run.history, descent.run.limit_reached)
        else:
            outcome = _through_backend(External(plan.backend, plan.solver), descent, plan)
        task.job.end(outcome)
        return outcome


def _solve_chain(jobs: list[Job], plan: Plan) -> Iterator[Outcome]:
    """Each problem starts from the last one's answer. If they share a proof, that is its unproved iterate."""
    request, start, descents, inner = plan.request, jobs[0].start, [], Smo()
    with ExitStack() as clocks:
        for job, following in zip(jobs, [*jobs[1:], None]):
            deadline = monotonic() + request.time_limit
            if plan.shared_proof:
                descents.append(descent := _begin(plan, deadline, _Task(job, start)))
                reached = descent.search(inner, request.aim, carried=True)
                clocks.enter_context(descent.run.paused())
            else:
                yield (outcome := _solve(plan, deadline, _Task(job, start)))
                reached = Iterate(outcome.kkt.beta, outcome.kkt.multipliers, outcome.kkt.curvature)
            if following is not None:
                start = warm_start(job.qp, reached, following.qp, following.qp.shares_kernel_part(job.qp))
        curvatures = jobs[0].qp.curvatures([each.tidied(request.tol) for each in descents]) if descents else []
    for job, descent, curvature in zip(jobs, descents, curvatures):
        with _in_the_words_of(job):
            kkt = descent.prove(Smo(), request.tol, curvature)
            job.end(outcome := Outcome.native(kkt, descent.run.history, descent.run.limit_reached))
        yield outcome


def _through_backend(backend: External, descent: Descent, plan: Plan) -> Outcome:
    request, run, problem = plan.request, descent.run, descent.problem
    qp, start, whole = problem.qp, descent.iterate, problem.qp.size <= plan.whole_up_to
    if whole:
        seconds = run.seconds_left * (_BACKEND_SHARE if request.polish else 1)
        # Newton's method on cones is quick only very near the optimum, and Clarabel's last digits cost little.
        to_the_end = qp.cones is not None and request.polish and plan.solver == "clarabel"
        aim = _CONIC_AIM if to_the_end else request.tol * qp.unit.guess
        proposal = backend.propose(qp, aim, run, seconds)
    else:
        backend.hand_over_if_slow(qp.size if request.polish else math.inf)
        proposal = descent.by_blocks(backend, max(request.tol, _HANDOVER) if request.polish else request.tol)
    seconds, own = run.seconds, None
    if proposal is not None:
        own = certify(problem.original, problem.unfold(proposal.beta), request.tol, whole, None, proposal.multipliers)
        run.report(backend.name, own.objective, own.violation, qp.size)
    if request.polish:
        finish = _polish_or_rescue if qp.cones is None else _polish_or_rescue_cones
        kkt, finished_by = finish(descent, start, proposal, own, request)
    else:
        kkt, finished_by = own or certify(problem.original, problem.unfold(start.beta), request.tol), backend.name
    limit = None if kkt.ok else run.limit_reached
    if (own is not None and own.ok and np.array_equal(kkt.beta, own.beta)) or (limit and finished_by == "rescue"):
        finished_by = backend.name
    attempt = Attempt(
        backend.status, backend.iterations, seconds, own, finished_by, backend.blocks, backend.largest_seen
    )
    return Outcome(backend.name, kkt, attempt, run.history, limit)


def _polish_or_rescue(
    descent: Descent, start: Iterate, proposal: Iterate | None, own: Certificate | None, request: Request
) -> tuple[Certificate, str]:
    """The final certificate, and who reached it. A proposal that is no better than the start is dropped."""
    descent.restart(start)
    if proposal is not None and own is not None:
        priced = descent.problem.qp.priced(own.multipliers)
        settled = settle(priced, proposal.beta)
        before, after = certify(priced, start.beta, request.tol), certify(priced, settled, request.tol)
        if after.objective <= before.objective or (own.feasible and not descent.is_feasible):
            descent.restart(Iterate(settled, own.multipliers))
            if min(after.gap, after.violation, own.gap, own.violation) <= _USABLE:
                kkt = descent.finish(Polish(), request)
                if kkt.ok or descent.run.limit_reached:
                    return kkt, "polish"
                descent.restart(Iterate(settled, own.multipliers))
    return descent.finish(Smo(), request), "rescue"


def _polish_or_rescue_cones(
    descent: Descent, start: Iterate, proposal: Iterate | None, own: Certificate | None, request: Request
) -> tuple[Certificate, str]:
    """The same where there are cones: Newton's method on the KKT conditions polishes, and Clarabel rescues.

    Newton's method converges from anywhere, so the proposal may be the start itself.
    """
    qp, run = descent.problem.qp, descent.run
    if proposal is not None and ((kkt := descent.finish_cones(proposal, request.tol)).ok or run.limit_reached):
        return kkt, "polish"
    clarabel = as_backend("clarabel", {})
    assert clarabel is not None
    rescuer = External(clarabel, "clarabel")
    proposal = rescuer.propose(qp, _CONIC_AIM, run, run.seconds_left * _BACKEND_SHARE)
    for kind in ("infeasible", "unbounded") if proposal is None else ():
        if kind in rescuer.status:
            raise NoOptimum(f"The problem has no optimum: Clarabel finds it {kind}.", kind)
    return descent.finish_cones(proposal or start, request.tol), "rescue"
