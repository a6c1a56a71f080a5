"""The judge must reject what is wrong, or the other tests prove nothing."""

import judge
import numpy as np
import pytest
from problems import FORMS, close, example

K, Y = np.outer([0.0, 2, 3], [0.0, 2, 3]), np.array([-1.0, 1, 1])


def test_it_accepts_a_closed_form():
    found = judge.verdict("hard_margin", K, Y, [0.5, 0.5, 0])
    assert found.optimal() and found.objective == -0.5
    close(found.f, [-1, 1, 2])
    assert judge.rough_error(K, Y, 10, [0.5, 0.5, 1e-9]) < 1e-6


@pytest.mark.parametrize("alpha", [[0.5001, 0.5001, 0], [0.5, 0.4, 0], [0.4, 0.7, -0.3], [0, 0, 0], [2 / 9, 0, 2 / 9]])
def test_it_rejects_near_misses(alpha):
    assert not judge.verdict("hard_margin", K, Y, alpha).optimal()
    assert judge.rough_error(K, Y, 10, alpha) > 1e-4


@pytest.mark.parametrize("form", FORMS)
def test_it_rejects_the_optimum_of_a_nearby_problem(form):
    problem = example(form)
    nearby = problem.but(kernel=problem.kernel.with_parameters(gamma=0.3334))
    assert not problem.verdict(nearby.dual().solve("smo").alpha).optimal()


def test_it_rejects_a_false_proof_of_overlap():
    assert not judge.shows_overlap(K, Y, np.array([0.5, 0.5, 0]))
