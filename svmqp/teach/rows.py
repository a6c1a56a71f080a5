"""The report's table: the rows that a reader looks for, under the names that they have in the data."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..duals.multiclass import MulticlassSolution
from ..models.solution import Solution
from .source import Naming
from .standing import CASES, Standing
from .subjects import AnySolution, has_model, labels_of

FLAGGED_ROWS = 5000
"""The most violators that the table holds, and the most rows on the wrong side."""

ORDINARY_ROWS = 500
"""The table's room for all other rows, which the problems and their cases share."""

_RESIDUALS = ("primal_feasibility", "dual_feasibility", "complementary_slackness")
_HEADINGS = {"alpha": "α", "f": "f(x)"}


class Cell(NamedTuple):
    """`key` is the number to sort by, or None for text."""

    text: str
    key: float | None


class Row(NamedTuple):
    """The cells, and what the page filters by. `problem` is a place in the list of problems."""

    cells: list[Cell]
    problem: int
    case: str
    wrong: bool
    violates: bool


@dataclass(frozen=True)
class RowTable:
    """`total`, `wrong` and `violators` count all of the solution's variables, listed or not."""

    headings: list[str]
    rows: list[Row]
    total: int
    wrong: int
    violators: int


def row_table(solution: AnySolution, naming: Naming) -> RowTable:
    frames, total, wrong, violators = [], 0, 0, 0
    for place, (part, named) in enumerate(_parts(solution, naming)):
        is_derived = part.formulation.derivation is not None
        frame = (_multipliers if is_derived else _variables)(part, named).assign(place=place)
        total, wrong, violators = total + len(frame), wrong + frame.wrong.sum(), violators + frame.violates.sum()
        frames.append(_sought(frame))
        if len(frames) > 200:  # so that thousands of problems never hold all their rows at once
            frames = [_sought(pd.concat(frames, ignore_index=True))]
    frame = _sought(pd.concat(frames, ignore_index=True))
    if isinstance(solution, MulticlassSolution):
        keys = list(solution.solutions)
        frame.insert(1, "problem", [naming.problem(keys[place]) for place in frame.place])
        rows, copies = np.unique(frame.row, return_inverse=True)
        predicted = solution.model.predict(solution.dual.gram.X[rows])[copies]
        classes = solution.dual.classes[solution.dual.problems.codes[frame.row]]
        frame["label"] = [naming.label(label) for label in classes.tolist()]
        frame.insert(3, "predicted", [naming.label(label) for label in predicted.tolist()])
        frame["note"] = np.where(predicted != classes, "misclassified", np.where(frame.wrong, "wrong side", ""))
    else:
        frame["note"] = np.where(frame.wrong, "misclassified", "")
    violation = np.where(frame.note == "", "violator", frame.note + ", violator")
    frame["note"] = np.where(frame.violates, violation, frame.note)
    if "row" in frame:
        frame["row"] = np.where(frame.row >= 0, naming.rows(frame.row.clip(0).to_numpy()), np.nan)
    shown = frame.drop(columns=["place", "wrong", "violates", "miss", "distance"]).rename(
        columns={"row": naming.row_word}
    )
    listed = [
        Row([_cell(name, value) for name, value in cells.items()], place, cells["case"], is_wrong, violates)
        for cells, place, is_wrong, violates in zip(shown.to_dict("records"), frame.place, frame.wrong, frame.violates)
    ]
    headings = [_HEADINGS.get(name, name.replace("_", " ")) for name in shown.columns]
    return RowTable(headings, listed, total, int(wrong), int(violators))


def _parts(solution: AnySolution, naming: Naming) -> Iterator[tuple[Solution, Naming]]:
    if isinstance(solution, MulticlassSolution):
        yield from ((part, naming.within(key)) for key, part in solution.solutions.items())
    else:
        yield solution, naming


