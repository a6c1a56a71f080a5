"""The end of a derivation: both objectives, the four KKT conditions, and each point's case."""

from collections.abc import Iterator

import numpy as np

from ..kkt import Certificate
from ..models.solution import Solution
from .document import Block, Heading, Paragraph, Table, Text, columns, prose, say, show, when
from .numerals import Numerals, decimal, summed
from .problem import LISTED, numbers
from .source import Naming
from .standing import BOUNDED, CASES, FREE, OUTSIDE, ZERO, Standing
from .symbols import symbols_of


def duality_steps(solution: Solution, write: Numerals) -> Iterator[Block]:
    kkt, edited, cost = solution.kkt, solution.dual.is_edited, symbols_of(solution.formulation).cost
    worked = []
    if kkt.ok and not edited:
        half = (solution.norm * solution.scale) ** 2 / 2
        parts = [f"+ {write(half)}", *write.terms([(kkt.primal_objective - half, "")])]
        split = when(cost and len(parts) > 1, f"{summed(parts)[0]} = ")
        worked = [f"P = ½‖w‖²{cost}", f"  = {split}{write(kkt.primal_objective)}"]
    yield from gap_steps(solution, write, worked)


def gap_steps(solution: Solution, write: Numerals, worked: list[str]) -> Iterator[Block]:
    """The two objectives, as far as each is a bound on the optimum. `worked` may spell out the primal's."""
    kkt = solution.kkt
    infeasible = not kkt.ok and _breaks_a_hard_constraint(kkt)
    yield Heading("Strong duality" if kkt.ok else "The duality gap")
    yield say(
        "The dual's value $D$, minus the objective that was minimised, is never above the primal's value $P$. "
        "Where they meet, both are optimal."
        + when(solution.dual.is_edited, " Both include what the edits add.")
        + when(infeasible, " Here $w$ breaks a constraint that has no slack, so there is no $P$ to compare with.")
        + when(not kkt.feasible, " This $α$ breaks the dual's own constraints, so its $D$ proves nothing.")
    )
    primal = [] if infeasible else worked or [f"P = {write(kkt.primal_objective)}"]
    yield show(*primal, f"D = {write(kkt.dual_objective)}")
    yield say("@", kkt)


def _breaks_a_hard_constraint(kkt: Certificate) -> bool:
    qp, r = kkt.qp, kkt.reduced_gradient
    hard = np.isinf(np.where(r > 0, qp.lower, qp.upper)) & (np.abs(r) > kkt.tol * kkt.unit)
    return bool((hard if qp.ridge is None else hard & (qp.ridge == 0)).any())


def residual_steps(solution: Solution, write: Numerals) -> Iterator[Block]:
    equalities = [f"${left} = {right}$" for left, right in symbols_of(solution.formulation).conditions.values()]
    constrained = solution.formulation.bounds_on_f is not None
    stationarity = " and ".join(equalities) if equalities and not constrained else "the dual's equalities hold"
    yield from condition_steps(solution, write, stationarity)


def condition_steps(solution: Solution, write: Numerals, stationarity: str) -> Iterator[Block]:
    """The four conditions by the names that a course gives them, each with its largest residual."""
    asks = {
        "stationarity": stationarity,
        "primal_feasibility": "a constraint holds unless its $α$ is at its cap",
        "dual_feasibility": "each $α$ lies within its bounds",
        "complementary_slackness": "a constraint with room to spare has $α = 0$",
    }
    worst = Standing(solution).worst()
    yield Heading("The KKT conditions")
    yield say("Take $w$ from $α$, as stationarity demands. Then $α$ is optimal exactly when all four conditions hold.")
    yield Table(
        [["condition"], ["what it asks"], ["residual"]],
        [
            [[name.replace("_", " ")], prose(words), prose(f"${0 if write.exact else decimal(worst[name], 2)}$")]
            for name, words in asks.items()
        ],
    )


