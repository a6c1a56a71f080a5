"""Rewrites a primal's slack variables so that each one's stationarity is an equality of two multipliers.

Substitution then turns those equalities into bounds and ridges. A slack here is a variable that some inequalities
push up, and that otherwise has only a lower bound and a cost of its own. Four rules apply:

- Two inequalities that are exact opposites become one equality, since their multipliers could grow together.
- Of several bounds on one side of a variable, only the tightest stays.
- A slack shared by two inequalities that cannot both bind, as in the ε-tube, becomes one slack for each.
- A lower bound goes if the slack's cost is no less below it, as in the squared hinge.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from . import sparse
from .rows import Rows

Array = np.ndarray


class Bounds(NamedTuple):
    """For each column, the row of its tightest bound on one side, or −1, and that bound."""

    row: Array
    value: Array


class Shared(NamedTuple):
    """The slack in each `column` serves the rows `first` and `second`, which cannot both bind.

    That is because first + weight × second is at most 0, given the bounds of the other variables in it, `involved`.
    """

    column: Array
    first: Array
    second: Array
    weight: Array
    involved: Array


class Slacks:
    """`rows` is the `stated` primal after the rules. Only the columns marked `plain` are touched."""

    def __init__(self, stated: Rows, plain: Array) -> None:
        self._opposite, stated = _with_equalities(stated)
        G, self.stated = stated.G, stated
        column, self._entry = sparse.first_entries(G)
        self._column, width = column, G.shape[1]
        own = (np.diff(G.indptr) == 1) & plain[column]
        bounding, self._costing = own & stated.is_inequality, own & (stated.ridge > 0)
        self._floor, self._ceiling = self._tightest(bounding, -1), self._tightest(bounding, 1)
        is_floor, is_ceiling = (np.isin(np.arange(len(own)), each.row) for each in (self._floor, self._ceiling))
        idle = (bounding & ~is_floor & ~is_ceiling) | (
            (np.diff(G.indptr) == 0) & stated.is_inequality & (stated.h <= 0)
        )

        row = sparse.row_of_entries(G)
        pushes = (~own & stated.is_inequality)[row] & (G.data < 0)
        foreign = ~pushes & ~(idle | is_floor | self._costing)[row]
        is_slack = plain & (np.bincount(G.indices, foreign, width) == 0)
        has_floor, has_cost = self._floor.row >= 0, np.bincount(column, self._costing, width) > 0
        self._least = np.where(has_floor, self._floor.value, 0.0)
        self._at_least, slope, cost_at_least = self._own_costs()
        rises = np.where(has_floor, slope >= 0, has_cost & (slope == 0))

        links = sparse.matrix(G.data[pushes], G.indices[pushes], row[pushes], (width, len(own)))
        self.shared = self._exclusive(links, np.flatnonzero(is_slack & rises & (np.diff(links.indptr) == 2)))
        self.implied = np.flatnonzero(is_slack & has_floor & has_cost & (slope <= 0))
        idle[self._floor.row[self.implied]] = True

        is_split = np.bincount(self.shared.column, minlength=width) > 0
        self._kept = np.flatnonzero(~idle)
        self._copied = np.flatnonzero(~idle & (is_floor | self._costing) & is_split[column])
        self.rows = self._split(stated.constant - float(cost_at_least[is_split].sum()))

    def _tightest(self, bounding: Array, side: int) -> Bounds:
        rows = np.flatnonzero(bounding & (side * self._entry > 0))
        limits = -self.stated.h[rows] / self._entry[rows]
        order = np.argsort(side * limits, kind="stable")
        columns, first = np.unique(self._column[rows[order]], return_index=True)
        width = self.stated.G.shape[1]
        bounds = Bounds(np.full(width, -1), np.full(width, side * np.inf))
        bounds.row[columns], bounds.value[columns] = rows[order[first]], limits[order[first]]
        return bounds

    def _own_costs(self) -> tuple[Array, Array, Array]:
        """With each variable at its least value: the cost rows' multipliers, and its cost's slope and value."""
        rows, width = self.stated, len(self._least)
        value = self._entry * self._least[self._column] + rows.h
        u = np.clip(value / np.where(self._costing, rows.ridge, np.inf), rows.lower, rows.upper) * self._costing
        slope = rows.cost + np.bincount(self._column, self._entry * u, width)
        return u, slope, rows.cost * self._least + np.bincount(self._column, u * (value - rows.ridge * u / 2), width)

    def _exclusive(self, links: sp.csr_array, columns: Array) -> Shared:
        """Those of the slacks whose two rows cannot both exceed 0 while the slack is at its least value."""
        G, count, at = self.stated.G, len(columns), np.arange(len(columns))
        if not count:
            return Shared(at, at, at, np.zeros(0), at)
        first, second = (links.indices[links.indptr[columns] + which] for which in (0, 1))
        itself = sparse.matrix(1.0, at, columns, (count, G.shape[1]))
        rests = [sp.csr_array(G[rows] - G[rows].multiply(itself)) for rows in (first, second)]
        # The weight must cancel the variables that have no bounds, such as the values of f.
        unbounded = 1.0 * ((self._floor.row < 0) & (self._ceiling.row < 0))
        sizes = [abs(rest) @ unbounded for rest in rests]
        weight = np.divide(sizes[0], sizes[1], out=np.ones(count), where=(sizes[0] > 0) & (sizes[1] > 0))
        combined = sparse.product(
            sp.hstack([sp.eye_array(count), sp.diags_array(weight)], format="csr"), sparse.stack(rests, G.shape[1])
        )
        ends = np.where(combined.data > 0, self._ceiling.value[combined.indices], self._floor.value[combined.indices])
        offsets = [
            self.stated.h[rows] + links.data[links.indptr[columns] + which] * self._least[columns]
            for which, rows in enumerate((first, second))
        ]
        most = np.bincount(sparse.row_of_entries(combined), combined.data * ends, count)
        exclusive = most + offsets[0] + weight * offsets[1] <= sparse.ROUNDING * np.abs(offsets[0])
        involved = np.unique(combined[np.flatnonzero(exclusive)].indices)
        return Shared(columns[exclusive], first[exclusive], second[exclusive], weight[exclusive], involved)

    def _split(self, constant: float) -> Rows:
        """The rows that stay, then copies of the shared slacks' own rows for their twins."""
        stated, shared = self.stated, self.shared
        rows, width = stated.taken(np.concatenate([self._kept, self._copied])), stated.G.shape[1]
        twin, second = np.full(width, -1), np.full(width, -1)
        twin[shared.column], second[shared.column] = width + np.arange(len(shared.column)), shared.second
        row, column = sparse.row_of_entries(rows.G), rows.G.indices
        moves = (row >= len(self._kept)) | (np.concatenate([self._kept, self._copied])[row] == second[column])
        shape = len(rows.h), width + len(shared.column)
        every = np.concatenate([np.arange(width), shared.column])
        return replace(
            rows,
            G=sparse.matrix(rows.G.data, row, np.where(moves, twin[column], column), shape),
            cost=stated.cost[every],
            constant=constant,
            block=stated.block[every],
            place=stated.place[every],
        )

    def restore(self, z: Array, u: Array) -> tuple[Array, Array]:
        """The variables and the multipliers of the stated rows, from those of `rows`."""
        stated, shared, width = self.stated, self.shared, self.stated.G.shape[1]
        floor = np.full(width, -np.inf)
        floor[self.implied] = self._least[self.implied]
        values = np.maximum(z[:width], floor)
        values[shared.column] += np.maximum(z[width:], floor[shared.column]) - self._least[shared.column]
        multipliers = np.zeros(len(stated.h))
        multipliers[self._kept] = u[: len(self._kept)]
        multipliers[self._copied] += u[len(self._kept) :] - self._at_least[self._copied]
        # Both rows can bind in a tube of no width. Their multipliers may then overlap, which changes nothing.
        overlap = np.minimum(multipliers[shared.first], multipliers[shared.second] / shared.weight)
        multipliers[shared.first] -= overlap
        multipliers[shared.second] -= shared.weight * overlap
        touched = np.concatenate([shared.column, shared.involved if overlap.any() else shared.involved[:0]])
        for bounds in self._floor, self._ceiling:  # the bounds' multipliers restore stationarity
            miss, columns = stated.cost + multipliers @ stated.G, touched[bounds.row[touched] >= 0]
            rows = bounds.row[columns]
            multipliers[rows] = np.maximum(multipliers[rows] - miss[columns] / self._entry[rows], 0)
        first, second = self._opposite
        multipliers[first], multipliers[second] = np.maximum(multipliers[first], 0), np.maximum(-multipliers[first], 0)
        return values, multipliers


def _with_equalities(rows: Rows) -> tuple[Array, Rows]:
    """The pairs of opposite inequalities, one in each column, and the rows with an equality in place of each pair."""
    keys = rows.G @ np.cos(np.arange(rows.G.shape[1]) + 0.5) + np.e * rows.h
    rising, falling = (np.flatnonzero(rows.is_inequality & (sign * keys > 0)) for sign in (1, -1))
    _, first, second = np.intersect1d(keys[rising], -keys[falling], return_indices=True)
    pairs = np.sort([rising[first], falling[second]], axis=0)
    if not pairs.size:
        return pairs, rows
    pairs = pairs[:, (sparse.largest(rows.G[pairs[0]] + rows.G[pairs[1]]) == 0) & (rows.h[pairs].sum(axis=0) == 0)]
    rows = rows.voided(np.bincount(pairs[1], minlength=len(keys)) > 0)
    rows.lower[pairs[0]] = -np.inf
    return pairs, rows
