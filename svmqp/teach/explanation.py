"""`explain`: the derivation of one problem, from its primal to its proof."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ..duals import Dual
from ..duals.multiclass import MulticlassDual, MulticlassSolution
from ..models.solution import Solution
from ..support.errors import InputError
from .document import Block, Heading, Table, prose, say
from .latex import as_latex
from .numerals import Numerals, checks_exactly, decimal
from .optimum import Optimum
from .plain import as_markdown, as_text
from .problem import LISTED, data_steps, dual_steps, kernel_steps, primal_steps


@dataclass(frozen=True, repr=False)
class Explanation:
    """A derivation. `str` gives it as terminal text, and a notebook shows it typeset."""

    title: str
    blocks: Sequence[Block]

    def __repr__(self) -> str:
        return as_text(self.title, self.blocks)

    def markdown(self) -> str:
        """With pipe tables, and mathematics between dollar signs."""
        return as_markdown(self.title, self.blocks)

    def latex(self) -> str:
        """A whole document. Its first line names pdflatex, or xelatex if the labels need that."""
        return as_latex(self.title, self.blocks)

    def html(self) -> str:
        """A fragment with MathML, which needs no script and no network."""
        from .web import render

        return render("derivation.html", explanation=self, heading=self.title)

    _repr_markdown_, _repr_html_ = markdown, html


def explain(problem: Any, *, feature_names: Sequence[str] | None = None) -> Explanation:
    """Derive a dual, or the dual of a solution, with its own numbers. A dual is solved first.

    Of several classes it gives a summary and the first two-class problem.
    """
    solution = solved(problem)
    names = checked_names(feature_names, solution)
    if isinstance(solution, Solution):
        return Explanation(str(solution.dual), [say("@", solution.kkt), *_derivation(solution, names)])
    first = next(iter(solution.solutions.values()))
    return Explanation(str(solution.dual), [*_summary(solution), *_derivation(first, names)])


def solved(problem: Any) -> Solution | MulticlassSolution:
    if isinstance(problem, Dual | MulticlassDual):
        return problem.solve()
    if not isinstance(problem, Solution | MulticlassSolution):
        raise InputError(
            f"Expected a dual or its solution, but got {type(problem).__name__}, which does not hold the training "
            "problem. Pass one such as c_svc(X, y, kernel, C), or the result of its solve()."
        )
    return problem


def checked_names(feature_names: Any, solution: Solution | MulticlassSolution) -> list[str] | None:
    if feature_names is None:
        return None
    count = solution.dual.gram.X.shape[1]
    if isinstance(feature_names, str) or not hasattr(feature_names, "__len__") or len(feature_names) != count:
        raise InputError(f"feature_names must list {count} names, one for each column of X; or leave it out.")
    return [str(name) for name in feature_names]


def problem_name(key: Any) -> str:
    """A key of a multiclass solution, in words."""
    return "{} against {}".format(*key) if isinstance(key, tuple) else f"{key} against the rest"


def _derivation(solution: Solution, feature_names: Sequence[str] | None) -> Iterator[Block]:
    form, write = solution.formulation, Numerals(checks_exactly(solution))
    optimum = Optimum(solution, write)
    yield from data_steps(form, feature_names)
    yield from primal_steps(form)
    yield from kernel_steps(form, write)
    yield from dual_steps(form, write)
    if solution.dual.is_edited:
        yield from optimum.edits()
    yield from optimum.alpha()
    if form.equalities:
        yield from optimum.intercept()
    yield from optimum.function()
    yield from optimum.duality()
    yield from optimum.cases()


def _summary(solution: MulticlassSolution) -> Iterator[Block]:
    problems, pairs = solution.solutions, solution.dual.strategy == "ovo"
    yield say("@", solution.kkt)
    yield Heading("The problems")
    yield say(
        f"The {len(solution.dual.classes)} classes give {len(problems):,} two-class problems. "
        + ("Each pair votes, and the class with the most votes wins." if pairs else "The largest $f(x)$ wins.")
        + " The table shows the first few." * (len(problems) > LISTED)
    )
    rows = [
        [prose("@", problem_name(key)), [f"{each.formulation.training.n:,}"], [f"{len(each.support):,}"]]
        + [prose(f"${decimal(each.objective)}$"), prose(f"${decimal(each.kkt.violation, 2)}$")]
        for key, each in islice(problems.items(), LISTED)
    ]
    yield Table([[name] for name in ("problem", "points", "support vectors", "objective", "KKT violation")], rows)
    yield say(
        "What follows derives the first, @. To see another, explain solution[key]."
        + " The label “True” marks the one class." * (not pairs),
        problem_name(next(iter(problems))),
    )
