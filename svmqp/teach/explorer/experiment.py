"""What the explorer's user has set up, and its solution or the reason why there is none."""

import numpy as np
from numpy.typing import ArrayLike

from ...compute.points import in_layout
from ...duals import c_svc
from ...kernels import Kernel, Precomputed
from ...kernels.named import named_kernel
from ...models.solution import Solution
from ...solve import Backend
from ...solve.inner.cvxpy_backend import installed
from ...support.checks import as_labels, as_matrix, as_number
from ...support.errors import InputError, NotSeparableError, SvmqpError
from ..subjects import stopped

_PATIENCE = 2.0  # seconds that a solve may hold up the window
_OWN = "yours"
_KERNELS = ("linear", "poly", "rbf", "laplacian", "sigmoid")  # which take any point of the plane


class Experiment:
    """Points `X`, each one's `side` (0 or 1, a place in `names`), and the settings, which `solve` acts on."""

    def __init__(
        self, X: ArrayLike | None, y: ArrayLike | None, kernel: Kernel | str | None, C: float, solver: Backend | str
    ) -> None:
        self.X, self.side, self.names = _points(X, y)
        self.C = as_number(C, "C", above=0, at_most=np.inf)
        sized = self.X if len(self.X) else np.ones((1, 2))
        given = named_kernel("rbf" if kernel is None else kernel, "scale", 3, 1.0, sized)
        if isinstance(given, Precomputed):
            raise InputError("A precomputed kernel has no values for new points; explore with a kernel such as 'rbf'.")
        self.kernels: dict[str, Kernel | str] = {name: name for name in _KERNELS}
        self.kernel_name = "rbf" if kernel is None else kernel if isinstance(kernel, str) else _OWN
        self.kernels.setdefault(self.kernel_name, given)
        scale = named_kernel("rbf", "scale", 3, 1.0, sized).parameters()["gamma"]
        own = given.parameters().get("gamma", 0)
        self.gamma: float = own if own > 0 else scale
        self.solvers: dict[str, Backend | str] = {name: name for name in ("smo", *installed())}
        self.solver_name = solver.lower() if isinstance(solver, str) else _OWN
        if isinstance(solver, str) and self.solver_name not in ("auto", *self.solvers):
            raise InputError(f"There is no solver named {solver!r}; choose from {', '.join(self.solvers)}.")
        self.solvers.setdefault(self.solver_name, solver)
        self.solution: Solution | None = None
        self.message = ""
        self.culprits = np.zeros(0, int)
        """The rows that show the classes to be inseparable."""

    @property
    def uses_gamma(self) -> bool:
        kernel = self.kernels[self.kernel_name]
        return kernel != "linear" if isinstance(kernel, str) else kernel.parameters().get("gamma", 0) > 0

    @property
    def kernel(self) -> Kernel:
        kernel = self.kernels[self.kernel_name]
        if isinstance(kernel, str):
            return named_kernel(kernel, self.gamma, 3, 1.0 * (kernel == "poly"), self.X)
        return kernel.with_parameters(gamma=self.gamma) if self.uses_gamma else kernel

    def add(self, point: ArrayLike, side: int) -> None:
        self.X, self.side = np.vstack([self.X, point]), np.append(self.side, side)

    def remove(self, rows: int | slice) -> None:
        self.X, self.side = np.delete(self.X, rows, axis=0), np.delete(self.side, rows)

    def solve(self) -> None:
        """Set `solution`, or else `message`."""
        self.solution, self.message, self.culprits = None, "", np.zeros(0, int)
        if not len(self.side):
            self.message = "No points yet. Click to add some."
        elif not np.ptp(self.side):
            self.message = f"Only one class so far. Add a point of class {self.names[1 - self.side[0]]}."
        else:
            try:
                dual = c_svc(self.X, self.side, self.kernel, self.C)
                self.solution = stopped(dual, self.solvers[self.solver_name], time_limit=_PATIENCE)
            except NotSeparableError as error:
                self.culprits = error.points
                self.message = (
                    "Not separable with this kernel, so there is no hard margin: the classes' hulls meet among "
                    "the boxed points. Lower C, or move them."
                )
            except SvmqpError as error:
                self.message = str(error)


def _points(X: ArrayLike | None, y: ArrayLike | None) -> tuple[np.ndarray, np.ndarray, list[str]]:
    if X is None and y is None:
        from sklearn.datasets import make_moons  # slow to load, and only this default needs it

        X, y = make_moons(40, noise=0.2, random_state=0)
    if X is None or y is None:
        raise InputError("explore needs both X and y, or neither.")
    X = np.array(in_layout(as_matrix(X), sparse=False)) if np.shape(X) != (0,) else np.zeros((0, 2))
    if X.shape[1] != 2:
        raise InputError(f"The explorer draws two features, but X has {X.shape[1]}; pass two columns.")
    classes, side = as_labels(y, len(X))
    if len(classes) > 2:
        raise InputError(f"The explorer separates two classes, but y has {len(classes)}; pass the rows of two.")
    names = [str(label) for label in classes.tolist()]
    return X, side, [*names, "other"][:2] if names else ["−1", "+1"]
