"""Certifies an α that comes without the other variables and the multipliers of its problem."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import scipy.sparse.linalg

from ..kkt import Certificate, certify
from ..problem import sparse
from ..problem.formulation import Formulation
from ..problem.qp import QP, Unit
from ..problem.standardise import standardise
from ..solve import Request, solve_one
from ..support.errors import InputError
from .solving import solve_form

Array = np.ndarray


def completed(form: Formulation, variables: Array, tol: float) -> Certificate:
    """The certificate of a lowered dual's first variables, with the others at their best.

    The multipliers of one optimum serve every optimum, so a solve supplies them as a witness.
    """
    qp, beta, given = form.qp, form.beta(variables), len(variables)
    if given == qp.size and qp.rows is None and qp.cones is None:
        return certify(qp, beta, tol, foreign=True)
    request = Request("auto" if qp.cones else "smo", min(tol, 1e-8), exact=True)
    best = solve_form(form, request, None, None).kkt
    if given == qp.size:
        return certify(qp, beta, tol, foreign=True, multipliers=best.multipliers)
    near = certify(qp, _from_optimum(qp, beta[:given], best), tol, foreign=True, multipliers=best.multipliers)
    if not near.ok:
        with suppress(InputError):  # no values of the others are feasible, and `near` shows by how much
            others = _best_others(form, variables, request)
            found = certify(qp, np.r_[beta[:given], others], tol, foreign=True, multipliers=best.multipliers)
            return found if found.feasible else near
    return near


def _from_optimum(qp: QP, given: Array, best: Certificate) -> Array:
    """The given β, then the optimum's other variables, of which the free ones move to meet the equalities."""
    beta = np.r_[given, best.beta[len(given) :]]
    free = np.flatnonzero((best.state == 1) & (np.arange(qp.size) >= len(given)))
    if len(free) and len(qp.totals):
        miss = qp.totals - qp.equalities @ beta
        beta[free] += scipy.sparse.linalg.lsqr(qp.equalities[:, free], miss, atol=1e-15, btol=1e-15)[0]
    return beta


def _best_others(form: Formulation, variables: Array, request: Request) -> Array:
    """The β of the other variables that minimises the objective, with the first held at these values."""
    assert form.lowering is not None
    program, given = form.lowering.scaling.program, len(variables)
    involved = np.flatnonzero(sparse.largest(program.equalities[:, given:]))
    held = replace(
        program,
        lower=np.r_[variables, program.lower[given:]],
        upper=np.r_[variables, program.upper[given:]],
        equalities=program.equalities[involved],
        totals=program.totals[involved],
    )
    unit = form.lowering.unit
    scaling = standardise(held, Unit(unit.fixed if unit.fixed < np.inf else 1.0))
    return form.beta(scaling.variables(solve_one(scaling.qp, request).kkt.beta))[given:]
