"""The cones' projections, against their defining conditions, finite differences and Clarabel."""

import itertools
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest

from svmqp.problem.cones import Cones

KINDS = {
    "ray": (1, lambda n: {"soc": [1] * n}),
    "second-order": (3, lambda n: {"soc": [3] * n}),
    "wide second-order": (20, lambda n: {"soc": [20] * n}),
    "semidefinite": (6, lambda n: {"psd": [3] * n}),
    "exponential": (3, lambda n: {"exp": n}),
    "power": (3, lambda n: {"p3d": list(np.resize([0.3, 0.5, 0.02, 0.9], n))}),
    "wide power": (21, lambda n: {"pnd": [list(np.arange(1, 21) / 210)] * n}),
}
each_cone = pytest.mark.parametrize("kind, dual", list(itertools.product(KINDS, [False, True])))


def cones_of(kind, count, dual=False):
    width, dims = KINDS[kind]
    dims = SimpleNamespace(**{"soc": [], "psd": [], "exp": 0, "p3d": [], "pnd": []} | dims(count))
    return Cones.from_dims(dims, np.arange(count * width), dual)


@each_cone
@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_the_projection_is_clarabels(kind, dual):
    cones = cones_of(kind, 12, dual)
    v = np.random.default_rng(0).normal(size=len(cones.variables))
    x = cp.Variable(len(v))
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - v)), cones.constraints(x))
    problem.solve("CLARABEL")
    assert np.sum((cones.project(v) - v) ** 2) == pytest.approx(problem.value, rel=1e-6)
    assert cones.project(v) == pytest.approx(x.value, abs=1e-3)


@each_cone
def test_moreaus_decomposition_holds_to_rounding_at_every_scale(kind, dual):
    rng, width = np.random.default_rng(1), KINDS[kind][0]
    v = rng.normal(size=(3000, width)) * 10.0 ** rng.choice([0, 0, 0, 1, -1, -2, -8, -17, -40, -200], (3000, width))
    v *= (rng.random(v.shape) > 0.1) * 10.0 ** rng.choice([0, 90, -90], (3000, 1))
    cones, duals = cones_of(kind, len(v), dual), cones_of(kind, len(v), not dual)
    size = np.maximum(cones.largest(v.ravel()), 1e-300)
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        inner, outer = cones.project(v.ravel()) / size, duals.project(-v.ravel()) / size
    assert np.abs(inner - outer - v.ravel() / size).max() < 2e-14
    assert np.abs((inner * outer).reshape(v.shape).sum(axis=1)).max() < 2e-14
    assert np.abs(cones.project(inner) - inner).max() < 2e-14
    assert np.abs(duals.project(outer) - outer).max() < 2e-14


@each_cone
def test_the_jacobian_matches_finite_differences(kind, dual):
    cones, rng = cones_of(kind, 200, dual), np.random.default_rng(2)
    v, move = rng.normal(size=(2, len(cones.variables)))
    blocks, left, right = cones.jacobian(v)
    slope = (cones.project(v + 1e-7 * move) - cones.project(v - 1e-7 * move)) / 2e-7
    assert blocks @ move + left @ (right.T @ move) == pytest.approx(slope, abs=1e-6)


@pytest.mark.parametrize("kind", ["second-order", "exponential", "power"])
def test_the_jacobian_stays_between_zero_and_one_at_the_edges(kind):
    v = np.array(list(itertools.product([0, 1, -1, 40, -40, 1e-9, -1e-9, 1e-30, -1e-30, 1e-200], repeat=3)))
    blocks = cones_of(kind, len(v)).jacobian(v.ravel()).blocks.toarray().reshape(len(v), 3, len(v), 3)
    values = np.linalg.eigvalsh(np.einsum("iaib->iab", blocks))
    assert values.min() > -1e-12 and values.max() < 1 + 1e-12


@pytest.mark.parametrize("rho", [-700, -40, -1, 0, 1, 40, 700])
def test_the_residual_vanishes_just_at_an_optimum_of_the_exponential_cone(rho):
    beta = np.array([rho, 1, np.exp(rho)]) / max(1, np.exp(rho))
    r = np.array([-1, rho - 1, np.exp(-rho)]) / max(1, np.exp(-rho))
    cones = cones_of("exponential", 1)
    assert cones.residual(beta, r, 1.0, 1.0).max() < 4e-16 * max(abs(rho), 4)
    assert cones.residual(beta, r + 1e-6 * beta / np.abs(beta).max(), 1.0, 1.0).max() == pytest.approx(1e-6, rel=1e-3)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_the_layout_is_that_of_cvxpys_data_for_clarabel():
    x, S = cp.Variable(4), np.random.default_rng(3).normal(size=(4, 3, 3))
    matrix = sum(x[i] * (S[i] + S[i].T) for i in range(4))
    cost = cp.lambda_max(matrix) + cp.norm(x - 1) - cp.sum(cp.entr(x)) + cp.sum(cp.power(x, 1.7, approx=False))
    problem = cp.Problem(cp.Minimize(cost - cp.geo_mean(x, approx=False)))
    data, chain, _ = problem.get_problem_data(cp.CLARABEL, solver_opts={})
    answer, first = chain.solve_via_data(problem, data), data["dims"].zero + data["dims"].nonneg
    s, z, curved = np.array(answer.s), np.array(answer.z), np.arange(first, len(data["b"]))
    cones, duals = (Cones.from_dims(data["dims"], curved, dual) for dual in (False, True))
    assert cones.project(s) == pytest.approx(s, abs=1e-7) and duals.project(z) == pytest.approx(z, abs=1e-7)
    assert cones.residual(s, z, 1.0, 1.0).max() < 1e-3 and duals.residual(z, s, 1.0, 1.0).max() < 1e-3
    assert cones.describe() == "1 second-order cone and 1 semidefinite cone and 4 exponential cones and 5 power cones"


def test_cones_join_and_follow_their_variables():
    joined = cones_of("exponential", 1) + cones_of("second-order", 1).renumbered(np.array([6, 4, 3]))
    assert len(joined) == 2 and not Cones() and joined.variables.tolist() == [0, 1, 2, 6, 4, 3]
    assert joined.project(np.array([-1.0, -1, 2, 0, 2, -7, 0])) == pytest.approx([-1, 0, 2, 0, 1, -7, 1])
