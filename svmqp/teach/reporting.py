"""`report`: one HTML file with the verdict, the plots, the derivation and the residuals."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.text import Text

from .. import __version__
from ..duals.multiclass import MulticlassSolution
from ..models.solution import Solution
from ..support.errors import InputError
from . import plots
from .banner import banner_of
from .explanation import Explanation, derivation
from .plots.fonts import can_draw
from .rows import row_table
from .source import Naming, Source
from .standing import CASES
from .subjects import (
    AnySolution,
    Subject,
    as_dual,
    as_solution,
    has_model,
    heading_of,
    labels_of,
    problems,
    worst_first,
)
from .web import checked_path, deliver, render

_PROBLEMS = 5000  # that the page lists, which is every pair of 100 classes


class Picture(NamedTuple):
    description: str
    address: str
    """The image itself, as a data URI."""


class ProblemLine(NamedTuple):
    """One two-class problem's verdict. `place` is its number in the solution's own order."""

    place: int
    name: str
    ok: bool
    violation: float
    points: int
    support: int
    wrong: int | None


def report(
    problem: Subject,
    path: str | PathLike[str] | None = None,
    *,
    title: str | None = None,
    feature_names: Sequence[object] | None = None,
    notes: Sequence[str] = (),
    facts: Mapping[str, str] | None = None,
    source: Source | None = None,
) -> Path | str:
    """Write the report of a dual or its solution, and return the path. Without a path, return the HTML.

    The file needs no network. `facts`, such as a test score, and `notes` are shown under the verdict.
    `source` leads rows, labels and units back to a file.
    """
    checked_path(path)
    naming = Naming.checked(as_dual(problem).gram.X.shape, feature_names, source)
    solution = as_solution(problem)
    explanation = Explanation(heading_of(solution), list(derivation(solution, naming)))
    html = render(
        "report.html",
        title=title or heading_of(solution),
        verdict=banner_of(solution, naming),
        facts=_facts(solution, naming, facts or {}),
        notes=[notes] if isinstance(notes, str) else notes or (),
        problems=_problem_lines(solution, naming) if isinstance(solution, MulticlassSolution) else [],
        problem_count=len(problems(solution)),
        pictures=_pictures(solution, naming),
        explanation=explanation,
        table=row_table(solution, naming),
        cases=CASES,
        is_derived=isinstance(solution, Solution) and solution.formulation.derivation is not None,
        whole_table="--residuals" if naming.source.command_line else "solution.table()",
        version=__version__,
    )
    return deliver(html, path)


def _facts(solution: AnySolution, naming: Naming, given: Mapping[str, str]) -> dict[str, str]:
    """The solution's own summary, then the score and the class weights unless the caller has stated them."""
    facts = {"problem": heading_of(solution)}
    if isinstance(solution, MulticlassSolution):
        facts |= {"solver": solution.solver, "support vectors": f"{len(solution.support):,}"}
    elif has_model(solution):
        facts |= solution.facts()
    if naming.is_scaled and "intercept" in facts:
        facts["intercept"] += " (on the scaled features)"
    if not given.get("train") and (score := _training_score(solution)):
        facts["train"] = score
    if not given.get("class weights") and (weights := _class_weights(solution, naming)):
        facts["class weights"] = weights
    return facts | {name: text for name, text in given.items() if text}


def _wrong_side(solution: Solution) -> np.ndarray:
    """The training rows that one problem misclassifies."""
    data = solution.formulation.training
    return data.rows[solution.model.interpret(solution.decision_values) != labels_of(data)]


def _training_score(solution: AnySolution) -> str:
    if not all(map(has_model, problems(solution))):
        return ""
    if isinstance(solution, MulticlassSolution):
        # A row that is on the right side in each of its problems wins the vote, so only the others are predicted.
        doubtful = np.unique(np.concatenate([_wrong_side(part) for part in problems(solution)]))
        codes, classes = solution.dual.problems.codes, solution.dual.classes
        predicted = solution.model.predict(solution.dual.gram.X[doubtful])
        wrong, count = int((predicted != classes[codes[doubtful]]).sum()), int((codes >= 0).sum())
    elif (data := solution.formulation.training).classes is not None:
        wrong, count = len(_wrong_side(solution)), data.n
    elif solution.formulation.derivation is not None:  # a primal does not say what a good prediction is
        return ""
    elif data.y is not None:
        return f"root mean square error {np.sqrt(np.mean((solution.decision_values - data.y) ** 2)):.4g}"
    else:
        return f"{np.count_nonzero(solution.decision_values < 0):,} of {data.n:,} points outside the region"
    return f"accuracy {1 - wrong / count:.1%} ({wrong:,} of {count:,} misclassified)"


def _class_weights(solution: AnySolution, naming: Naming) -> str:
    """Each class's weight, if the weights differ and go by class alone."""
    if isinstance(solution, MulticlassSolution):
        classes, codes, weights = solution.dual.classes, solution.dual.problems.codes, solution.dual.problems.weights
    elif (data := solution.formulation.training).classes is not None:
        classes, codes, weights = data.classes, data.classes.searchsorted(labels_of(data)), data.weights
    else:
        return ""
    typical = np.ones(len(classes))
    typical[codes[codes >= 0]] = weights[codes >= 0]
    if (typical == 1).all() or (typical[codes] != weights)[codes >= 0].any():
        return ""
    return ", ".join(f"{naming.label(label)}: {weight:.4g}" for label, weight in zip(classes.tolist(), typical))


def _problem_lines(solution: MulticlassSolution, naming: Naming) -> list[ProblemLine]:
    places, lines = {key: place for place, key in enumerate(solution.solutions)}, []
    for key in worst_first(solution)[:_PROBLEMS]:
        part = solution[key]
        wrong = len(_wrong_side(part)) if has_model(part) else None
        counts = part.formulation.training.n, len(part.support), wrong
        lines.append(ProblemLine(places[key], naming.problem(key), part.kkt.ok, part.kkt.violation, *counts))
    return lines


def _pictures(solution: AnySolution, naming: Naming) -> list[Picture]:
    """The page is white whatever style the caller's own plots have."""
    with matplotlib.style.context(["default", {"svg.fonttype": "none"}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # such text is left to the browser, below
        return list(_drawn(solution, naming))


def _drawn(solution: AnySolution, naming: Naming) -> Iterator[Picture]:
    source = naming.source
    drawings: dict[str, Callable[..., object]] = {
        "The training points and the model": partial(plots.plot_boundary, feature_names=naming.features, source=source),
        "α against the decision function": plots.plot_alpha,
        "The KKT residuals of each variable": plots.plot_residuals,
        "The eigenvalues of the Gram matrix": plots.plot_spectrum,
        "The dual objective over its feasible set": partial(plots.plot_feasible_set, source=source),
        "The KKT violation during the solve": plots.plot_convergence,
    }
    for description, draw in drawings.items():
        figure, image = Figure(figsize=(5.6, 4.6), layout="constrained"), io.BytesIO()
        try:
            draw(solution, ax=figure.add_subplot())
        except InputError:  # how a plot says that it does not apply, as a boundary to a precomputed kernel
            continue
        # An SVG holds its words as text, for the reader's browser to set if this machine has no font for them.
        is_png = can_draw("".join(text.get_text() for text in figure.findobj(Text)))
        figure.savefig(image, format="png" if is_png else "svg", dpi=150)
        kind = "png" if is_png else "svg+xml"
        yield Picture(description, f"data:image/{kind};base64,{base64.b64encode(image.getvalue()).decode()}")
