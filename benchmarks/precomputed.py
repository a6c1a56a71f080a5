"""Times fits on a precomputed RBF matrix against scikit-learn, and against the Cholesky factorisation that proves it.

SVMQP_DATA=... python benchmarks/precomputed.py [rows]
"""

import sys

import numpy as np
import scipy.linalg
from datasets import load
from molecules import best_of
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import svmqp as sq
from svmqp.compute import jit
from svmqp.gram.proofs import forget_all

GRID = {"C": [0.1, 0.3, 1, 3, 10]}


def fit_seconds(model, K, y, runs):
    """Each run starts without the proofs of the one before."""
    return best_of(runs, lambda: (forget_all(), model.fit(K, y)))[0]


def compare(name):
    X, y = load(name)
    K = rbf_kernel(X)
    ours, theirs = sq.SVC(kernel="precomputed"), SVC(kernel="precomputed")
    declared = fit_seconds(theirs, K, y, 5) / fit_seconds(sq.SVC(kernel=sq.Precomputed(psd=True)), K, y, 5)
    searched = fit_seconds(GridSearchCV(theirs, GRID), K, y, 1) / fit_seconds(GridSearchCV(ours, GRID), K, y, 1)
    definite = K + 1e-6 * np.eye(len(K))
    proved = fit_seconds(ours, K, y, 3) / best_of(3, lambda: scipy.linalg.cholesky(definite, check_finite=False))[0]
    print(f"| {name} | {declared:.2f}× | {searched:.2f}× | {proved:.2f} |", flush=True)


if __name__ == "__main__":
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 5000
    print("| Data | Declared PSD, times faster | Grid over five C, times faster | One fit, in factorisations |")
    print("| --- | --- | --- | --- |")
    with jit.policy("always"):
        for data in "magic", "a9a", "fashion-parity":
            compare(f"{data}:{rows}")
