"""As many of a solution's points as can be seen, and what a reader must be told about them."""

import numpy as np

from ...models.solution import Solution
from ...support.errors import InputError
from ..document import when
from ..standing import BOUNDED, FREE
from ..subjects import AnySolution, has_model, problems

SHOWN = 2000
"""The most points in one plot."""


def require_model(solution: AnySolution) -> None:
    if not solution.kkt.ok and not all(map(has_model, problems(solution))):
        raise InputError(
            "This solve stopped before the margin ρ was positive, so there is no f to draw. Solve further."
        )


def caveats(solution: AnySolution) -> list[str]:
    """What a reader must know before trusting a picture of this solution."""
    count = len(problems(solution))
    return [when(count > 1, f"All {count} two-class problems together."), when(not solution.kkt.ok, "NOT certified.")]


def states(solution: Solution) -> np.ndarray:
    """For each row: 0 if it is no support vector, 1 if it is a free one, 2 if it is a bounded one."""
    state = np.zeros(solution.formulation.training.n, int)
    state[solution.free], state[solution.bounded] = FREE, BOUNDED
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
