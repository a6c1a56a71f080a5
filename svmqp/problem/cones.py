"""Which variables of the standard form lie in curved cones, and the KKT conditions of those variables.

With r the reduced gradient, a cone's variables are optimal when β is in the cone, r is in its dual cone, and the two
are orthogonal. That holds exactly when β is the nearest point in the cone to β − r.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

from . import projections

if TYPE_CHECKING:
    import cvxpy as cp

Array = np.ndarray
Kind = Literal["second-order", "semidefinite", "exponential", "power"]

_NARROW = 16
"""Up to this width, a cone's Jacobian is written out. A wider one stays a diagonal plus a term of low rank."""


class Dimensions(Protocol):
    """The curved cones of cvxpy's `ConeDims`, in the order of their rows in its data for Clarabel."""

    soc: list[int]
    psd: list[int]
    exp: int
    p3d: list[float]
    pnd: list[list[float]]


class Jacobian(NamedTuple):
    """The matrix `blocks` + `left` @ `right`.T. All three are sparse, with one row for each variable of β."""

    blocks: sp.csr_array
    left: sp.csr_array
    right: sp.csr_array


@dataclass(frozen=True, eq=False)
class Family:
    """Cones of one kind and width. Row i of `variables` lies in cone i or, if `dual`, in its dual cone."""

    kind: Kind
    variables: Array
    dual: bool
    exponents: Array
    """For power cones, each one's exponents in a row. Other kinds have no columns here."""

    def project(self, v: Array, derivative: bool = False) -> projections.Projection:
        """The projection of this family's entries of v."""
        points = v[self.variables]
        if self.kind == "second-order":  # this cone and the next are their own duals
            return projections.second_order(points)
        if self.kind == "semidefinite":
            return projections.semidefinite(points, derivative)
        mirrored = -points if self.dual else points
        found = (
            projections.power(mirrored, self.exponents) if self.kind == "power" else projections.exponential(mirrored)
        )
        if self.dual:  # Moreau's decomposition: v = Π*(v) − Π(−v)
            return projections.Projection(points + found.point, 1 - found.diagonal, -found.left, found.right)
        return found

    @property
    def signs(self) -> Array:
        """For each column of `variables`: 1 if the cone keeps it at or above zero, −1 if at or below, and else 0."""
        width = self.variables.shape[1]
        if self.kind == "exponential":
            return np.array([-1, 0, 1] if self.dual else [0, 1, 1])
        if self.kind == "semidefinite":
            return np.isin(np.arange(width), projections.triangle(width)[0].diagonal()).astype(int)
        return (np.arange(width) < (width - 1 if self.kind == "power" else 1)).astype(int)

    def constraints(self, beta: "cp.Expression") -> list["cp.Constraint"]:
        import cvxpy as cp

        def entries(places: Array) -> "cp.Expression":
            return cp.reshape(beta[places.ravel()], places.shape, order="C")

        at = self.variables
        if self.kind == "semidefinite":
            place, weight = projections.triangle(at.shape[1])
            return [cp.multiply(weight, entries(cone[place])) >> 0 for cone in at]
        first, last = beta[at[:, 0]], beta[at[:, -1]]
        if self.kind == "second-order":
            return [cp.SOC(first, entries(at[:, 1:]), axis=1) if at.shape[1] > 1 else first >= 0]
        if self.kind == "exponential":
            middle = beta[at[:, 1]]
            return [cp.ExpCone(first - middle, -first, last) if self.dual else cp.ExpCone(first, middle, last)]
        bases = entries(at[:, :-1]) / self.exponents if self.dual else entries(at[:, :-1])
        if at.shape[1] == 3:
            return [cp.PowCone3D(bases[:, 0], bases[:, 1], last, self.exponents[:, 0])]
        return [cp.PowConeND(bases.T, last, self.exponents.T)]


