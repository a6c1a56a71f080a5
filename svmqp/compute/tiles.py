"""Compiled kernel evaluation, one cache-sized tile at a time.

The columns are packed once into panels: one vector of points, stored feature by feature. A tile is
`TILE` rows against one panel. Its dot products or distances go into registers (rows of a small
buffer), the kernel's program turns them into kernel values, and these are summed or stored before
they leave the cache.

Points arrive as `(values, indices, indptr, norms)`: CSR with squared norms, or for dense points the
flat row-major values alone.
"""

from functools import partial
from typing import Any

import numpy as np

from . import sparse
from .jit import jit, leaf
from .program import ADD, AFFINE, DOT, EXP2, L1, MULTIPLY, SQDIST, SQRT, TILE
from .simd import (
    absolute,
    aligned,
    copy,
    exp2,
    filled,
    lanes,
    load,
    next_ticket,
    riffle_high,
    riffle_low,
    spread,
    sqrt,
    store,
    total,
)
from .sparse import Flat

Array = np.ndarray

_RIFFLES = TILE.bit_length() - 1
_DEPTH = 1024  # features of a panel that stay in the L2 cache while a tile's rows use them
_PACKED = 80  # and those that stay in the L1 cache while they are packed
PANEL_BYTES = 400_000  # of panels that stay in the L2 cache while rows stream past


