"""Takes a cvxpy objective and constraints apart into affine expressions, each with the role that it plays.

A piecewise linear atom is the largest of a few affine pieces, so it becomes one variable that bounds them all, however
its parts are nested. Squares in the objective stay squares. Any other atom is left to cvxpy, as a cone constraint.
Parameters stay symbolic.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.broadcast_to import broadcast_to
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.transpose import transpose
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.atoms.quad_form import QuadForm
from cvxpy.constraints import Equality, Inequality, NonNeg, NonPos, Zero

from ..support.errors import InputError
from .atoms import Huber, Power
from .wording import shown

Array = np.ndarray
Kind = Literal["inequality", "equality", "square", "huber", "quadratic", "cone"]
Source: TypeAlias = cp.Expression | cp.Constraint

# Each entry of these atoms depends on one entry of each argument, so they can be applied to a maximum's pieces.
_ENTRYWISE = (AddExpression, NegExpression, cp.multiply, DivExpression, Promote, broadcast_to)
_ENTRYWISE += (index, special_index, cp.reshape, transpose)  # type: ignore[assignment]
_LONG = 30  # entries of a sum, and rows, from which the sum gets a variable of its own
_UNSUPPORTED = ("complex", "imag", "hermitian", "sparsity")


@dataclass(frozen=True, eq=False)
class Part:
    """An affine `expression` ℓ, and its role in the user's atom or constraint `source`.

    An inequality is ℓ ≤ 0 and an equality ℓ = 0. A square is ℓ², a huber has the threshold `data`, and a quadratic is
    ℓᵀ·data·ℓ; each of those three costs what the objective charges for the variable `price`. For a cone,
    `expression` is a constraint that cvxpy canonicalises.
    """

    kind: Kind
    expression: Source
    source: Source
    price: cp.Variable | None = None
    data: cp.Expression | None = None


@dataclass(frozen=True, eq=False)
class Unknown:
    """A plain `variable`, which stands for `source`: one of the user's variables, or the value of an atom."""

    variable: cp.Variable
    source: Source

    @property
    def name(self) -> str:
        return shown(self.source)


