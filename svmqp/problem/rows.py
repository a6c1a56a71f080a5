"""The numbers of a `Statement`: one sparse row for each entry of each of its parts.

Row i has the value ℓᵢ = Gᵢz + hᵢ, and costs max (uℓᵢ − ½ ridgeᵢu²) over its multiplier u in [lowerᵢ, upperᵢ]
(Rockafellar's extended linear-quadratic form). That is an inequality for u ≥ 0 and an equality for a free u. With a
ridge it is a square, or with a box too a Huber loss.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ..support.errors import InputError
from . import sparse
from .cones import Cones, Dimensions
from .parse import Part, Source, Statement, Unknown, at_values
from .wording import shown

Array = np.ndarray


class Form(NamedTuple):
    """The cost ½ ℓᵀPℓ, with ℓ = Gz + h."""

    G: sp.csr_array
    h: Array
    P: Array | sp.csr_array


@dataclass(frozen=True, eq=False)
class Rows:
    """min costᵀz + constant + each row's cost + the `forms`. For the rows in `cones`, −ℓ lies in those cones.

    Row i is entry `entry[i]` of `parts[family[i]]`, and column j is entry `place[j]` of `blocks[block[j]]`.
    Entries are counted column by column, as cvxpy does.
    """

    G: sp.csr_array
    h: Array
    lower: Array
    upper: Array
    ridge: Array
    family: Array
    entry: Array
    parts: list[Part]
    cost: Array
    constant: float
    block: Array
    place: Array
    blocks: list[Unknown]
    cones: Cones
    forms: list[Form]

    @property
    def is_inequality(self) -> Array:
        return (self.lower == 0) & (self.upper == np.inf) & (self.ridge == 0)

    def columns(self, variable: cp.Variable) -> Array:
        """The columns of one of the user's variables, if it has any."""
        found = [at for at, each in enumerate(self.blocks) if each.source is variable]
        return np.flatnonzero(self.block == found[0]) if found else np.zeros(0, int)

    def taken(self, rows: Array) -> "Rows":
        """The given rows, in that order. They must include those of every cone, once."""
        place = np.zeros(len(self.h), int)
        place[rows] = np.arange(len(rows))
        return replace(
            self,
            G=self.G[rows],
            h=self.h[rows],
            lower=self.lower[rows],
            upper=self.upper[rows],
            ridge=self.ridge[rows],
            family=self.family[rows],
            entry=self.entry[rows],
            cones=self.cones.renumbered(place),
        )

    def voided(self, chosen: Array) -> "Rows":
        """The rows with those of a mask turned into 0 ≤ 1."""
        return replace(
            self,
            G=sparse.rescaled(self.G, 1.0 - chosen),
            h=np.where(chosen, -1.0, self.h),
            lower=np.where(chosen, 0.0, self.lower),
            upper=np.where(chosen, np.inf, self.upper),
            ridge=np.where(chosen, 0.0, self.ridge),
        )

    def named_rows(self, weights: Array) -> list[tuple[Source, Array]]:
        """The user's terms and constraints that carry the weights, the heaviest first, each with its entries."""
        return _carriers([part.source for part in self.parts], self.family, self.entry, weights)

    def named_columns(self, weights: Array) -> list[tuple[Source, Array]]:
        """The same for weights on the columns."""
        return _carriers([each.source for each in self.blocks], self.block, self.place, weights)


def _carriers(sources: list[Source], owner: Array, entry: Array, weights: Array) -> list[tuple[Source, Array]]:
    weights = np.abs(weights)
    carried = np.flatnonzero(weights > 1e-6 * weights.max(initial=0.0))
    found: dict[int, tuple[Source, list[int]]] = {}
    for at in carried[np.argsort(-weights[carried], kind="stable")]:
        source = sources[owner[at]]
        found.setdefault(id(source), (source, []))[1].append(entry[at])
    return [(source, np.array(list(dict.fromkeys(entries)))) for source, entries in found.values()]


