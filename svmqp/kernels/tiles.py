"""Compiled kernel evaluation, one cache-sized tile at a time.

The columns are packed once into panels: one vector of points, stored feature by feature. A tile is
`TILE` rows against one panel. Its dot products or distances go into registers (rows of a small
buffer), the kernel's program turns them into kernel values, and these are summed or stored before
they leave the cache.

Points arrive as `(values, indices, indptr, norms)`: CSR with squared norms, or for dense points the
flat row-major values alone.
"""

from typing import Any

import numpy as np

from ..machine.jit import jit, leaf
from ..machine.simd import absolute, aligned, exp2, filled, lanes, largest, load, spread, sqrt, store, total
from .program import ADD, AFFINE, DOT, EXP2, L1, MULTIPLY, SQDIST, SQRT

Array = np.ndarray
Flat = tuple[Array, Array, Array, Array]

TILE = 32
_PANEL_BYTES = 400_000  # of panels that stay in the L2 cache while rows stream past
_CANCELLED = 1 / 1024  # a sparse distance below this share of the norms has lost too many digits


@jit
def pack(Z: Flat, d: int, columns: Array, slots: Array) -> tuple[Array, Array]:
    """Panels of the chosen points, and their squared norms if they are sparse.

    A sparse panel keeps only the features that it uses: `slots[panel, feature]`, zero on entry,
    becomes their place. Place 0 holds zeros.
    """
    values, indices, indptr, norms = Z
    W = lanes(values)
    count = (len(columns) + W - 1) // W
    used = 1 if len(indptr) else count * d
    for j in range(len(columns) if len(indptr) else 0):
        for at in range(indptr[columns[j]], indptr[columns[j] + 1]):
            if slots[j // W, indices[at]] == 0:
                slots[j // W, indices[at]] = used
                used += 1
    panels, lengths = aligned(used * W, values), aligned(count * W, values)
    zero = filled(values, 0)
    for at in range(0, len(panels), W):
        store(panels, at, zero)
    for at in range(0, len(lengths), W):
        store(lengths, at, zero)
    for j in range(len(columns)):
        if len(indptr):
            lengths[j] = norms[columns[j]]
            for at in range(indptr[columns[j]], indptr[columns[j] + 1]):
                panels[slots[j // W, indices[at]] * W + j % W] = values[at]
        else:
            for k in range(d):
                panels[(j // W * d + k) * W + j % W] = values[columns[j] * d + k]
    return panels, lengths


def _dense_measure(term: Any) -> Any:
    @leaf
    def measure(X: Array, starts: Array, d: int, panels: Array, panel: int, out: Array, at: int) -> None:
        """Sum a term over the features for four rows at once, so that each load serves four sums."""
        W = lanes(X)
        for r in range(0, len(starts), 4):
            x0, x1, x2, x3 = starts[r], starts[r + 1], starts[r + 2], starts[r + 3]
            s0 = s1 = s2 = s3 = filled(X, 0)
            for k in range(d):
                z = load(panels, (panel * d + k) * W)
                s0 = term(s0, spread(X, x0 + k), z)
                s1 = term(s1, spread(X, x1 + k), z)
                s2 = term(s2, spread(X, x2 + k), z)
                s3 = term(s3, spread(X, x3 + k), z)
            store(out, at + r * W, s0)
            store(out, at + (r + 1) * W, s1)
            store(out, at + (r + 2) * W, s2)
            store(out, at + (r + 3) * W, s3)

    return measure


# Distances come from differences, not from norms and dot products, so that no offset costs digits.
_dense_dot = _dense_measure(leaf(lambda s, x, z: s + x * z))
_dense_sqdist = _dense_measure(leaf(lambda s, x, z: s + (x - z) * (x - z)))
_dense_l1 = _dense_measure(leaf(lambda s, x, z: s + absolute(x - z)))


@leaf
def _sparse_dot(X: Flat, rows: Array, panels: Array, slots: Array, out: Array) -> None:
    values, indices, indptr, _ = X
    W = lanes(values)
    for r in range(len(rows)):
        even = odd = filled(values, 0)  # two sums hide the latency of an addition
        at, stop = np.uintp(indptr[rows[r]]), np.uintp(indptr[rows[r] + 1])
        one, two = np.uintp(1), np.uintp(2)
        while at + one < stop:
            even += spread(values, at) * load(panels, slots[np.uint32(indices[at])] * W)
            odd += spread(values, at + one) * load(panels, slots[np.uint32(indices[at + one])] * W)
            at += two
        if at < stop:
            even += spread(values, at) * load(panels, slots[np.uint32(indices[at])] * W)
        store(out, (DOT * TILE + r) * W, even + odd)


@leaf
def _merged_distance(X: Flat, i: int, Z: Flat, j: int, squared: bool) -> float:
    """The distance of two sparse points, from the differences of their entries."""
    a, a_stop, b, b_stop = X[2][i], X[2][i + 1], Z[2][j], Z[2][j + 1]
    distance = 0.0
    while a < a_stop or b < b_stop:
        in_x = b == b_stop or (a < a_stop and X[1][a] <= Z[1][b])
        in_z = a == a_stop or (b < b_stop and Z[1][b] <= X[1][a])
        difference = (X[0][a] if in_x else 0.0) - (Z[0][b] if in_z else 0.0)
        distance += difference * difference if squared else abs(difference)
        a, b = a + in_x, b + in_z
    return distance


@leaf
def _sparse_distances(X: Flat, rows: Array, Z: Flat, columns: Array, lengths: Array, needs: Array, out: Array) -> None:
    W = lanes(out)
    for r in range(len(rows)):
        if needs[SQDIST]:
            at = (SQDIST * TILE + r) * W
            both = load(lengths, 0) + X[3][rows[r]]
            sqdist = both - 2 * load(out, (DOT * TILE + r) * W)
            store(out, at, sqdist)
            if largest(_CANCELLED * both - sqdist) > 0:
                for lane in range(len(columns)):
                    if out[at + lane] < _CANCELLED * (lengths[lane] + X[3][rows[r]]):
                        out[at + lane] = _merged_distance(X, rows[r], Z, columns[lane], needs[SQDIST])
        if needs[L1]:
            store(out, (L1 * TILE + r) * W, filled(out, 0))
            for lane in range(len(columns)):
                out[(L1 * TILE + r) * W + lane] = _merged_distance(X, rows[r], Z, columns[lane], not needs[L1])


@leaf
def _run(steps: Array, constants: Array, registers: Array, height: int) -> None:
    """Carry out a kernel's program on one tile."""
    W = lanes(registers)
    for step in range(len(steps)):
        code = steps[step, 0]
        to, a, b = steps[step, 1] * TILE * W, steps[step, 2] * TILE * W, steps[step, 3] * TILE * W
        scale, shift = filled(registers, constants[step, 0]), filled(registers, constants[step, 1])
        for at in range(0, height * W, W):
            value = scale * load(registers, a + at) + shift
            if code == EXP2:
                value = exp2(value)
            elif code == SQRT:
                value = sqrt(value)
            elif code == ADD:
                value += load(registers, b + at)
            elif code == MULTIPLY:
                value *= load(registers, b + at)
            elif code != AFFINE:
                value = absolute(value)
            store(registers, to + at, value)


@jit
def sweep(X: Flat, d: int, rows: Array, packed: Any, program: Any, coef: Array, sums: Array, K: Array) -> None:
    """Add k(X[rows], columns) @ coef to `sums` or, if `coef` is empty, write the block to `K`.

    `coef` and the rows of `K` are padded to whole vectors.
    """
    Z, columns, panels, lengths, slots = packed
    needs, steps, constants, result = program
    W = lanes(panels)
    registers = aligned((L1 + 2 + len(steps)) * TILE * W, panels)
    running = len(registers) - TILE * W
    starts = np.empty(TILE, np.int64)
    count = len(lengths) // W
    stride = max(1, _PANEL_BYTES * count // (panels.itemsize * len(panels) + 1))
    for first in range(0, count, stride):
        for top in range(0, len(rows), TILE):
            tile = rows[top : top + TILE]
            for r in range(TILE):
                starts[r] = tile[min(r, len(tile) - 1)] * d
                store(registers, running + r * W, filled(panels, 0))
            fours = starts[: (len(tile) + 3) // 4 * 4]
            for panel in range(first, min(first + stride, count)):
                if len(X[2]):
                    _sparse_dot(X, tile, panels, slots[panel], registers)
                    part = columns[panel * W : (panel + 1) * W]
                    _sparse_distances(X, tile, Z, part, lengths[panel * W :], needs, registers)
                else:
                    if needs[DOT]:
                        _dense_dot(X[0], fours, d, panels, panel, registers, DOT * TILE * W)
                    if needs[SQDIST]:
                        _dense_sqdist(X[0], fours, d, panels, panel, registers, SQDIST * TILE * W)
                    if needs[L1]:
                        _dense_l1(X[0], fours, d, panels, panel, registers, L1 * TILE * W)
                _run(steps, constants, registers, len(tile))
                if len(coef):
                    weights = load(coef, panel * W)
                    for r in range(len(tile)):
                        values = load(registers, (result * TILE + r) * W)
                        store(registers, running + r * W, load(registers, running + r * W) + weights * values)
                else:
                    for r in range(len(tile)):
                        store(K, (top + r) * K.shape[1] + panel * W, load(registers, (result * TILE + r) * W))
            for r in range(len(tile) if len(coef) else 0):
                sums[top + r] += total(load(registers, running + r * W))


@jit
def combine(data: Array, indices: Array, indptr: Array, K: Array, out: Array) -> None:
    """out = coef @ K for a CSR coef, where the rows of K and out are whole vectors."""
    width = K.shape[1]
    for r in range(len(out)):
        for k in range(0, width, lanes(K)):
            sums = filled(K, 0)
            for at in range(indptr[r], indptr[r + 1]):
                sums += spread(data, at) * load(K, indices[at] * width + k)
            store(out, r * width + k, sums)