class Statement:
    """min `objective`, which is affine in the `unknowns`, subject to the `parts`."""

    def __init__(self, objective: cp.Expression, constraints: Sequence[cp.Constraint]) -> None:
        self.constraints = constraints
        self.parts: list[Part] = []
        self.unknowns: dict[int, Unknown] = {}
        """By the id of the user's variable, or of the new one."""
        self._domains: list[cp.Constraint] = []
        self._is_plain: dict[int, tuple[cp.Expression, bool]] = {}
        self.objective = self._affine(objective, priced=True)
        for constraint in constraints:
            self._constrain(constraint)
        for constraint in self._domains:  # last, so that a bound stated twice gives its multiplier to the user's
            self._constrain(constraint)
        self._is_plain.clear()
        stated = [objective, *constraints, *self._domains]
        self.parameters = list({each.id: each for item in stated for each in item.parameters()}.values())

    def hold(self, answers: Mapping[int, Array]) -> None:
        """Give the user's variables their `value` and the constraints their `dual_value`, from these by their ids."""
        for source in (each.source for each in self.unknowns.values()):
            if isinstance(source, cp.Variable):
                source.save_value(np.array(answers[source.id]))
        for constraint in self.constraints:
            if constraint.id in answers:
                hold_multipliers(constraint, answers[constraint.id])

    def _is_affine(self, e: cp.Expression) -> bool:
        """Whether only affine atoms hold variables. Unlike cvxpy's test, this does not pass 0 × a convex atom."""
        if id(e) not in self._is_plain:
            plain = isinstance(e, cp.Variable) or not e.variables()
            self._is_plain[id(e)] = e, plain or (isinstance(e, AffAtom) and all(map(self._is_affine, e.args)))
        return self._is_plain[id(e)][1]

    def _affine(self, e: cp.Expression, priced: bool = False) -> cp.Expression:
        """e with a new variable in place of each atom that is not affine. `priced` says that e adds to the cost."""
        if isinstance(e, cp.Variable):
            return self._plain(e)
        if not e.variables():
            return e
        if isinstance(e, AffAtom):
            args = [self._affine(arg, priced) for arg in e.args]
            if isinstance(e, Promote) and not priced and e.size > _LONG and _is_long_sum(args[0]):
                args = [self._named(args[0], e.args[0])]
            return e if all(new is old for new, old in zip(args, e.args)) else e.copy(args)
        if priced and (cost := self._quadratic(e)) is not None:
            return cost
        if isinstance(e, cp.norm1):
            return cp.sum(self._bound(cp.abs(e.args[0]), e), e.axis, e.keepdims)
        return self._bound(e, e)

    def _plain(self, variable: cp.Variable) -> cp.Variable:
        """The variable or, if it has attributes, a plain one that is constrained as they say."""
        if variable.id not in self.unknowns:
            attributes = {name for name, value in variable.attributes.items() if value not in (None, False)}
            if attributes & {"integer", "boolean"}:
                raise InputError(f"{variable} is an integer variable, which makes the problem non-convex; relax it.")
            if refused := attributes.intersection(_UNSUPPORTED):
                raise InputError(f"{variable} has the attribute {refused.pop()!r}; use a plain real variable.")
            self.unknowns[variable.id] = Unknown(cp.Variable(variable.shape) if attributes else variable, variable)
            self._domains += variable.domain
            if attributes & {"symmetric", "PSD", "NSD", "diag"} and variable.size > 1:
                upper, lower = cp.upper_tri(variable), cp.upper_tri(variable.T)
                self._domains += [upper == 0, lower == 0] if "diag" in attributes else [upper == lower]
        return self.unknowns[variable.id].variable

    def _new(self, shape: tuple[int, ...], source: Source) -> cp.Variable:
        variable = cp.Variable(shape)
        self.unknowns[variable.id] = Unknown(variable, source)
        return variable

    def _named(self, value: cp.Expression, source: Source) -> cp.Variable:
        """A new variable that equals a value. Repeating a long sum, such as a mean, in many rows would be dense."""
        variable = self._new(value.shape, source)
        self.parts.append(Part("equality", value - variable, source))
        return variable

    def _quadratic(self, e: cp.Expression) -> cp.Expression | None:
        """For a square, a Huber loss or a quadratic form in the objective, an expression that stands for its value."""
        arg = e.args[0] if e.args else e
        if isinstance(e, Power) and isinstance(e.p, cp.Constant) and e.p.value == 2:
            if isinstance(arg, Pnorm) and arg.p == 2:
                return cp.sum(self._priced("square", arg.args[0], e), arg.axis, arg.keepdims)
            return self._priced("square", arg, e)
        if isinstance(e, cp.quad_over_lin) and not e.args[1].variables():
            axis, keepdims = e.get_data() or (None, False)  # older releases of cvxpy take no axis here
            return cp.sum(self._priced("square", arg, e), axis, keepdims) / e.args[1]
        if isinstance(e, Huber):
            return self._priced("huber", arg, e, e.M)
        if isinstance(e, QuadForm) and not e.args[1].variables():
            sign, price = _direction(e), self._new(e.shape, e)
            self.parts.append(Part("quadratic", self._affine(arg), e, price, sign * e.args[1]))
            return sign * price
        return None

    def _priced(self, kind: Kind, arg: cp.Expression, source: Source, data: cp.Expression | None = None) -> cp.Variable:
        while isinstance(arg, cp.abs):  # a square does not see the sign
            arg = arg.args[0]
        price = self._new(arg.shape, source)
        self.parts.append(Part(kind, self._affine(arg), source, price, data))
        return price

    def _bound(self, atom: cp.Expression, source: Source) -> cp.Expression:
        """A new expression that is at least a convex atom, or at most a concave one."""
        sign, t = _direction(atom), self._new(atom.shape, source)
        if isinstance(atom, (cp.max, cp.min, cp.norm_inf)):
            inner = cp.abs(atom.args[0]) if isinstance(atom, cp.norm_inf) else atom.args[0]
            kept = np.broadcast_to(0, inner.shape).max(atom.axis, keepdims=True).shape
            pieces, bound = self._pieces(inner, sign), cp.reshape(t, kept, order="F")
        elif isinstance(atom, (cp.abs, cp.maximum, cp.minimum)):
            pieces, bound = self._pieces(atom, sign), t
        else:
            on_affine = atom.copy([self._affine(arg) for arg in atom.args])
            self.parts.append(Part("cone", sign * on_affine <= t, source))
            return sign * t
        self.parts += [Part("inequality", piece - bound, source) for piece in pieces]
        return t if sign > 0 else -t

    def _pieces(self, e: cp.Expression, sign: int) -> list[cp.Expression]:
        """Affine expressions whose largest, entry by entry, is sign·e."""
        curved = [] if self._is_affine(e) else [arg for arg in e.args if not self._is_affine(arg)]
        if self._is_affine(e):
            pieces = [self._affine(e)]
        elif isinstance(e, (cp.maximum, cp.minimum)):
            found = [piece for arg in e.args for piece in self._pieces(arg, _direction(e))]
            pieces = [_signed(_spread(piece, e.shape), _direction(e)) for piece in found]
        elif isinstance(e, cp.abs) and curved and (e.args[0].is_nonneg() or e.args[0].is_nonpos()):
            pieces = self._pieces(e.args[0], 1 if e.args[0].is_nonneg() else -1)
        elif isinstance(e, cp.abs):
            inner = self._affine(e.args[0])
            pieces = [inner, -inner]
        elif isinstance(e, _ENTRYWISE) and len(curved) == 1:
            way = 1 if curved[0].is_convex() else -1
            args = [None if arg is curved[0] else self._affine(arg) for arg in e.args]
            found = [_signed(piece, way) for piece in self._pieces(curved[0], way)]
            pieces = [e.copy([piece if arg is None else arg for arg in args]) for piece in found]
        else:
            pieces = [self._affine(e)]
        return [_signed(piece, sign) for piece in pieces]

    def _constrain(self, constraint: cp.Constraint) -> None:
        if not constraint.size:
            return
        if isinstance(constraint, (Equality, Zero)):
            self.parts.append(Part("equality", self._affine(constraint.expr), constraint))
        elif isinstance(constraint, (Inequality, NonPos, NonNeg)):
            pieces = self._pieces(_entry_by_entry(constraint), -1 if isinstance(constraint, NonNeg) else 1)
            self.parts += [Part("inequality", piece, constraint) for piece in pieces]
        else:
            on_affine = constraint.copy([self._affine(arg) for arg in constraint.args])
            self.parts.append(Part("cone", on_affine, constraint))


