"""One large dual on two one-thread Dask workers, beside the local solve on two threads."""

import sys
import tracemalloc
from time import perf_counter

import dask.array as da
import numpy as np
from dask import delayed
from distributed import Client, LocalCluster

import svmqp as sq

ROWS, FEATURES, CHUNK = int(sys.argv[1]) if len(sys.argv) > 1 else 240_000, 256, 20_000


def chunk(seed):
    """Features with three informative directions, then a noisy label in the last column."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(CHUNK, FEATURES)) * np.r_[1, 1, 1, np.full(FEATURES - 3, 0.02)]
    return np.column_stack([X, np.linalg.norm(X[:, :3], axis=1) + 0.15 * random.normal(size=CHUNK) > 1.54])


def solve(X, y):
    began = perf_counter()
    solution = sq.c_svc(X, y, sq.RBF(0.25), C=1).solve(tol=1e-3)
    assert solution.kkt.ok
    return solution, perf_counter() - began


def main():
    seeds = range(ROWS // CHUNK)
    table = np.vstack([chunk(seed) for seed in seeds])
    X, y = table[:, :-1].copy(), table[:, -1].copy()
    solve(X[:20_000], y[:20_000])
    local, seconds = solve(X, y)
    print(f"{len(y):,} rows, {X.nbytes / 1e6:.0f} MB, {len(local.support):,} support vectors; local {seconds:.1f} s")
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, Client(cluster):
        remote_X = da.vstack([da.from_delayed(delayed(chunk)(seed), (CHUNK, FEATURES + 1), float) for seed in seeds])[
            :, :-1
        ]
        solve(remote_X[:20_000].rechunk(5000), y[:20_000])
        remote, slower = solve(remote_X, y)
        traffic, rows = remote.dual.gram.X.traffic, remote.dual.gram.X
        print(f"cluster {slower:.1f} s, {slower / seconds:.2f} times the local solve")
        print(f"{len(remote.history)} rounds, {traffic['requests']} requests, {traffic['bytes'] / 1e6:.0f} MB")
        began = perf_counter()
        for _ in range(20):
            rows[np.arange(0, ROWS, CHUNK)]
        print(f"an empty request takes {(perf_counter() - began) / 20 * 1e3:.1f} ms")
        difference = remote.model.decision_function(X[:1000]) - local.model.decision_function(X[:1000])
        print(f"decision values differ by {np.abs(difference).max():.1e}")
        tracemalloc.start()
        solve(remote_X, y)
        print(f"the driver's peak allocation is {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