@jit
def pack_dense(values: Array, d: int, columns: Array, panels: Array) -> None:
    """Fill the panels of the chosen points; lanes that are left over hold zeros."""
    W = lanes(values)
    for panel in range((len(columns) + W - 1) // W):
        part = columns[panel * W : (panel + 1) * W]
        for k in range(d if len(part) < W else 0):
            store(panels, (panel * d + k) * W, filled(values, 0))
        for first in range(0, d, _PACKED):
            for lane in range(len(part)):
                for k in range(first, min(first + _PACKED, d)):
                    panels[np.uintp((panel * d + k) * W + lane)] = values[np.uintp(part[lane] * d + k)]


def _dense_measure(term: Any) -> Any:
    @leaf
    def measure(X: Array, starts: Array, d: int, panels: Array, panel: int, out: Array, at: int) -> None:
        """Sum a term over the features for four rows at once, so that each load serves four sums."""
        W = lanes(X)
        for first in range(0, d, _DEPTH):
            for r in range(0, len(starts), 4):
                x0, x1, x2, x3, to = starts[r], starts[r + 1], starts[r + 2], starts[r + 3], at + r * W
                s0 = s1 = s2 = s3 = filled(X, 0)
                if first:
                    s0, s1, s2, s3 = load(out, to), load(out, to + W), load(out, to + 2 * W), load(out, to + 3 * W)
                for k in range(first, min(first + _DEPTH, d)):
                    z = load(panels, (panel * d + k) * W)
                    s0 = term(s0, spread(X, x0 + k), z)
                    s1 = term(s1, spread(X, x1 + k), z)
                    s2 = term(s2, spread(X, x2 + k), z)
                    s3 = term(s3, spread(X, x3 + k), z)
                store(out, to, s0)
                store(out, to + W, s1)
                store(out, to + 2 * W, s2)
                store(out, to + 3 * W, s3)

    return measure


# Distances come from differences, not from norms and dot products, so that no offset costs digits.
_dense_dot = _dense_measure(leaf(lambda s, x, z: s + x * z))
_dense_sqdist = _dense_measure(leaf(lambda s, x, z: s + (x - z) * (x - z)))
_dense_l1 = _dense_measure(leaf(lambda s, x, z: s + absolute(x - z)))


@partial(leaf, forceinline=True)
def _carry_out(code: int, value: Any, registers: Array, other: int) -> Any:
    if code == EXP2:
        return exp2(value)
    if code == SQRT:
        return sqrt(value)
    if code == ADD:
        return value + load(registers, other)
    if code == MULTIPLY:
        return value * load(registers, other)
    return value if code == AFFINE else absolute(value)


@leaf
def _run(
    steps: Array, constants: Array, registers: Array, height: int, weights: Any, running: int, row_coef: Array
) -> Any:
    """Carry out a kernel's program on one tile.

    If `running` is set, the last step's values are not stored: they are added there, times `weights`.
    Their sum down the rows, times `row_coef` if that is not empty, is returned.
    """
    W, mirrored = lanes(registers), filled(registers, 0)
    for step in range(len(steps)):
        code, summed = steps[step, 0], running and step == len(steps) - 1
        to, a, b = steps[step, 1] * TILE * W, steps[step, 2] * TILE * W, steps[step, 3] * TILE * W
        scale, shift = filled(registers, constants[step, 0]), filled(registers, constants[step, 1])
        for r in range(height):
            value = _carry_out(code, scale * load(registers, a + r * W) + shift, registers, b + r * W)
            if summed:
                store(registers, running + r * W, load(registers, running + r * W) + weights * value)
                if len(row_coef):
                    mirrored += spread(row_coef, r) * value
            else:
                store(registers, to + r * W, value)
    return mirrored


@leaf
def _measure(X: Flat, d: int, rows: Array, scratch: Any, packed: Any, panel: int, needs: Array, out: Array) -> None:
    """Fill the registers that a program starts from."""
    (Z, columns, panels, lengths, index), (starts, work) = packed, scratch
    W = lanes(panels)
    if len(X[2]):
        sparse.dots(len(rows), panels, panel, index[4], work, out)
        sparse.distances(X, rows, Z, columns[panel * W : (panel + 1) * W], lengths[panel * W :], needs, out)
        return
    starts = starts[: (len(rows) + 3) // 4 * 4]
    if needs[DOT]:
        _dense_dot(X[0], starts, d, panels, panel, out, DOT * TILE * W)
    if needs[SQDIST]:
        _dense_sqdist(X[0], starts, d, panels, panel, out, SQDIST * TILE * W)
    if needs[L1]:
        _dense_l1(X[0], starts, d, panels, panel, out, L1 * TILE * W)


@jit
def sweep(X: Flat, d: int, rows: Array, packed: Any, program: Any, outputs: Any, plan: Any, tickets: Array) -> None:
    """Add k(X[rows], columns) @ coef to `sums` or, if `coef` is empty, write the block to `K`.

    `outputs` is (coef, sums, K, row_coef, column_sums, mix); `coef` and the rows of `K` are padded to whole vectors.
    If `row_coef` is not empty, the transposed product is added to `column_sums` too. If `mix` is not, `K` has
    that matrix times the block added to it. Those two are for one thread.

    `plan` is (begin, end, band, symmetric). Threads that call this with the same `tickets` share the rows from
    `begin` to `end`, a `band` at a time. A `symmetric` block is computed below its diagonal, and copied above it.
    """
    (begin, end, band, symmetric), steps, panels = plan, program[1], packed[2]
    W = lanes(panels)
    registers = aligned((L1 + 2 + len(steps)) * TILE * W, panels)
    scratch = np.empty(TILE, np.int64), sparse.workspace(packed[4], panels)
    count, bands = (len(packed[1]) + W - 1) // W, (end - begin + band - 1) // band
    stride = max(1, PANEL_BYTES * count // (panels.itemsize * len(panels) + 1))
    if len(X[2]):
        stride = sparse.CHUNK // W
    reach = count if len(outputs[0]) else stride  # one thread makes the whole of a sum, so that its order is fixed
    while True:
        ticket = next_ticket(tickets)
        if not count or ticket >= bands * ((count + reach - 1) // reach):
            return
        left, upper = ticket // bands * reach, begin + ticket % bands * band
        for first in range(left, min(left + reach, count), stride):
            for top in range(upper, min(upper + band, end), TILE):
                stop = min(first + stride, count, (top + TILE + W - 1) // W if symmetric else count)
                place = top, first, stop, top // W * symmetric
                _strip(X, d, rows[top : top + TILE], scratch, packed, place, program, registers, outputs)


@leaf
def _strip(
    X: Flat, d: int, rows: Array, scratch: Any, packed: Any, place: Any, program: Any, registers: Array, outputs: Any
) -> None:
    """The tiles of the rows from `top` with the panels `first` to `stop`, mirrored if before `copied`."""
    (needs, steps, constants), (coef, sums, K, row_coef, column_sums, mix) = program, outputs
    (top, first, stop, copied), W, zero = place, lanes(registers), filled(registers, 0)
    result, running = steps[-1, 1] * TILE * W, len(registers) - TILE * W
    for r in range(TILE):
        scratch[0][r] = rows[min(r, len(rows) - 1)] * d
        store(registers, running + r * W, zero)
    if len(X[2]) and first < stop:
        sparse.prepare(X, rows, packed[4], first * W, (stop - first) * W, scratch[1])
    for panel in range(first, stop):
        _measure(X, d, rows, scratch, packed, panel, needs, registers)
        if len(coef):
            mirrored = _run(steps, constants, registers, len(rows), load(coef, panel * W), running, row_coef[top:])
            if len(row_coef):
                store(column_sums, panel * W, load(column_sums, panel * W) + mirrored)
        else:
            _run(steps, constants, registers, len(rows), zero, 0, row_coef)
            if len(mix[2]):
                _mix(mix, top, len(rows), registers, result, K, panel * W)
                continue
            for r in range(len(rows)):
                store(K, (top + r) * K.shape[1] + panel * W, load(registers, result + r * W))
            if panel < copied:
                _mirror(registers, result, running, len(rows), K, panel * W * K.shape[1] + top)
    for r in range(len(rows) if len(coef) else 0):
        sums[top + r] += total(load(registers, running + r * W))


@leaf
def _mirror(registers: Array, tile: int, spare: int, height: int, K: Array, corner: int) -> None:
    """Write a tile's transpose to K. Riffling the tile's two halves log₂ TILE times transposes it."""
    W = lanes(registers)
    for _ in range(_RIFFLES):
        for r in range(TILE // 2):
            a, b = load(registers, tile + r * W), load(registers, tile + (TILE // 2 + r) * W)
            store(registers, spare + 2 * r * W, riffle_low(a, b))
            store(registers, spare + (2 * r + 1) * W, riffle_high(a, b))
        tile, spare = spare, tile
    for lane in range(W):
        to, source = corner + lane * K.shape[1], tile + lane * TILE
        if height == TILE:  # a constant count needs no call
            copy(registers, source, K, to, TILE)
        else:
            copy(registers, source, K, to, height)


@leaf
def _mix(mix: Any, top: int, height: int, registers: Array, tile: int, K: Array, left: int) -> None:
    """Add a tile's rows to those of K, by the columns of the CSC matrix `mix` from `top` on."""
    (data, indices, indptr), W = mix, lanes(registers)
    for r in range(height):
        values = load(registers, tile + r * W)
        for at in range(np.uintp(indptr[top + r]), np.uintp(indptr[top + r + 1])):
            to = indices[at] * K.shape[1] + left
            store(K, to, load(K, to) + spread(data, at) * values)
