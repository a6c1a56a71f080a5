"""One-vs-one and one-vs-rest: the duals, and their solution."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..checks import as_number
from ..display import html_table
from ..duals import Dual
from ..duals.forms import FORMS
from ..duals.training import as_data, gram_of, two_classes, weighted_labels
from ..errors import InputError
from ..formulation import Formulation, Training
from ..gram import Gram
from ..solution import Solution
from ..solvers import Outcome
from ..spread import spread
from .model import Certificates, MulticlassModel

Array = np.ndarray

_THREADED_ROWS = 600  # of a problem, below which the time goes to Python and threads only queue


@dataclass(frozen=True, eq=False, repr=False)
class MulticlassDual:
    """`duals` holds a dual for each pair of labels, or for each label against the rest."""

    duals: dict[Any, Dual]
    classes: Array
    strategy: str
    gram: Gram

    def with_parameters(self, **changes: float) -> "MulticlassDual":
        """The same duals at another C or ν."""
        return replace(self, duals={key: dual.with_parameters(**changes) for key, dual in self.duals.items()})

    def resumable(self, earlier: Any) -> dict[Any, Any]:
        """Those of an earlier fit's certificates that can serve as `start`."""
        known = earlier if isinstance(earlier, Certificates) else {}
        return {key: dual.resumable(known.get(key)) for key, dual in self.duals.items()}

    def solve(
        self,
        solver: Any = "auto",
        tol: float = 1e-8,
        *,
        start: Any = None,
        time_limit: float | None = None,
        **options: Any,
    ) -> "MulticlassSolution":
        """Solve and certify every problem; see `Dual.solve`.

        `time_limit` covers them all, and `max_iter` each. Problem p checkpoints to the name plus ".p".
        """
        starts = {} if start is None else getattr(start, "solutions", start)
        if not isinstance(starts, (dict, Certificates)):
            raise InputError("start must be a multiclass solution, or a dict with an alpha for each problem.")
        deadline = (
            None
            if time_limit is None
            else monotonic() + as_number(time_limit, "time_limit", at_least=0, at_most=np.inf)
        )
        checkpoint, tasks = options.pop("checkpoint", None), []
        for place, (key, dual) in enumerate(self.duals.items()):
            tasks.append((key, dual, starts.get(key), checkpoint and Path(f"{checkpoint}.{place}")))
        native = all((dual.choose(tol).solver if solver == "auto" else solver) == "smo" for dual in self.duals.values())
        worthwhile = len(tasks) > 3 and tasks[0][1].formulation.qp.size * (1 + self.gram.cost / 50) > _THREADED_ROWS
        threads = native and worthwhile and self.gram.kernel.compiled.program is not None
        with self.gram.sharing():
            outcomes = spread(partial(_solve, solver, tol, deadline, options), tasks, threads)
        return MulticlassSolution(
            self, {key: Solution(dual, each) for (key, dual), each in zip(self.duals.items(), outcomes)}
        )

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
        raise _about(key, error) from None


def _about(key: Any, error: InputError) -> InputError:
    which = "Classes {!r} and {!r}".format(*key) if isinstance(key, tuple) else f"Class {key!r} against the rest"
    error.args = (f"{which}: {error}",)
    return error


@dataclass(frozen=True, eq=False, repr=False)
class MulticlassSolution:
    """`solution[key]` is one problem's `Solution`, indexed within its own `formulation.training.rows`."""

    dual: MulticlassDual
    solutions: dict[Any, Solution]

    def __getitem__(self, key: Any) -> Solution:
        return self.solutions[key]

    @cached_property
    def kkt(self) -> Certificates:
        return Certificates({key: solution.kkt for key, solution in self.solutions.items()})

    @property
    def solver(self) -> str:
        return ", ".join(dict.fromkeys(solution.solver for solution in self.solutions.values()))

    @cached_property
    def coef(self) -> Any:
        """A CSR array with each problem's αy in a row, and a column for each of the caller's rows."""
        parts = [
            (each.formulation.training.rows[each.support], each.coef[each.support]) for each in self.solutions.values()
        ]
        return _by_rows(parts, self.dual.gram.n)

    @property
    def support(self) -> Array:
        """The rows that are support vectors in any problem."""
        return np.unique(self.coef.indices).astype(np.intp)

    @cached_property
    def model(self) -> MulticlassModel:
        gram, parts = self.dual.gram, []
        for solution in self.solutions.values():
            training, c = solution.formulation.training, np.zeros(gram.n)
            c[training.rows] = solution.coef
            parts.append(training.gram.expansion(c))
        used = np.unique(np.concatenate([rows for rows, _ in parts]))
        coef = _by_rows([(used.searchsorted(rows), values) for rows, values in parts], len(used))
        offsets = np.array([solution.offset for solution in self.solutions.values()])
        return MulticlassModel(
            gram.kernel, gram.centres(used), coef, offsets, self.dual.classes, self.dual.strategy, gram.origin
        )

    def __repr__(self) -> str:
        return f"{self.dual}\n  {'solver':<17}{self.solver}\n  support vectors  {len(self.support):,}\n{self.kkt}"

    def _repr_html_(self) -> str:
        facts = {"solver": self.solver, "support vectors": f"{len(self.support):,}"}
        return html_table(self.dual, facts.items()) + self.kkt._repr_html_()


def _by_rows(parts: list[tuple[Array, Array]], width: int) -> Any:
    indices, values = zip(*parts)
    indptr = np.cumsum([0, *map(len, indices)])
    return sp.csr_array((np.concatenate(values), np.concatenate(indices), indptr), (len(parts), width))


def classifier(
    X: Any,
    kernel: Any,
    labels: tuple[Array, Array, Array],
    strategy: str,
    form: Callable[[Training], Formulation],
    centre: bool = True,
    single: bool = True,
) -> Any:
    """The duals for checked X and `weighted_labels`; with `single`, two classes give a plain `Dual`."""
    classes, codes, weights = labels
    if single and len(classes) == 2:
        return Dual(form(two_classes(X, kernel, classes, codes, weights, centre)))
    gram, names, everyone = (
        gram_of(X, kernel, weights, centre).for_many_problems(),
        classes.tolist(),
        np.arange(len(codes)),
    )
    if strategy == "ovo":
        members = [((codes == place) & (weights > 0)).nonzero()[0] for place in range(len(classes))]
        pairs = combinations(range(len(classes)), 2)
        problems = [
            ((names[i], names[j]), np.sort(np.concatenate([members[i], members[j]])), j, classes[[i, j]])
            for i, j in pairs
        ]
    elif strategy == "ovr":
        problems = [(name, everyone, j, np.array([False, True])) for j, name in enumerate(names)]
    else:
        raise InputError(f"The multiclass strategy must be 'ovo' or 'ovr', but got {strategy!r}.")
    duals = {}
    for key, rows, positive, two in problems:
        y = np.where(codes[rows] == positive, 1.0, -1.0)
        data = Training(gram.on(rows) if strategy == "ovo" else gram, rows, weights[rows], y, two)
        try:
            duals[key] = Dual(form(data))
        except InputError as error:
            raise _about(key, error) from None
    return MulticlassDual(duals, classes, strategy, gram)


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
