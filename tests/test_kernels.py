import pickle

import judge
import numpy as np
import pytest
import scipy.sparse as sp
from problems import blobs, close, example, fresh
from sklearn.metrics.pairwise import laplacian_kernel

import svmqp as sq


def cauchy(X, Z):
    return 1 / (1 + np.square(judge.dense(X)[:, None] - judge.dense(Z)).sum(axis=2))


PSD = {
    "linear": sq.Linear(),
    "cubic": sq.Polynomial(3, 0.5),
    "quadratic": sq.Polynomial(2, 0.5, 1),
    "constant": sq.Polynomial(0),
    "rbf": sq.RBF(0.3),
    "laplacian": sq.Laplacian(2),
    "city block": sq.Laplacian(2, norm=1),
    "declared function": sq.Custom(cauchy, psd=True),
    "sum": sq.RBF(0.5) + 0.1 * sq.Linear(),
    "mapped sum": 2 * sq.Linear() + sq.Polynomial(2),
    "product": sq.RBF(0.2) * sq.Polynomial(2, 1, 1),
    "multiple": np.float64(3) * sq.Laplacian(),
}
UNKNOWN = {
    "sigmoid": sq.Sigmoid(0.5, -1),
    "negative coef0": sq.Polynomial(2, 1, -1),
    "difference": sq.RBF(1) - 0.5 * sq.RBF(0.1),
    "function": sq.Custom(cauchy),
    "sum with a sigmoid": sq.Sigmoid() + sq.RBF(),
}
KERNELS = PSD | UNKNOWN


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array, sp.coo_matrix])
@pytest.mark.parametrize("name", KERNELS)
def test_contract(name, layout):
    kernel, X, Z = KERNELS[name], blobs(37, 5)[0], fresh(5, 19)
    X[X < 0] = 0
    K = judge.kernel_matrix(kernel, X).astype(float)
    within = 1e-13 * np.abs(K).max()
    close(kernel(layout(X)), K, within)
    close(kernel.diag(layout(X)), K.diagonal(), within)
    for other in Z, layout(Z):
        close(kernel(layout(X), other), judge.kernel_matrix(kernel, X, Z).astype(float), within)
    assert kernel(layout(X), Z[:0]).shape == (37, 0)
    assert kernel.psd == (name in PSD)
    assert sq.check_kernel(kernel, layout(X)).psd == (name in PSD or name == "function")
    assert pickle.loads(pickle.dumps(kernel)) == kernel
    if kernel.feature_count(5) is not None:
        phi = judge.dense(kernel.features(layout(X)))
        assert phi.shape == (37, kernel.feature_count(5))
        close(phi @ phi.T, K, within)


@pytest.mark.parametrize("solver", ["osqp", "smo"])
@pytest.mark.parametrize("name", KERNELS)
def test_every_kernel_trains(name, solver):
    problem = example(kernel=KERNELS[name])
    problem.check(problem.dual().solve(solver))


def test_conventions():
    X = fresh()
    assert sq.RBF.from_sigma(2) == sq.RBF(1 / 8)
    close(sq.Laplacian(2)([[0, 0]], [[3, 4]]), [[np.exp(-2.5)]], 1e-15)
    close(sq.Laplacian(2, norm=1)(X), laplacian_kernel(X, gamma=0.5), 1e-14)
    close(sum([sq.Linear(), sq.Linear() / 2])(X), 1.5 * X @ X.T, 1e-13)
    close((cauchy + sq.Linear())(X), cauchy(X, X) + X @ X.T, 1e-13)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", [sq.RBF(1), sq.Laplacian(1)], ids=repr)
def test_distances_keep_their_digits_far_from_the_origin(kernel, layout):
    X = fresh() + 1e8
    close(kernel(layout(X)), judge.kernel_matrix(kernel, X).astype(float), 1e-13)


def test_parameters_of_nested_kernels():
    kernel = sq.RBF(0.5) + 0.1 * sq.Linear()
    assert kernel.with_parameters(left__gamma=2, right__scale=3) == sq.RBF(2) + 3 * sq.Linear()
    assert kernel.parameters()["left__gamma"] == 0.5


def test_a_witness_disproves_a_kernel():
    X, kernel = fresh(), sq.Sigmoid(1, -1)
    result = sq.check_kernel(kernel, X)
    K = judge.kernel_matrix(kernel, X).astype(float)
    close(result.eigenvalues, np.linalg.eigvalsh(K), 1e-12)
    assert result.witness @ K @ result.witness < -1
    assert not sq.check_kernel(lambda X, Z: np.exp(X[:, :1] - Z[:, 0]), X).symmetric


def test_rkhs_functions_reproduce():
    kernel, X, Z = sq.RBF(0.4), fresh(n=7), blobs(5)[0]
    a, c = np.arange(7.0) - 3, np.arange(5.0)
    f, g = sq.RKHSFunction(kernel, X, a), sq.RKHSFunction(kernel, Z, c)
    cross = judge.kernel_matrix(kernel, X, Z).astype(float)
    close(f(Z), a @ cross, 1e-13)
    close(f.inner(g), a @ cross @ c, 1e-12)
    close(f.inner(sq.RKHSFunction.at(kernel, Z[2])), f(Z)[2], 1e-13)
    close((2 * f - g)(Z), 2 * f(Z) - g(Z), 1e-13)
    close((f + g).norm() ** 2, f.norm() ** 2 + 2 * f.inner(g) + g.norm() ** 2, 1e-11)
    with pytest.raises(sq.InputError, match="one kernel"):
        f.inner(sq.RKHSFunction(sq.Linear(), Z, c))


def test_a_difference_prints_as_one():
    rbf, linear = sq.RBF(0.5), sq.Linear()
    assert repr(rbf - 0.5 * linear) == f"{rbf} - 0.5 * Linear()"
    assert repr(rbf - (linear + rbf)) == f"{rbf} - (Linear() + {rbf})"
    close((rbf - 0.5 * linear)(fresh()), rbf(fresh()) - 0.5 * linear(fresh()))


def test_a_kernel_in_use_cannot_change():
    class Gaussian(sq.Kernel):
        def formula(self, pair):
            return np.exp(-self.gamma * pair.sqdist)

    kernel = Gaussian()
    kernel.gamma = 2.0
    close((kernel + sq.Linear())(fresh()), (sq.RBF(2) + sq.Linear())(fresh()), 1e-13)
    with pytest.raises(sq.InputError, match="gamma cannot change"):
        kernel.gamma = 3.0
