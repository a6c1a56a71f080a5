"""Solves and certifies a dual with added constraints and terms.

With their multipliers, the edits shift the linear term. The usual certificate of the shifted problem, and
the conditions of the edits' own cones, together are the KKT conditions of the whole.
"""

import warnings
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from ..kkt import Certificate, certify
from ..problem.declare import declare
from ..problem.formulation import Formulation
from ..solve import Attempt, Choice, Outcome, Run, solve_qp
from ..solve.backend import scaled
from ..solve.feasible import feasible
from ..solve.inner.cvxpy_backend import CvxpyBackend
from ..support.errors import InfeasibleError, InputError, NotCertifiedWarning
from .cones import ConicForm
from .forms import steady_unit
from .refine import Conditions, Point, refine
from .verdict import judge

Array = np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class EditedCertificate(Certificate):
    """`added` holds the multiplier of each added constraint. `note` says what could not be verified."""

    added: dict[str, Any] = field(default_factory=dict)
    note: str = ""
    correction: float = 0.0
    """The penalties' value, less the shift of the linear term."""
    edit_gap: float = 0.0

    @property
    def ok(self) -> bool:
        return super().ok and not self.note

    @cached_property
    def objective(self) -> float:
        return super().objective + self.correction

    @cached_property
    def primal_objective(self) -> float:
        return super().primal_objective - self.correction + self.edit_gap

    def __repr__(self) -> str:
        return f"NOT certified: {self.note}" if self.note else super().__repr__()


def _extend(plain: Certificate, residual: float, **more: Any) -> EditedCertificate:
    values = {each.name: getattr(plain, each.name) for each in fields(Certificate)}
    values["violation"] = max(plain.violation, residual)
    return EditedCertificate(**values | more)


