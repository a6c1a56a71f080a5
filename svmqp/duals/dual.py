"""The dual that users hold: read it, edit it, solve it, certify it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from os import PathLike
from types import ModuleType
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..gram import Gram
from ..kernels import Kernel
from ..kkt import Certificate, certify
from ..models.reading import Reading
from ..models.solution import Solution
from ..problem.bounds import FunctionBounds
from ..problem.formulation import Formulation
from ..solve import Backend, Iterate, Job, Jobs, Plan, Progress, Request, plan
from ..support.checks import as_array, as_number, as_vector
from ..support.errors import InputError
from . import bounds, forms, parameters, whatif
from .completion import completed
from .solving import resumed, solve_form

if TYPE_CHECKING:
    import cvxpy as cp

    from ..problem.declare import Declaration
    from ..problem.derive import Deriver
    from ..problem.edits import Edits

Array = np.ndarray


@dataclass(eq=False)
class Family:
    """What a dual shares with those that are made from it: the cvxpy variable, and the value that it is to hold."""

    alpha: "cp.Variable | None" = None
    latest: Reading | None = None

    def __getstate__(self) -> dict[str, object]:
        return {"alpha": self.alpha, "latest": None}


@dataclass(eq=False)
class Memory:
    """What one dual has worked out at its Parameters' latest values, and its latest answer."""

    unedited: Formulation | None = None
    edited: Formulation | None = None
    declaration: "Declaration | None" = None
    primal: "cp.Problem | None" = None
    latest: Reading | None = None

    def __getstate__(self) -> dict[str, object]:
        """A solved cvxpy problem holds its solver, which cannot be pickled; it is built again on use."""
        return vars(self) | {"declaration": None, "primal": None, "latest": None}


