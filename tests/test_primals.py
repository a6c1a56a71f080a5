"""Duals derived from primals, against the built-in duals and against the same primals on explicit features."""

from itertools import product

import cvxpy as cp
import numpy as np
import pytest
from explicit import POINTS, Explicit, N, X, Z, solved, t, weights, y
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from variants import BUILT_IN, CONIC, QUADRATIC, RBF

import svmqp as sq

pytestmark = pytest.mark.filterwarnings("error::svmqp.support.errors.NotCertifiedWarning", "error::RuntimeWarning")


def built(variant, maker):
    """The variant's objective and constraints, and its functions."""
    functions = []
    objective, constraints = variant(lambda *args, **more: functions.append(maker(*args, **more)) or functions[-1])
    return objective, constraints, functions


def check(variant, solver, has_one_optimum=True):
    """The optimum is the reference's, the models attain it, and the multipliers prove it."""
    *stated, references = built(variant, Explicit)
    optimum = solved(*stated).value
    objective, constraints, functions = built(variant, sq.Function)
    dual = sq.Primal(objective, constraints).dual()
    solution = dual.solve(solver or ("auto" if dual.formulation.qp.cones else "smo"))
    close = pytest.approx(optimum, rel=1e-6, abs=1e-6)
    assert solution.kkt.ok and [-solution.objective, solution.kkt.primal_objective, objective.value] == [close] * 3
    assert all(np.max(each.violation()) < 1e-6 for each in constraints)
    for f, reference in zip(functions, references):
        for values in (each for each in objective.variables() if getattr(each, "function", None) is f):
            if hasattr(values, "points"):
                found = solution[f].decision_function(values.points)
                np.testing.assert_allclose(found, values.value + f.intercept.value, atol=1e-6)
        if has_one_optimum:
            found = solution[f].decision_function(POINTS) - solution[f].intercept
            np.testing.assert_allclose(found, reference.features @ reference.w.value, atol=2e-4)
    if constraints and all(
        isinstance(each, (cp.constraints.Inequality, cp.constraints.Equality)) for each in constraints
    ):
        multipliers = [solution[each] for each in constraints]
        assert all(np.shape(m) == each.shape for m, each in zip(multipliers, constraints))
        assert all(np.array_equal(m, each.dual_value) for m, each in zip(multipliers, constraints))
        assert least_lagrangian(*stated, multipliers) == pytest.approx(optimum, rel=1e-4, abs=1e-4)
    return solution


def least_lagrangian(objective, constraints, multipliers):
    """The Lagrangian's minimum near the reference's optimum. The box keeps rounding from making it unbounded."""
    terms = []
    for m, each in zip(multipliers, constraints):
        if len(used := np.flatnonzero(np.ravel(m))):
            terms.append(np.ravel(m)[used] @ cp.vec(each.expr, order="C")[used])
    lagrangian = objective + sum(terms)
    return solved(lagrangian, [cp.abs(each - each.value) <= 3 for each in lagrangian.variables()]).value


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_primal_gives_exactly_the_built_in_dual(name):
    primal, expected = BUILT_IN[name]
    dual = sq.Primal(*primal(sq.Function(RBF))).dual()
    ours, theirs = dual.formulation.qp, expected.formulation.qp
    assert ours.gram is dual.gram and ours.rows is None and not ours.constant
    for field in "owner", "linear", "lower", "upper", "totals", "diagonal":
        np.testing.assert_allclose(getattr(ours, field), getattr(theirs, field), rtol=1e-15, err_msg=field)
    assert str(dual.problem) == str(expected.problem)
    solution, reference = dual.solve("smo"), expected.solve("smo")
    np.testing.assert_allclose(solution.alpha, reference.alpha, atol=1e-6)
    np.testing.assert_allclose(solution.model.predict(Z), reference.model.decision_function(Z), atol=1e-6)
    assert solution.free.tolist() == reference.free.tolist() and solution.margin == pytest.approx(reference.margin)


@pytest.mark.parametrize("name, solver", [*product(QUADRATIC, ["smo"]), *product(list(QUADRATIC)[::5], ["osqp"])])
def test_a_quadratic_primal(name, solver):
    solution = check(QUADRATIC[name], solver)
    assert solution.formulation.qp.cones is None and solution.dual.certify(solution.alpha, 1e-7).ok
    assert "Certified" in repr(solution) and len(solution.table()) == len(solution.alpha)


