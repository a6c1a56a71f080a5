"""Dot products and distances of sparse points, for the tiles.

A few features of text are common and most are rare. The common ones go into panels, as dense features do. The rare
ones go into an inverted index, which lists the columns that have each, so that they cost only where two points meet.
"""

from functools import partial
from typing import Any

import numpy as np

from .jit import jit, leaf
from .program import DOT, L1, SQDIST, TILE
from .simd import aligned, filled, lanes, largest, load, spread, store

Array = np.ndarray
Flat = tuple[Array, Array, Array, Array]

CHUNK = 2048  # columns that share an index: a row's sums over them stay in the L1 cache
_PITCH = CHUNK + 64  # so that the rows of a tile do not compete for the same cache lines
_FEW = 256  # features, up to which all count as common
_COMMON = 64  # a feature is common if its vector takes no more than this many bytes for each entry
_CANCELLED = 1 / 1024  # a distance below this share of the norms has lost too many digits


def bytes_per_column(Z: Any) -> float:
    """The most that `pack` takes for an average row of a CSR array."""
    return 8 * min(Z.shape[1], _FEW) + _COMMON * Z.nnz / max(Z.shape[0], 1) + 4 * min(Z.shape[1], Z.nnz) / CHUNK


def no_index(dtype: Any) -> tuple:
    """What dense points have in place of `pack`'s index."""
    return np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.uint16), np.empty(0, dtype), 0, 0


@jit
def pack(Z: Flat, columns: Array, code: Array) -> tuple[Array, Array, tuple]:
    """The panels of the chosen points, their squared norms, and the index.

    `code` is zero on entry for each feature. It becomes −1, −2, ... for the common ones, and 1, 2, ... for the rare.
    In chunk c, rare feature f has the `lanes_of` and `entries` from `ends[c * rare + f - 1]` to the next end.
    """
    (values, indices, indptr, norms), W, m, size = Z, lanes(Z[0]), len(columns), 0
    for j in columns:
        size += indptr[j + 1] - indptr[j]
    features, counts, used = np.empty(size + 1, np.uint32), np.zeros(size + 2, np.int32), 0
    for j in columns:
        for at in range(np.uintp(indptr[j]), np.uintp(indptr[j + 1])):
            feature = features[used] = np.uint32(indices[at])
            new = code[feature] == 0
            used += new
            code[feature] += used * new
            counts[np.uint32(code[feature])] += 1
    common = rare = 0
    for k in range(used):
        is_common = used <= _FEW or (counts[k + 1] > 2 and counts[k + 1] * _COMMON >= m * values.itemsize)
        common, rare = common + is_common, rare + (not is_common)
        code[features[k]] = -common if is_common else rare
    count = (m + W - 1) // W
    panels, lengths = aligned(count * common * W, values), np.zeros(count * W, values.dtype)
    ends = np.zeros((m + CHUNK - 1) // CHUNK * rare + 2, np.int32)
    for k in range(0, len(panels), W):
        store(panels, k, filled(values, 0))
    for j in range(m):
        lengths[j] = norms[columns[j]]
        for at in range(np.uintp(indptr[columns[j]]), np.uintp(indptr[columns[j] + 1])):
            f = code[np.uint32(indices[at])]
            if f < 0:
                panels[np.uintp((j // W * common - f - 1) * W + j % W)] = values[at]
            else:
                ends[np.uintp(j // CHUNK * rare + f + 1)] += 1
    for k in range(1, len(ends)):
        ends[k] += ends[k - 1]
    lanes_of, entries = np.empty(ends[-1] + 1, np.uint16), np.empty(ends[-1] + 1, values.dtype)
    for j in range(m if rare else 0):
        for at in range(np.uintp(indptr[columns[j]]), np.uintp(indptr[columns[j] + 1])):
            f = code[np.uint32(indices[at])]
            if f > 0:
                key = np.uintp(j // CHUNK * rare + f)
                lanes_of[np.uint32(ends[key])], entries[np.uint32(ends[key])] = j % CHUNK, values[at]
                ends[key] += 1
    return panels, lengths, (code, ends, lanes_of, entries, common, rare)


@partial(leaf, allocates=True)
def workspace(index: tuple, like: Array) -> tuple:
    """Room for what `prepare` finds."""
    room = TILE * index[4] + 1
    sums = aligned(TILE * _PITCH if index[5] else 0, like)
    return sums, np.empty(room, np.uint32), np.empty(room, like.dtype), np.zeros(TILE + 1, np.uint32)


@leaf
def prepare(X: Flat, rows: Array, index: tuple, left: int, width: int, work: tuple) -> None:
    """For each row, list its common features, and sum its rare ones with `width` columns of the chunk at `left`."""
    (values, indices, indptr, _), (code, ends, lanes_of, entries, _, rare) = X, index
    (sums, places, weights, stops), W, listed = work, lanes(values), np.uint32(0)
    for r in range(len(rows)):
        first, stop = np.uintp(indptr[rows[r]]), np.uintp(indptr[rows[r] + 1])
        for at in range(first, stop):
            f = code[np.uint32(indices[at])]
            places[listed], weights[listed] = (-f - 1) * W, values[at]
            listed = np.uint32(listed + np.uint32(f < 0))
        stops[r + 1] = listed
        if rare:
            for k in range(0, width, W):
                store(sums, r * _PITCH + k, filled(values, 0))
            for at in range(first, stop):
                f = code[np.uint32(indices[at])]
                key = np.uintp(left // CHUNK * rare + max(f, 1) - 1)
                for entry in range(np.uintp(ends[key]), np.uintp(ends[key + np.uintp(f > 0)])):
                    sums[np.uintp(r * _PITCH) + lanes_of[entry]] += values[at] * entries[entry]


@leaf
def dots(height: int, panels: Array, panel: int, common: int, work: tuple, out: Array) -> None:
    """The dot products of the prepared rows with a panel."""
    (sums, places, weights, stops), W = work, lanes(panels)
    base, one, two = panel * common * W, np.uintp(1), np.uintp(2)
    for r in range(height):
        even = odd = filled(panels, 0)  # two sums hide the latency of an addition
        if len(sums):
            even = load(sums, r * _PITCH + panel * W % CHUNK)
        at, stop = np.uintp(stops[r]), np.uintp(stops[r + 1])
        while at + one < stop:
            even += spread(weights, at) * load(panels, base + places[at])
            odd += spread(weights, at + one) * load(panels, base + places[at + one])
            at += two
        if at < stop:
            even += spread(weights, at) * load(panels, base + places[at])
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
def distances(X: Flat, rows: Array, Z: Flat, columns: Array, lengths: Array, needs: Array, out: Array) -> None:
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
