"""One-vs-one and one-vs-rest: the duals, and how they are solved."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from ...gram import Gram
from ...kernels import Kernel
from ...kkt import Certificate, Certificates
from ...kkt.stack import Stack
from ...problem.qp import QP
from ...solve import Backend, Batch, Job, Plan, Request, plan, solve_batch
from ...support.checks import Matrix
from ...support.errors import InputError
from .. import Dual
from ..forms import FORMS
from ..solving import FormJob, Stops
from ..training import as_data, gram_of, two_classes, weighted_labels
from .lazy import Lazy
from .problems import Form, Problems
from .solution import MulticlassSolution

Array = np.ndarray
File = str | PathLike[str] | None


@dataclass(frozen=True, eq=False, repr=False)
class MulticlassDual:
    """`duals` holds a dual for each pair of labels, or for each label against the rest."""

    problems: Problems

    def __post_init__(self) -> None:
        if self.problems.typical is None:  # some problem has an error to raise
            list(self.duals.values())

    @cached_property
    def duals(self) -> Mapping[Hashable, Dual]:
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
        return 2 * sum(map(len, self.problems.stackable)) < len(self.duals)

    def with_parameters(self, **changes: float) -> "MulticlassDual":
        """The same duals at another C or ν."""
        return MulticlassDual(self.problems.with_parameters(**changes))

    @property
    def parameters(self) -> Mapping[str, object]:
        return next(iter(self.duals.values())).parameters

    def resumable(self, earlier: object) -> dict[Hashable, Certificate | None] | None:
        """Those of an earlier fit's certificates that can serve as `start`."""
        if not isinstance(earlier, Certificates):
            return None
        return {key: dual.resumable(earlier.get(key)) for key, dual in self.duals.items()}

    def choose(self, tol: float = 1e-8) -> Plan:
        """How "auto" solves these problems at this tolerance, and why."""
        return plan(_Pairs(self, {}, None, True), Request("auto", tol))

    def solve(
        self,
        solver: str | Backend = "auto",
        tol: float = 1e-8,
        *,
        start: object = None,
        checkpoint: File = None,
        **keywords: object,
    ) -> MulticlassSolution:
        """Solve and certify every problem; see `Dual.solve`.

        `time_limit` covers them all, and `max_iter` each. Problem p checkpoints to the name plus ".p".
        """
        request = Request(solver, tol, **keywords)  # type: ignore[arg-type]
        solution = self.solve_quietly(request, start, checkpoint)
        Stops.of(solution.outcomes).warn(request)
        return solution

    def solve_quietly(self, request: Request, start: object, checkpoint: File) -> MulticlassSolution:
        """`solve`, for a caller that gives one warning for several solves."""
        starts = {} if start is None else getattr(start, "solutions", start)
        if not isinstance(starts, Mapping):
            raise InputError("start must be a multiclass solution, or a dict with an alpha for each problem.")
        batch = _Pairs(self, starts, checkpoint, request.is_judged)
        with self.gram.sharing():
            return MulticlassSolution(self, solve_batch(batch, plan(batch, request)))

    def __repr__(self) -> str:
        first = next(iter(self.duals.values()))
        kind = "one-vs-one" if self.strategy == "ovo" else "one-vs-rest"
        return f"{len(self.duals)} {kind} {first.formulation.title} duals on {self.gram.n:,} points, {first.kernel}"


@dataclass(frozen=True, eq=False)
class _Pairs(Batch):
    """The problems of a multiclass dual as a batch."""

    dual: MulticlassDual
    starts: Mapping[Hashable, object]
    checkpoint: File
    judged: bool

    def __len__(self) -> int:
        return len(self.dual.problems.keys)

    def job(self, p: int) -> Job:
        key = self.dual.problems.keys[p]
        dual, file = self.dual.duals[key], None if self.checkpoint is None else f"{self.checkpoint}.{p}"
        start = dual.starting_point(self.starts.get(key))
        return FormJob(dual.formulation, start, file, self.judged, self.dual.problems.name(p))

    @property
    def typical(self) -> QP:
        return (self.dual.problems.typical or self.dual.problems.dual(0).formulation).qp

    @property
    def stackable(self) -> list[Array]:
        """A stack starts from cold, and writes no file."""
        return self.dual.problems.stackable if not self.starts and self.checkpoint is None else []

    def stack(self, problems: Array) -> Stack:
        return self.dual.problems.stack(problems)


def classifier(
    X: Matrix, kernel: Kernel | None, labels: tuple[Array, Array, Array], strategy: str, form: Form, centre: bool = True
) -> Dual | MulticlassDual:
    """The duals for checked X and `weighted_labels`. Two classes give a plain `Dual`."""
    classes, codes, weights = labels
    if len(classes) == 2:
        return Dual(form(two_classes(X, kernel, classes, codes, weights, centre)))
    if strategy not in ("ovo", "ovr"):
        raise InputError(f"The multiclass strategy must be 'ovo' or 'ovr', but got {strategy!r}.")
    return MulticlassDual(Problems(gram_of(X, kernel, weights, centre), classes, codes, weights, strategy, form))


def _build(
    strategy: str,
    X: ArrayLike,
    y: ArrayLike,
    kernel: Kernel | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    class_weight: Mapping[Hashable, float] | str | None = None,
    **parameters: object,
) -> MulticlassDual:
    points = as_data(X, kernel)
    classes, codes, weights = weighted_labels(y, points.shape[0], sample_weight, class_weight)
    if unknown := parameters.keys() - ({"nu"} if "nu" in parameters else {"C", "loss", "intercept"}):
        raise InputError(f"Cannot use {', '.join(sorted(unknown))} here; pass either nu, or C, loss and intercept.")
    form = partial(FORMS["nu_svc" if "nu" in parameters else "c_svc"], **parameters)
    gram = gram_of(points, kernel, weights, bool(parameters.get("intercept", True)))
    return MulticlassDual(Problems(gram, classes, codes, weights, strategy, form))


def one_vs_one(X: ArrayLike, y: ArrayLike, kernel: Kernel | None = None, **keywords: object) -> MulticlassDual:
    """A dual for each pair of classes: `c_svc` with the given keywords, or `nu_svc` if one is `nu`."""
    return _build("ovo", X, y, kernel, **keywords)  # type: ignore[arg-type]


def one_vs_rest(X: ArrayLike, y: ArrayLike, kernel: Kernel | None = None, **keywords: object) -> MulticlassDual:
    """A dual for each class against all others; see `one_vs_one`."""
    return _build("ovr", X, y, kernel, **keywords)  # type: ignore[arg-type]
