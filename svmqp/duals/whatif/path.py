"""The exact path of the optimum as one parameter varies. It is made of straight pieces."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...models.solution import Solution
from ...problem.formulation import Formulation
from ...problem.qp import QP
from ...solve import Iterate, Request
from ...solve.homotopy import Derailed, Motion, Walk
from ...support.checks import as_number
from ...support.errors import InputError, PrecisionError
from ...support.memory import require_memory
from ..solving import solve_form
from .optimum import Optimum, require_no_cones, solved

if TYPE_CHECKING:
    import pandas as pd

    from ..dual import Dual

Array = np.ndarray

_MOST_CHANGED = 64
"""After this many places have changed sides, the KKT system is factored anew."""
_SAME = 1e-9
"""Breakpoints that differ by less than this share are one."""
_LOWER, _INSIDE, _UPPER = range(3)


class Event(NamedTuple):
    """At the parameter's value `C`, entry `variable` of α changes its state: "zero", "free" or "bounded".

    `row` is that variable's row, or −1 in a derived dual.
    """

    C: float
    variable: int
    row: int
    before: str
    after: str


class _Knot(NamedTuple):
    """The optimum at one value: each variable's side, the values of those inside their bounds, and b's multipliers."""

    value: float
    sides: Array
    inside: Array
    multipliers: Array


@dataclass(frozen=True, eq=False)
class _Line:
    """A problem whose bounds, totals and linear term are affine in a parameter, between two of its values."""

    low: float
    high: float
    first: QP
    last: QP

    def _rate(self, name: str) -> Array:
        start, end = getattr(self.first, name), getattr(self.last, name)
        return np.subtract(end, start, out=np.zeros(len(start)), where=end != start) / (self.high - self.low)

    @cached_property
    def rates(self) -> dict[str, Array]:
        return {name: self._rate(name) for name in ("lower", "upper", "linear", "totals")}

    def at(self, value: float) -> QP:
        moved = {name: getattr(self.first, name) + (value - self.low) * rate for name, rate in self.rates.items()}
        return replace(self.first, **moved)

    def holds(self, value: float, qp: QP) -> bool:
        """Whether `qp` is the problem that the line gives at this value."""
        ours, probe = self.at(value), np.cos(np.arange(qp.size))
        pairs = [(getattr(ours, name), getattr(qp, name)) for name in (*self.rates, "group")]
        if qp.equalities.shape != ours.equalities.shape:
            return False
        pairs.append((ours.equalities @ probe, qp.equalities @ probe))
        if not qp.shares_kernel_part(ours) or qp.ridge is not None:
            pairs.append((ours.curvature(probe), qp.curvature(probe)))
        return all(np.allclose(a, b, 1e-12, 1e-12 * np.abs(b[np.isfinite(b)]).max(initial=0)) for a, b in pairs)


class ExactPath:
    """Every optimum of `dual` for `parameter` from `knots[0]` to `knots[-1]`. α is linear between the `knots`."""

    def __init__(self, dual: "Dual", parameter: str, low: float, high: float) -> None:
        self.dual, self.parameter = dual, parameter
        self._first, middle, last = (self._form_at(value) for value in (low, (low + high) / 2, high))
        require_no_cones(self._first, "An exact path")
        self._line = line = _Line(low, high, self._first.stated, last.stated)
        alike = len({(form.qp.size, len(form.qp.totals)) for form in (self._first, middle, last)}) == 1
        if not (alike and line.holds((low + high) / 2, middle.stated) and line.holds(high, last.stated)):
            raise InputError(
                f"The path of this dual in {parameter} is curved, as it is for the squared hinge, since more than "
                "bounds, totals and the linear term depend on it. Use path() on a grid of values."
            )
        self._knots, self._pieces = _simplified(self._follow(), line)

    def _form_at(self, value: float) -> Formulation:
        return self.dual.with_parameters(**{self.parameter: value}).formulation

    def _follow(self) -> Iterator[_Knot]:
        """Each stretch begins at a certified optimum, and at most doubles the parameter, so errors cannot pile up."""
        line, value, last, stalls = self._line, self._line.low, None, 0
        while value < line.high:
            form, end = self._form_at(value), min(2 * value, line.high) if value > 0 else line.high
            levels = 0.0 if form.levels is None or form.lowering is not None else form.levels
            start = None if last is None else Iterate(_beta(last, form.qp), last.multipliers - levels)
            optimum, span = Optimum(form, solved(form, start)), end - value
            yield _knot(value, form.qp, optimum.kkt.beta, optimum.kkt.multipliers + levels)
            walk = Walk(optimum.system, Motion.of(optimum.system, *(span * rate for rate in line.rates.values())))
            reached, goes_on = value, True
            try:
                while goes_on and (len(walk.changed) < _MOST_CHANGED or reached <= value * (1 + _SAME)):
                    goes_on = walk.advance()
                    reached = max(reached, value + walk.time * span) if goes_on else end
                    state, _ = walk.settled(qp := line.at(reached))
                    yield (last := _knot(reached, qp, state.beta, state.multipliers + levels))
            except Derailed:
                if (stalls := stalls + 1) > 100 or reached == value:
                    raise PrecisionError(
                        f"Rounding errors hide the path beyond {self.parameter}={reached:g}. Scale the features, end "
                        "the path there, or use path() on a grid of values."
                    ) from None
            value = reached

    @cached_property
    def knots(self) -> Array:
        """The first value, the breakpoints and the last value. One at which α jumps is there twice."""
        return np.array([knot.value for knot in self._knots])

    @property
    def breakpoints(self) -> Array:
        """The values at which some variable meets or leaves a bound, in increasing order."""
        return np.unique(self.knots[1:-1])

    @cached_property
    def alpha(self) -> Array:
        """α at each of the `knots`, in a row."""
        size = self._first.n_alpha
        require_memory(16 * len(self.knots) * size, f"α at {len(self.knots):,} knots", "Use at(), or events.")
        forms = (self._first if self._first.lowering is None else self._form_at(each) for each in self.knots.tolist())
        return np.array(
            [form.variables(_beta(knot, self._line.at(knot.value)))[:size] for form, knot in zip(forms, self._knots)]
        )

    @cached_property
    def intercept(self) -> Array:
        """b at each of the `knots`, as `Solution.intercept` gives it."""
        form, gram = self._first, self._first.training.gram
        if form.lowering is None and not form.normalised and gram.origin is None and gram.projection is None:
            return np.array([knot.multipliers @ form.intercept for knot in self._knots])
        return np.array([self.at(value).intercept for value in self.knots.tolist()])

    @cached_property
    def events(self) -> list[Event]:
        """What changes at each breakpoint. A row is on the margin while its variable is "free"."""
        form, events = self._first, []
        ends = [form.variables(bound) for bound in (self._line.first.lower, self._line.first.upper)]

        def state(sides: Array, variable: int) -> str:
            if sides[variable] == _INSIDE:
                return "free"
            return "zero" if ends[int(sides[variable] == _UPPER)][variable] == 0 else "bounded"

        lasting = [sides for sides, length in zip(self._pieces, np.diff(self.knots)) if length]
        for value, (before, after) in zip(self.breakpoints.tolist(), pairwise(lasting)):
            for variable in np.flatnonzero(before != after).tolist():
                has_row = form.derivation is None and variable < form.n_alpha
                row = variable % form.training.n if has_row else -1
                events.append(Event(value, variable, row, state(before, variable), state(after, variable)))
        return events

    def table(self) -> "pd.DataFrame":
        """The `events`, as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.events, columns=[self.parameter, *Event._fields[1:]])

    def at(self, value: float) -> Solution:
        """The certified solution at any value on the path."""
        line, value = self._line, as_number(value, self.parameter, at_least=self._line.low, at_most=self._line.high)
        piece = min(int(self.knots.searchsorted(value, "right")) - 1, len(self._pieces) - 1)
        before, after = self._knots[piece : piece + 2]
        share = (value - before.value) / (after.value - before.value)
        beta = (1 - share) * _beta(before, line.at(before.value)) + share * _beta(after, line.at(after.value))
        sides = before.sides if share == 0 else after.sides if share == 1 else self._pieces[piece]
        dual = self.dual.with_parameters(**{self.parameter: value})
        form, knot = dual.formulation, _Knot(value, sides, beta[sides == _INSIDE], before.multipliers)
        return Solution(dual, solve_form(form, Request("smo", exact=True), Iterate(_beta(knot, form.qp)), None), form)

    def __repr__(self) -> str:
        low, high, count = self._line.low, self._line.high, len(self.breakpoints)
        return f"Exact path in {self.parameter} from {low:g} to {high:g}, with {count:,} breakpoints"


