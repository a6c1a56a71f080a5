"""Each operation means the same compiled and uncompiled."""

import numpy as np
import pytest

from svmqp.compute import simd
from svmqp.compute.jit import jit, policy


@jit
def on_vectors(a, b, out):
    W = simd.lanes(a)
    x, z = simd.load(a, W), simd.load(b, 0)
    simd.store(out, 0, simd.minimum(x, z) + 2 * simd.maximum(x, simd.spread(b, 3)))
    simd.store(out, W, simd.where_less(x, z, simd.sqrt(simd.absolute(x)), simd.filled(a, 7)))
    simd.store(out, 2 * W, simd.exp2(x) / (1 + z * z))
    simd.store(out, 3 * W, simd.riffle_low(x, z) - 2 * simd.riffle_high(x, z))
    simd.copy(a, 1, out, 4 * W, 5)
    simd.add_scaled(out, 5 * W, 0.5, b, 2, 9)
    best = simd.contest(a)
    for k in simd.each(0, len(b), W):
        best = simd.enter(best, simd.load(b, k))
    place, top = simd.winner(best)
    is_aligned = simd.aligned(3, a).ctypes.data % 64 == 0
    return place, top, simd.total(x), simd.largest(x), simd.smallest(x), simd.dot(a, 1, b, 2, 11), is_aligned


@jit
def on_numbers(a, b, out):
    count, place, top, counter = 0, 0, -np.inf, np.zeros(1, np.int64)
    for j in simd.each(2, len(a)):
        value = simd.where(a[j] > 0, simd.clip(b[j], -1.0, 1.0), simd.maximum(a[j], b[j]))
        simd.add_at(out, j % 3, value)
        simd.lower_at(out, 3 + j % 3, value)
        simd.raise_at(out, 6 + j % 3, value)
        count += simd.total(value > 0)
        if simd.largest(value) > top:
            place, top = simd.first_largest(value, j), simd.largest(value)
    for j in simd.each(5, 2):
        out[j] = 99
    return max(0, count, 1.5), min(place, 400), simd.next_ticket(counter), simd.next_ticket(counter)


@pytest.mark.parametrize("function, dtype", [(on_vectors, np.float32), (on_vectors, float), (on_numbers, float)])
def test_both_meanings_agree(function, dtype):
    for seed in range(20):
        random, results = np.random.default_rng(seed), []
        a, b = random.normal(size=384).astype(dtype), random.integers(-9, 9, 384).astype(dtype)  # b has ties
        for name in "always", "never":
            with policy(name):
                out = np.zeros(384, dtype)
                results.append(np.r_[function(a, b, out), out])
        np.testing.assert_allclose(*results, rtol=50 * np.finfo(dtype).eps, atol=200 * np.finfo(dtype).eps)
