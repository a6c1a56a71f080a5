"""What is explained or drawn: a dual or its solution, of one problem or of many."""

import warnings
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from ..duals import Dual
from ..duals.forms import is_built_in
from ..duals.multiclass import MulticlassDual, MulticlassSolution
from ..gram import Gram
from ..kernels import Precomputed
from ..models.solution import Solution
from ..problem.formulation import Formulation, Training
from ..solve import Backend
from ..studies import figures
from ..support.errors import InputError, NotCertifiedWarning
from ..support.items import Items

if TYPE_CHECKING:
    from ..duals.primal import Primal

AnyDual = Dual | MulticlassDual
AnySolution = Solution | MulticlassSolution
Subject: TypeAlias = "AnyDual | AnySolution | Primal"


def as_dual(subject: Subject) -> AnyDual:
    """A dual, the one that a solution answers, or a primal's."""
    if isinstance(subject, AnySolution):
        return cast(AnyDual, subject.dual)
    if callable(derive := getattr(subject, "dual", None)):  # a Primal, whose import would load cvxpy
        return derive()
    if isinstance(subject, AnyDual):
        return subject
    raise InputError(
        f"Expected a dual or its solution, but got {type(subject).__name__}, which does not hold the training "
        "problem. Pass one such as c_svc(X, y, kernel, C), or the result of its solve()."
    )


def one_dual(subject: Subject, what: str) -> Dual:
    """`as_dual`, for a job that takes a single problem."""
    return figures.one_dual(as_dual(subject), what)


def as_solution(subject: Subject) -> AnySolution:
    """A solution, or that of a dual."""
    return subject if isinstance(subject, AnySolution) else as_dual(subject).solve()


def problems(solution: AnySolution) -> list[Solution]:
    """The two-class solutions within a multiclass one; any other solution alone."""
    return list(solution.solutions.values()) if isinstance(solution, MulticlassSolution) else [solution]


def worst_first(solution: MulticlassSolution) -> list[object]:
    """The problems' keys: those that failed come first, and within each kind the largest violation."""
    return sorted(solution.kkt, key=lambda key: (solution.kkt[key].ok, -solution.kkt[key].violation))


def heading_of(solution: AnySolution) -> str:
    """What was solved. The dual itself may have changed since, with its cvxpy Parameters."""
    return solution.formulation.heading if isinstance(solution, Solution) else str(solution.dual)


def labels_of(data: Training) -> np.ndarray:
    """Each training row's class. Its y is ±1 for two classes, or else its place among them."""
    assert data.classes is not None and data.y is not None
    return data.classes[data.y.clip(0).astype(int)]


def has_features(gram: Gram) -> bool:
    """Whether the points are rows of numbers, rather than kernel values, strings or other objects."""
    return not isinstance(gram.kernel, Precomputed) and not isinstance(gram.X, Items) and not _has_gaps(gram)


def _has_gaps(gram: Gram) -> bool:
    """A user's own kernel may take sequences that are padded with NaN."""
    return gram.kernel.takes_any_data and isinstance(gram.X, np.ndarray) and not np.isfinite(gram.X).all()


def has_model(solution: Solution) -> bool:
    """A ν-SVC divides f by ρ, which an early stop may leave at zero or below."""
    return solution.kkt.ok or not solution.formulation.normalised or solution.offsets["rho"] > 1e-12


def stopped(dual: Dual, solver: Backend | str, **limits: Any) -> Solution:
    """The solver's answer within the limits, with no warning, for a caller that shows how far it got."""
    with warnings.catch_warnings(action="ignore", category=NotCertifiedWarning):
        return dual.solve(solver, **limits)


def require_built_in(form: Formulation, what: str) -> None:
    """Refuse a formulation of which the textbook's words would not be true."""
    if not is_built_in(form.plain):
        raise InputError(
            f"This dual was altered by hand, so it is no longer a {form.title}, and {what} would be that of another "
            "problem. State the variant as a Primal instead; its certificate is in solution.kkt either way."
        )
