"""Terms and constraints of a primal or an edit, in the words of a message."""

import textwrap

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.broadcast_to import broadcast_to
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.constraints import Equality, Inequality

from .atoms import Power
from .function import Values


def shown(item: cp.Expression | cp.Constraint) -> str:
    """A term or constraint much as it was typed, with an ellipsis for each array, and cut to a line."""
    return textwrap.shorten(_text(item), 100, placeholder=" …")


def _text(item: cp.Expression | cp.Constraint) -> str:
    args = item.args
    if isinstance(item, cp.Constant):
        return f"{np.asarray(item.value).item():g}" if item.shape == () else "[…]"
    if not args:
        return str(item.name())
    if isinstance(item, (Promote, broadcast_to, cp.reshape)):
        return _text(args[0])
    if isinstance(item, (Inequality, Equality)):
        return f"{_text(args[0])} {'<=' if isinstance(item, Inequality) else '=='} {_text(args[1])}"
    if isinstance(item, AddExpression):
        return " + ".join(_addends(args)).replace("+ -", "- ")
    if isinstance(item, NegExpression):
        return f"-{_factor(args[0])}"
    if isinstance(item, (MulExpression, DivExpression)):
        sign = "/" if isinstance(item, DivExpression) else "*" if isinstance(item, cp.multiply) else "@"
        return f"{_factor(args[0])} {sign} {_factor(args[1])}"
    if isinstance(item, Power):
        return f"{_factor(args[0])}^{_text(item.p)}"
    if isinstance(item, (index, special_index)):
        return f"{_factor(args[0])}[…]"
    name = type(item).__name__.removesuffix("Approx").removesuffix("Atom").lower()
    return f"{name}({', '.join(map(_text, args))})"


def _addends(args: list[cp.Expression]) -> list[str]:
    """The terms of a sum, in which a function's values and the intercept after them read as f(X)."""
    words: list[str] = []
    for before, arg in zip([None, *args], args):
        if isinstance(before, Values) and any(each is before.function.intercept for each in (arg, *arg.args)):
            words[-1] = f"{before.function.name or 'f'}(X)"
        else:
            words.append(_text(arg))
    return words


def _factor(item: cp.Expression) -> str:
    return f"({_text(item)})" if isinstance(item, AddExpression) and len(_addends(item.args)) > 1 else _text(item)


def not_convex(item: cp.Expression | cp.Constraint) -> str:
    """Why an expression is not convex, or a constraint not DCP, with the smallest term that is at fault."""
    for arg in item.args:
        if not arg.is_dcp():
            return not_convex(arg)
    if isinstance(item, AddExpression):
        item = next((arg for arg in item.args if not arg.is_convex()), item)
    reason = f"{shown(item)} is not convex by cvxpy's DCP rules, so no optimum could be proved"
    if unsigned := [each.name() for each in item.parameters() if not (each.is_nonneg() or each.is_nonpos())]:
        return f"{reason}; if {unsigned[0]} is a weight, declare it as cp.Parameter(nonneg=True)."
    return f"{reason}; rewrite it so that convex terms have non-negative weights, and are only bounded from above."
