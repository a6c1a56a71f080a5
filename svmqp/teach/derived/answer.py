"""The second half of a derived dual's derivation: the multipliers, the primal's variables, and the KKT cases."""

from collections.abc import Iterator

import numpy as np

from ...models.solution import Solution
from ..document import Block, Heading, Table, Text, prose, say, show, when
from ..function import explicit_steps
from ..numerals import Numerals
from ..problem import LISTED
from ..proof import cases_opening, condition_steps, gap_steps
from ..source import Naming
from ..standing import Standing
from .dual import Multipliers
from .links import Term
from .names import is_users
from .primal import total
from .steps import Derived

Array = np.ndarray


def answer_steps(derived: Derived, solution: Solution, write: Numerals, naming: Naming) -> Iterator[Block]:
    ok, variables = solution.kkt.ok, solution.reading.variables
    lines = [f"{block.symbol} = {_shown(variables[block.variables], write)}" for block in derived.dual.blocks]
    yield Heading("The optimum" if ok else "The answer, which is not certified")
    yield say("The solver @ gives these multipliers.", solution.solver)
    yield show(*lines[: 2 * LISTED])
    if write.exact:
        yield say("These fractions meet every KKT condition exactly, in rational arithmetic.")
    yield from _variable_steps(derived, solution, write)
    yield from _function_steps(derived, solution, write, naming)
    yield from gap_steps(solution, write, [])
    yield from condition_steps(solution, write, "the dual's equalities hold")
    yield from _case_steps(derived, solution)


def _shown(values: Array, write: Numerals) -> str:
    return write(values[0]) if len(values) == 1 else write.vector(values)


def _variable_steps(derived: Derived, solution: Solution, write: Numerals) -> Iterator[Block]:
    lines = []
    for unknown in derived.layout.unknowns:
        if is_users(unknown.sources[0], derived.names.roles):
            values = np.concatenate([np.ravel(solution[each], "F") for each in unknown.sources])
            lines.append(f"{unknown.symbol} = {_shown(_cleaned(values, solution), write)}")
    if lines:
        yield say("The primal's variables follow, as the multipliers of their own stationarity conditions.")
        yield show(*lines)


def _cleaned(values: Array, solution: Solution) -> Array:
    """What is lost in rounding reads as the zero that it is."""
    return np.where(np.abs(values) < 1e-11 * solution.kkt.unit, 0.0, values)


def _function_steps(derived: Derived, solution: Solution, write: Numerals, naming: Naming) -> Iterator[Block]:
    roles, reading = derived.layout.roles, solution.reading
    yield Heading("The function" + when(len(roles) > 1, "s"))
    yield say(
        "Stationarity makes $w$ a weighted sum of the points' $φ(xᵢ)$, so a function is a weighted sum of "
        "kernel values. The lists leave out the weights that are zero."
        + when(len(roles) > LISTED, " These are the first few.")
    )
    for role, model, norm in list(zip(roles, reading.models, reading.norms))[:LISTED]:
        c, has_b = f"c{role.index}", role.use.function.has_intercept
        weights = f"{c} = {write.vector(model.w.coef)}" if len(model.w.coef) else f"{c} = 0"
        b = write(_cleaned(np.array([model.offset]), solution)[0])
        yield show(
            f"{role.name}(x) = Σᵢ {f'({c})' if role.index else c}ᵢk{role.index}(x, xᵢ)" + when(has_b, f" + {role.b}"),
            weights,
            when(has_b, f"{role.b} = {b},  ") + f"‖{role.w}‖ = {Numerals()(norm)}",
        )
        shares_features = role.use.points.shape[1:] == solution.dual.gram.X.shape[1:]
        yield from explicit_steps(model, write, naming if shares_features else Naming(), role.w, role.name)
    if (classes := solution.formulation.training.classes) is not None:
        labels = ", ".join(f"“{naming.label(label)}”" for label in classes[:LISTED].tolist())
        more = when(len(classes) > LISTED, " and so on")
        yield say(f"A point gets the label of the largest function. In order, the labels are @{more}.", labels)


def _case_steps(derived: Derived, solution: Solution) -> Iterator[Block]:
    standing, ok = Standing(solution), solution.kkt.ok
    boxed = [block for block in derived.dual.blocks if not block.in_cone]
    rows = [row for block in boxed[: 2 * LISTED] for row in _cases(block, derived, standing)]
    yield Heading("The KKT cases")
    if rows:
        yield cases_opening(standing, np.ones(len(standing.case), bool), "each multiplier to its term or constraint")
        headings = ["then", "entries"] if ok else ["then it should be", "meet it", "violate it"]
        yield Table([[name] for name in ("case", "if", *headings)], rows)
    if solution.formulation.edits is not None:
        yield say("The edits pull on each multiplier, which adds an amount $δᵢ$ to its condition.")
    if len(boxed) < len(derived.dual.blocks):
        yield say(
            "A multiplier in a cone has no such cases. Its constraint must lie in the cone and be orthogonal to it, "
            "and the residuals above include how far it is from that."
        )


def _cases(block: Multipliers, derived: Derived, standing: Standing) -> Iterator[list[Text]]:
    """At a bound, the objective may slope towards the inside of the box. Elsewhere it must be level."""
    program, own, solution = derived.dual.program, block.variables, standing.solution
    lower, upper, alpha, violates = (
        program.lower[own],
        program.upper[own],
        standing.variables[own],
        standing.violates[own],
    )
    low, high = (derived.names.legend.vector(bound) for bound in (lower, upper))
    low_text, high_text = (total([Term(each.scale, each.at("ᵢ"))]) for each in (low, high))
    has_low, has_high = np.isfinite(lower).any(), np.isfinite(upper).any()
    inside = when(has_low, f"{low_text} < ") + block.entry + when(has_high, f" < {high_text}")
    cases = [("at its lower bound", f"{block.entry} = {low_text}", "≥", alpha <= lower)] if has_low else []
    cases.append(
        ("free", inside if has_low or has_high else f"any {block.entry}", "=", (lower < alpha) & (alpha < upper))
    )
    cases += [("at its upper bound", f"{block.entry} = {high_text}", "≤", alpha >= upper)] if has_high else []
    slope = derived.dual.slope(block) + when(solution.formulation.edits is not None, " + δᵢ")
    for name, where, relation, members in cases:
        members = members & (lower < upper)
        counts = [members] if solution.kkt.ok else [members & ~violates, members & violates]
        yield [[name], prose(f"${where}$"), prose(f"${slope} {relation} 0$"), *([f"{each.sum():,}"] for each in counts)]
