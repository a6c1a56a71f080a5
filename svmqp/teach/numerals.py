"""How a derivation writes its numbers: as fractions if those check exactly, and otherwise rounded."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..models.solution import Solution
from ..problem.formulation import Formulation
from .notation import with_names
from .small import SmallDual

SHOWN = 6
"""The entries of a vector, the terms of a sum and the rows of a matrix that are written out."""

_DENOMINATOR = 1000  # past which a fraction is harder to read than its decimals
_CHECKED = 40  # variables, up to which fractions are tried


def decimal(value: float, digits: int = 6) -> str:
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value + 0.0:.{digits}g}").replace("-", "−")


@dataclass(frozen=True)
class Numerals:
    """Call it on a number. `exact` says that the problem and its optimum are known to be rational."""

    exact: bool = False
    digits: int = 6

    def __call__(self, value: float) -> str:
        if self.exact and math.isfinite(value):
            fraction = Fraction(float(value)).limit_denominator(_DENOMINATOR)
            if abs(fraction - value) <= 1e-11:
                return str(fraction).replace("-", "−")
        return decimal(value, self.digits)

    def of_size(self, unit: float) -> Callable[[float], str]:
        """A writer of values of about that size, among which what is lost in rounding reads as the zero that it is."""
        return lambda value: self(0.0 if abs(value) < 1e-11 * unit else value)

    def factor(self, value: float) -> str:
        """The number as it must be written after an operator."""
        text = self(value)
        return f"({text})" if text.startswith("−") else text

    def vector(self, values: np.ndarray) -> str:
        """The first few entries, then dots."""
        most = 2 * SHOWN if self.exact else SHOWN
        return "(" + ", ".join([*map(self, values[:most]), *(["⋯"] if len(values) > most else [])]) + ")"

    def matrix(self, corner: np.ndarray, size: int) -> list[list[str]]:
        """The cells of a size × size matrix, from its top left corner."""
        short = Numerals(self.exact, 4)
        cells = [list(map(short, row)) for row in corner]
        if len(corner) == size:
            return cells
        return [*([*row, "⋯"] for row in cells), ["⋮"] * len(corner) + ["⋱"]]

    def terms(self, pairs: Iterable[tuple[float, str]]) -> list[str]:
        """Signed terms such as "− 1/4 α₂", from coefficients and symbols. Zeros are left out."""
        terms = []
        for value, symbol in pairs:
            if (size := self(abs(value))) != "0":
                product = symbol if symbol and size == "1" else f"{size} {symbol}".strip()
                terms.append(("− " if value < 0 else "+ ") + product)
        return terms


def summed(terms: Sequence[str], start: str = "", width: int = 66) -> list[str]:
    """Signed terms as one sum, broken into lines."""
    first, *others = terms or ["+ 0"]
    lines = [start + first.removeprefix("+ ").replace("− ", "−", first.startswith("− "))]
    for term in others:
        if len(with_names(lines[-1] + term)) < width:
            lines[-1] += " " + term
        else:
            lines.append("    " + term)
    return lines


def has_rational_data(form: Formulation) -> bool:
    """Whether the dual is small and its numbers are fractions, so that one could work it exactly by hand."""
    return _rational_data(form) is not None


def _rational_data(form: Formulation) -> list[np.ndarray] | None:
    # exp(−γd²) is a fraction only where it underflows.
    if not SmallDual.suits(form, _CHECKED) or any(each.space.gram.kernel.linear_part == 0 for each in form.outputs):
        return None
    dual = SmallDual.of(form, _CHECKED)
    data = [
        _rational(each, 10**6, 1e-15) for each in (dual.Q, dual.q, dual.equalities, dual.totals, dual.lower, dual.upper)
    ]
    return None if any(None in each for each in data) else data


def checks_exactly(solution: Solution) -> bool:
    """Whether the fractions nearest to α and the multipliers meet every KKT condition with no rounding at all."""
    if not solution.kkt.ok or (data := _rational_data(solution.formulation)) is None:
        return False
    alpha = _rational(solution.alpha, _DENOMINATOR, 1e-9)
    m = _rational(solution.reading.multipliers, _DENOMINATOR, 1e-9, solution.kkt.unit)
    if None in alpha or None in m:
        return False
    Q, q, A, totals, lower, upper = data
    r = Q @ alpha + q + m @ A
    feasible = (A @ alpha == totals).all() and (lower <= alpha).all() and (alpha <= upper).all()
    return bool(feasible and (r[alpha < upper] >= 0).all() and (r[alpha > lower] <= 0).all())


def _rational(values: np.ndarray, denominator: int, within: float, least: float = 0.0) -> np.ndarray:
    """Each value as a fraction, or None if none is that near, relative to the largest value or to `least`."""
    size = np.abs(values[np.isfinite(values)]).max(initial=least)

    def nearest(value: float) -> Fraction | float | None:
        if math.isinf(value):
            return value
        fraction = Fraction(value).limit_denominator(denominator)
        return fraction if abs(fraction - value) <= within * size else None

    return np.array([nearest(value) for value in values.ravel().tolist()], dtype=object).reshape(values.shape)