class Canonical:
    """cvxpy's data for some constraints: ℓ = Gz + h, with −ℓ in the zero, non-negative and curved cones in turn."""

    def __init__(self, constraints: list[cp.Constraint]) -> None:
        # A variable of its own keeps cvxpy from solving a problem of constants on the spot.
        anchor = cp.Variable()
        try:
            # cvxpy's default backend needs quadratic memory for a maximum along an axis.
            data, self._chain, self._inverse = cp.Problem(cp.Minimize(anchor), constraints).get_problem_data(
                cp.CLARABEL, ignore_dpp=True, canon_backend=cp.SCIPY_CANON_BACKEND, solver_opts={}
            )
        except (cp.error.SolverError, cp.error.DCPError, ValueError, NotImplementedError) as error:
            raise InputError(f"cvxpy cannot use {shown(constraints[0])} or a term beside it: {error}") from error
        program = data[cp.settings.PARAM_PROB]
        self.G, self.h = sp.csr_array(data["A"]), -data["b"]
        self.G.eliminate_zeros()
        self.dims: Dimensions = data["dims"]
        self.zero, self.linear = data["dims"].zero, data["dims"].zero + data["dims"].nonneg
        self.variables = [(each, program.var_id_to_col[each.id]) for each in program.variables if each.id != anchor.id]
        starts = np.cumsum([0, *(each.size for each in program.constraints)])
        self.first_row = {each.id: int(start) for each, start in zip(program.constraints, starts)}

    def dual_value(self, constraint: cp.Constraint, multipliers: Array) -> Array | list[Array]:
        """A cone constraint's multipliers, shaped as cvxpy shapes them."""
        answer = SimpleNamespace(x=np.zeros(self.G.shape[1]), z=multipliers, status="Solved")
        vars(answer).update(obj_val=0.0, solve_time=0.0, iterations=0)
        constraint.save_dual_value(self._chain.invert(answer, self._inverse).dual_vars[constraint.id])
        return constraint.dual_value


