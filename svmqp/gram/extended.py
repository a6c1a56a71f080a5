"""A Gram matrix with more points: the functionals ψᵣ = Σⱼ weights[r, j] φ(Zⱼ) of constraints on f."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ..compute.evaluate import Combinations
from ..compute.points import in_layout, shifted, stacked
from ..kernels import Precomputed, RKHSFunction
from ..kernels.rkhs import columns_of
from ..support.checks import Matrix
from ..support.errors import InputError
from .base import Gram
from .dense import DenseGram
from .lazy import without_empty_columns
from .projection import project_psd

Array = np.ndarray

_LIMIT = 500_000_000  # stored entries, 4 GB


class ExtendedGram(Gram):
    """The base's points, then one for each row of the CSR array `weights`. Their rows of K are stored."""

    def __init__(self, base: Gram, Z: Matrix, weights: Any) -> None:
        base, count = base.for_any_sum(), weights.shape[0]
        if count * (base.n + count) > _LIMIT:
            raise InputError(
                f"{count:,} constraints on {base.n:,} points pass the limit of {_LIMIT:,} for constraints × points; "
                "use fewer constraints."
            )
        self.base, self.Z, self.weights = base, Z, weights
        self.kernel, self.X, self.origin = base.kernel, base.X, base.origin
        self.in_span: Array | None = None
        self.border = self._by_formula() if base.kernel.psd and not isinstance(base, DenseGram) else self._by_matrix()
        self.diagonal = np.r_[base.diagonal, np.maximum(self.border[:, base.n :].diagonal(), 0)]
        if base.factor is not None:
            G, rows = (base.kernel._features(shifted(points, base.origin)) for points in (base.X, Z))
            self.factor = without_empty_columns(stacked(G, weights @ rows))

    def _by_formula(self) -> Array:
        X, Z = shifted(self.X, self.origin), shifted(self.Z, self.origin)
        columns = columns_of(self.kernel, Z)
        sums = Combinations(columns, self.weights)
        corner = self.weights @ sums(Z)
        return np.hstack([sums(X).T, (corner + corner.T) / 2])

    def _by_matrix(self) -> Array:
        """A projected or precomputed kernel defines f only in the training points' span, so ψ is taken there."""
        base: Any = self.base
        projected = base.projection is not None and base.projection.basis is not None
        if not projected and not isinstance(self.kernel, Precomputed):
            border = self._by_formula()
            kept = np.r_[base.live, base.n + np.arange(len(border))]
            whole = np.vstack([np.hstack([base.matrix, border[:, : base.n].T]), border])
            if project_psd(whole[np.ix_(kept, kept)]).basis is None:
                return border
        values = (
            in_layout(self.Z, sparse=False) if isinstance(self.kernel, Precomputed) else self.kernel(self.Z, self.X)
        )
        if projected:  # a new decomposition would mix small eigenvalues' vectors with the ones removed
            eigenvalues, basis = base.projection.kept, base.projection.basis
        else:
            eigenvalues, basis = np.linalg.eigh(base.matrix[np.ix_(base.live, base.live)])
        usable = eigenvalues > 1e-11 * eigenvalues.max(initial=0.0)
        basis, root = basis[:, usable], np.sqrt(eigenvalues[usable])
        features = self.weights @ values[:, base.live] @ basis / root
        self.in_span = np.zeros((len(features), base.n))
        self.in_span[:, base.live] = features / root @ basis.T
        cross = features @ (base.matrix[:, base.live] @ basis / root).T
        return np.hstack([cross, features @ features.T])

    def block(self, rows: Array, columns: Array, out: Array | None = None) -> Array:
        n = self.base.n
        K = self.base.block(np.minimum(rows, n - 1), np.minimum(columns, n - 1), out)
        K[rows >= n] = self.border[np.ix_(rows[rows >= n] - n, columns)]
        K[:, columns >= n] = self.border[np.ix_(columns[columns >= n] - n, rows)].T
        return K

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        return self._apply(self.base.product, lambda entries: entries, rows, columns, coef)

    def magnitude(self, rows: Array, columns: Array, coef: Array) -> Array:
        return self._apply(self.base.magnitude, np.abs, rows, columns, np.abs(coef))

    def _apply(self, on_base: Any, entries: Any, rows: Array, columns: Array, coef: Array) -> Array:
        n, values = self.base.n, np.zeros(len(rows))
        old_rows, old = rows < n, columns < n
        values[old_rows] = on_base(rows[old_rows], columns[old], coef[old])
        values[~old_rows] = entries(self.border[np.ix_(rows[~old_rows] - n, columns[old])]) @ coef[old]
        return values + (coef[~old] @ entries(self.border[columns[~old] - n]))[rows]

    def function(self, c: Array) -> RKHSFunction:
        own, added = c[: self.base.n], c[self.base.n :]
        if self.in_span is not None:
            return self.base.function(own + added @ self.in_span)
        coef = added @ self.weights
        used = np.flatnonzero(coef)
        return self.base.function(own) + RKHSFunction(self.kernel, self.Z[used], coef[used])

    def fingerprint(self) -> bytes:
        return self.base.fingerprint() + sp.csr_array(self.Z).data.tobytes() + self.weights.data.tobytes()
