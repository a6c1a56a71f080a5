"""The dual that is solved, after substitution has removed what it can, in the symbols of the Lagrangian."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ...problem.program import Program
from ..document import Block, Formulas, programme, say, when
from ..numerals import summed
from .layout import Affine, Layout, Unknown
from .links import Term, product
from .names import Role
from .primal import box, equation, listed, signed, source_of, squared, total

Array = np.ndarray

_RULES = {
    "split": "The two constraints that share an entry of {} cannot both bind, so each gets a slack of its own.",
    "implied": "The lower bound on {} follows from its cost, and is dropped.",
    "fixed": "Stationarity in {} fixes a multiplier.",
    "substituted": "Stationarity in {} gives one multiplier in terms of another, which takes on its bounds and cost.",
    "merged": "Stationarity in {} ties two multipliers that weigh the same values. From here on, the symbol of the "
    "one that remains means their joint weight.",
    "pivoted": "Stationarity in {} gives a multiplier that has no bounds in terms of the others.",
}


@dataclass(frozen=True, eq=False)
class Multipliers:
    """The dual's `variables` that share a symbol. The objective's slope in them is `slope`, plus their own ridge."""

    symbol: str
    variables: Array
    entries: Array
    """The number of each within the term or constraint that it comes from."""
    origin: str
    """That term or constraint, as prose."""
    slope: Affine
    in_cone: bool

    @property
    def entry(self) -> str:
        return self.symbol + when(len(self.variables) > 1, "ᵢ")


class ReducedDual:
    """`program` in symbols. Its equalities' multipliers are the primal's unknowns, so a slope is affine in those."""

    def __init__(self, layout: Layout, program: Program) -> None:
        self.layout, self.program, self.legend, self.derivation = layout, program, layout.legend, layout.derivation
        self.norm_bounds: dict[Role, str] = {}
        """For a function whose norm is not just squared in the cost, the multiplier that bounds its coefficients."""
        self._gathers = dict(self._equalities())
        self.blocks = list(self._blocks())

    def _equalities(self) -> Iterator[tuple[Unknown, sp.csr_array]]:
        """Each unknown that still has equalities, and the matrix from those to its entries."""
        columns, rows = self.derivation.equality_columns, self.derivation.rows
        written_out = [each.w.equalities for each in self.derivation.outputs if each.w is not None]
        twins = np.setdiff1d(
            columns[columns >= len(self.layout.rows.cost)], [columns[h] for each in written_out for h in each]
        )
        extra = (
            [Unknown(self.legend.fresh("ξζτψ"), twins, [rows.blocks[rows.block[twins[0]]].source])]
            if len(twins)
            else []
        )
        for unknown in self.layout.unknowns + extra:
            if len(own := np.flatnonzero(np.isin(columns, unknown.columns))):
                places, shape = (
                    unknown.columns.searchsorted(columns[own]),
                    (len(self.program.totals), len(unknown.columns)),
                )
                yield unknown, sp.csr_array((np.ones(len(own)), (own, places)), shape)

    def _blocks(self) -> Iterator[Multipliers]:
        layout, rows, alpha_rows = self.layout, self.derivation.rows, self.derivation.alpha_rows
        stated, width = layout.rows, rows.entry.max(initial=0) + layout.rows.entry.max(initial=0) + 1
        key, entries = (rows.family * width + rows.entry)[alpha_rows], rows.entry[alpha_rows]
        for family in layout.families:
            own = np.flatnonzero(np.isin(key, stated.family[family.rows] * width + stated.entry[family.rows]))
            if len(own):
                yield self._block(family.multiplier, own, entries[own], source_of(family, layout))
        for role in layout.roles:
            # w is written out for the solver, under a cone. That cone's first multiplier is all that a reader needs.
            parts = [
                at
                for at, part in enumerate(rows.parts)
                if at >= len(stated.parts) and part.source is role.use.function.length
            ]
            if len(own := np.flatnonzero(np.isin(rows.family[alpha_rows], parts) & (entries == 0))):
                self.norm_bounds[role] = self.legend.fresh("λ")
                yield self._block(self.norm_bounds[role], own, entries[own], f"$‖{role.w}‖$")
        if len(own := np.arange(len(alpha_rows), self.program.size)) and len(alpha_rows):
            yield self._block(
                self.legend.fresh("ηχμ"), own, own - own[0], "the constraints that were added to the dual"
            )

    def _block(self, symbol: str, variables: Array, entries: Array, origin: str) -> Multipliers:
        program = self.program
        on_points = {role: term.weights[variables] for role, term in zip(self.layout.roles, program.functions)}
        on_unknowns = {
            each: sp.csr_array(self._transposed[variables] @ gather) for each, gather in self._gathers.items()
        }
        slope = self.layout.affine(on_points, on_unknowns, program.linear[variables])
        return Multipliers(symbol, variables, entries, origin, slope, bool(program.in_cone[variables].any()))

    @cached_property
    def _transposed(self) -> sp.csr_array:
        return sp.csr_array(self.program.equalities.T)

    def combination(self, role: Role) -> str:
        """The sum of φ that is λw."""
        terms = [term for block in self.blocks for term in block.slope.pull_on(role, block.symbol)]
        offset = self.program.functions[self.layout.roles.index(role)].offset
        fixed = self.layout.affine({role: sp.csr_array(offset[None])}, {}, np.zeros(1))
        return total([*terms, *fixed.pull_on(role, "")])

    def slope(self, block: Multipliers) -> str:
        """The objective's slope in an entry of the block, with the equalities' multipliers included."""
        ridge = self.legend.vector(self.program.ridge[block.variables])
        return total([*block.slope.terms(), Term(ridge.scale, product(ridge.at("ᵢ"), block.entry))])

    def statement(self) -> Formulas:
        layout, program = self.layout, self.program
        cost = [Term(0.5 / layout.penalties[role], f"‖{self.combination(role)}‖²") for role in layout.roles]
        for block in self.blocks:
            over = when(len(block.variables) > 1, "Σᵢ")
            cost += [Term(term.scale, product(over, term.text, block.entry)) for term in block.slope.constant]
            cost.append(layout.weighted(program.ridge[block.variables] / 2, squared(block.entry)))
        constraints = [self._equality(unknown) for unknown in self._gathers]
        constraints += [f"‖{self.combination(role)}‖ ≤ {bound}" for role, bound in self.norm_bounds.items()]
        for block in self.blocks:
            if block.in_cone and block.symbol not in self.norm_bounds.values():
                constraints.append(f"{block.entry}  lies in its dual cone")
            elif bounds := box(
                block.entry, program.lower[block.variables], program.upper[block.variables], self.legend
            ):
                constraints.append(bounds)
        reach = np.nan_to_num(np.abs([program.lower, program.upper]), posinf=0).max(axis=0)
        if abs(program.constant) > 1e-13 * reach @ np.abs(program.linear):  # substitution may leave some rounding
            cost.append(Term(program.constant, ""))
        return programme(summed(signed(cost)), constraints)

    def _equality(self, unknown: Unknown) -> str:
        links = [
            (link, block.symbol) for block in self.blocks for each, link in block.slope.unknowns if each is unknown
        ]
        index = when(len(unknown.columns) > 1, "ⱼ" if any(link.sums_backward for link, _ in links) else "ᵢ")
        totals = self.legend.vector(self.program.totals @ self._gathers[unknown])
        return equation(
            [*(link.backward(symbol, index) for link, symbol in links), Term(-totals.scale, totals.at(index))]
        )

    def steps(self) -> Iterator[Block]:
        """What substitution did, the dual, and where its variables are in `alpha`."""
        touched: dict[str, dict[str, None]] = {}
        for note in self.derivation.notes:
            for unknown in self.layout.unknowns:
                if any(note.block.source is source for source in unknown.sources):
                    touched.setdefault(note.rule, {})[unknown.symbol] = None
        done = [_RULES[rule].format(listed(symbols)) for rule, symbols in touched.items()]
        yield say(
            "What remains of $L$ is to be maximised over the multipliers, so svmqp minimises its negative. The other "
            "stationarity conditions become its equalities. " + " ".join(done)
        )
        yield self.statement()
        if not self.blocks:
            yield say("No multiplier is left to choose, so the optimum has a closed form.")
            return
        sizes = {family.multiplier: len(family.rows) for family in self.layout.families}
        places = [
            when(len(block.variables) < sizes.get(block.symbol, 0), "what remains of ")
            + f"${block.symbol}$ is {_where(block.variables)}"
            for block in self.blocks
        ]
        yield say(
            "Expanding a norm leaves only the kernel values $k(x, z) = φ(x)·φ(z)$. In the dual's variable, "
            + ", ".join(places)
            + "."
        )


def _where(variables: Array) -> str:
    first, last = int(variables[0]), int(variables[-1])
    if last - first + 1 > len(variables):
        return f"{len(variables):,} of the entries from alpha[{first}] to alpha[{last}]"
    return f"alpha[{first}:{last + 1}]" if last > first else f"alpha[{first}]"
