"""Any QP solver that cvxpy can reach, as a backend. Solvers differ only in a table row."""

import math
from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers import defines

from ...problem.declare import declare
from ...problem.qp import QP
from ...support.errors import InputError
from ..backend import Proposal


@dataclass(frozen=True)
class Dialect:
    """A solver's names for its options, the limit that keeps it from hanging, and its package."""

    package: str
    tolerances: tuple[str, ...] = ()
    iterations: str | None = None
    patience: int = 0
    seconds: str | None = None
    defaults: dict[str, Any] = field(default_factory=dict)


DIALECTS = {
    "OSQP": Dialect("osqp", ("eps_abs", "eps_rel"), "max_iter", 4000, "time_limit"),
    "CLARABEL": Dialect("clarabel", ("tol_feas", "tol_gap_abs", "tol_gap_rel"), "max_iter", 200, "time_limit"),
    "SCS": Dialect("scs", ("eps_abs", "eps_rel"), "max_iters", 4000, "time_limit_secs"),
    # By default HiGHS adds 1e-7 to the Hessian's diagonal, which is a different problem at large C.
    "HIGHS": Dialect("highspy", (), "qp_iteration_limit", 20_000, "time_limit", {"qp_regularization_value": 0.0}),
    "PIQP": Dialect("piqp", ("eps_abs", "eps_duality_gap_abs"), "max_iter", 250),
    "PROXQP": Dialect("proxsuite", ("eps_abs",), "max_iter", 100, defaults={"max_iter_in": 100}),
    "DAQP": Dialect("daqp", (), "iter_limit", 10_000),
    "CVXOPT": Dialect("cvxopt", (), "max_iters", 100),
    "ECOS": Dialect("ecos"),
    "GUROBI": Dialect("gurobipy", seconds="TimeLimit"),
    "MOSEK": Dialect("Mosek"),
    "CPLEX": Dialect("cplex"),
    "XPRESS": Dialect("xpress"),
    "COPT": Dialect("coptpy"),
}
_FIRST_ORDER = {"OSQP", "SCS"}  # each digit costs them many iterations, and the polish supplies the last ones


def installed() -> list[str]:
    """The installed cvxpy solvers that take a quadratic objective, OSQP first."""
    names = [
        name
        for name in defines.INSTALLED_SOLVERS
        if name in defines.SOLVER_MAP_QP
        or cp.SOC in getattr(defines.SOLVER_MAP_CONIC.get(name), "SUPPORTED_CONSTRAINTS", ())
    ]
    return [name.lower() for name in [*(n for n in DIALECTS if n in names), *(n for n in names if n not in DIALECTS)]]


class CvxpyBackend:
    """A cvxpy solver by name. `options` go to it as they are, and override svmqp's settings."""

    def __init__(self, name: str, options: dict[str, Any] | None = None) -> None:
        self.name, self.options = name.lower(), dict(options or {})
        self.key = name.upper()
        self.dialect = DIALECTS.get(self.key, Dialect(self.name))
        if self.name not in installed():
            choices = ", ".join(["auto", "smo", *installed()])
            if self.key in DIALECTS or self.key in defines.SOLVER_MAP_QP:
                raise InputError(
                    f"The solver {self.name} is not installed; run `pip install {self.dialect.package}`, "
                    f"or choose from {choices}."
                )
            raise InputError(f"There is no QP solver named {name!r}; choose from {choices}.")
        if self.options:
            self._check_options()

    def _check_options(self) -> None:
        """A misspelt option must be an error; in the real solve it would pass for a failure and be rescued."""
        x = cp.Variable(2)
        trial = cp.Problem(cp.Minimize(cp.sum_squares(x)), [cp.sum(x) == 1, x >= 0])
        try:
            self._call(trial, self.options | {"verbose": False})
        except Exception as error:
            raise InputError(
                f"{self.name} rejects the options {self.options} ({type(error).__name__}: {error}); "
                "see its documentation for their names."
            ) from error

    def solve(self, qp: QP, tol: float, time_limit: float, max_iter: int | None) -> Proposal:
        if time_limit <= 0:
            return Proposal(None, "time_limit")
        declared = declare(qp)
        status, iterations = self.run(declared.problem, tol, time_limit, max_iter)
        beta = declared.alpha.value
        return Proposal(None if beta is None else np.array(beta, dtype=float), status, iterations)

    def run(self, problem: cp.Problem, tol: float, time_limit: float, max_iter: int | None) -> tuple[str, int]:
        """Solve a problem, leaving the values in its variables. Returns the status and the iterations."""
        dialect = self.dialect
        tol = max(tol, 1e-5) if self.key in _FIRST_ORDER else min(max(tol, 1e-10), 1e-8)
        settings = dict.fromkeys(dialect.tolerances, tol) | dialect.defaults
        if dialect.iterations:
            settings[dialect.iterations] = dialect.patience if max_iter is None else max(1, min(max_iter, 2**31 - 1))
        if dialect.seconds and time_limit < math.inf:
            settings[dialect.seconds] = max(time_limit, 1e-3)
        solution = self._call(problem, settings | self.options)
        if solution.status in cp.settings.SOLUTION_PRESENT:
            problem.unpack(solution)
        return solution.status, int(solution.attr.get(cp.settings.NUM_ITERS) or 0)

    def _call(self, problem: cp.Problem, options: dict[str, Any]) -> Any:
        """`problem.solve`, step by step: that would warn about inaccuracy, which is the certificate's business."""
        options = dict(options)
        verbose = options.pop("verbose", False)
        data, chain, inverse = problem.get_problem_data(self.key, solver_opts=options)
        if self.key == "OSQP" and not data["n_eq"]:  # its polish prints to stdout if no constraint is active
            options.setdefault("polishing", False)
        raw = chain.solve_via_data(problem, data, False, verbose, options)
        # OSQP and SCS catch Ctrl-C themselves, and cvxpy would report it as a failure.
        status = raw.info.status if self.key == "OSQP" else raw["info"]["status"] if self.key == "SCS" else ""
        if "interrupt" in status:
            raise KeyboardInterrupt
        return chain.invert(raw, inverse)
