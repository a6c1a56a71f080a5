"""A Gram matrix that is held whole: a precomputed one, or one that has to be proved PSD or made so."""

import hashlib
from copy import copy

import numpy as np
import scipy.sparse as sp

from ..kernels import Kernel, Precomputed
from ..kernels.check import EIGH_COPIES
from ..kernels.rounding import Rounding, Survey, precision_of, survey
from ..support.checks import as_matrix
from ..support.items import Data
from .base import Gram, require_representable
from .centred import Centred, repair_of
from .operator import Operator
from .projection import PartlyProjected, Projection, clipped, require_room
from .proofs import findings_about
from .rows import add_rows, read_block
from .scan import scan
from .stored import Explicit
from .symmetry import as_square, evened_out, require_symmetric
from .trust import Claim, disproved, lenient_diagonal

Array = np.ndarray

_FORESEEN_FROM, _SAMPLE = 2000, 200  # points from which a sample is tested first, and those of the sample


class DenseGram(Gram):
    """The kernel's matrix `raw` if it is PSD, and otherwise K₊. Only the `live` points, those with weight, count.

    If the dual's coefficients `sum_to_zero`, it is enough for `raw` to be PSD on those. Solvers then get it with
    `constant` − meansᵢ − meansⱼ added, which changes Kc only by the `offset`; `means` is None if they are all zero.
    """

    constant = 0.0
    means: Array | None = None

    def __init__(self, kernel: Kernel, X: Data, live: Array | None = None, sum_to_zero: bool = False) -> None:
        self.kernel, self.X, self.sum_to_zero = kernel, X, sum_to_zero
        live = np.arange(X.shape[0]) if live is None else live
        if not kernel.psd:
            self._require_room(live)
        raw = as_square(X if isinstance(kernel, Precomputed) else kernel(X))
        has_minors = kernel.psd and np.isfinite(raw.diagonal()).all()
        bounds = lenient_diagonal(raw.diagonal()) if has_minors else None
        signature, found = scan(raw, bounds)
        self._findings = findings_about(signature)
        found = found or self._findings.recall(("survey", has_minors), lambda: survey(raw, bounds))
        self._rounding = self._examine(raw, found)
        self.raw = evened_out(raw, self._rounding)
        self._train_on(live)
        if kernel.psd:
            self.claim = Claim.about(self)

    def _require_room(self, live: Array) -> None:
        """Refuse before the matrix is computed. If a sample is indefinite, the whole will have to be projected."""
        n, is_given = self.X.shape[0], isinstance(self.kernel, Precomputed)
        own, share = 0 if is_given else 1, (len(live) / n) ** 2
        require_room(n, own + share)
        if len(live) >= _FORESEEN_FROM and not is_given:
            K = as_matrix(self.kernel(self.X[live[:: len(live) // _SAMPLE]]), "The Gram matrix")
            rounding = Rounding(max(precision_of(K), self.kernel.precision(self.X)), survey(K))
            if repair_of(K, rounding, self.sum_to_zero) is None:
                require_room(n, own + share * EIGH_COPIES)

    def _examine(self, raw: Array, found: Survey) -> Rounding:
        """The errors that the matrix may hold, once it has passed every test that takes a single pass."""
        kernel = self.kernel
        if not found.largest < 1e150:
            as_matrix(raw, "X" if isinstance(kernel, Precomputed) else "The Gram matrix")
            require_representable(np.maximum(raw.max(axis=1), -raw.min(axis=1)), kernel)
        rounding = Rounding(max(precision_of(raw), kernel.precision(self.X) if kernel.parts() else 0), found)
        require_symmetric(raw, rounding)
        if found.correlation > 1:
            raise disproved("an entry larger than √(k(x, x) k(z, z)), and so a negative eigenvalue")
        return rounding

    def _train_on(self, live: Array) -> None:
        self.live, self.constant, self.means = live, 0.0, None
        self._wrap(Explicit(self.raw) if self.kernel.psd else self._made_psd(live))

    def _made_psd(self, live: Array) -> Operator:
        """The operator for training on the live points. It sets `projection`, `constant` and `means`."""
        raw, is_whole = self.raw, len(live) == len(self.raw)
        K = raw if is_whole else read_block(raw, live, live)
        question = hashlib.sha256(live.tobytes()).digest(), self.sum_to_zero, self._rounding.precision
        repair = self._findings.recall(question, lambda: repair_of(K, self._rounding, self.sum_to_zero))
        if repair is None:
            self.projection = projection = clipped(K)
            assert projection.basis is not None
            return (
                Explicit(projection.matrix)
                if is_whole
                else PartlyProjected(raw, live, projection.matrix, projection.basis)
            )
        self.projection = Projection(K, np.zeros(0), conditional=repair.is_conditional)
        if not repair.is_conditional:
            return Explicit(raw)
        self.constant = repair.constant
        if repair.subtracts_means:
            self.means = add_rows(raw, len(raw), live, np.full(len(live), 1 / len(live)))
        return Centred(Explicit(raw), self.constant, np.zeros(len(raw)) if self.means is None else self.means)

    def _whole(self) -> Array:
        return self.source.K if isinstance(self.source, Explicit) else super()._whole()

    def on(self, rows: Array) -> Gram:
        if self.projection is None or np.array_equal(rows, self.live):
            return self
        if self.projection.basis is None and np.isin(rows, self.live, kind="table").all():
            return self  # part of a PSD matrix is PSD
        gram = copy(self)
        gram._train_on(rows)
        return gram

    def is_constant(self, diagonal: Array) -> bool:
        return bool(np.ptp(diagonal) <= self._rounding.visible_error * diagonal.max())

    def expansion(self, c: Array) -> tuple[Array, Array]:
        """Predict through the projector, c → V₊V₊ᵀc (Chen, Gupta and Recht, 2009)."""
        if self.projection is None or (basis := self.projection.basis) is None:
            return super().expansion(c)
        return self.live, basis @ (c[self.live] @ basis)

    def offset(self, c: Array) -> float:
        return 0.0 if self.means is None else -float((self.means * c).sum())

    def centres(self, rows: Array) -> Data:
        if not isinstance(self.kernel, Precomputed):
            return super().centres(rows)
        return sp.csr_array((np.ones(len(rows)), rows, np.arange(len(rows) + 1)), (len(rows), self.n))
