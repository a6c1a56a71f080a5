"""The whole derivation of a derived dual, in the order in which it is read."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ...problem.formulation import Formulation
from ..document import Block, Heading, Table, Text, prose, say, when
from ..numerals import Numerals, decimal
from ..problem import LISTED, centring_steps, gram_steps
from .dual import ReducedDual
from .layout import Layout
from .legend import Datum
from .names import Names, is_nameless, is_users
from .primal import entrywise_steps, lagrangian_steps, stated_steps, stationarity_steps
from .spelling import spelled


class Derived:
    """A derived formulation in symbols. Letters are handed out as they are first needed, so order matters here."""

    def __init__(self, form: Formulation) -> None:
        assert form.derivation is not None
        self.form, self.primal, self.names = form, form.derivation.primal, Names(form.derivation)
        # The user's own arrays get their letters first, and the coefficients below are then multiples of those.
        self._objective = spelled(self.primal.objective, self.names)
        self._constraints = [spelled(each, self.names) for each in self.primal.constraints[:LISTED]]
        self.layout = Layout(form.derivation, self.names)

    @cached_property
    def dual(self) -> ReducedDual:
        return ReducedDual(self.layout, self.form.program)

    def problem_steps(self, write: Numerals) -> Iterator[Block]:
        """From the primal to the dual."""
        layout = self.layout
        yield from stated_steps(self._objective, self._constraints, len(self.primal.constraints), layout)
        yield from entrywise_steps(layout)
        yield from lagrangian_steps(layout)
        yield from stationarity_steps(layout)
        yield Heading("The dual")
        yield from self.dual.steps()
        grams = {id(each.space.gram): each.space.gram for each in self.form.outputs}
        for gram in list(grams.values())[:LISTED]:
            users = [role for role, each in zip(layout.roles, self.form.outputs) if each.space.gram is gram]
            yield Heading("The kernel" + when(len(grams) > 1, f" of {self.primal.names[users[0].use.function]}"))
            yield say(f"The Gram matrix $Kᵢⱼ = k(xᵢ, xⱼ)$ holds the kernel's values on {gram.n:,} points.")
            yield from centring_steps(gram)
            yield from gram_steps(gram, np.arange(gram.n), write)

    def symbol_steps(self) -> Iterator[Block]:
        """What each letter stands for. Ask for this last, when all of them are known."""
        names, rows = self.names, list[tuple[str, Text]]()
        for letter, points in names.points.items():
            rows.append((f"{letter.upper()}", prose(f"{points.shape[0]:,} points ${letter}ᵢ$, counted from 0")))
        for unknown in self.layout.unknowns:
            if is_users(variable := unknown.sources[0], names.roles):
                size = f"{len(unknown.columns):,} {'entries' if len(unknown.columns) > 1 else 'entry'}"
                which = (
                    f"{len(unknown.sources):,} of your variables together" if unknown.sources[1:] else "your variable"
                )
                own = when(len(unknown.sources) == 1 and is_nameless(variable), " @")
                rows.append((unknown.symbol, prose(f"{which}{own}, with {size}", variable.name())))
        for parameter in self.primal.statement.parameters:
            value = np.ravel(self.form.parameter_values[parameter.id], "F")
            shown = decimal(value[0]) if len(value) == 1 else Numerals(digits=4).vector(value)
            rows.append((names.parameter(parameter), prose(f"your parameter, now ${shown}$")))
        rows += [(datum.symbol, _described(datum)) for datum in names.legend.data]
        yield Heading("The symbols")
        yield say(
            "Your arrays have no names, so each gets a letter here. The entries of a matrix variable or term are "
            "counted column by column." + when(len(rows) > 4 * LISTED, " The table shows the first few.")
        )
        yield Table(
            [["symbol"], ["stands for"]], [[prose(f"${symbol}$"), words] for symbol, words in rows[: 4 * LISTED]]
        )


def _described(datum: Datum) -> Text:
    if not isinstance(datum.values, np.ndarray):
        return prose("a {:,} by {:,} matrix".format(*datum.values.shape))
    kind = "indices" if datum.kind == "indices" else "numbers"
    write = Numerals(digits=12 if datum.kind == "indices" else 4)
    return prose(f"{len(datum.values):,} {kind}, ${write.vector(datum.values)}$")
