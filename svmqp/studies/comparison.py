"""Every solver on one dual, side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import TYPE_CHECKING

from ..duals import Dual, c_svc
from ..duals.solving import FormJob
from ..models.solution import Solution
from ..solve import Backend, Jobs, Request, plan, solve_batch
from ..support.display import html_table, text_table
from .figures import FIGURES, WHOLE, figures, needs_blocks, one_dual

if TYPE_CHECKING:
    import pandas as pd

Cell = str | float | int | bool | None

_HEADINGS = ("objective", "violation", "station.", "primal", "dual", "compl.", "gap")


@dataclass(frozen=True, eq=False)
class Trial:
    """One solver's `solution`, or the `error` that it ended in."""

    solver: str
    seconds: float
    solution: Solution | None = None
    error: str = ""

    @property
    def ok(self) -> bool:
        return self.solution is not None and self.solution.kkt.ok

    def record(self) -> dict[str, Cell]:
        """Plain values by name. Those that start with "raw_" are from before the polish; None is unknown."""
        solution = self.solution
        attempt = None if solution is None else solution.attempt
        record: dict[str, Cell] = {"solver": self.solver, "status": attempt.status if attempt else "failed"}
        record |= {"saw": None if attempt is None else "blocks" if attempt.blocks else "whole"}
        record |= {"seconds": self.seconds, "raw_seconds": None if attempt is None else attempt.seconds}
        record |= {name: getattr(attempt, name, None) for name in ("iterations", "finished_by")}
        record |= {f"raw_{name}": value for name, value in figures(attempt.kkt if attempt else None).items()}
        record |= figures(solution.kkt if solution else None)
        record |= {
            "n_support": len(solution.support) if solution else None,
            "intercept": getattr(solution, "intercept", None),
        }
        return record | {"ok": self.ok, "error": self.error}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """A `Trial` for each solver. Index it by position or by the solver's name."""

    trials: list[Trial]

    def __iter__(self) -> Iterator[Trial]:
        return iter(self.trials)

    def __len__(self) -> int:
        return len(self.trials)

    def __getitem__(self, key: int | str) -> Trial:
        return {trial.solver: trial for trial in self}[key] if isinstance(key, str) else self.trials[key]

    def table(self) -> "pd.DataFrame":
        """A pandas DataFrame with each trial's `record`."""
        import pandas as pd

        return pd.DataFrame([trial.record() for trial in self])

    def sections(self) -> dict[str, list[list[str]]]:
        """The comparison as three small tables of text by their titles, each with a row of headings."""
        records = [trial.record() for trial in self]

        def section(keys: Sequence[str], headings: Sequence[str]) -> list[list[str]]:
            return [
                ["solver", *headings],
                *([str(row["solver"]), *(_cell(key, row[key]) for key in keys)] for row in records),
            ]

        keys = ("saw", "status", "seconds", "iterations", "finished_by", "n_support", "intercept", "ok")
        return {
            "Results": section(
                keys, ("saw", "claimed", "seconds", "iterations", "finished by", "SVs", "b*", "certified")
            ),
            "KKT residuals before the polish": section([f"raw_{name}" for name in FIGURES], _HEADINGS),
            "KKT residuals after the polish": section(FIGURES, _HEADINGS),
        }

    @property
    def notes(self) -> list[str]:
        """Why some solvers did not see the whole problem, and each error."""
        blocks = [trial.solution.kkt.qp.size for trial in self if trial.solution and trial.solution.attempt.blocks]
        notes = [f"{trial.solver}: {trial.error}" for trial in self if trial.error]
        if blocks:
            notes.append(
                f"The whole problem does not fit a general solver ({blocks[0]:,} variables, against {WHOLE:,}), so "
                "these saw only blocks of it. Their figures before the polish are those at which they handed over."
            )
        return notes

    def __repr__(self) -> str:
        tables = [f"{title}\n{text_table(rows)}" for title, rows in self.sections().items()]
        return "\n\n".join([*tables, *self.notes])

    def _repr_html_(self) -> str:
        tables = "".join(html_table(title, rows[1:], rows[0]) for title, rows in self.sections().items())
        return tables + html_table("Notes", [[note] for note in self.notes]) if self.notes else tables


def _cell(key: str, value: Cell) -> str:
    if isinstance(value, bool):
        return "yes" if value else "NO"
    if isinstance(value, float):
        return format(
            value, {"objective": ".10g", "raw_objective": ".10g", "intercept": ".7g", "seconds": ".3f"}.get(key, ".1e")
        )
    return "-" if value is None else str(value).split(":")[0]


def compare(
    dual: Dual, solvers: str | Sequence[str | Backend] | None = None, tol: float = 1e-8, time_limit: float | None = 30.0
) -> Comparison:
    """Solve with every installed solver, or with the given names and backends, each under the time limit.

    Each works alone on the whole problem before svmqp polishes its answer, unless that is too large for it.
    """
    from ..solve.inner.cvxpy_backend import installed

    dual = one_dual(dual, "compare")
    everything = installed(conic=True) if dual.formulation.qp.cones is not None else [*installed(), "smo"]
    requests = [
        Request(solver, tol, time_limit=time_limit, working_set=needs_blocks(dual))
        for solver in ([solvers] if isinstance(solvers, str) else solvers or everything)
    ]
    c_svc([[0.0], [1.0]], [0, 1]).solve("osqp")  # loading code is no solver's time
    return Comparison([_try(dual, request) for request in requests])


def _try(dual: Dual, request: Request) -> Trial:
    solver, began = request.solver, perf_counter()
    name = solver if isinstance(solver, str) else getattr(solver, "name", type(solver).__name__)
    try:  # no warning is given of a stop, since the table says so
        batch = Jobs([FormJob(dual.formulation)])
        solution = Solution(dual, solve_batch(batch, plan(batch, request))[0])
    except Exception as error:  # one solver's failure is a row
        return Trial(name, perf_counter() - began, error=str(error) or type(error).__name__)
    return Trial(name, perf_counter() - began, solution)
