"""A derived dual as an ordinary one: Parameters, kernels of every kind, edits, files and errors."""

import pickle
import runpy
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from explicit import Explicit, N, X, Z, solved, t, weights, y
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.svm import LinearSVC
from variants import C_SVC, QUADRATIC, RBF, hinge, plus, with_slacks

import svmqp as sq


def close(found, expected, tol=1e-6):
    np.testing.assert_allclose(found, expected, atol=tol, rtol=0)


def c_svc(kernel, points=X, C=2.0, intercept=True):
    f = sq.Function(kernel, intercept)
    return f, sq.Primal(f.norm_squared() / 2 + C * cp.sum(cp.pos(1 - cp.multiply(y, f(points)))))


def test_variables_constraints_and_expressions_are_read_back():
    f = sq.Function(RBF)
    objective, (margin, positive) = with_slacks(f, lambda m, xi: m >= 1 - xi)
    (xi,), expected = positive.variables(), C_SVC.solve("smo")
    solution = sq.Primal(cp.Maximize(-objective), [margin, positive]).solve("smo")
    close([solution[xi], xi.value], [expected.slack] * 2)
    close([solution[margin], 2 - solution[positive]], [expected.alpha] * 2)
    close([solution[f.intercept], solution["balance"], solution.offsets["b"]], [expected.intercept] * 3)
    close(solution[f(Z)], expected.model.decision_function(Z))
    close([solution[f.norm()], solution[objective]], [expected.norm, -expected.objective])
    with pytest.raises(sq.InputError, match="no function, variable or constraint"):
        solution[cp.Variable()]


def test_the_declared_problems_have_the_optimum():
    for name in "scaled norm", "privileged", "crammer-singer", "mean matching", "least squares", "unhinged":
        dual = sq.Primal(*QUADRATIC[name](sq.Function)).dual()
        best = dual.solve("smo").objective
        assert [dual.problem.solve("CLARABEL"), -dual.primal.solve("CLARABEL")] == pytest.approx([best] * 2, rel=1e-6)


def test_a_parameter_solves_warm_and_leaves_earlier_solutions_alone():
    C = cp.Parameter(nonneg=True, name="C")
    _, primal = c_svc(RBF, C=C)
    with pytest.raises(sq.InputError, match="without a value"):
        primal.solve()
    C.value = 2
    first, gram = primal.solve("smo"), primal.dual().gram
    C.value = 2.001
    second = primal.solve("smo")
    assert primal.dual().gram is gram and second.iterations < first.iterations / 2
    close([first.objective, second.objective], [C_SVC.with_parameters(C=c).solve().objective for c in (2, 2.001)])
    assert first.alpha.max() == 2 and second.alpha.max() == 2.001


def test_a_path_follows_a_parameter_by_its_name():
    f, width, cost = sq.Function(RBF), cp.Parameter(nonneg=True, name="width"), cp.Parameter(pos=True, value=0.5)
    primal = sq.Primal(cost * f.norm_squared() / 2 + cp.sum(cp.pos(cp.abs(t - f(X)) - width)))
    for epsilon, found in zip([0, 0.1, 0.5], sq.path(primal, width=[0, 0.1, 0.5])):
        close(found.model.predict(Z), sq.epsilon_svr(X, t, RBF, 2, epsilon).solve().model.predict(Z))
    assert width.value is None
    with pytest.raises(sq.InputError, match="nonnegative"):
        primal.dual().with_parameters(width=-1)


def test_parameters_may_be_arrays_thresholds_and_bounds():
    f, costs = sq.Function(RBF), cp.Parameter(N, nonneg=True, name="costs")
    threshold, most = cp.Parameter(pos=True, name="threshold"), cp.Parameter(name="most")

    def stated(f, costs, threshold, most):
        return f.norm_squared() + costs @ cp.huber(t - f(X), threshold), [f(Z) <= most]

    dual = sq.Primal(*stated(f, costs, threshold, most)).dual()
    for values in (weights, 0.2, 0.1), (np.ones(N), 0.6, np.inf):
        solution = dual.with_parameters(**dict(zip(["costs", "threshold", "most"], values))).solve("smo")
        close(-solution.objective, solved(*stated(Explicit(RBF), *values[:2], min(values[2], 99))).value)


def conditional(A, B):
    return -cdist(A, B)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kernel", [sq.Sigmoid(0.5, 1), conditional, lambda A, B: -cdist(A, B, "sqeuclidean")])
def test_a_kernel_that_is_not_psd_is_treated_as_in_the_built_in_dual(kernel, intercept):
    f, primal = c_svc(kernel, intercept=intercept)
    found, expected = primal.solve("smo"), sq.c_svc(X, y, kernel, 2, intercept=intercept).solve("smo")
    close(found[f].decision_function(Z), expected.model.decision_function(Z))
    close([f.intercept.value, primal.objective.value], [expected.intercept, -expected.objective])


