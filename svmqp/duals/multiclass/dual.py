"""One-vs-one and one-vs-rest: the duals, and how they are solved."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from ...compute.spread import goes_to_joblib, spread
from ...compute.threads import share
from ...gram import Gram
from ...models.multiclass import Certificates
from ...solve import Outcome
from ...solve.auto import TIGHT
from ...solve.stack import solve_stack
from ...support.checks import as_number
from ...support.errors import InputError
from .. import Dual
from ..dual import unhindered_aim
from ..forms import FORMS
from ..training import as_data, gram_of, two_classes, weighted_labels
from .lazy import Lazy
from .problems import Form, Problems, about, form_or
from .solution import MulticlassSolution, Outcomes, Solved

Array = np.ndarray

_THREADED_ROWS = 600  # of a problem, below which the time goes to Python and threads only queue


@dataclass(frozen=True, eq=False, repr=False)
class MulticlassDual:
    """`duals` holds a dual for each pair of labels, or for each label against the rest."""

    problems: Problems

    def __post_init__(self) -> None:
        if self.problems.typical is None:  # some problem has an error to raise, or a warning to give
            list(self.duals.values())

    @cached_property
    def duals(self) -> Mapping[Any, Dual]:
        return Lazy(self.problems.places, self.problems.dual)

    @property
    def classes(self) -> Array:
        return self.problems.classes

    @property
    def strategy(self) -> str:
        return self.problems.strategy

    @property
    def gram(self) -> Gram:
        return self.problems.gram

    @property
    def gains_from_a_start(self) -> bool:
        """Small problems are solved together, from cold, in less time than a start would take to prepare."""
        return 2 * sum(map(len, self.problems.batches)) < len(self.duals)

    def with_parameters(self, **changes: float) -> "MulticlassDual":
        """The same duals at another C or ν."""
        return MulticlassDual(self.problems.with_parameters(**changes))

    def resumable(self, earlier: Any) -> dict[Any, Any] | None:
        """Those of an earlier fit's certificates that can serve as `start`."""
        if not isinstance(earlier, Certificates):
            return None
        return {key: dual.resumable(earlier.get(key)) for key, dual in self.duals.items()}

    def solve(
        self,
        solver: Any = "auto",
        tol: float = 1e-8,
        *,
        start: Any = None,
        time_limit: float | None = None,
        **options: Any,
    ) -> MulticlassSolution:
        """Solve and certify every problem; see `Dual.solve`.

        `time_limit` covers them all, and `max_iter` each. Problem p checkpoints to the name plus ".p".
        """
        starts, keys = {} if start is None else getattr(start, "solutions", start), self.problems.keys
        if not isinstance(starts, Mapping):
            raise InputError("start must be a multiclass solution, or a dict with an alpha for each problem.")
        tol, deadline = as_number(tol, "tol", above=0), None
        if time_limit is not None:
            deadline = monotonic() + as_number(time_limit, "time_limit", at_least=0, at_most=np.inf)
        stacks = [] if starts or deadline else self._solve_stacks(solver, tol, options)
        left, checkpoint, tasks = np.ones(len(keys), bool), options.pop("checkpoint", None), []
        starts = starts or {keys[p]: alpha for stack in stacks for p, alpha in stack.unfinished()}
        for stack in stacks:
            left[stack.problems[stack.done]] = False
        places = left.nonzero()[0].tolist()
        for p in places:
            tasks.append((keys[p], self.duals[keys[p]], starts.get(keys[p]), checkpoint and Path(f"{checkpoint}.{p}")))
        native = all((task[1].choose(tol).solver if solver == "auto" else solver) == "smo" for task in tasks)
        worthwhile = len(tasks) > 3 and tasks[0][1].formulation.qp.size * (1 + self.gram.cost / 50) > _THREADED_ROWS
        threads = native and worthwhile and self.gram.kernel.compiled.program is not None
        with self.gram.sharing():
            outcomes = spread(partial(_solve, solver, tol, deadline, options), tasks, threads)
        return MulticlassSolution(self, Outcomes(len(keys), stacks, dict(zip(places, outcomes))))

    def _solve_stacks(self, solver: Any, tol: float, options: dict[str, Any]) -> list[Solved]:
        """Solve the small problems together, if the native solver is to run here, with no limit or option."""
        problems, callback = self.problems, options.get("callback")
        aim = unhindered_aim(tol, options)
        native = solver == "smo" or (solver == "auto" and tol > TIGHT)
        if not native or aim is None or goes_to_joblib():
            return []

        def task(batch: Array) -> Solved:
            began = monotonic()
            solved = Solved(batch, *solve_stack(problems.stack(batch), tol, aim), monotonic() - began)
            if callback is not None:
                for p in solved.done.nonzero()[0].tolist():
                    callback(solved.outcome(p).history[-1])
            return solved

        compiled = self.gram.kernel.compiled.program is not None
        with self.gram.sharing():
            return share(task, problems.batches) if compiled else list(map(task, problems.batches))

    def __repr__(self) -> str:
        first = next(iter(self.duals.values()))
        kind = "one-vs-one" if self.strategy == "ovo" else "one-vs-rest"
        return f"{len(self.duals)} {kind} {first.formulation.title} duals on {self.gram.n:,} points, {first.kernel}"


