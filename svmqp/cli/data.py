"""From the arguments to tables and training data."""

from argparse import Namespace
from dataclasses import fields, replace
from typing import Any

import numpy as np

from ..io.prepare import prepare
from ..io.read import read
from ..io.recipe import Dataset, Recipe
from ..io.table import ReadOptions, Table
from ..support.errors import InputError
from .options import FORMULATIONS

PREPROCESSING = ("target", "scale", "missing", "ignore", "keep", "categorical")


def read_table(source: str, args: Namespace) -> Table:
    return read(source, ReadOptions(**{field.name: getattr(args, field.name) for field in fields(ReadOptions)}))


def training_data(table: Table, args: Namespace) -> Dataset:
    task = FORMULATIONS.get(args.formulation, args.task)
    if args.task not in (None, task):
        raise InputError(f"--formulation {args.formulation} is for {task}, not for --task {args.task}. Drop one.")
    given: dict[str, Any] = {name: value for name in PREPROCESSING if (value := getattr(args, name)) is not None}
    if args.kernel != "precomputed":
        return prepare(table, task=task, **given)
    if args.scale not in (None, "none"):
        raise InputError("--scale does not apply to a precomputed kernel, whose values are used as they are. Drop it.")
    if table.sparse is not None and table.sparse.shape[1] == len(table.lines) + 1:
        serials = table.sparse[:, 0].toarray().ravel()
        if serials.any() and (serials != np.arange(1, len(serials) + 1)).any():
            raise InputError(f"The serial numbers (0:i) in {table.source} do not run from 1 upwards. Sort its lines.")
        table = _without_serials(table)
    numbers = [column.name for column in table.columns if not column.is_text.any()]  # kernel values are never ids
    given = {"missing": "error", "keep": numbers} | given | {"scale": "none"}
    data = prepare(table, task=task, **given)
    if data.X.shape[0] != data.X.shape[1]:
        raise InputError(
            f"A precomputed kernel needs a column for each row, but {table.source} has {data.X.shape[0]:,} usable "
            f"rows of {data.X.shape[1]:,} values. Give the square Gram matrix, or name another --kernel."
        )
    return data


def new_rows(table: Table, recipe: Recipe, precomputed: bool) -> Dataset:
    """A row for each of the table's, preprocessed as in training."""
    if precomputed and table.sparse is not None and recipe.encoding.indices[:1] == (1,):
        table = _without_serials(table)
    return recipe.apply(table)


def _without_serials(table: Table) -> Table:
    """LIBSVM's files of kernel values number their rows at index 0."""
    X = table.sparse.copy()
    X.data[X.indices == 0] = 0
    X.eliminate_zeros()
    return replace(table, sparse=X)
