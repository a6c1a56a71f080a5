"""The measures of sparse points, for the tiles. `dense` has the same five names for dense ones.

A few features of text are common and most are rare. The common ones go into panels, as dense features do. The rare
ones go into an inverted index, which lists the columns that have each, so that they cost only where two points meet.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .costs import CHUNK, COMMON_BYTES, FEW_FEATURES
from .jit import jit, leaf
from .points import Flat
from .program import CANCELLED, CHI2, DOT, L1, OVERLAP, SQDIST, TILE
from .simd import aligned, filled, lanes, largest, load, spread, store

Array = np.ndarray

_PITCH = CHUNK + 64  # so that the rows of a tile do not compete for the same cache lines


class Packed(NamedTuple):
    """Chosen points of Z. In chunk c, rare feature f has `lanes_of` and `entries` from `ends[c * rare + f - 1]` on."""

    Z: Flat
    columns: Array
    code: Array
    """For each feature: −1, −2, ... if it is common, 1, 2, ... if it is rare, and 0 if no chosen point has it."""
    panels: Array
    norms: Array
    ends: Array
    lanes_of: Array
    entries: Array
    common: int
    rare: int


class Work(NamedTuple):
    """What `prepare` finds for a tile's rows."""

    sums: Array
    """Their products with a chunk's columns, over the rare features."""
    places: Array
    """Where each common feature lies in a panel. Row r has those from `stops[r]` to `stops[r + 1]`."""
    weights: Array
    stops: Array


def bytes_per_column(Z: sp.csr_array) -> float:
    """The most that `pack` takes for an average row."""
    rows, d = Z.shape
    return 8 * min(d, FEW_FEATURES) + COMMON_BYTES * Z.nnz / max(rows, 1) + 4 * min(d, Z.nnz) / CHUNK


def pack(Z: Flat, span: int, columns: Array) -> Packed:
    code = np.zeros(span, np.int32)
    return Packed(Z, columns, code, *_index(Z, columns, code))


@jit
def _index(Z: Flat, columns: Array, code: Array) -> tuple[Array, Array, Array, Array, Array, int, int]:
    """Fill in `code`, which is zero on entry, and return the fields of `Packed` that follow it."""
    (values, indices, indptr, norms), W, m, size = Z, lanes(Z.values), len(columns), 0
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
        is_common = used <= FEW_FEATURES or (counts[k + 1] > 2 and counts[k + 1] * COMMON_BYTES >= m * values.itemsize)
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
    return panels, lengths, ends, lanes_of, entries, common, rare


@partial(leaf, allocates=True)
def workspace(packed: Packed) -> Work:
    room, like = TILE * packed.common + 1, packed.panels
    sums = aligned(TILE * _PITCH if packed.rare else 0, like)
    return Work(sums, np.empty(room, np.uint32), np.empty(room, like.dtype), np.empty(TILE + 1, np.uint32))


@leaf
def stride(packed: Packed, count: int) -> int:
    """The panels of a chunk."""
    return CHUNK // lanes(packed.panels)


@leaf
def prepare(X: Flat, rows: Array, packed: Packed, first: int, stop: int, work: Work) -> None:
    """For each row, list its common features, and sum its rare ones with the panels from `first` to `stop`."""
    (values, indices, indptr, _), (sums, places, weights, stops), W = X, work, lanes(X.values)
    code, ends, lanes_of, entries, rare = packed.code, packed.ends, packed.lanes_of, packed.entries, packed.rare
    left, width = first * W, (stop - first) * W
    stops[0] = listed = np.uint32(0)
    for r in range(len(rows)):
        begin, end = np.uintp(indptr[rows[r]]), np.uintp(indptr[rows[r] + 1])
        for at in range(begin, end):
            f = code[np.uint32(indices[at])]
            places[listed], weights[listed] = (-f - 1) * W, values[at]
            listed = np.uint32(listed + np.uint32(f < 0))
        stops[r + 1] = listed
        if rare:
            for k in range(0, width, W):
                store(sums, r * _PITCH + k, filled(values, 0))
            for at in range(begin, end):
                f = code[np.uint32(indices[at])]
                key = np.uintp(left // CHUNK * rare + max(f, 1) - 1)
                for entry in range(np.uintp(ends[key]), np.uintp(ends[key + np.uintp(f > 0)])):
                    sums[np.uintp(r * _PITCH) + lanes_of[entry]] += values[at] * entries[entry]


@leaf
def _dots(height: int, panels: Array, panel: int, common: int, work: Work, out: Array) -> None:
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
def _merged(measure: int, X: Flat, i: int, Z: Flat, j: int) -> float:
    """A measure of two points other than DOT, from the features that either has."""
    a, a_stop, b, b_stop = X.indptr[i], X.indptr[i + 1], Z.indptr[j], Z.indptr[j + 1]
    value = 0.0
    while a < a_stop or b < b_stop:
        in_x = b == b_stop or (a < a_stop and X.indices[a] <= Z.indices[b])
        in_z = a == a_stop or (b < b_stop and Z.indices[b] <= X.indices[a])
        x, z = X.values[a] if in_x else 0.0, Z.values[b] if in_z else 0.0
        if measure == SQDIST:
            value += (x - z) * (x - z)
        elif measure == L1:
            value += abs(x - z)
        elif measure == CHI2:
            value += (x - z) * (x - z) / (x + z) if x + z > 0 else 0.0
        else:
            value += min(x, z)
        a, b = a + in_x, b + in_z
    return value


@leaf
def measure(X: Flat, rows: Array, packed: Packed, panel: int, work: Work, needs: Array, out: Array) -> None:
    """Fill the registers of the measures that are needed."""
    W = lanes(out)
    left, count = panel * W, min(W, len(packed.columns) - panel * W)
    _dots(len(rows), packed.panels, panel, packed.common, work, out)
    for r in range(len(rows) if needs[SQDIST] else 0):
        at, both = (SQDIST * TILE + r) * W, load(packed.norms, left) + X.norms[rows[r]]
        sqdist = both - 2 * load(out, (DOT * TILE + r) * W)
        store(out, at, sqdist)
        if not largest(CANCELLED * both - sqdist) <= 0:
            for lane in range(count):
                if not out[at + lane] >= CANCELLED * (packed.norms[left + lane] + X.norms[rows[r]]):
                    out[at + lane] = _merged(SQDIST, X, rows[r], packed.Z, packed.columns[left + lane])
    for merged in range(L1, OVERLAP + 1):
        for r in range(len(rows) if needs[merged] else 0):
            at = (merged * TILE + r) * W
            store(out, at, filled(out, 0))
            for lane in range(count):
                out[at + lane] = _merged(merged, X, rows[r], packed.Z, packed.columns[left + lane])
