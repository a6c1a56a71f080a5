"""From the arguments to a dual. An option that does not apply is an error."""

import inspect
import math
from argparse import Namespace
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .. import duals
from ..duals import Dual
from ..duals.multiclass import MulticlassDual, one_vs_one, one_vs_rest
from ..duals.training import as_data
from ..io import cells
from ..io.recipe import Dataset, Target
from ..io.table import Table, listing
from ..kernels import RBF, Kernel, Laplacian, Matern
from ..kernels.named import kernel_for_checks, named_kernel
from ..support.checks import Matrix
from ..support.errors import InputError
from .data import read_table, training_data
from .options import FORMULATIONS, KERNELS, UNSCALED_KERNELS

Label = float | str
Setting = float | str | dict[Label, float] | None
"""The value of a parameter: a number, a name such as "scale", or the classes' weights."""

JOINT = "crammer-singer"
"""The strategy that solves all the classes in one dual."""

_PARAMETERS = {
    "C": "-C",
    "nu": "--nu",
    "epsilon": "--epsilon",
    "quantile": "--quantile",
    "loss": "--loss",
    "intercept": "--no-intercept",
    "class_weight": "--class-weight",
}
_IN_TARGET_UNITS = ("C", "epsilon")
_KERNEL_DEFAULTS: dict[str, Setting] = {"gamma": "scale", "sigma": None, "degree": 3, "coef0": 0.0, "smoothness": 1.5}
_NORMAL_QUARTILE = 1.15  # three quarters of a normal distribution lie within this many deviations of its centre


@dataclass(frozen=True, eq=False)
class Problem:
    """What to solve. `parameters` are the formulation's, and `strategy` is None unless there are several classes.

    `unit` is what the defaults of C and ε are multiples of: a regression target's spread, and otherwise 1.
    """

    table: Table
    data: Dataset
    formulation: str
    parameters: dict[str, Setting]
    kernel: str
    kernel_parameters: dict[str, Setting]
    strategy: str | None
    unit: float

    @classmethod
    def of(cls, args: Namespace) -> Self:
        kernel, kernel_parameters = kernel_choice(args)
        table = read_table(args.data, args)
        data = training_data(table, args)
        target = data.recipe.target
        given = {name: value for name in _PARAMETERS if (value := getattr(args, name)) is not None}
        formulation = args.formulation or _implied(data.recipe.task, given)
        if formulation in ("c-svc", "hard-margin") and given.get("C") == math.inf:
            formulation = "hard-margin"
            del given["C"]
        defaults = _defaults(formulation)
        for name in given.keys() - defaults.keys():
            takers = ", ".join(other for other in FORMULATIONS if name in _defaults(other))
            raise InputError(
                f"{_PARAMETERS[name]} does not apply to {formulation} (the task is {data.recipe.task}). "
                f"Drop it, or choose a --formulation that has it: {takers}."
            )
        if "loss" in given:
            given["loss"] = given["loss"].replace("-", "_")
        if "class_weight" in given and target is not None:
            given["class_weight"] = class_weights(given["class_weight"], target)
        several = target is not None and len(target.classes) > 2
        if args.multiclass and not several:
            raise InputError("--multiclass applies only to classification with three classes or more. Drop it.")
        strategy = (args.multiclass or "ovo") if several else None
        if strategy == JOINT:
            if formulation != "c-svc" or given.get("loss", "hinge") != "hinge":
                raise InputError(
                    f"--multiclass {JOINT} has the hinge loss and a finite C. Drop --nu, --loss or -C inf."
                )
            defaults = {"C": defaults["C"], "class_weight": None, "intercept": False}
            given.pop("loss", None)

        unit = target_spread(data.y) if data.recipe.task == "regression" and data.y is not None else 1.0
        if data.recipe.task == "regression":
            numbers = {name: value for name, value in defaults.items() if isinstance(value, float) and value}
            scaled = {name: unit * numbers[name] for name in _IN_TARGET_UNITS if name in numbers}
            defaults |= scaled
            if names := " and ".join(_PARAMETERS[name] for name in scaled if name not in given):
                note = f"The target's spread is {unit:.4g}, which sets the default of {names}."
                data = replace(data, notes=(*data.notes, note))
        return cls(table, data, formulation, defaults | given, kernel, kernel_parameters, strategy, unit)

    @property
    def quantile(self) -> float | None:
        return quantile if isinstance(quantile := self.parameters.get("quantile"), float) else None

    @property
    def epsilon(self) -> float:
        return epsilon if isinstance(epsilon := self.parameters.get("epsilon"), float) else 0.0

    @property
    def kernel_is_scalable(self) -> bool:
        return self.kernel not in UNSCALED_KERNELS

    @property
    def dual_count(self) -> int:
        classes = len(self.data.recipe.target.classes) if self.data.recipe.target else 0
        return {"ovo": math.comb(classes, 2), "ovr": classes}.get(self.strategy or "", 1)

    def at(self, values: Mapping[str, Setting]) -> Self:
        """The same problem with other values of the formulation's or the kernel's parameters."""
        own, kernel = (
            {name: values.get(name, value) for name, value in group.items()}
            for group in (self.parameters, self.kernel_parameters)
        )
        return replace(self, parameters=own, kernel_parameters=kernel)

    def dual(self, X: Matrix | None = None, rows: np.ndarray | slice = slice(None)) -> Dual | MulticlassDual:
        """The dual for all of the data, or for a fold's `rows` and their features X."""
        data = self.data
        X = data.X if X is None else X
        operands = [X] if data.y is None else [X, data.y[rows]]
        weights = None if data.weights is None else data.weights[rows]
        build: Callable[..., Dual | MulticlassDual] = _constructor(self.formulation)
        parameters = self.parameters
        if self.strategy == JOINT:
            from ..duals.crammer_singer import crammer_singer  # it loads cvxpy

            build = crammer_singer
        elif self.strategy is not None:
            build = one_vs_one if self.strategy == "ovo" else one_vs_rest
            if self.formulation == "hard-margin":
                parameters = parameters | {"C": math.inf}
        kernel = make_kernel(self.kernel, self.kernel_parameters, X)
        return build(*operands, kernel, sample_weight=weights, **parameters)

    def spell(self, y: Sequence[Hashable] | np.ndarray) -> list[str]:
        """Values of the target as they were typed."""
        return self.data.recipe.target.spell(y) if self.data.recipe.target else []

    def where(self, rows: np.ndarray) -> str:
        """'lines 4, 9' for a mask or a list of training rows."""
        return self.table.where(np.isin(self.table.lines, self.data.lines[rows]))

    def title(self, key: Hashable) -> str:
        """The name of one of a multiclass problem's duals."""
        return " vs ".join(self.spell(key) if isinstance(key, tuple) else [*self.spell([key]), "rest"])


