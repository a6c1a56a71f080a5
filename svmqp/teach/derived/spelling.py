"""Writes a user's cvxpy expression as mathematics, under the symbols of a `Layout`."""

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.broadcast_to import broadcast_to
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.transpose import transpose
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.constraints import Equality, Inequality

from ...problem.atoms import Power
from ...problem.function import Norm, Values
from ..document import when
from ..notation import named
from ..numerals import decimal
from .names import Names

_SUM, _PRODUCT, _ATOM = range(3)
"""How tightly a piece of text holds together, which decides where it needs brackets."""

_LISTED = 8  # arguments of one atom that are written out
_WORDS = {cp.maximum: "max", cp.minimum: "min", cp.norm_inf: "largest magnitude", cp.quad_over_lin: "squares over"}


def spelled(item: cp.Expression | cp.Constraint, names: Names) -> str:
    """The expression or constraint, with whole vectors in place of their entries."""
    return _Speller(names).text(item)


class _Speller:
    def __init__(self, names: Names) -> None:
        self.names = names

    def text(self, e: cp.Expression | cp.Constraint, least: int = _SUM) -> str:
        text, strength = self._spell(e)
        return text if strength >= least else f"({text})"

    def _spell(self, e: cp.Expression | cp.Constraint) -> tuple[str, int]:
        args = e.args
        match e:
            case Inequality() if args[0].is_constant() or not self._has_values(args[0]) and self._has_values(args[1]):
                return f"{self.text(args[1])} ≥ {self.text(args[0])}", _SUM
            case Inequality() | Equality():
                return f"{self.text(args[0])} {'=' if isinstance(e, Equality) else '≤'} {self.text(args[1])}", _SUM
            case Values():
                role = self.names.roles[e.function]
                return f"{role.name}({self.names.called_on(e)})", _ATOM
            case cp.Variable():
                return self.names.variable(e), _ATOM
            case cp.Parameter():
                return self.names.parameter(e), _ATOM
            case cp.Constant():
                return self._constant(e)
            case AddExpression():
                return self._sum(args)
            case NegExpression():
                return f"−{self.text(args[0], _PRODUCT)}", _SUM
            case Promote() | broadcast_to():
                return self._spell(args[0])
            case cp.multiply() | MulExpression():
                return self._product(e)
            case DivExpression() if isinstance(args[1], cp.Constant) and args[1].size == 1 and args[1].value == 2:
                halved = self.text(args[0], _PRODUCT)
                return f"{halved} / 2" if halved[0].isdigit() else f"½ {halved}", _PRODUCT
            case DivExpression():
                return f"{self.text(args[0], _PRODUCT)} / {self.text(args[1], _ATOM)}", _PRODUCT
            case Sum() if e.size == 1:
                return f"Σ {self.text(args[0], _PRODUCT)}", _PRODUCT
            case _ if isinstance(e, Power) and e.p.value == 2:
                return f"{self.text(args[0], _ATOM)}²", _PRODUCT
            case cp.abs():
                return self._spell(args[0]) if isinstance(args[0], Norm) else (f"|{self.text(args[0])}|", _ATOM)
            case cp.quad_over_lin() if e.size == 1 and isinstance(args[1], cp.Constant) and args[1].value == 1:
                return f"‖{self.text(args[0])}‖²", _PRODUCT
            case cp.norm1() | Pnorm() if e.size == 1 and getattr(e, "p", 1) in (1, 2):
                return f"‖{self.text(args[0])}‖{when(getattr(e, 'p', 1) == 1, '₁')}", _ATOM
            case index() | special_index():
                return f"{self.text(args[0], _ATOM)}[{self._places(e)}]", _ATOM
            case transpose():
                return f"{self.text(args[0], _ATOM)}ᵀ", _PRODUCT
        return self._call(e), _ATOM

    def _product(self, e: MulExpression) -> tuple[str, int]:
        left, right = e.args
        is_number = isinstance(left.args[0] if isinstance(left, Promote) else left, cp.Constant)
        first, second = self.text(left, _SUM if is_number else _PRODUCT), self.text(right, _PRODUCT)
        if isinstance(e, cp.multiply) and not (_is_scalar(left) or _is_scalar(right)):
            sign = " ∘ "
        else:
            sign = "·" if e.size == 1 < left.size else " × " if second[0].isdigit() else " "
        return first + sign + second, _SUM if first[0] == "−" else _PRODUCT

    def _has_values(self, e: cp.Expression) -> bool:
        return any(isinstance(variable, Values) for variable in e.variables())

    def _sum(self, args: list[cp.Expression]) -> tuple[str, int]:
        """cvxpy flattens sums, so each f(X) is here as its values followed by its intercept."""
        terms, awaited = [], None
        for arg in args:
            if awaited is None or (arg.args[0] if isinstance(arg, Promote) else arg) is not awaited:
                terms.append(arg)
            awaited = arg.function.intercept if isinstance(arg, Values) else None
        if len(terms) == 1:
            return self._spell(terms[0])
        first, *others = [self.text(term) for term in terms[:_LISTED]] + (["⋯"] if len(terms) > _LISTED else [])
        return first + "".join(f" − {text[1:]}" if text[0] == "−" else f" + {text}" for text in others), _SUM

    def _constant(self, e: cp.Constant) -> tuple[str, int]:
        legend, value = self.names.legend, e.value
        if e.ndim == 2 and min(e.shape) > 1:
            multiple = legend.matrix(sp.csr_array(value, dtype=float))
        else:
            multiple = legend.vector(np.ravel(value.toarray() if sp.issparse(value) else value, "F").astype(float))
        number = {1: "", -1: "−"}.get(multiple.scale, decimal(multiple.scale) + " ")  # type: ignore[call-overload]
        text = number + multiple.symbol if multiple.symbol else decimal(multiple.scale)
        return text, _SUM if multiple.scale < 0 else _PRODUCT if " " in text else _ATOM

    def _places(self, e: index | special_index) -> str:
        """The entries that an indexing takes, counted column by column."""
        (arg,) = e.args
        places = np.ravel(e.numeric([np.arange(arg.size).reshape(arg.shape, order="F")]), "F")
        return str(places[0]) if len(places) == 1 else self.names.legend.indices(places)

    def _call(self, e: cp.Expression | cp.Constraint) -> str:
        word = _WORDS.get(type(e), type(e).__name__.removesuffix("Atom").removesuffix("Approx").lower())
        texts = [self.text(arg) for arg in e.args[:_LISTED]] + (["⋯"] if len(e.args) > _LISTED else [])
        for setting in (getattr(e, name, None) for name in "pMk"):  # an exponent, a threshold or a count
            if setting is not None:
                texts.append(self.text(setting) if isinstance(setting, cp.Expression) else decimal(float(setting)))
        if getattr(e, "axis", None) is not None:
            texts.append(f"axis = {e.axis}")
        return f"{word if word in ('max', 'min', 'exp') else named(word)}({', '.join(texts)})"


def _is_scalar(e: cp.Expression) -> bool:
    return e.size == 1 or (isinstance(e, Promote | broadcast_to) and _is_scalar(e.args[0]))
