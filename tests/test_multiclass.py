import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from problems import Problem, close, clusters, fresh
from sklearn import svm

import svmqp as sq
from svmqp.kkt import certify
from svmqp.kkt.stack import certify_stack
from svmqp.solve import Request
from svmqp.solve.stack import solve_stack

X, Y = clusters(100, 4)
Z = 2 * fresh(2, 300)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", [sq.RBF(0.5), sq.Linear(), sq.Sigmoid(0.5, -1)], ids=repr)
@pytest.mark.parametrize("strategy", [sq.one_vs_one, sq.one_vs_rest])
def test_each_problem_is_its_own_two_class_dual(strategy, kernel, layout):
    solution = strategy(layout(X), Y, kernel, C=2).solve("smo")
    assert solution.kkt.ok and len(solution.kkt) == (6 if strategy is sq.one_vs_one else 4)
    for (key, part), values in zip(solution.solutions.items(), solution.model.problem_values(Z).T):
        rows, positive = (np.isin(Y, key), key[1]) if strategy is sq.one_vs_one else (Y >= 0, key)
        problem = Problem("c_svc", X[rows], Y[rows] == positive, kernel, {"C": 2})
        assert problem.verdict(part.alpha).optimal()
        close(values, problem.dual().solve("smo").model.decision_function(Z), 1e-6)
    assert np.array_equal(solution.model.predict(Z), solution.model.decision_function(Z).argmax(axis=1))


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_it_matches_scikit_learn(name):
    labels = np.array(["d", "a", "c", "b"])[Y]
    ours, theirs = (getattr(library, name)(tol=1e-9, break_ties=True).fit(X, labels) for library in (sq, svm))
    assert np.array_equal(ours.support_, theirs.support_) and np.array_equal(ours.n_support_, theirs.n_support_)
    close(ours.dual_coef_, theirs.dual_coef_, 1e-3)
    close(ours.intercept_, theirs.intercept_, 1e-5)
    close(ours.decision_function(Z), theirs.decision_function(Z), 1e-5)
    assert np.array_equal(ours.predict(Z), theirs.predict(Z))
    assert ours.set_params(decision_function_shape="ovo").decision_function(Z).shape == (300, 6)


@pytest.mark.parametrize("d", [2, 100])
def test_pairs_large_enough_for_threads(d):
    X, y = clusters(1240, 4)
    X = np.hstack([X, np.random.default_rng(0).normal(size=(1240, d - 2)) / 5])
    solution = sq.one_vs_one(X, y, sq.RBF(0.5)).solve("smo")
    rows = np.isin(y, (1, 2))
    assert solution.kkt.ok
    Problem("c_svc", X[rows], y[rows], sq.RBF(0.5)).check(solution[1, 2])


@pytest.mark.parametrize("strategy", ["ovo", "ovr"])
@pytest.mark.parametrize("kernel", ["rbf", "sigmoid"])
def test_a_class_without_weight_is_left_out(strategy, kernel):
    kept = Y != 1
    weighted = sq.SVC(kernel=kernel, multiclass=strategy).fit(X, Y, kept)
    dropped = sq.SVC(kernel=kernel, multiclass=strategy).fit(X[kept], Y[kept])
    assert weighted.classes_.tolist() == [0, 2, 3]
    assert np.array_equal(weighted.support_, np.flatnonzero(kept)[dropped.support_])
    close(weighted.decision_function(Z), dropped.decision_function(Z))


def test_an_error_names_its_pair():
    with pytest.raises(sq.NotSeparableError, match="Classes 0 and 1") as caught:
        sq.one_vs_one(X, Y, C=np.inf).solve()
    assert set(Y[caught.value.points]) == {0, 1}


def test_a_nu_that_one_pair_cannot_take():
    rows = (Y != 3) | (np.arange(100) < 12)
    with pytest.raises(sq.InfeasibleError, match="Classes 0 and 3"):
        sq.NuSVC().fit(X[rows], Y[rows])
    with pytest.raises(sq.InfeasibleError, match="Classes 0 and 3"):
        sq.one_vs_one(X[rows], Y[rows], nu=0.5)


def test_each_pair_resumes_from_its_own_checkpoint(tmp_path):
    first, second = (sq.one_vs_one(X, Y, sq.RBF()).solve("smo", checkpoint=tmp_path / "alpha") for _ in range(2))
    assert len(list(tmp_path.iterdir())) == 6
    assert all(second[pair].iterations < first[pair].iterations / 10 for pair in first.kkt)


