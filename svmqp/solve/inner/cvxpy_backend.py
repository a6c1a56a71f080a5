"""Any QP solver that cvxpy can reach, as a backend. Solvers differ only in a table row."""

import math
import os
import signal
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solution import Solution
from cvxpy.reductions.solvers import defines

from ...compute import costs
from ...problem.declare import declare
from ...problem.qp import QP
from ...support.errors import InputError
from ..backend import Proposal


@dataclass(frozen=True)
class Dialect:
    """A solver's package, its names for its options, and the `patience` in iterations that keeps it from hanging."""

    package: str
    tolerances: tuple[str, ...] = ()
    iterations: str | None = None
    patience: int = 0
    seconds: str | None = None
    defaults: Mapping[str, object] = field(default_factory=dict)
    only: str | None = None
    """The options that reach it, where it or cvxpy drops any other in silence."""


DIALECTS = {
    "OSQP": Dialect("osqp", ("eps_abs", "eps_rel"), "max_iter", 4000, "time_limit"),
    "CLARABEL": Dialect("clarabel", ("tol_feas", "tol_gap_abs", "tol_gap_rel"), "max_iter", 200, "time_limit"),
    "SCS": Dialect("scs", ("eps_abs", "eps_rel"), "max_iters", 4000, "time_limit_secs"),
    # By default HiGHS adds 1e-7 to the Hessian's diagonal, which is a different problem at large C.
    "HIGHS": Dialect("highspy", (), "qp_iteration_limit", 20_000, "time_limit", {"qp_regularization_value": 0.0}),
    "PIQP": Dialect("piqp", ("eps_abs", "eps_duality_gap_abs"), "max_iter", 250),
    "PROXQP": Dialect(
        "proxsuite", ("eps_abs",), "max_iter", 100, only="backend eps_abs eps_rel max_iter rho mu_eq mu_in"
    ),
    "DAQP": Dialect(
        "daqp",
        iterations="iter_limit",
        patience=10_000,
        only="primal_tol dual_tol zero_tol pivot_tol progress_tol cycle_tol iter_limit fval_bound eps_prox eta_prox",
    ),
    "CVXOPT": Dialect("cvxopt", (), "max_iters", 100, only="max_iters abstol reltol feastol refinement kktsolver"),
    "QOCO": Dialect(
        "qoco",
        ("abstol", "reltol"),
        "max_iters",
        200,
        only="abstol abstol_inacc reltol reltol_inacc max_iters max_ir_iters ir_tol ruiz_iters algebra "
        "kkt_dynamic_reg kkt_static_reg_A kkt_static_reg_G kkt_static_reg_P",
    ),
    "ECOS": Dialect("ecos", ("abstol", "reltol", "feastol"), "max_iters", 100),
    "GUROBI": Dialect("gurobipy", seconds="TimeLimit"),
    "MOSEK": Dialect("Mosek"),
    "CPLEX": Dialect("cplex"),
    "XPRESS": Dialect("xpress"),
    "COPT": Dialect("coptpy"),
}
_OSQP_TIME_LIMIT = 8  # its code for that status
_FIRST_ORDER = {"OSQP", "SCS"}  # each digit costs them many iterations, and the polish supplies the last ones

# Those two also swap the process's Ctrl-C handler for their own while they run. Two at once would never swap it back.
_takes_ctrl_c = threading.Lock()


def _unlock_in_child() -> None:
    global _takes_ctrl_c
    _takes_ctrl_c = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_in_child)


def installed(conic: bool = False) -> list[str]:
    """The installed cvxpy solvers that take a quadratic objective or, if `conic`, cones too. OSQP comes first."""
    names = [
        name
        for name in defines.INSTALLED_SOLVERS
        if (name in defines.SOLVER_MAP_QP and not conic)
        or cp.SOC in getattr(defines.SOLVER_MAP_CONIC.get(name), "SUPPORTED_CONSTRAINTS", ())
    ]
    names = [name for name in names if name != "ECOS_BB"]  # it is ECOS, for integer variables
    return [name.lower() for name in [*(n for n in DIALECTS if n in names), *(n for n in names if n not in DIALECTS)]]


