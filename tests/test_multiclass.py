import numpy as np
import pytest
import scipy.sparse as sp
from problems import Problem, close, clusters, fresh
from sklearn import svm

import svmqp as sq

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
def test_it_matches_scikit_learn_but_for_the_sign_of_pairs(name):
    labels = np.array(["d", "a", "c", "b"])[Y]
    ours, theirs = (getattr(library, name)(tol=1e-9, break_ties=True).fit(X, labels) for library in (sq, svm))
    assert np.array_equal(ours.support_, theirs.support_) and np.array_equal(ours.n_support_, theirs.n_support_)
    close(ours.dual_coef_, -theirs.dual_coef_, 1e-3)
    close(ours.intercept_, -theirs.intercept_, 1e-5)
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
    with pytest.warns(UserWarning, match="fitted as a C-SVC"):
        assert sq.NuSVC().fit(X[rows], Y[rows]).kkt_.ok
    with pytest.raises(sq.InfeasibleError, match="Classes 0 and 3"):
        sq.one_vs_one(X[rows], Y[rows], nu=0.5)


def test_each_pair_resumes_from_its_own_checkpoint(tmp_path):
    first, second = (sq.one_vs_one(X, Y, sq.RBF()).solve("smo", checkpoint=tmp_path / "alpha") for _ in range(2))
    assert len(list(tmp_path.iterdir())) == 6
    assert all(second[pair].iterations < first[pair].iterations / 10 for pair in first.kkt)
