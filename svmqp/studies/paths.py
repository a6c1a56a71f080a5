"""A sequence of values of one parameter, solved with warm starts and shared kernel work."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Generic, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from ..compute.spread import spread
from ..duals import Dual
from ..duals.multiclass import MulticlassDual, MulticlassSolution
from ..duals.solving import FormJob, Stops
from ..models.multiclass import side_by_side
from ..models.solution import Solution
from ..solve import Backend, Jobs, Outcomes, Request, plan, solve_batch
from ..support.checks import as_array
from ..support.display import html_table
from ..support.errors import InputError
from ..support.items import Data

if TYPE_CHECKING:
    import pandas as pd

AnyDual = Dual | MulticlassDual
AnySolution = Solution | MulticlassSolution
Score = Callable[[Sequence[AnySolution]], ArrayLike]
"""From the solutions of a path to the score, or the scores, of each."""
Fold = TypeVar("Fold")
Setting = TypeVar("Setting")
Solved = TypeVar("Solved", bound=AnySolution)


@dataclass(frozen=True, eq=False, repr=False)
class Path(Sequence[Solved], Generic[Solved]):
    """The certified solution for each of `values`, in their order."""

    parameter: str
    values: np.ndarray
    solutions: list[Solved]

    @overload
    def __getitem__(self, index: int) -> Solved: ...
    @overload
    def __getitem__(self, index: slice) -> list[Solved]: ...
    def __getitem__(self, index: int | slice) -> Solved | list[Solved]:
        return self.solutions[index]

    def __len__(self) -> int:
        return len(self.solutions)

    def table(self) -> "pd.DataFrame":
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


def path(
    dual: AnyDual,
    C: ArrayLike | None = None,
    *,
    solver: str | Backend = "auto",
    tol: float = 1e-8,
    start: object = None,
    checkpoint: str | PathLike[str] | None = None,
    **keywords: object,
) -> Path[AnySolution]:
    """Solve a dual, a primal or a multiclass dual at each value of one parameter, as in `C=[...]` or `nu=[...]`.

    A `cp.Parameter` goes by its name. The other keywords are those of `solve`.
    """
    dual = dual.dual() if callable(getattr(dual, "dual", None)) else dual  # type: ignore[union-attr]
    named = {name: keywords.pop(name) for name in [*keywords] if name == "nu" or name in dual.parameters}
    named = {name: values for name, values in ({"C": C} | named).items() if values is not None}
    if len(named) != 1:
        known = ", ".join(dual.parameters) or "none"
        raise InputError(f"path needs the values of one parameter, as in C=[...] or nu=[...]; this dual has {known}.")
    ((parameter, given),) = named.items()
    if not len(values := as_array(given, parameter).ravel()):
        raise InputError(f"{parameter} is empty; give at least one value.")
    request = Request(solver, tol, **keywords)  # type: ignore[arg-type]
    solved = dict(_walk(dual, parameter, values.tolist(), request, start, checkpoint))
    sum((_stops(each) for each in solved.values()), Stops()).warn(request)
    return Path(parameter, values.astype(float), [solved[place] for place in range(len(values))])


def _stops(solution: AnySolution) -> Stops:
    return Stops.of(Outcomes(1, [], {0: solution.outcome}) if isinstance(solution, Solution) else solution.outcomes)


def _walk(
    dual: AnyDual,
    parameter: str,
    values: Sequence[float],
    request: Request,
    start: object = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Iterator[tuple[int, AnySolution]]:
    """Each value's place and solution, from the most regularised to the least, which is the cheap way."""
    changed = [dual.with_parameters(**{parameter: value}) for value in values]
    order = sorted(range(len(values)), key=values.__getitem__, reverse=parameter == "nu")
    with changed[0].gram.sharing():
        if duals := [each for place in order if isinstance(each := changed[place], Dual)]:
            starts = [duals[0].starting_point(start), *[None] * len(duals)]
            jobs = [FormJob(each.formulation, at, checkpoint, request.is_judged) for each, at in zip(duals, starts)]
            chain = Jobs(jobs, chained=True)
            outcomes = solve_batch(chain, plan(chain, request))
            yield from ((place, Solution(duals[p], outcomes[p])) for p, place in enumerate(order))
        for place in order:
            if isinstance(each := changed[place], MulticlassDual):
                yield place, (solution := each.solve_quietly(request, start, checkpoint))
                start = solution if each.gains_from_a_start else None


def predictions(solutions: Sequence[AnySolution], X: Data) -> list[np.ndarray]:
    """What each solution of a path predicts. Those of a built-in dual share one pass over the kernel."""
    readings, first = [each.reading for each in solutions if isinstance(each, Solution)], solutions[0]
    if len(readings) < 2 or any(each.form.lowering is not None or each.form.self_weight for each in readings):
        return [each.model.predict(X) for each in solutions]
    gram, coefficients = readings[0].form.training.gram, [each.coefficients[0] / each.scale for each in readings]
    offsets = [each.offsets[0] + gram.offset(c) for each, c in zip(readings, coefficients)]
    values = side_by_side(gram, coefficients, offsets, np.arange(len(offsets))).problem_values(X)
    return [first.model.interpret(column) for column in values.T]


def cross_validate(
    setup: Callable[[Fold, Setting], tuple[AnyDual, Score]],
    folds: Sequence[Fold],
    settings: Sequence[Setting],
    parameter: str,
    values: Sequence[float],
    solver: str | Backend = "auto",
    tol: float = 1e-3,
    threads: bool = True,
    **keywords: object,
) -> np.ndarray:
    """scores[value, setting, fold, ...], with one path for each setting and fold, and the paths side by side.

    `setup(fold, setting)` returns the dual of the fold's training rows alone, so that nothing leaks from the
    others, and a function that scores its path on those others. Pass `threads=False` if it is not thread-safe.
    """
    request = Request(solver, tol, **keywords)  # type: ignore[arg-type]
    tasks = [(fold, setting) for setting in settings for fold in folds]
    task = partial(_score_path, setup, parameter, list(values), request)
    # Grids usually rise, and a large gamma is the slowest; begun first, it leaves no thread waiting at the end.
    scores, stops = zip(*spread(task, tasks[::-1], threads and not request.names_a_backend)[::-1])
    sum(stops, Stops()).warn(request)
    by_task = np.array(scores)
    return np.moveaxis(by_task.reshape(len(settings), len(folds), *by_task.shape[1:]), 2, 0)


def _score_path(
    setup: Callable[[Fold, Setting], tuple[AnyDual, Score]],
    parameter: str,
    values: list[float],
    request: Request,
    task: tuple[Fold, Setting],
) -> tuple[np.ndarray, Stops]:
    dual, score = setup(*task)
    solved = dict(_walk(dual, parameter, values, request))
    solutions = [solved[place] for place in range(len(values))]
    return np.array(score(solutions)), sum(map(_stops, solutions), Stops())
