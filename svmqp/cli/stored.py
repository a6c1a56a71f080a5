"""A file's rows as a saved model needs them."""

from dataclasses import replace

import numpy as np

from ..io import cells
from ..io.encoding import Encoding
from ..io.prepare import find_column
from ..io.recipe import Dataset, Recipe, Target
from ..io.scaling import Scaling
from ..io.table import Table
from ..kernels import Precomputed
from ..models.saving import SavedModel
from ..support.errors import InputError
from ..support.items import Items


def rows_for(saved: SavedModel, table: Table, target: str | None) -> Dataset:
    """A row for each of the table's. `target` names the column of true values, if it differs from training's."""
    recipe = saved.recipe or _plain_recipe(saved, table)
    if target is not None:
        recipe = _with_target(recipe, table, target)
    encoding = recipe.encoding
    if isinstance(saved.kernel, Precomputed) and encoding.indices[:1] == (1,) and not encoding.serials:
        # This passes over index 0, which may number the rows.
        recipe = replace(recipe, encoding=replace(encoding, serials=tuple(range(*encoding.indices))))
    data = recipe.apply(table)
    if saved.recipe is None and not data.complete.all():
        raise InputError(
            f"{table.source} has missing cells ({table.where(~data.complete)}), and the model was saved without "
            "values to fill them with. Fill them in."
        )
    return data


def _plain_recipe(saved: SavedModel, table: Table) -> Recipe:
    """For a model saved from Python or by LIBSVM: the columns as they are, and the target, if any, last."""
    width, classes = saved.model.n_features, saved.classes
    if table.sparse is not None:
        first = int(not (table.sparse.indices == 0).any()) if saved.first_index is None else saved.first_index
        if isinstance(saved.kernel, Precomputed) and table.sparse.shape[1] > width:  # index 0 numbers the rows
            first = 1
            if saved.first_index is not None:  # LIBSVM's model ends at its last support vector
                width = table.sparse.shape[1] - 1
        encoding = Encoding(indices=(first, first + width))
    else:
        names = saved.columns or tuple(f"x{j + 1}" for j in range(width))
        if isinstance(saved.model.points, Items):
            encoding = Encoding(names, bool(saved.columns), strings=names[0])
        else:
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
