"""`svmqp predict`: one row of output for each row of the data."""

import sys
from argparse import Namespace
from dataclasses import replace

import numpy as np

from ..io import cells
from ..io.encoding import Encoding
from ..io.prepare import find_column
from ..io.recipe import Recipe, Target
from ..io.scaling import Scaling
from ..io.table import Table, counted
from ..kernels import Precomputed
from ..models.saving import SavedModel, load
from ..models.saving.saved import widened
from ..support.errors import InputError
from . import scores
from .codes import Record, Reply
from .data import new_rows, read_table
from .output import bullets, write_csv


def run(args: Namespace) -> Reply:
    saved, table = load(args.model), read_table(args.data, args)
    recipe = saved.recipe or _plain_recipe(saved, table)
    if args.target is not None:
        recipe = _with_target(recipe, table, args.target)
    data = new_rows(table, recipe, isinstance(saved.kernel, Precomputed))
    if data.mismatch and args.target is not None:
        raise InputError(f"{table.source} has {data.mismatch}. Spell the labels as in training, or drop --target.")
    if isinstance(data.X, np.ndarray) and (gaps := np.isnan(data.X).sum(axis=1) > 0).any():
        raise InputError(
            f"{table.source} has missing cells ({table.where(gaps)}), and the model was saved without values "
            "to fill them with. Fill them in."
        )
    model = widened(saved.model, data.X.shape[1])
    values = model.decision_function(data.X)
    predicted = model.interpret(values)
    measured = scores.score(data, predicted) if scores.scorable(data) else None
    notes = list(data.notes)
    if data.mismatch:  # new rows often carry a stand-in label, and still need their predictions
        notes.append(f"Not scored, since the data has {data.mismatch}.")
    if saved.certified is False:
        notes.append("The model was saved without being certified.")

    classes = None if model.classes is None else _spelled(recipe, model.classes)
    columns = {"line": data.lines.tolist(), "prediction": _spelled(recipe, predicted)}
    if args.decision:
        names = ["decision"] if values.ndim == 1 else [f"decision {label}" for label in classes or ()]
        columns |= dict(zip(names, values.reshape(len(values), -1).T.tolist()))
    if args.output is not None or not args.json:
        write_csv(columns, args.output)
    if args.json:
        record: Record = {
            "data": table.source,
            "rows": len(values),
            "task": recipe.task,
            "notes": notes,
            "scores": measured,
        }
        record |= {"classes": classes, "lines": data.lines}
        record["predictions"] = predicted if recipe.target is None or recipe.target.numeric else columns["prediction"]
        return Reply(record=record | ({"decision": values} if args.decision else {}))
    sys.stdout.flush()  # so that on a terminal the summary comes last
    heading = f"{table.source}: {counted(len(values), 'row')}" + (f"; {scores.describe(measured)}" if measured else "")
    print(bullets(heading, notes), file=sys.stderr if args.output is None else sys.stdout)
    if args.output is not None:
        print(f"Wrote the predictions to {args.output}.")
    return Reply()


def _spelled(recipe: Recipe, predicted: np.ndarray) -> list[float] | list[str]:
    if recipe.target is None or not recipe.target.classes:
        return predicted.tolist()
    return recipe.target.spell((predicted if recipe.target.numeric else predicted.astype(str)).tolist())


def _plain_recipe(saved: SavedModel, table: Table) -> Recipe:
    """For a model saved from Python: the columns as they are, and the target, if any, last."""
    width, classes = saved.model.n_features, saved.classes
    if table.sparse is not None:
        first = int(not (table.sparse.indices == 0).any())
        encoding = Encoding(indices=(first, first + width))
    else:
        names = saved.columns or tuple(f"x{j + 1}" for j in range(width))
        encoding = Encoding(names, bool(saved.columns), names)
    name = "the target"
    target = Target(name, None, numeric=True) if saved.model.task == "regression" else None
    if classes is not None:
        numeric = classes.dtype.kind in "iuf" and bool((np.abs(classes) < 2**53).all())
        labels = tuple(map(cells.spelling, classes) if numeric else classes.astype(str).tolist())
        target = Target(name, None, numeric, labels, labels)
    return Recipe(target, encoding, Scaling("none"))


def _with_target(recipe: Recipe, table: Table, selector: str) -> Recipe:
    if recipe.target is None or table.apart:
        reason = "a one-class model has none" if recipe.target is None else f"{table.source} keeps its target apart"
        raise InputError(f"--target does not apply, since {reason}. Drop it.")
    column = find_column(table, selector)
    if table.named and recipe.encoding.named and column.name in recipe.encoding.used:
        raise InputError(f"--target names {column.name!r}, which is one of the model's features. Name another column.")
    return replace(recipe, target=replace(recipe.target, name=column.name, position=table.columns.index(column)))
