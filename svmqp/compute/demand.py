"""The rows of a symmetric block for a compiled loop, which may have each computed when it first needs it."""

from typing import NamedTuple

import numpy as np

from .dense import Packed, add_term
from .jit import leaf
from .program import LEFT, TILE, Program
from .simd import each, filled, lanes, load, spread, store
from .tiles import run_program

Array = np.ndarray


class Rows(NamedTuple):
    """Row i of the block is `H[slot[i]]`, padded with zeros to whole vectors. Its slot is −1 until it is computed."""

    H: Array
    slot: Array
    diagonal: Array

    @classmethod
    def of(cls, H: Array) -> "Rows":
        """A block that is computed already."""
        return cls(H, np.arange(len(H)), H.diagonal().copy())

    @classmethod
    def missing(cls, H: Array, diagonal: Array) -> "Rows":
        """A block whose rows are yet to fill H, after a first row of zeros that stands for the padding."""
        slot = np.zeros(H.shape[1], np.int64)
        H[0], slot[: len(diagonal)] = 0, -1
        return cls(H, slot, diagonal.astype(H.dtype))


class Supply(NamedTuple):
    """What it takes to compute a row of the block among the `packed` points, which are rows of the flat array X.

    `registers` is the program's scratch space, and the one entry of `last_slot` is the last slot in use.
    """

    X: Array
    packed: Packed
    program: Program
    registers: Array
    last_slot: Array


@leaf
def slot_of(rows: Rows, i: int, supply: Supply | None) -> int:
    """Where row i is, after computing it if need be. Without a supply, every row must be there."""
    if supply is not None and rows.slot[i] < 0:
        supply.last_slot[0] += 1
        rows.slot[i] = supply.last_slot[0]
        _compute(rows.H[rows.slot[i]], i, supply)
    return rows.slot[i]


@leaf
def _compute(row: Array, i: int, supply: Supply) -> None:
    """A tile is here one point against `TILE` panels, and not `TILE` points against one."""
    X, (columns, panels, d), program, registers, _ = supply
    W, zero, start = lanes(row), filled(row, 0), columns[i] * d
    count, result = (len(columns) + W - 1) // W, program.steps[len(program.steps) - 1, 1] * TILE
    for first in range(0, count, TILE):
        height = min(TILE, count - first)
        for measure in range(LEFT):
            for r in range(height if program.needs[measure] else 0):
                running = zero
                for k in range(d):
                    z = load(panels, ((first + r) * d + k) * W)
                    running = add_term(measure, running, spread(X, start + k), z, zero)
                store(registers, (measure * TILE + r) * W, running)
        run_program(program.steps, program.constants, registers, height, zero, 0, row, 0)
        for r in range(height):
            store(row, (first + r) * W, load(registers, (result + r) * W))
    for k in each(len(columns), len(row)):
        row[np.uintp(k)] = 0.0
