"""Tuning on a 10 × 10 grid with five folds, beside liquidSVM, which is built for that job.

    python benchmarks/tuning.py

liquidSVM 1.0.1 builds from source. Its SVM has no intercept, so the two are compared by accuracy on held-out rows.
"""

import os
import sysconfig
from importlib import import_module

import numpy as np
from contenders import best_time
from costs import table
from datasets import load

import svmqp as sq

# liquidSVM looks for its library under a name that Python has dropped.
sysconfig.get_config_vars()["SO"] = sysconfig.get_config_var("EXT_SUFFIX")
mcSVM = import_module("liquidSVM").mcSVM
ROWS, CS = 3000, np.logspace(-1, 2, 10)


def row(name):
    X, y = load(f"{name}:{ROWS + 1500}")
    signs, gammas = np.where(y == y.max(), 1.0, -1.0), np.logspace(-1, 1, 10) / X.shape[1]
    train, held = (X[:ROWS], signs[:ROWS]), (X[ROWS:], signs[ROWS:])
    sq.SVCCV(CS, gammas).fit(*train)  # loads the compiled code
    ours, model = best_time(lambda: sq.SVCCV(CS, gammas).fit(*train))
    grid = {"c_values": list(CS), "gammas": list(gammas**-0.5)}  # its γ is a width
    theirs, peer = best_time(lambda: mcSVM(*train, **grid, folds=5, threads=os.cpu_count(), display=0))
    accuracies = model.score(*held), np.mean(peer.test(*held)[0][:, 0] == held[1])
    return name, f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.2f}×", "{:.3f}, {:.3f}".format(*accuracies)


if __name__ == "__main__":
    headings = [f"First {ROWS:,} rows of", "svmqp", "liquidSVM", "Ratio", "Held-out accuracies"]
    table(headings, map(row, ("magic", "spambase")))
