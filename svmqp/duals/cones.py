"""Any DCP edit in one form, so that one set of KKT conditions covers them all.

cvxpy rewrites the edits as min ½xᵀPx + qᵀx with s = b − Ax in a product of cones, where x is β followed by
helper variables. The multiplier z lies in the dual cones, and sᵀz = 0.
"""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..support.errors import InputError

Array = np.ndarray


class ConicForm:
    """The edits' data. Rows are in the order: zero, non-negative, second-order, exponential."""

    def __init__(self, alpha: Any, signs: Array, added: dict[str, Any], penalties: tuple[Any, ...]) -> None:
        anchor = np.zeros(alpha.size) @ alpha  # keeps alpha in the problem whatever the edits hold
        problem = cp.Problem(cp.Minimize(sum(penalties, anchor)), list(added.values()))
        try:
            data, self._chain, self._inverse = problem.get_problem_data(cp.CLARABEL, ignore_dpp=True, solver_opts={})
        except (cp.error.ParameterError, cp.error.SolverError, ValueError) as error:
            raise InputError(f"cvxpy cannot use the edits: {error}") from error
        self.added, dims, width = added, data["dims"], len(data["c"])
        own = data[cp.settings.PARAM_PROB].var_id_to_col[alpha.id] + np.arange(alpha.size)
        helpers = np.setdiff1d(np.arange(width), own)
        places = np.r_[np.arange(alpha.size), len(signs) + np.arange(len(helpers))]
        entries = np.r_[signs[: alpha.size], np.ones(len(helpers))]
        self._to_cvxpy = T = sp.csr_array((entries, (np.r_[own, helpers], places)), (width, len(signs) + len(helpers)))
        self.P = T.T @ sp.csr_array(data.get("P", (width, width))) @ T
        self.q, A, b = data["c"] @ T, sp.csr_array(data["A"] @ T), data["b"]
        self.zero, self.linear = dims.zero, dims.zero + dims.nonneg
        self.soc, self.exp = list(dims.soc), dims.exp
        self.verifiable = self.linear + sum(self.soc) + 3 * self.exp == len(b)
        absent = (b == np.inf) & (np.arange(len(b)) >= self.zero) & (np.arange(len(b)) < self.linear)
        A, b = sp.csr_array(sp.diags_array(1.0 - absent) @ A), np.where(absent, 1.0, b)  # ≤ ∞ becomes 0 ≤ 1
        if not all(np.isfinite(part).all() for part in (A.data, b, self.q, self.P.data)):
            raise InputError("The edits hold NaN, infinity or a cvxpy Parameter without a value; give each a number.")
        self._row_scale = np.ones(len(b))
        if self.linear:
            largest = abs(A[: self.linear]).max(axis=1).toarray().ravel()
            self._row_scale[: self.linear] = 1 / np.where(largest > 0, largest, 1)
        self.A, self.b = sp.diags_array(self._row_scale) @ A, self._row_scale * b

    @property
    def is_polyhedral(self) -> bool:
        return self.linear == len(self.b)

    def declare(self, s: Any) -> list[Any]:
        """cvxpy constraints that put the expression s in the cones."""
        constraints = [-s[: self.zero] == 0] if self.zero else []
        constraints += [s[self.zero : self.linear] >= 0] if self.linear > self.zero else []
        for part, second_order in self._curved():
            at = part.start
            constraints.append(
                cp.SOC(s[at], s[at + 1 : part.stop]) if second_order else cp.ExpCone(s[at], s[at + 1], s[at + 2])
            )
        return constraints

    def _curved(self) -> Iterator[tuple[slice, bool]]:
        at = self.linear
        for count, size in enumerate([*self.soc, *[3] * self.exp]):
            yield slice(at, at + size), count < len(self.soc)
            at += size

    def complementarity(self, s: Array, z: Array) -> tuple[Array, Any, Any]:
        """G(s, z), which is zero exactly when s and z are in their cones with sᵀz = 0, and its two Jacobians."""
        binds = (np.arange(self.linear) < self.zero) | (s[: self.linear] < z[: self.linear])
        parts = [
            (
                np.where(binds, s[: self.linear], z[: self.linear]),
                sp.diags_array(1.0 * binds),
                sp.diags_array(1.0 - binds),
            )
        ]
        parts += [(_second_order if second else _exponential)(s[part], z[part]) for part, second in self._curved()]
        G, by_s, by_z = zip(*parts)
        return np.concatenate(G), sp.block_diag(by_s, format="csr"), sp.block_diag(by_z, format="csr")

    def read(self, x: Array, z: Array) -> tuple[float, dict[int, Array], dict[str, Any]]:
        """The objective, each cvxpy variable's value by its id, and each added constraint's multiplier by name."""
        answer = SimpleNamespace(x=self._to_cvxpy @ x, z=self._row_scale * z, obj_val=x @ (self.P @ x / 2 + self.q))
        vars(answer).update(status="Solved", solve_time=0.0, iterations=0)
        solution = self._chain.invert(answer, self._inverse)
        return (
            solution.opt_val,
            solution.primal_vars,
            {name: solution.dual_vars.get(each.id) for name, each in self.added.items()},
        )


def _second_order(s: Array, z: Array) -> tuple[Array, Array, Array]:
    """z − Π(z − s), with Π the projection onto the cone ‖v[1:]‖ ≤ v[0]."""
    v, identity = z - s, np.eye(len(s))
    norm = float(np.linalg.norm(v[1:]))
    if norm <= abs(v[0]):
        return (s, identity, 0 * identity) if v[0] > 0 else (z, 0 * identity, identity)
    ray, across = np.r_[1.0, v[1:] / norm], np.r_[0.0, v[1:] / norm]
    identity_across = identity - np.outer(identity[0], identity[0]) - np.outer(across, across)
    J = (np.outer(ray, ray) + (1 + v[0] / norm) * identity_across) / 2
    return z - (v[0] + norm) / 2 * ray, J, identity - J


def _exponential(s: Array, z: Array) -> tuple[Array, Array, Array]:
    """The cone is φ(s) = s₁ log(s₂ / s₁) − s₀ ≥ 0, so z = λ∇φ with λ = −z₀ ≥ 0 and λφ = 0."""
    if s[1] <= 0 or s[2] <= 0:
        return np.full(3, np.inf), np.eye(3), np.eye(3)
    log, weight = np.log(s[2] / s[1]), -z[0]
    phi, slope = s[1] * log - s[0], np.array([-1, log - 1, s[1] / s[2]])
    G, by_z = z - weight * slope, np.eye(3) + np.outer(slope, [1, 0, 0])
    by_s = -weight * np.array([[0, 0, 0], [0, -1 / s[1], 1 / s[2]], [0, 1 / s[2], -s[1] / s[2] ** 2]])
    G[0], by_s[0], by_z[0] = (phi, slope, 0) if phi < weight else (weight, 0, [-1, 0, 0])
    return G, by_s, by_z