def _knot(value: float, qp: QP, beta: Array, multipliers: Array) -> _Knot:
    sides = np.where(beta <= qp.lower, _LOWER, np.where(beta >= qp.upper, _UPPER, _INSIDE)).astype(np.int8)
    return _Knot(value, sides, beta[sides == _INSIDE], multipliers)


def _beta(knot: _Knot, qp: QP) -> Array:
    beta = np.where(knot.sides == _UPPER, qp.upper, qp.lower)
    beta[knot.sides == _INSIDE] = knot.inside
    return beta


def _simplified(found: Iterator[_Knot], line: _Line) -> tuple[list[_Knot], list[Array]]:
    """The knots at which some variable changes sides, between the path's ends; and the sides along each piece.

    Where α is not unique it may jump, and then there are two knots at one value.
    """
    knots, pieces = [next(found)], list[Array]()
    for knot in found:
        if knot.value - knots[-1].value <= _SAME * abs(knot.value):
            qp = line.at(knot.value)
            before, after = _beta(knots[-1], qp), _beta(knot, qp)
            knot = knot._replace(value=knots[-1].value)
            if len(knots) == 1 or knots[-2].value == knot.value:
                knots[-1] = knot
                continue
            if np.abs(after - before).max() <= 1e-6 * np.abs(after).max():
                continue
        sides = np.where(knot.sides == knots[-1].sides, knot.sides, np.int8(_INSIDE))
        if pieces and np.array_equal(sides, pieces[-1]) and knots[-2].value < knots[-1].value < knot.value:
            knots.pop()
        else:
            pieces.append(sides)
            if len(pieces) % 1024 == 0:
                size = 1024 * (2 * sides.nbytes + knot.inside.nbytes)
                require_memory(4 * size, f"The path beyond {len(pieces):,} breakpoints", "Follow a shorter range.")
        knots.append(knot)
    if knots[-2].value == knots[-1].value:
        del knots[-1], pieces[-1]
    knots[-1] = knots[-1]._replace(value=line.high)
    return knots, pieces


def exact_path(dual: "Dual", **span: tuple[float, float]) -> ExactPath:
    """Every breakpoint of the optimum, as in `exact_path(dual, C=(0.01, 100))`. ν, ε and Parameters work too."""
    if not isinstance(getattr(dual, "formulation", None), Formulation):
        raise InputError("exact_path follows one Dual; for several classes, pass one of dual.duals.")
    if len(span) != 1 or np.shape(*span.values()) != (2,):
        raise InputError("Give one parameter with its first and last value, as in exact_path(dual, C=(0.01, 100)).")
    ((name, ends),) = span.items()
    low, high = sorted(as_number(end, name) for end in ends)
    if high - low <= 10 * _SAME * abs(high):
        raise InputError(f"The ends of {name} are both {low:g}; give two different values, or solve the dual.")
    return ExactPath(dual, name, low, high)