class Extractor:
    """Makes the `Rows` of a statement. Only parts that hold Parameters are canonicalised more than once.

    With `dualised`, the cones are those of the rows' multipliers, and quadratic forms are written as squares.
    """

    def __init__(self, statement: Statement, dualised: bool) -> None:
        self.statement, self.dualised = statement, dualised
        self.parts = [*statement.parts, Part("inequality", statement.objective, statement.objective)]
        """The statement's parts, and last its objective."""
        self.posed = [part.expression if part.kind == "cone" else part.expression <= 0 for part in self.parts]
        varies = [bool(each.parameters()) for each in self.posed]
        affine = [at for at, part in enumerate(self.parts) if part.kind != "cone" and part.expression.size]
        batches = [[at for at in affine if varies[at] == wanted] for wanted in (False, True)]
        batches += [[at] for at, part in enumerate(self.parts) if part.kind == "cone"]
        self.batches = [batch for batch in batches if batch]
        self._steady = {
            batch[0]: Canonical([self.posed[at] for at in batch]) for batch in self.batches if not varies[batch[0]]
        }

    def at(self, values: Mapping[int, Array]) -> "Extraction":
        """The rows at these values of the Parameters, by their ids."""
        canonical = [
            self._steady.get(batch[0]) or Canonical([at_values(self.posed[at], values) for at in batch])
            for batch in self.batches
        ]
        rows = self._assemble(canonical)
        cones = {batch[0]: each for batch, each in zip(self.batches, canonical) if self.parts[batch[0]].kind == "cone"}
        return Extraction(self._priced(_without_objective(rows), values), cones)

    def _assemble(self, canonical: list[Canonical]) -> Rows:
        """All the rows as constraints, in the order of their parts."""
        blocks = list(self.statement.unknowns.values())
        starts = np.cumsum([0, *(each.variable.size for each in blocks)]).tolist()
        start_of, width = {each.variable.id: start for each, start in zip(blocks, starts)}, starts[-1]
        parts, cones, height = list(self.parts), Cones(), 0
        matrices, families, entries, lowers = [], [], [], []
        for batch, each in zip(self.batches, canonical):
            source, count, column = self.parts[batch[0]].source, len(each.h), np.zeros(each.G.shape[1], int)
            for variable, first in each.variables:
                if variable.id not in start_of:  # one of cvxpy's own
                    blocks.append(Unknown(variable, source))
                    start_of[variable.id], width = width, width + variable.size
                column[first : first + variable.size] = start_of[variable.id] + np.arange(variable.size)
            matrices.append(sp.csr_array((each.G.data, column[each.G.indices], each.G.indptr), (count, width)))
            family, entry = np.full(count, batch[0]), np.arange(count)
            lower = np.where((entry < each.zero) | (entry >= each.linear), -np.inf, 0.0)
            if self.parts[batch[0]].kind != "cone":
                family[:] = len(parts)  # rows that cvxpy adds, as for a cumulative sum
                parts.append(Part("equality", source, self.statement.objective))
                for at in batch:
                    own = each.first_row[self.posed[at].id] + np.arange(self.posed[at].size)
                    family[own], entry[own] = at, np.arange(len(own))
                    lower[own] = 0.0 if self.parts[at].kind == "inequality" else -np.inf
            cones += Cones.from_dims(each.dims, height + np.arange(each.linear, count), self.dualised)
            height += count
            families.append(family), entries.append(entry), lowers.append(lower)  # type: ignore[func-returns-value]
        sizes = [each.variable.size for each in blocks]
        block, family = np.repeat(np.arange(len(blocks)), sizes), np.concatenate(families)
        rows = Rows(
            G=sparse.stack(matrices, width),
            h=np.concatenate([each.h for each in canonical]),
            lower=np.concatenate(lowers),
            upper=np.full(height, np.inf),
            ridge=np.zeros(height),
            family=family,
            entry=np.concatenate(entries),
            parts=parts,
            cost=np.zeros(width),
            constant=0.0,
            block=block,
            place=np.arange(width) - np.cumsum([0, *sizes])[block],
            blocks=blocks,
            cones=cones,
            forms=[],
        )
        return _finite(rows.taken(np.argsort(family, kind="stable")), len(self.parts) - 1)

    def _priced(self, rows: Rows, values: Mapping[int, Array]) -> Rows:
        """The rows with the ridges and boxes that the objective's prices give to squares and Huber losses."""
        cost, lower, upper, ridge = rows.cost.copy(), rows.lower.copy(), rows.upper.copy(), rows.ridge.copy()
        block_of = {each.variable.id: at for at, each in enumerate(rows.blocks)}
        whole: list[tuple[Array, Array | sp.csr_array]] = []
        for at, part in enumerate(rows.parts):
            if part.price is None:
                continue
            own, columns = _run(rows.family, at), _run(rows.block, block_of[part.price.id])
            price, cost[columns] = rows.cost[columns], 0
            data = np.inf if part.data is None else at_values(part.data, values).value
            if part.kind == "quadratic":
                P = sp.csr_array(data) if sp.issparse(data) else np.atleast_2d(data)
                if (P != 0).sum() > np.count_nonzero(P.diagonal()):
                    whole.append((own, price[0] * (P + P.T)))
                price, data = price * P.diagonal(), np.inf
            if not (price >= 0).all():
                raise InputError(f"{shown(part.source)} has a negative weight, which makes it concave.")
            counts = price > 1e-150  # a smaller price would overflow as a ridge
            ridge[own] = 0.5 / np.where(counts, price, np.inf)
            upper[own] = np.where(counts, 2 * np.where(counts, price, 1) * data, 0.0)
            lower[own] = 0.0 - upper[own]
        rows = replace(rows, cost=cost, lower=lower, upper=upper, ridge=ridge)
        for own, P in whole:
            rows = _as_squares(rows, own, P) if self.dualised else _as_form(rows, own, P)
        return rows


def _run(ascending: Array, value: int) -> Array:
    """The places at which a sorted array holds a value."""
    return np.arange(*ascending.searchsorted([value, value + 1]))


