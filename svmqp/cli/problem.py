"""From the arguments to a dual. An option that does not apply is an error."""

import inspect
import math
from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Any, Self

from .. import duals
from ..duals.multiclass import one_vs_one, one_vs_rest
from ..io import cells
from ..io.recipe import Dataset
from ..io.table import Table, listing
from ..kernels import RBF, Kernel, Laplacian
from ..kernels.named import named_kernel
from ..support.checks import as_matrix
from ..support.errors import InputError
from .data import read_table, training_data
from .options import FORMULATIONS, KERNELS

_PARAMETERS = {
    "C": "-C",
    "nu": "--nu",
    "epsilon": "--epsilon",
    "quantile": "--quantile",
    "loss": "--loss",
    "intercept": "--no-intercept",
    "class_weight": "--class-weight",
}
_KERNEL_DEFAULTS = {"gamma": "scale", "sigma": None, "degree": 3, "coef0": 0.0}


@dataclass(frozen=True, eq=False)
class Problem:
    """What to solve. `parameters` are the formulation's, and `strategy` is None unless there are several classes."""

    table: Table
    data: Dataset
    formulation: str
    parameters: dict[str, Any]
    kernel: str
    kernel_parameters: dict[str, Any]
    strategy: str | None

    @classmethod
    def of(cls, args: Namespace) -> Self:
        kernel, kernel_parameters = kernel_choice(args)
        table = read_table(args.data, args)
        data = training_data(table, args)
        given = {name: value for name in _PARAMETERS if (value := getattr(args, name)) is not None}
        formulation = args.formulation or _implied(data.recipe.task, given)
        if formulation in ("c-svc", "hard-margin") and given.get("C") == math.inf:
            formulation, _ = "hard-margin", given.pop("C")
        defaults = _defaults(formulation)
        for name in given.keys() - defaults.keys():
            takers = ", ".join(other for other in FORMULATIONS if name in _defaults(other))
            raise InputError(
                f"{_PARAMETERS[name]} does not apply to {formulation} (the task is {data.recipe.task}). "
                f"Drop it, or choose a --formulation that has it: {takers}."
            )
        if "loss" in given:
            given["loss"] = given["loss"].replace("-", "_")
        if "class_weight" in given:
            given["class_weight"] = _class_weight(given["class_weight"], data)
        several = data.recipe.target is not None and len(data.recipe.target.classes) > 2
        if args.multiclass and not several:
            raise InputError("--multiclass applies only to classification with three classes or more. Drop it.")
        strategy = (args.multiclass or "ovo") if several else None
        return cls(table, data, formulation, defaults | given, kernel, kernel_parameters, strategy)

    def at(self, values: dict[str, Any]) -> Self:
        """The same problem with other values of the formulation's or the kernel's parameters."""
        own, kernel = (
            {name: values.get(name, value) for name, value in group.items()}
            for group in (self.parameters, self.kernel_parameters)
        )
        return replace(self, parameters=own, kernel_parameters=kernel)

    def dual(self, X: Any, y: Any) -> Any:
        """The dual for all of the data or a fold of it."""
        kernel = make_kernel(self.kernel, self.kernel_parameters, X)
        if self.strategy is None:
            return _constructor(self.formulation)(*([X] if y is None else [X, y]), kernel, **self.parameters)
        cap = {"C": math.inf} if self.formulation == "hard-margin" else {}
        return (one_vs_one if self.strategy == "ovo" else one_vs_rest)(X, y, kernel, **self.parameters | cap)

    def spell(self, y: Any) -> list[str]:
        """Values of the target as they were typed."""
        return self.data.recipe.target.spell(y) if self.data.recipe.target else []

    def title(self, key: Any) -> str:
        """The name of one of a multiclass problem's duals."""
        return " vs ".join(self.spell(key) if isinstance(key, tuple) else [*self.spell([key]), "rest"])


def kernel_choice(args: Namespace) -> tuple[str, dict[str, Any]]:
    """The kernel's name and the values of its parameters."""
    name = args.kernel or "rbf"
    given = {key: value for key in _KERNEL_DEFAULTS if (value := getattr(args, key)) is not None}
    for key in given.keys() - set(KERNELS[name]):
        takers = ", ".join(other for other, keys in KERNELS.items() if key in keys)
        raise InputError(
            f"--{key} does not apply to the {name} kernel. Drop it, or choose a --kernel that has it: {takers}."
        )
    if "sigma" not in given:
        return name, {key: _KERNEL_DEFAULTS[key] for key in KERNELS[name] if key != "sigma"} | given
    if "gamma" in given:
        raise InputError("--gamma and --sigma both set the kernel's width. Give one of them.")
    return name, given


def make_kernel(name: str, parameters: dict[str, Any], X: Any) -> Kernel:
    if "sigma" in parameters:
        return (RBF.from_sigma if name == "rbf" else Laplacian)(parameters["sigma"])
    values: dict[str, Any] = _KERNEL_DEFAULTS | parameters
    return named_kernel(name, values["gamma"], values["degree"], values["coef0"], as_matrix(X))


def _implied(task: str, given: dict[str, Any]) -> str:
    if task == "classification":
        return "nu-svc" if "nu" in given else "c-svc"
    if task == "regression":
        return "quantile-svr" if "quantile" in given else "nu-svr" if "nu" in given else "epsilon-svr"
    return "one-class"


def _constructor(formulation: str) -> Any:
    return getattr(duals, formulation.replace("-", "_"))


def _defaults(formulation: str) -> dict[str, Any]:
    """The library's own signatures say which options apply, and what their defaults are."""
    signature = inspect.signature(_constructor(formulation)).parameters
    return {name: signature[name].default for name in _PARAMETERS if name in signature}


def _class_weight(given: list[Any], data: Dataset) -> Any:
    if "balanced" in given:
        if len(given) > 1:
            raise InputError("--class-weight balanced sets every class's weight. Give it alone, or give LABEL=W alone.")
        return "balanced"
    target: Any = data.recipe.target
    labels = {label: float(key) if target.numeric else label for key, label in zip(target.classes, target.labels)}
    weights = dict.fromkeys(labels.values(), 1.0)
    for word, weight in given:
        label = labels.get(cells.tidy(word), cells.number(word, "."))
        if label not in weights:
            raise InputError(f"--class-weight names {word!r}, but the labels are {listing(map(repr, labels))}.")
        weights[label] = weight
    return weights