class EditedDual:
    """A formulation with cvxpy constraints and penalties on its variable `alpha`."""

    def __init__(self, form: Formulation, alpha: Any, added: dict[str, Any], penalties: tuple[Any, ...]) -> None:
        self.form, self.alpha, self.added, self.penalties = form, alpha, added, penalties
        self.qp = replace(form.qp, unit=steady_unit(form))
        self.cones = ConicForm(alpha, form.signs, added, penalties)

    def choice(self) -> Choice:
        if self.cones.is_polyhedral:
            return Choice("osqp", "an edited dual needs cvxpy, and this one is still a QP")
        return Choice("clarabel", "an edited dual needs cvxpy, and this one needs a conic solver")

    def solve(self, solver: Any, tol: float, run: Run, polish: bool, options: dict[str, Any]) -> Outcome:
        """The named solver's answer, polished; if that fails, Clarabel's."""
        if not isinstance(solver, str) or solver.lower() == "smo":
            raise InputError(f"An edited dual needs a cvxpy solver; use solve() or solve({self.choice().solver!r}).")
        backend = CvxpyBackend(solver, options)
        status, point = self._propose(backend, tol, run)
        kkt = own = None if point is None else self._certificate(point, tol, foreign=True)
        attempt = Attempt(status, run.iterations, run.seconds, own, backend.name)
        if polish and point is not None and self.cones.verifiable:
            point = refine(self.qp, self.cones, point)
            kkt, attempt = self._certificate(point, tol), replace(attempt, finished_by="polish")
        if polish and point is not None and kkt is not None and run.limit_reached and not kkt.feasible:
            beta, helpers = np.split(point.x, [self.qp.size])
            kkt = self._certificate(point._replace(x=np.r_[feasible(self.qp, beta), helpers]), tol)
        if kkt is None or (polish and self.cones.verifiable and not kkt.ok and not run.limit_reached):
            kkt, attempt = self._certificate(self._reference(), tol), replace(attempt, finished_by="rescue")
        if polish and self.form.normalised and not run.limit_reached and not kkt.ok and kkt.floor >= 1:
            raise InfeasibleError(
                f"With these edits the margin ρ at nu={self.form.parameters['nu']:g} is not positive, so there is no "
                "classifier. Raise nu, weaken the edits, or edit a c_svc instead."
            )
        run.report("certificate", kkt.objective, kkt.violation, self.qp.size)
        if polish and not kkt.ok:
            caveat = " alpha meets the dual's own constraints, but may miss the added ones." * bool(self.added)
            cause = f"{caveat} Raise {run.limit_reached}." if run.limit_reached else ""
            warnings.warn(f"The edited dual is {kkt}.{cause}", NotCertifiedWarning, stacklevel=3)
        return Outcome(backend.name, kkt, attempt, run.history)

    def _reference(self) -> Point:
        """The most accurate answer to be had, or the reason why there is none."""
        status, point = self._propose(CvxpyBackend("clarabel"), 1e-12, Run())
        if point is not None:
            return refine(self.qp, self.cones, point) if self.cones.verifiable else point
        if "infeasible" in status:
            raise InfeasibleError(
                "The added constraints contradict each other, or the dual's own box and equalities, so no alpha "
                "is feasible. Loosen them, or drop one."
            )
        judge(self.form, solve_qp(self.qp, "smo", 1e-8, Run()).kkt, Run())  # the fault may not lie in the edits
        raise InfeasibleError(
            f"The edited dual has no optimum (Clarabel: {status}). Bound alpha, or rescale the edits."
        )

    def _propose(self, backend: CvxpyBackend, tol: float, run: Run) -> tuple[str, Point | None]:
        cones, (qp, size, slope) = self.cones, scaled(self.qp)
        if cones.verifiable:
            declared, helpers = declare(qp), len(cones.q) - qp.size
            x = cp.hstack([declared.alpha, cp.Variable(helpers)]) if helpers else declared.alpha
            constraints = cones.declare(cones.b / size - cones.A @ x) if len(cones.b) else []
            terms = [cones.q / slope @ x]
            if cones.P.nnz:
                terms.append(cp.quad_form(x, cp.psd_wrap(cones.P * (size / slope))) / 2)
            problem = declared.edited(dict(enumerate(constraints)), tuple(terms)).problem  # type: ignore[arg-type]
        else:  # cones whose conditions are not implemented: solve the problem as it was written
            declared, size, slope = declare(self.qp, self.form.signs, self.alpha), 1.0, 1.0
            x, constraints = cp.multiply(self.form.signs, declared.alpha), []
            problem = declared.edited(self.added, self.penalties).problem
        try:
            limit = None if run.max_iter == np.inf else run.allowed(np.inf)
            status, iterations = backend.run(problem, tol, run.seconds_left, limit)
        except Exception as error:  # as for any backend, a failure is a status
            return f"raised {type(error).__name__}: {error}", None
        run.iterations += iterations
        if status not in cp.settings.SOLUTION_PRESENT or not np.abs(x.value).max() < 1e100:
            return status, None
        equalities = [declared.constraints[f"equality_{h}"] for h in range(len(qp.totals))]
        return status, Point(size * x.value, slope * _dual_values(equalities), slope * _dual_values(constraints))

    def _certificate(self, point: Point, tol: float, foreign: bool = False) -> EditedCertificate:
        qp, cones, beta = self.qp, self.cones, point.x[: self.qp.size].copy()
        if not cones.verifiable:
            note = "its edits use semidefinite or power cones, whose optimality svmqp cannot verify"
            plain = replace(certify(qp, beta, tol, True), multipliers=point.m, intervals=np.c_[point.m, point.m])
            penalty = self._evaluate(beta, {})[0]
            return _extend(plain, np.inf, note=note, correction=penalty, unit=abs(qp.unit_at(point.m)) or 1.0)
        conditions = Conditions(qp, cones, point)
        shift = conditions.pull(point)[: qp.size]
        plain = certify(replace(qp, linear=qp.linear + shift), beta, tol, foreign)
        rewritten, values, added = cones.read(point.x, point.z)
        penalty = self._evaluate(beta, values)[0]
        # The penalties as they were written must agree with their conic form, on which the rest relies.
        mismatch = float(abs(penalty - rewritten)) / float(max(abs(penalty), plain.unit * np.abs(beta).sum()) or 1.0)
        residual = float(np.max([conditions.edit_residual(point), mismatch]))
        if not np.isfinite(residual):
            note = (
                "alpha lies on the edge of an edit's domain, such as log's at 0, where svmqp cannot verify optimality"
            )
            return _extend(plain, np.inf, added=added, note=note, correction=rewritten - shift @ beta)
        edit_gap = abs(float((cones.b - cones.A @ point.x) @ point.z))
        return _extend(plain, residual, added=added, correction=penalty - shift @ beta, edit_gap=edit_gap)

    def certify(self, beta: Array, tol: float) -> EditedCertificate:
        """Anyone's β. The multipliers of one optimum serve every optimum, so they come from a solve."""
        point = self._reference()
        best = self._certificate(point, tol)
        if not best.ok:
            return replace(
                best, beta=beta, placed=beta, note=best.note or "no multipliers could be verified for the edits"
            )
        shift = best.qp.linear - self.qp.linear
        plain = certify(replace(self.qp, linear=best.qp.linear), beta, tol, foreign=True)
        penalty, miss = self._evaluate(beta, self.cones.read(point.x, point.z)[1])
        correction, size = penalty - float(shift @ beta), float(np.abs(beta).sum()) or 1.0
        excess = abs(correction - best.correction)  # zero if the shift is a subgradient of the edits at β too
        more = {"added": best.added, "correction": correction, "edit_gap": excess}
        return _extend(plain, excess / (size * plain.unit), feasible=plain.feasible and miss <= tol * size, **more)

    def _evaluate(self, beta: Array, values: dict[int, Array]) -> tuple[float, float]:
        """The penalties and the worst miss of a constraint at β. The variables keep the values they had."""
        edits = [*self.penalties, *self.added.values()]
        before = {variable: variable.value for edit in edits for variable in edit.variables()}
        values = values | {self.alpha.id: (self.form.signs * beta)[: self.alpha.size]}
        try:
            for variable, value in before.items():
                variable.save_value(np.reshape(values.get(variable.id, value), variable.shape))
            with np.errstate(all="ignore"):
                misses = [np.max(constraint.violation()) for constraint in self.added.values()]
                return float(sum(term.value for term in self.penalties)), float(max(misses, default=0.0))
        finally:
            for variable, value in before.items():
                variable.save_value(value)


def _dual_values(constraints: list[Any]) -> Array:
    parts = [
        part
        for each in constraints
        for part in (each.dual_value if isinstance(each.dual_value, list) else [each.dual_value])
    ]
    return np.concatenate([np.zeros(0), *map(np.ravel, parts)])
