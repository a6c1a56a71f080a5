"""Times the kernels for molecules, histograms and strings against building their matrix for scikit-learn.

SVMQP_DATA=... python benchmarks/molecules.py
"""

import multiprocessing
import resource
from time import perf_counter

import numpy as np
import scipy.sparse as sp
from datasets import folder
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics.pairwise import chi2_kernel
from sklearn.svm import SVC

import svmqp as sq

TOL = 1e-3


def fingerprints(rows=None):
    with np.load(folder() / "npz" / "hiv-fingerprints.npz") as file:
        X = sp.csr_array((file["data"].astype(float), file["indices"], file["indptr"]), file["shape"])
        return X[:rows], file["y"][:rows]


def sequences():
    with np.load(folder() / "npz" / "dna-ep300.npz") as file:
        return file["X"].astype(str).tolist(), file["y"]


def histograms(rows):
    """The grey levels of each fashion image, in 64 bins."""
    with np.load(folder() / "npz" / "fashion-20k.npz") as file:
        counts = [np.bincount(image // 4, minlength=64) for image in file["X"][:rows]]
        return np.array(counts) / 784, file["y"][:rows] % 2


def tanimoto_matrix(X):
    """The quickest way that numpy offers: bits are exact in float32, where BLAS beats a sparse product."""
    bits = X.astype(np.float32).toarray()
    shared, sizes = bits @ bits.T, bits.sum(axis=1)
    union = sizes[:, None] + sizes
    union -= shared
    return np.divide(shared, union, dtype=float)


def spectrum_matrix(strings, k=6):
    counts = CountVectorizer(analyzer="char", ngram_range=(k, k), lowercase=False).fit_transform(strings)
    counts = counts.astype(np.float32).toarray()
    K = (counts @ counts.T).astype(float)
    lengths = np.sqrt(K.diagonal())
    return K / lengths / lengths[:, None]


def best_of(runs, function):
    """The least time, and the last result."""
    times = []
    for _ in range(runs):
        began = perf_counter()
        result = function()
        times.append(perf_counter() - began)
    return min(times), result


def compare(name, X, y, kernel, build_matrix):
    ours, solution = best_of(4, lambda: sq.c_svc(X, y, kernel).solve("smo", TOL))
    theirs, model = best_of(2, lambda: SVC(kernel="precomputed", tol=TOL).fit(build_matrix(X), y))
    apart = np.abs(model.decision_function(build_matrix(X)) - solution.model.decision_function(X)).max()
    assert solution.kkt.ok
    print(f"| {name} | {ours:.3g} s | {theirs:.3g} s | {theirs / ours:.1f}× | {apart:.0e} |", flush=True)


def all_molecules():
    X, y = fingerprints()
    seconds, solution = best_of(2, lambda: sq.c_svc(X, y, sq.Tanimoto()).solve("smo", TOL))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"All {len(y):,} molecules: {seconds:.3g} s, {peak:.0f} MB at the process's peak. {solution.kkt}\n", flush=True
    )


if __name__ == "__main__":
    process = multiprocessing.get_context("spawn").Process(target=all_molecules)  # for a peak of its own
    process.start()
    process.join()
    print("| Job | svmqp | Matrix and scikit-learn | Times faster | Largest difference in f |")
    print("| --- | --- | --- | --- | --- |")
    compare("hiv-fingerprints:10000, Tanimoto()", *fingerprints(10_000), sq.Tanimoto(), tanimoto_matrix)
    compare("dna-ep300, Spectrum(6).normalized()", *sequences(), sq.Spectrum(6).normalized(), spectrum_matrix)
    compare("fashion:5000 as histograms, ChiSquared(1)", *histograms(5000), sq.ChiSquared(1), chi2_kernel)
