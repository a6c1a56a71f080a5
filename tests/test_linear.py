"""The starts that keep w: they must be near the optimum by themselves, and never change the answer."""

import judge
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_classification

import svmqp as sq
from svmqp.compute import costs
from svmqp.kkt import certify
from svmqp.solve import Run
from svmqp.solve.feasible import feasible
from svmqp.solve.linear import linear_start

X, Y = make_classification(1500, 12, n_informative=5, flip_y=0.1, random_state=0)
TEXT = sp.random_array((1200, 4000), density=0.01, format="csr", random_state=0)
TOPIC = TEXT @ np.random.default_rng(0).normal(size=4000)
DUALS = {
    "hinge": lambda: sq.c_svc(X, Y, C=2, sample_weight=np.arange(1500) % 3 + 1),
    "unscaled": lambda: sq.c_svc(X * np.geomspace(0.1, 100, 12), Y),
    "squared hinge": lambda: sq.c_svc(X, Y, loss="squared_hinge"),
    "polynomial": lambda: sq.c_svc(X[:, :4], Y, sq.Polynomial(2, 0.5, 1)),
    "regression": lambda: sq.epsilon_svr(X[:, 1:], X[:, 0]),
    "two groups": lambda: sq.nu_svr(X[:, 1:], X[:, 0] + Y),
    "sparse": lambda: sq.c_svc(TEXT, TOPIC > 0),
    "sparse, no intercept": lambda: sq.c_svc(TEXT, TOPIC > 0, intercept=False),
    "sparse regression": lambda: sq.epsilon_svr(TEXT, TOPIC, C=0.1),
}


@pytest.mark.parametrize("name", DUALS)
def test_the_start_is_near_the_optimum_that_smo_finds_alone(name, monkeypatch):
    qp = DUALS[name]().formulation.qp
    start, solution = (certify(qp, feasible(qp, linear_start(qp, 1e-3, Run())), 1e-2), DUALS[name]().solve("smo"))
    monkeypatch.setattr(costs, "LINEAR_START_FROM", np.inf)
    alone = DUALS[name]().solve("smo")
    assert start.ok and start.objective == pytest.approx(alone.objective, rel=1e-4)
    assert solution.kkt.ok and solution.objective == pytest.approx(alone.objective, rel=1e-9)


def test_separable_classes_are_left_to_smo():
    assert linear_start(sq.c_svc(X + 20 * Y[:, None], Y, C=100).formulation.qp, 1e-3, Run()) is None


def test_texts_that_nearly_repeat_with_both_labels_are_certified():
    twice = sp.vstack([TEXT[:600], TEXT[:600] * 1.0001], format="csr")
    labels = np.r_[TOPIC[:600] > 0, TOPIC[:600] > 0.2]
    solution = sq.c_svc(twice, labels, C=100).solve("smo")
    assert judge.verdict("c_svc", (twice @ twice.T).toarray(), 2.0 * labels - 1, solution.alpha, C=100).optimal()


@pytest.mark.parametrize("name", ["hinge", "sparse"])
def test_a_limit_stops_the_start(name):
    with pytest.warns(sq.NotCertifiedWarning):
        early = DUALS[name]().solve("smo", max_iter=3)
    assert early.kkt.feasible and early.iterations == 3
