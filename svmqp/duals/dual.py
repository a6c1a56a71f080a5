"""The dual that users hold: read it, edit it, solve it, certify it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from ..gram import Gram
from ..kernels import Kernel
from ..kkt import Certificate, certify
from ..models.solution import Solution
from ..problem.formulation import Formulation
from ..solve import Iterate, Job, Jobs, Plan, Progress, Request, plan
from ..support.checks import as_array, as_number, as_vector
from ..support.errors import InputError
from . import bounds
from .forms import FORMS
from .solving import resumed, solve_form

Array = np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Dual:
    """An SVM dual. It never changes; each edit returns a new one that shares `alpha` and the Gram matrix."""

    formulation: Formulation
    added: dict[str, Any] = field(default_factory=dict)
    """The cvxpy constraints from `subject_to`, by name."""
    penalties: tuple[Any, ...] = ()
    """The cvxpy terms from `penalized`."""
    _shared: dict[str, Any] = field(default_factory=dict)

    @property
    def gram(self) -> Gram:
        """The Gram matrix of the training points; `gram.matrix` is the array."""
        return self.formulation.training.gram

    @property
    def kernel(self) -> Kernel:
        return self.gram.kernel

    @property
    def is_edited(self) -> bool:
        return bool(self.added or self.penalties)

    @property
    def alpha(self) -> Any:
        """The cvxpy variable: an entry for each point or, for a regression, α followed by α*."""
        if "alpha" not in self._shared:
            import cvxpy as cp

            self._shared["alpha"] = cp.Variable(self.formulation.n_alpha, name="alpha")
        return self._shared["alpha"]

    @property
    def problem(self) -> Any:
        """The dual as a `cvxpy.Problem`, built on first use."""
        return self._declaration.problem

    @property
    def constraints(self) -> dict[str, Any]:
        """The problem's constraints by name: the equalities (b* is "balance"'s), "lower", "upper", and yours."""
        return dict(self._declaration.constraints)

    @cached_property
    def _declaration(self) -> Any:
        from ..problem.declare import declare

        form = self.formulation
        return declare(form.stated, form.signs, self.alpha, form.equalities).edited(self.added, self.penalties)

    @cached_property
    def primal(self) -> Any:
        """The matching primal as a `cvxpy.Problem`. Its optimum is minus that of `problem`."""
        from ..problem.declare import declare_primal

        if self.is_edited:
            raise InputError("An edited dual has no declared primal; the certificate gives its value and the gap.")
        return declare_primal(self.formulation.stated, self.formulation.signs, self.formulation.offsets)

    @property
    def parameters(self) -> Mapping[str, object]:
        """What `with_parameters` and `path` can change, by name."""
        return self.formulation.parameters

    def choose(self, tol: float = 1e-8) -> Plan:
        """How "auto" solves this dual at this tolerance, and why."""
        return plan(Jobs([Job(self.formulation.qp)]), Request("auto", tol))

    def solve(
        self,
        solver: Any = "auto",
        tol: float = 1e-8,
        *,
        start: Any = None,
        time_limit: float | None = None,
        max_iter: int | None = None,
        callback: Callable[[Progress], object] | None = None,
        checkpoint: str | PathLike[str] | None = None,
        exact: bool = False,
        polish: bool = True,
        working_set: bool | None = None,
        options: dict[str, Any] | None = None,
        **more_options: Any,
    ) -> Solution:
        """The certified optimum. `solver` is "auto", "smo", a cvxpy solver's name, or a `Backend`.

        `start` is an α or a `Solution` to begin from. `time_limit` (seconds) and `max_iter` may stop it
        early, with a warning. `callback` gets a `Progress` each round. `checkpoint` is a file to save α
        to and resume from. `exact=True` searches on to rounding level, though only `tol` has to be proved.
        `polish=False` returns the backend's own answer, certified or not.
        `working_set=False` shows a backend the whole problem at any size. Other keywords, and `options`,
        go to the backend.
        """
        request = Request(
            solver,
            tol,
            time_limit=time_limit,
            max_iter=max_iter,
            callback=callback,
            exact=exact,
            polish=polish,
            working_set=working_set,
            options=options,
            **more_options,
        )
        return Solution(self, solve_form(self.formulation, request, self.starting_point(start), checkpoint))

    def certify(self, alpha: Any, tol: float = 1e-8) -> Certificate:
        """The certificate for anyone's α, feasible or not.

        A general solver leaves α a little off its bounds. That is forgiven only as far as `tol` cannot see it.
        """
        tol, form = as_number(tol, "tol", above=0), self.formulation
        beta = self._beta(alpha, "alpha")
        if form.bounds_on_f is not None and np.size(getattr(alpha, "value", alpha)) == form.n_alpha:
            beta = bounds.with_best_multipliers(form, beta)
        return self._edits().certify(beta, tol) if self.is_edited else certify(form.qp, beta, tol, foreign=True)

    def resumable(self, earlier: Any) -> Certificate | None:
        """An earlier fit's certificate if it can serve as `start`, and otherwise None."""
        return earlier if isinstance(earlier, Certificate) and earlier.qp.size == self.formulation.qp.size else None

    def starting_point(self, start: Any) -> Iterate | None:
        """The standard form's iterate for what `solve` takes as `start`."""
        if (earlier := self.resumable(getattr(start, "kkt", start))) is not None:
            return resumed(earlier, self.formulation.qp, start.formulation.qp if isinstance(start, Solution) else None)
        return None if start is None else Iterate(self._beta(start, "start"))

    def _beta(self, alpha: Any, name: str) -> Array:
        """The standard form's variables for an α or a solution. Unknown multipliers are zero."""
        form = self.formulation
        if isinstance(alpha, Solution):
            alpha = alpha.formulation.signs * alpha.kkt.beta if alpha.dual is self else alpha.alpha
        if (alpha := getattr(alpha, "value", alpha)) is None:
            raise InputError(f"{name} has no value; solve dual.problem first, and check its status.")
        count = form.qp.size if as_array(alpha, name).size == form.qp.size else form.n_alpha
        return form.signs * np.concatenate([as_vector(alpha, count, name), np.zeros(form.qp.size - count)])

    def with_parameters(self, **changes: float) -> "Dual":
        """The same dual at another C, ν or ε, sharing the Gram matrix."""
        form = self.formulation
        if unknown := changes.keys() - form.parameters.keys():
            raise InputError(
                f"{form.title} has no parameter {', '.join(unknown)}; it has {', '.join(form.parameters)}."
            )
        if changes.get("intercept") not in (None, form.parameters.get("intercept")):
            raise InputError("The intercept decides how the features are centred; build a new dual to change it.")
        changed = FORMS[form.name](form.training, **form.parameters | changes)
        return replace(self, formulation=changed if form.bounds_on_f is None else form.bounds_on_f.on(changed))

    def subject_to(self, *constraints: Any, **named: Any) -> "Dual":
        """A new dual with more DCP constraints on `alpha`. Unnamed ones are called "added_0", "added_1", ..."""
        from .edits import with_constraints

        self._require_local()
        reserved = (*self.formulation.equalities, "lower", "upper")
        return replace(self, added=with_constraints(self.added, constraints, named, reserved, self.alpha))

    def penalized(self, term: Any) -> "Dual":
        """A new dual with a convex scalar term in `alpha` added to the minimised objective."""
        from .edits import as_penalty

        self._require_local()
        return replace(self, penalties=(*self.penalties, as_penalty(term, self.alpha)))

    def constrain(self, Z: Any, weights: Any, lower: Any = None, upper: Any = None) -> "Dual":
        """A new dual whose f obeys lower ≤ Σⱼ weightsⱼ f(Zⱼ) ≤ upper, for each row of weights."""
        self._require_local()
        return replace(self, formulation=bounds.constrain(self.formulation, Z, weights, lower, upper))

    def fair(self, sensitive: Any, bound: float, Z: Any = None) -> "Dual":
        """Bound the covariance of f with a sensitive attribute, over the training points or Z."""
        self._require_local()
        return self.constrain(*bounds.covariance(self.formulation.training, sensitive, bound, Z))

    def monotone(self, feature: int, Z: Any, increasing: bool = True, step: float | None = None) -> "Dual":
        """Make f rise (or fall) from each point of Z to that point with `step` added to one feature."""
        self._require_local()
        return self.constrain(*bounds.monotone(self.formulation.training, feature, Z, increasing, step))

    def known_values(self, Z: Any, values: Any, within: float = 0.0) -> "Dual":
        """Make f take the given values at the points Z, give or take `within`."""
        return self.constrain(*bounds.known_values(Z, values, within))

    def _require_local(self) -> None:
        if not self.gram.is_local:
            raise InputError(
                "An edited or constrained dual cannot be distributed, since it needs all the rows in one process. "
                "Build it from X.compute(), or from a sample."
            )

    def _edits(self) -> Any:
        """Built anew each time, since the edits may hold cvxpy parameters whose values change."""
        from .edited import EditedDual

        return EditedDual(self.formulation, self.alpha, self.added, self.penalties)

    def __getstate__(self) -> dict[str, Any]:
        """A solved cvxpy problem holds its solver, which cannot be pickled; it is built again on use."""
        return {name: value for name, value in vars(self).items() if name not in ("_declaration", "primal")}

    def __repr__(self) -> str:
        form = self.formulation
        numbers = [
            f"{name}={value:g}"
            for name, value in form.parameters.items()
            if isinstance(value, float) and value < math.inf
        ]
        notes = ["no intercept"] * (not form.equalities) + ["edited"] * self.is_edited
        return ", ".join([f"{form.title} dual on {form.training.n:,} points", str(self.kernel), *numbers, *notes])