@dataclass(frozen=True, eq=False, repr=False)
class Dual:
    """An SVM dual. It never changes; each edit returns a new one that shares `alpha` and the Gram matrix.

    Only cvxpy Parameters are read anew each time, unless `with_parameters` has `fixed` them.
    """

    source: "Formulation | Deriver"
    """A built-in formulation, or the primal from which the dual is derived."""
    bounds_on_f: FunctionBounds | None = None
    edits: "Edits | None" = None
    fixed: Mapping[int, Array] = field(default_factory=dict)
    _family: Family = field(default_factory=Family)
    _memory: Memory = field(default_factory=Memory, init=False)
    what_if: ClassVar[ModuleType] = whatif
    """The functions behind a solution's what-if methods, which solve duals and so lie in this layer."""

    @property
    def formulation(self) -> Formulation:
        """The whole problem in the standard form."""
        if self.edits is None:
            return self._unedited
        unedited, memory = self._unedited, self._memory
        values = parameters.values_of(self._cvxpy_parameters, self.fixed)
        if memory.edited is None or not parameters.are_same(memory.edited.parameter_values, values):
            memory.edited = self.edits.on(unedited, values)
        return memory.edited

    @property
    def _unedited(self) -> Formulation:
        source, memory = self.source, self._memory
        if isinstance(source, Formulation):
            if self.bounds_on_f is None:
                return source
            memory.unedited = memory.unedited or self.bounds_on_f.on(source)
            return memory.unedited
        values = parameters.values_of(source.statement.parameters, self.fixed)
        if memory.unedited is None or not parameters.are_same(memory.unedited.parameter_values, values):
            derived = source.at(values)
            memory.unedited = derived if self.bounds_on_f is None else self.bounds_on_f.on(derived)
            memory.declaration = None
        return memory.unedited

    @property
    def _cvxpy_parameters(self) -> list["cp.Parameter"]:
        own = [] if isinstance(self.source, Formulation) else self.source.statement.parameters
        return own if self.edits is None else own + self.edits.statement.parameters

    @property
    def parameters(self) -> Mapping[str, object]:
        """What `with_parameters` and `path` can change, by name."""
        built_in = self.source.parameters if isinstance(self.source, Formulation) else {}
        return {each.name(): self.fixed.get(each.id, each.value) for each in self._cvxpy_parameters} | built_in

    @property
    def gram(self) -> Gram:
        """The Gram matrix of the training points; `gram.matrix` is the array. With several functions, the first's."""
        return (self.source if isinstance(self.source, Formulation) else self._unedited).training.gram

    @property
    def kernel(self) -> Kernel:
        return self.gram.kernel

    @property
    def added(self) -> Mapping[str, "cp.Constraint"]:
        """The cvxpy constraints from `subject_to`, by name."""
        return {} if self.edits is None else self.edits.added

    @property
    def penalties(self) -> tuple["cp.Expression", ...]:
        """The cvxpy terms from `penalized`."""
        return () if self.edits is None else self.edits.penalties

    @property
    def is_edited(self) -> bool:
        return self.edits is not None

    @property
    def alpha(self) -> "cp.Variable":
        """The cvxpy variable: an entry for each point or, for a regression, α followed by α*."""
        if self.edits is not None:
            return self.edits.alpha
        family, size = self._family, self._unedited.n_alpha
        if family.alpha is None or family.alpha.size != size:
            import cvxpy as cp

            family.alpha = cp.Variable(size, name="alpha")
            if family.latest is not None and family.latest.form.n_alpha == size:
                family.alpha.save_value(family.latest.variables[:size].copy())
        return family.alpha

    @property
    def problem(self) -> "cp.Problem":
        """The dual as a `cvxpy.Problem`, built on first use."""
        return self._declaration.problem

    @property
    def constraints(self) -> dict[str, "cp.Constraint"]:
        """The problem's constraints by name: the equalities (b* is "balance"'s), "lower", "upper", and yours."""
        return dict(self._declaration.constraints)

    @property
    def _declaration(self) -> "Declaration":
        form, memory = self._unedited, self._memory
        if memory.declaration is None:
            from ..problem.declare import declare_program
            from ..problem.parse import at_values

            added = {name: at_values(each, self.fixed) for name, each in self.added.items()}
            penalties = [at_values(each, self.fixed) for each in self.penalties]
            memory.declaration = declare_program(form.program, self.alpha, form.equalities).edited(added, penalties)
            if memory.latest is not None and memory.latest.form.levelled is form.levelled:
                memory.declaration.hold(memory.latest.multipliers_of)
        return memory.declaration

    @property
    def primal(self) -> "cp.Problem":
        """The matching primal as a `cvxpy.Problem`, on explicit features. Its optimum is minus that of `problem`."""
        from ..problem.declare import declare_derived_primal, declare_primal

        form, memory = self._unedited, self._memory
        if self.is_edited or (form.derivation is not None and self.bounds_on_f is not None):
            raise InputError("An edited dual has no declared primal; the certificate gives its value and the gap.")
        if form.derivation is not None:
            return declare_derived_primal(form.derivation, form.parameter_values)
        memory.primal = memory.primal or declare_primal(form.program, form.offsets)
        return memory.primal

    def name_of(self, item: object) -> str | None:
        """ "alpha" for that variable, and its name for one of `constraints`."""
        if item is (self._family.alpha if self.edits is None else self.edits.alpha):
            return "alpha"
        declared = {} if self._memory.declaration is None else self._memory.declaration.constraints
        return next((name for name, each in [*self.added.items(), *declared.items()] if each is item), None)

    def write(self, path: str | PathLike[str]) -> None:
        """Write the dual, with its edits, as an MPS file. Its first columns are α, and its optimum is `objective`."""
        from ..problem.mps import write_mps

        form = self.formulation
        whole = form.levelled if form.edits is None else form.edits.reduction.program
        levels = None if form.levels is None else -np.pad(form.levels, (0, len(whole.totals) - len(form.levels)))
        write_mps(whole.levelled(levels), form.n_alpha, path)

    def choose(self, tol: float = 1e-8) -> Plan:
        """How "auto" solves this dual at this tolerance, and why."""
        return plan(Jobs([Job(self.formulation.qp)]), Request("auto", tol))

    def solve(
        self,
        solver: str | Backend = "auto",
        tol: float = 1e-8,
        *,
        start: Solution | Certificate | ArrayLike | None = None,
        time_limit: float | None = None,
        max_iter: int | None = None,
        callback: Callable[[Progress], object] | None = None,
        checkpoint: str | PathLike[str] | None = None,
        exact: bool = False,
        polish: bool = True,
        working_set: bool | None = None,
        options: Mapping[str, object] | None = None,
        **more_options: object,
    ) -> Solution:
        """The certified optimum. `solver` is "auto", "smo", a cvxpy solver's name, or a `Backend`.

        `start` is an α or a `Solution` to begin from; after a cvxpy Parameter has changed, it defaults to the last
        answer. `time_limit` (seconds) and `max_iter` may stop it early, with a warning. `callback` gets a `Progress`
        each round. `checkpoint` is a file to save α to and resume from. `exact=True` searches on to rounding level,
        though only `tol` has to be proved. `polish=False` returns the backend's own answer, certified or not.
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
        form, latest = self.formulation, self._memory.latest
        if start is None and latest is not None and latest.form is not form and self.resumable(latest.kkt):
            beginning = resumed(latest.kkt, form.qp, latest.form.qp)
        else:
            beginning = self.starting_point(start)
        solution = Solution(self, solve_form(form, request, beginning, checkpoint), form)
        self._publish(solution.reading)
        return solution

    def _publish(self, reading: Reading) -> None:
        """Give cvxpy's variables and constraints their values. Those that are made later get theirs then."""
        form, memory = reading.form, self._memory
        self._family.latest = memory.latest = reading
        if self._family.alpha is not None:
            self.alpha.save_value(reading.variables[: form.n_alpha].copy())
        if memory.declaration is not None:
            memory.declaration.hold(reading.multipliers_of)
        if form.derivation is not None:
            form.derivation.primal.statement.hold(reading.answers)
        if self.edits is not None:
            self.edits.statement.hold(reading.answers)

    def certify(self, alpha: "Solution | cp.Variable | ArrayLike", tol: float = 1e-8) -> Certificate:
        """The certificate for anyone's α, feasible or not.

        A general solver leaves α a little off its bounds. That is forgiven only as far as `tol` cannot see it.
        """
        tol, form, variables = as_number(tol, "tol", above=0), self.formulation, self._variables(alpha, "alpha")
        if form.lowering is None:
            return certify(form.qp, form.beta(variables), tol, foreign=True)
        kkt = completed(form, variables, tol)
        return replace(kkt, added=Reading(form, kkt).added)

    def resumable(self, earlier: object) -> Certificate | None:
        """An earlier fit's certificate if it can serve as `start`, and otherwise None."""
        return earlier if isinstance(earlier, Certificate) and earlier.qp.size == self.formulation.qp.size else None

    def starting_point(self, start: object) -> Iterate | None:
        """The standard form's iterate for what `solve` takes as `start`."""
        if start is None:
            return None
        form, other = self.formulation, start.formulation if isinstance(start, Solution) else None
        earlier = self.resumable(start.outcome.kkt if isinstance(start, Solution) else start)
        if earlier is not None and (other is None or np.array_equal(other.signs, form.signs) or form.lowering is None):
            return resumed(earlier, form.qp, None if other is None else other.qp)
        return Iterate(form.beta(self._variables(start, "start")))

    def _variables(self, alpha: object, name: str) -> Array:
        """α, followed by the other variables of the formulation if those were given too."""
        form = self.formulation
        if isinstance(alpha, Solution):
            alpha = form.variables(alpha.outcome.kkt.beta) if alpha.formulation is form else alpha.alpha
        if (values := getattr(alpha, "value", alpha)) is None:
            raise InputError(f"{name} has no value; solve dual.problem first, and check its status.")
        size = as_array(values, name).size
        return as_vector(values, size if size == form.qp.size else form.n_alpha, name)

    def with_parameters(self, **changes: object) -> "Dual":
        """The same dual at another C, ν or ε, or with cvxpy Parameters fixed by name. It shares the Gram matrix."""
        source, known = self.source, self.parameters
        if unknown := changes.keys() - known.keys():
            has = ", ".join(known) or "none; name one with cp.Parameter(name=...)"
            raise InputError(f"{source.title} has no parameter {', '.join(unknown)}; it has {has}.")
        if isinstance(source, Formulation) and (own := {k: v for k, v in changes.items() if k in source.parameters}):
            source = forms.rebuilt(source, own)
        named = [each for each in self._cvxpy_parameters if each.name() in changes]
        fixed = {**self.fixed, **{each.id: parameters.checked(each, changes[each.name()]) for each in named}}
        return replace(self, source=source, fixed=fixed)

    def subject_to(self, *constraints: "cp.Constraint | list[cp.Constraint]", **named: "cp.Constraint") -> "Dual":
        """A new dual with more DCP constraints on `alpha`. Unnamed ones are called "added_0", "added_1", ..."""
        taken = {*self._unedited.equalities, "lower", "upper", "alpha"}
        return self._with_edits(self._editable().with_constraints(constraints, named, taken))

    def penalized(self, term: "cp.Expression") -> "Dual":
        """A new dual with a convex scalar term in `alpha` added to the minimised objective."""
        return self._with_edits(self._editable().with_penalty(term))

    def _editable(self) -> "Edits":
        from ..problem.edits import Edits

        self._require_local()
        return self.edits or Edits(self.alpha)

    def _with_edits(self, edits: "Edits") -> "Dual":
        if not isinstance(self.source, Formulation):
            for variable in edits.statement.unknowns.keys() & self.source.statement.unknowns.keys():
                name = edits.statement.unknowns[variable].name
                raise InputError(f"{name} is a variable of the primal, so this edit belongs in the Primal.")
        return replace(self, edits=edits if edits.added or edits.penalties else None)

    def constrain(
        self, Z: ArrayLike, weights: ArrayLike, lower: ArrayLike | None = None, upper: ArrayLike | None = None
    ) -> "Dual":
        """A new dual whose f obeys lower ≤ Σⱼ weightsⱼ f(Zⱼ) ≤ upper, for each row of weights."""
        self._require_local()
        stated = bounds.Stated(Z, weights, lower, upper)
        constrained = replace(self, bounds_on_f=bounds.with_more(self._unedited, stated))
        assert constrained._unedited is not None  # what cannot be lowered is refused here, and not at the solve
        return constrained

    def fair(self, sensitive: ArrayLike, bound: float, Z: ArrayLike | None = None) -> "Dual":
        """Bound the covariance of f with a sensitive attribute, over the training points or Z."""
        self._require_local()
        return self.constrain(*bounds.covariance(self._unedited.training, sensitive, bound, Z))

    def monotone(self, feature: int, Z: ArrayLike, increasing: bool = True, step: float | None = None) -> "Dual":
        """Make f rise (or fall) from each point of Z to that point with `step` added to one feature."""
        self._require_local()
        return self.constrain(*bounds.monotone(self.gram, feature, Z, increasing, step))

    def known_values(self, Z: ArrayLike, values: ArrayLike, within: float = 0.0) -> "Dual":
        """Make f take the given values at the points Z, give or take `within`."""
        self._require_local()
        return self.constrain(*bounds.known_values(self.gram, Z, values, within))

    def _require_local(self) -> None:
        if not self.gram.is_local:
            raise InputError(
                "An edited or constrained dual cannot be distributed, since it needs all the rows in one process. "
                "Build it from X.compute(), or from a sample."
            )

    def __repr__(self) -> str:
        if any(value is None for value in self.parameters.values()) and not isinstance(self.source, Formulation):
            return f"{self.source.title} dual, whose Parameters await their values"
        return self._unedited.heading + (", edited" if self.is_edited else "")

    def _repr_html_(self) -> str:
        return str(import_module("svmqp.teach.explanation").statement(self).html())
