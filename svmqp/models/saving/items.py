"""Support vectors that hold strings, or whose columns a kernel reads by name, as JSON."""

from typing import Any

import numpy as np

from ...io.memory import column_names
from ...kernels import Kernel, OnColumns
from ...support.errors import InputError
from ...support.items import Data, Items, given
from .parts import require


def write_items(points: Data, kernel: Kernel) -> dict[str, Any]:
    """A column that the kernel does not read is left out, since it may hold anything, such as people's names."""
    names, cells = column_names(given(points)), np.array(given(points), object)
    if cells.ndim == 1 and all(isinstance(cell, str) for cell in cells):
        return {"strings": cells.tolist()}
    if cells.ndim != 2:
        raise InputError("A model file holds strings or a table, and these points are neither; use pickle.")
    read = _columns_read(kernel, names, cells.shape[1])
    columns = [
        [cell if isinstance(cell, str) else float(cell) for cell in column] if place in read else None
        for place, column in enumerate(cells.T)
    ]
    return {"names": names, "columns": columns}


def _columns_read(kernel: Kernel, names: list[str], width: int) -> set[int]:
    if isinstance(kernel, OnColumns):
        return {names.index(column) if isinstance(column, str) else column % width for column in kernel.columns}
    if not kernel.parts():
        return set(range(width))
    return set().union(*(_columns_read(part, names, width) for part in kernel.parts()))


def read_items(stored: dict[str, Any]) -> Items:
    if "strings" in stored:
        return Items(list(stored["strings"]))
    lengths = {len(column) for column in stored["columns"] if column is not None}
    require(len(lengths) == 1, "the support vectors' columns differ in length")
    cells = np.full((lengths.pop(), len(stored["columns"])), "", object)
    for place, column in enumerate(stored["columns"]):
        if column is not None:
            cells[:, place] = column
    if not stored["names"]:
        return Items(cells)
    import pandas as pd  # the rows to predict are a DataFrame too

    return Items(pd.DataFrame(cells, columns=stored["names"]))
