"""Large batches are labelled in float32 first; the labels must still be the signs of the float64 values."""

import numpy as np
import pytest

import svmqp as sq
from svmqp.models.screen import screened


@pytest.mark.parametrize("offset", [0, 1e6])
def test_screened_labels_are_exact_even_on_the_boundary(offset):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 100))
    model = sq.c_svc(X + offset, X[:, 0] > X[:, 1], sq.RBF(0.01)).solve(tol=1e-3).model
    new = rng.normal(size=(6000, 100)) + offset
    values = model.decision_function(new)
    below, above = new[values < 0][:100], new[values > 0][:100]
    for _ in range(30):  # far closer to the boundary than float32 can tell
        middle = (below + above) / 2
        positive = model.decision_function(middle)[:, None] > 0
        below, above = np.where(positive, below, middle), np.where(positive, middle, above)
    new = np.vstack([new, below, above, np.full((1, 100), 1e60)])
    values, rough = model.decision_function(new), screened(model.w, model.offset, new)
    assert (rough != values).mean() > 0.5, "most points are settled in float32"
    np.testing.assert_array_equal(model.predict(new), values > 0)
