"""The measures of dense points, for the tiles. `sparse` has the same five names for sparse ones."""

from functools import partial
from typing import NamedTuple

import numpy as np

from . import costs
from .blocks import empty_block, padded
from .jit import jit, leaf
from .points import Flat
from .program import CHI2, DOT, L1, OVERLAP, SQDIST, TILE
from .simd import Lanes, absolute, filled, lanes, load, minimum, spread, store, where_less
from .threads import in_slices

Array = np.ndarray


class Packed(NamedTuple):
    """Chosen points in panels: a vector of points at a time, stored feature by feature. Spare lanes hold zeros."""

    columns: Array
    panels: Array
    d: int


def pack(Z: Flat, d: int, columns: Array) -> Packed:
    dtype = Z.values.dtype.type
    panels = empty_block(1, padded(len(columns), dtype) * d, dtype)[0]
    in_slices(lambda part: fill(Z.values, d, columns[part], panels[part.start * d :]), len(columns), panels.size)
    return Packed(columns, panels, d)


@jit
def fill(values: Array, d: int, columns: Array, panels: Array) -> None:
    """Write the panels of the chosen points."""
    W = lanes(values)
    for panel in range((len(columns) + W - 1) // W):
        count = min(W, len(columns) - panel * W)
        for k in range(d if count < W else 0):
            store(panels, (panel * d + k) * W, filled(values, 0))
        for first in range(0, d, costs.PACKED_FEATURES):
            for lane in range(count):
                start = columns[panel * W + lane] * d
                for k in range(first, min(first + costs.PACKED_FEATURES, d)):
                    panels[np.uintp((panel * d + k) * W + lane)] = values[np.uintp(start + k)]


@partial(leaf, allocates=True)
def workspace(packed: Packed) -> Array:
    """Room for where each row of a tile starts."""
    return np.empty(TILE, np.int64)


@leaf
def stride(packed: Packed, count: int) -> int:
    """How many of the `count` panels stay in the cache while rows stream past."""
    return max(1, costs.PANEL_BYTES * count // (packed.panels.itemsize * len(packed.panels) + 1))


@leaf
def prepare(X: Flat, rows: Array, packed: Packed, first: int, stop: int, starts: Array) -> None:
    """The last row stands in for missing ones, since rows are taken four at a time."""
    for r in range(TILE):
        starts[r] = rows[min(r, len(rows) - 1)] * packed.d


@leaf
def measure(X: Flat, rows: Array, packed: Packed, panel: int, starts: Array, needs: Array, out: Array) -> None:
    """Fill the registers of the measures that are needed. Each call is inlined, and so knows its term."""
    values, height, panels, d = X.values, len(rows), packed.panels, packed.d
    if needs[DOT]:
        _sum_terms(DOT, values, starts, height, d, panels, panel, out)
    if needs[SQDIST]:
        _sum_terms(SQDIST, values, starts, height, d, panels, panel, out)
    if needs[L1]:
        _sum_terms(L1, values, starts, height, d, panels, panel, out)
    if needs[CHI2]:
        _sum_terms(CHI2, values, starts, height, d, panels, panel, out)
    if needs[OVERLAP]:
        _sum_terms(OVERLAP, values, starts, height, d, panels, panel, out)


@partial(leaf, forceinline=True)
def _sum_terms(
    measure: int, X: Array, starts: Array, height: int, d: int, panels: Array, panel: int, out: Array
) -> None:
    """Sum a term over the features for four rows at once, so that each load serves four sums."""
    W, zero = lanes(X), filled(X, 0)
    for first in range(0, d, costs.PANEL_FEATURES):
        for r in range(0, height, 4):
            x0, x1, x2, x3, to = starts[r], starts[r + 1], starts[r + 2], starts[r + 3], (measure * TILE + r) * W
            s0 = s1 = s2 = s3 = zero
            if first:
                s0, s1, s2, s3 = load(out, to), load(out, to + W), load(out, to + 2 * W), load(out, to + 3 * W)
            for k in range(first, min(first + costs.PANEL_FEATURES, d)):
                z = load(panels, (panel * d + k) * W)
                s0 = add_term(measure, s0, spread(X, x0 + k), z, zero)
                s1 = add_term(measure, s1, spread(X, x1 + k), z, zero)
                s2 = add_term(measure, s2, spread(X, x2 + k), z, zero)
                s3 = add_term(measure, s3, spread(X, x3 + k), z, zero)
            store(out, to, s0)
            store(out, to + W, s1)
            store(out, to + 2 * W, s2)
            store(out, to + 3 * W, s3)


@partial(leaf, forceinline=True)
def add_term(measure: int, running: Lanes, x: Lanes, z: Lanes, zero: Lanes) -> Lanes:
    """Distances come from differences, not from norms and dot products, so that no offset costs digits."""
    if measure == DOT:
        return running + x * z
    if measure == SQDIST:
        return running + (x - z) * (x - z)
    if measure == L1:
        return running + absolute(x - z)
    if measure == CHI2:
        return running + where_less(zero, x + z, (x - z) * (x - z) / (x + z), zero)
    return running + minimum(x, z)
