"""`svmqp audit`: certify a saved model, or one of LIBSVM's, against its training data."""

from argparse import Namespace
from dataclasses import replace

import numpy as np

from ..io.recipe import Dataset
from ..io.table import Table, counted
from ..kernels import Precomputed
from ..models.saving import SavedModel, load
from ..studies.audit import examine
from ..support.errors import InputError
from .codes import Exit, Record, Reply
from .data import read_table
from .output import bullets, listed
from .problem import class_weights
from .stored import rows_for
from .terminal import complain


def run(args: Namespace) -> Reply:
    saved, table = load(args.model), read_table(args.data, args)
    data = rows_for(saved, table, args.target)
    rows, target = _training_rows(saved, table, data), data.recipe.target
    given = {name: getattr(args, name) for name in ("C", "nu", "epsilon", "quantile")}
    if args.class_weight is not None:
        if target is None or not target.classes:
            raise InputError("--class-weight applies only to a classifier. Drop it.")
        weights = class_weights(args.class_weight, target)
        given["class_weight"] = list(weights.values()) if isinstance(weights, dict) else weights
    y, row_weights = (None if part is None else part[rows] for part in (data.y, data.weights))
    if (
        y is not None and y.dtype.kind == "U" and saved.classes is not None
    ):  # such as True, which the file has as a word
        known = dict(zip(saved.classes.astype(str).tolist(), saved.classes))
        y = np.array([known.get(label, label) for label in y.tolist()])
    found = examine(replace(saved, recipe=None, columns=()), data.X[rows], y, row_weights, args.tol, **given)

    kkt, parameters = found.kkt, found.statement.parameters
    formulation = found.statement.formulation.replace("_", "-")
    record: Record = {"model": args.model, "data": table.source, "rows": len(rows), "notes": data.notes}
    record |= {"formulation": formulation, "parameters": parameters, "inferred": found.inferred}
    record["kkt"] = {"ok": kkt.ok, "violation": kkt.violation, "gap": kkt.gap, "tol": args.tol}
    if not args.json:
        facts = {"kernel": str(saved.kernel)}
        for name, value in parameters.items():
            origin = " (inferred from the coefficients)" if name in found.inferred else ""
            facts[name.replace("_", " ")] = f"{value:.7g}{origin}" if isinstance(value, float) else f"{value}{origin}"
        print(bullets(f"{table.source}: {counted(len(rows), 'row')}", data.notes), end="\n\n")
        print(listed(f"{args.model} as {formulation}", facts), kkt, sep="\n")
    if not kkt.ok:
        complain("not certified: the model is not that problem's optimum. Check the data, -C and --nu, or train again.")
    return Reply(Exit.OK if kkt.ok else Exit.NOT_CERTIFIED, record)


def _training_rows(saved: SavedModel, table: Table, data: Dataset) -> np.ndarray:
    """The rows that training used, in the order in which a precomputed model counts them."""
    used = data.complete if data.recipe.missing == "drop" else np.ones(len(data.rows), dtype=bool)
    if data.recipe.target is not None:
        if data.mismatch or not data.labelled.any():
            fault = f"has {data.mismatch}" if data.mismatch else "lacks the target"
            raise InputError(f"{table.source} {fault}. Give the file that the model was trained on.")
        used = used & data.labelled
    rows = np.flatnonzero(used)
    if isinstance(saved.kernel, Precomputed) and saved.first_index is not None and table.sparse is not None:
        serials = table.sparse[:, 0].toarray().ravel()
        return rows[np.argsort(serials[rows], kind="stable")]
    return rows
