"""The symbols of a primal's functions, points, variables and parameters."""

from dataclasses import dataclass
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ...problem.derive import Derivation, Use
from ...problem.function import Function, Norm, Values
from ...problem.space import are_equal
from ...support.items import Data
from ..notation import subscript
from .legend import Legend

Array = np.ndarray

_POINT_SETS = 4  # of one function, past which they are all taken as one


class PointSet(NamedTuple):
    """Points at which a function is evaluated, with their `places` among all of its points."""

    symbol: str
    places: Array


@dataclass(frozen=True, eq=False)
class Role:
    """A function's symbols. `index` tells its w, b, φ and k from those of other functions."""

    use: Use
    name: str
    index: str
    sets: list[PointSet]

    @property
    def w(self) -> str:
        return f"w{self.index}"

    @property
    def b(self) -> str:
        return f"b{self.index}"

    @property
    def phi(self) -> str:
        return f"φ{self.index}"


class Names:
    """`meanings` says in words what each letter stands for that the user did not choose."""

    def __init__(self, derivation: Derivation) -> None:
        primal = derivation.primal
        self.legend, self.roles, self.points = Legend(), dict[Function, Role](), dict[str, Data]()
        self._symbols, self._calls = dict[int, str](), dict[int, tuple[PointSet, Array]]()
        own = [each.source for each in primal.statement.unknowns.values() if isinstance(each.source, cp.Variable)]
        for name in [*primal.names.values(), *(each.name() for each in [*own, *primal.statement.parameters])]:
            self.legend.reserve(name)
        for number, use in enumerate(derivation.uses, 1):
            function, index = use.function, subscript(number) if len(derivation.uses) > 1 else ""
            name = primal.names[function]
            symbol = name if function.name is None and len(name) == 1 else self.legend.user(name)
            calls = [each for each in primal.values if each.function is function]
            role = self.roles[function] = Role(use, symbol, index, self._point_sets(use, calls))
            self._symbols[function.length.id] = f"‖{role.w}‖"
            if function.has_intercept:
                self._symbols[function.intercept.id] = role.b
        self.legend.reserve("b")

    def _point_sets(self, use: Use, calls: list[Values]) -> list[PointSet]:
        places = np.split(use.places, np.cumsum([call.size for call in calls])[:-1])
        distinct = {each.tobytes(): (call, each) for call, each in zip(calls, places)}
        if len(distinct) > _POINT_SETS:
            whole = PointSet(self._letter_of(use.points), np.arange(use.points.shape[0]))
            self._calls |= {call.id: (whole, each) for call, each in zip(calls, places)}
            return [whole]
        sets = {key: PointSet(self._letter_of(call.points), each) for key, (call, each) in distinct.items()}
        self._calls |= {call.id: (sets[each.tobytes()], each) for call, each in zip(calls, places)}
        return list(sets.values())

    def _letter_of(self, points: Data) -> str:
        for letter, known in self.points.items():
            if are_equal(known, points):
                return letter
        letter = self.legend.fresh("xzuv")
        self.points[letter] = points
        return letter

    def called_on(self, values: Values) -> str:
        """The points of one call of a function, as a whole."""
        points, places = self._calls[values.id]
        if np.array_equal(points.places, places):
            return points.symbol.upper()
        return f"{points.symbol.upper()}[{places[0] if len(places) == 1 else self.legend.indices(places)}]"

    def variable(self, variable: cp.Variable) -> str:
        """The user's name for a variable or, if cvxpy has only numbered it, a free letter."""
        if variable.id not in self._symbols:
            self._symbols[variable.id] = (
                self.legend.fresh("θρσω") if is_nameless(variable) else self.legend.user(variable.name())
            )
        return self._symbols[variable.id]

    def parameter(self, parameter: cp.Parameter) -> str:
        if parameter.id not in self._symbols:
            name = parameter.name()
            self._symbols[parameter.id] = self.legend.fresh("CD") if is_nameless(parameter) else self.legend.user(name)
        return self._symbols[parameter.id]


def is_nameless(leaf: cp.Variable | cp.Parameter) -> bool:
    return leaf.name() in (f"var{leaf.id}", f"param{leaf.id}")


def is_users(source: object, roles: dict[Function, Role]) -> bool:
    """Whether a block of the primal's unknowns is an ordinary variable of the user's."""
    ordinary = isinstance(source, cp.Variable) and not isinstance(source, Values | Norm)
    return ordinary and not any(source is function.intercept for function in roles)


def by_point_set(matrix: sp.csr_array, role: Role) -> list[tuple[str, sp.csr_array]]:
    """A matrix whose columns are all of a function's points, as a matrix on each set of them that it needs."""
    entries = matrix.tocoo()
    row, column, value = (each[entries.data != 0] for each in (entries.row, entries.col, entries.data))

    def fit(points: PointSet) -> tuple[bool, bool]:
        return bool(np.isin(column, points.places).all()), len(points.places) == matrix.shape[0]

    # Constraints that were added to the dual may have brought points of their own.
    others = PointSet(f"{role.sets[0].symbol}′", np.setdiff1d(column, role.use.places))
    found = []
    for symbol, places in [*sorted(role.sets, key=fit, reverse=True), others]:
        if (inside := np.isin(column, places)).any():
            position = np.zeros(matrix.shape[1], int)
            position[places[::-1]] = np.arange(len(places))[::-1]
            i, c = row[inside], column[inside]
            # A point may be in a set twice. Row i then takes copy i if it can, which keeps a diagonal a diagonal.
            j = np.where((i < len(places)) & (places[i % len(places)] == c), i, position[c])
            found.append((symbol, sp.csr_array((value[inside], (i, j)), (matrix.shape[0], len(places)))))
            row, column, value = row[~inside], column[~inside], value[~inside]
    return found
