"""Linear constraints on the decision function."""

import numpy as np
import pytest
import scipy.sparse as sp
from primals import solve_primal
from problems import FORMS, SOLVERS, close, example, fresh

import svmqp as sq

Z = fresh()
WEIGHTS = np.array([[1, 0, 0, 0], [0, 1, -1, 0], [0.5, 0.5, 1, 2], [0, 0, 0, 1]])


def binding_bounds(dual):
    """A lower bound, an upper bound and an equality that the free optimum misses, and one slack pair."""
    values = WEIGHTS @ dual.solve("smo").model.decision_function(Z[:4])
    step = 0.1 * np.abs(values).mean()
    return values + step * np.array([1, -np.inf, 0.5, -99]), values + step * np.array([np.inf, -1, 0.5, 99])


def independent(problem, lower, upper):
    def rules(f, scale):
        sums = WEIGHTS @ f[:4]
        return [sums[r] >= scale * lower[r] for r in (0, 2, 3)] + [sums[r] <= scale * upper[r] for r in (1, 2, 3)]

    return solve_primal(problem, Z, rules)


@pytest.mark.parametrize("kernel", [sq.RBF(0.4), sq.Polynomial(2, 0.5, 1)], ids=repr)
@pytest.mark.parametrize("form", FORMS)
def test_the_model_matches_an_independent_primal(form, kernel):
    problem = example(form, 40, kernel=kernel, weighted=True)
    lower, upper = binding_bounds(problem.dual())
    value, f = independent(problem, lower, upper)
    dual = problem.dual().constrain(Z[:4], WEIGHTS, lower, upper)
    for solver in "osqp", "smo":
        solution = dual.solve(solver)
        assert solution.kkt.ok and -solution.objective == pytest.approx(value, rel=1e-7)
        close(solution.model.decision_function(Z), f, 1e-6)
    assert dual.primal.solve("CLARABEL") == pytest.approx(value, rel=1e-6)
    assert dual.certify(solution.alpha, 3e-8).ok


@pytest.mark.parametrize("form", FORMS)
def test_a_price_is_the_slope_of_the_optimum(form):
    dual = example(form, 40).dual()
    lower, upper = binding_bounds(dual)

    def solved(shift):
        return dual.constrain(Z[:4], WEIGHTS, lower + shift, upper + shift).solve("smo", tol=1e-11)

    slopes = [(solved(-shift).objective - solved(shift).objective) / 2e-6 for shift in 1e-6 * np.eye(4)]
    prices = solved(0).prices
    np.testing.assert_allclose(prices, slopes, rtol=1e-4, atol=1e-6)
    assert prices[0] >= 0 >= prices[1] and prices[3] == 0 and prices.any()


@pytest.mark.parametrize("form", FORMS)
def test_constraints_hold_on_a_large_problem(form):
    dual = example(form, 1050).dual()
    lower, upper = binding_bounds(dual)
    solution = dual.constrain(Z[:4], WEIGHTS, lower, upper).solve()
    sums = WEIGHTS @ solution.model.decision_function(Z[:4])
    assert solution.kkt.ok and solution.kkt.gap < 1e-6
    close(np.clip(sums, lower, upper), sums, 1e-6 * np.abs(sums).max())


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_fairness_bound(solver):
    problem = example()
    group = problem.X[:, 0] > 0
    centred = (group - group.mean()) / 60
    model = problem.dual().fair(np.where(group, "b", "a"), 0.02).solve(solver).model
    _, f = solve_primal(problem, np.vstack([problem.X, Z]), lambda f, _: [centred @ f[:60] <= 0.02])
    close(centred @ model.decision_function(problem.X), 0.02)
    close(model.decision_function(Z), f[60:], 1e-6)


@pytest.mark.parametrize("increasing", [True, False])
def test_a_monotone_regression(increasing):
    problem, grid = example("epsilon_svr", d=1), np.linspace(-3, 3, 25)[:, None]
    sign = 1 if increasing else -1
    assert (sign * np.diff(problem.dual().solve().model.predict(grid))).min() < -0.01
    model = problem.dual().monotone(0, grid[:-1], increasing, step=0.25).solve().model
    _, f = solve_primal(problem, grid, lambda f, _: [sign * (f[1:] - f[:-1]) >= 0])
    assert (sign * np.diff(model.predict(grid))).min() > -1e-8
    close(model.predict(grid) - model.predict(grid).mean(), f - f.mean(), 1e-6)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel, offset", [(sq.RBF(), 0), (sq.Sigmoid(), 0), (sq.Linear(), 1e6)], ids=repr)
