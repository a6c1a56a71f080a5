"""The model file: an npz archive with a JSON header. docs/saved-models.md specifies it."""

import json
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import scipy.sparse as sp

from ... import __version__
from ...io.recipe import Recipe
from ...kernels import RKHSFunction
from ...support.checks import as_number
from ...support.errors import InputError
from ..base import KernelModel
from ..model import Model
from ..multiclass import MulticlassModel
from ..sigmoids import Sigmoids
from . import parts
from .items import read_items, write_items
from .parts import Arrays, naming_damage, require
from .saved import SavedModel, Statement
from .steps import BY_COLUMN, NORMS, Step

Header = dict[str, Any]

FORMAT = "svmqp-model"
VERSIONS = (1, 2)
_LATER_RECIPE_KEYS = [("encoding", "dates"), ("encoding", "serials"), ("encoding", "strings"), ("scaling", "columns")]


def write(saved: SavedModel, file: BinaryIO) -> None:
    """A file has the lowest version that holds it, so that older releases read all that they can."""
    arrays: dict[str, Any] = {}
    content, additions = _write_model(saved.model, arrays), _write_additions(saved, arrays)
    recipe, later_recipe = _write_recipe(saved.recipe)
    content |= {"columns": saved.columns, "recipe": recipe}
    content |= {"pairwise": saved.pairwise, "certified": saved.certified, "problem": _write_statement(saved.statement)}
    version = 2 if additions or later_recipe or not parts.fits_version_1(saved.kernel) else 1
    header = {"format": FORMAT, "version": version, "written_by": __version__} | content | additions
    np.savez(file, header=np.frombuffer(json.dumps(header, allow_nan=False).encode(), np.uint8), **arrays)


def read(file: BinaryIO, name: str) -> SavedModel:
    header, arrays = _open(file, name)
    with naming_damage(name):
        recipe = None if header["recipe"] is None else Recipe.from_dict(header["recipe"])
        model = _read_model(header, arrays)
        task = "one-class" if model.task == "novelty" else model.task
        require(recipe is None or recipe.task == task, "its preprocessing is for another task")
        saved = SavedModel(model, tuple(header["columns"]), recipe, bool(header["pairwise"]), header["certified"])
        return _with_additions(replace(saved, statement=_read_statement(header.get("problem"))), header, arrays)


def _open(file: BinaryIO, path: str) -> tuple[Header, Arrays]:
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes()) if "header" in archive else None
            ours = isinstance(header, dict) and header.get("format") == FORMAT
            readable = ours and header and header.get("version") in VERSIONS
            arrays = {name: np.asarray(archive[name]) for name in archive.files if readable}
    except Exception as error:  # zipfile, numpy and json raise many unrelated types for a damaged file
        raise InputError(
            f"{path} is not an svmqp model, or is truncated or damaged ({error}). Copy or save the model again."
        ) from None
    if not (ours and header):
        raise InputError(f"{path} is not an svmqp model. Name a file written by svmqp.save or svmqp solve --save.")
    if not readable:
        raise InputError(
            f"{path} has format version {header.get('version')}, and svmqp {__version__} reads up to {VERSIONS[-1]}. "
            "Upgrade svmqp to load a newer file."
        )
    return header, arrays


def _write_model(model: KernelModel, arrays: Arrays) -> Header:
    header: Header = {"task": model.task, "kernel": parts.write_kernel(model.kernel)}
    header["classes"] = parts.write_classes(model.classes, arrays)
    if model.origin is not None:
        arrays["origin"] = model.origin
    if model.kernel.takes_any_data:
        header["points"] = write_items(model.points, model.kernel)
    else:
        parts.write_matrix("points", model.points, arrays)
    parts.write_matrix("coef", model.coef, arrays)
    arrays["offsets"] = model.offsets
    return header | {"strategy": model.strategy, "self_weight": float(model.self_weight)}


