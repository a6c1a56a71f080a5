"""The unknown function of a primal, whose values and norm stand in cvxpy expressions."""

import cvxpy as cp
from numpy.typing import ArrayLike

from ..kernels import Kernel, Linear, as_kernel
from ..support.checks import Matrix, as_flag
from ..support.errors import InputError
from .space import checked_points


class Function:
    """f = ⟨w, φ(·)⟩ + b, with w in the kernel's RKHS. `kernel` defaults to `Linear()`.

    `intercept` is b, a cvxpy variable, or the constant 0 with `intercept=False`. `name` shows in derivations.
    """

    def __init__(self, kernel: Kernel | None = None, intercept: bool = True, name: str | None = None) -> None:
        self.kernel, self.name = Linear() if kernel is None else as_kernel(kernel), name
        self.has_intercept = as_flag(intercept, "intercept")
        self.intercept = cp.Variable(name="b" if name is None else f"b_{name}") if intercept else cp.Constant(0.0)
        self.length = Norm(self)
        """The variable that stands for ‖w‖."""

    def __call__(self, X: ArrayLike) -> cp.Expression:
        """f at each row of X, as a vector. X is copied."""
        values = Values(self, checked_points(X, self.kernel))
        return values + self.intercept if self.has_intercept else values

    def norm(self) -> cp.Expression:
        """‖w‖."""
        return cp.abs(self.length)

    def norm_squared(self) -> cp.Expression:
        """‖w‖²."""
        return cp.square(self.length)

    def __repr__(self) -> str:
        return f"Function({self.kernel}{'' if self.has_intercept else ', intercept=False'})"


class Values(cp.Variable):
    """⟨w, φ(x)⟩ at each of some points."""

    def __init__(self, function: Function, points: Matrix) -> None:
        if not points.shape[0]:
            raise InputError("X has no rows; leave out a term or constraint that has no points.")
        name = f"⟨{_w(function)}, φ(X)⟩" if function.has_intercept else f"{function.name or 'f'}(X)"
        super().__init__(points.shape[0], name=name)
        self.function, self.points = function, points


class Norm(cp.Variable):
    """‖w‖. Users reach it only through convex functions that rise with it, so an upper bound on ‖w‖ serves too."""

    def __init__(self, function: Function) -> None:
        super().__init__(name=f"‖{_w(function)}‖")
        self.function = function


def _w(function: Function) -> str:
    return "w" if function.name is None else f"w_{function.name}"