def test_known_values_accumulate(kernel, offset, layout):
    problem = example("epsilon_svr", kernel=kernel)
    dual = problem.but(X=layout(problem.X + offset)).dual().known_values(layout(Z[:2] + offset), [3, -1])
    dual = dual.known_values(Z[2:3] + offset, 9, within=0.5).with_parameters(C=1)
    close(dual.solve().model.predict(Z[:3] + offset), [3, -1, 8.5])


def test_a_constraint_and_an_edit_combine():
    dual = example().dual().known_values(Z[:1], 2)
    solution = dual.subject_to(dual.alpha <= 0.5).solve()
    expected = dual.with_parameters(C=0.5).solve().model.decision_function(Z)
    assert solution.kkt.ok
    close(solution.model.decision_function(Z), expected)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("form", ["c_svc", "hard_margin", "nu_svc", "epsilon_svr", "one_class"])
def test_contradictions_are_refused(form, solver):
    dual = example(form, 30).dual().known_values(Z[[0, 0]], [1, 2])
    with pytest.raises(sq.InfeasibleError, match="contradict"):
        dual.solve(solver)


@pytest.mark.filterwarnings("error")
def test_random_contradictions_are_refused_without_warnings():
    dual = example(n=15, d=1, kernel=sq.Linear()).dual()
    for rng in map(np.random.default_rng, range(40)):
        with pytest.raises(sq.InfeasibleError, match="contradict"):
            dual.known_values(rng.normal(size=(5, 1)), rng.normal(size=5)).solve("smo")


@pytest.mark.parametrize("solver", ["osqp", "smo"])
@pytest.mark.parametrize("form", ["one_class", "svdd"])
def test_a_constraint_may_take_a_detectors_rho_below_zero(form, solver):
    problem, far = example(form, 30), np.vstack([[9, 9, 9], Z])
    solution = problem.dual().constrain(far[:1], [1], lower=2).solve(solver)
    assert solution.kkt.ok
    close(solution.model.decision_function(far), solve_primal(problem, far, lambda f, _: [f[0] >= 2])[1], 1e-6)


def test_a_line_cannot_take_three_unaligned_values():
    with pytest.raises(sq.InfeasibleError, match="contradict"):
        example("epsilon_svr", d=1, kernel=sq.Linear()).dual().known_values([[0], [1], [2]], [0, 1, 0]).solve()


@pytest.mark.parametrize(
    "arguments, message",
    [
        ((Z[:2], [1, 1], 2, 1), "contradictory"),
        ((Z[:2], [0, 0], 1), "contradictory"),
        ((Z[:2], [1, 1]), "lower=, upper="),
        ((Z[:2], [1, 1, 1], 0), "needs 2"),
        ((Z[:2, :2], [1, 1], 0), "needs 3"),
        ((Z[:2], [1, 1], np.nan), "NaN"),
        ((Z[:2], [1, 1], [0, 0]), "one for each row"),
        ((Z[:2], [[1, 1], [1]], 0), "rectangular"),
    ],
)
def test_bad_constraints(arguments, message):
    with pytest.raises(sq.InputError, match=message):
        example().dual().constrain(*arguments)


def test_checkpoints_of_version_0_1_still_fit_their_problems(tmp_path):
    X, t, kernel = np.arange(24.0).reshape(12, 2) % 7, np.arange(12.0) % 5, sq.RBF(0.5)
    duals = [
        sq.c_svc(X, t > 1, kernel, loss="squared_hinge").monotone(0, X[:2], step=1),
        sq.epsilon_svr(X, t + 1e6, kernel).known_values(X[:1] + 1, 1e6),
        sq.nu_svc(X, t > 1, kernel, 0.9).constrain(X[:2], [1, 3], -1, 1),
    ]
    fingerprints = [
        "d7e25eff38f5a906aef34d26b431fc5b192aa26b5a84ed8f2e1af70187b9e7f8",
        "bd8699a265d8a4d5bbf70c5467bb0d71ad8398a19c16544aeceb8a270b9dd5f8",
        "c73df7f7c478362d6cb8f139d1173bbe4231f54d3b5f4027e1b2cc1cb164871a",
    ]
    for dual, fingerprint, size in zip(duals, fingerprints, [14, 26, 14]):
        np.savez(tmp_path / "state.npz", alpha=np.full(size, 0.5), fingerprint=fingerprint)
        close(dual.solve("smo", checkpoint=tmp_path / "state.npz").objective, dual.solve("smo").objective)
