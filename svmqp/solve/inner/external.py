"""Runs a general QP backend: on the whole problem, or as the driver's inner solver."""

import inspect
import math
from typing import Any

import numpy as np

from ...kkt.balance import inexact_multipliers
from ...problem.qp import QP
from ...support.errors import InputError
from ..backend import Backend, Proposal, scaled
from ..feasible import feasible, snap
from ..run import Run

Array = np.ndarray

_PATIENCE = 20.0  # seconds for a block, for backends that can be told


class External:
    """A backend, with its failures turned into a status. `status` is its last claim."""

    size, usual, largest, holds_all_free = 200, 200, 800, False
    native, hessian = False, None

    def __init__(self, backend: Backend) -> None:
        if isinstance(backend, type) or not callable(getattr(backend, "solve", None)):
            raise InputError(
                f"{backend!r} is not a solver; pass a name such as 'osqp' or 'smo', or an object with a "
                "method solve(qp) that returns beta."
            )
        self.backend = backend
        self.name = str(getattr(backend, "name", type(backend).__name__))
        self.status, self.iterations = "not run", 0
        self._parameters = inspect.signature(backend.solve).parameters

    def propose(self, qp: QP, tol: float, run: Run, patience: float = math.inf) -> Array | None:
        """The backend's own β for the problem, which it is shown scaled."""
        problem, size, slope = scaled(qp)
        max_iter = None if run.max_iter == math.inf else run.allowed(math.inf)
        hints: dict[str, Any] = {
            "tol": tol / slope,
            "time_limit": min(run.seconds_left, patience),
            "max_iter": max_iter,
        }
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in self._parameters.values()):
            hints = {name: hint for name, hint in hints.items() if name in self._parameters}
        try:
            answer = self.backend.solve(problem, **hints)
            proposal = (
                answer
                if isinstance(answer, Proposal)
                else Proposal(answer, "no point" if answer is None else "optimal")
            )
            beta = None if proposal.beta is None else np.array(proposal.beta, dtype=float).reshape(qp.size)
        except InputError:
            raise
        except Exception as error:  # backends fail with SolverError, ValueError, TypeError and more
            proposal, beta = Proposal(None, f"raised {type(error).__name__}: {error}"), None
        self.status = proposal.status
        self.iterations += proposal.iterations
        run.iterations += max(proposal.iterations, 1)
        if beta is None or not np.abs(beta).max() < 1e100:
            return None
        return np.where(beta == problem.lower, qp.lower, np.where(beta == problem.upper, qp.upper, size * beta))

    def step(self, block: QP, tol: float, run: Run) -> Array | None:
        raw = self.propose(block, tol / 100, run, _PATIENCE)
        if raw is None:
            return None
        step = settle(block, raw)
        value = _objective(block, step)
        return step if value < 0 and not _falls_short(block, step, value) else None


def _falls_short(block: QP, step: Array, value: float) -> bool:
    """Whether ten times the step would be feasible and far better, as it never is for a block's optimum."""
    longer = 10 * step
    fits = ((longer > block.lower) | (step >= 0)).all() and ((longer < block.upper) | (step <= 0)).all()
    return bool(fits) and _objective(block, longer) < 5 * value


def settle(qp: QP, raw: Array) -> Array:
    """A backend's β, feasible and exactly on its bounds."""
    gradient = qp.curvature(raw) + qp.linear
    multipliers = inexact_multipliers(qp, raw, gradient)
    snapped, clipped = snap(qp, raw, qp.reduced(gradient, multipliers)), feasible(qp, raw)
    # Snapping a poor point can undo its progress; then it is only made feasible.
    before, after = _objective(qp, clipped), _objective(qp, snapped)
    return snapped if after <= before + 0.1 * abs(before) else clipped


def _objective(qp: QP, beta: Array) -> float:
    return qp.objective(beta, qp.curvature(beta) + qp.linear)
