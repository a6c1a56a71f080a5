"""Switches each of the solver's heuristics off in turn, and prints what that costs.

    python benchmarks/ablation.py [--cpu] [HEURISTIC ...]

A heuristic stays if some job is clearly slower without it. The row "nothing" shows the timing noise.
"""

import sys
import time
from contextlib import ExitStack
from importlib import import_module
from math import inf
from statistics import geometric_mean
from unittest.mock import patch

from costs import table
from datasets import load

import svmqp as sq
from svmqp.solve import descent, driver, select
from svmqp.solve.inner import native, smo

costs, plan = import_module("svmqp.compute.costs"), import_module("svmqp.solve.plan")
clock = time.process_time if "--cpu" in sys.argv else time.perf_counter

SWITCHES = {
    "nothing": [],
    "sketch": [(driver, "SKETCH_MIN", inf)],
    "shrinking": [(driver, "SHRINK", 0)],
    "finishing near the margin": [(driver, "NEARLY", 0)],
    "reusing a block's entries": [(driver, "REUSE", inf)],
    "extra digits for a moving unit": [(driver, "CHEAP", 0)],
    "room for float32's error": [(driver, "DOUBT", 0)],
    "keeping free variables": [(select, "KEEP", 0)],
    "sampling violators": [(select, "CEILING", 0)],
    "growing slow blocks": [(select, "ROOM", 0)],
    "solving a little more than a block whole": [(select, "SPARE", 0)],
    "solving mostly free problems whole": [(costs, "CACHED_BLOCK", 0)],
    "Newton steps": [(native, "PATIENCE", 30)],
    "momentum": [(smo, "_LEAST_WINDOW", 2**60)],
    "float32": [(costs, "SINGLE_PRECISION_FROM", inf)],
    "no driver for one block": [(descent, "ONE_BLOCK", 0)],
    "merging repeated rows": [(costs, "MERGED_FROM", inf)],
    "linear start": [(costs, "LINEAR_START_FROM", inf)],
    "stacks": [(costs, "STACKED_VARIABLES", 0)],
    "shared proof": [(plan, "_SHARED_PROOF_FROM", inf)],
}


def fit(estimator, data, **parameters):
    X, y = load(data)
    return lambda: estimator(**parameters).fit(X, y)


def jobs():
    path = sq.c_svc(*load("magic:6000"), sq.RBF(0.1))
    return {
        "magic:100": fit(sq.SVC, "magic:100"),
        "magic:200, ν": fit(sq.NuSVC, "magic:200"),
        "magic:500, one-class": fit(sq.OneClassSVM, "magic:500", nu=0.2),
        "letter:500": fit(sq.SVC, "letter:500"),
        "magic:2200": fit(sq.SVC, "magic:2200", C=10),
        "magic:2500, narrow": fit(sq.SVC, "magic:2500", C=10, gamma=3),
        "magic:3000, C = 1e5": fit(sq.SVC, "magic:3000", C=1e5, gamma=0.02),
        "spambase": fit(sq.SVC, "spambase", C=10),
        "magic:5000, C = 1000": fit(sq.SVC, "magic:5000", C=1000, gamma=0.1),
        "magic": fit(sq.SVC, "magic", C=10, gamma=0.1),
        "magic, linear": fit(sq.SVC, "magic", kernel="linear"),
        "letter-halves:12000": fit(sq.SVC, "letter-halves:12000", C=10, gamma=0.25),
        "noisy-64:6000": fit(sq.SVC, "noisy-64:6000", C=10),
        "skin:60000": fit(sq.SVC, "skin:60000", C=10, gamma=1 / 3),
        "abalone, SVR": fit(sq.SVR, "abalone", gamma=0.1),
        "path": lambda: sq.path(path, C=[0.1, 0.3, 1, 3, 10], tol=1e-3),
    }


def seconds(job):
    """The least of the runs that fit in 30 ms, after one that loads any compiled code."""
    times = []
    while sum(times) < 0.03:
        began = clock()
        job()
        times.append(clock() - began)
    return min(times)


def recompile():
    """Machine code holds the constants that it reads."""
    for function in smo.smo, smo._iterate, import_module("svmqp.solve.stack")._solve:
        vars(function).pop("compiled", None)


def row(name, todo):
    best = {(job, off): inf for job in todo for off in (False, True)}
    for off in (False, True) * 3:
        with ExitStack() as patches:
            for module, constant, value in SWITCHES[name] if off else []:
                patches.enter_context(patch.object(module, constant, value))
            if name == "momentum":
                recompile()
            for job in todo:
                best[job, off] = min(best[job, off], seconds(todo[job]))
    recompile()
    ratios = {job: best[job, True] / best[job, False] for job in todo}
    worst = max(ratios, key=ratios.get)
    return (
        name,
        f"{geometric_mean(ratios.values()):.2f}",
        f"{ratios[worst]:.2f} ({worst})",
        f"{min(ratios.values()):.2f}",
    )


if __name__ == "__main__":
    todo, names = jobs(), [name for name in sys.argv[1:] if name != "--cpu"] or SWITCHES
    table(["Switched off", "Time, in the mean", "At most", "At least"], (row(name, todo) for name in names))