def _finite(rows: Rows, objective: int) -> Rows:
    """The rows with infinite bounds emptied, since those always hold. Any other number must be finite."""
    rows = rows.voided((rows.h == -np.inf) & rows.is_inequality & (rows.family != objective))
    if len(bad := np.flatnonzero(~np.isfinite(rows.h + abs(rows.G).sum(axis=1)))):
        raise InputError(
            f"{shown(rows.parts[rows.family[bad[0]]].source)} holds NaN or infinity at entry {rows.entry[bad[0]]}; "
            "give it a finite number. For an infinite weight, state the term as a constraint."
        )
    return rows


def _without_objective(rows: Rows) -> Rows:
    """The objective was canonicalised as the last inequality."""
    family = max(at for at, part in enumerate(rows.parts) if part.kind == "inequality")
    (row,) = _run(rows.family, family)
    rest = rows.taken(np.flatnonzero(rows.family != family))
    return replace(rest, cost=rows.G[[row]].toarray()[0], constant=float(rows.h[row]))


def _as_form(rows: Rows, own: Array, P: Array | sp.csr_array) -> Rows:
    """Move the rows of ½ ℓᵀPℓ into a `Form`."""
    lower, upper = rows.lower.copy(), rows.upper.copy()
    lower[own] = upper[own] = 0
    return replace(rows, lower=lower, upper=upper, forms=[*rows.forms, Form(rows.G[own], rows.h[own], P)])


def _as_squares(rows: Rows, own: Array, P: Array | sp.csr_array) -> Rows:
    """Write ½ ℓᵀPℓ as ½ ‖Rℓ‖², with RᵀR = P."""
    eigenvalues, vectors = np.linalg.eigh(P if isinstance(P, np.ndarray) else P.toarray())
    if eigenvalues[0] < -1e-8 * eigenvalues[-1]:
        source = rows.parts[rows.family[own[0]]].source
        raise InputError(
            f"The matrix of {shown(source)} has an eigenvalue of {eigenvalues[0] / 2:.3g}; it must be PSD."
        )
    counts = eigenvalues > 1e-14 * eigenvalues[-1]
    R = (vectors * np.sqrt(eigenvalues * counts)).T
    h, lower, upper, ridge = rows.h.copy(), rows.lower.copy(), rows.upper.copy(), rows.ridge.copy()
    h[own], ridge[own] = R @ h[own], 1.0
    lower[own], upper[own] = np.where(counts, -np.inf, 0.0), np.where(counts, np.inf, 0.0)
    G = sp.vstack([rows.G[: own[0]], sp.csr_array(R) @ rows.G[own], rows.G[own[-1] + 1 :]], format="csr")
    return replace(rows, G=G, h=h, lower=lower, upper=upper, ridge=ridge)


@dataclass(frozen=True, eq=False)
class Extraction:
    """The rows, and cvxpy's data for each part that is a cone constraint."""

    rows: Rows
    canonical: dict[int, Canonical]

    def answers(self, z: Array, multipliers: Array) -> dict[int, Array]:
        """The value of each of the user's variables, and the multipliers of each constraint, by their cvxpy ids."""
        rows, found = self.rows, dict[int, Array]()
        for at, each in enumerate(rows.blocks):
            if isinstance(each.source, cp.Variable):
                found[each.source.id] = z[_run(rows.block, at)].reshape(each.source.shape, order="F")[()]
        for at, part in enumerate(rows.parts):
            constraint, own = part.source, multipliers[_run(rows.family, at)]
            if not isinstance(constraint, cp.Constraint):
                continue
            if part.kind == "cone":
                found[constraint.id] = self.canonical[at].dual_value(part.expression, own)  # type: ignore[assignment]
            else:  # each piece of a convex constraint carries a share of its multiplier
                share = own.sum() if constraint.shape == () else own.reshape(constraint.shape, order="F")
                found[constraint.id] = found.get(constraint.id, 0.0) + share
        return found
