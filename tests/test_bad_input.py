import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from problems import FORMS, blobs, close, example, fresh

import svmqp as sq

X, Y = blobs(20)


def spoiled(array, place, value):
    array = array.astype(type(value) if isinstance(value, float) else object)
    array[place] = value
    return array


MISTAKES = [
    (lambda: sq.c_svc(spoiled(X, (3, 1), np.nan), Y), "NaN at row 3, column 1"),
    (lambda: sq.c_svc(sp.csc_array(spoiled(X, (4, 2), np.inf)), Y), "infinity at row 4, column 2"),
    (lambda: sq.c_svc(np.ma.masked_equal(X, X[2, 1]), Y), "NaN at row 2, column 1"),
    (lambda: sq.c_svc(spoiled(X, (0, 0), "text"), Y), "real numbers"),
    (lambda: sq.c_svc(X + 1j, Y), "complex"),
    (lambda: sq.c_svc([[1, 2], [3]], [0, 1]), "rectangular"),
    (lambda: sq.c_svc(X[:, 0], Y), "reshape"),
    (lambda: sq.c_svc(X[:0], Y[:0]), "no rows"),
    (lambda: sq.c_svc(X[:, :0], Y), "no columns"),
    (lambda: sq.c_svc(X, Y[1:]), "needs 20"),
    (lambda: sq.c_svc(X, spoiled(Y, 5, np.nan)), "NaN at row 5"),
    (lambda: sq.c_svc(X, spoiled(Y, 5, None)), "missing label"),
    (lambda: sq.c_svc(X, spoiled(Y, 5, "text")), "mixes labels"),
    (lambda: sq.c_svc(X, ["a", np.nan] * 10), "missing label .* at row 1"),
    (lambda: sq.c_svc(X, ["a", 1] * 10), "text and numbers"),
    (lambda: sq.c_svc(X, np.ma.masked_array(Y, np.arange(20) == 3)), "missing label .* at row 3"),
    (lambda: sq.c_svc(X, np.array(["2020", "NaT"] * 10, "M8[Y]")), "NaT"),
    (lambda: sq.c_svc(X, [[1], [1, 2]] * 10), "differ in length"),
    (lambda: sq.c_svc(X, None), "y is needed"),
    (lambda: sq.c_svc(np.zeros((20, 1), "M8[D]"), Y), "datetime"),
    (lambda: sq.c_svc([[10**400]] * 20, Y), "too large"),
    (lambda: sq.c_svc(X, Y, C=10**400), "C must"),
    (lambda: sq.c_svc(X, Y, intercept="no"), "True or False"),
    (lambda: sq.c_svc(X, Y, sample_weight=1e308), "scale the weights"),
    (lambda: sq.c_svc(1e200 * (1 - np.eye(20)), Y, sq.Precomputed()), "overflows"),
    (lambda: sq.c_svc(-np.eye(20), Y, sq.Precomputed(psd=True)), "declared PSD"),
    (lambda: sq.c_svc(X, Y, sq.Custom(sq.Sigmoid(1, -1), psd=True)), "declared PSD"),
    (lambda: sq.svdd(X, sq.Sigmoid(1e-3, 0.5)), "not PSD"),
    (lambda: sq.c_svc(X, Y).fair(["a", None] * 10, 0), "sensitive has a missing"),
    (lambda: sq.c_svc(X, Y).fair(list("abcd") * 5, 0), "4 groups"),
    (lambda: sq.c_svc(X, Y).known_values(X[:0], []), "Z has no rows"),
    (lambda: sq.SVC().fit(1e200 * X, Y), "rescale X"),
    (lambda: sq.SVC().fit(1e-200 * X, Y), "rescale X"),
    (lambda: sq.check_kernel(sq.Polynomial(400), 100 * X), "Gram matrix has infinity"),
    (lambda: sq.Custom(3), "not a kernel function"),
    (lambda: sq.RBF() / 0, "divided by zero"),
    (lambda: sq.RBF.from_sigma(1e-200), "sigma must"),
    (lambda: sq.c_svc(X, 0 * Y), "only one class"),
    (lambda: sq.c_svc(X, Y, sample_weight=Y > 0), "only one class"),
    (lambda: sq.c_svc(X, np.arange(20) % 3), "one_vs_one"),
    (lambda: sq.c_svc(X, Y, C=0), "C must"),
    (lambda: sq.c_svc(X, Y, C=np.nan), "C must"),
    (lambda: sq.c_svc(X, Y, C="1"), "C must"),
    (lambda: sq.c_svc(X, Y, loss="log"), "loss must"),
    (lambda: sq.c_svc(X, Y, sample_weight=Y), "negative at row 1"),
    (lambda: sq.c_svc(X, Y, sample_weight=0 * Y), "weights are zero"),
    (lambda: sq.c_svc(X, Y, class_weight={"1": 2}), "labels in y"),
    (lambda: sq.c_svc(X, Y, "rbf"), "not a kernel"),
    (lambda: sq.c_svc(X, Y, sq.RBF), "not a kernel"),
    (lambda: sq.c_svc(X, Y, lambda x, z: 1.0), "must return a matrix"),
    (lambda: sq.c_svc(X, Y, lambda X, Z: np.nan * X @ Z.T), "NaN"),
    (lambda: sq.c_svc(X, Y, sq.Precomputed()), "square"),
    (lambda: sq.c_svc(np.triu(X @ X.T), Y, sq.Precomputed()), "not symmetric"),
    (lambda: sq.c_svc(1e100 * X, Y, sq.Polynomial(4)), "overflows"),
    (lambda: sq.c_svc(*blobs(50_000), sq.Sigmoid()), "limit is 20,000"),
    (lambda: sq.c_svc(*blobs(50_000), sq.RBF()).problem, "limit is 20,000"),
    (lambda: sq.c_svc(X, Y).solve(tol=0), "tol must"),
    (lambda: sq.c_svc(X, Y).solve(time_limit=-1), "time_limit must"),
    (lambda: sq.c_svc(X, Y).solve(start=[1, 2]), "needs 20"),
    (lambda: sq.c_svc(X, Y).certify(None), "no value"),
    (lambda: sq.c_svc(X, Y).solve("smo").model.predict(X[:, :2]), "needs 3"),
    (lambda: sq.c_svc(X, Y).solve("smo").model.predict(np.nan * X), "NaN"),
    (lambda: sq.c_svc(X, Y, sq.RBF()).solve("smo").w, "no explicit feature map"),
    (lambda: sq.nu_svc(X, Y, nu=0), "nu must"),
    (lambda: sq.nu_svr(X, Y, nu=1.5), "nu must"),
    (lambda: sq.epsilon_svr(X, Y, epsilon=-1), "epsilon must"),
    (lambda: sq.epsilon_svr(X, spoiled(Y, 7, np.inf)), "infinity at row 7"),
    (lambda: sq.quantile_svr(X, Y, quantile=1), "strictly between"),
    (lambda: sq.svdd(X, C=0.01), "C >= 0.05"),
    (lambda: sq.one_class(X).solve(), "surround the origin"),
    (lambda: sq.RBF(0), "gamma must"),
    (lambda: sq.Polynomial(2.5), "whole number"),
    (lambda: sq.Laplacian(norm=3), "norm must"),
    (lambda: sq.Precomputed() + sq.RBF(), "cannot be combined"),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mistake, message", MISTAKES, ids=[message for _, message in MISTAKES])
def test_a_mistake_is_explained(mistake, message):
    with pytest.raises(sq.InputError, match=message) as caught:
        mistake()
    assert isinstance(caught.value, ValueError)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


CONTAINERS = {
    "Fortran": np.asfortranarray,
    "read-only": read_only,
    "strided": lambda A: np.repeat(A, 2, axis=1)[:, ::2],
    "uint8": lambda A: A.astype(np.uint8),
    "float16": lambda A: A.astype(np.float16),
    "big-endian": lambda A: A.astype(">f8"),
    "objects": lambda A: A.astype(object),
    "nullable frame": lambda A: pd.DataFrame(A).astype("Int64"),
    "sparse uint8": lambda A: sp.lil_matrix(A.astype(np.uint8)),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_the_container_does_not_matter(container):
    points, convert = np.round(20 * np.abs(X)), CONTAINERS[container]
    expected = sq.c_svc(points, Y, sq.RBF(0.01)).solve("smo").model.decision_function(points)
    model = sq.c_svc(convert(points), read_only(Y), sq.RBF(0.01)).solve("smo").model
    close(model.decision_function(convert(points)), expected)
    assert model.predict(convert(points[:1])).shape == (1,) and model.predict(points[:0]).shape == (0,)


@pytest.mark.parametrize("form", FORMS)
def test_the_callers_arrays_are_neither_changed_nor_kept(form):
    problem, twin = example(form, weighted=True), example(form, weighted=True)
    dual = problem.dual()
    expected = dual.solve("smo").model.decision_function(fresh())
    for mine, original in (problem.X, twin.X), (problem.weights, twin.weights):
        assert np.array_equal(mine, original)
        mine[:] = 0
    close(dual.solve("smo").model.decision_function(fresh()), expected, 0)