@dataclass(frozen=True, eq=False)
class Cones:
    """Disjoint sets of variables of β, each in one cone. Those variables have no bounds and are in no group."""

    families: tuple[Family, ...] = ()

    @classmethod
    def from_dims(cls, dims: Dimensions, variables: Array, dual: bool = False) -> "Cones":
        """The curved cones of cvxpy's data for Clarabel, or their duals. Curved row i is variable `variables[i]`."""
        listed: list[tuple[Kind, int, list[float]]] = [("second-order", width, []) for width in dims.soc]
        listed += [("semidefinite", order * (order + 1) // 2, []) for order in dims.psd]
        listed += [("exponential", 3, [])] * dims.exp
        listed += [("power", 3, [a, 1 - a]) for a in dims.p3d]
        wide = getattr(dims, "pnd", ())  # older releases of cvxpy split these into cones of three
        listed += [("power", len(a) + 1, list(np.divide(a, sum(a)))) for a in wide]
        alike: dict[tuple[Kind, int], list[tuple[int, list[float]]]] = {}
        start = 0
        for kind, width, exponents in listed:
            alike.setdefault((kind, width), []).append((start, exponents))
            start += width
        if start != len(variables):
            raise ValueError(f"The cones have {start} rows, but {len(variables)} variables were given for them.")
        families = []
        for (kind, width), members in alike.items():
            starts, all_exponents = map(np.array, zip(*members))
            families.append(Family(kind, variables[starts[:, None] + np.arange(width)], dual, all_exponents))
        return cls(tuple(families))

    def __len__(self) -> int:
        return sum(len(family.variables) for family in self.families)

    def __add__(self, other: "Cones") -> "Cones":
        return Cones(self.families + other.families)

    def renumbered(self, place: Array) -> "Cones":
        """The same cones, after variable j has become variable `place[j]`."""
        return Cones(tuple(replace(family, variables=place[family.variables]) for family in self.families))

    @cached_property
    def variables(self) -> Array:
        """The variables that lie in cones, one cone after another."""
        return np.concatenate([np.zeros(0, np.intp), *(family.variables.ravel() for family in self.families)])

    def describe(self) -> str:
        """For example, "200 exponential cones and 1 second-order cone"."""
        counts: Counter[str] = Counter()
        for family in self.families:
            counts[family.kind] += len(family.variables)
        parts = [f"{count:,} {kind} cone{'' if count == 1 else 's'}" for kind, count in counts.items()]
        return " and ".join(parts) or "no cones"

    def constraints(self, beta: "cp.Expression") -> list["cp.Constraint"]:
        """cvxpy's constraints on an expression of all of β, or of any positive multiple of it."""
        return [constraint for family in self.families for constraint in family.constraints(beta)]

    def largest(self, v: Array) -> Array:
        """|v|, with each cone's entries replaced by the largest of them. A cone can only be rescaled as a whole."""
        sizes = np.abs(v)
        for family in self.families:
            sizes[family.variables] = sizes[family.variables].max(axis=1, keepdims=True)
        return sizes

    def project(self, v: Array) -> Array:
        """A copy of v, which is as long as β, with each cone's entries at their nearest point in that cone."""
        projected = v.copy()
        for family in self.families:
            projected[family.variables] = family.project(v).point
        return projected

    def jacobian(self, v: Array) -> Jacobian:
        """The derivative of `project` at v, with zeros for the variables that are in no cone."""
        n = len(v)
        blocks, left, right = sp.csr_array((n, n)), [sp.csr_array((n, 0))], [sp.csr_array((n, 0))]
        for family in self.families:
            at, found = family.variables, family.project(v, derivative=True)
            blocks += _scattered(found.diagonal, at, at, (n, n))
            if at.shape[1] <= _NARROW or family.kind == "semidefinite":
                blocks += _scattered(found.left @ found.right.mT, at[:, :, None], at[:, None, :], (n, n))
            else:
                columns = np.arange(found.left[:, 0].size).reshape(len(at), 1, -1)
                left.append(_scattered(found.left, at[:, :, None], columns, (n, columns.size)))
                right.append(_scattered(found.right, at[:, :, None], columns, (n, columns.size)))
        return Jacobian(blocks, sp.hstack(left, format="csr"), sp.hstack(right, format="csr"))

    def residual(self, beta: Array, r: Array, size: float, unit: float) -> Array:
        """How far each of `variables` is from its KKT conditions, in the units of the reduced gradient r.

        It is |β − Π(β − r)|, with r measured in units of `unit`. Each cone's β is measured by its own largest entry,
        so that a large cone cannot hide a small one's error, but by no less than a thousandth of `size`, max |β|.
        """
        scaled = beta * (unit / np.maximum(self.largest(beta), 1e-3 * (size or 1.0)))
        return np.abs(scaled - self.project(scaled - r))[self.variables]


def _scattered(values: Array, rows: Array, columns: Array, shape: tuple[int, int]) -> sp.csr_array:
    """The sparse matrix with these values at these places, which broadcast against them."""
    values, rows, columns = (each.ravel() for each in np.broadcast_arrays(values, rows, columns))
    stored = values != 0
    return sp.csr_array((values[stored], (rows[stored], columns[stored])), shape)
