"""certify, compare and audit."""

import numpy as np
import pytest
import scipy.sparse as sp
from problems import ESTIMATORS, FORMS, blobs, close, clusters, example
from sklearn import svm
from sklearn.datasets import load_breast_cancer

import svmqp as sq


@pytest.mark.parametrize("form", FORMS)
def test_the_certificate_agrees_with_the_judge_away_from_the_optimum(form):
    problem = example(form)
    alpha = problem.but(kernel=sq.RBF(0.34)).dual().solve("smo").alpha
    kkt, found = problem.dual().certify(alpha), problem.verdict(alpha)
    assert kkt.feasible and not kkt.ok and kkt.primal_objective > kkt.dual_objective
    assert kkt.objective == pytest.approx(found.objective, rel=1e-12)
    assert kkt.violation * kkt.unit == pytest.approx(found.violation * found.unit, rel=1e-9)


@pytest.mark.parametrize("spoil", [lambda a: -a, lambda a: 1.01 * a, lambda a: a + 0.01 * np.eye(60)[a.argmin()]])
def test_an_infeasible_alpha_is_a_verdict(spoil):
    dual = example().dual()
    kkt = dual.certify(spoil(dual.solve().alpha))
    assert not kkt.ok and not kkt.feasible and kkt.worst()["primal_feasibility"] > 1e-3
    assert "infeasible" in repr(kkt)


@pytest.mark.parametrize("form", FORMS)
def test_doing_nothing_never_passes(form):
    dual = example(form).dual()
    kkt = dual.certify(np.zeros(dual.alpha.size))
    assert not kkt.ok and "NOT certified" in repr(kkt)


def test_the_residuals_name_the_point_at_fault():
    kkt = sq.c_svc([[0], [4], [3]], [0, 1, 1], C=10).certify([0.125, 0.125, 0])
    close(kkt.table()["dual_feasibility"], [0, 0, 0.5])
    close([kkt.violation, kkt.primal_objective, kkt.dual_objective], [0.5, 5.125, 0.125])


def test_a_binding_floor_is_reported_and_a_hopeless_one_refused():
    X, y = blobs(distance=0.5)
    solution = sq.c_svc(X, y, C=1e10).solve()
    assert solution.kkt.floor_binds and "rounding floor" in repr(solution)
    with pytest.raises(sq.PrecisionError, match="Lower C"):
        sq.c_svc(X, y, C=1e18).solve()


def test_compare_runs_every_solver():
    problem = example()
    comparison = sq.compare(problem.dual())
    table = comparison.table()
    assert {"osqp", "clarabel", "scs", "highs", "smo"} <= set(table["solver"]) and table["ok"].all()
    close(table["objective"], comparison["smo"].solution.objective)
    assert table["n_support"].nunique() == 1 and table["raw_violation"].notna().all()
    for trial in comparison:
        problem.check(trial.solution)
    assert "before the polish" in repr(comparison)


def test_compare_makes_a_row_of_a_failure(recwarn):
    comparison = sq.compare(example().dual(), ["nope", "smo"])
    assert [trial.ok for trial in comparison] == [False, True] and "no QP solver named" in repr(comparison)
    assert not sq.compare(example().dual(), "smo", time_limit=0)[0].ok and not recwarn.list


def test_audit_exposes_svc_on_raw_breast_cancer():
    X, y = load_breast_cancer(return_X_y=True)
    peer = svm.SVC(kernel="linear", C=10).fit(X, y)
    kkt = sq.audit(peer, X, y)
    assert peer.fit_status_ == 0 and not kkt.ok and kkt.violation > 0.05
    assert sq.audit(sq.SVC(kernel="linear", C=10).fit(X, y), X, y, tol=1e-6).ok


@pytest.mark.parametrize("library", [svm, sq], ids=["theirs", "ours"])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("form", ESTIMATORS)
def test_audit_passes_a_good_fit_and_fails_a_cut_one(form, layout, library):
    problem, weights = example(form), np.resize([1.0, 2, 0, 0.5, 1], 60)
    X, model = layout(problem.X), getattr(library, ESTIMATORS[form])(tol=1e-6, **problem.parameters)
    assert sq.audit(model.fit(X, problem.y, weights), X, problem.y, weights).ok
    with pytest.warns(UserWarning):
        model.set_params(max_iter=3).fit(X, problem.y)
    assert not sq.audit(model, X, problem.y).ok


@pytest.mark.parametrize("model", [svm.SVC(class_weight="balanced"), svm.NuSVC(), sq.SVC(multiclass="ovr")], ids=repr)
def test_audit_of_several_classes(model):
    X, y = clusters(91, 4)
    kkt = sq.audit(model.fit(X, y), X, y)
    assert kkt.ok and len(kkt) == len(model.intercept_)
    assert not sq.audit(model, X, np.roll(y, 1)).ok


def test_audit_covers_the_intercept():
    X, y = blobs()
    model = svm.SVC().fit(X, y)
    model.intercept_ += 0.25
    close(sq.audit(model, X, y).violation, 0.25, 2e-3)


def test_audit_refuses_other_data():
    X, y = blobs()
    model = svm.SVC().fit(X, y)
    for arguments, message in ((svm.SVC(), X), "fitted"), ((model, X[:9]), "shape"), ((model, X + 1), "not the rows"):
        with pytest.raises(sq.InputError, match=message):
            sq.audit(*arguments, y)
    for labels in y + 5, np.resize([-1, 0, 1], 60):
        with pytest.raises(sq.InputError, match="the y of its fit"):
            sq.audit(sq.SVC().fit(X, y), X, labels)
