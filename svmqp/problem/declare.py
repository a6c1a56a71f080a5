"""Declares a dual in cvxpy, and the primal that matches it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..kernels.check import require_dense_size
from ..support.errors import InputError
from ..support.memory import require_memory
from . import sparse
from .derive import Derivation
from .parse import at_values, hold_multipliers
from .program import Program, Quadratic
from .qp import QP
from .space import features

Array = np.ndarray

_BYTES_PER_ENTRY, _BYTES_PER_FEATURE = 180, 270
"""The peak memory of cvxpy and a solver, for each entry of a dense Hessian and of a primal's dense features.

At 1,500 points, OSQP took 139 bytes for the first and Clarabel 172; Clarabel took 259 for the second.
"""


@dataclass(frozen=True, eq=False)
class Declaration:
    """A cvxpy problem, with its variable and its constraints by name.

    `equalities` says which of the program's equalities each named one holds, and `count` how many there are.
    """

    problem: cp.Problem
    alpha: cp.Expression
    constraints: dict[str, cp.Constraint]
    equalities: dict[str, Array]
    count: int

    def multipliers(self) -> Array | None:
        """The equalities' multipliers after a solve, if the solver gave them."""
        multipliers = np.zeros(self.count)
        for name, rows in self.equalities.items():
            if (value := self.constraints[name].dual_value) is None:
                return None
            multipliers[rows] = value
        return multipliers

    def hold(self, multipliers_of: Callable[[str], Array | None]) -> None:
        """Give each constraint the `dual_value` that goes with its name."""
        for name, constraint in self.constraints.items():
            if (value := multipliers_of(name)) is not None:
                hold_multipliers(constraint, value)

    def edited(self, added: Mapping[str, cp.Constraint], penalties: list[cp.Expression]) -> "Declaration":
        """The problem with more constraints and more terms in its objective."""
        constraints, cost = {**self.constraints, **added}, sum(penalties, self.problem.objective.expr)
        return replace(self, problem=cp.Problem(cp.Minimize(cost), list(constraints.values())), constraints=constraints)


def declare(qp: QP) -> Declaration:
    """The standard form, in β."""
    return declare_program(Program.of(qp), cp.Variable(qp.size, name="alpha"), ("equalities",) * len(qp.totals))


def declare_program(program: Program, alpha: cp.Expression, names: tuple[str, ...]) -> Declaration:
    """min ½ αᵀQα + pᵀα under the equalities and the box.

    Equalities of one name form one constraint, whose `dual_value` is their multipliers. The box is "lower" and
    "upper", as constraints rather than as the variable's bounds, for which cvxpy reports no multipliers.
    """
    require_room(program, program.equalities.nnz, "Declaring this problem in cvxpy")
    if alpha.size < program.size:  # the rest are the multipliers of constraints on f
        alpha = cp.hstack([alpha, cp.Variable(program.size - alpha.size, name="mu")])
    E, members = program.equalities, dict[str, list[int]]()
    for row in np.flatnonzero(np.diff(E.indptr)).tolist():
        members.setdefault(names[row], []).append(row)
    equalities = {name: np.array(rows) for name, rows in members.items()}
    constraints = {name: _equality(E[rows], program.totals[rows], alpha) for name, rows in equalities.items()}
    for name, bound in ("lower", program.lower), ("upper", program.upper):
        if (finite := np.isfinite(bound)).any():
            limit = bound[finite][0] if np.ptp(bound[finite]) == 0 else _named(bound[finite], name)
            part = _chosen(alpha, finite)
            constraints[name] = part >= limit if name == "lower" else part <= limit
    constraints |= {f"cones_{at}": each for at, each in enumerate(program.cones.constraints(alpha))}
    problem = cp.Problem(cp.Minimize(_cost(program, alpha)), list(constraints.values()))
    return Declaration(problem, alpha, constraints, equalities, len(program.totals))


