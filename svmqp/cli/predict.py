"""`svmqp predict`: one row of output for each row of the data."""

import sys
from argparse import Namespace

import numpy as np

from ..io.recipe import Recipe
from ..io.table import counted
from ..models.saving import load
from ..support.errors import InputError
from . import scores
from .codes import Record, Reply
from .data import read_table
from .output import bullets, write_csv
from .stored import rows_for


def run(args: Namespace) -> Reply:
    saved, table = load(args.model), read_table(args.data, args)
    data = rows_for(saved, table, args.target)
    if data.mismatch and args.target is not None:
        raise InputError(f"{table.source} has {data.mismatch}. Spell the labels as in training, or drop --target.")
    recipe, (model, X) = data.recipe, saved.after_recipe(data.X)
    values = model.decision_function(X)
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
