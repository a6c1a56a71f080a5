"""What a hand-written number claims: its value, and how far the true one may lie from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from numbers import Real

import numpy as np

from ..support.errors import InputError

Written = float | str | Fraction | Decimal
"""A number as a student gives it: 0.25, "0.250", "1/4" or Fraction(1, 4)."""

_TRUSTED = 1e-6  # the share of the largest value beyond which digits are not marked
_TIE = 1e-6  # the share of half a unit by which a tie is let in or kept out


@dataclass(frozen=True, eq=False)
class Claim:
    """Each true value is said to lie `within` so much of its entry of `values`."""

    values: np.ndarray
    within: np.ndarray


def read_claim(written: Iterable[Written], name: str, decimals: int | None = None) -> Claim:
    """A decimal is right to half a unit in its last place, and a fraction is exact.

    A float has lost its trailing zeros, so 0, 1 and 0.5 would claim next to nothing. Such a number of one digit is
    read to the decimals of the others, though to no more than two digits, and to one decimal at the least.
    """
    numbers = [_parsed(each, name) for each in written]
    values = np.array([float(number) for number in numbers])
    rounded = [number for number in numbers if isinstance(number, Decimal) and number]
    finest = max((_places(number) for number in rounded), default=None)
    # 0.3 is too coarse a rounding of 0.25 to pass, but 0.13 is a fair one of 0.125.
    ties = 1 + _TIE if any(len(number.as_tuple().digits) > 1 for number in rounded) else 1 - _TIE

    def within(number: Decimal | Fraction) -> float:
        if decimals is not None:
            return 0.5 * 10.0**-decimals * (1 + _TIE)
        if isinstance(number, Fraction) or finest is None:
            return 0.0
        places = _places(number)
        if not number:
            places = max(places, finest, 1)
        elif len(number.as_tuple().digits) == 1:
            places = min(max(finest, 1), places + 1)
        return 0.5 * 10.0**-places * ties

    return Claim(values, np.maximum([within(number) for number in numbers], _TRUSTED * np.abs(values).max(initial=0)))


def _places(number: Decimal) -> int:
    return -int(number.as_tuple().exponent)


def _parsed(written: Written, name: str) -> Decimal | Fraction:
    try:
        if isinstance(written, Fraction):
            return written
        if not isinstance(written, str | Decimal | Real):
            raise ValueError
        text = str(written).replace("−", "-").replace(" ", "")
        if "/" in text:
            return Fraction(text)
        number = Decimal(text if isinstance(written, str | Decimal) else text.removesuffix(".0"))
        if not np.isfinite(float(number)):
            raise ValueError
        return number
    except (ValueError, ArithmeticError):
        raise InputError(f'{name} has the entry {written!r}; give numbers such as 0.25, "0.250" or "1/4".') from None
