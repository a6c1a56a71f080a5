"""`explain`: the derivation of one problem, from its primal to its proof."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..duals import Dual
from ..duals.forms import is_built_in
from ..duals.multiclass import MulticlassSolution
from ..models.solution import Solution
from .banner import banner_of
from .document import Block, Heading, Table, prose, say, show, when
from .function import function_steps
from .latex import as_latex
from .numerals import Numerals, checks_exactly, decimal
from .optimum import Optimum, edit_steps
from .plain import as_markdown, as_text, stdout_encoding
from .problem import LISTED, data_steps, dual_programme, dual_steps, kernel_formula, kernel_steps, primal_steps
from .proof import case_steps, duality_steps, residual_steps
from .source import Naming, Source
from .subjects import AnySolution, Subject, as_dual, as_solution, has_model, heading_of, require_built_in, worst_first


@dataclass(frozen=True, repr=False)
class Explanation:
    """A derivation. `str` gives it as terminal text, and a notebook shows it typeset."""

    title: str
    blocks: Sequence[Block]

    def __repr__(self) -> str:
        return self.text(stdout_encoding())

    def text(self, encoding: str = "utf-8") -> str:
        """For a terminal or a file. If the encoding lacks a symbol, the mathematics is spelled in ASCII."""
        return as_text(self.title, self.blocks, encoding)

    def markdown(self) -> str:
        """With pipe tables, and mathematics between dollar signs."""
        return as_markdown(self.title, self.blocks)

    def latex(self) -> str:
        """A whole document. Its first line names pdflatex, or xelatex if the labels need that."""
        return as_latex(self.title, self.blocks)

    def html(self, styled: bool = True) -> str:
        """A fragment with MathML, which needs no script and no network. `styled` includes its style sheet."""
        from .web import render

        return render("derivation.html", explanation=self, heading=self.title, styled=styled)

    _repr_markdown_, _repr_html_ = markdown, html


def explain(
    problem: Subject, *, feature_names: Sequence[object] | None = None, source: Source | None = None
) -> Explanation:
    """Derive a dual, or the dual of a solution, with its own numbers. A dual is solved first.

    Of several classes it gives a summary and one two-class problem: the worst that failed, or else the first.
    """
    naming = Naming.checked(as_dual(problem).gram.X.shape, feature_names, source)
    solution = as_solution(problem)
    blocks: list[Block] = [say("@", banner_of(solution, naming))]
    if isinstance(solution, MulticlassSolution):
        blocks += _summary(solution, naming)
    return Explanation(heading_of(solution), [*blocks, *derivation(solution, naming)])


def statement(dual: Dual) -> Explanation:
    """The dual in symbols, as a notebook shows it. Nothing is solved."""
    form = dual.formulation
    edits = [say("Your edits add to this; explain(dual) lists them.")] if dual.is_edited else []
    if form.derivation is not None:
        from .derived.steps import Derived  # which loads cvxpy, as a primal has already

        derived = Derived(form)
        return Explanation(str(dual), [derived.dual.statement(), *edits, *derived.symbol_steps()])
    if not is_built_in(form.plain):
        return Explanation(str(dual), [say("This dual was altered by hand; dual.problem states it.")])
    formula = kernel_formula(dual.kernel)
    kernel = show("Kᵢⱼ = k(xᵢ, xⱼ)" + when(formula, f",  k(x, z) = {formula}"))
    return Explanation(str(dual), [dual_programme(form), kernel, *edits])


def derivation(solution: AnySolution, naming: Naming) -> Iterator[Block]:
    """Every step for a solution or, of several classes, for the one problem that stands for them."""
    if isinstance(solution, MulticlassSolution):
        key = next(iter(solution.solutions)) if solution.kkt.ok else worst_first(solution)[0]
        yield say(
            "What follows derives the "
            + ("first problem, @." if solution.kkt.ok else "worst problem, @.")
            + when(not naming.source.command_line, " To see another, explain solution[key]."),
            naming.problem(key),
        )
        solution, naming = solution[key], naming.within(key)
    form = solution.formulation
    if form.derivation is not None:
        yield from _of_primal(solution, naming)
        return
    require_built_in(form, "its derivation")
    write = Numerals(checks_exactly(solution))
    yield from data_steps(form, naming)
    yield from primal_steps(form)
    yield from kernel_steps(form, write)
    yield from dual_steps(form, write, naming)
    yield from _answer(solution, write, naming)


def _of_primal(solution: Solution, naming: Naming) -> list[Block]:
    from .derived.answer import answer_steps  # which load cvxpy, as a primal has already
    from .derived.steps import Derived

    derived, write = Derived(solution.formulation), Numerals(checks_exactly(solution))
    steps = [*derived.problem_steps(write), *edit_steps(solution), *answer_steps(derived, solution, write, naming)]
    return [*derived.symbol_steps(), *steps]


def _answer(solution: Solution, write: Numerals, naming: Naming) -> Iterator[Block]:
    optimum = Optimum(solution, write, naming)
    yield from edit_steps(solution)
    yield from optimum.alpha()
    if not has_model(solution):
        yield say("At this $α$ the margin's height $ρ$ is not yet positive, so there is no $f$ and no margin to show.")
        return
    if solution.formulation.equalities:
        yield from optimum.intercept()
    yield from function_steps(solution, write, naming)
    yield from duality_steps(solution, write)
    yield from residual_steps(solution, write)
    yield from case_steps(solution, write, naming)


def _summary(solution: MulticlassSolution, naming: Naming) -> Iterator[Block]:
    count, pairs = len(solution.solutions), solution.dual.strategy == "ovo"
    keys = list(solution.solutions) if solution.kkt.ok else worst_first(solution)
    yield Heading("The problems")
    yield say(
        f"The {len(solution.dual.classes)} classes give {count:,} two-class problems. "
        + ("Each pair votes, and the class with the most votes wins." if pairs else "The largest $f(x)$ wins.")
        + when(count > LISTED, f" The table shows the {'first' if solution.kkt.ok else 'worst'} few.")
    )
    rows = []
    for key in keys[:LISTED]:
        each = solution[key]
        counts = [[f"{each.formulation.training.n:,}"], [f"{len(each.support):,}"]]
        figures = [prose(f"${decimal(each.objective)}$"), prose(f"${decimal(each.kkt.violation, 2)}$")]
        rows.append([prose("@", naming.problem(key)), *counts, *figures, ["yes" if each.kkt.ok else "NO"]])
    headings = ("problem", "points", "support vectors", "objective", "KKT violation", "certified")
    yield Table([[name] for name in headings], rows)