@pytest.mark.parametrize("kernel", [RBF, conditional, lambda A, B: -cdist(A, B, "sqeuclidean"), sq.Sigmoid(0.5, 1)])
def test_a_precomputed_kernel_at_known_and_new_points(kernel):
    f, K, new = sq.Function(sq.Precomputed()), kernel(X, X), kernel(Z[:2], X)
    losses = cp.sum(cp.pos(1 - f(K[y > 0]))) + cp.sum(cp.pos(1 + f(K)[y < 0]))
    solution = sq.Primal(f.norm_squared() / 2 + 2 * losses, [f(new) == [2, -2]]).solve("smo")
    expected = sq.c_svc(K, y, sq.Precomputed(), 2).known_values(new, [2, -2]).solve("smo")
    close([solution.model.decision_function(new), expected.model.decision_function(new)], [[2, -2]] * 2)
    close(solution.objective, expected.objective)


@pytest.mark.parametrize("penalised", [False, True])
def test_far_features_are_centred_only_where_that_changes_nothing(penalised):
    far, (w, b) = X + 30, (cp.Variable(3), cp.Variable())
    f, primal = c_svc(sq.Linear(), far)
    solution = sq.Primal(primal.objective + (f.intercept**2 if penalised else 0)).solve("smo")
    solved(cp.sum_squares(w) / 2 + 2 * cp.sum(cp.pos(1 - cp.multiply(y, far @ w + b))) + penalised * b**2, [])
    assert (solution.dual.gram.origin is None) == penalised
    close([*solution.w, solution.intercept, f.intercept.value], [*w.value, b.value, b.value], 1e-5)
    close(solution[primal.objective] + penalised * b.value**2, -solution.objective, 1e-5)


@pytest.mark.parametrize("change", [lambda v: v + 2.0**45, lambda v: np.where(np.arange(N) == v.argmax(), 1e9, v)])
def test_far_and_wild_targets_do_not_loosen_the_tolerance(change):
    def fit(targets):
        return sq.Primal(*plus(lambda f: cp.abs(targets - f(X)), 0.3)(sq.Function(RBF))).solve("smo", 1e-3)

    targets = np.round(8 * t) / 8
    close(fit(change(targets)).coef, fit(targets).coef, 0.02)


def test_strings():
    words = ["".join("ab"[int(value > 0)] for value in row) * 2 for row in X]
    f = sq.Function(sq.Spectrum(2))
    solution = sq.Primal(
        f.norm_squared() / 2 + cp.sum(cp.pos(1 - cp.multiply(y, f(words)))), [f(["bbbb"]) >= 3]
    ).solve()
    close(solution.objective, sq.c_svc(words, y, sq.Spectrum(2)).constrain(["bbbb"], [1], lower=3).solve().objective)


def test_functions_on_the_same_kernel_and_points_share_a_gram_matrix():
    form = sq.Primal(*QUADRATIC["crammer-singer"](sq.Function)).dual().formulation
    assert len({id(each.space.gram) for each in form.outputs}) == 1
    assert sq.Primal(*QUADRATIC["overlapping points"](sq.Function)).dual().gram.n == N


def test_a_derived_dual_takes_edits_and_constraints_on_f():
    def changed(dual):
        dual = dual.known_values(Z[:1], 2)
        return dual.subject_to(budget=cp.sum(dual.alpha[:9]) <= 1).penalized(cp.sum_squares(dual.alpha)).solve("smo")

    found, expected = changed(c_svc(RBF)[1].dual()), changed(C_SVC)
    close(found.model.predict(Z), expected.model.decision_function(Z))
    close([found["budget"], *found.prices], [expected["budget"], *expected.prices])


def test_models_save_solutions_pickle_and_solves_resume(tmp_path):
    objective, constraints = QUADRATIC["crammer-singer"](sq.Function)
    primal = sq.Primal(objective, constraints)
    solution = primal.solve("smo", checkpoint=tmp_path / "state.npz")
    for output, copy in zip(solution.formulation.outputs, pickle.loads(pickle.dumps(solution)).reading.models):
        sq.save(solution[output.function], tmp_path / "model.npz")
        close(sq.load(tmp_path / "model.npz").predict(Z), copy.predict(Z), 1e-12)
    assert primal.solve("smo", checkpoint=tmp_path / "state.npz").iterations < solution.iterations / 5
    with pytest.raises(sq.InputError, match="other data or parameters"):
        sq.Primal(2 * objective, constraints).solve("smo", checkpoint=tmp_path / "state.npz")
    with pytest.raises(sq.InputError, match="several functions"):
        solution.model.predict(Z)


def test_changing_the_points_afterwards_changes_nothing():
    points = X.copy()
    _, primal = c_svc(RBF, points)
    points[:] = 0
    close(primal.solve().objective, C_SVC.solve().objective)


