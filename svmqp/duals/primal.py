"""An SVM stated by its primal."""

from collections.abc import Iterable

import cvxpy as cp

from ..models.solution import Solution
from ..problem.derive import Deriver
from ..problem.wording import not_convex, shown
from ..solve import Backend
from ..support.errors import InputError
from .dual import Dual


class Primal:
    """Minimise a convex cvxpy expression in the values and norms of some `Function`s, and in any other variables.

    `objective` may also be a `cp.Minimize`, or a `cp.Maximize`, which is negated.
    """

    def __init__(
        self, objective: cp.Expression | cp.Minimize | cp.Maximize, constraints: Iterable[cp.Constraint] | None = ()
    ) -> None:
        self.objective, self.constraints = _as_cost(objective), _as_constraints(constraints)
        self._dual = Dual(Deriver(self.objective, self.constraints))

    def dual(self) -> Dual:
        """The derived dual. It follows the values of any Parameters."""
        if all(value is not None for value in self._dual.parameters.values()):
            assert self._dual.formulation is not None  # a primal that has no dual is refused here
        return self._dual

    def solve(self, solver: str | Backend = "auto", tol: float = 1e-8, **options: object) -> Solution:
        """The same as `dual().solve(...)`."""
        return self._dual.solve(solver, tol, **options)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        lines = [f"minimise {shown(self.objective)}"]
        lines += [f"subject to {shown(each)}" for each in self.constraints[:5]]
        return "\n".join(lines + [f"and {len(self.constraints) - 5} more constraints"] * (len(self.constraints) > 5))


def _as_cost(objective: object) -> cp.Expression:
    if isinstance(objective, (cp.Minimize, cp.Maximize)):
        objective = objective.expr if isinstance(objective, cp.Minimize) else -objective.expr
    if not isinstance(objective, cp.Expression):
        raise InputError(f"A primal's objective is a cvxpy expression such as f.norm_squared() / 2, not {objective!r}.")
    if objective.size != 1:
        raise InputError(f"The objective has shape {objective.shape}, but must be one number; add it up with cp.sum.")
    if not objective.is_convex():
        raise InputError(not_convex(objective))
    return cp.sum(objective) if objective.shape else objective


def _as_constraints(given: Iterable[cp.Constraint] | cp.Constraint | None) -> list[cp.Constraint]:
    items = [given] if isinstance(given, (cp.Constraint, cp.Expression)) else list(given or ())
    constraints = [each for item in items for each in (item if isinstance(item, (list, tuple)) else [item])]
    for at, constraint in enumerate(constraints):
        if not isinstance(constraint, cp.Constraint):
            raise InputError(f"Constraint {at} is {constraint!r}, and no cvxpy constraint such as f(X) >= 0.")
        if not constraint.is_dcp():
            raise InputError(f"Constraint {at}: {not_convex(constraint)}")
    return list({id(each): each for each in constraints}.values())
