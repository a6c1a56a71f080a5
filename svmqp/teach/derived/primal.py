"""The first half of a derived dual's derivation: the primal, its Lagrangian, and stationarity."""

import re
from collections.abc import Iterable, Iterator

import cvxpy as cp
import numpy as np

from ..document import Block, Formulas, Heading, Table, programme, prose, say, show, when
from ..numerals import Numerals, decimal, summed
from ..problem import LISTED
from .layout import Family, Layout, Unknown
from .legend import Legend
from .links import Term, product
from .names import Role
from .spelling import spelled


def signed(terms: Iterable[Term]) -> list[str]:
    """Terms as `summed` takes them, with a half as ½."""
    return [
        re.sub(r"^(. )0\.5 ", r"\1½ ", text) for text in Numerals().terms((each.scale, each.text) for each in terms)
    ]


def total(terms: Iterable[Term]) -> str:
    """The terms as a sum on one line."""
    terms = list(terms)
    first = next((term for term in terms if term.scale > 0), None)  # a sum reads best without a leading minus
    return " ".join(line.strip() for line in summed(signed(sorted(terms, key=lambda term: term is not first))))


def listed(symbols: Iterable[str]) -> str:
    """Symbols as a list in prose."""
    *others, last = (f"${symbol}$" for symbol in symbols)
    return when(others, ", ".join(others) + " and ") + last


def bracketed(terms: list[Term]) -> str:
    return f"({total(terms)})"


def box(symbol: str, lower: np.ndarray, upper: np.ndarray, legend: Legend) -> str:
    """The bounds of a vector, or nothing if it has none."""

    def bound(values: np.ndarray) -> str:
        multiple = legend.vector(values)
        return total([Term(multiple.scale, multiple.at("ᵢ"))])

    has_lower, has_upper = np.isfinite(lower).any(), np.isfinite(upper).any()
    if has_lower and has_upper:
        return f"{bound(lower)} ≤ {symbol} ≤ {bound(upper)}"
    return f"{symbol} ≥ {bound(lower)}" if has_lower else f"{symbol} ≤ {bound(upper)}" if has_upper else ""


def source_of(item: Family | Unknown, layout: Layout) -> str:
    """The user's term, constraint or variables that a family or an unknown comes from, as prose."""
    more = len(item.sources) - 1
    return f"${spelled(item.sources[0], layout.names)}$" + when(more, f" and {more:,} more")


def stated_steps(objective: str, constraints: list[str], count: int, layout: Layout) -> Iterator[Block]:
    """The primal as the user wrote it. Of its `count` constraints, the first are spelled out."""
    definitions = [
        f"{role.name}(x) = {role.w}·{role.phi}(x)" + when(role.use.function.has_intercept, f" + {role.b}")
        for role in layout.roles[:LISTED]
    ]
    first, *others = re.split(" (?=[+−] )", objective)
    more = [f"⋯  and {count - len(constraints)} more"] if count > len(constraints) else []
    yield Heading("The primal")
    yield programme(summed([f"+ {first}", *others]), constraints + more)
    yield say(
        "The map $φ$ takes a point to feature space, and $w$ is a vector there."
        + when("∘" in objective + "".join(constraints), " The sign $∘$ multiplies entry by entry.")
    )
    yield show(*definitions)


def _cost(layout: Layout) -> list[Term]:
    """The objective, but for its squares and Huber losses."""
    norms = [Term(penalty / 2, f"‖{role.w}‖²") for role, penalty in layout.penalties.items() if penalty < np.inf]
    return norms + layout.objective.terms()


def entrywise_steps(layout: Layout) -> Iterator[Block]:
    """The primal with a variable in place of each atom that is not affine or squared."""
    rows, cost, constraints = layout.rows, _cost(layout), []
    for family in layout.families:
        terms, ridge = family.affine.terms(), rows.ridge[family.rows]
        price = np.divide(0.5, ridge, out=np.zeros(len(ridge)), where=ridge > 0)
        if family.kind == "square":
            cost.append(layout.weighted(price, f"{bracketed(terms)}²"))
        elif family.kind == "huber":
            threshold = layout.legend.vector(rows.upper[family.rows] * ridge)
            cost.append(
                layout.weighted(price, f"huber({total(terms)}, {total([Term(threshold.scale, threshold.at('ᵢ'))])})")
            )
        elif family.kind == "cone":
            constraints.append(f"{bracketed([term.times(-1) for term in terms])}{family.index}  lies in its cone")
        else:
            constraints.append(f"{total(terms)} {'≤' if family.kind == 'inequality' else '='} 0")
    serving: dict[str, list[str]] = {}
    for unknown in layout.unknowns:
        if not isinstance(unknown.sources[0], cp.Variable):
            serving.setdefault(source_of(unknown, layout), []).append(unknown.symbol)
    yield Heading("The primal, entry by entry")
    yield say(
        "A line with the index $i$ holds for each of its entries."
        + when(serving, " A term that is neither affine nor a square gives way to new variables that bound it: ")
        + "; ".join(f"{listed(symbols)} for {source}" for source, symbols in serving.items())
        + when(serving, ".")
    )
    yield programme(summed(signed(cost)), constraints)
    if rows.cones:
        shapes = (
            f"{len(each.variables):,} {each.kind} of {each.variables.shape[1]} entries" for each in rows.cones.families
        )
        yield say(
            f"A curved term is written with cones, which each take a run of entries: {', '.join(shapes)}. "
            "The dual cone holds the vectors whose inner product with every vector of the cone is at least 0."
        )


