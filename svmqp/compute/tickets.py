"""Lets compiled code on several threads share out work, in pieces too small to be worth a return to Python."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic


def tickets() -> np.ndarray:
    """A new counter."""
    return np.zeros(1, np.int64)


@intrinsic
def next_ticket(typing: Any, counter: Any) -> Any:
    """0, 1, 2, ..., each to one caller only."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", address, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counter), lower
