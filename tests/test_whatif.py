"""Leave-one-out, derivatives, changed rows and exact paths, against refits and finite differences."""

import warnings
from itertools import pairwise
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import svmqp as sq
from svmqp.duals.crammer_singer import crammer_singer
from svmqp.duals.primal import Primal
from svmqp.duals.whatif import (
    appended_start,
    derivative,
    exact_path,
    influential_rows,
    leave_one_out,
    with_rows,
    without_rows,
)
from svmqp.duals.whatif.slopes import BreakpointWarning
from svmqp.problem.function import Function

N = 24
FORMS = {
    "hinge": (sq.c_svc, {"C": 2.0}),
    "empty margin": (sq.c_svc, {"C": 0.01}),
    "large C": (sq.c_svc, {"C": 300.0}),
    "squared hinge": (sq.c_svc, {"C": 2.0, "loss": "squared_hinge"}),
    "no intercept": (sq.c_svc, {"C": 2.0, "intercept": False}),
    "nu": (sq.nu_svc, {"nu": 0.62}),
    "tube": (sq.epsilon_svr, {"C": 1.0, "epsilon": 0.2}),
    "quantile": (sq.quantile_svr, {"C": 1.0, "quantile": 0.3}),
    "nu tube": (sq.nu_svr, {"C": 1.0, "nu": 0.4}),
    "one class": (sq.one_class, {"nu": 0.3}),
    "ball": (sq.svdd, {"C": 0.13}),
}
KERNELS = [sq.RBF(0.5), sq.Linear(), sq.Polynomial(2, 0.5, 1.0), sq.Sigmoid(0.5, 0.0)]
seeded = settings(max_examples=4, derandomize=True, deadline=None, database=None)


class Case(NamedTuple):
    form: str
    kernel: sq.Kernel
    X: np.ndarray
    y: np.ndarray | None
    weights: np.ndarray

    def dual(self, **changes):
        build, parameters = FORMS[self.form]
        data = [self.X] if self.y is None else [self.X, self.y]
        return build(*data, self.kernel, sample_weight=self.weights, **parameters | changes)

    def solve(self, tol=None, **changes):
        """Cases that have no optimum are passed over."""
        try:
            return self.dual(**changes).solve("smo", tol or 1e-8, exact=tol is None)
        except sq.InputError:
            assume(False)

    def on(self, rows):
        return self._replace(X=self.X[rows], y=None if self.y is None else self.y[rows], weights=self.weights[rows])


