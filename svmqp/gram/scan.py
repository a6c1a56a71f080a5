"""What one pass over a large matrix, in the order of its memory, can tell: is it finite, symmetric, seen before?"""

import hashlib
from typing import NamedTuple

import numpy as np

from ..compute.jit import jit
from ..compute.simd import absolute, each, filled, lanes, load, maximum, store, total
from ..compute.threads import share
from ..kernels.rounding import Survey
from ..support.checks import EPS

Array = np.ndarray

_SMALLEST = 256  # points; a smaller matrix is surveyed and proved in about the time that it takes to recognise it
_BAND = 256  # rows of one task


class Scan(NamedTuple):
    """Either field is None where the pass cannot tell."""

    signature: bytes | None = None
    """Equal for two matrices only if they differ by less than the rounding that a proof allows for."""

    survey: Survey | None = None
    """The survey of a matrix that is finite, symmetric to its last digits, and within the bounds of its diagonal."""


def scan(K: Array, diagonal: Array | None) -> Scan:
    """Compare Kr with Kᵀr for random r, which unlike K with Kᵀ takes no jumps through memory. See `survey`.

    No |rᵢ| is below 1, so any entry that changes by more than the sums' rounding shows in them.
    """
    n = len(K)
    if n < _SMALLEST:
        return Scan()
    generator = np.random.default_rng(0)
    r = generator.uniform(1, 2, n) * generator.choice([-1, 1], n)
    scales, tops = np.ones(n) if diagonal is None else diagonal**-0.5, range(0, n, _BAND)
    across, down, peaks = np.zeros(n), np.zeros((len(tops), n)), np.zeros((len(tops), n))

    def scan_band(top: int) -> None:
        rows, band = slice(top, top + _BAND), top // _BAND
        _scan(K[rows].ravel(), r, r[rows], scales[rows], across[rows], down[band], peaks[band])

    share(scan_band, tops)
    if not np.isfinite(across).all():
        return Scan()
    signature, peak = hashlib.sha256(across.data).digest(), float((peaks.max(axis=0) * scales).max())
    largest, correlation = (peak, 1.0) if diagonal is None else (float(diagonal.max()), peak)
    is_sound = correlation <= 1 and np.abs(across - down.sum(axis=0)).max() <= EPS * n * largest
    return Scan(signature, Survey(largest, 0.0, 1.0) if is_sound else None)


@jit
def _scan(K: Array, r: Array, own: Array, scales: Array, across: Array, down: Array, peaks: Array) -> None:
    """For some flat rows K, whose part of r is `own`: Kr, Kᵀ own, and each column's largest |Kᵢⱼ| scalesᵢ.

    Four rows go together, which keeps up with the memory. The last few rows and columns go one entry at a time.
    """
    n = len(r)
    height, width = len(own) - len(own) % 4, n - n % lanes(K)
    for i in range(0, height, 4):
        s0 = s1 = s2 = s3 = filled(K, 0)
        for j in each(0, width, lanes(K)):
            at, weights = i * n + j, load(r, j)
            k0, k1, k2, k3 = load(K, at), load(K, at + n), load(K, at + 2 * n), load(K, at + 3 * n)
            s0, s1, s2, s3 = s0 + k0 * weights, s1 + k1 * weights, s2 + k2 * weights, s3 + k3 * weights
            store(down, j, load(down, j) + own[i] * k0 + own[i + 1] * k1 + own[i + 2] * k2 + own[i + 3] * k3)
            upper = maximum(scales[i] * absolute(k0), scales[i + 1] * absolute(k1))
            lower = maximum(scales[i + 2] * absolute(k2), scales[i + 3] * absolute(k3))
            store(peaks, j, maximum(load(peaks, j), maximum(upper, lower)))
        across[i], across[i + 1], across[i + 2], across[i + 3] = total(s0), total(s1), total(s2), total(s3)
    for i in range(len(own)):
        for j in range(width if i < height else 0, n):
            across[i] += K[i * n + j] * r[j]
            down[j] += own[i] * K[i * n + j]
            peaks[j] = max(peaks[j], scales[i] * abs(K[i * n + j]))
