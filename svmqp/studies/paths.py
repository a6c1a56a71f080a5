"""A sequence of C or ν, solved with warm starts and shared kernel work."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..compute.spread import spread
from ..duals import Dual
from ..duals.dual import unhindered_aim
from ..duals.warm import warm_start
from ..kkt import Certificate, certify
from ..models.solution import Solution
from ..solve import Outcome, Run, draft
from ..support.checks import as_array, as_number
from ..support.display import html_table
from ..support.errors import InputError

_MANY, _LARGE = 3, 1000  # values and points from which proving a path's solutions together pays


@dataclass(frozen=True, eq=False, repr=False)
class Path(Sequence[Any]):
    """The certified solution for each of `values`, in their order."""

    parameter: str
    values: np.ndarray
    solutions: list[Any]

    def __getitem__(self, index: Any) -> Any:
        return self.solutions[index]

    def __len__(self) -> int:
        return len(self.solutions)

    def table(self) -> Any:
        """A pandas DataFrame with a row for each value."""
        import pandas as pd

        rows = [
            {self.parameter: value, "n_support": len(each.support)}
            | {name: getattr(each, name) for name in ("objective", "intercept", "margin") if hasattr(each, name)}
            | {"violation": each.kkt.violation, "ok": each.kkt.ok}
            for value, each in zip(self.values, self)
        ]
        return pd.DataFrame(rows)

    def __repr__(self) -> str:
        return str(self.table().to_string(index=False))

    def _repr_html_(self) -> str:
        table = self.table()
        return html_table(f"Path in {self.parameter}", table.itertuples(index=False), table.columns)


def path(dual: Any, C: Any = None, *, nu: Any = None, solver: Any = "auto", tol: float = 1e-8, **options: Any) -> Path:
    """Solve a dual, or a multiclass one, at each C or at each ν. `options` go to `solve`.

    "auto" takes the native solver here unless the dual is edited, since only it gains from a warm start.
    """
    if (C is None) == (nu is None):
        raise InputError("path needs either C=[...] or nu=[...].")
    parameter, given = ("C", C) if nu is None else ("nu", nu)
    values = as_array(given, parameter).ravel()
    if not len(values):
        raise InputError(f"{parameter} is empty; give at least one value.")
    solved = dict(walk(dual, parameter, values.tolist(), solver, tol, options))
    return Path(parameter, values.astype(float), [solved[place] for place in range(len(values))])


def walk(
    dual: Any, parameter: str, values: Sequence[float], solver: Any, tol: float, options: dict[str, Any]
) -> Iterator[tuple[int, Any]]:
    """Each value's place and solution, from the most regularised to the least, which is the cheap way."""
    duals = [dual.with_parameters(**{parameter: value}) for value in values]
    if isinstance(solver, str) and solver == "auto" and not getattr(dual, "is_edited", False):
        solver = "smo"
    options, tol = dict(options), as_number(tol, "tol", above=0)
    order = sorted(range(len(values)), key=values.__getitem__, reverse=parameter == "nu")
    with dual.gram.sharing():
        aim = unhindered_aim(tol, options)
        if aim is not None and solver == "smo" and len(values) >= _MANY and all(map(_can_wait, duals)):
            yield from zip(order, _proved_together([duals[place] for place in order], tol, aim, options))
            return
        start, warm = options.pop("start", None), isinstance(dual, Dual) or dual.gains_from_a_start
        for place in order:
            solution = duals[place].solve(solver, tol, start=start, **options)
            start = solution if warm else None
            yield place, solution


def _can_wait(dual: Any) -> bool:
    """Whether a dual is large enough for its proof to be worth sharing, and sure to have an optimum."""
    if not isinstance(dual, Dual) or dual.is_edited or dual.gram.n < _LARGE:
        return False
    qp = dual.formulation.qp
    return bool(np.isfinite(qp.upper - qp.lower).all())


def _proved_together(duals: list[Dual], tol: float, aim: float, options: dict[str, Any]) -> Iterator[Solution]:
    """Each search starts from the last one's running gradient, and one fresh pass over the kernel proves them all."""
    drafts, runs = list[Certificate](), list[Run]()
    for dual in duals:
        qp = dual.formulation.qp
        runs.append(Run(callback=options.get("callback")))
        drafts.append(draft(qp, aim, runs[-1], *(warm_start(drafts[-1], qp, True) if drafts else (None, None))))
        runs[-1].stop_clock()
    curvatures = qp.curvatures([each.beta for each in drafts])
    for dual, each, run, curvature in zip(duals, drafts, runs, curvatures):
        kkt = certify(dual.formulation.qp, each.beta, tol, curvature=curvature)
        run.report("certificate", kkt.objective, kkt.violation, kkt.qp.size)
        if kkt.ok and not kkt.floor_binds:
            yield Solution(dual, Outcome.native(kkt, run.history))
        else:  # the usual route finishes the job, or gives the reason
            yield dual.solve("smo", tol, start=kkt, **options)


def cross_validate(
    setup: Callable[[Any, Any], tuple[Any, Callable[[Any], float]]],
    folds: Sequence[Any],
    gammas: Sequence[Any],
    parameter: str,
    values: Sequence[float],
    solver: Any = "auto",
    tol: float = 1e-3,
    threads: bool = True,
    **options: Any,
) -> np.ndarray:
    """scores[value, gamma, fold], with one path for each gamma and fold, and the paths side by side.

    `setup(fold, gamma)` returns the dual of the fold's training rows alone, so that nothing leaks from the
    others, and a function that scores a solution on those others. Pass `threads=False` if it is not thread-safe.
    """
    tasks = [(fold, gamma) for gamma in gammas for fold in folds]
    task = partial(_score_path, setup, parameter, list(values), solver, tol, options)
    # Grids usually rise, and a large gamma is the slowest; begun first, it leaves no thread waiting at the end.
    scores = spread(task, tasks[::-1], threads and solver in ("auto", "smo"))[::-1]
    by_task = np.array(scores)
    return np.moveaxis(by_task.reshape(len(gammas), len(folds), *by_task.shape[1:]), 2, 0)


def _score_path(
    setup: Any,
    parameter: str,
    values: list[float],
    solver: Any,
    tol: float,
    options: dict[str, Any],
    task: tuple[Any, Any],
) -> np.ndarray:
    dual, score = setup(*task)
    scores = {place: score(solution) for place, solution in walk(dual, parameter, values, solver, tol, options)}
    return np.array([scores[place] for place in range(len(values))])