def _read_model(header: Header, arrays: Arrays) -> KernelModel:
    kernel, task, strategy = parts.read_kernel(header["kernel"]), header["task"], header["strategy"]
    require(task in ("classification", "regression", "novelty"), f"the task {task!r} is unknown")
    stored = read_items(header["points"]) if kernel.takes_any_data else parts.read_matrix("points", arrays)
    points = kernel.checked(stored, "points")
    terms, width = points.shape
    origin = parts.read_floats("origin", arrays, (width,)) if "origin" in arrays else None
    if strategy is None:
        classes = parts.read_classes(header["classes"], arrays) if task == "classification" else None
        require(classes is None or len(classes) == 2, "one decision function has more than two labels")
        w = RKHSFunction(kernel, points, parts.read_floats("coef", arrays, (terms,)), owned=True)
        offset = float(parts.read_floats("offsets", arrays, (1,))[0])
        return Model(w, offset, task, classes, origin, as_number(header["self_weight"], "self_weight"))
    labels, coef = parts.read_classes(header["classes"], arrays), parts.read_matrix("coef", arrays)
    problems = {"ovo": len(labels) * (len(labels) - 1) // 2, "ovr": len(labels)}[strategy]
    require(sp.issparse(coef) and coef.shape == (problems, terms), "coef does not match the labels and the points")
    offsets = parts.read_floats("offsets", arrays, (problems,))
    precedence = None if header.get("precedence") is None else np.array(header["precedence"], int)
    require(precedence is None or sorted(precedence) == list(range(len(labels))), "precedence does not rank the labels")
    return MulticlassModel(kernel, points, coef, offsets, labels, strategy, origin, precedence)


def _write_recipe(recipe: Recipe | None) -> tuple[Header | None, bool]:
    """The recipe's JSON, and whether it needs version 2."""
    if recipe is None:
        return None, False
    stored: Header = recipe.to_dict()
    for part, key in _LATER_RECIPE_KEYS:
        if not stored[part].get(key):
            stored[part].pop(key, None)
    return stored, any(key in stored[part] for part, key in _LATER_RECIPE_KEYS)


def _write_additions(saved: SavedModel, arrays: Arrays) -> Header:
    """The header's keys that need version 2."""
    arrays |= {f"step_{place}": step.values for place, step in enumerate(saved.steps) if step.values is not None}
    precedence, sigmoids = getattr(saved.model, "precedence", None), saved.sigmoids
    additions = {
        "steps": [step.operation for step in saved.steps] or None,
        "pair_sign": None if saved.pair_sign == 1 else saved.pair_sign,
        "sigmoids": sigmoids and {"slopes": sigmoids.slopes.tolist(), "shifts": sigmoids.shifts.tolist()},
        "precedence": None if precedence is None else precedence.tolist(),
        "first_index": saved.first_index,
    }
    return {key: value for key, value in additions.items() if value is not None}


def _with_additions(saved: SavedModel, header: Header, arrays: Arrays) -> SavedModel:
    model, steps, sigmoids = saved.model, [], None
    for place, operation in enumerate(header.get("steps", ())):
        require(operation in BY_COLUMN or operation in NORMS, f"the step {operation!r} is unknown")
        values = None if operation in NORMS else parts.read_floats(f"step_{place}", arrays, (model.n_features,))
        steps.append(Step(operation, values))
    if "sigmoids" in header:
        require(model.classes is not None, "it has probabilities but no classes")
        stored = {key: np.array(values) for key, values in header["sigmoids"].items()}
        shape = (1 if model.strategy is None else len(np.asarray(model.classes)),)
        sigmoids = Sigmoids(parts.read_floats("slopes", stored, shape), parts.read_floats("shifts", stored, shape))
    pair_sign, first_index = header.get("pair_sign", 1), header.get("first_index")
    require(pair_sign in (1, -1) and first_index in (None, 0, 1), "pair_sign or first_index is out of range")
    return replace(saved, steps=tuple(steps), sigmoids=sigmoids, pair_sign=pair_sign, first_index=first_index)


def _write_statement(statement: Statement | None) -> Header | None:
    if statement is None:
        return None
    parameters = {name: parts.to_json(value) for name, value in statement.parameters.items()}
    return {"formulation": statement.formulation, "parameters": parameters}


def _read_statement(stored: Header | None) -> Statement | None:
    if stored is None:
        return None
    parameters = {name: parts.from_json(value) for name, value in stored["parameters"].items()}
    return Statement(str(stored["formulation"]), parameters)
