"""Times the kernel tiles with the sizes of their pieces, from `compute/costs.py`, halved and doubled.

    python benchmarks/tiles.py [CONSTANT ...]

A constant is well chosen if neither change is clearly faster on any job. Each variant runs in a process of its own,
since some constants are compiled in.
"""

import json
import os
import subprocess
import sys
import tempfile
from timeit import repeat

import numpy as np
import scipy.sparse as sp

from svmqp.compute import costs

CONSTANTS = """SHARED_WORK SHARED_ELEMENTS SHORT_STRIP STRIP SPARSE_STRIP BAND_TILES PANEL_BYTES PANEL_FEATURES
PACKED_FEATURES CHUNK FEW_FEATURES COMMON_BYTES"""


def timings():
    """Seconds for a block, a product and a symmetric product, on each shape of points."""
    from svmqp import RBF
    from svmqp.compute.evaluate import Columns, symmetric_product
    from svmqp.compute.points import Points

    random, formula = np.random.default_rng(0), RBF(0.01).compiled
    words = (30000 ** random.random((4000, 60))).astype(int) - 1  # a few are common, and most are rare
    text = sp.csr_array((random.random(words.size), (np.arange(4000).repeat(60), words.ravel())))

    def jobs(X):
        points, rows, coef = Points(X), np.arange(X.shape[0]), random.normal(size=X.shape[0])
        yield lambda: Columns(formula, points, rows[:1000]).block(points, rows[:1000])
        yield lambda: Columns(formula, points).dot(points, coef)
        yield lambda: symmetric_product(formula, points, rows, coef)

    shapes = {f"{n} × {d}": random.normal(size=(n, d)) for n, d in [(600, 10), (6000, 30), (1500, 3000)]}
    return {
        label: sum(min(repeat(job, number=1, repeat=7)) for job in jobs(X))
        for label, X in (shapes | {"text": text}).items()
    }


def timings_with(name, factor, cache):
    settings = os.environ | {"SVMQP_COMPILE": "always", "NUMBA_CACHE_DIR": cache}
    command = [sys.executable, __file__, "--with", name, str(factor)]
    return json.loads(subprocess.run(command, env=settings, capture_output=True, check=True).stdout)


def main(names):
    with tempfile.TemporaryDirectory() as cache:
        usual = timings_with(names[0], 1, cache)
        print(
            "| Time, against the constant as it is | " + " | ".join(usual) + " |\n" + "| --- " * (len(usual) + 1) + "|"
        )
        for name in names:
            for factor in 0.5, 2:
                ratios = [f"{took / usual[label]:.2f}" for label, took in timings_with(name, factor, cache).items()]
                print(f"| {name} × {factor} | " + " | ".join(ratios) + " |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--with"]:
        setattr(costs, sys.argv[2], int(getattr(costs, sys.argv[2]) * float(sys.argv[3])))
        print(json.dumps(timings()))
    else:
        main(sys.argv[1:] or CONSTANTS.split())
