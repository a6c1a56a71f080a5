"""`save`, `export` and `load`, which choose the format. docs/saved-models.md and docs/export.md describe the files."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from ...io.recipe import Recipe
from ...support.errors import InputError
from ...support.files import replacing
from . import archive, libsvm
from .saved import SavedModel
from .sources import as_saved

Location = str | PathLike[str]

_FORMAT_OF_SUFFIX = {".onnx": "onnx", ".model": "libsvm", ".libsvm": "libsvm"}


def save(model: object, path: Location, *, columns: Sequence[str] | None = None, recipe: Recipe | None = None) -> None:
    """Write a model, a solution, a fitted estimator or its pipeline to exactly `path`, whole or not at all.

    `columns` names its features, and `recipe` is the `svmqp.io` preprocessing that made them.
    """
    saved = as_saved(model)
    saved = replace(saved, columns=saved.columns if columns is None else tuple(columns), recipe=recipe or saved.recipe)
    with replacing(path) as file:
        archive.write(saved, file)


def export(model: object, path: Location, *, format: str | None = None, dtype: DTypeLike = np.float64) -> None:
    """Write anything that `save` takes for another runtime: ONNX to a ".onnx" file, or LIBSVM's format to ".model".

    `format`, "onnx" or "libsvm", overrides the suffix. `dtype` is that of an ONNX graph's input and scores.
    """
    format = format or _FORMAT_OF_SUFFIX.get(Path(path).suffix.lower())
    if format not in _FORMAT_OF_SUFFIX.values():
        raise InputError(
            f"Cannot export to {path}: end the name in .onnx or .model, or give the format onnx or libsvm."
        )
    if isinstance(model, str | PathLike):
        model = load(model)
    content = libsvm.write(as_saved(model)).encode() if format == "libsvm" else _as_onnx(as_saved(model), dtype)
    with replacing(path) as file:
        file.write(content)


def _as_onnx(saved: SavedModel, dtype: DTypeLike) -> bytes:
    try:
        from .onnx import serialized
    except ModuleNotFoundError as error:
        raise InputError(f"ONNX export needs the package {error.name}; run pip install 'svmqp[onnx]'.") from None
    return serialized(saved, np.dtype(dtype))


def load(path: Location) -> SavedModel:
    """Read what `save` or `svmqp solve --save` wrote, or a LIBSVM model file. Nothing in the file is ever run."""
    try:
        with open(path, "rb") as file:
            reader = libsvm.read if libsvm.FIRST_WORD in file.peek()[:32] else archive.read
            return reader(file, str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a saved model.") from None
