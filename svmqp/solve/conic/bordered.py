"""Solves a sparse linear system that has one dense block, in the time of factoring about that block alone.

The Newton systems of a conic dual are of this kind. Each point's cone and slack variables touch only each other,
a few unknowns touch everything, and the kernel couples the points. Without the last two kinds, which make up the
border, the matrix falls apart into small blocks. Those are inverted and eliminated, and the border is solved densely.
"""

import warnings

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from ...support.memory import require_memory

Array = np.ndarray

_SMALL_BLOCK = 48
_GROWTH = 1e4
"""Eliminating a block may magnify rounding errors this many times."""
_MOST_PIVOTED = 500
"""Of the unknowns whose blocks exceed that, this many join the border, where they cost little."""
_DENSE_SPEED = 50
"""Roughly how many multiplications a dense matrix product makes in the time that a sparse one makes one."""


def solve_bordered(matrix: sp.csr_array, dense: Array, coupled: Array, right: Array) -> Array:
    """The x with matrix @ x = right, where `dense @ x[coupled]` is first subtracted from the last rows.

    A singular system raises `LinAlgError`, or gives an x that is not finite.
    """
    n, sparse_count = len(right), len(right) - len(dense)
    inner, labels = _small_blocks(matrix[:sparse_count, :sparse_count])
    inverse = _block_inverse(matrix[inner][:, inner], labels)
    stable = _stable(inverse @ matrix[inner][:, np.setdiff1d(np.arange(n), inner)], labels)
    inner, inverse = inner[stable], inverse[stable][:, stable]
    border = np.setdiff1d(np.arange(n), inner)
    require_memory(24 * len(border) ** 2, f"A Newton step on {len(border):,} coupled variables", "Use fewer rows.")
    # Every x that meets the inner rows is one particular such x, plus extension @ x[border].
    extension = sp.vstack([-inverse @ matrix[inner][:, border], sp.eye_array(len(border))], format="csr")
    extension = extension[np.argsort(np.concatenate([inner, border]))]
    reduced = _product(matrix[border], extension)
    reduced[len(border) - len(dense) :] -= _product(dense, extension[coupled])
    row_sizes = np.abs(reduced).max(axis=1, initial=0.0)  # pivoting compares rows, so they must be of one size
    reduced /= row_sizes[:, None]
    with warnings.catch_warnings(action="ignore", category=scipy.linalg.LinAlgWarning):
        factors = scipy.linalg.lu_factor(reduced, overwrite_a=True, check_finite=False)

    def remainder(x: Array) -> Array:
        return right - matrix @ x + np.concatenate([np.zeros(sparse_count), dense @ x[coupled]])

    x = np.zeros(n)
    for _ in range(2):  # the second pass is iterative refinement
        x[inner] += inverse @ remainder(x)[inner]
        x += extension @ scipy.linalg.lu_solve(factors, remainder(x)[border] / row_sizes, check_finite=False)
    return x


def _small_blocks(matrix: sp.csr_array) -> tuple[Array, Array]:
    """The unknowns that are left once the best connected are set aside, and the small block that each falls in."""
    graph = sp.csr_array(abs(matrix) + abs(matrix.T))
    inner = np.arange(graph.shape[0])
    while True:
        labels = connected_components(graph, directed=False)[1]
        degree = np.diff(graph.indptr) * (np.bincount(labels)[labels] > _SMALL_BLOCK)
        if not degree.any():
            return inner, labels
        kept = np.flatnonzero(degree <= 0.75 * degree.max())
        graph, inner = graph[kept][:, kept], inner[kept]


def _block_inverse(matrix: sp.csr_array, labels: Array) -> sp.csr_array:
    """The inverse of a matrix whose entries join only unknowns with the same label."""
    inverse, widths = sp.csr_array(matrix.shape), np.bincount(labels)[labels]
    by_block = np.argsort(labels, kind="stable")
    for width in np.unique(widths):
        members = by_block[widths[by_block] == width].reshape(-1, width)
        rows, columns = (each.ravel() for each in np.broadcast_arrays(members[:, :, None], members[:, None, :]))
        blocks = np.linalg.inv(matrix[rows, columns].reshape(-1, width, width))
        inverse += sp.csr_array((blocks.ravel(), (rows, columns)), matrix.shape)
    return inverse


def _stable(response: sp.csr_array, labels: Array) -> Array:
    """The places of the unknowns that are safe to eliminate, given how strongly each responds to the border.

    A nearly singular block would swamp the border's matrix. The worst such blocks join the border, where pivoting
    deals with them. Any others are left to iterative refinement.
    """
    growth = np.bincount(labels, abs(response).sum(axis=1))[labels]
    limit = max(_GROWTH, np.sort(growth)[-_MOST_PIVOTED] if len(growth) > _MOST_PIVOTED else 0.0)
    return np.flatnonzero(growth <= limit)


def _product(left: sp.csr_array | Array, right: sp.csr_array) -> Array:
    """left @ right as a dense matrix, by whichever of a sparse and a dense product is quicker."""
    (height, depth), width = left.shape, right.shape[1]
    in_column = height if isinstance(left, np.ndarray) else np.bincount(left.indices, minlength=depth)
    if _DENSE_SPEED * (in_column * np.diff(right.indptr).astype(float)).sum() > height * depth * width:
        return (left if isinstance(left, np.ndarray) else left.toarray()) @ right.toarray()
    product = left @ right
    return product if isinstance(product, np.ndarray) else product.toarray()
