"""Takes any solver to a certificate: propose, then polish, or rescue if the proposal is no use."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..kkt import Certificate, certify
from ..problem.qp import QP
from ..support.errors import InputError
from .descent import prove, search, search_on
from .driver import Driver
from .feasible import feasible, tidy
from .inner.external import External, settle
from .inner.native import Polish, Smo
from .presolve import Presolved, presolve
from .run import Progress, Run

Array = np.ndarray

ONE_SHOT = 500
"""Variables up to which a backend sees the whole problem; past that, blocks are clearly faster."""

_HANDOVER = 1e-2  # the violation at which a backend's blocks give way to the polish
_USABLE = 0.05  # the duality gap or violation up to which a proposal is polished rather than rescued


@dataclass(frozen=True, eq=False)
class Attempt:
    """What the chosen solver did by itself, and what finished the job.

    `kkt` certifies its own answer, and is None if it gave none. `finished_by` is the solver's name,
    "polish", or "rescue" if the native solver had to take over. `blocks` is 0 for a one-shot solve.
    """

    status: str
    iterations: int
    seconds: float
    kkt: Certificate | None
    finished_by: str
    blocks: int = 0

    @property
    def rescued(self) -> bool:
        return self.finished_by == "rescue"


@dataclass(frozen=True, eq=False)
class Outcome:
    """The final certificate, which holds β, and how it came about."""

    solver: str
    kkt: Certificate
    attempt: Attempt
    history: list[Progress]

    @classmethod
    def native(cls, kkt: Certificate, history: list[Progress], limit: str | None = None) -> "Outcome":
        """The native solver's, whose `history` ends with this certificate."""
        status, last = "optimal" if kkt.ok else limit or "stalled", history[-1]
        return cls("smo", kkt, Attempt(status, last.iterations, last.seconds, kkt, "smo"), history)


def solve_qp(
    qp: QP,
    solver: Any,
    tol: float,
    run: Run,
    start: Array | None = None,
    polish: bool = True,
    working_set: bool | None = None,
    options: dict[str, Any] | None = None,
    curvature: Array | None = None,
    aim: float | None = None,
) -> Outcome:
    """Solve with "smo", a cvxpy solver's name or a `Backend`. The caller judges the certificate.

    For "smo", `curvature` is the known Hessian times a feasible `start`. `aim` is a violation to
    search for that is tighter than the one to prove.
    """
    problem, aim = presolve(qp), min(tol, aim or tol)
    beta = _start(problem, start)
    if isinstance(solver, str) and solver.lower() == "smo":
        if options:
            raise InputError(
                f"The smo solver takes no options, but got {', '.join(options)}; name the solver that they are for."
            )
        beta = search(problem, beta, Smo(), aim, run, None if curvature is None else curvature[problem.first])
        kkt = prove(problem, beta, Smo(), tol, run)
        return Outcome.native(kkt, run.history, run.limit_reached)
    backend = External(as_backend(solver, options))
    if working_set is None:
        working_set = problem.qp.size > ONE_SHOT
    return Outcome(backend.name, *_solve_with(backend, problem, beta, tol, aim, run, polish, working_set), run.history)


def draft(qp: QP, aim: float, run: Run, start: Array | None, curvature: Array | None) -> Certificate:
    """The native solver's β, unproved. The figures rest on its running gradient, and serve only to start another."""
    problem = presolve(qp)
    known = None if curvature is None else curvature[problem.first]
    beta, found = search_on(problem, _start(problem, start), Smo(), aim, run, known, carried=True)
    return certify(qp, problem.unfold(tidy(problem.qp, beta, aim)), np.inf, curvature=problem.repeated(found))


def as_backend(solver: Any, options: dict[str, Any] | None) -> Any:
    """A cvxpy backend for a name; an object is its own backend."""
    if isinstance(solver, str):
        from .inner.cvxpy_backend import CvxpyBackend

        return CvxpyBackend(solver, options)
    if options:
        raise InputError(f"Options such as {', '.join(options)} go to named solvers; set them on your backend object.")
    return solver


def _start(problem: Presolved, start: Array | None) -> Array:
    return feasible(problem.qp, None if start is None else problem.fold(start))


def _solve_with(
    backend: External,
    problem: Presolved,
    beta: Array,
    tol: float,
    aim: float,
    run: Run,
    polish: bool,
    working_set: bool,
) -> tuple[Certificate, Attempt]:
    qp, began = problem.qp, run.seconds
    raw: Array | None
    if working_set:
        raw, gradient = beta.copy(), qp.curvature(beta) + qp.linear
        driver = Driver(backend, max(tol, _HANDOVER) if polish else tol, run, qp.objective(beta, gradient))
        driver.descend(qp, raw, gradient, problem.unfold)
    else:
        raw = backend.propose(qp, tol * (qp.unit[0, 0] or 1e-2), run)
    seconds, blocks = run.seconds - began, len(run.history)
    own = None if raw is None else certify(problem.original, problem.unfold(raw), tol, foreign=not working_set)
    attempt = Attempt(backend.status, backend.iterations, seconds, own, backend.name, blocks)
    if own is not None:
        run.report(backend.name, own.objective, own.violation, qp.size)
    if not polish:
        return own or certify(problem.original, problem.unfold(beta), tol), attempt
    if raw is not None and own is not None:
        settled = raw if working_set else settle(qp, raw)
        start, found = certify(qp, beta, tol), own if working_set else certify(qp, settled, tol)
        if found.objective <= start.objective:
            beta = settled
            if min(found.gap, found.violation, own.gap) <= _USABLE:
                kkt = prove(problem, search(problem, beta, Polish(), aim, run), Polish(), tol, run)
                if kkt.ok or run.limit_reached:
                    unchanged = own.ok and np.array_equal(kkt.beta, own.beta)
                    return kkt, attempt if unchanged else replace(attempt, finished_by="polish")
    finished_by = backend.name if run.limit_reached else "rescue"
    kkt = prove(problem, search(problem, beta, Smo(), aim, run), Smo(), tol, run)
    return kkt, replace(attempt, finished_by=finished_by)
