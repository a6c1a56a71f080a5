"""Random jobs, each beside its fastest peer: size, width, sparsity, classes, kernel, formulation, C and γ all vary.

    python benchmarks/distribution.py [JOBS] [--seed N]

Jobs take the estimators, the modelling API and the command line in turn. The command line's time is its own `seconds`.
The peers are LIBSVM, scikit-learn-intelex in float64 and, for two linear classes, LIBLINEAR. A peer's run counts if its
violation is within 5e-3, or for LIBLINEAR its primal within 1e-4. A kernel peer that is
stopped after 100,000 iterations on a problem counts with the time that it had taken, so that ratio is a lower bound.
"""

import argparse
import sys
import tempfile
import warnings
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter

import numpy as np
import scipy.sparse as sp
from contenders import TOL, liblinear_seconds
from costs import command_seconds, table
from sklearn.datasets import dump_svmlight_file, make_classification
from sklearn.preprocessing import scale

import svmqp as sq

INTERFACES = "estimator", "modelling API", "command line"
MOST_ITERATIONS = 100_000
LIBRARIES = [name for name in ("sklearnex.svm", "sklearn.svm") if find_spec(name.split(".")[0])]
ON_THE_COMMAND_LINE = {"SVC": "c-svc", "NuSVC": "nu-svc", "SVR": "epsilon-svr", "NuSVR": "nu-svr"}


def draw(random):
    """An estimator's name and parameters, and its data."""
    name = random.choice(["SVC", "SVC", "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
    n, d = int(10 ** random.uniform(2.3, 3.7)), int(10 ** random.uniform(0.7, 2.5))
    classes = random.choice([2, 2, 3, 8]) if name == "SVC" else 2
    shape = {"n_informative": min(d, 10), "n_redundant": 0, "n_classes": classes, "class_sep": random.choice([1, 3])}
    X, y = make_classification(n, d, **shape, flip_y=random.choice([0, 0.05]), random_state=random.integers(2**31))
    X, kernel = scale(X), random.choice(["rbf", "rbf", "linear", "poly"]) if name != "OneClassSVM" else "rbf"
    if name.endswith("SVR"):
        y = scale(np.sin(X[:, 0]) + X[:, 1] + 0.3 * random.normal(size=n))
    if d > 50 and random.random() < 0.4:
        X = sp.csr_matrix(X * (X > 1.6))
    parameters = {"kernel": kernel} | ({} if kernel == "linear" else {"gamma": 10 ** random.uniform(-0.7, 0.7) / d})
    parameters |= {"coef0": 1.0} if kernel == "poly" else {}
    parameters |= {"C": 10 ** random.uniform(-1, 1.5)} if name in ("SVC", "SVR", "NuSVR") else {}
    parameters |= {"nu": random.uniform(0.5, 0.8) if name == "NuSVC" else 0.2} if name not in ("SVC", "SVR") else {}
    return name, parameters, X, y


def least(function):
    """The best of up to five runs within 0.05 s."""
    times = []
    while len(times) < 5 and sum(times) < 0.05:
        began = perf_counter()
        function()
        times.append(perf_counter() - began)
    return min(times)


def ours(interface, name, parameters, X, y, fitted, folder):
    numbers = {key: value for key, value in parameters.items() if key in ("C", "nu")}
    if interface == "modelling API":
        if name == "OneClassSVM":
            return least(lambda: sq.one_class(X, fitted.kernel_, **numbers).solve(tol=TOL).model)
        build = {"SVC": sq.c_svc, "NuSVC": sq.nu_svc, "SVR": sq.epsilon_svr, "NuSVR": sq.nu_svr}[name]
        build = sq.one_vs_one if len(getattr(fitted, "classes_", [])) > 2 else build
        return least(lambda: build(X, y, fitted.kernel_, **numbers).solve(tol=TOL).model)
    if interface == "command line" and name in ON_THE_COMMAND_LINE:
        file = Path(folder) / ("data.svm" if sp.issparse(X) else "data.npz")
        dump_svmlight_file(X, y, str(file), zero_based=False) if sp.issparse(X) else np.savez(file, X=X, y=y)
        settings = parameters | {"tol": TOL, "scale": "none", "formulation": ON_THE_COMMAND_LINE[name]}
        settings |= {"epsilon": 0.1} if name == "SVR" else {}
        options = [word for key, value in settings.items() for word in ("-C" if key == "C" else f"--{key}", str(value))]
        return min(command_seconds(["solve", str(file), "--json", *options]) for _ in range(2))
    return least(lambda: getattr(sq, name)(**parameters).fit(X, y))


def fastest_peer(name, parameters, X, y, fitted):
    best, tol = np.inf, TOL * getattr(fitted.kkt_, "unit", 1.0)
    if name == "SVC" and parameters["kernel"] == "linear" and len(fitted.classes_) == 2:
        best = liblinear_seconds(X, y, fitted, limit=0.3) or best
    for library in LIBRARIES if name != "OneClassSVM" else ["sklearn.svm"]:
        if 0.3 < best < np.inf:  # LIBSVM is the slower of the two on all but small jobs
            break
        model = getattr(import_module(library), name)(**parameters, tol=tol, cache_size=4000, max_iter=MOST_ITERATIONS)
        seconds = least(lambda model=model: model.fit(X, y))
        was_stopped = np.max(model.n_iter_) >= MOST_ITERATIONS
        if seconds < best and (was_stopped or sq.audit(model, X, y).violation <= 5e-3):
            best = seconds
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="?", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments, ratios = parser.parse_args(), []
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for number in range(arguments.jobs):
            name, parameters, X, y = job = draw(np.random.default_rng([arguments.seed, number]))
            try:
                fitted = getattr(sq, name)(**parameters).fit(X, y)
            except sq.InfeasibleError:
                continue
            interface, classes = INTERFACES[number % 3], len(getattr(fitted, "classes_", []))
            seconds, peer = ours(interface, *job, fitted, folder), fastest_peer(*job, fitted)
            shown = ", ".join(f"{key}={value:.2g}" for key, value in parameters.items() if key in ("C", "gamma", "nu"))
            data = f"{X.shape[0]} × {X.shape[1]}{' sparse' * sp.issparse(X)}{f', {classes} classes' * (classes > 2)}"
            if peer < np.inf:
                ratios.append(
                    (peer / seconds, seconds, f"{name}({parameters['kernel']}, {shown}) on {data}", interface)
                )
                print(number, *ratios[-1], file=sys.stderr)
    ratios.sort()
    values = [ratio for ratio, *_ in ratios]
    shares = np.quantile(values, [0, 0.05, 0.25, 0.5, 0.75, 1])
    figures = [len(values), sum(value < 1 for value in values), *(f"{value:.3g}×" for value in shares)]
    headings = ["Jobs", "Slower than the peer", "Least", "5%", "25%", "Median", "75%", "Most", "Geometric mean"]
    table(headings, [[*map(str, figures), f"{geometric_mean(values):.3g}×"]])
    print()
    worst = [(job, interface, f"{seconds * 1e3:.3g} ms", f"{ratio:.2f}×") for ratio, seconds, job, interface in ratios]
    table(["The worst jobs", "Interface", "svmqp", "Ratio"], worst[:10])


if __name__ == "__main__":
    main()
