"""Products of a narrow Gaussian kernel, in which each cell of rows meets only the columns near its box.

All the terms that are left out of a sum are together less than the rounding error of the largest coefficient. So the
product is as exact as the full one, in which that coefficient's own point has such a term.
"""

import math
from typing import NamedTuple

import numpy as np

from . import costs, dense
from .blocks import padded
from .cells import Boxes
from .jit import jit
from .points import Flat, Points
from .program import EXP2, SQDIST, TILE, Program
from .simd import aligned, filled, lanes, load, maximum, next_ticket, spread, store
from .tiles import Outputs, Own, Plan, sweep_dense

Array = np.ndarray


class Neighbourhoods(NamedTuple):
    """Cell c has the `rows` from `starts[c]` to `starts[c + 1]`, and needs the columns within `reach` of its box."""

    rows: Array
    starts: Array
    boxes: Boxes
    reach: float
    """A squared distance."""


def reach_worth_using(program: Program, X: Points, height: int, coef: Array) -> float | None:
    """The squared distance past which terms may be left out, if that is faster for `height` rows of X."""
    width = padded(len(coef), X.dtype)
    if height * width < costs.NEARBY_ENTRIES or X.sparse or X.X.dtype != X.dtype or len(program.steps) > 1:
        return None
    (code, _, register, _), (scale, _), sizes = program.steps[0], program.constants[0], np.abs(coef)
    if code != EXP2 or register != SQDIST or not scale < 0 < sizes.max() < 1e290:
        return None
    reach = math.log2(np.finfo(X.dtype).eps / 2 * float(sizes.max() / sizes.sum())) / scale
    if X.cells.share_of_pairs(reach) > costs.NEARBY_SHARE:
        return None
    count, columns = len(X.cells.boxes.low), X.cells.share_of_boxes(reach) * len(coef)
    kept = (columns + lanes(X.X) * min(columns, 1 / 2)) / width  # a cell's columns are filled up to whole vectors
    rows_worth = kept * (height + costs.PACKING_ROWS * count) + costs.BOX_ROWS * count
    return reach if rows_worth < height else None


@jit
def sweep_nearby(
    X: Flat, near: Neighbourhoods, packed: dense.Packed, program: Program, outputs: Outputs, stop: int, tickets: Array
) -> None:
    """Add the product to `outputs.sums`, for the cells whose numbers the `tickets` give, up to `stop`."""
    W, d, count, none = lanes(packed.panels), packed.d, len(packed.columns), outputs.row_coef
    gaps, chosen, own_tickets = aligned(W, none), np.empty(count, np.int64), np.zeros(1, np.int64)
    panels, weights = aligned(len(packed.panels), none), aligned(count + W, none)
    while True:
        cell, kept = next_ticket(tickets), 0
        if cell >= stop:
            return
        first, last = near.starts[cell], near.starts[cell + 1]
        for left in range(0, count if first < last else 0, W):
            zero = squares = filled(gaps, 0)
            for k in range(d):
                z = load(packed.panels, left * d + k * W)
                below, above = spread(near.boxes.low, cell * d + k) - z, z - spread(near.boxes.high, cell * d + k)
                gap = maximum(maximum(below, above), zero)
                squares += gap * gap
            store(gaps, 0, squares)
            for j in range(left, min(left + W, count)):
                chosen[kept], weights[kept] = packed.columns[j], outputs.coef[j]
                kept += int(gaps[j - left] < near.reach)
        if kept:
            store(weights, kept, filled(weights, 0))
            some = dense.Packed(chosen[:kept], panels[: (kept + W - 1) // W * W * d], d)
            dense.fill(X.values, d, some.columns, some.panels)
            sums = Outputs(weights, outputs.sums[first:last], outputs.K, none, none, outputs.mix)
            plan, own_tickets[0] = Plan(0, last - first, TILE * costs.BAND_TILES, False), 0
            sweep_dense(X, near.rows[first:last], some, Own(outputs.K, outputs.K), program, sums, plan, own_tickets)
