"""One solver's way to the optimum, with no help from svmqp."""

import inspect
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..duals import Dual
from ..kkt import Certificate, certify
from ..solve import Backend, Job, Jobs, Request, Run, plan, solve_one
from ..solve.inner.external import External
from ..support.checks import as_number
from ..support.display import html_table
from .figures import WHOLE, figures, needs_blocks, one_dual

if TYPE_CHECKING:
    import pandas as pd


class Step(NamedTuple):
    """Where the solver stood after so many iterations, by the certificate of that iterate."""

    iterations: int
    seconds: float
    kkt: Certificate


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """`method` says how the steps were observed, and `status` is the solver's last claim."""

    solver: str
    method: str
    status: str
    steps: list[Step]

    def table(self) -> "pd.DataFrame":
        """A pandas DataFrame with each step's iterations, seconds, objective, violation, four residuals and gap."""
        import pandas as pd

        rows = [{"iterations": step.iterations, "seconds": step.seconds, **figures(step.kkt)} for step in self.steps]
        return pd.DataFrame(rows, columns=["iterations", "seconds", *figures(None)])

    @property
    def title(self) -> str:
        return f"{self.solver} alone ({self.status}), {self.method}"

    def __repr__(self) -> str:
        return f"{self.title}\n{self.table().to_string(index=False)}"

    def _repr_html_(self) -> str:
        table = self.table()
        return html_table(self.title, table.itertuples(index=False), table.columns)


def trace(
    dual: Dual,
    solver: str | Backend = "osqp",
    tol: float = 1e-8,
    *,
    points: int = 25,
    time_limit: float | None = 30.0,
    **keywords: object,
) -> Trace:
    """A solver's residual curves, with no polish and no rescue. The keywords are those of `solve`.

    A backend whose `solve` takes `report` gives a step for each iterate that it reports. Any other solver is run again
    with up to `points` rising limits on its iterations; `time_limit` covers each run.
    """
    dual, points = one_dual(dual, "trace"), int(as_number(points, "points", at_least=1))
    qp, blocks = dual.formulation.qp, needs_blocks(dual)
    settings = {"time_limit": time_limit, "working_set": blocks, **keywords, "polish": False}
    request = Request(solver, tol, **settings)  # type: ignore[arg-type]
    chosen = plan(Jobs([Job(qp)]), request)
    parameters = {} if chosen.backend is None else inspect.signature(chosen.backend.solve).parameters
    if chosen.backend is not None and "report" in parameters and not blocks:
        return _reported(External(chosen.backend, chosen.solver), dual, request)
    last = solve_one(qp, request).attempt
    can_stop = chosen.backend is None or "max_iter" in parameters or blocks
    limits = np.unique(np.geomspace(1, max(last.iterations, 1), points if can_stop else 1).round().astype(int))[:-1]
    attempts = [solve_one(qp, Request(solver, tol, **settings | {"max_iter": n})).attempt for n in limits]  # type: ignore[arg-type]
    steps = {each.iterations: Step(each.iterations, each.seconds, each.kkt) for each in [*attempts, last] if each.kkt}
    method = "run again with rising limits on its iterations" if can_stop else "at its end, since it takes no limit"
    if blocks and chosen.backend is not None:
        method += f"; it saw only blocks, since {qp.size:,} variables are more than {WHOLE:,}"
    return Trace(chosen.solver, method, last.status, [steps[count] for count in sorted(steps)])


def _reported(backend: External, dual: Dual, request: Request) -> Trace:
    qp, steps, run = dual.formulation.qp, list[Step](), Run(request.time_limit, request.max_iter)

    def record(beta: np.ndarray) -> None:
        seconds = run.seconds
        with run.paused():
            steps.append(Step(len(steps) + 1, seconds, certify(qp, beta, request.tol, foreign=True)))

    answer = backend.propose(qp, request.tol * qp.unit.guess, run, request.time_limit, record)
    if answer is not None and not (steps and np.array_equal(answer.beta, steps[-1].kkt.beta)):
        record(answer.beta)
    return Trace(backend.name, "as it reported its iterates", backend.status, steps)