def case_steps(solution: Solution, write: Numerals, naming: Naming) -> Iterator[Block]:
    form, standing = solution.formulation, Standing(solution)
    live = form.plain.qp.lower < form.plain.qp.upper
    case, violates = np.where(live, standing.case[: form.n_alpha], -1), live & standing.violates[: form.n_alpha]
    yield Heading("Each point's KKT case")
    yield cases_opening(standing, live, "each $αᵢ$ to where its point lies")
    yield _rules(solution, case, violates)
    chosen = np.flatnonzero(live)
    if len(chosen) > LISTED:
        worst = np.argsort(-standing.miss[: form.n_alpha], kind="stable")
        kinds = [np.flatnonzero((case == each) & ~violates) for each in (ZERO, FREE, BOUNDED)]
        chosen = np.concatenate([kind[: LISTED // 3] for kind in [worst[violates[worst]], *kinds]])
        yield say(
            f"These are {when(violates.any(), 'the worst violators and ')}the first few of each case; "
            + ("--residuals writes them all." if naming.source.command_line else "solution.table() has them all.")
        )
    table = _points(solution, chosen, write, naming) | {"case": [[CASES[each]] for each in case[chosen]]}
    if not solution.kkt.ok:
        table["condition"] = [condition_of(standing, at, solution.scale) for at in chosen.tolist()]
    yield columns([(prose(name), cells) for name, cells in table.items()])


def cases_opening(standing: Standing, counted: np.ndarray, tie: str) -> Paragraph:
    """What the cases mean, and how many of the first variables, those that are `counted`, violate theirs."""
    if standing.solution.kkt.ok:
        return say(f"Complementary slackness ties {tie}.")
    violators = np.count_nonzero(standing.violates[: len(counted)] & counted)
    return say(
        f"At the optimum, complementary slackness ties {tie}. This answer is not certified, and {violators:,} of its "
        f"{np.count_nonzero(counted):,} entries violate that."
    )


def condition_of(standing: Standing, variable: int, scale: float = 1.0) -> Text:
    """Whether a variable meets the condition of its case."""
    if not standing.violates[variable]:
        return ["met"]
    if standing.case[variable] == OUTSIDE:
        return ["violated"]
    return prose(f"violated by ${decimal(standing.miss[variable] / scale, 3)}$")


def _rules(solution: Solution, case: np.ndarray, violates: np.ndarray) -> Table:
    """What each case demands, and how many points are in it. Only a certified answer has them where it says."""
    form, edited, ok = solution.formulation, solution.dual.is_edited, solution.kkt.ok
    rules = []
    for side, cases, failing in zip(symbols_of(form).sides, form.per_row(case), form.per_row(violates)):
        alpha, value = f"αᵢ{side.star}", f"f(xᵢ) + δᵢ{side.star}" if edited else "f(xᵢ)"
        value = f"({value})" if edited and form.task == "classification" else value
        ranges = [f"{alpha} = 0", *([f"0 < {alpha} < {side.cap}", f"{alpha} = {side.cap}"] if side.cap else [])]
        for each, (where, relation) in enumerate(zip(ranges if side.cap else [*ranges, f"{alpha} > 0"], "≥=≤")):
            condition, members = f" {relation} ".join(side.in_f).replace("f(xᵢ)", value), cases == each
            cells = [CASES[each], f"${where}$", f"${condition}$"]
            if ok:
                cells += [f"{members.sum():,}", *([] if edited else [side.places[each]])]
            else:
                cells += [f"{(members & ~failing).sum():,}", f"{(members & failing).sum():,}"]
            rules.append([prose(cell) for cell in cells])
    headings = ["case", "if", *(["then", "points", "place"] if ok else ["then it should be", "meet it", "violate it"])]
    return Table([[name] for name in headings[: len(rules[0])]], rules)


def _points(solution: Solution, chosen: np.ndarray, write: Numerals, naming: Naming) -> dict[str, list[Text]]:
    """The chosen variables' columns, by their headings."""
    form, value = solution.formulation, write.of_size(solution.kkt.unit)
    twin, point = np.divmod(chosen, form.training.n)
    table = {"$i$": numbers(naming.rows(form.training.rows[point]), str)}
    if form.training.y is not None:
        table["$yᵢ$"] = numbers(form.training.y[point])
    if form.n_alpha > form.training.n:
        table["variable"] = [prose(f"$α{when(each, '*')}$") for each in twin]
    table["value" if "variable" in table else "$αᵢ$"] = numbers(solution.alpha[chosen], write)
    table["$f(xᵢ)$"] = numbers(solution.decision_values[point], value)
    if solution.dual.is_edited:
        table["$δᵢ$"] = numbers(form.plain.signs[chosen] * solution.reading.pull[chosen] / solution.scale, value)
    return table
