"""From the arguments to tables and training data."""

from argparse import Namespace
from dataclasses import fields
from functools import partial

from ..io.prepare import prepare
from ..io.read import read
from ..io.recipe import Dataset
from ..io.table import ReadOptions, Table
from ..support.errors import InputError
from .options import FORMULATIONS, UNSCALED_KERNELS

PREPROCESSING = ("target", "scale", "missing", "ignore", "keep", "categorical")


def read_table(source: str, args: Namespace) -> Table:
    return read(source, ReadOptions(**{field.name: getattr(args, field.name) for field in fields(ReadOptions)}))


def training_data(table: Table, args: Namespace) -> Dataset:
    task = FORMULATIONS.get(args.formulation, args.task)
    if args.task not in (None, task):
        raise InputError(f"--formulation {args.formulation} is for {task}, not for --task {args.task}. Drop one.")
    prepared = partial(
        prepare, table, task=task, target=args.target, ignore=args.ignore or (), categorical=args.categorical or ()
    )
    if args.kernel in ("precomputed", "spectrum") and args.scale not in (None, "none"):
        raise InputError(
            f"--scale does not apply to the {args.kernel} kernel, whose data are used as they are. Drop it."
        )
    if args.kernel != "precomputed":
        scale = args.scale or ("none" if args.kernel in UNSCALED_KERNELS else None)
        strings = args.kernel == "spectrum"
        return prepared(scale=scale, missing=args.missing or "fill", keep=args.keep or (), strings=strings)
    numbers = [column.name for column in table.columns if not column.is_text.any()]  # kernel values are never ids
    # Index 0 holds serial numbers, unless the file is a square matrix that counts its columns from 0.
    X = table.sparse
    serials = X is not None and X.shape[1] != X.shape[0] and bool((X.indices == 0).any())
    data = prepared(scale="none", missing=args.missing or "error", keep=args.keep or numbers, serials=serials)
    if data.X.shape[0] != data.X.shape[1]:
        raise InputError(
            f"A precomputed kernel needs a column for each row, but {table.source} has {data.X.shape[0]:,} usable "
            f"rows of {data.X.shape[1]:,} values. Give the square Gram matrix, or name another --kernel."
        )
    return data
