"""`report`: one HTML file with the verdict, the plots, the derivation and the residuals."""

import base64
import io
from collections.abc import Iterator, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .. import __version__
from ..duals.multiclass import MulticlassSolution
from ..kkt.certificate import RESIDUALS
from ..models.solution import Solution
from ..support.errors import InputError
from ..support.files import replacing
from . import plots
from .explanation import checked_names, explain, problem_name, solved
from .web import render

_ROWS = 500
_HEADINGS = {"alpha": "α", "f": "f(x)", "state": "case"}


class Cell(NamedTuple):
    """`key` is the number to sort by, or None for text."""

    text: str
    key: float | None


def report(
    problem: Any,
    path: str | PathLike[str] | None = None,
    *,
    title: str | None = None,
    feature_names: Sequence[str] | None = None,
    notes: Sequence[str] = (),
) -> Path | str:
    """Write the report of a dual or its solution, and return the path. Without a path, return the HTML.

    The file needs no network. `notes` are lines to show under the verdict, such as how the data were prepared.
    """
    if path is not None and not isinstance(path, str | PathLike):
        raise InputError(f"path must be a file's name such as 'report.html', but got {type(path).__name__}.")
    solution = solved(problem)
    names = checked_names(feature_names, solution)
    table, total = _residuals(solution)
    html = render(
        "report.html",
        title=title or str(solution.dual),
        kkt=solution.kkt,
        facts=_facts(solution),
        notes=[notes] if isinstance(notes, str) else notes or (),
        pictures=list(_pictures(solution, names)),
        explanation=explain(solution, feature_names=names),
        headings=[_HEADINGS.get(name, name.replace("_", " ")) for name in table.columns],
        rows=[[_cell(name, value) for name, value in row.items()] for row in table.to_dict("records")],
        total=total,
        version=__version__,
    )
    if path is None:
        return html
    with replacing(path) as file:
        file.write(html.encode(errors="replace"))  # a file's name in the title may hold undecodable bytes
    return Path(path)


def _facts(solution: Solution | MulticlassSolution) -> dict[str, str]:
    if isinstance(solution, Solution):
        return {"problem": str(solution.dual), **solution.facts()}
    return {"problem": str(solution.dual), "solver": solution.solver, "support vectors": f"{len(solution.support):,}"}


def _pictures(solution: Solution | MulticlassSolution, names: list[str] | None) -> Iterator[tuple[str, str]]:
    """Each plot that applies, as its description and a PNG in base 64."""
    drawings = {
        "The training points and the model": partial(plots.plot_boundary, solution, feature_names=names),
        "α against the decision function": partial(plots.plot_alpha, solution),
        "The KKT residuals of each variable": partial(plots.plot_residuals, solution),
        "The eigenvalues of the Gram matrix": partial(plots.plot_spectrum, solution.dual),
        "The dual objective over its feasible set": partial(plots.plot_feasible_set, solution.dual),
        "The KKT violation during the solve": partial(plots.plot_convergence, solution),
    }
    for description, draw in drawings.items():
        figure, png = Figure(figsize=(5.6, 4.6), layout="constrained"), io.BytesIO()
        try:
            draw(ax=figure.add_subplot())
        except InputError:  # how a plot says that it does not apply, as a boundary to a precomputed kernel
            continue
        figure.savefig(png, format="png", dpi=150, metadata={"Software": None})
        yield description, base64.b64encode(png.getvalue()).decode()


def _residuals(solution: Solution | MulticlassSolution) -> tuple[pd.DataFrame, int]:
    """The variables with the worst residuals, in their own order, and how many there are in all."""
    if isinstance(solution, Solution):
        return _worst(_variables(solution)), solution.kkt.qp.size
    parts = {problem_name(key): _worst(_variables(each)) for key, each in solution.solutions.items()}
    table = pd.concat(parts, names=["problem"]).reset_index("problem").reset_index(drop=True)
    return _worst(table), sum(each.qp.size for each in solution.kkt.values())


def _variables(solution: Solution) -> pd.DataFrame:
    form, table = solution.formulation, solution.table()
    data, added = form.training, form.qp.size - form.n_alpha
    table["point"] = np.r_[np.resize(data.rows, form.n_alpha), np.full(added, np.nan)]
    if data.classes is not None:
        table.insert(1, "label", [*map(str, data.classes[(data.y > 0).astype(int)]), *[""] * added])
    if len(table) > data.n:
        kinds = ["α"] * data.n + ["α*"] * (form.n_alpha - data.n)
        if form.bounds_on_f is not None:
            kinds += [f"{'lower' if side > 0 else 'upper'} bound {r}" for r, side in zip(*form.bounds_on_f.variables)]
        table.insert(1, "variable", kinds)
    return table


def _worst(table: pd.DataFrame) -> pd.DataFrame:
    """Among equal residuals, which are mostly exact zeros, the larger α is the more telling."""
    order = np.lexsort((-table["alpha"], -table[list(RESIDUALS)].max(axis=1)))
    return table.iloc[np.sort(order[:_ROWS])]


def _cell(column: str, value: Any) -> Cell:
    if isinstance(value, str):
        return Cell(value, None)
    if np.isnan(value):
        return Cell("", None)
    style = ".0f" if column == "point" else ".1e" if column in RESIDUALS and value else ".6g"
    return Cell(format(value + 0.0, style), value)