def target_spread(y: np.ndarray) -> float:
    """The standard deviation of a normal target, measured so that a quarter of the values may be wild.

    Values equal to the median are left out, since a target that is mostly 0 has the spread of its other values.
    """
    distances = np.abs(y - np.median(y))
    distances = distances[distances > 0]
    return float(np.quantile(distances, 0.75, method="lower")) / _NORMAL_QUARTILE if len(distances) else 1.0


def kernel_choice(args: Namespace) -> tuple[str, dict[str, Setting]]:
    """The kernel's name and the values of its parameters."""
    name = args.kernel or "rbf"
    given = {key: value for key in _KERNEL_DEFAULTS if (value := getattr(args, key)) is not None}
    for key in given.keys() - set(KERNELS[name]):
        takers = ", ".join(other for other, keys in KERNELS.items() if key in keys)
        raise InputError(
            f"--{key} does not apply to the {name} kernel. Drop it, or choose a --kernel that has it: {takers}."
        )
    if "gamma" in given and "sigma" in given:
        raise InputError("--gamma and --sigma both set the kernel's width. Give one of them.")
    if args.normalize:
        if name == "precomputed":
            raise InputError("--normalize does not apply to a precomputed kernel. Drop it.")
        given["normalize"] = True
    unused = "gamma" if "sigma" in given else "sigma"
    return name, {key: _KERNEL_DEFAULTS[key] for key in KERNELS[name] if key != unused} | given


def make_kernel(name: str, parameters: dict[str, Setting], X: Matrix) -> Kernel:
    numbers = {key: value for key, value in (_KERNEL_DEFAULTS | parameters).items() if isinstance(value, int | float)}
    kernel: Kernel
    if "sigma" in numbers:
        sigma = numbers["sigma"]
        kernel = (
            RBF.from_sigma(sigma) if name == "rbf" else Matern(length=sigma) if name == "matern" else Laplacian(sigma)
        )
    else:
        X = as_data(X, kernel_for_checks(name), copy=False)
        kernel = named_kernel(name, parameters.get("gamma", "scale"), int(numbers["degree"]), numbers["coef0"], X)
    if isinstance(kernel, Matern):
        kernel = Matern(numbers["smoothness"], kernel.length)
    return kernel.normalized() if parameters.get("normalize") else kernel


def _implied(task: str, given: Mapping[str, object]) -> str:
    if task == "classification":
        return "nu-svc" if "nu" in given else "c-svc"
    if task == "regression":
        return "quantile-svr" if "quantile" in given else "nu-svr" if "nu" in given else "epsilon-svr"
    return "one-class"


def _constructor(formulation: str) -> Callable[..., Dual]:
    return getattr(duals, formulation.replace("-", "_"))


def _defaults(formulation: str) -> dict[str, Setting]:
    """The library's own signatures say which options apply, and what their defaults are."""
    signature = inspect.signature(_constructor(formulation)).parameters
    return {name: signature[name].default for name in _PARAMETERS if name in signature}


def class_weights(given: list[str | tuple[str, float]], target: Target) -> str | dict[Label, float]:
    """The word "balanced", or a weight for each class in the classes' order."""
    if "balanced" in given:
        if len(given) > 1:
            raise InputError("--class-weight balanced sets every class's weight. Give it alone, or give LABEL=W alone.")
        return "balanced"
    labels: dict[str, Label] = {
        label: float(key) if target.numeric else label for key, label in zip(target.classes, target.labels)
    }
    weights = dict.fromkeys(labels.values(), 1.0)
    for word, weight in (pair for pair in given if isinstance(pair, tuple)):
        label = labels.get(cells.tidy(word), cells.number(word, "."))
        if label not in weights:
            raise InputError(f"--class-weight names {word!r}, but the labels are {listing(map(repr, labels))}.")
        weights[label] = weight
    return weights
