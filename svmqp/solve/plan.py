"""What the user asked for, and the one place that decides how a batch is solved."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ..compute import costs
from ..compute.spread import goes_to_joblib
from ..problem.qp import QP
from ..support.checks import as_number
from ..support.errors import InputError
from .backend import Backend
from .batch import Batch
from .run import Progress

SMALL = 1000
"""Points up to which a dual counts as one that people read and edit."""

TIGHT = 1e-6
EXACT = 1e-11
"""The violation that `exact=True` searches for."""

_SHARED_PROOF_FROM = 3  # problems of a chain


NATIVE = ("smo", "newton")
"""svmqp's own solvers, for QPs and for duals with cones."""


class Request:
    """The keywords of `solve`, checked. Any that svmqp does not know are the backend's options."""

    def __init__(
        self,
        solver: str | Backend = "auto",
        tol: float = 1e-8,
        *,
        time_limit: float | None = None,
        max_iter: float | None = None,
        callback: Callable[[Progress], object] | None = None,
        exact: bool = False,
        polish: bool = True,
        working_set: bool | None = None,
        options: Mapping[str, object] | None = None,
        **more_options: object,
    ) -> None:
        self.solver = solver.lower() if isinstance(solver, str) else solver
        self.tol = as_number(tol, "tol", above=0)
        self.aim = min(self.tol, EXACT) if exact else self.tol
        self.time_limit, self.max_iter = _limit(time_limit, "time_limit"), _limit(max_iter, "max_iter")
        self.callback, self.polish, self.working_set = callback, polish, working_set
        self.options = {**(options or {}), **more_options}

    @property
    def names_a_backend(self) -> bool:
        return not isinstance(self.solver, str) or self.solver not in ("auto", *NATIVE)

    @property
    def is_judged(self) -> bool:
        """Whether an answer that is not certified needs an error or a warning, as a backend's raw one does not."""
        return self.polish or self.solver in NATIVE


def _limit(value: float | None, name: str) -> float:
    return math.inf if value is None else as_number(value, name, at_least=0, at_most=math.inf)


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """How a batch is solved, and why by that solver."""

    request: Request
    solver: str
    reason: str
    backend: Backend | None
    """None for a native solver."""
    whole_up_to: float
    """The variables up to which the backend sees a problem whole. Of a larger one it sees blocks."""
    stacked: bool
    """Whether the small problems are solved together, in one compiled loop."""
    threaded: bool
    """Whether the others are solved side by side."""
    portable: bool
    """Whether they may go to joblib's other processes."""
    shared_proof: bool
    """Whether one pass over the kernel proves them all."""

    def __repr__(self) -> str:
        steps = [f"{self.solver}, because {self.reason}."]
        if self.backend is not None and 0 < self.whole_up_to < math.inf:
            steps.append(f"It sees up to {self.whole_up_to:,} variables whole, and blocks of more.")
        elif self.backend is not None:
            steps.append("It sees the whole problem." if self.whole_up_to else "It sees blocks.")
        if self.stacked:
            steps.append("Small problems are solved together, in one compiled loop.")
        if self.threaded:
            steps.append("Problems are solved side by side.")
        if self.shared_proof:
            steps.append("One pass over the kernel proves them all.")
        return " ".join(steps)


def plan(batch: Batch, request: Request) -> Plan:
    qp = batch.typical
    solver, reason = _choose(batch, qp, request) if request.solver == "auto" else (request.solver, "it was asked for")
    if qp.cones is not None and (solver == "smo" or not isinstance(solver, str) or request.working_set):
        raise InputError(
            f"This dual has {qp.cones.describe()}, so it is no QP and is solved whole by a conic solver; "
            "use solve() or solve('clarabel')."
        )
    if qp.cones is None and solver == "newton":
        raise InputError(
            "The newton solver is for duals with cones, and this one is a QP; use solve() or solve('smo')."
        )
    backend = as_backend(solver, request.options)
    whole = request.working_set is False or qp.cones is not None
    whole_up_to = math.inf if whole else 0 if request.working_set else costs.WHOLE_PROBLEM
    name = str(solver) if backend is None else str(getattr(backend, "name", type(backend).__name__))
    several = solver == "smo" and len(batch) > 1
    stacked = several and not (qp.gram.is_local and goes_to_joblib()) and bool(batch.stackable)
    large = several and len(batch) > 3 and qp.size * (1 + qp.gram.cost / 50) > costs.THREADED_VARIABLES
    threaded = large and not batch.chained and qp.gram.is_threadsafe
    shared_proof = several and batch.chained and _can_share_a_proof(batch, qp)
    return Plan(request, name, reason, backend, whole_up_to, stacked, threaded, qp.gram.is_local, shared_proof)


def _choose(batch: Batch, qp: QP, request: Request) -> tuple[str, str]:
    """The solver that "auto" stands for, and the reason."""
    if qp.cones is not None:
        # Where a cone holds ‖w‖, the Hessian has no kernel in it, and Newton's method is slow from a cold start.
        if qp.size > costs.SMALL_CONIC and qp.gram.diagonal.any() and request.polish and not request.options:
            return "newton", f"the dual has {qp.cones.describe()}, and is large for a general conic solver"
        return "clarabel", f"the dual has {qp.cones.describe()}"
    if len(batch) > 1 or batch.chained:
        return "smo", "a general solver would be set up anew for each of several problems"
    if not qp.gram.is_local:
        return "smo", "the rows are on Dask workers"
    if qp.size > SMALL and np.count_nonzero(np.bincount(qp.owner)) > SMALL:  # twins count once
        return "smo", f"past {SMALL:,} points the native solver is far faster than a general one"
    if batch.job(0).start is not None:
        return "smo", "a general solver would make no use of the start"
    if request.tol > TIGHT:
        return "smo", f"a tolerance looser than {TIGHT:g} asks for speed"
    return "osqp", "the dual is small and the tolerance tight, so it is solved as declared in cvxpy"


def as_backend(solver: str | Backend, options: Mapping[str, object]) -> Backend | None:
    """A cvxpy backend for a name, or None for a native solver. An object is its own backend."""
    if isinstance(solver, str) and solver not in NATIVE:
        from .inner.cvxpy_backend import CvxpyBackend

        return CvxpyBackend(solver, options)
    if options:
        names = ", ".join(options)
        if isinstance(solver, str):
            raise InputError(
                f"The {solver} solver takes no options, but got {names}; name the solver that they are for."
            )
        raise InputError(f"Options such as {names} go to named solvers; set them on your backend object.")
    if not isinstance(solver, str) and (isinstance(solver, type) or not callable(getattr(solver, "solve", None))):
        raise InputError(
            f"{solver!r} is not a solver; pass a name such as 'osqp' or 'smo', or an object with a "
            "method solve(qp) that returns beta."
        )
    return None if isinstance(solver, str) else solver


def _can_share_a_proof(batch: Batch, qp: QP) -> bool:
    """Whether that pays, the problems have one Hessian, and each is sure to have an optimum to start the next from."""
    problems = (batch.job(p).qp for p in range(len(batch)))
    alike = (each.gram is qp.gram and each.ridge is None and each.rows is None and each.is_bounded for each in problems)
    return len(batch) >= _SHARED_PROOF_FROM and qp.gram.n >= SMALL and all(alike)
