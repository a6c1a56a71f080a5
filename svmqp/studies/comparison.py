"""Every solver on one dual, side by side."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from ..duals import Dual, c_svc
from ..kkt import Certificate
from ..kkt.certificate import RESIDUALS
from ..models.solution import Solution
from ..support.checks import as_number
from ..support.display import html_table
from ..support.errors import InputError, NotCertifiedWarning

_FIGURES = ("objective", "violation", *RESIDUALS, "gap")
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

    def record(self) -> dict[str, Any]:
        """Plain values by name. Those that start with "raw_" are from before the polish; None is unknown."""
        solution = self.solution
        attempt = solution and solution.attempt
        record = {"solver": self.solver, "status": attempt.status if attempt else "failed", "seconds": self.seconds}
        record |= {name: getattr(attempt, name, None) for name in ("iterations", "finished_by")}
        record |= {f"raw_{name}": value for name, value in _figures(attempt.kkt if attempt else None).items()}
        record |= _figures(solution.kkt if solution else None)
        record |= {
            "n_support": len(solution.support) if solution else None,
            "intercept": getattr(solution, "intercept", None),
        }
        return record | {"ok": self.ok, "error": self.error}


def _figures(kkt: Certificate | None) -> dict[str, float | None]:
    if kkt is None:
        return dict.fromkeys(_FIGURES)
    return {"objective": kkt.objective, "violation": kkt.violation, **kkt.worst(), "gap": kkt.gap}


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

    def table(self) -> Any:
        """A pandas DataFrame with each trial's `record`."""
        import pandas as pd

        return pd.DataFrame([trial.record() for trial in self])

    def sections(self) -> dict[str, list[list[str]]]:
        """The comparison as three small tables of text by their titles, each with a row of headings."""
        records = [trial.record() for trial in self]

        def section(keys: Sequence[str], headings: Sequence[str]) -> list[list[str]]:
            return [
                ["solver", *headings],
                *([row["solver"], *(_cell(key, row[key]) for key in keys)] for row in records),
            ]

        keys = ("status", "seconds", "iterations", "finished_by", "n_support", "intercept", "ok")
        return {
            "Results": section(keys, ("claimed", "seconds", "iterations", "finished by", "SVs", "b*", "certified")),
            "KKT residuals before the polish": section([f"raw_{name}" for name in _FIGURES], _HEADINGS),
            "KKT residuals after the polish": section(_FIGURES, _HEADINGS),
        }

    def __repr__(self) -> str:
        blocks = []
        for title, rows in self.sections().items():
            widths = [max(map(len, column)) for column in zip(*rows)]
            lines = [
                "  ".join(cell.rjust(w) if at else cell.ljust(w) for at, (cell, w) in enumerate(zip(row, widths)))
                for row in rows
            ]
            blocks.append("\n".join([title, *lines]))
        return "\n\n".join([*blocks, *(f"{trial.solver}: {trial.error}" for trial in self if trial.error)])

    def _repr_html_(self) -> str:
        tables = "".join(html_table(title, rows[1:], rows[0]) for title, rows in self.sections().items())
        errors = [(trial.solver, trial.error) for trial in self if trial.error]
        return tables + html_table("Errors", errors) if errors else tables


def _cell(key: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "NO"
    if isinstance(value, float):
        return format(
            value, {"objective": ".10g", "raw_objective": ".10g", "intercept": ".7g", "seconds": ".3f"}.get(key, ".1e")
        )
    return "-" if value is None else str(value).split(":")[0]


def compare(
    dual: Dual, solvers: Sequence[Any] | None = None, tol: float = 1e-8, time_limit: float | None = 30.0
) -> Comparison:
    """Solve with every installed solver, or with the given names and backends, each under the time limit."""
    from ..solve.inner.cvxpy_backend import installed

    if not isinstance(dual, Dual):
        raise InputError("compare takes one dual; of a multiclass problem, pass one of its `duals`.")
    as_number(tol, "tol", above=0)
    if time_limit is not None:
        as_number(time_limit, "time_limit", at_least=0, at_most=float("inf"))
    _try(c_svc([[0.0], [1.0]], [0, 1]), "osqp", tol, None)  # loading compiled code is no solver's time
    everything = installed() + ["smo"] * (not dual.is_edited)
    return Comparison(
        [
            _try(dual, solver, tol, time_limit)
            for solver in ([solvers] if isinstance(solvers, str) else solvers or everything)
        ]
    )


def _try(dual: Dual, solver: Any, tol: float, time_limit: float | None) -> Trial:
    name, began = (
        solver if isinstance(solver, str) else getattr(solver, "name", type(solver).__name__),
        perf_counter(),
    )
    try:
        with warnings.catch_warnings(action="ignore", category=NotCertifiedWarning):  # the table says so
            solution = dual.solve(solver, tol, time_limit=time_limit)
    except Exception as error:  # one solver's failure is a row
        return Trial(name, perf_counter() - began, error=str(error) or type(error).__name__)
    return Trial(name, perf_counter() - began, solution)
