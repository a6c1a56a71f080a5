"""The second half of a derivation: the optimal α, the model that it gives, and the proof."""

from collections.abc import Iterator
from itertools import combinations_with_replacement, groupby
from textwrap import shorten
from typing import Any

import numpy as np

from ..kernels import Linear, Polynomial
from ..models.solution import Solution
from .document import Block, Heading, Table, columns, prose, say, show
from .notation import subscript, superscript
from .numerals import SHOWN, Numerals, decimal, summed
from .problem import LISTED, coordinate, numbers
from .symbols import is_squared, symbols_of

_STATES = ("zero", "free", "bounded")
_RANK_TEST = 200  # variables, up to which asking whether α is unique costs no noticeable time


class Optimum:
    """The steps that read a solution."""

    def __init__(self, solution: Solution, write: Numerals) -> None:
        self.solution, self.write = solution, write
        self.form, self.kkt = solution.formulation, solution.kkt
        self.symbols, self.rows = symbols_of(self.form), self.form.training.rows
        self.edited, self.bounds = solution.dual.is_edited, self.form.bounds_on_f

    def _value(self, value: float) -> str:
        """A value in f's units, where what is lost in rounding reads as the zero that it is."""
        return self.write(0.0 if abs(value) < 1e-11 * self.kkt.unit else value)

    def edits(self) -> Iterator[Block]:
        dual, multipliers = self.solution.dual, getattr(self.kkt, "added", {})
        yield Heading("Your edits")
        rows = [(prose("penalty"), prose("@", _brief(term)), prose("")) for term in dual.penalties]
        for name, constraint in dual.added.items():
            found = multipliers.get(name)
            shown = "unknown" if found is None else f"${_flat(found)}$"
            rows.append((prose("@", name), prose("@", _brief(constraint)), prose(shown)))
        yield say(
            "Penalties join the objective above, and constraints its feasible set. A constraint's multiplier is how "
            "fast the minimum falls as the constraint is loosened or, for an equality, as its right side grows."
        )
        yield Table([prose("name"), prose("edit"), prose("multiplier")], rows)
        yield say(
            "At the optimum the edits pull on each variable, as if $f(xᵢ)$ were larger by an amount $δᵢ$. So a free "
            "support vector need not lie on the margin, and the plain formula for the intercept would be wrong."
        )

    def alpha(self) -> Iterator[Block]:
        solution, twins = self.solution, self.form.per_row(self.solution.alpha)
        small = self.kkt.ok and self.form.qp.size <= _RANK_TEST
        yield Heading("The optimum" if self.kkt.ok else "The answer, which is not certified")
        yield say(
            f"The solver @ gives this $α$. It has {len(solution.support):,} support vectors: "
            f"{len(solution.free):,} free and {len(solution.bounded):,} bounded."
            + " Other values of $α$ are optimal too, with the same $w$."
            * (small and solution.alpha_is_unique is False),
            solution.solver,
        )
        names = ["α*"] if len(twins) == 1 else ["α", "α*"]
        yield show(*(f"{name} = {self.write.vector(values)}" for name, values in zip(names, twins)))
        if self.write.exact:
            yield say("These fractions meet every KKT condition exactly, in rational arithmetic.")
        if self.bounds is not None:
            prices, price = solution.prices, "ρpᵣ" if self.form.normalised else "pᵣ"
            shown = np.sort(np.argsort(-np.abs(prices), kind="stable")[:LISTED])
            yield say(
                f"Of the constraints on $f$, {np.count_nonzero(prices):,} of {len(prices):,} bind. The price "
                f"${price}$ is the slope of the primal's optimum in the bound that is active."
                + " The table shows the dearest."
                * (len(prices) > LISTED)
            )
            table = [("$lᵣ$", self.bounds.lower), ("$uᵣ$", self.bounds.upper), (f"price ${price}$", prices)]
            listed = [(prose(name), numbers(values[shown], self.write)) for name, values in table]
            yield columns([(prose("$r$"), numbers(shown, str)), *listed])

    def intercept(self) -> Iterator[Block]:
        solution, form = self.solution, self.form
        yield Heading("The intercept")
        for group, name in enumerate(self.symbols.multipliers):
            members = form.qp.group[: form.n_alpha] == group
            free = np.flatnonzero(members & (self.kkt.state[: form.n_alpha] == 1))
            yield from self._worked(name, group, free[0]) if len(free) else self._interval(name, group, members)
        if len(form.equalities) > 1:
            letters = {"b": "b*", "rho": "ρ", "epsilon": "ε"}
            found = [f"${letters[name]} = {self._value(value)}$" for name, value in solution.offsets.items()]
            yield say(f"Half their sum and half their difference give {' and '.join(found)}.")
        if form.normalised:
            yield say(f"The model divides by $ρ$, so the intercept of $f$ is $b*/ρ = {self._value(solution.offset)}$.")
        if form.self_weight:
            yield say(f"The radius follows: $R² = 2b + ‖w‖² = {self._value(2 * solution.offset + solution.norm**2)}$.")
        if form.qp.gram.origin is not None:
            yield say(f"In the features as they were given, the intercept of $f$ is ${decimal(solution.intercept)}$.")

    def _worked(self, name: str, group: int, variable: int) -> Iterator[Block]:
        """An equality's multiplier, from a free variable of that equality."""
        form, kkt, write, support = self.form, self.kkt, self.write, self.solution.support
        twin, point = divmod(variable, form.training.n)
        side, row = self.symbols.sides[twin], self.rows[point]
        ridge = form.qp.ridge[variable] * kkt.beta[variable] if is_squared(form) else 0.0  # type: ignore[index]
        target, total = -kkt.qp.linear[variable] - ridge, kkt.curvature[variable] - ridge
        formula = f"{side.target}{f' − {self._rho}δⱼ{side.star}' * self.edited} − Σᵢ {self.symbols.coefficient}Kᵢⱼ"
        lines = [f"{name} = {formula}" + " − Σᵣ pᵣψᵣ·φ(xⱼ)" * (self.bounds is not None)]
        if self.bounds is None and 0 < len(support) <= 4:
            values = form.qp.gram.block(np.array([row]), self.rows[support])[0]
            coef = self.solution.coef[support] * self.solution.scale
            terms = [f"+ {write.factor(c)} × {write.factor(k)}" for c, k in zip(coef, values)]
            lines.append(f"  = {write(target)} − ({summed(terms, width=1000)[0]})")
        worked, multiplier = self._value(target - total), self._value(kkt.multipliers[group])
        yield say(
            f"Point $j = {row}$ is a free support vector, with $αⱼ{side.star} = {write(abs(kkt.beta[variable]))}$. By "
            f"complementary slackness its constraint holds with equality, which fixes ${name}$."
        )
        yield show(*lines, f"  = {write(target)} − {write.factor(total)} = {worked}")
        if worked != multiplier:
            yield say(
                "Free points agree only to within the KKT violation, so svmqp takes the equality's multiplier, "
                f"which draws on them all: ${name} = {multiplier}$."
            )

    def _interval(self, name: str, group: int, members: np.ndarray) -> Iterator[Block]:
        kkt, (low, high) = self.kkt, self.kkt.intervals[group]
        words = f"No support vector is free to fix ${name}$, so each KKT condition only bounds it on one side."
        if kkt.qp.coupling is None and kkt.ok:
            own = np.flatnonzero(members)
            for relation, moves, end in ("≥", kkt.beta < kkt.qp.upper, low), ("≤", kkt.beta > kkt.qp.lower, high):
                if len(able := own[moves[own]]):
                    row = self.rows[able[np.abs(kkt.gradient[able] + end).argmin()] % len(self.rows)]
                    words += f" Point {row} needs ${name} {relation} {self._value(end)}$."
        yield say(words + " The constraints on $f$ involve it too." * (kkt.qp.coupling is not None))
        yield show(f"{self._value(low)} ≤ {name} ≤ {self._value(high)}")
        choice = "the midpoint" if np.isfinite([low, high]).all() else "a finite one"
        words = f"Every such value is optimal, and svmqp takes {choice}:" if low < high and kkt.ok else "So svmqp takes"
        yield say(f"{words} ${name} = {self._value(kkt.multipliers[group])}$.")

    @property
    def _rho(self) -> str:
        return "ρ" * self.form.normalised

    def function(self) -> Iterator[Block]:
        solution, form, write, model = self.solution, self.form, self.write, self.solution.model
        gram, offset = form.qp.gram, self.symbols.offset
        formula = f"Σᵢ {self.symbols.coefficient}k(x, xᵢ)" + " + Σᵣ pᵣψᵣ·φ(x)" * (self.bounds is not None) + offset
        constant = write.terms([(solution.offset * (self._value(solution.offset) != "0"), "")])
        constant += ["− ½ k(x, x)"] * bool(form.self_weight)
        yield Heading("The decision function")
        projected = getattr(form.training.gram.projection, "basis", None) is not None
        if projected or getattr(gram, "in_span", None) is not None:
            yield say(
                "This kernel defines $f$ only through the training points. A new point's kernel values are projected "
                "onto the eigenvectors $V₊$ of $K$ with positive eigenvalues, which spreads the coefficients over "
                "all the points."
                + f" They are $c = V₊V₊ᵀd$, with $dᵢ = {self.symbols.coefficient}{'/ρ' * form.normalised}$."
                * (self.bounds is None)
            )
            yield show(*summed(["+ Σᵢ cᵢk(x, xᵢ)", *constant], "f(x) = "), f"c = {write.vector(model.w.coef)}")
        else:
            shown = solution.support[:SHOWN]
            terms = write.terms((solution.coef[at], f"k(x, x{subscript(self.rows[at])})") for at in shown)
            terms += ["+ ⋯"] * (len(model.w.coef) > len(shown))
            yield show(f"f(x) = {f'({formula})/ρ' if form.normalised else formula}", *summed(terms + constant, "  = "))
        yield from self._explicit()
        yield say(
            {
                "classification": "A point gets the label “@” where $f(x) > 0$, and “@” elsewhere. The margin is "
                f"${self._rho or 1}/‖w‖ = {decimal(solution.margin)}$ on each side.",
                "regression": "The prediction for a point is $f(x)$.",
                "novelty": "A point is inside the region where $f(x) ≥ 0$, and novel elsewhere.",
            }[form.task],
            *([] if model.classes is None else model.classes[::-1]),
        )

    def _explicit(self) -> Iterator[Block]:
        """f as a polynomial in the features, if the kernel's map is short."""
        solution, kernel, d = self.solution, self.solution.model.kernel, self.solution.model.n_features
        count = kernel.feature_count(d)
        if not isinstance(kernel, Linear | Polynomial) or count is None or self.form.self_weight or count > 100_000:
            return
        w = solution.w
        yield say(f"This kernel has an explicit map $φ$, so $w$ is a vector of length {count:,}.")
        lines = [f"w{'/ρ' * self.form.normalised} = {self.write.vector(w)}"]
        if count <= LISTED:
            # φ lists the monomials in this order, and its value at (1, ..., 1) is their constant factors.
            inputs = range(-(getattr(kernel, "coef0", 0) > 0), d)
            monomials = combinations_with_replacement(inputs, getattr(kernel, "degree", 1))
            found = dict(zip(map(_monomial, monomials), w * kernel.features(np.ones((1, d)))[0]))
            found[""] = found.pop("", 0.0) + solution.intercept
            lines += summed(self.write.terms((value, name) for name, value in found.items()), "f(x) = ")
        yield show(*lines)

    def duality(self) -> Iterator[Block]:
        kkt, write = self.kkt, self.write
        primal, half = kkt.primal_objective, (self.solution.norm * self.solution.scale) ** 2 / 2
        yield Heading("Strong duality")
        yield say(
            "The dual's value $D$, minus the objective that was minimised, is never above the primal's value $P$. "
            "Where they meet, both are optimal." + " Both include what the edits add." * self.edited
        )
        lines = [] if getattr(kkt, "note", "") else [f"P = {write(primal)}"]  # P needs the edits' multipliers
        if kkt.ok and not self.edited:
            parts = [f"+ {write(half)}", *write.terms([(primal - half, "")])]
            split = f"{summed(parts)[0]} = " * bool(self.symbols.cost and len(parts) > 1)
            lines = [f"P = ½‖w‖²{self.symbols.cost}", f"  = {split}{write(primal)}"]
        yield show(*lines, f"D = {write(kkt.dual_objective)}")
        yield say("@", kkt)

    def cases(self) -> Iterator[Block]:
        solution, form, kkt = self.solution, self.form, self.kkt
        live = (form.qp.lower < form.qp.upper)[: form.n_alpha]
        state, rules = np.where(live, kkt.state[: form.n_alpha], -1), []
        for side, states in zip(self.symbols.sides, form.per_row(state)):
            alpha, value = f"αᵢ{side.star}", f"f(xᵢ) + δᵢ{side.star}" if self.edited else "f(xᵢ)"
            value = f"({value})" if self.edited and self.form.task == "classification" else value
            ranges = [f"{alpha} = 0", f"0 < {alpha} < {side.cap}" if side.cap else f"{alpha} > 0"]
            for at, (where, relation) in enumerate(zip(ranges + [f"{alpha} = {side.cap}"] * bool(side.cap), "≥=≤")):
                condition = f" {relation} ".join(side.in_f).replace("f(xᵢ)", value)
                cells = [_STATES[at], f"${where}$", f"${condition}$", f"{np.count_nonzero(states == at):,}"]
                rules.append([prose(cell) for cell in cells + [side.places[at]] * (not self.edited)])
        yield Heading("Each point's KKT case")
        yield say("Complementary slackness ties each $αᵢ$ to where its point lies.")
        yield Table([prose(name) for name in ("case", "if", "then", "points", "place")][: len(rules[0])], rules)
        chosen = np.flatnonzero(live)
        if len(chosen) > LISTED:
            chosen = np.concatenate([np.flatnonzero(state == at)[: LISTED // 3] for at in range(3)])
            yield say("These are the first few of each case; solution.table() has them all.")
        twin, point = np.divmod(chosen, len(self.rows))
        table = {"$i$": numbers(self.rows[point], str)}
        if form.training.y is not None:
            table["$yᵢ$"] = numbers(form.training.y[point])
        if len(self.symbols.sides) > 1:
            table["variable"] = [prose(f"$α{'*' * each}$") for each in twin]
        table["value" if "variable" in table else "$αᵢ$"] = numbers(solution.alpha[chosen], self.write)
        table["$f(xᵢ)$"] = numbers(solution.decision_values[point], self._value)
        if self.edited:
            table["$δᵢ$"] = numbers((kkt.qp.linear - form.qp.linear)[chosen] / solution.scale, self._value)
        table["case"] = [prose(_STATES[at]) for at in state[chosen]]
        yield columns([(prose(name), cells) for name, cells in table.items()])


def _monomial(features: tuple[int, ...]) -> str:
    """A product of coordinates. Feature −1 is the constant."""
    powers = [(coordinate(at), len(list(copies))) for at, copies in groupby(features) if at >= 0]
    return "".join(name if power == 1 else f"({name}){superscript(power)}" for name, power in powers)


def _brief(edit: Any) -> str:
    """As cvxpy prints it, less the default axis arguments that it appends to each atom."""
    return shorten(str(edit).replace(", None, False", ""), 70, placeholder=" ...")


def _flat(multiplier: Any) -> str:
    values = np.concatenate([np.ravel(part) for part in (multiplier if isinstance(multiplier, list) else [multiplier])])
    return decimal(values[0]) if len(values) == 1 else Numerals(digits=3).vector(values)
