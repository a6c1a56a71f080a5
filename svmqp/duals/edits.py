"""Checks a user's cvxpy constraints and terms when they are added, rather than when they are solved."""

from typing import Any

import cvxpy as cp

from ..support.errors import InputError


def with_constraints(
    added: dict[str, Any], unnamed: tuple[Any, ...], named: dict[str, Any], reserved: tuple[str, ...], alpha: Any
) -> dict[str, Any]:
    """The constraints so far and the new ones, by name. A list counts as its members."""
    flat = [each for item in unnamed for each in (item if isinstance(item, (list, tuple)) else [item])]
    new = {f"added_{len(added) + i}": constraint for i, constraint in enumerate(flat)} | named
    for name, constraint in new.items():
        if name in added or name in reserved:
            raise InputError(f"The dual already has a constraint named {name!r}; choose another name.")
        if not isinstance(constraint, cp.Constraint):
            raise InputError(
                f"subject_to takes cvxpy constraints such as cp.sum(dual.alpha) <= 5, but got {constraint!r}."
            )
        _require_usable(constraint, constraint.is_dcp(), alpha)
    return added | new


def as_penalty(term: Any, alpha: Any) -> Any:
    """A convex scalar expression."""
    if not isinstance(term, cp.Expression) or term.size != 1:
        raise InputError(f"penalized takes one scalar cvxpy term such as cp.sum_squares(dual.alpha), but got {term!r}.")
    _require_usable(term, term.is_convex(), alpha)
    return cp.sum(term)


def _require_usable(edit: Any, convex: bool, alpha: Any) -> None:
    if not convex:
        raise InputError(f"{edit} is not convex by cvxpy's DCP rules, so no optimum could be proved; rewrite it.")
    for variable in edit.variables():
        if variable.attributes["integer"] or variable.attributes["boolean"]:
            raise InputError(f"{variable} is an integer variable, which makes the dual non-convex; relax it.")
        if variable.name() == "alpha" and variable is not alpha:
            raise InputError("This edit uses another dual's alpha; write it with the alpha of the dual that you edit.")
