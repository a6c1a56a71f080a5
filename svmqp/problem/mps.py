"""Writes a dual as an MPS file, through HiGHS."""

import shutil
import tempfile
from os import PathLike
from pathlib import Path

import highspy
import numpy as np
import scipy.sparse as sp

from ..support.errors import InputError
from ..support.files import replacing
from ..support.memory import require_memory
from .program import Program

Array = np.ndarray

_BYTES_PER_ENTRY = 60


def write_mps(program: Program, n_alpha: int, path: str | PathLike[str]) -> None:
    """The first `n_alpha` columns are alpha0, alpha1, ..., and any others extra0, extra1, ..."""
    if Path(path).suffix.lower() != ".mps":
        raise InputError(f"A dual is written as MPS, so the file's name must end in .mps, but it is {str(path)!r}.")
    if program.cones:
        raise InputError(f"MPS cannot hold this dual's {program.cones.describe()}; use dual.problem in cvxpy.")
    require_memory(_BYTES_PER_ENTRY * program.size**2, "Writing this dual's Hessian", "Use fewer rows.")
    model, (H, linear, constant) = highspy.HighsModel(), _objective(program)
    lp, columns, triangle = model.lp_, sp.csc_array(program.equalities), sp.csc_array(np.tril(H))
    lp.num_row_, lp.num_col_ = columns.shape
    lp.col_cost_, lp.offset_, lp.col_lower_, lp.col_upper_ = linear, constant, program.lower, program.upper
    lp.row_lower_ = lp.row_upper_ = program.totals
    lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = columns.indptr, columns.indices, columns.data
    lp.col_names_ = [f"alpha{j}" if j < n_alpha else f"extra{j - n_alpha}" for j in range(program.size)]
    lp.row_names_, lp.model_name_ = [f"equality{h}" for h in range(lp.num_row_)], "dual"
    hessian = model.hessian_
    hessian.dim_, hessian.start_, hessian.index_ = program.size, triangle.indptr, triangle.indices
    hessian.value_ = triangle.data
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("small_matrix_value", 1e-12)  # the least that it allows; smaller entries are dropped
    for option in "large_matrix_value", "infinite_bound", "infinite_cost":
        highs.setOptionValue(option, 1e300)
    if 0 < H.max() < 1e-4:
        raise InputError("HiGHS would drop entries of this Hessian that matter, as they are below 1e-12; scale X up.")
    with tempfile.TemporaryDirectory() as folder:  # HiGHS writes only to a name, which must end in .mps
        written = Path(folder, "dual.mps")
        if highspy.HighsStatus.kError in (highs.passModel(model), highs.writeModel(str(written))):
            raise InputError("HiGHS could not write this dual; scale the features, or lower C.")
        with written.open("rb") as source, replacing(path) as file:
            shutil.copyfileobj(source, file)


def _objective(program: Program) -> tuple[Array, Array, float]:
    """H, p and the constant of ½ uᵀHu + pᵀu + constant."""
    H, linear, constant = np.diag(program.ridge), program.linear, program.constant
    for term in program.quadratics:
        everything, B, sums = np.arange(len(term.offset)), term.weights, term.sums(term.offset)
        BK = B.toarray() if term.operator is None else B @ term.operator.block(everything, everything)
        H += B @ BK.T / term.penalty
        linear, constant = linear + B @ sums, constant + float(term.offset @ sums) / 2
    return H, linear, constant