def test_crammer_singer_matches_liblinear():
    flowers, species = load_iris(return_X_y=True)
    flowers, names, counts = flowers - flowers.mean(axis=0), np.array(["c", "b", "a"])[species], np.arange(150) % 3
    peer = LinearSVC(multi_class="crammer_singer", fit_intercept=False, C=0.3, tol=1e-10, max_iter=10**6)
    peer.fit(flowers.repeat(counts, axis=0), names.repeat(counts))
    solution = sq.crammer_singer(flowers, names, C=0.3, sample_weight=counts).solve("smo")
    close(solution.model.decision_function(flowers), peer.decision_function(flowers), 1e-5)
    assert (solution.model.predict(flowers) == peer.predict(flowers)).all()
    assert len(solution.support) == solution.model.points.shape[0] < 100 and counts[solution.support].all()


def test_rows_without_weight_are_left_out_of_crammer_singers_projection():
    labels, kernel, live = np.arange(N) % 3, sq.Sigmoid(0.3, -0.1), weights > 0
    found = sq.crammer_singer(X, labels, kernel, sample_weight=weights).solve("smo").model
    expected = sq.crammer_singer(X[live], labels[live], kernel, sample_weight=weights[live]).solve("smo").model
    close(found.decision_function(Z), expected.decision_function(Z))


def rewarded(f, name):
    return f.norm_squared() + cp.sum(hinge(f)) - cp.Variable(name=name), []


v = cp.Variable(name="v")
FAULTS = {
    "not convex.*rewrite": lambda f: (f.norm_squared() - cp.sum(hinge(f)), []),
    "nonneg=True": lambda f: (f.norm_squared() + cp.Parameter(value=1.0) * cp.sum(hinge(f)), []),
    "Constraint 1: .*not convex": lambda f: (f.norm_squared(), [f(X) >= 0, f.norm_squared() >= 1]),
    "cp.sum": lambda f: (f.norm_squared() + hinge(f), []),
    "no cvxpy constraint": lambda f: (f.norm_squared() + cp.sum(hinge(f)), [True]),
    "evaluates no function": lambda f: (f.norm_squared(), []),
    "No norm restrains f": lambda f: (cp.sum(hinge(f)), []),
    "No norm restrains f.*positive weight": lambda f: (0 * f.norm_squared() + cp.sum(hinge(f)), []),
    "integer": lambda f: (f.norm_squared(), [f(X) >= cp.Variable(integer=True)]),
    "NaN or infinity at entry 3": lambda f: (f.norm_squared(), [f(X) >= np.where(np.arange(N) == 3, np.inf, t)]),
    "3 and of 2|2 and of 3": lambda f: (f.norm_squared(), [f(X) >= 0, f(X[:, :2]) >= 0]),
    "unbounded.*along reward": lambda f: rewarded(f, "reward"),
    "unbounded.*along b": lambda f: (f.norm_squared() + cp.sum(f(X)), []),
    "infeasible.*constraint 0.*constraint 2|constraint 2.*constraint 0": lambda f: (
        f.norm_squared() + cp.sum(hinge(f)),
        [f(Z) >= 1, f(X) <= 9, f(Z[3:4]) <= 0],
    ),
    r"infeasible.*constraint . \(2 <= v\)": lambda f: (f.norm_squared() + cp.sum(hinge(f)), [v >= 2, v <= 1]),
    "infeasible.*constraint 0": lambda f: (f.norm_squared(), [cp.multiply([1, -1], f(X[[0, 0]])) >= 1]),
    "infeasible": lambda f: (cp.sum(hinge(f)), [f.norm_squared() <= 1e-2, f(Z[:2]) == [5, -5]]),
    "up to 3,000 points": lambda f: (f.norm_squared() + cp.sum(cp.logistic(f(np.zeros((3001, 1))))), []),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_bad_primal_names_its_fault(message):
    with pytest.raises(sq.InputError, match=message) as caught:
        sq.Primal(*FAULTS[message](sq.Function(RBF))).solve()
    assert len(str(caught.value)) < 600


@pytest.mark.parametrize("solver", ["smo", "osqp"])
def test_too_large_a_nu_is_unbounded_and_a_hard_margin_infeasible(solver):
    f, rho = sq.Function(sq.Linear()), cp.Variable(name="rho")
    with pytest.raises(sq.InfeasibleError, match="unbounded.*rho"):
        sq.Primal(f.norm_squared() - 1.5 * N * rho + cp.sum(cp.pos(rho - cp.multiply(y, f(X))))).solve(solver)
    with pytest.raises(sq.InfeasibleError, match="infeasible.*constraint 0.*entries"):
        sq.Primal(f.norm_squared(), [cp.multiply(y, f(X)) >= 1]).solve(solver)


def test_a_ranking_svm_orders_mq2008(data_folder):
    quality = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "primals.py"))["ranking_quality"]
    with np.load(data_folder / "npz" / "mq2008.npz") as data:
        learned, chance = quality(data["X"], data["y"], data["query"])
    assert learned > 0.7 and chance < 0.5