def case_of(form, kernel, seed):
    """By the seed, the rows are generic, on a grid, or repeated with equal and with other labels."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N, 2)) + 1.5
    X = X.round() if seed % 3 == 1 else X
    y = X[:, 0] - X[:, 1] + 0.5 * rng.normal(size=N)
    if seed % 3 == 2:
        X[-6:], y[-3:] = X[:6], y[3:6]
    name = FORMS[form][0].__name__
    y = np.where(y > np.median(y), 1, -1) if "svc" in name else y + 5 if "svr" in name else None
    return Case(form, kernel, X, y, rng.choice([0, 0.5, 1, 1, 2.3], N) if seed % 2 else np.ones(N))


def over_cases(forms=FORMS):
    draws = given(kernel=st.sampled_from(KERNELS), seed=st.integers(0, 10**6))
    return lambda test: pytest.mark.parametrize("form", forms)(seeded(draws(test)))


def three_classes(n=36):
    rng = np.random.default_rng(0)
    y = np.array(["a", "b", "c"])[np.arange(n) % 3]
    return rng.normal(size=(n, 2)) + 1.2 * np.eye(3)[np.arange(n) % 3, :2], y


def others(row, n=N):
    return np.arange(n) != row


@over_cases()
def test_leave_one_out_is_what_refits_give(form, kernel, seed):
    case = case_of(form, kernel, seed)
    refits = np.concatenate([case.on(others(i)).solve().model.decision_function(case.X[[i]]) for i in range(N)])
    solution = case.solve(tol=1e-3)
    assert leave_one_out(solution).decision_values == pytest.approx(refits, abs=1e-7)
    if solution.formulation.task == "classification":
        is_wrong, is_clear = (case.y * refits < 0) & (case.weights > 0), np.abs(refits) > 1e-7
        assert (np.isin(np.arange(N), leave_one_out(solution).errors) == is_wrong)[is_clear].all()


@pytest.mark.parametrize("build", [sq.one_vs_one, sq.one_vs_rest, crammer_singer])
def test_leave_one_out_with_several_classes(build):
    X, y = three_classes()
    left = leave_one_out(build(X, y, sq.RBF(0.5), C=2.0).solve("smo"))
    models = [build(X[others(i, 36)], y[others(i, 36)], sq.RBF(0.5), C=2.0).solve("smo").model for i in range(36)]
    predictions = np.concatenate([model.predict(X[[i]]) for i, model in enumerate(models)])
    values = np.concatenate([model.problem_values(X[[i]]) for i, model in enumerate(models)])
    assert left.decision_values == pytest.approx(values, abs=1e-6) and (left.predictions == predictions).all()
    assert left.errors.tolist() == np.flatnonzero(predictions != y).tolist()
    assert (left.margins[left.errors] < 0).all() and (np.diff(left.margins[left.suspects(99)]) >= 0).all()


def test_the_only_row_of_a_class_is_an_error():
    X, y = three_classes()
    y[0] = "d"
    assert 0 in leave_one_out(sq.one_vs_rest(X, y, sq.RBF(5.0), C=100.0).solve("smo")).errors
    assert leave_one_out(sq.c_svc(X, y == "d", sq.RBF(1.0), C=100.0).solve("smo")).errors[0] == 0


def semiparametric(X, y, C=2.0):
    f, trend = Function(sq.RBF(0.5)), cp.Variable(2)
    return Primal(3 * f.norm_squared() + C * cp.sum(cp.huber(y - f(X) - X @ trend, 0.3))).dual()


@pytest.mark.parametrize(
    "build",
    [semiparametric, lambda X, y: sq.nu_svr(X, y, sq.RBF(0.5)).known_values([[0, 0], [1, 3]], [9, 1], within=0.1)],
)
def test_leave_one_out_with_general_equalities_and_constraints_on_f(build):
    _, _, X, y, _ = case_of("tube", None, 0)
    refits = [build(X[others(i)], y[others(i)]).solve("smo", exact=True).model for i in range(0, N, 3)]
    expected = [model.decision_function(X[[3 * at]])[0] for at, model in enumerate(refits)]
    assert leave_one_out(build(X, y).solve("smo")).decision_values[::3] == pytest.approx(expected, abs=1e-6)


def test_a_flipped_label_is_the_first_suspect():
    X = np.random.default_rng(0).normal(size=(80, 2)) + 5 * (np.arange(80) % 2)[:, None]
    y = (np.arange(80) % 2) ^ (np.arange(80) == 17)
    assert leave_one_out(sq.c_svc(X, y, sq.RBF(0.5), C=100).solve("smo")).suspects(1).tolist() == [17]


def finite_difference(f, step):
    """One-sided and of third order, or None if f has a kink or a jump within the steps."""
    values = np.array([f(count * step) for count in range(4)])
    is_smooth = np.abs(np.diff(values, 3, axis=0)).max() < 1e-6 * np.abs(values[1] - values[0]).max() + 2e-10
    return np.tensordot([-11, 18, -9, 2], values, 1) / (6 * step) if is_smooth else None


@over_cases()
@pytest.mark.filterwarnings("ignore::svmqp.duals.whatif.slopes.BreakpointWarning")
def test_derivatives_match_finite_differences(form, kernel, seed):
    case = case_of(form, kernel, seed)
    solution, Z, (side, sign) = case.solve(tol=1e-3), case.X[:3] + 0.3, [("right", 1), ("left", -1)][seed // 6 % 2]

    def check(found, solve, size):
        expected = finite_difference(lambda step: solve(step).model.decision_function(Z), sign * 3e-4 * size)
        assert expected is None or found == pytest.approx(expected, abs=1e-6 * max(1 / size, np.abs(expected).max()))

    for name, value in FORMS[form][1].items():
        if isinstance(value, float):
            check(derivative(solution, Z, name, side), lambda h, n=name, v=value: case.solve(**{n: v + h}), value)
    if hasattr(kernel, "gamma"):
        found = derivative(solution, Z, "gamma", side)
        check(found, lambda h: case._replace(kernel=kernel.with_parameters(gamma=0.5 + h)).solve(), 0.5)
    found = derivative(solution, Z, "sample_weight", side)
    for row in np.flatnonzero(case.weights)[::8]:
        check(found[:, row], lambda h, i=row: case._replace(weights=case.weights + h * ~others(i)).solve(), 1.0)


def test_two_points_have_a_closed_form_with_a_breakpoint():
    """With x = ±1, α = min(C, ½) and f(z) = 2αz."""
    dual, Z = sq.c_svc([[-1.0], [1.0]], [0, 1]), [[3.0]]
    with warnings.catch_warnings(action="error"):
        assert derivative(dual.with_parameters(C=0.2).solve("smo"), Z, "C") == pytest.approx([6])
        assert derivative(dual.solve("smo"), Z, "C") == pytest.approx([0], abs=1e-9)
    for side, slope in ("left", 6), ("right", 0):
        with pytest.warns(BreakpointWarning, match="breakpoint in C"):
            assert derivative(dual.with_parameters(C=0.5).solve("smo"), Z, "C", side) == pytest.approx(
                [slope], abs=1e-7
            )
    path = exact_path(dual, C=(0.01, 100))
    assert path.breakpoints == pytest.approx([0.5]) and path.alpha[:, 0] == pytest.approx([0.01, 0.5, 0.5])
    assert [event[2:] for event in path.events] == [(0, "bounded", "free"), (1, "bounded", "free")]


def test_a_primal_has_derivatives_in_its_parameters():
    _, _, X, y, _ = case_of("tube", None, 0)
    dual = semiparametric(X, y, cp.Parameter(pos=True, name="C", value=2.0))
    expected = finite_difference(
        lambda h: dual.with_parameters(C=2 + h).solve("smo", exact=True).model.decision_function(X[:3]), 1e-4
    )
    assert derivative(dual.solve("smo"), X[:3], "C") == pytest.approx(expected, abs=1e-6)


def test_derivatives_with_several_classes():
    X, y = three_classes()

    def solve(weights, gamma=0.5):
        return sq.one_vs_one(X, y, sq.RBF(gamma), C=2.0, sample_weight=weights).solve("smo", exact=True)

    solution, ones = solve(np.ones(36)), np.ones(36)
    in_weights, in_gamma = (derivative(solution, X[:2], name) for name in ("sample_weight", "gamma"))
    row = np.abs(in_weights).sum(axis=(0, 1)).argmax()
    expected = finite_difference(lambda h: solve(ones + h * ~others(row, 36)).model.problem_values(X[:2]), 1e-4)
    assert in_weights[:, :, row] == pytest.approx(expected, abs=1e-6)
    expected = finite_difference(lambda h: solve(ones, 0.5 + h).model.problem_values(X[:2]), 1e-4)
    assert in_gamma == pytest.approx(expected, abs=1e-6)


def test_the_rows_influences_add_up_to_that_of_c():
    case = case_of("hinge", sq.RBF(0.5), 3)
    solution = case.solve()
    table = influential_rows(solution, [1.0, 2.0], count=N)
    assert table["influence"].sum() == pytest.approx(2.0 * derivative(solution, [[1.0, 2.0]], "C")[0])
    assert set(table["row"]) == set(solution.bounded) and table["influence"].abs().is_monotonic_decreasing


@over_cases()
def test_changed_rows_give_the_solution_of_the_changed_data(form, kernel, seed):
    case = case_of(form, kernel, seed)
    first, last, Z = case.on(np.arange(20)), case.on(np.arange(20, N)), case.X + 0.3
    whole, part = case.solve(), first.solve()
    for found, expected in (with_rows(part, *last[2:]), whole), (without_rows(whole, [20, 21, 22, -1]), part):
        assert found.kkt.ok and len(found.alpha) == len(expected.alpha)
        assert found.model.decision_function(Z) == pytest.approx(expected.model.decision_function(Z), abs=1e-6)
    assert case.dual().certify(appended_start(part.kkt, case.dual())).feasible


@pytest.mark.parametrize("build", [sq.one_vs_one, sq.one_vs_rest])
@pytest.mark.parametrize("layout", ["dense", "sparse", "precomputed"])
def test_changed_rows_with_several_classes_and_class_weights(build, layout):
    X, y = three_classes()
    kernel = sq.Precomputed() if layout == "precomputed" else sq.RBF(0.5)
    X = {"dense": X, "sparse": sp.csr_array(X), "precomputed": sq.RBF(0.5)(X)}[layout]
    first = X[:30, :30] if layout == "precomputed" else X[:30]
    whole, part = (build(Z, y[: Z.shape[0]], kernel, class_weight={"b": 3}).solve("smo") for Z in (X, first))
    added, removed = with_rows(part, X[30:], y[30:]), without_rows(whole, np.arange(36) >= 30)
    assert added.model.problem_values(X) == pytest.approx(whole.model.problem_values(X), abs=1e-6)
    assert removed.model.problem_values(first) == pytest.approx(part.model.problem_values(first), abs=1e-6)
    assert without_rows(whole, y == "b").model.classes.tolist() == ["a", "c"]


def test_a_removed_row_leaves_no_trace(tmp_path):
    """Far-off features are centred on their mean, which must forget the row too."""
    _, _, X, y, _ = case_of("hinge", None, 0)
    solution = sq.c_svc(X + 1e4, y).solve("smo", exact=True)
    row = solution.support[0]
    removed, never = without_rows(solution, [row]), sq.c_svc(X[others(row)] + 1e4, y[others(row)]).solve("smo")
    sq.save(removed.model, tmp_path / "model.npz")
    loaded = sq.load(tmp_path / "model.npz").model
    assert np.array_equal(loaded.origin, never.model.origin) and np.array_equal(loaded.points, never.model.points)
    assert removed.dual.gram.n == N - 1 and not (loaded.points == X[row] + 1e4).any()


@over_cases(["hinge", "no intercept", "nu", "tube", "quantile", "nu tube", "ball"])
def test_every_piece_of_an_exact_path_is_optimal(form, kernel, seed):
    case = case_of(form, kernel, seed)
    name = "nu" if form == "nu" else "epsilon" if form == "tube" and seed // 6 % 2 else "C"
    low, high = {"nu": (0.6, 0.7), "epsilon": (0, 1), "C": (0.13 if form == "ball" else 0.01, 30)}[name]
    dual, _ = case.solve(**{name: low}).dual, case.solve(**{name: high})
    path = exact_path(dual, **{name: (low, high)})
    assert (path.knots[0], path.knots[-1]) == (low, high) and (np.diff(path.breakpoints) > 0).all()
    for (start, end), (first, last) in zip(pairwise(path.knots), pairwise(path.alpha)):
        assert dual.with_parameters(**{name: (start + end) / 2}).certify((first + last) / 2, 1e-7).ok
    middle = path.at(value := (low + high) / 2)
    assert middle.kkt.ok and middle.objective == pytest.approx(case.solve(**{name: value}).objective)


def test_the_events_are_the_changes_between_pieces():
    dual = case_of("hinge", sq.RBF(0.5), 0).dual()
    path = exact_path(dual, C=(0.01, 100))
    middles = (path.knots[1:] + path.knots[:-1]) / 2
    states = [dual.with_parameters(C=C).solve("smo", exact=True).table()["state"] for C in middles]
    changes = [
        (C, row, row, before[row], after[row])
        for C, (before, after) in zip(path.breakpoints, pairwise(states))
        for row in np.flatnonzero(before != after)
    ]
    assert path.events == changes and path.table()["C"].nunique() == len(path.breakpoints) > 10
    assert path.intercept == pytest.approx([path.at(C).intercept for C in path.knots], abs=1e-8)


def ranked(X, y):
    f = Function(sq.RBF(0.5), intercept=False)
    return Primal(f.norm_squared() + cp.sum(cp.pos(1 - cp.diff(f(X))))).solve("smo")


@pytest.mark.filterwarnings("ignore:Stopped at")
@pytest.mark.parametrize(
    "call, message",
    [
        (lambda X, y, s: leave_one_out(ranked(X, y)), "join several points"),
        (lambda X, y, s: leave_one_out(s.dual.subject_to(s.dual.alpha[0] <= 0.1).solve("smo")), "An edit"),
        (lambda X, y, s: leave_one_out(s.dual.solve("smo", max_iter=1)), "not certified"),
        (lambda X, y, s: leave_one_out(sq.epsilon_svr(X, y).solve("smo")).errors, "no classes"),
        (lambda X, y, s: leave_one_out(sq.nu_svc(X, y, sq.RBF(1.0), 1.0).solve("smo")).errors, "Without row 0: nu=1"),
        (lambda X, y, s: derivative(s, X, "nu"), "it has C, gamma, sample_weight"),
        (lambda X, y, s: derivative(s, X, "C", side="up"), "side must be"),
        (lambda X, y, s: derivative(ranked(X, y), X, "gamma"), "Only a built-in"),
        (lambda X, y, s: with_rows(s, X[:1], [7]), "new label 7"),
        (lambda X, y, s: with_rows(s, X[:1]), "Pass y"),
        (lambda X, y, s: with_rows(s, X[:1, :1], [1]), "1 features"),
        (lambda X, y, s: with_rows(ranked(X, y), X, y), "Only a built-in"),
        (lambda X, y, s: with_rows(sq.c_svc(X, y, sample_weight=X[:, 0] ** 2).solve("smo"), X, y), "sample_weight"),
        (lambda X, y, s: without_rows(s, [N]), "indices of the 24"),
        (lambda X, y, s: without_rows(s, [0.5]), "indices of the 24"),
        (lambda X, y, s: without_rows(s, y > 0), "only one class"),
        (lambda X, y, s: exact_path(s.dual, C=1.0), "first and last"),
        (lambda X, y, s: exact_path(s.dual, C=(1, 1)), "two different"),
        (lambda X, y, s: exact_path(sq.c_svc(X, y, loss="squared_hinge"), C=(1, 2)), "curved"),
        (lambda X, y, s: exact_path(sq.one_vs_one(*three_classes()), C=(1, 2)), "one Dual"),
        (lambda X, y, s: exact_path(s.dual, C=(1, 2)).at(3), "C"),
    ],
)
def test_what_cannot_be_answered_says_why(call, message):
    case = case_of("hinge", sq.RBF(0.5), 0)
    with pytest.raises(sq.InputError, match=message):
        call(case.X, case.y, case.dual().solve("smo"))


def test_a_data_frames_index_follows_its_rows():
    _, kernel, X, y, _ = case_of("hinge", sq.RBF(0.5), 0)
    frame = pd.DataFrame(X, index=np.arange(N) + 100)
    solution = sq.c_svc(frame[:20], y[:20], kernel).solve("smo").with_rows(frame[20:], y[20:]).without_rows([0])
    assert solution.table().index.tolist() == list(range(101, 100 + N))
    table = solution.influential_rows(X[0], 3)
    assert (table.index == table["row"] + 101).all()