def _variables(solution: Solution, naming: Naming) -> pd.DataFrame:
    """A row for each variable of one problem. One that belongs to no training row has the row −1."""
    form, standing = solution.formulation, Standing(solution)
    data, size = form.training, len(standing.case)

    def per_variable(values: np.ndarray, otherwise: object) -> np.ndarray:
        return np.concatenate([np.resize(values, form.n_alpha), np.full(size - form.n_alpha, otherwise)])

    f = solution.decision_values if has_model(solution) else np.full(data.n, np.nan)
    table: dict[str, object] = {"row": per_variable(data.rows, -1)}
    if size > data.n:
        kinds = ["α"] * data.n + ["α*"] * (form.n_alpha - data.n)
        if form.bounds_on_f is not None:
            kinds += [f"{'lower' if side > 0 else 'upper'} bound {r}" for r, side in zip(*form.bounds_on_f.variables)]
        table["variable"] = kinds
    wrong = np.zeros(data.n, bool)
    if data.classes is not None and data.y is not None:
        labels = np.array([naming.label(label) for label in data.classes.tolist()], object)
        table["label"] = per_variable(labels[(data.y > 0).astype(int)], "")
        wrong = ((f > 0) != (data.y > 0)) & np.isfinite(f)
    elif data.y is not None:
        table["y"] = per_variable(data.y, np.nan)
    table |= {"alpha": solution.reading.variables, "case": np.array(CASES)[standing.case]}
    table |= {"f": per_variable(f, np.nan)} | {name: getattr(standing.residuals, name) for name in _RESIDUALS}
    flags = {"wrong": per_variable(wrong, False), "violates": standing.violates, "miss": standing.miss}
    return pd.DataFrame(table | flags | {"distance": np.abs(per_variable(f, 0.0))})


def _multipliers(solution: Solution, naming: Naming) -> pd.DataFrame:
    """A row for each variable of a derived dual, under its symbol in the derivation."""
    from .derived.steps import Derived  # which loads cvxpy, as a primal has already

    form, standing = solution.formulation, Standing(solution)
    blocks, data = Derived(form).dual.blocks, form.training
    own = np.concatenate([np.zeros(0, int), *(block.variables for block in blocks)])
    entries = np.concatenate([np.zeros(0, int), *(block.entries for block in blocks)])
    table: dict[str, object] = {
        "multiplier": [block.symbol for block in blocks for _ in block.variables],
        "entry": entries,
    }
    wrong = np.zeros(len(own), bool)
    if data.classes is not None and form.base is None:  # Crammer and Singer's entries run down the rows, class by class
        rows, labels, predicted = entries % data.n, labels_of(data), solution.model.interpret(solution.decision_values)
        table = {
            "row": rows,
            "for the class": data.classes[entries // data.n],
            "label": labels[rows],
            "predicted": predicted[rows],
        }
        table |= {name: [naming.label(label) for label in np.asarray(table[name]).tolist()] for name in list(table)[1:]}
        wrong = (labels != predicted)[rows]
    table |= {"alpha": solution.reading.variables[own], "case": np.array(CASES)[standing.case[own]]}
    table |= {"slope": standing.slopes[own]} | {name: getattr(standing.residuals, name)[own] for name in _RESIDUALS}
    flags = {"wrong": wrong, "violates": standing.violates[own], "miss": standing.miss[own]}
    return pd.DataFrame(table | flags | {"distance": np.abs(standing.slopes[own])})


def _sought(table: pd.DataFrame) -> pd.DataFrame:
    """The worst violators, the rows furthest on the wrong side, and some of each case, all in their own order."""
    if len(table) <= ORDINARY_ROWS:
        return table
    plain = table[~(table.wrong | table.violates)]
    chosen = [table.miss[table.violates].nlargest(FLAGGED_ROWS), table.distance[table.wrong].nlargest(FLAGGED_ROWS)]
    # The problems and their cases take turns. Of the zeros, those nearest the boundary tell the most.
    ranked = plain.sort_values(["alpha", "distance"], ascending=[False, True])
    turn = ranked.groupby(["place", "case"]).cumcount()
    chosen.append(turn.nsmallest(ORDINARY_ROWS))
    return table.loc[np.unique(np.concatenate([each.index for each in chosen]))]


def _cell(column: str, value: str | float) -> Cell:
    if isinstance(value, str):
        return Cell(value, None)
    if np.isnan(value):
        return Cell("", None)
    style = ".0f" if column in ("row", "line", "entry") else ".1e" if column in _RESIDUALS and value else ".6g"
    return Cell(format(value + 0.0, style), value)