def _solve(solver: Any, tol: float, deadline: float | None, options: dict[str, Any], task: tuple[Any, ...]) -> Outcome:
    """Returns the outcome alone, which unlike a solution does not carry the data back from a worker."""
    key, dual, start, checkpoint = task
    left = None if deadline is None else max(0.0, deadline - monotonic())
    try:
        return dual.solve(solver, tol, start=start, time_limit=left, checkpoint=checkpoint, **options).outcome
    except InputError as error:
        raise about(key, error) from None


def classifier(
    X: Any,
    kernel: Any,
    labels: tuple[Array, Array, Array],
    strategy: str,
    form: Form,
    centre: bool = True,
    single: bool = True,
    fallback: Form | None = None,
) -> Any:
    """The duals for checked X and `weighted_labels`; with `single`, two classes give a plain `Dual`."""
    classes, codes, weights = labels
    if single and len(classes) == 2:
        return Dual(form_or(form, fallback, two_classes(X, kernel, classes, codes, weights, centre)))
    if strategy not in ("ovo", "ovr"):
        raise InputError(f"The multiclass strategy must be 'ovo' or 'ovr', but got {strategy!r}.")
    gram = gram_of(X, kernel, weights, centre)
    return MulticlassDual(Problems(gram, classes, codes, weights, strategy, form, fallback))


def _build(strategy: str, X: Any, y: Any, kernel: Any, sample_weight: Any, class_weight: Any, parameters: Any) -> Any:
    X = as_data(X)
    labels = weighted_labels(y, X.shape[0], sample_weight, class_weight)
    if unknown := parameters.keys() - ({"nu"} if "nu" in parameters else {"C", "loss", "intercept"}):
        raise InputError(f"Cannot use {', '.join(sorted(unknown))} here; pass either nu, or C, loss and intercept.")
    form = partial(FORMS["nu_svc" if "nu" in parameters else "c_svc"], **parameters)
    return classifier(X, kernel, labels, strategy, form, parameters.get("intercept", True), single=False)


def one_vs_one(
    X: Any, y: Any, kernel: Any = None, *, sample_weight: Any = None, class_weight: Any = None, **parameters: Any
) -> MulticlassDual:
    """A dual for each pair of classes: `c_svc` with the given parameters, or `nu_svc` if one is `nu`."""
    return _build("ovo", X, y, kernel, sample_weight, class_weight, parameters)


def one_vs_rest(
    X: Any, y: Any, kernel: Any = None, *, sample_weight: Any = None, class_weight: Any = None, **parameters: Any
) -> MulticlassDual:
    """A dual for each class against all others; see `one_vs_one`."""
    return _build("ovr", X, y, kernel, sample_weight, class_weight, parameters)
