"""Whether an optimal β is the only one."""

import numpy as np

from ..problem.qp import QP
from ..support.checks import EPS
from .certificate import Certificate

_LIMIT = 4000  # variables on the margin, past which the eigendecomposition takes too long


def is_unique(qp: QP, certificate: Certificate) -> bool | None:
    """Another optimum is a feasible direction, among the variables on the margin, with Hd = 0 and Ad = 0."""
    slack = max(certificate.violation, certificate.floor, 1e-10) * certificate.unit
    free = certificate.state == 1
    chosen = np.flatnonzero((free | (np.abs(certificate.reduced_gradient) <= slack)) & (qp.lower < qp.upper))
    if len(chosen) > _LIMIT or qp.cones is not None:
        return None
    if not len(chosen):
        return True
    part, free = qp.subset(chosen), free[chosen]
    H = part.hessian()
    eigenvalues, vectors = np.linalg.eigh(H + part.typical_curvature * (part.equalities.T @ part.equalities).toarray())
    flat = vectors[:, eigenvalues <= 16 * EPS * eigenvalues[-1]]
    if not flat.shape[1]:
        return True
    inwards = np.where(certificate.placed[chosen] == part.lower, 1.0, -1.0)[~free, None] * flat[~free]
    if not len(inwards) or np.linalg.matrix_rank(inwards, tol=1e-8) < flat.shape[1]:
        return False  # a flat direction moves free variables alone
    from scipy.optimize import linprog

    moves = linprog(0 * flat[0], -inwards, np.zeros(len(inwards)), inwards.sum(axis=0)[None], [1], (None, None))
    return moves.status != 0
