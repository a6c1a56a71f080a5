"""The answer's own numbers: the edits' multipliers, α and the intercept."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..models.solution import Solution
from .document import Block, Heading, Table, columns, prose, say, show, when
from .numerals import Numerals, decimal, summed
from .problem import LISTED, numbers
from .source import Naming
from .standing import FREE, OUTSIDE, Standing
from .symbols import symbols_of

_RANK_TEST = 200  # variables, up to which asking whether α is unique costs no noticeable time


def edit_steps(solution: Solution) -> Iterator[Block]:
    if solution.formulation.edits is None:
        return
    from ..problem.wording import shown  # which loads cvxpy, as the edits have already

    rows = [(prose("penalty"), prose("@", shown(term)), prose("")) for term in solution.dual.penalties]
    for name, constraint in solution.dual.added.items():
        rows.append((prose("@", name), prose("@", shown(constraint)), prose(f"${_flat(solution.kkt.added[name])}$")))
    yield Heading("Your edits")
    yield say(
        "Penalties join the objective above, and constraints its feasible set. A constraint's multiplier is how "
        "fast the minimum falls as the constraint is loosened or, for an equality, as its right side grows."
    )
    yield Table([prose("name"), prose("edit"), prose("multiplier")], rows)
    yield say(
        "At the optimum the edits pull on each variable, as if $f(xᵢ)$ were larger by an amount $δᵢ$. So a free "
        "support vector need not lie on the margin, and the plain formula for the intercept would be wrong."
    )


class Optimum:
    """The steps that read a solution."""

    def __init__(self, solution: Solution, write: Numerals, naming: Naming) -> None:
        self.solution, self.write, self._value = solution, write, write.of_size(solution.kkt.unit)
        self.form, self.kkt, self.case = solution.formulation, solution.kkt, Standing(solution).case
        self.symbols, self.rows = symbols_of(self.form), naming.rows(self.form.training.rows)
        self.reading, self.qp, self.signs = solution.reading, self.form.plain.stated, self.form.plain.signs
        self.edited, self.bounds = solution.dual.is_edited, self.form.bounds_on_f

    def alpha(self) -> Iterator[Block]:
        solution, twins = self.solution, self.form.per_row(self.solution.alpha)
        ok, outside = self.kkt.ok, np.count_nonzero(self.case == OUTSIDE)
        others = ok and self.form.qp.size <= _RANK_TEST and solution.alpha_is_unique is False
        counts = f"It has {len(solution.support):,} support vectors: "
        counts += f"{len(solution.free):,} free and {len(solution.bounded):,} bounded."
        yield Heading("The optimum" if ok else "The answer, which is not certified")
        yield say(
            "The solver @ gives this $α$. "
            + (f"Of its entries, {outside:,} lie outside their bounds." if outside else counts)
            + when(others, " Other values of $α$ are optimal too, with the same $w$."),
            solution.solver,
        )
        names = [f"α{when(ok, '*')}"] if len(twins) == 1 else ["α", "α*"]
        yield show(*(f"{name} = {self.write.vector(values)}" for name, values in zip(names, twins)))
        if self.write.exact:
            yield say("These fractions meet every KKT condition exactly, in rational arithmetic.")
        if self.bounds is not None:
            prices, price = solution.prices, "ρpᵣ" if self.form.normalised else "pᵣ"
            dearest = np.sort(np.argsort(-np.abs(prices), kind="stable")[:LISTED])
            yield say(
                f"Of the constraints on $f$, {np.count_nonzero(prices):,} of {len(prices):,} have a price. At the "
                f"optimum, the price ${price}$ is the slope of the primal's value in the bound that is active."
                + when(len(prices) > LISTED, " The table shows the dearest.")
            )
            table = [("$lᵣ$", self.bounds.lower), ("$uᵣ$", self.bounds.upper), (f"price ${price}$", prices)]
            listed = [(prose(name), numbers(values[dearest], self.write)) for name, values in table]
            yield columns([(prose("$r$"), numbers(dearest, str)), *listed])

    def intercept(self) -> Iterator[Block]:
        solution, form = self.solution, self.form
        yield Heading("The intercept")
        for group, name in enumerate(self.symbols.multipliers):
            name = self._starred(name)
            members = self.qp.group == group
            free = np.flatnonzero(members & (self.case[: form.n_alpha] == FREE))
            yield from self._worked(name, group, free[0]) if len(free) else self._interval(name, group, members)
        if len(form.equalities) > 1:
            letters = {"b": self._starred("b*"), "rho": "ρ", "epsilon": "ε"}
            found = [f"${letters[name]} = {self._value(value)}$" for name, value in solution.offsets.items()]
            yield say(f"Half their sum and half their difference give {' and '.join(found)}.")
        if form.normalised:
            quotient = f"{self._starred('b*')}/ρ = {self._value(solution.offset)}"
            yield say(f"The model divides by $ρ$, so the intercept of $f$ is ${quotient}$.")
        if form.self_weight:
            yield say(f"The radius follows: $R² = 2b + ‖w‖² = {self._value(2 * solution.offset + solution.norm**2)}$.")
        if solution.intercept != solution.offset:
            yield say(
                f"With the features and the kernel as given, the intercept of $f$ is ${decimal(solution.intercept)}$."
            )

    def _starred(self, symbol: str) -> str:
        """A star marks an optimal value, so an answer that is not certified has none."""
        return symbol if self.kkt.ok else symbol.replace("*", "")

    @cached_property
    def _needs(self) -> np.ndarray:
        """For each variable, the multiplier of its equality at which its point would lie exactly on its margin."""
        own = self.reading.multipliers[self.qp.group]
        return own - self.signs * self.reading.edited.residuals[: self.form.n_alpha]

    def _worked(self, name: str, group: int, variable: int) -> Iterator[Block]:
        """An equality's multiplier, from a free variable of that equality."""
        form, kkt, write, support = self.form, self.kkt, self.write, self.solution.support
        twin, point = divmod(variable, form.training.n)
        side, row = self.symbols.sides[twin], self.rows[point]
        total = self.reading.sums[0][form.training.rows[point]]
        target, alpha = self._needs[variable] + total, self.reading.variables[variable]
        shift = when(self.edited, f" − {when(form.normalised, 'ρ')}δⱼ{side.star}")
        formula = f"{side.target}{shift} − Σᵢ {self.symbols.coefficient}Kᵢⱼ"
        lines = [f"{name} = {formula}" + when(self.bounds is not None, " − Σᵣ pᵣψᵣ·φ(xⱼ)")]
        if self.bounds is None and 0 < len(support) <= 4:
            values = form.training.gram.block(form.training.rows[[point]], form.training.rows[support])[0]
            coef = self.solution.coef[support] * self.solution.scale
            terms = [f"+ {write.factor(c)} × {write.factor(k)}" for c, k in zip(coef, values)]
            lines.append(f"  = {write(target)} − ({summed(terms, width=1000)[0]})")
        worked, multiplier = self._value(target - total), self._value(self.reading.multipliers[group])
        yield say(
            f"Point $j = {row}$ is a free support vector, with $αⱼ{side.star} = {write(alpha)}$. By "
            f"complementary slackness its constraint {'holds' if kkt.ok else 'should hold'} with equality, which "
            f"{'fixes' if kkt.ok else 'suggests a value of'} ${name}$."
        )
        yield show(*lines, f"  = {write(target)} − {write.factor(total)} = {worked}")
        if worked != multiplier:
            yield say(
                ("Free points agree only to within the KKT violation" if kkt.ok else "The free points disagree")
                + f", so svmqp takes the equality's multiplier, which draws on them all: ${name} = {multiplier}$."
            )

    def _interval(self, name: str, group: int, members: np.ndarray) -> Iterator[Block]:
        """With no free variable, each one bounds the multiplier on one side. Short of an optimum, the bounds cross."""
        kkt, own, needs = self.kkt, np.flatnonzero(members), self._needs
        words = f"No support vector is free to fix ${name}$, so each KKT condition only bounds it on one side."
        taken = f"${name} = {self._value(self.reading.multipliers[group])}$."
        if self.form.base is not None:
            yield say(f"{words} Your edits or constraints on $f$ involve it too, and svmqp takes {taken}")
            return
        rises, falls = own[kkt.placed[own] < self.qp.upper[own]], own[kkt.placed[own] > self.qp.lower[own]]
        low, high = needs[rises].max(initial=-np.inf), needs[falls].min(initial=np.inf)
        for relation, able, end in ("≥", rises, low), ("≤", falls, high):
            if len(able):
                row = self.rows[able[np.abs(needs[able] - end).argmin()] % len(self.rows)]
                words += f" Point {row} needs ${name} {relation} {self._value(end)}$."
        if not kkt.ok:
            clash = when(low > high, f" No ${name}$ does both, which shows that this $α$ is not optimal.")
            yield say(f"{words}{clash} As a compromise, svmqp takes {taken}")
            return
        yield say(words)
        if low < high:
            choice = "the midpoint" if np.isfinite([low, high]).all() else "a finite one"
            yield show(f"{self._value(low)} ≤ {name} ≤ {self._value(high)}")
            yield say(f"Every such value is optimal, and svmqp takes {choice}: {taken}")
        else:
            yield say(f"The bounds meet, to within the KKT violation, at {taken}")


def _flat(multiplier: np.ndarray | list[np.ndarray]) -> str:
    values = np.concatenate([np.ravel(part) for part in (multiplier if isinstance(multiplier, list) else [multiplier])])
    return decimal(values[0]) if len(values) == 1 else Numerals(digits=3).vector(values)