def lagrangian_steps(layout: Layout) -> Iterator[Block]:
    rows, lines, table = layout.rows, summed(signed(_cost(layout)), "L = "), []
    for family in layout.families:
        entry, own = family.multiplier + family.index, family.rows
        terms = [Term(1, product(when(family.index, "Σᵢ"), entry + bracketed(family.affine.terms())))]
        if family.kind in ("square", "huber"):
            terms.append(layout.weighted(-rows.ridge[own] / 2, squared(entry)))
        lines.append("  " + " ".join(signed(terms)))
        allowed = box(entry, rows.lower[own], rows.upper[own], layout.legend)
        allowed = "the dual cone" if family.kind == "cone" else f"${allowed}$" if allowed else "any value"
        table.append(
            [prose(cell) for cell in (f"${family.multiplier}$", f"{len(own):,}", allowed, source_of(family, layout))]
        )
    kinds = {family.kind for family in layout.families}
    yield Heading("The Lagrangian")
    yield say(
        "Each constraint gets a multiplier."
        + when(
            kinds & {"square", "huber"}, " So does each square, since $cs²$ is the largest $αs − α²/(4c)$ over all $α$."
        )
        + when("huber" in kinds, " A Huber loss is the same with bounds on $α$.")
    )
    if table:
        yield Table([[name] for name in ("multiplier", "entries", "may take", "comes from")], table)
    yield show(*lines)


def squared(symbol: str) -> str:
    """A symbol that has a raised number already needs brackets to take another."""
    return f"({symbol})²" if "⁾" in symbol else f"{symbol}²"


def stationarity_steps(layout: Layout) -> Iterator[Block]:
    lines = [(f"∂L/∂{role.w} = 0", f"⇒  {_in_w(role, layout)}") for role in layout.roles]
    for unknown in layout.unknowns:
        if not layout.is_norm(unknown):
            index, terms = _slope(unknown, layout)
            lines.append((f"∂L/∂{unknown.entry(index)} = 0", f"⇒  {equation(terms)}"))
    yield Heading("Stationarity")
    yield say(
        "At the optimum, $L$ has no slope in any variable of the primal."
        + when(
            any("= j]" in line for _, line in lines), " A bracket such as $[pᵢ = j]$ is 1 if it is true, and else 0."
        )
    )
    yield Formulas(lines)


def equation(terms: list[Term]) -> str:
    """That the terms sum to zero, with the constants on the right and few minus signs."""
    left, right = [term for term in terms if term.has_multiplier], [term for term in terms if not term.has_multiplier]
    sign = -1 if all(term.scale < 0 for term in left) else 1
    return f"{total(term.times(sign) for term in left)} = {total(term.times(-sign) for term in right)}"


def _slope(unknown: Unknown, layout: Layout) -> tuple[str, list[Term]]:
    """The index of the unknown's entry, and the slope of L in that entry."""
    links = [
        (link, multiplier)
        for affine, multiplier in [
            (layout.objective, ""),
            *((each.affine, each.multiplier) for each in layout.families),
        ]
        for each, link in affine.unknowns
        if each is unknown
    ]
    index = when(len(unknown.columns) > 1, "ⱼ" if any(link.sums_backward for link, _ in links) else "ᵢ")
    return index, [link.backward(multiplier, index) for link, multiplier in links]


def _in_w(role: Role, layout: Layout) -> str:
    pulls = [term for each in layout.families for term in each.affine.pull_on(role, each.multiplier)]
    right = total(term.times(-1) for term in [*pulls, *layout.objective.pull_on(role, "")])
    if (penalty := layout.penalties[role]) < np.inf:
        return f"{when(decimal(penalty) != '1', decimal(penalty) + ' ')}{role.w} = {right}"
    (norm,) = (each for each in layout.unknowns if each.sources[0] is role.use.function.length)
    return f"{bracketed(_slope(norm, layout)[1])} {role.w}/‖{role.w}‖ = {right}"