def require_room(program: Program, more: int, what: str) -> None:
    """Refuse a program whose dense Hessian, with `more` entries besides, would not fit in memory."""
    entries, remedy = more, "Call solve(), which needs only blocks of it, or use fewer rows."
    for term in program.quadratics:
        if term.operator is not None and term.penalty < np.inf:
            points = len(_weighed(program, term)[1])
            if (G := _factor(term, points)) is None:
                require_dense_size(points, what, remedy)
            entries += points**2 if G is None else G.size * points // G.shape[0]
    require_memory(_BYTES_PER_ENTRY * entries, what, remedy)


def _named(values: Array | sp.sparray, name: str) -> cp.Constant:
    """A constant that prints as its name, so that the problem reads like the textbook's."""
    return cp.Constant(values, name=name)


def _chosen(expression: cp.Expression, mask: Array) -> cp.Expression:
    return expression if mask.all() else expression[np.flatnonzero(mask)]


def _equality(E: sp.csr_array, totals: Array, alpha: cp.Expression) -> cp.Constraint:
    if len(totals) > 1:
        return _named(E, "A") @ alpha == totals
    row = E.toarray()[0]
    return (cp.sum(alpha) if np.all(row == 1) else _named(row, "y") @ alpha) == totals[0] + 0.0


def _cost(program: Program, alpha: cp.Expression) -> cp.Expression:
    squares = [square for term in program.quadratics if (square := _quadratic(program, term, alpha)) is not None]
    if program.ridge.any():
        squares.append(cp.sum_squares(cp.multiply(np.sqrt(program.ridge), alpha)))
    cost = sum(squares[1:], squares[0]) / 2 if squares else np.zeros(program.size) @ alpha
    if np.all(program.linear == -1):
        cost = cost - cp.sum(alpha)
    elif program.linear.any():
        cost = cost + _named(program.linear, "p") @ alpha
    return cost + program.constant if program.constant else cost


def _weighed(program: Program, term: Quadratic) -> tuple[Array, Array]:
    """Whether each variable can add to a quadratic, and the points at which its c can be other than zero."""
    has_norm = np.ones(len(term.offset), bool) if term.operator is None else term.operator.diagonal > 0
    live = ((program.lower != 0) | (program.upper != 0)) & (abs(term.weights) @ has_norm > 0)
    return live, np.flatnonzero(((live @ abs(term.weights) > 0) | (term.offset != 0)) & has_norm)


def _factor(term: Quadratic, points: int) -> Array | sp.csr_array | None:
    """G with K = GGᵀ, if that makes a smaller problem than K itself."""
    G = None if term.operator is None else term.operator.factor
    return G if G is not None and (G.shape[1] < points or points > 2000) else None


def _quadratic(program: Program, term: Quadratic, alpha: cp.Expression) -> cp.Expression | None:
    """cᵀKc / penalty. `psd_wrap` skips cvxpy's own test, which rounding fails on large PSD matrices."""
    live, points = _weighed(program, term)
    if term.penalty == np.inf or not len(points):
        return None
    live[0] |= not live.any()
    x, root = _chosen(alpha, live), term.penalty**0.5
    B, offset = term.weights[np.flatnonzero(live)][:, points] / root, term.offset[points] / root
    if term.operator is not None and (G := _factor(term, len(points))) is not None:
        w = _named((B @ G[points]).T, "yX") @ x
        return cp.sum_squares(w + offset @ G[points] if offset.any() else w)
    c = _named(B.T, "B") @ x
    c = c + _named(offset, "c0") if offset.any() else c
    if term.operator is None:
        return cp.sum_squares(c)
    is_textbook = (np.diff(B.indptr) == 1).all() and B.nnz == len(points) and not offset.any()
    if is_textbook:
        points = points[B.indices]
    K = term.operator.block(points, points)
    K = K * np.outer(B.data, B.data) if is_textbook else K
    return cp.quad_form(x if is_textbook else c, cp.psd_wrap(_named((K + K.T) / 2, "Q" if is_textbook else "K")))


