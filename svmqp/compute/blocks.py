"""Memory for matrices that vector loops read and write."""

from ctypes import addressof, c_char

import numpy as np

from .simd import BYTES

Precision = type[np.floating]


def padded(count: int, dtype: Precision) -> int:
    """`count`, rounded up to whole vectors."""
    lanes = BYTES // (4 if dtype is np.float32 else 8)
    return -(-count // lanes) * lanes


def staggered(count: int, dtype: Precision) -> int:
    """A width of at least `count` whose rows are no multiple of 1 KB apart, and so do not share the caches' sets."""
    width = padded(count, dtype)
    return width + 1 if width >= 512 and width % (256 if dtype is np.float32 else 128) == 0 else width


def empty_block(height: int, width: int, dtype: Precision, reuse: list[np.ndarray] | None = None) -> np.ndarray:
    """An unset matrix whose rows are whole vectors and start on cache lines.

    It takes over the memory kept in `reuse`, if that is given: fresh pages cost more than kernel values do.
    """
    width = padded(width, dtype)
    size, reuse = height * width * (4 if dtype is np.float32 else 8), [] if reuse is None else reuse
    if not reuse or len(reuse[0]) < size:
        memory = np.empty(size + 64, np.uint8)
        reuse[:] = [memory[-addressof(c_char.from_buffer(memory.data)) % 64 :]]  # `memory.ctypes` is slower
    return np.ndarray((height, width), dtype, reuse[0])


def whole_vectors(values: np.ndarray, dtype: Precision) -> np.ndarray:
    """A copy whose last axis is filled up with zeros to whole vectors."""
    count = values.shape[-1]
    extended = np.zeros(values.shape[:-1] + (padded(count, dtype),), dtype)
    extended[..., :count] = values
    return extended
