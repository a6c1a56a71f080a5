"""What a plot is of: a dual or a solution, one problem or many, and as many of its points as can be seen."""

import warnings
from typing import Any

import numpy as np

from ...duals import Dual
from ...duals.multiclass import MulticlassDual, MulticlassSolution
from ...models.solution import Solution
from ...support.errors import InputError, NotCertifiedWarning

SHOWN = 2000
"""The most points in one plot."""


def as_dual(subject: Any) -> Any:
    """A dual, or the one that a solution answers."""
    if isinstance(subject, (Solution, MulticlassSolution)):
        return subject.dual
    if isinstance(subject, (Dual, MulticlassDual)):
        return subject
    raise InputError(
        f"This plot takes a dual or its solution, such as c_svc(X, y).solve(), but got {type(subject).__name__}."
    )


def as_solution(subject: Any) -> Any:
    """A solution, or that of a dual."""
    return subject.solve() if as_dual(subject) is subject else subject


def stopped(dual: Dual, solver: Any, **limits: Any) -> Solution:
    """The solver's answer within the limits, with no warning: the picture shows how far it got."""
    with warnings.catch_warnings(action="ignore", category=NotCertifiedWarning):
        return dual.solve(solver, **limits)


def problems(solution: Any) -> list[Solution]:
    """The two-class solutions within a multiclass one; any other solution alone."""
    return list(solution.solutions.values()) if isinstance(solution, MulticlassSolution) else [solution]


def caveats(solution: Any) -> list[str]:
    """What a reader must know before trusting a picture of this solution."""
    count = len(problems(solution))
    return [f"All {count} two-class problems together."] * (count > 1) + ["NOT certified."] * (not solution.kkt.ok)


def states(solution: Solution) -> np.ndarray:
    """For each row: 0 if it is no support vector, 1 if it is a free one, 2 if it is a bounded one."""
    state = np.zeros(len(solution.coef), int)
    state[solution.free], state[solution.bounded] = 1, 2
    return state


def tube(solution: Solution) -> float:
    """A regression's ε, whether given or found."""
    return float((solution.formulation.parameters | solution.offsets)["epsilon"])


def sample(count: int, limit: int = SHOWN, what: str = "points") -> tuple[np.ndarray, str]:
    """Up to `limit` of `count` indices, the same each time, and a note if that is not all of them."""
    if count <= limit:
        return np.arange(count), ""
    chosen = np.sort(np.random.default_rng(0).choice(count, limit, replace=False))
    return chosen, f"A random sample of {limit:,} of the {count:,} {what}."
