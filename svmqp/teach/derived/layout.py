"""Groups a primal's columns into vectors of unknowns, and its rows into families that each get one multiplier."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from ...problem.derive import Derivation
from ...problem.function import Norm, Values
from ...problem.parse import Source
from ...problem.rows import Rows
from ..document import when
from ..notation import superscript
from .links import Link, Term, links_of, product
from .names import Names, Role, by_point_set, is_users

Array = np.ndarray
Kind = Literal["inequality", "equality", "square", "huber", "cone"]

_KINDS: tuple[Kind, ...] = ("inequality", "equality", "square", "huber", "cone")
_UNKNOWNS, _FAMILIES = 12, 16  # past which those of one kind are taken together, as a primal built in a loop needs


@dataclass(frozen=True, eq=False)
class Unknown:
    """A vector of the primal's variables, other than the functions' values. It stands for the `sources`."""

    symbol: str
    columns: Array
    sources: list[Source]

    def entry(self, index: str) -> str:
        return self.symbol + index


@dataclass(frozen=True, eq=False)
class Affine:
    """A vector that is affine in the primal's variables, as the links to each set of values and each unknown."""

    size: int
    values: list[tuple[Role, str, Link]]
    """Each function's w·φ at the point set of that symbol."""
    unknowns: list[tuple[Unknown, Link]]
    constant: list[Term]
    whole: set[Role]
    """The functions whose b goes with each of their values, so that they can be written as f(x)."""

    def terms(self) -> list[Term]:
        """Entry i as a sum."""
        terms = [link.forward(partial(self._value, role, points)) for role, points, link in self.values]
        intercepts = {role.b for role in self.whole}
        terms += [link.forward(each.entry) for each, link in self.unknowns if each.symbol not in intercepts]
        return terms + self.constant

    def _value(self, role: Role, points: str, index: str) -> str:
        return f"{role.name}({points}{index})" if role in self.whole else f"{role.w}·{role.phi}({points}{index})"

    def pull_on(self, role: Role, multiplier: str) -> list[Term]:
        """The slope in a function's w of the entries' sum, each times its multiplier."""
        return [
            link.weighted_sum(partial(_feature, role, points), multiplier)
            for each, points, link in self.values
            if each is role
        ]


def _feature(role: Role, points: str, index: str) -> str:
    return f"{role.phi}({points}{index})"


@dataclass(frozen=True, eq=False)
class Family:
    """Rows of one kind that come from the same `sources`, and share the symbol of their `multiplier`."""

    multiplier: str
    kind: Kind
    rows: Array
    sources: list[Source]
    affine: Affine

    @property
    def index(self) -> str:
        return when(len(self.rows) > 1, "ᵢ")


