"""What tells one problem from another, for checkpoints."""

import hashlib

import numpy as np
import scipy.sparse as sp

from ..problem.formulation import Formulation
from ..problem.program import Program
from ..support.items import Items
from . import forms

Array = np.ndarray


def fingerprint(form: Formulation) -> str:
    """A hash of the data, the kernel, the parameters and the edits. Saved checkpoints fix it for unedited duals."""
    if form.derivation is None:
        points, arrays = _built_in(form)
    else:
        points, arrays = b"".join(each.space.gram.fingerprint() for each in form.outputs), _arrays(form.levelled)
    if form.edits is not None:
        arrays += _arrays(form.edits.reduction.program)
    digest = hashlib.sha256(points)
    for array in arrays:
        digest.update(b"" if array is None else array.tobytes())
    return digest.hexdigest()


def _built_in(form: Formulation) -> tuple[bytes, list[Array | None]]:
    """Each constraint on f counts as one more point, and each of its multipliers as a signed variable."""
    plain, gram = form.plain, form.training.gram
    qp, points, linear = plain.qp, gram.fingerprint(), plain.stated.linear
    if plain.levels is not None and forms.is_built_in(plain):  # adding the level back would round differently
        linear = forms.tube(plain.training.targets, plain.parameters.get("epsilon", 0.0))
    if (bounds := form.bounds_on_f) is None:
        return points, [qp.owner, linear, qp.lower, qp.upper, qp.totals, qp.ridge]
    (row, signs), (added, columns) = bounds.variables, bounds.terms(plain)
    Z = (
        form.outputs[0].space.gram.fingerprint()
        if isinstance(bounds.Z, Items)
        else sp.csr_array(bounds.Z).data.tobytes()
    )
    return points + Z + bounds.scaled.data.tobytes(), [
        np.r_[qp.owner, gram.n + row],
        np.r_[linear, added],
        np.r_[qp.lower, np.where(signs > 0, 0, -np.inf)],
        np.r_[qp.upper, np.where(signs > 0, np.inf, 0)],
        qp.totals,
        None if qp.ridge is None else np.r_[qp.ridge, np.zeros(len(row))],
        np.hstack([np.zeros((len(qp.totals), qp.size)), columns]) if columns.any() else None,
    ]


def _arrays(program: Program) -> list[Array | None]:
    arrays: list[Array | None] = [program.ridge, program.linear, program.lower, program.upper, program.totals]
    for M in program.equalities, *(term.weights for term in program.quadratics):
        arrays += [M.data, M.indices.astype(np.int64), M.indptr.astype(np.int64)]
    for term in program.quadratics:
        arrays += [term.offset, np.array(term.penalty), None if term.operator is None else term.operator.diagonal]
    return arrays