def hold_multipliers(constraint: cp.Constraint, value: Array | list[Array]) -> None:
    """Set a constraint's `dual_value`, which for some cones is a list."""
    for variable, each in zip(constraint.dual_variables, value if isinstance(value, list) else [value]):
        variable.save_value(np.array(each)[()])


def _entry_by_entry(constraint: cp.Constraint) -> cp.Expression:
    """The constraint's expression. A constant bound on a largest entry bounds each one, and needs no variable."""
    if isinstance(constraint, Inequality) and constraint.shape == ():
        small, large = constraint.args
        if isinstance(small, (cp.max, cp.norm_inf)) and not large.variables():
            return (small.args[0] if isinstance(small, cp.max) else cp.abs(small.args[0])) - large
        if isinstance(large, cp.min) and not small.variables():
            return small - large.args[0]
    return constraint.expr


def _is_long_sum(e: cp.Expression) -> bool:
    adds = isinstance(e, (Sum, MulExpression)) and not isinstance(e, cp.multiply)
    return any((adds and arg.size > _LONG and bool(arg.variables())) or _is_long_sum(arg) for arg in e.args)


def _direction(atom: cp.Expression) -> int:
    """1 for a convex atom, and −1 for a concave one."""
    return 1 if (atom.is_atom_convex() if isinstance(atom, cp.atoms.atom.Atom) else atom.is_convex()) else -1


def _signed(e: cp.Expression, sign: int) -> cp.Expression:
    return e if sign > 0 else -e


def _spread(e: cp.Expression, shape: tuple[int, ...]) -> cp.Expression:
    return e if e.shape == shape else e + np.zeros(shape)


def replaced(item: Source, value_of: Callable[[Source], Array | None]) -> Source:
    """A copy of an expression or constraint, with a constant for each leaf that has a `value_of`."""
    if not item.args:
        return item if (value := value_of(item)) is None else cp.Constant(value)
    args = [replaced(arg, value_of) for arg in item.args]
    if isinstance(item, Huber) and item.M.parameters():  # its threshold is no argument
        return cp.huber(args[0], replaced(item.M, value_of))
    return item if all(new is old for new, old in zip(args, item.args)) else item.copy(args)


def at_values(item: Source, values: Mapping[int, Array]) -> Source:
    """An expression or constraint with its Parameters, or any other leaves, at the values given for their ids."""
    item = replaced(item, lambda leaf: values.get(getattr(leaf, "id", -1)))
    for left in item.parameters():
        if left.id in values and not np.array_equal(left.value, values[left.id]):
            raise InputError(f"{left.name()} is an atom's setting, such as an exponent; change it through its .value.")
    return item
