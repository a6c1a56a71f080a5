"""The values of the cvxpy Parameters in a primal or an edit. None of this imports cvxpy."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from ..compute.points import in_layout
from ..support.checks import as_floats
from ..support.errors import InputError

if TYPE_CHECKING:
    import cvxpy as cp

Array = np.ndarray


def values_of(parameters: Iterable["cp.Parameter"], fixed: Mapping[int, Array]) -> dict[int, Array]:
    """A copy of each one's value, by its id. A `fixed` value comes before the Parameter's own."""
    values = {}
    for each in parameters:
        if (value := fixed.get(each.id, each.value)) is None:
            raise InputError(f"{each.name()} is a cvxpy Parameter without a value; set its .value to a number.")
        values[each.id] = np.array(in_layout(value, sparse=False) if hasattr(value, "toarray") else value, dtype=float)
    return values


def are_same(earlier: Mapping[int, Array], now: Mapping[int, Array]) -> bool:
    return all(np.array_equal(earlier[key], value) for key, value in now.items())


def checked(parameter: "cp.Parameter", value: object) -> Array:
    """A value that fits the Parameter's shape and sign."""
    array = np.array(as_floats(value, parameter.name()))
    if array.shape != parameter.shape or not np.allclose(parameter.project(array), array, rtol=1e-10, atol=0):
        raise InputError(
            f"{parameter.name()} is a Parameter of shape {parameter.shape} and {parameter.sign.lower()} sign, "
            f"so it cannot be {value!r}."
        )
    return array
