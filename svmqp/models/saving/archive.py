"""The model file: an npz archive with a JSON header. docs/saved-models.md specifies it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import scipy.sparse as sp

from ... import __version__
from ...io.recipe import Recipe
from ...kernels import RKHSFunction
from ...support.checks import as_matrix, as_number
from ...support.errors import InputError
from ...support.files import replacing
from ..model import Model
from ..multiclass import MulticlassModel
from . import parts
from .parts import Arrays, require
from .saved import SavedModel, as_saved

FORMAT = "svmqp-model"
VERSION = 1


def save(
    model: Any, path: str | PathLike[str], *, columns: Sequence[str] | None = None, recipe: Recipe | None = None
) -> None:
    """Write a model, a solution or a fitted estimator to exactly `path`, whole or not at all.

    `columns` names its features, and `recipe` is the `svmqp.io` preprocessing that made them.
    """
    saved = as_saved(model)
    saved = replace(saved, columns=saved.columns if columns is None else tuple(columns), recipe=recipe or saved.recipe)
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__} | _write_model(saved.model, arrays)
    header |= {"columns": saved.columns, "recipe": saved.recipe and saved.recipe.to_dict()}
    header |= {"pairwise": saved.pairwise, "certified": saved.certified}
    text = json.dumps(header, allow_nan=False).encode()
    with replacing(path) as file:
        np.savez(file, header=np.frombuffer(text, np.uint8), **arrays)


def load(path: str | PathLike[str]) -> SavedModel:
    """Read what `save` or `svmqp solve --save` wrote. Nothing in the file is ever run."""
    header, arrays = _open(path)
    try:
        recipe = None if header["recipe"] is None else Recipe.from_dict(header["recipe"])
        model = _read_model(header, arrays)
        task = "one-class" if model.task == "novelty" else model.task
        require(recipe is None or recipe.task == task, "its preprocessing is for another task")
        return SavedModel(model, tuple(header["columns"]), recipe, bool(header["pairwise"]), header["certified"])
    except (KeyError, ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        fault = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error).split(". ")[0]
        raise InputError(f"{path} is damaged: {fault.rstrip('.')}. Copy or save the model again.") from None


def _open(path: str | PathLike[str]) -> tuple[dict[str, Any], Arrays]:
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes()) if "header" in archive else None
            ours = isinstance(header, dict) and header.get("format") == FORMAT
            readable = ours and header and header.get("version") == VERSION
            arrays = {name: np.asarray(archive[name]) for name in archive.files if readable}
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a saved model.") from None
    except Exception as error:  # zipfile, numpy and json raise many unrelated types for a damaged file
        raise InputError(
            f"{path} is not an svmqp model, or is truncated or damaged ({error}). Copy or save the model again."
        ) from None
    if not (ours and header):
        raise InputError(f"{path} is not an svmqp model. Name a file written by svmqp.save or svmqp solve --save.")
    if not readable:
        raise InputError(
            f"{path} has format version {header.get('version')}, and svmqp {__version__} reads version {VERSION}. "
            "Upgrade svmqp to load a newer file."
        )
    return header, arrays


def _write_model(model: Model | MulticlassModel, arrays: Arrays) -> dict[str, Any]:
    header: dict[str, Any] = {"task": model.task, "kernel": parts.write_kernel(model.kernel)}
    header["classes"] = parts.write_classes(model.classes, arrays)
    if model.origin is not None:
        arrays["origin"] = model.origin
    if isinstance(model, MulticlassModel):
        parts.write_matrix("points", model.points, arrays)
        parts.write_matrix("coef", model.coef, arrays)
        arrays["offsets"] = model.offsets
        return header | {"strategy": model.strategy, "self_weight": 0.0}
    parts.write_matrix("points", model.w.points, arrays)
    arrays |= {"coef": model.w.coef, "offsets": np.array([model.offset], float)}
    return header | {"strategy": None, "self_weight": float(model.self_weight)}


def _read_model(header: dict[str, Any], arrays: Arrays) -> Model | MulticlassModel:
    kernel, task, strategy = parts.read_kernel(header["kernel"]), header["task"], header["strategy"]
    require(task in ("classification", "regression", "novelty"), f"the task {task!r} is unknown")
    points = as_matrix(parts.read_matrix("points", arrays), "points")
    terms, width = points.shape
    origin = parts.read_floats("origin", arrays, (width,)) if "origin" in arrays else None
    if strategy is None:
        classes = parts.read_classes(header["classes"], arrays) if task == "classification" else None
        require(classes is None or len(classes) == 2, "one decision function has more than two labels")
        w = RKHSFunction(kernel, points, parts.read_floats("coef", arrays, (terms,)))
        offset = float(parts.read_floats("offsets", arrays, (1,))[0])
        return Model(w, offset, task, classes, origin, as_number(header["self_weight"], "self_weight"))
    labels, coef = parts.read_classes(header["classes"], arrays), parts.read_matrix("coef", arrays)
    problems = {"ovo": len(labels) * (len(labels) - 1) // 2, "ovr": len(labels)}[strategy]
    require(sp.issparse(coef) and coef.shape == (problems, terms), "coef does not match the labels and the points")
    offsets = parts.read_floats("offsets", arrays, (problems,))
    return MulticlassModel(kernel, points, coef, offsets, labels, strategy, origin)
