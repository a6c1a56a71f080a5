"""The benchmarks' data: public sets from the folder SVMQP_DATA, and generated ones."""

import os
from functools import lru_cache
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_digits, load_svmlight_file, make_blobs, make_classification, make_moons
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import scale


def folder():
    if "SVMQP_DATA" not in os.environ:
        raise SystemExit("Set SVMQP_DATA to the data folder; docs/performance.md lists its files.")
    return Path(os.environ["SVMQP_DATA"])


def _npz(name):
    with np.load(folder() / "npz" / f"{name}.npz") as file:
        return file["X"].astype(float), file["y"]


def _sparse_npz(name):
    with np.load(folder() / "npz" / f"{name}.npz") as file:
        return sp.csr_matrix((file["data"].astype(float), file["indices"], file["indptr"]), file["shape"]), file["y"]


def _libsvm(name):
    X, y = load_svmlight_file(folder() / "libsvm" / name)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)  # as LIBSVM needs them
    return X, y


def rings(rows, seed=0):
    """Inside against outside a sphere in 4-D, with a blurred boundary: about 5% become support vectors."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 4))
    return X, np.linalg.norm(X, axis=1) + 0.04 * random.normal(size=rows) > 1.83


def documents(rows, words=60_000, seed=0):
    """tf-idf of about 150 words a row, drawn by Zipf's law as bent by one of twelve topics."""
    random = np.random.default_rng(seed)
    shares = (np.exp(0.9 * random.normal(size=(12, words))) / (np.arange(words) + 8.0) ** 1.05).cumsum(axis=1)
    topics, lengths = random.integers(12, size=rows), random.lognormal(np.log(120), 0.7, rows).astype(int) + 1
    drawn = [shares[t].searchsorted(random.random(length) * shares[t, -1]) for t, length in zip(topics, lengths)]
    places = np.repeat(np.arange(rows), lengths), random.permutation(words)[np.concatenate(drawn)]
    X = TfidfTransformer().fit_transform(sp.csr_matrix((np.ones(lengths.sum()), places), (rows, words)))
    return X.sorted_indices(), topics % 3 == 0


@lru_cache(maxsize=2)
def load(name):
    """X and y. Features and regression targets are standardised, except in a9a, covtype, text and images.

    "name:rows" takes the first rows, and "name-halves" splits the target at its median.
    """
    name, _, rows = name.partition(":")
    if name in ("a9a", "a9a.t"):
        X, y = _libsvm(name)
        X = X.toarray()
    elif name == "svmguide1":  # with its test rows
        (X, y), (more_X, more_y) = _libsvm(name), _libsvm(f"{name}.t")
        X, y = scale(sp.vstack([X, more_X]).toarray()), np.r_[y, more_y]
    elif name == "letter-vowels":
        X, y = _npz("letter")
        X, y = scale(X), np.isin(np.unique(y, return_inverse=True)[1], [0, 4, 8, 14, 20])
    elif name == "moons":
        X, y = make_moons(int(rows), noise=0.25, random_state=0)
    elif name == "hiv":
        X, y = _sparse_npz("hiv-fingerprints")
    elif name == "reuters":
        X, y = _libsvm("reuters-grain-tfidf")
    elif name.startswith("fashion"):
        X, y = _npz("fashion-20k")
        X, y = X / 255, y % 2 if name.endswith("parity") else y
    elif name == "clusters":
        X, y = make_classification(30_000, 32, n_informative=8, n_redundant=16, n_clusters_per_class=4, random_state=0)
        X = scale(X)
    elif name.startswith("noisy-"):  # 15 features that matter, among this many
        X, y = make_classification(int(rows), int(name.removeprefix("noisy-")), n_informative=15, random_state=1)
        X = scale(X)
    elif name == "documents":
        X, y = documents(int(rows))
    elif name in ("covtype", "spruce"):
        X, y = _npz("covtype-93k")
        y = y == (2 if name == "covtype" else 1)
    elif name == "news20-halves":
        counts, y = _sparse_npz("news20-counts")
        X, y = TfidfTransformer().fit_transform(counts).sorted_indices(), y < 10
    elif name.startswith("blobs-"):  # this many classes
        X, y = make_blobs(int(rows), 16, centers=int(name.removeprefix("blobs-")), cluster_std=4, random_state=0)
        X = scale(X)
    elif name == "digits":
        X, y = load_digits(return_X_y=True)
    elif name == "rings":
        X, y = rings(60_000)
    else:
        X, y = _npz(name.removesuffix("-halves"))
        X = (X - X.mean(axis=0)) / X.std(axis=0)
        if name.endswith("-halves"):
            y = np.unique(y, return_inverse=True)[1] < 13 if name.startswith("letter") else y > np.median(y)
        elif name in ("abalone", "california", "casp"):
            y = scale(y.astype(float))
    y = y.astype(int) if y.dtype == bool else y
    return (X[: int(rows)], y[: int(rows)]) if rows else (X, y)
