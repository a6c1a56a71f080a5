"""Switches each of the solver's heuristics off in turn, and prints what that costs.

    python benchmarks/ablation.py [HEURISTIC ...]

Each is timed on the jobs that reach it, with the two settings taking turns. It stays if some job is clearly slower
without it. The row "nothing" shows the timing noise.
"""

import sys
from contextlib import ExitStack
from importlib import import_module
from math import inf
from statistics import geometric_mean
from time import perf_counter
from unittest.mock import patch

import numpy as np
from costs import table
from datasets import load

import svmqp as sq
from svmqp.compute import costs
from svmqp.compute.jit import jit, leaf
from svmqp.solve import driver, select
from svmqp.solve.inner import native, smo

plan = import_module("svmqp.solve.plan")
TURNS, CS = 5, np.logspace(-1, 2, 10)


def fit(data, estimator=sq.SVC, **parameters):
    def prepare():
        X, y = load(data)
        return lambda: estimator(**parameters).fit(X, y)

    return prepare


def path(data, gamma):
    return lambda: lambda: sq.path(sq.c_svc(*load(data), sq.RBF(gamma)), C=CS, tol=1e-3)


SMALL = {
    "magic:100": fit("magic:100"),
    "magic:200, ν": fit("magic:200", sq.NuSVC),
    "magic:100, one-class": fit("magic:100", sq.OneClassSVM, nu=0.3),
    "letter:500": fit("letter:500"),
    "magic:400, linear, C = 100": fit("magic:400", kernel="linear", C=100),
}
MIDDLING = {
    "blobs-6:5000": fit("blobs-6:5000"),
    "rings:900, ν": fit("rings:900", sq.NuSVC, nu=0.15),
    "noisy-100:700, ν-SVR": fit("noisy-100:700", sq.NuSVR, C=10, nu=0.2),
    "magic:2200": fit("magic:2200", C=10),
    "magic:2500, narrow": fit("magic:2500", C=10, gamma=3),
    "magic:3000, C = 1e5": fit("magic:3000", C=1e5, gamma=0.02),
    "noisy-87:1700, ν": fit("noisy-87:1700", sq.NuSVC, gamma=0.05),
    "abalone, SVR": fit("abalone", sq.SVR, gamma=0.1),
}
LARGE = {
    "spambase": fit("spambase", C=10),
    "magic:5000, C = 1000": fit("magic:5000", C=1000, gamma=0.1),
    "magic": fit("magic", C=10, gamma=0.1),
    "magic, C = 100": fit("magic", C=100, gamma=0.1),
    "magic, C = 1000": fit("magic", C=1000, gamma=0.1),
    "letter-halves:12000": fit("letter-halves:12000", C=10, gamma=0.25),
    "noisy-64:6000": fit("noisy-64:6000", C=10),
    "rings, C = 1000": fit("rings", C=1000, gamma=0.25),
    "skin:60000": fit("skin:60000", C=10, gamma=1 / 3),
}
NARROW = {"covtype:20000": fit("covtype:20000", C=32, gamma=32)}
LINEAR = {name: fit(name, kernel="linear") for name in ("magic", "a9a:10000", "news20-halves:6000")}
PATHS = {
    "a path on spambase": path("spambase", 0.02),
    "a grid on magic:600": fit("magic:600", sq.SVCCV, Cs=CS, gammas=[0.03, 0.1, 0.3, 1]),
    "a grid on spambase:3000": fit("spambase:3000", sq.SVCCV, Cs=CS, gammas=[0.003, 0.02, 0.1]),
}


def smo_without_momentum():
    """Machine code holds the constants that it reads, so this one is compiled apart."""
    with patch.object(smo, "_LEAST_WINDOW", 2**60), patch.object(smo, "_iterate", leaf(smo._iterate.source)):
        return jit(smo.smo.source).compiled


SWITCHES = {
    "nothing": ((driver, "SHRINK", driver.SHRINK), SMALL | MIDDLING | LARGE),
    "stacks of small class pairs": ((costs, "STACKED_VARIABLES", 0), SMALL),
    "no driver for one block": ((costs, "ONE_BLOCK_WORK", 0), SMALL),
    "extra digits for a moving unit": ((driver, "CHEAP", 0), SMALL),
    "rows on demand": ((costs, "ON_DEMAND_VARIABLES", 0), MIDDLING),
    "Newton steps": ((native, "PATIENCE", 30), SMALL | MIDDLING),
    "momentum": ((native, "smo", smo_without_momentum()), MIDDLING | LARGE),
    "the search in float32": ((costs, "SINGLE_PRECISION_FROM", inf), LARGE),
    "few digits a round in float32": ((driver, "SINGLE_GAIN", 0), MIDDLING),
    "room for float32's error": ((driver, "DOUBT", 0), MIDDLING | LARGE),
    "shrinking": ((driver, "SHRINK", 0), LARGE),
    # Without this one, the rings take a minute.
    "keeping free variables": ((select, "KEEP", 0), {name: LARGE[name] for name in LARGE if "rings" not in name}),
    "sampling violators": ((select, "CEILING", 0), LARGE),
    "growing slow blocks": ((select, "ROOM", 0), MIDDLING | LARGE),
    "stretching a block over the free set": ((select, "STRETCH", 0), MIDDLING),
    "blocks of neighbours": ((select, "_neighbours", lambda *arguments: None), NARROW),
    "leaving out far points": ((costs, "NEARBY_ENTRIES", inf), NARROW),
    "merging repeated rows": ((import_module("svmqp.gram.lazy"), "MERGED_FROM", inf), LARGE),
    "the linear start": ((costs, "LINEAR_START_FROM", inf), LINEAR),
    "a path's shared proof": ((plan, "_SHARED_PROOF_FROM", inf), PATHS),
    "a path's shared block": ((costs, "PATH_BLOCK_COST", inf), PATHS),
    "small factors without LAPACK": ((costs, "UNTHREADED_FACTOR", -1), PATHS),
}


def seconds(job):
    """The least of the runs that fit in 30 ms."""
    times = []
    while sum(times) < 0.03:
        began = perf_counter()
        job()
        times.append(perf_counter() - began)
    return min(times)


def slowdown(switch, job):
    best = {False: inf, True: inf}
    for off in (False, True) * TURNS:
        with ExitStack() as patches:
            if off:
                patches.enter_context(patch.object(*switch))
            best[off] = min(best[off], seconds(job))
    return best[True] / best[False]


def row(name):
    switch, jobs = SWITCHES[name]
    ratios = {job: slowdown(switch, prepare()) for job, prepare in jobs.items()}
    worst = max(ratios, key=ratios.get)
    mean, least = geometric_mean(ratios.values()), min(ratios.values())
    return name[0].upper() + name[1:], f"{ratios[worst]:.2f} ({worst})", f"{mean:.2f}", f"{least:.2f}"


if __name__ == "__main__":
    table(["Switched off", "Times slower, at most", "In the mean", "At least"], map(row, sys.argv[1:] or SWITCHES))
