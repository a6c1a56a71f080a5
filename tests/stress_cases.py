"""Twenty-two C-SVC problems of about 200 points on which general solvers go wrong."""

from functools import cache

import judge
import numpy as np
from problems import Problem
from sklearn.datasets import load_breast_cancer, make_moons

import svmqp as sq

INSEPARABLE = ("hard_insep_linear", "hard_insep_rbf")


def _svc(data, kernel, C=1.0, offset=0.0):
    X, y = data
    name, parameters = ("hard_margin", {}) if np.isinf(C) else ("c_svc", {"C": C})
    return Problem(name, X + offset, np.where(y > 0, 1.0, -1.0), kernel, parameters, offset=offset)


@cache
def stress_cases(seed):
    rng = np.random.default_rng(seed)
    features, labels = load_breast_cancer(return_X_y=True)
    sample = rng.permutation(len(labels))[:200]
    raw = features[sample], labels[sample]
    cancer = (raw[0] - raw[0].mean(axis=0)) / raw[0].std(axis=0), raw[1]
    moons = X, y = make_moons(200, noise=0.3, random_state=seed)
    row = np.arange(200)
    doubled = X[row % 100], y[row % 100]
    disputed = X[row % 180], y[row % 180] ^ (row >= 180)
    rare = np.arange(202) >= 200
    lopsided = rng.normal(size=(202, 2)) + 1.5 * rare[:, None], rare
    linear, broad, unit = sq.Linear(), sq.RBF(1 / 30), sq.RBF(1.0)
    return {
        "control_rbf": _svc(cancer, broad),
        "control_linear": _svc(cancer, linear),
        "control_hard": _svc(cancer, broad, np.inf),
        "raw_linear": _svc(raw, linear),
        "raw_poly_scale": _svc(raw, sq.Polynomial(3, 1 / (30 * raw[0].var()), 1)),
        "raw_poly_g1": _svc(raw, sq.Polynomial(3, 1, 1)),
        "C1e-6": _svc(cancer, broad, 1e-6),
        "C1e6_rbf": _svc(moons, unit, 1e6),
        "C1e6_linear": _svc(moons, linear, 1e6),
        "C1e10_rbf": _svc(moons, unit, 1e10),
        "C1e10_linear": _svc(moons, linear, 1e10),
        "gamma1e-9": _svc(cancer, sq.RBF(1e-9)),
        "gamma1e6": _svc(cancer, sq.RBF(1e6)),
        "dup_equal": _svc(doubled, unit, 10.0),
        "dup_opposite": _svc(disputed, unit, 10.0),
        "no_free_sv": _svc(moons, unit, 1e-3),
        "imbalance": _svc(lopsided, sq.RBF(0.5)),
        "offset_linear": _svc(moons, linear, offset=1e8),
        "offset_rbf": _svc(moons, unit, offset=1e8),
        "sigmoid": _svc(cancer, sq.Sigmoid(0.1, 1)),
        "hard_insep_linear": _svc(moons, linear, np.inf),
        "hard_insep_rbf": _svc(disputed, unit, np.inf),
    }


def solve_and_check(name, seed, solver):
    """The solution once the judge has accepted it, or None for a refusal whose evidence it has accepted."""
    case = stress_cases(seed)[name]
    try:
        solution = case.dual().solve(solver)
    except sq.NotSeparableError as error:
        assert name in INSEPARABLE
        assert judge.shows_overlap(case.K, case.y, error.ray)
        return None
    assert name not in INSEPARABLE
    case.check(solution)
    return solution
