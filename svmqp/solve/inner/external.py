"""Runs a general QP backend: on the whole problem, or as the driver's inner solver."""

import inspect
import math
from collections.abc import Callable

import numpy as np

from ...kkt.balance import fitted_multipliers
from ...problem.qp import QP
from ...support.errors import InputError
from ..backend import Backend, Proposal, scaled
from ..feasible import feasible, snap
from ..outcome import Iterate
from ..run import Run
from ..select import BlockSizes

Array = np.ndarray

_PATIENCE = 20.0  # seconds for a block, for backends that can be told
_UNFINISHED = 5  # a block on which the backend ran out of iterations counts as this many


class External:
    """A backend, with its failures turned into a status. `status` is its last claim."""

    native = False
    hessian: Array | None = None
    sizes = BlockSizes(least=200, usual=200, largest=800)

    def __init__(self, backend: Backend, name: str) -> None:
        self.backend, self.name = backend, name
        self.status, self.iterations, self.blocks, self.largest_seen = "not run", 0, 0, 0
        self._allowance = math.inf

    def hand_over_if_slow(self, variables: float) -> None:
        """Allow several times the blocks that so many variables usually take. A block counts by its entries."""
        self._allowance = (40 + variables / 10) * self.sizes.usual**2

    def propose(
        self, qp: QP, tol: float, run: Run, seconds: float, report: Callable[[Array], None] | None = None
    ) -> Iterate | None:
        """The backend's own β for the problem, which it is shown scaled. `report` gets the iterates that it reports."""
        problem, size, slope = scaled(qp)
        lower, upper = problem.lower.copy(), problem.upper.copy()

        def unscaled(point: Array) -> Array:
            beta = np.array(point, dtype=float).reshape(qp.size)
            return np.where(beta == lower, qp.lower, np.where(beta == upper, qp.upper, size * beta))

        max_iter = None if run.max_iter == math.inf else run.allowed(math.inf)
        hints: dict[str, object] = {"tol": tol / slope, "time_limit": seconds, "max_iter": max_iter}
        parameters = inspect.signature(self.backend.solve).parameters
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            hints = {name: hint for name, hint in hints.items() if name in parameters}
        if "report" in parameters:
            hints["report"] = lambda point: None if report is None else report(unscaled(point))
        try:
            answer = self.backend.solve(problem, **hints)  # type: ignore[arg-type]
            proposal = answer if isinstance(answer, Proposal) else Proposal(answer)
            beta = None if proposal.beta is None else unscaled(proposal.beta)
            given = proposal.multipliers
            multipliers = None if given is None else slope * np.array(given, dtype=float).reshape(len(qp.totals))
        except InputError:
            raise
        except Exception as error:  # backends fail with SolverError, ValueError, TypeError and more
            proposal, beta, multipliers = Proposal(None, f"raised {type(error).__name__}: {error}"), None, None
        self.status, self.iterations = proposal.status, self.iterations + proposal.iterations
        run.iterations += max(proposal.iterations, 1)
        if beta is None or not np.abs(beta).max() < 1e100 * size:
            return None
        return Iterate(beta, multipliers if multipliers is None or np.isfinite(multipliers).all() else None)

    def step(self, block: QP, tol: float, run: Run) -> Array | None:
        if self._allowance <= 0:
            return None
        raw = self.propose(block, tol / 100, run, min(run.seconds_left, _PATIENCE))
        self.blocks, self.largest_seen = self.blocks + 1, max(self.largest_seen, block.size)
        unfinished = self.status in ("user_limit", "optimal_inaccurate")
        self._allowance -= max(block.size, self.sizes.usual) ** 2 * (_UNFINISHED if unfinished else 1)
        if raw is None:
            return None
        step = settle(block, raw.beta)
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
    multipliers = fitted_multipliers(qp, raw, gradient)
    snapped, clipped = snap(qp, raw, qp.reduced(gradient, multipliers)), feasible(qp, raw)
    # Snapping a poor point can undo its progress; then it is only made feasible.
    before, after = _objective(qp, clipped), _objective(qp, snapped)
    return snapped if after <= before + 0.1 * abs(before) else clipped


def _objective(qp: QP, beta: Array) -> float:
    return qp.objective(beta, qp.curvature(beta) + qp.linear) - qp.constant
