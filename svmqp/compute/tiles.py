"""Compiled kernel evaluation, one cache-sized tile at a time.

The columns are packed once into panels: one vector of points, stored feature by feature. A tile is
`TILE` rows against one panel. Its dot products or distances go into registers (rows of a small
buffer), the kernel's program turns them into kernel values, and these are summed or stored before
they leave the cache.
"""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import NamedTuple

import numpy as np

from . import dense, sparse
from .jit import jit, leaf
from .points import Flat
from .program import ABSOLUTE, ADD, AFFINE, DIVIDE, EXP2, INPUTS, LEFT, MULTIPLY, RIGHT, SQRT, TILE, Program
from .simd import (
    Lanes,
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
    where_less,
)

Array = np.ndarray

_RIFFLES = TILE.bit_length() - 1


class Mix(NamedTuple):
    """A CSC matrix with a column for each row of the block."""

    data: Array
    indices: Array
    indptr: Array


class Outputs(NamedTuple):
    """What becomes of the block k(rows, columns). An array that is not used is empty.

    If there is a `coef`, block @ coef is added to `sums`; and with a `row_coef`, row_coef @ block to `column_sums`.
    Otherwise the block is written to `K`; or with a `mix`, mix @ block is added to `K`. `row_coef` and `mix` are for
    one thread. `coef`, `column_sums` and the rows of `K` are padded to whole vectors.
    """

    coef: Array
    sums: Array
    K: Array
    row_coef: Array
    column_sums: Array
    mix: Mix


class Own(NamedTuple):
    """`Points.own` for all the points that rows are chosen from, and for the packed columns."""

    left: Array
    right: Array


class Plan(NamedTuple):
    """Threads share the rows from `begin` to `end`, a `band` at a time."""

    begin: int
    end: int
    band: int
    symmetric: bool
    """Whether the block is computed below its diagonal, and copied above it."""


def _sweep_for(layout: ModuleType) -> Callable[..., None]:
    """The tiles for `dense` or for `sparse` points. Each is compiled only if it is used."""

    def sweep(
        X: Flat,
        rows: Array,
        packed: dense.Packed | sparse.Packed,
        own: Own,
        program: Program,
        outputs: Outputs,
        plan: Plan,
        tickets: Array,
    ) -> None:
        """Evaluate k(X[rows], packed columns). Threads that call this with the same `tickets` share the work."""
        W, work = lanes(packed.panels), layout.workspace(packed)
        registers = aligned((INPUTS + len(program.steps) + 1) * TILE * W, packed.panels)
        count, bands = (len(packed.columns) + W - 1) // W, (plan.end - plan.begin + plan.band - 1) // plan.band
        stride = layout.stride(packed, count)
        reach = count if len(outputs.coef) else stride  # one thread makes a whole sum, so that its order is fixed
        running = len(registers) - TILE * W
        while count:
            ticket = next_ticket(tickets)
            if ticket >= bands * ((count + reach - 1) // reach):
                return
            left, upper = ticket // bands * reach, plan.begin + ticket % bands * plan.band
            for first in range(left, min(left + reach, count), stride):
                for top in range(upper, min(upper + plan.band, plan.end), TILE):
                    stop = min(min(first + stride, count), (top + TILE + W - 1) // W if plan.symmetric else count)
                    tile = rows[top : top + TILE]
                    if first < stop:
                        layout.prepare(X, tile, packed, first, stop, work)
                    for r in range(TILE):
                        store(registers, running + r * W, filled(registers, 0))
                    for panel in range(first, stop):
                        layout.measure(X, tile, packed, panel, work, program.needs, registers)
                        if program.reads_own:
                            _spread_own(own, tile, panel, program.needs, registers)
                        _finish(program, registers, top, len(tile), panel, plan.symmetric, outputs)
                    for r in range(len(tile) if len(outputs.coef) else 0):
                        outputs.sums[top + r] += total(load(registers, running + r * W))

    sweep.__name__ = f"sweep_{layout.__name__.rpartition('.')[2]}"
    return jit(sweep)


sweep_dense, sweep_sparse = _sweep_for(dense), _sweep_for(sparse)


@leaf
def _spread_own(own: Own, rows: Array, panel: int, needs: Array, registers: Array) -> None:
    """Fill the registers that depend on one point only."""
    W = lanes(registers)
    for kind in range(len(own.left)):
        for r in range(len(rows) if needs[LEFT + kind] or needs[RIGHT + kind] else 0):
            store(registers, ((LEFT + kind) * TILE + r) * W, spread(own.left, kind * own.left.shape[1] + rows[r]))
            store(registers, ((RIGHT + kind) * TILE + r) * W, load(own.right, kind * own.right.shape[1] + panel * W))


@leaf
def _finish(
    program: Program, registers: Array, top: int, height: int, panel: int, symmetric: bool, outputs: Outputs
) -> None:
    """Turn a tile's measures into kernel values, and sum or store those. The last register holds the running sums."""
    W, K, summed = lanes(registers), outputs.K, len(outputs.coef) > 0
    result, running = program.steps[len(program.steps) - 1, 1] * TILE * W, len(registers) - TILE * W
    if summed:
        weights = load(outputs.coef, panel * W)
        mirrored = run_program(
            program.steps, program.constants, registers, height, weights, running, outputs.row_coef, top
        )
        if len(outputs.row_coef):
            store(outputs.column_sums, panel * W, load(outputs.column_sums, panel * W) + mirrored)
        return
    run_program(program.steps, program.constants, registers, height, filled(registers, 0), 0, outputs.row_coef, top)
    if len(outputs.mix.indptr):
        _mix(outputs.mix, top, height, registers, result, K, panel * W)
        return
    for r in range(height):
        store(K, (top + r) * K.shape[1] + panel * W, load(registers, result + r * W))
    if symmetric and panel < top // W:
        _mirror(registers, result, running, height, K, panel * W * K.shape[1] + top)


@partial(leaf, forceinline=True)
def _carry_out(code: int, value: Lanes, registers: Array, other: int) -> Lanes:
    if code == EXP2:
        return exp2(value)
    if code == SQRT:
        return sqrt(value)
    if code == ADD:
        return value + load(registers, other)
    if code == MULTIPLY:
        return value * load(registers, other)
    if code == AFFINE:
        return value
    if code == ABSOLUTE:
        return absolute(value)
    divisor, zero = load(registers, other), filled(registers, 0)
    return value / divisor if code == DIVIDE else where_less(zero, absolute(divisor), value / divisor, zero)


@leaf
def run_program(
    steps: Array,
    constants: Array,
    registers: Array,
    height: int,
    weights: Lanes,
    running: int,
    row_coef: Array,
    top: int,
) -> Lanes:
    """Carry out a kernel's program on one tile.

    If `running` is set, the last step's values are not stored: they are added there, times `weights`.
    Their sum down the rows, times `row_coef` from `top` on if that is not empty, is returned.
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
                    mirrored += spread(row_coef, top + r) * value
            else:
                store(registers, to + r * W, value)
    return mirrored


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
def _mix(mix: Mix, top: int, height: int, registers: Array, tile: int, K: Array, left: int) -> None:
    """Add a tile's rows to those of K, by the columns of the CSC matrix `mix` from `top` on."""
    (data, indices, indptr), W = mix, lanes(registers)
    for r in range(height):
        values = load(registers, tile + r * W)
        for at in range(np.uintp(indptr[top + r]), np.uintp(indptr[top + r + 1])):
            to = indices[at] * K.shape[1] + left
            store(K, to, load(K, to) + spread(data, at) * values)
