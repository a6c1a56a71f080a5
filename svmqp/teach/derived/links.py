"""Writes a sparse matrix in index notation, as briefly as its pattern allows.

A diagonal becomes gᵢθᵢ, one entry in each row gᵢθ[pᵢ], and only a matrix with no such pattern Σⱼ Aᵢⱼθⱼ.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..document import when
from .legend import Legend, Multiple

Entry = Callable[[str], str]
"""Writes an entry of a vector, given its index: "ᵢ", "[pᵢ]", or nothing for a vector of one entry."""


class Term(NamedTuple):
    """`scale` times a product of symbols."""

    scale: float
    text: str
    has_multiplier: bool = False
    """In a stationarity condition, such terms go on the left."""

    def times(self, scale: float) -> "Term":
        return self._replace(scale=self.scale * scale)


def product(*factors: str) -> str:
    """The factors side by side, with a space wherever two would otherwise run together."""
    text = ""
    for factor in filter(None, factors):
        text += when(text and text[-1] not in "ᵢⱼ)]" or text.endswith(("Σᵢ", "Σⱼ")), " ") + factor
    return text


@dataclass(frozen=True)
class Link:
    """A matrix from a vector θ, whose index is j, to rows, whose index is i.

    It is the `coefficient` along its diagonal or, if it is one row or one column, along that. With `picks`, row i has
    its coefficient in column picksᵢ. If it is `dense`, the coefficient's symbol is the matrix's own.
    """

    coefficient: Multiple
    one_row: bool
    one_column: bool
    picks: str = ""
    dense: bool = False

    def forward(self, entry: Entry, weight: str = "") -> Term:
        """Row i of the matrix times θ, and times a `weight` if one is given."""
        scale, g = self.coefficient.scale, self.coefficient
        if self.dense:
            return Term(scale, product("Σⱼ", weight, g.at("ᵢⱼ"), entry("ⱼ")))
        if self.one_column:
            return Term(scale, product(weight, g.at("ᵢ"), entry("")))
        if self.one_row:
            return Term(scale, product(weight, "Σᵢ", g.at("ᵢ"), entry("ᵢ")))
        return Term(scale, product(weight, g.at("ᵢ"), entry(f"[{self.picks}ᵢ]" if self.picks else "ᵢ")))

    def weighted_sum(self, entry: Entry, multiplier: str) -> Term:
        """The sum over the rows of each one's multiplier times `forward`."""
        term = self.forward(entry, multiplier + when(not self.one_row, "ᵢ"))
        return Term(term.scale, product(when(not self.one_row, "Σᵢ"), term.text))

    @property
    def sums_backward(self) -> bool:
        """Whether `backward` needs i for a sum, so that θ's own index must be j."""
        return self.dense or bool(self.picks)

    def backward(self, multiplier: str, index: str) -> Term:
        """Entry `index` of the transposed matrix times the rows' multipliers."""
        scale, g = self.coefficient.scale, self.coefficient
        if self.one_row:
            return Term(scale, product(multiplier, g.at(index)), bool(multiplier))
        if self.dense:
            return Term(scale, product("Σᵢ", f"{multiplier}ᵢ", g.at("ᵢⱼ")), True)
        if self.picks or self.one_column:
            chosen = when(self.picks, f"[{self.picks}ᵢ = j]")
            return Term(scale, product("Σᵢ", chosen, f"{multiplier}ᵢ", g.at("ᵢ")), True)
        return Term(scale, product(multiplier + index, g.at(index)), True)


def links_of(matrix: sp.csr_array, legend: Legend) -> list[Link]:
    """Links that add up to the matrix. Rows that each hold a difference, as ranked pairs do, make two."""
    matrix = sp.csr_array(matrix, copy=True)
    matrix.eliminate_zeros()
    height, width = matrix.shape
    if not matrix.nnz:
        return []
    if height == 1 or width == 1:
        return [Link(legend.vector(matrix.toarray().ravel()), height == 1, width == 1)]
    if np.diff(matrix.indptr).max() == 1:
        return [_picking(matrix, legend)]
    halves = [sp.csr_array(matrix.multiply(side)) for side in (matrix > 0, matrix < 0)]
    if all(np.diff(half.indptr).max() == 1 for half in halves):
        return [_picking(half, legend) for half in halves]
    return [Link(legend.matrix(matrix), False, False, dense=True)]


def _picking(matrix: sp.csr_array, legend: Legend) -> Link:
    """The link of a matrix with at most one entry in each row."""
    height, width = matrix.shape
    rows, values, columns = np.flatnonzero(np.diff(matrix.indptr)), np.zeros(height), np.zeros(height, int)
    values[rows], columns[rows] = matrix.data, matrix.indices
    is_diagonal = height == width and np.array_equal(rows, matrix.indices)
    return Link(legend.vector(values), False, False, "" if is_diagonal else legend.indices(columns))