class CvxpyBackend:
    """A cvxpy solver by name. `options` go to it as they are, and override svmqp's settings."""

    def __init__(self, name: str, options: Mapping[str, object] | None = None) -> None:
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
        if (only := self.dialect.only) and (unknown := self.options.keys() - {"verbose", *only.split()}):
            raise InputError(
                f"cvxpy would not pass {', '.join(sorted(unknown))} on to {self.name}; "
                f"it passes {', '.join(only.split())}."
            )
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
        if max_iter is not None and self.dialect.iterations is None:
            raise InputError(f"svmqp cannot pass max_iter on to {self.name}; use that solver's own option for it.")
        if time_limit <= 0:
            return Proposal(None, "time_limit")
        # Neither cvxpy nor a factorisation looks at the clock, and some solvers never do.
        blind = qp.size**3 * costs.BACKEND_SECONDS_PER_CUBE + qp.size**2 * costs.BACKEND_SECONDS_PER_ENTRY
        if blind > costs.PROCESS_SECONDS / 4 and blind * (1 if self.dialect.seconds else 20) > time_limit / 10:
            return self._solve_in_a_process(qp, tol, time_limit, max_iter)
        return self._solve(qp, tol, time_limit, max_iter)

    def _solve_in_a_process(self, qp: QP, tol: float, time_limit: float, max_iter: int | None) -> Proposal:
        """A process can be ended on time, whatever it is doing."""
        from joblib.externals import loky

        executor = loky.ProcessPoolExecutor(1)
        try:
            own_limit = max(0.8 * time_limit - costs.PROCESS_SECONDS, 1e-3)
            return executor.submit(self._solve, qp, tol, own_limit, max_iter).result(time_limit)
        except TimeoutError:
            return Proposal(None, "time_limit")
        finally:
            executor.shutdown(kill_workers=True)

    def _solve(self, qp: QP, tol: float, time_limit: float, max_iter: int | None) -> Proposal:
        dialect, declared = self.dialect, declare(qp)
        tol = max(tol, 1e-5) if self.key in _FIRST_ORDER else min(max(tol, 1e-10), 1e-8)
        settings: dict[str, object] = {**dict.fromkeys(dialect.tolerances, tol), **dialect.defaults}
        if dialect.iterations:
            settings[dialect.iterations] = dialect.patience if max_iter is None else max(1, min(max_iter, 2**31 - 1))
        if dialect.seconds and time_limit < math.inf:
            settings[dialect.seconds] = max(time_limit, 1e-3)
        solution = self._call(declared.problem, settings | self.options)
        iterations = int(solution.attr.get(cp.settings.NUM_ITERS) or 0)
        if solution.status not in cp.settings.SOLUTION_PRESENT:
            return Proposal(None, solution.status, iterations)
        declared.problem.unpack(solution)
        return Proposal(np.array(declared.alpha.value), solution.status, iterations, declared.multipliers())

    def _call(self, problem: cp.Problem, options: Mapping[str, object]) -> Solution:
        """`problem.solve`, step by step: that would warn about inaccuracy, which is the certificate's business."""
        options = dict(options)
        verbose = options.pop("verbose", False)
        data, chain, inverse = problem.get_problem_data(self.key, solver_opts=options)
        if self.key == "OSQP" and not data["n_eq"]:  # its polish prints to stdout if no constraint is active
            options.setdefault("polishing", False)
        with _takes_ctrl_c if self.key in _FIRST_ORDER else nullcontext():
            raw = chain.solve_via_data(problem, data, False, verbose, options)
        # cvxpy would report the Ctrl-C that they caught as a failure. It was meant for the main thread.
        status = raw.info.status if self.key == "OSQP" else raw["info"]["status"] if self.key == "SCS" else ""
        if "interrupt" in status:
            if threading.current_thread() is not threading.main_thread():
                signal.raise_signal(signal.SIGINT)
            raise KeyboardInterrupt
        if status == "maximum iterations reached":  # older cvxpy keeps OSQP's iterate only at the time limit
            raw.info.status_val = _OSQP_TIME_LIMIT
        return chain.invert(raw, inverse)