def uneven_classes(sizes, d=3):
    random = np.random.default_rng(1)
    y = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return random.normal(size=(len(sizes), d))[y] + random.normal(size=(len(y), d)), y


@pytest.mark.parametrize("parameters", [{"C": 0.01}, {"C": 3.0}, {"C": 1e4}, {"nu": 0.3}], ids=str)
@pytest.mark.parametrize(
    "kernel", [sq.RBF(0.5), sq.Linear(), lambda A, B: (A @ B.T + 1) ** 2], ids=["rbf", "dot", "own"]
)
@pytest.mark.parametrize("strategy", [sq.one_vs_one, sq.one_vs_rest])
def test_stacked_problems_match_those_solved_one_by_one(strategy, kernel, parameters):
    X, y = uneven_classes([20, 30, 25, 22], d=12 if "nu" in parameters else 3)
    weights = np.r_[0, 0, np.random.default_rng(0).uniform(0.7, 1.3, len(y) - 2)]
    dual = strategy(X + 3 * np.eye(X.shape[1])[y % 3], y, kernel, sample_weight=weights, **parameters)
    together, apart = dual.solve("smo"), dual.solve("smo", start=dict.fromkeys(dual.duals))
    assert together.outcomes.stacks and not apart.outcomes.stacks and together.kkt.ok
    close(together.model.problem_values(X), apart.model.problem_values(X), 1e-5)
    for row, (key, part) in enumerate(together.solutions.items()):
        own, fresh = part.kkt, certify(part.formulation.qp, part.kkt.beta, 1e-8)
        assert fresh.ok and together.kkt[key].violation == own.violation
        for name in "violation", "unit", "multipliers", "intervals", "objective", "gap":
            close(getattr(own, name), getattr(fresh, name), 1e-7)
        close(together.coef.toarray()[row, part.formulation.training.rows], part.coef, 1e-14)
        if row not in together.outcomes.apart:
            assert part.history[0][2:5] == pytest.approx(apart[key].history[0][2:5], rel=1e-9)
        close(together.model.offsets[row], part.offset, 1e-14)


@pytest.mark.parametrize("sizes", [[3] * 70, [700, 20, 20, 20], [250] * 5], ids=["many", "one large", "several runs"])
def test_every_pair_is_solved_once_however_the_stacks_fall(sizes):
    X, y = uneven_classes(sizes)
    reports = []
    solution = sq.one_vs_one(X, y, sq.RBF(0.5)).solve("smo", 1e-7, callback=reports.append)
    assert sum(stack.proof.final.sum() for stack in solution.outcomes.stacks) >= len(solution.kkt) / 2
    assert sum(each.stage == "certificate" and each.violation <= 1e-7 for each in reports) == len(solution.kkt)
    theirs = svm.SVC(gamma=0.5, tol=1e-9, decision_function_shape="ovo").fit(X, y)
    close(solution.model.problem_values(X[:50]), -theirs.decision_function(X[:50]), 1e-4)


def test_a_stack_does_not_pass_a_wrong_alpha():
    problems = sq.one_vs_one(X, Y, sq.RBF(0.5), C=10).problems
    stack = problems.stack(problems.stackable[0])
    beta = solve_stack(stack, np.arange(6), Request(), np.inf).proof.kkt.beta.copy()
    beta[stack.span(1)] *= 0.999  # feasible, but not optimal
    beta[stack.layout.starts[2] + np.abs(beta[stack.span(2)]).argmax()] *= (
        1 - 1e-10
    )  # optimal to tol, but off the equality
    beta[stack.span(3)] = np.nan
    assert certify_stack(stack, problems.gram.matrix, beta, 1e-8).ok.tolist() == [1, 0, 0, 0, 1, 1]


def test_a_fitted_estimator_keeps_its_certificates_but_not_its_data():
    wide = np.random.default_rng(0).normal(size=(200, 2000)) + 10 * np.eye(2000)[np.arange(200) % 4]
    fitted = sq.SVC(kernel="linear").fit(wide, np.arange(200) % 4)
    copied = pickle.loads(saved := pickle.dumps(fitted.kkt_))
    assert len(saved) < wide.nbytes / 20 and copied.ok and copied[0, 1].violation == fitted.kkt_[0, 1].violation
