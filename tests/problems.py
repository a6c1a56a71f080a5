"""Small data sets, and problems that both svmqp and the judge can read."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.util import find_spec

import judge
import numpy as np
import pytest

import svmqp as sq

SOLVER_NAMES = ("osqp", "clarabel", "scs", "highs", "piqp", "smo")
SOLVERS = [
    pytest.param(name, marks=pytest.mark.skipif(name == "piqp" and not find_spec("piqp"), reason="piqp is an extra"))
    for name in SOLVER_NAMES
]

FORMS = {
    "c_svc": ("c_svc", {"C": 2.0}),
    "hard_margin": ("hard_margin", {}),
    "squared_hinge": ("c_svc", {"C": 2.0, "loss": "squared_hinge"}),
    "svc_through_origin": ("c_svc", {"C": 2.0, "intercept": False}),
    "nu_svc": ("nu_svc", {"nu": 0.6}),
    "epsilon_svr": ("epsilon_svr", {"C": 2.0, "epsilon": 0.15}),
    "svr_through_origin": ("epsilon_svr", {"C": 2.0, "epsilon": 0.15, "intercept": False}),
    "quantile_svr": ("quantile_svr", {"C": 2.0, "quantile": 0.8}),
    "nu_svr": ("nu_svr", {"C": 2.0, "nu": 0.4}),
    "one_class": ("one_class", {"nu": 0.31}),
    "svdd": ("svdd", {"C": 0.07}),
}


ESTIMATORS = {"c_svc": "SVC", "nu_svc": "NuSVC", "epsilon_svr": "SVR", "nu_svr": "NuSVR", "one_class": "OneClassSVM"}
"""The names that svmqp and scikit-learn share."""


def blobs(n=60, d=3, seed=0, distance=1.5):
    """Two Gaussian classes, labelled +1 and −1 in turn, `distance` apart in each of the first three features."""
    y = np.resize([1.0, -1.0], n)
    X = np.random.default_rng(seed).normal(size=(n, d))
    X[:, :3] += distance * y[:, None] / 2
    return X, y


def wave(n=60, d=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, np.sin(2 * X[:, 0]) + X[:, -1] / 2 + 0.2 * rng.normal(size=n)


def clusters(n=90, classes=3, seed=0):
    y = np.arange(n) % classes
    angle = 2 * np.pi * y / classes
    return np.random.default_rng(seed).normal(size=(n, 2)) + 2 * np.c_[np.cos(angle), np.sin(angle)], y


def fresh(d=3, n=25):
    """Points that no problem is trained on."""
    return np.random.default_rng(999).normal(size=(n, d))


def close(actual, expected, within=1e-7):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=within)


@dataclass(frozen=True, eq=False)
class Problem:
    """`name` is a constructor's. The judge subtracts `offset` from X, which must not change the optimum."""

    name: str
    X: object
    y: object
    kernel: object
    parameters: dict = field(default_factory=dict)
    weights: object = None
    offset: object = 0.0

    def but(self, **changes):
        return replace(self, **changes)

    def rows(self, chosen):
        y, weights = (None if part is None else part[chosen] for part in (self.y, self.weights))
        return self.but(X=self.X[chosen], y=y, weights=weights)

    def dual(self):
        data = (self.X,) if self.y is None else (self.X, self.y)
        return getattr(sq, self.name)(*data, self.kernel, sample_weight=self.weights, **self.parameters)

    @cached_property
    def K(self):
        K = judge.kernel_matrix(self.kernel, judge.dense(self.X) - self.offset)
        return K if self.kernel.psd else judge.clipped(K)[0]

    def verdict(self, alpha):
        return judge.verdict(self.name, self.K, self.y, alpha, self.weights, **self.parameters)

    def check(self, solution, tol=1e-8):
        """Assert that α is optimal, that the certificate says so, and that the model is the one α defines."""
        found = self.verdict(solution.alpha)
        assert found.optimal(tol), found[:3]
        assert solution.kkt.ok
        slack = 10 * max(tol, found.floor)
        assert solution.objective == pytest.approx(
            found.objective, rel=1e-9, abs=4 * found.floor * found.unit * solution.alpha.sum()
        )
        unit = 1.0 if self.name == "nu_svc" else found.unit
        close(solution.model.decision_function(self.X), found.f, slack * unit)


def example(form="c_svc", n=60, d=3, seed=0, kernel=None, weighted=False):
    """A well-posed problem of one of the `FORMS`."""
    name, parameters = FORMS[form]
    X, y = wave(n, d, seed) if name.endswith("svr") else blobs(n, d, seed)
    if name == "hard_margin":
        X[:, 0] = y * (0.2 + np.abs(X[:, 0]))
    if name in ("one_class", "svdd"):
        X, y = X + 1, None
    weights = np.random.default_rng(seed + 1).uniform(0.5, 2, n) if weighted else None
    return Problem(name, X, y, kernel or sq.RBF(1 / d), parameters, weights)