class Layout:
    """The primal as it was stated, in `rows`. `penalties` has each function's λ, in its cost λ‖w‖²/2."""

    def __init__(self, derivation: Derivation, names: Names) -> None:
        self.derivation, self.names, self.legend = derivation, names, names.legend
        self.rows, self.roles = derivation.extraction.rows, list(names.roles.values())
        functions = derivation.reduction.program.functions
        self.penalties = {role: term.penalty for role, term in zip(self.roles, functions)}
        # A norm that is only squared in the cost is written there, and needs no row and no multiplier.
        squared = [self.rows.columns(role.use.function.length) for role in self.roles if self.penalties[role] < np.inf]
        self._is_squared_norm = np.isin(np.arange(len(self.rows.cost)), squared)
        self.unknowns = list(self._unknowns())
        self.objective = self._of_columns(sp.csr_array(self.rows.cost[None]), np.array([self.rows.constant]))
        self.families = list(self._families())

    def _unknowns(self) -> Iterator[Unknown]:
        rows = self.rows
        matters = ((abs(rows.G).sum(axis=0) > 0) | (rows.cost != 0)) & ~self._is_squared_norm
        blocks = [
            at for at in np.unique(rows.block[matters]).tolist() if not isinstance(rows.blocks[at].source, Values)
        ]
        own = [at for at in blocks if is_users(rows.blocks[at].source, self.names.roles)]
        helpers = [at for at in blocks if not isinstance(rows.blocks[at].source, cp.Variable)]
        of_functions = sorted(set(blocks) - set(own) - set(helpers), key=lambda at: rows.blocks[at].source.id)
        groups = [[at] for at in of_functions]
        for kind in own, helpers:
            groups += [kind] if len(kind) > _UNKNOWNS else [[at] for at in kind]
        for group in groups:
            sources = [rows.blocks[at].source for at in group]
            if not isinstance(sources[0], cp.Variable):
                symbol = self.legend.fresh("ξζτψ")
            else:
                symbol = self.names.variable(sources[0]) if len(group) == 1 else self.legend.fresh("θρσω")
            yield Unknown(symbol, np.flatnonzero(np.isin(rows.block, group)), sources)

    def _families(self) -> Iterator[Family]:
        rows, kind = self.rows, _kinds(self.rows)
        shown = abs(rows.G) @ self._is_squared_norm == 0
        key = rows.family * len(_KINDS) + kind
        if len(np.unique(key[shown])) > _FAMILIES + 2 * len(self.roles):
            key = kind + len(_KINDS) * (abs(rows.G) @ self._is_value == 0)
        for each in np.unique(key[shown]):
            together = np.flatnonzero(shown & (key == each))
            parts = [rows.parts[at] for at in np.unique(rows.family[together]).tolist()]
            sources = list({id(part.source): part.source for part in parts}.values())
            letter = self.legend.fresh("αβγκν" if (abs(rows.G[together]) @ self._is_value).any() else "ηχμ")
            for number, own in self._by_function(together):
                symbol = letter + when(number, superscript(f"({number})"))
                yield Family(symbol, _KINDS[kind[own[0]]], own, sources, self._of_columns(rows.G[own], rows.h[own]))

    def _by_function(self, rows: Array) -> list[tuple[int, Array]]:
        """Rows that each weigh one of several functions, as a maximum over classes does, split by its number.

        Any other rows stay together, under the number 0.
        """
        G = abs(self.rows.G[rows])
        weighs = np.array([G[:, role.use.columns].sum(axis=1) > 0 for role in self.roles])
        if (weighs.sum(axis=0) != 1).any() or np.count_nonzero(weighs.any(axis=1)) == 1:
            return [(0, rows)]
        return [(number, rows[own]) for number, own in enumerate(weighs, 1) if own.any()]

    @cached_property
    def _is_value(self) -> Array:
        return np.array([isinstance(each.source, Values) for each in self.rows.blocks])[self.rows.block]

    def _of_columns(self, G: sp.csr_array, h: Array) -> Affine:
        """Gz + h, for the primal's columns z."""
        on_points = {}
        for role in self.roles:
            columns, places = role.use.columns, role.use.places
            placing = sp.csr_array((np.ones(len(places)), (columns, places)), (G.shape[1], places.max() + 1))
            on_points[role] = sp.csr_array(G @ placing)
        return self.affine(on_points, {each: G[:, each.columns] for each in self.unknowns}, h)

    def affine(
        self, on_points: dict[Role, sp.csr_array], on_unknowns: dict[Unknown, sp.csr_array], constant: Array
    ) -> Affine:
        """The sum of a matrix on each function's w·φ at all its points, a matrix on each unknown, and a constant."""
        values = [
            (role, points, link)
            for role, matrix in on_points.items()
            for points, part in by_point_set(matrix, role)
            for link in links_of(part, self.legend)
        ]
        whole = set()
        for role, matrix in on_points.items():
            on_b = sum(part.toarray()[:, 0] for each, part in on_unknowns.items() if each.symbol == role.b)
            balanced = np.abs(matrix.sum(axis=1) - on_b) <= 1e-12 * abs(matrix).sum(axis=1)
            if not role.use.function.has_intercept or balanced.all():
                whole.add(role)
        unknowns = [(each, link) for each, part in on_unknowns.items() for link in links_of(part, self.legend)]
        constants = [Term(each.scale, each.at("ᵢ")) for each in self.legend.shifted_vector(constant)]
        return Affine(len(constant), values, unknowns, [term for term in constants if term.scale], whole)

    def weighted(self, weights: Array, text: str) -> Term:
        """The sum over i of weightsᵢ times the text."""
        multiple = self.legend.vector(weights)
        return Term(multiple.scale, product(when(len(weights) > 1, "Σᵢ"), multiple.at("ᵢ"), text))

    def is_norm(self, unknown: Unknown) -> bool:
        return isinstance(unknown.sources[0], Norm)


def _kinds(rows: Rows) -> Array:
    """Each row's place in `_KINDS`. A square of no weight, whose multiplier is held at zero, goes with its part."""
    of_parts = {"square": "square", "quadratic": "square", "huber": "huber"}
    kind = np.array([_KINDS.index(of_parts.get(part.kind, "equality")) for part in rows.parts])[rows.family]
    kind[rows.is_inequality] = _KINDS.index("inequality")
    kind[rows.cones.variables] = _KINDS.index("cone")
    return kind