@pytest.mark.parametrize("name", CONIC)
def test_a_conic_primal(name):
    check(CONIC[name], "auto", has_one_optimum=name not in ("slack norm ball", "norm ball on repeats"))


@pytest.mark.parametrize(
    "name, variables, equalities",
    [
        ("nu", N, 2),
        ("nu regression with epsilon >= 0", 2 * N + 1, 2),
        ("uneven tube", 2 * N, 1),
        ("floored loss", 2 * N, 1),
        ("squared tube", 2 * N, 1),
        ("huber tube", 2 * N, 1),
        ("pinball", N, 1),
        ("hard tube", 2 * N, 1),
        ("pinned from both sides", N + 4, 1),
        ("privileged", 2 * N, 2),
        ("crammer-singer", 3 * N, N),
        ("free trend", N, 4),
        ("least squares", N, 1),
    ],
)
def test_the_dual_is_the_textbooks(name, variables, equalities):
    qp = sq.Primal(*QUADRATIC[name](sq.Function)).dual().formulation.qp
    assert (qp.size, len(qp.totals)) == (variables, equalities)


LOSSES = [
    cp.abs,
    cp.pos,
    cp.neg,
    cp.square,
    lambda r: cp.huber(r, 0.4),
    lambda r: cp.scalene(r, 0.3, 1.2),
    lambda r: cp.maximum(r - 0.2, -2 * r - 0.1, 0),
    lambda r: -cp.minimum(r, 0.5 * r + 0.1, 0.3),
    lambda r: cp.pos(cp.abs(r) - 0.3),
]
OUTER = [lambda u: u, lambda u: cp.pos(u - 0.1), lambda u: cp.square(cp.pos(u)), lambda u: cp.huber(cp.pos(u), 0.3)]
TOTALS = [cp.sum, cp.max, lambda u: weights @ u, lambda u: cp.sum_largest(u, 7), lambda u: cp.sum(u[::2] / 3)]
RESIDUALS = [
    lambda f, g, v: t - f(X),
    lambda f, g, v: 1 - cp.multiply(y, f(X) + g(X)),
    lambda f, g, v: t - g(X) - X @ v,
    lambda f, g, v: f(X) - f(X[::-1]) - 0.5,
    lambda f, g, v: cp.multiply(y, v[0] - f(X)) + 0.4,
]
CONSTRAINTS = [
    lambda f, g, v: f(Z) <= 0.3,
    lambda f, g, v: f(Z[:3]) == g(Z[:3]) + 0.5,
    lambda f, g, v: cp.sum(v) == 0.5,
    lambda f, g, v: cp.abs(v) <= 0.4,
    lambda f, g, v: cp.norm1(g(Z)) <= 9,
    lambda f, g, v: cp.maximum(f(Z[5:]), g(Z[5:])) <= v[1] + 1,
]
TERMS = st.tuples(*map(st.sampled_from, (TOTALS, OUTER, LOSSES, RESIDUALS, [0.2, 1.0, 6.0])))


@settings(max_examples=12, deadline=None, derandomize=True, phases=[Phase.generate])
@given(
    st.lists(TERMS, min_size=1, max_size=3),
    st.lists(st.sampled_from(CONSTRAINTS), max_size=3, unique=True),
    st.sampled_from([RBF, sq.Laplacian(2.0), sq.Polynomial(2, 0.5, 1)]),
    st.booleans(),
    st.sampled_from([cp.norm1, cp.sum_squares]),
)
def test_strong_duality_of_random_primals(terms, constraints, kernel, intercept, penalty):
    def variant(F):
        f, g, v = F(RBF, intercept), F(kernel, False), cp.Variable(3)
        cost = f.norm_squared() / 2 + 0.7 * g.norm_squared() + penalty(v)
        cost += sum(c * total(outer(loss(residual(f, g, v)))) for total, outer, loss, residual, c in terms)
        return cost + cp.sum_squares(f(Z[:1]) + g(Z[:1])), [constraint(f, g, v) for constraint in constraints]

    check(variant, None)