def declare_primal(program: Program, offsets: Mapping[str, tuple[float, ...]]) -> cp.Problem:
    """min ½‖w‖² + totalsᵀm + Σ capⱼξⱼ with w·φⱼ + Aⱼᵀm + linearⱼ ≥ −ξⱼ, for a dual with 0 ≤ α ≤ cap.

    The multipliers m are the sum of the named `offsets`, such as b and ρ, each along its direction.
    For a C-SVC that is the textbook's primal, and its optimum is minus the dual's. φ is the explicit
    map if there is a short one, and otherwise a square root of K. The slacks are variables because
    cvxpy 1.10 gives HiGHS and PIQP wrong bounds for `cp.pos`.
    """
    live, (term,) = np.flatnonzero(program.upper > 0), program.quadratics
    cap, ridge = program.upper[live], program.ridge[live]
    capped, soft = np.isfinite(cap), ridge > 0
    directions = np.reshape(list(offsets.values()), (len(offsets), -1 if offsets else 0))
    free = (program.lower[live] == -np.inf) & ~capped & ~soft
    is_textbook = np.count_nonzero(program.lower) == np.count_nonzero(free) and not (capped & soft).any()
    if not is_textbook or directions.shape != (len(program.totals),) * 2 or program.cones:
        raise InputError("This altered formulation has no declared primal; state the problem as a Primal instead.")
    G = term.weights[live]
    G = G @ feature_map(term, np.unique(G.indices))
    w = cp.Variable(G.shape[1], name="w")
    cost, margin, constraints = cp.sum_squares(w) / 2, G @ w + program.linear[live], []
    for name, direction in zip(offsets, directions):
        offset = cp.Variable(name=name)
        margin = margin + (direction @ program.equalities)[live] * offset
        if price := direction @ program.totals:
            cost = cost + price * offset
    if (capped | soft).any():
        xi = cp.Variable(len(live), name="xi")
        margin = margin + cp.multiply(capped | soft, xi)
        cost += np.where(capped, cap, 0) @ xi
        if soft.any():
            cost += cp.sum_squares(cp.multiply(ridge[soft] ** -0.5, _chosen(xi, soft))) / 2
        constraints.append(xi >= 0)
    if free.any():
        constraints.append(_chosen(margin, free) <= 0)
    return cp.Problem(cp.Minimize(cost - program.constant if program.constant else cost), [margin >= 0, *constraints])


def declare_derived_primal(derivation: Derivation, values: Mapping[int, Array]) -> cp.Problem:
    """The user's primal at these values of its Parameters, with each function written out in features."""
    primal, links = derivation.primal, []
    for use, term in zip(derivation.uses, derivation.reduction.stated.quadratics):
        Phi = feature_map(term, np.arange(len(term.offset)))
        w = cp.Variable(Phi.shape[1], name=f"w_{primal.names[use.function]}")
        stacked = cp.hstack([each for each in primal.values if each.function is use.function])
        links += [stacked == Phi[use.places] @ w, cp.norm(w) <= use.function.length]
    constraints = [at_values(each, values) for each in primal.constraints]
    return cp.Problem(cp.Minimize(at_values(primal.objective, values)), constraints + links)


def feature_map(term: Quadratic, points: Array) -> Array | sp.csr_array:
    """φ at the given points of a function, with rows of zeros for any others."""
    assert term.operator is not None
    G, remedy = term.operator.factor, "Read its value from the certificate, as kkt.primal_objective."
    require_memory(_BYTES_PER_FEATURE * (len(points) ** 2 if G is None else G.size), "Declaring the primal", remedy)
    if G is not None:
        return G
    placing = sparse.matrix(1.0, points, np.arange(len(points)), (term.operator.n, len(points)))
    return placing @ features(term.operator, points)[0]
