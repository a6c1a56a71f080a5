"""Whole processes on a fresh install and on later runs, and the costs from which svmqp decides when to compile.

    python benchmarks/first_run.py [--cpu] [scripts] [large] [costs]

A first run has an empty cache of machine code. Python's own bytecode is cached, as it is after `pip install`.
`--cpu` reports processor time in place of the clock's, for a busy machine.
"""

import os
import subprocess
import sys
import tempfile
import time

FIRST_SCRIPT = """
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from {library} import SVC, SVR
for load, estimator in (load_breast_cancer, SVC), (load_digits, SVC), (load_diabetes, SVR):
    X, y = load(return_X_y=True)
    estimator().fit(X, y).score(X, y)
"""
COMMAND = "from svmqp.cli import main; main(['solve', 'breast-cancer', '--solver', 'osqp'])"
LARGE_FIT = """
import numpy as np, svmqp as sq
X = np.random.default_rng(0).normal(size=(20000, 10))
sq.c_svc(X, X[:, 0] * X[:, 1] > 0, sq.RBF(0.1)).solve("smo", tol=1e-3)
"""
REPEATS = 3


def clock():
    if "--cpu" not in sys.argv:
        return time.perf_counter()
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def seconds(code, cache, bytecode):
    settings = {"NUMBA_CACHE_DIR": cache, "PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
    began = clock()
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | settings | {"SVMQP_COMPILE": ""}, capture_output=True, check=True
    )
    return clock() - began


def table(jobs, repeats):
    """The least times. The jobs take turns, so that a change in the machine's load falls on all alike."""
    times = {label: [] for label in jobs}
    with tempfile.TemporaryDirectory() as bytecode:
        seconds("import numba, svmqp.compute.compiler", bytecode, bytecode)
        for code in jobs.values():
            with tempfile.TemporaryDirectory() as cache:
                seconds(code, cache, bytecode)
        for _ in range(repeats):
            for label, code in jobs.items():
                with tempfile.TemporaryDirectory() as cache:
                    times[label].append([seconds(code, cache, bytecode) for _ in range(2)])
    print("| Whole process | First run | Later runs |\n| --- | --- | --- |")
    for label, runs in times.items():
        print(f"| {label} | " + " | ".join(f"{min(column):.2f} s" for column in zip(*runs)) + " |")


def scripts():
    table(
        {
            "SVC on breast-cancer and digits, SVR on diabetes": FIRST_SCRIPT.format(library="svmqp"),
            "The same with scikit-learn": FIRST_SCRIPT.format(library="sklearn.svm"),
            "`svmqp solve breast-cancer --solver osqp`": COMMAND,
        },
        REPEATS,
    )


def large():
    table({"An RBF fit of 20,000 rows, which compiles": LARGE_FIT}, 1)


def costs():
    """What uncompiled fits take, beside what `compute/costs.py` makes svmqp count for them."""
    import scipy.sparse as sp
    from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, make_moons

    import svmqp as sq
    from svmqp.compute import jit

    cancer, digits = load_breast_cancer(return_X_y=True), load_digits(return_X_y=True)
    text = sp.random(1000, 5000, 0.01, "csr", random_state=0), [0, 1] * 500
    print("| Uncompiled fit | Taken | Counted |\n| --- | --- | --- |")
    for label, estimator, data in [
        ("breast-cancer", sq.SVC(), cancer),
        ("breast-cancer, linear", sq.SVC(kernel="linear"), cancer),
        ("digits", sq.SVC(), digits),
        ("diabetes, C = 1000", sq.SVR(C=1000), load_diabetes(return_X_y=True)),
        ("4,000 moons", sq.SVC(), make_moons(4000, noise=0.3, random_state=0)),
        ("1,000 sparse rows", sq.SVC(), text),
    ]:
        with jit.policy("never"):
            began = clock()
            estimator.fit(*data)
            print(f"| {label} | {clock() - began:.2f} s | {jit.spent():.2f} s |")


if __name__ == "__main__":
    for part in scripts, large, costs:
        if part.__name__ in sys.argv or not set(sys.argv[1:]) - {"--cpu"}:
            part()
            print()
