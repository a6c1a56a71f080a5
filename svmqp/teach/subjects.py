"""What is explained or drawn: a dual or its solution, of one problem or of many."""

import warnings
from typing import Any

import numpy as np

from ..duals import Dual
from ..duals.forms import FORMS
from ..duals.multiclass import MulticlassDual, MulticlassSolution
from ..models.solution import Solution
from ..problem.formulation import Formulation
from ..support.errors import InputError, NotCertifiedWarning

AnyDual = Dual | MulticlassDual
AnySolution = Solution | MulticlassSolution
Subject = AnyDual | AnySolution


def as_dual(subject: Subject) -> AnyDual:
    """A dual, or the one that a solution answers."""
    if isinstance(subject, AnySolution):
        return subject.dual
    if isinstance(subject, AnyDual):
        return subject
    raise InputError(
        f"Expected a dual or its solution, but got {type(subject).__name__}, which does not hold the training "
        "problem. Pass one such as c_svc(X, y, kernel, C), or the result of its solve()."
    )


def one_dual(subject: Subject, what: str) -> Dual:
    """`as_dual`, for a job that takes a single problem."""
    if not isinstance(dual := as_dual(subject), Dual):
        raise InputError(f"{what} takes one problem, but this has several classes. Pass one, such as dual.duals[a, b].")
    return dual


def as_solution(subject: Subject) -> AnySolution:
    """A solution, or that of a dual."""
    return subject if isinstance(subject, AnySolution) else as_dual(subject).solve()


def problems(solution: AnySolution) -> list[Solution]:
    """The two-class solutions within a multiclass one; any other solution alone."""
    return list(solution.solutions.values()) if isinstance(solution, MulticlassSolution) else [solution]


def worst_first(solution: MulticlassSolution) -> list[object]:
    """The problems' keys: those that failed come first, and within each kind the largest violation."""
    return sorted(solution.kkt, key=lambda key: (solution.kkt[key].ok, -solution.kkt[key].violation))


def has_model(solution: Solution) -> bool:
    """A ν-SVC divides f by ρ, which an early stop may leave at zero or below."""
    return solution.kkt.ok or not solution.formulation.normalised or solution.offsets["rho"] > 1e-12


def stopped(dual: Dual, solver: Any, **limits: Any) -> Solution:
    """The solver's answer within the limits, with no warning, for a caller that shows how far it got."""
    with warnings.catch_warnings(action="ignore", category=NotCertifiedWarning):
        return dual.solve(solver, **limits)


def is_built_in(form: Formulation) -> bool:
    """Whether the formulation is the one that its name says, so that the textbook's words are true of it."""
    if form.name not in FORMS:
        return False
    try:
        original = FORMS[form.name](form.training, **form.parameters)
    except (TypeError, InputError):  # the parameters are not that formulation's
        return False
    if form.bounds_on_f is not None:
        original = form.bounds_on_f.on(original)
    arrays = ("owner", "linear", "lower", "upper", "ridge", "group", "totals")
    readings = ("task", "offsets", "intercept", "normalised", "self_weight")
    return (
        all(np.array_equal(getattr(form.qp, name), getattr(original.qp, name)) for name in arrays)
        and all(getattr(form, name) == getattr(original, name) for name in readings)
        and np.array_equal(form.signs, original.signs)
    )


def require_built_in(form: Formulation, what: str) -> None:
    if not is_built_in(form):
        raise InputError(
            f"This dual was altered by hand, so it is no longer a {form.title}, and {what} would be that of another "
            "problem. State the variant as a Primal instead; its certificate is in solution.kkt either way."
        )
