"""What svmqp raises and warns. Every message gives the cause and the way out."""

import sys
import warnings
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike


class Remedy(Enum):
    """A way out that names part of the Python API. The command line words each of these with its own options."""

    FINITE_C = "Use a finite C, as in c_svc(X, y, kernel, C=1)."
    LOWER_NU = "Lower nu, or use class_weight='balanced'."
    ONE_CLASS = "For unlabelled data use one_class."
    ONE_CLASS_OR_PSD = "Use one_class, or a PSD kernel."
    PSD_KERNEL = "Use a kernel that is PSD by construction, or declare yours so with psd=True."


class SvmqpError(Exception):
    """Base of every error that svmqp raises on purpose. The message is `cause`, then the `remedy` if there is one."""

    def __init__(self, cause: str, remedy: Remedy | None = None) -> None:
        super().__init__(cause)
        self.cause, self.remedy = cause, remedy

    def __str__(self) -> str:
        return self.cause if self.remedy is None else f"{self.cause} {self.remedy.value}"


class InputError(SvmqpError, ValueError):
    """The data, a parameter or a file cannot be used."""


class InfeasibleError(InputError):
    """The problem as stated has no usable optimum."""


class NotSeparableError(InfeasibleError):
    """A hard margin was asked of classes that overlap.

    `points` are rows that show it. `ray` is a direction of alpha, positive on those rows and
    summing to 1, along which the dual is unbounded. `cause` is a clause that names no rows.
    """

    def __init__(self, cause: str, points: ArrayLike = (), ray: ArrayLike = ()) -> None:
        super().__init__(cause, Remedy.FINITE_C)
        self.points, self.ray = np.asarray(points, dtype=int), np.asarray(ray, dtype=float)

    def __str__(self) -> str:
        return f"{self.cause} among points {heaviest(self.points, self.ray[self.points])}. {Remedy.FINITE_C.value}"


class NoOptimum(InfeasibleError):
    """The solver's finding that a standard form has no optimum, before it is put in the user's terms.

    For an infeasible one without cones, `weights` combine its equalities into one that no β in the box meets.
    """

    def __init__(
        self, cause: str, kind: Literal["infeasible", "unbounded"] = "infeasible", weights: np.ndarray | None = None
    ) -> None:
        super().__init__(cause)
        self.kind, self.weights = kind, weights


class PrecisionError(InputError):
    """float64 cannot resolve the problem, so no answer could be proved."""


class NotCertifiedWarning(UserWarning):
    """The result is returned although its certificate is not `ok`."""


def heaviest(numbers: np.ndarray, weights: np.ndarray) -> str:
    """The ten numbers of largest weight, in order, and how many more there are."""
    shown = np.sort(numbers[np.argsort(-weights, kind="stable")[:10]])
    more = f" and {len(numbers) - len(shown)} more" if len(numbers) > len(shown) else ""
    return ", ".join(map(str, shown)) + more


def warn_not_certified(message: str) -> None:
    """Warn at the first caller outside svmqp. For scikit-learn's filters, it is a `ConvergenceWarning` too."""
    package, frame, level = str(Path(__file__).parents[1]), sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    # No filter can name scikit-learn's class unless that is loaded, and loading it would take a second.
    category = _also_a_convergence_warning() if "sklearn.exceptions" in sys.modules else NotCertifiedWarning
    warnings.warn(message, category, stacklevel=level)


@cache
def _also_a_convergence_warning() -> type[Warning]:
    from sklearn.exceptions import ConvergenceWarning

    return type("NotCertifiedWarning", (NotCertifiedWarning, ConvergenceWarning), {"__module__": __name__})
