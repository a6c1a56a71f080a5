"""What svmqp assumes of cvxpy beyond its documented interface.

A failure here means that the installed cvxpy has changed one of these, and must stay outside pyproject.toml's range
until the module named in the test has followed it. That the atoms' classes can be imported is tested by the imports.
"""

from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.broadcast_to import broadcast_to
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.transpose import transpose
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.atoms.quad_form import QuadForm
from cvxpy.constraints import Equality, Inequality
from cvxpy.reductions.solution import Solution
from cvxpy.reductions.solvers import defines

from svmqp.problem.atoms import Huber, Power

x, t, M = cp.Variable(3, name="x"), cp.Variable(name="t"), cp.Variable((2, 3), name="M")


@pytest.mark.parametrize(
    "item, kind, settings",
    [
        (x + x, AddExpression, {}),
        (-x, NegExpression, {}),
        (x / 2, DivExpression, {}),
        (np.ones(3) @ x, MulExpression, {}),
        (2 * x, cp.multiply, {}),
        ((x + t).args[1], Promote, {}),
        ((M + x).args[1], broadcast_to, {}),
        (x[:2], index, {}),
        (x[[0, 2]], special_index, {}),
        (M.T, transpose, {}),
        (cp.sum(M, axis=1), Sum, {"axis": 1, "keepdims": False}),
        (cp.pos(x), cp.maximum, {}),
        (cp.norm(x, 1), cp.norm1, {"axis": None, "keepdims": False}),
        (cp.norm(x, "inf"), cp.norm_inf, {"axis": None}),
        (cp.norm(M, axis=0), Pnorm, {"p": 2, "axis": 0, "keepdims": False}),
        (cp.square(x), Power, {"p": 2}),
        (x**3, Power, {"p": 3}),
        (cp.huber(x, 4), Huber, {"M": 4}),
        (cp.sum_squares(x), cp.quad_over_lin, {}),
        (cp.quad_form(x, np.eye(3)), QuadForm, {}),
        (x <= 1, Inequality, {}),
        (x == 1, Equality, {}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_nodes_of_an_expression(item, kind, settings):
    """problem/parse.py, problem/wording.py and teach/derived/spelling.py walk these."""
    for node in item, item.copy(item.args):
        assert isinstance(node, kind) and node.shape == item.shape
        found = {name: getattr(node, name) for name in settings}
        assert {name: getattr(value, "value", value) for name, value in found.items()} == settings
    if isinstance(item, cp.Expression):
        assert isinstance(item, AffAtom) == item.is_affine() and item.is_atom_convex()


def test_the_arguments_of_a_node():
    """The same modules read them by position."""
    assert [arg.name() for arg in (x + x + x).args] == ["x"] * 3
    assert (t >= 1).args[1] is t and (t <= 1).args[0] is t
    assert cp.sum_squares(x).args[1].value == 1 and cp.sum_squares(x).get_data() in (None, [None, False])
    assert isinstance(cp.square(x).p, cp.Constant) and len(cp.huber(x, 4).args) == 1
    assert x[1:].numeric([np.arange(3)]).tolist() == [1, 2]


def test_a_variable_s_attributes_and_domain():
    """problem/parse.py restates them as constraints."""
    bounded = cp.Variable(2, bounds=[1, 3])
    assert {"integer", "boolean", "complex", "imag", "hermitian", "sparsity", "symmetric", "PSD", "NSD", "diag"} <= set(
        bounded.attributes
    )
    bounded.save_value(np.array([0.0, 5.0]))
    assert sorted(each.expr.value.tolist() for each in bounded.domain) == [[-3, 2], [1, -4]]


def test_values_and_multipliers_can_be_set_unchecked():
    """problem/parse.py, duals/dual.py and teach/own_dual.py hand answers to the user's objects."""
    positive = cp.Variable(2, nonneg=True)
    positive.save_value(np.array([-1.0, 2.0]))
    (multipliers,) = (constraint := positive <= 1).dual_variables
    multipliers.save_value(np.array([3.0, 4.0]))
    assert positive.value.tolist() == [-1, 2] and constraint.dual_value.tolist() == [3, 4]


def test_the_conic_data_and_the_way_back_from_it():
    """problem/rows.py reads b − Az as the zero, non-negative and curved cones, and inverts an answer of its own."""
    cone, below, equal = cp.SOC(t, x), 2 * x <= 5, cp.sum(x) == 7
    data, chain, inverse = cp.Problem(cp.Minimize(t), [cone, below, equal]).get_problem_data(
        cp.CLARABEL, ignore_dpp=True, canon_backend=cp.SCIPY_CANON_BACKEND, solver_opts={}
    )
    program, dims = data[cp.settings.PARAM_PROB], data["dims"]
    assert (dims.zero, dims.nonneg, dims.soc, dims.psd, dims.exp, dims.p3d) == (1, 3, [4], [], 0, [])
    assert [(each.id, each.size) for each in program.constraints] == [(equal.id, 1), (below.id, 3), (cone.id, 4)]
    z = np.zeros(4)
    for variable in program.variables:
        z[program.var_id_to_col[variable.id] + np.arange(variable.size)] = [1, 2, 3] if variable.id == x.id else 9
    assert (data["b"] - data["A"] @ z).tolist() == [1, 3, 1, -1, 9, 1, 2, 3]

    answer = SimpleNamespace(x=z, z=np.arange(8.0), status="Solved", obj_val=0.0, solve_time=0.0, iterations=0)
    cone.save_dual_value(chain.invert(answer, inverse).dual_vars[cone.id])
    assert [np.ravel(part).tolist() for part in cone.dual_value] == [[4], [5, 6, 7]]


def test_the_tables_of_solvers():
    """solve/inner/cvxpy_backend.py lists the backends from them."""
    assert {"OSQP", "CLARABEL"} <= set(defines.INSTALLED_SOLVERS) and "OSQP" in defines.SOLVER_MAP_QP
    assert cp.SOC in defines.SOLVER_MAP_CONIC["CLARABEL"].SUPPORTED_CONSTRAINTS


@pytest.mark.parametrize("solver", ["OSQP", "SCS"])
def test_a_solve_step_by_step(solver):
    """solve/inner/cvxpy_backend.py reads the solver's own status between the steps."""
    v = cp.Variable(2)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(v)), [cp.sum(v) == 2])
    data, chain, inverse = problem.get_problem_data(solver, solver_opts={})
    raw = chain.solve_via_data(problem, data, False, False, {})
    assert (raw.info.status if solver == "OSQP" else raw["info"]["status"]) == "solved"
    assert solver != "OSQP" or data["n_eq"] > 0
    solution = chain.invert(raw, inverse)
    assert isinstance(solution, Solution) and solution.status in cp.settings.SOLUTION_PRESENT
    assert solution.attr[cp.settings.NUM_ITERS] > 0
    problem.unpack(solution)
    assert v.value == pytest.approx([1, 1], abs=1e-3)
